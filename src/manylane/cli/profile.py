"""`manylane profile`: time a program's kernels, transfers and calls."""

import gc
import os
import shlex
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import click

from manylane.cli.launching import fail_after, outlive, platform_environment

_RANKS = ("OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID")


@click.command(context_settings={"allow_interspersed_args": False})
@click.option(
    "-o",
    "--output",
    "outputs",
    multiple=True,
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="Write a Chrome trace here, or for a name in .html a page; may be repeated.",
)
@click.option(
    "--records",
    type=click.Path(file_okay=False, path_type=Path),
    help="Keep the raw records in this folder; with no COMMAND, read them from it.",
)
@click.argument("command", nargs=-1)
def profile(outputs: tuple[Path, ...], records: Path | None, command: tuple[str, ...]) -> None:
    """Run COMMAND, print where its time went, and pass on its exit status."""
    from manylane.tools.profile.records import RecordError, read_processes, record_files
    from manylane.tools.profile.results import Profile
    from manylane.tools.profile.session import VARIABLE

    gc.disable()  # Millions of events make no garbage, and collecting would double the time.
    if not command and not (records and record_files(records)):
        raise click.UsageError("give a COMMAND, or with --records a folder that has records")
    for output in outputs:
        if not (output.exists() or (output.parent.is_dir() and os.access(output.parent, os.W_OK))):
            raise click.UsageError(f"cannot write {output}: its folder is missing or read-only")
    status = 0
    try:
        with ExitStack() as stack:
            folder = records or Path(stack.enter_context(tempfile.TemporaryDirectory("-manylane")))
            until, earlier = 0, record_files(folder) if command else []
            if command:
                folder.mkdir(parents=True, exist_ok=True)
                setting = {VARIABLE: str(folder.absolute())}
                status = outlive(command, platform_environment(only=True) | setting)
                until = time.time_ns()
            processes = read_processes(set(record_files(folder)).difference(earlier), until=until)
        result = Profile(shlex.join(command) or str(records), processes)
        click.echo(f"\n{result}" if command else result, err=bool(command))
        for output in map(_for_this_rank, outputs):
            result.save(output)
            click.echo(f"\nWrote {output}", err=True)
    except (OSError, RecordError) as error:
        fail_after(status, error)
    sys.exit(status)


def _for_this_rank(output: Path) -> Path:
    """Where a launcher starts a profiler for each rank, they must not all write one file."""
    rank = next(filter(None, map(os.environ.get, _RANKS)), "0")
    return output.with_stem(f"{output.stem}.{rank}") if rank != "0" else output
