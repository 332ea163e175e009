"""The first code for a kernel stays small, as the user waits for it."""

import numpy as np
import pytest
from direct import SMALL, TARGETS, agree, fenced, listing

QUICK = f"{SMALL} local=64 tier=quick"


def test_unroll_pragmas_wait_for_the_best_tier():
    source = """kernel void k(global const float *a, global float *b) {
        float sum = 0;
        #pragma unroll
        for (int j = 0; j < 200; j++) sum = fma(sum, a[j], b[get_global_id(0)]);
        b[get_global_id(0)] = sum; }"""
    assert listing(source, QUICK)[0].count("@llvm.fma") < 10
    assert listing(source, f"{SMALL} local=64")[0].count("@llvm.fma") >= 200


@pytest.mark.parametrize("dtype", ["uchar", "double"])
def test_emulated_masked_accesses_share_their_code(dtype):
    rows = "".join(f"b[i + {row} * n] = a[i + {row} * n] + a[to[i] + {row}];" for row in range(12))
    source = f"""kernel void k(global const {dtype} *a, global {dtype} *b, global int *to, int n) {{
        int i = get_global_id(0); if (i < n) {{ {rows} }} }}"""
    assert listing(source, QUICK, target="sse2")[0].count("@llvm.masked.") < 10

    count, random = 77, np.random.default_rng(3)
    a = random.integers(0, 100, (12, count)).astype(np.uint8 if dtype == "uchar" else float)
    to = random.permutation(count).astype(np.int32)
    arguments = [fenced(a.ravel()), a.ravel() * 0, to, np.int32(count)]
    _, b, _ = agree(source, (128,), (64,), arguments, tiers=("quick",), targets=TARGETS)
    assert (b.reshape(a.shape) == a + a.ravel()[to + np.arange(12)[:, None]]).all()


@pytest.mark.parametrize(("local", "tile"), [(64, "4 by 1"), (48, "2 by 1"), (24, "8 lanes")])
def test_short_chains_get_as_many_packets_as_divide_the_group(local, tile):
    source = """kernel void k(global float *a, int n) {
        float x = a[get_global_id(0)];
        for (int j = 0; j < n; j++) x = x * 2 + 1;
        a[get_global_id(0)] = x; }"""
    remarks = listing(source, f"{SMALL} local={local} tier=quick", "avx2")[1]
    assert remarks.removesuffix(" vectors at a time").endswith(tile)
    a = np.arange(3 * local, dtype=np.float32)
    (result,) = agree(source, a.shape, (local,), [a, np.int32(5)], tiers=("quick",))
    assert (result == 32 * a + 31).all()


@pytest.mark.parametrize("count", [64, 45])
def test_guarded_loop_runs_unmasked_where_every_lane_enters(count):
    source = """kernel void k(global const int *a, global int *b, int n) {
        int i = get_global_id(0), sum = 0;
        if (i >= n) return;
        for (int j = 0; j < n; j++) sum += a[j * n + i];
        b[i] = sum; }"""
    assert "= load <8 x i32>" in listing(source, QUICK, "avx2")[0]
    a = np.random.default_rng(2).integers(0, 100, (count, count), np.int32)
    arguments = [a, a[0] * 0, np.int32(count)]
    _, b = agree(source, (64,), (64,), arguments, tiers=("quick",), targets=TARGETS)
    assert (b == a.sum(0)).all()
