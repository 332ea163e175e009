"""Runs a region one work-item at a time: the reference, the debug build and the fallback."""

from ..ir import Builder, Function, Value, constant
from ..ir.clone import clone_blocks
from ..ir.types import I32, I64
from ..vectorize.tile import INDEX, LANE, PACKET, STRIDED

NEXT_ITEM = "next_item"
"""The name of the block at which an item's code ends."""


def emit_scalar_loops(
    builder: Builder, region: Function, extents: list[Value], hint: str = "", lanes: int = 1
) -> None:
    """Emit three nested loops around a copy of the region. `hint` is the inner one's metadata.

    Each item has the place that it would have in a packet of `lanes`, which sub-groups can see.
    """
    zero = constant(I64, 0)
    with (
        builder.count(zero, extents[2]) as outer,
        builder.count(zero, extents[1]) as row,
        builder.count(zero, extents[0], rolled=hint) as lane,
    ):
        emit_item(builder, region, [lane, row, outer], lanes)


def emit_item(builder: Builder, region: Function, indices: list[Value], lanes: int = 1) -> None:
    """Emit a copy of the region for the item with these indices."""
    meanings: dict[str, Value] = {LANE.name: constant(I32, 0), PACKET.name: constant(I32, 0)}
    if lanes > 1:
        meanings[LANE.name] = builder.binary("and", builder.resize(indices[0], I32), lanes - 1)
    meanings.update((index.name, value) for index, value in zip(INDEX, indices, strict=True))
    copies = clone_blocks(region.blocks, builder.function, {})
    builder.jump(copies[region.entry])
    builder.block = builder.function.add_block(NEXT_ITEM)
    for block in copies.values():
        for instruction in block:
            if instruction.callee in meanings:
                instruction.erase(meanings[instruction.callee])
            elif instruction.callee == STRIDED:
                instruction.erase(instruction.operands[0])
            elif instruction.opcode == "ret":
                instruction.erase()
                Builder(builder.function, block).jump(builder.block)
