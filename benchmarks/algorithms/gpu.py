"""On the GPU: the rate of moving bytes against a copy's, and sorting against CuPy's."""

import importlib
from typing import Any

import numpy as np

import manylane as ml
from benchmarks.algorithms.cases import (
    NAMES,
    Data,
    check,
    least_seconds,
    manylane_calls,
    numpy_calls,
)

_BATCH = 10
_TRANSFERS = {"transform": 2, "reduce": 1, "count_if": 1, "scan": 2}
"""How many times each element crosses the memory bus. A copy's does twice."""


def compare(data: Data, seconds: float) -> list[list[str]]:
    """Return a table of milliseconds and ratios: in a stream of calls, and waiting for each."""
    x, keys = ml.to_device(data.values), ml.to_device(data.keys)
    out, answers = ml.empty_like(x), numpy_calls(data)
    streamed = manylane_calls(x, keys, out, ml.empty((), np.float32), ml.empty((), np.int64))
    awaited = manylane_calls(x, keys, out)
    copy = [least_seconds(lambda: out.set(x), seconds, batch) for batch in (_BATCH, 1)]
    cub = _cupy_sort(data, seconds)
    table = [["", f"ms in a stream of {_BATCH}", "ms alone", "ratio in a stream", "alone", "to"]]
    table.append(["copy", *_milliseconds(copy), "", "", ""])
    if cub:
        table.append(["cupy.sort", *_milliseconds(cub), "", "", ""])
    for name in NAMES:
        answer = answers[name]()
        check(name, streamed[name], answer)
        check(name, awaited[name], answer)
        times = [least_seconds(streamed[name], seconds, _BATCH)]
        times.append(least_seconds(awaited[name], seconds))
        if name in _TRANSFERS:
            ideal, rival = [each * _TRANSFERS[name] / 2 for each in copy], "a copy's rate"
        else:
            ideal, rival = cub, "cupy.sort" if cub else "nothing: CuPy is not installed"
        ratios = [f"{best / ours:.2f}" for best, ours in zip(ideal, times, strict=False)]
        table.append([name, *_milliseconds(times), *(ratios or ["", ""]), rival])
    return table


def _milliseconds(times: list[float]) -> list[str]:
    return [f"{1000 * each:.3f}" for each in times]


def _cupy_sort(data: Data, seconds: float) -> list[float]:
    try:
        cupy: Any = importlib.import_module("cupy")
    except ImportError:
        return []
    keys, wait = cupy.asarray(data.keys), cupy.cuda.runtime.deviceSynchronize
    cupy.sort(keys)
    return [least_seconds(lambda: cupy.sort(keys), seconds, batch, wait) for batch in (_BATCH, 1)]
