"""Carries objects, functions and records to a device version, as tuples of numbers and arrays."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from manylane.kernels.translate.memory import Array
from manylane.kernels.translate.translator import Translator, builtin
from manylane.kernels.translate.types import Compound, Kind, Static, Type
from manylane.kernels.translate.values import Value, compound
from manylane.omp.results import can_unpack


@dataclass(frozen=True, eq=False)
class Outline:
    """A bundle's type on the host, which has all of it that is not in the tuple."""

    type: Type


def is_bundle(value: Value) -> bool:
    """Tell whether a value has to be taken apart for a device."""
    return not can_unpack(value.type) or _has_record(value)


def _has_record(value: Value) -> bool:
    return value.kind is Kind.RECORD or any(map(_has_record, value.items))


def contents(value: Value) -> Iterator[Value]:
    """Yield what is not constant in a value. A record is a view, so it goes as an array of one."""
    if _is_opened(value.type):
        for item in value.items:
            yield from contents(item)
    elif value.kind is Kind.RECORD:
        yield Array.single(value.items[0]).value
    elif not value.is_static:
        yield value


def _is_opened(type_: Type) -> bool:
    return isinstance(type_, Compound) and type_.kind not in (Kind.ARRAY, Kind.RECORD)


def reassemble(outline: Outline, parts: tuple[Any, ...]) -> Any:
    """In a device version, return the bundle that has some `contents`."""


@builtin(reassemble)
def _reassemble(_: Translator, outline: Value, parts: Value) -> Value:
    remaining = iter(parts.items)

    def build(type_: Type) -> Value:
        if isinstance(type_, Compound) and _is_opened(type_):
            return compound(type_.kind, map(build, type_.items), type_.detail)
        if isinstance(type_, Compound) and type_.kind is Kind.RECORD:
            return Array.of(next(remaining)).first_record
        return Value(type_) if isinstance(type_, Static) else next(remaining)

    return build(outline.constant.type)
