"""Square and cube roots, and quick division."""

import math

from ...primitives import RECIPROCAL_ESTIMATE, RSQRT_ESTIMATE
from ..core import (
    DOUBLE,
    FLOAT,
    Number,
    Operand,
    is_nan,
    multiply_add,
    primitive,
    rarely,
    scope,
    select,
)
from . import coefficients
from .common import (
    has_special_unit,
    horner,
    is_infinite,
    is_relaxed,
    maths,
    polynomial,
    special_unit,
    with_sign_of,
)
from .exact import residual
from .exponents import decompose, from_biased, if_ordinary
from .rounding import Whole


def has_fine_estimates(x: Number) -> bool:
    """Tell whether one Newton step gives all the bits of `x`, for denormals too.

    That is so with AVX-512, whose divider is also no wider than AVX2's. Elsewhere the
    longer refinement costs as much as the exact instructions.
    """
    return x.kind is FLOAT and scope().target.name == "avx512"


def estimate_rsqrt(x: Number, bits: int) -> Number:
    """Return 1 / sqrt(x) for a normal float, to about so many bits."""
    estimate, known = primitive(RSQRT_ESTIMATE, FLOAT, x), scope().target.estimate_bits
    while known < bits:
        estimate, known = refine_rsqrt(x, estimate), 2 * known - 1
    return estimate


def refine_rsqrt(x: Number, estimate: Number) -> Number:
    """Take one step of Newton's method. The result is NaN for zero and infinity."""
    error = multiply_add(x * estimate, -estimate, 1)
    return multiply_add(estimate * 0.5, error, estimate)


def quick_sqrt(x: Number) -> Number:
    """Return the square root of zero or a normal number, almost always correctly rounded."""
    if not has_fine_estimates(x) and not has_special_unit(x):
        return x.intrinsic("sqrt")
    estimate = primitive(RSQRT_ESTIMATE, FLOAT, x)
    root = x * estimate
    return select(x == 0, x, multiply_add(residual(x, root, root), estimate * 0.5, root))


def divide(x: Number, y: Number) -> Number:
    """Divide by a number of modest size: correctly rounded, or on the GPU to within 2 ulp."""
    return x * primitive(RECIPROCAL_ESTIMATE, FLOAT, y) if has_special_unit(x) else x / y


def quick_divide(x: Operand, y: Number) -> Number:
    """Divide to within 2 ulp, if the divisor and its reciprocal are normal."""
    x = y.like(x)
    if not has_fine_estimates(y):
        return divide(x, y)
    estimate = primitive(RECIPROCAL_ESTIMATE, FLOAT, y)
    quotient = x * estimate
    refined = multiply_add(residual(x, quotient, y), estimate, quotient)
    return select(is_nan(refined), quotient, refined)


@maths()
def sqrt(x: Number) -> Number:
    """Return the square root."""
    may_estimate = is_relaxed(x) and not scope().program.correctly_rounded_division
    return quick_sqrt(x) if may_estimate and has_fine_estimates(x) else x.intrinsic("sqrt")


@maths()
def rsqrt(x: Number) -> Number:
    """Return 1 / sqrt(x)."""
    if x.kind is DOUBLE:
        return special_unit("rsqrt.approx.d", x) if scope().target.is_gpu else _double_rsqrt(x)
    if has_special_unit(x):
        return special_unit("rsqrt.approx.f", x)
    if not has_fine_estimates(x):
        return 1 / x.intrinsic("sqrt")
    estimate = primitive(RSQRT_ESTIMATE, FLOAT, x)
    refined = refine_rsqrt(x, estimate)
    return refined if is_relaxed(x) else select(is_nan(refined), estimate, refined)


def _double_rsqrt(x: Number) -> Number:
    """Refine a float's estimate with the series of (1 - error)^(-1/2)."""
    bits = 14 if scope().target.estimate_bits == 14 else 20
    estimate = estimate_rsqrt(x.to(FLOAT), bits).to(DOUBLE)
    error = multiply_add(-x, estimate * estimate, 1)
    series = horner(error, (1 / 2, 3 / 8, 5 / 16, 35 / 128)[: 4 if bits == 14 else 2])
    refined = multiply_add(estimate * error, series, estimate)
    beyond_float = abs(error).compare("ugt", 2.0 ** (2 - bits))
    return rarely(beyond_float, lambda: 1 / x.intrinsic("sqrt"), refined)


@maths()
def hypot(x: Number, y: Number) -> Number:
    """Return sqrt(x^2 + y^2), even where the squares overflow or underflow."""
    kind = x.kind
    squares = multiply_add(x, x, y * y)

    def rescaled() -> tuple[Number, Number]:
        step = 2.0 ** (kind.bias * 4 // 5)
        is_large = squares > 1
        factor = select(is_large, x.like(1 / step), step)
        first, second = x * factor, y * factor
        total = multiply_add(first, first, second * second)
        total = select(is_infinite(x) | is_infinite(y), math.inf, total)
        return total, select(is_large, x.like(step), 1 / step)

    is_safe = (squares >= kind.smallest_normal * 2**kind.mantissa_bits) & (squares < math.inf)
    total, factor = rarely(~is_safe, rescaled, (squares, x.like(1)))
    return sqrt(total) * factor


@maths()
def cbrt(x: Number) -> Number:
    """Return the cube root, from an estimate of its reciprocal, which needs no division."""
    if has_special_unit(x):
        return if_ordinary(x, with_sign_of(_cbrt_on_special_unit(abs(x)), x))
    mantissa, exponent = decompose(abs(x))
    third = Whole.nearest(exponent, 1 / 3, x.kind.bias)
    rest = multiply_add(third.value, -3, exponent)
    reduced = mantissa * _power_of(2, rest)
    inverse = polynomial(mantissa - 1, coefficients.INVERSE_CBRT) * _power_of(2 ** (-1 / 3), rest)
    if x.kind is DOUBLE:
        error = multiply_add(-reduced * inverse, inverse * inverse, 1)
        inverse = multiply_add(inverse * error, 1 / 3, inverse)
    inverse_square = inverse * inverse
    root = reduced * inverse_square
    root = multiply_add(residual(reduced, root * root, root), inverse_square * (1 / 3), root)
    return if_ordinary(x, with_sign_of(root * from_biased(third.bits, x.kind), x))


def _cbrt_on_special_unit(size: Number) -> Number:
    """Take one Newton step from 2^(log2(x) / 3), scaled so that the residual is no denormal."""
    is_tiny = size < 2.0**-96
    size = select(is_tiny, size * 2.0**96, size)
    root = special_unit("ex2.approx.ftz.f32", special_unit("lg2.approx.ftz.f", size) * (1 / 3))
    square = root * root
    root = multiply_add(residual(size, square, root), divide(size.like(1 / 3), square), root)
    return select(is_tiny, root * 2.0**-32, root)


def _power_of(base: float, power: Number) -> Number:
    """Raise a constant to -1, 0 or 1, with the parabola through those three points."""
    return horner(power, (1, (base - 1 / base) / 2, (base + 1 / base) / 2 - 1))
