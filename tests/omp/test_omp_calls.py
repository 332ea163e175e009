"""Calling compiled functions: arguments, results, memory and the GIL."""

import dataclasses
import resource
import threading

import numpy as np
import pytest

import manylane as ml
from manylane.omp import jit, njit, omp, omp_get_num_threads, omp_get_thread_num, openmp_context

SCALE = 2
TABLE = np.arange(3.0)


@dataclasses.dataclass
class Grid:
    values: np.ndarray
    shift: int

    @jit
    def total(self, function, *, start=0):
        with omp("parallel for reduction(+: start)"):
            for i in range(len(self.values)):
                start += function(self.values[i]) * SCALE + TABLE[i % 3] + self.shift
        return start


def test_arguments_and_globals_are_read_at_each_call(monkeypatch):
    values = np.arange(12.0)
    for grid in (Grid(values, 1), Grid(values[::-3], -(2**40))):
        assert grid.total(abs, start=5) == Grid.total.py_func(grid, abs, start=5)
    monkeypatch.setitem(globals(), "SCALE", 3)
    monkeypatch.setitem(globals(), "TABLE", np.ones(3))
    assert Grid(values, 0).total(abs) == 3 * 66 + 12


def test_overlapping_arguments_get_code_that_allows_for_it():
    @jit
    def run(a, b):
        before = b[0]
        a[0] += 1
        return b[0] - before

    a = np.zeros(4)
    assert [run(a, a.copy()), run(a, a), run(a[:2], a[2:]), run(a[:2], a[:1])] == [0, 1, 0, 1]


def test_results_keep_their_memory_and_their_types():
    @jit
    def run(a, n):
        made = np.full((n, 3), 1.5, np.float32)
        return a, a[1:, ::-1].T, made[:, 1], (np.int8(n), n > 1, 1j * n), np.linspace(0, 1, n)

    a = np.arange(6).reshape(2, 3)
    same, view, column, numbers, line = run(a, 5)
    run(a, 5)[2][:] = 0
    assert same is a
    assert np.shares_memory(view, a)
    assert view.tolist() == [[5], [4], [3]]
    assert (column.dtype, column.tolist()) == (np.float32, [1.5] * 5)
    assert [(type(n), n) for n in numbers] == [(np.int8, 5), (bool, True), (complex, 5j)]
    assert line.tolist() == [0, 0.25, 0.5, 0.75, 1]


def test_arithmetic_on_whole_arrays_broadcasts_as_in_numpy():
    @jit
    def run(a, row):
        result = np.sqrt(a) * row - 1
        with omp("parallel for reduction(+: row)"):
            for i in range(len(a)):
                row += a[i]
        a[1:] = a[:-1]
        a[:, 0] *= 2
        return result, a, row, a > 3

    results = [f(np.arange(12.0).reshape(4, 3), np.ones(3, "f4")) for f in (run, run.py_func)]
    assert [(n.dtype, n.tolist()) for n in results[0]] == [
        (n.dtype, n.tolist()) for n in results[1]
    ]
    with pytest.raises(ValueError, match="cannot broadcast the extents 3 and 2"):
        run(np.ones((4, 3)), np.ones(2, "f4"))


def grown(a):
    return np.full(len(a), a[0] + 1)


def shapes(a):
    a.reshape(-1, 6)[1, 1] = 7
    a.T.reshape(12)[0] = -1  # This one is a copy.
    lists = np.array([[1, 2.5], [a[0, 0], 4]]), np.array([True, False]), np.array([1, 2], "f4")
    return a.reshape((2, 3, 2)), a[:, ::2].ravel(), a.T.flatten(), np.eye(2), *lists, a


def products(a):
    return a @ a.T, a @ a[0], a[:, 1] @ a, np.dot(a, a[1]), a[0].dot(a[1]), np.linalg.norm(a)


def reductions(a):
    whole = a.mean(), np.prod(a[0]), a.argmax(), np.argmin(a[1]), np.any(a > 8), (a > 0).all()
    return *whole, a.sum(axis=0), np.max(a, 1), a.mean(-1), a.cumsum(), np.where(a > 4, a[0], 0.5)


def orders(a):
    before = np.sort(a), np.sort(a.ravel()), np.argsort(a[1, :3]), np.sort(a[0, :0])
    a[:, 0].sort()
    return *before, a


@pytest.mark.parametrize(
    ("function", "dtype"), [(shapes, "i2"), (products, "f4"), (reductions, "i2"), (orders, "f4")]
)
def test_functions_of_whole_arrays_are_numpys(function, dtype):
    a = np.array([[3, 1, 4, 1], [5, 9, 2, 6], [0, 3, 5, 8]], dtype)
    a[0, 1] = np.nan if function is orders else 1
    for found, wanted in zip(jit(function)(a.copy()), function(a), strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-6, strict=True)


def test_reshape_and_ravel_make_views_just_where_numpy_does():
    def run(a, shape):
        return a.reshape(shape), np.ravel(a[:, 0, 0])

    compiled, whole = jit(run), np.arange(192.0).reshape(4, 4, 12)
    even = whole[:, :, ::2]
    for a in (even, even[::-1], even[:, :2], even[:, :, :2], even[:, ::2, :3], even[::3, :, ::5]):
        for shape in [(1, 1, -1), (2, -1, 1), (-1, 2, 2), (4, 1, -1), (-1, 1, a.shape[2]), a.shape]:
            shape = a.reshape(shape).shape  # One signature for all.
            for found, wanted in zip(compiled(a, shape), run(a, shape), strict=True):
                assert found.tolist() == wanted.tolist()
                assert np.shares_memory(found, whole) == np.shares_memory(wanted, whole)


def test_reductions_check_their_axis_and_extremes_need_elements():
    @jit
    def run(a, axis, is_vector):
        return a[0].sum(axis) if is_vector else np.max(a, axis)[0]

    a = np.arange(6.0).reshape(2, 3)
    assert [run(a, -1, True), run(a, -2, False), run(a[:, :0], 0, True)] == [3, 3, 0]
    for axis, is_vector in [(1, True), (-2, True), (2, False), (-3, False)]:
        with pytest.raises(np.exceptions.AxisError, match=f"axis {axis} is out of bounds"):
            run(a, axis, is_vector)
    with pytest.raises(ValueError, match="an empty array has no extreme"):
        run(a[:, :0], 1, False)


def test_shapes_that_do_not_fit_are_errors():
    with pytest.raises(ValueError, match=r"of size 6 into the shape \(4, -1\)"):
        jit(lambda a: a.reshape(4, -1))(np.zeros(6))
    with pytest.raises(ValueError, match="are not aligned"):
        jit(lambda a: a @ a)(np.zeros((2, 3)))


def test_memory_that_a_loop_no_longer_uses_is_freed():
    @jit
    def run(steps):
        a, total = np.zeros(200_000), 0.0
        for value in np.arange(steps):
            a = grown(a)
            total += value
        with omp("parallel for reduction(+: total)"):
            for _ in range(steps):
                total += grown(a)[-1]
        return a[0], total

    run(4)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    assert run(400) == (400, sum(range(400)) + 400 * 401)
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before < 100_000  # of 1,280,000 kB


def test_a_loop_from_a_negative_start_counts_from_the_end():
    @jit
    def run(a, starts):
        total = 0
        for k in range(starts[0], 2):
            total = 10 * total + a[k] + a[starts[1]]
        return total

    for starts in (np.array([-2, -1]), np.array([1, 0])):
        assert run(np.arange(1, 5), starts) == run.py_func(np.arange(1, 5), starts)


def test_the_gil_is_released():
    @jit
    def wait(flags):
        with omp("atomic write"):
            flags[0] = 1
        seen = 0
        while not seen:
            with omp("atomic read"):
                seen = flags[1]

    flags = np.zeros(2, np.int64)
    thread = threading.Thread(target=wait, args=(flags,), daemon=True)
    thread.start()
    while not flags[0]:
        thread.join(0.001)
    flags[1] = 1
    thread.join(30)
    assert not thread.is_alive()


def test_plain_python_keeps_views_of_a_device_array_together():
    @jit
    def run(part, whole):
        part[0] = 7
        return whole[1]

    array = ml.to_device(np.zeros(3), "cpu")
    with ml.device("python"):
        assert run(array[1:], array) == 7
    assert array.get().tolist() == [0, 7, 0]


def test_threads_print_and_plain_python_is_serial(capsys, monkeypatch):
    @njit
    def hello():
        directive = "parallel " + "num_threads(2)"
        with openmp_context(directive):
            print(f"{omp_get_thread_num()} of {omp_get_num_threads()}")

    hello()
    assert sorted(capsys.readouterr().out.splitlines()) == ["0 of 2", "1 of 2"]
    with ml.device("python"):
        hello()
    monkeypatch.setenv("MANYLANE_DEVICE", "python")
    hello()
    assert capsys.readouterr().out == "0 of 1\n" * 2


def test_a_mean_does_not_overflow_where_the_sum_does():
    mean = jit(lambda a: a.mean())
    for a in (np.full((2, 5), 2**62), np.full(1000, 100, np.float16)):
        assert repr(mean(a)) == repr(a.mean())


def test_narrow_types_do_not_limit_products_and_spacings():
    halves = np.ones((2, 4000), np.float16)
    assert repr(jit(lambda a: a @ a.T)(halves)) == repr(halves @ halves.T)
    assert jit(lambda a, b: np.linspace(a, b, 3))(np.uint8(10), np.uint8(2)).tolist() == [10, 6, 2]


def test_recursion_may_end_within_an_expression():
    def factorial(n):
        return 1 if n < 2 else n * factorial(n - 1)

    def halves(n):
        total = halves(n - 1) / 2 + 1 if n else 0
        return total

    def is_even(n):
        return n == 0 or is_odd(n - 1)

    def is_odd(n):
        return n != 0 and is_even(n - 1)

    @jit
    def run(n):
        return factorial(n), halves(n), is_even(n), is_odd(n)

    for n in (0, 5, 20):
        assert run(n) == run.py_func(n)
