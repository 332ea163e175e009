"""Finds every value's shape, and where the items of a tile part ways."""

import heapq
from collections.abc import Collection, Mapping
from functools import cached_property

from .. import primitives
from ..ir import Block, Constant, Flow, Function, Instruction, Loop, Value, as_integer
from ..ir.types import VOID
from ..passes.cleanup import has_effect
from .shapes import UNIFORM, VARYING, Shape, blend, join, mix, shape_of_constant, transfer
from .structure import Node, Structure
from .tile import FIRST, INDEX, LANE, PACKET, STRIDED, Tile

_SUB_GROUP_RESULTS = (primitives.SUB_GROUP_BALLOT.name, primitives.SUB_GROUP_SHUFFLE.name)


def sources_for(tile: Tile) -> dict[str, Shape]:
    """Return the shapes of the primitives that tell a tile's items apart."""
    across, down = tile.columns > 1, tile.rows > 1
    return {
        INDEX[0].name: Shape(1, tile.lanes * across, 0, zeros=tile.lanes.bit_length() - 1),
        INDEX[1].name: Shape(0, 0, int(down)),
        LANE.name: Shape(1, 0, 0, zeros=64),
        PACKET.name: Shape(0, None if across else 0, None if down else 0),
    }


class Analysis:
    """Shapes by optimistic iteration. The function must be reducible, with its loops closed.

    blended          phis whose items may come by different edges, or in different iterations
    divergent_loops  loops that items may leave at different times
    masked           blocks that may run for only some of the items that entered the function
    """

    def __init__(
        self,
        function: Function,
        flow: Flow,
        lanes: int,
        sources: Mapping[str, Shape],
        unstable: Collection[Value] = (),
    ) -> None:
        self.function, self.flow, self.lanes = function, flow, lanes
        self.structure = Structure(flow)
        self.blended: set[Instruction] = set()
        self.divergent_loops: set[Loop] = set()
        self.divergent_branches: set[Block] = set()
        self.masked: set[Block] = set()
        self._sources, self._unstable = sources, unstable
        self._shapes: dict[Value, Shape] = {}
        self._packet = sources.get(PACKET.name, UNIFORM)
        self._instructions = [each for block in flow.order for each in block]
        self._position = {each: index for index, each in enumerate(self._instructions)}
        self._queue = list(range(len(self._instructions)))
        self._queued = set(self._queue)
        while self._queue:
            index = heapq.heappop(self._queue)
            self._queued.remove(index)
            self._visit(self._instructions[index])

    def __getitem__(self, value: Value) -> Shape:
        return self._shapes.get(value) or shape_of_constant(value)

    @cached_property
    def gathers(self) -> set[Instruction]:
        """The loads whose addresses are likely to be neither the same nor consecutive."""
        loads = (each for each in self._instructions if each.opcode == "load")
        return {
            load
            for load in loads
            if self[load.operands[0]].guess not in (0, load.type.size, -load.type.size)
        }

    def _revisit(self, instruction: Instruction) -> None:
        index = self._position.get(instruction)
        if index is not None and index not in self._queued:
            self._queued.add(index)
            heapq.heappush(self._queue, index)

    def _visit(self, instruction: Instruction) -> None:
        if instruction.type is VOID:
            block = instruction.block
            is_choice = instruction.opcode == "br" and instruction.operands
            is_divergent = is_choice and not self[instruction.operands[0]].is_uniform
            if is_divergent and block not in self.divergent_branches:
                self.divergent_branches.add(block)
                self._diverge(block)
            return
        shape, old = self._compute(instruction), self._shapes.get(instruction)
        if old and instruction.opcode == "phi":
            shape = join(old, shape)
        if shape != old:
            self._shapes[instruction] = shape
            for user in instruction.users:
                self._revisit(user)

    def _compute(self, instruction: Instruction) -> Shape:
        if instruction.opcode == "phi":
            return self._phi(instruction)
        shapes = [self[operand] for operand in instruction.operands]
        callee = instruction.callee
        if callee in self._sources:
            return self._sources[callee]
        if callee == FIRST:
            return UNIFORM
        if callee == STRIDED:
            stride, wraps, by_row = map(as_integer, instruction.operands[1:])
            return Shape(
                stride, self._packet.column, self._packet.row if by_row else 0, bool(wraps)
            )
        if callee in _SUB_GROUP_RESULTS:
            is_shuffle = callee == primitives.SUB_GROUP_SHUFFLE.name
            return self._packet._replace(lane=None if is_shuffle and shapes[1].lane != 0 else 0)
        if instruction.opcode == "load" and not instruction.ordering:
            return VARYING if instruction in self._unstable else mix(shapes)._replace(likely=None)
        if has_effect(instruction) and not is_pure_call(instruction):
            return VARYING
        return transfer(instruction, shapes, self.lanes)

    def _phi(self, phi: Instruction) -> Shape:
        shapes = [
            self[value]
            for value in phi.operands
            if value in self._shapes or not (isinstance(value, Instruction) or _is_undefined(value))
        ] or [UNIFORM]
        if phi in self.blended:
            return blend(shapes)
        shape = shapes[0]
        for other in shapes[1:]:
            shape = join(shape, other)
        return shape

    def _blend(self, block: Block) -> None:
        for phi in block.phis:
            if phi not in self.blended:
                self.blended.add(phi)
                self._revisit(phi)

    def _diverge(self, origin: Node) -> None:
        """Follow the paths from a node that items leave by different edges, until they meet.

        Each path carries a label. A block that two labels reach is a join, and starts its own.
        """
        structure, rank = self.structure, self.flow.rank
        loop = structure.loop_around(origin)
        labels: dict[Block | None, Block] = {}  # None stands for the function's end.
        frontier: list[tuple[int, Block]] = []

        def reach(target: Block, label: Block) -> None:
            if target not in labels:
                labels[target] = label
                if not loop or (target in loop.blocks and target is not loop.header):
                    heapq.heappush(frontier, (rank[target], target))
            elif labels[target] is not label:
                labels[target] = target
                self._blend(target)

        for successor in structure.successors(origin):
            reach(successor, Block())
        while frontier and len(labels) > 1:
            block = heapq.heappop(frontier)[1]
            label, node = labels.pop(block), structure.node_at(block)
            self.masked.update(node.blocks if isinstance(node, Loop) else [block])
            for successor in structure.successors(node):
                reach(successor, label)
            if not structure.successors(node):
                labels[None] = label
        if loop and len(set(labels.values())) > 1 and loop not in self.divergent_loops:
            self.divergent_loops.add(loop)
            self.masked.update(loop.blocks)
            for block in structure.exits[loop]:
                self._blend(block)
            self._diverge(loop)


def is_pure_call(instruction: Instruction) -> bool:
    """Tell whether this is one of OpenMP's queries. Any other function may have effects."""
    return instruction.callee.startswith("omp_get_") and instruction.type is not VOID


def _is_undefined(value: Value) -> bool:
    return isinstance(value, Constant) and value.value in ("undef", "poison")
