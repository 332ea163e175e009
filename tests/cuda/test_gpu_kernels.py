"""Kernels on a real GPU: what only its back end does, against the CPU device and NumPy."""

import numpy as np
import pyopencl as cl
import pytest
from gpu_kernels import CASES
from gpu_support import only_gpu
from numpy.testing import assert_allclose, assert_array_equal

from support import run

pytestmark = only_gpu


@pytest.mark.parametrize("name", CASES)
def test_optimised_kernel_agrees_with_the_cpus_scalar_path(platform, queue, name):
    case, cpu = CASES[name], cl.CommandQueue(cl.Context(platform.get_devices(cl.device_type.CPU)))
    values = np.random.default_rng(1).integers(0, 1 << 32, 600_000, np.uint32)
    actual, expected = values[::-1].copy(), values[::-1].copy()
    for where, out, options in (queue, actual, ""), (cpu, expected, "-cl-opt-disable"):
        arguments = case.shape, out, values, np.int32(524_001)
        run(where, case.source, *arguments, local_size=case.local, options=options)
    assert_array_equal(actual, expected)


@pytest.mark.parametrize(
    ("shape", "local"),
    [
        ((2, 70_000, 1), (1, 1, 1)),
        ((1, 2, 140_001), (1, 2, 2)),
        ((2, 1, 1024), (1, 1, 512)),
        ((45, 10, 7), (7, 3, 5)),
    ],
)
def test_cudas_limits_do_not_show(queue, shape, local):
    source = """
        kernel void k(global int *out) {
            out += 15 * get_global_linear_id();
            for (int d = 0; d < 3; d++) {
                out[d] = get_global_id(d);
                out[3 + d] = get_local_id(d);
                out[6 + d] = get_group_id(d);
                out[9 + d] = get_local_size(d);
                out[12 + d] = get_num_groups(d);
            }
        }"""
    out, offset = np.zeros((np.prod(shape), 15), np.int32), (5, 6, 7)
    run(queue, source, shape, out, local_size=local, offset=offset, options="-cl-std=CL3.0")
    ids = np.indices(shape[::-1]).reshape(3, -1)[::-1].T
    size = np.minimum(local, shape - ids // local * local)
    groups = np.broadcast_to(-(-np.array(shape) // local), ids.shape)
    assert_array_equal(out, np.hstack([ids + offset, ids % local, ids // local, size, groups]))


def test_inline_ptx_takes_every_kind_of_register(queue):
    source = """
        kernel void k(global double *out, float x, double y, long z, short w) {
            int lane;
            asm("mov.u32 %0, %%laneid;" : "=r"(lane));
            asm("add.f32 %0, %0, %1;" : "+f"(x) : "f"(x));
            asm("neg.f64 %0, %1;" : "=d"(y) : "d"(y));
            asm("shl.b64 %0, %1, %2;" : "=l"(z) : "l"(z), "n"(33));
            asm volatile("abs.s16 %0, %1;" : "=h"(w) : "h"(w) : "memory");
            out[lane] = x + y + z + w + lane;
        }"""
    out = np.zeros(32)
    scalars = np.float32(1.5), np.float64(10), np.int64(1), np.int16(-100)
    run(queue, source, 32, out, *scalars, local_size=32)
    assert_array_equal(out, 93 + 2**33 + np.arange(32))


def test_approximations_have_the_same_bits_for_constants(queue):
    source = """
        #define PAIR(d) out[2 * d] = sqrt((float)d) / (d + 0.5f) + rsqrt(d + 1.0f); \\
                        out[2 * d + 1] = sqrt(in[d]) / (in[d] + 0.5f) + rsqrt(in[d] + 1.0f);
        kernel void k(global float *out, global const float *in) {
            #pragma unroll
            for (int d = 0; d < 200; d++) { PAIR(d) }
        }"""
    out, values = np.zeros((200, 2), np.float32), np.arange(200, dtype=np.float32)
    run(queue, source, 1, out, values)
    assert_array_equal(out[:, 0], out[:, 1])
    assert_allclose(out[:, 0], np.sqrt(values) / (values + 0.5) + (values + 1) ** -0.5, rtol=1e-6)


def test_low_bytes_of_floats_are_stored_as_they_are(queue):
    source = """
        kernel void k(global uchar *out, global const double *in) {
            double x = in[0] * 3;
            float y = (float)in[1] * 3;
            out[0] = as_ulong(x), out[2] = as_uint(y), out[4] = as_ushort((half)y);
            ((global ushort *)out)[4] = as_ulong(x), ((global ushort *)out)[6] = as_uint(y);
            ((global uint *)out)[4] = as_ulong(x);
            ((global long *)out)[3] = (int)as_long(x), ((global int *)out)[8] = (char)as_int(y);
        }"""
    out, values = np.zeros(36, np.uint8), np.array([1.234567, 7.654321])
    run(queue, source, 1, out, values)
    x, y = values[:1] * 3, values[1:].astype(np.float32) * 3
    parts = {0: x.view("u1"), 2: y.view("u1"), 4: y.astype("f2").view("u1"), 8: x.view("u2")}
    parts |= {12: y.view("u2"), 16: x.view("u4"), 24: x.view("i4").astype("i8")}
    for offset, part in (parts | {32: y.view("i1").astype("i4")}).items():
        assert np.frombuffer(out, part.dtype, 1, offset) == part[0], offset


def test_guard_of_a_shift_sees_the_whole_amount(queue):
    source = """kernel void k(global ulong *n) {
        ulong amount = n[get_global_id(0)];
        n[get_global_id(0)] = amount < 64 ? 5UL << amount : 0;
    }"""
    amounts = np.array([3, 64, 1 << 32, 1 << 63], np.uint64)
    run(queue, source, 4, amounts)
    assert amounts.tolist() == [40, 0, 0, 0]


def test_all_local_and_constant_memory_can_be_used(queue):
    source = """
        kernel void k(global int *out, constant int *table, local char *few, local int *many) {
            local char fixed[3];
            int me = get_local_id(0);
            for (int j = me; j < 12200; j += 64) many[j] = table[16383 - j];
            few[me % 3] = fixed[me % 3] = 1;
            barrier(CLK_LOCAL_MEM_FENCE);
            out[me] = many[12199 - me] + few[0] + fixed[2];
        }"""
    out, table = np.zeros(64, np.int32), np.arange(16384, dtype=np.int32)
    run(queue, source, 64, out, table, cl.LocalMemory(3), cl.LocalMemory(48800), local_size=64)
    assert_array_equal(out, 16383 - 12199 + np.arange(64) + 2)


@pytest.mark.parametrize("width", [64, 61], ids=["texture", "unaligned"])
@pytest.mark.parametrize("mode", ["CLAMP_TO_EDGE", "CLAMP", "REPEAT", "MIRRORED_REPEAT"])
def test_linear_filter_agrees_with_the_cpus(platform, context, width, mode):
    source = f"""
        kernel void k(global float4 *out, global const float2 *at, read_only image2d_t image) {{
            sampler_t how = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_{mode} | CLK_FILTER_LINEAR;
            out[get_global_id(0)] = read_imagef(image, how, at[get_global_id(0)]);
        }}"""
    random = np.random.default_rng(2)
    pixels = random.integers(0, 256, (20, width, 4), np.uint8)
    positions = random.uniform(-1.5, 2.5, (4096, 2)).astype(np.float32)
    results = np.zeros((2, 4096, 4), np.float32)
    format = cl.ImageFormat(cl.channel_order.BGRA, cl.channel_type.UNORM_INT8)
    cpu = cl.Context(platform.get_devices(cl.device_type.CPU))
    for where, out in zip((context, cpu), results, strict=True):
        flags = cl.mem_flags.COPY_HOST_PTR
        image = cl.create_image(where, flags, format, (width, 20), hostbuf=pixels)
        run(cl.CommandQueue(where), source, 4096, out, positions, image)
    # The texture units keep 8 bits of each weight, and that shows that they did the work.
    error = np.abs(results[0] - results[1]).max()
    assert 1e-4 < error < 2 / 256 if width == 64 else error < 1e-5


def test_filtered_volume_follows_every_write(context, queue):
    source = """
        kernel void look(global float *out, read_only image3d_t image) {
            sampler_t how = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;
            *out = read_imagef(image, how, (float4)(2, 3, 4, 0)).x;
        }
        kernel void paint(write_only image3d_t image, float level) {
            int4 at = (int4)(get_global_id(0), get_global_id(1), get_global_id(2), 0);
            write_imagef(image, at, level);
        }"""
    program = cl.Program(context, source).build()
    look, paint = program.look, program.paint
    shape, out = (5, 6, 7), cl.Buffer(context, 0, 4)
    voxels = np.arange(210, dtype=np.float32).reshape(shape[::-1])
    format = cl.ImageFormat(cl.channel_order.R, cl.channel_type.FLOAT)
    image = cl.create_image(context, cl.mem_flags.COPY_HOST_PTR, format, shape, hostbuf=voxels)

    def seen(where=queue):
        look(where, (1,), None, out, image)
        cl.enqueue_copy(where, level := np.zeros(1, np.float32), out)
        return level[0]

    assert seen() == seen(cl.CommandQueue(context)) == voxels[3:5, 2:4, 1:3].mean()
    paint(queue, shape, None, image, np.float32(-3))
    assert seen() == -3
    cl.enqueue_copy(queue, image, np.ones_like(voxels), origin=(0, 0, 0), region=shape)
    assert seen() == 1
    cl.enqueue_fill_image(queue, image, np.full(4, 9, np.float32), (0, 0, 0), shape)
    assert seen() == 9


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2"])
def test_every_narrow_integer_becomes_its_float(queue, dtype):
    name = {"u1": "uchar", "i1": "char", "u2": "ushort", "i2": "short"}[dtype]
    values = np.arange(1 << 16).astype(dtype)
    source = f"""kernel void k(global float *out, global const {name} *in) {{
        out[get_global_id(0)] = in[get_global_id(0)];
    }}"""
    run(queue, source, len(values), out := np.zeros(len(values), np.float32), values)
    assert out.tobytes() == values.astype(np.float32).tobytes()


def test_fields_of_words_become_their_floats(queue):
    fields = [(shift, mask) for shift in (0, 4, 8, 16, 24) for mask in (0xFF, 0xFFFF, 2**32 - 1)]
    stores = "".join(f"*out++ = word >> {shift} & {mask}u;" for shift, mask in fields)
    source = f"""kernel void k(global float *out, global const uint *in) {{
        uint word = in[get_global_id(0)];
        out += get_global_id(0) * {len(fields)};
        {stores}
    }}"""
    words = np.random.default_rng(0).integers(0, 1 << 32, 999, np.uint32)
    run(queue, source, 999, out := np.zeros((999, len(fields)), np.float32), words)
    assert_array_equal(out.T, np.float32([words >> shift & mask for shift, mask in fields]))
