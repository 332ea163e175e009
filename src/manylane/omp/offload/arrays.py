"""Finds what a device, which cannot allocate, can do about the arrays that a region makes."""

import ast
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from manylane.kernels.errors import KernelError
from manylane.kernels.translate.memory import Array
from manylane.kernels.translate.source import assigned_names
from manylane.kernels.translate.types import Kind, as_scalar
from manylane.kernels.translate.values import Value
from manylane.omp.directives import variable_of
from manylane.omp.translate.facts import Construct
from manylane.omp.translate.liveness import live_after, names_read
from manylane.omp.translate.translator import HostTranslator

_MOST_BYTES = 4096
_FILLS: dict[object, int | None] = {
    getattr(np, name + suffix): fill
    for name, fill in (("empty", None), ("zeros", 0), ("ones", 1))
    for suffix in ("", "_like")
}


class HostOnlyError(Exception):
    """Why a region has no device version."""


@dataclass(frozen=True)
class Scratch:
    """A small array of constant shape, which can be in private or local memory."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    fill: complex | None = None


@dataclass
class Arrays:
    """The statements that allocate, the arrays of `private`, and the updates of reduced arrays."""

    allocated: dict[ast.stmt, Scratch] = field(default_factory=dict)
    private: dict[str, Scratch] = field(default_factory=dict)
    updates: set[ast.stmt] = field(default_factory=set)
    extremes: dict[ast.stmt, str] = field(default_factory=dict)
    """The updates of floats that are reduced with `min` or `max`, with that operator."""


def plan_arrays(t: HostTranslator, region: Construct) -> Arrays:
    """Look at a region, from the scope before it. Raises HostOnlyError."""
    plan, nodes = Arrays(), list(ast.walk(region.node))
    for found in [region, *(t.unit.directives[n] for n in nodes if n in t.unit.directives)]:
        for name, clauses in sorted(found.sharing.arrays.items()):
            if clauses == {"reduction"}:
                plan.updates |= (updates := _updates(found.node, name))
                if kind := _extreme_of_floats(t, found, name):
                    plan.extremes |= {n: kind for n in updates if isinstance(n, ast.Assign)}
            elif clauses == {"private"} and (
                scratch := _scratch(name, t.scope.variables.get(name))
            ):
                plan.private[name] = scratch
            elif clauses != {"firstprivate"} or not _is_only_read(t, found.node, name):
                raise HostOnlyError(f"a device cannot allocate a private '{name}'")
    for block in (getattr(node, part, None) for node in nodes for part in ("body", "orelse")):
        if isinstance(block, list):
            plan.allocated |= _allocations(t, region, block)
    return plan


def _allocations(
    t: HostTranslator, region: Construct, block: list[ast.stmt]
) -> Iterator[tuple[ast.stmt, Scratch]]:
    renewed: set[str] = set()  # What the statements just before gave new arrays.
    for node in block:
        match node:
            case ast.Assign([ast.Name(name)], ast.Call() as call) if scratch := _allocation(
                t, region, name, call
            ):
                if _holders(t, region, node, scratch) <= renewed:
                    yield node, scratch
                renewed.add(name)
            case _:
                renewed.clear()


def _extreme_of_floats(t: HostTranslator, found: Construct, name: str) -> str:
    value = t.scope.variables.get(name)
    if value and value.kind is Kind.ARRAY and Array.of(value).dtype.kind == "f":
        for clause in found.directive.each("reduction"):
            if clause.kind in ("min", "max") and name in map(variable_of, clause.items):
                return clause.kind
    return ""


def _scratch(name: str, value: Value | None, fill: complex | None = None) -> Scratch | None:
    if value is None or value.kind is not Kind.ARRAY:
        return None
    array = Array.of(value)
    shape = tuple(each.constant if each.is_static else 0 for each in array.shape)
    is_small = shape and 0 < math.prod(shape) * array.dtype.itemsize <= _MOST_BYTES
    return Scratch(name, shape, array.dtype, fill) if is_small else None


def _allocation(t: HostTranslator, region: Construct, name: str, call: ast.Call) -> Scratch | None:
    if names_read(call) & assigned_names(region.node.body):
        return None
    try:
        with t.inside([], t.scope.copy()):
            function = t.evaluate(call.func).constant
            fills: list[complex | None] = [n for known, n in _FILLS.items() if known is function]
            if (function is np.full or function is np.full_like) and call.args[1:]:
                given = t.evaluate(call.args[1])
                fills = [given.constant] if given.is_static and as_scalar(given.type) else []
            return _scratch(name, t.evaluate(call), *fills) if fills else None
    except KernelError:
        return None


def _holders(t: HostTranslator, region: Construct, node: ast.Assign, scratch: Scratch) -> set[str]:
    """Return the other variables that may still have the array when the next one is made."""
    holders, count = {scratch.name}, 0
    binders = ast.Assign | ast.AnnAssign | ast.NamedExpr | ast.For
    bindings = [each for each in ast.walk(region.node) if isinstance(each, binders)]
    while count < len(holders):
        count = len(holders)
        for each in bindings:
            value = each.iter if isinstance(each, ast.For) else each.value
            if value and _may_view(value, holders, scratch):
                holders |= assigned_names(getattr(each, "targets", None) or [each.target])  # type: ignore[union-attr]
    return (holders - {scratch.name}) & live_after(t.source, node)


def _may_view(node: ast.AST, holders: set[str], scratch: Scratch) -> bool:
    match node:
        case ast.BinOp() | ast.UnaryOp() | ast.Compare():
            return False
        case ast.Subscript(ast.Name(scratch.name)):
            return not _is_element(node, len(scratch.shape))
        case ast.Name(name):
            return name in holders
    return any(_may_view(child, holders, scratch) for child in ast.iter_child_nodes(node))


def _is_element(node: ast.Subscript, dimensions: int) -> bool:
    parts = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
    return len(parts) == dimensions and not any(isinstance(each, ast.Slice) for each in parts)


def _is_only_read(t: HostTranslator, construct: ast.With, name: str) -> bool:
    """Tell whether a construct does nothing with an array but read elements, so needs no copy."""
    value, nodes = t.scope.variables.get(name), list(ast.walk(construct))
    dimensions = len(Array.of(value).shape) if value and value.kind is Kind.ARRAY else 0
    loads = (n for n in nodes if isinstance(n, ast.Subscript) and isinstance(n.ctx, ast.Load))
    read = {each.value for each in loads if _is_element(each, dimensions)}
    return all(n in read for n in nodes if isinstance(n, ast.Name) and n.id == name)


def _updates(construct: ast.With, name: str) -> set[ast.stmt]:
    """Return the statements that use a reduced array, which must each update one element."""
    updates, targets = set[ast.stmt](), set[ast.AST]()
    nodes = [node for statement in construct.body for node in ast.walk(statement)]
    if name in names_read(*(each for each in nodes if isinstance(each, ast.FunctionDef))):
        raise HostOnlyError(f"a function in it uses the reduced array '{name}'")
    for node in nodes:
        match node:
            case ast.AugAssign(ast.Subscript(ast.Name(array)) as target) | ast.Assign(
                [ast.Subscript(ast.Name(array)) as target]
            ) if array == name:
                updates.add(node)
                elements = (each for each in ast.walk(node) if isinstance(each, ast.Subscript))
                targets.update(n.value for n in elements if ast.unparse(n) == ast.unparse(target))
    if any(isinstance(n, ast.Name) and n.id == name and n not in targets for n in nodes):
        raise HostOnlyError(f"it does more with the reduced array '{name}' than update elements")
    return updates
