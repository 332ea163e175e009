"""Checks the directives of a called function against the team of its caller."""

import ast
from collections.abc import Iterable
from dataclasses import replace

from manylane.kernels.errors import KernelError
from manylane.kernels.translate.types import Kind
from manylane.omp.directives import Directive, variable_of
from manylane.omp.translate.facts import Orphan
from manylane.omp.translate.nesting import check_binding
from manylane.omp.translate.translator import HostTranslator

_BOUND_TO_THE_TEAM = ("for", "sections", "single", "barrier", "critical")


def note_directive(t: HostTranslator, node: ast.With, directive: Directive) -> None:
    """Remember a directive that depends on where its function is called."""
    if directive.leaves[0] in _BOUND_TO_THE_TEAM:
        items = (item for clause in directive.each("reduction") for item in clause.items)
        values = ((n, t.scope.variables.get(variable_of(n))) for n in items)
        own = (item for item, value in values if value and value.kind is not Kind.ARRAY)
        first = next(own, None)
        reduced = (variable_of(first), t.source.span(first)) if first else None
        adopt(t, node, [Orphan(directive, (), reduced)])


def adopt(t: HostTranslator, node: ast.AST, orphans: Iterable[Orphan]) -> None:
    """Check directives against the team around a node. If there is none, leave them to callers.

    Only those that each call is sure to meet go further: a flag may keep the others out of teams.
    """
    around = tuple(frame.directive for frame in t.frames if frame.directive)
    leaves = {leaf for each in around for leaf in each.leaves}
    for orphan in (replace(each, around=(*around, *each.around)) for each in orphans):
        if not leaves.isdisjoint(("target", "teams")):
            continue
        if "parallel" not in leaves:
            t.orphans |= {orphan.directive.at: orphan} if _is_certain(t, node) else {}
        elif not isinstance(node, ast.With):
            check_binding(orphan.directive, orphan.around)
            if orphan.reduced:
                name, at = orphan.reduced
                hint = (
                    "reduce into an array that the team passes in, or give this its own 'parallel'"
                )
                raise KernelError(at, f"each thread has its own '{name}' to reduce into", hint)


def _is_certain(t: HostTranslator, node: ast.AST) -> bool:
    line = getattr(node, "lineno", 0)
    nodes = [each for statement in t.source.body for each in ast.walk(statement)]
    choices = (
        each for each in nodes if isinstance(each, ast.If | ast.Match | ast.IfExp | ast.BoolOp)
    )
    return not t.returns and not any(n.lineno <= line <= (n.end_lineno or 0) for n in choices)
