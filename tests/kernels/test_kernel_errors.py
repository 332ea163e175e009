"""Refusals at translation, exceptions and `print` at run time, and the fallback."""

import traceback
import warnings

import numpy as np
import pytest
from kernel_support import load_module

import manylane as ml

REFUSALS = [
    ("total = [0.0]", "[0.0]", "cannot build lists", "private_array"),
    ("é = {1: 2}", "{1: 2}", "dictionaries", "tuple"),
    ("x[0] = missing + 1", "missing", "'missing' is not defined", "define it"),
    ("x[0] = y; y = 1", "y", "before it is assigned", "give it a value"),
    ("for k in range(n): x[k] = y; y = 1", "y", "before it is assigned", "give it a value"),
    ("x[n / 2] = 1", "x[n / 2]", "expected an integer, not float", "//"),
    ("x[0, 1] = 1", "x[0, 1]", "too many indices", "one for each axis"),
    ("x[0] = x + 1", "x + 1", "expected a number", "one element"),
    ("x[0] = 1j", "x[0]", "complex number cannot become", ".real"),
    ("x[0] = np.uint8(n) + 300", "np.uint8(n) + 300", "out of bounds for uint8", "wider"),
    ("x[0] = n * 2**64", "n * 2**64", "64 signed bits", "np.uint64"),
    ("x[0] = x[1] << 1", "x[1] << 1", "not defined for float64 and int", "int("),
    ("np.nextafter(np.half(n), 0)", "np.nextafter(np.half(n), 0)", "for float16", "functions"),
    ("x[0] = np.random.rand()", "np.random.rand()", "cannot call", "ml.random"),
    ("x[0] = np.zeros(3)[0]", "np.zeros(3)", "cannot call zeros", "private_array"),
    ("x[0] = math.sqr(2)", "math.sqr", "no attribute 'sqr'", "sqrt"),
    ("x[0] = x.mean()", "x.mean", "no attribute 'mean'", "docs"),
    ("a = ml.local_array(n, float)", "ml.local_array(n, float)", "must be a constant", "literal"),
    ("ml.private_array(4, int)[4] = 0", "ml.private_array(4, int)[4]", "out of bounds", "0"),
    ("ml.atomic_or(x, 0, 1)", "ml.atomic_or(x, 0, 1)", "does not work on", "integers"),
    ("ml.global_id(3)", "ml.global_id(3)", "no dimension 3", "0, 1 or 2"),
    ("ml.barrier(1, 2)", "ml.barrier(1, 2)", "too many", "arguments"),
    ("a, b = 1, 2, 3", "a, b", "expected 2 values, not 3", "agree"),
    ("x[0] = x if n else 1", "x if n else 1", "on one path", "same kind"),
    ("v = ml.float2(1); v.x = 2", "v.x", "cannot change part", "new one"),
    ("global total; total = 1", "global total", "outer variables", "array"),
    ("return n", "return n", "cannot return a value", "array"),
    ("with open('f'): pass", "with open('f'): pass", "context managers", "launch"),
    ("f = lambda k: f(k - 1) if k else 0; f(n)", "f", "recursive", "loop"),
    ("f = lambda: ml.private_array(2, int); f()", "ml.private_array(2, int)", "outlive", "caller"),
    ("k = 0; any((k := v) for v in x); x[0] = k", "k", "assigned in a generator", "for loop"),
]


@pytest.mark.parametrize(("statement", "culprit", "problem", "hint"), REFUSALS)
def test_refusals_point_at_the_culprit(cpu, tmp_path, statement, culprit, problem, hint):
    module = load_module(tmp_path, f"@ml.kernel\ndef bad(x, n):\n    {statement}\n")
    with pytest.raises(ml.KernelError) as caught:
        module.bad[1](np.zeros(2), 2)
    heading, text, carets, remedy, *_ = str(caught.value).splitlines()
    column = carets.index("^")
    assert heading.startswith(f"{module.__file__}:4:{column + 1}: error: ")
    assert text[column : len(carets)] == culprit
    assert problem in heading
    assert remedy.startswith("hint: ")
    assert hint in remedy
    assert not any("translate" in frame.filename for frame in traceback.extract_tb(caught.tb))


@pytest.mark.parametrize(
    ("step", "is_refused"),
    [
        ("this = records[k].copy(); best = this if this.x > best.x else best", True),
        ("best = greater(best, records[k].copy())", True),
        ("this = records[k].copy(); best = greater(best, this).copy()", False),
    ],
)
def test_private_memory_does_not_outlast_its_iteration(cpu, tmp_path, step, is_refused):
    text = f"""
        @ml.kernel
        def greatest(records):
            greater = lambda a, b: b if b.x > a.x else a
            best = records[0].copy()
            for k in range(len(records)):
                {step}
            records[0] = best
    """
    launch, records = load_module(tmp_path, text).greatest[1], np.zeros(3, [("x", "i4")])
    records["x"] = 3, 9, 5
    if is_refused:
        with pytest.raises(ml.KernelError, match="memory is reused"):
            launch(records)
    else:
        launch(records)
        assert records["x"][0] == 9


def test_a_refusal_in_a_helper_names_its_caller(cpu):
    def helper():
        return [1]

    @ml.kernel
    def caller():
        helper()

    with pytest.raises(ml.KernelError, match=r"(?s)return \[1\].*called from caller"):
        caller[1]()


def test_a_function_without_source(cpu):
    namespace = {}
    exec("def hidden(x):\n    x[0] = 1", namespace)
    with pytest.raises(ml.KernelError, match=r"(?s)cannot find the source.*define it in a file"):
        ml.kernel(namespace["hidden"])[1](np.zeros(1))


def test_fallback_warns_once_and_runs(cpu):
    @ml.kernel(fallback=True)
    def digits(x):
        x[ml.global_id(0)] = len(str([x[ml.global_id(0)].item()]))

    x = ml.to_device([5, 123])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        digits[2](x)
        digits[1](x[1:])
    assert [(each.category, each.filename) for each in caught] == [(ml.FallbackWarning, __file__)]
    assert x.get().tolist() == [3, 3]


def test_fallback_takes_any_argument(cpu):
    seen = []
    with pytest.warns(ml.FallbackWarning, match="cannot take a list"):
        ml.kernel(lambda ids: ids.append(ml.global_id(0)), fallback=True)[3](seen)
    assert seen == [0, 1, 2]


def test_too_much_local_memory(cpu):
    @ml.kernel
    def greedy(position):
        ml.atomic_add(ml.local_array(2**26, int), position, 1)

    with pytest.raises(MemoryError, match="local arrays"):
        greedy[1](1)


def test_boundscheck_raises_at_the_python_line(anywhere):
    @ml.kernel(boundscheck=True)
    def neighbours(x, shift):
        i = ml.global_id(0)
        ml.barrier()
        x[i + shift] += 1
        ml.barrier()

    base = np.zeros(12)
    neighbours[8, 4](base[2:10], -8)
    for shift, view in [(1, base[2:10]), (-9, base[2:10]), (2**40, base[2:10]), (0, base[:0])]:
        with pytest.raises(IndexError, match="out of bounds") as caught:
            neighbours[8, 4](view, shift)
        assert traceback.extract_tb(caught.tb)[-1].line == "x[i + shift] += 1"
    assert base[[0, 1, 10, 11]].tolist() == [0, 0, 0, 0]


def test_a_failed_work_item_stops(anywhere, tmp_path):
    module = load_module(
        tmp_path,
        """
        def checked(value):
            if value < 50:
                return value
            raise ValueError(f"{value} is too large", 7)

        @ml.kernel
        def walk(x, limit):
            i = ml.global_id(0)
            assert limit > 0, f"limit is {limit:+d}"
            while checked(limit) <= 0 or limit > 99:
                x[10**9] = 1
            x[i] = 1
        """,
    )
    x = np.zeros(4)
    with pytest.raises(AssertionError, match="limit is -2"):
        module.walk[4](x, -2)
    with pytest.raises(ValueError, match=r"\('100 is too large', 7\)"):
        module.walk[4](x, 100)
    assert not x.any()
    module.walk[4](x, 1)
    assert x.all()


def test_print_is_pythons(compiled, capsys):
    @ml.kernel
    def show(x, n):
        print('100% "text" %d \\ é', x[0], x[0] * 0.1 > 0, n / 3, -n, np.uint64(n) - 8, sep="|")
        print((n, x[0]), ml.float2(x[0], 2), n * 1j, None, f"{{{x[0]:{n}.2f}}} {n=}", end="!")
        print("%5.1f %d" % (x[0], n), "{1} {0}".format(n, -n))  # noqa: UP030, UP031, UP032

    show[1](np.float32([0.1]), 7)
    printed = capsys.readouterr().out
    with ml.device("python"):
        show[1](np.float32([0.1]), 7)
    assert printed == capsys.readouterr().out
    assert "2.3333333333333335" in printed


def test_printing_too_much_warns(cpu, capsys):
    flood = ml.kernel(lambda: print(*(ml.global_id(0),) * 9))
    with pytest.warns(RuntimeWarning, match="printed too much"):
        flood[60_000]()
    lines = capsys.readouterr().out.splitlines()
    assert 50_000 < len(lines) < 60_000
    assert all(len(set(line.split())) == 1 for line in lines)


def test_a_step_of_zero_raises_where_indices_are_checked(compiled):
    def mark(a, step):
        for i in range(0, len(a), step):
            a[i] = 1

    ml.kernel(mark)[1](a := np.zeros(3), 0)
    with pytest.raises(ValueError, match="the step of a range must not be zero"):
        ml.kernel(mark, boundscheck=True)[1](a, 0)
    assert not a.any()
