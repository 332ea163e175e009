"""Asks LLVM to unroll the loops that keep private arrays out of registers."""

from ..ir import Block, Flow, Function, Instruction, Loop, Module, Value, as_integer, types
from .pointers import ACCESSES, address_of, roots_of, space_of

BUDGET = 6000
"""How many instructions this may add to a kernel."""

_LARGEST_ARRAY = 512
_FEW_TRIPS = 5


def request_unrolling(module: Module, kernel: Function) -> bool:
    """Mark for full unrolling the counted loops that index small private arrays.

    LLVM's own threshold knows nothing of the prize: an array that becomes plain values. So an
    array's loops are unrolled all together or not at all.
    """
    flow = Flow(kernel)
    trips = {loop: trip_count(loop) for loop in flow.loops}
    chosen: dict[Loop, None] = {}
    for array, accesses in _variable_accesses(kernel).items():
        loops = _indexing_loops(accesses, flow)
        if array.element.size <= _LARGEST_ARRAY and loops and all(map(trips.get, loops)):
            together = chosen | loops
            if _growth(together, trips, flow) <= BUDGET:
                chosen = together
    for loop in chosen:
        loop.latches[0].terminator.metadata = module.loop_hint("unroll.full")
    return bool(chosen)


def keep_block_loops_rolled(module: Module, kernel: Function) -> bool:
    """Forbid unrolling a long loop whose every trip goes through a private array.

    That is the heart of a register-blocked kernel. A CPU has too few registers for the block, and
    can take it in parts only while the loop is one (`cpu/fission.py`).
    """
    arrays = _variable_accesses(kernel)
    if not arrays:
        return False
    flow = Flow(kernel)
    indexing = {n for accesses in arrays.values() for n in _indexing_loops(accesses, flow)}
    around = {loop.parent for loop in indexing} - indexing
    chosen = [
        loop for loop in flow.loops if loop in around and _is_long(loop) and _only_reads(loop)
    ]
    for loop in chosen:
        loop.latches[0].terminator.metadata = module.loop_hint("unroll.disable")
    return bool(chosen)


def _is_long(loop: Loop) -> bool:
    return trip_count(loop, tested_in=loop.header) > _FEW_TRIPS


def _only_reads(loop: Loop) -> bool:
    """Tell whether a loop reads memory that items share, and writes none."""
    accesses = (each for block in loop.blocks for each in block if each.opcode in ACCESSES)
    shared = [each for each in accesses if space_of(address_of(each)) != types.PRIVATE]
    return bool(shared) and all(each.opcode == "load" for each in shared)


def forget_unroll_pragmas(kernel: Function) -> bool:
    """Leave it to LLVM's own threshold which loops to unroll. A pragma can mean seconds of work."""
    latches = [
        block.terminator for block in kernel.blocks if "!llvm.loop" in block.terminator.metadata
    ]
    for latch in latches:
        latch.metadata = ""
    return bool(latches)


def _variable_accesses(kernel: Function) -> dict[Instruction, list[Instruction]]:
    accesses: dict[Instruction, list[Instruction]] = {each: [] for each in kernel.find("alloca")}
    if accesses:
        for instruction in kernel.instructions():
            if instruction.opcode in ACCESSES:
                for root in roots_of(address_of(instruction)):
                    if isinstance(root, Instruction) and root in accesses:
                        accesses[root].append(instruction)
    return accesses


def _indexing_loops(accesses: list[Instruction], flow: Flow) -> dict[Loop, None]:
    """Return the loops whose counters the addresses depend on; none if they depend on more."""
    loops: dict[Loop, None] = {}
    seen: set[Value] = set()
    pending = [address_of(access) for access in accesses]
    while pending:
        value = pending.pop()
        if value in seen or as_integer(value) is not None:
            continue
        seen.add(value)
        if not isinstance(value, Instruction) or value.opcode == "load":
            return {}
        if value.opcode == "call" and not value.callee.startswith("llvm."):
            return {}
        if value.opcode == "phi":
            loop = flow.loop_of.get(value.block)
            if not loop or loop.header is not value.block:
                return {}
            loops[loop] = None
        pending += value.operands
    return loops


def trip_count(loop: Loop, tested_in: Block | None = None) -> int:
    """Return about how often a loop with constant bounds runs; 0 for any other loop."""
    latch = loop.latches[0].terminator
    test = next(iter((tested_in or latch.block).terminator.operands), None)
    if len(loop.latches) > 1 or not isinstance(test, Instruction) or test.opcode != "icmp":
        return 0
    tested, end = test.operands[0], as_integer(test.operands[1])
    for counter in loop.header.phis:
        following = counter.value_from(latch.block)
        starts = [as_integer(value) for value in counter.operands if value is not following]
        if tested in (counter, following) and isinstance(following, Instruction):
            is_stepped = following.opcode == "add" and following.operands[0] is counter
            step = as_integer(following.operands[1]) if is_stepped else None
            if step and end is not None and starts and starts[0] is not None:
                return abs((end - starts[0]) // step) + 1
    return 0


def _growth(loops: dict[Loop, None], trips: dict[Loop, int], flow: Flow) -> int:
    growth = 0
    for block in {block for loop in loops for block in loop.blocks}:
        copies = 1
        for loop in flow.loops_around(block):
            copies *= trips[loop] if loop in loops else 1
        growth += copies * sum(1 for _ in block)
    return growth
