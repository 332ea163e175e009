"""The geometry of a grid that is cut into blocks, one for each rank."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

Shape = tuple[int, ...]
Region = tuple[slice, ...]


def shape_of(region: Region) -> Shape:
    """Return a region's extents."""
    return tuple(each.stop - each.start for each in region)


def choose_counts(shape: Shape, halo: Shape, ranks: int) -> Shape:
    """Return how many blocks to cut along each axis, so that the cuts have the least area."""
    divisors = [each for each in range(ranks, 0, -1) if ranks % each == 0]
    choices = [
        [count for count in divisors if extent // count >= max(width, 1)]
        for extent, width in zip(shape, halo, strict=True)
    ]
    possible = [each for each in itertools.product(*choices) if math.prod(each) == ranks]
    if not possible:
        cuts = itertools.product(*([n for n in divisors if n <= extent] for extent in shape))
        is_halos_fault = any(math.prod(each) == ranks for each in cuts)
        need = f"as thick as its halo of {halo}" if is_halos_fault else "that each have a cell"
        raise ValueError(f"a grid of {shape} cannot be cut into {ranks} blocks {need}")
    return min(possible, key=lambda counts: float(np.sum(np.subtract(counts, 1) / shape)))


@dataclass(frozen=True)
class Block:
    """One rank's cells. Regions index its local array, which has the halo around them."""

    grid_shape: Shape
    halo: Shape
    periodic: tuple[bool, ...]
    counts: Shape
    rank: int

    @property
    def place(self) -> Shape:
        """The block's coordinates among the blocks."""
        return tuple(map(int, np.unravel_index(self.rank, self.counts)))

    @property
    def owned(self) -> Region:
        """Where the block lies in the whole grid."""
        axes = zip(self.grid_shape, self.counts, self.place, strict=True)
        return tuple(slice(n * at // count, n * (at + 1) // count) for n, count, at in axes)

    @property
    def interior(self) -> Region:
        """The block's own cells."""
        return tuple(slice(width, width + n) for n, width in self._axes)

    @property
    def core(self) -> Region:
        """The cells that are further from the halo than its width."""
        starts = [width + min(width, n) for n, width in self._axes]
        return tuple(slice(n, max(n, m)) for n, m in zip(starts, shape_of(self.owned), strict=True))

    @property
    def rims(self) -> list[Region]:
        """The rest of the block's cells, as slabs that do not overlap."""
        core, interior, slabs = self.core, self.interior, []
        for axis, (inner, outer) in enumerate(zip(core, interior, strict=True)):
            for side in (slice(outer.start, inner.start), slice(inner.stop, outer.stop)):
                slabs.append((*core[:axis], side, *interior[axis + 1 :]))
        return [each for each in slabs if all(shape_of(each))]

    def resolved(self, given: Region | slice) -> Region:
        """Spell out the ends of some slices, having checked that they keep out of the halo."""
        slices = given if isinstance(given, tuple) else (given,)
        if len(slices) != len(self.halo) or not all(isinstance(each, slice) for each in slices):
            raise TypeError(f"a region has a slice for each of {len(self.halo)} axes, not {given}")
        region = []
        for each, (n, width) in zip(slices, self._axes, strict=True):
            start, stop, step = each.indices(n + 2 * width)
            if step != 1 or not width <= start <= stop <= width + n:
                raise ValueError(f"{given} is no box within the interior, {self.interior}")
            region.append(slice(start, stop))
        return tuple(region)

    def widened(self, region: Region) -> Region:
        """Return a region with a margin of the halo's width."""
        axes = zip(region, self.halo, strict=True)
        return tuple(slice(each.start - width, each.stop + width) for each, width in axes)

    def neighbours(self) -> Iterator[tuple[Shape, int]]:
        """Yield the direction and rank of each block that shares a face, an edge or a corner."""
        for direction in itertools.product(*((-1, 0, 1) if n else (0,) for n in self.halo)):
            place = np.add(self.place, direction)
            exists = (place % self.counts == place) | self.periodic
            if any(direction) and exists.all():
                yield direction, int(np.ravel_multi_index(tuple(place), self.counts, mode="wrap"))

    def border(self, direction: Shape, *, is_halo: bool) -> Region:
        """Return the cells that the neighbour in a direction needs, or the halo that it fills."""
        region = []
        for step, (n, width) in zip(direction, self._axes, strict=True):
            start = (n if step > 0 else width) + step * width * is_halo
            region.append(slice(start, start + (width if step else n)))
        return tuple(region)

    @property
    def _axes(self) -> list[tuple[int, int]]:
        return list(zip(shape_of(self.owned), self.halo, strict=True))
