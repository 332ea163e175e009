"""Tasks, their dependences, and recursion."""

import contextlib
from types import SimpleNamespace

import numpy as np
import pytest

import manylane as ml
from manylane.omp import jit, omp, omp_get_thread_num, omp_get_wtime, omp_in_final


def pause(seconds):
    start = omp_get_wtime()
    while omp_get_wtime() < start + seconds:
        pass


@jit
def fibonacci(n):
    if n < 2:
        return n
    with omp("task shared(first) final(n < 8) untied mergeable"):
        first = fibonacci(n - 1)
    with omp("task shared(second) if(n > 5)"):
        second = fibonacci(n - 2)
    with omp("taskwait"):
        return first + second


def test_tasks_recur_and_hand_back_results():
    @jit
    def run(n):
        with omp("parallel"), omp("single"):
            result = fibonacci(n)
        return result

    assert run(18) == fibonacci(18) == 2584


def merge_sort(a):
    if len(a) < 2:
        return
    middle = len(a) // 2
    with omp("taskgroup"):
        with omp("task"):
            merge_sort(a[:middle])
        merge_sort(a[middle:])
    left, i, j = a[:middle].copy(), 0, middle
    while i < middle:
        if j < len(a) and a[j] < left[i]:
            a[i + j - middle] = a[j]
            j += 1
        else:
            a[i + j - middle] = left[i]
            i += 1


def test_a_recursive_sort_on_views():
    @jit
    def run(a):
        with omp("parallel"), omp("single"):
            merge_sort(a)
        return a

    a = np.random.default_rng(0).random(3000)
    assert np.array_equal(run(a.copy()), np.sort(a))


def is_even(n):
    return is_odd(n - 1) if n else True


def is_odd(n):
    if n > 0:
        return is_even(n - 1)
    return False


def factorial(n):
    if n > 1:
        return n * factorial(n - 1)
    return 1.0


def test_recursion_may_be_mutual_and_come_before_its_base_case():
    run = jit(lambda n: (is_even(n), factorial(n), factorial(3)))
    assert [run(7), run(10)] == [(False, 5040.0, 6.0), (True, 3628800.0, 6.0)]


def test_a_task_copies_private_variables_when_it_is_made():
    @jit
    def run(n):
        out, row, total = np.zeros((2, n), np.int64), np.zeros(1, np.int64), 0
        with omp("parallel"), omp("single"):
            for i in range(n):
                square, row[0] = i * i, -i
                with omp("task firstprivate(row) priority(i)"):
                    pause(1e-4)
                    square += 1
                    out[0, i], out[1, i] = square, row[0]
                    with omp("atomic"):
                        total += i
                    omp("taskyield")
        return out, total

    out, total = run(30)
    assert (out.tolist(), total) == ([[i * i + 1 for i in range(30)], [-i for i in range(30)]], 435)


def test_dependences_order_tasks():
    @jit
    def run(n):
        x, seen, chain = 0, np.zeros(3, np.int64), np.ones(n, np.int64)
        with omp("parallel"), omp("single"):
            with omp("task depend(out: x)"):
                pause(0.01)
                x = 1
            for reader in range(2):
                with omp("task depend(in: x)"):
                    pause(0.005)
                    seen[reader] = x
            with omp("task depend(inout: x)"):
                x += 1
            with omp("task depend(in: x) if(False)"):
                seen[2] = x
            for i in range(1, n):
                with omp("task depend(in: chain[i - 1]) depend(out: chain[i:i + 1])"):
                    pause(1e-4 * (n - i))
                    chain[i] += chain[i - 1]
        return seen, chain

    seen, chain = run(12)
    assert (seen.tolist(), chain.tolist()) == ([1, 1, 2], list(range(1, 13)))


def test_default_shared_and_taskloop_simd():
    @jit
    def run(a):
        with omp("parallel"), omp("single"):
            copied, common = 1, 1
            with omp("task"):
                copied += 1
            with omp("task default(shared)"):
                common += 1
            omp("taskwait")
            with omp("taskloop simd num_tasks(3)"):
                for i in range(len(a)):
                    a[i] += 10 * copied + common
        return a

    assert run(np.arange(50)).tolist() == list(range(12, 62))
    assert "    vectorised, " in run.report()


def test_if_final_taskwait_and_taskgroup():
    @jit
    def run():
        done, seen = np.zeros(4, np.int64), np.zeros(4, np.int64)
        with omp("parallel"), omp("single"):
            me = omp_get_thread_num()
            with omp("task if(me < 0)"):
                pause(0.005)
                done[0] = omp_get_thread_num() == me
            seen[0] = done[0]
            with omp("task final(True)"):
                with omp("task"):
                    pause(0.005)
                    done[1] = omp_in_final()
                done[2] = done[1]
            omp("taskwait")
            seen[1:3] = done[1], done[2]
            with omp("taskgroup"), omp("task"), omp("task"):
                pause(0.005)
                done[3] = 1
            seen[3] = done[3]
        return seen

    assert run().tolist() == [1, 1, 1, 1]


@pytest.mark.parametrize(
    ("clause", "sizes"), [("grainsize(6)", [6, 7, 7]), ("num_tasks(4) nogroup", [5, 5, 5, 5])]
)
def test_taskloop_cuts_a_loop_into_tasks(clause, sizes):
    @jit
    def run():
        ranks, rank, last = np.zeros(20, np.int64), 0, 0
        with omp("parallel"), omp("single"):
            with omp(f"taskloop {clause} collapse(2) firstprivate(rank) lastprivate(last)"):
                for i in range(4):
                    for j in range(5):
                        rank += 1
                        ranks[5 * i + j], last = rank, i + j
        return ranks, last

    ranks, last = run()
    assert (ranks.tolist(), last) == ([n + 1 for size in sizes for n in range(size)], 7)


def test_a_task_keeps_a_private_array_and_the_copy_of_a_record():
    def spawn(out, records, i):
        numbers, record = ml.private_array(2, np.int64), records[i].copy()
        numbers[:], records[i].x = i, -1
        with omp("task"):
            out[i] = numbers[1], record.x

    @jit
    def run(out, records):
        with omp("parallel"), omp("single"):
            for i in range(len(out)):
                spawn(out, records, i)

    run(out := np.zeros((20, 2)), np.arange(20).view([("x", "i8")]))
    assert out.T.tolist() == [list(range(20))] * 2


def test_an_inner_function_may_call_itself():
    @jit
    def run(a, scale):
        def total(low, high, cutoff=4):
            if high - low <= cutoff:
                return scale * a[low:high].sum()
            middle = (low + high) // 2
            with omp("task shared(left)"):
                left = total(low, middle)
            right = total(middle, high, cutoff)
            omp("taskwait")
            return left + right

        with omp("parallel"), omp("single"):
            first = total(0, len(a))
        scale += 1
        return first, total(0, 10)

    assert run(np.arange(100), 2) == (9900, 135)


def test_tasks_may_depend_on_the_arrays_of_objects_and_tuples():
    @jit
    def run(grid, points):
        pair = grid.u, grid.v  # noqa: F841
        with omp("parallel"), omp("single"):
            for step in range(40):
                with omp("task depend(inout: grid.u)"):
                    grid.u[0] = (3 * grid.u[0] + step) % 101
                with omp("task depend(in: pair[0]) depend(inout: grid.v[1], points[0].x)"):
                    grid.v[1] = (5 * grid.v[1] + grid.u[0]) % 103
                    points[0].x += 1
        return grid.u[0], grid.v[1]

    u = v = 0
    for step in range(40):
        u = (3 * u + step) % 101
        v = (5 * v + u) % 103
    assert run(SimpleNamespace(u=np.zeros(2), v=np.zeros(2)), np.zeros(1, [("x", int)])) == (u, v)


@pytest.mark.parametrize("fails", [False, True])
def test_a_variable_lasts_as_long_as_the_tasks_that_share_it(fails):
    def lend_and_wait(out, fails):
        value = out[1] + 77
        with omp("task shared(value)"):
            pause(0.05)
            out[0], value = value, 0
        if fails:
            raise ValueError("before the wait")
        omp("taskwait")

    def lend(out, fails):
        value = out[1] + 77
        with omp("task shared(value)"):
            pause(0.05)
            out[0], value = value, 0

    @jit
    def run(out, fails, function):
        with omp("parallel"), omp("single"):
            function(out, fails)
            out[2] = out[0]

    out = np.zeros(3)
    with pytest.raises(ValueError, match="before") if fails else contextlib.nullcontext():
        run(out, fails, lend_and_wait if fails else lend)
    assert out.tolist() == [77, 0, 0 if fails else 77]
