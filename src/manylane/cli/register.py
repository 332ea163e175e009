"""`manylane register` and `unregister`: show the platform to every program, lastingly."""

import os
import shlex
from contextlib import suppress
from pathlib import Path

import click

from manylane.cli.places import require_driver
from manylane.cli.vendors import (
    ICD_NAME,
    SYSTEM_VENDORS,
    as_setting,
    conda_vendors,
    other_drivers,
    write_icd,
    write_vendors,
    written_in,
)
from manylane.compiler.server.folder import user_folder

_folder_option = click.option(
    "--folder",
    type=click.Path(file_okay=False, path_type=Path),
    help="A vendors folder to use, in place of the system's.",
)
_user_option = click.option("--user", is_flag=True, help="For this user alone, even as root.")


@click.command()
@_folder_option
@_user_option
def register(folder: Path | None, user: bool) -> None:
    """Make the platform visible to all OpenCL programs.

    As root, this uses the system's vendors folder; in a conda environment, that environment's.
    Otherwise it makes a folder for this user, which OCL_ICD_VENDORS must name.
    """
    try:
        if shared := _shared_folder(folder, user):
            write_icd(shared / ICD_NAME, require_driver())
            click.echo(f"Wrote {shared / ICD_NAME}")
        else:
            _register_for_user()
    except OSError as error:
        raise click.ClickException(f"cannot write {error.filename}: {error.strerror}") from None


@click.command()
@_folder_option
@_user_option
def unregister(folder: Path | None, user: bool) -> None:
    """Undo `register`."""
    shared = _shared_folder(folder, user)
    paths = [shared / ICD_NAME] if shared else [*written_in(_user_vendors()), _session_file()]
    present = [path for path in paths if path.exists()]
    for path in present:
        try:
            path.unlink()
        except OSError as error:
            raise click.ClickException(f"cannot remove {path}: {error.strerror}") from None
        click.echo(f"Removed {path}")
    if not shared:
        with suppress(OSError):  # It stays if the user has put files in it.
            _user_vendors().rmdir()
    if not present:
        click.echo(f"Nothing to do: there is no {paths[0]}")
    elif not shared:
        click.echo("Now unset OCL_ICD_VENDORS, here and in your shell's start-up file.")


def _shared_folder(chosen: Path | None, for_user: bool) -> Path | None:
    """Give the folder that a loader reads unasked, if this user can write to one."""
    if chosen and for_user:
        raise click.UsageError("--folder and --user exclude each other")
    if for_user:
        return None
    return chosen or (SYSTEM_VENDORS if os.geteuid() == 0 else conda_vendors())


def _user_vendors() -> Path:
    return user_folder("XDG_CONFIG_HOME", ".config") / "manylane" / "vendors"


def _session_file() -> Path:
    return user_folder("XDG_CONFIG_HOME", ".config") / "environment.d" / "50-manylane.conf"


def _register_for_user() -> None:
    vendors, session = _user_vendors(), _session_file()
    # Our own folder is only a copy, so registering again looks past it for new drivers.
    if Path(os.environ.get("OCL_ICD_VENDORS", "")) == vendors:
        del os.environ["OCL_ICD_VENDORS"]
    others = other_drivers()
    for icd in written_in(vendors):
        icd.unlink(missing_ok=True)
    write_vendors(vendors, others)
    setting = f"OCL_ICD_VENDORS={shlex.quote(as_setting(vendors))}"
    session.parent.mkdir(parents=True, exist_ok=True)
    session.write_text(f"{setting}\n")
    click.echo(f"Wrote {vendors}, which lists Manylane and {len(others)} other driver(s).")
    click.echo(f"Desktop sessions use it from the next login, through {session}.")
    click.echo(f"For shells, add this line to your start-up file:\n\n    export {setting}")
