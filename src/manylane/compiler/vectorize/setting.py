"""What vector code is made for, and the hints that go with it."""

import re
from dataclasses import dataclass, field
from functools import cached_property

from ..ir import Block, Flow, Instruction, Module, Value
from ..target import Target
from ..variant import Variant

_WEIGHTS = re.compile(r'(!\d+) = !\{!"branch_weights",(?: !"expected",)? i32 (\d+), i32 (\d+)\}')
_RARE = 50


@dataclass(frozen=True)
class Setting:
    """The machine, the launch, and the module that holds the metadata.

    `streamed` has the buffers that are too large to cache, and that the kernel only writes.
    `keeps_order` lets an item depend on what its neighbours did in an earlier statement.
    `merged` collects, for reports, the accesses that are widened as records.
    """

    target: Target
    variant: Variant
    module: Module
    streamed: frozenset[Value] = frozenset()
    keeps_order: bool = False
    merged: set[Instruction] = field(default_factory=set)

    @cached_property
    def non_temporal(self) -> str:
        """The metadata of a store that goes around the cache."""
        return f", !nontemporal {self.module.add_metadata('!{i32 1}')}"

    @cached_property
    def usually(self) -> str:
        """The metadata of a branch that mostly goes its first way."""
        return self._weights(16, 1)

    @cached_property
    def rarely(self) -> str:
        """The metadata of a branch that hardly ever goes its first way."""
        return self._weights(1, 1000)

    def rolled(self) -> str:
        """Return the metadata that keeps a loop from being unrolled."""
        return self.module.loop_hint("unroll.disable")

    def is_rare(self, block: Block, flow: Flow) -> bool:
        """Tell whether the branch that leads to a block is marked as hardly ever doing so."""
        branch = flow.dominator[block].terminator
        weights = self._branch_weights.get(branch.metadata.partition("!prof ")[2].partition(",")[0])
        if not weights or block not in branch.targets or len(branch.targets) != len(weights):
            return False
        others = [each for each in flow.predecessors[block] if each is not branch.block]
        is_only_way = all(flow.dominates(block, each) for each in others)
        return is_only_way and weights[branch.targets.index(block)] * _RARE < sum(weights)

    @cached_property
    def _branch_weights(self) -> dict[str, tuple[int, int]]:
        matches = filter(None, map(_WEIGHTS.match, self.module.metadata))
        return {match[1]: (int(match[2]), int(match[3])) for match in matches}

    def _weights(self, first: int, second: int) -> str:
        text = f'!{{!"branch_weights", i32 {first}, i32 {second}}}'
        return f", !prof {self.module.add_metadata(text)}"
