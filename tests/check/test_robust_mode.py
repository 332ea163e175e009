"""Robust mode: stray writes are dropped and stray reads give zero, whatever the index."""

import os
import random
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest

from manylane.compiler.binary import ProgramBinary
from manylane.compiler.frontend import build_program, compile_program
from manylane.compiler.instrument.intervals import BINARY_RULES, between, satisfying
from manylane.compiler.native import compile_kernel
from support import build, launch, run

ROBUST = "-manylane-robust -cl-std=CL3.0 -w"
COUNT, MARGIN = 256, 1024
WILD = [-1, COUNT, -(2**31), 2**31 - 1, 2**30, 2**30 + 3, 2**32, 2**32 + 5, 2**62, -(2**63)]


def in_the_middle(queue, values):
    """Return a buffer, and a function that reads it and checks the bytes on either side."""
    padded = np.pad(values, MARGIN, constant_values=-7)
    whole = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=padded)

    def read():
        cl.enqueue_copy(queue, padded, whole)
        assert (padded[:MARGIN] == -7).all() and (padded[-MARGIN:] == -7).all()
        return padded[MARGIN:-MARGIN]

    return whole.get_sub_region(MARGIN * values.itemsize, values.nbytes), read


def taken(values, indices):
    inside = (indices >= 0) & (indices < len(values))
    return np.where(inside, values[np.where(inside, indices, 0)], 0)


@pytest.mark.parametrize("type", ["int", "uint", "long"])
def test_any_index_from_memory(queue, type):
    source = f"""
    kernel void k(global const {type} *at, global int *from, global int *to, global int *got) {{
        size_t i = get_global_id(0);
        got[i] = from[at[i]] + atomic_add(&to[at[i]], 0);
        to[at[i]] = 1000;
    }}"""
    numbers = np.array([*WILD, *range(20, 20 + COUNT - len(WILD) - 40)] + [-5] * 40)
    indices = numbers.astype({"int": "i4", "uint": "u4", "long": "i8"}[type])
    values, got = np.arange(1, COUNT + 1, dtype="i4"), np.full(COUNT, -1, "i4")
    (source_buffer, _), (target, read) = (in_the_middle(queue, v) for v in (values, 0 * values))
    indices[(indices == 0) | (indices == 5)] = COUNT + 1  # What wrapped round would be a race.
    run(queue, source, COUNT, indices, source_buffer, target, got, options=ROBUST)
    np.testing.assert_array_equal(got, taken(values, indices.astype("i8")))
    np.testing.assert_array_equal(read(), 1000 * np.isin(np.arange(COUNT), indices))


def test_computed_indices_in_the_first_variant_and_in_later_ones(queue):
    source = """kernel void k(global int *from, global int *to, int scale, int shift) {
        int i = get_global_id(0), total = 0;
        for (int k = 0; k < 3; k++)
            total += from[i * scale + shift + k];
        to[i + shift] = total;
    }"""
    (kernel,) = build(queue.context, source, ROBUST).all_kernels()
    values, ids = np.arange(1, COUNT + 1, dtype="i4"), np.arange(COUNT, dtype="i4")
    for scale, shift in [
        (1, -3),
        (1, 0),
        (1, 5),
        (-1, 100),
        (2**30, 0),
        (2**24, 7),
        (1, 2**31 - 9),
    ]:
        (source_buffer, _), (target, read) = (in_the_middle(queue, v) for v in (values, -values))
        launch(queue, kernel, COUNT, source_buffer, target, *np.int32([scale, shift]))
        expected, places = -values, ids + np.int32(shift)
        totals = sum(taken(values, ids * np.int32(scale) + np.int32(shift) + k) for k in range(3))
        inside = (places >= 0) & (places < COUNT)
        expected[places[inside]] = totals[inside]
        np.testing.assert_array_equal(read(), expected)


EVERY_OBJECT = """
typedef struct { int parts[3]; } triple;
constant int table[4] = {1, 2, 3, 4};
global int counts[2] = {5, 6}, neighbour = 7;
kernel void k(global int *out, global int *none, local int *scratch, int far, triple given) {
    local int tile[4];
    int own[4] = {1, 1, 1, 1};
    own[far] = tile[far] = scratch[far] = counts[far] = none[far] = out[64 + far] = 9;
    out[0] = own[far] + tile[far] + scratch[far] + counts[far] + none[0] + out[64 + far];
    out[1] = table[far] + given.parts[far] + own[4];
    out[2] = neighbour + own[0] + table[3] + given.parts[2];
    global int *choices[2] = {out, none};
    choices[far & 1][3] = 3;
    choices[far & 1][16] = choices[~far & 1][0] = 9;
    out[4] = choices[far & 1][-1] + *(global int *)((size_t)out + 12);
    *(global triple *)(out + 5) = *(global triple *)(out + 14);
    *(global triple *)(out + 14) = given;
    out[8] = vload4(0, out + 13).x;
    while (atomic_cmpxchg(out + 99, out[99], 1) != 0)
        continue;
}"""


def test_every_kind_of_object_and_pointer(queue):
    target, read = in_the_middle(queue, np.full(16, -1, "i4"))
    given = np.array((np.int32([10, 20, 30]),), [("parts", "i4", 3)])
    run(
        queue, EVERY_OBJECT, 1, target, None, cl.LocalMemory(16), np.int32(4), given, options=ROBUST
    )
    assert read().tolist() == [0, 0, 7 + 1 + 4 + 30, 3, 3, 0, 0, 0, 0] + [-1] * 7


def test_negative_index_from_the_middle_is_valid(queue):
    source = "kernel void k(global int *p) { int i = get_global_id(0); (p + 16)[p[i]] = 100 + i; }"
    values = np.int32([-8, -7, -17, 0, *[0] * 12])
    run(queue, source, 4, values, options=ROBUST)
    assert values.tolist() == [-8, -7, -17, 0, 0, 0, 0, 0, 100, 101, 0, 0, 0, 0, 0, 0]


@pytest.mark.parametrize("name", ["table", "work_group"])
def test_no_name_of_a_kernel_exempts_its_variables(name):
    source = f"kernel void {name}(int i) {{ local volatile int tile[4]; tile[i] = 1; }}"
    native = compile_kernel(build_program(source, ROBUST), name, "avx2", "", "ir")
    assert "robust: 1 of 1 accesses need a test" in native.remarks


def test_shared_virtual_memory_is_bounded_by_its_block(queue):
    source = "kernel void k(global int *p) { int i = get_global_id(0); p[i - 12] = p[i + 99] + i; }"
    block = cl.svm_empty(queue.context, cl.svm_mem_flags.READ_WRITE, 16, np.int32)
    run(queue, source, 64, cl.SVM(block[8:]), options=ROBUST)
    assert block.tolist() == list(range(4, 20))


STRAY = "kernel void k(global int *p) { p[0] = p[4] + 1; p[-1] = 5; }"


@pytest.mark.parametrize("is_object", [False, True])
def test_the_option_reaches_programs_from_binaries(queue, is_object):
    binaries = [(compile_program if is_object else build_program)(STRAY).to_bytes()]
    program = cl.Program(queue.context, [queue.device], binaries).build(ROBUST)
    target, read = in_the_middle(queue, np.zeros(4, "i4"))
    launch(queue, program.k, 1, target)
    assert read()[0] == 1 and ProgramBinary.from_bytes(program.binaries[0]).robust


@pytest.mark.parametrize(
    "setting", [{"MANYLANE_ROBUST": "1"}, {"MANYLANE_BUILD_OPTIONS": "-manylane-robust"}]
)
def test_the_variables_reach_programs_from_binaries(setting):
    source = "kernel void k(global int *p) { p[0] = p[1L << 40] + 1; p[-(1L << 40)] = 5; }"
    program = """
import sys, numpy as np, pyopencl as cl
context = cl.Context([cl.get_platforms()[0].get_devices()[0]])
queue = cl.CommandQueue(context)
binaries = [sys.stdin.buffer.read()]
buffer, result = cl.Buffer(context, 0, 4), np.zeros(1, "i4")
cl.Program(context, context.devices, binaries).build().k(queue, (1,), None, buffer)
cl.enqueue_copy(queue, result, buffer)
print(result)
"""
    command = [sys.executable, "-m", "manylane", "run", "--only", sys.executable, "-c", program]
    binary = build_program(source).to_bytes()
    assert subprocess.check_output(command, env=os.environ | setting, input=binary) == b"[1]\n"


PRODUCT = """kernel void k(global float *a, global float *b, global float *c, int n) {
    int x = get_global_id(0), y = get_global_id(1);
    global float *column = b + x;
    float sum = 0;
    for (int k = 0; k < n; k++, column += n)
        sum += a[y * n + k] * *column;
    c[y * n + x] = sum;
}"""


@pytest.mark.parametrize(("short", "tested"), [(None, 0), (0, 1), (1, 1), (2, 1)])
def test_accesses_are_proven_safe_to_the_last_byte_and_stay_in_lanes(short, tested):
    sizes = {index: 4 * 64 * 64 - (index == short) for index in range(3)}
    known = " ".join(f"arg{i}={size.to_bytes(8, 'little').hex()}" for i, size in sizes.items())
    variant = f"tier=quick dims=2 local=16,16 global=64,64 no-offset arg3=40000000 {known}"
    remarks = compile_kernel(build_program(PRODUCT, ROBUST), "k", "avx2", variant, "ir").remarks
    assert remarks[0] == f"robust: {tested} of 3 accesses need a test"
    assert "vectorised" in remarks[1]


def test_gpu_code_assembles_and_takes_the_sizes(tmp_path):
    gpu_support = runpy.run_path(str(Path(__file__).parents[1] / "cuda" / "gpu_support.py"))
    for source, block_size in [(PRODUCT, 88), (EVERY_OBJECT, 128)]:
        ptx = compile_kernel(build_program(source, ROBUST), "k", "sm_90", "").code
        assert f"k_param_1[{block_size}]" in ptx.decode()
        gpu_support["assemble"](ptx, tmp_path)


def test_interval_rules_hold_for_every_member():
    def signed(number):
        return (number + 128) % 256 - 128

    def truncated(a, b):
        return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)

    operations = {
        "add": int.__add__,
        "sub": int.__sub__,
        "mul": int.__mul__,
        "shl": int.__lshift__,
        "and": int.__and__,
        "or": int.__or__,
        "xor": int.__xor__,
        "ashr": int.__rshift__,
        "sdiv": truncated,
        "srem": lambda a, b: a - b * truncated(a, b),
        "udiv": lambda a, b: a % 256 // (b % 256),
        "urem": lambda a, b: a % 256 % (b % 256),
        "lshr": lambda a, b: a % 256 >> b,
        "llvm.abs": lambda a, _: abs(a),
        "llvm.smin": min,
        "llvm.umin": lambda a, b: min(a % 256, b % 256),
        "llvm.smax": max,
        "llvm.umax": lambda a, b: max(a % 256, b % 256),
    }
    relations = {"eq": int.__eq__, "ne": int.__ne__}
    for name in ("lt", "le", "gt", "ge"):
        relations[f"s{name}"] = test = getattr(int, f"__{name}__")
        relations[f"u{name}"] = lambda a, b, test=test: test(a % 256, b % 256)
    assert operations.keys() == BINARY_RULES.keys()
    rng = random.Random(9)

    def members(interval):
        return range(interval.low, interval.high + 1, interval.step or 1)

    def any_interval():
        low, step = (
            signed(rng.choice([rng.randrange(256), rng.randrange(-3, 9)])),
            rng.randint(1, 9),
        )
        return between(low, min(low + step * rng.choice([0, 1, 5]), 127), step)

    for _ in range(1500):
        left, right = any_interval(), any_interval()
        pairs = [(a, b) for a in members(left) for b in members(right)]
        for name, operation in operations.items():
            if found := BINARY_RULES[name](left, right, 8):
                assert all(operation(*pair) in members(found) for pair in pairs), (
                    name,
                    left,
                    right,
                )
        for name, relation in relations.items():
            remaining = satisfying(name, left, right, 8)
            for a, b in (pair for pair in pairs if relation(*pair)):
                assert remaining and a in members(remaining[0]) and b in members(remaining[1])


def test_variable_that_only_a_stored_pointer_leads_to(queue):
    source = """int table[] = {1, 2, 3}, *cursor = table + 1;
        kernel void k(global int *out) { out[0] = cursor[0]; out[1] = cursor[1 << 28]; }"""
    out = np.full(2, -1, np.int32)
    run(queue, source, 1, out, options=ROBUST)
    assert out.tolist() == [2, 0]


def test_strings_that_a_variable_points_to(queue):
    source = """
    constant char *constant more[] = {"%d", "gh"};
    constant char *global words[] = {"ab", "cd" + 1}, *constant *global others = more;
    kernel void k(global int *out) {
        int i = get_global_id(0);
        out[i] = (i & 2 ? others[i & 1] : words[i & 1])[i < 8 ? i / 4 : 1 << 20];
        if (i < 0) printf("%d", i);
    }"""
    out = np.full(12, -1, "i4")
    run(queue, source, 12, out, options=ROBUST)
    assert bytes(out.tolist()) == b"ad%gb\0dh\0\0\0\0"
