"""Launches: their grids, their arguments, and the sub-devices that they run on."""

import os

import numpy as np
import pyopencl as cl
import pytest
from numpy.testing import assert_array_equal
from raw_api import CL, call, in_new_process, words

from support import build, launch, run

VISIT = """kernel void k(global int *visits, global int *sizes) {
    atomic_inc(visits + get_global_linear_id());
    if (get_global_linear_id() == 0)
        for (int d = 0; d < 3; d++) sizes[d] = get_enqueued_local_size(d);
}"""


@pytest.fixture(scope="module")
def visit(context):
    return build(context, VISIT, "-cl-std=CL3.0 -cl-uniform-work-group-size").all_kernels()[0]


@pytest.mark.parametrize(
    "size", [(1,), (10007,), (1 << 20,), (1000,), (640, 480), (1, 999), (17, 19, 23), (3, 2, 500)]
)
def test_every_work_item_runs_once_in_groups_that_divide(queue, visit, size):
    visits, local = np.zeros(np.prod(size), np.int32), np.zeros(3, np.int32)
    for _ in range(3):  # later launches are cut up by what the earlier ones took
        launch(queue, visit, size, visits, local, offset=(5,) * len(size))
    assert_array_equal(visits, 3)
    assert not any(size % local[: len(size)])


def test_chosen_groups_fill_whole_vectors(queue, visit):
    local = np.zeros(3, np.int32)
    launch(queue, visit, (1920, 1080), np.zeros(1920 * 1080, np.int32), local)
    assert local[0] % 32 == 0
    assert local.prod() >= 128


@pytest.mark.parametrize("size", [(2048, 2048), (1920, 1080), (1000, 1000), (128, 128, 128)])
def test_chosen_groups_leave_room_for_lanes_along_rows_or_columns(queue, visit, size):
    local, visits = np.zeros(3, np.int32), np.zeros(np.prod(size), np.int32)
    launch(queue, visit, size, visits, local)
    assert (visits == 1).all()
    assert local[0] >= 32
    if queue.device.type & cl.device_type.CPU:  # A GPU's lanes always run along rows.
        assert local[1] % 8 == 0


def test_groups_need_not_be_uniform_in_opencl_c_3(queue):
    source = "kernel void k(global int *out) { out[get_global_id(0)] = get_local_size(0); }"
    out = np.zeros(10, np.int32)
    run(queue, source, 10, out, local_size=4, options="-cl-std=CL3.0")
    assert out.tolist() == [4] * 8 + [2] * 2


def test_empty_launch_does_nothing(queue, visit):
    visits = np.zeros(1, np.int32)
    launch(queue, visit, (4, 0), visits, np.zeros(3, np.int32))
    assert visits[0] == 0


def test_required_size_is_the_default(queue):
    source = """__attribute__((reqd_work_group_size(3, 2, 1)))
        kernel void k(global int *out) { *out = get_num_groups(0) * 10 + get_num_groups(1); }"""
    out = np.zeros(1, np.int32)
    run(queue, source, (12, 6), out)
    assert out[0] == 43


def test_local_arguments_are_apart_and_counted(queue, device):
    source = """kernel void k(global int *out, local char *a, local int *b, global int *none) {
        int me = get_local_id(0);
        a[me] = me; b[me] = 100 * me;
        barrier(CLK_LOCAL_MEM_FENCE);
        out[me] = a[4 - me] + b[4 - me] + (none != 0);
    }"""
    (kernel,) = build(queue.context, source).all_kernels()
    out = np.zeros(5, np.int32)
    launch(queue, kernel, 5, out, cl.LocalMemory(5), cl.LocalMemory(20), None, local_size=5)
    assert out.tolist() == [404, 303, 202, 101, 0]
    assert kernel.get_work_group_info(CL.KERNEL_LOCAL_MEM_SIZE, device) == 25


def test_arguments_are_taken_when_enqueued_and_when_cloned(queue):
    source = "kernel void k(global int *out, int i) { out[i] = i; }"
    (kernel,) = build(queue.context, source).all_kernels()
    out, gate = np.zeros(4, np.int32), cl.UserEvent(queue.context)
    buffer = cl.Buffer(queue.context, CL.MEM_COPY_HOST_PTR, hostbuf=out)
    kernel.set_args(buffer, np.int32(1))
    cl.enqueue_nd_range_kernel(queue, kernel, (1,), None, wait_for=[gate])
    kernel.set_arg(1, np.int32(2))
    clone = kernel.clone()
    kernel.set_arg(1, np.int32(3))
    call("clEnqueueTask", queue, clone, 0, None, None)
    gate.set_status(CL.COMPLETE)
    cl.enqueue_copy(queue, out, buffer)
    assert out.tolist() == [0, 1, 2, 0]


@pytest.mark.parametrize("items", [3, 70])
def test_sub_group_queries_match_the_kernel(queue, device, items):
    source = """kernel void k(global int *out) {
        out[0] = get_max_sub_group_size(); out[1] = get_num_sub_groups(); }"""
    (kernel,) = build(queue.context, source).all_kernels()
    out = np.zeros(2, np.int32)
    launch(queue, kernel, items, out, local_size=items)
    names = (CL.KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, CL.KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE)
    for name, expected in zip(names, out, strict=True):
        answer = words(0)
        call("clGetKernelSubGroupInfo", kernel, device, name, 8, words(items), 8, answer, None)
        assert answer[0] == expected


def test_partitions_have_the_sizes_asked_for():
    script = """
        from raw_api import CL
        def split(device, *properties):
            return device.create_sub_devices(list(properties))
        by_counts = split(device, CL.DEVICE_PARTITION_BY_COUNTS, 1, 5, 0)
        nested = split(by_counts[1], CL.DEVICE_PARTITION_EQUALLY, 2)
        assert nested[0].parent_device == by_counts[1]
        context = cl.Context(by_counts + nested)
        for part in by_counts + nested:
            out = np.zeros(4096, np.int32)
            run(cl.CommandQueue(context, part),
                "kernel void k(global int *a) { a[get_global_id(0)]++; }", 4096, out)
            print(part.max_compute_units, out.sum())
        try:
            split(device, CL.DEVICE_PARTITION_BY_COUNTS, 4, 4, 0)
        except cl.Error as error:
            print(error.code)
    """
    printed = in_new_process(script, MANYLANE_THREADS="7").stdout.splitlines()
    refusal = str(CL.INVALID_DEVICE_PARTITION_COUNT)
    assert printed == ["1 4096", "5 4096", "2 4096", "2 4096", refusal]


def test_building_for_a_device_builds_for_its_parts():
    script = """
        parts = device.create_sub_devices([cl.device_partition_property.EQUALLY, 1])
        program = cl._cl._Program(cl.Context([*parts, device]), "kernel void k(void) {}")
        program.build(b"", [device])
        print([program.get_build_info(part, cl.program_build_info.STATUS) for part in parts])
    """
    assert in_new_process(script, MANYLANE_THREADS="2").stdout == "[0, 0]\n"


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_sub_devices_run_on_disjoint_cores():
    script = """
        parts = device.create_sub_devices([cl.device_partition_property.EQUALLY, 1])
        context = cl.Context(parts)
        for part in parts:
            buffer = cl.Buffer(context, 0, 4)
            cl.enqueue_fill_buffer(cl.CommandQueue(context, part), buffer, np.int32(0), 0, 4).wait()
        threads = [int(name) for name in os.listdir("/proc/self/task") if int(name) != os.getpid()]
        first, second = map(os.sched_getaffinity, threads)
        assert not first & second
        assert first | second == os.sched_getaffinity(0)
    """
    in_new_process(script, MANYLANE_THREADS="2")


def test_each_device_keeps_to_the_options_that_it_was_built_with():
    script = """
        from raw_api import CL, create
        parts = device.create_sub_devices([cl.device_partition_property.EQUALLY, 1])
        context = cl.Context(parts)
        def built(source, *options):
            program = cl._cl._Program(context, source)
            for part, text in zip(parts, options):
                program.build(text, [part])
            return program

        kernel = cl.Kernel(built('''
            __attribute__((reqd_work_group_size(N, 1, 1))) kernel void k(global int *a) {
                local int tile[N];
                tile[get_local_id(0)] = get_local_id(0);
                barrier(CLK_LOCAL_MEM_FENCE);
                a[get_global_id(0)] = tile[N - 1 - get_local_id(0)];
            }''', b"-DN=2", b"-DN=4"), "k")
        for part in parts:
            out = np.zeros(4, np.int32)
            launch(cl.CommandQueue(context, part), kernel, 4, out)
            names = CL.KERNEL_WORK_GROUP_SIZE, CL.KERNEL_LOCAL_MEM_SIZE
            print(out, *(kernel.get_work_group_info(name, part) for name in names))

        mixed = built("kernel void k(T x) {}", b"-DT=float", b"-DT=int")
        assert create("clCreateKernel", mixed, b"k")[1] == CL.INVALID_KERNEL_DEFINITION
    """
    printed = in_new_process(script, MANYLANE_THREADS="2").stdout.splitlines()
    assert printed == ["[1 0 1 0] 2 8", "[3 2 1 0] 4 16"]
