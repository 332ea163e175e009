"""Serves the calls that compiled code makes at its `target` directives."""

import ctypes
import functools
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from manylane.kernels.errors import FallbackWarning, KernelError, warn
from manylane.kernels.host.memory import Strided, address_of
from manylane.omp.api import offload_devices
from manylane.omp.arguments import Packed, map_items, unpack, words_in
from manylane.omp.offload.host import ON_HOST, Map, Site
from manylane.omp.offload.launch import Launch
from manylane.omp.offload.mapping import Mapping, Table, table_of
from manylane.omp.translate.translator import CALL_BACK, DEVICE_COUNT, HEADER_WORDS, SYNCHRONISE

Maps = list[tuple[Map, NDArray[Any]]]

_CallBack = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, ctypes.c_void_p)
_MOST_LAUNCHES = 256
_HAS_FAILED = 1 << 32


class Offloading:
    """Lets the enclosed call of compiled code reach the devices, and waits for them afterwards."""

    def __init__(self, sites: list[Site], packed: Packed, header: Any) -> None:
        self.sites, self.header, self.residents = sites, header, packed.on_devices
        self.error: BaseException | None = None
        self.owners = [(range(low, high + 1), array) for low, high, array in packed.arrays]
        own = [array.device for *_, array in self.residents]
        self.devices = list(dict.fromkeys([*own, *offload_devices()]))
        self.used: set[Table] = set()
        self.launches: dict[tuple[int, bytes], tuple[Table, int, Launch]] = {}
        """Launches that move no mapped array, to repeat while their table has not changed."""

    def __enter__(self) -> None:
        if not self.devices and os.environ.get("OMP_TARGET_OFFLOAD", "").lower() == "mandatory":
            raise RuntimeError("OMP_TARGET_OFFLOAD is mandatory, but there is no device")
        self.header[DEVICE_COUNT] = len(self.devices)
        if self.devices:
            self.pointer: Any = _CallBack(self.serve)
            self.header[CALL_BACK] = ctypes.c_uint64.from_buffer(self.pointer).value

    def __exit__(self, *_: object) -> None:
        self.header[CALL_BACK], self.pointer = 0, None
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
            if known := self.launches.get(key := (number, data[: site.layout_size])):
                with known[0].lock:
                    if known[0].changes == known[1]:
                        known[2].run(words, data)
                        return True
            return self._serve(site, key, words, data)
        except BaseException as error:
            if number != SYNCHRONISE and not isinstance(error, KernelError):
                error.add_note(f"{self.sites[number].at}: at this target directive")
            self.error = self.error or error
            self.header[HEADER_WORDS] |= _HAS_FAILED
            return False

    def _forget_allocated(self, table: Table) -> None:
        """Drop the copies of what the call itself allocated."""
        with table.lock:
            for each in [each for each in table.mappings if each.call is self]:
                each.call = None
                if not any(each.low in span for span, _ in self.owners):
                    table.remove(each)

    def _synchronise(self) -> None:
        for table in list(self.used):
            table.device.synchronize()

    def _serve(self, site: Site, key: tuple[int, bytes], words: int, data: bytes) -> bool:
        number, sections, values = unpack(site.layout, words_in(data), self.owners)
        if number in (ON_HOST, len(self.devices)):
            self._require_on_host(values, None, "this region runs on the host")
            return False
        if not 0 <= number < len(self.devices):
            raise ValueError(f"there is no device {number}: the host is {len(self.devices)}")
        table = table_of(self.devices[number])
        self.used.add(table)
        pairs = zip(site.maps, sections, strict=True)
        maps = [(n, array) for n, array in pairs if self._resident(array) is None]
        with table.lock:
            if site.action != "target":
                self._move(site.action, table, maps)
            elif site.version:
                changes = table.changes
                if launch := self._launch(site, table, maps, values, words, data):
                    if changes == table.changes and not any(n.is_always for n, _ in maps):
                        if len(self.launches) == _MOST_LAUNCHES:
                            self.launches.clear()
                        self.launches[key] = table, changes, launch
                    return True
            else:
                self._require_on_host(values, table, site.refusal)
        return False

    def _move(self, action: str, table: Table, maps: Maps) -> None:
        if action == "target enter data":
            self._enter(table, maps)
        elif action == "target exit data":
            for each, array in maps:
                table.leave(array, each.name, each.kind, each.is_always)
        else:
            for each, array in maps:
                if found := table.holding(array, each.name):
                    (found.upload if each.kind == "to" else found.download)(array)

    def _enter(self, table: Table, maps: Maps) -> None:
        """Map all of some arrays, or else none."""
        for position, (each, array) in enumerate(maps):
            try:
                found = table.enter(array, each.name, each.kind, each.is_always)
            except BaseException:
                _release(table, maps[:position])
                raise
            if found and found.count == 1:
                found.call = self

    def _launch(
        self, site: Site, table: Table, maps: Maps, values: Sequence[Any], words: int, data: bytes
    ) -> Launch | None:
        """Run a region, unless it turns out that only the host can."""
        self._enter(table, maps)
        try:
            launch = Launch(site, table.device, [self._on_device(table, n) for n in values])
            launch.run(words, data)
        except BaseException as error:
            _release(table, maps)
            if not isinstance(error, KernelError):
                raise
            site.version, site.refusal = None, f"of\n{error}"
            self._require_on_host(values, table, site.refusal)
            warn(f"a target region runs on the host, because {site.refusal}", FallbackWarning)
            return None
        self._move("target exit data", table, maps)
        return launch

    def _resident(self, view: NDArray[Any]) -> Strided | None:
        """Return the view of a device array that a view of the host's memory stands for."""
        for *_, shadow, array in self.residents:
            if view is shadow:
                return array
        for low, high, shadow, array in self.residents:
            if low <= address_of(view) <= high:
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

    def _on_device(self, table: Table, value: Any) -> Any:
        """Return a variable as the kernel takes it. An array without a copy is lent."""
        if isinstance(value, tuple):
            return map_items(value, functools.partial(self._on_device, table))
        if not isinstance(value, np.ndarray):
            return value
        if (resident := self._resident(value)) is not None:
            return resident
        return found.view(value) if (found := table.find(value)) else value


def _release(table: Table, maps: Maps) -> None:
    for each, array in maps:
        table.leave(array, each.name, "release", False)
