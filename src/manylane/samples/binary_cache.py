"""Keeps a program binary in a file, and rebuilds it when it is stale or damaged.

Manylane caches programs by itself. This is for hosts that must start quickly on any driver.
"""

import contextlib
import hashlib
import tempfile
import time
from pathlib import Path

import numpy as np
import pyopencl as cl

from manylane.samples.common.options import sample
from manylane.samples.common.run import Run, milliseconds

SOURCE = "kernel void scale(global int *data) { data[get_global_id(0)] *= FACTOR; }"


def cached_program(context: cl.Context, options: str, folder: Path) -> tuple[cl.Program, str]:
    """Return the program, and whether it was "loaded" or "built"."""
    # The name covers all that a binary depends on, so a stale one is never found.
    (device,) = context.devices
    facts = SOURCE, options, device.platform.version, device.name, device.driver_version
    path = folder / hashlib.sha256(repr(facts).encode()).hexdigest()

    # A driver may still refuse the binary, and some crash on a damaged one.
    with contextlib.suppress(OSError, cl.Error):
        stored = path.read_bytes()
        if hashlib.sha256(stored[32:]).digest() == stored[:32]:
            return cl.Program(context, [device], [stored[32:]]).build(), "loaded"

    program = cl.Program(context, SOURCE).build(options)
    (binary,) = program.binaries
    # Another process must never see half a file.
    with tempfile.NamedTemporaryFile(dir=folder, delete=False) as partial:
        partial.write(hashlib.sha256(binary).digest() + binary)
    Path(partial.name).replace(path)
    return program, "built"


@sample((1, 1024, 1 << 28, "The number of elements."), 1)
def main(run: Run) -> None:
    """Put a temporary cache through its cases, and check that each program works."""
    data = np.arange(run.size, dtype=np.int32)

    def attempt(case: str, factor: int, expected: str) -> None:
        context, start = run.device.context, time.perf_counter()
        program, how = cached_program(context, f"-DFACTOR={factor}", folder)
        times.setdefault((case, how), []).append(time.perf_counter() - start)
        buffer = run.buffer(data)
        cl.Kernel(program, "scale")(run.queue, data.shape, None, buffer)
        right.append(how == expected and np.array_equal(run.read(buffer, data), data * factor))

    right: list[bool] = []
    times: dict[tuple[str, str], list[float]] = {}
    for _ in run.steps("caches"):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            attempt("empty cache", 2, "built")
            attempt("second start", 2, "loaded")
            attempt("other options", 3, "built")
            for path in folder.iterdir():
                path.write_bytes(path.read_bytes()[:100])
            attempt("damaged file", 2, "built")
            attempt("after that", 2, "loaded")
    for (case, how), seconds in times.items():
        run.say(f"{case}: {how} in {milliseconds(run.mean(case, seconds))}")
    run.verify(right, True)
