"""Passes arguments to compiled code as 64-bit words."""

import mmap
import struct
import weakref
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.typing import NDArray

from manylane.kernels.arrays import DeviceArray
from manylane.kernels.errors import ArgumentTypeError
from manylane.kernels.host.arguments import (
    Bundle,
    Constant,
    key_of,
    packer,
    substitute,
    take_apart,
    type_of,
    walk,
)
from manylane.kernels.host.devices import PYTHON
from manylane.kernels.host.images import Image
from manylane.kernels.host.memory import Memory, Strided, usable_dtype
from manylane.kernels.host.staging import is_addressable
from manylane.kernels.translate.types import (
    SMALL,
    Leaf,
    Scalar,
    Type,
    VectorType,
)

WORD = 8
LARGE_BYTES = 2**31 - 2**20  # The vectoriser's 32-bit offsets need some room beyond an array.

_LONG, _DOUBLE = struct.Struct("q").pack, struct.Struct("d").pack
_NO_RESERVE = 0x4000

_shadows: dict[object, "Packed"] = {}
"""What stands for each living device array, by its serial."""


def words_of(leaf: Leaf) -> int:
    """Return how many words a number, a vector or a pointer takes."""
    if isinstance(leaf, VectorType):
        return -(-leaf.dtype.itemsize * (leaf.count + leaf.count % 2) // WORD)
    return -(-leaf.dtype.itemsize // WORD) if isinstance(leaf, Scalar) else 1


@dataclass
class Packed:
    """Arguments as words, and a key that is equal for those that the same code can take."""

    words: list[bytes] = field(default_factory=list)
    keys: list[Hashable] = field(default_factory=list)
    arrays: list[tuple[int, int, NDArray[Any]]] = field(default_factory=list)
    """With the range of addresses that each reaches."""
    on_devices: list[tuple[int, int, NDArray[Any], Strided]] = field(default_factory=list)
    """Each device array, after the untouched host memory whose addresses stand for it."""

    def add(self, value: Any, name: str) -> None:
        class_ = type(value)
        if class_ is np.ndarray:
            self._add_array(value, name)
        elif class_ is DeviceArray:
            self._add_device_array(value, name)
        elif class_ is float:
            self.words.append(_DOUBLE(value))
            self.keys.append(float)
        elif class_ is int and 0 <= value < SMALL:
            self.words.append(_LONG(value))
            self.keys.append(int)
        else:
            self._add_part(parts_of(value, name), name)

    def are_disjoint(self) -> bool:
        """Tell whether no two arrays overlap."""
        end = 0
        for low, high in sorted(each[:2] for each in self.arrays):
            if low < end:
                return False
            end = high
        return True

    def back_on_devices(self, result: Any) -> Any:
        """Turn each view of the memory that stands for a device array into a view of that array."""
        if isinstance(result, tuple):
            return map_items(result, self.back_on_devices)
        for *_, shadow, array in self.on_devices if isinstance(result, np.ndarray) else ():
            if np.may_share_memory(result, shadow):
                offset = array.offset + result.ctypes.data - shadow.ctypes.data
                layout = result.dtype, result.shape, result.strides
                return DeviceArray(array.memory, *layout, offset, array.writable)
        return result

    def _add_part(self, part: Any, name: str) -> None:
        if isinstance(part, Bundle):
            self.keys.append((part.kind, part.detail, len(part.items)))
            for item in part.items:
                self._add_part(item, name)
        elif isinstance(part, np.ndarray):
            self._add_array(part, name)
        elif isinstance(part, Strided):
            self._add_device_array(part, name)
        elif isinstance(part, np.void):
            self.keys.append(np.void)
            self._add_array(np.array(part), name)
        else:
            self.keys.append(key_of(part))
            if not isinstance(part, Constant):
                number = np.float32(part) if isinstance(part, np.float16) else part
                (packed,) = packer(number, True)(number)
                self.words.append(packed + bytes(-len(packed) % WORD))

    def _add_device_array(self, array: Strided, name: str) -> None:
        if (known := _shadows.get(array.serial)) is None:
            # Pages that nothing touches take no memory, so this may be more than the host has.
            size, flags = len(array.reach) + array.itemsize, mmap.MAP_PRIVATE | _NO_RESERVE
            memory, offset = mmap.mmap(-1, size, flags), array.offset - array.reach.start
            shadow = np.ndarray(array.shape, array.dtype, memory, offset, array.strides)
            shadow.flags.writeable = array.writable
            (known := Packed(keys=[Strided]))._add_array(shadow, name)
            _shadows[array.serial] = known
            weakref.finalize(array, _shadows.pop, array.serial, None).atexit = False
        self.words += known.words
        self.keys += known.keys
        self.arrays += known.arrays
        self.on_devices.append((*known.arrays[0], array))

    def _add_array(self, array: NDArray[Any], name: str) -> None:
        address, flags = array.ctypes.data, array.flags
        if flags.c_contiguous and array.ndim == 1 and array.nbytes < SMALL:
            layout: Hashable = array.dtype
            sizes, low, high = array.shape, address, address + array.nbytes
        else:
            view, (low, high) = _layout(array), byte_bounds(array)
            layout = view.layout, high - low >= LARGE_BYTES
            steps = (step for axis, step in enumerate(view.steps) if axis != view.layout.unit_axis)
            sizes = (*array.shape, *steps)
        if not flags.aligned or (array.dtype.names or array.dtype.kind == "c"):
            _check_alignment(array, name)
        self.words.append(struct.pack(f"Q{len(sizes)}q", address, *sizes))
        self.keys += layout, flags.writeable
        self.arrays.append((low, high, array))


def map_items(values: Any, change: Callable[[Any], Any]) -> Any:
    """Change each item of a tuple, which may be a named one."""
    items = map(change, values)
    return type(values)(*items) if hasattr(values, "_fields") else tuple(items)


def _check_alignment(array: NDArray[Any], name: str) -> None:
    if not is_addressable(0, array) or not array.flags.aligned:
        raise ValueError(f"the elements of '{name}' are not aligned: pass a copy")


def _layout(array: NDArray[Any]) -> Strided:
    return Strided(Memory(PYTHON), array.dtype, array.shape, array.strides)


def parts_of(value: Any, name: str) -> Any:
    """Take an argument apart, as for a kernel."""
    parts = take_apart(value, name)
    if any(isinstance(leaf, Image) for _, leaf in walk(parts, name)):
        raise ArgumentTypeError(f"OpenMP code cannot take an image, as '{name}' is")
    return parts


def type_of_parts(parts: Any, label: str) -> Type:
    """Return an argument's type in the translator."""

    def described(part: Any) -> Any:
        if not isinstance(part, np.ndarray):
            return part
        usable_dtype(part.dtype, f"'{label}'")
        return _layout(part)

    return type_of(substitute(parts, described), label)
