"""The ring of buffers behind `ml.stream`. Uploads and downloads each have a queue of their own."""

import contextlib
import functools
import math
import mmap
import time
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
import pyopencl as cl
from numpy.typing import DTypeLike, NDArray

from manylane.kernels.host.devices import Bytes, Device, OpenCLDevice
from manylane.kernels.host.interrupts import Waiter
from manylane.kernels.host.memory import Memory, Strided, address_of, dense_strides, reach
from manylane.kernels.host.staging import is_addressable

_BRIEF_SECONDS = 0.02


def _is_plain(host: NDArray[Any]) -> bool:
    return host.flags.c_contiguous and host.dtype.isnative


def _bytes(host: NDArray[Any]) -> Bytes:
    return np.asarray(host).reshape(-1).view(np.uint8)


def _drop_pages(host: NDArray[Any]) -> None:
    """Unmap a finished chunk of an `np.memmap`. The file's cache keeps what was written."""
    if not isinstance(host, np.memmap) or host.mode == "c":
        return
    steps = [abs(step) for step, n in zip(host.strides, host.shape, strict=True) if n > 1]
    if steps and max(steps) > abs(host.strides[0]):
        return  # Later chunks lie between this one's elements.
    mapping: Any = host
    while isinstance(mapping, np.ndarray):
        mapping = mapping.base
    if isinstance(mapping, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        low, high = reach(host.shape, host.strides, host.itemsize)
        start = address_of(host) + low - address_of(np.frombuffer(mapping, np.uint8))
        skipped = start % mmap.PAGESIZE
        with contextlib.suppress(OSError):  # the pages may be locked
            mapping.madvise(mmap.MADV_DONTNEED, start - skipped, high - low + skipped)


class Slot:
    """The memory of one chunk under way, which later chunks use again."""

    def __init__(self, device: Device, queues: list[cl.CommandQueue]) -> None:
        self._device, self._queues = device, queues
        self._is_in_place = device.is_own_cpu
        self._kept: dict[tuple[int, bool], tuple[int, Any]] = {}
        self._views: list[Strided] = []
        self._events: list[cl.Event] = []
        self._downloads: list[tuple[Bytes, Any]] = []
        self._afterwards: list[Callable[[], object]] = []

    def upload(self, host: NDArray[Any], must_copy: bool) -> Strided:
        """Start a chunk on its way to the device, and return its read-only view there."""
        self._afterwards.append(functools.partial(_drop_pages, host))
        plain = np.ascontiguousarray(host, host.dtype.newbyteorder("="))
        view, is_copy = self._view(plain, must_copy, writable=False)
        if is_copy and self._queues:
            ends = view.memory.buffer, _bytes(plain)
            self._events.append(cl.enqueue_copy(self._queues[0], *ends, is_blocking=False))
        elif is_copy:
            self._device.upload(view.memory.buffer, 0, _bytes(plain))
        return view

    def receive(self, host: NDArray[Any]) -> Strided:
        """Return a view on the device, whose contents end up in `host`."""
        if _is_plain(host):
            view, is_copy = self._view(host, must_copy=False, writable=True)
            if is_copy:
                self._downloads.append((_bytes(host), view.memory.buffer))
        else:
            view = self.sink(host.shape, host.dtype, functools.partial(np.copyto, host))
        self._afterwards.append(functools.partial(_drop_pages, host))
        return view

    def sink(
        self, shape: tuple[int, ...], dtype: DTypeLike, write: Callable[[NDArray[Any]], object]
    ) -> Strided:
        """Return a view on the device, whose contents are passed to `write`."""
        dtype = np.dtype(dtype).newbyteorder("=")
        host = np.ndarray(shape, dtype, self._room(math.prod(shape) * dtype.itemsize, on_host=True))
        self._afterwards.append(functools.partial(write, host))
        return self.receive(host)

    @contextlib.contextmanager
    def computing(self) -> Iterator[None]:
        """Put a block's launches after the uploads, and the downloads after them."""
        if not isinstance(self._device, OpenCLDevice):
            yield
            for host, buffer in self._downloads:
                self._device.download(buffer, 0, host)
            return
        queue, (uploads, downloads) = self._device.queue, self._queues
        if self._events:
            uploads.flush()
            cl.enqueue_barrier(queue, wait_for=self._events[-1:])
        yield
        self._events.append(computed := cl.enqueue_marker(queue))
        queue.flush()
        for host, buffer in self._downloads:
            copy = cl.enqueue_copy(downloads, host, buffer, wait_for=[computed], is_blocking=False)
            self._events.append(copy)
        downloads.flush()

    def drain(self, waiter: Waiter | None) -> None:
        """Wait for the chunk, and deliver its results. A `waiter` lets Ctrl-C end the wait."""
        if waiter and self._events:
            waiter.outwait(self._events[-1])
        for event in self._events:
            event.wait()
        for action in self._afterwards:
            action()
        self._views, self._events, self._downloads, self._afterwards = [], [], [], []

    def _room(self, size: int, on_host: bool) -> Any:
        """Return memory for the next view, which is the last chunk's unless that is too small."""
        key = len(self._views), on_host
        if self._kept.get(key, (-1,))[0] < size:
            allocate = self._device.allocate_pinned if on_host else self._device.allocate
            self._kept[key] = size, allocate(max(size, 1))
        return self._kept[key][1]

    def _view(self, host: NDArray[Any], must_copy: bool, writable: bool) -> tuple[Strided, bool]:
        """Return a view like `host`, and whether bytes have to be copied to or from it."""
        can_share = self._is_in_place and host.size and is_addressable(address_of(host), host)
        is_copy = must_copy or not can_share
        buffer = self._room(host.nbytes, False) if is_copy else self._device.wrap(_bytes(host))
        layout = host.dtype, host.shape, dense_strides(host.shape, host.itemsize)
        self._views.append(Strided(Memory(self._device, buffer), *layout, 0, writable))
        return self._views[-1], is_copy and host.size > 0


class Pipeline:
    """A ring of slots. Leaving its `with` block finishes them, or after an error only waits.

    After Ctrl-C it does not even wait, if the device is Manylane's CPU.
    """

    def __init__(self, device: Device, depth: int) -> None:
        self._device, self._depth = device, depth
        self._queues, self._waiter = [], None
        if isinstance(device, OpenCLDevice):
            self._queues = [cl.CommandQueue(device.context, device.cl_device) for _ in range(2)]
            self._waiter = device.waiter if device.is_own_cpu else None
        self._slots: list[Slot] = []  # the oldest first
        self._start, self._drained = time.monotonic(), 0

    def next_slot(self) -> Slot:
        """Return a free slot, having waited for the oldest chunk if need be."""
        if len(self._slots) < self._depth:
            self._slots.append(Slot(self._device, self._queues))
        else:
            self._slots.append(self._slots.pop(0))
            self._drain(self._slots[-1])
        return self._slots[-1]

    def _drain(self, slot: Slot) -> None:
        # The waiter would sleep through several brief chunks, and so let the queue run dry.
        is_brief = time.monotonic() - self._start < self._drained * _BRIEF_SECONDS
        slot.drain(None if is_brief else self._waiter)
        self._drained += 1

    def finish_uploads(self) -> None:
        """Wait until the host may change what has been passed to `upload`."""
        for queue in self._queues[:1]:
            queue.finish()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        try:
            for slot in () if failure else self._slots:
                self._drain(slot)
        except KeyboardInterrupt:
            failure = KeyboardInterrupt
            raise
        finally:
            if failure is KeyboardInterrupt and self._waiter:
                self._abandon(self._waiter)
            else:
                self._device.synchronize()
                for queue in self._queues:
                    queue.finish()

    def _abandon(self, waiter: Waiter) -> None:
        """Leave the chunks under way, with later launches behind their copies too."""
        assert isinstance(self._device, OpenCLDevice)
        ends = [cl.enqueue_marker(queue) for queue in self._queues]
        for queue in self._queues:
            queue.flush()
        cl.enqueue_barrier(self._device.queue, wait_for=ends)
        waiter.abandon(self._slots)
