"""Control flow, barriers and the laying of items on lanes."""

import re

import numpy as np
import pytest
from direct import SMALL, TARGETS, Local, agree, execute, listing

from manylane.compiler.errors import CompileError

N = np.int32
BOTH = ("best", "quick")
DATA = np.random.default_rng(9).integers(0, 50, 512).astype(N)


@pytest.mark.parametrize("local", [1, 7, 15, 17, 251])
def test_every_id_at_awkward_sizes(local):
    source = """kernel void k(global int4 *out) {
        out[get_global_id(0) - 5] = (int4)(get_local_id(0), get_group_id(0), get_local_size(0),
                                           get_num_groups(0)); }"""
    for count in (3 * local, 3 * local - local // 2):
        arguments = [np.zeros((count, 4), N)]
        (out,) = agree(
            source, (count,), (local,), arguments, "", offset=(5,), options="-cl-std=CL3.0"
        )
        i = np.arange(count)
        sizes = np.minimum(local, count - i // local * local)
        assert out.T.tolist() == [list(i % local), list(i // local), list(sizes), [3] * count]


def test_lanes_follow_the_contiguous_dimension():
    source = """kernel void k(global int *a, int n) {
        a[get_global_id(0) * n + get_global_id(1)] += 1; }"""
    assert "gather" not in listing(source, f"{SMALL} local=4,32")[0]
    assert (agree(source, (8, 64), (4, 32), [DATA, N(64)])[0] == DATA + 1).all()


def test_rows_of_a_tile_share_loads():
    source = """kernel void k(global const int *a, global int *c, int n) {
        int x = get_global_id(0), y = get_global_id(1), sum = 0;
        if (x >= n || y >= n) return;
        for (int k = 0; k < n; k++) sum += a[y * n + k] * a[k * n + x];
        c[y * n + x] = sum; }"""
    assert re.search(r"[248] by [248]", listing(source, f"{SMALL} local=16,16")[1])
    a = np.resize(DATA, (70, 70))
    assert (agree(source, (80, 80), (16, 16), [a, a * 0, N(70)], targets=TARGETS)[1] == a @ a).all()


def test_divergent_loops_with_every_kind_of_exit():
    source = """kernel void k(global int *a, int n) {
        int i = get_global_id(0), x = a[i], steps = 0;
        for (int round = 0; round < n; round++) {
            while (x > 1) {
                if (++steps == 40) goto out;
                if (x % 7 == 0) { x /= 7; continue; }
                if (x == 16) break;
                if (x == 23) return;
                switch (x & 3) { case 1: x = 3 * x + 1; break; case 3: x--; default: x >>= 1; }
            }
            x += round + i % 5;
        }
        out: a[i] = 1000 * steps + x; }"""
    agree(source, (512,), (64,), [DATA, N(3)], tiers=BOTH, targets=TARGETS)


def test_jump_into_a_loop_is_vectorised():
    source = """kernel void k(global int *a) {
        int i = get_global_id(0), x = a[i], n = 0;
        if (x & 1) goto middle;
        while (x < 200) { x += 3; a[i] += n; middle: x *= 2; n++; }
        a[i] += x; }"""
    assert "vectorised" in listing(source, f"{SMALL} local=64")[1]
    agree(source, (512,), (64,), [DATA], tiers=BOTH)


def test_stragglers_finish_alone_by_either_exit():
    source = """kernel void k(global const int *next, global int *out) {
        int i = get_global_id(0), at = i, sum = 0;
        for (int n = 0; n < next[i] * (i % 9 ? 1 : 20); n++) {
            at = (next[at] * 11 + n) & 511;
            if (at == 77) { out[i] = -n; return; }
            sum += at;
        }
        out[i] = sum; }"""
    assert "ctpop" in listing(source, f"tier=narrow {SMALL} local=64")[0]
    out = agree(source, (512,), (64,), [DATA, DATA * 0], SMALL, ("best", "narrow"), TARGETS)[1]
    assert out.min() < 0 < out.max()


def test_lock_keeps_its_region_scalar():
    source = """kernel void k(global int *a) {
        while (atomic_xchg(a, 1)) {}
        a[1] += get_global_id(0);
        atomic_xchg(a, 0); }"""
    assert "scalar, because a loop waits" in listing(source, "")[1]
    assert agree(source, (64,), (32,), [np.zeros(2, N)])[0].tolist() == [0, 2016]


def test_counting_matches_in_a_loop_is_no_lock():
    source = """kernel void k(global const int *a, global int *found, int n) {
        for (int j = 0; j < n; j++)
            if (a[j] == get_global_id(0) && atomic_inc(found) == 0) found[1] = 1; }"""
    assert "vectorised" in listing(source, "")[1]
    assert agree(source, (64,), (32,), [DATA, np.zeros(2, N), N(512)])[1].tolist() == [512, 1]


@pytest.mark.parametrize("count", [2, 19])
def test_few_long_items(count):
    source = """kernel void k(global float *a, int n) {
        float sum = 0;
        a += get_global_id(0) * n;
        for (int j = 0; j < n; j++) a[j] = sum += a[j]; }"""
    a = DATA[: count * 25].reshape(count, 25).astype(np.float32)
    assert (agree(source, (count,), (1,), [a, N(25)])[0] == a.cumsum(1)).all()


@pytest.mark.parametrize("local", [(16, 4), (5, 3)])
def test_values_cross_barriers_in_loops(local):
    source = """kernel void k(global int *a, local int *shared, int rounds) {
        int me = get_local_id(1) * get_local_size(0) + get_local_id(0);
        int size = get_local_size(0) * get_local_size(1), own[3] = {1, 2, 3};
        global int *walker = a + get_group_id(0) * size + me;
        bool odd = *walker & 1;
        for (int round = 0; round < rounds; round++, walker += 128) {
            shared[me] = *walker;
            barrier(CLK_LOCAL_MEM_FENCE);
            own[round % 3] += shared[(me + round + 1) % size];
            if (round & 1) barrier(CLK_LOCAL_MEM_FENCE);
            else { odd = !odd; barrier(CLK_LOCAL_MEM_FENCE); }
            *walker = own[me % 3] + odd;
        } }"""
    size = (2 * local[0], local[1])
    agree(source, size, local, [DATA, Local(256), N(4)], tiers=BOTH, targets=TARGETS)


def test_restrict_does_not_hide_a_neighbour_s_store():
    source = """kernel void k(global int *restrict a, global int *restrict out) {
        int l = get_local_id(0), b = a[l];
        barrier(CLK_GLOBAL_MEM_FENCE); a[l + 1] = b; barrier(CLK_GLOBAL_MEM_FENCE);
        out[l] = a[l]; }"""
    _, out = agree(source, (32,), (32,), [DATA[:33], DATA[:32] * 0], f"{SMALL} disjoint=0,1")
    assert (out[1:] == DATA[:31]).all()


def test_items_that_return_early_stay_out_of_later_regions():
    source = """kernel void k(global int *a, int n) {
        local int shared[64];
        int i = get_global_id(0);
        if (i >= n) return;
        shared[get_local_id(0)] = a[i];
        barrier(CLK_LOCAL_MEM_FENCE);
        a[i] = shared[get_local_id(0) & ~1]; }"""
    (a,) = agree(source, (128,), (64,), [DATA[:101], N(101)], tiers=BOTH)
    assert (a == DATA[np.arange(101) & ~1]).all()


def test_guard_that_follows_a_division_is_kept():
    source = """kernel void k(global int *a, int d) {
        int q = a[get_global_id(0)] / d; if (d == 0) q = 7; a[get_global_id(0)] = q; }"""
    assert (agree(source, (64,), (64,), [DATA[:64], N(0)], f"{SMALL} arg1=00000000")[0] == 7).all()


def test_half_conversions_without_hardware():
    source = """#pragma OPENCL EXTENSION cl_khr_fp16 : enable
        kernel void k(global double *a, global half *b, global half *c) {
            int i = get_global_id(0); b[i] = a[i]; c[i] = (float)a[i]; a[i] = b[i]; }"""
    steps = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(float)
    ties = (steps[1:] + steps[:-1]) / 2
    a = np.concatenate([ties, -np.nextafter(ties, np.inf), [65519.9, 65520, np.inf, 1e-30, -0.0]])
    wide, b, c = a.copy(), np.zeros(a.size, np.float16), np.zeros(a.size, np.float16)
    execute(source, (a.size,), (1,), [wide, b, c], "local=1", TARGETS[-1])
    with np.errstate(over="ignore"):
        assert b.tobytes() == a.astype(np.float16).tobytes()
        assert c.tobytes() == a.astype(np.float32).astype(np.float16).tobytes()
    assert wide.tobytes() == b.astype(float).tobytes()


def test_neon_code_is_vector_code():
    source = "kernel void k(global float *a) { a[get_global_id(0)] = rsqrt(a[get_global_id(0)]); }"
    assert ".4s" in listing(source, f"{SMALL} local=64", "neon", "asm")[0]


@pytest.mark.parametrize(
    ("target", "facts", "reason"),
    [("mmx", "", "unknown target"), ("sse2", "local=0", "local=0"), ("sse2", "speed=3", "speed=3")],
)
def test_unknown_targets_and_facts_are_named(target, facts, reason):
    with pytest.raises(CompileError, match=reason):
        listing("kernel void k() {}", facts, target)


SPARSE_ROWS = """kernel void k(global const int *starts, global const int *at, global float *out) {
    int row = get_global_id(0); float sum = 0;
    for (int j = starts[row]; j < starts[row + 1]; j++) {
        float x = at[at[j]] * at[j + 7]; sum += %s; }
    out[row] = sum; }"""


@pytest.mark.parametrize(("term", "plan"), [("x", "scalar, because"), ("exp(-x)", "vectorised")])
def test_ragged_walks_keep_their_lanes_only_if_they_compute_much(term, plan):
    assert plan in listing(SPARSE_ROWS % term, f"{SMALL} local=64")[1]
    agree(SPARSE_ROWS % term, (64,), (64,), [np.sort(DATA[:65]), DATA, np.zeros(64, np.float32)])


@pytest.mark.parametrize("real", [np.float32, np.float64])
@pytest.mark.parametrize("kind", ["char", "ushort", "int", "uint", "long", "ulong"])
def test_casts_to_integers_clamp_in_whole_vectors(real, kind):
    source = f"""kernel void k(global const {"float" if real is np.float32 else "double"} *x,
        global {kind} *out) {{ out[get_global_id(0)] = x[get_global_id(0)]; }}"""
    bits = {"char": 8, "short": 16, "int": 32, "long": 64}[kind.removeprefix("u")]
    limits = np.iinfo(f"{'uint' if kind.startswith('u') else 'int'}{bits}")
    edges = np.array([limits.min, limits.max, 0, -1.5, 2.5, 1e30, -1e30, np.nan], real)
    x = np.concatenate([edges, edges * 2, np.nextafter(edges, real(0)), edges / 2])
    out = agree(source, (32,), (32,), [x, np.zeros(32, limits.dtype)], targets=TARGETS)[1]
    assert out.tolist() == [
        int(min(max(v, limits.min), limits.max)) if v == v else 0 for v in x.tolist()
    ]
    assert "ucomis" not in listing(source, f"{SMALL} local=32", emit="asm")[0]


@pytest.mark.parametrize("kind", ["long", "ulong"])
def test_long_integers_become_floats_whether_or_not_they_are_small(kind):
    source = f"""kernel void k(global const {kind} *n, global float *x, global double *y) {{
        size_t i = get_global_id(0); x[i] = n[i]; y[i] = n[i]; }}"""
    edges = [2**31 - 1, 2**31, -(2**31), -(2**31) - 1, -1, 2**24 + 1, 2**62 + 1]
    n = np.array([[edge, *range(15)] for edge in edges]).astype("i8" if kind == "long" else "u8")
    arrays = [n.ravel(), np.zeros(n.size, np.float32), np.zeros(n.size)]
    for out in agree(source, (n.size,), (16,), arrays, targets=TARGETS)[1:]:
        np.testing.assert_array_equal(out, n.ravel().astype(out.dtype))
    assert "vcvtdq2ps" in listing(source, f"{SMALL} local=16", "avx2", "asm")[0]


def test_searches_with_a_stack_run_one_item_at_a_time():
    source = """kernel void k(global const int *limits, global int *found) {
        int i = get_global_id(0), stack[16], depth = 1, count = 0;
        for (stack[0] = 1; depth; ) {
            int node = stack[--depth];
            if (limits[node] < i) continue;
            if (node >= 32) count++;
            else { stack[depth++] = 2 * node; stack[depth++] = 2 * node + 1; }
        }
        found[i] = count; }"""
    assert "a stack of its own" in listing(source, f"{SMALL} local=64")[1]
    limits = np.random.default_rng(4).integers(10, 64, 64).astype(np.int32)
    _, found = agree(source, (64,), (64,), [limits, limits * 0], tiers=("best", "opposite"))
    least = np.min([limits[np.arange(32, 64) >> level] for level in range(6)], axis=0)
    assert (found == (least >= np.arange(64)[:, None]).sum(1)).all()


@pytest.mark.parametrize("limit", [0, 19, 64])
def test_block_that_every_lane_enters_runs_unmasked(limit):
    source = """kernel void k(global const float *a, global float *b, int limit) {
        int i = get_global_id(0); float x = -1;
        if (get_local_id(0) < limit) b[i + 64] = x = a[i] * 2;
        b[i] = x; }"""
    assert "= load <8 x float>" in listing(source, f"{SMALL} local=64", "avx2")[0]
    a, b = np.arange(limit + 1, dtype=np.float32), np.zeros(65 + limit, np.float32)
    _, b = agree(source, (64,), (64,), [a, b, np.int32(limit)], targets=TARGETS)
    assert list(b) == [*2 * a[:-1], *[-1] * (64 - limit), *2 * a[:-1], 0]


def test_uniform_loop_ends_though_its_latch_is_reached_under_a_mask():
    source = """kernel void k(global int *a, global int *b, global const int *steps, int n) {
        int i = get_global_id(0);
        for (int k = 0;; k++) {
            if (steps[k]) { if (k >= n) break; b[i] += k; }
            else if (a[i] > k) a[i] -= 1;
        } }"""
    arguments = [DATA[:64], np.zeros(64, N), N([0, 1, 0, 0, 1, 1, 0, 1]), N(6)]
    _, b, _ = agree(source, (64,), (64,), arguments, tiers=BOTH)
    assert (b == 1 + 4 + 5).all()


def test_overflow_test_on_vectors_runs_in_lanes():
    source = """kernel void k(global const uint2 *a, global int2 *b) {
        int i = get_global_id(0); uint2 x = a[i] | 1u, y = a[i + 64];
        b[i] = x * y / x != y; }"""
    assert "16 lanes" in listing(source, f"{SMALL} local=64")[1]
    a = DATA[:256].reshape(128, 2).astype(np.uint32) * 3000
    _, b = agree(source, (64,), (64,), [a, np.zeros((64, 2), N)])
    assert (-b == ((a[:64] | 1).astype(np.uint64) * a[64:] >= 2**32)).all()


@pytest.mark.parametrize("local", [(32,), (5, 4)])
def test_region_that_stays_scalar_knows_its_place_in_the_sub_group(local):
    source = """kernel void k(global int *total, global int *places, global int *sizes) {
        int old, i = get_local_linear_id(), own[9];
        for (int j = 0; j < 9; j++) own[j] = j * get_sub_group_local_id();
        do old = *total; while (atomic_cmpxchg(total, old, old + 1) != old);
        places[i] = own[sizes[i]]; sizes[i] = get_max_sub_group_size(); }"""
    count, options = np.prod(local), "-cl-std=CL3.0"
    assert "scalar, because" in listing(source, SMALL, options=options)[1]
    arguments = [np.zeros(1, N), np.zeros(count, N), np.ones(count, N)]
    total, places, sizes = agree(source, local, local, arguments, options=options)
    assert total == count
    assert (places == np.arange(count) % sizes).all()


def test_library_call_on_vectors_beside_a_sub_group_collective():
    source = """kernel void k(global float4 *a) {
        int i = get_global_id(0);
        a[i] = __builtin_elementwise_exp2(a[i]) * sub_group_reduce_max(i < 64 ? 2 : 0); }"""
    a = DATA[:256].astype(np.float32)
    assert (agree(source, (64,), (64,), [a], options="-cl-std=CL3.0")[0] == 2 * np.exp2(a)).all()


ODD_USES = {
    "stragglers": "for (int k = 0; k < n; k++) t = t * v + (Odd)a[(k * n + i) & 511];",
    "barrier": "s[l] = n; barrier(CLK_LOCAL_MEM_FENCE); t = v + (Odd)s[31 - l];",
    "volatile": "if (n & 1) { b[i] = v; t = ((volatile global Odd *)b)[i]; }",
    "private": "Odd own[4] = {v, v + v, 1, 2}; own[n & 3] += v; t = own[i & 3];",
    "division": "t = v / ((Odd)(n * 77) | (Odd)1) + v % ((Odd)n | (Odd)2);",
}


@pytest.mark.parametrize("bits", [3, 24, 33])
@pytest.mark.parametrize("use", ODD_USES)
def test_integers_of_odd_widths(bits, use):
    """LLVM makes these by itself, as when it narrows the operand of a `switch`."""
    source = f"""typedef unsigned _BitInt({bits}) Odd;
    kernel void k(global const int *a, global Odd *b, global long *out) {{
        local int s[32];
        int i = get_global_id(0), l = get_local_id(0), n = a[i];
        Odd v = (Odd)(a[i + 1] * 0x9e3779b97l), t = 0;
        {ODD_USES[use]}
        out[i] = t; }}"""
    arguments = [DATA, np.zeros(128, np.int64), np.zeros(128, np.int64)]
    tiers = "best", "opposite", "narrow"
    assert agree(source, (128,), (32,), arguments, tiers=tiers, targets=TARGETS)[2].any()


def test_vector_subscript_of_type_bool():
    """Clang leaves such an index one bit wide, which cannot hold the later elements' numbers."""
    source = """kernel void k(global const int4 *a, global int4 *out) {
        int i = get_global_id(0);
        int4 v = a[i];
        bool is_odd = v.x & 1;
        v[is_odd] = v[!is_odd] + 1;
        out[i] = v; }"""
    a = DATA[:256].reshape(64, 4)
    expected, rows, is_odd = a.copy(), np.arange(64), a[:, 0] & 1
    expected[rows, is_odd] = a[rows, 1 - is_odd] + 1
    assert (agree(source, (64,), (64,), [a, np.zeros_like(a)])[1] == expected).all()
