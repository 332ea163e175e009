"""What all the maths functions share: their registration, polynomials and signs."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from ..core import (
    FLOAT,
    FLOATS,
    HALF,
    Kind,
    Number,
    Operand,
    Pointer,
    builtin,
    call,
    literal,
    multiply_add,
    scope,
    select,
)
from .coefficients import Table

_Body = TypeVar("_Body", bound=Callable[..., Number])

_LONGEST_CHAIN = 8


def maths(*names: str) -> Callable[[_Body], _Body]:
    """Register a function that is written for float and double. Half goes through float."""

    def register(body: _Body) -> _Body:
        builtin(FLOATS, *(names or (body.__name__.rstrip("_"),)))(partial(_promoting_half, body))
        return body

    return register


def _promoting_half(body: Callable[..., Number], *arguments: Number | Pointer) -> Number:
    if arguments[0].kind is not HALF:
        return body(*arguments)
    result = body(*(widen(each) if isinstance(each, Number) else each for each in arguments))
    return result.to(HALF) if result.kind.is_float else result


def widen(x: Number) -> Number:
    """Turn a half into a float, and leave any other number alone."""
    return x.to(FLOAT) if x.kind is HALF else x


def is_relaxed(x: Number) -> bool:
    """Tell whether the looser bounds of -cl-unsafe-math-optimizations apply: only to float."""
    return x.kind is FLOAT and scope().program.fast_math


def has_special_unit(x: Number) -> bool:
    """Tell whether the GPU's approximating instructions can take this number."""
    return x.kind is FLOAT and scope().target.is_gpu


def special_unit(instruction: str, *arguments: Number) -> Number:
    """Call one of the GPU's approximating instructions."""
    return call(f"llvm.nvvm.{instruction}", arguments[0].kind, *arguments)


def polynomial(x: Number, table: Table) -> Number:
    """Evaluate the table's polynomial for the width of `x`."""
    return horner(x, table[x.kind.bits])


def horner(x: Number, coefficients: Sequence[float]) -> Number:
    """Evaluate a polynomial. A long one runs as two chains in x^2, to halve its latency."""
    if len(coefficients) > _LONGEST_CHAIN:
        square = x * x
        even, odd = _chain(square, coefficients[1::2]), _chain(square, coefficients[2::2])
        return multiply_add(multiply_add(odd, x, even), x, coefficients[0])
    return _chain(x, coefficients)


def _chain(x: Number, coefficients: Sequence[float]) -> Number:
    total = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = multiply_add(total, x, coefficient)
    return total


def odd_series(x: Number, square: Number, table: Table) -> Number:
    """Return x + x^3 P(x^2)."""
    return multiply_add(x * square, polynomial(square, table), x)


def at_most(x: Number, limit: float) -> Number:
    """Return the lesser, or NaN for a NaN, in one instruction."""
    if scope().target.name == "neon":
        return x.intrinsic("minimum", limit)
    return select(x > limit, limit, x)


def at_least(x: Number, limit: float) -> Number:
    """Return the greater, or NaN for a NaN, in one instruction."""
    if scope().target.name == "neon":
        return x.intrinsic("maximum", limit)
    return select(x < limit, limit, x)


def with_sign_of(magnitude: Number, sign: Operand) -> Number:
    """Return C's copysign."""
    return magnitude.intrinsic("copysign", sign)


def flip_sign(x: Number, source: Number) -> Number:
    """Negate `x` if the top bit of `source`, a float or an integer of its width, is set."""
    return (x.bits ^ (source.bits & (1 << (x.kind.bits - 1)))).reinterpret(x.kind)


def is_infinite(x: Number) -> Number:
    """Test for either infinity."""
    return abs(x) == math.inf


def bits_of(kind: Kind, value: float) -> Number:
    """Return the bits of a constant."""
    return literal(kind, value).bits
