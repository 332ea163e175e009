"""Scans, and the algorithms that are built on them, against NumPy's."""

import numpy as np
import pytest
from algorithm_cases import (
    LENGTHS,
    PARTICLE,
    affine_maps,
    any_bits,
    assert_same,
    composed_so_far,
    lengths,
    quickly,
    seeds,
    then,
)
from hypothesis import given

import manylane as ml
from manylane import algorithms as alg


@quickly
@given(lengths, seeds)
def test_inclusive_sum_is_numpys(every_form, length, seed):
    values = any_bits(np.random.default_rng(seed), length, np.int32)
    assert_same(alg.inclusive_scan(values), np.cumsum(values, dtype=np.int32))


def test_exclusive_scan_keeps_the_order_in_place(every_form, random):
    maps = affine_maps(random, max(LENGTHS) + 1)
    expected = composed_so_far(maps)
    for length in LENGTHS:
        values = maps[1 : length + 1].copy()
        assert alg.exclusive_scan(values, then, maps[0], out=values) is values
        assert_same(values, expected[:length])


def test_float_scan_is_accurate_and_repeatable(on_device, random):
    values = random.random(1_000_003, np.float32)
    with alg.form("gpu"):
        first, *others = (alg.inclusive_scan(values) for _ in range(4))
    np.testing.assert_allclose(first, np.cumsum(values, dtype=np.float64), rtol=5e-6)
    for other in others:
        assert_same(other, first)


@pytest.mark.parametrize("dtype", ["i1", "f4", "i8"])
def test_long_scans_reach_outputs_at_any_alignment(random, dtype):
    # These outputs overflow the cache, and so are stored around it.
    values = random.integers(-1, 2, (20 << 20) // np.dtype(dtype).itemsize + 3, "i1").astype(dtype)
    expected = np.cumsum(values, dtype=dtype) + 5
    for start in 0, 1, 12:
        space = np.zeros(len(values) + 16, dtype)
        out = space[start : start + len(values)]
        assert_same(alg.inclusive_scan(values, initial=5, out=out), expected)
        assert_same(alg.exclusive_scan(values, initial=5, out=out)[1:], expected[:-1])
        assert out[0] == 5
        assert not space[:start].any()
        assert not space[start + len(values) :].any()


def test_scan_of_numbers_keeps_the_order(random):
    values = random.integers(0, 1000, 150_001, np.int32) * (random.random(150_001) < 0.001)
    values = values.astype(np.int32)
    expected = values[np.maximum.accumulate(np.arange(len(values)) * (values != 0))]
    backwards = values[::-1].copy()[::-1]
    assert_same(alg.inclusive_scan(backwards, lambda a, b: b or a), expected)
    assert_same(alg.inclusive_scan(values, lambda a, b: b or a, out=values), expected)


def test_scan_has_the_same_bits_when_a_thread_is_held_up(random):
    def slowly(value, rounds):
        for _ in range(rounds):
            value = np.sqrt(value * value)
        return value

    values, rounds = random.integers(1, 2**11, 200_000) / np.float32(1024), np.zeros(200_000, "i4")
    values = values.astype(np.float32)
    expected = alg.inclusive_scan(alg.mapped(values, rounds, slowly))
    np.testing.assert_allclose(expected, np.cumsum(values, dtype=np.float64), rtol=5e-6)
    rounds[16_000::70_000] = 200_000
    assert_same(alg.inclusive_scan(alg.mapped(values, rounds, slowly)), expected)


def test_booleans_are_counted():
    assert_same(alg.exclusive_scan([True, False, True, True]), np.array([0, 1, 1, 2]))


def test_wider_output_gets_wider_totals():
    out = np.empty(3, np.int64)
    assert alg.inclusive_scan(np.full(3, 100, np.int8), out=out).tolist() == [100, 200, 300]


def test_exclusive_scan_needs_an_identity():
    with pytest.raises(ValueError, match="needs 'initial'"):
        alg.exclusive_scan([1, 2], max)


def runs(random, length):
    """Return keys whose runs range from one element to several tiles, and where each starts."""
    chance = np.where(np.arange(length) < length // 2, 0.3, 0.0001)
    keys = np.cumsum(random.random(length) < chance, dtype=np.int32) % 5
    return keys, np.flatnonzero(np.diff(keys, prepend=-1))


def test_reduce_by_key_is_numpys_reduceat(every_form, random):
    for length in LENGTHS:
        keys, starts = runs(random, length)
        values = any_bits(random, length, np.int16)
        firsts, totals = alg.reduce_by_key(keys, values)
        assert_same(firsts, keys[starts])
        assert_same(totals, np.add.reduceat(values, starts))


@pytest.mark.parametrize("exclusive", [False, True])
def test_segments_are_scanned_apart(random, exclusive):
    keys, starts = runs(random, 40001)
    maps = affine_maps(random, 40001)
    first = maps[: int(exclusive)]
    parts = (np.concatenate([first, part]) for part in np.split(maps, starts[1:]))
    expected = [composed_so_far(part)[: len(part) - exclusive] for part in parts]
    found = alg.segmented_scan(keys, maps, then, *first, exclusive=exclusive)
    assert_same(found, np.concatenate(expected))


@quickly
@given(lengths, seeds)
def test_copy_if_is_a_mask(length, seed):
    values, limit = np.random.default_rng(seed).random(length), seed % 11 / 10
    assert_same(alg.copy_if(values, lambda v: v > limit), values[values > limit])


def test_copy_if_moves_records_by_a_stencil(random):
    particles, stencil = any_bits(random, 999, PARTICLE), random.integers(0, 3, 999)
    kept = alg.copy_if(ml.to_device(particles), bool, stencil=stencil)
    assert isinstance(kept, ml.DeviceArray)
    assert_same(kept.get(), particles[stencil != 0])


def test_unique_of_sorted_input_is_numpys(random):
    values = np.sort(any_bits(random, 30000, np.float16).astype(np.float32))
    np.testing.assert_array_equal(alg.unique(values), np.unique(values))
    assert alg.unique([1, 3, 2, 4, 5], equal="a % 2 == b % 2").tolist() == [1, 2, 5]


@pytest.mark.slow
def test_scan_beyond_32_bits():
    values = ml.full(2**31 + 5, 1, np.uint8)
    alg.inclusive_scan(values, out=values)
    assert values[-7:].get().tolist() == [255, 0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("values", "op", "dtype", "expected"),
    [
        ([2, 0, 2], np.logical_or, "i4", [1, 1, 1]),
        ([0.5, 0, 2], np.logical_and, "f4", [1, 0, 0]),
        ([2, 400], min, "i1", [2, 2]),
        ([2, 400], lambda a, b: a if a < b else b, "i1", [2, 2]),
        ([2.0**24 + 1, -(2.0**24)], None, "f4", [2**24, 1]),
        ([True, False, True], None, "u4", [1, 1, 2]),
    ],
)
def test_output_does_not_spoil_the_elements(values, op, dtype, expected):
    assert alg.inclusive_scan(values, op, out=np.zeros(len(values), dtype)).tolist() == expected


def test_logical_scan_in_a_numeric_dtype():
    assert_same(alg.inclusive_scan([2, 0], np.logical_or, dtype="i4"), np.int32([1, 1]))


def test_records_are_scanned_into_other_records():
    pairs = np.array([(100, 1), (100, 2)], "i1,f8")
    out = np.zeros(2, "i4,f8")
    alg.inclusive_scan(pairs, lambda a, b: (a[0] + b[0], a[1] + b[1]), out=out)
    assert out.tolist() == [(100, 1), (200, 3)]
    out = np.zeros(2, "i1,f4")
    alg.inclusive_scan(pairs, lambda a, b: (b[0], a[1] + b[1]), out=out)
    assert out.tolist() == [(100, 1), (100, 3)]


def higher(a, b):
    return b if b["score"] > a["score"] else a


def test_operator_may_return_one_of_its_records(every_form, random):
    records = np.zeros(20011, [("score", "i4"), ("place", "i8")])
    records["place"] = np.arange(len(records))
    records["score"] = records["place"] + random.integers(0, 500, len(records))
    best = np.maximum.accumulate(records["score"])
    expected = records[np.searchsorted(best, best)]
    assert alg.reduce(records, higher) == expected[-1]
    assert_same(alg.inclusive_scan(records, higher), expected)
    assert_same(alg.reduce_by_key(np.zeros(len(records)), records, higher)[1], expected[-1:])


def test_vectors_are_scanned(every_form, random):
    table = random.integers(0, 9, (9001, 4), np.int32)
    totals = alg.inclusive_scan(table.view(ml.int4)[:, 0])
    assert_same(totals.view(np.int32).reshape(-1, 4), table.cumsum(0, np.int32))
