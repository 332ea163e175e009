"""Splits OpenCL's vectors and structs into scalars, so that each can be widened across items."""

from collections.abc import Callable, Iterator
from functools import reduce
from math import gcd
from typing import cast

from ..ir import Builder, Constant, Function, Instruction, Type, Value, as_integer, constant, types
from ..ir.flow import reverse_postorder
from ..ir.nodes import BINARY, CASTS, Opcode
from ..passes.cleanup import remove_dead_code
from .widen import ELEMENTWISE

_COMPOSITE = types.VectorType | types.ArrayType | types.StructType
_LANEWISE = (
    BINARY | CASTS - {"bitcast"} | {"fneg", "freeze", "icmp", "fcmp", "select", "getelementptr"}
)
_REDUCE = "llvm.vector.reduce."


def scalarise(function: Function) -> bool:
    """Replace operations on composite values by operations on their elements.

    Before:  %s = fadd <2 x float> %a, %b
    After:   %s0 = fadd float %a0, %b0
             %s1 = fadd float %a1, %b1

    Vector parameters become one extraction for each element, which every item shares.
    """
    return _Scalariser(function).run()


def _leaves(type: Type, offset: int = 0) -> Iterator[tuple[Type, int]]:
    """Yield the scalar types in a type, with their byte offsets."""
    if not isinstance(type, _COMPOSITE):
        yield type, offset
        return
    for index in _indices(type):
        member, start = types.member(type, index)
        yield from _leaves(member, offset + start)


def _indices(type: types.VectorType | types.ArrayType | types.StructType) -> range:
    return range(len(type.fields) if isinstance(type, types.StructType) else type.count)


def _take_apart(builder: Builder, value: Value) -> list[Value]:
    """Extract the scalars of a value that stays whole."""
    if not isinstance(value.type, _COMPOSITE):
        return [value]
    take = builder.extract if isinstance(value.type, types.VectorType) else builder.field
    return [leaf for n in _indices(value.type) for leaf in _take_apart(builder, take(value, n))]


def _leaf_range(type: Type, path: tuple[int, ...]) -> slice:
    first = 0
    for index in path:
        first += sum(len(list(_leaves(types.member(type, n)[0]))) for n in range(index))
        type = types.member(type, index)[0]
    return slice(first, first + len(list(_leaves(type))))


class _Scalariser:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.elements: dict[Value, list[Value]] = {}
        self.builder = Builder(function, function.entry)

    def run(self) -> bool:
        composite = [
            instruction
            for block in reverse_postorder(self.function.entry)
            for instruction in block
            if any(isinstance(v.type, _COMPOSITE) for v in (instruction, *instruction.operands))
        ]
        for instruction in composite:
            self.builder = Builder.before(self.function, instruction)
            elements = self._split(instruction)
            if elements is None:
                continue
            if instruction.type is types.VOID:
                instruction.erase()
            elif isinstance(instruction.type, _COMPOSITE):
                self.elements[instruction] = elements
                instruction.flags = ""
            else:
                self.elements[instruction] = elements
                instruction.replace_with(elements[0])
        for phi in (each for each in composite if each.opcode == "phi"):
            for value, block in phi.incoming():
                for part, element in zip(self.elements[phi], self._of(value), strict=True):
                    assert isinstance(part, Instruction)
                    part.add_incoming(element, block)
        remove_dead_code(self.function)
        return bool(composite)

    def _of(self, value: Value) -> list[Value]:
        """Return a value's elements."""
        if value in self.elements:
            return self.elements[value]
        type = value.type
        if not isinstance(type, _COMPOSITE):
            return [value]
        if isinstance(value, Constant):
            if isinstance(value.value, tuple):
                return [leaf for element in value.value for leaf in self._of(element)]
            if isinstance(value.value, bytes):
                return [constant(types.I8, byte) for byte in value.value]
            return [constant(leaf, value.value) for leaf, _ in _leaves(type)]
        if isinstance(value, Instruction):
            builder = Builder.after(self.function, value)
        else:
            builder = Builder.at_start(self.function)
        self.elements[value] = _take_apart(builder, value)
        return self.elements[value]

    def _split(self, instruction: Instruction) -> list[Value] | None:
        opcode, callee = instruction.opcode, instruction.callee
        if opcode in _LANEWISE or (callee in ELEMENTWISE and instruction.type.lanes > 1):
            return self._lanewise(instruction)
        if callee.endswith(".with.overflow") and instruction.operands[0].type.lanes > 1:
            return self._checked(instruction)
        if callee.startswith(_REDUCE):
            return [self._reduce(instruction)]
        method: Callable[[Instruction], list[Value]] | None = getattr(self, f"_{opcode}", None)
        return method(instruction) if method else None

    def _lanewise(self, instruction: Instruction) -> list[Value]:
        operands = [self._of(operand) for operand in instruction.operands]
        return [
            self.builder.insert(instruction.copy([each[n % len(each)] for each in operands], type))
            for n, (type, _) in enumerate(_leaves(instruction.type))
        ]

    def _checked(self, call: Instruction) -> list[Value]:
        """Return the results of arithmetic that reports overflow, and then the reports."""
        pair = types.struct(call.operands[0].type.scalar, types.I1)
        lanes = zip(*map(self._of, call.operands), strict=True)
        pairs = [self.builder.insert(call.copy(operands, pair)) for operands in lanes]
        return [self.builder.field(each, n) for n in range(2) for each in pairs]

    def _reduce(self, call: Instruction) -> Value:
        name = call.callee.removeprefix(_REDUCE)
        elements = [element for operand in call.operands for element in self._of(operand)]
        if name in BINARY:
            return reduce(lambda a, b: self.builder.binary(cast(Opcode, name), a, b), elements)
        name = {"fmin": "minnum", "fmax": "maxnum"}.get(name, name.removeprefix("f"))
        return reduce(lambda a, b: self.builder.intrinsic(name, a, b), elements)

    def _phi(self, phi: Instruction) -> list[Value]:
        parts: list[Value] = [self.builder.phi(type) for type, _ in _leaves(phi.type)]
        for part in parts:
            part.name = phi.name
        return parts

    def _subscript(self, instruction: Instruction) -> Value:
        """Return an element's index, wide enough for any element. It may have been a `bool`."""
        index = instruction.operands[-1]
        return self.builder.resize(index, types.I8) if index.type.bits < 8 else index

    def _extractelement(self, instruction: Instruction) -> list[Value]:
        elements, index = self._of(instruction.operands[0]), self._subscript(instruction)
        if (known := as_integer(index)) is not None:
            return [elements[known % len(elements)]]
        chosen = elements[0]
        for n, element in enumerate(elements[1:], 1):
            chosen = self.builder.select(self.builder.compare("eq", index, n), element, chosen)
        return [chosen]

    def _insertelement(self, instruction: Instruction) -> list[Value]:
        (vector, new, _), index = instruction.operands, self._subscript(instruction)
        builder, known = self.builder, as_integer(index)
        if known is not None:
            return [new if n == known else old for n, old in enumerate(self._of(vector))]
        elements = enumerate(self._of(vector))
        return [builder.select(builder.compare("eq", index, n), new, old) for n, old in elements]

    def _shufflevector(self, shuffle: Instruction) -> list[Value]:
        pool = self._of(shuffle.operands[0]) + self._of(shuffle.operands[1])
        return [pool[n] if n >= 0 else constant(pool[0].type, "undef") for n in shuffle.indices]

    def _extractvalue(self, instruction: Instruction) -> list[Value]:
        (aggregate,) = instruction.operands
        return self._of(aggregate)[_leaf_range(aggregate.type, instruction.indices)]

    def _insertvalue(self, instruction: Instruction) -> list[Value]:
        elements = self._of(instruction.operands[0])[:]
        elements[_leaf_range(instruction.type, instruction.indices)] = self._of(
            instruction.operands[1]
        )
        return elements

    def _bitcast(self, instruction: Instruction) -> list[Value]:
        return self._regroup(self._of(instruction.operands[0]), instruction.type.scalar)

    def _regroup(self, elements: list[Value], type: Type) -> list[Value]:
        """Return the same bits as elements of another type, the first holding the lowest."""
        builder, old, new = self.builder, elements[0].type.bits, type.bits
        if old == new:
            return [builder.cast("bitcast", element, type) for element in elements]
        piece, word = gcd(old, new), types.integer(new)
        pieces = []
        for element in elements:
            # An unset element must not spoil the others that it is joined with.
            bits = builder.cast("bitcast", element, types.integer(old))
            if old % new:
                bits = builder.emit("freeze", bits.type, bits)
            for start in range(0, old, piece):
                part = builder.resize(builder.binary("lshr", bits, start), types.integer(piece))
                pieces.append(builder.resize(part, word))
        shifted = [builder.binary("shl", each, n * piece % new) for n, each in enumerate(pieces)]
        groups = (shifted[n : n + new // piece] for n in range(0, len(pieces), new // piece))
        return [builder.cast("bitcast", reduce(builder.either, group), type) for group in groups]

    def _load(self, load: Instruction) -> list[Value]:
        stored = _stored_form(load.type)
        parts = [
            self._access(load, [], load.operands[0], type, offset)
            for type, offset in _leaves(stored)
        ]
        return parts if stored is load.type else self._regroup(parts, load.type.scalar)

    def _store(self, store: Instruction) -> list[Value]:
        value, address = store.operands
        stored, parts = _stored_form(value.type), self._of(value)
        if stored is not value.type:
            parts = self._regroup(parts, stored.scalar)
        for part, (type, offset) in zip(parts, _leaves(stored), strict=True):
            self._access(store, [part], address, type, offset)
        return []

    def _access(
        self, original: Instruction, value: list[Value], address: Value, type: Type, offset: int
    ) -> Value:
        place = self.builder.offset(address, offset, flags="inbounds")
        access = original.copy([*value, place], types.VOID if value else type)
        access.align = gcd(original.align, offset)
        return self.builder.insert(access)


def _stored_form(type: Type) -> Type:
    """Move vectors of bytes and shorts as whole words: shifts are cheaper than shuffles."""
    if isinstance(type, types.VectorType) and type.element.bits < 32 and type.bits % 16 == 0:
        word = gcd(32, type.bits)
        return types.vector(types.integer(word), type.bits // word)
    return type
