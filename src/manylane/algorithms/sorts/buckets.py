"""The CPU's radix sort: one pass through memory makes buckets, each then sorted in the cache."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from manylane.algorithms.engine.call import Call
from manylane.algorithms.engine.dtypes import index_dtype
from manylane.algorithms.engine.forms import divide_up
from manylane.algorithms.sorts.columns import Columns
from manylane.kernels.arrays import to_device
from manylane.kernels.host.devices import PLATFORM
from manylane.kernels.host.memory import download
from manylane.kernels.translate.types import INT32

# Many keys get all the buckets, which leaves two passes in the cache for 32-bit keys. Fewer keys
# get fewer, as each bucket has a cost of its own.
_MOST_BITS, _MANY, _SMALL_BUCKET = 10, 1 << 21, 1 << 13
_SHARES = 4  # For each core, so that a slow one holds the others up less.
_SMALLEST_SHARE = 1 << 16


@dataclass(frozen=True)
class _Range:
    """The ordinals from `lowest` that `bits` bits can count."""

    lowest: int
    bits: int


def bucket_sort(call: Call, source: Columns, target: Columns, order: dict[str, int]) -> None:
    """Sort keys, given as bits, in the order that some macros of ordinals.cl describe."""
    call.depends_on_data()
    macros = order | source.macros | {"GROUP": 1, "PREFETCH": call.device.platform == PLATFORM}
    sorter = _Sorter(call, macros, source.keys.size)
    sorter.sort(source, target, _Range(0, 8 * source.keys.dtype.itemsize))


class _Sorter:
    def __init__(self, call: Call, macros: dict[str, int], count: int) -> None:
        self._call, self._macros = call, macros
        self._cores = call.device.cl_device.max_compute_units
        self._share = max(divide_up(count, _SHARES * self._cores), _SMALLEST_SHARE)

    def sort(self, source: Columns, target: Columns, span: _Range) -> None:
        count = source.keys.size
        if source.overlaps(target):
            source = source.copy_to(self._call, source.spare(self._call, count))
        bits = _MOST_BITS if count >= _MANY else max((count // _SMALL_BUCKET).bit_length(), 1)
        each = _Range(span.lowest, max(span.bits - bits, 0))
        counts, least, greatest = self._count(source, target, each)
        if (needed := max((greatest - least).bit_length() - bits, 0)) < each.bits:
            each = _Range(least, needed)
            counts, _, _ = self._count(source, target, each)

        # Each chunk's keys go after those of the earlier chunks in the same bucket.
        ends = np.cumsum(counts.T, dtype=counts.dtype).reshape(counts.T.shape).T
        places = to_device(ends - counts, self._call.device)
        self._partition(source, target, each, is_counting=False, places=places)
        if each.bits:
            sizes = counts.sum(axis=0)
            self._sort_buckets(target, each, ends[-1] - sizes, sizes)

    def _count(
        self, source: Columns, target: Columns, each: _Range
    ) -> tuple[NDArray[Any], int, int]:
        """Return how many keys each chunk has in each bucket, and the extreme ordinals."""
        chunks = self._chunks(source)
        places = self._call.scratch(chunks << _MOST_BITS, index_dtype(source.keys.size))
        extremes = self._call.scratch(2 * chunks, source.keys.dtype)
        self._partition(source, target, each, is_counting=True, places=places, extremes=extremes)
        found = download(extremes)[0]
        return download(places)[0].reshape(chunks, -1), int(found.min()), int(found.max())

    def _chunks(self, source: Columns) -> int:
        return min(divide_up(source.keys.size, _SMALLEST_SHARE), _SHARES * self._cores)

    def _partition(
        self, source: Columns, target: Columns, each: _Range, is_counting: bool, **arrays: Any
    ) -> None:
        macros = {"BUCKETS": 1 << _MOST_BITS, "COUNTING": is_counting}
        self._call.launch(
            "ordinals scattering partition",
            self._chunks(source),
            self._macros | macros,
            source.types,
            chunk=divide_up(source.keys.size, self._chunks(source)),
            lowest=source.keys.dtype.type(each.lowest),
            shift=each.bits,
            **source.to(target),
            **arrays,
        )

    def _sort_buckets(
        self, columns: Columns, each: _Range, starts: NDArray[Any], sizes: NDArray[Any]
    ) -> None:
        """Share the buckets among the cores. One that is too large for that is split again."""
        call, is_large = self._call, sizes > self._share
        for bucket in np.flatnonzero(is_large).tolist():
            part = columns.part(int(starts[bucket]), int(sizes[bucket]))
            self.sort(part, part, _Range(each.lowest + (bucket << each.bits), each.bits))
        bounds = np.stack([starts, sizes], axis=1)[~is_large & (sizes > 1)]
        if not len(bounds):
            return
        largest, workers = int(bounds[:, 1].max()), min(self._cores, len(bounds))
        call.launch(
            "ordinals scattering buckets",
            workers,
            self._macros,
            columns.types,
            claimed=call.zeros(1, INT32),
            buckets=len(bounds),
            bounds=to_device(bounds, call.device),
            largest=largest,
            lowest=columns.keys.dtype.type(each.lowest),
            bits=each.bits,
            **columns.to(columns.spare(call, workers * largest)),
        )
