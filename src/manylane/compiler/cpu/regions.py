"""Cuts a kernel at its barriers into regions, each of which all items run before the next."""

from dataclasses import dataclass, field

from .. import primitives
from ..ir import Block, Builder, Flow, Function, Instruction, Parameter, Value, constant
from ..ir.clone import clone_blocks
from ..ir.flow import reverse_postorder
from ..ir.ssa import Variable, close_loops
from ..ir.types import I8, I32, PTR, VOID
from ..passes.cleanup import merge_blocks, prune_branches, remove_dead_code, split_before
from ..passes.pointers import address_of, roots_of
from .context import Context, GroupVariable, Keeping
from .geometry import Geometry
from .storage import Area, Storage

FINISHED = 0
"""The number of the region that follows the last. Nothing leads back to the first, number 0."""

NEXT_REGION = Parameter(PTR, "next_region")
"""Where a region with several successors stores the number of the one that it has reached."""

_MOST_OVERLAPPING = 6


@dataclass
class Region:
    """One item's code from a barrier, or the start, to the next. It uses the kernel's values."""

    function: Function
    successors: list[int] = field(default_factory=lambda: [FINISHED])
    assigned: list[GroupVariable] = field(default_factory=list)
    barrier: str = ""  # The location of the one that it follows, and what crosses that.
    kept: dict[Instruction, Keeping] = field(default_factory=dict)


def limit_overlap(function: Function) -> bool:
    """Add barriers where many regions would each hold a copy of all that follows.

    A region runs on through every barrier that a branch may skip, so a row of such loops would
    take quadratic time. A barrier changes nothing where every item passes exactly once.
    """
    if len(function.calls(primitives.BARRIER.name)) < _MOST_OVERLAPPING:
        return False
    flow, changed = Flow(function), False
    ends = [block for block in flow.order if not block.successors]
    regions: dict[Block, set[Block]] = {}  # Those that reach each block's end, by their starts.
    for block in flow.order:
        regions[block] = set().union(*(regions.get(each, ()) for each in flow.predecessors[block]))
        is_passed_once = block not in flow.loop_of and all(flow.dominates(block, e) for e in ends)
        if len(regions[block]) > _MOST_OVERLAPPING and ends and is_passed_once:
            first = next(each for each in block if each.opcode != "phi")
            primitives.BARRIER(Builder.before(function, first))
            changed = True
        if block is function.entry or any(each.callee == primitives.BARRIER.name for each in block):
            regions[block] = {block}
    return changed


def split_at_barriers(
    function: Function, geometry: Geometry, storage: Storage
) -> tuple[list[Region], list[GroupVariable]]:
    """Return the regions, and the variables that they share. The function is used up."""
    numbers: dict[Block, int] = {}
    locations: dict[Block, str] = {}
    for barrier in reversed(function.calls(primitives.BARRIER.name)):
        block = barrier.block
        continuation = split_before(function, barrier)
        barrier.erase()
        Builder(function, block).jump(continuation)
        numbers[continuation], locations[continuation] = 0, barrier.location
    if not numbers:
        return [Region(function)], []
    flow = Flow(function)
    close_loops(function, flow)
    numbers = {block: n for n, block in enumerate(sorted(numbers, key=flow.rank.__getitem__), 1)}
    cutter = _Cutter(function, numbers, geometry, storage, flow)
    regions = [cutter.region_from(block) for block in (function.entry, *numbers)]
    for region, block in zip(regions[1:], numbers, strict=True):
        region.barrier = locations[block]
        region.kept = {each: cutter.context.keeping(each) for each in cutter.context.live[block]}
    return regions, list(cutter.context.variables.values())


class _Cutter:
    def __init__(
        self,
        kernel: Function,
        numbers: dict[Block, int],
        geometry: Geometry,
        storage: Storage,
        flow: Flow,
    ) -> None:
        self.kernel, self.numbers, self.geometry, self.storage = kernel, numbers, geometry, storage
        self.context = Context(kernel, flow, numbers, geometry, storage)
        may_leave = self.context.items_may_leave
        self.alive = storage.reserve(Area.CONTEXT, 1, 1, per_item=True) if may_leave else None

    def region_from(self, start: Block) -> Region:
        blocks = reverse_postorder(
            start, lambda block: [each for each in block.successors if each not in self.numbers]
        )
        function = Function(f"region.{self.numbers.get(start, 0)}", VOID, self.kernel.parameters)
        builder = Builder(function)
        if self.alive and start in self.numbers:
            self._return_if_gone(builder)
        restored: dict[Value, Value] = {}
        live = self.context.live.get(start, [])
        for value in live:
            restored[value] = self.context.restore(builder, value, restored)
        values = dict(restored)
        copies = clone_blocks(blocks, function, values)
        builder.jump(copies[start])
        region = self._close(function, copies, values)
        redefined = {values[each]: restored[each] for each in live if each.block in copies}
        _merge_definitions(function, builder.block, redefined)
        prune_branches(function)
        merge_blocks(function)
        _drop_idle_saves(function, self.storage)
        remove_dead_code(function)
        _sink_loads(function, self.storage)
        return region

    def _close(
        self, function: Function, copies: dict[Block, Block], values: dict[Value, Value]
    ) -> Region:
        """End the region wherever it meets a barrier or returns."""
        ends = {
            block: block.successors[0] if block.successors else None
            for block in copies
            if not block.successors or block.successors[0] in self.numbers
        }
        successors = [FINISHED if end is None else self.numbers[end] for end in ends.values()]
        region = Region(function, sorted(set(successors)) or [FINISHED])
        for (block, continuation), number in zip(ends.items(), successors, strict=True):
            copies[block].terminator.erase()
            builder = Builder(function, copies[block])
            for value in self.context.live[continuation] if continuation else ():
                if value.block in copies:
                    self.context.save(builder, value, values[value])
                    if value in self.context.variables:
                        region.assigned.append(self.context.variables[value])
            if continuation and len(region.successors) > 1:
                builder.store(constant(I32, number), NEXT_REGION)
            if self.alive:
                builder.store(constant(I8, bool(continuation)), self._alive_flag(builder))
            builder.ret()
        inside = set(function.blocks)
        for phi in function.find("phi"):
            phi.set_incoming([pair for pair in phi.incoming() if pair[1] in inside])
        return region

    def _alive_flag(self, builder: Builder) -> Value:
        assert self.alive is not None
        return builder.offset(self.alive, self.geometry.item(builder), flags="inbounds")

    def _return_if_gone(self, builder: Builder) -> None:
        gone, present = builder.function.add_block("gone"), builder.function.add_block("alive")
        flag = builder.load(I8, self._alive_flag(builder))
        builder.branch(builder.compare("ne", flag, 0), present, gone)
        Builder(builder.function, gone).ret()
        builder.block = present


def _merge_definitions(function: Function, start: Block, redefined: dict[Value, Value]) -> None:
    """Let each use of a value that the region both restores and computes see the right one."""
    predecessors = Flow(function).predecessors if redefined else {}
    for computed, restored in redefined.items():
        assert isinstance(computed, Instruction)
        variable = Variable(
            computed.type, predecessors, {start: restored, computed.block: computed}
        )
        for user in list(computed.users):
            if user.opcode == "phi" or user.block is not computed.block:
                variable.rewrite(user, computed)


def _drop_idle_saves(function: Function, storage: Storage) -> None:
    """Delete the stores that put a value back in the array that it was restored from."""
    for store in function.find("store"):
        source = _context_array(store.operands[0], "load", storage)
        if source and source is _context_array(store, "store", storage):
            store.erase()


def _sink_loads(function: Function, storage: Storage) -> None:
    """Move the restoring loads down to their first use, so that they hold no register until then.

    They stay ahead of the first store to the context, which may reuse their array.
    """
    waiting: dict[Value, Instruction] = {}

    def place(load: Instruction, anchor: Instruction) -> None:
        load.detach()
        anchor.block.insert(load, anchor)

    for instruction in function.entry:
        if instruction is function.entry.last or _context_array(instruction, "store", storage):
            for load in waiting.values():
                place(load, instruction)
            return
        for operand in instruction.operands:
            if operand in waiting:
                place(waiting.pop(operand), instruction)
        if _context_array(instruction, "load", storage):
            waiting[instruction] = instruction


def _context_array(access: Value, opcode: str, storage: Storage) -> Value | None:
    """Return the array of the context that such an access touches, if any."""
    if not isinstance(access, Instruction) or access.opcode != opcode:
        return None
    roots = roots_of(address_of(access))
    return next((root for root in roots if storage.holds(Area.CONTEXT, root)), None)
