"""Writes and evicts the entries of the disk cache. runtime/compile/cache.c looks them up."""

import os
import re
from contextlib import suppress
from pathlib import Path

from manylane.compiler.server.settings import CACHE_LIMIT

# With a second suffix, a file is still being written, or its writer was killed.
_ENTRY_NAME = re.compile(r"[0-9a-f]{32}\.(entry|cl)(\.[0-9a-f]{12})?")
_TRIMS_PER_TURNOVER = 32
_KEPT_FRACTION = 0.8


def store(entry: str, contents: bytes) -> bool:
    """Write an entry in one step, if there is a cache that can be written."""
    if not entry:
        return False
    path = Path(entry)
    partial = path.with_name(f"{path.name}.{os.urandom(6).hex()}")
    try:
        os.umask(0o077)
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(contents)
        partial.replace(path)
    except OSError:
        with suppress(OSError):
            partial.unlink()
        return False
    return True


def entries(folder: Path) -> dict[Path, os.stat_result]:
    """List a folder's entries, and none of the other files that a user may keep there."""
    found = {}
    for path in folder.glob("*.*"):
        with suppress(OSError):  # another process may be evicting too
            if _ENTRY_NAME.fullmatch(path.name):
                found[path] = path.stat()
    return found


def trim(folder: Path, size: int) -> None:
    """Evict the entries that were used longest ago, until the rest fit in `size` bytes."""
    by_age = sorted(entries(folder).items(), key=lambda entry: -entry[1].st_mtime_ns)
    for path, status in by_age:
        size -= status.st_size
        if size < 0:
            with suppress(OSError):
                path.unlink()


def is_trim_due(entry: str, entry_size: int) -> bool:
    """Tell whether to trim after this write: to list the cache after every one would be slow.

    The new entry's name serves as a random number, with odds in proportion to its size. Processes
    need share no counter, and the slack below the limit covers the writes between two trims.
    """
    return (
        int(Path(entry).stem, 16) % ((CACHE_LIMIT.value << 20) // _TRIMS_PER_TURNOVER) < entry_size
    )


def trim_now_and_then(entry: str, entry_size: int) -> None:
    """Keep the cache within its limit, after a write."""
    if is_trim_due(entry, entry_size):
        trim(Path(entry).parent, int((CACHE_LIMIT.value << 20) * _KEPT_FRACTION))
