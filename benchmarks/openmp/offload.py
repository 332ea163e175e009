"""Run with `python -m benchmarks.openmp.offload`: target loops against the same kernels."""

import argparse
import functools
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np

import manylane as ml
from manylane.omp import jit, omp

REPEATS = 20

Body = Callable[..., Any]


def saxpy(i: int, y: Any, x: Any, _: Any) -> None:
    """Add a multiple of one vector to another."""
    y[i] += 0.5 * x[i]


def jacobi(i: int, j: int, new: Any, old: Any, _: Any) -> None:
    """Relax a point of a grid that has a border."""
    new[i, j] = 0.25 * (old[i, j + 1] + old[i + 2, j + 1] + old[i + 1, j] + old[i + 1, j + 2])


def matmul(i: int, j: int, c: Any, a: Any, b: Any) -> None:
    """Find an element of a matrix product."""
    total = 0.0
    for k in range(len(b)):
        total += a[i, k] * b[k, j]
    c[i, j] = total


def mandelbrot(i: int, j: int, counts: Any, *_: Any) -> None:
    """Count the steps until a point escapes."""
    real, imaginary = np.float32(3 * j / len(counts) - 2), np.float32(3 * i / len(counts) - 1.5)
    x, y, steps = real, imaginary, 0
    while steps < 256 and x * x + y * y <= 4:
        x, y = x * x - y * y + real, 2 * x * y + imaginary
        steps += 1
    counts[i, j] = steps


def nbody(i: int, potentials: Any, bodies: Any, _: Any) -> None:
    """Add up the potential at a body."""
    total = 0.0
    for j in range(len(bodies)):
        apart = ml.float3(bodies[j, :3]) - ml.float3(bodies[i, :3])
        total += bodies[j, 3] * ml.rsqrt(ml.dot(apart, apart) + 0.01)
    potentials[i] = total


def dot(i: int, _: Any, x: Any, y: Any) -> Any:
    """Return a term of a scalar product."""
    return x[i] * y[i]


def residual(i: int, j: int, new: Any, old: Any, _: Any) -> Any:
    """Relax a point, and return the square of its change."""
    jacobi(i, j, new, old, _)
    return (new[i, j] - old[i + 1, j + 1]) ** 2


def as_kernel(body: Body) -> Callable[..., None]:
    """Return a function that launches a work-item for each element of `out`."""

    @ml.kernel
    def kernel(out: Any, a: Any, b: Any) -> None:
        if out.ndim == 1:
            body(ml.global_id(0), out, a, b)
        else:
            body(ml.global_id(1), ml.global_id(0), out, a, b)

    def run(out: Any, a: Any, b: Any) -> None:
        for _ in range(REPEATS):
            kernel[out.shape[::-1], None](out, a, b)
        out.device.synchronize()

    return run


def offloaded(body: Body) -> Callable[..., None]:
    """Return a function with an iteration for each element of `out`."""

    @jit
    def run(out: Any, a: Any, b: Any) -> None:
        for _ in range(REPEATS):
            if out.ndim == 1:
                with omp("target teams distribute parallel for"):
                    for i in range(len(out)):
                        body(i, out, a, b)
            else:
                with omp("target teams distribute parallel for collapse(2)"):
                    for i in range(out.shape[0]):
                        for j in range(out.shape[1]):
                            body(i, j, out, a, b)

    return run


def sum_as_kernel(body: Body) -> Callable[..., Any]:
    """Return a function that adds up terms: in groups that fill the device, then on the host."""

    @ml.kernel
    def kernel(out: Any, a: Any, b: Any, parts: Any) -> None:
        total = np.float32(0)
        if out.ndim == 1:
            for i in range(ml.global_id(), len(out), ml.global_size()):
                total += body(i, out, a, b)
        else:
            for i in range(ml.group_id(), out.shape[0], ml.num_groups()):
                for j in range(ml.local_id(), out.shape[1], ml.local_size()):
                    total += body(i, j, out, a, b)
        total = ml.group.sum(total)
        if ml.local_id() == 0:
            parts[ml.group_id()] = total

    def run(out: Any, a: Any, b: Any) -> Any:
        parts = ml.empty(8 * out.device.cl_device.max_compute_units, np.float32, out.device)
        for _ in range(REPEATS):
            kernel[256 * len(parts), 256](out, a, b, parts)
            total = parts.get().sum()
        return total

    return run


def sum_offloaded(body: Body) -> Callable[..., Any]:
    """Return a function that adds up a term for each element of `out`."""

    @jit
    def run(out: Any, a: Any, b: Any) -> Any:
        for _ in range(REPEATS):
            total = np.float32(0)
            if out.ndim == 1:
                with omp("target teams distribute parallel for reduction(+: total)"):
                    for i in range(len(out)):
                        total += body(i, out, a, b)
            else:
                with omp("target teams distribute parallel for collapse(2) reduction(+: total)"):
                    for i in range(out.shape[0]):
                        for j in range(out.shape[1]):
                            total += body(i, j, out, a, b)
        return total

    return run


def best_times(*runs: Callable[[], object]) -> list[float]:
    """Return the best time of one repeat of each, taking turns so that all see the same machine."""
    rounds: list[list[float]] = []
    while len(rounds) < 4 or sum(map(sum, rounds)) < 1:
        rounds.append([timeit.timeit(run, number=1) for run in runs])
    return [min(times) / REPEATS for times in zip(*rounds, strict=True)]


def main() -> None:
    """Print each loop's time, and its ratio to the kernel's."""
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.openmp.offload", description=__doc__
    )
    parser.add_argument("--device", default="gpu")
    device = ml.device(parser.parse_args().device)
    n = 8192 if device.kind == "gpu" else 1024
    loops: list[tuple[str, Body, list[tuple[int, ...]]]] = [
        ("saxpy", saxpy, [(2 * n * n,)] * 2),
        ("jacobi", jacobi, [(n, n), (n + 2, n + 2)]),
        ("matmul", matmul, [(n // 4, n // 4)] * 3),
        ("mandelbrot", mandelbrot, [(n // 2, n // 2)]),
        ("nbody", nbody, [(4 * n,), (4 * n, 4)]),
        ("dot, a reduction", dot, [(n * n,)] * 3),
        ("jacobi with a reduction", residual, [(n, n), (n + 2, n + 2)]),
        ("saxpy of 1,024, all overhead", saxpy, [(1024,)] * 2),
    ]
    print("| Loop | Offloaded, ms | Kernel, ms | Ratio of times |\n| --- | ---: | ---: | ---: |")
    for name, body, (shape, *others) in loops:
        makers = (
            (sum_offloaded, sum_as_kernel) if body in (dot, residual) else (offloaded, as_kernel)
        )
        random, (run, launch) = np.random.default_rng(0), (make(body) for make in makers)
        others = [*others, (1,), (1,)][:2]
        inputs = [ml.to_device(random.random(each, np.float32), device) for each in others]
        ours, theirs = (ml.zeros(shape, np.float32, device) for _ in range(2))
        runs = functools.partial(run, ours, *inputs), functools.partial(launch, theirs, *inputs)
        np.testing.assert_allclose(runs[0]() or 0, runs[1]() or 0, rtol=1e-4)
        np.testing.assert_array_equal(ours[-1000:].get(), theirs[-1000:].get())
        loop, kernel = best_times(runs[0], functools.partial(launch, ours, *inputs))
        print(f"| {name} | {loop * 1e3:.4f} | {kernel * 1e3:.4f} | {loop / kernel:.2f} |")


if __name__ == "__main__":
    main()
