"""The tile of work-items that one pass through vector code serves.

A tile is `rows` by `columns` packets, and a packet is `lanes` neighbouring items that share vector
registers. Several packets hide latency, and share whatever does not depend on row or column.
"""

from dataclasses import dataclass

from ..ir import Builder, Instruction, Value, constant
from ..ir.types import I1, I32, I64
from ..primitives import PREFIX, define

# An item's place along the lanes, along the rows, and in the remaining dimension.
INDEX = tuple(define(f"index.{axis}", I64) for axis in ("lane", "row", "outer"))
LANE = define("tile.lane", I32)  # The item's place in its packet.
PACKET = define("tile.packet", I32)  # The packet's place in its tile.

# These take any type, and are gone before LLVM sees the code.
STRIDED = PREFIX + "strided"
FIRST = PREFIX + "tile.first"

MAX_PACKETS = 16


@dataclass(frozen=True)
class Tile:
    """Packets are numbered row by row."""

    lanes: int
    columns: int = 1
    rows: int = 1

    @property
    def packets(self) -> range:
        return range(self.rows * self.columns)

    @property
    def width(self) -> int:
        return self.lanes * self.columns

    def __str__(self) -> str:
        several = f", {self.columns} by {self.rows} vectors at a time" if self.packets[1:] else ""
        return f"{self.lanes} lanes{several}"


def assume_strided(builder: Builder, value: Value, stride: int, wraps: bool, by_row: bool) -> Value:
    """Return the value, with a promise about its shape that the analysis could not see."""
    facts = constant(I64, stride), constant(I1, wraps), constant(I1, by_row)
    return builder.call(STRIDED, value.type, value, *facts)


def without_promise(value: Value) -> Value:
    """Return what `assume_strided` was given, or any other value as it is."""
    if isinstance(value, Instruction) and value.callee == STRIDED:
        return value.operands[0]
    return value


def first_of(builder: Builder, value: Value) -> Value:
    """Return what an affine value is for the tile's first item, active or not."""
    return builder.call(FIRST, value.type, value)
