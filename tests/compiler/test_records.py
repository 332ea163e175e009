"""Vector types stay as they lie in memory, unless their fields are treated differently."""

import numpy as np
import pytest
from direct import SMALL, TARGETS, agree, listing

RNG = np.random.default_rng(8)
N = np.int32
BOTH = ("best", "quick")


def numbers(*shape):
    return RNG.integers(1, 50, shape).astype(np.float32)


@pytest.mark.parametrize("count", [256, 203])
def test_fields_that_are_treated_alike_are_not_transposed(count):
    source = """kernel void k(global const float4 *a, global float4 *b, float4 scale, int n) {
        int i = get_global_id(0);
        if (i < n) b[i] = fmin(a[i] * scale, 90) + (float4)(1, 2, 3, 4) * b[i]; }"""
    assembly, _ = listing(source.replace("if (i < n)", ""), f"{SMALL} local=64", "avx2", "asm")
    assert "vunpck" not in assembly
    assert "vperm2f128" not in assembly
    a, b, scale = numbers(count, 4), numbers(count, 4), np.float32([2, 3, 4, 5])
    arguments = [a, b, np.void(scale.tobytes()), N(count)]
    _, result = agree(source, (256,), (64,), arguments, tiers=BOTH, targets=TARGETS)
    assert (result == np.minimum(a * scale, 90) + [1, 2, 3, 4] * b).all()


@pytest.mark.parametrize(
    "body",
    [
        "s += v * w[i]",  # A factor for each item.
        "s += v.yzwx",
        "s.x += v.x; s.y += s.x + v.y; s.z += s.y + v.z; s.w += s.z + v.w",
        "s += v; t += s.y",  # A field is needed at each step.
        "if (w[i] > 20) s += v; else s -= 1",
        "s += v; if (s.z > 60) break",
        "s = v > 25 ? s + v : s - v; s.w = t++",
        "s += a[(int)w[i] + j]",
    ],
)
def test_records_meet_values_of_other_kinds(body):
    source = f"""kernel void k(global const float4 *a, global float4 *b, global float *w, int n) {{
        int i = get_global_id(0); float4 s = (float4)(i, 1, 2, 3); float t = 0;
        for (int j = 0; j < n; j++) {{ float4 v = a[j * 100 + i]; {body}; }}
        b[i] = s; w[i] = t + s.x * s.w; }}"""
    arguments = [numbers(500, 4), numbers(100, 4), numbers(100), N(5)]
    _, b, _ = agree(source, (100,), (50,), arguments, f"{SMALL} disjoint=0,1,2", tiers=BOTH)
    assert (b != arguments[1]).any()


def test_idle_lanes_write_no_part_of_a_record():
    source = """kernel void k(global float *a, global const int *wanted) {
        int x = get_global_id(0), y = get_global_id(1);
        if (wanted[x] == y) { a[8 * x + 1] = y; a[8 * x + 2] = x; a[8 * x + 7] = -1; } }"""
    a, wanted = numbers(64, 8), RNG.integers(0, 6, 64).astype(N)
    result, _ = agree(source, (64, 4), (32, 4), [a, wanted], tiers=BOTH, targets=TARGETS)
    expected = np.stack([wanted, np.arange(64), np.full(64, -1)], 1)
    a[:, [1, 2, 7]] = np.where(wanted[:, None] < 4, expected, a[:, [1, 2, 7]])
    assert (result == a).all()
