"""The ranks of the job, their messages, and how one rank's failure ends them all."""

import atexit
import enum
import os
import sys
import time
from collections.abc import Callable, Sequence
from types import TracebackType
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

try:
    from mpi4py import MPI
except (ImportError, RuntimeError) as error:
    raise ImportError(
        "manylane.distributed needs mpi4py and an MPI library: pip install mpi4py, "
        f"and mpich too if the system has none ({error})"
    ) from None

Payload = TypeVar("Payload")

world = MPI.COMM_WORLD.Dup()
"""A communicator of our own, so that the program's messages cannot meet ours."""

rank: int = world.Get_rank()
size: int = world.Get_size()

_DRAIN_SECONDS = 0.2  # A launcher drops the output that it has not read when the job is aborted.


class OutOfStepError(RuntimeError):
    """The ranks have not all made the same call."""


class Step(enum.IntEnum):
    """What a rank is about to do together with the others."""

    EXIT = enum.auto()
    REDUCE = enum.auto()
    COUNT = enum.auto()
    SCAN = enum.auto()
    SORT = enum.auto()
    REDISTRIBUTE = enum.auto()
    ARRAY = enum.auto()
    EXCHANGE = enum.auto()
    GATHER = enum.auto()


def roll_call(step: Step) -> Callable[[], None]:
    """Announce a step. The result waits for the others, and raises unless theirs is the same.

    Exiting is a step too, so a rank that leaves or skips a call cannot leave the others waiting.
    """
    extremes = np.array([step, -step])
    request = world.Iallreduce(MPI.IN_PLACE, extremes, MPI.MAX)

    def confirm() -> None:
        request.Wait()
        for other in {Step(abs(int(each))) for each in extremes} - {step}:
            names = step.name.lower(), other.name.lower()
            raise OutOfStepError("rank {} is at '{}', but another at '{}'".format(rank, *names))

    return confirm


def share(step: Step, payload: Payload, **agreed: object) -> list[Payload]:
    """Return every rank's payload, having checked that the keywords are the same on all."""
    roll_call(step)()
    shared = world.allgather((payload, agreed))
    for name in agreed:
        first, *others = (theirs[name] for _, theirs in shared)
        for other, value in enumerate(others, 1):
            if value != first:
                raise ValueError(f"the {name} is {first} on rank 0, but {value} on rank {other}")
    return [each for each, _ in shared]


def redistribute(elements: NDArray[Any], cuts: Sequence[int]) -> NDArray[Any]:
    """Send `elements[cuts[n]:cuts[n + 1]]` to rank n. Return what arrives, in the ranks' order."""
    roll_call(Step.REDISTRIBUTE)()
    sent = np.diff(cuts) * elements.itemsize
    received = np.array(world.alltoall(sent.tolist()))
    result = np.empty(received.sum() // elements.itemsize, elements.dtype)
    source, target = elements.view(np.uint8), result.view(np.uint8)
    world.Alltoallv([source, sent.tolist(), MPI.BYTE], [target, received.tolist(), MPI.BYTE])
    return result


def guard() -> None:
    """Make an uncaught exception or an early exit on this rank end the whole job."""
    if size == 1:
        return
    report, process = sys.excepthook, os.getpid()

    def abort(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        try:
            print(f"manylane: rank {rank} of {size} failed, which ends the job", file=sys.stderr)
            report(kind, error, trace)
            sys.stdout.flush()
            sys.stderr.flush()
            time.sleep(_DRAIN_SECONDS)
        finally:
            MPI.COMM_WORLD.Abort(1)

    def leave() -> None:
        if os.getpid() == process and not MPI.Is_finalized():
            try:
                roll_call(Step.EXIT)()
            except OutOfStepError as error:
                abort(type(error), error, None)

    sys.excepthook = abort
    atexit.register(leave)
