"""Which stretches of the host's memory have copies on a device."""

import functools
import math
import threading
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.typing import NDArray

from manylane.kernels.host.devices import Device
from manylane.kernels.host.memory import Memory, Strided, address_of, download, view_at
from manylane.kernels.host.staging import overlapping_groups

_ALIGNMENT = 32
_MOST_WORK = 10_000


@dataclass(eq=False)
class Mapping:
    """Host addresses from `low` to before `high`. The buffer's first byte stands for `origin`."""

    low: int
    high: int
    origin: int
    memory: Memory
    owner: object
    count: float = 0
    """How many directives hold it, or infinity for an association."""
    call: object = None
    """The call of compiled code that made this, until it returns."""
    strided: Sequence[NDArray[Any]] = ()
    """The arrays that it holds, if they leave gaps. What lies in those is not mapped."""

    def meets(self, array: NDArray[Any]) -> bool:
        """Tell whether this holds some of an array that reaches into its stretch."""
        return not self.strided or any(_shares_memory(array, each) for each in self.strided)

    @property
    def is_associated(self) -> bool:
        return self.count == math.inf

    def view(self, array: NDArray[Any]) -> Strided:
        """Return the device's view of an array, of which only the mapped part may be used."""
        layout = array.dtype, array.shape, array.strides
        return Strided(self.memory, *layout, address_of(array) - self.origin, array.flags.writeable)

    def upload(self, array: NDArray[Any]) -> None:
        low, high = byte_bounds(array)
        host: NDArray[Any] = view_at(low, (high - low,), None, "u1", array, False)
        if not array.flags.forc and self.count:  # The gaps may be newer on the device.
            mirror, host = download(self.view(array))
            mirror[...] = array
        self.memory.device.upload(self.memory.buffer, low - self.origin, host)

    def download(self, array: NDArray[Any]) -> None:
        low, high = byte_bounds(array)
        if not array.flags.writeable:
            return
        if array.flags.forc:
            host = view_at(low, (high - low,), None, "u1", array, True)
            self.memory.device.download(self.memory.buffer, low - self.origin, host)
        else:
            array[...] = download(self.view(array))[0]


class Table:
    """One device's mappings. As in OpenMP, each counts the directives that hold it."""

    def __init__(self, device: Device) -> None:
        self.device, self.lock = device, threading.RLock()
        self.mappings: list[Mapping] = []
        self.launches: dict[Hashable, Any] = {}
        """Those that can be repeated, until a mapping comes or goes."""

    def find(self, array: NDArray[Any]) -> Mapping | None:
        """Return the mapping that holds some of an array."""
        return next(iter(self.find_all(array)), None)

    def find_all(self, array: NDArray[Any]) -> list[Mapping]:
        """Return each mapping that holds some of an array."""
        low, high = byte_bounds(array)
        return [n for n in self.mappings if max(low, n.low) < min(high, n.high) and n.meets(array)]

    def holding(self, array: NDArray[Any], name: str) -> Mapping | None:
        """Return the mapping that holds all of an array, if any holds some."""
        found, (low, high) = self.find(array), byte_bounds(array)
        if found and (low < found.low or high > found.high):
            raise ValueError(f"only part of this section of '{name}' is mapped: map all at first")
        return found

    def copy_of(self, named: Collection[Mapping | None], array: NDArray[Any]) -> Any:
        """Return the device's view of an array for a region that has named some mappings.

        An array without a copy stays as it is, to be lent.
        """
        found = self.find_all(array)
        if found[1:]:  # Its sections lie apart on the device, so the region has to name one.
            found = [each for each in found if each in named]
            if len(found) != 1:
                raise ValueError("several sections of an array are mapped: map one for this region")
        return found[0].view(array) if found else array

    def enter(self, array: NDArray[Any], name: str, kind: str, is_always: bool) -> Mapping | None:
        if not array.size:
            return None
        found = self.holding(array, name) or self.allocate([array])
        if "to" in kind and (is_always or not found.count):
            found.upload(array)
        found.count += 1
        return found

    def allocate(self, arrays: list[NDArray[Any]]) -> Mapping:
        """Add one mapping that holds some arrays, and that no directive holds yet."""
        lows, highs = zip(*map(byte_bounds, arrays), strict=True)
        low, high = min(lows), max(highs)
        origin = low - low % _ALIGNMENT if any(low % each.itemsize for each in arrays) else low
        memory = Memory(self.device, self.device.allocate(high - origin))
        strided = () if all(each.flags.forc for each in arrays) else arrays
        self.add(mapping := Mapping(low, high, origin, memory, arrays, strided=strided))
        return mapping

    def leave(self, found: Mapping, kind: str) -> None:
        if found.count:
            found.count = 0 if kind == "delete" and not found.is_associated else found.count - 1
            if not found.count:
                self.remove(found)

    def add(self, mapping: Mapping) -> None:
        self.mappings.append(mapping)
        self.launches.clear()

    def remove(self, mapping: Mapping) -> None:
        # A new list, as the garbage collector may bring a thread here while it reads the old one.
        self.mappings = [each for each in self.mappings if each is not mapping]
        self.launches.clear()

    def discard(self, mapping: Mapping) -> None:
        """Drop a mapping, if it is still there, because its array has been freed."""
        with self.lock:
            self.remove(mapping)


def _shares_memory(first: NDArray[Any], second: NDArray[Any]) -> bool:
    """Tell whether arrays have a byte in common, or it is too hard to rule that out."""
    return np.may_share_memory(first, second, _MOST_WORK)  # type: ignore[arg-type]


def reaches_beyond(array: NDArray[Any], section: NDArray[Any]) -> bool:
    """Tell whether an array has some of the elements of a section, and others outside it."""
    (low, high), (first, end) = byte_bounds(array), byte_bounds(section)
    return (low < first or high > end) and _shares_memory(array, section)


def overlapping(arrays: list[NDArray[Any]]) -> dict[int, list[NDArray[Any]]]:
    """Group arrays whose stretches of memory overlap. Return each one's group, by its `id`."""
    groups = overlapping_groups((n for n in arrays if n.size), lambda n: range(*byte_bounds(n)))
    return {id(array): group for group in groups for array in group}


table_of = functools.cache(Table)
