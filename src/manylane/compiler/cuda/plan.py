"""Decides whether a thread should run several work-items, and which.

One item's loads cannot fill the time that memory takes to answer, so several items' should be in
flight together; and neighbouring rows often load the same operands. The price is registers, and
fewer threads for a small launch.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from .. import primitives
from ..ir import Block, Flow, Function, Instruction, Value, types
from ..passes.pointers import accessed_type, address_of, space_of, steps_of
from ..passes.prepare import PreparedKernel
from ..variant import Plan, Size
from .divergence import Divergence
from .memory import is_global_load

_WARP = 32
_WIDEST_ACCESS, _CACHE_LINE = 16, 128
_COUNTS = (8, 4, 2)
_HUGE_LAUNCH = 1 << 21  # Work-items that still fill a large GPU at eight to a thread.
_LONGEST_KERNEL = 800  # A longer one has enough to do while it waits.
_MOST_INSTRUCTIONS = 5000  # In the result: beyond this, compiling takes too long.
_MOST_CARRIED = 128  # Bytes that all of a thread's items carry around loops.
_MOST_LOADED = {8: 32, 4: 128, 2: 256}  # Bytes that each of so many items loads in one block.
_MOST_SERIAL = 0.15  # Of the work.
_LONGEST_PREDICATED = 8
_TYPICAL_TRIPS = 8
_MOST_LOCAL_BYTES = 8 << 10  # For each warp: with more, too few fit on a multiprocessor.
_LOCAL_IDS = {each.name for each in primitives.LOCAL_ID}
_WIDER_IDS = {each.name for each in (*primitives.GROUP_ID, *primitives.GLOBAL_ID)}


@dataclass(frozen=True)
class Packing:
    """A thread runs `count` items of a group, whose ids along `axis` are `stride` apart."""

    count: int = 1
    axis: int = 0
    stride: int = 0

    @property
    def is_adjacent(self) -> bool:
        return self.stride == 1

    def thread_shape(self, local_size: Size) -> Size:
        """Return how many threads a group has in each dimension."""
        return tuple(
            n // self.count if axis == self.axis else n for axis, n in enumerate(local_size)
        )

    def is_id(self, instruction: Instruction) -> bool:
        """Tell whether an instruction gives an id that differs among a thread's items."""
        ids = primitives.LOCAL_ID[self.axis], primitives.GLOBAL_ID[self.axis]
        return any(instruction.callee == each.name for each in ids)

    def divergence(self, function: Function) -> Divergence:
        """Return what differs among a thread's items."""
        return Divergence(function, lambda each: self.is_id(each) or bool(each.ordering))


def plan_packing(kernel: PreparedKernel) -> Packing:
    """Return the packing that should run fastest, and say why if that is one item to a thread.

    The plan `wide` takes the first that is possible, so that small launches can test packing.
    """
    function, variant, remarks = kernel.function, kernel.variant, kernel.remarks
    is_forced = variant.plan is Plan.WIDE
    if not (variant.local_size and (variant.many_items or is_forced)):
        return Packing()
    obstacle = _unsupported(function)
    if not obstacle:
        obstacle = "a group would be left with too few warps"
        for packing in _candidates(kernel, variant.local_size):
            if not (obstacle := _drawback(function, packing, is_forced)):
                remarks.append(f"each thread runs {packing.count} work-items")
                return packing
    remarks.append(f"each thread runs one work-item: {obstacle}")
    return Packing()


def is_guard(branch: Instruction, region: list[Block]) -> bool:
    """Tell whether a varying branch encloses loads, and a thread's items will mostly agree on it.

    They do on tests of their place in the whole range. On tests of data, or of their place in the
    group, a warp would run every combination.
    """
    for source in _sources(branch):
        if source.opcode == "load" or source.ordering:
            return False
        if source.opcode == "icmp":
            ids = {each.callee for each in _sources(source)}
            if ids & _LOCAL_IDS and not ids & _WIDER_IDS:
                return False
    return any(is_global_load(each) for block in region for each in block)


def _sources(instruction: Instruction) -> set[Instruction]:
    seen, pending = {instruction}, [instruction]
    while pending:
        fresh = {each for each in pending.pop().operands if isinstance(each, Instruction)} - seen
        seen |= fresh
        pending += fresh
    return seen


def _unsupported(function: Function) -> str:
    instructions = function.instructions()
    if len(instructions) > _LONGEST_KERNEL:
        return "the kernel is long"
    for each in instructions:
        if each.opcode in ("alloca", "unreachable"):
            return "it has private arrays" if each.opcode == "alloca" else "it may not return"
        # Such code may count on the items of a warp running in step.
        is_fenced = each.opcode in ("asm", "fence") or "volatile" in each.flags
        if is_fenced or each.callee in primitives.SUB_GROUP_OPERATIONS:
            return "it uses sub-groups, fences, volatile memory or inline PTX"
    return "" if Flow(function).is_reducible else "its control flow is irreducible"


def _candidates(kernel: PreparedKernel, local_size: Size) -> Iterator[Packing]:
    """Prefer the outer dimensions, along which accesses do not coalesce anyway."""
    has_barriers = bool(kernel.function.calls(primitives.BARRIER.name))
    is_huge = math.prod(kernel.variant.global_size or ()) >= _HUGE_LAUNCH
    for count in _COUNTS if is_huge or kernel.variant.plan is Plan.WIDE else _COUNTS[1:]:
        warps, rest = divmod(math.prod(local_size), count * _WARP)
        if rest or kernel.info.local_bytes > warps * _MOST_LOCAL_BYTES:
            continue
        for axis in (2, 1, 0):
            # Adjacent rows share loads. But only if items are far apart does a warp keep the
            # lanes that it had, and with them its coalescing and its banks of local memory.
            is_adjacent = math.prod(local_size[:axis]) >= _WARP // 4 and not has_barriers
            if local_size[axis] % count == 0:
                yield Packing(count, axis, 1 if is_adjacent else local_size[axis] // count)


def _drawback(function: Function, packing: Packing, at_any_cost: bool) -> str:
    divergence, flow = packing.divergence(function), Flow(function)
    size = len(function.instructions())
    serial: set[Instruction] = set()  # What a thread's items would run one after another.
    cheap: set[Instruction] = set()  # The part of that which is seldom run, or has no branch left.
    for branch in filter(divergence.varying.__contains__, function.find("br")):
        region = divergence.region(branch.block)
        inside = [each for block in region for each in block]
        if branch.block in region or not divergence.joins.get(branch.block):
            return "a loop's trip count differs among work-items"
        if any(each.callee == primitives.BARRIER.name for each in inside):
            return "a barrier depends on the work-item"
        size += len(inside)
        if not is_guard(branch, region):
            serial.update(inside)
            if "!prof" in branch.metadata or len(inside) <= _LONGEST_PREDICATED:
                cheap.update(inside)
    if size * packing.count > _MOST_INSTRUCTIONS:
        return "the kernel is long"
    if at_any_cost:
        return ""

    def work(instructions: Iterable[Instruction]) -> int:
        return sum(pow(_TYPICAL_TRIPS, flow.depth(each.block)) for each in instructions)

    if work(serial - cheap) > _MOST_SERIAL * work(function.instructions()):
        return "work-items branch apart for much of their work"
    together = [each for each in function.instructions() if each in divergence.varying]
    loads = [each for each in together if is_global_load(each) and each not in serial]
    if not loads:
        return "there are no loads to overlap"
    if flow.loops and not any(flow.depth(each.block) for each in _reads(function)):
        return "its loops have no loads to overlap or share"
    if not flow.loops and _widest_record(function.find("store")) > _WIDEST_ACCESS:
        return "the scattered parts of more records would not stay in the cache"
    headers = {loop.header for loop in flow.loops}
    carried = _bytes(each for each in together if each.opcode == "phi" and each.block in headers)
    loaded = max(_bytes(each for each in loads if each.block is block) for block in flow.order)
    if carried * packing.count > _MOST_CARRIED or loaded > _MOST_LOADED[packing.count]:
        return "more would need too many registers"
    return ""


def _reads(function: Function) -> list[Instruction]:
    return [
        each for each in function.instructions() if each.opcode == "load" or is_global_load(each)
    ]


def _widest_record(stores: Iterable[Instruction]) -> int:
    """Return the most bytes that are stored to global memory at small offsets from one address."""
    sizes: Counter[Value] = Counter()
    for store in stores:
        base = address_of(store)
        if isinstance(base, Instruction) and base.opcode == "getelementptr":
            steps = list(steps_of(base))
            if all(index is None and 0 <= size < _CACHE_LINE for index, size in steps):
                base = base.operands[0]
        if space_of(base) == types.GLOBAL:
            sizes[base] += accessed_type(store).size
    return max(sizes.values(), default=0)


def _bytes(values: Iterable[Instruction]) -> int:
    return sum(value.type.size for value in values)
