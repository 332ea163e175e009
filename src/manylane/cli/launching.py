"""Starts a user's command with the platform visible, for `run` and for the tools."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import click

from manylane.cli.places import require_driver
from manylane.cli.vendors import as_setting, is_manylane, other_drivers, write_vendors
from manylane.compiler.binary import digest_of
from manylane.compiler.server.folder import cache_folder, distrust

_NOT_EXECUTABLE, _NOT_FOUND, _SIGNALLED = 126, 127, 128  # as shells report them
_KEYS = (signal.SIGINT, signal.SIGQUIT)
_PASSED_ON = (*_KEYS, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)


def platform_environment(only: bool, options: str = "") -> dict[str, str]:
    """Give this environment with Manylane visible, and with `options` added to every build."""
    environment = dict(os.environ)
    environment["OCL_ICD_VENDORS"] = as_setting(_vendors_folder([] if only else other_drivers()))
    environment.setdefault("MANYLANE_PYTHON", sys.executable)
    named = environment.pop("OCL_ICD_FILENAMES", "").split(":")
    if not only and (kept := [name for name in named if name and not is_manylane(name)]):
        environment["OCL_ICD_FILENAMES"] = ":".join(kept)
    if options:
        earlier = environment.get("MANYLANE_BUILD_OPTIONS", "")
        environment["MANYLANE_BUILD_OPTIONS"] = f"{earlier} {options}".strip()
    return environment


def become(command: Sequence[str], environment: Mapping[str, str]) -> NoReturn:
    """Replace this process by the command."""
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and so would COMMAND
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(command[0], list(command), environment)
    except (OSError, ValueError) as error:
        _cannot_run(command[0], error)


def outlive(command: Sequence[str], environment: Mapping[str, str]) -> int:
    """Run the command, survive the signals that end it, and give its status as a shell would."""
    child: subprocess.Popen[bytes] | None = None
    early: list[int] = []

    def pass_on(number: int, _frame: object) -> None:
        # A terminal sends its keys' signals to the whole group, so the child has them already.
        if not child:
            early.append(number)
        elif number not in _KEYS or not _has_terminal():
            child.send_signal(number)

    # What is ignored, as under nohup, must be so for the command too.
    heeded = [number for number in _PASSED_ON if signal.getsignal(number) != signal.SIG_IGN]
    handlers = {number: signal.signal(number, pass_on) for number in heeded}
    # While this one is ignored, a child's status is thrown away.
    handlers[signal.SIGCHLD] = signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    try:
        child = subprocess.Popen(command, env=environment, close_fds=False)
        for early_number in early:
            child.send_signal(early_number)
        status = child.wait()
    except (OSError, ValueError) as error:
        _cannot_run(command[0], error)
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    return status if status >= 0 else _SIGNALLED - status


def fail_after(status: int, problem: object) -> NoReturn:
    """End with a tool's own problem, which must not hide how the command failed."""
    click.echo(f"Error: {problem}", err=True)
    sys.exit(status or 1)


def _has_terminal() -> bool:
    """Tell whether this process is in the foreground of a terminal."""
    try:
        with Path("/dev/tty").open() as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


def _cannot_run(program: str, error: Exception) -> NoReturn:
    click.echo(f"Error: cannot run '{program}': {getattr(error, 'strerror', error)}", err=True)
    sys.exit(_NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_EXECUTABLE)


def _vendors_folder(others: list[str]) -> Path:
    """Give a folder that outlives this process, named after its contents so that runs share it."""
    contents = os.fsencode("\n".join([str(require_driver()), *others]))
    cache = cache_folder()
    if not distrust(cache):
        with suppress(OSError):
            cache.mkdir(parents=True, exist_ok=True, mode=0o700)
            folder = cache / f"vendors-{digest_of(contents).hex()[:16]}"
            write_vendors(folder, others)
            return folder
    folder = Path(tempfile.mkdtemp(prefix="manylane-vendors-"))
    write_vendors(folder, others)
    return folder
