"""The addresses by which `depend` orders tasks."""

import ast

from manylane.kernels.errors import RefusalError
from manylane.kernels.translate.assignments import place_of
from manylane.kernels.translate.memory import Place
from manylane.kernels.translate.types import Kind
from manylane.kernels.translate.values import Value
from manylane.omp.directives import Directive
from manylane.omp.translate.translator import HostTranslator

_FLAGS = {"in": 1, "out": 3, "inout": 3}

Dependence = tuple[str, int]
"""An address, and libomp's flags for how a task uses what is there."""


def dependences_of(t: HostTranslator, directive: Directive) -> list[Dependence]:
    """Evaluate the `depend` clauses. An array, or a section, stands for its first element."""
    found = []
    for clause in directive.each("depend"):
        if clause.kind not in _FLAGS:
            clause.refuse(f"depend({clause.kind}) is for 'ordered'", "use in, out or inout")
        for item in clause.items:
            if address := _address(t, item):
                name = t.declare("long", "dependence")
                t.emit(f"{name} = (long)({address});")
                found.append((name, _FLAGS[clause.kind]))
    return found


def _find(t: HostTranslator, item: ast.expr) -> Place | Value:
    if not isinstance(item, ast.Subscript | ast.Attribute):
        return t.evaluate(item)
    with t.inside([], t.scope.copy()):
        container = t.evaluate(item.value)
    if container.kind in (Kind.ARRAY, Kind.RECORD):
        return place_of(t, item)
    if (member := t.evaluate(item)).kind not in (Kind.ARRAY, Kind.RECORD):
        problem = f"tasks cannot change `{ast.unparse(item)}`, so it cannot order them"
        raise RefusalError(problem, "list a variable, an array or an element")
    return member


def _address(t: HostTranslator, item: ast.expr) -> str | None:
    if isinstance(item, ast.Name) and t.owner(item.id) and item.id not in t.scope.variables:
        return None  # Its type, and so its place, is known in the next translation.
    with t.at(item):
        found = _find(t, item)
    if isinstance(found, Place):
        return found.address.code
    if found.kind in (Kind.ARRAY, Kind.RECORD):
        return found.items[0].code
    return next((f"&{leaf.code}" for leaf in found.leaves()), None)
