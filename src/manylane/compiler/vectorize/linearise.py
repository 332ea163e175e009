"""Turns control flow into masks where items part ways, and keeps it where they do not.

The walk follows the dominator tree. When no item is bound for a block, none is bound for anything
that it dominates, so one test skips the whole subtree; and all that leaves a subtree is the
arrivals that it has sent on to later blocks.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from math import inf

from ..ir import FALSE, TRUE, Block, Instruction, Loop, Value, poison
from ..passes.pointers import address_of
from ..variant import Tier
from .packets import Mask, Packets
from .stragglers import finish_by_lanes, has_more_than, straggler_count
from .structure import Node
from .widen import is_cheap_and_safe, widen_block

_MOST_SPECULATED = 120
"""Instructions: in each block for the best tier, and in all of a region for the others."""


@dataclass(frozen=True)
class Arrival:
    """The items that are bound for a block: those in `mask`, if `taken`.

    `values` has the parts of each of the block's phis.
    """

    taken: Value
    mask: Mask
    values: list[list[Value]]


Pending = dict[Block | None, Arrival]
"""Arrivals by destination; None is the function's end."""


def emit_function(packets: Packets, mask: Mask) -> None:
    """Emit the analysed function for the items in `mask`, of which there must be some."""
    _Lineariser(packets).subtree(packets.shapes.function.entry, Arrival(TRUE, mask, []))


class _Lineariser:
    """A method's `scope` is the mask of the enclosing code, which is known not to be empty.

    An arrival that has that very mask came by uniform branches, so it has all its items or none.
    """

    def __init__(self, packets: Packets) -> None:
        self.packets, self.builder, self.analysis = packets, packets.builder, packets.shapes
        self.structure = packets.shapes.structure
        self.allowance: float = _MOST_SPECULATED

    def subtree(self, block: Block, arrival: Arrival, is_loop_body: bool = False) -> Pending:
        """Emit a block and what it dominates, and return the arrivals at other blocks."""
        scope = arrival.mask
        node = block if is_loop_body else self.structure.node_at(block)
        while True:
            pending = self._node(node, arrival)
            children = self.structure.children[node]
            if self._is_two_way(node, pending, scope):
                pending = self._two_way(pending, scope)
            for child in children:
                if child not in pending:
                    continue
                arrival = pending.pop(child)
                if not pending:  # Every item has come together again.
                    node, arrival = (
                        self.structure.node_at(child),
                        Arrival(TRUE, scope, arrival.values),
                    )
                    break
                emit = self._speculated if self._may_be_whole(child, scope) else self._guarded
                pending = emit(child, arrival, pending, scope)
            else:
                return pending

    def _node(self, node: Node, arrival: Arrival) -> Pending:
        if isinstance(node, Loop):
            return self._loop(node, arrival)
        for phi, parts in zip(node.phis, arrival.values, strict=True):
            self.packets.define(phi, parts)
        widen_block(self.packets, node, arrival.mask)
        return self._leave(node, arrival.mask)

    def _leave(self, block: Block, mask: Mask) -> Pending:
        packets, branch = self.packets, block.terminator
        if not branch.targets:
            return {None: Arrival(TRUE, mask, [])}
        if not branch.operands:
            ways: list[tuple[Value, Mask]] = [(TRUE, mask)]
        elif self.analysis[branch.operands[0]].is_uniform:
            condition = packets.scalar(branch.operands[0], 0)
            ways = [(condition, mask), (self.builder.invert(condition), mask)]
        else:
            conditions = [packets.vector(branch.operands[0], p) for p in packets.tile.packets]
            opposites = self._each(self.builder.invert, conditions)
            ways = [(TRUE, self._each(self.builder.both, mask, c)) for c in (conditions, opposites)]
        return {
            target: Arrival(*way, [self._incoming(phi, block) for phi in target.phis])
            for target, way in zip(branch.targets, ways, strict=True)
        }

    def _incoming(self, phi: Instruction, block: Block) -> list[Value]:
        return self.packets.parts(self.analysis[phi], phi.value_from(block))

    def _each(self, operation: Callable[..., Value], *lists: Mask | list[Value]) -> Mask:
        """Apply an operation packet by packet, once for equal operands."""
        return tuple(
            self.packets.once((operation, *operands), partial(operation, *operands))
            for operands in zip(*lists, strict=True)
        )

    # Branches

    def _is_two_way(self, node: Node, pending: Pending, scope: Mask) -> bool:
        """Tell whether a uniform branch has two arms that nothing else leads to."""
        if isinstance(node, Loop) or len(pending) != 2:
            return False
        flow = self.analysis.flow
        return all(
            target in self.structure.children[node]
            and arrival.mask is scope
            and sum(not flow.dominates(target, p) for p in flow.predecessors[target]) == 1
            for target, arrival in pending.items()
            if target
        )

    def _two_way(self, pending: Pending, scope: Mask) -> Pending:
        arms = [self.builder.function.add_block("arm") for _ in pending]
        self.builder.branch(next(iter(pending.values())).taken, *arms)
        ends = []
        for self.builder.block, (target, arrival) in zip(arms, pending.items(), strict=True):
            assert target is not None
            with self.packets.scope():
                ends.append((self.subtree(target, arrival), self.builder.block))
        return self._join(ends, known=(scope,))

    def _may_be_whole(self, block: Block, scope: Mask) -> bool:
        """Tell whether a subtree is short, and its accesses are much cheaper without masks.

        Robust mode puts accesses behind tests, and without mask registers any mask is dear. The
        best tier has predicted the guards, so it takes only single blocks of interior tiles.
        """
        setting, flow = self.packets.setting, self.analysis.flow
        if flow.dominator[block] not in self.analysis.divergent_branches:
            return False
        allowance = 0 if setting.target.has_masks else self.allowance
        if setting.variant.tier is Tier.BEST:
            if not self.structure.is_leaf(block) or scope != self.packets.full:
                return False
            allowance = inf if setting.variant.robust else allowance
            code = list(block)
        else:
            code = self._code_from(block) if allowance else []
        return len(code) <= allowance and any(
            each.opcode in ("load", "store") and not self.analysis[address_of(each)].is_uniform
            for each in code
        )

    def _code_from(self, start: Block) -> list[Instruction]:
        flow = self.analysis.flow
        later = flow.order[flow.rank[start] :]
        return [each for block in later if flow.dominates(start, block) for each in block]

    def _speculated(self, block: Block, arrival: Arrival, others: Pending, scope: Mask) -> Pending:
        """Emit a subtree twice: without masks for when every item enters it, and as usual."""
        packets, builder = self.packets, self.builder
        if packets.setting.variant.tier is not Tier.BEST:
            self.allowance -= len(self._code_from(block))
        whole, mixed = builder.function.add_block("whole"), builder.function.add_block("mixed")
        everywhere = reduce(builder.both, dict.fromkeys(self._lanes(arrival)))
        is_whole = packets.holds(everywhere, packets.all_lanes)
        builder.branch(is_whole, whole, mixed).metadata = packets.setting.usually
        builder.block = whole
        with packets.scope():
            onward = self.subtree(block, Arrival(TRUE, packets.full, arrival.values))
        for target, each in onward.items():
            onward[target] = replace(each, mask=scope) if each.mask is packets.full else each
        ends = [(onward, builder.block)]
        builder.block = mixed
        with packets.scope():
            ends.append((self._guarded(block, arrival, others, scope), builder.block))
        return self._join(ends, known=(scope,))

    def _guarded(self, block: Block, arrival: Arrival, others: Pending, scope: Mask) -> Pending:
        """Emit a subtree that may have no items, and add its arrivals to the others."""
        packets, builder = self.packets, self.builder
        is_rare = packets.setting.is_rare(block, self.analysis.flow)
        if (
            arrival.mask is not scope
            and self.structure.is_leaf(block)
            and not is_rare
            and is_cheap_and_safe(packets, block)
        ):
            arrival = Arrival(TRUE, self._lanes(arrival), arrival.values)
            return others | self._combined(others, self._node(block, arrival), arrival.mask)
        body, skip = builder.function.add_block(block.name), builder.function.add_block("skip")
        guard = builder.branch(self._is_occupied(arrival, scope), body, skip)
        if is_rare:
            guard.metadata = packets.setting.rarely
        builder.block = body
        with packets.scope():
            inside = self.subtree(block, arrival)
            if arrival.mask is not scope:  # Otherwise the other arrivals have no items.
                inside = self._combined(others, inside, arrival.mask)
        outside = {target: others[target] for target in inside if target in others}
        ends = [(inside, builder.block), (outside, skip)]
        return others | self._join(ends, known=(scope, arrival.mask))

    def _is_occupied(self, arrival: Arrival, scope: Mask) -> Value:
        if arrival.mask is scope:
            return arrival.taken
        return self.builder.both(arrival.taken, self.packets.any(arrival.mask))

    def _lanes(self, arrival: Arrival) -> Mask:
        """Return the mask with `taken` folded in."""
        if arrival.taken is TRUE:
            return arrival.mask
        taken = [self.packets.splat(arrival.taken)] * len(arrival.mask)
        return self._each(self.builder.both, taken, arrival.mask)

    def _combined(self, earlier: Pending, later: Pending, origin: Mask) -> Pending:
        """Return the later arrivals, each united with any earlier one at the same block.

        `origin` is the mask of the code that they came from. None of its items has arrived before,
        and those that do not arrive now will overwrite what they get, so it serves for blending.
        """
        return {
            target: self._unite(target, earlier[target], new, origin) if target in earlier else new
            for target, new in later.items()
        }

    def _unite(self, target: Block | None, old: Arrival, new: Arrival, origin: Mask) -> Arrival:
        values = []
        phis = target.phis if target else []
        for phi, before, after in zip(phis, old.values, new.values, strict=True):
            if phi in self.analysis.blended:
                conditions = list(origin)
            else:
                conditions = [self.packets.any(self._lanes(new))] * len(after)
            values.append(list(self._each(self.builder.select, conditions, after, before)))
        mask = self._each(self.builder.either, self._lanes(old), self._lanes(new))
        return Arrival(TRUE, mask, values)

    def _join(self, ends: list[tuple[Pending, Block]], known: tuple[Mask, ...]) -> Pending:
        """Bring branches of the emitted code together. The `known` masks dominate the join."""
        builder, after = self.builder, self.builder.function.add_block("join")
        for _, builder.block in ends:
            builder.jump(after)
        builder.block = after
        sources = [block for _, block in ends]

        def merge(*values: Value) -> Value:
            if len(set(values)) == 1:
                return values[0]
            return builder.phi(values[0].type, *zip(values, sources, strict=True))

        joined: Pending = {}
        for target in dict.fromkeys(target for pending, _ in ends for target in pending):
            example = next(pending[target] for pending, _ in ends if target in pending)
            ways = [pending.get(target) or self._nobody(example, known) for pending, _ in ends]
            masks = [way.mask for way in ways]
            is_shared = all(mask is masks[0] for mask in masks)
            phis = zip(*(way.values for way in ways), strict=True)
            joined[target] = Arrival(
                merge(*(way.taken for way in ways)),
                masks[0] if is_shared else self._each(merge, *masks),
                [list(self._each(merge, *parts)) for parts in phis],
            )
        return joined

    def _nobody(self, like: Arrival, known: tuple[Mask, ...]) -> Arrival:
        """Return an empty arrival that differs from another in as little as possible."""
        values: list[list[Value]] = [[poison(each.type) for each in parts] for parts in like.values]
        if any(like.mask is mask for mask in known):
            return Arrival(FALSE, like.mask, values)
        return Arrival(TRUE if like.taken is TRUE else FALSE, self.packets.empty, values)

    # Loops

    def _loop(self, loop: Loop, arrival: Arrival) -> Pending:
        """Emit a loop. A divergent one runs while any item is left, and collects the others."""
        packets, builder = self.packets, self.builder
        is_divergent = loop in self.analysis.divergent_loops
        entry, header = builder.block, builder.function.add_block(loop.header.name)
        exits = self.structure.exits[loop] if is_divergent else []
        unset = {
            target: Arrival(TRUE, packets.empty, [self._incoming_nothing(p) for p in target.phis])
            for target in exits
        }
        builder.jump(header)
        builder.block = header
        state = self._start_phis(arrival, entry, with_mask=is_divergent)
        left: Pending = {t: self._start_phis(each, entry, True) for t, each in unset.items()}
        with packets.scope():
            pending = self.subtree(loop.header, state, is_loop_body=True)
            again = pending.pop(loop.header)
            if is_divergent:
                pending = self._combined(left, pending, state.mask)
            stragglers = straggler_count(packets, loop) if is_divergent else 0
            if stragglers:
                repeats = has_more_than(packets, self._lanes(again)[0], stragglers)
            else:
                repeats = self._is_occupied(again, state.mask)
        self._close_phis(state, again, with_mask=is_divergent)
        for target in exits:
            self._close_phis(left[target], pending[target], with_mask=True)
        after = builder.function.add_block("after")
        builder.branch(repeats, header, after)
        builder.block = after
        if stragglers:
            pending = self._with_stragglers(loop, again, pending)
        return pending or {None: Arrival(TRUE, arrival.mask, [])}

    def _with_stragglers(self, loop: Loop, remaining: Arrival, pending: Pending) -> Pending:
        for phi, parts in zip(loop.header.phis, remaining.values, strict=True):
            self.packets.define(phi, parts)
        exits = {
            target: [arrival.mask[0], *(vector for (vector,) in arrival.values)]
            for target, arrival in pending.items()
            if target
        }
        with self.packets.scope():
            exits = finish_by_lanes(self.packets, loop, self._lanes(remaining)[0], exits)
        return {
            target: Arrival(TRUE, (lanes,), [[vector] for vector in vectors])
            for target, (lanes, *vectors) in exits.items()
        }

    def _incoming_nothing(self, phi: Instruction) -> list[Value]:
        return self.packets.parts(self.analysis[phi], poison(phi.type))

    def _start_phis(self, first: Arrival, entry: Block, with_mask: bool) -> Arrival:
        def start(value: Value) -> Value:
            return self.builder.phi(value.type, (value, entry))

        mask = tuple(map(start, first.mask)) if with_mask else first.mask
        return Arrival(TRUE, mask, [list(map(start, parts)) for parts in first.values])

    def _close_phis(self, state: Arrival, following: Arrival, with_mask: bool) -> None:
        pairs = list(zip(state.values, following.values, strict=True))
        if with_mask:
            pairs.append((list(state.mask), list(following.mask)))
        for phis, values in pairs:
            for phi, value in zip(phis, values, strict=True):
                assert isinstance(phi, Instruction)
                phi.add_incoming(value, self.builder.block)
