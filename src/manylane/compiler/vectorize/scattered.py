"""Loads and stores vectors whose lanes have unrelated addresses."""

from collections.abc import Iterator

from ..ir import Global, Instruction, Type, Value, constant, types
from ..ir.types import I32, I64, VOID
from ..passes.pointers import roots_of, space_of
from ..variant import Tier
from .addresses import SplitAddress, all_addresses, first_lane, harmless_address, split_address
from .lanes import spill
from .packets import Packets

_MOST_EXPANDED = {Tier.QUICK: 4, Tier.BEST: 200}
"""How many gathers a region may have for them to be spelt out, at 30 instructions each."""


def gather(packets: Packets, load: Instruction, packet: int, lanes: Value) -> Value:
    """Load each active lane's element from its own address."""
    builder, (address,), type = packets.builder, load.operands, packets.wide(load.type)
    split = split_address(packets, address)
    if split and _prefers_loads(packets, load):
        return _load_each(packets, load.type, split, packet, lanes)
    if split and _lies_within_a_word(packets, load) and packets.setting.target.lanes >= 8:
        offsets = builder.mul(split.offsets(packet), split.element.size)
        return _gather_narrow(packets, load.type, split.base_in(packet), offsets, lanes)
    addresses = all_addresses(packets, address, packet)
    return builder.call("llvm.masked.gather", type, addresses, lanes, constant(type, 0))


def _prefers_loads(packets: Packets, load: Instruction) -> bool:
    """AVX2's gather is microcode on most processors. It is quicker only to compile."""
    setting, gathers = packets.setting, packets.shapes.gathers
    is_short = len(gathers) <= _MOST_EXPANDED.get(setting.variant.tier, 0)
    return load in gathers and is_short and not setting.target.has_masks


def _lies_within_a_word(packets: Packets, load: Instruction) -> bool:
    """A short does if it is aligned, which one in the host's own memory need not be."""
    if load.type.bits != 16 or load.align < 2:
        return load.type.bits == 8
    (address,) = load.operands
    return (
        packets.setting.variant.aligned
        or space_of(address) in (types.PRIVATE, types.LOCAL)
        or all(isinstance(root, Global) for root in roots_of(address))
    )


def _load_each(
    packets: Packets, type: Type, split: SplitAddress, packet: int, lanes: Value
) -> Value:
    """Gather by plain loads, without branches: idle lanes read what an active one does."""
    builder, base, offsets = packets.builder, split.base_in(packet), split.offsets(packet)
    if lanes is not packets.all_lanes:
        is_active = packets.any([lanes])
        first = spill(packets, offsets)(
            packets.once(("first", lanes), lambda: first_lane(packets, lanes))
        )
        offsets = builder.select(lanes, offsets, packets.splat(builder.select(is_active, first, 0)))
        base = builder.select(is_active, base, harmless_address(packets, base.type))
    places = _places(packets, base, offsets, split.element)
    return builder.pack([builder.load(type, place, align=1) for place in places])


def _gather_narrow(
    packets: Packets, type: Type, base: Value, offsets: Value, lanes: Value
) -> Value:
    """Gather the aligned words that hold the elements. Such a word never crosses a page."""
    builder, words = packets.builder, packets.wide(I32)
    number = builder.cast("ptrtoint", base, I64)
    aligned = builder.cast("inttoptr", builder.binary("and", number, -4), base.type)
    offsets = builder.add(
        offsets, packets.splat(builder.binary("and", builder.resize(number, I32), 3))
    )
    addresses = builder.offset(aligned, builder.binary("and", offsets, -4))
    whole = builder.call("llvm.masked.gather", words, addresses, lanes, constant(words, 0))
    shift = builder.binary("shl", builder.binary("and", offsets, 3), 3)
    bits = builder.resize(
        builder.binary("lshr", whole, shift), packets.wide(types.integer(type.bits))
    )
    return builder.cast("bitcast", bits, packets.wide(type))


def scatter(packets: Packets, vector: Value, address: Value, packet: int, lanes: Value) -> Value:
    """Store each active lane's element at its own address."""
    builder, setting = packets.builder, packets.setting
    is_emulated = not setting.target.has_masks
    is_whole = is_emulated and lanes is packets.all_lanes and setting.variant.tier is Tier.BEST
    if is_whole and (split := split_address(packets, address)):
        places = _places(packets, split.base_in(packet), split.offsets(packet), split.element)
        return [builder.store(builder.extract(vector, n), at, 1) for n, at in enumerate(places)][-1]
    addresses = all_addresses(packets, address, packet)
    if is_emulated and lanes is not packets.all_lanes:
        # Idle lanes write to the stack, which is cheaper than a branch for each.
        sink = packets.splat(harmless_address(packets, address.type))
        addresses, lanes = builder.select(lanes, addresses, sink), packets.all_lanes
    return builder.call("llvm.masked.scatter", VOID, vector, addresses, lanes)


def _places(packets: Packets, base: Value, offsets: Value, element: Type) -> Iterator[Value]:
    """Yield each lane's address."""
    fetch = spill(packets, offsets)
    for lane in range(packets.lanes):
        yield packets.builder.offset(base, fetch(constant(I64, lane)), element)
