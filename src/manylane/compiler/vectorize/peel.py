"""Runs the trips of a divergent loop that every item takes without masks."""

from ..ir import Builder, Instruction, Loop, Value, types
from ..ir.clone import clone_blocks
from .analysis import Analysis
from .assumptions import SHORT_STEP, Assumption
from .predict import as_assumption
from .tile import Tile, first_of

_LONGEST_LOOP = 120


def peel_common_trips(analysis: Analysis, tile: Tile) -> bool:
    """Put a uniform copy in front of each loop whose only exit tests an affine counter.

    Before:  do body while (i < n)
    After:   do body while (i < n in all the tile);  if (i < n) do body while (i < n)

    Loops such as `for (i = id; i < n; i += size)` spend nearly all their trips in the copy.
    """
    chosen = [(loop, test) for loop in analysis.flow.loops if (test := repeat_test(analysis, loop))]
    for loop, test in chosen:
        _peel(analysis, loop, test, tile)
    return bool(chosen)


def repeat_test(analysis: Analysis, loop: Loop) -> Assumption | None:
    """Return what must hold for an item to go round again, if the loop can be peeled."""
    flow, (latch, *other_latches) = analysis.flow, loop.latches
    if (
        other_latches
        or latch not in analysis.divergent_branches
        or [source for source, _ in loop.exit_edges()] != [latch]
        or len(flow.predecessors[loop.header]) != 2
        or flow.dominator[loop.header] in analysis.masked
        or any(flow.loop_of[block] is not loop for block in loop.blocks)
        or sum(1 for block in loop.blocks for _ in block) > _LONGEST_LOOP
    ):
        return None
    condition = latch.terminator.operands[0]
    if not isinstance(condition, Instruction) or condition.opcode != "icmp":
        return None
    repeats_if = latch.successors[0] is loop.header
    for test in (as_assumption(condition, repeats_if, mirrored) for mirrored in (False, True)):
        shape = analysis[test.value]
        is_exact = shape.is_affine and None not in shape[:3] and not shape.wraps
        is_short = (
            all(abs(step or 0) < SHORT_STEP for step in shape[:3]) and test.value.type.bits >= 32
        )
        is_number = isinstance(test.value.type, types.IntType) and test.predicate != "eq"
        if is_exact and is_short and is_number and analysis[test.bound].is_uniform:
            return test
    return None


def _peel(analysis: Analysis, loop: Loop, test: Assumption, tile: Tile) -> None:
    function, header, (latch,), (exit,) = analysis.function, loop.header, loop.latches, loop.exits()
    (entry,) = (block for block in analysis.flow.predecessors[header] if block is not latch)
    values: dict[Value, Value] = {}
    copies = clone_blocks(loop.blocks, function, values)
    entry.successors[entry.successors.index(header)] = copies[header]

    def copied(value: Value) -> Value:
        return values.get(value, value)

    # The copy's old branch now comes after it, and enters the original loop or leaves.
    branch, parting = copies[latch].terminator, function.add_block("parting")
    branch.detach()
    branch.targets, branch.metadata = latch.successors[:], ""
    parting.insert(branch)
    builder = Builder(function, copies[latch])
    first, shape = first_of(builder, copied(test.value)), analysis[test.value]
    builder.branch(
        test.holds(builder, shape, tile, first, copied(test.bound)), copies[header], parting
    )
    for phi in header.phis:
        carried = phi.value_from(latch)
        phi.set_incoming([(copied(carried), parting), (carried, latch)])
    for phi in exit.phis:
        phi.add_incoming(copied(phi.value_from(latch)), parting)
