"""Findings, and how they are made from the records that kernels and the runtime write."""

import linecache
import os
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from manylane.tools.names import python_name

KINDS = (
    *("out-of-bounds", "misaligned", "race", "divergence", "unawaited-copy", "uninitialised"),
    *("read-only", "write-only", "mapped", "leak"),
)

Record = dict[str, Any]

# The runtime's `enum object_kind`, and the values of cl_command_type that move bytes.
_OBJECTS = dict(enumerate(("context", "command queue", "memory object", "sampler"), 3))
_OBJECTS |= {7: "program", 8: "kernel", 9: "event"}
_COMMANDS = dict(enumerate(("ReadBuffer", "WriteBuffer", "CopyBuffer", "ReadImage"), 0x11F3))
_COMMANDS |= dict(enumerate(("WriteImage", "CopyImage", "CopyImageToBuffer"), 0x11F7))
_COMMANDS |= {0x11FA: "CopyBufferToImage", 0x1207: "FillBuffer", 0x1208: "FillImage"}
_COMMANDS |= dict(enumerate(("ReadBufferRect", "WriteBufferRect", "CopyBufferRect"), 0x1201))


class Process(NamedTuple):
    """A process that used OpenCL. Its rank is None outside MPI."""

    host: str
    id: int
    rank: int | None


@dataclass(frozen=True)
class WorkItem:
    """Ids, with one number for each dimension of the launch."""

    global_id: tuple[int, ...]
    local_id: tuple[int, ...]
    group_id: tuple[int, ...]


@dataclass(frozen=True)
class Site:
    """A place in a kernel, and what happens there. Without debug information it has no file."""

    access: str
    file: str | None = None
    line: int | None = None
    column: int | None = None
    source: str = ""
    callers: tuple[tuple[str, int], ...] = ()

    @property
    def identity(self) -> Hashable:
        """The read and the write of `x += 1` are one site."""
        return (self.file, self.line, self.column) if self.file else self.access


@dataclass
class Finding:
    """One fault. The fields that do not apply to its kind are None; sizes count bytes."""

    kind: str
    kernel: str | None = None
    site: Site | None = None
    item: WorkItem | None = None
    other_site: Site | None = None
    other_item: WorkItem | None = None
    variable: str | None = None
    argument: int | None = None
    space: str | None = None
    offset: int | None = None
    size: int | None = None
    object_size: int | None = None
    alignment: int | None = None
    index: int | None = None
    count: int | None = None
    command: str | None = None
    object: str | None = None
    processes: list[Process] = field(default_factory=list)

    @property
    def identity(self) -> Hashable:
        """What repeats of this finding share. A race is the same from either side."""
        sites = frozenset(each.identity for each in (self.site, self.other_site) if each)
        return self.kind, self.kernel, sites, self.variable, self.command, self.object


def finding_from(record: Record) -> Finding:
    """Return the finding that a record stands for."""
    plain = ("variable", "argument", "space", "offset", "size", "object_size", "index", "count")
    finding = Finding(record["kind"], **{name: record[name] for name in plain if name in record})
    if finding.kind == "leak":
        finding.object, finding.count = _OBJECTS[record["object"]], 1
        finding.kernel = record["name"] or None
    elif "command" in record:
        finding.command = "clEnqueue" + _COMMANDS.get(record["command"], "…")
        finding.site = Site(record["access"])
    else:
        finding.kernel, finding.site = record["site"]["kernel"], _site(record["site"])
        finding.item = _work_item(record["grid"], *record["item"])
        if finding.variable and (finding.site.file or "").endswith(".py"):
            finding.variable = python_name(finding.variable, finding.site.source)
    if finding.kind == "misaligned":
        finding.alignment = record["site"]["align"]
    if "other_site" in record:
        finding.other_site = _site(record["other_site"])
    if "other_item" in record:
        finding.other_item = _work_item(record["grid"], *record["other_item"])
    return finding


def _site(record: Record) -> Site:
    if "file" not in record:
        return Site(record["access"])
    file, line = record["file"], record["line"]
    # A `#line` directive names a file that was not compiled, and whose columns are other ones.
    is_compiled = bool(record["source"])
    source = record["source"] or _quote(file, line)
    callers = tuple(dict.fromkeys((name, number) for name, number in record["callers"]))
    column = record["column"] if is_compiled else None
    return Site(record["access"], file, line, column, source, callers)


def _quote(file: str, line: int) -> str:
    return linecache.getline(file, line).strip() if os.path.isfile(file) else ""  # noqa: PTH113, it never raises


def _work_item(grid: Sequence[Sequence[int]], group: int, item: int) -> WorkItem:
    """Return the ids that go with the number of a group, and of an item within it."""
    ids = []
    for size, enqueued, offset in grid:
        group, group_id = divmod(group, -(-size // enqueued))
        item, local_id = divmod(item, min(enqueued, size - group_id * enqueued))
        ids.append((offset + group_id * enqueued + local_id, local_id, group_id))
    return WorkItem(*zip(*ids, strict=True))
