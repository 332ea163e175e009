"""The profiler on real runs: in this process, and through the command line."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest

import manylane as ml
from manylane.tools.profile.records import RecordError, read_processes, record_files
from support import build

pytestmark = pytest.mark.parametrize("device", ["cpu"], indirect=True)

PROFILE = [sys.executable, "-m", "manylane", "profile"]
SOURCE = """
kernel void grow(global int *a) { a[get_global_id(0)] += 1; }
kernel void look(global const int *a, global int *b) { b[0] = a[0]; }
kernel void spin(global volatile int *a) { while (a[0] != 12345) {} }
kernel void grind(global float *a, int n) {
    local float shared[256];
    shared[get_local_id(0)] = a[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    float x = shared[0];
    for (int i = 0; i < n; i++) x = x * 0.5f + 1;
    a[get_global_id(0)] = x;
}"""
HOST = f"""
import os, pyopencl as cl
context = cl.Context(cl.get_platforms()[0].get_devices(cl.device_type.CPU))
queue, buffer = cl.CommandQueue(context), cl.Buffer(context, 0, 64)
program = cl.Program(context, {SOURCE!r}).build(cache_dir=False)
def launch(name, count=1):
    kernel = cl.Kernel(program, name)
    kernel.set_arg(0, buffer)
    for _ in range(count):
        cl.enqueue_nd_range_kernel(queue, kernel, (16,), None)
    queue.finish()
"""
MEBIBYTE = 1 << 20


@pytest.fixture(scope="module")
def kernels(context):
    return {kernel.function_name: kernel for kernel in build(context, SOURCE).all_kernels()}


def by_name(rows):
    return {row.name: row for row in rows}


def topics(profile):
    return {piece.partition(":")[0] for piece in profile.advice} - {"Cold cache"}


def spans(trace):
    return [event for event in json.loads(trace.read_text())["traceEvents"] if event["ph"] == "X"]


def test_totals_agree_with_the_events_own_times(context, kernels):
    queue = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
    buffer, host = cl.Buffer(context, 0, 4096), np.zeros(1024, np.int32)
    kernels["grow"](queue, (1024,), None, buffer).wait()
    with ml.profile() as profile:
        write = cl.enqueue_copy(queue, buffer, host[:512])
        events = [kernels["grow"](queue, (1024,), None, buffer) for _ in range(3)]
        queue.finish()
    kernels["grow"](queue, (1024,), None, buffer).wait()
    (grow,), (transfer,) = profile.kernels, profile.transfers
    assert (grow.name, grow.device, grow.calls, grow.bytes) == ("grow", "CPU", 3, 3 * 4096)
    assert grow.time == sum(event.profile.end - event.profile.start for event in events)
    assert (transfer.name, transfer.bytes) == ("WriteBuffer", 2048)
    assert transfer.time == write.profile.end - write.profile.start
    assert by_name(profile.calls)["clEnqueueWriteBuffer (blocking)"].calls == 1
    assert "MANYLANE_PROFILE" not in os.environ


def test_a_plain_queue_still_refuses_times(queue):
    with ml.profile(), pytest.raises(cl.Error, match="PROFILING_INFO_NOT_AVAILABLE"):
        marker = cl.enqueue_marker(queue)
        marker.wait()
        marker.get_profiling_info(cl.profiling_info.END)


def test_compile_time_and_cache_hits(queue):
    source = f"kernel void fresh(global long *a) {{ a[0] = {time.time_ns()}; }}"
    with ml.profile() as profile:
        for _ in range(2):
            build(queue.context, source).fresh(queue, (1,), None, cl.Buffer(queue.context, 0, 8))
            queue.finish()
    for row in profile.kernels[0], by_name(profile.calls)["clBuildProgram"]:
        assert (row.calls, row.cache_hits, row.compilations) == (2, 1, 2)
    assert profile.kernels[0].compile_time > 1_000_000


def test_python_kernels_are_placed_and_blocks_nest(device):
    @ml.kernel
    def triple(values):
        values[ml.global_id(0)] *= 3

    line = sys._getframe().f_lineno - 3
    with ml.device(device), pytest.raises(KeyError), ml.profile() as outer:
        values = ml.zeros(8, np.float32)
        triple[8](values)
        with ml.profile() as inner:
            triple[8](values)
        raise KeyError
    assert [by_name(each.kernels)["triple"].calls for each in (inner, outer)] == [1, 2]
    assert f"test_profile_runs.py:{line}" in str(inner)
    assert "<iframe" in inner._repr_html_() and ">triple</td>" in inner._repr_html_()


def test_a_tidy_run_gets_no_advice(queue, kernels):
    host = np.ones(MEBIBYTE // 4, np.float32)
    with ml.profile() as profile:
        buffer = cl.Buffer(queue.context, cl.mem_flags.USE_HOST_PTR, hostbuf=host)
        for _ in range(100):
            kernels["grind"](queue, (4096,), (64,), buffer, np.int32(10))
        cl.enqueue_map_buffer(queue, buffer, cl.map_flags.READ, 0, 4, np.uint8)
        queue.finish()
    assert topics(profile) == set()


def test_advice_on_waiting_allocating_and_building(queue, kernels):
    with ml.profile() as profile:
        for _ in range(100):
            buffer = cl.Buffer(queue.context, 0, 64)
            kernels["grow"](queue, (16,), None, buffer)
            cl.enqueue_copy(queue, np.empty(16, np.int32), buffer)
            build(queue.context, SOURCE)
    assert topics(profile) == {"Blocking calls", "Repeated allocation", "Repeated builds"}


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ("write grow read look read", "read what the host had read"),
        ("write write-other look", "wrote what no command then used"),
        ("write grow read write grow", "wrote back the memory"),
        ("write look write look", "wrote the same host memory"),
        ("write grow read grow read write-other grow write grow", None),
    ],
)
def test_advice_on_copies(queue, kernels, steps, expected):
    host, other = np.zeros((2, MEBIBYTE), np.uint8)
    buffer, small = cl.Buffer(queue.context, 0, MEBIBYTE), cl.Buffer(queue.context, 0, 4)
    actions = {
        "write": lambda: cl.enqueue_copy(queue, buffer, host),
        "write-other": lambda: cl.enqueue_copy(queue, buffer, other),
        "read": lambda: cl.enqueue_copy(queue, host, buffer),
        "grow": lambda: kernels["grow"](queue, (16,), None, buffer),
        "look": lambda: kernels["look"](queue, (1,), None, buffer, small),
    }
    with ml.profile() as profile:
        for step in steps.split():
            actions[step]().wait()
    found = [piece for piece in profile.advice if piece.startswith("Needless copies: 1 copy")]
    assert [expected in piece for piece in found] == [True] * bool(expected)


@pytest.mark.parametrize(
    ("sizes", "expected"), [((64, 1), "of the lanes"), ((256, 256), "1 group")]
)
def test_advice_on_local_sizes(queue, kernels, sizes, expected):
    if queue.device.max_compute_units < 2:
        pytest.skip("one compute unit")
    buffer = cl.Buffer(queue.context, 0, 1024)
    with ml.profile() as profile:
        kernels["grind"](queue, sizes[:1], sizes[1:], buffer, np.int32(200_000)).wait()
    assert any(each.startswith("Local size: grind") and expected in each for each in profile.advice)


def test_the_trace_has_tracks_without_overlaps_and_dependencies(context, kernels, tmp_path):
    first, second = cl.CommandQueue(context), cl.CommandQueue(context)
    buffer = cl.Buffer(context, 0, 64)
    with ml.profile() as profile:
        filled = cl.enqueue_fill_buffer(first, buffer, np.int32(0), 0, 64)
        kernels["grow"](second, (16,), (8,), buffer, wait_for=[filled]).wait()
    profile.save(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    named = {event["name"]: event for event in spans(tmp_path / "trace.json")}
    fill, grow = named["FillBuffer"], named["grow"]
    assert grow["args"] == {"global": "16", "local": "8"} and fill["tid"] != grow["tid"]
    assert named["clEnqueueFillBuffer"]["ts"] <= fill["ts"] <= grow["ts"] - fill["dur"] + 1e-6
    arrow = [
        (each["ph"], each["tid"], each["ts"]) for each in events if each["name"] == "dependency"
    ]
    assert arrow == [("s", fill["tid"], fill["ts"]), ("f", grow["tid"], grow["ts"])]


def test_children_and_forks_are_merged(device, tmp_path):
    script = f"""{HOST}
launch("grow", 3000)
if os.fork() == 0:
    launch("grow", 2)
    os._exit(0)
os.wait()
print("own output")"""
    shell = ["sh", "-c", '"$0" -c "$1"; exit 7', sys.executable, script]
    command = [*PROFILE, "-o", tmp_path / "trace.json", "--", *shell]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (7, "own output\n")
    assert "3,002 commands from 2 processes" in result.stderr
    owners = [event["pid"] for event in spans(tmp_path / "trace.json") if event["name"] == "grow"]
    assert (owners.count(1), owners.count(2)) == (3000, 2)


def test_ranks_are_merged(device, tmp_path):
    launcher = shutil.which("mpiexec", path=sysconfig.get_path("scripts"))
    if not launcher:
        pytest.skip("no mpiexec: install mpich")
    ranks = [launcher, "-n", "2", sys.executable, "-c", f"{HOST}launch('grow')"]
    subprocess.run([*PROFILE, "-o", tmp_path / "trace.json", *ranks], check=True)
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    names = [event["args"]["name"] for event in events if event["name"] == "process_name"]
    assert [name.partition(":")[0] for name in names] == ["rank 0", "rank 1"]


@pytest.mark.parametrize("victim", ["program", "profiler"])
def test_a_killed_program_leaves_a_trace(device, tmp_path, victim):
    script = f"{HOST}launch('grow', 5); print(os.getpid(), flush=True); launch('spin')"
    options = ["--records", tmp_path / "records", "-o", tmp_path / "trace.json"]
    command = [*PROFILE, *options, sys.executable, "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as profiler:
        program = int(profiler.stdout.readline())
        while len(read_processes(record_files(tmp_path / "records"))[0].commands) < 6:
            time.sleep(0.02)
        number = signal.SIGKILL if victim == "program" else signal.SIGTERM
        os.kill(program if victim == "program" else profiler.pid, number)
        assert b"Never finished: 1 spin" in profiler.stderr.read()
    assert profiler.returncode == 128 + number
    names = [event["name"] for event in spans(tmp_path / "trace.json")]
    assert names.count("grow") == 5 and "spin (unfinished)" in names
    assert "6 commands" in subprocess.check_output([*PROFILE, *options[:2]], text=True)


def test_a_full_disk_ends_only_the_records(device, tmp_path):
    script = f"""{HOST}launch("grow")
import resource
resource.setrlimit({resource.RLIMIT_FSIZE}, (300_000, 300_000))
launch("grow", 5000)"""
    result = subprocess.run([*PROFILE, sys.executable, "-c", script], capture_output=True)
    assert result.returncode == 0 and b"Only the start of" in result.stderr


def test_records_follow_no_change_of_directory_and_are_read_as_far_as_they_go(device, tmp_path):
    script = f"{HOST}launch('grow'); os.chdir('/'); launch('grow', 3000)"
    setting = os.environ | {"MANYLANE_PROFILE": "records"}
    (tmp_path / "records").mkdir()
    command = [sys.executable, "-m", "manylane", "run", "--only", sys.executable, "-c", script]
    subprocess.run(command, env=setting, cwd=tmp_path, check=True)
    (path,) = record_files(tmp_path / "records")
    (whole,) = read_processes([path])
    assert (len(whole.commands), whole.is_cut_short) == (3001, False)
    for size in range(20_100, 20_000, -4):
        os.truncate(path, size)
        (part,) = read_processes([path])
        assert part.commands and part.is_cut_short


def test_a_fork_that_leaves_the_block_takes_no_records_with_it(device):
    script = f"""{HOST}import manylane as ml
with ml.profile() as profile:
    launch("grow")
    if os.fork() == 0:
        raise SystemExit
    os.wait()
print(profile.kernels[0].calls)"""
    command = [sys.executable, "-m", "manylane", "run", "--only", sys.executable, "-c", script]
    assert subprocess.check_output(command, text=True) == "1\n"


@pytest.mark.parametrize(
    ("arguments", "status", "reason"),
    [
        ([], 2, "give a COMMAND"),
        (["-o", "/nonexistent/trace.json", "true"], 2, "its folder is missing"),
        (["-o", f"{__file__}/trace.json", "true"], 2, "its folder is missing"),
        (["-o", "/dev/full", "sh", "-c", "exit 7"], 7, "No space left"),
        (["sh", "-c", "kill -USR1 $PPID; exec sleep 20"], 128 + signal.SIGUSR1, "Nothing ran"),
        (["no-such-program"], 127, "cannot run 'no-such-program'"),
        (["true"], 0, "Nothing ran on Manylane's devices"),
    ],
)
def test_mistakes_are_named(device, arguments, status, reason):
    result = subprocess.run([*PROFILE, *arguments], capture_output=True, text=True)
    assert result.returncode == status and reason in result.stderr


def test_foreign_records_are_refused(device, tmp_path):
    Path(tmp_path, "1.records").write_text("These are not records at all.")
    with pytest.raises(RecordError, match=r"cannot read .*1\.records"):
        read_processes(record_files(tmp_path))
