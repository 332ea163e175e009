"""The device memory routines. Arrays stand for C's pointers, and sizes count elements.

A `device_num` of None is the default device, except that a copy takes its arrays where they are.
Failures are exceptions.
"""

import contextlib
import contextvars
import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.typing import DTypeLike, NDArray

from manylane.kernels.arrays import DeviceArray, ShapeLike, empty
from manylane.kernels.host.memory import Strided
from manylane.omp.api import offload_devices, omp_get_default_device
from manylane.omp.offload.mapping import Mapping, Table, table_of

Array = NDArray[Any] | DeviceArray

_numbered: contextvars.ContextVar[Sequence[Table]] = contextvars.ContextVar("numbered")


class _Freed(DeviceArray):
    """What a device array becomes when it gives up its memory."""

    def __getattr__(self, name: str) -> NoReturn:
        error = AttributeError if name.startswith("__") else ValueError
        raise error("this array was given to omp_target_free")

    def __repr__(self) -> str:
        return "<freed DeviceArray>"


@contextlib.contextmanager
def numbered(tables: Sequence[Table]) -> Iterator[None]:
    """Number the devices as a call of compiled code does."""
    token = _numbered.set(tables)
    try:
        yield
    finally:
        _numbered.reset(token)


def _tables() -> Sequence[Table]:
    given = _numbered.get(None)
    return [*map(table_of, offload_devices())] if given is None else given


def _table(device_num: int | None) -> Table | None:
    """Return a device's mappings, or None for the host."""
    number = omp_get_default_device() if device_num is None else operator.index(device_num)
    tables = _tables()
    if not 0 <= number <= len(tables):
        raise ValueError(f"there is no device {number}: the host is {len(tables)}")
    return tables[number] if number < len(tables) else None


def _array(value: object, name: str) -> Array:
    if isinstance(value, Strided):
        layout = value.dtype, value.shape, value.strides, value.offset, value.writable
        return DeviceArray(value.memory, *layout)
    if not isinstance(value, np.ndarray):
        raise TypeError(f"{name} must be a NumPy or a device array, not {type(value).__name__}")
    return value


def _located(value: object, name: str, device_num: int | None) -> Array:
    """Return an array, or with the number of a device what that has of it."""
    array = _array(value, name)
    if device_num is None:
        return array
    table = _table(device_num)
    if isinstance(array, DeviceArray):
        if table is None or table.device is not array.device:
            raise ValueError(f"{name} is on {array.device}, which is not device {device_num}")
        return array
    if table is None or not array.size:
        return array
    with table.lock:
        if (found := table.holding(array, name)) is None:
            raise ValueError(f"{name} is not mapped to device {device_num}")
    return _array(found.view(array), name)


def _flat(array: Array, name: str) -> Array:
    if not (array.is_contiguous if isinstance(array, DeviceArray) else array.flags.c_contiguous):
        raise ValueError(f"{name} is not contiguous")
    return array.reshape(array.size)


def _block(array: Array, name: str, offsets: Sequence[int], volume: Sequence[int]) -> Array:
    if not len(offsets) == len(volume) == array.ndim:
        raise ValueError(f"{name} has {array.ndim} axes: give an extent and an offset for each")
    slices: list[Any] = []
    for offset, extent, size in zip(offsets, volume, array.shape, strict=True):
        if not 0 <= operator.index(offset) <= offset + operator.index(extent) <= size:
            raise ValueError(f"{extent} elements from {offset} do not fit in the {size} of {name}")
        slices.append(slice(offset, offset + extent))
    block: Array = array[(*slices, ...)]
    return block


def _require_same_type(first: Array, second: Array) -> None:
    if first.dtype != second.dtype:
        raise TypeError(f"the arrays have different types, {first.dtype} and {second.dtype}")


def omp_target_alloc(
    shape: ShapeLike, dtype: DTypeLike = float, device_num: int | None = None
) -> Array:
    """Return an uninitialised device array, or on the host a NumPy array."""
    table = _table(device_num)
    return empty(shape, dtype, table.device) if table else np.empty(shape, dtype)


def omp_target_free(array: Array | None, device_num: int | None = None) -> None:
    """Make a device array give up its memory, which lasts only while other views use it."""
    if array is None or isinstance(_array(array, "array"), np.ndarray):
        return
    assert isinstance(array, DeviceArray)
    _located(array, "array", device_num)
    with (table := table_of(array.device)).lock:
        if any(each.memory is array.memory for each in table.mappings):
            raise ValueError("the array is in use: call omp_target_disassociate_ptr first")
        table.launches.clear()
    vars(array).clear()
    array.__class__ = _Freed


def omp_target_is_present(array: Array, device_num: int | None = None) -> bool:
    """Tell whether a device has all of an array. The host has every NumPy array."""
    array, table = _array(array, "array"), _table(device_num)
    if isinstance(array, DeviceArray):
        return table is not None and table.device is array.device
    if table is None:
        return True
    low, high = byte_bounds(array)
    with table.lock:
        return any(each.low <= low and high <= each.high for each in table.mappings)


def omp_target_memcpy(
    dst: Array,
    src: Array,
    length: int | None = None,
    dst_offset: int = 0,
    src_offset: int = 0,
    dst_device_num: int | None = None,
    src_device_num: int | None = None,
) -> None:
    """Copy elements between contiguous arrays; by default the rest of `src`.

    With a device's number, a NumPy array stands for its mapped copy there.
    """
    dst, src = _flat(_array(dst, "dst"), "dst"), _flat(_array(src, "src"), "src")
    volume = (src.size - src_offset if length is None else length,)
    offsets = (dst_offset,), (src_offset,)
    omp_target_memcpy_rect(dst, src, volume, *offsets, dst_device_num, src_device_num)


def omp_target_memcpy_rect(
    dst: Array,
    src: Array,
    volume: Sequence[int],
    dst_offsets: Sequence[int] | None = None,
    src_offsets: Sequence[int] | None = None,
    dst_device_num: int | None = None,
    src_device_num: int | None = None,
) -> None:
    """Copy a block with the extents `volume`, between arrays of any strides."""
    dst, src = _array(dst, "dst"), _array(src, "src")
    _require_same_type(dst, src)
    origin = (0,) * len(volume)
    src = _block(src, "src", origin if src_offsets is None else src_offsets, volume)
    dst = _block(dst, "dst", origin if dst_offsets is None else dst_offsets, volume)
    dst, src = _located(dst, "dst", dst_device_num), _located(src, "src", src_device_num)
    if dst.size:
        dst[...] = src


def omp_target_associate_ptr(
    host_array: NDArray[Any], device_array: Array, device_offset: int = 0
) -> None:
    """Make a device array the mapped copy of a NumPy array, until it is disassociated.

    Nothing is copied, then or by `map` clauses that lack `always`.
    """
    host, device = _array(host_array, "host_array"), _array(device_array, "device_array")
    if not isinstance(host, np.ndarray) or not isinstance(device, DeviceArray):
        raise TypeError("an association needs a NumPy array and then a device array")
    _require_same_type(host, device)
    if not _flat(host, "host_array").size:
        raise ValueError("host_array is empty")
    part = _block(_flat(device, "device_array"), "device_array", (device_offset,), (host.size,))
    assert isinstance(part, DeviceArray)
    if not part.writable:
        raise ValueError("device_array is read-only")
    if (table := table_of(device.device)) not in _tables():
        raise ValueError(f"regions do not run on {device.device} here: use `with ml.device(...)`")
    low, high = byte_bounds(host)
    place = low, high, low - part.offset, part.memory
    with table.lock:
        if (found := table.find(host)) is None:
            table.add(Mapping(*place, host, math.inf))
        elif (found.low, found.high, found.origin, found.memory) != place:
            raise ValueError("host_array has a copy on the device already")


def omp_target_disassociate_ptr(host_array: NDArray[Any], device_num: int | None = None) -> None:
    """End an association, without copying anything."""
    host, table = _array(host_array, "host_array"), _table(device_num)
    if not isinstance(host, np.ndarray):
        raise TypeError("host_array must be the NumPy array of the association")
    with table.lock if table else contextlib.nullcontext():
        found = table.find(host) if table else None
        if not (table and found and found.is_associated and found.low == byte_bounds(host)[0]):
            raise ValueError("no association starts at this array")
        table.remove(found)
