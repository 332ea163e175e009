"""How elements compare when the user does not say: as in NumPy's `sort` and `unique`."""

from typing import Any

import numpy as np

from manylane.algorithms.engine.dtypes import dtype_for
from manylane.algorithms.engine.operators import rule
from manylane.kernels.translate.calls import call
from manylane.kernels.translate.sequences import unpack
from manylane.kernels.translate.translator import Translator
from manylane.kernels.translate.types import Kind, as_scalar, scalar
from manylane.kernels.translate.values import Value, compound, convert, static


def _complex_parts(z: Any) -> tuple[Any, ...]:
    return np.isnan(z.real), np.isnan(z.imag), z.real, z.imag


@rule
def _numbers(t: Translator, value: Value) -> Value:
    """List the numbers in a tuple, record or vector, the most significant first."""
    if as_scalar(value.type):
        return compound(Kind.TUPLE, [value])
    return compound(Kind.TUPLE, [n for each in unpack(t, value) for n in _numbers(t, each).items])


def _real_parts(t: Translator, value: Value) -> list[Value]:
    parts: list[Value] = []
    for each in _numbers(t, value).items:
        is_complex = each.number.kind == "c"
        parts += call(t, static(_complex_parts), [each], {}).items if is_complex else [each]
    return parts


@rule
def _paired_parts(t: Translator, a: Value, b: Value) -> Value:
    """Zip two elements' real numbers. Python's are not rounded to the other side's float type."""
    left, right = (_real_parts(t, each) for each in (a, b))
    sides = [
        compound(Kind.TUPLE, [*map(_as_stored, own, other), *own[len(other) :]])
        for own, other in ((left, right), (right, left))
    ]
    return call(t, static(zip), sides, {"strict": static(True)})


def _as_stored(value: Value, other: Value) -> Value:
    is_rounded = value.number.weak and other.number.kind == "f" and not other.number.weak
    return convert(value, scalar(dtype_for(value.type))) if is_rounded else value


def _is_less(x: Any, y: Any) -> Any:
    return (x < y) | ((y != y) & (x == x))


def ascending(a: Any, b: Any) -> Any:
    """Tell whether `a` sorts before `b`. NaN comes last, and fields count in their order."""
    is_less, is_tied = False, True
    for x, y in _paired_parts(a, b):
        is_less |= is_tied & _is_less(x, y)
        is_tied &= (x == y) | ((x != x) & (y != y))
    return is_less


def alike(a: Any, b: Any) -> Any:
    """Tell whether two elements are equal, taking NaN for equal to itself."""
    return not (ascending(a, b) | ascending(b, a))


def fields_equal(a: Any, b: Any) -> Any:
    """Tell whether two tuples or records are equal, however deep their numbers lie."""
    return _numbers(a) == _numbers(b)


def swapped(function: Any, a: Any, b: Any) -> Any:
    """Call a comparator the other way round."""
    return function(b, a)
