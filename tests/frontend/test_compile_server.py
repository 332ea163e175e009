"""The compile server survives its own faults and its host's habits, and leaves nothing behind."""

import io
import os
import signal
import subprocess
from pathlib import Path

import pytest
from hosts import eventually, storing
from hypothesis import given, settings
from hypothesis import strategies as st

from manylane.compiler.server.protocol import ProtocolError, framed, read_request


@pytest.fixture
def pipe(tmp_path):
    """A header that holds clang in the middle of a build until something is written to it."""
    os.mkfifo(tmp_path / "pipe.h")
    return tmp_path / "pipe.h"


def test_error_codes_and_logs_reach_the_host(start_host):
    host = start_host()
    assert host.run(storing("nothing")).startswith("-11 <source>:1:41: error: use of undeclared")
    assert host.run(storing(1), "-bogus") == "-43 error: unknown build option '-bogus'"
    assert host.run(storing(1)) == "1"


def test_a_dead_server_is_restarted_and_the_last_one_exits_with_its_host(start_host):
    host = start_host()
    assert host.run(storing(1)) == "1"
    host.kill_compilers()
    assert host.run(storing(2)) == "2"
    assert host.close() == 0
    eventually(lambda: not host.compilers())


def test_a_build_outlives_the_killing_of_its_server(start_host, pipe):
    host = start_host()
    host.send('run ;#include "pipe.h"\n' + storing("VALUE"))
    with pipe.open("w"):
        pipe.unlink()
        pipe.write_text("#define VALUE 3")
        host.kill_compilers()
        assert host.receive() == "3"


def test_limits_are_named_and_spare_the_next_build(start_host, pipe):
    host = start_host(MANYLANE_COMPILE_SECONDS=1)
    assert "limit of 1 s (MANYLANE_COMPILE_SECONDS)" in host.run('#include "pipe.h"')

    host = start_host(MANYLANE_COMPILE_MIB=300)
    doubling = "".join(f"#define M{n + 1}(x) M{n}(M{n}(x))\n" for n in range(8))
    assert "300 MiB (MANYLANE_COMPILE_MIB)" in host.run(f"#define M0(x) x x\n{doubling}M8(;)")
    assert host.run(storing(4)) == "4"


def test_a_worker_stays_for_more_jobs_and_is_replaced_if_killed(start_host):
    host = start_host(MANYLANE_TIER="quick")
    assert host.run(storing(1)) == "1"
    eventually(lambda: len(host.compilers()) == 2)
    processes = host.compilers()
    assert host.run(storing("nothing")).startswith("-11")
    assert host.run(storing(2)) == "2"
    assert host.compilers() == processes
    (worker,) = (process for process in processes if os.getpgid(process) == process)
    os.kill(worker, signal.SIGKILL)
    assert host.run(storing(3)) == "3"


def test_hosts_may_fork_wait_and_ignore_their_children(start_host):
    host = start_host()
    assert host.run(storing(1)) == "1"
    assert host.ask("wait") == "no children"
    assert host.ask("ignore-children") == "ignoring"
    assert host.ask(f"fork run ;{storing(2)}") == "2"
    assert host.run(storing(3)) == "3"


def test_a_server_that_cannot_start_says_why(start_host, tmp_path):
    assert "No such file" in start_host(MANYLANE_PYTHON=tmp_path / "python").run(storing(1))
    (tmp_path / "python").write_text("#!/bin/sh\necho 'No module named llvmlite' >&2\n")
    (tmp_path / "python").chmod(0o700)
    answer = start_host(MANYLANE_PYTHON=tmp_path / "python").run(storing(1))
    assert "No module named llvmlite" in answer and "MANYLANE_PYTHON" in answer


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.binary(max_size=20), max_size=4), st.data())
def test_a_request_is_read_whole_or_refused(arguments, data):
    fields = [b"version", b"build", *arguments, bytes(16), b"", b"/", b""]
    message = framed(b"".join(map(framed, fields)))
    assert read_request(io.BytesIO(message)).arguments == arguments
    cut = data.draw(st.integers(0, len(message) - 1))
    for malformed in (message[:cut], framed(message[8:cut]), b"\xff" * 8 + message[8:]):
        if malformed != message:
            with pytest.raises(ProtocolError):
                read_request(io.BytesIO(malformed))


PROFILER = """#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>
static int own;
static void report_fork(void) { if (write(own, "", 1) != 1) _exit(1); }
__attribute__((constructor)) static void start(void) {
    own = open("/dev/null", O_WRONLY | O_CLOEXEC);
    open("/dev/zero", O_RDONLY);
    pthread_atfork(report_fork, 0, 0);
}"""


def test_the_server_closes_leaked_descriptors_but_not_a_profilers_own(start_host, tmp_path):
    command = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", tmp_path / "profiler.so"]
    subprocess.run(command, input=PROFILER, text=True, check=True)
    host = start_host(LD_PRELOAD=tmp_path / "profiler.so")
    assert host.run(storing(1)) == "1"
    descriptors = Path(f"/proc/{min(host.compilers())}/fd").iterdir()
    assert "/dev/zero" not in map(os.path.realpath, descriptors)
