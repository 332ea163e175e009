"""Runs the CUDA device against a mock of NVIDIA's driver, so that its logic needs no GPU."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from gpu_support import assemble

from manylane.compiler.frontend import build_program
from manylane.compiler.native import compile_kernel

HERE = Path(__file__).parent
RUNTIME = HERE.parent.parent / "runtime"


@pytest.fixture(scope="module")
def mocked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("driver")
    compiler = ["cc"] if shutil.which("cc") else [sys.executable, "-m", "ziglang", "cc"]
    options = ["-shared", "-fPIC", "-O1", "-pthread", f"-I{RUNTIME}", "-o", "libcuda.so.1"]
    subprocess.run([*compiler, *options, HERE / "mock_libcuda.c"], cwd=folder, check=True)
    return os.environ | {"LD_LIBRARY_PATH": str(folder), "OCL_ICD_VENDORS": str(folder)}


def python(environment, *arguments):
    command = [sys.executable, *arguments]
    result = subprocess.run(command, env=environment, cwd=HERE, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_runtime_tests_pass_on_the_mock(mocked):
    report = python(mocked, "-m", "pytest", "-q", "-m", "", "test_gpu_runtime.py")
    assert "passed" in report
    assert "skipped" not in report


PLATFORM = """
import ctypes, pathlib, pyopencl as cl, gpu_support
(platform,) = (each for each in cl.get_platforms() if each.name == "Manylane")
"""


@pytest.mark.parametrize(
    ("variable", "value", "reason"),
    [
        ("MOCK_CUDA_BROKEN", "1", "NVIDIA's driver does not start: the mock refuses"),
        ("MANYLANE_GPU", "0", "MANYLANE_GPU is 0"),
    ],
)
def test_missing_gpu_has_a_reason(mocked, variable, value, reason):
    script = """
explain = gpu_support.extension(platform, "clGetMissingGpuReasonMANYLANE", ctypes.c_char_p)
print(len(platform.get_devices()), explain().decode())
"""
    assert python(mocked | {variable: value}, "-c", PLATFORM + script) == f"1 {reason}\n"


def test_asking_for_the_cpu_does_not_load_the_driver(mocked):
    script = """
for kind in cl.device_type.CPU, cl.device_type.GPU:
    cl.CommandQueue(cl.Context(platform.get_devices(kind)))
    print("libcuda" in pathlib.Path("/proc/self/maps").read_text())
"""
    assert python(mocked, "-c", PLATFORM + script).split() == ["False", "True"]


def test_exit_waits_for_the_drivers_compiler(mocked):
    script = """
queue = cl.CommandQueue(cl.Context(platform.get_devices(cl.device_type.GPU)))
program = cl.Program(queue.context, "kernel void idle(global int *x, long zero) {}").build()
program.idle(queue, (1,), None, cl.Buffer(queue.context, 0, 4), bytes(8))
compiling = ctypes.c_int.in_dll(ctypes.CDLL("libcuda.so.1"), "mock_compiling")
while not compiling.value:
    pass
print("leaving", flush=True)
ctypes.CDLL(None).exit(0)
"""
    assert python(mocked | {"MOCK_CUDA_SLOW": "1"}, "-c", PLATFORM + script) == "leaving\n"


def test_the_algorithms_own_ptx_assembles(mocked, tmp_path):
    script = """
import sys, numpy as np, manylane as ml
from manylane import algorithms as alg
from manylane.kernels.host.devices import OpenCLDevice
build = OpenCLDevice._build
OpenCLDevice._build = lambda *given: print(given[1], end="\\0") or build(*given)
x = ml.to_device(np.arange(100, dtype=np.float32), ml.device("manylane:gpu"))
alg.exclusive_scan(x), alg.sort(x)
"""
    sources = [each for each in python(mocked, "-c", script).split("\0") if "asm volatile" in each]
    programs = [build_program(each, "-cl-std=CL3.0") for each in sources]
    scan, sort = (compile_kernel(each, "algorithm", "sm_90", "local=256").code for each in programs)
    assert b"prefetch.global.L2" in scan and b"vote.sync.ballot" in sort
    for ptx in scan, sort:
        assemble(ptx, tmp_path, "sm_90")


def test_single_values_come_to_the_host_through_pinned_memory(mocked):
    script = """
import numpy as np, manylane as ml
from manylane.algorithms.engine.results import mailbox
gpu = ml.device("manylane:gpu")
box = mailbox(gpu, np.dtype("i8"))
for value in 5, -7:
    gpu.upload(box.array.memory.buffer, 0, np.array([value]).view("u1"))
    print(box.fetch())
"""
    assert python(mocked, "-c", script) == "5\n-7\n"
