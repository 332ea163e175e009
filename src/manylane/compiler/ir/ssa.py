"""Restores SSA form for a value that has gained further definitions."""

from collections.abc import Mapping, Sequence

from .flow import Flow, Loop
from .nodes import Block, Function, Instruction, Value, constant
from .types import Type


class Variable:
    """Places phis on demand. Some will be trivial: run `remove_trivial_phis` afterwards.

    `definitions` gives the value at the end of the blocks that assign it.
    """

    def __init__(
        self,
        type: Type,
        predecessors: Mapping[Block, Sequence[Block]],
        definitions: dict[Block, Value],
    ) -> None:
        self.type = type
        self.predecessors = predecessors
        self.at_end = definitions
        self._at_start: dict[Block, Value] = {}
        self._unfilled: list[Instruction] = []

    def rewrite(self, user: Instruction, old: Value) -> None:
        """Make `user` use whichever definition reaches it, in place of `old`.

        The user's own block must not define the value before the use.
        """
        if user.opcode == "phi":
            user.set_operands(
                [self._end(block) if value is old else value for value, block in user.incoming()]
            )
        else:
            user.replace_operand(old, self._start(user.block))
        while self._unfilled:
            phi = self._unfilled.pop()
            for predecessor in self.predecessors[phi.block]:
                phi.add_incoming(self._end(predecessor), predecessor)

    def require_phi(self, block: Block) -> bool:
        """Tell whether a block with a single predecessor needs a phi all the same."""
        return False

    def _end(self, block: Block) -> Value:
        return self.at_end.get(block) or self._start(block)

    def _start(self, block: Block) -> Value:
        chain, value = [], self._at_start.get(block)
        while value is None:
            chain.append(block)
            predecessors = self.predecessors[block]
            if not predecessors:
                value = constant(self.type, "undef")
            elif len(predecessors) > 1 or self.require_phi(block):
                value = Instruction("phi", self.type)
                block.insert(value, block.first)
                self._unfilled.append(value)
            else:
                block = predecessors[0]
                value = self.at_end.get(block) or self._at_start.get(block)
        self._at_start.update(dict.fromkeys(chain, value))
        return value


def remove_trivial_phis(phis: Sequence[Instruction]) -> None:
    """Replace each of these phis that merges only one value by that value."""
    candidates, pending = set(phis), list(phis)
    while pending:
        phi = pending.pop()
        values = {value for value in phi.operands if value is not phi}
        if phi in candidates and len(values) == 1:
            candidates.remove(phi)
            pending += (user for user in phi.users if user in candidates)
            phi.erase(values.pop())


def close_loops(function: Function, flow: Flow) -> None:
    """Make every value leave its loop through a phi in an exit block (LLVM's LCSSA form)."""
    before = set(function.find("phi"))
    closing: set[Instruction] = set()
    for loop in reversed(flow.loops):
        exits = set(loop.exits())
        for block in loop.blocks:
            for value in block:
                if outside := _users_outside(value, loop):
                    variable = _LeavingLoop(value.type, flow.predecessors, {})
                    variable.exits = exits
                    variable.at_end = {b: value for b in loop.blocks if flow.dominates(block, b)}
                    for user in outside:
                        variable.rewrite(user, value)
        closing.update(phi for block in exits for phi in block.phis)
    added = [phi for phi in function.find("phi") if phi not in before and phi not in closing]
    remove_trivial_phis(added)
    # An exit may be the header of a loop that is already closed, and its new phis leave that one.
    new = (phi for phi in function.find("phi") if phi not in before)
    if any(_users_outside(phi, loop) for phi in new for loop in flow.loops_around(phi.block)):
        close_loops(function, flow)


def _users_outside(value: Instruction, loop: Loop) -> list[Instruction]:
    return [
        user
        for user in value.users
        if user.block not in loop.blocks
        and any(place not in loop.blocks for place in places_of_use(user, value))
    ]


def places_of_use(user: Instruction, value: Value) -> list[Block]:
    """Return the blocks in which `user` needs `value`: for a phi, those are predecessors."""
    if user.opcode == "phi":
        return [block for operand, block in user.incoming() if operand is value]
    return [user.block]


class _LeavingLoop(Variable):
    exits: set[Block]

    def require_phi(self, block: Block) -> bool:
        return block in self.exits
