"""Widens atomic operations."""

from collections.abc import Callable
from functools import partial

from ..ir import Instruction, Opcode, Value, constant
from ..passes.pointers import address_of
from .lanes import for_each_lane
from .packets import Mask, Packets

# For each operation that can be done for many items at once: LLVM's reduction, and the identity.
COMBINABLE: dict[str, tuple[str, Callable[[int], int]]] = {
    "add": ("add", lambda bits: 0),
    "sub": ("add", lambda bits: 0),
    "or": ("or", lambda bits: 0),
    "xor": ("xor", lambda bits: 0),
    "and": ("and", lambda bits: -1),
    "umax": ("umax", lambda bits: 0),
    "umin": ("umin", lambda bits: -1),
    "max": ("smax", lambda bits: 1 << (bits - 1)),
    "min": ("smin", lambda bits: (1 << (bits - 1)) - 1),
}


def widen_atomic(packets: Packets, atomic: Instruction, mask: Mask) -> None:
    """Emit one atomic for a packet that shares its address, and otherwise one for each lane."""
    shape = packets.shapes[address_of(atomic)]
    is_sum = atomic.detail in ("add", "sub")
    if shape.lane != 0 or atomic.detail not in COMBINABLE or (atomic.users and not is_sum):
        for_each_lane(packets, atomic, mask)
        return
    builder, (address, operand) = packets.builder, atomic.operands
    reduction, identity = COMBINABLE[atomic.detail]
    for packet, lanes in enumerate(mask):
        values = builder.select(lanes, packets.vector(operand, packet), identity(atomic.type.bits))
        total = builder.call(f"llvm.vector.reduce.{reduction}", atomic.type, values)
        combined = atomic.copy([packets.scalar(address, packet), total])
        old = packets.choose(
            packets.any([lanes]),
            partial(builder.insert, combined),
            partial(constant, atomic.type, 0),
        )
        if atomic.users:
            earlier = builder.sub(_running_sums(packets, values), values)
            opcode: Opcode = "add" if atomic.detail == "add" else "sub"
            packets.vectors[atomic, packet] = builder.binary(opcode, packets.splat(old), earlier)


def _running_sums(packets: Packets, values: Value) -> Value:
    builder, distance = packets.builder, 1
    while distance < packets.lanes:
        moved = [n - distance if n >= distance else packets.lanes for n in range(packets.lanes)]
        values = builder.add(values, builder.shuffle(values, constant(values.type, 0), moved))
        distance *= 2
    return values
