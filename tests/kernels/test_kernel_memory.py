"""NumPy arguments on devices with and without the host's memory, and device arrays."""

import pickle
import warnings

import numpy as np
import pytest

import manylane as ml
from manylane.kernels.host.staging import TransferWatch


@ml.kernel
def running_sum(source, target):
    for i in range(len(target)):
        target[i] += source[i]


def test_unwritten_elements_keep_their_values(any_memory):
    base = np.arange(60.0)
    expected = base.copy()
    for view in (np.s_[5:9], np.s_[1::20], np.s_[::-2]):
        running_sum[1](np.broadcast_to(100.0, 60), base[view])
        expected[view] += 100
    np.testing.assert_array_equal(base, expected)


@pytest.mark.parametrize(
    "views", [np.s_[:-1, 1:], np.s_[:, :], np.s_[::2, 1::2], np.s_[::-1, :], np.s_[3:, :4]]
)
def test_overlapping_arguments_behave_as_in_python(any_memory, views):
    actual, expected = np.arange(12.0), np.arange(12.0)
    running_sum[1](*(actual[view] for view in views))
    running_sum.function(*(expected[view] for view in views))
    np.testing.assert_array_equal(actual, expected)


def test_assigning_a_host_array_to_a_view_of_itself(cpu):
    host = np.arange(1 << 22)
    ml.asarray(host)[1:] = host[:-1]
    np.testing.assert_array_equal(host[1:], np.arange(len(host) - 1))


def test_storing_some_fields_leaves_the_others(any_memory):
    @ml.kernel
    def shift(records):
        records[0] = records[1]

    table = np.arange(8, dtype="i4").view([("x", "i4"), ("y", "i4"), ("z", "i4", 2)])
    shift[1](table[["x", "z"]])
    assert table.view("i4").tolist() == [4, 1, 6, 7, 4, 5, 6, 7]


def test_misaligned_fields(any_memory):
    records = np.ones(5, [("tag", "u1"), ("value", "f8")])
    running_sum[1](records["value"], records["value"])
    running_sum[1](records["tag"], records["value"])
    assert records.tolist() == [(1, 3.0)] * 5
    with pytest.raises(ValueError, match="overlap, and one is misaligned"):
        running_sum[1](records["value"][:-1], records["value"][1:])


def test_a_captured_array_can_be_written_and_overlap_an_argument(any_memory):
    table = np.arange(4.0)

    @ml.kernel
    def shift(tail):
        for i in range(3):
            tail[i] += table[i]
        table[0] = -1

    shift[1](table[1:])
    assert table.tolist() == [-1, 1, 3, 6]


def test_only_written_arrays_come_back(cpu, monkeypatch):
    sizes, download = [], cpu.download
    monkeypatch.setattr(
        cpu, "download", lambda *rest: sizes.append(rest[2].size) or download(*rest)
    )
    running_sum[1](np.ones(100), np.ones(10))
    assert sizes == []
    monkeypatch.setattr(cpu, "shares_host_memory", False)
    running_sum[1](np.ones(100), np.ones(10))
    assert sizes == [80]


def test_one_warning_when_transfers_dominate():
    watch = TransferWatch("blur")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(50):
            watch.record(2**24, copying=1, computing=2)
            watch.record(64, copying=2, computing=1)
        assert not caught
        for _ in range(50):
            watch.record(2**24, copying=2, computing=1)
    assert [(each.category, each.filename) for each in caught] == [(ml.TransferWarning, __file__)]


def test_slicing_device_arrays(anywhere):
    host = np.arange(60).reshape(3, 4, 5)
    device = ml.to_device(host)
    for index in np.s_[1, ::-1, (..., 2), (1, slice(1, 3), None), 2:2, (-1, -1, -1)]:
        np.testing.assert_array_equal(np.asarray(device[index]), host[index], strict=True)
    for array in (host, device):
        array[0, ::2] = -1
        array[1:, 1] = np.arange(5)
        array[1:] = array[:-1]
        array[2, 3, 4] = 7.9
    np.testing.assert_array_equal(device.T.reshape(-1, 2).get(), host.T.reshape(-1, 2))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(device)).get(), host)
    device[1].ravel().fill(8)
    assert int(device[1, 2, 3:4]) == float(device[1, 0, :1]) == 8
    with pytest.raises(IndexError, match="out of bounds"):
        device[3]
    with pytest.raises(IndexError, match="not list"):
        device[[0, 1]]


def test_arithmetic_on_device_arrays(anywhere):
    def compute(a, b):
        c = (a * 2 + b) // 3
        c[1:] += c[:-1]
        return c, np.sqrt(a) > 1.5, -b[::-1] % np.int8(3), 1 / (np.ones(4, "f4") + a)

    a, b = np.arange(12, dtype="f4").reshape(3, 4), np.arange(4, dtype="i2")
    for actual, expected in zip(
        compute(ml.to_device(a), ml.to_device(b)), compute(a, b), strict=True
    ):
        np.testing.assert_array_equal(actual.get(), expected, strict=True)


def test_device_arrays_reject_what_numpy_rejects(cpu):
    a = ml.zeros(4, np.uint8)
    with pytest.raises(TypeError, match="Cannot cast"):
        a += 0.5
    with pytest.raises(OverflowError, match="300"):
        a + 300
    with pytest.raises(ValueError, match="broadcast"):
        a + ml.zeros(3)
    with pytest.raises(TypeError, match=r"call \.get\(\) first"):
        np.sum(a)
    with pytest.raises(TypeError, match=r"do not have np\.arcsinh for complex"):
        np.arcsinh(ml.to_device([1j]))
    with pytest.raises(TypeError, match="dtype"):
        ml.to_device(["text"])


def test_structured_device_arrays(anywhere):
    array = ml.zeros(3, np.dtype([("key", "i4"), ("value", "f8")], align=True))
    array["value"] = [1, 2, 3]
    array[1] = (5, 0.5)
    assert array[::-1].get().tolist() == [(0, 3), (5, 0.5), (0, 1)]


SOURCE = """
__kernel void saxpy(float a, __global const float *x, __global float *y)
{
    y[get_global_id(0)] += a * x[get_global_id(0)] * SCALE;
}

__kernel void flip(__global int *a, __local int *row, int2 shift)
{
    size_t x = get_local_id(0), n = get_global_size(0), at = get_global_id(1) * n + x;
    row[x] = a[at];
    barrier(CLK_LOCAL_MEM_FENCE);
    a[at] = row[n - 1 - x] + shift.y;
}
"""


def test_opencl_c_programs(compiled):
    program = ml.Program(SOURCE, "-DSCALE=2")
    x, y = np.ones(512, np.float32), ml.zeros(512, np.float32)
    program.saxpy[512, 64](3, x, y)
    program.saxpy[256](1, x, y[256:])
    program.saxpy[2](1, y[:2], x[1:4:2])
    assert (y[0], y[256], x[:4].tolist()) == (6, 8, [1, 13, 1, 13])
    a = np.arange(8, dtype=np.int32).reshape(2, 4)
    program.flip[(4, 2), (4, 1)](a, ml.LocalMemory(16), ml.int2(0, 10))
    assert a.tolist() == [[13, 12, 11, 10], [17, 16, 15, 14]]


def test_a_program_may_get_one_strided_view_twice(cpu):
    program = ml.Program("kernel void twice(global int *y, global int *x) { y[1] = 2 * x[1]; }")
    x = np.arange(4, dtype=np.int32)
    program.twice[1](x[::2], x[::2])
    assert x.tolist() == [0, 1, 4, 3]


def test_a_programs_pair_follows_the_code_that_the_kernel_uses(cpu):
    program = ml.Program("""
        #define ROW get_global_id(1)
        kernel void flat(global int *count) { atomic_inc(count); /* No get_global_id(1). */ }
        int row(void) { return ROW; }
        kernel void helped(global int *count) { if (row() >= 0) atomic_inc(count); }
        kernel void commented(global int *count) {
            // This kernel has rows.
            if (get_global_id(1) < 9) atomic_inc(count);
        }""")
    for name, items in {"flat": 4, "helped": 8, "commented": 8}.items():
        getattr(program, name)[4, 2](count := np.zeros(1, np.int32))
        assert count[0] == items, name


def test_a_programs_pair_ignores_functions_that_are_only_named(cpu):
    program = ml.Program("""
        #define ALIAS row
        #define APPLY(unused, function) function()
        #define LEAST(a, b) ((a) < (b) ? (a) : (b))
        int row(void);
        kernel void scale(global int *count) { if (row() >= 0) atomic_inc(count); }
        kernel void flat(global int *count) {
            int scale = 1, row = 2;
            atomic_add(count, LEAST(scale, row));
        }
        kernel void aliased(global int *count) { if (ALIAS() >= 0) atomic_inc(count); }
        kernel void applied(global int *count) { if (APPLY(0, row) >= 0) atomic_inc(count); }
        int row(void) { return get_global_id(1); }""")
    for name, items in {"flat": 4, "scale": 8, "aliased": 8, "applied": 8}.items():
        getattr(program, name)[4, 2](count := np.zeros(1, np.int32))
        assert count[0] == items, name


def test_quotes_in_a_programs_options_are_kept(cpu):
    x = np.zeros(1, np.int32)
    ml.Program("kernel void k(global int *x) { *x = SUM; }", '-D "SUM=1 + 2"').k[1](x)
    assert x[0] == 3


def test_mistakes_with_programs(cpu):
    program, x = ml.Program(SOURCE, "-DSCALE=2"), np.ones(4, np.float32)
    with pytest.raises(TypeError, match="'x' must be an array of float32, not float64"):
        program.saxpy[4](1, np.ones(4), x)
    with pytest.raises(TypeError, match=r"saxpy\(a, x, y\) was given 2"):
        program.saxpy[4](x, x)
    with pytest.raises(TypeError, match="'a' must be of type float"):
        program.saxpy[4](x, x, x)
    with pytest.raises(AttributeError, match="no kernel 'daxpy'"):
        program.daxpy[4]()
    with pytest.raises(ml.BuildError, match="SCALE"):
        ml.Program(SOURCE).saxpy[4](1, x, x)
