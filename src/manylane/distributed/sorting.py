"""Sample sort: ranks sort their parts, agree on where to cut them, and swap the pieces."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from manylane import algorithms
from manylane.algorithms.engine.operators import OperatorLike
from manylane.distributed.job import Step, rank, redistribute, share, size
from manylane.kernels.arrays import DeviceArray, to_device

_SAMPLES_OF_A_RANK = 64


def sort(
    values: Any,
    *,
    key: OperatorLike | None = None,
    less: OperatorLike | None = None,
    reverse: bool = False,
) -> Any:
    """Return this rank's part of the stably sorted sequence, as long as its part of the input."""
    order: dict[str, Any] = {"key": key, "less": less, "reverse": reverse}
    own = algorithms.sort(values, **order)
    direction = "descending" if reverse else "ascending"
    starts = _starts(share(Step.SORT, len(own), dtype=own.dtype, direction=direction))
    if size == 1 or not starts[-1]:
        return own
    host = np.asarray(own)
    merged = algorithms.sort(redistribute(host, _cuts(own, host, starts, order)), **order)

    # The samples only came close to the lengths that the ranks started with.
    first = _starts(share(Step.SORT, len(merged)))[rank]
    result = redistribute(np.asarray(merged), [min(max(n - first, 0), len(merged)) for n in starts])
    return to_device(result, own.device) if isinstance(own, DeviceArray) else result


def _starts(lengths: list[int]) -> list[int]:
    return [0, *itertools.accumulate(lengths)]


def _cuts(own: Any, host: NDArray[Any], starts: list[int], order: dict[str, Any]) -> list[int]:
    """Return where each rank's piece of this rank's sorted part starts, and then its length."""
    spacing = max(starts[-1] // (_SAMPLES_OF_A_RANK * size), 1)
    parts = share(Step.SORT, host[::spacing])
    samples = np.concatenate(parts, dtype=host.dtype)
    owners = np.repeat(range(size), list(map(len, parts)))
    places = np.concatenate([spacing * np.arange(len(each)) for each in parts])
    wanted = [min(start * len(samples) // starts[-1], len(samples) - 1) for start in starts[1:-1]]
    chosen = np.asarray(algorithms.argsort(samples, **order))[wanted]

    # Elements equal to a splitter go by rank and place, which is stable and spreads them evenly.
    left, right = (
        np.asarray(algorithms.searchsorted(own, samples[chosen], side, **order))
        for side in ("left", "right")
    )
    cuts = np.select([owners[chosen] < rank, owners[chosen] > rank], [left, right], places[chosen])
    return [0, *np.maximum.accumulate(cuts).tolist(), len(host)]
