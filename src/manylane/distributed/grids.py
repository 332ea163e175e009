"""Grids that are split among the ranks, with halos of the neighbours' cells."""

import itertools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from mpi4py import MPI
from numpy.typing import ArrayLike, DTypeLike, NDArray

from manylane.distributed.blocks import Block, Region, Shape, choose_counts, shape_of
from manylane.distributed.job import Step, rank, roll_call, share, size, world
from manylane.kernels.arrays import DeviceArray, empty, full

_MOST_AXES = 3

_unfinished: list[object] = []
"""The requests of exchanges that an exception has ended. MPI may still use their memory."""


@dataclass(frozen=True)
class _Link:
    """What goes to one neighbour and comes back from it, and where that lies in the parcel."""

    rank: int
    direction: Shape
    border: DeviceArray
    halo: DeviceArray
    packed: DeviceArray
    part: slice


class Grid:
    """This rank's block of a grid. Make one with `array`.

    `local` is the block with its halo, on the rank's device; `interior` views it without. `owned`
    says where the block lies in the whole grid. `core` is the region of `local` that a stencil can
    compute without the halo, and `rims` are the others.
    """

    def __init__(self, block: Block, dtype: DTypeLike, fill: Any) -> None:
        self._block, self.shape = block, block.grid_shape
        self.owned, self.core, self.rims = block.owned, block.core, block.rims
        self.local = full(shape_of(block.widened(block.interior)), np.array(fill, dtype), dtype)
        self.interior: DeviceArray = self.local[block.interior]
        self.dtype = self.local.dtype

        neighbours = list(block.neighbours())
        borders = [block.border(direction, is_halo=False) for direction, _ in neighbours]
        starts = [0, *itertools.accumulate(math.prod(shape_of(each)) for each in borders)]
        # Everything crosses between the device and the host in one piece.
        self._parcel = empty(starts[-1], self.dtype, self.local.device)
        self._links = []
        parts = itertools.starmap(slice, itertools.pairwise(starts))
        for (direction, other), border, part in zip(neighbours, borders, parts, strict=True):
            cells, halo = self.local[border], self.local[block.border(direction, is_halo=True)]
            packed = self._parcel[part].reshape(cells.shape)
            self._links.append(_Link(other, direction, cells, halo, packed, part))

    def __repr__(self) -> str:
        return f"Grid(shape={self.shape}, dtype={self.dtype}, blocks={self._block.counts})"

    def window(self, region: Region | slice) -> DeviceArray:
        """View a region of `local` with the margin that a stencil reads around it."""
        view: DeviceArray = self.local[self._block.widened(self._block.resolved(region))]
        return view

    def set(self, whole: ArrayLike) -> None:
        """Take this rank's cells from an array of the whole grid, or from one value."""
        cells = np.asarray(whole, self.dtype) if isinstance(whole, tuple | list) else whole
        self.interior.set(np.broadcast_to(cells, self.shape)[self.owned])

    def gather(self) -> NDArray[Any]:
        """Return the whole grid as a NumPy array, on every rank."""
        whole = np.empty(self.shape, self.dtype)
        for other, cells in enumerate(share(Step.GATHER, self.interior.get(), shape=self.shape)):
            whole[replace(self._block, rank=other).owned] = cells
        return whole

    def exchange(self, meanwhile: Callable[[], object] | None = None) -> None:
        """Fill the halo, corners included, with the neighbours' cells as they are now.

        `meanwhile` is called once the messages are on their way; the kernels that it launches run
        while they travel. It must not use this grid's halo.
        """
        confirm = roll_call(Step.EXCHANGE)
        for link in self._links:
            link.packed.set(link.border)
        outgoing = self._parcel.get()
        incoming, requests = np.empty_like(outgoing), []
        for link in self._links:
            sent, received = (each[link.part].view(np.uint8) for each in (outgoing, incoming))
            opposite = tuple(-step for step in link.direction)
            requests.append(world.Irecv(received, link.rank, _tag(opposite)))
            requests.append(world.Isend(sent, link.rank, _tag(link.direction)))
        try:
            if meanwhile:
                meanwhile()
            confirm()
            MPI.Request.Waitall(requests)
        except BaseException:
            _unfinished.append((confirm, requests))
            raise
        self._parcel.set(incoming)
        for link in self._links:
            link.halo.set(link.packed)


def _tag(direction: Shape) -> int:
    """Number a direction, because one rank can be the neighbour in several."""
    return int(np.ravel_multi_index([step + 1 for step in direction], [3] * len(direction)))


def array(
    shape: int | Sequence[int],
    dtype: DTypeLike = float,
    *,
    halo: int | Sequence[int] = 0,
    periodic: bool | Sequence[bool] = False,
    fill: Any = 0,
) -> Grid:
    """Split a grid of one to three axes among the ranks. Every cell starts as `fill`.

    `halo` and `periodic` are for all axes, or one for each. Beyond the end of an axis that is not
    periodic, exchanges leave the halo alone.
    """
    extents = np.broadcast_shapes(shape)
    if not 1 <= len(extents) <= _MOST_AXES:
        raise ValueError(f"a grid has 1 to {_MOST_AXES} axes, not the shape {extents}")
    widths = tuple(map(operator.index, _for_each_axis(halo, extents, "halo")))
    wraps = tuple(map(bool, _for_each_axis(periodic, extents, "periodic")))
    if min(widths) < 0:
        raise ValueError(f"the halo cannot be negative, as {halo} is")
    share(Step.ARRAY, None, shape=extents, dtype=np.dtype(dtype), halo=widths, periodicity=wraps)
    counts = choose_counts(extents, widths, size)
    return Grid(Block(extents, widths, wraps, counts, rank), dtype, fill)


def _for_each_axis(given: Any, shape: Shape, name: str) -> list[Any]:
    values = list(given) if np.ndim(given) else [given] * len(shape)
    if len(values) != len(shape):
        raise ValueError(f"'{name}' must be one value, or one for each of {len(shape)} axes")
    return values
