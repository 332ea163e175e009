"""Fetches memory ahead of need, in launches whose buffers do not fit the cache."""

from collections.abc import Hashable

from ..ir import Builder, Function, Instruction, Loop, Value, constant, types
from ..ir.nodes import BINARY, CASTS, DIVISIONS
from ..ir.types import I32, VOID
from ..passes.pointers import accessed_type, address_of, roots_of, space_of
from ..passes.unroll import trip_count
from ..primitives import GROUP_ID
from .addresses import linear_form
from .analysis import Analysis
from .inductions import accesses_in, advance_of, step_of, walks_forward
from .packets import Mask, Packets
from .peel import repeat_test

PREFETCH = "llvm.prefetch"
CACHE_LINE = 64

_TRIPS_AHEAD = 8
_ITEMS_AHEAD = 64
_BYTES_AHEAD = 1024
_MOST_STREAMS = 24
_BUSY_STREAMS = 12  # Of one buffer.
_MOVABLE = (BINARY - DIVISIONS) | CASTS | {"getelementptr"}


def insert_prefetches(analysis: Analysis, groups_ahead: int, streamed: frozenset[Value]) -> bool:
    """Before each contiguous access to global memory, prefetch what a later one will touch.

    In a loop that leaps through memory, which the hardware cannot follow, that is a later trip's,
    or a later tile's if the loop is short. Outside loops it is a later group's. Buffers in
    `streamed` are written around the cache.
    """
    function, count = analysis.function, 0
    for accesses in _streams(analysis, streamed):
        # So many independent loads keep the memory busy by themselves.
        is_busy = sum(each.block not in analysis.flow.loop_of for each in accesses) > _BUSY_STREAMS
        for access in () if is_busy else accesses:
            if count >= _MOST_STREAMS:
                break
            builder, address = Builder.before(function, access), address_of(access)
            if _leaps_briefly(analysis, access):
                ahead = builder.offset(address, _ITEMS_AHEAD * (analysis[address].lane or 0))
            else:
                ahead = _moved(
                    builder, address, _later(builder, analysis, access, groups_ahead), 12
                )
            if ahead is not address:
                count += 1
                _prefetch(builder, ahead)
    return count > 0


def _streams(analysis: Analysis, streamed: frozenset[Value]) -> list[list[Instruction]]:
    """Return, for each buffer, the first access of each contiguous stream."""
    buffers: dict[frozenset[Value], dict[Hashable, Instruction]] = {}
    for access in analysis.function.find("load", "store"):
        address, size = address_of(access), accessed_type(access).size
        stride = analysis[address].lane
        if space_of(address) != types.GLOBAL or not stride or not size <= stride <= CACHE_LINE:
            continue
        if not (roots := frozenset(roots_of(address))) <= streamed:
            terms, displacement = linear_form(address, modular=True)
            stream = terms, round(displacement / (CACHE_LINE + stride))
            buffers.setdefault(roots, {}).setdefault(stream, access)
    return [list(streams.values()) for streams in buffers.values()]


def prefetch_walks(function: Function, loop: Loop) -> bool:
    """Before an item's walk through global memory, prefetch where later items will walk.

    Their stretches mostly follow each other, as a sparse matrix's rows do. But each walk ends in a
    mispredicted branch, which keeps the processor from reading far ahead.
    """
    phis = loop.header.phis
    entries = {block for phi in phis for block in phi.targets if block not in loop.blocks}
    if len(entries) != 1:
        return False
    builder, changed = Builder.before(function, entries.pop().terminator), False
    starts: dict[Value, Value] = {phi: phi.value_from(builder.block) for phi in phis}

    def at_start(value: Value) -> Value:
        if value not in starts and isinstance(value, Instruction) and value.block in loop.blocks:
            twin = value.copy([at_start(operand) for operand in value.operands])
            twin.flags, starts[value] = "", builder.insert(twin)
        return starts.get(value, value)

    for access in accesses_in(loop):
        if space_of(address_of(access)) == types.GLOBAL and walks_forward(access, loop):
            for distance in (_BYTES_AHEAD, _BYTES_AHEAD + CACHE_LINE):
                _prefetch(builder, builder.offset(at_start(address_of(access)), distance))
            changed = True
    return changed


def _prefetch(builder: Builder, address: Value) -> None:
    hints = 0, 2, 1  # For reading, into the second-level cache, as data.
    builder.call(PREFETCH, VOID, address, *(constant(I32, hint) for hint in hints))


def _leaps(access: Instruction, loop: Loop) -> bool:
    advance = advance_of(address_of(access), loop)
    return advance is None or abs(advance) > 4 * CACHE_LINE


def _leaps_briefly(analysis: Analysis, access: Instruction) -> bool:
    """Tell whether the trips ahead would often lie past the end, where prefetching is slow."""
    loop = analysis.flow.loop_of.get(access.block)
    if not loop or not _leaps(access, loop):
        return False
    is_ragged = loop in analysis.divergent_loops and not repeat_test(analysis, loop)
    return is_ragged or 0 < trip_count(loop) <= 4 * _TRIPS_AHEAD


def _later(
    builder: Builder, analysis: Analysis, access: Instruction, groups_ahead: int
) -> dict[Value, Value]:
    """Return the later values of the counters that an access moves with."""
    loop = analysis.flow.loop_of.get(access.block)
    if loop is None:
        ids = analysis.function.calls(GROUP_ID[0].name) if groups_ahead else []
        return {id: Builder.after(builder.function, id).add(id, groups_ahead) for id in ids}
    later: dict[Value, Value] = {}
    if _leaps(access, loop):
        for phi in loop.header.phis:
            if step := step_of(phi, loop):
                leap = builder.mul(step[0], step[1] * _TRIPS_AHEAD)
                add = builder.offset if isinstance(phi.type, types.PointerType) else builder.add
                later[phi] = add(phi, leap)
    return later


def _moved(builder: Builder, value: Value, later: dict[Value, Value], depth: int) -> Value:
    """Recompute a value from the later counters; return it as it is if it uses none."""
    if value not in later and depth and isinstance(value, Instruction) and value.opcode in _MOVABLE:
        operands = [_moved(builder, operand, later, depth - 1) for operand in value.operands]
        later[value] = value
        if operands != value.operands:
            later[value] = twin = builder.insert(value.copy(operands))
            twin.flags = ""
    return later.get(value, value)


def widen_prefetch(packets: Packets, call: Instruction, mask: Mask) -> None:
    """Prefetch each cache line that a tile's addresses cover. Scattered addresses are ignored."""
    address, *hints = call.operands
    shape, lines = packets.shapes[address], set()
    for packet in packets.distinct(shape) if shape.lane is not None else ():
        source, offset = packets.source(shape, packet, modular=True)
        span = min(max((shape.lane or 0) * packets.lanes, 1), packets.lanes * CACHE_LINE)
        for start in range(offset, offset + span, CACHE_LINE):
            if (source, start // CACHE_LINE) not in lines:
                lines.add((source, start // CACHE_LINE))
                place = packets.shifted(packets.scalar(address, source), start)
                packets.builder.call(PREFETCH, VOID, place, *hints)
