"""Times one contender's programs, and saves their results. It needs only NumPy and the contender.

Usage: worker.py PROGRAMS.py|PROGRAMS.so RESULTS.npz SECONDS NAME...
"""

import ctypes
import importlib.util
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np


def _sparse(random: np.random.Generator, n: int = 200_000) -> list[Any]:
    lengths = random.integers(4, 29, n)
    starts = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
    near = np.repeat(np.arange(n), lengths) + random.integers(-2000, 2000, starts[-1])
    columns = (near % n).astype(np.int32)
    return [np.zeros(n), starts, columns, random.random(starts[-1]), random.random(n), n]


def _matrices(random: np.random.Generator, n: int = 500) -> list[Any]:
    return [np.zeros((n, n)), random.random((n, n)), random.random((n, n)), n]


# Each program's arguments. Only the first needs restoring between runs.
INPUTS: dict[str, Callable[[np.random.Generator], list[Any]]] = {
    "pi": lambda _: [np.zeros(1), 50_000_000],
    "saxpy": lambda r: [*(r.random(n, np.float32) for n in (10**6, 10**6, 100)), 10**6, 100],
    "jacobi": lambda r: [(a := r.random((1000, 1000))), a.copy(), np.zeros(40), 1000, 40],
    "matmul_rows": _matrices,
    "matmul_dots": _matrices,
    "mandelbrot": lambda _: [np.zeros((700, 700), np.int32), 700, 256],
    "nbody": lambda r: [np.zeros((3, 4000)), r.random((4, 4000)), 4000],
    "sparse": _sparse,
    "task_sort": lambda r: [r.random(500_000), np.zeros(500_000), 500_000],
}
# The arguments that hold results, where that is not just the first.
_RESULTS = {"jacobi": (0, 2)}


def _load(path: str) -> Callable[[str], Callable[..., Any]]:
    if path.endswith(".py"):
        specification = importlib.util.spec_from_file_location("programs", path)
        assert specification and specification.loader
        module = sys.modules["programs"] = importlib.util.module_from_spec(specification)
        specification.loader.exec_module(module)
        return lambda name: getattr(module, name)
    library = ctypes.CDLL(path)
    return lambda name: lambda *given: library[name](*(getattr(n, "ctypes", n) for n in given))


def main(path: str, results: str, seconds: str, *names: str) -> None:
    """Save the best of each program's times, and the results of its last run."""
    find, saved = _load(path), dict[str, Any]()
    for name in names:
        program, arguments = find(name), INPUTS[name](np.random.default_rng(0))
        start = arguments[0].copy()
        program(*arguments)
        times: list[float] = []
        while len(times) < 3 or sum(times) < float(seconds):
            arguments[0][...] = start
            before = time.perf_counter()
            program(*arguments)
            times.append(time.perf_counter() - before)
        saved[name] = np.concatenate([arguments[at].ravel() for at in _RESULTS.get(name, (0,))])
        saved[f"{name} seconds"] = min(times)
    np.savez(results, **saved)


if __name__ == "__main__":
    main(*sys.argv[1:])
