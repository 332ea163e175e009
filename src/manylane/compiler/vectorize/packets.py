"""Holds what each scalar value has become in the vector code, packet by packet."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, reduce
from typing import TypeVar, cast

from ..ir import TRUE, Builder, Constant, Instruction, Type, Value, constant, types
from ..ir.types import I1, I64
from .analysis import Analysis
from .setting import Setting
from .shapes import Shape
from .tile import Tile

Mask = tuple[Value, ...]
"""For each packet, the vector that tells which of its lanes are active."""

_R = TypeVar("_R", bound=Value | list[Value] | None)


class Packets:
    """A value whose lanes differ irregularly is kept as vectors, any other as its first lane.

    Only the packets that `basis` names are kept, and the others derived. Affine values are not
    kept at all, but computed where they are needed, in the form that is needed. Equal operations
    are emitted once, which is how packets come to share work.
    """

    def __init__(self, builder: Builder, analysis: Analysis, tile: Tile, setting: Setting) -> None:
        self.builder, self.shapes, self.tile, self.setting = builder, analysis, tile, setting
        self.lanes = tile.lanes
        self.all_lanes = constant(types.vector(I1, tile.lanes), 1)
        self.no_lanes = constant(types.vector(I1, tile.lanes), 0)
        self.full: Mask = (self.all_lanes,) * len(tile.packets)
        self.empty: Mask = (self.no_lanes,) * len(tile.packets)
        self.scalars: dict[tuple[Value, int], Value] = {}
        self.vectors: dict[tuple[Value, int], Value] = {}
        self._emitted: dict[Hashable, Value] = {}

    @cached_property
    def spare_memory(self) -> Value:
        """Room on the stack for any one access, whose contents mean nothing."""
        return self.builder.alloca(types.array(types.I8, 256), 64)

    # Values

    def wide(self, type: Type) -> Type:
        if isinstance(type, types.StructType):
            return types.struct(*map(self.wide, type.fields))
        return type if type is types.VOID else types.vector(type, self.lanes)

    def basis(self, shape: Shape) -> list[int]:
        """Return the packets from which all others of this shape follow."""
        return [each for each in self.tile.packets if self.source(shape, each)[0] == each]

    def source(self, shape: Shape, packet: int, modular: bool = False) -> tuple[int, int]:
        """Return the packet of the basis that gives this one, and the constant to add to it.

        With `modular`, the answer need only be right modulo 2^32.
        """
        row, column = divmod(packet, self.tile.columns)
        offset, is_exact = 0, modular or not shape.wraps
        if shape.row == 0 or (shape.row and is_exact):
            offset, row = row * shape.row, 0
        if shape.column == 0 or (shape.column and is_exact):
            offset, column = offset + column * shape.column, 0
        return row * self.tile.columns + column, offset

    def scalar(self, value: Value, packet: int, is_used: bool = False) -> Value:
        """Return the value in a packet's first lane. Its lane step must be known.

        Flags such as `nsw` are dropped, since they need not hold for an idle lane, unless
        `is_used` says that this lane really does use the value.
        """
        if not isinstance(value, Instruction):
            return value
        source, offset = self.source(self.shapes[value], packet)
        if kept := self.scalars.get((value, source)):
            return self.shifted(kept, offset)
        if source != packet and not is_used:
            return self.shifted(self.scalar(value, source), offset)

        def compute() -> Value:
            operands = [self.scalar(operand, packet, is_used) for operand in value.operands]
            return self.copy(value, operands, value.type, keep_flags=is_used)

        return self.once((value, packet, is_used), compute)

    def vector(self, value: Value, packet: int) -> Value:
        """Return the value in all of a packet's lanes."""
        shape = self.shapes[value]
        source, offset = self.source(shape, packet)
        if kept := self.vectors.get((value, source)):
            return kept
        assert shape.lane is not None, f"{value} has not been widened"
        if shape.lane == 0:
            return self.splat(self.scalar(value, packet))
        if not shape.wraps:
            return self.ramp(self.scalar(value, source), shape.lane, offset)
        assert isinstance(value, Instruction)
        return self.once((value, source), lambda: self.widen(value, source))

    def widen(
        self, instruction: Instruction, packet: int, kept_scalar: Sequence[int] = ()
    ) -> Value:
        """Emit the same operation on vectors, except for the operands in `kept_scalar`."""
        operands = instruction.operands
        if instruction.opcode == "getelementptr":
            kept_scalar = [n for n, each in enumerate(operands) if self.shapes[each].lane == 0]
        widened = [
            self.scalar(each, packet) if n in kept_scalar else self.vector(each, packet)
            for n, each in enumerate(operands)
        ]
        return self.copy(instruction, widened, self.wide(instruction.type))

    def parts(self, shape: Shape, value: Value) -> list[Value]:
        """Return a value in the form in which one of `shape`, such as a phi, is kept."""
        basis = self.basis(shape)
        scalars = [self.scalar(value, each) for each in basis] if shape.lane is not None else []
        vectors = [self.vector(value, each) for each in basis] if _needs_vectors(shape) else []
        return scalars + vectors

    def define(self, value: Value, parts: Sequence[Value]) -> None:
        """The inverse of `parts`."""
        shape = self.shapes[value]
        keys = [(value, each) for each in self.basis(shape)]
        if shape.lane is not None:
            self.scalars.update(zip(keys, parts[: len(keys)], strict=True))
        if _needs_vectors(shape):
            self.vectors.update(zip(keys, parts[-len(keys) :], strict=True))

    def keep_vector(self, value: Value, made_for: Shape, packet: int, vector: Value) -> None:
        """Record a vector for each packet that, going by `made_for`, is the same as `packet`."""
        for each in self.twins(made_for, packet):
            self.vectors[value, each] = vector

    # Emitting

    def once(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """Return what was made for `key` in a dominating place, or make it now."""
        value = self._emitted.get(key)
        if value is None:
            value = self._emitted[key] = make()
        return value

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Enclose code that does not dominate what follows."""
        known = len(self._emitted)
        yield
        while len(self._emitted) > known:
            self._emitted.popitem()

    def copy(
        self, original: Instruction, operands: list[Value], type: Type, keep_flags: bool = True
    ) -> Value:
        def make() -> Value:
            twin = original.copy(operands, type)
            twin.flags, twin.metadata = original.flags if keep_flags else "", ""
            return self.builder.insert(twin)

        return self.once((original, type, keep_flags, *operands), make)

    def splat(self, scalar: Value) -> Value:
        if isinstance(scalar, Constant):
            is_undefined = scalar.value in ("undef", "poison")
            content = scalar.value if is_undefined else (scalar,) * self.lanes
            return constant(self.wide(scalar.type), content)
        return self.once(("splat", scalar), lambda: self.builder.splat(scalar, self.lanes))

    def shifted(self, value: Value, offset: int) -> Value:
        """Add a constant to an integer or an address."""
        add = self.builder.offset if isinstance(value.type, types.PointerType) else self.builder.add
        return self.once(("shift", value, offset), lambda: add(value, offset)) if offset else value

    def ramp(self, first: Value, step: int, offset: int = 0) -> Value:
        """Return the vector of `first + offset + step * lane`."""
        is_address = isinstance(first.type, types.PointerType)
        steps = self.numbers(
            I64 if is_address else first.type, [offset + step * n for n in range(self.lanes)]
        )
        if is_address:
            return self.once(("ramp", first, steps), lambda: self.builder.offset(first, steps))
        return self.once(("ramp", first, steps), lambda: self.builder.add(self.splat(first), steps))

    def numbers(self, type: Type, values: Sequence[int]) -> Value:
        return constant(types.vector(type, len(values)), tuple(constant(type, n) for n in values))

    def choose(self, condition: Value, usual: Callable[[], _R], unusual: Callable[[], _R]) -> _R:
        """Emit a branch between two ways of making values, or of doing something."""
        if condition is TRUE:
            return usual()
        builder, function = self.builder, self.builder.function
        arms = function.add_block("usual"), function.add_block("unusual")
        after = function.add_block("chosen")
        builder.branch(condition, *arms).metadata = self.setting.usually
        results = []
        for builder.block, make in zip(arms, (usual, unusual), strict=True):
            with self.scope():
                results.append((make(), builder.block))
            builder.jump(after)
        builder.block = after
        (first, _), (second, _) = results

        def merge(*values: Value) -> Value:
            return builder.phi(values[0].type, *zip(values, (b for _, b in results), strict=True))

        if isinstance(first, list):
            return cast(_R, list(map(merge, first, cast(list[Value], second))))
        is_value = isinstance(first, Value) and first.type is not types.VOID
        return cast(_R, merge(cast(Value, first), cast(Value, second))) if is_value else first

    # Masks

    def bits(self, lanes: Value) -> Value:
        """Return a vector of booleans as an integer."""
        type = types.integer(self.lanes)
        return self.once(("bits", lanes), lambda: self.builder.cast("bitcast", lanes, type))

    def union(self, mask: Sequence[Value]) -> Value:
        """Return the lanes that are active in any of these packets."""
        distinct = tuple(dict.fromkeys(mask))
        if self.all_lanes in distinct:
            return self.all_lanes
        return self.once(("union", distinct), lambda: reduce(self.builder.either, distinct))

    def any(self, mask: Sequence[Value]) -> Value:
        """Return whether any lane of these packets is active."""
        union = self.union(mask)
        if union is self.all_lanes:
            return TRUE
        return self.once(("any", union), lambda: self.builder.compare("ne", self.bits(union), 0))

    def holds(self, condition: Value, lanes: Value) -> Value:
        """Return whether a condition is true in every active lane of one packet."""
        if condition is self.all_lanes:
            return TRUE
        if lanes is not self.all_lanes:
            condition = self.builder.select(lanes, condition, self.all_lanes)
        return self.builder.compare("eq", self.bits(condition), -1)

    def sharing(self, mask: Mask, shape: Shape, packet: int) -> Value:
        """Return the lanes that are active in any packet whose value is `packet`'s."""
        return self.union([mask[each] for each in self.twins(shape, packet)])

    def twins(self, shape: Shape, packet: int) -> list[int]:
        """Return the packets whose values of this shape are the same as `packet`'s."""
        shape = shape._replace(wraps=True)
        source = self.source(shape, packet)
        return [each for each in self.tile.packets if self.source(shape, each) == source]

    def distinct(self, shape: Shape) -> list[int]:
        """Return one packet for each different value that a shape may have."""
        return self.basis(shape._replace(wraps=True))


def _needs_vectors(shape: Shape) -> bool:
    return shape.lane is None or (shape.wraps and shape.lane != 0)
