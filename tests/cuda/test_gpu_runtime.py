"""Streams, transfers and faults. test_gpu_mock.py runs these against a mock driver as well."""

import ctypes
import os
import subprocess
import sys
import textwrap
import threading
from ctypes import POINTER, byref, c_int, c_size_t, c_uint64, c_void_p
from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest
from gpu_support import extension, only_gpu
from numpy.testing import assert_array_equal

from support import build

pytestmark = only_gpu

# mock_libcuda.c has these kernels built in. `advance` holds its stream until the host opens a gate.
SOURCE = """
kernel void advance(global uint *data, ulong gate) {
    for (int turn = 0; gate && !*(volatile global int *)gate && turn < 5000000; turn++) {}
    data[get_global_id(0)] = data[get_global_id(0)] * 3 + 1;
}
kernel void crash(global int *data) { data[1L << 40] = 1; }
"""
PINNED, PERSISTENT = cl.mem_flags.ALLOC_HOST_PTR, 1 << 6
COMPLETE = cl.command_execution_status.COMPLETE


@pytest.fixture(scope="module")
def advance(context):
    kernel = cl.Kernel(build(context, SOURCE), "advance")

    def enqueue(queue, buffer, gate=None, **options):
        address = np.uint64(0 if gate is None else gate.ctypes.data)
        return kernel(queue, (buffer.size // 4,), (64,), buffer, address, **options)

    return enqueue


def pinned_array(queue, count):
    buffer = cl.Buffer(queue.context, PINNED, 4 * count)
    return cl.enqueue_map_buffer(queue, buffer, cl.map_flags.WRITE, 0, count, np.uint32)[0]


@pytest.fixture
def gate(queue, advance):
    # Loading a module may wait for the whole device, so it must not happen behind the gate.
    advance(queue, upload(queue, np.zeros(64, np.uint32))).wait()
    gate = pinned_array(queue, 1)
    gate[0] = 0
    yield gate
    gate[0] = 1


def upload(queue, values, flags=0):
    buffer = cl.Buffer(queue.context, flags, values.nbytes)
    cl.enqueue_copy(queue, buffer, values)
    return buffer


def download(queue, buffer, dtype=np.uint32):
    values = np.empty(buffer.size // np.dtype(dtype).itemsize, dtype)
    cl.enqueue_copy(queue, values, buffer)
    return values


@pytest.mark.parametrize("count", [64, 20_032, 300_032, 5_000_064])
def test_pageable_transfers_of_every_size_arrive(queue, advance, count):
    values = np.arange(count, dtype=np.uint32)
    buffer = cl.Buffer(queue.context, 0, values.nbytes)
    written = cl.enqueue_copy(queue, buffer, values, is_blocking=False)
    advance(queue, buffer)
    assert_array_equal(download(queue, buffer), values * 3 + 1)
    assert written.command_execution_status == COMPLETE


@pytest.mark.parametrize(("skipped", "excess"), [(0, 0), (3, 5), (17, 70)])
def test_large_download_fills_just_its_bytes_at_any_alignment(queue, skipped, excess):
    values = np.resize(np.arange(1, 252, dtype=np.uint8), (32 << 20) + excess)
    room = np.zeros(len(values) + 128, np.uint8)
    cl.enqueue_copy(queue, room[skipped : skipped + len(values)], upload(queue, values))
    assert np.array_equal(room, np.pad(values, (skipped, 128 - skipped)))


@pytest.mark.parametrize("pinned", [False, True])
def test_transfer_overtakes_an_unrelated_kernel(queue, advance, gate, pinned):
    busy, other = (upload(queue, np.full(64, n, np.uint32)) for n in (1, 2))
    host = pinned_array(queue, 64) if pinned else np.zeros(64, np.uint32)
    kernel = advance(queue, busy, gate)
    copied = cl.enqueue_copy(queue, host, other, is_blocking=False)
    queue.flush()
    while host[-1] != 2:
        assert kernel.command_execution_status != COMPLETE
    assert copied.command_execution_status != COMPLETE, "events must stay in order"
    gate[0] = 1
    assert_array_equal(download(queue, busy), 4)


@pytest.mark.parametrize("flags", [0, PINNED, PERSISTENT])
def test_map_does_not_wait_for_an_unrelated_kernel(queue, advance, gate, flags):
    busy, other = (upload(queue, np.full(64, n, np.uint32), flags) for n in (1, 2))
    for buffer in (busy, other):
        cl.enqueue_map_buffer(queue, buffer, cl.map_flags.READ, 0, 1, np.uint32)[0].base.release()
    kernel = advance(queue, busy, gate)
    both = cl.map_flags.READ | cl.map_flags.WRITE
    mapped, _ = cl.enqueue_map_buffer(queue, other, both, 0, 64, np.uint32)
    assert kernel.command_execution_status != COMPLETE
    mapped += 5
    mapped.base.release()
    advance(queue, other)
    gate[0] = 1
    assert_array_equal(download(queue, other), 22)


def test_what_an_overtaken_command_waited_for_is_still_waited_for(context, queue, advance, gate):
    data, unrelated = (upload(queue, np.full(64, n, np.uint32)) for n in (1, 2))
    host, second = pinned_array(queue, 64), cl.CommandQueue(context)
    advance(queue, data, gate)
    overtaker = cl.enqueue_copy(queue, unrelated, host, is_blocking=False)
    advance(second, unrelated, wait_for=[overtaker])
    result = np.zeros(64, np.uint32)
    copied = cl.enqueue_copy(second, result, data, is_blocking=False)
    threading.Timer(0.05, gate.fill, [1]).start()
    copied.wait()
    assert_array_equal(result, 4)


@pytest.mark.parametrize("seed", range(4))
def test_random_commands_act_as_if_in_order(queue, advance, seed):
    random, count = np.random.default_rng(seed), (256, 300_032)[seed % 2]
    hosts = [np.zeros(count, np.uint32), pinned_array(queue, count), pinned_array(queue, count)]
    for number, host in enumerate(hosts):
        host[:] = np.arange(count) + number
    buffers = [upload(queue, hosts[0], flags) for flags in (0, 0, PINNED, PERSISTENT)]
    model = {id(each): hosts[0].copy() for each in buffers} | {id(h): h.copy() for h in hosts}
    events = []
    for turn in range(300):
        buffer, other = (buffers[i] for i in random.choice(4, 2, replace=False))
        host, action = hosts[random.integers(3)], random.integers(6)
        if action < 3:
            target, source = [(buffer, host), (host, buffer), (buffer, other)][action]
            options = {} if action == 2 else {"is_blocking": False}
            events.append(cl.enqueue_copy(queue, target, source, **options))
            model[id(target)] = model[id(source)]
        elif action == 3:
            advance(queue, buffer)
            model[id(buffer)] = model[id(buffer)] * 3 + 1
        elif action == 4:
            cl.enqueue_fill_buffer(queue, buffer, np.uint32(turn), 0, buffer.size)
            model[id(buffer)] = np.full(count, turn, np.uint32)
        else:
            both = cl.map_flags.READ | cl.map_flags.WRITE
            mapped, _ = cl.enqueue_map_buffer(queue, buffer, both, 0, count, np.uint32)
            assert_array_equal(mapped, model[id(buffer)])
            mapped += 7
            mapped.base.release()
            model[id(buffer)] = model[id(buffer)] + 7
    for buffer in buffers:
        assert_array_equal(download(queue, buffer), model[id(buffer)])
    queue.finish()
    for host in hosts:
        assert_array_equal(host, model[id(host)])


@pytest.mark.parametrize("size", [1, 2, 4, 8, 128])
def test_fill_repeats_a_pattern_of_any_size(queue, size):
    pattern, expected = np.arange(1, size + 1, dtype=np.uint8), np.zeros(128 * 40, np.uint8)
    buffer = upload(queue, expected)
    cl.enqueue_fill_buffer(queue, buffer, pattern, 128, 128 * 37)
    expected[128 : 128 * 38] = np.resize(pattern, 128 * 37)
    assert_array_equal(download(queue, buffer, np.uint8), expected)


def test_rectangles_with_odd_pitches(queue):
    values = np.arange(5 * 7 * 11, dtype=np.uint8).reshape(5, 7, 11)
    source, target = upload(queue, values), upload(queue, np.zeros((4, 9, 13), np.uint8))
    sides = {"src_origin": (1, 2, 1), "dst_origin": (3, 1, 0), "region": (6, 4, 3)}
    cl.enqueue_copy(queue, target, source, src_pitches=(11, 77), dst_pitches=(13, 117), **sides)
    expected = np.zeros((4, 9, 13), np.uint8)
    expected[:3, 1:5, 3:9] = values[1:4, 2:6, 1:7]
    assert_array_equal(download(queue, target, np.uint8), expected.ravel())


def test_buffer_migrates_between_the_devices_of_one_context(platform, device):
    cpu = platform.get_devices(cl.device_type.CPU)[0]
    context = cl.Context([cpu, device])
    queues = [cl.CommandQueue(context, each) for each in (cpu, device)]
    kernel, expected = cl.Kernel(build(context, SOURCE), "advance"), np.arange(640, dtype=np.uint32)
    buffer, waits = upload(queues[0], expected), []
    for turn in range(6):
        waits = [kernel(queues[turn % 2], (640,), (64,), buffer, np.uint64(0), wait_for=waits)]
        expected = expected * 3 + 1
    waits[0].wait()
    assert_array_equal(download(queues[0], buffer), expected)


def test_buffer_over_shared_virtual_memory_is_that_memory(context, queue, advance):
    shared = cl.SVM(cl.csvm_empty(context, 64, np.uint32))
    with shared.map_rw(queue) as values:
        values[:] = 2
    advance(queue, shared.as_buffer(context))
    with shared.map_ro(queue) as values:
        assert_array_equal(values, 7)


def test_command_is_not_running_before_its_prerequisite_ends(queue, advance, gate):
    buffer = upload(queue, np.zeros(64, np.uint32))
    second = advance(queue, buffer, wait_for=[advance(queue, buffer, gate)])
    assert second.command_execution_status > cl.command_execution_status.RUNNING


def test_profiling_times_are_ordered(context, advance):
    queue = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
    buffer = upload(queue, np.zeros(1 << 20, np.uint32))
    first, second = (advance(queue, buffer) for _ in range(2))
    queue.finish()
    times = [first.profile.queued, first.profile.start, first.profile.end, second.profile.end]
    assert times == sorted(set(times))


def test_callback_comes_without_a_wait(queue, advance):
    called = threading.Event()
    event = advance(queue, upload(queue, np.zeros(64, np.uint32)))
    event.set_callback(COMPLETE, lambda status: called.set())
    assert called.wait(30)


def test_device_pointer_can_be_wrapped_again(platform, context, queue, advance):
    get = extension(
        platform, "clGetDevicePointerMANYLANE", c_int, c_void_p, c_void_p, POINTER(c_uint64)
    )
    parameters = c_void_p, c_void_p, c_uint64, c_uint64, c_size_t, POINTER(c_int)
    wrap = extension(platform, "clCreateBufferFromDevicePointerMANYLANE", c_void_p, *parameters)
    values = np.arange(128, dtype=np.uint32)
    owner = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values)
    pointer, error = c_uint64(), c_int()
    assert get(queue.int_ptr, owner.int_ptr, byref(pointer)) == 0
    place = context.int_ptr, queue.device.int_ptr, 0
    second_half = wrap(*place, pointer.value + 256, 256, byref(error))
    advance(queue, cl.Buffer.from_int_ptr(second_half, retain=False)).wait()
    assert_array_equal(download(queue, owner), np.r_[values[:64], values[64:] * 3 + 1])
    assert wrap(*place, values.ctypes.data, 256, byref(error)) is None
    assert error.value == cl.status_code.INVALID_VALUE


def test_queue_and_foreign_stream_wait_for_each_other(platform, context, queue, advance, gate):
    driver, stream, primary = ctypes.CDLL("libcuda.so.1"), c_void_p(), c_void_p()
    driver.cuDevicePrimaryCtxRetain(byref(primary), 0)
    driver.cuCtxPushCurrent_v2(primary)
    assert driver.cuStreamCreate(byref(stream), 1) == 0
    driver.cuCtxPopCurrent_v2(byref(primary))
    stream_waits, queue_waits = (
        extension(platform, name, c_int, c_void_p, c_void_p)
        for name in ("clStreamWaitForQueueMANYLANE", "clQueueWaitForStreamMANYLANE")
    )
    buffer, second = upload(queue, np.ones(64, np.uint32)), cl.CommandQueue(context)
    advance(queue, buffer, gate)
    assert stream_waits(queue.int_ptr, stream) == queue_waits(second.int_ptr, stream) == 0
    threading.Timer(0.05, gate.fill, [1]).start()
    assert_array_equal(download(second, buffer), 4)


def run_alone(script: str) -> str:
    """Run code that ruins its process's GPU, and return the reasons that the runtime gave."""
    prologue = """
        import os, numpy as np, pyopencl as cl, pytest
        from test_gpu_runtime import SOURCE, build, download, pinned_array, upload
        (platform,) = (each for each in cl.get_platforms() if each.name == "Manylane")
        kinds = cl.device_type.CPU, cl.device_type.GPU
        cpu, gpu = (cl.CommandQueue(cl.Context(platform.get_devices(each)[:1])) for each in kinds)
        values = np.arange(64, dtype=np.uint32)
        buffer = upload(gpu, values)
    """
    here = Path(__file__).parent
    path = os.pathsep.join([str(here), str(here.parent), os.environ.get("PYTHONPATH", "")])
    result = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(prologue) + textwrap.dedent(script)],
        env=os.environ | {"CL_LOG_ERRORS": "stdout", "PYTHONPATH": path},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_fault_fails_its_event_and_later_calls_but_not_the_cpu(device):
    reasons = run_alone("""
        event = build(gpu.context, SOURCE).crash(gpu, (1,), None, buffer)
        with pytest.raises(cl.Error):
            event.wait()
        assert event.command_execution_status == cl.status_code.OUT_OF_RESOURCES
        with pytest.raises(cl.Error, match="OUT_OF_RESOURCES"):
            download(gpu, buffer)
        assert (download(cpu, upload(cpu, values)) == values).all()
    """)
    assert "crash: an illegal memory access" in reasons
    assert "is lost to this process" in reasons


def test_forked_child_is_told_why_it_cannot_use_the_gpu(device):
    reasons = run_alone("""
        gate, kernel = pinned_array(gpu, 1), build(gpu.context, SOURCE).advance
        gate[0] = 0
        held = kernel(gpu, (64,), None, buffer, np.uint64(gate.ctypes.data))
        if not os.fork():
            with pytest.raises(cl.Error):
                held.wait()
            with pytest.raises(cl.Error, match="OUT_OF_RESOURCES"):
                download(gpu, buffer)
            del buffer
            os._exit(0 if (download(cpu, upload(cpu, values)) == values).all() else 1)
        assert os.wait()[1] == 0
        gate[0] = 1
        assert (download(gpu, buffer) == values * 3 + 1).all()
    """)
    assert "does not survive fork" in reasons


@pytest.mark.slow  # It takes the whole device from any test that runs beside it.
def test_context_outlives_exhausted_memory(context, queue):
    size, buffers = queue.device.global_mem_size // 5, []
    with pytest.raises(cl.Error, match="MEM_OBJECT_ALLOCATION_FAILURE"):
        for _ in range(6):
            buffers.append(cl.Buffer(context, 0, size))
            cl.enqueue_copy(queue, buffers[-1], np.ones(4, np.uint32))
    buffers.clear()
    assert_array_equal(download(queue, upload(queue, np.ones(64, np.uint32))), 1)
