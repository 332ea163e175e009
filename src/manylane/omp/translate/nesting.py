"""Refuses the nests of constructs, and the branches out of them, that OpenMP forbids."""

import ast
from collections.abc import Sequence

from manylane.kernels.errors import KernelError
from manylane.kernels.translate.source import FunctionNode, Source, assigned_names
from manylane.omp.directives import Directive
from manylane.omp.translate.facts import Sharing
from manylane.omp.translate.liveness import literal_directive

LOOPS = ("for", "simd", "taskloop", "distribute")
CANCELLED = ("parallel", "for", "sections", "taskgroup")

_TASKS = ("task", "taskloop")
_WORKSHARING = ("for", "sections", "section", "single")
_NOT_FOR_ALL = (*_WORKSHARING, *_TASKS, "critical", "ordered", "master")
# What a construct must not be inside, unless there is a parallel region in between.
_NOT_INSIDE = {
    **dict.fromkeys(("for", "sections", "single", "barrier"), _NOT_FOR_ALL),
    "master": (*_WORKSHARING, *_TASKS),
    "ordered": (*_TASKS, "critical", "ordered"),
}


def check_nesting(directive: Directive, outer: Sequence[Directive]) -> None:
    """Check a directive against those around it in the same function, outermost first."""
    leaves = [leaf for each in outer for leaf in each.leaves]
    leaf, innermost = directive.leaves[0], leaves[-1] if leaves else ""
    is_simd_safe = (
        leaf in ("simd", "atomic") or directive.find("simd") or leaf.startswith("declare")
    )
    if "simd" in leaves and not is_simd_safe:
        directive.refuse(f"'{leaf}' cannot be inside 'simd'", "move it out of the loop")
    check_binding(directive, outer)
    if leaf == "section" and innermost != "sections":
        directive.refuse("'section' must be directly inside 'sections'", "add that around it")
    if leaf == "distribute" and innermost != "teams":
        directive.refuse("'distribute' must be directly inside 'teams'", "use 'teams distribute'")
    if leaf == "teams" and innermost not in ("", "target", "target data"):
        directive.refuse(f"'teams' cannot be inside '{innermost}'", "use 'target teams'")
    if leaf.startswith("target") and "target" in leaves:
        directive.refuse(f"'{leaf}' cannot be inside 'target'", "move it before the region")
    if leaf == "ordered" and not directive.find("simd") and leaves:
        _check_ordered(directive, outer)
    if leaf in ("cancel", "cancellation point"):
        _check_cancel(directive, innermost, outer)


def check_binding(directive: Directive, outer: Sequence[Directive]) -> None:
    """Refuse a directive that would wait for threads which never come, or for its own."""
    leaves, leaf = [leaf for each in outer for leaf in each.leaves], directive.leaves[0]
    starts = [at for at, each in enumerate(leaves) if each in ("parallel", "target")]
    for enclosing in reversed(leaves[max(starts, default=0) :]):
        if enclosing in _NOT_INSIDE.get(leaf, ()):
            hint = "not all of the team's threads come here: move it out, or add 'parallel'"
            directive.refuse(f"'{leaf}' cannot be directly inside '{enclosing}'", hint)
    if leaf == "critical" and any(_lock(each) == _lock(directive) for each in outer):
        directive.refuse("this waits for the critical section around it", "give it another name")


def _lock(directive: Directive) -> str | None:
    return getattr(directive.find("critical"), "kind", "") if directive.name == "critical" else None


def _check_ordered(directive: Directive, outer: Sequence[Directive]) -> None:
    loop = next((n for n in reversed(outer) if {"for", "parallel"} & set(n.leaves)), None)
    clause, has_depend = loop.find("ordered") if loop else None, bool(directive.find("depend"))
    if (loop or has_depend) and (clause is None or bool(clause.items) != has_depend):
        wanted = "ordered(n)" if has_depend else "ordered"
        directive.refuse(f"this needs a loop with the clause {wanted}", "add it to 'for'")


def check_turns(source: Source, body: list[ast.stmt]) -> None:
    """Refuse the body of a loop that is sure to run two `ordered` blocks."""
    pairs = ((each, literal_directive(each)) for each in body)
    blocks = [n for n, d in pairs if d and d.name == "ordered" and not d.each("depend", "simd")]
    has_skips = any(isinstance(n, ast.Continue) for each in body for n in ast.walk(each))
    if blocks[1:] and not has_skips:
        problem = "an iteration can run only one 'ordered' block"
        raise KernelError(source.span(blocks[1]), problem, "join this one to the first")


def _check_cancel(directive: Directive, innermost: str, outer: Sequence[Directive]) -> None:
    kinds = directive.each(*CANCELLED)
    if len(kinds) != 1:
        directive.refuse("say which construct to cancel", f"add one of {', '.join(CANCELLED)}")
    kind = kinds[0].name
    allowed = {"sections": ("section",), "taskgroup": _TASKS}.get(kind, (kind,))
    if innermost not in allowed:
        kinds[0].refuse(f"this must be directly inside '{allowed[0]}'", "move it there")
    construct = outer[-2 if kind == "sections" else -1]
    for clause in construct.each("nowait", "ordered"):
        clause.refuse(f"a construct with {clause.name} cannot be cancelled", "remove the clause")


def check_branches(source: Source, nodes: Sequence[ast.AST], name: str, is_loop: bool) -> None:
    """Refuse a statement that leaves a construct. A loop's body may `continue`."""

    def visit(node: ast.AST, escapes: tuple[type[ast.stmt], ...]) -> None:
        if isinstance(node, escapes):
            word = type(node).__name__.lower()
            hint = "set a shared variable, and test it after the construct; or see 'cancel'"
            raise KernelError(source.span(node), f"{word} cannot leave '{name}'", hint)
        for child in () if isinstance(node, FunctionNode) else ast.iter_child_nodes(node):
            is_body = isinstance(node, ast.For | ast.While) and child in node.body
            visit(child, (ast.Return,) if is_body else escapes)

    for node in nodes:
        visit(node, (ast.Return, ast.Break, *[ast.Continue] * (not is_loop)))


def loops_of(source: Source, node: ast.With, directive: Directive, count: int) -> list[ast.For]:
    """Return the nest of loops that a directive applies to."""
    loops: list[ast.For] = []
    for _ in range(count):
        parent = loops[-1] if loops else node
        body = [each for each in parent.body if not is_empty_statement(each)] or parent.body
        if len(body) > 1 or not isinstance(body[0], ast.For):
            extra = next((each for each in body if not isinstance(each, ast.For)), body[-1])
            wanted = "one for loop" if count == 1 else f"{count} perfectly nested for loops"
            problem = f"'{directive.name}' must hold {wanted}, and nothing else"
            raise KernelError(source.span(extra), problem, "move other code out, or into the loop")
        if body[0].orelse:
            raise KernelError(source.span(body[0]), "this loop cannot have else", "put that after")
        loops.append(body[0])
    return loops


def rectangular(
    source: Source, loops: list[ast.For], directive: Directive, sharing: Sharing
) -> list[ast.For]:
    """Return the loops of a nest before the first whose range depends on another's variable.

    The rest run within their iterations, which serves unless something counts the whole nest's.
    """
    for depth, loop in enumerate(loops):
        counters = assigned_names(each.target for each in loops[:depth])
        for each in ast.walk(loop.iter):
            if isinstance(each, ast.Name) and each.id in counters:
                clauses = directive.each("ordered", "linear", "safelen", "lastprivate")
                needs = [
                    *(n.name for n in clauses),
                    *map("lastprivate({})".format, sorted(sharing.lastprivate)),
                ]
                if not needs:
                    return loops[:depth]
                problem = (
                    f"with {needs[0]}, the range of a collapsed loop cannot depend on '{each.id}'"
                )
                raise KernelError(source.span(each), problem, "collapse fewer loops")
    return loops


def is_empty_statement(statement: ast.stmt) -> bool:
    """Tell whether a statement is `pass`, or a string that serves as a comment."""
    is_constant = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_constant or isinstance(statement, ast.Pass)
