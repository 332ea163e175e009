"""Widens a bundle of accesses as wide loads or stores and shuffles."""

from collections.abc import Callable
from functools import partial

from ..ir import Builder, Instruction, Type, Value, constant, poison, types
from ..ir.types import I1, I8, I32, I64, power_of_two
from ..passes.pointers import accessed_type, address_of
from .addresses import (
    check_stride,
    first_address,
    harmless_address,
    is_small,
    row_step,
    split_address,
)
from .bundles import Bundle, is_scattered
from .lanes import spill
from .memory import load_vector, store_vector, store_whole
from .packets import Mask, Packets
from .records import to_fields, to_records
from .shuffles import concatenate


def widen_bundle(packets: Packets, bundle: Bundle, mask: Mask) -> None:
    """Emit a bundle's accesses. Nothing before its first byte or past its last is touched."""
    builder, anchor = packets.builder, bundle.anchor
    address, type = address_of(anchor), accessed_type(anchor)
    shape = packets.shapes[address]
    if anchor.opcode == "store":
        for packet in packets.tile.packets:
            values = (packets.vector(each.operands[0], packet) for each in bundle.fields.values())
            vectors = [builder.cast("bitcast", value, packets.wide(type)) for value in values]
            _move(
                packets,
                bundle,
                packet,
                mask,
                partial(_store_periodic, packets, bundle, vectors, mask[packet]),
                partial(_store_records, builder, fields=vectors),
            )
        return
    for packet in packets.distinct(shape):
        vectors = _move(
            packets,
            bundle,
            packet,
            mask,
            partial(_load_periodic, packets, bundle, packets.sharing(mask, shape, packet)),
            partial(_load_records, builder, field=type, count=len(bundle.fields)),
        )
        for number, load in bundle.fields.items():
            result = builder.cast("bitcast", vectors[number], packets.wide(load.type))
            packets.keep_vector(load, shape, packet, result)


def _move(
    packets: Packets,
    bundle: Bundle,
    packet: int,
    mask: Mask,
    as_run: Callable[[Value], list[Value]],
    by_lanes: Callable[[list[Value]], list[Value]],
) -> list[Value]:
    """Move a packet's records as one run from its start, or from each lane's own address."""
    address, size = address_of(bundle.anchor), accessed_type(bundle.anchor).size
    back = size * next(n for n, access in bundle.fields.items() if access is bundle.anchor)

    def scattered() -> list[Value]:
        return by_lanes(_record_addresses(packets, bundle.anchor, back, packet, mask))

    if bundle.period is None:
        return scattered()
    if not bundle.is_guessed:
        start = first_address(packets, address, packet, mask)
        assert start is not None
        return as_run(packets.shifted(start, -back))
    lanes = packets.sharing(mask, packets.shapes[address], packet)
    holds, found = check_stride(packets, address, packet, lanes, bundle.period * size)
    return packets.choose(holds, lambda: as_run(packets.shifted(found, -back)), scattered)


def _elements_in_use(packets: Packets, bundle: Bundle, index: int, lanes: Value) -> Value:
    """Return the mask for the `index`th vector of a packet's records."""
    assert bundle.period is not None
    places = [divmod(index * packets.lanes + n, bundle.period) for n in range(packets.lanes)]
    if lanes is packets.all_lanes:
        return packets.numbers(I1, [field in bundle.fields for _, field in places])
    choice = [lane if field in bundle.fields else packets.lanes for lane, field in places]
    return packets.builder.shuffle(lanes, packets.no_lanes, choice)


def _load_periodic(packets: Packets, bundle: Bundle, lanes: Value, start: Value) -> list[Value]:
    assert bundle.period is not None
    builder, count, element = packets.builder, packets.lanes, bundle.anchor.type
    total = (count - 1) * bundle.period + max(bundle.fields) + 1
    vectors: list[Value] = []
    for index in range(bundle.period):
        first, used = index * count, lanes
        if lanes is not packets.all_lanes:
            used = _elements_in_use(packets, bundle, index, lanes)
        excess = max(first + count - total, 0) if used is packets.all_lanes else 0
        address = packets.shifted(start, (first - excess) * element.size)
        vector = load_vector(packets, packets.wide(element), address, used)
        if excess:  # It was loaded from further back, so as to end with the last field.
            vector = builder.shuffle(
                vector, None, [min(n + excess, count - 1) for n in range(count)]
            )
        vectors.append(vector)
    return to_fields(builder, vectors)


def _store_periodic(
    packets: Packets, bundle: Bundle, values: list[Value], lanes: Value, start: Value
) -> list[Value]:
    assert bundle.period is not None
    fields, type = dict(zip(bundle.fields, values, strict=True)), values[0].type
    ordered = [fields.get(number, poison(type)) for number in range(bundle.period)]
    vectors = to_records(packets.builder, ordered)
    if lanes is packets.all_lanes and len(fields) == bundle.period:
        store_whole(packets, bundle.anchor, vectors, start)
    else:
        for index, vector in enumerate(vectors):
            used = _elements_in_use(packets, bundle, index, lanes)
            store_vector(packets, vector, packets.shifted(start, index * type.bits // 8), used)
    return []


def _record_addresses(
    packets: Packets, access: Instruction, back: int, packet: int, mask: Mask
) -> list[Value]:
    """Return each lane's address less `back`; for an idle lane, somewhere harmless."""
    address = address_of(access)
    builder, shape, every = packets.builder, packets.shapes[address], range(packets.lanes)
    if mask == packets.full:
        if shape.lane and (start := first_address(packets, address, packet, mask)):
            return [packets.shifted(start, lane * shape.lane - back) for lane in every]
        if split := split_address(packets, address):
            base = packets.shifted(split.base_in(packet), -back)
            offsets = spill(packets, split.offsets(packet))
            return [builder.offset(base, offsets(constant(I64, n)), split.element) for n in every]
    addresses = builder.offset(packets.vector(address, packet), -back)
    harmless = packets.splat(harmless_address(packets, address.type))
    lanes = mask[packet] if access.opcode == "store" else packets.sharing(mask, shape, packet)
    fetch = spill(packets, builder.select(lanes, addresses, harmless))
    return [fetch(constant(I64, lane)) for lane in every]


def _load_records(builder: Builder, addresses: list[Value], field: Type, count: int) -> list[Value]:
    """Load `count` consecutive fields at each lane's address, and return a vector for each."""
    if field is I8 and count == 3:
        return _load_pixels(builder, addresses)
    padded, records = power_of_two(count), list[Value]()
    for address in addresses:
        record = builder.load(types.vector(field, count), address, align=1)
        filling = [*range(count), *[-1] * (padded - count)]
        records.append(record if padded == count else builder.shuffle(record, None, filling))
    each = len(records) // padded
    rows = [concatenate(builder, records[n : n + each]) for n in range(0, len(records), each)]
    return to_fields(builder, rows)[:count]


def _load_pixels(builder: Builder, addresses: list[Value]) -> list[Value]:
    """Load three bytes for each lane. They join faster in an integer than in a vector."""
    pixels = (builder.load(types.integer(24), address, align=1) for address in addresses)
    words = builder.pack([builder.resize(pixel, I32) for pixel in pixels])
    shifted = (builder.binary("lshr", words, bits) for bits in (0, 8, 16))
    return [builder.resize(each, words.type.with_scalar(I8)) for each in shifted]


def _store_records(builder: Builder, addresses: list[Value], fields: list[Value]) -> list[Value]:
    count, padded = len(fields), power_of_two(len(fields))
    rows = to_records(builder, fields + [poison(fields[0].type)] * (padded - count))
    for lane, address in enumerate(addresses):
        row, first = divmod(lane * padded, len(addresses))
        record = builder.shuffle(rows[row], None, range(first, first + count))
        builder.store(record, address, align=1)
    return []


def is_transposed(packets: Packets, access: Instruction, mask: Mask) -> bool:
    """Tell whether an access is contiguous down a tile's rows, but not along its lanes."""
    if access.opcode not in ("load", "store") or access.ordering or access.flags:
        return False
    address, type = address_of(access), accessed_type(access)
    return (
        1 < packets.tile.rows <= packets.lanes
        and mask == packets.full
        and is_scattered(packets.shapes, access)
        and row_step(packets.shapes, address, is_small(packets, address)) == type.size
    )


def widen_transposed(packets: Packets, access: Instruction) -> None:
    """Emit such an access as one record for each lane, whose fields are the rows."""
    builder, tile = packets.builder, packets.tile
    for column in range(tile.columns):
        rows = tile.packets[column :: tile.columns]
        addresses = _record_addresses(packets, access, 0, column, packets.full)
        if access.opcode == "store":
            _store_records(
                builder, addresses, [packets.vector(access.operands[0], p) for p in rows]
            )
        else:
            vectors = _load_records(builder, addresses, access.type, tile.rows)
            packets.vectors.update(((access, p), v) for p, v in zip(rows, vectors, strict=True))
