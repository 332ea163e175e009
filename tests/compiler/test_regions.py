"""How values get across barriers."""

import numpy as np
from direct import agree, execute

RNG = np.random.default_rng(11)
N = np.int32


def test_values_that_trade_places_across_barriers():
    source = """kernel void k(global int *a, int n) {
        int i = get_global_id(0), x = a[i], y = a[i + 32], z = a[i + 64];
        for (int j = 0; j < n; j++) {
            barrier(CLK_LOCAL_MEM_FENCE);
            int old = x; x = y; y = old;
            if (j & 1) z += x;
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        a[i] = x; a[i + 32] = y; a[i + 64] = z; }"""
    x, y, z = a = RNG.integers(0, 99, (3, 32)).astype(N)
    (result,) = agree(source, (32,), (32,), [a, N(5)], tiers=("best", "quick"))
    assert (result == [y, x, z + 2 * x]).all()


def test_argument_is_not_taken_for_the_arrays_that_cross_barriers():
    source = """kernel void k(global int *context, global int *alias, global int *seen) {
        int i = get_global_id(0); barrier(CLK_GLOBAL_MEM_FENCE);
        int old = context[i]; alias[i] = -1; seen[i] = old; }"""
    a, seen = np.arange(64, dtype=N), np.zeros(64, N)
    execute(source, (64,), (32,), [a, a, seen])
    assert (seen == np.arange(64)).all()


def test_value_from_before_a_barrier_may_be_bound_for_a_constant_address():
    source = """kernel void k(global int *a) {
        int i = get_global_id(0), x = a[i]; barrier(CLK_GLOBAL_MEM_FENCE);
        if (x < 0) *(volatile global int *)0 = x;
        a[31 - i] = x; }"""
    (a,) = agree(source, (32,), (32,), [np.arange(32, dtype=N)])
    assert (a == np.arange(32)[::-1]).all()


def test_pointer_from_before_a_barrier_still_points_into_its_array():
    source = """kernel void k(global int *places, int n) {
        local int pairs[256];
        int i = get_local_id(0), place = places[i], sum = 0;
        for (int j = i; j < 256; j += 32) pairs[j] = j;
        for (local int *p = pairs + 2 * i; n > 0; n--, p += 64, place += 64) {
            barrier(CLK_LOCAL_MEM_FENCE);
            int first = p[0]; pairs[place] = -1; sum += first * p[1];
        }
        places[i] = sum; }"""
    evens = 2 * np.arange(32, dtype=N)
    (sums,) = agree(source, (32,), (32,), [evens + 1, N(4)], tiers=("best", "quick"))
    assert (sums == -sum(evens + start for start in range(0, 256, 64))).all()


def test_private_array_that_outlives_a_barrier_keeps_a_large_alignment():
    source = """kernel void k(global ulong *addresses) {
        local int ids[32];
        int i = get_local_id(0), own[4] __attribute__((aligned(1024)));
        ids[i] = i; barrier(CLK_LOCAL_MEM_FENCE);
        addresses[ids[31 - i]] = (ulong)own; }"""
    addresses = np.zeros(32, np.uint64)
    execute(source, (32,), (32,), [addresses])
    assert len(set(addresses)) == 32
    assert not (addresses % 1024).any()
