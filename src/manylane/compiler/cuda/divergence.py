"""Which values differ among work-items, and which blocks only some of them reach."""

from collections.abc import Callable

from ..ir import Block, Builder, Flow, Function, Instruction, Value
from ..ir.flow import reverse_postorder
from ..ir.ssa import places_of_use
from ..ir.types import VOID


class Divergence:
    """What follows from the instructions for which `differs` holds.

    `joins` has, for each block, the first one that all its paths reach, or None if they end apart.
    """

    def __init__(self, function: Function, differs: Callable[[Instruction], bool]) -> None:
        self._flow = Flow(function)
        self.joins = _post_dominators(self._flow)
        self.varying: set[Value] = set()
        self.blocks: set[Block] = set()
        pending = [each for each in function.instructions() if differs(each)]
        while pending:
            instruction = pending.pop()
            if instruction not in self.varying:
                self.varying.add(instruction)
                pending += instruction.users
                if instruction.opcode == "br":
                    pending += self._diverge(instruction.block)

    def region(self, block: Block) -> list[Block]:
        """Return the blocks between a branch and its join; the branch's own if it can repeat."""
        join, start = self.joins.get(block), Block()

        def onward(each: Block) -> list[Block]:
            return [one for one in (block if each is start else each).successors if one is not join]

        return reverse_postorder(start, onward)[1:]

    def _diverge(self, block: Block) -> list[Instruction]:
        """Return the values that vary because a block's branch does."""
        join = self.joins.get(block)
        values = join.phis if join else []
        if block not in self.blocks:
            region = self.region(block)
            self.blocks.update(region)
            if block in region:  # Items leave the loop in different iterations.
                values += (phi for each in region for phi in each.phis)
        if join and self._flow.dominates(join, block):
            # Some items may come back to an inner loop by way of an outer one's next iteration.
            values += _outliving(self.region(block))
        return values


def _outliving(region: list[Block]) -> list[Instruction]:
    """Return the values that are computed in a region and used outside it."""
    inside = set(region)
    return [
        value
        for block in region
        for value in block
        if not all(inside.issuperset(places_of_use(user, value)) for user in value.users)
    ]


def _post_dominators(flow: Flow) -> dict[Block, Block | None]:
    """Find the dominators of a mirror image, whose entry leads to every exit."""
    mirror = Function("", VOID, [])
    end = mirror.add_block()
    images = {block: mirror.add_block() for block in flow.order}
    originals = {image: block for block, image in images.items()}
    exits = [block for block in flow.order if not block.successors]
    for image, targets in [(end, exits), *((images[b], flow.predecessors[b]) for b in flow.order)]:
        Builder(mirror, image).emit("switch", VOID).targets = [images[each] for each in targets]
    dominators = Flow(mirror).dominator
    return {originals[a]: originals.get(b) for a, b in dominators.items() if a is not end}
