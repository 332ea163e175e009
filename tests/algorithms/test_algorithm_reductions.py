"""Reductions, counts, extremes and histograms against NumPy's."""

import math
import operator

import numpy as np
import pytest
from algorithm_cases import (
    LENGTHS,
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
def test_sum_of_integers_is_numpys(every_form, length, seed):
    values = any_bits(np.random.default_rng(seed), length, np.int32)
    assert_same(alg.reduce(values), values.sum())


def test_reduction_keeps_the_order(every_form, random):
    maps = affine_maps(random, max(LENGTHS))
    expected = composed_so_far(maps)
    for length in LENGTHS[1:]:
        assert alg.reduce(maps[:length], then) == expected[length - 1]


def test_float_sum_is_accurate_and_repeatable(random):
    values = ml.to_device(random.random(3_000_001, np.float32))
    total = alg.reduce(values)
    assert total.dtype == np.float32
    assert abs(float(total) / math.fsum(values.get().tolist()) - 1) < 2 * np.finfo(np.float32).eps
    assert {alg.reduce(values) for _ in range(5)} == {total}


@pytest.mark.parametrize("length", [1000, 2**20 + 77, 2**24])
def test_sum_of_equal_floats_is_as_accurate_as_numpys(length):
    values = np.full(length, 0.1, np.float32)
    exact = float(values[0]) * length
    assert abs(float(alg.reduce(values)) - exact) <= max(
        abs(float(values.sum()) - exact), 2 * float(np.spacing(np.float32(exact)))
    )


def test_halves_are_summed_in_single_precision():
    assert_same(alg.reduce(np.full(40000, 0.5, np.float16)), np.float16(20000))


def test_logical_reduction_gives_a_boolean():
    assert_same(alg.reduce([0.0, 0.5], np.logical_or), np.True_)
    assert_same(alg.reduce([0.0, 0.0], np.logical_or, 0), np.False_)


def test_initial_comes_first_and_can_widen():
    assert alg.reduce([1, 2, 3], lambda a, b: a, 7) == 7
    for half in 0.5, np.array(0.5), ml.full((), 0.5):
        assert_same(alg.reduce([1, 2, 3], initial=half), np.float64(6.5))


def test_empty_input_gives_the_identity_or_initial():
    nothing = np.empty(0, np.float32)
    assert_same(alg.reduce(nothing), np.float32(0))
    assert_same(alg.reduce(nothing, operator.mul), np.float32(1))
    assert_same(alg.reduce(nothing, max, -1), np.float32(-1))
    with pytest.raises(ValueError, match="no identity"):
        alg.reduce(nothing, max)


def test_maximum_propagates_nan(random):
    values = random.random(1000)
    assert alg.reduce(values, max) == values.max()
    values[123] = np.nan
    assert np.isnan(alg.reduce(values, max))


def test_transform_reduce_takes_several_inputs(random):
    x, y = random.integers(-99, 99, (2, 30, 41))
    assert alg.transform_reduce((x.T, y.T), lambda a, b: a * b) == (x * y).sum()


def test_result_can_stay_on_the_device():
    total = ml.zeros((), np.int64)
    assert alg.reduce(ml.to_device(np.arange(100)), out=total) is total
    assert total.get() == 4950


def test_counts(random):
    values = random.integers(0, 9, 20001, np.int8)
    assert alg.count(values, 3) == (values == 3).sum()
    assert alg.count(values, 1000) == alg.count(values[:0], 3) == 0
    assert alg.count_if(values, lambda v: v & 6) == np.count_nonzero(values & 6)
    assert alg.count(alg.zipped(values, values), (3, 3)) == (values == 3).sum()


@quickly
@given(lengths, seeds)
def test_extremes_are_numpys(length, seed):
    values = np.random.default_rng(seed).integers(-50, 50, length + 1).astype(np.float32)
    values[seed % 7 :: 1000] = np.nan if seed % 2 else 0
    assert alg.min_element(values) == values.argmin()
    assert alg.max_element(values) == values.argmax()


def test_extremes_take_keys_and_comparators():
    values = [3, -7, 1, 7, -1]
    assert alg.max_element(values, key=abs) == 1
    assert alg.min_element(values, less=lambda a, b: a * a < b * b) == 2
    with pytest.raises(ValueError, match="empty"):
        alg.min_element([])


@pytest.mark.parametrize(
    ("bins", "span"), [(10, None), (7, (-1.1, 0.3)), (5000, (-2, 2)), ([-1, 0, 0, 0.1, 2], None)]
)
def test_histogram_is_numpys(random, bins, span):
    values = random.normal(size=70001).astype(np.float32)
    edges = np.histogram_bin_edges(values, bins, span)
    values[: len(edges)] = edges
    for found, expected in zip(
        alg.histogram(values, bins, span), np.histogram(values, bins, span), strict=True
    ):
        assert_same(found, expected)


def test_histogram_leaves_nan_out_of_a_given_range():
    values = np.array([0.5, np.nan, 1], np.float32)
    assert alg.histogram(values, 2, (0, 1))[0].tolist() == [0, 2]
    assert alg.histogram(values[:0], 2)[0].tolist() == [0, 0]
    with pytest.raises(ValueError, match="not finite"):
        alg.histogram(values)


def test_positions_beyond_32_bits():
    length = 2**31 + 3
    assert alg.count_if(alg.counting(length), lambda n: n >= 2**31 - 1) == 4


def test_the_first_complex_nan_is_both_extremes():
    values = np.array([1 + 1j, 0, complex(1, np.nan), 5, complex(np.nan, np.nan)])
    for part in (values, values[:2]):
        assert (alg.min_element(part), alg.max_element(part)) == (part.argmin(), part.argmax())


@pytest.mark.parametrize(
    ("values", "op", "dtype", "expected"),
    [
        (np.float32([2**24, 1]), None, "f8", 2**24 + 1),
        (np.float16([60000, 60001]), None, "f4", 120000),
        (np.full(3, 2**62), None, "f8", 3 * 2**62),
        (np.int8([100, 100]), lambda a, b: a + b, "i4", 200),
        (np.int32([2**24 + 1, -(2**24)]), None, "f4", 1),
        (np.float64([2**24 + 1, -(2**24)]), None, "f4", 1),
        ([2**24 + 1, -(2**24)], lambda a, b: a + b, "f4", 1),
        ([3, 4], operator.or_, "f8", 7),
        ([3, 5], lambda a, b: a ^ b, "f8", 6),
    ],
)
def test_total_has_the_wider_of_its_own_dtype_and_the_outputs(values, op, dtype, expected):
    assert alg.reduce(values, op, out=np.zeros((), dtype)) == expected


def merge_moments(a, b):
    count, gap = a[0] + b[0], b[1] - a[1]
    return count, a[1] + gap * b[0] / count, a[2] + b[2] + gap * gap * a[0] * b[0] / count


def test_fields_of_a_total_widen_to_hold_fractions(random):
    values = random.integers(0, 99, 5000)
    count, mean, squares = alg.transform_reduce(values, lambda v: (1, v, 0), merge_moments)
    assert (count, count.dtype) == (5000, np.int64)
    assert (mean, squares / count) == pytest.approx((values.mean(), values.var()))
    pairs = alg.zipped([1, 2], [3, 4])
    total = alg.reduce(pairs, lambda a, b: (a[0] + b[0], a[1] + b[1]), (0.5, 0))
    assert total.item() == (3.5, 7)


def test_count_looks_into_nested_fields():
    records = np.zeros(5, [("corner", "i4", (2,)), ("tag", [("low", "i2"), ("high", "i2")])])
    records["corner"][:2, 1], records["tag"]["high"][1:3] = 7, 9
    assert [alg.count(records, each) for each in records] == [1, 1, 1, 2, 2]
    assert alg.count(records, ((0, 7), (0, 9))) == 1
