"""Teams, worksharing and synchronisation."""

import numpy as np
import pytest

from manylane.omp import (
    jit,
    omp,
    omp_destroy_lock,
    omp_get_active_level,
    omp_get_ancestor_thread_num,
    omp_get_level,
    omp_get_num_threads,
    omp_get_schedule,
    omp_get_team_size,
    omp_get_thread_num,
    omp_get_wtime,
    omp_in_parallel,
    omp_init_lock,
    omp_init_nest_lock,
    omp_sched_static,
    omp_set_lock,
    omp_set_nest_lock,
    omp_set_nested,
    omp_set_schedule,
    omp_test_lock,
    omp_test_nest_lock,
    omp_unset_lock,
    omp_unset_nest_lock,
)


def test_if_and_num_threads_size_the_team():
    @jit
    def team(threads, condition):
        seen = np.zeros(8, np.int64)
        with omp("parallel num_threads(threads) if(condition) proc_bind(close)"):
            seen[omp_get_thread_num()] = omp_get_num_threads() + 10 * omp_in_parallel()
        return seen

    assert team(3, True).tolist() == [13, 13, 13, 0, 0, 0, 0, 0]
    assert team(3, False).tolist() == [1, 0, 0, 0, 0, 0, 0, 0]
    assert team(5, True).tolist() == [15] * 5 + [0] * 3


def test_teams_nest_only_when_allowed():
    @jit
    def nest(is_allowed):
        omp_set_nested(is_allowed)
        seen = np.zeros((2, 3), np.int64)
        with omp("parallel num_threads(2)"), omp("parallel num_threads(3)"):
            levels = 100 * omp_get_level() + 10 * omp_get_active_level() + omp_get_team_size(2)
            seen[omp_get_ancestor_thread_num(1), omp_get_thread_num()] = levels
        return seen

    assert nest(True).tolist() == [[223] * 3] * 2
    assert nest(False).tolist() == [[211, 0, 0]] * 2


def owners(schedule):
    @jit
    def run(n, chunk):
        owner, visits = np.full(n, -1), np.zeros(n, np.int64)
        with omp(f"parallel for schedule({schedule})"):
            for i in range(n):
                owner[i] = omp_get_thread_num()
                visits[i] += 1
        assert (visits.sum(), n == 0 or visits.max() == 1) == (n, True)
        return owner

    return run


def test_static_schedules_deal_blocks_and_chunks_in_turn():
    blocks, chunks = owners("static"), owners("static, chunk")
    assert blocks(12, 0).tolist() == np.repeat(range(4), 3).tolist()
    assert blocks(2, 0).tolist() == [0, 1]
    assert chunks(21, 2).tolist() == [i // 2 % 4 for i in range(21)]
    assert chunks(5, 100).tolist() == [0] * 5
    assert blocks(0, 0).size == chunks(0, 3).size == 0


@pytest.mark.parametrize("schedule", ["dynamic, chunk", "nonmonotonic: guided, chunk", "auto"])
def test_other_schedules_run_each_iteration_once_in_whole_chunks(schedule):
    run = owners(schedule)
    owner = run(1000, 50)
    starts = np.flatnonzero(np.diff(owner)) + 1
    assert np.diff([0, *starts]).min(initial=50) >= 50
    assert "dynamic" not in schedule or not (starts % 50).any()
    assert run(0, 5).size == 0


def test_the_runtime_schedule_follows_omp_set_schedule():
    omp_set_schedule(omp_sched_static, 3)
    assert owners("runtime")(30, 0).tolist() == [i // 3 % 4 for i in range(30)]
    assert jit(lambda: omp_get_schedule())() == omp_get_schedule() == (omp_sched_static, 3)


def test_loops_go_over_any_range_or_sequence():
    @jit
    def visit(start, stop, step, values):
        total = weighted = 0
        with omp("parallel for reduction(+: total)"):
            for i in range(start, stop, step):
                if i == 4:
                    continue
                total += i
        with omp("parallel for reduction(+: weighted)"):
            for position, value in enumerate(values):
                weighted += position * value
        return total, weighted

    values = np.arange(50)[::-2]
    for bounds in [(1, 40, 3), (40, -9, -4), (5, 5, 1), (2**40, 2**40 + 9, 2)]:
        assert visit(*bounds, values) == visit.py_func(*bounds, values)


def test_collapse_shares_the_whole_nest():
    @jit
    def nest(out):
        with omp("parallel for collapse(3)"):
            for i in range(out.shape[0]):
                for j in range(out.shape[1] - 1, -1, -1):
                    for k in range(out.shape[2]):
                        out[i, j, k] += 1 + omp_get_thread_num()

    nest(out := np.zeros((2, 2, 7), np.int64))
    assert out.tolist() == np.repeat([2, 1, 4, 3], 7).reshape(2, 2, 7).tolist()
    nest(out := np.zeros((3, 1, 3), np.int64))
    assert out.ravel().tolist() == [1, 1, 1, 2, 2, 3, 3, 4, 4]
    nest(np.zeros((3, 2, 0), np.int64))


@pytest.mark.parametrize("schedule", ["static, 1", "dynamic"])
def test_ordered_blocks_run_in_the_order_of_iterations(schedule):
    @jit
    def order(n):
        seen, count = np.zeros(n, np.int64), 0
        with omp(f"parallel for ordered schedule({schedule})"):
            for i in range(n):
                if i % 3:
                    with omp("ordered"):
                        seen[count] = i
                        count += 1
        return seen[:count]

    assert order(100).tolist() == [i for i in range(100) if i % 3]


def test_iterations_wait_for_those_that_they_depend_on():
    @jit
    def wavefront(a):
        with omp("parallel for ordered(2) schedule(static, 1)"):
            for i in range(1, a.shape[0]):
                for j in range(1, a.shape[1]):
                    omp("ordered depend(sink: i - 1, j) depend(sink: i, j - 1)")
                    a[i, j] = (a[i - 1, j] + a[i, j - 1]) % 1009
                    omp("ordered depend(source)")
        return a

    assert np.array_equal(
        wavefront(np.ones((12, 9), int)), wavefront.py_func(np.ones((12, 9), int))
    )


def test_nowait_lets_a_thread_go_on_and_barriers_do_not():
    @jit
    def race():
        passed, late, seen = 0, 0, np.zeros(2, np.int64)
        with omp("parallel num_threads(2)"):
            with omp("for nowait"):
                for i in range(2):
                    has_passed = 0
                    while i == 1 and not has_passed:
                        with omp("atomic read"):
                            has_passed = passed
            with omp("atomic write"):
                passed = 1
            with omp("for"):
                for i in range(2):
                    start = omp_get_wtime()
                    while i == 1 and omp_get_wtime() < start + 0.02:
                        late = 7
            seen[omp_get_thread_num()] = late
        return seen

    assert race().tolist() == [7, 7]


@jit
def _orphaned(values, shifted):
    with omp("for"):
        for i in range(len(values)):
            values[i] = i
    me = omp_get_thread_num()
    shifted[me] = values[-1 - me]
    omp("barrier")
    return shifted.sum()


def test_directives_in_a_called_function_bind_to_the_callers_team():
    @jit
    def caller():
        values, shifted, sums = np.zeros(1000), np.zeros(4), np.zeros(4)
        with omp("parallel"):
            sums[omp_get_thread_num()] = _orphaned(values, shifted)
        return sums

    assert caller().tolist() == [999 + 998 + 997 + 996] * 4
    assert _orphaned(np.zeros(10), np.zeros(4)) == 9


def test_sections_single_and_master_run_once():
    @jit
    def once():
        counts, last = np.zeros(5, np.int64), 0
        with omp("parallel"):
            with omp("sections lastprivate(last)"):
                with omp("section"):
                    counts[0] += 1
                    last = 1
                with omp("section"):
                    counts[1] += 1
                    last = 2
            with omp("single"):
                counts[2] += 1
            with omp("single nowait"):
                counts[3] += last
            with omp("master"):
                counts[4] += 1 + omp_get_thread_num()
        total = 0
        with omp("parallel sections reduction(+: total)"):
            with omp("section"):
                total += 3
            with omp("section"):
                total += 4
        return counts, total

    counts, total = once()
    assert (counts.tolist(), total) == ([1, 1, 1, 2, 1], 7)


def test_critical_sections_exclude_each_other_by_name():
    @jit
    def count(n):
        first = second = 0
        with omp("parallel"):
            for _ in range(n):
                with omp("critical"):
                    first += 1
                    with omp("critical (inner) hint(0)"):
                        second += 2
        return first, second

    assert count(5000) == (20_000, 40_000)


def test_atomic_updates_lose_nothing():
    @jit
    def update(n, bins):
        count, total, product, largest, mask, wave = 0, 0.0, 1.0, -1, 0, 0j
        with omp("parallel for schedule(static, 1)"):
            for i in range(n):
                with omp("atomic"):
                    count -= 2
                with omp("atomic update seq_cst"):
                    total = 0.5 + total
                with omp("atomic"):
                    product *= 2.0 if i % 1000 == 0 else 1.0
                with omp("atomic"):
                    largest = max(largest, i)
                with omp("atomic"):
                    mask ^= i
                with omp("atomic"):
                    wave += 1j
                with omp("atomic"):
                    bins[i % 3] += 1
        return count, total, product, largest, mask, wave

    for dtype in (np.float32, np.int16):
        assert update(9001, bins := np.zeros(3, dtype)) == update.py_func(9001, np.zeros(3))
        assert bins.tolist() == [3001, 3000, 3000]


def test_atomic_capture_gives_each_value_once():
    @jit
    def tickets(n):
        out, before, after, held = np.zeros((3, n), np.int64), 0, 0, -1
        with omp("parallel for"):
            for i in range(n):
                with omp("atomic capture"):
                    ticket = before
                    before += 1
                out[0, i] = ticket
                with omp("atomic capture"):
                    after = after + 1
                    out[1, i] = after
                with omp("atomic capture"):
                    out[2, i] = held
                    held = i
        return out, held

    out, held = tickets(4000)
    assert sorted(out[0]) == sorted(out[1] - 1) == list(range(4000))
    assert sorted([*out[2], held]) == list(range(-1, 4000))


def test_flush_makes_a_plain_flag_visible():
    @jit
    def signal():
        flag, data, seen = False, 0, 0
        with omp("parallel num_threads(2)"):
            if omp_get_thread_num() == 0:
                data = 42
                omp("flush(data)")
                flag = True
                omp("flush")
            else:
                while not flag:
                    omp("flush")
                seen = data
        return seen

    assert signal() == 42


def test_locks():
    @jit
    def locked(n):
        locks, nested, counts = omp_init_lock(2), omp_init_nest_lock(), np.zeros(2, np.int64)
        with omp("parallel for"):
            for i in range(n):
                omp_set_lock(locks, i % 2)
                counts[i % 2] += 1
                omp_unset_lock(locks, i % 2)
        was_free, is_taken = omp_test_lock(locks), False
        with omp("parallel num_threads(2)"):
            if omp_get_thread_num() == 1:
                is_taken = not omp_test_lock(locks)
        omp_unset_lock(locks)
        omp_destroy_lock(locks)
        omp_set_nest_lock(nested)
        depth = omp_test_nest_lock(nested)
        omp_unset_nest_lock(nested)
        omp_unset_nest_lock(nested)
        return counts[0], counts[1], was_free, is_taken, depth

    assert locked(10_000) == (5000, 5000, True, True, 2)


def test_a_lone_thread_takes_every_static_chunk():
    @jit
    def run(n, threads, chunk):
        visits = np.zeros(n)
        with omp("parallel for schedule(static, chunk) num_threads(threads)"):
            for i in range(n):
                visits[i] += 1
        with omp("for schedule(static, chunk)"):
            for i in range(n):
                visits[i] += 1
        return visits

    for n, threads, chunk in np.ndindex(9, 4, 4):
        assert run(n, threads + 1, chunk + 1).tolist() == [2] * n


def test_the_ends_of_a_range_may_be_far_apart():
    @jit
    def run(ends):
        count, last = 0, 0
        with omp("parallel for reduction(+: count) lastprivate(last)"):
            for i in range(ends[0], ends[1], ends[2]):
                count, last = count + 1, i
        return count, last

    most = 2**63 - 1
    assert run(np.array([most, -most, 1])) == (0, 0)
    assert run(np.array([-most, most, 2**62])) == (4, 2**62 + 1)
    assert run(np.array([most, -most, -(2**63)])) == (2, -1)


def test_a_sink_between_the_steps_of_a_loop_is_ignored():
    @jit
    def run(a):
        with omp("parallel for ordered(1)"):
            for i in range(0, len(a), 2):
                omp("ordered depend(sink: i - 1) depend(sink: i - 2)")
                a[i] = a[max(i - 2, 0)] + 1
                omp("ordered depend(source)")
        return a

    assert run(np.zeros(8)).tolist() == [1, 0, 2, 0, 3, 0, 4, 0]


def test_a_triangle_can_be_collapsed(is_offloaded):
    @jit
    def run(a):
        total = 0
        with omp("parallel for simd collapse(3) reduction(+: total)"):
            for k in range(2):
                for i in range(len(a)):
                    for j in range(i + 1, len(a)):
                        total += k + j - i
        with omp("target teams distribute parallel for collapse(2)"):
            for i in range(len(a)):
                for j in range(i):
                    if j == 2:
                        continue
                    a[i, j] += 1
        return total

    a = np.zeros((9, 9))
    assert run(a) == 2 * 120 + 36
    np.testing.assert_equal(a, np.tri(9, k=-1) * (np.arange(9) != 2))
    assert "collapses 2 of 3 loops" in run.report()


def test_atomic_capture_may_be_one_assignment_of_a_pair(is_offloaded):
    @jit
    def run(n):
        state, taken = np.zeros(2, np.int64), np.zeros((2, n + 1), np.int64)
        with omp("target teams distribute parallel for"):
            for i in range(n):
                with omp("atomic capture"):
                    ticket, state[0] = state[0], state[0] + 1
                with omp("atomic capture"):
                    state[1], previous = i + 1, state[1]
                taken[0, ticket] = taken[1, previous] = 1
        taken[0, state[0]] = taken[1, state[1]] = 1
        return taken

    assert run(500).all()
