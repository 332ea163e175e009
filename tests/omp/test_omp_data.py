"""Data-sharing clauses, and the rules for variables that they leave out."""

import math

import numpy as np
import pytest

from manylane.omp import jit, omp, omp_get_thread_num

omp("declare reduction(closest: omp_out = min(omp_out, omp_in)) initializer(omp_priv = omp_orig)")


def test_private_and_firstprivate_leave_the_original():
    @jit
    def run():
        seen, scratch, start, shared = np.zeros((2, 4)), 5, 10, 0
        with omp(
            "parallel default(none) private(scratch) firstprivate(start) shared(seen, shared)"
        ):
            me = omp_get_thread_num()
            scratch = 0.5 * me
            start += me
            omp("barrier")
            seen[0, me], seen[1, me] = scratch, start
            if me == 3:
                shared = 1.5
        return seen, scratch, start, shared

    seen, *scalars = run()
    assert seen.tolist() == [[0, 0.5, 1, 1.5], [10, 11, 12, 13]]
    assert scalars == [5, 10, 1.5]


def test_what_an_inner_function_reads_later_is_not_private():
    @jit
    def run(n):
        one = last = 0

        def first():
            return one

        later = lambda: (first(), last)  # noqa: E731
        alias = later
        with omp("parallel"):
            with omp("single"):
                one = n
        with omp("parallel for"):
            for i in range(n):
                last = i
        return alias()

    assert run(5) == (5, 4)


def test_temporaries_are_private_and_results_are_shared():
    @jit
    def run(values):
        out, temporary = np.zeros(len(values)), 99.0
        with omp("parallel"):
            with omp("single"):
                scale = values.max()
            with omp("for"):
                for i in range(len(values)):
                    temporary = values[i] / scale
                    if i % 2:
                        odd = temporary
                    if i % 2:
                        out[i] = odd
                    if i == 7:
                        found = i
        return out, found

    values = np.arange(20_000.0)
    out, found = run(values)
    assert np.array_equal(out, run.py_func(values)[0])
    assert found == 7
    assert "shared: found, scale\n    private: i, odd, temporary" in run.report()


def test_lastprivate_takes_the_last_iteration():
    @jit
    def run(n):
        last, carried, j = -1.0, 100, -1
        with omp("parallel for lastprivate(last, i) schedule(dynamic, 3)"):
            for i in range(n):
                last = i * 0.5
        with omp("parallel for firstprivate(carried) lastprivate(carried)"):
            for _ in range(n):
                carried += 1
        with omp("parallel for"):
            for j in range(0, n, 3):  # noqa: B007
                pass
        return last, carried, j, i if n else 0

    assert run(40) == (19.5, 110, 39, 39)
    assert run(0) == (-1.0, 100, -1, 0)


def test_linear_variables_follow_the_iteration():
    @jit
    def run(n, step):
        out, j, k = np.zeros((2, n), np.int64), 5, 1
        with omp("parallel for linear(j: step)"):
            for i in range(n):
                out[0, i] = j
                j += step
        with omp("simd linear(k)"):
            for i in range(n):
                out[1, i] = k
                k += 1
        return out, j, k

    (out, *ends), (wanted, *wanted_ends) = run(37, 3), run.py_func(37, 3)
    assert (out.tolist(), ends) == (wanted.tolist(), wanted_ends)


def test_threadprivate_persists_and_copyin_starts_it():
    @jit
    def run():
        own, seen = 7, np.zeros(4, np.int64)
        omp("threadprivate(own)")
        with omp("parallel copyin(own)"):
            own += omp_get_thread_num()
        own += 100
        with omp("parallel"):
            seen[omp_get_thread_num()] = own
        return seen

    assert run().tolist() == [107, 8, 9, 10]


def test_each_call_starts_a_threadprivate_variable_afresh():
    @jit
    def run(first):
        count, row, seen = first, np.full(2, first), np.zeros((2, 4), np.int64)
        omp("threadprivate(count, row)")
        count, row[0] = 50, 60
        for _ in range(2):
            with omp("parallel"):
                count += 1
                row[0] += omp_get_thread_num()
                seen[0, omp_get_thread_num()] = 100 * count + row[0]
        with omp("parallel copyin(row)"):
            row[0] += omp_get_thread_num()
            omp("barrier")
            seen[1, omp_get_thread_num()] = row[0]
        return seen

    for n in (1, 2):
        others = [100 * (n + 2) + n + 2 * thread for thread in (1, 2, 3)]
        assert run(n).tolist() == [[5260, *others], [60, 61, 62, 63]]


tickets, history = 10, np.zeros(3)
omp("threadprivate(tickets, history)")


def take_ticket():
    global tickets
    tickets += 1
    history[0] += 0.5
    return tickets


def test_threadprivate_globals_last_from_call_to_call():
    global tickets

    @jit
    def take(seen):
        with omp("parallel default(none) shared(seen)"):
            for _ in range(omp_get_thread_num() + 1):
                seen[omp_get_thread_num()] = take_ticket() + history[0]
        return seen

    @jit
    def from_master():
        with omp("parallel copyin(tickets, history)"):
            pass

    @jit
    def from_single():
        global tickets
        with omp("parallel"), omp("single copyprivate(tickets, history)"):
            tickets, history[0] = 0, 100

    tickets = 20
    assert take(np.zeros(4)).tolist() == [21.5, 13, 14.5, 16]
    assert take(np.zeros(4)).tolist() == [23, 16, 19, 22]
    assert (tickets, history[0]) == (22, 1)
    from_master()
    assert take(np.zeros(4)).tolist() == [24.5, 26, 27.5, 29]
    from_single()
    assert take(np.zeros(4)).tolist() == [101.5, 103, 104.5, 106]
    tickets = 0.5
    with pytest.raises(TypeError, match="'tickets' must stay a number of type int64"):
        take(np.zeros(4))


def test_copyprivate_fills_each_threads_own_elements():
    @jit
    def run():
        seen, row = np.zeros(4), np.zeros(2)
        with omp("parallel private(row)"):
            with omp("single copyprivate(row)"):
                row[:] = 5
            row[1] += omp_get_thread_num()
            omp("barrier")
            seen[omp_get_thread_num()] = row[1]
        return seen

    assert run().tolist() == [5, 6, 7, 8]


def test_copyprivate_broadcasts_numbers_and_arrays():
    @jit
    def run():
        seen = np.zeros(4)
        with omp("parallel private(value, row)"):
            with omp("single copyprivate(value, row)"):
                value, row = 2.5, np.arange(3)
            value += omp_get_thread_num()
            omp("barrier")
            seen[omp_get_thread_num()] = value + row[2]
        return seen

    assert run().tolist() == [4.5, 5.5, 6.5, 7.5]


@pytest.mark.parametrize("directive", ["parallel for", "simd", "parallel for simd", "taskloop"])
def test_every_reduction_operator(directive):
    @jit
    def run(a):
        total, less, product, low, high = 10, 0.0, 2.0, 99.0, np.int32(-99)
        every, some, odd, both, either = np.uint8(254), 0, 0, True, False
        with omp(
            f"{directive} reduction(+: total) reduction(-: less) reduction(*: product)"
            " reduction(min: low) reduction(max: high) reduction(&: every) reduction(|: some)"
            " reduction(^: odd) reduction(&&: both) reduction(||: either)"
        ):
            for i in range(len(a)):
                total += i
                less -= a[i]
                product *= 2.0 if a[i] == 5 else 1.0
                low, high = min(low, a[i] + 0.5), max(high, -a[i])
                every &= np.uint8(a[i] | 96)
                some |= 1 << i % 40
                odd ^= i * i
                both, either = both and a[i] > 0, either or a[i] == 9
        return total, less, product, low, high, every, some, odd, both, either

    for size in (0, 3, 203):
        a = np.random.default_rng(size).integers(1, 20, size, np.int32)
        assert run(a) == run.py_func(a)


def test_reduction_on_a_region_and_on_a_loop_in_it():
    @jit
    def run(a):
        threads, total, seen = 0, 0, np.zeros(4, a.dtype)
        with omp("parallel reduction(+: threads)"):
            threads += 1
            with omp("for reduction(+: total)"):
                for i in range(len(a)):
                    total += a[i]
            seen[omp_get_thread_num()] = total
        return threads, seen

    for a in (np.arange(100, dtype=np.float32), np.arange(100) * 1j):
        threads, seen = run(a)
        assert (threads, seen.tolist()) == (4, [a.sum()] * 4)


def test_reduction_on_arrays_and_sections():
    @jit
    def run(values, counts, peaks):
        with omp("parallel for reduction(+: counts) reduction(max: peaks[1:])"):
            for i in range(len(values)):
                counts[values[i] % 2, values[i] % 5] += 1
                peaks[1 + i % 2] = max(peaks[1 + i % 2], values[i])
        return counts, peaks

    values = np.random.default_rng(1).integers(0, 10**6, 20_000)
    results = [f(values, np.ones((2, 5)), np.full(3, -4)) for f in (run, run.py_func)]
    assert all(map(np.array_equal, *results))


def test_user_defined_reductions():
    @jit
    def run(a):
        omp("declare reduction(gcd: int: omp_out = math.gcd(omp_out, omp_in))")
        divisor, best = 0, (math.inf, -1)
        with omp("parallel for simd reduction(gcd: divisor) reduction(closest: best)"):
            for i in range(len(a)):
                divisor = math.gcd(divisor, int(a[i]))
                best = min(best, (abs(a[i] - 500.0), i))
        return divisor, best

    a = 6 * np.random.default_rng(2).integers(1, 1000, 301)
    assert run(a) == run.py_func(a)


def test_private_arrays_have_their_own_elements():
    @jit
    def run(start, scratch, last):
        seen = np.zeros(4)
        with omp("parallel firstprivate(start) private(scratch)"):
            me = omp_get_thread_num()
            start[0] += me
            scratch[:] = me
            omp("barrier")
            seen[me] = start.sum() + 10 * scratch.sum()
        with omp("parallel for lastprivate(last)"):
            for i in range(9):
                last[:] = i
        return seen

    arrays = np.ones(2), np.ones(2), np.zeros(2)
    assert run(*arrays).tolist() == [2, 23, 44, 65]
    assert np.concatenate(arrays).tolist() == [1, 1, 1, 1, 8, 8]


def test_a_team_can_swap_shared_arrays():
    @jit
    def smooth(a, steps):
        b = a.copy()
        with omp("parallel"):
            for _ in range(steps):
                with omp("for simd"):
                    for i in range(1, len(a) - 1):
                        b[i] = (a[i - 1] + a[i + 1]) / 2
                with omp("single"):
                    a, b = b, a
        return a

    a = np.random.default_rng(3).random(101)
    assert np.array_equal(smooth(a.copy(), 7), smooth.py_func(a.copy(), 7))


def test_a_section_may_assign_for_an_earlier_one_to_read():
    @jit
    def run(patience):
        is_ready = data = received = 0
        with omp("parallel sections"):
            with omp("section"):
                for _ in range(patience):
                    with omp("atomic read seq_cst"):
                        seen = is_ready
                    if seen:
                        received = data
                        break
            with omp("section"):
                data = 21
                data *= 2
                with omp("atomic write seq_cst"):
                    is_ready = 1
        return received

    assert run(10**10) == 42


def test_assignment_expressions_are_followed_in_order():
    @jit
    def run(a):
        read_first = maybe = temporary = 0
        with omp("parallel"), omp("single"):
            read_first = maybe = 5
        with omp("parallel for"):
            for i in range(len(a)):
                if i > 0 and (temporary := i * i) > 1:
                    a[i] = temporary
        is_long = len(a) > 100 and (maybe := 1) > 0
        return (read_first := read_first + 1), maybe, is_long

    assert run(a := np.zeros(4)) == (6, 5, False)
    assert a.tolist() == [0, 0, 4, 9]
    assert "private: i, temporary" in str(run.report())


def test_what_is_assigned_before_a_continue_is_lastprivate():
    @jit
    def run(a):
        x = y = 0.0
        with omp("parallel for"):
            for i in range(len(a)):
                x = a[i]
                if x < 0:
                    continue
                y = a[i] = 2 * x
        return x, y

    assert run(np.array([-1.0, 2, -3, -4])) == (-4, 4)
    assert "lastprivate: x\n" in f"{run.report()}\n"


def test_a_private_array_may_be_replaced():
    @jit
    def run(a):
        total, row, seen = np.ones(3), a[0], np.zeros(len(a))
        with omp("parallel for reduction(+: total)"):
            for each in a:
                total = total + each
        with omp("parallel for firstprivate(row) num_threads(1)"):
            for i in range(len(a)):
                seen[i], row = row[1], a[:, i % 3]
        return total, seen

    total, seen = run(a := np.arange(24.0).reshape(8, 3))
    assert total.tolist() == (a.sum(axis=0) + 1).tolist()
    assert seen.tolist() == [1, 3, 4, 5, 3, 4, 5, 3]


def test_min_and_max_pass_nan_on_if_the_loop_does():
    @jit
    def run(a):
        least, greatest, ignoring = math.inf, -math.inf, math.inf
        with omp("parallel for simd reduction(min: least, ignoring) reduction(max: greatest)"):
            for x in a:
                least, greatest = np.minimum(least, x), np.maximum(greatest, x)
                ignoring = min(ignoring, x)
        return least, greatest, ignoring

    np.testing.assert_equal(run(np.array([2, math.nan, 1, 3])), (math.nan, math.nan, 1))


def test_a_declared_reduction_belongs_to_its_function():
    def helper():
        omp("declare reduction(mine: omp_out = max(omp_out, omp_in))")

    @jit
    def run():
        omp("declare reduction(mine: omp_out += omp_in)")
        helper()
        count = 0
        with omp("parallel reduction(mine: count)"):
            count += 1
        return count

    assert run() == 4


def test_a_reduced_section_keeps_its_first_bounds():
    @jit
    def run(counts, at):
        with omp("parallel for reduction(+: counts[at : at + 2]) lastprivate(at)"):
            for i in range(10):
                at = i % 2 + 3
                counts[at - 2] += 1

    run(counts := np.zeros(6), 1)
    assert counts.tolist() == [0, 5, 5, 0, 0, 0]


def test_two_loops_can_use_one_name_for_a_temporary():
    @jit
    def run(p, out):
        with omp("parallel for"):
            for i in range(len(p)):
                for k in range(3):
                    if p[i, k] == p[i].min():
                        best = k
                out[0, i], last = best, i
        with omp("parallel"), omp("for"):
            for i in range(last + 1):
                for k in range(3):
                    if p[i, k] == p[i].max():
                        best = last = k
                out[1, i] = best

    p, out = np.random.default_rng(0).random((500, 3)), np.zeros((2, 500))
    run(p, out)
    assert np.array_equal(out, [p.argmin(axis=1), p.argmax(axis=1)])
    assert not any("best" in n for n in run.report().splitlines() if "shared:" in n)


def test_the_report_warns_of_a_shared_temporary():
    @jit
    def run(a):
        sign = 0
        with omp("parallel for"):
            for i in range(len(a)):
                if a[i]:
                    sign = 1 if a[i] > 0 else -1
                a[i] *= sign

    assert "warning: threads share 'sign'" in run.report(np.ones(3))


def test_a_reduction_of_an_element_or_a_row_can_read_the_rest(is_offloaded):
    @jit
    def run(a, h):
        with omp("target teams distribute parallel for reduction(+: a[0], h[2])"):
            for i in range(1, len(a)):
                h[2] += h[1] * i
                for j in range(a.shape[1]):
                    a[0, j] += a[i, j]

    a, h = np.arange(18.0).reshape(6, 3), np.arange(4.0)
    run(b := a.copy(), h)
    assert np.array_equal(b, [a.sum(axis=0), *a[1:]])
    assert h.tolist() == [0, 1, 17, 3]


marks = np.zeros(1)
omp("#pragma omp threadprivate(marks)")
omp("omp declare reduction(either: omp_out |= omp_in)")


def test_a_declaration_in_a_module_can_start_as_in_c():
    @jit
    def run():
        seen = 0
        with omp("parallel reduction(either: seen)"):
            marks[0] = omp_get_thread_num()
            omp("barrier")
            seen |= 1 << int(marks[0])
        return seen

    assert run() == 15


def test_what_only_thread_zero_assigns_reaches_its_team():
    @jit
    def run(seen):
        with omp("parallel"):
            me, own = omp_get_thread_num(), 0
            if me == 0:
                scale, own = seen[0] + 3, 1
            if omp_get_thread_num() == 1:
                table, own = np.arange(4), 2
            omp("barrier")
            seen[me] = 10 * scale * table[me] + own
        return seen

    assert run(np.zeros(4)).tolist() == [1, 32, 60, 90]
