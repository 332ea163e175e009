"""`manylane check` on whole programs: C and Python, several processes, and the host's faults."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from check_support import CHECK, check, script

from manylane.cli.places import DRIVER, include_folder
from manylane.tools.check.findings import Finding, Site
from manylane.tools.check.suppressions import parse_suppressions

PYTHON_KERNEL = """
import numpy as np
import manylane as ml

@ml.kernel
def shift(values, shifted):
    i = ml.global_id(0)
    shifted[i] = values[i + 1] + 1

shifted = np.zeros(64, np.float32)
shift[64](np.arange(64, dtype=np.float32), shifted)
print(shifted[-2:])
"""

PYTHON_ARRAYS = """
import numpy as np
import manylane as ml

weights = np.ones(4, np.int32)

@ml.kernel
def stray(distance, free_memory):
    i = ml.global_id(0)
    tile_2, own = ml.local_array(4, np.int32), ml.private_array(4, np.int32)
    tile_2[i + 1] = weights[i + 1]
    own[i + 1] = distance[i + 1]
    free_memory[i + 1] = tile_2[min(i + 1, 3)] + own[min(i + 1, 3)]

stray[4, 4](np.zeros(4, np.int32), np.zeros(4, np.int32))
"""

HOST_FAULTS = """
import numpy as np, pyopencl as cl
context = cl.Context(dev_type=cl.device_type.GPU)
queue = cl.CommandQueue(context)
source = "kernel void NAME(global int *p, global int *q) { *q = p[3]; }\\n"
names = "written", "copied", "half_copied", "mapped_part", "other_part", "by_map", "late_map"
program = cl.Program(context, "".join(source.replace("NAME", name) for name in names)).build()
out, first, second, third, fourth = (cl.Buffer(context, 0, 256) for _ in range(5))

cl.enqueue_fill_buffer(queue, first, np.int32(1), 8, 8)
program.written(queue, (1,), None, first, out)
cl.enqueue_copy(queue, second, first)
program.copied(queue, (1,), None, second, out)
cl.enqueue_copy(queue, third, first, byte_count=16, src_offset=4)
program.half_copied(queue, (1,), None, third, out)

low, high = first.get_sub_region(0, 128), first.get_sub_region(128, 128)
cl.enqueue_copy(queue, high, np.zeros(32, "i4"))
view, _ = cl.enqueue_map_buffer(queue, low, cl.map_flags.WRITE, 0, 32, "i4")
program.mapped_part(queue, (1,), None, first, out)
program.other_part(queue, (1,), None, high, out)
cl.enqueue_copy(queue, np.zeros(4, "i4"), first)
view.base.release()
cl.enqueue_map_buffer(queue, fourth, cl.map_flags.WRITE, 0, 4, "i4")[0].base.release()
program.by_map(queue, (1,), None, fourth, out)

gate, blank = cl.UserEvent(context), cl.Buffer(context, 0, 256)
cl.enqueue_copy(queue, fourth, blank, wait_for=[gate])
view, done = cl.enqueue_map_buffer(queue, fourth, cl.map_flags.WRITE, 0, 4, "i4", is_blocking=False)
gate.set_status(cl.command_execution_status.COMPLETE)
done.wait()
view.base.release()
program.late_map(queue, (1,), None, fourth, out)
queue.finish()
"""


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    """A C program that forks, overruns a buffer in both processes, and can leak."""
    if not shutil.which("cc"):
        pytest.skip("no C compiler")
    program, library = tmp_path_factory.mktemp("host") / "host", DRIVER.parent
    source = Path(__file__).with_name("host.c")
    flags = [f"-I{include_folder()}", f"-L{library}", f"-Wl,-rpath,{library}", "-lmanylane-opencl"]
    subprocess.run(["cc", source, *flags, "-o", program], check=True)
    return program


def test_python_kernel_is_reported_at_its_line_and_runs_on(tmp_path):
    checked = check(*script(tmp_path, PYTHON_KERNEL))
    (finding,) = checked.findings
    assert (checked.status, checked.output) == (1, "[64.  1.]\n")
    assert (finding["variable"], finding["item"]["global_id"]) == ("values", [63])
    assert checked.text.startswith(
        f"{tmp_path}/program.py:8: error: out-of-bounds read in kernel `shift`\n"
        "    shifted[i] = values[i + 1] + 1\n"
    )


def test_a_python_kernels_arrays_keep_their_names(tmp_path):
    names = {each["variable"] for each in check(*script(tmp_path, PYTHON_ARRAYS)).findings}
    assert names == {"tile_2", "own", "weights", "distance", "free_memory"}


def test_transfers_and_mappings_are_followed(tmp_path):
    checked = check(*script(tmp_path, HOST_FAULTS))
    found = [(each["kind"], each.get("kernel") or each["command"]) for each in checked.findings]
    assert sorted(found) == [
        ("mapped", "clEnqueueReadBuffer"),
        ("mapped", "mapped_part"),
        ("uninitialised", "half_copied"),
    ]


def test_child_processes_are_merged_and_leaks_counted(host):
    checked = check(host, "leak")
    overrun, *leaks = checked.findings
    assert (overrun["kind"], len(overrun["processes"])) == ("out-of-bounds", 2)
    assert sorted(each["message"] for each in leaks) == [
        "leak: 1 event never released",
        "leak: 1 kernel `fill` never released",
        "leak: 2 memory objects of 96 bytes never released",
    ]
    assert checked.text.count("error: out-of-bounds") == 1 and "in 2 processes" in checked.text


def test_mpi_ranks_are_merged(host):
    mpiexec = shutil.which("mpiexec", path=Path(sys.executable).parent) or shutil.which("mpiexec")
    if not mpiexec:
        pytest.skip("no mpiexec")
    checked = check(mpiexec, "-n", "2", host)
    (finding,) = checked.findings
    assert {each["rank"] for each in finding["processes"]} == {0, 1}
    assert "was found in ranks 0, 1" in checked.text


def test_suppressed_findings_leave_the_status_alone(host, tmp_path):
    (tmp_path / "rules").write_text("# known\nout-* fill <source>:1\n")
    options = ["--suppressions", tmp_path / "rules", "--suppress", "leak"]
    checked = check(host, "leak", options=options)
    assert (checked.status, checked.findings, checked.report["suppressed"]) == (0, [], 4)


def test_the_commands_own_failure_is_passed_on():
    checked = check("sh", "-c", "exit 7")
    assert checked.status == 7 and "no kernel ran on Manylane" in checked.text


def test_signals_that_the_caller_ignores():
    def ignore():
        for number in (signal.SIGCHLD, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN)

    assert check("sh", "-c", "kill -HUP $$; exit 7", preexec_fn=ignore).status == 7


def test_a_report_that_cannot_be_written_is_a_failure():
    result = subprocess.run([*CHECK, "--json", "/dev/full", "true"], capture_output=True, text=True)
    assert result.returncode == 1 and "cannot write /dev/full" in result.stderr


def test_a_bad_rule_is_refused_before_the_command_runs(tmp_path):
    command = [*CHECK, "--suppress", "races", "touch", tmp_path / "ran"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 2 and "'races' starts with none of out-of-bounds" in result.stderr
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("rule", "hides"),
    [
        *[("race", True), ("* blur*", True), ("race * my kernels.cl", True), ("race * *:9", True)],
        *[("leak", False), ("race sharpen", False), ("race * my kernels.cl:4", False)],
    ],
)
def test_rules(rule, hides):
    sides = {"site": Site("read", "/a/my kernels.cl", 3), "other_site": Site("write", "b.h", 9)}
    assert parse_suppressions(rule)[0].matches(Finding("race", "blur_rows", **sides)) == hides
