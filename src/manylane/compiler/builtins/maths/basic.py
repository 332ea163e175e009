"""The functions that only compare, copy or step bits, and multiply-add."""

import math

from ..core import (
    DOUBLE,
    FLOATS,
    HALF,
    UINT,
    ULONG,
    USHORT,
    Number,
    builtin,
    is_nan,
    multiply_add,
    scope,
    select,
)
from .common import bits_of, maths, with_sign_of


@builtin(FLOATS)
def fabs(x: Number) -> Number:
    """Clear the sign."""
    return abs(x)


builtin(FLOATS, "copysign")(with_sign_of)


def _extreme(intrinsic: str, x: Number, y: Number) -> Number:
    result = scope().builder.call(f"llvm.{intrinsic}", x.kind.type, x.value, y.value)
    if scope().program.finite_math:
        result.flags = "nnan"  # On x86, two of the three instructions are there for NaN.
    return Number(result, x.kind)


@maths()
def fmin(x: Number, y: Number) -> Number:
    """Return the lesser; a NaN counts as missing."""
    return _extreme("minnum", x, y)


@maths()
def fmax(x: Number, y: Number) -> Number:
    """Return the greater; a NaN counts as missing."""
    return _extreme("maxnum", x, y)


@maths()
def minmag(x: Number, y: Number) -> Number:
    """Return the one nearer to zero."""
    return select(abs(x) < abs(y), x, select(abs(y) < abs(x), y, fmin(x, y)))


@maths()
def maxmag(x: Number, y: Number) -> Number:
    """Return the one further from zero."""
    return select(abs(x) > abs(y), x, select(abs(y) > abs(x), y, fmax(x, y)))


@maths()
def fdim(x: Number, y: Number) -> Number:
    """Return the difference if it is positive."""
    return select(x <= y, 0, x - y)


@builtin(FLOATS)
def fma(x: Number, y: Number, z: Number) -> Number:
    """Return `x * y + z` with one rounding. Without the instruction, LLVM calls libm."""
    if x.kind is HALF and not scope().target.is_gpu:
        # Float would round twice. In double the sum is exact whenever it is near a tie.
        return multiply_add(x.to(DOUBLE), y.to(DOUBLE), z.to(DOUBLE)).to(HALF)
    return x.intrinsic("fma", y, z)


@builtin(FLOATS)
def mad(x: Number, y: Number, z: Number) -> Number:
    """Return `x * y + z` in the quickest way."""
    if x.kind is HALF and not scope().target.is_gpu:
        return x * y + z
    return multiply_add(x, y, z)


@builtin((USHORT, UINT, ULONG))
def nan(code: Number) -> Number:
    """Return a quiet NaN that carries the low bits of the code."""
    kind = next(kind for kind in FLOATS if kind.bits == code.kind.bits)
    payload = code & ((1 << kind.mantissa_bits) - 1)
    return (payload | bits_of(kind, math.nan)).reinterpret(kind)


@builtin(FLOATS)
def nextafter(x: Number, towards: Number) -> Number:
    """Step to the neighbouring float."""
    is_outwards = (x < towards) ^ (x < 0)
    stepped = x.bits + select(is_outwards, x.bits.like(1), -1)
    least = with_sign_of(x.bits.like(1).reinterpret(x.kind), towards)
    result = select(x == towards, towards, select(x == 0, least, stepped.reinterpret(x.kind)))
    return select(is_nan(x) | is_nan(towards), x + towards, result)
