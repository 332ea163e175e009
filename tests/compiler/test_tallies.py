"""Atomic updates that nobody looks at are gathered by each thread."""

import numpy as np
import pytest
from direct import SMALL, agree, listing

RNG = np.random.default_rng(10)
FACTS = f"{SMALL} disjoint=0,1"
TIERS = ("best", "quick", "opposite")


def kernel(update, kind="int"):
    return f"""#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
        kernel void k(global int *keys, global {kind} *bins) {{
        int i = get_global_id(0), key = keys[i]; {update}; }}"""


def is_tallied(source, facts=FACTS):
    return "alloca [1024 x" in listing(source, f"{facts} local=64", options="-cl-std=CL3.0")[0]


@pytest.mark.parametrize(
    ("update", "kind", "function"),
    [
        ("atomic_add(bins + key, 2 * (i - 900)); atomic_sub(bins + key, i - 900)", "int", np.add),
        ("atom_add(bins + key, (long)i - 900)", "long", np.add),
        ("atomic_min(bins + key, i - 900)", "int", np.minimum),
        ("atomic_and(bins + key, i - 900)", "int", np.bitwise_and),
    ],
)
def test_more_bins_than_slots(update, kind, function):
    source = kernel(update, kind)
    assert is_tallied(source)
    keys = RNG.integers(0, 3000, 8192).astype(np.int32)
    bins = RNG.integers(0, 5000, 3000).astype(np.int32 if kind == "int" else np.int64)
    _, result = agree(source, (8192,), (64,), [keys, bins], FACTS, TIERS)
    function.at(bins, keys, (np.arange(8192) - 900).astype(bins.dtype))
    assert (result == bins).all()


def test_counters_at_fixed_places_that_share_a_slot():
    source = kernel("if (key) atomic_inc(bins + 1); else atomic_dec(bins + 17)")
    keys = RNG.integers(0, 2, 640).astype(np.int32)
    _, bins = agree(source, (640,), (64,), [keys, np.zeros(18, np.int32)], FACTS, TIERS)
    assert list(bins) == [0, keys.sum(), *[0] * 15, keys.sum() - 640]


@pytest.mark.parametrize(
    "update",
    [
        "keys[i] = atomic_inc(bins + key)",
        "atomic_inc(bins + key); keys[i] = bins[key]",
        "atomic_inc(bins + key); atomic_max(bins + key, 7)",
        "atomic_inc(bins + key); while (*(volatile global int *)keys) ;",
        "atomic_inc(bins + key); mem_fence(CLK_GLOBAL_MEM_FENCE); atomic_inc(keys)",
        "atomic_fetch_add((global atomic_int *)bins + key, 1)",
        "atomic_xchg(bins + key, i)",
        "atomic_inc(bins + key); keys[i] = *(key & 1 ? bins : keys)",
    ],
)
def test_updates_that_can_be_seen_happen_at_once(update):
    assert not is_tallied(kernel(update))


def test_buffer_that_may_have_another_name_is_updated_at_once():
    assert not is_tallied(kernel("atomic_inc(bins + key)"), SMALL)
