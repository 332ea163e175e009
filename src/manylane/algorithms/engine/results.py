"""Memory for results: new arrays on the host or a device, and single values for the host."""

import functools
import math
import threading
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from manylane.kernels.arrays import DeviceArray
from manylane.kernels.host.devices import OpenCLDevice
from manylane.kernels.host.memory import Memory, Shape, allocate, dense_strides, view_at
from manylane.kernels.translate.c import alignment
from manylane.kernels.translate.types import DType

# The public enqueue_copy spends microseconds on finding out which kind of copy this is.
_read_buffer: Any = cl._cl._enqueue_read_buffer

_SMALLEST_RECYCLED = 128 << 10
_NUMPY_ALIGNMENT = 16
_IN_PLACE = cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR


def new_device_array(device: OpenCLDevice, shape: Shape, dtype: DType) -> tuple[Any, DeviceArray]:
    """Return a new buffer, and the array that it holds."""
    buffer = device.allocate(max(math.prod(shape), 1) * dtype.itemsize)
    strides = dense_strides(shape, dtype.itemsize)
    return buffer, DeviceArray(Memory(device, buffer), dtype, shape, strides)


def new_host_array(device: OpenCLDevice, shape: Shape, dtype: DType) -> tuple[Any, NDArray[Any]]:
    """Return a new buffer of Manylane's CPU, and the NumPy array that it holds.

    A large one has the driver's memory, which is recycled: faulting fresh pages in takes longer
    than most algorithms do.
    """
    size = math.prod(shape) * dtype.itemsize
    if 0 < size < _SMALLEST_RECYCLED and _is_aligned_by_numpy(dtype):
        host = np.empty(shape, dtype)
        return cl.Buffer(device.context, _IN_PLACE, 0, host), host
    buffer = device.allocate(max(size, dtype.itemsize))
    device.waiter.outwait()
    return buffer, view_at(device.touch(buffer, range(1)), shape, None, dtype, buffer, True)


@functools.cache
def _is_aligned_by_numpy(dtype: DType) -> bool:
    return alignment(dtype) <= _NUMPY_ALIGNMENT


class Mailbox:
    """One element on a device, and its way to the host. It belongs to one thread."""

    def __init__(self, device: OpenCLDevice, dtype: DType) -> None:
        self.array, self._queue = allocate(device, (1,), dtype), device.queue
        self._waiter = device.waiter if device.is_own_cpu else None
        # A GPU's copy to pinned memory is queued behind the kernel; others start after it ends.
        self._bytes: Any = device.allocate_pinned(dtype.itemsize)
        self._host, self._is_record = self._bytes.view(dtype), dtype.kind == "V"

    def fetch(self) -> Any:
        """Wait for the element, and return it as a NumPy scalar."""
        if self._waiter:
            self._waiter.outwait()
        _read_buffer(self._queue, self.array.memory.buffer, self._bytes, 0, None, True)
        return (self._host.copy() if self._is_record else self._host)[0]


def mailbox(device: OpenCLDevice, dtype: DType) -> Mailbox:
    """Return this thread's mailbox for a dtype."""
    return _mailbox(threading.get_ident(), device, dtype)


@functools.lru_cache(maxsize=64)
def _mailbox(_thread: int, device: OpenCLDevice, dtype: DType) -> Mailbox:
    return Mailbox(device, dtype)
