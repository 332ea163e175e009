"""The rules for variables in no clause, under all of Python's control flow."""

import numpy as np
import pytest

from manylane.omp import jit, omp, omp_get_num_threads, omp_get_thread_num

POINT = np.dtype([("x", float), ("n", np.int32)])


def test_what_every_path_assigns_is_lastprivate():
    def run(a):
        out, matched, found, searched, grown = np.zeros(len(a)), 0, 0, 0, 0
        with omp("parallel for schedule(static, 1)"):
            for i in range(len(a)):
                match i % 3:
                    case 0:
                        matched = a[i]
                    case _:
                        matched = -a[i]
                for j in range(len(a)):
                    if a[j] == i:
                        found = j
                        break
                else:
                    found = -1
                k = i
                while k < 9:
                    if a[k] % 2:
                        searched = k
                        break
                    k += 1
                else:
                    searched = -1
                while True:
                    grown = k * k
                    if grown > 200:
                        break
                    k += 1
                out[i] = matched + found + searched + grown
        return out, (matched, found, searched, grown)

    a, compiled = np.arange(50)[::-1] // 2, jit(run)
    np.testing.assert_equal(compiled(a), run(a))
    assert "lastprivate: found, grown, matched, searched" in compiled.report()


def test_what_some_path_leaves_alone_stays_shared():
    @jit
    def run(n):
        matched = found = -1
        with omp("parallel for"):
            for i in range(n):
                match i:
                    case _ if i == 3:
                        matched = i
                for j in range(n):
                    if j == 0 and i != 5:
                        break
                else:
                    found = i
        return matched, found

    assert run(40) == (3, 5)


def test_any_test_that_picks_one_thread_hands_its_variables_on():
    @jit
    def run(root):
        seen = np.zeros((4, 7))
        with omp("parallel"):
            me, size = omp_get_thread_num(), omp_get_num_threads()
            is_first = me == 0
            if not me:
                a = 1
            if me == size - 1:
                b = 2
            if root == me:
                c = 3
            if me != 1:
                seen[me, 0] = 0
            else:
                d = 4
            if me > 0:
                seen[me, 0] = 0
            else:
                e = 5
            if is_first:
                f = 6
            for turn in range(size):
                if me == turn:
                    own = me
            omp("barrier")
            seen[me] = a, b, c, d, e, f, own
        return seen

    assert run(2).tolist() == [[1, 2, 3, 4, 5, 6, me] for me in range(4)]


def test_a_loop_in_a_region_hands_on_its_last_values():
    @jit
    def run(a):
        with omp("parallel"):
            with omp("for schedule(static, 1)"):
                for i in range(len(a)):
                    doubled = 2 * a[i]
                    a[i] = doubled
            with omp("single"), omp("taskloop grainsize(1)"):
                for j in range(len(a)):
                    halved = a[j] // 2
                    a[j] = halved
        return i, doubled, j, halved

    assert run(a := np.arange(99)) == (98, 196, 98, 98)
    assert a.tolist() == list(range(99))
    assert "lastprivate: doubled, i" in run.report()
    assert "warning" not in run.report()


@pytest.mark.parametrize("steps", [0, 5, 99])
def test_each_thread_counts_its_own_steps_and_later_code_sees_them(steps):
    def run(a, steps):
        step = -1
        with omp("parallel"):
            for step in range(steps):
                with omp("for"):
                    for i in range(len(a)):
                        a[i] += step
                if step == 40:
                    break
        return a, step

    compiled = jit(run)
    np.testing.assert_equal(compiled(np.zeros(9), steps), run(np.zeros(9), steps))
    assert "lastprivate: step" in compiled.report()


def test_the_counter_of_an_inner_loop_may_be_used_before_and_after():
    def run(a):
        out = np.zeros((2, len(a)))
        for j in range(len(a)):
            a[j] += j
        for k in range(len(a)):
            a[k] %= 7
        with omp("parallel for"):
            for i in range(len(a)):
                for j in range(len(a)):
                    if a[j] >= a[i]:
                        break
                out[0, i] = j
        with omp("parallel"), omp("for"):
            for i in range(len(a)):
                for k in range(i + 1):
                    out[1, i] += k
        return out, k

    compiled = jit(run)
    np.testing.assert_equal(compiled(np.arange(99)), run(np.arange(99)))
    assert "firstprivate: j" in compiled.report()


def test_a_task_copies_the_counter_of_its_loop_though_the_team_shares_it():
    @jit
    def run(n):
        out = np.zeros(n)
        with omp("parallel"), omp("single"):
            for i in range(n):
                with omp("task"):
                    out[i] += i
        return out, i

    np.testing.assert_equal(run(200), (np.arange(200), 199))


def test_the_copy_of_a_record_outlasts_the_thread_that_made_it():
    @jit
    def run(points):
        best = points[0].copy()
        with omp("parallel for"):
            for i in range(len(points)):
                last = points[i].copy()
                last["x"], last["n"] = i * 7 % 50, i
                with omp("critical"):
                    if last["x"] > best["x"]:
                        best = last.copy()
        with omp("parallel"), omp("single"):
            chosen = points[0].copy()
            chosen["n"] = 5
        with omp("parallel for"):
            for i in range(len(points)):
                points[i] = chosen
        return best["n"], last["n"], points[9]["n"]

    assert run(np.zeros(50, POINT)) == (7, 49, 5)


def test_a_private_record_has_its_own_fields(is_offloaded):
    @jit
    def run(points):
        first, scratch, last = points[0].copy(), points[0].copy(), points[1]
        first["x"] = 0.5
        with omp("parallel firstprivate(first) private(scratch)"):
            me = omp_get_thread_num()
            first["n"] = scratch["n"] = me
            omp("barrier")
            points[me + 2]["x"] = first["x"] + first["n"] + scratch["n"]
            with omp("for lastprivate(last)"):
                for i in range(9):
                    last["x"], last["n"] = -i, i
        with omp("target teams distribute parallel for firstprivate(first)"):
            for i in range(1):
                points[i]["x"] = first["x"]
        return first["n"], scratch["n"]

    assert run(points := np.zeros(6, POINT)) == (0, 0)
    assert points["x"].tolist() == [0.5, -8, 0.5, 2.5, 4.5, 6.5]
    assert "cannot allocate" not in run.report()


def test_the_clauses_of_a_computed_directive_count_for_those_around_it():
    schedule, reads_last = "dynamic", "parallel for firstprivate(last)"

    @jit
    def run(a):
        with omp("parallel"):
            with omp("single"):
                chunk = 3  # noqa: F841
            depth = 1
            with omp(f"for schedule(static, chunk) collapse({depth})"):
                for i in range(len(a)):
                    a[i] = omp_get_thread_num()
            with omp(f"for schedule({schedule}) lastprivate(last)"):
                for i in range(len(a)):
                    last = i
        with omp(reads_last):
            for i in range(1):
                a[i] = last
        return a

    assert run(np.zeros(9)).tolist() == [8, 0, 0, 1, 1, 1, 2, 2, 2]


def test_default_none_passes_over_the_variables_of_inner_scopes():
    @jit
    def run(a, x, y, scratch):
        with omp("parallel default(none) shared(a)"), omp("for private(scratch)"):
            for i in range(len(a)):
                scratch = sum(x for x in range(i))
                a[i] = max(scratch, 1, key=lambda y: -y)
        return a

    assert run(np.zeros(4), 0, 0, 0).tolist() == [0, 0, 1, 1]


def test_the_report_warns_of_a_lastprivate_that_the_last_iteration_may_skip():
    @jit
    def run(a):
        found = last = -1
        with omp("parallel for lastprivate(found, last)"):
            for i in range(len(a)):
                last = i
                if a[i]:
                    found = i
        return found, last

    assert run(np.ones(9)) == (8, 8)
    assert "'found' has no value" in run.report()
    assert "'last' has no value" not in run.report()


def test_a_region_that_may_be_cancelled_shares_the_counter_that_later_code_reads():
    @jit
    def run(n):
        with omp("parallel"):
            for step in range(n):  # noqa: B007
                omp("barrier")
                omp("cancel parallel if(step == n - 1)")
        return step

    assert run(5) == 4
    assert "shared: step" in run.report()
