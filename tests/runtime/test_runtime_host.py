"""The runtime as a guest in its host's process."""

import os
import platform
from pathlib import Path

import pytest
from raw_api import in_new_process

COUNT = """
        source = "kernel void k(global int *a) { a[get_global_id(0)] += 1; }"
        (kernel,) = build(context, source).all_kernels()
        def count(size=1 << 20):
            a = np.zeros(size, np.int32)
            launch(queue, kernel, size, a)
            return a.sum() == size
"""


@pytest.fixture(autouse=True)
def no_other_drivers(tmp_path, monkeypatch):
    """They would add threads of their own to the process."""
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path))


def test_forked_children_carry_on():
    script = """
        assert count()
        for size in (1 << 20, 48):
            if not (child := os.fork()):
                os._exit(not all(count(size) for _ in range(20)))
            assert count() and os.waitpid(child, 0)[1] == 0
    """
    in_new_process(COUNT + script)


ENDLESS = """
        source = '''kernel void k(global volatile int *flags) {
            for (flags[0] = 1; !flags[1];) continue; }'''
        flags = cl.fsvm_empty(context, 2, np.int32)
        flags[:] = 0
        (endless,) = build(context, source).all_kernels()
        endless.set_arg(0, cl.SVM(flags))
        running = cl.enqueue_nd_range_kernel(queue, endless, (1,), None)
        while not flags[0]:
            time.sleep(0.01)
"""


def test_command_that_was_running_fails_in_a_forked_child():
    script = """
        if not (child := os.fork()):
            try:
                queue.finish()
            except cl.RuntimeError as error:
                os._exit(-error.code)
        flags[1] = 1
        queue.finish()
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """
    assert in_new_process(ENDLESS + script).stdout == "5\n"


def test_long_kernel_holds_up_neither_another_queue_nor_exit():
    script = """
        queue = cl.CommandQueue(context)
        print(count(), flush=True)
        import ctypes
        ctypes.CDLL(None).exit(0)
    """
    assert in_new_process(ENDLESS + COUNT + script).stdout == "True\n"


def test_idle_threads_stop_waking():
    script = """
        import pathlib, re
        def switches():
            tasks = pathlib.Path("/proc/self/task").iterdir()
            others = [task for task in tasks if int(task.name) != os.getpid()]
            texts = [(task / "status").read_text() for task in others]
            return [re.findall(r"(?:State|switches):.*", text) for text in texts]
        assert count()
        before = None
        while before != (before := switches()):
            time.sleep(0.2)
        print(len(before), all("sleeping" in lines[0] for lines in before))
    """
    done = in_new_process(COUNT + script, MANYLANE_THREADS="4", MANYLANE_TIER="quick")
    assert done.stdout == "4 True\n"


def test_kernels_have_their_own_stack_and_rounding_mode():
    script = """
        import ctypes, threading
        source = '''kernel void k(global float *a, int n) {
            volatile int big[100000];
            for (int i = 0; i < 100000; i++) big[i] = i;
            a[0] = a[0] + a[1] + big[n];
        }'''
        def work():
            libm, upward = ctypes.CDLL("libm.so.6"), int(os.environ["FE_UPWARD"])
            a = np.float32([1, 2**-30])
            libm.fesetround(upward)
            run(queue, source, 1, a, np.int32(0))
            print(a[0] == 1, libm.fegetround() == upward)
        threading.stack_size(256 << 10)
        threading.Thread(target=work).start()
    """
    upward = 0x800 if platform.machine() == "x86_64" else 0x400000
    assert in_new_process(script, FE_UPWARD=str(upward)).stdout == "True True\n"


def test_kernel_that_cannot_be_compiled_fails_the_next_blocking_call():
    script = """
        (kernel,) = build(context, 'kernel void k(void) { asm volatile("trap;"); }').all_kernels()
        event = cl.enqueue_nd_range_kernel(queue, kernel, (1,), None)
        try:
            queue.finish()
        except cl.RuntimeError as error:
            print(error.code, event.command_execution_status)
        queue.finish()
    """
    done = in_new_process(script)
    assert done.stdout == "-5 -5\n"
    assert done.stderr.startswith("Manylane: kernel k cannot run:")


def test_kernel_that_cannot_be_compiled_is_not_compiled_again(tmp_path):
    script = """
        (kernel,) = build(context, 'kernel void k(void) { asm volatile("exit;"); }').all_kernels()
        for _ in range(3):
            cl.enqueue_nd_range_kernel(queue, kernel, (1,), None)
            try:
                queue.finish()
            except cl.RuntimeError as error:
                print(error.code)
    """
    done = in_new_process(script, MANYLANE_PROFILE=str(tmp_path), MANYLANE_TIER="quick")
    assert done.stdout == "-5\n" * 3
    assert done.stderr.count("has inline assembly") == 3
    (records,) = (path for path in tmp_path.iterdir() if path.is_file())
    assert records.read_bytes().count(b"has inline assembly") == 1


def test_compute_units_follow_the_affinity():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert in_new_process("print(device.max_compute_units)").stdout == "1\n"
    finally:
        os.sched_setaffinity(0, allowed)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="there is only one target")
def test_lesser_target_on_request():
    script = "print(device.version, device.native_vector_width_float)"
    assert in_new_process(script, MANYLANE_CPU="sse2").stdout == "OpenCL 3.0 Manylane sse2 4\n"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="there is only one target")
def test_best_target_by_default():
    flags = Path("/proc/cpuinfo").read_text().split()
    best = "avx512" if "avx512vl" in flags else "avx2" if "avx2" in flags else "sse2"
    assert in_new_process("print(device.version)", MANYLANE_CPU="").stdout.split()[-1] == best


def test_cpu_can_pose_as_a_gpu():
    script = "print(platform.get_devices(cl.device_type.GPU) == [device], device.type)"
    assert in_new_process(script, MANYLANE_AS_GPU="1").stdout == "True 4\n"
