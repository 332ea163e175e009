"""Sorting against NumPy's stable sort, bit for bit."""

import operator

import numpy as np
import pytest
from algorithm_cases import LENGTHS, any_bits, assert_same, lengths, quickly, seeds
from hypothesis import given

import manylane as ml
from manylane import algorithms as alg


@quickly
@given(lengths, seeds)
def test_sort_is_numpys(every_form, length, seed):
    values = any_bits(np.random.default_rng(seed), length, np.int32) >> seed % 32
    assert_same(alg.sort(values), np.sort(values))


def test_floats_sort_stably_with_their_values(every_form, random):
    for length in LENGTHS:
        keys, values = any_bits(random, length, np.float32), any_bits(random, length, np.int32)
        order = np.argsort(keys, kind="stable")
        expected = keys[order], values[order]
        alg.sort_by_key(keys, values, out=(keys, values))
        assert_same(keys, expected[0])
        assert_same(values, expected[1])


@pytest.mark.parametrize("dtype", ["?", "i1", "f2", "u8", "f8"])
def test_every_width_sorts_in_place(random, dtype):
    values = any_bits(random, 20011, dtype)
    on_device = ml.to_device(values)
    alg.sort(on_device, out=on_device)
    assert_same(on_device.get(), np.sort(values, kind="stable"))


def test_crowded_keys_with_outliers(random):
    values = random.integers(0, 5000, 400_000, np.int32)
    values[::3], values[:2] = 77, (-(2**31), 2**31 - 1)
    assert_same(alg.sort(values), np.sort(values))


def test_reverse_keeps_equal_keys_in_order(random):
    values = random.integers(-9, 9, 5000, np.int32)
    expected = np.argsort(-values, kind="stable")
    assert_same(alg.argsort(values, reverse=True), expected)
    assert_same(alg.argsort(values, less=lambda a, b: a < b, reverse=True), expected)


def test_key_and_comparator_are_stable(random):
    values = random.integers(0, 1000, 9001, np.int32)
    expected = values[np.argsort(values % 10, kind="stable")]
    assert_same(alg.sort(values, key=lambda v: v % 10), expected)
    assert_same(alg.sort(values, less="a % 10 < b % 10"), expected)


def test_records_sort_by_their_fields_or_a_key(random):
    records = np.zeros(3001, [("group", "i2"), ("score", "f8")])
    records["group"], records["score"] = random.integers(0, 5, 3001), any_bits(random, 3001, "f8")
    assert_same(alg.sort(records), records[np.lexsort((records["score"], records["group"]))])
    expected = records[np.argsort(records["group"], kind="stable")]
    assert_same(alg.sort(records, key=lambda r: r["group"], out=records), expected)


def test_complex_numbers_sort_as_in_numpy(random):
    values = random.choice(np.array([0, 1, 2, np.nan], np.float32), 400).view(np.complex64)
    assert_same(alg.sort(values), np.sort(values, kind="stable"))


def test_strided_input_and_output(random):
    table = any_bits(random, 3000, np.int32).reshape(-1, 3)
    expected = table.copy()
    expected[::-1, 2] = np.sort(table[:, 0])
    alg.sort(table[:, 0], out=table[::-1, 2])
    assert_same(table, expected)


def test_inconsistent_comparator_stays_inside_the_array(random):
    values = random.integers(1, 1000, 5001, np.int32)
    assert np.isin(alg.sort(values, less=lambda a, b: (a ^ b) & 1), values).all()


@pytest.mark.parametrize("side", ["left", "right"])
def test_searchsorted_is_numpys(random, side):
    haystack, needles = np.sort(any_bits(random, 999, "f4")), any_bits(random, 300, "f4")
    assert_same(alg.searchsorted(haystack, needles, side), np.searchsorted(haystack, needles, side))


def test_searchsorted_does_not_round_lazy_python_numbers():
    singles, doubles = np.float32([0.1, 2**24]), np.array([0.1, 2**24 + 1])
    lazy = alg.mapped(doubles, float)
    assert alg.searchsorted(singles, lazy, "right").tolist() == [0, 2]
    assert alg.searchsorted(lazy, singles).tolist() == [1, 1]
    assert alg.searchsorted(singles, alg.mapped(doubles, int)).tolist() == [0, 2]


@pytest.mark.slow
def test_sort_beyond_32_bits():
    length = 2**31 + 256
    values = alg.copy(alg.counting(length, dtype=np.uint8), out=ml.empty(length, np.uint8))
    result = alg.sort(values)
    assert result[:: length // 256].get().tolist() == list(range(256))
    assert alg.count_if(alg.zipped(result[:-1], result[1:]), lambda p: p[0] != p[1]) == 255


def clusters(random, length):
    """Keys that agree in more and more of their top bits, so that buckets split again and again."""
    return random.integers(0, 2**63, length) >> random.integers(0, 8, length) * 9


def crowd_with_outliers(random, length):
    keys = random.integers(-3, 3, length)
    keys[random.integers(0, length, 20)] = random.integers(-(2**63), 2**63, 20)
    return keys


SPREADS = {
    "any": lambda random, length: any_bits(random, length, np.int64),
    "clusters": clusters,
    "crowd": crowd_with_outliers,
    "narrow": lambda random, length: random.integers(-500, 500, length),
    "greatest": lambda random, length: 2**63 - 1 - random.integers(0, 2, length),
    "equal": lambda _, length: np.full(length, 7),
    "descending": lambda _, length: np.arange(length)[::-1] * 3,
}


@pytest.mark.parametrize("spread", SPREADS)
def test_many_keys_of_any_spread_sort_stably(random, spread):
    for length in 100_003, 600_011:
        keys = SPREADS[spread](random, length)
        assert_same(alg.sort(keys), np.sort(keys))
        assert_same(alg.argsort(keys), np.argsort(keys, kind="stable"))


@pytest.mark.parametrize("dtype", ["i1", "f2", "i4", "f4"])
def test_many_narrow_keys_sort_into_any_alignment(random, dtype):
    keys = any_bits(random, 2**22 + 1 if dtype == "i4" else 300_001, dtype)
    space = np.zeros(len(keys) + 8, dtype)
    alg.sort(keys, out=space[3:-5])
    assert_same(space, np.pad(np.sort(keys, kind="stable" if "f" in dtype else None), (3, 5)))


@pytest.mark.parametrize("place", [np.array, ml.to_device])
def test_one_needle_has_one_position(place):
    haystack = np.float32([0, 0.1, 0.1, 1])
    for needle in 0.1, np.float32(0.1), 7:
        found = alg.searchsorted(place(haystack), needle, "right")
        assert_same(found, np.searchsorted(haystack, needle, "right"))


@pytest.mark.parametrize("place", [np.array, ml.to_device])
def test_sorted_keys_and_values_may_interleave_but_not_overlap(place):
    space = place(np.zeros(6, np.int64))
    with pytest.raises(ValueError, match="do not overlap"):
        alg.sort_by_key([3, 1, 2], [4, 5, 6], out=(space[:3], space[2:5]))
    assert not np.asarray(space).any()
    alg.sort_by_key([3, 1, 2], [4, 5, 6], out=(space[::2], space[1::2]))
    assert list(space) == [1, 5, 2, 6, 3, 4]


@pytest.mark.parametrize("dtype", ["u2", "i4", "f4", "i8"])
@pytest.mark.parametrize("crowd", [1, 8, 15, 22, 200])
def test_even_keys_with_a_crowd_among_them(random, dtype, crowd):
    """On the CPU, a crowd fills one pile: within its network, beyond that, or past its end."""
    for length in 256, 2999, 1 << 15:
        keys = (np.arange(length) * (60_000 // length) + 1024).astype(dtype)
        if dtype == "i8":  # Their tickets cannot tell such neighbours apart.
            keys = keys << 45 | random.integers(0, 4, length)
        keys[-crowd:] = keys[length // 3] ^ random.integers(0, 2, crowd) if dtype != "f4" else 1100
        random.shuffle(keys)
        assert_same(alg.sort(keys), np.sort(keys))
        assert_same(alg.argsort(keys), np.argsort(keys, kind="stable"))


@pytest.mark.parametrize("less", [lambda a, b: a - b, lambda a, b: -1 if a < b else int(a > b)])
def test_three_way_comparator_is_refused(less):
    for values in [2, 1], [0.5]:
        for algorithm in (
            alg.sort,
            alg.min_element,
            lambda x, less: alg.searchsorted(x, x, less=less),
        ):
            with pytest.raises(TypeError, match="three-way"):
                algorithm(values, less=less)


@pytest.mark.parametrize("less", [lambda a, b: 1 if a < b else 0, lambda a, b: int(a < b)])
def test_comparator_may_give_one_or_zero(less):
    assert alg.sort([2, 3, 1], less=less).tolist() == [1, 2, 3]


def test_positions_go_to_any_integers_that_hold_them():
    values = np.arange(256)[::-1]
    assert_same(alg.argsort(values, out=np.zeros(256, np.uint8)), values.astype(np.uint8))
    with pytest.raises(TypeError, match="int8, which cannot hold 255"):
        alg.argsort(values, out=np.zeros(256, np.int8))


def test_key_may_be_an_itemgetter():
    rows = [(2, 0.5), (1, 1.5), (1, 0.5)]
    records = np.array(rows, "i4,f8")
    for places in [(0,)] * 3 + [(1,)] * 3 + [(1, 0)]:
        expected = sorted(rows, key=operator.itemgetter(*places))
        assert alg.sort(records, key=operator.itemgetter(*places)).tolist() == expected
    assert alg.argsort(records, key=operator.itemgetter("f1")).tolist() == [0, 2, 1]


def test_comparator_without_a_result_is_refused():
    with pytest.raises(TypeError, match="true or false, not None"):
        alg.sort([2, 1], less=lambda a, b: None)
