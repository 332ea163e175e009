"""Vendors folders: how an ICD loader finds drivers. Each .icd file in one names a library."""

import os
import re
from contextlib import suppress
from pathlib import Path

from manylane.cli.places import require_driver

SYSTEM_VENDORS = Path("/etc/OpenCL/vendors")
ICD_NAME = "manylane.icd"


def conda_vendors() -> Path | None:
    """Give the folder that the loader of the active conda environment reads."""
    prefix = os.environ.get("CONDA_PREFIX")
    return Path(prefix, "etc", "OpenCL", "vendors") if prefix else None


def as_setting(folder: Path) -> str:
    """Spell a folder for OCL_ICD_VENDORS. CUDA's loader appends a file's name without a slash."""
    return f"{folder}/"


def is_manylane(library: str) -> bool:
    """Tell whether a loader's entry names any installation of Manylane."""
    return "libmanylane" in Path(library.strip()).name


def other_drivers() -> list[str]:
    """List the libraries, Manylane's aside, that a loader would find in this environment."""
    default = Path(os.environ.get("OPENCL_VENDOR_PATH") or SYSTEM_VENDORS)
    chosen = os.environ.get("OCL_ICD_VENDORS")
    if not chosen:
        folders = filter(None, [default, conda_vendors()])
        libraries = _named_by([icd for folder in folders for icd in sorted(folder.glob("*.icd"))])
    elif Path(chosen).is_dir():
        libraries = _named_by(sorted(Path(chosen).glob("*.icd")))
    elif chosen.endswith(".icd"):
        libraries = _named_by([default / chosen, Path(chosen)])[:1]
    else:
        libraries = [chosen]
    return [library for library in dict.fromkeys(libraries) if not is_manylane(library)]


def write_icd(icd: Path, library: str | Path) -> None:
    """Write a .icd file in one step, readable by all, since a loader may be reading it."""
    icd.parent.mkdir(parents=True, exist_ok=True, mode=0o755)
    partial = icd.with_suffix(f".{os.getpid()}")
    partial.write_bytes(os.fsencode(library) + b"\n")
    partial.chmod(0o644)
    partial.replace(icd)


def write_vendors(folder: Path, others: list[str]) -> None:
    """Make a folder that lists Manylane and other drivers: naming one hides the system's."""
    write_icd(folder / ICD_NAME, require_driver())
    for number, library in enumerate(others):
        write_icd(folder / f"other-{number}.icd", library)


def written_in(folder: Path) -> list[Path]:
    """List the files that `write_vendors` makes in a folder, and none that a user has added."""
    others = (icd for icd in folder.glob("*.icd") if re.fullmatch(r"other-\d+", icd.stem))
    return [folder / ICD_NAME, *sorted(others)]


def _named_by(icds: list[Path]) -> list[str]:
    libraries = []
    for icd in icds:
        with suppress(OSError):
            libraries += os.fsdecode(icd.read_bytes()).strip().splitlines()[:1]
    return libraries
