"""Launch sizes, arguments, captured values, devices, and when code is compiled."""

import dataclasses
import functools
import sys
import threading
import types

import numpy as np
import pytest
from kernel_support import find_device, load_module

import manylane as ml
from manylane.kernels.host import variants


@ml.kernel
def saxpy(a, x, y):
    i = ml.global_id(0)
    y[i] += a * x[i]


@ml.kernel
def apply(function, x):
    x[ml.global_id(0)] = function(x[ml.global_id(0)])


@pytest.fixture
def translations(monkeypatch):
    """Lists the functions that are translated during a test."""
    seen, translate = [], variants.translate_kernel
    spy = lambda function, *rest: seen.append(function) or translate(function, *rest)  # noqa: E731
    monkeypatch.setattr(variants, "translate_kernel", spy)
    return seen


def test_saxpy_on_host_and_device_arrays(anywhere):
    x, y = np.arange(1000, dtype=np.float32), np.ones(1000, np.float32)
    saxpy[x.size](2.0, x, y)
    dx, dy = ml.to_device(x), ml.to_device(y)
    for a in (2.0, 2.0, 3.0):
        saxpy[x.size, 256](a, dx, dy)
    saxpy[0](1.0, x[:0], y[:0])
    saxpy[0](1.0, dx, y=dy)
    np.testing.assert_array_equal(y, 2 * x + 1)
    np.testing.assert_array_equal(dy.get(), 9 * x + 1)


def test_source_is_readable(cpu):
    x = np.zeros(4, np.float32)
    source = saxpy.source(np.float32(2), x, x.copy())
    assert "__kernel void saxpy(float a, __global float *x, __global float *y)" in source
    assert "y[i] = y[i] + a * x[i];" in source
    assert f'"{__file__}"' in source


def test_fix_ups_are_left_out_where_conditions_allow(cpu):
    @ml.kernel
    def guarded(a, b, offset):
        i, n = ml.global_id(0), a.size
        if i == 0 or i >= n:
            return
        b[n - 1 - i] = a[i - 1] + (i - 1) % 3
        if i >= offset:
            b[i - offset] = a[min(max(i - 5, 0), n)]

    source = guarded.source(np.zeros(9), np.zeros(9), 2)
    assert "ml_" not in source
    assert "long" not in source


def test_a_pair_is_two_dimensional_if_the_kernel_is(anywhere):
    @ml.kernel
    def mark(a):
        a[ml.global_id(0), ml.global_id(1)] += 1

    a = np.zeros((6, 2))
    for sizes in (a.shape, (a.shape, None), (a.shape, (3, 1)), ([6, 2], [1, 2])):
        mark[sizes](a)
    assert (a == 4).all()


@pytest.mark.parametrize(
    ("sizes", "error", "message"),
    [
        (2.5, TypeError, "must be integers"),
        (-1, ValueError, "not negative"),
        ((8, 0), ValueError, "a group has 1 to"),
        (((8, 8), 4), ValueError, "differ in dimensions"),
        ((1, 1, 1, 1), ValueError, "one to three"),
        ((2**14, 2**14), ValueError, "too large for"),
    ],
)
def test_bad_sizes(cpu, sizes, error, message):
    with pytest.raises(error, match=message):
        saxpy[sizes](1.0, np.zeros(2**14, np.float32), np.zeros(2**14, np.float32))


def test_bad_arguments(cpu):
    x = np.zeros(4)
    with pytest.raises(TypeError, match=r"saxpy\[n\]"):
        saxpy(1.0, x, x)
    with pytest.raises(TypeError, match="missing a required argument: 'y'"):
        saxpy[4](1.0, x)
    with pytest.raises(TypeError, match="cannot take a list, as 'x' is"):
        saxpy[4](1.0, [1.0] * 4, x)
    with pytest.raises(ValueError, match="writes to 'y', which is read-only"):
        saxpy[4](1.0, x, np.broadcast_to(1.0, 4))
    for dtype in (object, "U3", ">f8", np.longdouble, "M8[s]"):
        with pytest.raises(TypeError, match=r"'x'.* dtype"):
            saxpy[4](1.0, np.zeros(4, dtype), x)
    with pytest.raises(TypeError, match="unknown kernel option 'bounds_check'"):
        ml.kernel(bounds_check=True)


@pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are evaluated at once")
def test_an_annotation_may_name_what_is_never_imported(cpu):
    @ml.function
    def put(out: Tensor, value: np.int8, at=0):  # noqa: F821
        out[at] = value

    @ml.kernel
    def store(out: Tensor, value: np.uint8):  # noqa: F821
        put(out, value)

    store[1](out := np.zeros(1), 2.5)
    assert out[0] == 2


def test_annotations_convert_and_check(anywhere):
    @ml.kernel
    def fill(out: ml.Array[np.float64], value: "np.float32" = 0.1, *, shift: int = 0.5):
        out[0] = value + shift

    out = np.zeros(1)
    fill[1](out)
    assert out[0] == np.float32(0.1)
    with pytest.raises(TypeError, match="'out' must be an array of float64, not int64"):
        fill[1](np.zeros(1, np.int64))


def test_one_translation_for_each_signature(cpu, translations):
    fresh = ml.kernel(saxpy.function)
    for count, dtype in [(4, "f4"), (9, "f4"), (4, "f8"), (7, "f4")]:
        fresh[count](count / 2, np.ones(count, dtype), ml.zeros(count, dtype))
    assert translations.count(saxpy.function) == 2


def test_changed_constants_never_run_stale_code(cpu, tmp_path):
    module = load_module(
        tmp_path,
        """
        def helper():
            return SCALE * settings.gain * weights[1] + options["bias"] + TABLE[1]

        def simpler():
            return SCALE

        @ml.kernel
        def compute(out):
            out[0] = abs(helper())
        """,
    )
    module.SCALE, module.weights, module.options = 2, [0, 1], {"bias": 0}
    module.settings, module.TABLE = types.SimpleNamespace(gain=1), np.zeros(2)
    changes = [
        "SCALE = -3.5",
        "settings.gain = 4",
        "weights[1] = 2",
        "options['bias'] = 1",
        "TABLE[1] = 5",
        "TABLE = np.arange(4, dtype='i2')[::-2]",
        "TABLE = (0, 7)",
        "abs = float",
        "helper = simpler",
        "SCALE = 0.0",
        "SCALE = -0.0",
    ]
    out = ml.zeros(1)
    for change in ["pass", *changes]:
        exec(change, vars(module))
        for _ in range(2):
            module.compute[1](out)
            assert repr(float(out[0])) == repr(float(eval("abs(helper())", vars(module)))), change


def test_changed_functions_never_run_stale_code(cpu, tmp_path):
    module = load_module(
        tmp_path,
        """
        import functools

        def helper(a=1, *, b=2):
            return a + b

        def other(a=1, *, b=2):
            return a * b

        def converter(kind):
            def convert(x: kind):
                return x
            return ml.function(convert)

        class Model:
            def method(self):
                return 1
            __call__, value = method, property(method)

        def total(model, convert):
            members = model.method() + model() + model.value + MODEL()
            return members + helper() + bound() + convert(2.5) + bool(OPTIONS)

        @ml.kernel
        def compute(out, model, convert):
            out[0] = total(model, convert)

        MODEL, OPTIONS, bound, convert = Model(), {}, functools.partial(other), converter(float)
        """,
    )
    changes = [
        "helper.__code__ = other.__code__",
        "helper.__defaults__ = (5,)",
        "helper.__kwdefaults__['b'] = 7",
        "bound.keywords['a'] = 3",
        "Model.method = replacement",
        "Model.value = property(Model.method)",
        "Model.__call__ = Model.method",
        "OPTIONS['any'] = 1",
        "convert = converter(int)",
    ]
    module.replacement, out = lambda _: 2, np.zeros(1)
    for change in ["pass", *changes]:
        exec(change, vars(module))
        module.compute[1](out, module.MODEL, module.convert)
        assert out[0] == module.total(module.MODEL, module.convert), change


@pytest.mark.parametrize(
    "use",
    [
        *("1 if S else 2", "not S", "bool(S)", "(S or None) is None", "any((S,))", "all((S,))"),
        *("float(S)", "int(S)", "math.sqrt(S)", "S > 1", "S * 2"),
    ],
)
def test_an_objects_own_conversions_are_watched(cpu, tmp_path, use):
    module = load_module(
        tmp_path,
        f"""
        class Setting:
            value = 0
            __bool__ = lambda self: bool(self.value)
            __int__ = lambda self: self.value
            __float__ = lambda self: float(self.value)
            __gt__ = lambda self, other: self.value > other
            __mul__ = lambda self, other: self.value * other

        S = Setting()

        @ml.kernel
        def compute(out):
            out[0] = {use}
        """,
    )
    for module.S.value in (0, 4):
        module.compute[1](out := np.zeros(1))
        assert out[0] == eval(use, vars(module))


def test_numbers_inside_callable_arguments_do_not_recompile(cpu, translations):
    @dataclasses.dataclass
    class Line:
        slope: float
        table: np.ndarray

        @property
        def offset(self):
            return self.table[0]

        def __call__(self, value):
            return self.slope * value + self.offset

    for k in (1.0, 2.0, 3.0):
        x, line = np.ones(2), Line(k, np.array([k]))
        apply[2](lambda value, k=k: value + k, x)
        apply[2](line, x)
        apply[2](lambda value: line(value) - k, x)  # noqa: B023
        apply[2](functools.partial(max, k * 100), x)
        apply[2](np.negative, x)
        assert x[0] == -max(k * 100, line(line(1 + k)) - k)
    assert len(translations) == 5


def test_a_kernel_can_be_a_method(anywhere):
    class Scaler:
        __slots__ = ("factor", "values")

        @ml.kernel
        def run(self, shift):
            self.values[ml.global_id(0)] *= self.factor + shift

    scaler = Scaler()
    scaler.factor, scaler.values = 2, ml.full(3, 1.0)
    scaler.run[3](1)
    assert scaler.values.get().tolist() == [3, 3, 3]


def test_a_helper_whose_file_has_changed_is_refused(cpu, tmp_path):
    text = "def step(v):\n    return v + 1\n"
    module = load_module(tmp_path, text)
    load_module(tmp_path, text.replace("+", " -"))
    with pytest.raises(ml.KernelError, match="reload the module"):
        apply[1](module.step, np.zeros(1))


def test_more_than_2_to_the_31_elements(cpu):
    @ml.kernel
    def mark(a):
        if ml.global_id(0) == ml.global_size(0) - 1:
            a[2 * ml.global_id(0)] = a[-1] = 1

    a = np.zeros(2**31 + 1024, np.uint8)
    mark[2**30 + 256](a)
    assert np.flatnonzero(a[2**31 :]).tolist() == [510, 1023]


def test_a_field_more_than_2_to_the_31_of_its_size_away(cpu):
    @ml.kernel
    def mark(a):
        a["flag"][len(a) - 1 - ml.global_id(0)] = 1

    a = np.zeros(2**23 + 2, [("flag", "u1"), ("rest", "u1", 255)])
    mark[2](a)
    assert a["flag"][-3:].tolist() == [0, 1, 1]


def test_two_lambdas_on_one_line(cpu):
    x = np.full(1, 3.0)
    for function in (
        lambda v: v + 1,
        lambda v: v * 2,
        (lambda v: lambda v: v - 5)(0),
        lambda v: -v,
    ):
        apply[1](function, x)
    assert x[0] == -3


def test_kernels_in_ipython(cpu, monkeypatch, tmp_path):
    shells = pytest.importorskip("IPython.core.interactiveshell")
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    shell = shells.InteractiveShell(user_ns={"ml": ml, "x": (x := np.zeros(1))})
    for value in (1, 20):
        shell.run_cell(f"%config\n@ml.kernel\ndef add(x):\n    x[0] += {value}\n").raise_error()
        shell.run_cell("add[1](x)").raise_error()
    assert x[0] == 21


def test_threads_share_a_kernel(cpu):
    def work(out, a):
        for _ in range(200):
            saxpy[8](a, ones, out)

    ones, outputs = ml.full(8, 1, "f4"), [ml.zeros(8, "f4") for _ in range(4)]
    threads = [threading.Thread(target=work, args=(n, 1.0 * a)) for a, n in enumerate(outputs)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert [out[0] for out in outputs] == [0, 200, 400, 600]


def test_choosing_a_device(monkeypatch):
    monkeypatch.delenv("MANYLANE_DEVICE", raising=False)
    assert ml.current_device() is ml.devices()[0] is ml.device(0)
    monkeypatch.setenv("MANYLANE_DEVICE", "python")
    with ml.device("cpu") as cpu:
        assert ml.current_device() is cpu is find_device("cpu")
    assert ml.current_device().kind == "python"
    with pytest.raises(LookupError, match=r"no device matches 'tpu'.*Manylane"):
        ml.device("tpu")


def test_plain_python_can_debug_device_arrays(cpu):
    x = ml.to_device(np.arange(4.0))
    with ml.device("python"):
        saxpy[2](1.0, x[:2], x[2:])
        stranger = ml.zeros(4)
    assert x.get().tolist() == [0, 1, 2, 4]
    with pytest.raises(ValueError, match="'y' is on <python"):
        saxpy[4](1.0, x, stranger)
