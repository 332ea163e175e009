"""Widens single loads and stores: scalar, contiguous or gathered, as their addresses allow."""

from functools import partial

from ..ir import Instruction, Parameter, Type, Value, constant, types
from ..ir.types import I32, I64, VOID
from ..passes.pointers import accessed_type, address_of, roots_of, space_of
from .addresses import (
    check_stride,
    first_address,
    harmless_address,
    keeps_stride,
    last_lane,
)
from .lanes import for_each_lane
from .packets import Mask, Packets
from .prefetch import CACHE_LINE
from .scattered import gather, scatter

_PAGE = 4096  # The least that any system has.


def widen_load(packets: Packets, load: Instruction, mask: Mask) -> None:
    """Emit a load for each packet that reads other addresses than the rest."""
    (address,), shape = load.operands, packets.shapes[load.operands[0]]
    if _would_lose_volatile(packets, load, mask):
        for_each_lane(packets, load, mask)
        return
    for packet in packets.distinct(shape):
        lanes = packets.sharing(mask, shape, packet)
        if shape.lane == 0:
            packets.scalars[load, packet] = _load_scalar(packets, load, packet, mask)
            continue
        step = _step(load.type, shape.guess)
        if (
            shape.lane is not None
            and step
            and (start := first_address(packets, address, packet, mask))
        ):
            result = _load_run(packets, load, start, step, lanes)
        elif step is not None:
            holds, start = check_stride(packets, address, packet, lanes, step * load.type.size)
            result = packets.choose(
                holds,
                partial(_load_run, packets, load, start, step, lanes),
                partial(gather, packets, load, packet, lanes),
            )
        else:
            result = gather(packets, load, packet, lanes)
        packets.vectors[load, packet] = result


def widen_store(packets: Packets, store: Instruction, mask: Mask) -> None:
    """Emit a store for each packet. Where items write one address, any one of them wins."""
    (value, address), shape = store.operands, packets.shapes[store.operands[1]]
    if shape.is_uniform and packets.shapes[value].is_uniform:
        packets.builder.insert(store.copy(packets.scalar(each, 0) for each in store.operands))
        return
    if _would_lose_volatile(packets, store, mask):
        for_each_lane(packets, store, mask)
        return
    is_contiguous = shape.lane and _step(value.type, shape.lane) == 1
    if is_contiguous and mask == packets.full and keeps_stride(packets, address, mask):
        run = packets.tile.columns if shape.column == packets.lanes * value.type.size else 1
        for first in packets.tile.packets[::run]:
            vectors = [packets.vector(value, first + n) for n in range(run)]
            start = first_address(packets, address, first, mask)
            assert start is not None
            store_whole(packets, store, vectors, start)
        return
    for packet, lanes in enumerate(mask):
        if shape.lane == 0:
            _store_scalar(packets, store, packet, lanes)
            continue
        vector, step = packets.vector(value, packet), _step(value.type, shape.guess)
        if (
            shape.lane is not None
            and step
            and (start := first_address(packets, address, packet, mask))
        ):
            _store_run(packets, vector, start, step, lanes)
        elif step:
            holds, start = check_stride(packets, address, packet, lanes, step * value.type.size)
            packets.choose(
                holds,
                partial(_store_run, packets, vector, start, step, lanes),
                partial(scatter, packets, vector, address, packet, lanes),
            )
        else:
            scatter(packets, vector, address, packet, lanes)


def load_vector(packets: Packets, type: Type, start: Value, lanes: Value) -> Value:
    """Load consecutive elements, touching only the pages of active lanes."""
    builder, target = packets.builder, packets.setting.target
    masked = partial(builder.call, "llvm.masked.load", type, start, lanes, constant(type, 0))
    if lanes is packets.all_lanes:
        return builder.load(type, start, 1)
    if target.has_masks or (target.name == "avx2" and type.scalar.bits >= 32):
        return masked()
    if space_of(start) == types.PRIVATE:  # LLVM may know how large the variable is.
        whole = partial(builder.load, type, start, 1)
        return packets.choose(packets.holds(lanes, packets.all_lanes), whole, masked)
    # The processor has no such load, but what shares a page with an active lane can be read too.
    source = builder.select(packets.any([lanes]), start, harmless_address(packets, start.type))
    place = builder.binary("and", builder.cast("ptrtoint", source, I64), _PAGE - 1)
    is_in_one_page = builder.compare("ule", place, _PAGE - type.size)

    def overread() -> Value:
        load = builder.load(type, source, 1)
        # If LLVM sees which table this is, it takes a plain load to lie within it.
        if not all(isinstance(root, Parameter) for root in roots_of(start)):
            load.flags = "volatile"
        return load

    return packets.choose(is_in_one_page, overread, masked)


def store_vector(packets: Packets, vector: Value, start: Value, lanes: Value) -> Value:
    """Store consecutive elements, touching only those of active lanes."""
    builder = packets.builder
    if lanes is packets.all_lanes:
        return builder.store(vector, start, align=1)
    masked = partial(builder.call, "llvm.masked.store", VOID, vector, start, lanes)
    if packets.setting.target.has_masks:
        return masked()
    is_whole = packets.holds(lanes, packets.all_lanes)
    return packets.choose(is_whole, partial(builder.store, vector, start, 1), masked)


def store_whole(packets: Packets, store: Instruction, vectors: list[Value], start: Value) -> None:
    """Store vectors one after another. Whole lines of a streamed buffer go around the cache."""
    builder, size = packets.builder, vectors[0].type.bits // 8

    def emit(align: int, metadata: str) -> None:
        for index, vector in enumerate(vectors):
            place = packets.shifted(start, index * size)
            twin = builder.store(vector, place, align)
            twin.flags, twin.metadata = store.flags, metadata

    is_lines = size >= 16 and size * len(vectors) % CACHE_LINE == 0
    if store.flags or not (is_lines and roots_of(address_of(store)) <= packets.setting.streamed):
        emit(1, "")
        return
    misalignment = builder.binary("and", builder.cast("ptrtoint", start, I64), CACHE_LINE - 1)
    streaming = partial(emit, min(size, CACHE_LINE), packets.setting.non_temporal)
    packets.choose(builder.compare("eq", misalignment, 0), streaming, partial(emit, 1, ""))


def _would_lose_volatile(packets: Packets, access: Instruction, mask: Mask) -> bool:
    """LLVM has no volatile gathers or masked accesses. That matters where other threads can see."""
    address = address_of(access)
    if "volatile" not in access.flags or space_of(address) in (types.PRIVATE, types.LOCAL):
        return False
    stride = packets.shapes[address].lane
    is_run = _step(accessed_type(access), stride) == 1 and keeps_stride(packets, address, mask)
    return stride != 0 and not (is_run and mask == packets.full)


def _step(type: Type, stride: int | None) -> int | None:
    """Return a stride in elements, if it is one that a plain vector access can serve."""
    is_padded = type.bits != 8 * type.size
    if stride is None or is_padded or stride not in (0, type.size, -type.size):
        return None
    return stride // type.size


def _load_scalar(packets: Packets, load: Instruction, packet: int, mask: Mask) -> Value:
    (address,), shape = load.operands, packets.shapes[load.operands[0]]
    start = first_address(packets, address, packet, mask) if mask == packets.full else None
    start = start or packets.scalar(address, packet)
    if not shape.is_uniform and mask != packets.full:
        is_active = packets.any([packets.sharing(mask, shape, packet)])
        start = packets.builder.select(is_active, start, harmless_address(packets, address.type))
    return packets.builder.insert(load.copy([start]))


def _store_scalar(packets: Packets, store: Instruction, packet: int, lanes: Value) -> None:
    """Of lanes that share an address the last wins, as among the iterations of a `simd` loop."""
    builder, (value, address) = packets.builder, store.operands

    def emit(lane: Value) -> None:
        if packets.shapes[value].lane == 0:
            scalar = packets.scalar(value, packet)
        else:
            scalar = builder.extract(packets.vector(value, packet), lane)
        builder.insert(store.copy([scalar, packets.scalar(address, packet)]))

    if lanes is packets.all_lanes:
        emit(constant(I32, packets.lanes - 1))
    else:
        with builder.when(packets.any([lanes])), packets.scope():
            emit(last_lane(packets, lanes))


def _reversed(packets: Packets, vector: Value) -> Value:
    if vector is packets.all_lanes:
        return vector
    return packets.builder.shuffle(vector, None, range(packets.lanes - 1, -1, -1))


def _load_run(packets: Packets, load: Instruction, start: Value, step: int, lanes: Value) -> Value:
    type, builder = packets.wide(load.type), packets.builder
    if step == 0:
        start = builder.select(packets.any([lanes]), start, harmless_address(packets, start.type))
        return packets.splat(builder.insert(load.copy([start])))
    if step < 0:
        start = packets.shifted(start, (1 - packets.lanes) * load.type.size)
    result = load_vector(packets, type, start, lanes if step > 0 else _reversed(packets, lanes))
    if isinstance(result, Instruction) and result.opcode == "load":
        result.flags = load.flags
    return result if step > 0 else _reversed(packets, result)


def _store_run(packets: Packets, vector: Value, start: Value, step: int, lanes: Value) -> Value:
    if step < 0:
        start = packets.shifted(start, (1 - packets.lanes) * vector.type.scalar.size)
        vector, lanes = _reversed(packets, vector), _reversed(packets, lanes)
    return store_vector(packets, vector, start, lanes)
