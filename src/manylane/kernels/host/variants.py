"""The translations of one kernel: one for each signature and set of captured constants."""

import functools
import threading
from collections import deque
from collections.abc import Callable, Hashable
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from manylane.kernels.errors import NotConstantError
from manylane.kernels.host.arguments import key_of, type_of
from manylane.kernels.host.compiled import Compiled
from manylane.kernels.host.devices import PYTHON, Device
from manylane.kernels.host.geometry import Geometry, Sizes
from manylane.kernels.host.images import Image
from manylane.kernels.host.interop import borrow
from manylane.kernels.host.placement import Placement
from manylane.kernels.translate import Options, Translation, translate_kernel
from manylane.kernels.translate.types import Type

# How many values of its captured constants a signature keeps code for.
_KEPT = 32


@dataclass(frozen=True)
class Settings:
    """The options of `ml.kernel`."""

    boundscheck: bool = False
    wraparound: bool = True
    contract: bool = True
    fastmath: bool = False
    fallback: bool = False


stand_in: ContextVar[Callable[[Any], Any] | None] = ContextVar("stand_in", default=None)
"""Gives what a kernel uses in place of a NumPy array that it captures, such as a device's copy."""


def _as_memory(value: object) -> Any:
    """Return a captured array, record or image in the form of an argument; else None."""
    if isinstance(value, np.ndarray) and (find := stand_in.get()):
        value = find(value)
    return value if isinstance(value, np.void | Image) else borrow(value)


def _memory_type(value: object, label: str) -> Type | None:
    if (part := _as_memory(value)) is None:
        return None
    return type_of(Placement(PYTHON, {label: part}).parts[label], label, is_shifted=True)


class Variant:
    """A translation, and what must stay true for it to be used."""

    def __init__(self, translation: Translation) -> None:
        self.translation, unit = translation, translation.unit
        self.compiled: Compiled | None = None
        self.local_size = unit.options.local_size
        self.is_general = not unit.captured_memory and not self.local_size
        """Whether the arguments alone are enough to launch it."""
        self._captures = list(unit.captures.values())
        self._memory = [
            (read, label, _memory_type(read(), label))
            for read, label, _ in unit.captured_memory.values()
        ]

    def is_current(self) -> bool:
        """Tell whether everything that the kernel captures is as it was translated."""
        for capture in self._captures:
            if not capture.is_current():
                return False
        return not self._memory or all(
            _memory_type(read(), label) == type_ for read, label, type_ in self._memory
        )

    def captured_parts(self) -> dict[str, Any]:
        """Return the captured arrays, which follow the arguments."""
        return {label: _as_memory(read()) for read, label, _ in self._memory}


class Variants:
    """Translates a function as often as needed, and no more."""

    def __init__(self, function: Callable[..., Any], settings: Settings) -> None:
        self._function, self._settings = function, settings
        self._known: dict[Hashable, deque[Variant]] = {}
        self._lock = threading.RLock()

    def find(
        self, device: Device, parts: dict[str, Any], geometry: Geometry
    ) -> tuple[Variant, Placement]:
        """Return the code for some arguments, and those with the captured arrays after them."""
        placement = Placement(device, parts)
        variant = self._variant(placement, list(parts), geometry)
        if captured := variant.captured_parts():
            # An argument that overlaps a captured array shares its buffer, and so may be shifted.
            placement = Placement(device, parts | captured, may_compact=False)
            variant = self._variant(placement, list(parts), geometry)
        return variant, placement

    def _variant(self, placement: Placement, names: list[str], geometry: Geometry) -> Variant:
        parts = {name: placement.parts[name] for name in names}
        key = (placement.device, geometry.is_huge, *map(key_of, parts.values()))
        local_size = _full_local_size(geometry)
        with self._lock:
            known = self._known.setdefault(key, deque(maxlen=_KEPT))
            for variant in known:
                if variant.local_size in (None, local_size) and variant.is_current():
                    return variant
            types = {name: type_of(part, name) for name, part in parts.items()}
            translate = functools.partial(translate_kernel, self._function, types)
            settings = self._settings
            options = Options(
                _memory_type,
                settings.boundscheck,
                settings.wraparound,
                settings.contract,
                placement.device.has_double,
                geometry.is_huge,
            )
            try:
                translation = translate(options)
            except NotConstantError:
                if not local_size:
                    raise
                translation = translate(replace(options, local_size=local_size))
            known.appendleft(Variant(translation))
            return known[0]


def _full_local_size(geometry: Geometry) -> Sizes | None:
    """Return the size that every group has, if the launch fixes one."""
    if geometry.is_pair:
        geometry = Geometry(geometry.global_size[:1], geometry.global_size[1:])
    return None if 0 in (geometry.local_size or ()) or geometry.is_ragged else geometry.local_size
