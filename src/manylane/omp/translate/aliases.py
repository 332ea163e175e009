"""Finds which of a function's variables may be names for one array."""

import ast
from collections.abc import Iterator, Sequence

from manylane.kernels.translate.memory import Array, pointer_type
from manylane.kernels.translate.source import assigned_names
from manylane.kernels.translate.types import Kind
from manylane.omp.translate.translator import HostTranslator
from manylane.omp.translate.unit import ALLOCATED

_VIEWING_METHODS = ("reshape", "ravel", "transpose")


class Aliases:
    """What the assignments of a function, and of the code inlined into a loop, tell."""

    def __init__(self, t: HostTranslator, loop: ast.For, body: Sequence[ast.stmt]) -> None:
        self.t, self.values = t, dict[str, list[ast.expr]]()
        replaced = {node for each in loop.body for node in ast.walk(each)}
        for node in (n for each in (*t.source.body, *body) for n in ast.walk(each)):
            for name, value in () if node in replaced else _bindings(node):
                self.values.setdefault(name, []).append(value)

    def spelt_out(self, node: ast.expr, seen: tuple[str, ...] = ()) -> ast.expr:
        """Turn `row[j]` into `a[i][j]`, if all that `row` is ever assigned is `a[i]`."""
        match node:
            case ast.Subscript(array, index, context):
                return ast.Subscript(self.spelt_out(array, seen), index, context)
            case ast.Name(name) if name not in (*seen, *self.t.source.signature.parameters):
                values = self.values.get(name, [])
                if len(values) == 1 and isinstance(values[0], ast.Name | ast.Subscript):
                    return self.spelt_out(values[0], (*seen, name))
        return node

    def sources(self, name: str) -> set[str]:
        """Return a variable, and those from which it may get its array."""
        found = [name]
        for each in found:
            viewed = {n for value in self.values.get(each, ()) for n in _viewed(value)}
            found += viewed.difference(found)
        return set(found)

    def may_share(self, first: str, second: str) -> bool:
        """Tell whether two variables may hold one array. Those that swap arrays hold two."""
        ones, others = self.sources(first), self.sources(second)
        is_swapped = first != second and first in others and second in ones
        if ones & others and not is_swapped:
            return True
        one, other = self._origins(first), self._origins(second)
        if not self.t.unit.facts.are_disjoint:
            return bool(one and other)
        return len(one) == 1 and one == other

    def _origins(self, name: str) -> set[str]:
        """Return the arguments of the outermost call that a variable may view."""
        values = filter(None, map(self.t.scope.variables.get, self.sources(name)))
        pointers = (Array.of(each).pointer for each in values if each.kind is Kind.ARRAY)
        return {n for each in pointers for n in pointer_type(each).origins} - {ALLOCATED}


def _bindings(node: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    match node:
        case ast.Assign(targets, value):
            for target in targets:
                yield from _paired(target, value)
        case ast.AnnAssign(target, _, ast.expr() as value) | ast.NamedExpr(target, value):
            yield from _paired(target, value)
        case ast.For(target, value):
            yield from _paired(target, ast.Starred(value))


def _paired(target: ast.expr, value: ast.expr) -> Iterator[tuple[str, ast.expr]]:
    """A starred value stands for some item of it."""
    match target, value:
        case ast.Name(name), _:
            yield name, value
        case ast.Tuple(targets), ast.Tuple(values) if len(targets) == len(values):
            for pair in zip(targets, values, strict=True):
                yield from _paired(*pair)
        case ast.Tuple(), _:
            yield from ((name, ast.Constant(None)) for name in assigned_names([target]))


def _viewed(node: ast.expr) -> set[str]:
    """Return the variables whose memory the value of an expression may view."""
    match node:
        case ast.Name(name):
            return {name}
        case ast.Subscript(array) | ast.Attribute(array, "T") | ast.Starred(array):
            return _viewed(array)
        case ast.Call(ast.Attribute(array, method)) if method in _VIEWING_METHODS:
            return _viewed(array)
        case ast.IfExp(_, body, orelse):
            return _viewed(body) | _viewed(orelse)
    return set()
