"""Finishes a divergent loop in scalar code, once too few lanes are left to pay for its gathers."""

from ..ir import TRUE, Block, Instruction, Loop, Value
from ..ir.clone import clone_blocks
from ..ir.ssa import places_of_use
from ..ir.types import I32
from ..passes.pointers import accessed_type, address_of
from ..primitives import PREFIX, RECIPROCAL_ESTIMATE, RSQRT_ESTIMATE
from ..variant import Tier
from .analysis import Analysis
from .inductions import accesses_in
from .lanes import LaneArray, fetcher, loop_over
from .packets import Packets

_SCALAR_RATE = 3  # Instructions in a cycle,
_VECTOR_RATE = 2
_SHORTEST_TRIP = 3  # and cycles.
_LONGEST_LOOP = 150


def straggler_count(packets: Packets, loop: Loop) -> int:
    """Return how many lanes are better finished one by one than by a further vector trip."""
    estimates = (RECIPROCAL_ESTIMATE.name, RSQRT_ESTIMATE.name)
    callees = {each.callee for block in loop.blocks for each in block}
    if (
        packets.setting.variant.tier is not Tier.BEST
        or packets.tile.packets[1:]
        or any(callee.startswith(PREFIX) and callee not in estimates for callee in callees)
    ):
        return 0
    return min(break_even_lanes(packets.shapes, loop), packets.lanes * 3 // 4)


def break_even_lanes(analysis: Analysis, loop: Loop) -> int:
    """Return how many scalar trips cost as much as a vector one, for a short loop that gathers."""
    size = sum(each.opcode != "phi" for block in loop.blocks for each in block)
    gathers = sum(
        analysis[address_of(access)].guess not in (0, accessed_type(access).size)
        for access in accesses_in(loop)
    )
    is_innermost = all(analysis.flow.loop_of[block] is loop for block in loop.blocks)
    if not gathers or not is_innermost or size > _LONGEST_LOOP:
        return 0
    vector_trip = gathers * analysis.lanes * 3 // 4 + size / _VECTOR_RATE
    return int(vector_trip / max(size / _SCALAR_RATE, _SHORTEST_TRIP))


def has_more_than(packets: Packets, lanes: Value, count: int) -> Value:
    """Return whether more than `count` lanes are active."""
    builder = packets.builder
    population = builder.intrinsic("ctpop", builder.resize(packets.bits(lanes), I32))
    return builder.compare("ugt", population, count)


def finish_by_lanes(
    packets: Packets, loop: Loop, lanes: Value, exits: dict[Block, list[Value]]
) -> dict[Block, list[Value]]:
    """Run the loop's remaining trips for each of `lanes`, from where the header's phis stand.

    `exits` has, for each exit, the lanes that took it and then its phis' values so far. Return
    the same, with these lanes added.
    """
    builder = packets.builder
    inputs = {
        operand: None
        for block in (*loop.blocks, *exits)
        for user in (block if block in loop.blocks else block.phis)
        for operand in user.operands
        if isinstance(operand, Instruction)
        and operand.block not in loop.blocks
        and any(place in loop.blocks for place in places_of_use(user, operand))
    }
    fetches = {value: fetcher(packets, value, 0) for value in (*inputs, *loop.header.phis)}
    arrays = {
        block: [LaneArray.holding(packets, v) for v in values] for block, values in exits.items()
    }

    def run(lane: Value) -> None:
        values: dict[Value, Value] = {value: fetches[value](lane) for value in inputs}
        starts = [fetches[phi](lane) for phi in loop.header.phis]
        copies = clone_blocks(loop.blocks, builder.function, values)
        latches = {copies[latch] for latch in loop.latches}
        for phi, start in zip(copies[loop.header].phis, starts, strict=True):
            phi.set_incoming(
                [(start, builder.block), *(p for p in phi.incoming() if p[1] in latches)]
            )
        builder.jump(copies[loop.header])
        done = builder.function.add_block("straggler_done")
        for source, target in loop.exit_edges():
            builder.block = builder.function.add_block("straggler_exit")
            branch = copies[source].terminator
            branch.targets[branch.targets.index(target)] = builder.block
            results = [phi.value_from(source) for phi in target.phis]
            for array, result in zip(arrays[target], (TRUE, *results), strict=True):
                array.put(lane, values.get(result, result))
            builder.jump(done)
        builder.block = done

    loop_over(packets, lanes, run)
    return {block: [array.collect() for array in each] for block, each in arrays.items()}
