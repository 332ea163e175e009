"""Reads Python values from the words that compiled code hands back."""

import ctypes
import struct
import weakref
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from manylane.kernels.host.memory import view_at
from manylane.kernels.language.vectors import vector_class
from manylane.kernels.translate.types import (
    Compound,
    Kind,
    Pointer,
    Scalar,
    Static,
    Type,
    VectorType,
)
from manylane.omp.arguments import WORD, words_of

_FORMATS = {
    "b1": "?7x",
    "i1": "b7x",
    "u1": "B7x",
    "i2": "h6x",
    "u2": "H6x",
    "i4": "i4x",
    "u4": "I4x",
    "i8": "q",
    "u8": "Q",
    "f2": "f4x",
    "f4": "f4x",
    "f8": "d",
    "c8": "8s",
    "c16": "16s",
}


class Block:
    """Memory that compiled code has allocated, which lives while some array uses it."""

    def __init__(self, header: int, free: Any) -> None:
        self.following, size, start, _ = (ctypes.c_uint64 * 4).from_address(header)
        self.addresses = range(start, start + size + 1)
        weakref.finalize(self, free, ctypes.c_uint64(header)).atexit = False


def can_unpack(type_: Type) -> bool:
    """Tell whether `unpack` can make Python values of a type."""
    if not isinstance(type_, Compound):
        return True
    kinds = (Kind.TUPLE, Kind.ARRAY, Kind.RECORD, Kind.RANGE, Kind.TEXT)
    return type_.kind in kinds and all(map(can_unpack, type_.items))


def words_in(data: bytes) -> Iterator[bytes]:
    """Cut bytes into words."""
    return (data[at : at + WORD] for at in range(0, len(data), WORD))


def unpack(type_: Type, words: Iterator[bytes], owners: list[tuple[range, Any]]) -> Any:
    """Return the Python value that some words hold. An array keeps its memory's owner alive."""
    match type_:
        case Static(value=value):
            return value
        case Compound(Kind.ARRAY | Kind.RECORD, (Pointer(dtype), *items)):
            address = int.from_bytes(next(words), "little")
            sizes = [unpack(item, words, owners) for item in items]
            shape, steps = sizes[: len(sizes) // 2], sizes[len(sizes) // 2 :]
            owner = next((owner for addresses, owner in owners if address in addresses), None)
            strides = tuple(step * dtype.itemsize for step in steps)
            view = _view(address, tuple(shape), strides, dtype, owner)
            return view[()] if type_.kind is Kind.RECORD else view
        case Compound(kind, items, detail):
            values = [unpack(item, words, owners) for item in items]
            if kind is Kind.TEXT:
                return detail.format(*values)
            return range(*values) if kind is Kind.RANGE else (detail or _tuple)(*values)
    assert isinstance(type_, Scalar | VectorType)
    if isinstance(type_, Scalar) and type_.weak and type_.kind == "i":
        return int.from_bytes(next(words)[: type_.dtype.itemsize], "little", signed=True)
    data = b"".join(next(words) for _ in range(words_of(type_)))
    if isinstance(type_, VectorType):
        components = np.frombuffer(data, type_.dtype, type_.count)
        return vector_class(type_.dtype, type_.count)(list(components))
    number = np.frombuffer(data, np.float32 if type_.dtype == np.float16 else type_.dtype)[0]
    return number.item() if type_.weak else type_.dtype.type(number)


class Numbers:
    """Reads scalars from words, as `unpack` does, but many at once."""

    def __init__(self, types: Sequence[Scalar] = ()) -> None:
        self._read = struct.Struct("".join(_FORMATS[n.dtype.str[1:]] for n in types)).unpack_from
        self._inexact = [(at, n) for at, n in enumerate(types) if not n.weak or n.kind == "c"]

    def read(self, data: bytes, offset: int) -> list[Any]:
        numbers = list(self._read(data, offset))
        for at, type_ in self._inexact:
            is_complex = type_.kind == "c"
            number = np.frombuffer(numbers[at], type_.dtype)[0] if is_complex else numbers[at]
            numbers[at] = complex(number) if type_.weak else type_.dtype.type(number)
        return numbers


def pack_number(number: Any, type_: Scalar) -> bytes:
    """Return the words of a scalar."""
    data = np.array(number).astype("f4" if type_.dtype == "f2" else type_.dtype).tobytes()
    return data + bytes(-len(data) % WORD)


def _tuple(*values: Any) -> tuple[Any, ...]:
    return values


def _view(
    address: int, shape: tuple[int, ...], strides: tuple[int, ...], dtype: Any, owner: Any
) -> Any:
    if not isinstance(owner, np.ndarray):
        return view_at(address, shape, strides, dtype, owner, True)
    if (owner.ctypes.data, owner.shape, owner.dtype) == (address, shape, dtype) and all(
        extent < 2 or given == own
        for extent, given, own in zip(shape, strides, owner.strides, strict=True)
    ):
        return owner
    return view_at(address, shape, strides, dtype, owner, owner.flags.writeable)
