"""Links a kernel's object code into a shared object."""

import re
import subprocess
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path

from ..errors import CompileError
from ..zig import memory_file, zig_executable
from .elf import NeedsLinkerError, make_shared

_MAPS = Path("/proc/self/maps")


def link_shared_object(
    code: bytes, is_native: bool, *more: bytes, libraries: Sequence[str] = ()
) -> bytes:
    """Return the shared object. Only for this machine's own kind can missing symbols be found."""
    if not more and not libraries:
        with suppress(NeedsLinkerError):
            return make_shared(code)
    return _run_linker([code, *more], is_native, libraries)


def _run_linker(objects: list[bytes], is_native: bool, libraries: Sequence[str]) -> bytes:
    with ExitStack() as stack:
        descriptors = []
        for contents in objects:
            source = stack.enter_context(memory_file())
            source.write(contents)
            source.flush()
            descriptors.append(source.fileno())
        command = [zig_executable(), "ld.lld", "-shared", "--threads=1", "-z", "noexecstack"]
        command += ["-Bsymbolic", "-o", "-", *(f"/proc/self/fd/{each}" for each in descriptors)]
        if libraries:
            command += [*libraries, *_system_libraries()]
        elif is_native:
            command += ["-z", "defs", "--as-needed", *_system_libraries()]
        try:
            result = subprocess.run(command, capture_output=True, pass_fds=descriptors)
        except OSError as error:
            raise CompileError(f"cannot run the linker: {error}") from None
    if result.returncode:
        raise CompileError(f"the linker failed: {result.stderr.decode(errors='replace')}")
    return result.stdout


@cache
def _system_libraries() -> list[str]:
    """Return the C and maths libraries, found among this process's own.

    One that an upgrade has replaced is marked as deleted, and its path leads to the new one.
    """
    pattern = r"(/.*/(?:lib[cm](?:\.so\.6|-[\d.]+\.so)|ld-musl[^/ ]*))(?: \(deleted\))?$"
    return sorted(set(re.findall(pattern, _MAPS.read_text(), re.MULTILINE)))
