"""Element-wise algorithms, and what all algorithms share: inputs, operators and errors."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest
from algorithm_cases import AFFINE, LENGTHS, affine_maps, assert_same, composed_so_far

import manylane as ml
from manylane import algorithms as alg

SQUARES = np.arange(10) ** 2


def square_of(digit):
    return SQUARES[digit]


@pytest.mark.parametrize(("place", "dtype"), [(np.array, None), (ml.to_device, np.int64)])
def test_out_may_be_an_array_that_only_a_helper_reads(place, dtype, monkeypatch):
    monkeypatch.setitem(globals(), "SQUARES", squares := place(np.arange(5000) ** 2))
    alg.transform(alg.counting(5000), lambda n: square_of(4999 - n), out=squares, dtype=dtype)
    assert_same(squares, np.arange(5000)[::-1] ** 2)


def test_host_and_device_arrays_may_view_the_same_memory(on_device):
    if on_device.kind != "cpu":
        pytest.skip("only a CPU shares the host's memory")
    host, array, backwards = np.arange(5000), ml.to_device(np.arange(5000)), np.arange(5000)[::-1]
    assert_same(alg.copy(host[::-1], out=ml.asarray(host)), backwards)
    assert_same(alg.copy(np.from_dlpack(array)[::-1], out=array), backwards)


def test_writing_some_fields_leaves_the_others():
    table = np.array([(3, 1), (9, 2), (2, 3)], [("x", "i4"), ("y", "i4")])
    alg.sort(table[["x"]], out=table[["x"]])
    assert table.tolist() == [(2, 1), (3, 2), (9, 3)]
    alg.fill(table[["x"]], (7,))
    assert table.tolist() == [(7, 1), (7, 2), (7, 3)]


def test_transform_gives_numpys_bits(every_form, random):
    for length in LENGTHS:
        x, y = random.random((2, length), np.float32)
        assert_same(alg.transform(x, y, lambda a, b: a * a + 0.1 * b), x * x + 0.1 * y)


def test_results_stay_where_the_inputs_are():
    values = np.arange(12).reshape(3, 4)
    assert_same(alg.transform(values.tolist(), np.negative), -values)
    result = alg.transform(ml.to_device(values).T[::-1], np.negative)
    assert isinstance(result, ml.DeviceArray)
    assert_same(result.get(), -values.T[::-1])


def test_dlpack_tensors_are_inputs_and_outputs():
    class Tensor:
        def __init__(self, array):
            self.array = array

        def __dlpack__(self, **options):
            return self.array.__dlpack__(**options)

        def __dlpack_device__(self):
            return self.array.__dlpack_device__()

    out = np.zeros(5, np.int64)
    alg.copy(Tensor(np.arange(10)[::2]), out=Tensor(out))
    assert out.tolist() == [0, 2, 4, 6, 8]


def test_awkward_layouts_are_read_and_written(random):
    values = random.integers(-99, 99, 70001, np.int32)
    misaligned = np.frombuffer(b"\0" + values.tobytes(), np.int32, offset=1)
    for given in misaligned, np.broadcast_to(values[0], 70001), values[::-2]:
        out = np.zeros((len(given), 2), np.int32)[::-1, 1]
        assert_same(alg.inclusive_scan(given, out=out), np.cumsum(given, dtype=np.int32))
        assert_same(alg.reduce(given), given.sum())


def test_other_lengths_do_not_compile_again(on_device):
    def run(length):
        values = np.ones(length, np.int64)
        assert alg.reduce(values) == alg.inclusive_scan(values)[-1] == length

    run(70001)
    programs = on_device.build.cache_info().misses
    for length in 1, 99, 3_000_000:
        run(length)
    assert on_device.build.cache_info().misses == programs


@pytest.mark.slow
def test_arrays_beyond_32_bits():
    length = 2**31 + 7
    values = alg.transform(
        alg.counting(length), lambda n: np.uint8(n >= 2**31 + 4), out=ml.empty(length, np.uint8)
    )
    assert (alg.reduce(values), alg.max_element(values)) == (3, 2**31 + 4)
    kept = alg.copy_if(alg.counting(length), bool, stencil=values)
    assert kept.get().tolist() == list(range(2**31 + 4, length))
    assert alg.gather(values, [2**31 + 3, -1]).get().tolist() == [0, 1]


def test_overlapping_output_sees_the_old_input():
    values = np.arange(50000)
    alg.copy(values[:-1], out=values[1:])
    assert_same(values[1:], np.arange(49999))
    alg.transform(alg.counting(50000), lambda i: values[49999 - i], out=values)
    assert_same(values[:-1], np.arange(49999)[::-1])


def test_lazy_inputs_compose():
    pairs = alg.zipped(alg.counting(10, 0, -2), alg.mapped([1, 2, 3, 4, 5], square_of))
    assert alg.transform(pairs, lambda p: p[0] + p[1]).tolist() == [11, 12, 15, 20, 27]


def test_tuples_become_records():
    class Polar(NamedTuple):
        radius: float
        is_upper: bool

    result = alg.transform([3 + 4j, -2j], lambda z: Polar(abs(z), z.imag > 0))
    assert result.dtype.names == Polar._fields
    assert result.tolist() == [(5, True), (2, False)]


def test_changed_numbers_do_not_compile_again(on_device):
    @dataclass
    class Scale:
        factor: float

        def __call__(self, value):
            return self.factor * value

    def run(number):
        values = np.ones(3)
        operators = Scale(number), lambda v: v * number, alg.Snippet("a * k", k=number)
        return [alg.transform(values, each)[0] for each in operators]

    assert run(2.0) == [2, 2, 2]
    programs = on_device.build.cache_info().misses
    assert run(3.5) == [3.5, 3.5, 3.5]
    assert on_device.build.cache_info().misses == programs


def test_snippets_take_records_arrays_and_statements(random):
    maps = affine_maps(random, 100)
    compose = "b.shift += a.shift * b.scale; b.scale *= a.scale; return b;"
    assert alg.reduce(maps, compose) == composed_so_far(maps)[-1]
    halve = alg.Snippet("table[a] / 2.0f", np.float32, table=SQUARES)
    assert_same(alg.transform([3, 1], halve), np.float32([4.5, 0.5]))


def test_fill():
    records = np.zeros(6, AFFINE)
    alg.fill(records[::2], (1, 2))
    assert records.tolist() == [(1, 2), (0, 0)] * 3


def test_gather_and_scatter_are_numpys_indexing(random):
    values, indices = random.random(5000), random.permutation(5000) - 2500
    assert_same(alg.gather(values, indices), values[indices])
    expected = values.copy()
    expected[indices] = values
    assert_same(alg.scatter(values, indices, values), expected)


def test_scatter_of_one_value():
    assert alg.scatter(7, [0, -1], np.zeros(3, np.uint8)).tolist() == [7, 0, 7]


def test_exception_in_an_operator_reaches_the_caller():
    def root(value):
        if value < 0:
            raise ValueError(f"{value} is negative")
        return math.sqrt(value)

    assert alg.transform_reduce([4, 9], root) == 5
    with pytest.raises(ValueError, match="-3 is negative"):
        alg.transform_reduce([4, -3], root)


def test_untranslatable_operator_is_shown_with_its_line():
    with pytest.raises(
        ml.KernelError, match=r"(?s)test_algorithm_transforms.py.*\[a, b\]"
    ) as caught:
        alg.sort([2, 1], less=lambda a, b: [a, b])
    assert "manylane/algorithms" not in str(caught.value)


MISTAKES = [
    (
        TypeError,
        "must not write",
        lambda out: alg.count_if(out, lambda v: ml.atomic_add(out, 0, v)),
    ),
    (ValueError, "associative", lambda out: alg.inclusive_scan(out, np.subtract, out=out)),
    (TypeError, "cannot hold float64", lambda out: alg.transform([0.5] * 3, abs, out=out)),
    (ValueError, r"shape \(2,\)", lambda out: alg.inclusive_scan([1, 2], out=out)),
    (ValueError, "one shape", lambda out: alg.transform([1] * 3, [1], max, out=out)),
    (ValueError, "one axis", lambda out: alg.sort([[1, 2, 3]], out=out)),
    (TypeError, "dtype <U1", lambda out: alg.sort(["a", "b", "c"], out=out)),
    (TypeError, "must be an array", lambda out: alg.sort({1, 2, 3}, out=out)),
    (TypeError, "must be a function", lambda out: alg.transform(out, 3, out=out)),
    (TypeError, "argument: 'b'", lambda out: alg.transform(out, lambda a, b: a, out=out)),
    (TypeError, "returns None", lambda out: alg.transform(out, lambda a: None, out=out)),
    (TypeError, "must combine", lambda out: alg.inclusive_scan(out, lambda a, b: (a, b), out=out)),
    (ml.BuildError, "undeclared", lambda out: alg.transform(out, "a + missing", out=out)),
    (IndexError, "index 3 is out", lambda out: alg.scatter([1, 1], [0, 3], out)),
    (IndexError, "index -2 is out", lambda out: alg.gather([1], [0, -2, 0], out=out)),
    (TypeError, "must be integers", lambda out: alg.gather([1], [0.0] * 3, out=out)),
    (ValueError, "two different", lambda out: alg.sort_by_key([3, 2, 1], out, out=(out, out))),
    (TypeError, "'initial' must be", lambda out: alg.inclusive_scan(out, initial="a", out=out)),
    (OverflowError, "'value' must fit", lambda out: alg.fill(out, 2**70)),
    (ValueError, "read-only", lambda out: alg.fill(np.broadcast_to(out, 3), 1)),
]


@pytest.mark.parametrize(("error", "message", "mistake"), MISTAKES, ids=[n[1] for n in MISTAKES])
def test_mistakes_are_named_before_anything_is_written(error, message, mistake):
    out = np.full(3, 7)
    with pytest.raises(error, match=message):
        mistake(out)
    assert out.tolist() == [7, 7, 7]


def test_integers_that_are_sure_to_fit_go_to_an_unsigned_output():
    values, mask = np.float32([0.2, 0.9]), np.zeros(2, np.uint8)
    assert alg.transform(values, lambda v: 255 if v > 0.5 else 0, out=mask).tolist() == [0, 255]
    assert alg.count_if(values, lambda v: v > 0.5, out=np.zeros((), np.uint32)) == 1
    with pytest.raises(TypeError, match="cannot hold"):
        alg.transform(values, lambda v: -1 if v > 0.5 else 0, out=mask)


def test_inputs_may_have_the_other_byte_order():
    swapped = np.arange(4, dtype=np.dtype(np.int32).newbyteorder())
    for _ in range(4):  # The later calls would be replayed.
        swapped += 1
        assert alg.transform(swapped, lambda v: v * 2).tolist() == (swapped * 2).tolist()
    records = np.array([(2, 1.5), (1, 2.5)], ">i2,<f8")
    assert alg.sort(records).tolist() == [(1, 2.5), (2, 1.5)]


def test_numpy_takes_a_lazy_input():
    assert np.asarray(alg.mapped(alg.counting(3), lambda n: n * n)).tolist() == [0, 1, 4]


def test_snippet_returns_the_dtype_of_the_transform():
    assert alg.transform(np.int32([1, 4]), "a * 0.5f", dtype=np.float32).tolist() == [0.5, 2]
    assert alg.transform(np.int8([100]), alg.Snippet("a * k", k=3), dtype=np.int32)[0] == 300
