"""Each way of widening an access: that it is used, and right where its assumption fails."""

import mmap
import re

import numpy as np
import pytest
from direct import SMALL, TARGETS, agree, execute, fenced, listing

RNG = np.random.default_rng(5)
N = np.int32


def numbers(count, dtype=np.int32):
    return RNG.integers(0, 100, count).astype(dtype)


def test_guarded_stream_has_an_unmasked_interior_and_a_masked_end():
    source = """kernel void k(global const int *a, global int *b, int n) {
        int i = get_global_id(0); if (i < n) b[i] = a[i] + 1; }"""
    text, _ = listing(source, f"{SMALL} local=64")
    assert "store <16 x i32>" in text
    assert "masked.store" in text
    assert "gather" not in text
    a = numbers(1001)
    _, b = agree(
        source, (1024,), (64,), [a, a * 0, N(1001)], tiers=("best", "quick"), targets=TARGETS
    )
    assert (b == a + 1).all()


@pytest.mark.parametrize("facts", [SMALL, ""])
def test_idle_first_lane_with_a_wrapped_index(facts):
    source = """kernel void k(global const int *a, global int *b) {
        uint i = get_global_id(0); if (i > 2) b[i] = a[i - 3]; }"""
    a, b = fenced(numbers(1024), at_start=True), np.zeros(1024, N)
    execute(source, (1024,), (64,), [a, b], f"{facts} local=64")
    assert (b[3:] == a[:-3]).all()


def test_narrow_indices_wrap_within_a_vector():
    source = """kernel void k(global const int *a, global int *b, int shift) {
        size_t i = get_global_id(0); uchar j = i + shift; b[i] = a[j] + a[(i + shift) % 77]; }"""
    a, i = numbers(256), np.arange(512) + 250
    _, b = agree(source, (512,), (64,), [a, np.zeros(512, N), N(250)], targets=TARGETS)
    assert (b == a[i % 256] + a[i % 77]).all()


@pytest.mark.parametrize(("width", "height"), [(150, 37), (3, 2)])
def test_clamps_vanish_inside_and_hold_at_the_edges(width, height):
    source = """kernel void k(global const uchar *a, global int *b, int w, int h) {
        int x = get_global_id(0), y = get_global_id(1), sum = 0;
        if (x >= w || y >= h) return;
        for (int v = -1; v <= 1; v++) for (int u = -2; u <= 2; u++)
            sum += a[clamp(y + v, 0, h - 1) * w + clamp(x + u, 0, w - 1)];
        b[y * w + x] = sum; }"""
    a = numbers((height, width), np.uint8)
    _, b = agree(source, (160, 48), (16, 16), [a, np.zeros(a.shape, N), N(width), N(height)])
    padded = np.pad(a.astype(N), ((1, 1), (2, 2)), "edge")
    assert (b == sum(padded[v:, u:][:height, :width] for v in range(3) for u in range(5))).all()


@pytest.mark.parametrize(("width", "start"), [(200, 0), (5, 0), (200, -700), (-200, 0), (0, 0)])
def test_index_split_into_row_and_column(width, start):
    source = """kernel void k(global int2 *b, int w, int start) {
        int i = get_global_id(0) + start, x = i % w, y = i / w;
        b[get_global_id(0)] = (int2)((x + 1) % w + ((i + 3) & 255), y + (i >> 8)); }"""
    (b,) = agree(source, (1024,), (256,), [np.zeros((1024, 2), N), N(width), N(start)])
    i = np.arange(1024) + start
    if width:
        assert (b[:, 0] == np.fmod(np.fmod(i, width) + 1, width) + (i + 3) % 256).all()
        assert (b[:, 1] == np.trunc(i / width) + (i >> 8)).all()


@pytest.mark.parametrize("count", [1000, 128, 70, 3])
def test_trips_that_all_items_take_are_unmasked(count):
    source = """kernel void k(global const int *a, global int *sums, uint n) {
        int sum = 0;
        for (uint i = get_local_id(0); i < n; i += get_local_size(0)) sum += a[i];
        sums[get_local_id(0)] = sum; }"""
    assert "= load <16 x i32>" in listing(source, f"{SMALL} local=64")[0]
    a = numbers(count)
    _, sums = agree(source, (64,), (64,), [a, np.zeros(64, N), N(count)], targets=TARGETS[:2])
    assert sums.tolist() == [a[start::64].sum() for start in range(64)]


def test_guard_near_the_end_of_the_integers():
    source = """kernel void k(global int *b, uint base, uint limit) {
        uint i = get_global_id(0); b[i] = 7; if (base + i < limit) b[i] = base + i; }"""
    base, limit = np.uint32(2**32 - 70), np.uint32(100)
    (b,) = agree(source, (256,), (256,), [np.zeros(256, N), base, limit])
    assert b.tolist() == [7] * 70 + list(range(100)) + [7] * 86


@pytest.mark.parametrize("count", [128, 101])
def test_records_are_shuffled_without_touching_gaps_or_the_end(count):
    source = """kernel void k(global const float *a, global float *b, global uchar *c, int n) {
        int i = get_global_id(0);
        if (i >= n) return;
        float3 v = vload3(i, a);
        b[4 * i] = v.z; b[4 * i + 2] = v.x + v.y;
        vstore3(vload3(i, c).zyx, i, c); }"""
    assert "gather" not in listing(source, f"{SMALL} local=64 disjoint=0,1,2")[0]
    a, c = numbers((count, 3), np.float32), numbers((count, 3), np.uint8)
    arguments = [a, np.full(4 * count - 1, -1, np.float32), c, N(count)]
    _, b, swapped = agree(
        source, (128,), (64,), arguments, f"{SMALL} disjoint=0,1,2", targets=TARGETS
    )
    assert (b[::4] == a[:, 2]).all()
    assert (b[1::2] == -1).all()
    assert (swapped == c[:, ::-1]).all()


def test_records_are_not_moved_past_a_store_that_may_overlap():
    source = """kernel void k(global int *a, global int *b) {
        int i = get_global_id(0);
        int first = a[2 * i]; b[2 * i + 1] = first + 1; a[2 * i] = a[2 * i + 1] * 2; }"""
    a = numbers(128)
    expected = (a[::2] + 1) * 2
    execute(source, (64,), (64,), [a, a], f"{SMALL} local=64")
    assert (a[::2] == expected).all()


def test_indexed_records_and_idle_lanes_with_wild_indices():
    source = """kernel void k(global const float4 *a, global const int *at, global float4 *b) {
        int i = get_global_id(0); if (at[i] >= 0) b[i] = a[at[i]].wzyx; }"""
    assert "gather" not in listing(source, f"{SMALL} local=32 disjoint=0,1,2")[0]
    a, at = (
        numbers((100, 4), np.float32),
        np.where(numbers(96) < 70, numbers(96), -(2**27)).astype(N),
    )
    *_, b = agree(source, (96,), (32,), [a, at, np.zeros((96, 4), np.float32)], targets=TARGETS)
    assert (b[at >= 0] == a[at[at >= 0], ::-1]).all()


def test_records_that_are_usually_consecutive():
    source = """kernel void k(global const float4 *a, global float2 *b, int n, int r) {
        int i = get_global_id(0); float4 sum = 0;
        for (int u = -r; u <= r; u++) sum += a[clamp(i + u, 0, n - 1)];
        b[i ^ r] = sum.xy + sum.zw; }"""
    a = numbers((128, 4), np.float32)
    for radius in (3, 32):
        agree(source, (128,), (64,), [a, a[:, :2] * 0, N(128), N(radius)], targets=TARGETS[:2])


def test_wide_types_are_not_transposed():
    source = """kernel void k(global const float16 *a, global float16 *b) {
        b[get_global_id(0)] = a[get_global_id(0)] * 2; }"""
    assert "as written" in listing(source, f"{SMALL} local=8")[1]
    assert "as written" not in listing(source.replace("float16", "float4"), f"{SMALL} local=8")[1]
    a = np.append(numbers(256, np.float32), np.float32(0))  # So that the start is not aligned.
    assert (agree(source, (16,), (8,), [a, a * 0], targets=TARGETS)[1] == 2 * a).all()


def test_bytes_fill_wider_vectors():
    source = """kernel void k(global const uchar *a, global uchar *b, int n) {
        int i = get_global_id(0);
        if (i < n) b[i] = max(min(a[i], a[i + 1]), min(a[i + 2], a[a[i]])); }"""
    assert "32 lanes" in listing(source.replace("a[a[i]]", "a[i + 3]"), f"{SMALL} local=64")[1]
    a = numbers(1003, np.uint8)
    for variant in (source, source.replace("a[a[i]]", "a[i + 3]")):
        agree(variant, (1024,), (64,), [a, a * 0, N(1000)], targets=TARGETS)


def test_bytes_are_gathered_from_an_odd_address():
    source = """kernel void k(global const uchar *a, global const int *at, global int *b) {
        int i = get_global_id(0); b[i] = a[at[i]]; }"""
    a, at = numbers(101, np.uint8), np.concatenate([[0, 100], numbers(62)]).astype(N)
    assert (agree(source, (64,), (64,), [a, at, at * 0])[2] == a[at]).all()


def test_pixel_s_bytes_are_one_word():
    source = """kernel void k(global const uchar *a, global const int *at, global int *b) {
        int i = get_global_id(0), j = 4 * at[i];
        b[i] = a[j + 2] - a[j] + 3 * a[j + 3] * a[j + 1]; }"""
    assert (
        listing(source, f"{SMALL} local=16 tier=quick")[0].count("call <16 x i32> @llvm.masked.g")
        == 1
    )
    a, at = numbers((100, 4), np.uint8), numbers(64)
    r, g, b, alpha = a[at].astype(N).T
    assert (agree(source, (64,), (64,), [a, at, at * 0])[2] == b - r + 3 * alpha * g).all()


def test_transposition_and_reversal():
    source = """kernel void k(global const int *a, global int *b, global int *c, int n) {
        int x = get_global_id(0), y = get_global_id(1);
        b[y * n + n - 1 - x] = a[x * n + y]; c[x * n + y] = b[y * n + n - 1 - x]; }"""
    a = numbers((48, 48))
    _, b, c = agree(source, (48, 48), (16, 16), [a, a * 0, a * 0, N(48)], targets=TARGETS)
    assert (b == a.T[:, ::-1]).all()
    assert (c == a).all()


@pytest.mark.parametrize("length", [64, 13, 0])
def test_walks_along_rows(length):
    sums = """kernel void k(global const float *a, global float *b, int n) {
        int i = get_global_id(0); float sum = 0;
        for (int j = 0; j < n; j++) sum = sum * 0.5f + a[i * n + j];
        b[i] = sum; }"""
    a = numbers(48 * length + 1, np.float32)
    agree(sums, (48,), (16,), [a, np.zeros(48, np.float32), N(length)])
    copies = """kernel void k(global const int *a, global int *b, int n) {
        for (int j = 0; j < n; j++)
            b[get_global_id(0) * n + j] = a[get_global_id(0) * n + j] * 3; }"""
    assert "along its loops" in listing(copies, f"{SMALL} local=16")[1]
    a = numbers(48 * length + 1)
    assert (agree(copies, (48,), (16,), [a, a * 0, N(length)])[1][:-1] == 3 * a[:-1]).all()


@pytest.mark.parametrize("count", [1024, 1021])
def test_streaming_at_any_alignment(count):
    source = """kernel void k(global const int *a, global int *b, global int *c, int n) {
        int i = get_global_id(0); if (i < n) { b[i] = a[i]; c[i] += a[i]; } }"""
    facts = f"{SMALL} streaming disjoint=0,1,2"
    text, _ = listing(source, f"{facts} local=256")
    assert all(word in text for word in ("nontemporal", "sfence", "prefetch"))
    assert "nontemporal" not in listing(source, f"{SMALL} streaming local=256")[0]
    a = numbers(count)
    _, b, c = agree(source, (1024,), (256,), [a, a * 0, a, N(count)], facts, targets=TARGETS)
    assert (b == a).all()
    assert (c == 2 * a).all()


def test_private_arrays_interleaved_and_not():
    source = """kernel void k(global uint *a, int n) {
        uint i = get_global_id(0), words[9], other[9], *chosen = i & 1 ? words : other, mixed[5];
        for (int j = 0; j < n; j++) words[j] = i + j, other[j] = i * j, mixed[j % 5] = j;
        ((uchar *)mixed)[i % 20] = 0xAB;
        a[i] = chosen[a[i] % 9] + mixed[i % 5]; }"""
    agree(
        source,
        (96,),
        (48,),
        [numbers(96, np.uint32), N(9)],
        tiers=("best", "quick"),
        targets=TARGETS,
    )


def test_atomics_combine_or_go_lane_by_lane():
    source = """kernel void k(global const int *a, global int *total, global int *places) {
        local int bins[8];
        int i = get_global_id(0);
        if (get_local_id(0) < 8) bins[get_local_id(0)] = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        atomic_inc(&bins[a[i] % 8]);
        if (a[i] & 1) places[i] = atomic_add(total, a[i]);
        if (a[i] < 0) atomic_max(total + (1 << 27), 1);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (get_local_id(0) < 8)
            atomic_add(&total[1 + get_local_id(0)], bins[get_local_id(0)]); }"""
    assert "atomicrmw add ptr addrspace(3)" not in listing(source, f"{SMALL} local=40")[0]
    a = numbers(120)
    _, total, places = agree(source, (120,), (40,), [a, np.zeros(9, N), a * 0], targets=TARGETS)
    odd = a[a % 2 == 1]
    assert total.tolist() == [odd.sum(), *np.bincount(a % 8, minlength=8)]
    assert (places[a % 2 == 1] == odd.cumsum() - odd).all()


@pytest.mark.parametrize("name", ["uchar", "short", "int", "uint", "long", "ulong"])
def test_division_is_exact_and_never_traps(name):
    dtype = {"uchar": "u1", "short": "i2", "int": "i4", "uint": "u4", "long": "i8", "ulong": "u8"}[
        name
    ]
    source = f"""kernel void k(global {name} *a, global {name} *b, global {name} *c, {name} d) {{
        int i = get_global_id(0); {name} x = a[i], y = b[i];
        a[i] = x / y; b[i] = x % y; c[i] = x / d; }}"""
    limits = np.iinfo(dtype)
    a, b = (
        RNG.integers(limits.min, limits.max, 512, dtype) >> numbers(512, dtype) % limits.bits
        for _ in "ab"
    )
    a[:4], b[:4] = [limits.min, limits.max, limits.max, 49], np.array([-1, 0, 1, 49]).astype(dtype)
    a[64:128], b[64:128] = 49 * np.arange(64).astype(dtype) & 127, 7
    agree(source, (512,), (64,), [a, b, a * 0, np.dtype(dtype).type(49)])


def test_rival_plans_differ_and_agree():
    source = """kernel void k(global const float *a, global float *out) {
        int x = get_global_id(0), y = get_global_id(1);
        out[y * 64 + x] = a[y * 64 + x] + a[y * 64 + 64 + x] + a[y * 64 + 128 + x]; }"""
    plans = {
        tier: listing(source, f"tier={tier} {SMALL} local=64,8")[1]
        for tier in ("best", "narrow", "opposite")
    }
    assert len(set(plans.values())) == 3 and "one item at a time" in plans["opposite"]
    arrays = [np.arange(64 * 18, dtype=np.float32), np.zeros(64 * 16, np.float32)]
    out = agree(source, (64, 16), (64, 8), arrays, tiers=("wide", "narrow", "opposite"))[1]
    np.testing.assert_array_equal(out, 3 * arrays[0][64:-64])


def test_chains_of_gathers_get_several_packets():
    source = """kernel void k(global const int *next, global int *out, int n) {
        int at = get_global_id(0);
        for (int i = 0; i < n; i++) if (at & 1) at = next[at]; else at++;
        out[get_global_id(0)] = at; }"""
    assert "vectors at a time" in listing(source, f"{SMALL} local=64", "avx2")[1]
    links = np.arange(1, 257, dtype=np.int32) % 200
    agree(source, (128,), (64,), [links, np.zeros(128, np.int32), np.int32(40)], targets=TARGETS)


def test_streamed_stores_fill_whole_cache_lines():
    source = """kernel void k(global const float *a, global float *out) {
        int x = get_global_id(0), y = get_global_id(1); out[y * 64 + x] = a[x * 64 + y]; }"""
    facts = f"{SMALL} streaming disjoint=0,1"
    assert "nontemporal" in listing(source, f"{facts} local=16,16", "avx2")[0]
    a = np.arange(4096, dtype=np.float32).reshape(64, 64)
    np.testing.assert_array_equal(agree(source, (64, 64), (16, 16), [a, a * 0], facts)[1], a.T)


def test_an_id_asked_for_in_both_arms_keeps_its_stride_across_a_barrier():
    source = """kernel void k(global int *out, int n) {
        if (n) out[get_sub_group_local_id()] = 1; else out[2 * get_sub_group_local_id() + 64] += n;
        barrier(CLK_GLOBAL_MEM_FENCE);
        out[get_sub_group_local_id() + 128] = 5; }"""
    code = listing(source, f"{SMALL} local=16", options="-cl-std=CL3.0")[0]
    assert "store <16 x i32> splat (i32 5)" in code


def test_scattered_pixels_of_three_bytes_end_where_their_buffer_does():
    source = """kernel void k(global const uchar *rgb, global const int *at, global int *out) {
        int3 p = convert_int3(vload3(at[get_global_id(0)], rgb));
        out[get_global_id(0)] = p.x + 1000 * p.y + 1000000 * p.z; }"""
    rgb, at = np.arange(192, dtype=np.uint8), np.arange(64, dtype=np.int32)[::-1] * 5 % 64
    out = agree(source, (64,), (32,), [rgb, at, at * 0], targets=TARGETS)[2]
    np.testing.assert_array_equal(out, rgb.reshape(-1, 3)[at] @ [1, 1000, 1000000])


def test_chains_that_fill_the_registers_get_no_second_packet():
    source = """kernel void k(global float *out, float a, int n) {
        float x[12];
        for (int i = 0; i < 12; i++) x[i] = out[get_global_id(0)] + i;
        while (n--) for (int i = 0; i < 48; i++) x[i % 12] = fma(x[i % 12], a, a);
        for (int i = 0; i < 12; i++) out[get_global_id(0)] += x[i]; }"""
    assert listing(source, f"{SMALL} local=64", "avx2")[1].endswith("8 lanes")


@pytest.mark.parametrize("dtype", ["uchar", "int", "double"])
def test_idle_lanes_of_a_gather_follow_no_index(dtype):
    source = f"""kernel void k(global const {dtype} *a, global int *from, global {dtype} *b) {{
        int i = get_global_id(0); if (from[i] >= 0) b[i] = a[from[i]]; }}"""
    assert "gather" not in listing(source, f"{SMALL} local=64", "avx2", "asm")[0]
    a = numbers(50, {"uchar": np.uint8, "int": N, "double": float}[dtype])
    index = np.where(numbers(256) < 50, numbers(256) // 2, -(1 << 28)).astype(N)
    index[:24], index[64:128] = -(1 << 28), 7
    arguments = [a, index, np.zeros(256, a.dtype)]
    *_, b = agree(source, (256,), (64,), arguments, tiers=("best", "quick"), targets=TARGETS)
    assert (b == np.where(index < 0, 0, a[index.clip(0)])).all()


@pytest.mark.parametrize("at_start", [False, True])
@pytest.mark.parametrize("target", TARGETS)
def test_masked_bytes_are_read_whole_only_within_a_page(at_start, target):
    source = """kernel void k(global const uchar *a, global const uchar *wanted, global uchar *b) {
        int i = get_global_id(0); if (wanted[i]) b[i] = a[i - 69]; }"""
    a, wanted, b = fenced(numbers(100, np.uint8), at_start), *np.zeros((2, 256), np.uint8)
    wanted[69:169] = [1, *numbers(98) % 2, 1]
    execute(source, (256,), (64,), [a, wanted, b], f"{SMALL} local=64", target)
    assert (b == wanted * np.pad(a, (69, 87))).all()


def test_scaled_remainder_of_an_id_keeps_its_stride():
    source = """kernel void k(global const int *a, global int *b) {
        int i = get_global_id(0), j = i * 2 & 62; b[i] = a[j] - a[j + 1] + a[i * 2 & 61]; }"""
    assert "gather" not in listing(source.replace("61", "62"), f"{SMALL} local=64")[0]
    a, i = numbers(64), 2 * np.arange(256)
    _, b = agree(source, (256,), (64,), [a, np.zeros(256, N)], targets=TARGETS)
    assert (b == a[i & 62] - a[(i & 62) + 1] + a[i & 61]).all()


def test_ragged_walks_prefetch_even_past_the_end():
    source = """kernel void k(global const int *starts, global const int *to, global float *x) {
        int i = get_global_id(0); float sum = 0;
        for (int j = starts[i]; j < starts[i + 1]; j++) sum += x[64 + to[j]];
        x[i] = sum; }"""
    assert "llvm.prefetch" in listing(source, f"{SMALL} local=64 streaming")[0]
    starts = np.cumsum(numbers(65) // 20).astype(N)
    to, x = numbers(starts[-1]), numbers(164, np.float32)
    *_, sums = agree(source, (64,), (64,), [starts, to, x], f"{SMALL} streaming")
    assert list(sums[:64]) == [x[64 + part].sum() for part in np.split(to, starts)[1:-1]]


def test_doubles_become_halves_with_one_rounding():
    source = """#pragma OPENCL EXTENSION cl_khr_fp16 : enable
        kernel void k(global double *a, global half *b) {
            b[get_global_id(0)] = a[get_global_id(0)]; }"""
    halves = RNG.integers(0, 0x7BFF, 100).astype(np.uint16)
    ties = sum((halves + n).view(np.float16).astype(float) for n in range(2)) / 2
    odd = [0, 1e-300, 1e300, np.inf, np.nan, 65520, np.nextafter(65520, 0), 2.0**-25]
    a = np.concatenate([ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), odd])
    a = np.concatenate([a, -a])
    _, b = agree(source, a.shape, (8,), [a, np.zeros(a.size, np.float16)], targets=TARGETS)
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(b, a.astype(np.float16))


def test_short_leaping_loops_prefetch_for_later_tiles():
    source = """kernel void k(global const int *a, global int *counts) {
        int i = get_global_id(0), sum = 0;
        for (int j = 0; j < counts[i]; j++) sum += a[j * 256 + i];
        counts[i] = sum; }"""
    facts = f"{SMALL} streaming disjoint=0,1"
    assert "llvm.prefetch" in listing(source, f"{facts} local=64")[0]
    a, counts = numbers((5, 256)), numbers(256) % 6
    _, sums = agree(source, (256,), (64,), [a, counts], facts)
    assert (sums == (a * (np.arange(5)[:, None] < counts)).sum(0)).all()


@pytest.mark.parametrize("rows", [3, 16])
def test_many_streams_of_one_buffer_need_no_prefetching(rows):
    terms = " + ".join(f"a[i + {256 * row}]" for row in range(rows))
    source = f"""kernel void k(global const int *a, global int *b) {{
        int i = get_global_id(0); b[i] = {terms}; }}"""
    facts, a = f"{SMALL} streaming disjoint=0,1", numbers((rows, 256))
    assert ("llvm.prefetch" in listing(source, f"{facts} local=64")[0]) == (rows == 3)
    assert (agree(source, (256,), (64,), [a, a[0] * 0], facts)[1] == a.sum(0)).all()


@pytest.mark.parametrize("factor", [2**32 - 1, 2**32 + 1])
def test_step_that_is_short_only_in_its_low_half_is_not_predicted(factor):
    source = f"""kernel void k(global ulong *b, uint base, ulong n) {{
        uint i = get_global_id(0) + base; b[get_global_id(0)] = i * {factor}ul / n; }}"""
    arguments = [np.zeros(256, np.uint64), np.uint32(5), np.uint64(100003)]
    (b,) = agree(source, (256,), (64,), arguments)
    assert b.tolist() == [i * factor // 100003 for i in range(5, 261)]


@pytest.mark.parametrize("space", ["global", "constant"])
def test_shorts_are_gathered_from_an_odd_address(space):
    source = f"""kernel void k({space} short *a, global int *b, int n) {{
        int i = get_global_id(0); b[i] = a[(i + 3) % n]; }}"""
    a, b = numbers(15, np.uint8)[1:].view(np.int16), np.zeros(64, N)
    execute(source, (64,), (64,), [a, b, N(7)], f"{SMALL} local=64")
    assert (b == a[(np.arange(64) + 3) % 7]).all()


def test_idle_first_lane_with_a_stride_that_is_short_only_in_its_low_half():
    source = """typedef struct { int cells[1025]; } Row;
    kernel void k(global const Row *rows, global int *b, uint start, uint n) {
        uint i = get_global_id(0), j = i * 1047553 - start;  // 2^32 + 4 bytes from item to item
        if (j < n) b[i] = rows[j].cells[0]; }"""
    arguments = [np.full(1025, 7, N), np.zeros(64, N), np.uint32(3 * 1047553), np.uint32(1)]
    _, b = agree(source, (64,), (64,), arguments, tiers=("best", "quick"))
    assert b.tolist() == [0, 0, 0, 7] + [0] * 60


@pytest.mark.parametrize(
    ("value", "is_scalar"), [("table[a[i]]", True), ("table[a[i]] * a[i] + (a[i] >> 3)", False)]
)
def test_bare_look_up_stays_scalar(value, is_scalar):
    source = f"""kernel void k(global const uchar *a, constant int *table, global int *b) {{
        int i = get_global_id(0); b[i] = {value}; }}"""
    assert ("only gather" in listing(source, f"{SMALL} local=64", "avx2")[1]) == is_scalar
    assert "lanes," in listing(source, f"{SMALL} local=64 tier=best", "avx512")[1]
    a, table = numbers(200, np.uint8), numbers(100)
    *_, b = agree(source, (200,), (50,), [a, table, numbers(200)], targets=TARGETS)
    assert (b == (table[a] if is_scalar else table[a] * a + (a >> 3))).all()


def test_walk_is_recognised_when_its_int_counter_meets_a_size_t():
    source = """kernel void k(global const int *a, global int *b, int n) {
        int most = 0;
        for (int i = get_global_id(0) * n; i < (get_global_id(0) + 1) * n; i++)
            most = max(most, a[i]);
        b[get_global_id(0)] = most; }"""
    facts = f"{SMALL} global=8 arg2={N(75).tobytes().hex()}"
    assert "along its loops" in listing(source, f"{facts} local=1", "avx2")[1]
    a = RNG.integers(0, 10_000, 600).astype(np.int32)
    _, b = agree(source, (8,), (1,), [a, numbers(8), N(75)], facts, ("best", "opposite"))
    assert (b == a.reshape(8, 75).max(1)).all()


def test_lone_item_is_vectorised_along_its_loop_which_may_overlap_itself():
    source = """kernel void k(global int *a, int n, int gap) {
        for (int i = 0; i < n; i++) a[i + gap] = a[i] + 1; }"""
    text, remarks = listing(source, f"{SMALL} global=1 local=1", "avx2")
    assert "too few items" in remarks and "store <8 x i32>" in text
    for gap in 1, 100:
        arguments = [np.zeros(200 + gap, np.int32), N(200), N(gap)]
        (a,) = agree(source, (1,), (1,), arguments, f"{SMALL} global=1")
        assert (a == np.arange(200 + gap) // gap).all()


def test_idle_first_row_whose_offset_lies_beyond_two_gibibytes():
    source = """kernel void k(global const uchar *a, global const int *on, global int *b,
                              uint last, int n) {
        uint x = get_global_id(0), y = get_global_id(1), sum = 0;
        if (on[y * 16 + x])
            for (int j = 0; j < n; j++) sum += a[last - (y << 24) + x + j] * on[j * 16 + x];
        b[y * 16 + x] = sum; }"""
    a = np.frombuffer(mmap.mmap(-1, 2**31 - 2**21), np.uint8)
    a[-32:], on, b = 7, N(np.arange(128) >= 16), np.zeros(128, N)
    arguments = [a, on, b, np.uint32(len(a) - 32 + 2**24), N(2)]
    execute(source, (16, 8), (16, 8), arguments, f"{SMALL} local=16,8 dims=2")
    assert b.tolist() == [0] * 16 + [7] * 16 + [0] * 96


@pytest.mark.parametrize("target", ["avx512", "sse2"])
@pytest.mark.parametrize(
    "statement",
    [
        "a[i] = j",
        "a[to[i]] = j",
        "if (to[i]) a[i] = j",
        "sum += a[to[i]]",
        "if (to[i]) sum += a[i]",
        "((volatile global Five *)a)[i] = *(global const Five *)to",
    ],
)
def test_accesses_to_a_volatile_buffer_stay_volatile(statement, target):
    source = f"""typedef struct {{ int cells[5]; }} Five;
    kernel void k(volatile global int *a, global const int *to, global int *sums, int n) {{
        int i = get_global_id(0), sum = 0;
        for (int j = 0; j < n; j++) {statement};
        sums[i] = sum; }}"""
    text, remarks = listing(source, f"{SMALL} local=64 disjoint=0,1,2", target)
    assert "lanes" in remarks
    assert re.search(r"(load|store) volatile .*ptr addrspace\(1\)", text)
    assert not re.search(r"masked\.(gather|scatter|load|store)", text)
    arguments = [numbers(320), RNG.permutation(64).astype(N), np.zeros(64, N), N(3)]
    agree(source, (64,), (64,), arguments, tiers=("best", "quick"), targets=TARGETS[:1])


@pytest.mark.parametrize(("type", "count"), [("int", 4), ("short", 8), ("uchar", 8), ("uchar", 16)])
def test_masked_load_from_the_middle_of_a_table_of_one_vector(type, count):
    table = ", ".join(str(3 * n + 1) for n in range(count))
    source = f"""constant {type} table[] = {{{table}}};
        kernel void k(global const int8 *keys, global int *b) {{
            int i = get_global_id(0); b[i] += keys[3 * i].s0 < 1 ? 1 : table[(uint)i]; }}"""
    arguments = [np.ones(72, np.int32), np.zeros(3, np.int32)]
    _, b = agree(source, (3,), (1,), arguments, f"{SMALL} disjoint=0,1", targets=TARGETS)
    assert b.tolist() == [1, 4, 7]


def test_one_place_that_both_arms_spell_out():
    source = """#define AT(x, y, z) ((z) * plane + (y) * row + (x))
    kernel void k(global int *out, global const int *in, int row, int plane) {
        int x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
        if (!x || !y || !z || x == 31 || y == 5 || z == 3) {
            out[AT(x, y, z)] = in[AT(x, y, z)];
            return;
        }
        int around = in[AT(x - 1, y, z)] + in[AT(x, y + 1, z)] + in[AT(x, y, z - 1)];
        out[AT(x, y, z)] = around * in[AT(x, y, z)];
    }"""
    grid = np.random.default_rng(0).integers(0, 99, (4, 6, 32), np.int32)
    wanted = grid.copy()
    wanted[1:3, 1:5, 1:31] *= grid[1:3, 1:5, :30] + grid[1:3, 2:, 1:31] + grid[:2, 1:5, 1:31]
    arguments = [0 * grid, grid, np.int32(32), np.int32(192)]
    assert (agree(source, (32, 6, 4), (32, 2, 1), arguments)[0] == wanted).all()
