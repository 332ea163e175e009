"""A process that runs jobs, one after another: it compiles within the limits, stores and replies.

A new process spends a third of a small job on page faults and first uses, so a worker stays for
more. It leaves once it has grown, which frees what llvmlite leaked, and after any fault of its own.
"""

import marshal
import os
import resource
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path

from manylane.compiler.server import cache
from manylane.compiler.server.protocol import Reply, Request, Status, framed
from manylane.compiler.server.settings import MEMORY_LIMIT, TIME_LIMIT

# When kernels fill every core, the best tier gets nearly half of one, and a rival plan a quarter.
_BEST_NICENESS, _RIVAL_NICENESS = 1, 5
_RECURSION_LIMIT = 100_000
_STACK_BYTES = 100 << 20
_MOST_GROWTH_BYTES = 64 << 20


def niceness_for(request: Request) -> int:
    """Give a job's niceness. No process can lower its own, so a worker has one for life."""
    if not request.in_background:
        return 0
    is_best = any(each.startswith(b"tier=best") for each in request.arguments)
    return _BEST_NICENESS if is_best else _RIVAL_NICENESS


def assign(channel: socket.socket, request: Request, connection: socket.socket) -> None:
    """Send a job to the worker at the other end of a channel."""
    socket.send_fds(channel, [b"j"], [connection.fileno()])
    channel.sendall(marshal.dumps(tuple(request)))


def work(channel: socket.socket, request: Request, connection: socket.socket) -> None:
    """Run this job and those that the channel brings. The process must exit afterwards.

    A byte on the channel asks for another job. It goes before the reply, so that the server has it
    by the time of the host's next request.
    """
    _set_limits()
    with suppress(OSError):
        os.nice(niceness_for(request))
    most_bytes = _data_bytes() + _MOST_GROWTH_BYTES
    while True:
        reply, is_sound = _answer(request)
        message = reply.to_bytes(request.key)
        is_storable = reply.status is Status.DONE and reply.dependencies is not None
        is_stored = is_storable and cache.store(request.cache_entry, message)
        trims = is_stored and cache.is_trim_due(request.cache_entry, len(message))
        stays = is_sound and not trims and _data_bytes() < most_bytes
        if stays:
            channel.send(b"f")
        with connection, suppress(OSError):
            connection.sendall(framed(message))
        if trims:
            cache.trim_now_and_then(request.cache_entry, len(message))
        if not stays or not (descriptors := socket.recv_fds(channel, 1, 1)[1]):
            return
        connection = socket.socket(fileno=descriptors[0])
        with channel.makefile("rb") as stream:
            request = Request(*marshal.load(stream))


def describe_death(code: int) -> str:
    """Say why a job ended without a reply, given its worker's exit code."""
    if code == -signal.SIGALRM:
        return f"error: compiling took longer than {TIME_LIMIT}\n"
    cause = signal.strsignal(-code) if code < 0 else f"exit status {code}"
    return f"error: the compiler stopped ({cause}); its memory is held to {MEMORY_LIMIT}\n"


def _answer(request: Request) -> tuple[Reply, bool]:
    """Give the reply, and whether the compiler ended in good order."""
    try:
        signal.alarm(TIME_LIMIT.value)
        with suppress(OSError):
            os.chdir(request.working_directory)

        from manylane.compiler.server.handlers import handle  # the first job loads the compiler

        return handle(request.kind, request.arguments), True
    except MemoryError:
        log = f"error: compiling needs more memory than {MEMORY_LIMIT}\n"
    except Exception:
        import traceback

        log = f"internal compiler error:\n{traceback.format_exc()}"
    finally:
        signal.alarm(0)
        os.chdir("/")
    return Reply(Status.FAILED, log), False


def _data_bytes() -> int:
    return int(Path("/proc/self/statm").read_bytes().split()[5]) * resource.getpagesize()


def _set_limits() -> None:
    sys.setrecursionlimit(_RECURSION_LIMIT)
    for kind, wanted in (
        (resource.RLIMIT_DATA, MEMORY_LIMIT.value << 20),
        (resource.RLIMIT_STACK, _STACK_BYTES),
        (resource.RLIMIT_CORE, 0),
    ):
        ceiling = resource.getrlimit(kind)[1]
        allowed = wanted if ceiling == resource.RLIM_INFINITY else min(wanted, ceiling)
        resource.setrlimit(kind, (allowed, ceiling))
