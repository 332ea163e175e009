"""`manylane check`: find the faults in a program's kernels and in its use of OpenCL."""

import sys
import tempfile
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

import click

from manylane.cli.launching import fail_after, outlive, platform_environment
from manylane.tools.check.findings import Finding
from manylane.tools.check.report import BUILD_OPTIONS, FOLDER_VARIABLE, Report
from manylane.tools.check.suppressions import Suppression, parse_suppressions
from manylane.tools.check.text import describe

_POLL_SECONDS = 0.2


@click.command(context_settings={"allow_interspersed_args": False})
@click.option(
    "--json",
    "json_file",
    type=click.File("w", lazy=False),
    metavar="FILE",
    help="Also write the report there as JSON; - is the standard output.",
)
@click.option(
    "--suppress", multiple=True, metavar="RULE", help="Hide findings: 'KIND [KERNEL [FILE:LINE]]'."
)
@click.option(
    "--suppressions",
    type=click.File(errors="replace"),
    multiple=True,
    metavar="FILE",
    help="Read such rules from a file, one to a line.",
)
@click.option("--as-gpu", is_flag=True, help="Let the CPU call itself a GPU.")
@click.option(
    "--scratch",
    type=click.Path(exists=True, file_okay=False, writable=True, resolve_path=True),
    metavar="FOLDER",
    help="Gather findings under this folder, which the hosts of an MPI job must share.",
)
@click.argument("command", nargs=-1, required=True)
def check(
    json_file: TextIO | None,
    suppress: tuple[str, ...],
    suppressions: tuple[TextIO, ...],
    as_gpu: bool,
    scratch: str | None,
    command: tuple[str, ...],
) -> None:
    """Run COMMAND, and report bad accesses, races, divergent barriers and leaks.

    The exit status is the command's if that is not 0, and otherwise 1 if anything was found.
    """
    rules = _read_rules(suppress, suppressions)
    environment = platform_environment(only=True, options=BUILD_OPTIONS)
    if as_gpu:
        environment["MANYLANE_AS_GPU"] = "1"
    with tempfile.TemporaryDirectory(
        prefix="manylane-check-", dir=scratch, ignore_cleanup_errors=True
    ) as folder:
        report = Report(Path(folder), rules)
        status = _run(command, environment | {FOLDER_VARIABLE: folder}, report)
    for line in report.summary():
        click.echo(f"manylane check: {line}", err=True)
    if json_file:
        try:
            json_file.write(report.to_json(status))
            json_file.flush()  # Click ignores the errors of closing it.
        except OSError as error:
            fail_after(status, f"cannot write {json_file.name}: {error.strerror}")
    sys.exit(status or int(bool(report.findings)))


def _read_rules(given: Iterable[str], files: Iterable[TextIO]) -> list[Suppression]:
    origin = "--suppress"
    try:
        rules = list(map(Suppression.parse, given))
        for file in files:
            origin = file.name
            rules += parse_suppressions(file.read())
    except ValueError as error:
        raise click.UsageError(f"{origin}: {error}") from None
    return rules


def _run(command: tuple[str, ...], environment: dict[str, str], report: Report) -> int:
    """Run the command, and show findings as they come. Leaks wait until they are all counted."""
    is_over = threading.Event()

    def follow() -> None:
        while not is_over.wait(_POLL_SECONDS):
            _show(each for each in report.update() if each.site)

    follower = threading.Thread(target=follow, daemon=True)
    follower.start()
    status = outlive(command, environment)
    is_over.set()
    follower.join()
    _show(each for each in report.update() if each.site)
    _show(each for each in report.findings if not each.site)
    return status


def _show(findings: Iterable[Finding]) -> None:
    for finding in findings:
        click.echo(describe(finding) + "\n" * bool(finding.site), err=True)
