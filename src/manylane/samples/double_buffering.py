"""The technique of the transfer-overlap sample: two buffers take turns on one in-order queue."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

WAVEFRONT = 64

_enqueue_map: Any = cl.enqueue_map_buffer


@dataclass
class Step:
    """One buffer's turn: when the host filled and unmapped it, and the commands that followed."""

    filling: tuple[float, float]
    unmap: cl.Event
    kernel: cl.Event


@dataclass
class Exchange:
    """In a round, the host fills each buffer once, and a kernel sums each once."""

    queue: cl.CommandQueue
    reduce: cl.Kernel
    words: int
    """In each buffer; a multiple of 4."""
    flags: int
    overlaps: bool
    loops: int
    wavefronts: int
    steps: list[Step] = field(default_factory=list)
    """Of the latest run, if the queue is a profiling one."""

    def __post_init__(self) -> None:
        self.buffers = [cl.Buffer(self.queue.context, self.flags, 4 * self.words) for _ in "AB"]
        self.items = self.queue.device.max_compute_units * self.wavefronts * WAVEFRONT
        self.reduce.set_scalar_arg_dtypes([None, np.uint32, np.uint32, None, np.uint32])
        self.run(1, range(1))  # the first use allocates, and makes the native code

    def map(self, turn: int) -> Any:
        """Ask for a buffer, without its old contents; return it as an array, and an event."""
        how = cl.map_flags.WRITE_INVALIDATE_REGION, 0, self.words, np.uint32
        return _enqueue_map(self.queue, self.buffers[turn % 2], *how, is_blocking=False)

    def run(self, rounds: int, counter: Iterable[int]) -> tuple[list[float], NDArray[np.uint32]]:
        """Return the seconds of each round, and the sum of each step."""
        queue, sums = self.queue, np.zeros(2 * rounds, np.uint32)
        cl.enqueue_copy(queue, results := cl.Buffer(queue.context, 0, sums.nbytes), sums)
        constants = self.words // 4, self.loops, results
        records = queue.properties & cl.command_queue_properties.PROFILING_ENABLE
        self.steps, marks, upcoming = [], [], self.map(0)
        readers: list[list[cl.Event]] = [[], []]

        for round_ in counter:
            marks.append(time.perf_counter())
            for turn in 2 * round_, 2 * round_ + 1:
                host, is_mapped = upcoming
                # NVIDIA's driver completes such a map while the buffer is still in use.
                cl.wait_for_events([is_mapped, *readers[turn % 2]])
                start = time.perf_counter()
                host.fill(value_of(turn))
                end = time.perf_counter()

                # The other buffer is asked for first. Behind this one's upload and kernel, the
                # host would have to wait for those; now it waits only for the kernel before.
                if turn + 1 < len(sums):
                    upcoming = self.map(turn + 1)
                unmap = host.base.release(queue)
                sizes = (self.items,), (WAVEFRONT,)
                kernel = self.reduce(queue, *sizes, self.buffers[turn % 2], *constants, turn)
                readers[turn % 2] = [kernel]
                queue.flush()
                if not self.overlaps:
                    queue.finish()
                if records:
                    self.steps.append(Step((start, end), unmap, kernel))

        queue.finish()
        marks.append(time.perf_counter())
        cl.enqueue_copy(queue, sums, results)
        return np.diff(marks).tolist(), sums

    def expected(self, rounds: int) -> list[int]:
        """Return the right sums."""
        loops = np.arange(self.loops)
        once = (int((value_of(turn) ^ loops).sum()) for turn in range(2 * rounds))
        return [each * self.words % 2**32 for each in once]


def value_of(turn: int) -> int:
    """Give each turn a value of its own, so that stale data shows in its sum."""
    return (turn + 1) * 2654435761 % 2**32
