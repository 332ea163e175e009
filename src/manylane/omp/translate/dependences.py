"""The addresses by which `depend` orders tasks."""

import ast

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


def _address(t: HostTranslator, item: ast.expr) -> str | None:
    if isinstance(item, ast.Name) and t.owner(item.id) and item.id not in t.scope.variables:
        return None  # Its type, and so its place, is known in the next translation.
    with t.at(item):
        found: Place | Value = t.evaluate(item) if isinstance(item, ast.Name) else place_of(t, item)
    if isinstance(found, Place):
        return found.address.code
    if found.kind in (Kind.ARRAY, Kind.RECORD):
        return found.items[0].code
    return next((f"&{leaf.code}" for leaf in found.leaves()), None)
