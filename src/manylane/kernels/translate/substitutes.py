"""Library functions that kernels get by translating a Python equivalent."""

import cmath
import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

SUBSTITUTES: dict[object, Callable[..., Any]] = {}

_SUM_TYPES = {"b": np.int64, "i": np.int64, "u": np.uint64}


def _stands_for(*functions: object) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(substitute: Callable[..., Any]) -> Callable[..., Any]:
        SUBSTITUTES.update(dict.fromkeys(functions, substitute))
        return substitute

    return register


def fold_left(function: Callable[[Any, Any], Any], sequence: Any, initial: Any) -> Any:
    """Do what `functools.reduce` does, in a loop."""
    result = sequence[0] if initial is None else initial
    for position in range(int(initial is None), len(sequence)):
        result = function(result, sequence[position])
    return result


def contains(array: Any, wanted: Any) -> bool:
    """Do what `in` does for an array."""
    position = 0
    while position < len(array) and array[position] != wanted:
        position += 1
    return position < len(array)


@_stands_for(divmod, np.divmod)
def _divmod(a: Any, b: Any) -> Any:
    return a // b, a % b


@_stands_for(pow)
def _pow(base: Any, exp: Any, mod: Any = None) -> Any:
    if mod is None:
        return base**exp
    result, square, modulus = 1 % mod, int(base) % int(mod), int(mod)
    if exp < 0:
        square, exp = _invert_modulo(square, modulus), -exp
    while exp > 0:
        if exp & 1:
            result = _multiply_modulo(result, square, modulus)
        square, exp = _multiply_modulo(square, square, modulus), exp >> 1
    return result


def _multiply_modulo(a: int, b: int, modulus: int) -> int:
    if abs(modulus) < 2**31:
        return a * b % modulus
    # Doubling instead of multiplying, and subtracting first, keep every step within 64 bits.
    total = 0
    a, b = (a, b) if b >= 0 else (-a % modulus, -b)
    while b:
        total = (total - modulus + a * (b & 1)) % modulus
        a, b = (a - modulus + a) % modulus, b >> 1
    return total


def _invert_modulo(a: int, modulus: int) -> int:
    """Follow Euclid's extended algorithm. A number that has no inverse gives 0."""
    divisor, rest, factor, following = abs(modulus), a % abs(modulus), 0, 1
    while rest:
        factor, following = following, factor - divisor // rest * following
        divisor, rest = rest, divisor % rest
    return factor % modulus if divisor == 1 else 0


@_stands_for(math.prod)
def _prod(iterable: Any, *, start: Any = 1) -> Any:
    return functools.reduce(operator.mul, iterable, start)


@_stands_for(math.gcd)
def _gcd(*integers: int) -> int:
    return functools.reduce(lambda a, b: int(np.gcd(int(a), int(b))), integers, 0)


@_stands_for(math.lcm)
def _lcm(*integers: int) -> int:
    return functools.reduce(lambda a, b: int(np.lcm(int(a), int(b))), integers, 1)


@_stands_for(np.lcm)
def _numpy_lcm(a: Any, b: Any) -> Any:
    return abs(a // np.gcd(a, b) * b)


@_stands_for(math.isqrt)
def _isqrt(n: int) -> int:
    root = int(math.sqrt(n))
    root -= root > 0 and root > int(n) // root
    return root + (root + 1 <= int(n) // (root + 1))


@_stands_for(math.factorial)
def _factorial(n: int) -> int:
    return math.prod(range(1, int(n) + 1))


@_stands_for(math.comb)
def _comb(n: int, k: int) -> int:
    result = int(k <= n)
    for taken in range(min(int(k), int(n) - int(k))):
        common = math.gcd(result, taken + 1)
        result = result // common * ((int(n) - taken) // ((taken + 1) // common))
    return result


@_stands_for(math.isclose)
def _isclose(a: float, b: float, *, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> bool:
    a, b = float(a), float(b)
    allowed = max(rel_tol * max(abs(a), abs(b)), abs_tol)
    return a == b or (math.isfinite(a) and math.isfinite(b) and abs(a - b) <= allowed)


@_stands_for(np.isclose)
def _numpy_isclose(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8) -> Any:
    if isinstance(b, (int, np.integer, np.bool_)):
        b = b * 1.0  # A difference of integers could wrap.
    return np.equal(a, b) | np.isfinite(b) & (abs(a - b) <= atol + rtol * abs(b))


@_stands_for(math.dist)
def _dist(p: Any, q: Any) -> float:
    return math.hypot(*(float(a) - float(b) for a, b in zip(p, q, strict=True)))


@_stands_for(math.modf)
def _modf(x: float) -> tuple[float, float]:
    fraction, whole = np.modf(float(x))
    return float(fraction), float(whole)


@_stands_for(np.modf)
def _numpy_modf(x: Any) -> Any:
    return np.copysign(0 if np.isinf(x) else x - np.trunc(x), x), np.trunc(x)


@_stands_for(math.ldexp)
def _ldexp(x: float, i: int) -> float:
    return float(np.ldexp(float(x), np.int64(i)))


@_stands_for(np.clip)
def _clip(a: Any, a_min: Any = None, a_max: Any = None) -> Any:
    # A Python integer that lies beyond the type's range is no bound at all.
    if isinstance(a, np.integer) and type(a_min) is int:
        a_min = max(a_min, np.iinfo(a.dtype).min)
    if isinstance(a, np.integer) and type(a_max) is int and a.dtype.itemsize < 8:
        a_max = min(a_max, np.iinfo(a.dtype).max)
    raised = a if a_min is None else np.maximum(a, a_min)
    return raised if a_max is None else np.minimum(raised, a_max)


@_stands_for(np.where)
def _where(condition: Any, x: Any, y: Any) -> Any:
    class_ = type(np.add(x, y))
    return class_(x) if condition else class_(y)


@_stands_for(np.round, np.around)
def _round(a: Any, decimals: int = 0) -> Any:
    if isinstance(a, (int, np.integer)):
        return np.positive(a) if decimals >= 0 else type(a)(np.round(float(a), decimals))
    if decimals < 0:
        return np.rint(a / 10.0**-decimals) * 10.0**-decimals
    return np.rint(a * 10.0**decimals) / 10.0**decimals if decimals else np.rint(a)


@_stands_for(np.unravel_index)
def _unravel_index(indices: int, shape: tuple[int, ...]) -> tuple[int, ...]:
    if len(shape) <= 1:
        return (indices,) * len(shape)
    return (*_unravel_index(indices // shape[-1], shape[:-1]), indices % shape[-1])


@_stands_for(np.sinc)
def _sinc(x: Any) -> Any:
    return np.sin(np.pi * x) / (np.pi * x) if x != 0 else 1


@_stands_for(np.angle)
def _angle(z: Any) -> Any:
    return np.arctan2(z.imag, z.real)


def conjugate(z: Any) -> Any:
    """Do what a number's method of this name does."""
    return type(z)(np.conjugate(z))


def is_integer(x: Any) -> bool:
    """Do what a number's method of this name does."""
    return bool(np.isfinite(x) and np.trunc(x) == x)


def bit_count(n: Any) -> int:
    """Do what an integer's method of this name does."""
    return int(np.bitwise_count(n))


def bit_length(n: int) -> int:
    """Do what an integer's method of this name does."""
    count, n = 0, abs(n)
    while n > 0:
        count, n = count + 1, n >> 1
    return count


def _array_sum(a: Any) -> Any:
    """Do what an array's `sum` does, in order of position."""
    return np.float16(_wide_sum(a)) if a.dtype == np.float16 else _wide_sum(a)


def _wide_sum(a: Any) -> Any:
    total = _SUM_TYPES[a.dtype.kind](0) if a.dtype.kind in "biu" else _zero(a.dtype)
    for item in a:
        total += _wide_sum(item) if a.ndim > 1 else item
    return total


def _zero(dtype: Any) -> Any:
    """Start a sum. Like NumPy, add halves in single precision."""
    return np.float32(0) if dtype == np.float16 else dtype.type(0)


def _array_extreme(choose: np.ufunc) -> Callable[[Any], Any]:
    def extreme(a: Any) -> Any:
        best = a[(0,) * a.ndim]
        for item in a:
            best = choose(best, extreme(item) if a.ndim > 1 else item)
        return best

    return extreme


ARRAY_METHODS = {
    "sum": _array_sum,
    "min": _array_extreme(np.minimum),
    "max": _array_extreme(np.maximum),
}


@_stands_for(np.dot)
def _dot(a: Any, b: Any) -> Any:
    dtype = np.result_type(a.dtype, b.dtype)
    total = _zero(dtype)
    for position in range(len(a)):
        total += type(total)(a[position]) * b[position]
    return dtype.type(total)


def _in_complex(function: Callable[[Any], Any]) -> Callable[[Any], complex]:
    return lambda z: complex(function(complex(z)))


SUBSTITUTES |= {getattr(np, name): method for name, method in ARRAY_METHODS.items()}
SUBSTITUTES |= {
    np.real: lambda val: val.real,
    np.imag: lambda val: val.imag,
    np.size: lambda a: a.size,
    np.shape: lambda a: a.shape,
    cmath.phase: lambda z: math.atan2(z.imag, z.real),
    cmath.polar: lambda z: (abs(complex(z)), cmath.phase(z)),
    cmath.rect: lambda r, phi: complex(float(r) * math.cos(phi), float(r) * math.sin(phi)),
}
for _name in ("exp", "log", "sqrt", "sin", "cos", "tan", "sinh", "cosh", "tanh"):
    SUBSTITUTES[getattr(cmath, _name)] = _in_complex(getattr(np, _name))
