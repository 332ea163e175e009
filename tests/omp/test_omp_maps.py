"""What a region can take to a device: objects, functions, elements and overlapping views."""

import collections
import dataclasses
import gc

import numpy as np
import pytest

import manylane as ml
from manylane.omp import jit, omp, omp_target_is_present
from manylane.omp.offload.mapping import table_of

pytestmark = pytest.mark.filterwarnings("error")

Pair = collections.namedtuple("Pair", "source target")


@dataclasses.dataclass
class Grid:
    values: np.ndarray
    sources: np.ndarray
    step: float

    def change(self, i):
        return self.step * self.sources[i]


def test_attributes_and_whole_objects_can_be_mapped(on_device):
    @jit
    def run(grid, pair):
        with omp("target data map(tofrom: grid.values[:3], pair) map(to: grid.sources)"):
            grid.sources[:] = pair.source[:] = 100
            with omp("target teams distribute parallel for nowait"):
                for i in range(3):
                    grid.values[i] += grid.change(i)
                    pair.target[i] = pair.source[i] + grid.step
            omp("taskwait")
            omp("target update from(grid.values[1:2])")
            seen = grid.values.sum()
        return seen

    grid, pair = Grid(np.ones(4), np.arange(4.0), 0.5), Pair(np.arange(3), np.zeros(3))
    assert run(grid, pair) == 4.5
    assert (grid.values.tolist(), pair.target.tolist()) == ([1, 1.5, 2, 1], [0.5, 1.5, 2.5])


def apply(function, a):
    with omp("target teams distribute parallel for"):
        for i in range(len(a)):
            a[i] = function(a[i])


def test_a_region_takes_functions_with_what_they_capture(on_device):
    @jit
    def run(a, table, given):
        with omp("target data map(tofrom: a) map(to: table)"):
            table[0] = 100
            for factor in range(2, 4):
                apply(lambda x: factor * x + table[0], a)  # noqa: B023
            apply(given, a)

    offset = 0.5
    run(a := np.arange(3.0), np.ones(1), lambda x: x + offset)
    assert a.tolist() == [4.5, 10.5, 16.5]


def test_a_function_sees_what_the_region_assigns(is_offloaded):
    @jit
    def run(a):
        scale = 1

        def scaled(x):
            return scale * x

        with omp("target"):
            scale = 3
            a[0] = scaled(a[0])

    run(a := np.ones(1))
    assert a[0] == 3


def test_an_element_is_a_section(on_device):
    @jit
    def run(a):
        with omp("target data map(to: a)"):
            with omp("target"):
                a[:] = 7
            omp("target update from(a[0, 1], a[-1][-1])")

    run(a := np.zeros((2, 3)))
    assert a.tolist() == [[0, 7, 0], [0, 0, 7]]


def test_the_arrays_of_one_directive_may_overlap(on_device):
    @jit
    def run(left, right, out):
        with omp("target data map(to: left) map(from: out)"):
            with omp("target parallel for map(to: right)"):
                for i in range(len(out)):
                    out[i] = left[i] + right[i]

    @jit
    def at_once(left, right, out):
        with omp("target parallel for map(from: out) map(to: left, right)"):
            for i in range(len(out)):
                out[i] = left[i] + right[i]

    a = np.arange(5.0)
    at_once(a[:-2], a[2:], out := np.zeros(3))
    assert out.tolist() == [2, 4, 6]
    columns = np.arange(6.0).reshape(2, 3)
    run(columns[:, 0], np.ones(2), columns[:, 2])
    assert columns.tolist() == [[0, 1, 1], [3, 4, 4]]
    records = np.array([(1, 2, 0), (3, 4, 0)], np.dtype("i4, i4, f8"))
    at_once(records["f1"], records["f1"], records["f2"])
    assert records.tolist() == [(1, 2, 4), (3, 4, 8)]


def test_a_record_is_a_view_of_its_array(is_offloaded):
    @jit
    def run(records):
        first, second = records[0], records[1]
        with omp("target"):
            first.x = 1
        with omp("target data map(tofrom: records)"):
            with omp("target"):
                records[1].x = 5
            with omp("target"):
                first.y = second.x + first.x

    run(records := np.zeros(2, [("x", "f8"), ("y", "i4")]))
    assert records.tolist() == [(1, 6), (5, 0)]


def test_an_inner_scope_may_hide_a_mapped_number(is_offloaded):
    @jit
    def run(a):
        x = 10
        with omp("target map(tofrom: x)"):

            def double(x):
                return 2 * x

            x = double(3) + (lambda x=x: x + 1)() + sum(x for x in range(x) if x < a[0])
        return x

    assert run(np.full(1, 4)) == 6 + 11 + 6


def test_a_mapped_number_may_be_assigned_in_an_expression(is_offloaded):
    @jit
    def run(a):
        turn = 0
        with omp("target map(tofrom: turn)"):
            while (turn := turn + 1) < 3:
                a[turn] = 1
        return turn

    assert (run(a := np.zeros(3)), a.tolist()) == (3, [0, 1, 1])


def test_reduced_elements_are_safe_in_cases_and_inner_functions(is_offloaded):
    @jit
    def run(counts, n):
        def count(i):
            counts[i % 2] += 1

        with omp("target teams distribute parallel for reduction(+: counts)"):
            for i in range(n):
                match i % 3:
                    case 0:
                        counts[0] += 1
                    case _:
                        counts[1] += 1
        with omp("target teams distribute parallel for reduction(+: counts)"):
            for i in range(n):
                count(i)

    run(counts := np.zeros(2, int), 60000)
    assert counts.tolist() == [50000, 70000]


def test_what_lies_between_mapped_elements_is_not_mapped(on_device):
    @jit
    def run(x, y, z):
        with omp("target data map(to: x)"):
            with omp("target parallel for map(from: y[:2])"):
                for i in range(2):
                    y[i] = x[i]
            with omp("target parallel for"):
                for i in range(3):
                    z[i] += x[i]

    a = np.arange(9.0).reshape(3, 3)
    run(a[:, 0], a[:, 1], a[:, 2])
    assert a.tolist() == [[0, 0, 2], [3, 3, 8], [6, 7, 14]]


def test_a_region_may_map_a_view_and_use_the_whole(on_device):
    @jit
    def run(a):
        top = a[0]
        with omp("target parallel for map(to: top)"):
            for i in range(1, 3):
                a[i, 0] += top[i]

    run(a := np.arange(9.0).reshape(3, 3))
    assert a[:, 0].tolist() == [0, 4, 8]


def test_small_arrays_may_be_filled_and_swapped(is_offloaded):
    @jit
    def run(out):
        with omp("target teams distribute parallel for"):
            for i in range(len(out)):
                old = np.full(4, 0.5)
                new = np.zeros(4)
                for _ in range(3):
                    for j in range(4):
                        new[j] = old[j] + old[j - 1] + i
                    old, new = new, old
                out[i] = old[3]

    run(out := np.zeros(3))
    assert out.tolist() == [4, 11, 18]


def test_a_returned_array_keeps_its_copy_while_it_lives(on_device):
    @jit
    def make(n):
        a = np.zeros(n)
        omp("target enter data map(alloc: a)")
        with omp("target parallel for"):
            for i in range(n):
                a[i] = i
        return a

    table = table_of(ml.current_device())
    earlier, a, unused = list(table.mappings), make(3), make(3)
    assert omp_target_is_present(a)
    jit(lambda a: omp("target exit data map(from: a)"))(a)
    assert a.tolist() == [0, 1, 2]
    del unused
    gc.collect()
    assert table.mappings == earlier


def test_a_mapped_array_outlives_its_variable(on_device):
    @jit
    def run(a):
        weights = np.ones(len(a))
        with omp("target data map(tofrom: weights)"):
            for turn in range(8):
                weights = np.full(len(a), 1.0 * turn)
                with omp("target parallel for"):
                    for i in range(len(a)):
                        a[i] += weights[i]

    run(a := np.zeros(20))
    assert set(a) == {28}
