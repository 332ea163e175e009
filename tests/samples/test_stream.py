"""`ml.stream`. Its last tests launch no kernel, so they run on the mock of CUDA too."""

import array
import io
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import manylane as ml
from manylane import algorithms as alg

VALUES = np.arange(10_000, dtype=np.int32)


@pytest.fixture(autouse=True)
def on_device(device):
    with ml.device(device):
        yield


@ml.kernel
def scale(x, y, factor):
    i = ml.global_id(0)
    y[i] = x[i] * factor


def copy(x, y):
    y[...] = x


@pytest.mark.parametrize(("chunk", "depth"), [(None, 4), (999, 1), (999, 3), (10**9, 2)])
def test_every_row_passes_once(chunk, depth):
    out = np.zeros_like(VALUES)
    assert ml.stream(scale, VALUES, out=out, args=[3], chunk=chunk, depth=depth) == len(VALUES)
    assert_array_equal(out, VALUES * 3)


def test_several_arrays_and_the_start():
    @ml.kernel
    def step(x, pairs, total, position, start):
        i = ml.global_id(0)
        total[i] = x[i] + pairs[i, 0] * pairs[i, 1]
        position[i] = start + i

    pairs = np.stack([VALUES, VALUES % 7], axis=1)
    total, position = np.zeros_like(VALUES), np.zeros(len(VALUES), np.int64)
    ml.stream(step, VALUES, pairs, out=(total, position), chunk=3000)
    assert_array_equal(total, VALUES + VALUES * (VALUES % 7))
    assert_array_equal(position, VALUES)


def test_in_place_reads_the_old_values():
    program = ml.Program("""kernel void reverse(global const int *x, global int *y) {
        y[get_global_id(0)] = x[get_global_size(0) - 1 - get_global_id(0)]; }""")
    data = VALUES.copy()
    ml.stream(program.reverse, data, out=data, chunk=1000)
    assert_array_equal(data.reshape(10, -1), VALUES.reshape(10, -1)[:, ::-1])


def test_reduction_on_the_device():
    total = ml.zeros((), np.int64)

    def add(x):
        np.add(total, alg.reduce(x, out=ml.empty((), np.int64)), out=total)

    ml.stream(add, VALUES, chunk=2500)
    assert int(total) == VALUES.sum()


@pytest.mark.parametrize("numbers", [range(5), array.array("q", range(5))])
def test_any_sequence_of_numbers_is_an_array(numbers):
    out = np.zeros(5, np.int64)
    ml.stream(copy, numbers, out=out, chunk=2)
    assert out.tolist() == [0, 1, 2, 3, 4]


def test_a_sinks_rows_may_be_given_by_their_length():
    file = io.BytesIO()
    ml.stream(copy, VALUES.reshape(-1, 4), out=ml.Sink(file.write, np.int32, 4))
    assert file.getvalue() == VALUES.tobytes()


def test_plain_python():
    out = np.zeros(10, np.int32)
    ml.stream(scale, VALUES[:10], out=out, args=[2], chunk=3, device="python")
    assert_array_equal(out, VALUES[:10] * 2)


def test_mistakes_are_refused_before_anything_is_written():
    data = VALUES.copy()
    for error, match, inputs, options in [
        (ValueError, "one length", [data], {"out": data[1:].copy()}),
        (ValueError, "overlap", [data[:-1]], {"out": data[1:]}),
        (ValueError, "read-only", [data], {"out": np.broadcast_to(1, len(data))}),
        (ValueError, "chunk must be", [data], {"chunk": 0}),
        (ValueError, "nothing to stream", [], {}),
        (ValueError, "more rows than out", [iter([VALUES])], {"out": data[:5]}),
        (TypeError, "args=", [data, 3], {}),
        (TypeError, "host arrays", [ml.empty(4)], {}),
        (TypeError, "ml.Sink", [data], {"out": print}),
        (TypeError, "must be a function", [data], {"out": (data, ml.Sink(io.BytesIO(), "i4"))}),
        (TypeError, "np.memmap", ["data.bin"], {}),
        (TypeError, "args takes a list", [data], {"args": 2}),
    ]:
        with pytest.raises(error, match=match):
            ml.stream(copy, *inputs, **options)
    with pytest.raises(TypeError, match="step must be a kernel"):
        ml.stream(VALUES, VALUES, out=data)
    with pytest.raises(ValueError, match="writes to 'y', which is read-only"):
        ml.stream(scale, data, data, args=[2])
    with pytest.raises(TypeError, match="returned a new array"):
        ml.stream(lambda x, y: x.copy(), VALUES, out=data.copy())
    assert_array_equal(data, VALUES)
    assert ml.stream(copy, data[:0], out=data[:0]) == 0


def test_copying_strided_and_swapped_arrays():
    out = np.zeros((len(VALUES), 2), ">i4")
    ml.stream(copy, VALUES.astype(">i4")[::-1], out=out[:, 1], chunk=777)
    assert_array_equal(out, np.stack([0 * VALUES, VALUES[::-1]], axis=1))


def test_copying_from_a_reused_buffer_to_a_sink():
    def read():
        reused = np.empty(300_000, np.int32)
        for count in 10, 300_000, 0, 5, 299_999, 7:
            reused[:] = count
            yield reused[:count]

    file = io.BytesIO()
    ml.stream(copy, read(), out=ml.Sink(file.write, np.int32), chunk=200_000)
    assert file.getvalue() == b"".join(each.tobytes() for each in read())


def test_copying_pinned_arrays():
    x, out = ml.pinned((700_000, 2), np.int32), ml.pinned((700_000, 2), np.int32)[1:]
    assert type(x) is np.ndarray and x.flags.writeable and x.dtype == np.int32
    x[...] = expected = np.arange(x.size).reshape(x.shape)
    ml.stream(copy, x[1:], out=out, chunk=300_000)
    del x
    ml.pinned((700_000, 2), np.int32).fill(0)  # would reuse the pages of `out`, if they were free
    assert_array_equal(out, expected[1:])
    assert ml.pinned((0, 3)).shape == (0, 3)
    with pytest.raises(ValueError, match="negative"):
        ml.pinned(-1)


def test_copying_stops_at_an_exception():
    def step(x, y, start):
        copy(x, y)
        if start:
            raise KeyError(start)

    out = np.zeros_like(VALUES)
    with pytest.raises(KeyError, match="100"):
        ml.stream(step, VALUES, out=out, chunk=100)
    assert_array_equal(out[:100], VALUES[:100])
    assert not out[200:].any()


def resident_bytes():
    return int(re.search(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[1]) << 10


def test_copying_a_file_in_bounded_memory(tmp_path):
    """The file is larger than the mock's 256 MiB."""
    rows, peak, marks = 300, 0, []
    with (tmp_path / "data").open("wb") as file:
        file.truncate(rows << 20)
    data = np.memmap(tmp_path / "data", np.int32, "r+", shape=(rows, 1 << 18))
    data[:, 0] = np.arange(rows)

    def note(chunk):
        nonlocal peak
        peak = max(peak, resident_bytes())
        marks.extend(chunk[:, 0].tolist())

    before = resident_bytes()
    ml.stream(copy, data, out=ml.Sink(note, np.int32, data.shape[1:]), chunk=2)
    assert marks == list(range(rows))
    assert peak - before < 150 << 20


def test_a_column_of_a_file_passes_in_bounded_memory(tmp_path):
    data = np.memmap(tmp_path / "data", np.int32, "w+", shape=(1 << 15, 1024))
    sizes = []
    sink = ml.Sink(lambda _: sizes.append(resident_bytes()), np.int32)
    ml.stream(copy, data[::-1, 5], out=sink, chunk=512)
    assert max(sizes) - sizes[0] < data.nbytes // 2


@pytest.mark.skipif(not shutil.which("cc"), reason="no C compiler")
@pytest.mark.parametrize("device", ["cpu"], indirect=True)
def test_on_the_mock(tmp_path):
    root = Path(__file__).parents[2]
    options = ["-shared", "-fPIC", "-pthread", f"-I{root}/runtime", "-o", tmp_path / "libcuda.so.1"]
    subprocess.run(["cc", *options, root / "tests/cuda/mock_libcuda.c"], check=True)
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "copying and gpu"]
    environment = os.environ | {"LD_LIBRARY_PATH": str(tmp_path)}
    assert "5 passed" in subprocess.check_output(command, env=environment, text=True)


def test_sink_gets_its_byte_order_and_args_may_be_an_iterator():
    written = []
    sink = ml.Sink(lambda chunk: written.append(chunk.tobytes()), ">i4")
    values = np.arange(5, dtype=np.int32)
    ml.stream(lambda x, y, n: y.set(x + n), values, out=sink, args=iter([1]), chunk=2)
    assert b"".join(written) == (values + 1).astype(">i4").tobytes()
