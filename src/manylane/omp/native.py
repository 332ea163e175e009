"""Gets a translated program as loaded code: from the disk cache, or else from the compiler."""

import ctypes
import functools
import json
import os
import struct
import tempfile
import threading
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any, BinaryIO

import manylane.compiler
from manylane.compiler.binary import DIGEST_SIZE, digest_of
from manylane.compiler.machine import runnable_targets
from manylane.compiler.server.cache import trim_now_and_then
from manylane.compiler.server.folder import cache_folder, distrust
from manylane.compiler.target import CPU_TARGETS
from manylane.compiler.zig import memory_file, zig_executable
from manylane.omp import runtime

FORMAT_VERSION = 1

_TRAILER = struct.Struct(f"<QQ{DIGEST_SIZE}s")

_lock = threading.Lock()
_open_files: list[BinaryIO] = []
"""A path that is used again would give the library that it gave before."""


@dataclass(frozen=True)
class Native:
    """A loaded program, and the compiler's remarks by the numbers of their constructs."""

    library: ctypes.CDLL
    remarks: list[tuple[int, str]]


def load_program(text: str, **settings: Any) -> Native:
    """Compile marked C, unless the cache has it, and load it."""
    library = runtime.load().path
    facts = (FORMAT_VERSION, _compiler_version(), host_target(), library, settings, text)
    folder, key = cache_folder(), digest_of(repr(facts).encode(errors="surrogatepass"))
    entry = None if distrust(folder) else folder / f"{key.hex()}.entry"
    contents = _read(entry, key) if entry else None
    if contents is None:
        contents = _compile(text, library, key, settings)
        entry = entry if entry and _write(entry, contents) else None
    code_size, remarks_size, _ = _TRAILER.unpack(contents[-_TRAILER.size :])
    return Native(_open(entry, contents), json.loads(contents[code_size:][:remarks_size]))


def _compile(text: str, library: str, key: bytes, settings: dict[str, Any]) -> bytes:
    from manylane.compiler.openmp.pipeline import Settings, compile_marked

    with _lock:
        compiled = compile_marked(text, Settings(CPU_TARGETS[host_target()], **settings), [library])
    remarks = json.dumps([(each.construct, each.text) for each in compiled.remarks]).encode()
    body = compiled.code + remarks
    return body + _TRAILER.pack(len(compiled.code), len(remarks), digest_of(key + body))


def _read(entry: Path, key: bytes) -> bytes | None:
    with suppress(OSError):
        contents = entry.read_bytes()
        if contents.endswith(digest_of(key + contents[: -_TRAILER.size])):
            with suppress(OSError):
                os.utime(entry)
            return contents
    return None


def _write(entry: Path, contents: bytes) -> bool:
    try:
        entry.parent.mkdir(0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=entry.parent, prefix=f"{entry.name}.") as partial:
            partial.write(contents)
            partial.flush()
            os.link(partial.name, complete := f"{partial.name}_")
        Path(complete).replace(entry)
        trim_now_and_then(str(entry), len(contents))
    except OSError:
        return False
    return True


def _open(entry: Path | None, contents: bytes) -> ctypes.CDLL:
    # Without DEEPBIND, a libgomp that is loaded globally would answer the `omp_*` calls.
    mode = os.RTLD_LOCAL | os.RTLD_DEEPBIND
    if entry:
        with suppress(OSError):
            return ctypes.CDLL(str(entry), mode)
    _open_files.append(file := memory_file())
    file.write(contents)
    file.flush()
    return ctypes.CDLL(f"/proc/{os.getpid()}/fd/{file.fileno()}", mode)


@functools.cache
def host_target() -> str:
    """Name the best target that this processor has, or the lesser one in `MANYLANE_CPU`."""
    present = runnable_targets()
    return wanted if (wanted := os.environ.get("MANYLANE_CPU")) in present else present[0]


@functools.cache
def _compiler_version() -> bytes:
    files = sorted(Path(manylane.compiler.__file__).parent.rglob("*.[pch]*"))
    states = [(n.name, n.stat()) for n in files if n.suffix != ".pyc"]
    stamps = [(name, state.st_size, state.st_mtime_ns) for name, state in states]
    zig_size = Path(zig_executable()).stat().st_size
    return digest_of(repr([stamps, zig_size, metadata.version("llvmlite")]).encode())
