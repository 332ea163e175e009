"""Devices, and which one is current."""

import contextvars
import functools
import os
import threading
import warnings
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from manylane.kernels.host.interrupts import Waiter

PLATFORM = "Manylane"

Bytes = NDArray[np.uint8]

selection: contextvars.ContextVar[tuple["Device", ...]] = contextvars.ContextVar(
    "selection", default=()
)
"""The devices of the enclosing `with` blocks, innermost last."""

_KINDS = {"gpu": cl.device_type.GPU, "cpu": cl.device_type.CPU}
_lock = threading.RLock()


class Device:
    """Somewhere to run kernels. Inside `with device:` it is the current one.

    This class itself is the plain-Python device, whose memory is NumPy's.
    """

    name = "python"
    kind = "python"
    shares_host_memory = True
    is_own_cpu = False  # Manylane's: its buffers are the host's memory, with no need to map them.
    has_double = True

    def __enter__(self) -> Self:
        selection.set((*selection.get(), self))
        return self

    def __exit__(self, *_: object) -> None:
        selection.set(selection.get()[:-1])

    def __repr__(self) -> str:
        return f"<{self.kind} device {self.name!r}>"

    def synchronize(self) -> None:
        """Wait for everything launched so far."""

    def allocate(self, size: int) -> Any:
        """Return a buffer of `size` bytes."""
        return np.zeros(size, np.uint8)

    def allocate_pinned(self, size: int) -> Bytes:
        """Return host memory that the device copies to and from as fast as it can."""
        return np.empty(size, np.uint8)

    def wrap(self, host: Bytes) -> Any:
        """Return a buffer that uses the host's memory; the device must share it."""
        return host

    def upload(self, buffer: Any, offset: int, host: Bytes) -> None:
        """Copy bytes into a buffer, after earlier launches."""
        buffer[offset : offset + host.size] = host

    def download(self, buffer: Any, offset: int, host: Bytes) -> None:
        """Copy bytes out of a buffer, after earlier launches."""
        host[:] = buffer[offset : offset + host.size]


class OpenCLDevice(Device):
    """An OpenCL device of any vendor, with the pyopencl queue that Manylane uses on it."""

    def __init__(self, device: cl.Device, queue: cl.CommandQueue | None = None) -> None:
        self.cl_device, self._queue = device, queue
        self._context = queue.context if queue else None
        self.name, self.platform = device.name.strip(), device.platform.name
        self.kind = next((k for k, bit in _KINDS.items() if device.type & bit), "accelerator")
        self.extensions = frozenset(device.extensions.split())
        self.shares_host_memory = self.kind == "cpu"
        self.is_own_cpu = self.kind == "cpu" and self.platform == PLATFORM
        self.has_double = "cl_khr_fp64" in self.extensions
        self.version = int(device.version.split()[1].partition(".")[0])
        self._largest_buffer = device.max_mem_alloc_size
        self.has_ragged_groups = (
            bool(device.non_uniform_work_group_support) if self.version >= 3 else self.version == 2
        )
        self.build = functools.lru_cache(maxsize=512)(self._build)
        """Compiles OpenCL C with options, once."""

    def __repr__(self) -> str:
        return f"<{self.kind} device {self.name!r} of {self.platform}>"

    @property
    def queue(self) -> cl.CommandQueue:
        """The in-order queue of all launches and transfers."""
        if self._queue is not None:
            return self._queue
        with _lock:
            if self._queue is None:
                self._queue = cl.CommandQueue(self.context)
                _by_queue[self._queue] = self
        return self._queue

    @property
    def context(self) -> cl.Context:
        """The context of the queue, which some drivers do not keep alive by themselves."""
        if self._context is not None:
            return self._context
        with _lock:
            self._context = self._context or cl.Context([self.cl_device])
        return self._context

    def synchronize(self) -> None:
        self.waiter.outwait()
        self.queue.finish()

    def allocate(self, size: int) -> cl.Buffer:
        return self._buffer(size, cl.mem_flags.READ_WRITE)

    def allocate_pinned(self, size: int) -> Bytes:
        if self.shares_host_memory or not size:
            return super().allocate_pinned(size)
        enqueue_map: Any = cl.enqueue_map_buffer
        buffer = self._buffer(size, cl.mem_flags.ALLOC_HOST_PTR)
        access = cl.map_flags.READ | cl.map_flags.WRITE
        mapped: Bytes = enqueue_map(self.queue, buffer, access, 0, size, np.uint8)[0]
        return mapped

    def _buffer(self, size: int, flags: int) -> cl.Buffer:
        if size > (most := self._largest_buffer):
            raise MemoryError(f"{size} bytes exceed the {most} that {self} allows in one array")
        return cl.Buffer(self.context, flags, size)

    def wrap(self, host: Bytes) -> cl.Buffer:
        access = cl.mem_flags.READ_WRITE if host.flags.writeable else cl.mem_flags.READ_ONLY
        self.waiter.watch(host)
        return cl.Buffer(self.context, access | cl.mem_flags.USE_HOST_PTR, hostbuf=host)

    def upload(self, buffer: cl.Buffer, offset: int, host: Bytes) -> None:
        if host.size:
            if self.shares_host_memory:  # A GPU's copies may overtake its kernels.
                self.waiter.outwait()
            cl.enqueue_copy(self.queue, buffer, host, dst_offset=offset)

    def download(self, buffer: cl.Buffer, offset: int, host: Bytes) -> None:
        if host.size:
            if self.shares_host_memory:  # A GPU's copies may overtake its kernels.
                self.waiter.outwait()
            cl.enqueue_copy(self.queue, host, buffer, src_offset=offset)

    def touch(self, buffer: cl.Buffer, span: range) -> int:
        """Map some bytes for a moment, which updates a wrapped buffer; return their address."""
        enqueue_map: Any = cl.enqueue_map_buffer
        mapped, _ = enqueue_map(self.queue, buffer, cl.map_flags.READ, span.start, len(span), "u1")
        address: int = mapped.__array_interface__["data"][0]
        mapped.base.release(self.queue)
        return address

    @functools.cached_property
    def waiter(self) -> Waiter:
        """What makes waits for the queue interruptible."""
        return Waiter(self.queue, self.platform == PLATFORM)

    def _build(self, source: str, options: tuple[str, ...]) -> cl.Program:
        # Manylane has a cache of its own; other drivers get pyopencl's.
        cache: Any = False if self.platform == PLATFORM else None
        program = cl.Program(self.context, source)
        with warnings.catch_warnings():
            if "-w" in options:
                # Some drivers log their progress, which pyopencl takes for warnings.
                warnings.simplefilter("ignore", cl.CompilerWarning)
            program.build(list(options), cache_dir=cache)
        return program


PYTHON = Device()

_by_device: dict[cl.Device, OpenCLDevice] = {}
_by_queue: dict[cl.CommandQueue, OpenCLDevice] = {}


def _found(kind: int) -> Iterator[OpenCLDevice]:
    """Yield the devices of a type, Manylane's first. Asking for CPUs alone leaves CUDA unloaded."""
    try:
        platforms = cl.get_platforms()
    except cl.Error:
        return
    for platform in sorted(platforms, key=lambda each: each.name != PLATFORM):
        try:
            yield from map(_from_pyopencl, platform.get_devices(kind))
        except cl.Error:
            continue


def _from_pyopencl(found: cl.Device | cl.CommandQueue) -> OpenCLDevice:
    with _lock:
        if isinstance(found, cl.Device):
            return _by_device.get(found) or _by_device.setdefault(found, OpenCLDevice(found))
        if found not in _by_queue:
            if found.properties & cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE:
                raise ValueError("Manylane needs an in-order queue")
            _by_queue[found] = OpenCLDevice(found.device, found)
        return _by_queue[found]


def devices() -> list[OpenCLDevice]:
    """List the OpenCL devices of every vendor, best first: GPUs, and Manylane's before others."""
    return sorted(_found(cl.device_type.ALL), key=lambda each: each.kind != "gpu")


def device(choice: str | int | Device | cl.Device | cl.CommandQueue) -> Device:
    """Find a device, to use in a `with` block or as a `device=` argument.

    `choice` is "cpu", "gpu", "python", a position in `devices()`, part of the name of a device or
    platform, both as in "intel:gpu", or a pyopencl device or queue.
    """
    if isinstance(choice, Device):
        return choice
    if isinstance(choice, cl.Device | cl.CommandQueue):
        return _from_pyopencl(choice)
    return _named(str(choice).strip().lower())


@functools.cache
def _named(choice: str) -> Device:
    if choice == PYTHON.name:
        return PYTHON
    name, _, kind = choice.rpartition(":")
    if kind not in _KINDS:
        name, kind = choice, ""
    candidates = list(_found(_KINDS[kind])) if kind else devices()
    if name.isdecimal():
        matches = candidates[int(name) :]
    else:
        platforms = (f"{n.platform} {n.cl_device.platform.version}".lower() for n in candidates)
        matches = [each for each, title in zip(candidates, platforms, strict=True) if name in title]
        matches += [each for each in candidates if name in each.name.lower()]
    if matches:
        return matches[0]
    known = ", ".join(map(repr, devices())) or "none that pyopencl can find (try `manylane run`)"
    raise LookupError(
        f"no device matches {choice or 'any'!r}. The OpenCL devices are: {known}. "
        "The device 'python' runs kernels without one."
    )


def current_device() -> Device:
    """Return the device of the innermost `with`, else `MANYLANE_DEVICE`'s, else the best one."""
    chosen = selection.get()
    return chosen[-1] if chosen else _named(os.environ.get("MANYLANE_DEVICE", "").strip().lower())


def synchronize() -> None:
    """Wait for everything launched so far, on every device."""
    for each in list(_by_queue.values()):
        each.synchronize()
