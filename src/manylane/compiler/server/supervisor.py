"""The server's main loop: it imports the compiler once, and forks the workers that run jobs.

llvmlite leaks and LLVM aborts, so no job runs here. Workers also let jobs run side by side, each
under its own limits.
"""

import gc
import os
import select
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module
from typing import NamedTuple, NoReturn

from manylane.compiler.server.protocol import (
    ProtocolError,
    Reply,
    Request,
    Status,
    framed,
    read_request,
)
from manylane.compiler.server.worker import assign, describe_death, niceness_for, work

_COMPILER = ("manylane.compiler.server.handlers", "manylane.compiler.native")
_GPU_BACK_END = "manylane.compiler.cuda.pipeline"
_IDLE_SECONDS = 10


class _Job(NamedTuple):
    connection: socket.socket
    key: bytes


@dataclass
class _Worker:
    """A child process. What it prints comes through a pipe, whose end tells that it is gone."""

    process: int
    channel: socket.socket
    pipe: int
    niceness: int
    job: _Job | None
    output: bytearray = field(default_factory=bytearray)
    is_dismissed: bool = False

    def dismiss(self) -> None:
        """Have it exit once it has finished its job."""
        self.is_dismissed = True
        with suppress(OSError):
            self.channel.shutdown(socket.SHUT_WR)

    def kill(self) -> None:
        """End it, and the clang or linker that it may have left running."""
        with suppress(OSError):
            os.killpg(self.process, signal.SIGKILL)


def serve() -> NoReturn:
    """Take jobs from standard input, a socket, until the host closes it."""
    os.chdir("/")
    gc.disable()  # imports make no garbage, and a worker's memory goes with its process
    _Supervisor().run(socket.socket(fileno=0))


class _Supervisor:
    def __init__(self) -> None:
        self.workers: list[_Worker] = []
        self.preloaded: set[str] = set()

    def run(self, control: socket.socket) -> NoReturn:
        while True:
            pipes = [worker.pipe for worker in self.workers]
            channels = [w.channel for w in self.workers if w.job and not w.is_dismissed]
            patience = _IDLE_SECONDS if self.workers else None
            watched: list[socket.socket | int] = [control, *pipes, *channels]
            ready = select.select(watched, [], [], patience)[0]
            for worker in self.workers.copy():
                if worker.channel in ready:
                    self._hear(worker)
                if worker.pipe in ready:
                    self._collect_output(worker)
                elif not ready:
                    worker.dismiss()
            if control in ready:
                self._accept(control)
            self._preload(import_module, *_COMPILER)

    def _preload(self, load: Callable[[str], object], *names: str) -> None:
        """Load things here, so that no worker has to. Those that lack them take no more jobs."""
        for name in names:
            if name not in self.preloaded:
                self.preloaded.add(name)
                for worker in self.workers:
                    worker.dismiss()
                with suppress(Exception):  # the job that needs it meets this again, and reports it
                    load(name)

    def _accept(self, control: socket.socket) -> None:
        descriptors = socket.recv_fds(control, 1, 1)[1]
        if not descriptors:
            for worker in self.workers:
                worker.kill()
            os._exit(0)
        connection = socket.socket(fileno=descriptors[0])
        try:
            with connection.makefile("rb") as stream:
                request = read_request(stream)
        except (ProtocolError, OSError):
            connection.close()
            return
        # A first build starts at once, so that clang runs while the back end is imported here.
        if request.kind == "native":
            _, target, variant, *_ = *request.arguments, b"", b"", b""  # A short one is refused.
            self._preload(import_module, *_COMPILER)
            if target.startswith(b"sm_"):
                self._preload(import_module, _GPU_BACK_END)
            if b"checked" in variant.split():
                self._preload(_precompile_checks, os.fsdecode(target))
        self._start(request, connection)

    def _start(self, request: Request, connection: socket.socket) -> None:
        job, niceness = _Job(connection, request.key), niceness_for(request)
        for worker in self.workers:
            if not worker.job and not worker.is_dismissed and worker.niceness == niceness:
                with suppress(OSError):  # it may just have been killed
                    assign(worker.channel, request, connection)
                    worker.job = job
                    return
        reading, writing = os.pipe()
        ours, theirs = socket.socketpair()
        process = os.fork()
        if process == 0:
            try:
                os.setpgid(0, 0)
                os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
                os.dup2(writing, 1)
                os.dup2(writing, 2)
                ours.close()
                for worker in self.workers:
                    worker.channel.close()
                    if worker.job:
                        worker.job.connection.close()
                work(theirs, request, connection)
                os._exit(0)
            finally:
                os._exit(1)
        os.close(writing)
        theirs.close()
        self.workers.append(_Worker(process, ours, reading, niceness, job))

    def _hear(self, worker: _Worker) -> None:
        """Learn that a worker is free, or else that it is leaving."""
        with suppress(OSError):
            if worker.channel.recv(1) and worker.job:
                worker.job.connection.close()
                worker.job = None
                worker.output.clear()
                return
        worker.dismiss()

    def _collect_output(self, worker: _Worker) -> None:
        if output := os.read(worker.pipe, 1 << 16):
            worker.output += output
            return
        self.workers.remove(worker)
        os.close(worker.pipe)
        worker.channel.close()
        os.waitid(os.P_PID, worker.process, os.WEXITED | os.WNOWAIT)
        worker.kill()  # before reaping, while no other process can have this number
        code = os.waitstatus_to_exitcode(os.waitpid(worker.process, 0)[1])
        if not worker.job:
            return
        with worker.job.connection as connection, suppress(OSError):
            # A job that was killed from outside gets no reply, so the host tries it again.
            if code not in (0, -signal.SIGKILL, -signal.SIGTERM):
                log = worker.output.decode(errors="replace") + describe_death(code)
                connection.sendall(framed(Reply(Status.FAILED, log).to_bytes(worker.job.key)))


def _precompile_checks(target: str) -> None:
    """Compile what every checked kernel is linked with, which takes longer than most kernels do."""
    from manylane.compiler.instrument import library_object
    from manylane.compiler.target import find_target

    library_object(find_target(target))
