"""Makes each thread run several work-items, instruction by instruction.

Before:  %i = global_id               After:  %i.0 = global_id
         %x = load %a[%i]                     %i.1 = add %i.0, 64
         %s = load %scale                     %x.0 = load %a[%i.0]
         store %x * %s, %b[%i]                %x.1 = load %a[%i.1]
                                              %s = load %scale
                                              store %x.0 * %s, %b[%i.0]
                                              store %x.1 * %s, %b[%i.1]

Only barriers order work-items, so this needs no alias analysis. Where the items part ways at a
branch, each runs its own copy of the code up to the join, one after another.
"""

from collections.abc import Sequence
from functools import cache

from ..ir import Block, Builder, Function, Instruction, Value
from ..ir.ssa import places_of_use
from .plan import Packing, is_guard

_Items = Sequence[int]
_Key = tuple[Value, int]


def coarsen(function: Function, packing: Packing) -> bool:
    """Rewrite a function for a packing that `plan_packing` has accepted."""
    if packing.count > 1:
        _Coarsener(function, packing).run()
    return packing.count > 1


class _Coarsener:
    """Values pass between blocks through private variables, which LLVM turns back into SSA."""

    def __init__(self, function: Function, packing: Packing) -> None:
        self.function, self.packing = function, packing
        self.divergence = packing.divergence(function)
        self.originals = set(function.blocks)
        self.items = range(packing.count)
        self.variable = cache(self._variable)
        self.values: dict[_Key, Value] = {}  # Those at hand in the block being written.
        self.together: dict[Block, Block] = {}
        self.pending: list[Block] = []

    def run(self) -> None:
        originals, self.function.blocks = self.function.blocks, []
        self.builder = Builder(self.function)
        self.builder.jump(self._together(originals[0]))
        while self.pending:
            block = self.pending.pop()
            self._copy_body(block, self.together[block], self.items)
            if block.terminator in self.divergence.varying:
                self._part_ways(block)
            else:
                self._copy_branch(block, self.items, self.together)
        for block in originals:
            for instruction in block:
                instruction.set_operands(())

    def _together(self, block: Block) -> Block:
        """Return the version of a block that runs all the items."""
        if block not in self.together:
            self.together[block] = self.function.add_block(block.name)
            self.pending.append(block)
        return self.together[block]

    def _key(self, value: Value, item: int) -> _Key:
        return value, item if value in self.divergence.varying else 0

    def _keys(self, value: Value, items: _Items) -> list[tuple[_Key, int]]:
        """Return the distinct copies of a value, each with an item to compute it for."""
        return list({self._key(value, item): item for item in items}.items())

    def _variable(self, key: _Key) -> Value:
        return self.builder.alloca(key[0].type)

    def _read(self, value: Value, item: int) -> Value:
        if not isinstance(value, Instruction) or value.block not in self.originals:
            return value  # A parameter or a constant, which may be an expression.
        key = self._key(value, item)
        if key not in self.values:
            self.values[key] = self.builder.load(value.type, self.variable(key))
        return self.values[key]

    def _copy_body(self, block: Block, copy: Block, items: _Items) -> None:
        builder = self.builder
        builder.block, self.values = copy, {}
        for original in list(block)[len(block.phis) : -1]:
            builder.location = original.location
            places = {place for user in original.users for place in places_of_use(user, original)}
            for key, item in self._keys(original, items):
                value: Value = builder.insert(
                    original.copy([self._read(operand, item) for operand in original.operands])
                )
                if self.packing.is_id(original):
                    value = builder.add(value, item * self.packing.stride, "nuw nsw")
                self.values[key] = value
                if places - {block}:
                    builder.store(value, self.variable(key))

    def _edge(self, source: Block, target: Block, items: _Items, destination: Block) -> Block:
        """Return a block that sets the phis of `target`, and goes on to `destination`."""
        builder, edge = self.builder, self.function.add_block("edge")
        sources = [
            (key, self._read(phi.value_from(source), item))
            for phi in target.phis
            for key, item in self._keys(phi, items)
        ]
        current, builder.block = builder.block, edge
        for key, value in sources:
            builder.store(value, self.variable(key))
        builder.jump(destination)
        builder.block = current
        return edge

    def _copy_branch(self, block: Block, items: _Items, copies: dict[Block, Block]) -> None:
        original = block.terminator
        branch = original.copy([self._read(operand, items[0]) for operand in original.operands])
        branch.targets = [
            self._edge(block, target, items, copies.get(target) or self._together(target))
            for target in original.targets
        ]
        if len(items) == 1:
            branch.metadata = ""  # Unrolling these copies is not worth their size.
        self.builder.insert(branch)

    def _part_ways(self, block: Block) -> None:
        branch, region = block.terminator, self.divergence.region(block)
        join = self.divergence.joins[block]
        assert join is not None
        if is_guard(branch, region):
            self._stay_together_if_agreed(block)
        at_hand, start = self.values, self.builder.block
        for item in self.items:
            copies = {each: self.function.add_block(each.name) for each in (*region, join)}
            self.builder.block, self.values = start, dict(at_hand)
            self._copy_branch(block, [item], copies)
            for each in region:
                self._copy_body(each, copies[each], [item])
                self._copy_branch(each, [item], copies)
            start = copies[join]
        self.builder.block = start
        self.builder.jump(self._together(join))

    def _stay_together_if_agreed(self, block: Block) -> None:
        builder, branch = self.builder, block.terminator
        conditions = [self._read(branch.operands[0], item) for item in self.items]
        for target, taken in zip(branch.targets, (True, False), strict=True):
            agreed = conditions[0]
            for condition in conditions[1:]:
                agreed = builder.binary("and" if taken else "or", agreed, condition)
            edge = self._edge(block, target, self.items, self._together(target))
            otherwise = self.function.add_block("apart")
            builder.branch(agreed if taken else builder.invert(agreed), edge, otherwise)
            builder.block = otherwise
