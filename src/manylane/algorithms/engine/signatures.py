"""Reduces a call's arguments to a key, which settles every command that the call gives.

What the key leaves open are the `leaves`: where the arrays are, and the numbers that operators
capture. Kernels receive those at run time.
"""

import ctypes
import itertools
from collections.abc import Hashable
from types import FunctionType
from typing import Any

import numpy as np

from manylane.algorithms.engine.forms import forced_form
from manylane.algorithms.engine.inputs import Lazy
from manylane.algorithms.engine.operators import Snippet
from manylane.kernels.arrays import DeviceArray
from manylane.kernels.host.arguments import (
    PLAIN_KEYS,
    Bundle,
    Constant,
    captured_by,
    is_fixed,
    take_apart,
)
from manylane.kernels.host.devices import current_device, selection
from manylane.kernels.host.memory import Strided, reach
from manylane.kernels.translate.source import source_of
from manylane.kernels.translate.types import Kind

_CACHE_LINE = 64
_LARGE = 1 << 22
# Several times quicker than NumPy's ways to an address.
_first_byte: Any = ctypes.c_char.from_buffer

CAPTURING = (Kind.FUNCTION, Kind.OBJECT)
"""The kinds of bundle that only users' operators make."""


class NoSignatureError(Exception):
    """The arguments need preparation that a key cannot capture."""


class Signature:
    """The key and the leaves of one call."""

    __slots__ = ("_facts", "_places", "constants", "key", "leaves", "spans")

    def __init__(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        self.leaves: list[Any] = []
        """Each host array, device memory and captured number, once."""
        self.spans: dict[tuple[int, int], int] = {}
        """Which leaf has the host's bytes from one address to another."""
        self.constants: list[Constant] = []
        """Objects that the key names by their identity, so that they must live as long as it."""
        self._places: dict[Hashable, int] = {}
        self._facts: list[Any] = [selection.get(), forced_form.get(), *keywords]
        for value in (*arguments, *keywords.values()):
            if value is None:
                self._facts.append(None)
            else:
                _ADDERS.get(type(value), Signature._add_other)(self, value)
        if self.spans or not self.leaves:
            self._add_host()
        self.key = tuple(self._facts)

    def position_of(self, leaf: object) -> int | None:
        """Find a number or a device's memory among the leaves."""
        return self._places.get(id(leaf))

    def _add(self, value: Any) -> None:
        _ADDERS.get(type(value), Signature._add_other)(self, value)

    def _add_leaf(self, leaf: object, place: Hashable) -> int:
        position = self._places.setdefault(place, len(self.leaves))
        if position == len(self.leaves):
            self.leaves.append(leaf)
        return position

    def _add_host(self) -> None:
        self._facts.append(current_device())
        for earlier, later in itertools.pairwise(sorted(self.spans)) if len(self.spans) > 1 else ():
            if later[0] < earlier[1]:
                raise NoSignatureError

    def _add_as_it_is(self, value: Hashable) -> None:
        self._facts += type(value), value

    def _add_exact(self, number: Any) -> None:
        self._facts += type(number), repr(number)

    def _add_device_array(self, array: Strided) -> None:
        memory = array.memory
        if memory.partner or memory.owner is not None:
            raise NoSignatureError
        position = self._add_leaf(memory, id(memory))
        self._facts += array.key, array.shape, array.strides, array.offset, position

    def _add_host_array(self, array: np.ndarray[Any, Any]) -> None:
        flags, size = array.flags, array.nbytes
        if not size:
            raise NoSignatureError
        if flags.c_contiguous and flags.writeable:
            address, low, high = ctypes.addressof(_first_byte(array)), 0, size
        else:
            address = array.ctypes.data
            low, high = reach(array.shape, array.strides, array.itemsize)
        span = address + low, address + high
        position = self.spans[span] = self._add_leaf(array, span)
        # Where a large array starts in a cache line decides how its stores are grouped.
        skew = address % array.itemsize, address % _CACHE_LINE if size >= _LARGE else 0
        self._facts += array.dtype, array.shape, array.strides, flags.writeable, skew, position

    def _add_tuple(self, items: tuple[Any, ...]) -> None:
        self._facts += tuple, len(items)
        for item in items:
            self._add(item)

    def _add_lazy(self, lazy: Lazy) -> None:
        self._facts += Lazy, lazy.shape
        self._add(lazy.read)

    def _add_snippet(self, snippet: Snippet) -> None:
        self._facts += Snippet, snippet.code, str(snippet.dtype), snippet.dtype
        self._add_bundle(snippet.captured_parts())

    def _add_operator(self, function: Any) -> None:
        self._add(take_apart(function, "operator"))

    def _add_function(self, function: FunctionType) -> None:
        """Do as `_add_operator` does, but for the commonest operators without making a bundle."""
        if function.__dict__ or is_fixed(function, is_nested=False):
            self._add_operator(function)
            return
        source = source_of(function.__code__)
        facts, captured = self._facts, captured_by(function, source)
        facts += source, len(captured), *captured
        for name, value in captured.items():
            if type_key := PLAIN_KEYS.get(type(value)):
                facts += type_key(value), self._add_leaf(value, id(value))
            elif type(part := take_apart(value, name, function)) is Bundle:
                self._add_bundle(part, is_captured=True)
            else:
                self._add(part)

    def _add_constant(self, constant: Constant) -> None:
        self.constants.append(constant)
        self._facts.append(constant.key)

    def _add_bundle(self, bundle: Bundle, is_captured: bool = False) -> None:
        kind, detail, facts = bundle.kind, bundle.detail, self._facts
        is_captured = is_captured or kind in CAPTURING
        # A function's source stands for it, as the function would keep what it captures alive.
        facts += id(kind), len(bundle.items)
        if kind is Kind.FUNCTION:
            numbers, arrays = detail[0].annotations.numbers, detail[0].annotations.arrays
            detail = detail[0].source, detail[1], *numbers.items(), *arrays.items()
        facts.append(detail)
        for item in bundle.items:
            if is_captured and (type_key := PLAIN_KEYS.get(type(item))):
                facts += type_key(item), self._add_leaf(item, id(item))
            elif type(item) is Bundle:
                self._add_bundle(item, is_captured)
            else:
                self._add(item)

    def _add_other(self, value: Any) -> None:
        if isinstance(value, Strided):
            self._add_device_array(value)
        elif isinstance(value, np.generic):
            self._facts += np.generic, value.dtype, value.tobytes()
        elif isinstance(value, np.dtype):
            self._add_as_it_is(value)
        elif callable(value) and not hasattr(value, "shape"):
            self._add_operator(value)
        else:
            raise NoSignatureError


_ADDERS: dict[type, Any] = {
    **dict.fromkeys([type(None), bool, int, str, type, np.ufunc], Signature._add_as_it_is),
    **dict.fromkeys([float, complex], Signature._add_exact),
    DeviceArray: Signature._add_device_array,
    np.ndarray: Signature._add_host_array,
    tuple: Signature._add_tuple,
    Lazy: Signature._add_lazy,
    Snippet: Signature._add_snippet,
    FunctionType: Signature._add_function,
    Constant: Signature._add_constant,
    Bundle: Signature._add_bundle,
}
