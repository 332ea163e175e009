"""Runs what has no vector form once for each active lane."""

from collections.abc import Callable
from functools import partial

from ..ir import Instruction, Type, Value, constant, poison, types
from ..ir.types import I1, I32, I64, VOID
from ..passes.pointers import ACCESSES, address_of, space_of
from ..variant import Tier
from .addresses import split_address
from .packets import Mask, Packets

Fetch = Callable[[Value], Value]
"""Gives an operand's value in the lane with this number."""


def for_each_lane(packets: Packets, instruction: Instruction, mask: Mask) -> None:
    """Repeat a scalar instruction for the active lanes, in order. Values pass through the stack."""
    has_result = instruction.type is not VOID and bool(instruction.users)
    shape = packets.shapes[instruction]
    for packet in packets.basis(shape) if instruction.type is not VOID else packets.tile.packets:
        lanes = mask[packet] if instruction.type is VOID else packets.sharing(mask, shape, packet)
        fetches = [_operand(packets, instruction, each, packet) for each in instruction.operands]
        results = LaneArray(packets, instruction.type) if has_result else None

        def run(
            lane: Value, fetches: list[Fetch] = fetches, to: LaneArray | None = results
        ) -> None:
            result = packets.builder.insert(instruction.copy([fetch(lane) for fetch in fetches]))
            if to:
                to.put(lane, result)

        is_short = (
            instruction.opcode == "atomicrmw" and space_of(address_of(instruction)) == types.LOCAL
        )
        if is_short and packets.setting.variant.tier is Tier.BEST:
            is_whole = packets.holds(lanes, packets.all_lanes)
            packets.choose(
                is_whole, partial(_unroll, packets, run), partial(loop_over, packets, lanes, run)
            )
        else:
            loop_over(packets, lanes, run)
        if results:
            packets.vectors[instruction, packet] = results.collect()


def _unroll(packets: Packets, run: Callable[[Value], None]) -> None:
    for lane in range(packets.lanes):
        run(constant(I64, lane))


def loop_over(packets: Packets, lanes: Value, run: Callable[[Value], None]) -> None:
    """Emit a loop that calls on `run` with the number of each active lane."""
    builder = packets.builder
    bits = builder.resize(packets.bits(lanes), I32)
    with builder.when(builder.compare("ne", bits, 0)):
        entry, body = builder.block, builder.function.add_block("lane")
        builder.jump(body)
        builder.block = body
        remaining = builder.phi(I32, (bits, entry))
        run(builder.resize(builder.intrinsic("cttz", remaining, constant(I1, 1)), I64))
        rest = builder.binary("and", remaining, builder.add(remaining, -1))
        remaining.add_incoming(rest, builder.block)
        done = builder.function.add_block("lanes_done")
        builder.branch(builder.compare("ne", rest, 0), body, done)
        builder.block = done


def _operand(packets: Packets, user: Instruction, operand: Value, packet: int) -> Fetch:
    is_address = user.opcode in ACCESSES and operand is address_of(user)
    is_varying = packets.shapes[operand].lane != 0
    if is_address and is_varying and (split := split_address(packets, operand)):
        base, offsets = split.base_in(packet), spill(packets, split.offsets(packet))
        return lambda lane: packets.builder.offset(base, offsets(lane), split.element)
    return fetcher(packets, operand, packet)


def fetcher(packets: Packets, value: Value, packet: int) -> Fetch:
    """Make a packet's value ready for scalar code to take, lane by lane."""
    if packets.shapes[value].lane == 0:
        scalar = packets.scalar(value, packet)
        return lambda lane: scalar
    return spill(packets, packets.vector(value, packet))


def _in_memory(type: Type) -> Type:
    """In memory, a vector of integers such as `i3` is packed bit to bit, and an array is not."""
    return types.integer(8 * type.size) if isinstance(type, types.IntType) else type


def spill(packets: Packets, vector: Value) -> Fetch:
    """Put a vector on the stack, to take its lanes by loads, which are cheaper than extractions.

    `volatile` keeps LLVM from turning them back.
    """
    builder, type = packets.builder, vector.type.scalar
    stored = builder.cast("zext", vector, packets.wide(_in_memory(type)))
    slot = builder.alloca(stored.type, 64)
    builder.store(stored, slot).flags = "volatile"

    def fetch(lane: Value) -> Value:
        element = builder.load(_in_memory(type), builder.offset(slot, lane, _in_memory(type)))
        element.flags = "volatile"
        return builder.cast("trunc", element, type)

    return fetch


class LaneArray:
    """Collects one value from each lane, in an array for each of the value's fields."""

    def __init__(self, packets: Packets, type: Type) -> None:
        self.packets, self.type = packets, type
        self.fields = type.fields if isinstance(type, types.StructType) else (type,)
        self.slots = [packets.builder.alloca(packets.wide(_in_memory(f)), 64) for f in self.fields]

    @classmethod
    def holding(cls, packets: Packets, vector: Value) -> "LaneArray":
        array = cls(packets, vector.type.scalar)
        (slot,) = array.slots
        packets.builder.store(packets.builder.cast("zext", vector, slot.element), slot)
        return array

    def put(self, lane: Value, result: Value) -> None:
        builder = self.packets.builder
        for index, (field, slot) in enumerate(zip(self.fields, self.slots, strict=True)):
            value = result if field is self.type else builder.field(result, index)
            stored = builder.cast("zext", value, _in_memory(field))
            builder.store(stored, builder.offset(slot, lane, stored.type))

    def collect(self) -> Value:
        builder, wide = self.packets.builder, self.packets.wide
        whole: Value = poison(wide(self.type))
        for index, (field, slot) in enumerate(zip(self.fields, self.slots, strict=True)):
            vector = builder.cast("trunc", builder.load(slot.element, slot, 1), wide(field))
            whole = vector if field is self.type else builder.with_field(whole, vector, index)
        return whole
