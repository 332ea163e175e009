"""Finds code that OpenMP allows but that is probably a mistake, for the report."""

import ast
from collections.abc import Iterator, Mapping, Sequence

from manylane.kernels.translate.source import Source, assigned_names
from manylane.omp.translate.facts import Construct
from manylane.omp.translate.liveness import (
    ONE_AT_A_TIME,
    Flow,
    literal_directive,
    live_after,
    names_read,
    temporaries,
)
from manylane.omp.translate.roles import blocks_of_one_thread

_CONCURRENT = {"parallel", "teams", "taskloop"}
_SYMBOLS = {ast.Add: "+-", ast.Sub: "+-", ast.Mult: "*", ast.BitAnd: "&", ast.BitOr: "|"}


def advise(
    source: Source, found: Construct, constructs: Mapping[ast.AST, Construct]
) -> Iterator[str]:
    """Yield a line for each doubt."""
    sharing, leaves = found.sharing, set(found.directive.leaves)
    updates = list(_unguarded_updates(found.node.body))
    for name in sorted({name for name, _ in updates} & sharing.shared):
        if leaves & _CONCURRENT:
            yield f"warning: threads may race to update '{name}': use reduction, atomic or critical"
    alone = assigned_names(each for block in blocks_of_one_thread(found.node) for each in block)
    assigned = temporaries(found.node) | (temporaries(found.node, is_in_loop=True) - alone)
    for inner in filter(None, map(literal_directive, ast.walk(found.node))):
        assigned -= set(inner.names("private", "lastprivate"))
    for construct in filter(None, map(constructs.get, ast.walk(found.node))):
        assigned -= construct.sharing.lastprivate
    racing = assigned & sharing.shared & names_read(*found.node.body)
    for name in sorted(racing - dict(updates).keys()) if leaves & _CONCURRENT else ():
        yield f"warning: threads share '{name}', and may race to assign it: should it be private?"
    for name, symbols in updates:
        kind = found.operators.get(name, "")
        if symbols and kind in ("+", "-", "*", "&", "|", "min", "max") and kind not in symbols:
            yield f"warning: '{name}' is reduced with {kind}, but updated with another operator"
    if found.loops:
        flow = Flow(defined=assigned_names(n.target for n in found.loops)).run(found.loops[-1].body)
        listed = set(found.directive.names("lastprivate")) & sharing.lastprivate
        unsure = (listed - flow.defined.intersection(*flow.continues)) | (listed & flow.exposed)
        for name in sorted(unsure - sharing.firstprivate):
            yield f"warning: '{name}' has no value in an iteration that has not assigned it"
    copies = (sharing.private | sharing.firstprivate) & assigned_names(found.node.body)
    lost = copies.difference(found.directive.names("private", "firstprivate"))
    for name in sorted(lost & live_after(source, found.node)) if "task" in leaves else ():
        yield f"warning: later code does not see the task's '{name}': add shared({name})"


def _unguarded_updates(
    nodes: Sequence[ast.AST], own: frozenset[str] = frozenset()
) -> Iterator[tuple[str, str]]:
    """Yield each `x += ...` that any thread may run, with the reductions that it suits."""
    for node in nodes:
        directive = literal_directive(node)
        if isinstance(node, ast.AugAssign) and getattr(node.target, "id", "") not in own:
            yield getattr(node.target, "id", ""), _SYMBOLS.get(type(node.op), "")
        elif directive is None:
            yield from _unguarded_updates(list(ast.iter_child_nodes(node)), own)
        elif ONE_AT_A_TIME.isdisjoint(directive.leaves):
            listed = directive.names("reduction", "private", "firstprivate", "linear")
            yield from _unguarded_updates(getattr(node, "body", ()), own.union(listed))
