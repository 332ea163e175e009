"""Pointers, variables and tables."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...ir import Global, Value, constant, types
from .kinds import LONG, Kind
from .number import Number, Operand, Vector, literal
from .operations import pack, unpack
from .scope import scope


@dataclass(frozen=True)
class Pointer:
    """An address in any space. It steps over scalars, even if it was declared for vectors."""

    value: Value
    kind: Kind
    width: int = 1  # The length of the vectors that it was declared for.

    @property
    def space(self) -> int:
        assert isinstance(self.value.type, types.PointerType)
        return self.value.type.space

    def __add__(self, index: Number | int) -> Pointer:
        steps = index.to(LONG).value if isinstance(index, Number) else index
        return replace(self, value=scope().builder.offset(self.value, steps, self.kind.type))

    def __getitem__(self, index: Number | int) -> Number:
        return Number(scope().builder.load(self.kind.type, (self + index).value), self.kind)

    def __setitem__(self, index: Number | int, content: Operand) -> None:
        number = content if isinstance(content, Number) else literal(self.kind, content)
        assert number.kind.type is self.kind.type, f"cannot store {number.kind} as {self.kind}"
        scope().builder.store(number.value, (self + index).value)

    def to(self, kind: Kind) -> Pointer:
        """Return the same address as a pointer to another kind."""
        return Pointer(self.value, kind)


def load_vector(place: Pointer, length: int, align: int = 0) -> Vector:
    """Load consecutive scalars at once. The address is aligned for one, unless `align` is given."""
    scalar = place.kind.type
    type = scalar if length == 1 else types.vector(scalar, length)
    return unpack(scope().builder.load(type, place.value, align or scalar.size), place.kind)


def store_vector(content: Vector, place: Pointer, align: int = 0) -> None:
    """Store consecutive scalars at once, aligned as for `load_vector`."""
    scope().builder.store(pack(content), place.value, align or place.kind.type.size)


class Variable:
    """A number that branches and loops can change, through `value`. LLVM keeps it in a register."""

    def __init__(self, initial: Number) -> None:
        self._place = Pointer(scope().builder.alloca(initial.kind.type), initial.kind)
        self.value = initial

    @property
    def value(self) -> Number:
        return self._place[0]

    @value.setter
    def value(self, content: Operand) -> None:
        self._place[0] = content


def table(name: str, kind: Kind, entries: Sequence[float]) -> Pointer:
    """Return a table in constant memory, made once for each module. Keep indices within it."""
    name, variables = f"__table.{name}.{kind}", scope().module.globals
    if name not in variables:
        array = types.array(kind.type, len(entries))
        content = constant(array, tuple(constant(kind.type, entry) for entry in entries))
        variables[name] = Global(name, array, content, types.CONSTANT)
    return Pointer(variables[name], kind)
