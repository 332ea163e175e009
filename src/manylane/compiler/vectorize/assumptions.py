"""Facts about a whole tile that a few scalar operations can establish.

An affine value lies between its values at the tile's two ends, unless it wraps.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from ..ir import TRUE, Builder, Instruction, Value
from ..ir.types import I1
from .analysis import Analysis
from .shapes import Shape
from .tile import FIRST, INDEX, Tile

ONE_QUOTIENT = "quotient"

SHORT_STEP = 1 << 16
"""A tested value's steps must be less, so that it cannot wrap twice within a tile."""

_Known = dict[str | Value, Value]


@dataclass(frozen=True)
class Assumption:
    """That `value predicate bound` holds for every item.

    Besides LLVM's predicates there is `ONE_QUOTIENT`, after an `s` or `u`: the value is not
    negative, and dividing it by the bound gives the same for every item.
    """

    value: Value
    predicate: str
    bound: Value

    def holds(
        self, builder: Builder, shape: Shape, tile: Tile, first: Value, bound: Value
    ) -> Value:
        """Emit the test, given the value and the bound for the tile's first item."""
        low, high = _ends(builder, shape, tile, first)
        sign, relation = self.predicate[0], self.predicate[1:]
        if self.predicate == "ne":
            return builder.compare("ugt", builder.sub(bound, low), builder.sub(high, low))
        result = builder.compare(f"{sign}le", low, high)
        if relation != ONE_QUOTIENT:
            nearest = high if relation.startswith("l") else low
            return builder.both(result, builder.compare(self.predicate, nearest, bound))
        if sign == "s":
            result = builder.both(result, builder.compare("sge", builder.either(low, bound), 0))
        remainder = builder.binary("urem", low, builder.intrinsic("umax", bound, 1))
        last = builder.add(remainder, builder.sub(high, low))
        return builder.both(result, builder.compare("ult", last, bound))


def check_assumptions(
    builder: Builder,
    assumptions: list[Assumption],
    analysis: Analysis,
    tile: Tile,
    origin: list[Value],
) -> Value:
    """Emit, ahead of the tile at `origin`, the test of whether all the assumptions hold."""
    known: _Known = {index.name: value for index, value in zip(INDEX, origin, strict=True)}
    result: Value = TRUE
    for assumption in assumptions:
        for value, sign in dict.fromkeys(_extended(assumption.value, analysis)):
            low, high = _ends(builder, analysis[value], tile, _evaluate(builder, value, known))
            result = builder.both(result, builder.compare(f"{sign}le", low, high))
        first, bound = (_evaluate(builder, v, known) for v in (assumption.value, assumption.bound))
        holds = assumption.holds(builder, analysis[assumption.value], tile, first, bound)
        result = builder.both(result, holds)
    return builder.emit("freeze", I1, result)


def _ends(builder: Builder, shape: Shape, tile: Tile, first: Value) -> tuple[Value, Value]:
    counts = (tile.lanes, tile.columns, tile.rows)
    reaches = [(step or 0) * (count - 1) for step, count in zip(shape[:3], counts, strict=True)]
    below, above = sum(min(n, 0) for n in reaches), sum(max(n, 0) for n in reaches)
    return builder.add(first, below), builder.add(first, above)


def _extended(value: Value, analysis: Analysis) -> Iterator[tuple[Value, str]]:
    """Yield the 32-bit values that must not wrap for a 64-bit one to keep its steps."""
    if isinstance(value, Instruction) and analysis[value].wraps:
        if value.opcode in ("sext", "zext"):
            yield value.operands[0], "s" if value.opcode == "sext" else "u"
        for operand in dict.fromkeys(value.operands):
            yield from _extended(operand, analysis)


def _evaluate(builder: Builder, value: Value, known: _Known) -> Value:
    """Compute a value for the tile's first item. It may be one that no item would compute."""
    if not isinstance(value, Instruction):
        return value
    if value.callee == FIRST:
        return _evaluate(builder, value.operands[0], known)
    if (key := value.callee if value.callee in known else value) not in known:
        twin = value.copy([_evaluate(builder, operand, known) for operand in value.operands])
        twin.flags = twin.location = ""
        builder.insert(twin)
        known[key] = builder.emit("freeze", twin.type, twin) if twin.opcode == "load" else twin
    return known[key]
