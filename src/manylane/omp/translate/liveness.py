"""Which variables some Python code may read before it assigns them, and which are read after it."""

import ast
import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakKeyDictionary

from manylane.kernels.errors import KernelError, Span
from manylane.kernels.translate.source import FunctionNode, Source, assigned_names
from manylane.omp.directives import Directive, parse_directive

STANDALONE = (
    *("barrier", "taskwait", "taskyield", "flush", "cancel", "cancellation point", "threadprivate"),
    *("target enter data", "target exit data", "target update"),
    *("declare simd", "declare target", "declare reduction"),
)
_ALWAYS_RUN = (*STANDALONE, "critical", "atomic", "ordered", "taskgroup", "target data")
ONE_AT_A_TIME = {"critical", "atomic", "ordered", "single", "master", "section"}
_SHARED_LOOPS = {"for", "distribute", "loop"}
_NOT_READS = ("private", "lastprivate", "copyprivate", "threadprivate")
_BINDINGS = (ast.FunctionDef, ast.Assign, ast.AnnAssign)
_NOWHERE = Span("", "", 1, 0, 1, "")


COMPUTED_TEXTS: WeakKeyDictionary[ast.AST, str] = WeakKeyDictionary()
"""The texts that expressions such as f-strings give to directives, in the latest translation."""


def call_of(statement: ast.AST) -> ast.Call | None:
    """Return the call in a statement that has the form of a directive."""
    match statement:
        case ast.With([ast.withitem(ast.Call(args=[_]) as call)]) | ast.Expr(
            ast.Call(args=[_]) as call
        ):
            return call
    return None


def literal_directive(statement: ast.AST) -> Directive | None:
    """Return the directive of a statement, if its text is known and is well formed."""
    if (call := call_of(statement)) is None:
        return None
    text = (
        call.args[0].value if isinstance(call.args[0], ast.Constant) else COMPUTED_TEXTS.get(call)
    )
    return _parsed(text) if isinstance(text, str) else None


@functools.lru_cache(maxsize=4096)
def _parsed(text: str) -> Directive | None:
    with contextlib.suppress(KernelError):
        return parse_directive(text, lambda *_: _NOWHERE)
    return None


def names_read(*nodes: ast.AST) -> set[str]:
    """Return the variables that some code reads anywhere."""
    found = set()
    for node in (each for root in nodes for each in ast.walk(root)):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            found.add(node.id)
        elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            found.add(node.target.id)
        elif directive := literal_directive(node):
            found |= _clause_reads(directive)
    return found


def _clause_reads(directive: Directive) -> set[str]:
    clauses = [each for each in directive.clauses if each.name not in _NOT_READS]
    return names_read(*(n for each in clauses for n in (*each.items, each.step) if n))


def temporaries(node: ast.AST, is_in_loop: bool = False) -> set[str]:
    """Return what any iteration of a team's loops may assign, unguarded and in no clause."""
    directive = literal_directive(node)
    if isinstance(node, ast.Name) and is_in_loop:
        return assigned_names([node])
    if isinstance(node, ast.AugAssign) or (directive and ONE_AT_A_TIME & {*directive.leaves}):
        return set()
    is_in_loop |= bool(directive and _SHARED_LOOPS & {*directive.leaves})
    found = {name for each in ast.iter_child_nodes(node) for name in temporaries(each, is_in_loop)}
    return found - _clause_reads(directive) if directive else found


@dataclass
class Flow:
    """What some statements may read before assigning it, and what they are sure to assign."""

    exposed: set[str] = field(default_factory=set)
    defined: set[str] = field(default_factory=set)
    skipped: ast.AST | None = None
    has_left: bool = False
    continues: list[set[str]] = field(default_factory=list)
    """What is sure to be assigned at each `continue` that is not in an inner loop."""
    breaks: list[set[str]] = field(default_factory=list)
    """The same for `break`."""
    through: Callable[[set[str]], set[str]] | None = None
    """Adds what inner functions read, which then counts where they are used, not defined."""
    trusts_loops: bool = False
    """Whether to take it that a team's loop assigns its temporaries before it reads them."""

    def run(self, statements: Sequence[ast.stmt]) -> "Flow":
        for statement in statements:
            if statement is not self.skipped and not self.has_left:
                self._statement(statement)
        return self

    def _read(self, *nodes: ast.AST) -> None:
        """Follow expressions in the order of their evaluation, as `:=` assigns on the way."""
        for node in nodes:
            match node:
                case ast.NamedExpr(target, value):
                    self._read(value)
                    self.defined.add(target.id)
                case ast.BoolOp(_, [first, *others]):
                    self._read(first)
                    self._branch([])._read(*others)
                case ast.IfExp(test, body, orelse):
                    self._statement(ast.If(test, [ast.Expr(body)], [ast.Expr(orelse)]))
                case ast.GeneratorExp(item, clauses) | ast.ListComp(item, clauses):
                    self._read(clauses[0].iter)
                    inner = self._branch([], *(each.target for each in clauses))
                    inner._read(*(n for each in clauses for n in (each.iter, *each.ifs)), item)
                case ast.Assign(targets, value):
                    self._read(value, *targets)
                case ast.FunctionDef() if self.through:
                    self._read(node.args)
                case ast.FunctionDef() | ast.Lambda():
                    self._use(_free_names(node) | names_read(node.args))
                case ast.AugAssign(ast.Name(name), _, value):
                    self._use({name})
                    self._read(value)
                case _ if isinstance(node, ast.Name) or literal_directive(node):
                    self._use(names_read(node))
                case _:
                    self._read(*ast.iter_child_nodes(node))

    def _use(self, names: set[str]) -> None:
        self.exposed |= (self.through(names) if self.through else names) - self.defined

    def _branch(self, statements: Sequence[ast.stmt], *targets: ast.AST) -> "Flow":
        defined = self.defined | assigned_names(targets)
        return replace(self, defined=defined, has_left=False).run(statements)

    def _loop(self, body: Sequence[ast.stmt], *targets: ast.AST) -> list["Flow"]:
        """Follow a loop's body, and return the paths that break out of it."""
        inner = replace(self, continues=[], breaks=[])._branch(body, *targets)
        return [replace(self, defined=defined) for defined in inner.breaks]

    def _join(self, *paths: "Flow") -> None:
        arriving = [path for path in paths if not path.has_left]
        self.defined = set.intersection(*(path.defined for path in arriving or [self]))
        self.has_left = not arriving

    def _statement(self, statement: ast.stmt) -> None:
        match statement:
            case ast.If(test, body, orelse):
                self._read(test)
                self._join(self._branch([*_passed(test), *body]), self._branch(orelse))
            case ast.For(target, head, body, orelse):
                self._read(head, target)
                self._join(*self._loop(body, target), self._branch(orelse))
            case ast.While(ast.Constant(always), body) if always:
                self._join(*self._loop(body))
            case ast.While(head, body, orelse):
                self._read(head)
                self._join(*self._loop([*_passed(head), *body]), self._branch(orelse))
            case ast.Match(subject, cases):
                self._read(subject)
                arms = [self._branch([*_guard(each), *each.body], each.pattern) for each in cases]
                self._join(*arms, *([] if _takes_all(cases[-1]) else [self]))
            case ast.With():
                self._construct(statement)
            case _:
                self._read(statement)
                walruses = (n.target for n in ast.walk(statement) if isinstance(n, ast.NamedExpr))
                self.defined |= assigned_names([statement]) - assigned_names(walruses)
                if isinstance(statement, ast.Continue):
                    self.continues.append(set(self.defined))
                elif isinstance(statement, ast.Break):
                    self.breaks.append(set(self.defined))
                self.has_left = isinstance(
                    statement, ast.Return | ast.Raise | ast.Break | ast.Continue
                )

    def _construct(self, statement: ast.With) -> None:
        directive = literal_directive(statement)
        self._read(*statement.items)
        if directive:
            self.exposed |= _clause_reads(directive) - self.defined
        if directive and directive.name in _ALWAYS_RUN:
            self.run(statement.body)
            return
        private = directive.names("private") if directive else []
        if self.trusts_loops and directive and _SHARED_LOOPS & {*directive.leaves}:
            private += temporaries(statement) - names_read(*_heads(statement.body))
        replace(self, defined=self.defined.union(private)).run(statement.body)
        self.defined.update(directive.names("copyprivate") if directive else ())


def _heads(body: list[ast.stmt]) -> list[ast.expr]:
    """Return the ranges of a nest of loops, which its directive may evaluate beforehand."""
    return [
        n for loop in body if isinstance(loop, ast.For) for n in (loop.iter, *_heads(loop.body))
    ]


def _guard(case: ast.match_case) -> list[ast.stmt]:
    return [ast.Expr(case.guard), *_passed(case.guard)] if case.guard else []


def _takes_all(case: ast.match_case) -> bool:
    return isinstance(case.pattern, ast.MatchAs) and not case.pattern.pattern and not case.guard


def _passed(test: ast.expr) -> list[ast.stmt]:
    """Return the operands of an `and`, all of which have been evaluated if it holds."""
    match test:
        case ast.BoolOp(ast.And(), values):
            return [ast.Expr(each) for each in values]
    return []


def live_after(
    source: Source, node: ast.stmt, within: ast.AST | None = None, trusts_loops: bool = False
) -> set[str]:
    """Return the variables whose values other code may read after a statement."""
    flow, current = Flow(skipped=node, trusts_loops=trusts_loops), node
    for parent, block in _enclosing(source, node):
        following, before = block[block.index(current) + 1 :], set(flow.defined)
        flow.run(following)
        if any(isinstance(n, ast.Break | ast.Continue) for s in following for n in ast.walk(s)):
            flow.defined, flow.has_left = before, False
        if parent is within:
            break
        if isinstance(parent, ast.For | ast.While):
            replace(flow, defined=set(flow.defined), has_left=False).run([parent])
        current = parent  # type: ignore[assignment]
    return with_captures(source, flow.exposed)


def counters_around(source: Source, node: ast.stmt) -> set[str]:
    """Return the variables of the `for` loops that a statement is in."""
    loops = (parent for parent, _ in _enclosing(source, node) if isinstance(parent, ast.For))
    return assigned_names(loop.target for loop in loops)


def with_captures(source: Source, names: set[str]) -> set[str]:
    """Add to some variables those that the inner functions which they may hold read."""
    captures, count = _captures(source), 0
    while count < len(names):
        count, names = len(names), names.union(*(captures.get(name, ()) for name in names))
    return names


@functools.lru_cache(maxsize=256)
def _captures(source: Source) -> dict[str, set[str]]:
    """For each variable that may hold an inner function, the variables that a call of it reads."""
    found: dict[str, set[str]] = {}
    bindings = [n for each in source.body for n in ast.walk(each) if isinstance(n, _BINDINGS)]
    for node in sorted(bindings, key=lambda each: each.lineno):
        inner = [each for each in ast.walk(node) if isinstance(each, FunctionNode)]
        reads = {name for each in inner for name in _free_names(each)}
        if not isinstance(node, ast.FunctionDef):
            callees = {each.func for each in ast.walk(node) if isinstance(each, ast.Call)}
            names = (n.id for n in ast.walk(node) if isinstance(n, ast.Name) and n not in callees)
            reads.update(found.keys() & names)
        for name in assigned_names([node]) if reads else ():
            found.setdefault(name, set()).update(reads)
    return found


def _free_names(function: ast.FunctionDef | ast.Lambda) -> set[str]:
    body: list[Any] = function.body if isinstance(function.body, list) else [function.body]
    parameters = {each.arg for each in ast.walk(function.args) if isinstance(each, ast.arg)}
    return names_read(*body) - parameters - assigned_names(body)


def _enclosing(source: Source, node: ast.stmt) -> Iterator[tuple[ast.AST, list[ast.stmt]]]:
    places, current = _places(source), node
    while current in places:
        yield places[current]
        current = places[current][0]  # type: ignore[assignment]


@functools.lru_cache(maxsize=256)
def _places(source: Source) -> dict[ast.stmt, tuple[ast.AST, list[ast.stmt]]]:
    places: dict[ast.stmt, tuple[ast.AST, list[ast.stmt]]] = {}
    for parent in ast.walk(source.node):
        owners = parent.cases if isinstance(parent, ast.Match) else [parent]
        blocks = (getattr(owner, part, None) for owner in owners for part in ("body", "orelse"))
        for block in blocks if not isinstance(parent, ast.match_case) else ():
            if isinstance(block, list):
                places |= dict.fromkeys(block, (parent, block))
    return places
