"""Forms the addresses of vector accesses.

An active item's address lies within its buffer. So in a buffer under 2 GiB, its offset is settled
by its low 32 bits: wrapping cannot matter, and gathers can use 32-bit indices. A small buffer ends
1 MiB short of that, which leaves room for displacements and for idle lanes' offsets.
"""

from dataclasses import dataclass
from math import gcd

from ..ir import Instruction, Type, Value, as_integer, constant, types
from ..ir.types import I32, I64
from ..passes.pointers import space_of, steps_of
from .analysis import Analysis
from .packets import Mask, Packets
from .shapes import Shape

_FARTHEST_DISPLACEMENT = 1 << 16
_FARTHEST_PACKET = 1 << 19


def is_small(packets: Packets, address: Value) -> bool:
    """Tell whether the address points into something under 2 GiB."""
    return packets.setting.variant.small_buffers or space_of(address) in (
        types.PRIVATE,
        types.LOCAL,
    )


@dataclass
class SplitAddress:
    """A base that a packet's lanes share, plus 32-bit offsets in units of `element`."""

    packets: Packets
    base: Value
    terms: list[tuple[Value, int]]
    displacement: int
    element: Type
    type: Type

    def base_in(self, packet: int) -> Value:
        base = self.packets.shifted(self.packets.scalar(self.base, packet), self.displacement)
        return self.packets.builder.cast("addrspacecast", base, self.type)

    def offsets(self, packet: int) -> Value:
        return self._sum([self._narrow_vector(index, packet) for index, _ in self.terms])

    def first_offset(self, packet: int) -> Value:
        """Return the first lane's offset. Every term's lane step must be known."""
        builder, scalar = self.packets.builder, self.packets.scalar
        return self._sum([builder.resize(scalar(i, packet), I32, True) for i, _ in self.terms])

    def steps_as(self, shape: Shape) -> bool:
        """Tell whether the offsets have the address's steps, which hold only modulo 2^32 bytes.

        If not, an idle first lane's offset may be 4 GiB from where the stride puts it.
        """
        parts = [(self.packets.shapes[n], scale) for n, scale in ((self.base, 1), *self.terms)]
        return all(part.lane is not None for part, _ in parts) and all(
            step is None or step == sum((part[axis] or 0) * scale for part, scale in parts)
            for axis, step in enumerate(shape[:3])
        )

    def _sum(self, indices: list[Value]) -> Value:
        builder, total = self.packets.builder, None
        for index, (_, scale) in zip(indices, self.terms, strict=True):
            term = (
                index
                if scale == self.element.size
                else builder.mul(index, scale // self.element.size)
            )
            total = builder.add(total, term) if total else term
        assert total is not None
        return total

    def _narrow_vector(self, index: Value, packet: int) -> Value:
        packets, builder, shape = self.packets, self.packets.builder, self.packets.shapes[index]
        if index.type.bits > 32 and shape.lane is not None:
            return packets.ramp(builder.resize(packets.scalar(index, packet), I32), shape.lane)
        is_signed = True
        if isinstance(index, Instruction) and index.opcode in ("sext", "zext"):
            is_signed, index = index.opcode == "sext", index.operands[0]
        return builder.resize(packets.vector(index, packet), packets.wide(I32), is_signed)


def split_address(packets: Packets, address: Value) -> SplitAddress | None:
    """Take a varying address apart, if it is a shared base plus offsets into a small buffer."""
    base, terms, displacement = address, [], 0
    while isinstance(base, Instruction) and base.opcode in ("getelementptr", "addrspacecast"):
        if packets.shapes[base].lane == 0 and "inbounds" in base.flags:
            break
        for index, scale in steps_of(base) if base.opcode == "getelementptr" else ():
            if index is None:
                displacement += scale
            elif scale:
                terms.append((index, scale))
        base = base.operands[0]
    is_near = abs(displacement) < _FARTHEST_DISPLACEMENT
    if not (terms and is_near and packets.shapes[base].lane == 0 and is_small(packets, address)):
        return None
    element = types.integer(8 * gcd(8, *(scale for _, scale in terms)))
    return SplitAddress(packets, base, terms, displacement, element, address.type)


def keeps_stride(packets: Packets, address: Value, mask: Mask) -> bool:
    """Tell whether `first_address` can find where a strided access starts."""
    if not packets.shapes[address].wraps:
        return True
    if mask == packets.full:
        return is_small(packets, address)
    split = split_address(packets, address)
    return split is not None and split.steps_as(packets.shapes[address])


def first_address(packets: Packets, address: Value, packet: int, mask: Mask) -> Value | None:
    """Return where a strided access starts, whether or not its first lane is active.

    Return None if wrapping may break the stride.
    """
    if not keeps_stride(packets, address, mask):
        return None
    shape, is_used = packets.shapes[address], mask == packets.full
    source, offset = packets.source(shape, packet, modular=True)
    split = split_address(packets, address) if shape.wraps and not is_used else None
    if split is None:
        return packets.shifted(packets.scalar(address, source, is_used), offset)
    # An idle packet's base may be anything, and a distant one's offset may not fit 32 bits.
    if not packets.shapes[split.base].is_uniform or abs(offset) >= _FARTHEST_PACKET:
        source, offset = packet, 0

    def start() -> Value:
        index = split.first_offset(source)
        return packets.builder.offset(split.base_in(source), index, split.element)

    return packets.shifted(packets.once(("start", address, source), start), offset)


def all_addresses(packets: Packets, address: Value, packet: int) -> Value:
    """Return the vector of addresses, in the form that makes the best gather."""
    if split := split_address(packets, address):
        return packets.builder.offset(split.base_in(packet), split.offsets(packet), split.element)
    return packets.vector(address, packet)


def check_stride(
    packets: Packets, address: Value, packet: int, lanes: Value, stride: int
) -> tuple[Value, Value]:
    """Return whether the active lanes' addresses have this stride now, and where they start."""
    builder, split = packets.builder, split_address(packets, address)
    if split and stride % split.element.size == 0:
        numbers, stride = split.offsets(packet), stride // split.element.size
    else:
        split, numbers = (
            None,
            builder.cast("ptrtoint", packets.vector(address, packet), packets.wide(I64)),
        )
    steps = packets.numbers(numbers.type.scalar, [stride * n for n in range(packets.lanes)])
    starts = builder.emit("freeze", numbers.type, builder.sub(numbers, steps))
    start = builder.extract(starts, 0 if lanes is packets.all_lanes else first_lane(packets, lanes))
    holds = packets.holds(builder.compare("eq", starts, packets.splat(start)), lanes)
    if split:
        return holds, builder.offset(split.base_in(packet), start, split.element)
    return holds, builder.cast("inttoptr", start, address.type)


def first_lane(packets: Packets, lanes: Value) -> Value:
    """Return the number of the first active lane, or of the last lane if there is none."""
    builder = packets.builder
    bits = builder.binary("or", builder.resize(packets.bits(lanes), I32), 1 << (packets.lanes - 1))
    return builder.intrinsic("cttz", bits, constant(types.I1, 1))


def last_lane(packets: Packets, lanes: Value) -> Value:
    """Return the number of the last active lane, of which there must be one."""
    builder = packets.builder
    bits = builder.resize(packets.bits(lanes), I32)
    return builder.binary("xor", builder.intrinsic("ctlz", bits, constant(types.I1, 1)), 31)


def harmless_address(packets: Packets, type: Type) -> Value:
    """Return an address that an idle packet or lane may read or write in place of its own."""
    return packets.builder.cast("addrspacecast", packets.spare_memory, type)


def linear_form(address: Value, modular: bool) -> tuple[frozenset[tuple[Value, int]], int]:
    """Return an address as a sum of multiples and a constant, to tell how far apart two are.

    With `modular`, the sum need only be right modulo 2^32.
    """
    terms: dict[Value, int] = {}
    displacement = 0
    pending, budget = [(address, 1)], 32
    while pending:
        value, scale = pending.pop()
        if (known := as_integer(value)) is not None:
            displacement += scale * known
        elif budget and isinstance(value, Instruction) and (parts := _summands(value, modular)):
            pending += ((part, scale * factor) for part, factor in parts)
            budget -= 1
        else:
            terms[value] = terms.get(value, 0) + scale
    if modular:
        displacement = (displacement + 2**31) % 2**32 - 2**31
    return frozenset(terms.items()), displacement


def row_step(analysis: Analysis, address: Value, modular: bool) -> int | None:
    """Return how far an address moves from row to row, even if its lanes are scattered."""
    shapes = [(analysis[term], scale) for term, scale in linear_form(address, modular)[0]]
    if any(shape.row is None or (shape.wraps and not modular) for shape, _ in shapes):
        return None
    return sum((shape.row or 0) * scale for shape, scale in shapes)


def _summands(value: Instruction, modular: bool) -> list[tuple[Value, int]]:
    opcode, operands = value.opcode, value.operands
    if value.type.bits < (32 if modular else 64):
        return []
    if opcode == "getelementptr":
        steps = [(index or constant(I64, 1), scale) for index, scale in steps_of(value)]
        return [(operands[0], 1), *steps]
    if opcode in ("add", "sub"):
        return [(operands[0], 1), (operands[1], 1 if opcode == "add" else -1)]
    if opcode == "addrspacecast" or (
        modular and opcode in ("sext", "zext", "trunc") and operands[0].type.bits >= 32
    ):
        return [(operands[0], 1)]
    known = as_integer(operands[1]) if opcode in ("mul", "shl", "and") else None
    if known is not None and opcode in ("mul", "shl"):
        return [(operands[0], known if opcode == "mul" else 1 << known % 64)]
    if modular and opcode == "and" and known == 2**32 - 1:
        return [(operands[0], 1)]
    return []
