"""Times the transfer-overlap sample beside another driver, and `ml.stream` beside its stages."""

import functools
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

import manylane as ml
from manylane.samples import transfer_overlap
from manylane.samples.double_buffering import Exchange

_BUFFER_BYTES, _ROUNDS, _WAVEFRONTS = 10 << 20, 40, 7


@ml.kernel
def churn(x: Any, y: Any, turns: int) -> None:
    """Compute for as long as `turns` says."""
    value = x[ml.global_id(0)]
    for _ in range(turns):
        value = value * value * 0.25 + 0.75
    y[ml.global_id(0)] = value


def _least(action: Callable[[], object], device: ml.Device) -> float:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        action()
        device.synchronize()
        times.append(time.perf_counter() - start)
    return min(times)


def compare_rounds(devices: list[ml.OpenCLDevice]) -> None:
    """Print each form's median round. Every driver gets the loops that balance the first."""
    source = Path(transfer_overlap.__file__).with_suffix(".cl").read_text()
    loops = 0
    click.echo(f"| ms a round | {' | '.join(transfer_overlap.FORMS)} | serial over full | steps |")
    for device in devices:
        reduce, medians = cl.Kernel(device.build(source, ()), "reduce"), []
        for numbers, overlaps in transfer_overlap.FORMS.values():
            flags = transfer_overlap.memory_flags(numbers, device.cl_device)
            settings = _BUFFER_BYTES // 4, flags, overlaps, loops or 10, _WAVEFRONTS
            exchange = Exchange(device.queue, reduce, *settings)
            loops = exchange.loops = loops or transfer_overlap.balanced_loops(exchange)
            seconds, sums = exchange.run(_ROUNDS, range(_ROUNDS))
            is_right = sums.tolist() == exchange.expected(_ROUNDS)
            if not is_right and device is devices[0]:
                raise click.ClickException(f"the sums are wrong on {device}")
            medians.append(statistics.median(seconds) * 1e3 if is_right else np.nan)
        figures = (*medians, medians[0] / medians[-1])
        cells = " | ".join(f"{each:.3f}".replace("nan", "wrong sums") for each in figures)
        rows = transfer_overlap.timeline(exchange, 5)
        steps = {row: statistics.median(b - a for a, b, _ in rows[row]) * 1e3 for row in rows}
        texts = ", ".join(f"{row} {each:.3f}" for row, each in steps.items())
        click.echo(f"| {device.platform}, -k {loops} | {cells} | {texts} |")


def _copy_all(device: ml.OpenCLDevice, rows: int, up: Any = None, down: Any = None) -> None:
    """Upload one array in chunks, download another, or do both at once."""
    buffers, events = [device.allocate(4 * rows) for _ in range(2)], []
    for start in range(0, len(down if up is None else up), rows):
        pairs: Any = [] if up is None else [(buffers[0], up[start : start + rows])]
        pairs += [] if down is None else [(down[start : start + rows], buffers[1])]
        events += [cl.enqueue_copy(device.queue, *ends, is_blocking=False) for ends in pairs]


def compare_stream(
    device: ml.OpenCLDevice,
    name: str,
    source: Callable[[], NDArray[Any]],
    out: NDArray[Any] | None,
    turns: int,
    rows: int,
) -> None:
    """Print the rate of each stage alone, of the stream, and its share of the slowest stage's."""
    x, scratch = source(), ml.zeros(rows, np.float32)
    stages, both = {}, 0.0
    if device.shares_host_memory:
        stages["kernel"] = _least(lambda: churn[len(x)](source(), out, turns), device)
    else:
        resident, chunks = ml.full(rows, 1, np.float32), range(len(x) // rows)
        launch = functools.partial(churn[rows], resident, scratch, turns)
        stages["upload"] = _least(lambda: _copy_all(device, rows, up=source()), device)
        stages["kernel"] = _least(lambda: [launch() for _ in chunks], device)
        if out is not None:
            stages["download"] = _least(lambda: _copy_all(device, rows, down=out), device)
            both = _least(lambda: _copy_all(device, rows, source(), out), device)

    options: dict[str, Any] = {"args": [scratch, turns]}
    if out is not None:
        options = {"out": out, "args": [turns]}
        out[::4099] = 0
    seconds = _least(lambda: ml.stream(churn, source(), chunk=rows, **options), device)
    if not (np.asarray(scratch if out is None else out)[::4099] == 1).all():
        raise click.ClickException(f"the result of '{name}' is wrong")
    rates = ", ".join(f"{stage} {x.nbytes / each / 1e9:.1f}" for stage, each in stages.items())
    rates += f"; up and down at once {x.nbytes / both / 1e9:.1f}" if both else ""
    slowest = max(stages.values())
    shares = f"{slowest / seconds:.0%} | {max(slowest, both) / seconds:.0%}"
    click.echo(f"| {name} | {rates} | {x.nbytes / seconds / 1e9:.1f} | {shares} |")


@click.command()
@click.option("--device", type=click.Choice(["cpu", "gpu"]), default="cpu", show_default=True)
@click.option("--peer", help="Part of the name of another driver, for the sample.")
@click.option("--size", type=click.IntRange(1), default=1024, help="MiB to stream.")
@click.option("--chunk", "chunks", type=click.IntRange(1), multiple=True, help="MiB; repeatable.")
@click.option("--turns", type=click.IntRange(0), default=50, help="The long kernel's length.")
def main(device: str, peer: str | None, size: int, chunks: list[int], turns: int) -> None:
    """Print both tables."""
    # Code that improved in the background would upset the balance of fill and kernel.
    os.environ.setdefault("MANYLANE_TIER", "best")
    try:
        found: list[Any] = [ml.device(f"{name}:{device}") for name in ("manylane", peer) if name]
    except LookupError as error:
        raise click.ClickException(str(error)) from None
    if peer and found[0] is found[1]:  # Manylane's GPU has NVIDIA's name too
        raise click.ClickException(f"no other driver matches '{peer}'")
    compare_rounds(found)

    x, out = np.ones((2, size << 18), np.float32)
    shares = "of the slowest stage | with up and down as one stage"
    click.echo(f"\n| ml.stream | stages alone, GB/s | stream, GB/s | {shares} |")
    with found[0] as chosen, tempfile.NamedTemporaryFile() as file:
        for chunk in chunks or [min(size, 64)]:
            if size % chunk:
                raise click.UsageError(f"{size} MiB are no whole number of chunks of {chunk}")
            cases: dict[str, Any] = {"short kernel": (out, 0), "long kernel": (out, turns)}
            if device == "gpu":
                cases["no download"] = None, 0
            for name, case in cases.items():
                compare_stream(
                    chosen, f"{name}, {chunk} MiB", lambda: x, case[0], case[1], chunk << 18
                )
        x.tofile(file.name)
        mapped = functools.partial(np.memmap, file.name, np.float32, "r")
        compare_stream(chosen, f"file, {chunk} MiB", mapped, out, 0, chunk << 18)
        if device == "gpu":
            x, out = ml.pinned((2, len(x)), np.float32)
            x[:] = 1
            compare_stream(chosen, f"pinned, {chunk} MiB", lambda: x, out, 0, chunk << 18)


if __name__ == "__main__":
    main()
