"""A host meets trouble or has odd habits, and no later result is wrong."""

import importlib.util
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from raw_api import in_new_process

# `check` builds a program that no cache can have, so each call needs the compiler.
CHECK = """
        def check():
            value = int.from_bytes(os.urandom(3))
            out = np.zeros(1000, np.float32)
            source = "kernel void k(global float *a) { a[get_global_id(0)] = %d + 0.5f; }" % value
            run(queue, source, out.size, out)
            return bool((out == np.float32(value) + np.float32(0.5)).all())
"""
WAITING = """
        import signal, threading
        source = '''kernel void k(global volatile int *flags) {
            for (flags[0] = 1; !flags[1];) continue;
            flags[2] = 42; }'''
        flags = cl.fsvm_empty(context, 3, np.int32)
        flags[:] = 0
        (waiting,) = build(context, source).all_kernels()
        waiting.set_arg(0, cl.SVM(flags))
        def interrupt():
            while not flags[0]:
                time.sleep(0.01)
            os.killpg(0, signal.SIGINT)  # As a terminal does.
            time.sleep(0.1)
            flags[1] = 1
        def wait():
            os.setpgid(0, 0)
            threading.Thread(target=interrupt).start()
            cl.enqueue_nd_range_kernel(queue, waiting, (1,), None).wait()
"""


def test_ctrl_c_reaches_pyopencl_when_the_wait_ends_and_spares_the_compiler():
    script = """
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            wait()
            time.sleep(60)
        except KeyboardInterrupt:
            print(flags[2], check())
    """
    assert in_new_process(CHECK + WAITING + script).stdout == "42 True\n"


INTERRUPTED = """
import signal, threading, weakref
import numpy as np
import manylane as ml

@ml.kernel
def spin(flags, out, speaks):
    ml.atomic_exchange(flags, 0, 1)
    while ml.atomic_add(flags, 1, 0) == 0:
        out[0] += 1
    out[1] = 42
    if speaks is not None:
        print(speaks)

def press_ctrl_c(flags):
    while not flags[0]:
        threading.Event().wait(0.01)
    signal.raise_signal(signal.SIGINT)

def interrupt(speaks):
    flags, out = np.zeros(2, np.int32), np.zeros(1 << 23, np.int32)
    threading.Thread(target=press_ctrl_c, args=[flags]).start()
    try:
        spin[1](flags, out, speaks)
    except KeyboardInterrupt:
        return flags, weakref.ref(out)

signal.signal(signal.SIGINT, signal.default_int_handler)
with ml.device("manylane:cpu"):
    spin[1](np.ones(2, np.int32), np.zeros(2, np.int32), None)
    for speaks in None, 1:
        flags, out = interrupt(speaks)
        lent = out()
        flags[1] = 1
        ml.synchronize()
        print(lent[1], ml.to_device(lent[:2]).get()[1])
    interrupt(None)  # The process ends with this kernel at work.
"""


def test_ctrl_c_leaves_a_python_kernel_running_on_memory_that_stays_alive(tmp_path):
    (script := tmp_path / "interrupted.py").write_text(INTERRUPTED)
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=120)
    assert (done.stdout, done.stderr, done.returncode) == ("42 42\n" * 2, "", 0)


def test_ctrl_c_ends_streams_and_algorithms_and_later_results_are_right():
    script = Path(__file__).with_name("interrupted_calls.py")
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=120)
    assert (done.stderr, done.returncode) == ("", 0)


def test_ctrl_c_ends_a_host_without_a_handler_at_once():
    script = """
        if not (child := os.fork()):
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            wait()
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """
    assert in_new_process(WAITING + script).stdout == f"{-signal.SIGINT}\n"


def test_exit_while_kernels_are_queued_and_being_compiled():
    script = """
        import ctypes
        source = "kernel void k(global long *a) { a[get_global_id(0)] += %d; }" % time.time_ns()
        (kernel,), buffer = build(context, source).all_kernels(), cl.Buffer(context, 0, 8 << 20)
        for delay in 0, 0.01, 0.1, 0.3:
            if not (child := os.fork()):
                for size in range(1, 2000):
                    kernel(queue, (size << 9,), None, buffer)
                queue.flush()
                time.sleep(delay)
                ctypes.CDLL(None).exit(3)
            assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 3
        print(check())
    """
    assert in_new_process(CHECK + script).stdout == "True\n"


@pytest.mark.parametrize(
    "method", ["fork", *(pytest.param(n, marks=pytest.mark.slow) for n in ("spawn", "forkserver"))]
)
def test_pools_of_processes(tmp_path, method):
    (tmp_path / "work.py").write_text(
        """import manylane as ml, numpy as np
@ml.kernel
def scale(values, factor):
    values[ml.global_id(0)] *= factor
def total(factor):
    values = np.ones(100_000, np.int32)
    with ml.device("manylane:cpu"):
        scale[values.size](values, factor)
    return int(values.sum())"""
    )
    script = f"""
        import multiprocessing
        sys.path.append({str(tmp_path)!r})
        from work import total
        before = total(1)
        with multiprocessing.get_context({method!r}).Pool(2) as pool:
            print(before, *pool.map(total, range(2, 6)), total(6))
    """
    assert in_new_process(script).stdout.split() == [f"{n}00000" for n in range(1, 7)]


def test_a_locale_with_decimal_commas(tmp_path):
    command = ["localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "de_DE"]
    if not shutil.which("localedef") or subprocess.run(command, capture_output=True).returncode:
        pytest.skip("no German locale: install locales")
    script = """
        import locale
        locale.setlocale(locale.LC_ALL, "")
        run(queue, 'kernel void k(void) { printf("%.2f\\\\n", X); }', 1, options="-DX=1.25f")
        print(check(), locale.format_string("%.1f", 0.5))
    """
    done = in_new_process(CHECK + script, LOCPATH=str(tmp_path), LC_ALL="de_DE")
    assert done.stdout == "1.25\nTrue 0,5\n"


# What a host does with each library that brings an LLVM, a thread pool or signal handlers.
NEIGHBOURS = {
    "numba": """
        import numba
        assert numba.njit(parallel=True)(lambda a: (a + a).sum())(np.ones(100)) == 200
    """,
    "torch": """
        import torch
        torch.set_flush_denormal(True)
        assert (torch.ones(99, 99) @ torch.ones(99, 99))[0, 0] == 99
    """,
    "moderngl": """
        import moderngl
        moderngl.create_context(standalone=True, backend="egl").simple_framebuffer((8, 8)).clear(1)
    """,
    "pocl": """
        (other,) = [each for each in cl.get_platforms() if "Portable" in each.name]
        own, queue = queue, cl.CommandQueue(cl.Context(other.get_devices()))
        assert check()
        queue = own
    """,
}


@pytest.mark.slow
@pytest.mark.parametrize("name", NEIGHBOURS)
def test_other_libraries_in_the_process(name):
    vendors = Path(os.environ.get("OCL_ICD_VENDORS", "/etc/OpenCL/vendors"))
    has_pocl = any("pocl" in icd.read_text() for icd in vendors.glob("*.icd"))
    if not (has_pocl if name == "pocl" else importlib.util.find_spec(name)):
        pytest.skip(f"no {name}")
    denormal = """
        tiny = np.uint32([1, 0]).view(np.float32)
        run(queue, "kernel void k(global float *a) { a[1] = a[0] + a[0]; }", 1, tiny)
        print(check(), tiny.view(np.uint32)[1])
    """
    script = CHECK + (NEIGHBOURS[name].rstrip() + denormal.rstrip()) * 2
    assert in_new_process(script).stdout == "True 2\n" * 2
