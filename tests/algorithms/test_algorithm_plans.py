"""Repeated calls, which replay a recorded plan, must follow every change in their arguments."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from algorithm_cases import affine_maps, assert_same, composed_so_far, then

import manylane as ml
from manylane import algorithms as alg
from manylane.algorithms.engine import call

# The first call is noted, the second recorded, and later ones replayed.
ROUNDS = range(4)
OFFSET = 0


def shifted(value):
    return value + OFFSET


@pytest.fixture(params=[np.array, ml.to_device], ids=["host", "device"])
def place(request):
    return request.param


def test_repeated_calls_follow_their_data_without_being_worked_out(
    on_device, place, random, monkeypatch
):
    results, expected = [], []
    for turn in ROUNDS:
        if turn == 2 and (on_device.kind == "cpu" or place is ml.to_device):
            monkeypatch.setattr(call.Call, "__init__", None)
        values, limit = random.integers(-99, 99, 70001, np.int32), random.random()
        x, out = place(values), place(np.empty_like(values))
        assert alg.inclusive_scan(x, out=out) is out
        results += out, alg.transform(x, lambda v, k=limit: v > k), alg.reduce(x)
        results += alg.count_if(x, alg.Snippet("a > k", k=turn + 10)), alg.min_element(x)
        expected += values.cumsum(dtype=np.int32), values > limit, values.sum()
        expected += int((values > turn + 10).sum()), int(values.argmin())
        assert alg.fill(x, 3) is x
        assert (np.asarray(x) == 3).all()
    for found, wanted in zip(results, expected, strict=True):
        assert_same(found, wanted)


def test_operators_may_differ_only_in_their_annotations(place):
    x = place(np.array([2.5]))
    for kind in (float, int):

        @ml.function
        def convert(value: kind):
            return value

        for _ in ROUNDS:
            assert np.asarray(alg.transform(x, convert))[0] == kind(2.5)


def test_captured_numbers_may_start_equal_and_change_their_kind(place):
    x = place(np.arange(5))
    for a, b in [(5, 5)] * 3 + [(5, 6), (7, 8), (9, 1), (2, 2), (-1, 2), (2**40, 2), (0.5, 2)]:
        found = alg.transform(x, lambda v, a=a, b=b: a * v + b)
        assert_same(found, a * np.arange(5) + b)


def test_changed_constants_arrays_and_options_are_seen(place, monkeypatch):
    x = place(np.arange(5))
    for turn in range(8):
        monkeypatch.setitem(globals(), "OFFSET", turn // 4)
        table = place(np.arange(6) * turn)
        found = alg.transform(x, lambda v, table=table: table[shifted(v)])
        assert_same(found, (np.arange(5) + OFFSET) * turn)
    for initial in [1] * 3 + [2, 2.0, True]:
        assert_same(alg.reduce(x, initial=initial), np.int64(10) + initial)
    for zero in [0.0] * 3 + [-0.0]:
        assert_same(alg.fill(place(np.ones(2)), zero), np.full(2, zero))


def test_views_and_overlaps_are_told_apart(place):
    everything, rest, most = slice(None), slice(1, None), slice(-1)
    cases = [(everything, everything), (most, rest), (rest, most), (most, most)]
    cases += [(slice(None, None, -1), everything), (slice(0, None, 2), slice(1, None, 2))]
    for source, target in cases:
        for turn in range(8):
            expected = np.arange(3000) + turn
            x = place(expected)
            out = place(expected) if turn < 4 else x
            expected[target] = -expected[source]
            alg.transform(x[source], np.negative, out=out[target])
            assert_same(out, expected)


def test_repeated_sorts_give_fresh_results(every_form, place, random):
    inputs = [random.integers(-999, 999, (2, 5000), np.int32) for _ in ROUNDS]
    results = [alg.sort_by_key(place(keys), place(values)) for keys, values in inputs]
    for (keys, values), found in zip(inputs, results, strict=True):
        pair = place(keys), place(values)
        for result in found, alg.sort_by_key(*pair, out=pair):
            assert_same(result[0], np.sort(keys))
            assert_same(result[1], values[np.argsort(keys, kind="stable")])


def test_fetched_records_are_not_shared(random):
    inputs = [affine_maps(random, 100) for _ in ROUNDS]
    totals = [alg.reduce(each, then) for each in inputs]
    assert totals == [composed_so_far(each)[-1] for each in inputs]


def test_replayed_call_still_raises(place):
    def checked(value):
        if value < 0:
            raise ValueError("negative")
        return value

    for _ in ROUNDS:
        assert alg.transform_reduce(place([1, 2]), checked) == 3
    with pytest.raises(ValueError, match="negative"):
        alg.transform_reduce(place([1, -2]), checked)
    out = np.zeros(2, int)
    for _ in ROUNDS:
        alg.copy(place([1, 2]), out=out)
    out.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        alg.copy(place([3, 4]), out=out)


def test_plans_keep_no_array_alive(place):
    references = []
    for _ in ROUNDS:
        x = place(np.ones(100_000))
        references += weakref.ref(x), weakref.ref(alg.inclusive_scan(x))
    del x
    gc.collect()
    assert not any(reference() is not None for reference in references)


def test_resized_vector_is_followed():
    vector = alg.DeviceVector([1, 2, 3])
    for turn in range(8):
        vector.resize(3 + turn // 4, 10)
        vector.reserve(10 * turn)
        assert alg.reduce(vector) == 6 + 10 * (turn // 4)


def test_threads_do_not_disturb_each_other(on_device, place):
    def work(number):
        with on_device:
            x = place(np.full(70001, number))
            return {alg.transform_reduce(x, lambda v: v * number) for _ in range(50)}

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(8))) == [{70001 * n * n} for n in range(8)]


def test_values_that_are_given_in_arrays_are_read_each_time(place):
    x, total, value = place(np.arange(4)), place(np.array(0)), place(np.array(0))
    rows, row = place(np.zeros(2, [("at", "i8", 2)])), np.zeros(2, np.int64)
    for turn in ROUNDS:
        value[...] = row[...] = turn
        assert int(alg.reduce(x, initial=total, out=total)) == 6 * (turn + 1)
        assert_same(alg.inclusive_scan(x, initial=value), np.arange(4).cumsum() + turn)
        assert (np.asarray(alg.fill(rows, (row,)))["at"] == turn).all()
