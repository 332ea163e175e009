"""Estimates which tile runs a function fastest."""

from collections import Counter
from collections.abc import Hashable, Iterator

from ..ir import Block, Instruction, Loop, Value, types
from ..ir.types import I1, VOID
from ..passes.pointers import ACCESSES, accessed_type, address_of, roots_of
from ..target import Target
from .addresses import linear_form, row_step
from .analysis import Analysis
from .bundles import is_scattered
from .inductions import walks_forward
from .latency import packets_to_hide_latency, registers_for
from .peel import repeat_test
from .prefetch import CACHE_LINE
from .setting import Setting
from .shapes import Shape
from .tile import MAX_PACKETS, PACKET, Tile

_SIZE_BUDGET = 2500
"""How many vector instructions several packets may come to; users wait for each."""

_QUICK_BUDGET = 250

_TRIPS = 16
"""How often a loop is taken to run."""

_GATHER = 12  # Instructions.
_SCATTERED = 8  # Contiguous accesses.
_LONGEST_RECORD = 16  # Fields.

_Kind = tuple[bool, bool]
"""Whether a value differs by column, and by row."""


def choose_tile(analysis: Analysis, setting: Setting, width: int, height: int) -> Tile:
    """Return the best tile within the given extents. The analysis must have rows and columns."""
    target, (size, work) = setting.target, _census(analysis)
    pressures = list(_pressures(analysis, target))
    # Spilling registers costs less than idling, or than reading lines only to overwrite them.
    line = _columns_in_a_line(analysis, setting)
    wanted = max(packets_to_hide_latency(analysis, target), line)
    most = _most_packets(analysis, wanted)
    parts_by_row = any(
        analysis[block.terminator.operands[0]][:2] == (0, 0)
        for block in analysis.divergent_branches
    )
    counts = [n for n in (1, 2, 4, 8, 16) if n <= most]
    candidates = [
        Tile(analysis.lanes, columns, rows)
        for columns in counts
        for rows in (counts[:1] if parts_by_row else counts)
        if columns * rows <= most
        and _suits(columns * analysis.lanes, width)
        and _suits(rows, height)
    ]
    least_columns = min(line, max((tile.columns for tile in candidates), default=1))

    def fits(tile: Tile) -> bool:
        has_registers = all(_total(live, tile) <= target.registers for live in pressures)
        return (
            _total(size, tile) <= _SIZE_BUDGET
            and tile.columns >= least_columns
            and (has_registers or len(tile.packets) <= wanted)
        )

    row_savings = _row_savings(analysis)

    def cost(tile: Tile) -> float:
        # Each trip of a loop, and each tile, has a fixed cost that more packets spread.
        per_packet = (_total(work, tile) + 0.1 * work.total()) / len(tile.packets)
        per_packet += row_savings / tile.rows
        return per_packet * (1 + 0.01 * tile.rows + 0.002 * tile.columns)

    return min(filter(fits, candidates), key=cost, default=Tile(analysis.lanes))


def quick_columns(analysis: Analysis, target: Target) -> int:
    """Return several packets only where they cost little to compile, and one would mostly wait."""
    loops = analysis.flow.loops
    has_sums = any(
        isinstance(phi.type, types.FloatType) for loop in loops for phi in loop.header.phis
    )
    if not has_sums or analysis.gathers:
        return 1
    columns, size = packets_to_hide_latency(analysis, target), len(analysis.function.instructions())
    while columns > 1 and columns * size > _QUICK_BUDGET:
        columns //= 2
    return columns


def _columns_in_a_line(analysis: Analysis, setting: Setting) -> int:
    """Return how many columns it takes for stores to go around the cache, if any could."""
    strides = [
        stride * analysis.lanes
        for store in analysis.function.find("store")
        if (stride := analysis[address_of(store)].lane) == accessed_type(store).size
        and roots_of(address_of(store)) <= setting.streamed
    ]
    return max(CACHE_LINE // max(strides, default=CACHE_LINE), 1)


def access_cost(analysis: Analysis) -> int:
    """Return the weighted cost of a function's memory accesses.

    The fields of a short record, such as those of a `vload4`, share the cost of its stride.
    """
    records: dict[Hashable, list[Instruction]] = {}
    for block in analysis.flow.order:
        for access in (each for each in block if each.opcode in ACCESSES):
            address, size = address_of(access), max(accessed_type(access).size, 1)
            is_short = size < abs(stride := analysis[address].guess or 0) <= _LONGEST_RECORD * size
            if is_short and not access.ordering:
                terms, offset = linear_form(address, modular=True)
                records.setdefault((block, access.opcode, terms, offset // stride), []).append(
                    access
                )
            else:
                records[access] = [access]
    return sum(
        _weight(analysis, first.block) * (_cost_of_access(analysis, first) + len(others))
        for first, *others in records.values()
    )


def is_narrow(analysis: Analysis) -> bool:
    """Tell whether the work is mostly on bytes and shorts, which leave vectors half empty."""
    work: Counter[bool] = Counter()
    for instruction in analysis.function.instructions():
        if isinstance(instruction.type.scalar, types.FloatType):
            return False
        if analysis[instruction].guess is None and instruction.type.bits > 1:
            work[instruction.type.scalar.bits <= 16] += instruction.type.lanes
    return work[True] > 2 * work[False]


def _cost_of_access(analysis: Analysis, access: Instruction) -> int:
    stride, size = analysis[address_of(access)].guess, max(accessed_type(access).size, 1)
    return _SCATTERED if stride is None else min(max(abs(stride) // size, 1), _SCATTERED)


def _row_savings(analysis: Analysis) -> int:
    """Return the work that more rows would share, beyond that which no row depends on.

    Scattered accesses that are contiguous down the rows become transpositions, and a stencil's
    loads from neighbouring rows coincide.
    """
    savings = 0
    lines: dict[tuple[Block, frozenset[Value]], Counter[Hashable]] = {}
    for access in analysis.function.find("load", "store"):
        address, size = address_of(access), accessed_type(access).size
        if is_scattered(analysis, access) and row_step(analysis, address, True) == size:
            savings += _weight(analysis, access.block) * _GATHER
        elif access.opcode == "load" and analysis[address].lane and analysis[address].row != 0:
            terms, displacement = linear_form(address, modular=True)
            line = terms, round(displacement / (4 * analysis.lanes * size))
            lines.setdefault((access.block, frozenset(roots_of(address))), Counter())[line] += 1
    for (block, _), loads in lines.items():
        savings += _weight(analysis, block) * (loads.total() - max(loads.values()))
    return savings


def _suits(span: int, extent: int) -> bool:
    """Tell whether tiles of this span leave little of an extent over."""
    return extent % span <= extent // 8


def _weight(analysis: Analysis, block: Block) -> int:
    return int(_TRIPS ** min(analysis.flow.depth(block), 3))


def _kind(shape: Shape) -> _Kind:
    return shape.column != 0, shape.row != 0


def _total(amounts: Counter[_Kind], tile: Tile) -> int:
    return sum(
        amount * (tile.columns if by_column else 1) * (tile.rows if by_row else 1)
        for (by_column, by_row), amount in amounts.items()
    )


def _census(analysis: Analysis) -> tuple[Counter[_Kind], Counter[_Kind]]:
    """Count the instructions by kind: plainly, and weighted by how often they run."""
    size: Counter[_Kind] = Counter()
    work: Counter[_Kind] = Counter()
    for block in analysis.flow.order:
        for instruction in block:
            is_store = instruction.opcode == "store"
            shape = analysis[address_of(instruction) if is_store else instruction]
            if instruction.opcode in ACCESSES:
                is_plain = _cost_of_access(analysis, instruction) == 1 and not instruction.ordering
                size[_kind(shape)] += 2 if is_plain else _GATHER
            elif shape.lane is not None:
                continue
            size[_kind(shape)] += 1
            work[_kind(shape)] += _weight(analysis, block) * (instruction.opcode != "phi")
    return size, work


def _most_packets(analysis: Analysis, wanted: int) -> int:
    """More packets hide more latency, but a divergent loop runs until the last of them is done."""
    scattered = [
        (access, analysis.flow.loop_of.get(access.block))
        for access in analysis.function.find("load", "store")
        if _cost_of_access(analysis, access) == _SCATTERED
    ]
    # A walk is a stream for each item, and idle packets gather as slowly as busy ones.
    if walks := [loop for access, loop in scattered if loop and walks_forward(access, loop)]:
        return 1 if any(loop in analysis.divergent_loops for loop in walks) else wanted
    if any(access.block in analysis.masked for access, _ in scattered):
        return wanted
    if uneven := [loop for loop in analysis.divergent_loops if not repeat_test(analysis, loop)]:
        return max(min(map(_most_packets_in, uneven)), wanted)
    if analysis.divergent_loops:
        return 8 if len(analysis.divergent_branches) == len(analysis.divergent_loops) else 2
    has_private_arrays = bool(analysis.function.calls(PACKET.name))  # They must share the cache.
    if has_private_arrays or any(map(analysis.flow.depth, analysis.divergent_branches)):
        return 2
    return 4 if analysis.divergent_branches else MAX_PACKETS


def _most_packets_in(loop: Loop) -> int:
    size = sum(1 for block in loop.blocks for _ in block)
    return 4 if size < 40 else 2 if size < 200 else 1


def _pressures(analysis: Analysis, target: Target) -> Iterator[Counter[_Kind]]:
    """Yield the registers in use at the fullest points of the most deeply nested blocks."""
    flow = analysis.flow
    deepest = max(map(flow.depth, flow.order))

    def registers(value: Value) -> int:
        if not isinstance(value, Instruction) or analysis[value].lane is not None:
            return 0
        if value.type is I1 or value.type is VOID:
            return 0 if target.has_masks else 1
        return registers_for(analysis, target, value)

    for block in flow.order:
        if flow.depth(block) < deepest:
            continue
        live: set[Value] = {
            each
            for each in block
            if any(u.block is not block or u.opcode == "phi" for u in each.users)
        }
        if (loop := flow.loop_of.get(block)) and loop.header is not block:
            live.update(loop.header.phis)
        load: Counter[_Kind] = Counter()
        for value in live:
            load[_kind(analysis[value])] += registers(value)
        if loop and loop in analysis.divergent_loops and not repeat_test(analysis, loop):
            # What has left is kept, and so are two masks.
            collected = sum(registers(phi) for each in loop.exits() for phi in each.phis)
            load[True, True] += collected + (0 if target.has_masks else 2)
        peak = load.copy()
        for instruction in reversed(list(block)[len(block.phis) :]):
            if instruction in live:
                live.remove(instruction)
                load[_kind(analysis[instruction])] -= registers(instruction)
            for operand in instruction.operands:
                # What comes from before the block can be read from the stack at no cost.
                is_near = isinstance(operand, Instruction) and operand.block is block
                if is_near and operand not in live:
                    live.add(operand)
                    load[_kind(analysis[operand])] += registers(operand)
            peak |= load
        yield peak
