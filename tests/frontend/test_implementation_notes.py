"""Each choice that docs/implementation-notes.md records."""

import numpy as np
import pyopencl as cl
import pytest

from manylane.compiler.frontend import build_program
from manylane.compiler.frontend.features import EXTENSIONS, FEATURES
from manylane.compiler.native import compile_kernel
from support import build, run


def evaluate(queue, expressions, inputs, options="", prefix=""):
    """Give the values of expressions over `x`, an array that the compiler cannot see into."""
    element = {"f": "float", "i": "int"}[inputs.dtype.kind]
    stores = "".join(f"out[{index}] = {text};" for index, text in enumerate(expressions))
    out = np.zeros(len(expressions), np.int64)
    source = f"{prefix}\nkernel void k(global long *out, global {element} *x) {{ {stores} }}"
    run(queue, source, 1, out, inputs, options=options)
    return dict(zip(expressions, out.tolist(), strict=True))


def test_conversions_clamp(queue):
    expected = {
        "(int)x[0]": 2**31 - 1,
        "(int)x[1]": -(2**31),
        "(int)x[2]": 0,
        "(uint)x[1]": 0,
        "(uchar)x[0]": 255,
        "(long)x[0]": 2**63 - 1,
        "convert_int(x[0])": 2**31 - 1,
        "convert_short2_rte((float2)(x[1], x[2])).x": -(2**15),
        "convert_short2_rte((float2)(x[1], x[2])).y": 0,
        "(int)1e20f": 2**31 - 1,
        "ilogb(x[2]) == FP_ILOGBNAN ? FP_ILOGBNAN : 0": 2**31 - 1,
        "ilogb(x[0] + x[1]) == FP_ILOGB0 ? FP_ILOGB0 : 0": -(2**31),
    }
    inputs = np.array([1e20, -1e20, np.nan], np.float32)
    assert evaluate(queue, expected, inputs, "-w") == expected


def test_sizes_and_the_order_of_bits(queue):
    expected = {
        "as_uchar4(x[0]).x": 4,
        "as_ushort2(x[0]).y": 0x0102,
        "as_long((int2)(x[0], 1))": 0x1_01020304,
        "sizeof(bool)": 1,
        "sizeof(size_t) * 8": queue.device.address_bits,
        "sizeof(local int *)": 8,
        "sizeof(float3)": 16,
        "__alignof__(double16)": 128,
        "(size_t)x % 128": 0,
    }
    assert evaluate(queue, expected, np.array([0x01020304], np.int32)) == expected


def test_division_never_traps(queue):
    faulty = ["x[0] / x[1]", "x[0] % x[1]", "x[0] / x[2]", "(uint)x[0] / (uint)x[1]"]
    inputs = np.array([-(2**31), 0, -1], np.int32)
    assert evaluate(queue, [*faulty, "x[1] == 0"], inputs)["x[1] == 0"] == 1


def test_pointers_may_pun_types(queue):
    punned = "(x[0] = 1, *(global float *)x = 2.0f, x[0])"
    assert evaluate(queue, [punned], np.zeros(1, np.int32)) == {punned: 0x40000000}


@pytest.mark.parametrize(("options", "bits"), [("", 0x00400000), ("-cl-denorms-are-zero", 0)])
def test_denormals_are_kept_unless_asked(queue, options, bits):
    inputs = np.array([2.0**-126, 0.5], np.float32)
    assert [*evaluate(queue, ["as_int(x[0] * x[1])"], inputs, options).values()] == [bits]


def test_contraction_follows_the_pragma(queue):
    # The square is 1 + 2^-11 + 2^-24, whose last term survives only in a fused operation.
    inputs = np.array([1 + 2.0**-12, -(1 + 2.0**-11)], np.float32)
    residue = "(x[0] * x[0] + x[1]) * 0x1p24f"
    assert evaluate(queue, [residue], inputs, prefix="#pragma OPENCL FP_CONTRACT OFF")[residue] == 0
    has_fma = "sse2" not in queue.device.version
    assert evaluate(queue, [residue], inputs)[residue] == has_fma


def test_what_other_drivers_tolerate_is_only_a_warning():
    source = """static one() { return 1; }
        kernel void k(global float *f, ulong n) { global int *i = f, *j = n; *i = *j + one(); }"""
    assert build_program(source).log.endswith("3 warnings generated.\n")


def test_the_language_has_what_the_device_advertises(device):
    assert set(EXTENSIONS) <= set(device.extensions.split())
    assert {feature.name for feature in device.opencl_c_features} == set(FEATURES)


def test_absent_features_are_reported_and_refused(context, device):
    assert not device.pipe_support and not device.device_enqueue_capabilities
    assert device.il_version == ""
    with pytest.raises(cl.RuntimeError, match="BUILD_PROGRAM_FAILURE"):
        build(context, "kernel void k() { get_default_queue(); }", "-cl-std=CL2.0")


def test_sub_groups_do_not_promise_independent_progress(device):
    assert device.max_num_sub_groups > 0
    assert "cl_khr_subgroups" not in device.extensions.split()


def test_long_long_has_128_bits(queue):
    source = """
    typedef unsigned long long wide;
    void put(global ulong *at, wide value) { at[0] = value, at[1] = value >> 64; }
    kernel void k(global ulong *out, global const ulong4 *in, global const float *reals) {
        size_t i = get_global_id(0);
        wide product = (wide)in[i].x * in[i].y;
        out += 14 * i;
        put(out, product % in[i].z);
        put(out + 2, product / 1000003);
        put(out + 4, -(long long)(product >> 1) / (long long)in[i].w);
        put(out + 6, as_ulong((double)product));
        put(out + 8, (wide)reals[i]);
        put(out + 10, (long long)-(double)reals[i]);
        put(out + 12, as_uint((float)-(long long)in[i].x));
    }"""
    random = np.random.default_rng(0)
    numbers = random.integers(1, 2**64, (96, 4), np.uint64) >> random.integers(0, 40, (96, 4), "u8")
    reals = np.array([0, 1.5, 3e38, *2 ** random.uniform(0, 126, 93)], np.float32)
    out = np.zeros((96, 7, 2), np.uint64)
    run(queue, source, 96, out, numbers, reals, options="-w")
    for (x, y, z, w), real, row in zip(numbers.tolist(), reals.tolist(), out.tolist(), strict=True):
        as_double = int(np.float64(float(x * y)).view("u8"))
        as_float = int((-np.uint64(x).astype("f4")).view("u4"))
        quotient, whole = -((x * y >> 1) // w), int(real)
        exact = [x * y % z, x * y // 1000003, quotient, as_double, whole, max(-whole, -(2**127))]
        assert [low + (high << 64) for low, high in row] == [n % 2**128 for n in (*exact, as_float)]
    program = build_program(source.encode(), "-w")
    assert b".extern" not in compile_kernel(program, "k", "sm_90", "tier=best", "asm").code


def test_alloca_of_a_constant_size(queue):
    expression = "({ char *p = __builtin_alloca(16); p[x[0]] = 3, p[x[1]] = 4; p[5]; })"
    assert evaluate(queue, [expression], np.array([5, 15], "i4")) == {expression: 3}
