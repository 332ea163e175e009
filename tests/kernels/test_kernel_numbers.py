"""Arithmetic has Python's and NumPy's meaning."""

import cmath
import itertools
import math
import operator

import numpy as np
import pytest
from kernel_support import agree, load_module, tabulate

import manylane as ml

FLOATS = np.array([0.0, -0.0, 0.1, 1.0, -1.0, 2.5, -2.5, 7.0, -7.25, 1e4, np.inf, -np.inf, np.nan])
DTYPES = [np.dtype(code) for code in "?bBhHiIlLefdFD"]


def edge_values(dtype):
    limits = np.iinfo(dtype)
    values = {limits.min, limits.min + 1, -7, -2, -1, 0, 1, 2, 3, 7, 8, 31, 32, 64, limits.max}
    return np.array(sorted(value for value in values if value >= limits.min), dtype)


@pytest.mark.parametrize("dtype", ["i1", "u2", "i4", "u4", "i8", "u8"])
def test_numpy_integers_wrap_and_round_down(compiled, dtype):
    def results(a, b):
        arithmetic = a + b, a - b, a * b, a // b, a % b, -a, abs(a), a ** (b & 7), a // 4, a % 8
        bits = a & b, a | b, a ^ b, ~a, a << b, a >> b, a << 3, a >> 3, np.bitwise_count(a)
        others = min(a, b), np.maximum(a, b), np.sign(a), np.fmod(a, b), a // 3, a % 3, a < b
        return arithmetic + bits + others + divmod(a, b) + (a + 1 > a, np.gcd(a >> 1, b >> 1))

    values = edge_values(dtype)
    tabulate(results, values[:, None], values, dtype=dtype)


def test_python_integers_have_64_bits(compiled):
    def results(x, y):
        a, b = int(x), int(y) or 5
        arithmetic = a * b, a + b, a - b, a // b, a % b, -a, a**2, a << 20, a >> 40, a // -4
        library = math.gcd(a, b), math.lcm(a, b), math.isqrt(abs(a * b)), pow(a, 77, abs(b) + 1)
        counts = math.comb(abs(a) % 60, abs(b) % 30), math.factorial(a % 20), a.bit_length()
        flags = (a > 0) + (b > 0), (a > 0) & (b > 0), -(a > b), a in range(-7, 40, 5), a in (1, 7)
        return *arithmetic, *library, *counts, *flags, a.bit_count(), pow(a, 5, 2**61 - 1)

    values = edge_values(np.int32)
    tabulate(results, values[:, None], values, dtype=np.int64)


def test_modular_powers_of_any_size_and_sign(compiled):
    def results(a, modulus):
        return pow(int(a), 12345, int(modulus)), pow(int(a), -3, int(modulus))

    primes = np.array([7, -11, 2**61 - 1, 2**63 - 25, 25 - 2**63])
    tabulate(results, np.array([[3], [-5], [2**62 + 1]]), primes, dtype=np.int64)


@pytest.mark.parametrize("dtype", ["u1", "i2", "u8"])
def test_functions_do_not_wrap_where_numpys_do_not(compiled, dtype):
    def results(a, k):
        wide = int(k) * 2**20
        return np.clip(a, -wide, wide), max(a | 1, -wide) == a | 1, np.isclose(a, a ^ 1, atol=1)

    tabulate(results, edge_values(dtype)[:, None], np.array([0, 1, 5000]), dtype=dtype)


def test_halves_are_summed_in_single_precision(compiled):
    @ml.kernel
    def totals(a, out):
        out[:] = a.sum(), a[0].sum(), np.dot(a[0], a[1])

    agree(totals, 1, np.ones((3, 4096), np.float16), np.zeros(3))


def test_ids_do_not_overflow_at_32_bits(compiled):
    @ml.kernel
    def squares(out):
        i = ml.global_id(0)
        out[i] = i * i * i + (i * 2654435761 & 0xFFFFFFFF) % 1000

    out = np.zeros(70_000, np.int64)
    squares[out.size](out)
    i = np.arange(out.size)
    np.testing.assert_array_equal(out, i**3 + (i * 2654435761 & 0xFFFFFFFF) % 1000)


def test_integers_of_different_types_compare_exactly(compiled):
    def results(a, b, c):
        mixed = a < b, b < a, a == b, a >= b, c < a, c == int(a), np.uint32(c) > np.int32(a)
        return *mixed, c < 300, c > -1, b > -1, a < 2**63, b == 2**64 - 1, a != 2**70

    signed, unsigned = edge_values("i8"), edge_values("u8")
    tabulate(results, signed[:, None, None], unsigned[:, None], np.uint8([0, 255]), dtype=bool)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_float_operators_are_exact(compiled, dtype):
    def results(a, b):
        arithmetic = a + b, a - b, a * b, a / b, a // b, a % b, -a, abs(a), a * 0.1 + 1, a**2
        extremes = min(a, b), max(a, b), np.minimum(a, b), np.maximum(a, b), np.fmax(a, b)
        rounding = np.floor(a), np.rint(a), np.sign(a), np.copysign(a, b), np.clip(a, -1, 2)
        tests = a == b, not a, np.isnan(a), math.isinf(a), np.signbit(b), np.isclose(a, b)
        return *arithmetic, *extremes, *rounding, *tests, a or b, a and b, np.where(a, b, 3)

    tabulate(results, FLOATS.astype(dtype)[:, None], FLOATS.astype(dtype))


@pytest.mark.parametrize(("dtype", "tolerance"), [("f4", 2e-6), ("f8", 1e-14)])
def test_numpy_functions(compiled, dtype, tolerance):
    unary = (np.sin, np.cos, np.tan, np.arcsin, np.arctan, np.sinh, np.tanh, np.arcsinh, np.exp)
    unary += (np.expm1, np.log, np.log2, np.log1p, np.sqrt, np.cbrt, np.degrees, np.reciprocal)

    def results(a, b):
        binary = a**b, a**3, np.arctan2(a, b), np.hypot(a, b), np.logaddexp(a, b), np.ldexp(a, 3)
        parts = np.modf(a) + np.frexp(a) + (np.round(a, 1), np.heaviside(a, b), ml.rsqrt(b))
        return tuple(function(a) for function in unary) + binary + parts

    values = np.array([0.3, -0.7, 1.5, 4.0, 0.0], dtype)
    tabulate(results, values[:, None], values, rtol=tolerance)


def test_math_computes_in_double_precision(compiled):
    def results(a, b):
        one = math.sqrt(a), math.exp(a), math.log(a), math.log(a, 3), math.erf(a), math.gamma(a)
        two = math.atan2(a, b), math.pow(a, b), math.hypot(a, b, 2), math.fmod(a, b), a * math.pi
        whole = (
            math.floor(b),
            math.ceil(b),
            round(b),
            int(b),
            math.trunc(float(b)),
            math.isclose(a, b),
        )
        other = math.dist((a, 1), (b, 2)), math.prod((a, b, 2)), math.ldexp(a, 4), int(a) / 7
        return one + two + whole + other + math.modf(b) + math.frexp(b) + (2**-2, int(a + 1) ** -1)

    tabulate(results, np.float32([0.3, 2.5, 9])[:, None], np.float32([-2.5, 0.5, 2.5]), rtol=1e-13)


@pytest.mark.parametrize(("dtype", "tolerance"), [("c8", 1e-5), ("c16", 1e-13)])
def test_complex_numbers(compiled, dtype, tolerance):
    def results(a, b):
        arithmetic = a + b, a * b, a / b, a * 2j - 1, -a, a**3, a**-2, a**b, abs(a), a == b, not a
        parts = a.real, a.imag, a.conjugate(), complex(a.imag, 2), np.angle(a), cmath.phase(a)
        functions = np.exp(a), np.log(a), np.sqrt(a), np.sin(a), np.cos(a), np.tan(a), np.tanh(a)
        return *arithmetic, *parts, *functions, cmath.sqrt(a), cmath.rect(2, a.real)

    values = np.array([1 + 2j, -0.5 + 0.25j, -3, 0.1 - 1j], dtype)
    tabulate(results, values[:, None], values, dtype=complex, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize(
    "operation", [operator.add, operator.truediv, operator.floordiv, operator.and_, np.hypot]
)
def test_promotion_is_numpys(cpu, operation):
    @ml.kernel
    def expect(a, b, class_):
        if type(operation(a, b)) is not class_:
            [].append("translating this line fails")

    samples = [dtype.type(1) for dtype in DTYPES] + [True, 1, 1.0, 1j]
    for a, b in itertools.product(samples, repeat=2):
        if isinstance(a, complex) and isinstance(b, np.float64):
            continue  # A float64 is also a Python float, so Python's complex claims it.
        try:
            class_ = type(operation(a, b))
        except TypeError:
            with pytest.raises(ml.KernelError, match="is not defined for"):
                expect.source(a, b, None)
        else:
            assert "__kernel" in expect.source(a, b, class_)


def test_casts(compiled):
    def results(x):
        narrow = np.int8(np.int32(x)), np.uint8(np.int32(x)), np.int16(x), np.bool_(x), bool(x)
        bits = np.float32(x).view(np.int32), x.astype(np.float32), x.item(), x.dtype.type(3)
        return *narrow, *bits, np.float16(x), np.finfo(x.dtype).eps, np.True_ + (x > 0)

    tabulate(results, np.array([0.0, 0.1, -1.9, 300.7, 2049.0001]))


def test_scalar_arguments_of_every_type(compiled):
    @ml.kernel
    def store(out, *values):
        for position, value in enumerate(values):
            out[position] = value

    values = [dtype.type(1.5) for dtype in DTYPES] + [True, 7, -(2**40), 0.1, 1 + 2j]
    agree(store, 1, np.zeros(len(values), complex), *values)
    with pytest.raises(OverflowError, match=r"np\.uint64"):
        store[1](np.zeros(1), 2**63)


def test_a_negative_integer_power_raises(cpu):
    power = ml.kernel(lambda out, n: operator.setitem(out, 0, 2 ** (n - 1)))
    out = np.zeros(1)
    power[1](out, 5)
    assert out[0] == 16
    with pytest.raises(ValueError, match="negative integer power"):
        power[1](out, 0)


def test_a_device_without_double_precision(cpu, monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(cpu, "has_double", False)
    module = load_module(
        tmp_path,
        """
        @ml.kernel
        def scale(x, factor):
            x[0] = x[0] * factor + math.sqrt(ml.global_size(0) * 4) % 3
            print(factor * 2)
        """,
    )
    x = np.ones(1, np.float32)
    module.scale[1](x, 0.25)
    assert (x[0], capsys.readouterr().out) == (2.25, "0.5\n")
    assert "cl_khr_fp64" not in module.scale.source(x, 0.25)
    with pytest.raises(TypeError, match="no double precision"):
        module.scale[1](np.ones(1), 0.25)
