"""Kernels that keep more sums for each item than there are registers."""

import numpy as np
import pytest
from direct import SMALL, TARGETS, agree, listing

RNG = np.random.default_rng(9)
N = np.int32

PRODUCT = """kernel void k(global const float *a, global const float *b, global float *c, int n) {
    int own = get_local_id(0);
    local float row[8][6], column[8][6 * 16];
    float sums[6][6] = {0};
    for (int start = 0; start < n; start += 8) {
        for (int q = 0; q < 8; q++) for (int j = 0; j < 6; j++)
            column[q][16 * j + own] = b[(start + q) * 96 + 16 * j + own];
        for (int j = own; j < 48; j += 16) row[j / 6][j % 6] = a[start * 6 + j];
        barrier(CLK_LOCAL_MEM_FENCE);
        #pragma unroll
        for (int q = 0; q < 8; q++)
            for (int i = 0; i < 6; i++) for (int j = 0; j < 6; j++)
                sums[i][j] += row[q][i] * column[q][16 * j + own] MORE;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (int i = 0; i < 6; i++) for (int j = 0; j < 6; j++) c[i * 96 + 16 * j + own] = sums[i][j];
}"""


def multiply(more):
    a, b = (RNG.integers(0, 4, (24, width)).astype(np.float32) for width in (6, 96))
    source, arguments = PRODUCT.replace("MORE", more), [a, b, np.zeros((6, 96), np.float32), N(24)]
    text, _ = listing(source, f"{SMALL} local=16", "avx2")
    products = (block.count("call <8 x float> @llvm.fma") for block in text.split("\n\n"))
    return max(products), a.T @ b, agree(source, (16,), (16,), arguments, targets=TARGETS[:1])


def test_independent_sums_are_taken_in_batches():
    most, expected, (_, _, c) = multiply("")
    assert most == 12
    assert (c == expected).all()


def test_sums_that_depend_on_each_other_stay_together():
    most, *_ = multiply("- sums[(i + 1) % 6][j] + sums[i][(j + 1) % 6]")
    assert most >= 36


@pytest.mark.parametrize("ending", ["", "if (x.s3 > 1e6f) break;", "b[i] = x.s0;"])
def test_wide_vectors_are_taken_in_parts(ending):
    source = f"""kernel void k(global const float16 *a, global float *b, int n) {{
        int i = get_global_id(0); float16 x = a[i], y = i;
        for (int j = 0; j < n; j++) {{ x = x * 1.5f + y; y = y * 0.5f - x; {ending} }}
        vstore16(x + y, i + 4, b); }}"""
    a = RNG.random((64, 16), np.float32)
    _, b = agree(source, (64,), (64,), [a, np.zeros(68 * 16, np.float32), N(30)])
    assert b[64:].all()


def test_volatile_id_keeps_its_stride():
    source = "kernel void k(global int *a) { volatile int i = get_global_id(0); a[i] += i; }"
    assert "gather" not in listing(source, f"{SMALL} local=64")[0]
    (a,) = agree(source, (128,), (64,), [np.ones(128, N)])
    assert (a == np.arange(128) + 1).all()


def test_volatile_counter_is_still_counted():
    source = """kernel void k(global int *a) {
        volatile int n = 0; while (n < a[0]) n++; a[get_global_id(0) + 1] = n; }"""
    assert "volatile" in listing(source, f"{SMALL} local=64")[0]
