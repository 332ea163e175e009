"""Drives the real gdb and perf, and checks that debug builds compute what others do."""

import re
import shutil
import subprocess
import sys

import pytest

from fuzz.compare import Comparison, find_fault
from fuzz.generator import generate
from fuzz.targets import Target
from manylane.tools.debug import DEBUG_OPTIONS

MANYLANE = [sys.executable, "-m", "manylane"]
FILTERS = """constant float weights[3] = {1, 2, 4};
float weigh(float value, int tap)
{
    return value * weights[tap];
}
kernel void blur(global float *values)
{
    local float tile[66];
    int i = get_global_id(0), l = get_local_id(0);
    struct { int id; float2 pair; } own = {i, {0.5f, l}};
    tile[l] = tile[l + 2] = values[i] = i;
    barrier(CLK_LOCAL_MEM_FENCE);
    float sum = 0;
    for (int tap = 0; tap < 3; tap++)
        sum += weigh(own.pair.y, tap);
    values[i] = sum;
}
"""
HOST = """
import sys, numpy as np, pyopencl as cl
context = cl.Context(cl.get_platforms()[0].get_devices(cl.device_type.CPU))
queue, values = cl.CommandQueue(context), np.zeros(1 << 18, np.float32)
buffer = cl.Buffer(context, 0, values.nbytes)
(kernel,) = cl.Program(context, "// two more\\n// lines\\n" + open("filters.cl").read()).build().all_kernels()
kernel(queue, values.shape, (64,), buffer)
cl.enqueue_copy(queue, values, buffer)
print("results", *values[200_004:200_007])
"""  # noqa: E501
PYTHON_KERNEL = """import manylane as ml, numpy as np
@ml.kernel
def square(values):
    i = ml.global_id(0)
    product = values[i] * values[i]
    values[i] = product
square[16](np.arange(16, dtype=np.float32))
"""


def debug(folder, script, *options, commands=(), launcher=()):
    if not shutil.which("gdb"):
        pytest.skip("no gdb")
    (folder / "filters.cl").write_text(FILTERS)
    (folder / "host.py").write_text(script)
    steps = [f"--ex={each}" for each in commands]
    command = [
        *MANYLANE,
        "debug",
        "--batch",
        *options,
        *steps,
        *launcher,
        sys.executable,
        "host.py",
    ]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    return result.stdout + result.stderr


def assert_in_order(output, *expected):
    assert re.search(".*".join(map(re.escape, expected)), output, re.DOTALL), output


def test_one_work_item_is_stepped_across_a_barrier(tmp_path):
    commands = ["print own", "next", "next", "print tile[7]", "print $group_id(0)"]
    commands += ["advance 17", "step", "backtrace 2", "set variable value = 1000", "continue"]
    options = "--break=filters.cl:11", "--item=200005"
    assert_in_order(
        debug(tmp_path, HOST, *options, commands=commands),
        "at blur.cl:13\n13\t    tile[l] = tile[l + 2]",
        "[In work-item 200005,0,0 (local id 5,0,0 in group 3125,0,0)]",
        "$1 = {id = 200005, pair = {0.5, 5}}",
        "14\t    barrier(",
        "15\t    float sum = 0;\n$2 = 200007\n$3 = 3125",
        "#0  weigh (value=5, tap=0) at blur.cl:6\n#1  blur (values=0x",
        "results 28.0 1030.0 42.0",
    )


def test_a_python_kernel_in_a_child_process_stops_at_its_python_line(tmp_path):
    options = "--children", "--break=host.py:6 if product > 40"
    commands = "print product", "work-item", "delete", "continue"
    launcher = "sh", "-c", '"$@"; echo "status $?"', "sh"
    assert_in_order(
        debug(tmp_path, PYTHON_KERNEL, *options, commands=commands, launcher=launcher),
        "6\t    values[i] = product",
        "$1 = 49\nIn work-item 7,0,0",
        "status 0",
    )


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["--item=first", "true"], "one to three global ids"),
        (["no-such-program"], "no such program"),
    ],
)
def test_mistakes_are_named(arguments, reason):
    result = subprocess.run([*MANYLANE, "debug", *arguments], capture_output=True, text=True)
    assert result.returncode and (reason in result.stderr or not shutil.which("gdb"))


@pytest.mark.skipif(not shutil.which("gdb"), reason="no gdb")
def test_the_temporary_folder_may_have_any_name(tmp_path, monkeypatch):
    (folder := tmp_path / "it's mine").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    command = [*MANYLANE, "debug", "--batch", "--ex=show substitute-path", "true"]
    assert str(folder) in subprocess.check_output(command, text=True)


def test_perf_finds_the_hot_line(tmp_path):
    probe = shutil.which("perf") and ["perf", "record", "-q", "-o", tmp_path / "probe", "true"]
    if not probe or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("perf is missing or not allowed")
    (tmp_path / "host.py").write_text(HOST)
    (tmp_path / "filters.cl").write_text(
        """kernel void grind(global float *values) {
        float x = values[get_global_id(0)];
        for (int i = 0; i < 1000; i++) x = x / 3 + 1;
        values[get_global_id(0)] = x; }"""
    )
    record = ["perf", "record", "-q", "-F", "499", "--no-buildid-cache", sys.executable, "host.py"]
    subprocess.run([*MANYLANE, "run", "--only", "--options=-g", *record], cwd=tmp_path, check=True)
    report = ["perf", "script", "--symbols=grind.groups", "--fields=ip,sym,srcline"]
    lines = re.findall(r"\S+:\d+", subprocess.check_output(report, cwd=tmp_path, text=True))
    assert lines.count("grind.cl:5") > 0.8 * len(lines)


@pytest.mark.parametrize("seeds", [range(2), pytest.param(range(2, 150), marks=pytest.mark.slow)])
def test_debug_builds_of_random_kernels_give_the_same_bits(seeds):
    plain = Target("scalar", environment={"MANYLANE_TIER": "scalar"})
    others = [
        Target(options, environment={"MANYLANE_BUILD_OPTIONS": options, "MANYLANE_TIER": "best"})
        for options in (DEBUG_OPTIONS, "-g")
    ]
    try:
        for seed in seeds:
            case = generate(seed, size=10).to_case()
            fault = find_fault(case, [Comparison(plain, other) for other in others])
            assert fault is None, f"{fault}\n{case.to_text()}"
    finally:
        for target in plain, *others:
            target.close()
