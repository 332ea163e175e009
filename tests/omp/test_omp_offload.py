"""Target regions: on the host, and through OpenCL, where even the CPU has memory of its own."""

import gc
import math
import weakref

import numpy as np
import pytest

import manylane as ml
from manylane.omp import (
    jit,
    omp,
    omp_get_initial_device,
    omp_get_max_threads,
    omp_get_num_devices,
    omp_get_num_teams,
    omp_get_num_threads,
    omp_get_team_num,
    omp_get_thread_num,
    omp_is_initial_device,
    omp_set_default_device,
)

pytestmark = pytest.mark.filterwarnings("error")


@omp("declare target")
def weight(x):
    return math.sqrt(x) + omp_is_initial_device()


@jit
def combined(a, out):
    total, peak, skipped = 1.0, -1, 0
    with omp("target teams distribute parallel for simd collapse(2) map(to: a) map(tofrom: out)"):
        for i in range(1, a.shape[0]):
            for j in range(a.shape[1]):
                if j == 2:
                    continue
                out[i, j] = weight(a[i, j])
    with omp("target map(tofrom: total, peak, skipped)"):
        with omp("teams distribute parallel for reduction(+: total) reduction(max: peak)"):
            for i, row in enumerate(a):
                total += row.sum()
                peak = max(peak, i % 300)
                if i % 2:
                    with omp("atomic"):
                        skipped += 1
    return total, peak, skipped


def test_combined_loops_with_reductions(is_offloaded):
    a, out = np.arange(3500.0).reshape(700, 5), np.zeros((700, 5))
    assert combined(a, out) == (1 + a.sum(), 299, 350)
    wanted = np.sqrt(a) + (not is_offloaded)
    wanted[0] = wanted[:, 2] = 0
    assert np.array_equal(out, wanted)
    assert combined(a[:0], out[:0]) == (1.0, -1, 0)
    assert ": a work-item for each iteration\n    to: a" in combined.report()


@jit
def normalise(a, sums):
    with omp("target teams distribute num_teams(3) thread_limit(8)"):
        for i in range(a.shape[0]):
            total = 0.0
            with omp("parallel for reduction(+: total)"):
                for j in range(a.shape[1]):
                    total += a[i, j]
            sums[i] += total
            with omp("parallel"):
                with omp("for"):
                    for j in range(a.shape[1]):
                        a[i, j] /= sums[i]
                with omp("single"):
                    a[i, 0] += a[i, -1]


def test_sequential_code_in_a_team_takes_effect_once(is_offloaded):
    a, sums = np.random.default_rng(0).random((7, 50)), np.ones(7)
    normalise.py_func(wanted := a.copy(), wanted_sums := sums.copy())
    normalise(a, sums)
    assert np.allclose(a, wanted, 1e-14, 0)
    assert np.allclose(sums, wanted_sums, 1e-14, 0)
    assert ": a work-group for each team" in normalise.report()


@jit
def numbers(seen, owners, teams):
    with omp("target teams num_teams(teams) thread_limit(2)"), omp("parallel"):
        seen[omp_get_team_num(), omp_get_thread_num()] = (
            10 * omp_get_num_teams() + omp_get_num_threads()
        )
    count = 0
    with omp("target teams distribute num_teams(3) dist_schedule(static, 2) reduction(+: count)"):
        for i in range(len(owners)):
            owners[i] = omp_get_team_num() + 10 * omp_get_thread_num()
            count += 1
    return count


def test_teams_have_numbers_sizes_and_chunks(is_offloaded):
    seen, owners = np.zeros((4, 3), np.int64), np.zeros(14, np.int64)
    assert numbers(seen, owners, 3) == 14
    assert seen.tolist() == [[32, 32, 0]] * 3 + [[0, 0, 0]]
    assert owners.tolist() == [i // 2 % 3 for i in range(14)]


@jit
def scalars(a):
    copied, mapped, last = 1, 2, 0
    with omp("target map(tofrom: mapped) map(from: made)"):
        copied += 10
        mapped += copied
        made = 0.5 * mapped
    with omp("target defaultmap(tofrom: scalar)"):
        mapped *= 2
    with omp("target parallel for lastprivate(last) firstprivate(copied)"):
        for i in range(len(a)):
            last = a[i] + copied
    with omp("target parallel for map(tofrom: mapped)"):
        for i in range(len(a)):
            with omp("critical"):
                mapped += a[i]
    return copied, mapped, made, last


def test_scalars_come_back_only_if_mapped(is_offloaded):
    assert scalars(np.arange(10)) == (1, 26 + 45, 6.5, 10)
    assert "one thread in each team, because of 'critical'" in scalars.report()


@jit
def atomics(values, counts, products):
    with omp("target teams distribute parallel for"):
        for i in range(len(values)):
            with omp("atomic capture"):
                ticket = counts[values[i] % 2]
                counts[values[i] % 2] += 1
            if ticket < 5:
                with omp("atomic"):
                    products[values[i] % 2] *= 2


def test_atomics(is_offloaded):
    atomics(np.arange(1001), counts := np.zeros(2, np.int32), products := np.ones(2))
    assert (counts.tolist(), products.tolist()) == ([501, 500], [32, 32])


@jit
def increment(a, first, end):
    with omp("target teams distribute parallel for"):
        for i in range(first, end):
            a[i] += 1


def test_mapped_data_moves_only_when_told(on_device):
    @jit
    def run(a, b, seen):
        with omp("target data map(to: a) map(tofrom: b[2:6])"):
            a[:] = 100
            increment(a, 0, 4)
            increment(b, 2, 6)
            seen[0] = a[0], b[2]
            omp("target update from(a[:2])")
            seen[1] = a[1], a[2]
            omp("target update to(a[3:])")
            with omp("target map(always, from: a[2:]) nowait depend(inout: a)"):
                a[3] += 1
            omp("taskwait")
            seen[2] = a[2], a[3]
            b[0] = 7
            increment(a, 0, 4)

    a, b, seen = np.zeros(4), np.zeros(8), np.zeros((3, 2))
    run(a, b, seen)
    assert seen.tolist() == [[100, 0], [1, 100], [1, 101]]
    assert (a.tolist(), b.tolist()) == ([1, 1, 1, 101], [7, 0, 1, 1, 1, 1, 0, 0])


def test_entered_data_stays_between_calls_and_is_counted(on_device):
    enter = jit(lambda a: omp("target enter data map(to: a)"))
    leave = jit(lambda a: omp("target exit data map(from: a)"))
    delete = jit(lambda a: omp("target exit data map(delete: a)"))
    a = np.zeros(3)
    for step in (enter, enter, lambda a: increment(a, 0, 3), leave):
        step(a)
        assert a.sum() == 0
    leave(a)
    assert a.sum() == 3
    for step in (enter, enter, lambda a: increment(a, 0, 3), delete, leave):
        step(a)
    assert a.sum() == 3
    enter(a[:2])
    with pytest.raises(ValueError, match="only part of this section of 'a'"):
        enter(a)
    delete(a[:2])


def test_if_and_device_choose_where_a_region_runs(on_device):
    @jit
    def where(condition, number):
        is_host = False
        with omp("target if(condition) device(number) map(from: is_host)"):
            is_host = omp_is_initial_device()
        return is_host, omp_get_num_devices()

    assert [where(True, 0), where(False, 0)] == [(False, 1), (True, 1)]
    assert where(True, omp_get_initial_device()) == (True, 1)
    with pytest.raises(ValueError, match="there is no device 5"):
        where(True, 5)


def test_device_arrays_are_used_where_they_are(device):
    array = ml.zeros(10, device=ml.device(device))
    increment(array[2:], 1, 4)
    assert array.get().tolist() == [0, 0, 0, 1, 1, 1, 0, 0, 0, 0]
    assert jit(lambda a: a)(array[3:]).get().tolist() == [1, 1, 1, 0, 0, 0, 0]
    with pytest.raises(ValueError, match="outside a target region"):
        jit(lambda a: a[0])(array)


def test_what_a_device_cannot_do_runs_on_the_host_or_is_an_error(on_device):
    @jit
    def allocates(a):
        with omp("target"):
            a[0] += np.ones(3).sum()

    @jit
    def raises(a):
        with omp("target data map(tofrom: a)"), omp("target"):
            assert a[0] == 0, "not zero"

    with pytest.warns(ml.FallbackWarning, match="kernels cannot call ones"):
        allocates(a := np.zeros(1))
    assert a[0] == 3
    with pytest.raises(RuntimeError, match="an array is on a device, but"):
        allocates(ml.zeros(1))
    with pytest.raises(AssertionError, match="not zero"):
        raises(a)
    a[0] = 0
    raises(a)


@jit
def every_reduction(a, scale, turn):
    total, product, low, high, bits, is_any = np.float32(1), 1, 1e9, np.int16(0), 0, False
    wave, last = 0j, -1.0
    with omp(
        "target teams distribute parallel for collapse(3) schedule(static) lastprivate(last)"
        " reduction(+: total, wave) reduction(*: product) reduction(min: low)"
        " reduction(max: high) reduction(^: bits) reduction(||: is_any)"
    ):
        for i in range(a.shape[0]):
            for j in range(a.shape[1] - 1, -1, -1):
                for k in range(a.shape[2]):
                    total += np.float32(a[i, j, k] % 2)
                    wave += turn * a[i, j, k]
                    product *= 2 if a[i, j, k] % 500 == 1 else 1
                    low, high = min(low, scale * a[i, j, k]), max(high, a[i, j, k])
                    bits ^= int(a[i, j, k])
                    is_any = is_any or a[i, j, k] == 77
                    last = 1.0 * i - j + k
    return total, wave, product, low, high, bits, is_any, last


def test_reductions_over_a_grid_of_any_shape(is_offloaded):
    for shape in [(1, 1, 1), (3, 5, 700), (900, 3, 2), (2, 0, 4)]:
        a = np.arange(1, math.prod(shape) + 1, dtype=np.int16).reshape(shape)
        assert every_reduction(a, -0.5, 1 + 2j) == every_reduction.py_func(a, -0.5, 1 + 2j)


@jit
def steps(a):
    total = 0
    with omp("target data map(tofrom: a)"):
        for step in range(-2, 5):
            with omp("target parallel for map(tofrom: a) reduction(+: total)"):
                for i in range(step + 2):
                    a[i] += step
                    total += a[i]
    for step in range(3):
        with omp("target map(tofrom: a)"):
            a[0] += step
        a[0] *= 2
    return total


def test_a_repeated_region_sees_new_numbers_and_new_data(is_offloaded):
    assert steps(a := np.ones(6, int)) == steps.py_func(wanted := np.ones(6, int))
    assert a.tolist() == wanted.tolist()


@jit
def deferred(a):
    result, gate, before = 0, 0, -1
    with omp("parallel num_threads(2)"):
        if omp_get_thread_num() == 0:
            with omp("task depend(out: a) shared(gate)"):
                is_open = 0
                while not is_open:
                    with omp("atomic read"):
                        is_open = gate
                a[:] = 1
            for factor in range(2, 5):
                with omp("target teams distribute parallel for nowait depend(inout: a)"):
                    for i in range(len(a)):
                        a[i] = a[i] * factor + i
            omp("target enter data map(to: a) nowait depend(inout: a)")
            with omp("target map(from: result) nowait depend(inout: a)"):
                result = a[1]
                a[1] = 0
            omp("target exit data map(from: a) nowait depend(inout: a)")
            before = a[1] + result
            with omp("atomic write"):
                gate = 1
            omp("taskwait")
            result += 1000
    return before, result


def test_nowait_makes_a_task_that_keeps_to_its_dependences(is_offloaded):
    assert deferred(a := np.zeros(3, int)) == (0, 1041)
    assert a.tolist() == [24, 0, 58]
    assert f"    runs as a task\n    {'not ' * (not is_offloaded)}offloaded" in deferred.report()


@jit
def other_forms(a, weights, sums):
    with omp("target data map(tofrom: a) map(from: made) use_device_ptr(a)"):
        with omp("target teams loop is_device_ptr(a) firstprivate(weights)"):
            for i in range(len(a)):
                total = 0.0
                with omp("loop reduction(+: total)"):
                    for j in range(a.shape[1]):
                        total += a[i, j] * weights[j]
                with omp("parallel for"):
                    for j in range(a.shape[1]):
                        a[i, j] += total
        with omp("target teams distribute simd"):
            for i in range(len(a)):
                sums[i] = a[i, 0]
        with omp("target simd map(from: made) lastprivate(made)"):
            for i in range(len(a)):
                made = sums[i] + a[i, 1]
    return made


def test_loop_nested_teams_and_device_pointers(is_offloaded):
    ours, wanted = ((np.arange(60.0).reshape(20, 3), np.arange(3), np.zeros(20)) for _ in "12")
    assert other_forms(*ours) == other_forms.py_func(*wanted)
    assert [each.tolist() for each in ours] == [each.tolist() for each in wanted]
    assert other_forms.report().count(": a work-item for each iteration") == 2


def test_the_default_device_and_mandatory_offload(on_device, monkeypatch):
    @jit
    def is_on_host(number):
        omp_set_default_device(number)
        with omp("target map(from: answer)"):
            answer = omp_is_initial_device()
        return answer

    assert [is_on_host(1), is_on_host(0)] == [True, False]
    monkeypatch.setenv("OMP_TARGET_OFFLOAD", "mandatory")
    monkeypatch.setattr("manylane.omp.offload.calls.offload_devices", list)
    with pytest.raises(RuntimeError, match="is mandatory, but there is no device"):
        is_on_host(0)


def test_nothing_keeps_an_array_after_its_last_use(on_device):
    lent, resident = np.zeros(4), ml.zeros(4)
    for array in (lent, resident, lent, resident):
        increment(array, 0, 4)
    assert lent.tolist() == resident.get().tolist() == [2] * 4
    memory = weakref.ref(resident.memory)
    del resident, array
    gc.collect()
    assert memory() is None


@jit
def scratch_and_bins(points, out, counts, tops):
    spare = np.empty(2)
    with omp(
        "target teams distribute parallel for private(spare)"
        " reduction(+: counts[:3]) reduction(max: tops)"
    ):
        for i in range(len(points)):
            powers = np.ones((2, 3))
            for k in range(1, 3):
                powers[0, k] = powers[0, k - 1] * points[i]
            spare[i % 2] = powers[0, i % 3] + powers[1, 1]
            out[i] = spare[i % 2]
            counts[i % 3] += 1
            tops[i % 2] = max(tops[i % 2], i)
    with omp("target teams distribute num_teams(2) thread_limit(8)"):
        for row in range(5):
            tile = np.zeros(6, np.int64)
            with omp("parallel for num_threads(4)"):
                for k in range(5):
                    tile[k] = row * k
            out[row] += tile.sum()


def test_small_arrays_and_reduced_ones_stay_on_the_device(is_offloaded):
    ours, wanted = ((np.arange(600.0), np.zeros(600), np.ones(4, int), np.zeros(2)) for _ in "12")
    scratch_and_bins(*ours)
    scratch_and_bins.py_func(*wanted)
    assert [each.tolist() for each in ours] == [each.tolist() for each in wanted]
    assert ": a work-item for each iteration" in scratch_and_bins.report()
    assert ": a work-group for each team" in scratch_and_bins.report()


def test_an_array_that_outlives_its_iteration_is_not_made_in_one_place(on_device):
    @jit
    def run(a):
        with omp("target"):
            new = np.ones(1)
            for _ in range(3):
                old = new
                new = np.zeros(1)
                new[0] += old[0] + 1
            a[0] = new[0]

    with pytest.warns(ml.FallbackWarning):
        run(a := np.zeros(1))
    assert a[0] == 4


@jit
def inner_teams(seen, wanted):
    with omp("target teams num_teams(1) thread_limit(8)"):
        seen[2, 0] = omp_get_max_threads()
        with omp("parallel num_threads(3)"):
            seen[0, omp_get_thread_num()] = omp_get_num_threads()
        with omp("parallel for if(wanted) num_threads(2) schedule(static, 2)"):
            for i in range(5):
                seen[1, i] = 10 * omp_get_num_threads() + omp_get_thread_num()


def test_if_and_num_threads_size_a_team_inside_a_region(is_offloaded):
    for wanted, row in [(True, [20, 20, 21, 21, 20]), (False, [10] * 5)]:
        inner_teams(seen := np.zeros((3, 5), int), wanted)
        assert seen.tolist() == [[3, 3, 3, 0, 0], row, [8 if is_offloaded else 4, 0, 0, 0, 0]]


def test_one_array_may_be_in_several_maps_of_a_region(on_device):
    @jit
    def run(x, y):
        with omp("target teams distribute parallel for map(from: y) map(to: x)"):
            for i in range(len(x)):
                y[i] = x[i] + 1

    run(a := np.arange(4.0), a)
    assert a.tolist() == [1, 2, 3, 4]


def test_a_region_uses_the_section_that_it_maps(on_device):
    @jit
    def run(a, is_vague):
        with omp("target data map(tofrom: a[:4])"), omp("target data map(tofrom: a[4:])"):
            with omp("target teams distribute parallel for map(tofrom: a[4:])"):
                for i in range(4, 8):
                    a[i] += 1
            if is_vague:
                increment(a, 4, 8)

    run(a := np.zeros(8), False)
    assert a.tolist() == [0] * 4 + [1] * 4
    with pytest.raises(ValueError, match="several sections"):
        run(a, True)


def test_an_atomic_update_of_a_field(is_offloaded):
    @jit
    def run(records):
        with omp("target teams distribute parallel for"):
            for i in range(1000):
                with omp("atomic"):
                    records[i % 2].hits += 1
                with omp("atomic"):
                    records[i % 2]["weight"] += 0.5

    run(records := np.zeros(2, [("hits", "i4"), ("weight", "f4")]))
    assert records.tolist() == [(500, 250)] * 2


def test_what_one_thread_assigns_reaches_the_rest_of_its_team(is_offloaded):
    @jit
    def run(a, out):
        with omp("target teams num_teams(1)"):
            total = 0.0
            with omp("parallel"):
                for _ in range(2):
                    with omp("single"):
                        total = 0.0
                    with omp("for reduction(+: total)"):
                        for i in range(len(a)):
                            total += a[i]
                    with omp("for"):
                        for i in range(len(a)):
                            out[0, i] = total
        with omp("target"):
            first = 0.0
            with omp("single"):
                first = a[1]
            with omp("parallel for"):
                for i in range(len(a)):
                    out[1, i] = first

    run(np.arange(4.0), out := np.zeros((2, 4)))
    assert out.tolist() == [[6] * 4, [1] * 4]


def test_a_linear_variable_of_a_loop_that_teams_share(on_device):
    @jit
    def run(a):
        at = 1
        with omp("target teams distribute simd linear(at: 2)"):
            for i in range(3):
                a[at] = i + 1
                at += 2

    run(a := np.zeros(6))
    assert a.tolist() == [0, 1, 0, 2, 0, 3]


@jit
def extremes(a, rows):
    least, greatest, ignoring = math.inf, -math.inf, math.inf
    with omp("target teams loop reduction(min: least, ignoring) reduction(max: greatest)"):
        for i in range(len(a)):
            least, greatest = np.minimum(least, a[i]), np.maximum(greatest, a[i])
            ignoring = min(ignoring, a[i])
    with omp("target teams distribute"):
        for row in range(2):
            peak = 0.0
            with omp("parallel for reduction(max: peak)"):
                for i in range(len(a) // 2):
                    peak = np.maximum(peak, a[2 * i + row])
            rows[row] = peak
    return least, greatest, ignoring


@pytest.mark.parametrize("place", [0, 778, 4998])
def test_min_and_max_pass_nan_on_if_the_loop_does(is_offloaded, place):
    a, rows = np.arange(1.0, 5001), np.zeros(2)
    assert extremes(a, rows) == (1, 5000, 1)
    a[place] = math.nan
    np.testing.assert_equal(extremes(a, rows), (math.nan, math.nan, np.nanmin(a)))
    np.testing.assert_equal(rows, [math.nan, 5000])


@pytest.mark.filterwarnings("error")
def test_a_linear_variable_steps_by_itself_and_comes_back(is_offloaded):
    @jit
    def run(a, step):
        given, moved, inner = 1, 1, 10
        with omp("target parallel for linear(given: step) linear(moved: 2)"):
            for i in range(6):
                a[0, i], a[1, i] = given, moved
                moved += 2
        with omp("target map(tofrom: inner)"), omp("simd linear(inner)"):
            for i in range(6):
                a[2, i] = inner
        return given, moved, inner

    assert run(a := np.zeros((3, 6)), 3) == (16, 13, 15)
    assert a.tolist() == [[*range(1, 17, 3)], [*range(1, 12, 2)], [*range(10, 16)]]


@pytest.mark.filterwarnings("error")
def test_sections_hand_on_what_is_lastprivate_and_tasks_hand_on_nothing(is_offloaded):
    @jit
    def run(a):
        last = 0
        with omp("target parallel sections lastprivate(last)"):
            with omp("section"):
                last = 1
            with omp("section"):
                last = 2
        with omp("target"):
            kept = 3
            with omp("task"):
                kept = 4
                a[0] = kept
            omp("taskwait")
            a[1] = kept
        return last

    assert run(a := np.zeros(2)) == 2
    assert a.tolist() == [4, 3]


@pytest.mark.filterwarnings("error")
def test_no_thread_starts_with_what_the_last_iteration_hands_on(is_offloaded):
    @jit
    def run(a):
        x = 5
        with omp("target teams distribute parallel for firstprivate(x) lastprivate(x)"):
            for i in range(len(a)):
                a[i] = x
                if i == len(a) - 1:
                    x = 6
        with omp("target parallel for firstprivate(x) lastprivate(x) schedule(static, 1)"):
            for i in range(len(a)):
                a[i] += x
                if i == len(a) - 1:
                    x = 7
        with omp("target parallel map(tofrom: x)"), omp("for firstprivate(x) lastprivate(x)"):
            for i in range(len(a)):
                a[i] += x
                if i == len(a) - 1:
                    x = 8
        return x

    for size in (257, 2**16 + 1):
        assert run(a := np.zeros(size)) == 8
        assert set(a) == {18}


@pytest.mark.filterwarnings("error")
def test_chunks_without_teams_run_each_iteration_once(is_offloaded):
    @jit
    def run(a, chunk):
        total = 0
        with omp("target parallel for schedule(static, chunk) reduction(+: total)"):
            for i in range(len(a)):
                a[i] += 1
                total += i
        return total

    for chunk in (1, 7):
        assert run(a := np.zeros(1000), chunk) == sum(range(1000))
        assert set(a) == {1}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_min_and_max_of_arrays_pass_nan_on_if_the_loop_does(is_offloaded, dtype):
    @jit
    def run(a, least, greatest, ignoring):
        with omp("target teams loop reduction(min: least) reduction(max: greatest, ignoring)"):
            for i in range(len(a)):
                least[i % 3] = min(a[i], least[i % 3])
                greatest[0, i % 3] = np.maximum(greatest[0, i % 3], a[i])
                ignoring[i % 3] = max(ignoring[i % 3], a[i])

    a = np.array([*range(1, 3000), math.nan], dtype)
    found = np.array([[9, 9, 9], [math.nan, 0, 0], [math.nan, 0, 0]], dtype)
    run(a, found[0], found[1:2], found[2])
    wanted = [[1, 2, math.nan], [math.nan, 2999, math.nan], [math.nan, 2999, 2997]]
    np.testing.assert_equal(found, wanted)


@pytest.mark.filterwarnings("error")
def test_critical_guards_what_a_whole_region_shares(is_offloaded):
    @jit
    def run(counts):
        total = 0
        with omp("target teams distribute parallel for"):
            for i in range(600):
                with omp("critical"):
                    counts[i % 2] += 1
        with omp("target teams distribute map(tofrom: total)"):
            for _ in range(100):
                with omp("parallel for"):
                    for j in range(4):
                        with omp("critical"):
                            total += j
        return total

    assert run(counts := np.zeros(2)) == 600
    assert counts.tolist() == [300, 300]


@pytest.mark.filterwarnings("ignore::manylane.FallbackWarning")
def test_a_captured_array_has_its_copy_on_the_device_too(on_device):
    table = np.zeros(4)

    def bump(i):
        table[i] += 1

    @jit
    def run(allocates):
        with omp("target data map(tofrom: table)"):
            table[0] = 100
            for _ in range(2):
                with omp("target teams distribute parallel for"):
                    for i in range(4):
                        table[i] += i
                with omp("target parallel for"):
                    for i in range(4):
                        bump(i)
            if allocates:
                with omp("target"):
                    bump(len(np.arange(table[1])) % 4)

    run(False)
    assert table.tolist() == [2, 4, 6, 8]
    with pytest.raises(RuntimeError, match="an array is on a device, but"):
        run(True)


def test_the_report_says_where_the_latest_call_ran(on_device, monkeypatch):
    @jit
    def chooses(a, first):
        for turn in range(first, 2):  # noqa: B007
            with omp("target if(turn < 1)"):
                a[0] += 1

    @jit
    def sorts(a):
        with omp("target"):
            a[0] = np.sort(a)[1]

    def verdict(function, *arguments):
        function(np.zeros(2), *arguments)
        return function.report().splitlines()[1].strip()

    plan, choice = "one work-item, as it has no teams", "'if' or the device's number chose the host"
    assert verdict(chooses, 1) == f"not offloaded, because {choice}"
    assert verdict(chooses, 0) == f"offloaded: {plan}; but at times on the host, because {choice}"
    assert verdict(chooses, 2) == f"offloaded: {plan}"
    with pytest.warns(ml.FallbackWarning):
        assert verdict(sorts).startswith("not offloaded, because of ")
    assert verdict(sorts).endswith("kernels cannot call sort")
    assert "not offloaded" in sorts.report(np.zeros(2))
    monkeypatch.setattr("manylane.omp.offload.calls.offload_devices", list)
    assert verdict(chooses, 0) == f"not offloaded, because there is no device; on one: {plan}"


def row_sum(row):
    total, scale, seen = 0.0, 2, 0
    with omp("parallel for reduction(+: total) private(scale) lastprivate(seen) num_threads(1)"):
        for j in range(len(row)):
            scale = 3
            total += scale * row[j]
            seen = 10 * omp_get_num_threads() + omp_get_thread_num()
    return total * scale + seen


def test_a_called_function_may_have_a_parallel_loop(is_offloaded):
    @jit
    def run(a, sums):
        with omp("target teams distribute"):
            for i in range(len(a)):
                sums[i] = row_sum(a[i])
        with omp("target teams distribute parallel for"):
            for i in range(len(a)):
                sums[i] += row_sum(a[i])

    run(a := np.arange(12.0).reshape(4, 3), sums := np.zeros(4))
    assert sums.tolist() == (12 * a.sum(axis=1) + 20).tolist()


def test_atomic_flags_and_private_counters(is_offloaded):
    @jit
    def run(a, marks):
        is_found = False
        with omp("target teams distribute parallel for map(tofrom: is_found)"):
            for i in range(len(a)):
                own = np.zeros(1, np.int8)
                with omp("atomic"):
                    own[0] += a[i]
                with omp("atomic read"):
                    mark = marks[i]
                if own[0] + mark == 7:
                    with omp("atomic write"):
                        is_found = True
        return is_found

    assert [run(np.arange(n), np.ones(n, np.int16)) for n in (6, 7)] == [False, True]


def test_a_loop_may_take_its_length_from_the_device(is_offloaded):
    @jit
    def run(a, ends, wanted):
        with omp("target data map(to: ends) map(tofrom: a)"):
            with omp("target"):
                ends[0], ends[1] = wanted, 1
            with omp("target teams distribute parallel for"):
                for i in range(0, ends[0], ends[1]):
                    a[i] += 1
            with omp("target parallel for"):
                for i, _ in enumerate(a[: max(ends)]):
                    a[i] += 1

    for stale, wanted in [(0, 700), (900, 5)]:
        run(a := np.zeros(1000), np.array([stale, 0]), wanted)
        assert a.tolist() == [2] * wanted + [0] * (1000 - wanted)


class Tally:
    def __init__(self, counts):
        self.counts = counts

    def sum(self, i):
        self.counts[i] += 1
        return 1


def test_a_team_makes_a_hidden_call_once(is_offloaded):
    @jit
    def run(tally, out):
        add = tally.sum
        with omp("target teams distribute"):
            for i in range(2):
                one = tally.sum(i)
                with omp("parallel for"):
                    for j in range(3):
                        out[i, j] += one
        with omp("target teams distribute"):
            for i in range(2):
                one = sum(map(add, (i,)))
                with omp("parallel for"):
                    for j in range(3):
                        out[i, j] += one

    run(tally := Tally(np.zeros(2)), out := np.zeros((2, 3)))
    assert (tally.counts.tolist(), out.tolist()) == ([2, 2], [[2] * 3] * 2)
