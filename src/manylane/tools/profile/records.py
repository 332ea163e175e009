"""Reads the files that runtime/core/trace.c writes. docs/formats.md describes them."""

import codecs
import re
from array import array
from collections.abc import Iterable, Iterator
from enum import IntEnum
from functools import lru_cache
from pathlib import Path

from manylane.tools.profile.events import (
    OPERATIONS,
    Call,
    Command,
    Compilation,
    Launch,
    Process,
    Queue,
    Use,
)

VERSION = 1
_CHUNK_BYTES = 256 << 10
_NO_RANK = 2**64 - 1
_LINE_DIRECTIVE = re.compile(r'#line (\d+) "(.*)"')

Words = tuple[int, ...]


class RecordError(ValueError):
    """A file is not one of the profiler's, or is damaged."""


class _Kind(IntEnum):
    LOST = 1
    PROCESS = 2
    QUEUE = 3
    KERNEL = 4
    COMMAND = 5
    FINISH = 6
    CALL = 7
    COMPILE = 8


def record_files(folder: Path) -> list[Path]:
    """List the files in which processes have recorded. A name starts with the process's id."""
    return list(folder.glob("*.records"))


def read_processes(paths: Iterable[Path], since: int = 0, until: int = 0) -> list[Process]:
    """Read each process's records, leaving out what began before `since`, a monotonic time.

    `until` is the time of day by which the processes had ended, if that is known.
    """
    clocks: dict[str, int] = {}
    processes = []
    for path in sorted(paths):
        try:
            process = _Reader(clocks, since).read(path)
        except (ValueError, LookupError, TypeError) as error:
            raise RecordError(f"cannot read {path}: {error}") from None
        if process and (process.commands or process.calls or process.compilations):
            processes.append(process)
            _end_calls(process, until)
    return sorted(processes, key=lambda each: (each.rank or 0, each.opened))


def _end_calls(process: Process, until: int) -> None:
    """Let what was under way when a process died last until then."""
    if not all(each.ended and each.returned for each in process.commands):
        process.died = max(process.span()[1], until)
        for command in process.commands:
            command.returned = command.returned or process.died


def _records(path: Path) -> Iterator[tuple[int, Words, str]]:
    """A file that ends among its records, as a broken-off copy does, has lost the rest."""
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            words, start = array("Q", chunk[: len(chunk) // 8 * 8]), 0
            while start < len(words) and (head := words[start]):
                middle, end = start + 1 + (head >> 16 & 0xFFFF), start + max(head >> 32, 1)
                if end > len(words) and len(chunk) < _CHUNK_BYTES:
                    break
                if not middle <= end <= len(words):
                    raise ValueError("a record runs past its end")
                text = chunk[8 * middle : 8 * end].rstrip(b"\0").decode(errors="replace")
                yield head & 0xFFFF, tuple(words[start + 1 : middle]), text
                start = end
            if len(chunk) < _CHUNK_BYTES and (start == len(words) or words[start]):
                yield _Kind.LOST, (), ""


class _Reader:
    """`clocks` has, for each machine, what turns its monotonic time into the time of day."""

    def __init__(self, clocks: dict[str, int], since: int) -> None:
        self._clocks, self._since, self._offset = clocks, since, 0
        self._queues: dict[int, Queue] = {}
        self._kernels: dict[int, tuple[str, str]] = {}
        self._launches: dict[Words, Launch] = {}
        self._outcomes: dict[int, Words] = {}
        self._returns: dict[int, int] = {}

    def read(self, path: Path) -> Process | None:
        records = _records(path)
        if (first := next(records, None)) is None:
            return None  # It was killed while it made the file.
        process = self._process(*first)
        for kind, values, text in records:
            match kind:
                case _Kind.FINISH:
                    self._outcomes[values[0]] = values
                case _Kind.COMMAND | _Kind.CALL | _Kind.COMPILE if values[1] < self._since:
                    pass
                case _Kind.COMMAND:
                    process.commands.append(self._command(values))
                case _Kind.CALL if not text:
                    self._returns[values[3]] = values[2] + self._offset
                case _Kind.CALL:
                    process.calls.append(Call(text, *self._moment(values), *values[3:]))
                case _Kind.COMPILE:
                    process.compilations.append(self._compilation(values, text))
                case _Kind.QUEUE:
                    queue = Queue(len(self._queues) + 1, text, *values[1:])
                    self._queues.setdefault(values[0], queue)
                case _Kind.KERNEL:
                    name, _, directive = text.partition("\n")
                    self._kernels[values[0]] = name, _source(directive)
                    self._launches.clear()  # It may have the address of an earlier kernel.
                case _Kind.LOST:
                    process.is_cut_short = True
        self._complete(process.commands)
        return process

    def _process(self, kind: int, values: Words, text: str) -> Process:
        if kind != _Kind.PROCESS or values[0] != VERSION:
            raise ValueError(f"it is not in version {VERSION} of the profiler's format")
        _, id, rank, monotonic, time_of_day = values
        host, _, program = text.partition("\n")
        self._offset = self._clocks.setdefault(host, time_of_day - monotonic)
        opened = monotonic + self._offset
        return Process(id, None if rank == _NO_RANK else rank, host, program, opened)

    def _moment(self, values: Words) -> tuple[int, int, int]:
        return values[0], values[1] + self._offset, values[2] + self._offset

    def _compilation(self, values: Words, text: str) -> Compilation:
        kind, kernel, variant, log = (*text.split("\n", 3), "", "", "")[:4]
        key, was_cached, in_background = values[3:]
        flags = bool(was_cached), bool(in_background)
        return Compilation(kind, kernel, variant, log, *self._moment(values), key, *flags)

    def _command(self, values: Words) -> Command:
        serial, queue, type, blocks, use_count, wait_count = values[2:8]
        waits = 8 + 3 * use_count
        uses, size = _uses(values[8:waits])
        rest = values[waits + wait_count :]
        command = Command(
            serial,
            OPERATIONS[type],
            self._queues[queue],
            values[0],
            values[1] + self._offset,
            bool(blocks),
            uses,
            values[waits : waits + wait_count],
            size=size,
        )
        if len(rest) == 2:
            command.size, command.host_address = rest
        elif rest:
            if rest not in self._launches:
                name, source = self._kernels[rest[0]]
                self._launches[rest] = Launch(name, source, rest[2::2], rest[3::2], rest[1])
            command.launch = self._launches[rest]
        return command

    def _complete(self, commands: list[Command]) -> None:
        """Give the commands what later records say of them."""
        for command in commands:
            command.returned = self._returns.get(command.serial, 0)
            if outcome := self._outcomes.get(command.serial):
                _, started, ended, error = outcome
                command.ended, command.error = ended + self._offset, -error
                command.started = command.ended if error else started + self._offset
        commands.sort(key=lambda each: each.called)


@lru_cache(4096)
def _uses(words: Words) -> tuple[tuple[Use, ...], int]:
    """Return a command's uses, and their size with each range counted once."""
    triples = zip(words[::3], words[1::3], words[2::3], strict=True)
    uses = tuple(Use(id >> 2, bool(id & 1), bool(id & 2), *range_) for id, *range_ in triples)
    return uses, sum(size for _, _, size in {(use.buffer, use.offset, use.size) for use in uses})


def _source(directive: str) -> str:
    match = _LINE_DIRECTIVE.fullmatch(directive)
    if not match or match[2].endswith(".cl"):
        return ""
    path = codecs.decode(match[2], "unicode_escape", "replace").encode("latin-1", "replace")
    return f"{Path(path.decode(errors='replace')).name}:{match[1]}"
