"""Bad directives, and exceptions that are raised inside regions."""

import importlib.util
import textwrap
import traceback

import numpy as np
import pytest

from manylane.omp import (
    KernelError,
    jit,
    omp,
    omp_get_thread_num,
    omp_init_lock,
    omp_set_lock,
    omp_unset_lock,
)

LOOP = "\n    for i in range(n): a[i] = i"
DEEP = "-" * 7000 + "n"

# The body of f(a, n), what the carets point at, and parts of the message.
BAD = [
    (f'with omp("parallel for shedule(static)"):{LOOP}', "shedule", "did you mean 'schedule'"),
    ("def g(k): return sum(g(j) for j in range(k))\ng(n)", "g", "call itself only directly"),
    (f'with omp("parallel for shared(a, i)"):{LOOP}', "i", "each iteration has its own 'i'"),
    (
        'with omp("for ordered"):\n  for i in range(n):\n    with omp("ordered"): pass\n'
        '    with omp("ordered"): n = i',
        'with omp("ordered"): n = i',
        "only one 'ordered' block",
    ),
    ('with omp("paralel"): pass', "paralel", "did you mean 'parallel'"),
    ('with omp("parallel fr"): pass', "fr", "did you mean 'for'"),
    (f'with omp("for schedule(dinamic, 4)"):{LOOP}', "dinamic", "did you mean 'dynamic'"),
    ('with omp("parallel "\n    "nowait"): pass', "nowait", "'parallel' cannot have"),
    ('with omp("parallel private(a"): pass', "(", "never closed"),
    ('with omp("parallel if(n >)"): pass', "n >", "not an expression"),
    (f'with omp("parallel if({DEEP})"): pass', DEEP, "nested too deeply"),
    ('with omp("parallel num_threads(0)"): pass', "num_threads", "at least 1"),
    ('with omp("parallel if(n) num_threads(2) num_threads(3)"): pass', "num_threads", "twice"),
    ('with omp("parallel if(n) if(parallel: n > 9)"): pass', "if", "twice for one construct"),
    ('with omp("parallel default(shared, none)"): pass', "none", "default does not take"),
    ('with omp("target defaultmap(tofrom: scaler)"): pass', "scaler", "defaultmap does not take"),
    (
        f'with omp("for schedule(monotonic, nonmonotonic: guided)"):{LOOP}',
        "schedule",
        "and nonmono",
    ),
    (f'with omp("simd linear(n: 0.5)"):{LOOP}', "linear", "needs an integer step"),
    ('flag = 0\nomp("flush(flagg)")', "flagg", "did you mean 'flag'"),
    ('total = 0\nwith omp("parallel private(totl)"): pass', "totl", "did you mean 'total'"),
    ('with omp("parallel shared(n) private(n)"): pass', "n", "already shared"),
    ('with omp("parallel reduction(maxx: n)"): n += 1', "reduction", "did you mean 'max'"),
    ('with omp("parallel reduction(n)"): n += 1', "reduction", "needs an operator"),
    ('with omp("critical (c) hint(16)"): pass', "hint", "16 is not a hint"),
    ('with omp("critical (c) hint(n)"): pass', "n", "must be a constant"),
    ('with omp("parallel copyin(n)"): pass', "n", "not threadprivate"),
    ('with omp("parallel default(none) shared(a)"):\n    a[0] = n', "n", "add shared(n)"),
    ('with omp("parallel"):\n    return 1', "return 1", "return cannot leave 'parallel'"),
    ('with omp("for"):\n    for i in range(n): break', "break", "break cannot leave 'for'"),
    ('while n:\n    with omp("critical"): continue', "continue", "cannot leave 'critical'"),
    (f'with omp("for"):\n    n = 1{LOOP}', "n = 1", "one for loop, and nothing else"),
    (f'with omp("for collapse(2)"):{LOOP}', "a[i] = i", "2 perfectly nested"),
    (
        'with omp("for collapse(2) linear(n)"):\n  for i in range(n):\n    for j in range(i): pass',
        "i",
        "cannot depend on 'i'",
    ),
    ('with omp("single"):\n    omp("barrier")', "barrier", "directly inside 'single'"),
    (f'with omp("master"), omp("for"):{LOOP}', "for", "directly inside 'master'"),
    ('with omp("critical"), omp("critical"): pass', "critical", "waits for the critical"),
    ('with omp("section"): pass', "section", "inside 'sections'"),
    ('with omp("sections"): n = 1', "n = 1", "in no section"),
    ('with omp("for"):\n    for i in a:\n        with omp("ordered"): pass', "ordered", "clause"),
    ('with omp("simd"):\n    for i in a:\n        with omp("task"): pass', "task", "'simd'"),
    ('with omp("parallel"): omp("cancel for")', "for", "directly inside 'for'"),
    ('with omp("atomic"): a[0] = a[1] + 1', "a[0] = a[1] + 1", "not an atomic update"),
    ('with omp("atomic capture"):\n    n = a[0]\n    a[0] = n + 1', "n", "atomic changes `n`"),
    ('with omp("atomic capture"):\n    n = a[0]\n    a[0] = (a[0] + 1) % 4', "a[0]", "`a[0]`"),
    (f'with omp("for schedule(runtime, 4)"):{LOOP}', "schedule", "takes no chunk size"),
    (f'with omp("taskloop grainsize(2) num_tasks(2)"):{LOOP}', "num_tasks", "exclude each other"),
    (f'with omp("simd simdlen(8) safelen(4)"):{LOOP}', "simdlen", "exceeds safelen"),
    (f'with omp("simd aligned(a: 24)"):{LOOP}', "aligned", "power of two"),
    (f'with omp("simd aligned(n)"):{LOOP}', "n", "expected an array"),
    ('with omp("parallel private(n)"): a[0] = n', "n", "use firstprivate(n)"),
    ("a = [0.0] * n", "[0.0] * n", "use np.full"),
    ('with omp("parallel num_threads(2**70**70)"): pass', "2**70**70", "does not fit"),
    ('omp("parallel")', "parallel", "needs a block"),
    ('with omp(f"parallel num_threads({n})"): pass', 'f"parallel num_threads({n})"', "constant"),
    (
        'with omp("parallel private(n)"):\n  n = 0\n  with omp("for reduction(+: n)"):'
        "\n    for i in a: n += i",
        "n",
        "its own 'n'",
    ),
]


@pytest.mark.parametrize(("body", "blamed", "message"), BAD, ids=[row[2] for row in BAD])
def test_a_bad_directive_is_an_error_at_its_place(body, blamed, message, tmp_path):
    path = tmp_path / "bad.py"
    path.write_text(
        f"from manylane.omp import *\n@jit\ndef f(a, n):\n{textwrap.indent(body, ' ')}\n"
    )
    specification = importlib.util.spec_from_file_location("bad", path)
    specification.loader.exec_module(module := importlib.util.module_from_spec(specification))
    with pytest.raises(KernelError) as caught:
        module.f(np.zeros(4), 4)
    at = caught.value.at
    assert at.text == path.read_text().splitlines()[at.line - 1]
    assert at.text[at.column :][: at.width] == blamed
    assert message in str(caught.value)
    assert f"\n{' ' * at.column}{'^' * at.width}\nhint: " in str(caught.value)


def test_the_report_warns_of_likely_mistakes():
    @jit
    def run(a):
        raced, guarded, product, lost, stayed = 0, 0, 1, 0, 0
        with omp("parallel for reduction(+: product)"):
            for each in a:
                raced += each
                product *= each
                with omp("atomic"):
                    guarded += each
        with omp("task"):
            lost = 1
        with omp("target"):
            stayed = 1
        return raced, guarded, product, lost, stayed

    lines = run.report(np.arange(3)).splitlines()
    assert [line.split("warning: ")[1] for line in lines if "warning" in line] == [
        "threads may race to update 'raced': use reduction, atomic or critical",
        "'product' is reduced with +, but updated with another operator",
        "later code does not see the task's 'lost': add shared(lost)",
        "'stayed' does not come back: add map(tofrom: stayed)",
    ]


def check(i, bad):
    if i == bad:
        raise ValueError(f"bad {i}")


def step(a, bad):
    with omp("for schedule(dynamic) nowait"):
        for i in range(len(a)):
            check(100 + i, bad)
    omp("barrier")


def test_an_exception_anywhere_in_a_team_reaches_the_caller():
    @jit
    def run(a, bad):
        lock, total, flag = omp_init_lock(), 0, 0
        with omp("parallel"):
            check(omp_get_thread_num(), bad)
            for _ in range(10):
                step(a, bad)
            with omp("for ordered schedule(static, 1) reduction(+: total)"):
                for i in range(len(a)):
                    check(200 + i, bad)
                    with omp("ordered"):
                        check(300 + i, bad)
                    total += 1
            with omp("critical"):
                check(400 + omp_get_thread_num(), bad)
            omp_set_lock(lock)
            check(500 + omp_get_thread_num(), bad)
            omp_unset_lock(lock)
            with omp("single"):
                for i in range(len(a)):
                    with omp("task"):
                        check(600 + i, bad)
            with omp("master"):
                check(700, bad)
                with omp("atomic write"):
                    flag = 1
            seen = 0
            while not seen:
                with omp("atomic read"):
                    seen = flag
            with omp("for simd"):
                for i in range(len(a)):
                    check(800 + i, bad)
        a[0] = total

    for bad in (0, 3, 105, 200, 219, 307, 402, 501, 611, 700, 813):
        with pytest.raises(ValueError, match=f"^bad {bad}\n") as caught:
            run(a := np.zeros(20), bad)
        assert a[0] == 0
        assert traceback.extract_tb(caught.tb)[-1].line.startswith("raise ValueError")
        run(a, -1)
        assert a[0] == 20


def test_boundscheck_stops_at_the_bad_index():
    @jit(boundscheck=True)
    def run(a, n):
        with omp("parallel for"):
            for i in range(n):
                a[i] = 1

    whole = np.zeros(12)
    with pytest.raises(IndexError, match="index 10 is out of bounds for size 10"):
        run(whole[:10], 11)
    assert whole[10] == 0


def test_allocation_and_arguments_are_checked():
    make = jit(lambda n: np.zeros((n, n)))
    with pytest.raises(ValueError, match=r"shape \(-1, -1\)"):
        make(-1)
    with pytest.raises(MemoryError):
        make(2**40)
    fill = jit(lambda a: a.fill(1))
    with pytest.raises(ValueError, match="'a', which is read-only"):
        fill(np.broadcast_to(0.0, 4))
    with pytest.raises(ValueError, match="not aligned"):
        fill(np.zeros(17, np.uint8)[1:].view(np.float64))
    with pytest.raises(TypeError, match="cannot take a list"):
        fill([1, 2])
    with pytest.raises(ValueError, match="precision must be"):
        jit(precision="exact")


def test_the_report_warns_of_temporaries_that_stay_shared():
    @jit
    def run(a):
        looped = tasked = teamed = by_hand = count = 0
        with omp("parallel for"):
            for i in range(len(a)):
                if i % 2:
                    looped = i
                a[i] = looped if i % 2 else 0
        with omp("parallel"), omp("single"), omp("taskloop"):
            for i in range(len(a)):
                if i % 2:
                    tasked = i
                a[i] = tasked if i % 2 else 0
        with omp("target teams distribute"):
            for i in range(len(a)):
                if i % 2:
                    teamed = i
                a[i] = teamed if i % 2 else 0
        with omp("parallel"):
            if omp_get_thread_num() == 0:
                count = 4
            omp("barrier")
            for i in range(omp_get_thread_num(), len(a), count):
                if i % 2:
                    by_hand = i
                a[i] = by_hand if i % 2 else 0

    lines = run.report(np.zeros(4)).splitlines()
    warned = [line.split("'")[1] for line in lines if "may race to assign" in line]
    assert warned == ["looped", "tasked", "teamed", "by_hand"]


def serial_steps(a, step):
    for i in range(0, len(a), step):
        a[i] = 1


def shared_steps(a, step):
    with omp("parallel for"):
        for i in range(0, len(a), step):
            a[i] = 1


def inner_steps(a, step):
    with omp("parallel for simd"):
        for i in range(len(a)):
            a[i] = i in range(0, len(a), step)


def offloaded_steps(a, step):
    with omp("target teams distribute parallel for"):
        for i in range(0, len(a), step):
            a[i] = 1


def sliced_steps(a, step):
    a[::step] = 1


@pytest.mark.parametrize(
    "function", [serial_steps, shared_steps, inner_steps, offloaded_steps, sliced_steps]
)
def test_a_step_of_zero_raises(is_offloaded, function):
    run = jit(function)
    with pytest.raises(ValueError, match=r"the step of a \w+ must not be zero"):
        run(a := np.zeros(5), 0)
    assert not a.any()
    run(a, 2)
    assert a.tolist() == [1, 0, 1, 0, 1]


def test_arange_refuses_a_step_of_zero():
    with pytest.raises(ZeroDivisionError):
        jit(lambda step: np.arange(0, 4, step))(0)


def test_code_that_cannot_raise_may_still_have_steps():
    @jit
    def run(a, step):
        with omp("parallel for ordered(1)"):
            for i in range(1, len(a)):
                omp("ordered depend(sink: i - 1)")
                serial_steps(a[i], step)
                a[i, 0] += a[i - 1, 0]
                omp("ordered depend(source)")

    run(a := np.zeros((3, 3)), 2)
    assert a.tolist() == [[0, 0, 0], [1, 0, 1], [2, 0, 1]]


def clear(a):
    with omp("for"):
        for i in range(len(a)):
            a[i] = 0


def clear_through_another(a):
    clear(a)


def add_up(a):
    total = 0.0
    with omp("for reduction(+: total)"):
        for each in a:
            total += each
    return total


def count(a):
    with omp("critical"):
        a[0] += 1


def wait(a):
    omp("barrier")


@pytest.mark.parametrize(
    ("callee", "around", "message"),
    [
        (clear, "single", "'for' cannot be directly inside 'single'"),
        (clear_through_another, "task", "'for' cannot be directly inside 'task'"),
        (wait, "master", "'barrier' cannot be directly inside 'master'"),
        (count, "critical", "waits for the critical section around it"),
        (add_up, "taskgroup", "each thread has its own 'total' to reduce into"),
    ],
)
def test_nesting_is_checked_across_calls(callee, around, message):
    @jit
    def run(a):
        callee(a)
        with omp("parallel"), omp(around):
            callee(a)

    with pytest.raises(KernelError, match=message) as caught:
        run(np.ones(9))
    assert "called from run" in str(caught.value)


def test_a_called_function_may_keep_its_directives_out_of_a_team():
    def total(a, is_alone):
        if is_alone:
            return a.sum()
        return add_up(a)

    @jit
    def run(a, is_alone):
        with omp("parallel"), omp("single"):
            inside = total(a, is_alone)
        return inside, add_up(a)

    assert run(np.ones(9), True) == (9, 9)
