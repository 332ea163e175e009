"""Decides how each value gets across a barrier: recomputed, kept once, or kept for each item."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from enum import Enum, auto

from ..ir import Block, Builder, Flow, Function, Instruction, Parameter, Type, Value, types
from ..ir.ssa import places_of_use
from ..ir.types import I1, I8, PTR
from ..passes.cleanup import has_effect
from ..passes.pointers import address_of, may_overlap, roots_of, written_addresses
from ..vectorize.analysis import Analysis, sources_for
from ..vectorize.shapes import UNIFORM, Shape
from ..vectorize.tile import INDEX, Tile, assume_strided
from .geometry import Geometry
from .storage import Area, Storage

_MOST_RECOMPUTED = 24


class Keeping(Enum):
    """How a value gets across a barrier."""

    RECOMPUTED = auto()
    ONCE = auto()
    FOR_EACH_ITEM = auto()


@dataclass(frozen=True)
class GroupVariable:
    """A value that all items share. Tiles read `current` and write `following`."""

    type: Type
    current: Parameter
    following: Parameter


class Context:
    """`live` lists what each continuation, the block after a barrier, needs; operands come first.

    `items_may_leave` is set if some items may return while others wait at a barrier. That is
    undefined, but works on GPUs, so kernels do it.
    """

    def __init__(
        self,
        function: Function,
        flow: Flow,
        continuations: Collection[Block],
        geometry: Geometry,
        storage: Storage,
    ) -> None:
        self._geometry, self._storage = geometry, storage
        self._shapes, self.items_may_leave = _group_shapes(function, flow, continuations, geometry)
        self.live: dict[Block, list[Instruction]] = {block: [] for block in continuations}
        self.recomputed: set[Value] = set()
        self.variables: dict[Value, GroupVariable] = {}
        self._arrays: dict[Value, Value] = {}
        self._slots: dict[int, list[tuple[Value, set[Block]]]] = {}
        self._plan(flow)

    def keeping(self, value: Value) -> Keeping:
        if value in self.recomputed:
            return Keeping.RECOMPUTED
        return Keeping.ONCE if value in self.variables else Keeping.FOR_EACH_ITEM

    def save(self, builder: Builder, value: Value, current: Value) -> None:
        """Keep `current` as the item's `value`."""
        if value in self.variables:
            builder.store(current, self.variables[value].following)
        elif value not in self.recomputed:
            stored = builder.cast("zext", current, _stored_type(value))
            builder.store(stored, self._address(builder, value))

    def restore(self, builder: Builder, value: Instruction, known: Mapping[Value, Value]) -> Value:
        """Return the item's `value`. `known` has those that were restored before it."""
        if value in self.recomputed:
            return builder.insert(value.copy(known.get(each, each) for each in value.operands))
        if value in self.variables:
            return builder.load(value.type, self.variables[value].current)
        loaded = builder.load(_stored_type(value), self._address(builder, value))
        restored, shape = builder.cast("trunc", loaded, value.type), self._shapes[value]
        if shape.lane is None or self.items_may_leave or (shape.wraps and shape.lane == 0):
            return restored
        return assume_strided(builder, restored, shape.lane, shape.wraps, shape.row != 0)

    def _address(self, builder: Builder, value: Value) -> Value:
        item = self._geometry.item(builder)
        return builder.offset(self._arrays[value], item, _stored_type(value), "inbounds")

    def _plan(self, flow: Flow) -> None:
        instructions = [each for block in flow.order for each in block]
        costs: dict[Value, int] = {}
        for instruction in instructions:
            if (cost := self._recomputing_cost(instruction, costs)) <= _MOST_RECOMPUTED:
                costs[instruction] = cost
        needed_at: dict[Value, list[Block]] = {}
        for value in reversed(instructions):
            places = [place for user in value.users for place in places_of_use(user, value)]
            crossed = self._crossed(value.block, places + needed_at.pop(value, []), flow)
            for continuation in crossed:
                self.live[continuation].append(value)
            if crossed and value in costs:
                self.recomputed.add(value)
                for operand in value.operands:
                    needed_at.setdefault(operand, []).extend(crossed)
            elif crossed:
                self._allocate(value, set(crossed))
        for values in self.live.values():
            values.reverse()

    def _recomputing_cost(self, value: Instruction, costs: Mapping[Value, int]) -> int:
        """Count the operations that rebuild a value from ids and from what the group shares."""
        if value.opcode in ("phi", "load", "alloca") or has_effect(value):
            return _MOST_RECOMPUTED + 1
        is_index = isinstance(value.type, types.IntType | types.PointerType)
        cost = 1 if is_index and value.opcode not in ("udiv", "sdiv", "urem", "srem") else 12
        for operand in value.operands:
            if isinstance(operand, Instruction) and not self._shapes[operand].is_uniform:
                cost += costs.get(operand, _MOST_RECOMPUTED)
        return cost

    def _crossed(self, home: Block, places: list[Block], flow: Flow) -> list[Block]:
        """Return the continuations at whose start a value defined in `home` is live."""
        live_in: dict[Block, None] = {}
        while places:
            block = places.pop()
            if block is not home and block not in live_in:
                live_in[block] = None
                places += flow.predecessors[block]
        return [block for block in live_in if block in self.live]

    def _allocate(self, value: Instruction, crossed: set[Block]) -> None:
        if self._shapes[value].is_uniform:
            self.variables[value] = GroupVariable(value.type, Parameter(PTR), Parameter(PTR))
            return
        # Values that never cross the same barrier share an array, which keeps the cache warm.
        size = _stored_type(value).size
        slots = self._slots.setdefault(size, [])
        free = [slot for slot in slots if slot[1].isdisjoint(crossed)]
        # A phi that takes over its operand's array need not be copied.
        related = {self._arrays.get(each) for each in _merged_by(value)}
        slot = min(free, key=lambda slot: slot[0] not in related, default=None)
        if slot is None:
            alignment = value.type.alignment
            slot = self._storage.reserve(Area.CONTEXT, size, alignment, per_item=True), set()
            slots.append(slot)
        slot[1].update(crossed)
        self._arrays[value] = slot[0]


def _merged_by(value: Value) -> set[Value]:
    """Return the values that a phi may be a copy of."""
    found, pending = {value}, [value]
    while pending:
        if isinstance(phi := pending.pop(), Instruction) and phi.opcode == "phi":
            pending += (each for each in phi.operands if each not in found)
            found.update(phi.operands)
    return found


def _stored_type(value: Value) -> Type:
    return value.type.with_scalar(I8) if value.type.scalar is I1 else value.type


def _group_shapes(
    function: Function, flow: Flow, continuations: Collection[Block], geometry: Geometry
) -> tuple[Mapping[Value, Shape], bool]:
    """Return shapes over the whole group, and whether a barrier may be reached by only a part."""
    instructions = function.instructions()
    across_rows = UNIFORM._replace(row=None)
    sources = sources_for(Tile(geometry.lanes, 2, 2))
    sources.update({INDEX[1].name: across_rows, INDEX[2].name: across_rows})
    unstable = _unstable_loads(flow, continuations)
    analysis = Analysis(function, flow, geometry.lanes, sources, unstable)
    shapes: dict[Value, Shape] = {each: analysis[each] for each in instructions}
    return shapes, not analysis.masked.isdisjoint(continuations)


def _unstable_loads(flow: Flow, continuations: Collection[Block]) -> set[Value]:
    """Return the loads that tiles may see differently, as a write follows before any barrier."""
    written_later: dict[Block, set[Value]] = {block: set() for block in flow.order}
    unstable: set[Value] = set()
    changed = True
    while changed:
        changed = False
        for block in reversed(flow.order):
            following = (written_later[b] for b in block.successors if b not in continuations)
            written = set().union(*following)
            for instruction in reversed(list(block)):
                if instruction.opcode == "load" and _may_change(instruction, written):
                    unstable.add(instruction)
                for address in written_addresses(instruction):
                    written |= roots_of(address)
            changed |= written != written_later[block]
            written_later[block] = written
    return unstable


def _may_change(load: Instruction, written: set[Value]) -> bool:
    if load.ordering or "volatile" in load.flags:
        return True
    roots = roots_of(address_of(load))
    return any(may_overlap(root, other) for root in roots for other in written)
