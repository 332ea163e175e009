"""Vector forms, literal exponents, and the exact answers that programs count on."""

import math
from dataclasses import replace

import numpy as np
import pytest
from maths_cases import BY_NAME, WIDE
from maths_support import TYPE_NAMES, draw, evaluate, expected, outcomes

from manylane.compiler.frontend import build_program
from manylane.compiler.native import compile_kernel
from support import run

VECTOR_SOURCE = """
#define COMPUTE(real, integer, x) ({ \\
    real cosine, whole; integer exponent; \\
    real sum = sincos(x, &cosine) + fract(x, &whole) + frexp(x, &exponent); \\
    sum + fmax(cosine, 0.25f) + ldexp(whole, 3) + pown(x, exponent) + exp(x) + rsqrt(x) \\
        + pow(x, 3.0f); })
kernel void both(global float *scalars, global float *vectors, global const float *in) {
    int id = get_global_id(0);
    vstore3(COMPUTE(float3, int3, vload3(id, in)), id, vectors);
    for (int at = 3 * id; at < 3 * id + 3; at++)
        scalars[at] = COMPUTE(float, int, in[at]);
}"""


def test_vector_forms_give_the_bits_of_scalar_ones(queue):
    numbers = np.random.default_rng(0).uniform(0, 4, 3 * 101).astype(np.float32)
    scalars, vectors = np.zeros((2, len(numbers)), np.float32)
    run(queue, VECTOR_SOURCE, 101, scalars, vectors, numbers)
    assert np.all(np.isfinite(scalars) & (scalars != 0))
    np.testing.assert_array_equal(vectors, scalars)


@pytest.mark.parametrize("dtype", TYPE_NAMES, ids=TYPE_NAMES.get)
def test_literal_exponents_keep_the_bounds_and_special_values(queue, dtype):
    def with_literal(name, exponent):
        general, literal = BY_NAME[name], exponent if name == "pown" else f"(real){exponent}"
        return replace(
            general,
            call=f"{name}(x, {literal})",
            label=f"{name} {exponent}",
            reference=lambda x: general.reference(x, np.full(len(x), exponent, WIDE)),
        )

    wholes = [-2, -1, 1, 2, 3, 7, 8]
    cases = [with_literal("pown", exponent) for exponent in wholes]
    cases += [with_literal(name, y) for name in ("pow", "powr") for y in [*wholes, 0.5, -0.5, 1.5]]
    for outcome in outcomes(queue, cases, dtype, count=512).values():
        outcome.check(outcome.errors(), outcome.bound)


def test_literal_exponent_needs_no_logarithm():
    source = "kernel void cube(global float *x) { *x = pow(*x, 3); }"
    listing = compile_kernel(build_program(source), "cube", "avx2", "tier=scalar", "ir").code
    assert b"fmul" in listing
    assert b"fdiv" not in listing


def test_users_own_pow_is_left_alone(queue):
    source = """
    __attribute__((overloadable)) int pow(int x, int y) { return x + y; }
    kernel void add(global int *x) { *x = pow(*x, 2); }"""
    number = np.array([5], np.int32)
    run(queue, source, 1, number)
    assert number[0] == 7


@pytest.mark.parametrize("dtype", [np.float32, np.float64], ids=TYPE_NAMES.get)
def test_whole_answers_are_exact(queue, dtype):
    """The specification does not ask for this, but `(int)pow(10, n)` and its like rely on it."""
    small = np.arange(1, 11)
    bases, powers = np.array([2, 3, 5, 6, 7, 9, 10, 10, 10, 12]), small % 5 + 2
    answers = {
        "pow(x, y)": (bases, bases**powers),
        "cbrt(x)": (small**3, small),
        "log2(x)": (2.0 ** (7 * small - 30), 7 * small - 30),
        "log10(x)": (10**small, small),
        "tgamma(x)": (small + 2, [math.factorial(each + 1) for each in small]),
        "exp(x) + cos(x) + cosh(x) + erfc(x)": (0 * small, 4),
        "sinpi(x)": (2 * small + 0.5, 1),
    }
    blank = {name: values[: len(small)] for name, values in draw(BY_NAME["exp"], dtype, 64).items()}
    inputs = [blank | {"x": dtype(x), "y": dtype(powers)} for x, _ in answers.values()]
    for call, results in zip(answers, evaluate(queue, answers, inputs), strict=True):
        np.testing.assert_array_equal(results, answers[call][1], call)


@pytest.mark.parametrize("dtype", [np.float32, np.float64], ids=TYPE_NAMES.get)
def test_angles_on_the_axes_and_diagonals_are_correctly_rounded(queue, dtype):
    """The specification prescribes most of them, and `4 * atan(1)` is a common way to get pi."""
    values = np.array([0.0, -0.0, 1, -1, np.inf, -np.inf], dtype)
    x, y = (grid.ravel() for grid in np.meshgrid(values, values))
    inputs = {"x": x, "y": y, "z": x, "n": np.zeros(len(x), np.int32)}
    names = ("asin", "acos", "atan", "atan2")
    cases = [BY_NAME[name + unit] for name in names for unit in ("", "pi")]
    rows = evaluate(queue, [case.call for case in cases], [inputs] * len(cases))
    for case, results in zip(cases, rows, strict=True):
        np.testing.assert_array_equal(results, dtype(expected(case, inputs)), case.name)


def test_nan_is_quiet_and_carries_its_code(queue):
    source = """kernel void make(global uint *a, global ulong *b) {
        *a = as_uint(nan(*a));
        *b = as_ulong(nan(*b));
    }"""
    single, double = np.array([5], np.uint32), np.array([6], np.uint64)
    run(queue, source, 1, single, double)
    assert (single[0], double[0]) == (0x7FC00005, 0x7FF8000000000006)


CLANG_FORMS = {
    **{f"{name}#(x)": f"{name}(x)" for name in ("sin", "tan", "asin", "cosh", "exp10", "log2")},
    "pow#(x, x + 1)": "pow(x, x + 1)",
    "atan2#(x, -2)": "atan2(x, (real)-2)",
    "fmod#(1e30f * x, 3)": "fmod(1e30f * x, (real)3)",
    "powi#(x, i - 20)": "pown(x, i - 20)",
    "lround#(99 * x)": "round(99 * x)",
    "lrint#(99 * x)": "rint(99 * x)",
    "modf#(9 * x, &y) - y": "modf(9 * x, &y) - y",
    "frexp#(x, &e) + e": "frexp(x, &e) + e",
    "sincos#(x, &y, &z), y - z": "sincos(x, &z) - z",
    "elementwise_exp((real3)(x, 1, 2 * x)).z": "exp(2 * x)",
}


@pytest.mark.parametrize(("real", "suffix", "dtype"), [("float", "f", "f4"), ("double", "", "f8")])
def test_clangs_own_built_ins_give_the_librarys_bits(queue, real, suffix, dtype):
    stores = "".join(
        f"*out++ = (__builtin_{theirs.replace('#', suffix)}); *out++ = {ours};\n"
        for theirs, ours in CLANG_FORMS.items()
    )
    source = f"""
    #pragma OPENCL FP_CONTRACT OFF
    typedef {real} real; typedef {real}3 real3;
    kernel void k(global real *out) {{
        int i = get_global_id(0), e;
        real x = (i + 1) / (real)64, y, z;
        out += i * {2 * len(CLANG_FORMS)};
        {stores}
    }}"""
    out = np.full((60, len(CLANG_FORMS), 2), np.nan, dtype)
    run(queue, source, 60, out, options="-cl-std=CL3.0")
    assert (out[..., 0] == out[..., 1]).all()
    np.testing.assert_allclose(out[:, 0, 0], np.sin(np.arange(1, 61) / 64), rtol=1e-6)
    program = build_program(source.encode(), "-cl-std=CL3.0")
    assert b".extern" not in compile_kernel(program, "k", "sm_90", "tier=best", "asm").code
