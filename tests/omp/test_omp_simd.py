"""Vector loops."""

import math

import numpy as np
import pytest

import manylane as ml
from manylane.omp import KernelError, jit, omp, omp_get_thread_num

SIZES = (0, 1, 7, 8, 9, 63, 64, 65, 251)


def test_a_loop_runs_each_iteration_once_at_any_length():
    @jit
    def run(x, y, first):
        with omp("parallel for simd aligned(x, y)"):
            for i in range(first, len(x)):
                y[i] += x[i - 1] * 2 if i % 3 else i

    for size in SIZES:
        x, y = np.arange(size, dtype=np.float32), np.ones(size + 9, np.float32)
        run.py_func(x, wanted := y.copy(), size % 2)
        run(x, y, size % 2)
        assert np.array_equal(y, wanted)
    assert "    vectorised, " in run.report()


def test_an_outer_loop_with_an_inner_while_is_vectorised():
    @jit
    def collatz(out):
        with omp("parallel for simd collapse(2) simdlen(4)"):
            for i in range(out.shape[0]):
                for j in range(out.shape[1]):
                    n, steps = 1 + i * out.shape[1] + j, 0
                    while n != 1:
                        n = n // 2 if n % 2 == 0 else 3 * n + 1
                        steps += 1
                        if steps == 60:
                            break
                    out[i, j] = steps
        return out

    assert np.array_equal(collatz(np.zeros((7, 37), int)), collatz.py_func(np.zeros((7, 37), int)))
    assert "vectorised, 4 lanes" in collatz.report()


def test_safelen_keeps_a_dependence_at_that_distance():
    @jit
    def run(a):
        with omp("simd safelen(5)"):
            for i in range(5, len(a)):
                a[i] += a[i - 5]
        return a

    assert np.array_equal(run(np.arange(200)), run.py_func(np.arange(200)))
    assert "vectorised, 4 lanes\n" in run.report() + "\n"


@omp("declare simd uniform(table) linear(i: 1) notinbranch")
def look_up(table, i, x):
    return table[i] * math.exp(x) if x < 0.5 else math.sin(x)


def test_functions_and_private_arrays_run_in_lanes():
    @jit
    def run(table, x):
        total, last = 0.0, 0.0
        with omp("simd reduction(+: total) lastprivate(last)"):
            for i in range(len(x)):
                powers = ml.private_array(3, np.float64)
                for k in range(3):
                    powers[k] = x[i] + k
                last = look_up(table, i, x[i]) + powers[i % 3]
                total += last
        return total, last

    for size in SIZES:
        table, x = np.random.default_rng(size).random((2, size))
        assert run(table, x) == pytest.approx(run.py_func(table, x), rel=1e-13)
    assert "    vectorised, " in run.report()


@omp("declare simd uniform(table, shift) linear(i: 2) aligned(table: 32) simdlen(2) notinbranch")
@omp("declare simd uniform(table, i) linear(shift: -1)")
def shifted(table, i, shift):
    return table[i] + shift


def aligned(values, size):
    space = np.empty(values.nbytes + size, np.uint8)
    array = np.ndarray(values.shape, values.dtype, space, -space.ctypes.data % size)
    array[...] = values
    return array


def test_a_call_in_lanes_takes_the_declaration_that_fits_it():
    @jit
    def run(table, out):
        with omp("simd"):
            for i in range(len(out)):
                even = 2 * (i + 1)
                out[i] = shifted(table, even, shift=3)
        with omp("simd"):
            for i in range(len(out)):
                if i % 2:
                    out[i] += shifted(table, 1, 9 - i)
        return out

    table = aligned(np.arange(99.0), 32)
    assert np.array_equal(run(table, np.zeros(40)), run.py_func(table, np.zeros(40)))
    first, second = run.report().split(": simd")[1:]
    assert "vectorised, 2 lanes" in first
    assert "calls shifted in lanes" in second
    assert "aligned" not in second
    with pytest.raises(ValueError, match="'table' is not aligned to 32 bytes"):
        run(table[1:], np.zeros(40))


@pytest.mark.parametrize(
    ("step", "scale", "message"),
    [
        (1, 0, r"linear\(i: 2\), but here that goes in steps of 1"),
        (2, 3, r"uniform\(shift\), but here that goes in steps of 6"),
        (2, 0, "notinbranch, but only some iterations call it"),
    ],
)
def test_a_call_that_breaks_every_declaration_is_an_error(step, scale, message):
    @jit
    def run(table):
        with omp("simd"):
            for i in range(0, len(table), step):
                table[i] = shifted(table, i, scale * i) if i > 3 else 0

    with pytest.raises(KernelError, match=f"shifted is declared {message}"):
        run(np.zeros(9))


def test_threads_start_at_aligned_elements_or_at_whole_vectors():
    @jit
    def run(blocks, chunks):
        with omp("parallel for simd aligned(blocks: 64)"):
            for i in range(len(blocks)):
                blocks[i] = omp_get_thread_num()
        with omp("parallel for simd schedule(simd: static, 5) simdlen(4)"):
            for i in range(len(chunks)):
                chunks[i] = omp_get_thread_num()

    blocks, chunks = aligned(np.zeros(50), 64), np.zeros(50)
    run(blocks, chunks)
    assert blocks.tolist() == [i // 16 for i in range(50)]
    assert chunks.tolist() == [i // 8 % 4 for i in range(50)]
    with pytest.raises(ValueError, match="'blocks' is not aligned to 64 bytes"):
        run(blocks[1:], chunks)


def test_a_loop_that_lanes_would_get_wrong_stays_scalar_and_says_why():
    @jit
    def run(a):
        total, order, found = 0, np.zeros(3, np.int64), -1
        with omp("simd"):
            for i in range(len(a)):
                total += a[i]
        with omp("simd"):
            for i in range(len(a)):
                with omp("ordered simd"):
                    order[i % 3] = order[i % 3] * 3 % 1001 + i
        with omp("simd"):
            for i in range(len(a)):
                if a[i] == 17:
                    found = i
                with omp("atomic"):
                    order[0] += 1
        return total, order[0], order[2], found

    assert run(np.arange(99)) == run.py_func(np.arange(99))
    report = run.report()
    assert "may read the 'total' of another: is it a reduction?" in report
    assert "not vectorised, because it is ordered" in report
    assert report.count("    vectorised") == 1


def row_total(row):
    total = 0
    with omp("simd reduction(+: total)"):
        for j in range(len(row)):
            total += row[j]
    return total


def test_of_nested_simd_loops_the_inner_is_vectorised():
    @jit
    def run(a):
        largest = 0
        with omp("simd reduction(max: largest)"):
            for i in range(len(a)):
                largest = max(largest, row_total(a[i]) - row_total(a[i, :3]))
        return largest

    a = np.random.default_rng(0).integers(0, 99, (21, 45))
    assert run(a) == run.py_func(a)
    assert "not vectorised, because it holds another simd loop" in run.report()
    assert "    vectorised, " in run.report()


def ulps(found, exact):
    return float(np.max(np.abs(found - exact) / np.spacing(np.abs(exact).astype(found.dtype))))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("precision", "bound"), [("high", 1), ("medium", 4), ("low", None)])
def test_maths_stays_in_lanes_within_its_bound(precision, bound, dtype):
    @jit(precision=precision)
    def run(x, out):
        with omp("simd"):
            for i in range(len(x)):
                v = x[i]
                out[:, i] = np.exp(v), np.log(v), np.sin(v), np.cos(v), np.tan(v), v**v

    x = np.random.default_rng(5).uniform(0.01, 1.5 if bound is None else 20, 20_000).astype(dtype)
    run(x, out := np.empty((6, len(x)), dtype))
    wide = x.astype(np.longdouble)
    exact = [np.exp(wide), np.log(wide), np.sin(wide), np.cos(wide), np.tan(wide), wide**wide]
    assert max(map(ulps, out, exact)) <= (bound or 2 ** (np.finfo(dtype).nmant // 2))
    assert "    vectorised, " in run.report()


def test_first_vectors_of_a_loop_with_more_than_two_billion_iterations():
    @jit
    def run(count, limit):
        total = 0
        with omp("simd reduction(+: total)"):
            for i in range(count):
                j = i
                while j < limit:
                    total, j = total + j, 2 * j + 1
        return total

    assert run(2**31 + 1000, 5) == run.py_func(5, 5)


def test_a_statement_sees_what_earlier_iterations_wrote_in_an_earlier_one():
    @jit
    def run(a, b, c, places, seen):
        with omp("simd"):
            for i in range(len(places)):
                a[2 * i + 2] = i
                seen[0, i] = a[2 * i]
                a[2 * i + 3] = i
        with omp("simd"):
            for i in range(len(places)):
                b[2 * i + 2] = 1
                b[2 * i] = 2
                b[2 * i + 3] = 3
        with omp("simd"):
            for i in range(len(places)):
                at = places[i]
                c[at + 2] = i
                seen[1, i] = c[at]
                c[at + 3] = i
        return a, b, c, seen

    def arguments():
        return *np.zeros((3, 200), np.int32), 2 * np.arange(70), np.zeros((2, 70), np.int32)

    for actual, wanted in zip(run(*arguments()), run.py_func(*arguments()), strict=True):
        assert np.array_equal(actual, wanted)
    assert run.report().count("    vectorised") == 3


def test_each_lane_starts_with_what_is_firstprivate():
    @jit
    def run(a):
        kept, found = 3.0, -1
        with omp("parallel for simd firstprivate(kept) lastprivate(kept)"):
            for i in range(len(a)):
                a[i] += kept
        with omp("for simd firstprivate(found) lastprivate(found)"):
            for i in range(len(a)):
                if a[i] < 10:
                    found = i
        return kept, found

    assert run(a := np.arange(65.0)) == (3, 6)
    assert a.tolist() == list(range(3, 68))


def test_a_shared_variable_may_stand_for_an_argument():
    @jit
    def run(a, b, seen):
        same = a
        with omp("parallel"):
            with omp("single"):
                same = b if len(a) > 1000 else same
            with omp("for simd"):
                for i in range(len(a)):
                    a[i] = 1
                    same[i] = 2
                    seen[i] = a[i]

    run(np.zeros(65), np.zeros(65), seen := np.zeros(65))
    assert seen.tolist() == [2] * 65


def test_an_inner_function_may_read_what_an_earlier_iteration_assigned():
    @jit
    def run(out):
        previous = -1

        def get():
            return previous

        with omp("simd"):
            for i in range(len(out)):
                out[i] = get()
                previous = i
        return previous

    assert run(out := np.zeros(20)) == 19
    assert out.tolist() == list(range(-1, 19))


def from_arm_to_arm(a, b):
    with omp("simd"):
        for i in range(len(a) - 1):
            if i % 2 == 0:
                a[i + 1] = b[i] + 1
            else:
                b[i] = a[i]


def past_continue(a, b):
    with omp("simd"):
        for i in range(len(a) - 1):
            if i % 2 == 0:
                k = i + 1
                a[k] = b[i] + 1
                continue
            k = i
            b[k] = a[k]


def into_an_arm(a, b):
    with omp("simd"):
        for i in range(len(a) - 1):
            ahead = a[i + 1]
            if i % 2:
                a[i] = -1
                b[i] = b[i] * b[i] + 1
            else:
                b[i] = ahead


@pytest.mark.parametrize("function", [from_arm_to_arm, past_continue, into_an_arm])
def test_a_forward_dependence_between_arms_is_kept(function):
    found, wanted = (np.arange(200.0).reshape(2, 100) for _ in range(2))
    (run := jit(function))(*found)
    function(*wanted)
    assert np.array_equal(found, wanted)
    assert "not vectorised, because an `if` may order its iterations' uses of 'a'" in run.report()


def test_arms_whose_elements_cannot_meet_stay_in_lanes():
    @jit
    def run(d, a, k):
        with omp("simd"):
            for j in range(len(d)):
                through = d[0, k] + d[k, j]
                if through < d[0, j]:
                    d[0, j] = through
        with omp("simd"):
            for j in range(len(d)):
                at = k + j
                if j % 3:
                    d[1, j], d[3, at], a[2 * j] = d[0, j], 1, 1
                else:
                    d[2, j], d[3, at], a[2 * j + 1] = 0, 2, 2
        with omp("simd safelen(4)"):
            for j in range(len(a) - 4):
                if j % 3:
                    a[j + 4] = 1
                else:
                    a[j] = 2

    report = run.report(np.ones((9, 9)), np.ones(18), 0)
    assert report.count("    vectorised, ") == 3


def put(array, at, value):
    array[at] = value


def get(array, at):
    return array[at]


def step(a, b, i):
    if i % 2 == 0:
        put(a, i + 1, b[i] + 1)
        return
    b[i] = get(a, at=i)


def through_calls(a, b):
    with omp("simd"):
        for i in range(len(a) - 1):
            if i % 2 == 0:
                put(a, i + 1, b[i] + 1)
            else:
                b[i] = get(a, i)


def arms_in_a_callee(a, b):
    with omp("simd"):
        for i in range(len(a) - 1):
            step(a, b, i)


def through_an_inner_function(a, b):
    def at(k):
        return a[k]

    with omp("simd"):
        for i in range(len(a) - 1):
            if i % 2 == 0:
                a[i + 1] = b[i] + 1
            else:
                b[i] = at(i)


def through_a_view(a, b):
    ahead = a[1:]
    with omp("simd"):
        for i in range(len(a) - 1):
            if i % 2 == 0:
                ahead[i] = b[i] + 1
            else:
                b[i] = a[i]


def through_a_choice(a, b):
    same = a if len(a) > 9 else b
    with omp("simd"):
        for i in range(len(a) - 1):
            if i % 2 == 0:
                same[i + 1] = b[i] + 1
            else:
                b[i] = a[i]


def two_names(a, b, same):
    with omp("simd"):
        for i in range(len(a) - 1):
            if i % 2 == 0:
                a[i + 1] = b[i] + 1
            else:
                b[i] = same[i]


def through_parameters(a, b):
    two_names(a, b, a)


@pytest.mark.parametrize(
    "function",
    [
        *(through_calls, arms_in_a_callee, through_an_inner_function),
        *(through_a_view, through_a_choice, through_parameters, two_names),
    ],
)
def test_a_dependence_between_arms_is_kept_through_calls_and_other_names(function):
    found, wanted = (np.arange(200.0).reshape(2, 100) for _ in range(2))
    for run, (a, b) in ((jit(function), found), (function, wanted)):
        run(*(a, b, a)[: function.__code__.co_argcount])
    assert np.array_equal(found, wanted)


def test_calls_rows_and_swapped_arrays_alone_leave_arms_in_lanes():
    def relax(new, old, i):
        if old[i] > 0:
            put(new, i, old[i - 1] + get(old, i + 1))
        else:
            put(new, i, 0)

    @jit
    def run(a, b, d):
        for k in range(len(d)):
            with omp("simd"):
                for i in range(1, len(a) - 1):
                    relax(b, a, i)
            a, b = b, a
            row, via = d[0], d[k]
            with omp("simd"):
                for j in range(len(row)):
                    if via[j] < row[j]:
                        row[j] = via[j]
                    else:
                        via[j] = 0

    assert run.report(np.ones(9), np.ones(9), np.ones((9, 9))).count("    vectorised, ") == 2


@pytest.mark.parametrize("dtype", ["f8", "f4", "u1"])
def test_the_last_iteration_that_stores_to_one_place_wins(dtype):
    def find(a, out):
        found = -1
        with omp("simd"):
            for i in range(len(a)):
                if a[i] > 70:
                    found = i
                    out[0] = a[i] + i
        return found

    compiled = jit(find)
    for seed in range(20):
        a = np.random.default_rng(seed).integers(0, 100, 128).astype(dtype)
        ours, pythons = np.zeros((2, 1))
        assert (compiled(a, ours), *ours) == (find(a, pythons), *pythons)
