"""Seeded inputs for each kernel, and how its OpenCL C form takes them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import manylane as ml
from benchmarks.python_kernels.kernels import BINS, GROUP, RADIUS, TILE, Single

Array = NDArray[Any]
Sizes = tuple[int, ...]


@dataclass(frozen=True)
class Case:
    """One launch. Results agree if all but `outliers` are within `tolerance` of the largest."""

    name: str
    sizes: tuple[Sizes, Sizes]
    arguments: list[Any]
    in_c: Callable[..., tuple[Any, ...]]
    """Rearranges the arguments for the OpenCL C form."""
    result: Callable[[list[Array]], Array] = lambda arrays: arrays[-1]
    tolerance: float = 1e-4
    outliers: float = 0.0


def cases(scale: float) -> Iterator[Case]:
    """Yield the cases, with about `scale` times the work that suits a small CPU."""
    random = np.random.default_rng(0)

    def size(base: int, dimensions: int, multiple: int) -> int:
        return max(round(base * scale ** (1 / dimensions) / multiple), 1) * multiple

    def uniform(shape: int | Sizes, low: float = -1, high: float = 1) -> Array:
        return random.random(shape, Single) * Single(high - low) + Single(low)

    def zeros(shape: int | Sizes, dtype: Any = Single) -> Array:
        return np.zeros(shape, dtype)

    def line(count: int) -> tuple[Sizes, Sizes]:
        return (count,), (GROUP,)

    def square(side: int) -> tuple[Sizes, Sizes]:
        return (side, side), (TILE, TILE)

    n = size(2**23, 1, GROUP)
    yield Case("saxpy", line(n), [Single(2.5), uniform(n), uniform(n)], lambda *a: (n, *a))

    n = size(2**21, 1, GROUP)
    market: list[Any] = [uniform(n, 5, 50), uniform(n, 5, 100), uniform(n, 0.25, 10)]
    market += zeros(n), zeros(n), Single(0.02), Single(0.3)
    yield Case("black_scholes", line(n), market, lambda *a: (*a, n), lambda a: np.stack(a[-2:]))

    n = size(1024, 2, TILE)
    view = [zeros((n, n), np.int32), Single(-2), Single(-1.25), Single(2.5 / n), 256]
    # Orbits at the edge of the set are chaotic, so rounding changes a few counts.
    yield Case("mandelbrot", square(n), view, lambda out, *a: (out, n, n, *a), outliers=0.01)

    n, tile = size(4096, 2, GROUP), ml.LocalMemory(16 * GROUP)
    system = [uniform((n, 4), 0.1, 2), zeros((n, 4)), Single(0.01)]
    yield Case("nbody", line(n), system, lambda a, out, soft: (a, out, tile, n, soft))

    n = size(640, 3, TILE)
    for name in ("sgemm_naive", "sgemm_tiled"):
        matrices = [uniform((n, n)), uniform((n, n)), zeros((n, n))]
        yield Case(name, square(n), matrices, lambda *a: (n, n, n, *a))

    n = size(160, 3, 32)
    grids = [random.random((n, n, n)), zeros((n, n, n), float), 0.4, 0.1]
    yield Case("stencil", ((n, n, n), (32, 4, 2)), grids, lambda u, v, *a: (u, v, n, n, n, *a))

    n, weights = size(2048, 2, TILE), uniform((2 * RADIUS + 1,) * 2, 0, 0.08)
    pictures = [random.integers(0, 256, (n, n), np.uint8), zeros((n, n), np.uint8), weights]
    yield Case("convolution", square(n), pictures, lambda *a: (*a, n, n), lambda a: a[1], 0.01)

    n = size(2**18, 1, GROUP)
    lengths = random.integers(4, 28, n)
    starts = np.cumsum([0, *lengths], dtype=np.int32)
    columns = (np.arange(n).repeat(lengths) + random.integers(-999, 999, starts[-1])) % n
    matrix = [starts, columns.astype(np.int32), uniform(columns.size), uniform(n), zeros(n)]
    yield Case("spmv", line(n), matrix, lambda *a: (n, *a))

    n = size(2048, 2, TILE)
    yield Case("transpose", square(n), [uniform((n, n)), zeros((n, n))], lambda *a: (*a, n, n))

    groups = size(128, 1, 1)
    n = groups * GROUP * 256
    counting = [random.integers(0, BINS, n, np.uint8), zeros(BINS, np.uint32)]
    yield Case("histogram", line(groups * GROUP), counting, lambda a, out: (a, n, out), tolerance=0)

    adding = [uniform(n, 0, 1), zeros(groups)]
    yield Case(
        "reduction",
        line(groups * GROUP),
        adding,
        lambda *a: (*a, ml.LocalMemory(4 * GROUP), n),
        lambda a: a[1].sum(dtype=float, keepdims=True),
    )
