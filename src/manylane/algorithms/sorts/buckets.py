"""The CPU's radix sort: one pass through memory makes buckets, each then sorted in the cache.

A sample gives the range of the keys, which is cut into equal cells. Once those are counted,
neighbouring cells are joined into buckets of about one size, so crowded keys cost no extra pass.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from manylane.algorithms.engine.call import Call
from manylane.algorithms.engine.cpu_passes import gains_by_prefetching, overflows_cache
from manylane.algorithms.engine.dtypes import index_dtype
from manylane.algorithms.engine.forms import divide_up
from manylane.algorithms.sorts.columns import Columns
from manylane.kernels.host.devices import PLATFORM
from manylane.kernels.host.memory import Strided, download
from manylane.kernels.translate.types import INT32, DType

_FEW = 1 << 17  # One core sorts so many sooner than they could be shared out.
_SAMPLES, _OUTLIERS = 1024, 1
_CELL_BITS = 12
_CELLS = 1 << _CELL_BITS
_CELL_MACROS = {"CELLS": _CELLS, "SATURATES": True}
_MOST_BUCKETS, _SMALLEST_BUCKET, _LARGEST_BUCKET = 1024, 1 << 13, 1 << 20
_TRAY_BYTES = 256
_SHARES = 4  # For each core, so that a slow one holds the others up less.
_MOST_SPLITS = 8
_MOST_DEALT = 1 << 15
_ROOM_FOR_A_KEY = 16  # Words: one in the order, under five in the piles, and eight past them.


class _Range(NamedTuple):
    """Cells of `2 ** shift` ordinals from `lowest`. The outermost also have the keys beyond."""

    lowest: int
    shift: int

    def single_valued(self) -> NDArray[np.bool_]:
        """Tell for each cell whether all its keys must be equal."""
        cells = np.full(_CELLS, self.shift == 0)
        cells[0] &= self.lowest == 0
        cells[-1] = False
        return cells


def bucket_sort(call: Call, source: Columns, target: Columns, order: dict[str, int]) -> None:
    """Sort keys, given as bits, in the order that some macros of ordinals.cl describe."""
    sorter, count = _Sorter(call, order | source.macros, source.keys.size), source.keys.size
    if count > _FEW:
        call.depends_on_data()
        sorter.split(source, target, _MOST_SPLITS)
        return
    if source.overlaps(target):
        source = source.copy_to(call, source.spare(call, count))
    sorter.sort_buckets(source.copy_to(call, target), None)


class _Sorter:
    def __init__(self, call: Call, macros: dict[str, int], count: int) -> None:
        self._call = call
        self._macros = macros | {"GROUP": 1, "IS_OWN": call.device.platform == PLATFORM}
        self._macros["PREFETCHES"] = gains_by_prefetching(call)
        self._cores = call.device.cl_device.max_compute_units
        self._largest = min(max(count // (_SHARES * self._cores), _FEW), _LARGEST_BUCKET)

    def split(self, source: Columns, target: Columns, splits: int) -> None:
        """Sort by way of buckets. One that is too large for a core is split again."""
        count = source.keys.size
        chunks = min(divide_up(count, _FEW), _SHARES * self._cores)
        cells = self._range_of(source)
        counts = self._count(source, cells, chunks)
        sizes, is_plain = counts.sum(axis=0), cells.single_valued()
        ends = sizes.cumsum()
        is_integers = not (self._macros["HAS_VALUES"] or self._macros["MANTISSA_BITS"])
        if is_integers and not sizes[~is_plain].any():
            self._repeat(target, cells, ends, chunks)
            return

        # A cell goes by its middle, so one that is large has a bucket to itself.
        wanted = max(divide_up(count + 1, _MOST_BUCKETS), _SMALLEST_BUCKET)
        is_first = np.diff((ends - sizes // 2) // wanted, prepend=-1) > 0
        firsts = np.flatnonzero(is_first)
        shares = np.add.reduceat(counts, firsts, axis=1)
        starts, lengths = (ends - sizes)[firsts], shares.sum(axis=0)
        if source.overlaps(target):
            source = source.copy_to(self._call, source.spare(self._call, count))
        self._partition(source, target, cells, is_first, starts + shares.cumsum(axis=0) - shares)

        is_sorted = lengths == np.maximum.reduceat(sizes * is_plain, firsts)
        is_large = lengths > (self._largest if splits else count)
        bounds = np.stack([starts, lengths], axis=1)
        for start, length in bounds[is_large & ~is_sorted].tolist():
            part = target.part(start, length)
            self.split(part, part, splits - 1)
        if len(bounds := bounds[~is_large & ~is_sorted]):
            self.sort_buckets(target, bounds)

    def _range_of(self, source: Columns) -> _Range:
        keys = source.keys
        samples = self._call.scratch(_SAMPLES, keys.dtype)
        self._launch("sample", _SAMPLES, source, count=keys.size, keys=keys, samples=samples)
        low, high = np.sort(download(samples)[0])[[_OUTLIERS, -1 - _OUTLIERS]].tolist()
        shift = max((high - low).bit_length() - _CELL_BITS, 0)
        return _Range(max(low - ((_CELLS << shift) - (high - low)) // 2, 0), shift)

    def _count(self, source: Columns, cells: _Range, chunks: int) -> NDArray[np.int64]:
        """Return how many keys each chunk has in each cell."""
        counts = self._call.scratch(chunks * _CELLS, _counter(source))
        operands = _chunked(source, cells, chunks) | {"keys": source.keys, "counts": counts}
        self._launch("digits census", chunks, source, _CELL_MACROS, **operands)
        return download(counts)[0].astype(np.int64).reshape(chunks, _CELLS)

    def _repeat(self, target: Columns, cells: _Range, ends: NDArray[Any], chunks: int) -> None:
        operands = _chunked(target, cells, chunks) | {"ends": self._uploaded(ends)}
        self._launch("repeat", chunks, target, sorted_keys=target.keys, **operands)

    def _partition(
        self,
        source: Columns,
        target: Columns,
        cells: _Range,
        is_first: NDArray[np.bool_],
        starts: NDArray[Any],
    ) -> None:
        """Move the keys, given which cells start buckets, and where each chunk's part of one is."""
        call, (chunks, buckets) = self._call, starts.shape
        row_bytes = sum(each.dtype.itemsize for each in source.arrays)
        slot_bits = (_TRAY_BYTES // row_bytes).bit_length() - 1
        trays = source.spare(call, chunks * buckets << slot_bits).arrays
        macros = _CELL_MACROS | {"BUCKETS": _MOST_BUCKETS, "SLOT_BITS": slot_bits}
        self._launch(
            "digits partition",
            chunks,
            source,
            macros,
            streams=overflows_cache(call, source.keys.size * row_bytes),
            buckets=buckets,
            bucket_of=self._uploaded((is_first.cumsum() - 1).astype(np.uint16)),
            starts=self._uploaded(starts),
            **dict(zip(("key_trays", "value_trays"), trays, strict=False)),
            **_chunked(source, cells, chunks) | source.to(target),
        )

    def sort_buckets(self, columns: Columns, bounds: NDArray[Any] | None) -> None:
        """Sort in place each of some starts and lengths, or else everything as one bucket."""
        call = self._call
        if bounds is None:
            buckets, largest, table = 0, columns.keys.size, call.scratch(1, np.dtype(np.int64))
        else:
            buckets, largest, table = len(bounds), int(bounds[:, 1].max()), self._uploaded(bounds)
        workers = max(min(self._cores, buckets), 1)
        room_size = min(largest, _MOST_DEALT) * _ROOM_FOR_A_KEY
        self._launch(
            "digits networks buckets",
            workers,
            columns,
            {"SATURATES": False, "MOST_DEALT": _MOST_DEALT},
            claimed=call.zeros(1, INT32),
            buckets=buckets,
            bounds=table,
            largest=largest,
            rooms=call.scratch(workers * room_size, np.dtype(np.uint32)),
            room_size=room_size,
            **columns.to(columns.spare(call, workers * largest)),
        )

    def _uploaded(self, host: NDArray[Any]) -> Strided:
        array = self._call.scratch(host.size, host.dtype)
        self._call.device.upload(array.memory.buffer, 0, host.ravel().view(np.uint8))
        return array

    def _launch(
        self,
        files: str,
        groups: int,
        columns: Columns,
        macros: dict[str, int] | None = None,
        /,
        **operands: Any,
    ) -> None:
        macros, types = self._macros | (macros or {}), {"Counter": _counter(columns)}
        self._call.launch(f"ordinals {files}", groups, macros, columns.types | types, **operands)


def _counter(columns: Columns) -> DType:
    return np.dtype(f"u{index_dtype(columns.keys.size).itemsize}")


def _chunked(columns: Columns, cells: _Range, chunks: int) -> dict[str, Any]:
    """Return the operands of a kernel whose groups each take a chunk of the keys."""
    count, lowest = columns.keys.size, columns.keys.dtype.type(cells.lowest)
    chunk = np.int64(divide_up(count, chunks))
    return {"count": count, "chunk": chunk, "lowest": lowest, "shift": cells.shift}
