"""Maps work-items to the three loops that run them, the innermost of which becomes lanes."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod

from .. import primitives
from ..ir import Builder, Function, Value, as_integer, constant
from ..ir.types import I32, I64
from ..variant import Size
from ..vectorize.tile import INDEX, LANE


@dataclass(frozen=True)
class Geometry:
    """How the loops' counters, `INDEX`, relate to ids.

    axes      the dimension that each loop runs over, innermost first
    fused     whether the loop over dimension 0 goes on through neighbouring groups
    flat      whether the innermost loop runs over linear local ids, as sub-groups may need
    cut       0 if the groups are the host's, else a number that tells the other cuts apart
    """

    lanes: int
    local_size: Size | None
    axes: tuple[int, ...] = (0, 1, 2)
    fused: bool = False
    flat: bool = False
    cut: int = 0

    @property
    def known_extents(self) -> list[int | None]:
        """Each loop's trip count, where that is the same for every group."""
        if self.flat:
            return [prod(self.local_size) if self.local_size else None, 1, 1]
        return [
            self.local_size[axis] if self.local_size and not (self.fused and axis == 0) else None
            for axis in self.axes
        ]

    def extents(self, builder: Builder, groups: Value) -> list[Value]:
        """Return each loop's trip count, for a run of `groups` groups along dimension 0."""
        sizes = [
            self._size(
                builder, axis, primitives.GROUP_ID[axis](builder), groups if axis == 0 else 1
            )
            for axis in range(3)
        ]
        if self.flat:
            one = constant(I64, 1)
            return [builder.mul(builder.mul(sizes[0], sizes[1]), sizes[2]), one, one]
        return [sizes[axis] for axis in self.axes]

    def capacity(self, builder: Builder, launch: Mapping[str, Value]) -> Value:
        """Return the size of a group whose rows are padded to whole packets."""
        sizes = [launch[size.name] for size in primitives.ENQUEUED_SIZE]
        if self.local_size:
            sizes = [constant(I64, size) for size in self.local_size]
        inner, middle, outer = (sizes[axis] for axis in self.axes)
        return builder.mul(builder.mul(self._padded(builder, inner), middle), outer)

    def item(self, builder: Builder) -> Value:
        """Return the item's number within that padded group."""
        lane, row, outer = (self._index(builder, loop) for loop in range(3))
        if self.flat:
            return lane
        rows = builder.add(builder.mul(outer, self._enqueued(builder, self.axes[1])), row)
        row_length = self._padded(builder, self._enqueued(builder, self.axes[0]))
        return builder.add(builder.mul(rows, row_length), lane)

    def rewrite_ids(self, function: Function) -> None:
        """Express ids and local sizes by `INDEX` and by what a whole run of groups shares."""
        calls = function.calls(primitives.PREFIX)
        builder = Builder.at_start(function)
        meanings: dict[str, Value] = {
            primitives.SUB_GROUP_LANE.name: LANE(builder),
        }
        for axis, place in enumerate(self._places(builder)):
            size = self._enqueued(builder, axis)
            group: Value = primitives.GROUP_ID[axis](builder)
            start = builder.mul(group, size, "nuw nsw")
            meanings[primitives.GLOBAL_ID[axis].name] = builder.add(start, place, "nuw nsw")
            if self.fused and axis == 0:
                passed, place = _divide(builder, place, size)
                group = builder.add(group, passed, "nuw nsw")
            meanings[primitives.LOCAL_ID[axis].name] = place
            meanings[primitives.GROUP_ID[axis].name] = group
            meanings[primitives.LOCAL_SIZE[axis].name] = self._size(builder, axis, group, 1)
        for call in calls:
            if call.callee in meanings:
                call.erase(meanings[call.callee])

    def _places(self, builder: Builder) -> list[Value]:
        """Return the item's distance from the start of the run, in each dimension."""
        if not self.flat:
            return [self._index(builder, self.axes.index(axis)) for axis in range(3)]
        rest, places = self._index(builder, 0), []
        for axis in range(2):
            size = self._size(builder, axis, primitives.GROUP_ID[axis](builder), 1)
            rest, place = _divide(builder, rest, size)
            places.append(place)
        return [*places, rest]

    def _index(self, builder: Builder, loop: int) -> Value:
        return constant(I64, 0) if self.known_extents[loop] == 1 else INDEX[loop](builder)

    def _enqueued(self, builder: Builder, axis: int) -> Value:
        if self.local_size:
            return constant(I64, self.local_size[axis])
        return primitives.ENQUEUED_SIZE[axis](builder)

    def _size(self, builder: Builder, axis: int, group: Value, groups: Value | int) -> Value:
        size = self._enqueued(builder, axis)
        whole = builder.mul(size, groups, "nuw nsw")
        if self.local_size:
            return whole
        left = builder.sub(primitives.GLOBAL_SIZE[axis](builder), builder.mul(group, size))
        return builder.intrinsic("umin", whole, left)

    def _padded(self, builder: Builder, size: Value) -> Value:
        return builder.binary("and", builder.add(size, self.lanes - 1), -self.lanes)


def separate_offsets(function: Function) -> None:
    """Add the global offset to global ids explicitly, so that `rewrite_ids` need not."""
    offsets = dict(zip(primitives.GLOBAL_ID, primitives.GLOBAL_OFFSET, strict=True))
    for global_id, offset in offsets.items():
        for call in function.calls(global_id.name):
            builder = Builder.before(function, call)
            call.erase(builder.add(global_id(builder), offset(builder)))


def _divide(builder: Builder, index: Value, size: Value) -> tuple[Value, Value]:
    """Return quotient and remainder. Both operands fit 32 bits, where vectors divide faster."""
    top, bottom = builder.resize(index, I32), builder.resize(size, I32)
    known = as_integer(size)
    if known and known & (known - 1) == 0:
        shifted = builder.binary("lshr", index, known.bit_length() - 1)
        return shifted, builder.binary("and", index, known - 1)
    quotient, remainder = builder.binary("udiv", top, bottom), builder.binary("urem", top, bottom)
    return builder.resize(quotient, I64), builder.resize(remainder, I64)
