"""Integer functions. `min`, `max` and `clamp` are in common.py."""

from .core import (
    BOOL,
    INT,
    INTEGERS,
    LONG,
    UINT,
    Number,
    builtin,
    clamp,
    literal,
    maximum,
    minimum,
    scope,
    select,
)


@builtin(INTEGERS)
def _abs(x: Number) -> Number:
    return abs(x)


@builtin(INTEGERS)
def _abs_diff(x: Number, y: Number) -> Number:
    return maximum(x, y) - minimum(x, y)


@builtin(INTEGERS, "(?P<operation>add|sub)_sat")
def _saturating(x: Number, y: Number, operation: str) -> Number:
    return x.intrinsic(f"{'s' if x.kind.is_signed else 'u'}{operation}.sat", y)


@builtin(INTEGERS)
def _hadd(x: Number, y: Number) -> Number:
    """The mean, rounded down, without overflow in the sum."""
    return (x & y) + ((x ^ y) >> 1)


@builtin(INTEGERS)
def _rhadd(x: Number, y: Number) -> Number:
    """The mean, rounded up."""
    return (x | y) - ((x ^ y) >> 1)


@builtin(INTEGERS)
def clz(x: Number) -> Number:
    """Count the leading zeros, which for zero is the width."""
    return x.intrinsic("ctlz", literal(BOOL, False))


@builtin(INTEGERS)
def ctz(x: Number) -> Number:
    """Count the trailing zeros, which for zero is the width."""
    return x.intrinsic("cttz", literal(BOOL, False))


@builtin(INTEGERS)
def popcount(x: Number) -> Number:
    """Count the ones."""
    return x.intrinsic("ctpop")


@builtin(INTEGERS)
def _rotate(x: Number, distance: Number) -> Number:
    return x.intrinsic("fshl", x, distance)


@builtin(INTEGERS)
def _upsample(high: Number, low: Number) -> Number:
    wide = high.kind.wider
    return high.to(wide) << high.kind.bits | low.to(wide)


@builtin(INTEGERS)
def _mul_hi(x: Number, y: Number) -> Number:
    kind = x.kind
    target = scope().target
    if kind.bits < 64 or target.is_gpu or target.lanes <= 8:
        return (x.to(kind.wider) * y.to(kind.wider) >> kind.bits).to(kind)
    # No vector unit has 128-bit products, but a wide one gains by halves (Hacker's Delight, 8-2).
    half = 0xFFFFFFFF
    x_low, x_high, y_low, y_high = x & half, x >> 32, y & half, y >> 32
    first = x_high * y_low + ((x_low * y_low).unsigned >> 32)
    second = x_low * y_high + (first & half)
    return x_high * y_high + (first >> 32) + (second >> 32)


@builtin(INTEGERS)
def _mad_hi(x: Number, y: Number, z: Number) -> Number:
    return _mul_hi(x, y) + z


@builtin(INTEGERS)
def _mad_sat(x: Number, y: Number, z: Number) -> Number:
    kind = x.kind
    if kind.bits < 64:
        exact = x.to(kind.wider) * y.to(kind.wider) + z.to(kind.wider)
        return clamp(exact, kind.lowest, kind.largest).to(kind)
    low = x * y + z
    high = _mul_hi(x, y) + (low.unsigned < z).to(kind)
    if kind is not LONG:
        return select(high == 0, low, kind.largest)
    high += z >> 63
    return select(high == low >> 63, low, (high >> 63) ^ kind.largest)


@builtin((INT, UINT))
def _mul24(x: Number, y: Number) -> Number:
    """The specification leaves wider operands open, and a full product costs no more."""
    return x * y


@builtin((INT, UINT))
def _mad24(x: Number, y: Number, z: Number) -> Number:
    return x * y + z
