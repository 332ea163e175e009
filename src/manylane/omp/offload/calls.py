"""Serves the calls that compiled code makes at its `target` directives and routines."""

import ctypes
import functools
import os
import struct
import threading
import weakref
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.typing import NDArray

from manylane.kernels.errors import FallbackWarning, KernelError, warn
from manylane.kernels.host.memory import Strided, address_of
from manylane.omp.api import offload_devices
from manylane.omp.arguments import Packed, map_items
from manylane.omp.offload import memory
from manylane.omp.offload.launch import Launch
from manylane.omp.offload.mapping import Mapping, Table, overlapping, reaches_beyond, table_of
from manylane.omp.offload.sites import ON_HOST, Map, Site
from manylane.omp.report import Whereabouts
from manylane.omp.results import Block, unpack, words_in
from manylane.omp.translate.unit import CALL_BACK, DEVICE_COUNT, HEADER_WORDS, SYNCHRONISE, HostUnit

Maps = list[tuple[Map, NDArray[Any]]]

_CallBack = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, ctypes.c_void_p)
_FIRST_WORD = struct.Struct("q").unpack_from
_MOST_LAUNCHES = 256
_HAS_FAILED = 1 << 32


class _Line(threading.local):
    """The C function through which a thread's calls reach Python, as making one is slow."""

    def __init__(self) -> None:
        self.calls = calls = list[Offloading]()
        self.function = _CallBack(lambda number, words: calls[-1].serve(number, words))
        self.address = ctypes.cast(self.function, ctypes.c_void_p).value


class Offloading:
    """Lets the enclosed call of compiled code reach the devices, and waits for them afterwards."""

    def __init__(self, unit: HostUnit, packed: Packed, header: Any) -> None:
        self.sites: list[Site] = unit.targets
        self.header, self.always_calls_back = header, unit.always_calls_back
        self.arrays, self.residents = packed.arrays, packed.on_devices
        self.error: BaseException | None = None
        own = [each[-1].memory.device for each in self.residents]
        self.tables = [*map(table_of, dict.fromkeys(own + offload_devices()))]
        self.used: set[Table] = set()
        self.whereabouts = Whereabouts(bool(self.tables))
        self.set_aside: list[tuple[Table, Mapping]] = []
        self.lending: set[Hashable] = set()
        """The launches that hold the host's arrays, and so must not outlive this call."""
        self.pointers: list[tuple[int, int, Table]] = []
        """The addresses of the arrays for which a `use_device_ptr` is in force."""

    @functools.cached_property
    def owners(self) -> list[tuple[range, Any]]:
        return [(range(low, high + 1), array) for low, high, array in self.arrays]

    def __enter__(self) -> None:
        if not self.tables and os.environ.get("OMP_TARGET_OFFLOAD", "").lower() == "mandatory":
            raise RuntimeError("OMP_TARGET_OFFLOAD is mandatory, but there is no device")
        self.header[DEVICE_COUNT] = len(self.tables)
        self.header[CALL_BACK] = _line.address if self.tables or self.always_calls_back else 0
        _line.calls.append(self)

    def __exit__(self, *_: object) -> None:
        _line.calls.pop()
        self.header[CALL_BACK] = 0
        self._synchronise()
        for table in self.used:
            self._forget_allocated(table)
        if self.error:
            raise self.error

    def serve(self, number: int, words: int) -> int:
        """Tell whether a region has run. An exception waits until the compiled code has left."""
        try:
            if number == SYNCHRONISE:
                self._synchronise()
                return False
            site = self.sites[number]
            data = site.words.from_address(words).raw
            key, device = (site, data[: site.layout_size]), _FIRST_WORD(data)[0]
            if 0 <= device < len(self.tables):
                self.used.add(table := self.tables[device])
                with table.lock:
                    if launch := table.launches.get(key):
                        launch.run(words, data)
                    elif not self._serve(site, table, key, words, data):
                        if reason := site.refusal or site.late_refusal:
                            self.whereabouts.on_host[number] = reason
                        return False
                self.whereabouts.on_device.add(number)
                return True
            if site.routine:
                return self._call(
                    site.routine, unpack(site.layout, words_in(data), self.owners)[-1]
                )
            if not self.tables:
                return False
            if device not in (ON_HOST, len(self.tables)):
                raise ValueError(f"there is no device {device}: the host is {len(self.tables)}")
            values = unpack(site.layout, words_in(data), self.owners)[-1]
            self._require_on_host(values, None, "this region runs on the host")
            self.whereabouts.on_host[number] = "'if' or the device's number chose the host"
            return False
        except BaseException as error:
            if number != SYNCHRONISE and not isinstance(error, KernelError):
                what = "call" if self.sites[number].routine else "target directive"
                error.add_note(f"{self.sites[number].at}: at this {what}")
            self.error = self.error or error
            self.header[HEADER_WORDS] |= _HAS_FAILED
            return False

    def _call(self, routine: Callable[..., Any], values: tuple[Any, ...]) -> bool:
        """Call a device memory routine as Python would, but with this call's devices."""
        is_copy = routine in (memory.omp_target_memcpy, memory.omp_target_memcpy_rect)
        arguments = [self._meant(n, is_copy) if isinstance(n, np.ndarray) else n for n in values]
        with memory.numbered(self.tables):
            result = routine(*arguments)
        for table in self.tables if routine is memory.omp_target_associate_ptr else ():
            if found := table.find(values[0]):
                found.call = self
                self.used.add(table)
        return bool(result)

    def _meant(self, array: NDArray[Any], follows_pointers: bool) -> Any:
        """Return the device's memory that an array stands for, or else the array."""
        if (resident := self._resident(array)) is not None:
            return resident
        for low, high, table in self.pointers[::-1] if follows_pointers else ():
            if low <= address_of(array) < high and (
                found := table.holding(array, "use_device_ptr")
            ):
                return found.view(array)
        return array

    def _forget_allocated(self, table: Table) -> None:
        """Drop the call's loans, and set aside the copies of what it allocated itself."""
        with table.lock:
            for key in self.lending:
                table.launches.pop(key, None)
            for each in [each for each in table.mappings if each.call is self]:
                each.call = None
                if not any(each.low in span for span, _ in self.owners):
                    table.remove(each)
                    self.set_aside.append((table, each))

    def keep_copies(self, block: Block) -> None:
        """Let memory that has outlived the call keep its copies, until it is freed."""
        for table, mapping in self.set_aside:
            if mapping.low in block.addresses and mapping.high in block.addresses:
                with table.lock:
                    table.add(mapping)
                weakref.finalize(block, table.discard, mapping).atexit = False

    def _synchronise(self) -> None:
        for table in list(self.used):
            table.device.synchronize()

    def _serve(self, site: Site, table: Table, key: Hashable, words: int, data: bytes) -> bool:
        _, sections, values = unpack(site.layout, words_in(data), self.owners)
        pairs = zip(site.maps, sections, strict=True)
        maps = [(n, array) for n, array in pairs if self._resident(array) is None]
        if site.is_structured:
            self._enter(table, maps, joins=True)
            return False
        if site.action != "target":
            self._move(site.action, table, maps)
            return False
        if site.version is None:
            self._require_on_host(values, table, site.refusal or site.late_refusal)
            return False
        maps += _implied(site, table, maps, values[0])
        self._enter(table, maps, joins=True)
        try:
            copy_of = functools.partial(table.copy_of, {table.find(array) for _, array in maps})
            variables = [self._on_device(copy_of, each) for each in values[0]]
            launch = Launch(site, table.device, variables, copy_of if values[1] else None)
            launch.run(words, data)
        except BaseException as error:
            _release(table, maps)
            if not isinstance(error, KernelError):
                raise
            site.version, site.late_refusal = None, f"of\n{error}"
            self._require_on_host(values, table, site.late_refusal)
            warn(f"a target region runs on the host, because {site.late_refusal}", FallbackWarning)
            return False
        if not any(each.is_always for each, _ in maps):
            self._remember(table, key, launch)
        self._move("target exit data", table, maps)
        return True

    def _remember(self, table: Table, key: Hashable, launch: Launch) -> None:
        """Keep a launch, but never for longer than its arrays."""
        if len(table.launches) >= _MOST_LAUNCHES:
            table.launches.clear()
        table.launches[key] = launch
        forget = functools.partial(table.launches.pop, key)
        launch.watches = [weakref.ref(each[-1], forget) for each in self.residents]
        if any(isinstance(each, np.ndarray | tuple) for each in launch.values):
            self.lending.add(key)

    def _move(self, action: str, table: Table, maps: Maps) -> None:
        if action == "target enter data":
            self._enter(table, maps, joins=False)
        elif action == "target exit data":
            _exit(table, maps)
        elif action == "use_device_ptr":
            self.pointers += [(*byte_bounds(array), table) for _, array in maps]
        elif action == "end use_device_ptr":
            for _, array in maps:
                self.pointers.remove((*byte_bounds(array), table))
        else:
            for each, array in maps:
                if found := table.holding(array, each.name):
                    (found.upload if each.kind == "to" else found.download)(array)

    def _enter(self, table: Table, maps: Maps, joins: bool) -> None:
        """Map all of some arrays, or else none. Several of them may share one new mapping.

        Only arrays that leave together can be joined, as one count decides when all come back.
        """
        earlier = set(table.mappings)
        spans = overlapping([array for _, array in maps if joins and not table.find(array)])
        for position, (each, array) in enumerate(maps):
            try:
                if (group := spans.get(id(array))) and not table.find(array):
                    table.allocate(group)
                is_new = table.find(array) not in earlier
                found = table.enter(array, each.name, each.kind, each.is_always or is_new)
            except BaseException:
                _release(table, maps[:position])
                raise
            if found and found.count == 1:
                found.call = self

    def _resident(self, view: NDArray[Any]) -> Strided | None:
        """Return the view of a device array that a view of the host's memory stands for."""
        address = address_of(view)
        for low, high, shadow, array in self.residents:
            if low <= address <= high:
                origin = address_of(shadow) - array.offset
                return Mapping(low, high, origin, array.memory, array).view(view)
        return None

    def _require_on_host(self, values: Any, table: Table | None, reason: str) -> None:
        for value in values:
            if isinstance(value, tuple):
                self._require_on_host(value, table, reason)
            elif isinstance(value, np.ndarray) and (
                self._resident(value) is not None or (table and table.find(value))
            ):
                because = f"the region cannot run there, because {reason}" if table else reason
                raise RuntimeError(f"an array is on a device, but {because}")

    def _on_device(self, copy_of: Callable[[Any], Any], value: Any) -> Any:
        """Return a variable as the kernel takes it."""
        if isinstance(value, tuple):
            return map_items(value, functools.partial(self._on_device, copy_of))
        if not isinstance(value, np.ndarray):
            return value
        resident = self._resident(value)
        return copy_of(value) if resident is None else resident


_line = _Line()


def _implied(site: Site, table: Table, maps: Maps, variables: tuple[Any, ...]) -> Maps:
    """Map all of each unlisted array of which a region maps a part under another name."""
    new = [array for _, array in maps if not table.find(array)]
    return [
        (Map("tofrom", False, name), array)
        for place, name in site.unlisted.items()
        if not table.find(array := variables[place]) and any(reaches_beyond(array, n) for n in new)
    ]


def _exit(table: Table, maps: Maps) -> None:
    """Copy back only once the whole directive has let go, as its arrays may share a mapping."""
    held = [(n, array, found) for n, array in maps if (found := table.holding(array, n.name))]
    for each, _, found in held:
        table.leave(found, each.kind)
    for each, array, found in held:
        if "from" in each.kind and (each.is_always or not found.count):
            found.download(array)


def _release(table: Table, maps: Maps) -> None:
    for each, array in maps:
        if found := table.holding(array, each.name):
            table.leave(found, "release")
