"""A device array that can change its length."""

import contextlib
import functools
import operator
from collections.abc import Iterator, Set, ValuesView
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import ArrayLike, DTypeLike, NDArray

from manylane.kernels.arrays import DeviceArray
from manylane.kernels.host import devices
from manylane.kernels.host.devices import Device, OpenCLDevice
from manylane.kernels.host.interop import borrow
from manylane.kernels.host.memory import Memory, Strided, in_order, usable_dtype

_KERNEL_ACCESS = 0, cl.mem_flags.READ_WRITE, cl.mem_flags.READ_ONLY
_ACCESS = {
    "r": cl.map_flags.READ,
    "w": cl.map_flags.WRITE_INVALIDATE_REGION,
    "rw": cl.map_flags.READ | cl.map_flags.WRITE,
}


class DeviceVector(DeviceArray):
    """A resizable `DeviceArray` with one axis, made from elements or from a length.

    `flags` are pyopencl's `mem_flags`. Views made before the capacity changes keep the old memory.
    """

    def __init__(
        self,
        contents: Any = 0,
        dtype: DTypeLike | None = None,
        *,
        device: Device | str | None = None,
        flags: int = cl.mem_flags.READ_WRITE,
    ) -> None:
        if flags & ~cl.mem_flags.ALLOC_HOST_PTR not in _KERNEL_ACCESS:
            raise ValueError("a vector's flags may be READ_WRITE or READ_ONLY, and ALLOC_HOST_PTR")
        is_length = isinstance(contents, int | np.integer)
        elements = _sequence(np.empty(0) if is_length else contents, dtype)
        home = elements.device if isinstance(elements, Strided) else None
        chosen = devices.device(device) if device else home or devices.current_device()
        if not isinstance(chosen, OpenCLDevice):
            raise ValueError("a vector needs an OpenCL device")
        self.flags, self._queue, self._mappings = flags, chosen.queue, 0
        element = usable_dtype(elements.dtype.newbyteorder("=") if dtype is None else dtype)
        super().__init__(Memory(chosen), element, (0,), (element.itemsize,))
        self._move(_length(contents) if is_length else elements.size)
        if is_length:
            self.resize(contents)
        else:
            self.extend(elements)

    @classmethod
    def _of(cls, view: Strided) -> Any:
        return DeviceArray._of(view)

    def reshape(self, *shape: Any) -> Any:
        """Return a view with another shape, which is a plain `DeviceArray`."""
        return self._of(self).reshape(*shape)

    def __repr__(self) -> str:
        return f"DeviceVector(length={self.size}, dtype={self.dtype}, device={self.device})"

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(DeviceVector, flags=self.flags), (self.get(),)

    def __setitem__(self, index: Any, values: Any) -> None:
        if self.writable:
            super().__setitem__(index, values)
            return
        with self.mapped() as host:
            host[index] = values

    def set(self, values: ArrayLike | Strided) -> None:
        """Overwrite the elements, which the host may do even in read-only memory."""
        self[...] = values

    fill = set

    @property
    def capacity(self) -> int:
        """How many elements there is room for."""
        return int(self.memory.buffer.size // self.dtype.itemsize)

    def reserve(self, capacity: int) -> None:
        """Make room for a number of elements."""
        if _length(capacity) > self.capacity:
            self._move(capacity)

    def shrink_to_fit(self) -> None:
        """Give back the room that is not in use."""
        self._move(self.size)

    def resize(self, length: int, value: Any = 0) -> None:
        """Drop elements from the end, or add copies of a value."""
        if _length(length) > self.size:
            self._grow(length - self.size, np.array(value, self.dtype))
        else:
            self._become(self.memory, length)

    def clear(self) -> None:
        """Drop every element, and keep the room."""
        self.resize(0)

    def append(self, value: Any) -> None:
        """Add an element at the end."""
        self.resize(self.size + 1, value)

    def extend(self, values: Any) -> None:
        """Add the elements of an array, lazy input, collection or iterator at the end."""
        elements = _sequence(values, self.dtype)
        self._grow(elements.size, self._of(self) if elements is self else elements)

    def pop(self, index: int = -1) -> Any:
        """Remove an element, by default the last, and return it."""
        if not self.size:
            raise IndexError("pop from an empty vector")
        element, start = self[operator.index(index)], operator.index(index) % self.size
        rest = self[start + 1 :].copy() if start + 1 < self.size else None
        self.resize(start)
        if rest is not None:
            self.extend(rest)
        return element

    @contextlib.contextmanager
    def mapped(self, access: str = "rw") -> Iterator[NDArray[Any]]:
        """View the elements as a NumPy array, which is valid only inside the block.

        `access` is "r", "w" or "rw"; with "w" the old elements are not fetched.
        """
        if access not in _ACCESS:
            raise ValueError(f"'access' must be one of {', '.join(_ACCESS)}, not {access!r}")
        if not self.size:
            yield np.empty(0, self.dtype)
            return
        enqueue_map: Any = cl.enqueue_map_buffer
        with in_order([self]):
            raw, _ = enqueue_map(
                self._queue, self.memory.buffer, _ACCESS[access], 0, self.nbytes, "u1"
            )
            host = raw.view(self.dtype)
            host.flags.writeable = "w" in access
            self._mappings += 1
            try:
                yield host
            finally:
                self._mappings -= 1
                raw.base.release(self._queue)

    def _grow(self, extra: int, elements: Any) -> None:
        start, length = self.size, self.size + extra
        if length > self.capacity:
            self._move(max(length, 2 * self.capacity))
        self._fill(self.memory, start, extra, elements)
        self._become(self.memory, length)

    def _move(self, capacity: int) -> None:
        size = max(capacity, 1) * self.dtype.itemsize
        memory = Memory(self.device, cl.Buffer(self._queue.context, self.flags, size))
        self._fill(memory, 0, self.size, self)
        self._become(memory, self.size)

    def _fill(self, memory: Memory, start: int, count: int, elements: Any) -> None:
        """Write elements. Read-only memory takes only transfers, not kernels."""
        if not count:
            return
        if self.flags & cl.mem_flags.READ_ONLY and elements is not self:
            elements = np.broadcast_to(np.asarray(elements, self.dtype), count)
        offset = start * self.dtype.itemsize
        DeviceArray(memory, self.dtype, (count,), self.strides, offset).set(elements)

    def _become(self, memory: Memory, length: int) -> None:
        if self._mappings:
            raise BufferError("a vector cannot be resized while it is mapped")
        # A view caches what follows from its layout, so it starts afresh.
        own = {name: vars(self)[name] for name in ("flags", "_queue", "_mappings")}
        layout = self.dtype, (length,), self.strides, 0, not self.flags & cl.mem_flags.READ_ONLY
        self.__dict__ = own
        super().__init__(memory, *layout)


def _length(given: Any) -> int:
    if operator.index(given) < 0:
        raise ValueError(f"a length cannot be negative, as {given} is")
    return operator.index(given)


def _sequence(values: Any, dtype: DTypeLike | None) -> Any:
    found = borrow(values)
    if found is None and isinstance(values, Iterator | Set | ValuesView):
        values = list(values)
    elements = np.asarray(values, dtype) if found is None else found
    if elements.ndim != 1:
        raise ValueError(f"a vector's elements must have one axis, not the shape {elements.shape}")
    return elements
