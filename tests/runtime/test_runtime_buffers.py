"""Buffers and shared virtual memory, against NumPy."""

import ctypes

import numpy as np
import pyopencl as cl
import pytest
from numpy.testing import assert_array_equal
from raw_api import CL, call, create, query, words

from support import build, launch, run

FLAGS = cl.mem_flags
BIG = 128 * 40_001  # many blocks, and not a whole number of them


def noise(*shape):
    return np.random.default_rng(1).integers(0, 256, shape, np.uint8)


def upload(queue, array):
    return cl.Buffer(queue.context, FLAGS.COPY_HOST_PTR, hostbuf=array)


def download(queue, buffer):
    array = np.empty(buffer.size, np.uint8)
    cl.enqueue_copy(queue, array, buffer)
    return array


@pytest.fixture(scope="module")
def double(context):
    source = "kernel void k(global float4 *a) { a[get_global_id(0)] *= 2; }"
    return build(context, source).all_kernels()[0]


@pytest.mark.parametrize("size", [1, 1000, BIG])
def test_write_copy_read(queue, size):
    data, source = noise(size), cl.Buffer(queue.context, 0, size + 3)
    target = upload(queue, np.zeros(size + 9, np.uint8))
    cl.enqueue_copy(queue, source, data, dst_offset=3)
    cl.enqueue_copy(queue, target, source, src_offset=3, dst_offset=5, byte_count=size)
    assert_array_equal(download(queue, target), np.pad(data, (5, 4)))


@pytest.mark.parametrize("width", [1, 2, 4, 16, 128])
@pytest.mark.parametrize("size", [128, BIG])
def test_fill(queue, width, size):
    buffer, pattern = upload(queue, np.zeros(size + 256, np.uint8)), noise(width)
    cl.enqueue_fill_buffer(queue, buffer, pattern, 128, size)
    assert_array_equal(download(queue, buffer), np.pad(np.tile(pattern, size // width), 128))


@pytest.mark.parametrize(
    ("origin", "region"),
    [
        ((3, 2, 1), (17, 4, 3)),
        ((0, 2, 1), (40, 4, 3)),
        ((0, 0, 1), (40, 8, 3)),
        ((0, 1, 0), (40, 1, 5)),
    ],
)
def test_boxes(queue, origin, region):
    whole, pitches = noise(5, 8, 40), (40, 320)
    box = tuple(slice(start, start + size) for start, size in zip(origin, region, strict=True))[
        ::-1
    ]
    source, target = upload(queue, whole), upload(queue, np.zeros_like(whole))
    placed = {"buffer_origin": origin, "host_origin": (0, 0), "buffer_pitches": pitches}
    tight = np.zeros(region[::-1], np.uint8)
    cl.enqueue_copy(queue, tight, source, region=region, **placed)
    assert_array_equal(tight, whole[box])

    expected = np.zeros_like(whole)
    expected[box] = tight
    cl.enqueue_copy(queue, target, tight, region=region, **placed)
    assert_array_equal(download(queue, target), expected.ravel())


def test_interleaved_boxes_of_one_buffer_do_not_overlap(queue):
    data = noise(6, 16)
    buffer = upload(queue, data)
    box = {"src_origin": (0, 0), "region": (8, 6), "src_pitches": (16,), "dst_pitches": (16,)}
    cl.enqueue_copy(queue, buffer, buffer, dst_origin=(8, 0), **box)
    assert_array_equal(download(queue, buffer), np.tile(data[:, :8], 2).ravel())
    with pytest.raises(cl.Error, match="COPY_OVERLAP"):
        cl.enqueue_copy(queue, buffer, buffer, dst_origin=(7, 0), **box)


def test_sub_buffer_is_a_view_that_keeps_its_parent(queue, double):
    data = np.arange(128, dtype=np.float32)
    parent = upload(queue, data)
    launch(queue, double, 8, parent.get_sub_region(128, 128))
    part = parent.get_sub_region(0, 384)
    parent.release()
    data[32:64] *= 2
    assert_array_equal(download(queue, part).view(np.float32), data[:96])


@pytest.mark.parametrize("start", [0, 1, 3])
def test_host_memory_is_used_at_any_alignment(queue, double, start):
    whole = np.ones(4100, np.float32)
    view = whole[start : start + 4096]
    buffer = cl.Buffer(queue.context, FLAGS.USE_HOST_PTR, hostbuf=view)
    launch(queue, double, 1024, buffer)
    mapped, _ = cl.enqueue_map_buffer(queue, buffer, CL.MAP_READ, 0, 4096, np.float32)
    assert mapped.ctypes.data == view.ctypes.data
    assert_array_equal(whole, np.pad(np.full(4096, 2), (start, 4 - start), constant_values=1))


@pytest.mark.parametrize("flags", [0, CL.MEM_ALLOC_HOST_PTR, CL.MEM_USE_PERSISTENT_MEM_AMD])
def test_maps_carry_bytes_both_ways(queue, double, flags):
    buffer = cl.Buffer(queue.context, flags, 1024)
    mapped, _ = cl.enqueue_map_buffer(queue, buffer, CL.MAP_WRITE_INVALIDATE_REGION, 0, 256, "f4")
    assert (buffer.map_count, mapped.ctypes.data % 128) == (1, 0)
    mapped[:] = np.arange(256)
    mapped.base.release(queue)
    launch(queue, double, 64, buffer)
    cl.enqueue_migrate_mem_objects(queue, [buffer], CL.MIGRATE_MEM_OBJECT_HOST)
    mapped, _ = cl.enqueue_map_buffer(queue, buffer, CL.MAP_READ, 40, 6, "f4")
    assert mapped.tolist() == [20, 22, 24, 26, 28, 30]


def test_destructors_run_last_first_and_only_after_the_last_use(queue):
    seen = []
    callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_size_t)(lambda _, n: seen.append(n))
    buffer, gate = cl.Buffer(queue.context, 0, 4), cl.UserEvent(queue.context)
    for number in (1, 2):
        assert call("clSetMemObjectDestructorCallback", buffer, callback, number) == CL.SUCCESS
    cl.enqueue_fill_buffer(queue, buffer, np.int32(0), 0, 4, wait_for=[gate])
    buffer.release()
    assert seen == []
    gate.set_status(CL.COMPLETE)
    queue.finish()
    assert seen == [2, 1]


def test_destructor_of_a_sub_buffer_runs_before_that_of_its_parent(queue):
    seen = []
    callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_size_t)(lambda _, n: seen.append(n))
    whole = cl.Buffer(queue.context, 0, 8)
    for number, buffer in enumerate([whole, whole.get_sub_region(0, 4)]):
        assert call("clSetMemObjectDestructorCallback", buffer, callback, number) == CL.SUCCESS
        buffer.release()
    assert seen == [1, 0]


def test_buffer_is_reached_by_its_address(queue, device):
    if "cl_ext_buffer_device_address" not in device.extensions:
        pytest.skip("only the CPU has cl_ext_buffer_device_address")
    properties = words(CL.MEM_DEVICE_PRIVATE_ADDRESS_EXT, 1, 0)
    handle, _ = create("clCreateBufferWithProperties", queue.context, properties, 0, 8, None)
    buffer = cl.Buffer.from_int_ptr(handle, retain=False)
    (address,) = query("clGetMemObjectInfo", buffer, CL.MEM_DEVICE_ADDRESS_EXT)
    source = """kernel void k(global int *a, ulong address) {
        a[0] = 1; *(global int *)address = 2; a[1] = a[0]; }"""
    run(queue, source, 1, buffer, np.uint64(address))
    assert download(queue, buffer).view(np.int32).tolist() == [2, 2]


def test_kernel_follows_pointers_in_shared_memory(queue):
    source = """
        typedef struct node { global struct node *next; long value; } node;
        kernel void k(global node *n, global long *sum) {
            for (*sum = 0; n; n = n->next) *sum += n->value;
        }"""
    (kernel,) = build(queue.context, source, "-cl-std=CL3.0").all_kernels()
    nodes = cl.SVM(cl.csvm_empty(queue.context, (3, 2), np.int64, alignment=4096))
    with nodes.map_rw(queue) as table:
        start = table.ctypes.data
        table[:] = [[start + 32, 1], [0, 20], [start + 16, 300]]
    total = np.zeros(1, np.int64)
    launch(queue, kernel, 1, nodes, total)
    assert (start % 4096, total[0]) == (0, 321)


def test_shared_memory_is_filled_copied_and_wrapped(queue):
    first, second = (cl.SVM(cl.csvm_empty(queue.context, 64, np.int32)) for _ in range(2))
    cl.enqueue_svm_memfill(queue, first, np.int32(7))
    cl.enqueue_copy(queue, second, first)
    handle, _ = create("clCreateBuffer", queue.context, CL.MEM_USE_HOST_PTR, 256, second.mem)
    buffer = cl.Buffer.from_int_ptr(handle, retain=False)
    assert buffer.uses_svm_pointer
    assert download(queue, buffer).view(np.int32).tolist() == [7] * 64


def test_enqueued_free_waits_its_turn(queue):
    freed = []
    signature = ctypes.CFUNCTYPE(
        None, ctypes.c_void_p, ctypes.c_uint, ctypes.POINTER(ctypes.c_long)
    )
    callback = signature(lambda _, count, pointers: freed.extend(pointers[:count]))
    gate = cl.UserEvent(queue.context)
    call("clEnqueueSVMFree", queue, 2, words(16, 32), callback, None, 1, words(gate), None)
    assert freed == []
    gate.set_status(CL.COMPLETE)
    queue.finish()
    assert freed == [16, 32]


def test_small_buffers_start_as_zeros_on_the_cpu(queue):
    if queue.device.type != cl.device_type.CPU:
        pytest.skip("a GPU's memory comes as its driver gives it")
    for size in (540, 540, 100_000, 100_000):
        buffer = cl.Buffer(queue.context, FLAGS.READ_WRITE, size)
        assert not download(queue, buffer).any()
        cl.enqueue_copy(queue, buffer, noise(size))
        buffer.release()
