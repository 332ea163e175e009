"""Run with `python -m benchmarks.scaling`. It needs gcc, and prints a table in Markdown."""

import argparse
import ctypes
import os
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np

from benchmarks.catalogue import make_workload
from benchmarks.contender import Contender
from benchmarks.workload import Memory

NAMES = ("mandelbrot", "nbody", "sgemm_naive")
SECONDS = 1.0
FLAGS = ("-O3", "-march=native", "-fopenmp", "-fno-math-errno", "-shared", "-fPIC")


def build_loops(scratch: str) -> ctypes.CDLL:
    """Compile and load the C forms."""
    library = Path(scratch, "loops.so")
    subprocess.run(["gcc", *FLAGS, Path(__file__).with_name("loops.c"), "-o", library], check=True)
    return ctypes.CDLL(str(library))


def time_loop(loops: ctypes.CDLL, name: str, scale: int, threads: int) -> float:
    """Return the best time of a C form, whose results must be right."""
    workload = make_workload(name, scale)
    arguments = [
        each.initial.ctypes if isinstance(each, Memory) else np.ctypeslib.as_ctypes(np.array(each))
        for each in workload.launches[0].args
        if isinstance(each, Memory | np.generic)
    ]
    loops.omp_set_num_threads(threads)
    best, end = float("inf"), time.perf_counter() + SECONDS
    while (start := time.perf_counter()) < end:
        loops[name](*arguments)
        best = min(best, time.perf_counter() - start)
    for expectation in workload.expectations:
        expectation.check(expectation.memory.initial)
    return best


def time_kernel(scratch: str, name: str, scale: int, threads: int, copies: int = 1) -> float:
    """Return the best time of a launch in one process, or at the joint rate of several."""
    environment = {"MANYLANE_THREADS": str(threads), "MANYLANE_CACHE_DIR": scratch}
    loaded = threading.Barrier(copies, timeout=60 + 5 * scale)

    def run(_: int) -> list[float]:
        with closing(Contender("Manylane", "cpu", environment, 60 + 5 * scale)) as contender:
            contender.request("load", name, scale)
            loaded.wait()
            return [float(contender.request("time_case", SECONDS / 2)) for _ in range(3)]

    with ThreadPoolExecutor(copies) as pool:
        rounds = list(pool.map(run, range(copies)))
    # Only in their middle round are all the copies sure to be running.
    return min(rounds[0]) if copies == 1 else 1 / sum(1 / times[1] for times in rounds)


def main() -> None:
    """Time each form on one thread and on every core, and as a separate process on each core."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scaling", description=__doc__)
    parser.add_argument("--scale", type=int, default=4, help="do about so many times the work")
    scale, cores = parser.parse_args().scale, len(os.sched_getaffinity(0))
    print(f"| ms on 1 and {cores} threads | Manylane | Speed-up | OpenMP C | Speed-up | Apart |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory(prefix="benchmarks-") as scratch:
        loops = build_loops(scratch)
        for name in NAMES:
            ours = [time_kernel(scratch, name, scale, threads) for threads in (1, cores)]
            theirs = [time_loop(loops, name, scale, threads) for threads in (1, cores)]
            cells = [f"{a * 1e3:.1f}, {b * 1e3:.2f} | {a / b:.1f}" for a, b in (ours, theirs)]
            apart = ours[0] / time_kernel(scratch, name, scale, 1, copies=cores)
            print(f"| {name} | {' | '.join(cells)} | {apart:.1f} |", flush=True)


if __name__ == "__main__":
    main()
