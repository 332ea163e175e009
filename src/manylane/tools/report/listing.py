"""A kernel's source, with notes under its lines."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from manylane.compiler.frontend.program import SOURCE_NAME
from manylane.compiler.ir.debug import DebugInfo, Position
from manylane.compiler.passes.prepare import PreparedKernel
from manylane.tools.names import python_name

_NAMES_A_FILE = re.compile(r'^#\s*line\s+\d+\s+"', re.MULTILINE)
_CONTEXT = 1  # Lines around a note in another function.


class Listing:
    """Finds instructions' places in the kernel's module, as that is at the time."""

    def __init__(self, kernel: PreparedKernel) -> None:
        self._kernel = kernel
        self._module, self._information = kernel.module, DebugInfo(kernel.module)
        self._notes: dict[tuple[str, int], dict[int, dict[str, None]]] = defaultdict(dict)
        information, subprogram = self._information, kernel.function.location
        self._texts: dict[str, str] = {}
        for file in information.find("DIFile"):
            name, text = information.text(file, "filename"), information.text(file, "source")
            # For a file that `#line` names, clang embeds the text that holds the directive.
            if text and (name == SOURCE_NAME or not _NAMES_A_FILE.search(text)):
                self._texts[name] = text
        fields = information.fields(subprogram)
        file = information.text(fields["file"], "filename")
        self.heading = Position(file, int(fields.get("line", 1)), 0)
        locations = dict.fromkeys(each.location for each in kernel.function.instructions())
        own = (information.position([*information.callers(n)][-2:][0]) for n in locations if n)
        self._last = max((each.line for each in own if each and each.file == file), default=0)

    def position(self, location: str) -> Position | None:
        """Return the innermost place that the user wrote."""
        if self._module is not self._kernel.module:  # A pass through LLVM renumbers the nodes.
            self._module, self._information = self._kernel.module, DebugInfo(self._kernel.module)
        is_python = self.heading.file not in self._texts and SOURCE_NAME in self._texts
        for each in self._information.callers(location):
            place = self._information.position(each)
            is_ours = place and (
                place.file.endswith("base.h") or (place.file == SOURCE_NAME and is_python)
            )
            if place and not is_ours:
                return place
        return None

    def add(self, place: Position | None, note: str) -> None:
        """Put a note under a line, once. A Python line has no columns that would match."""
        if not place:
            place, note = self.heading._replace(column=1), f"{note} (merged from several lines)"
        column = place.column if place.file in self._texts else 0
        if place.file.endswith(".py"):
            note = re.sub(r"\bpy_\w+", lambda name: python_name(name[0]), note)
        self._notes[place.file, place.line].setdefault(column, {})[note] = None

    def lines(self) -> Iterator[str]:
        """Yield the kernel's own lines, and those around notes in the functions that it calls."""
        shown: dict[str, set[int]] = defaultdict(set)
        own, last = self._text(self.heading.file), self._last
        while "".join(own[last : last + 1]).strip() == "}":
            last += 1
        shown[self.heading.file].update(range(self.heading.line, last + 1))
        for file, number in self._notes:
            margin = 0 if number in shown[file] else _CONTEXT
            shown[file].update(range(max(number - margin, 1), number + margin + 1))
        for file, numbers in shown.items():
            yield f"{file}:"
            text = self._text(file)
            for number in sorted(numbers):
                if number - 1 not in numbers and number > min(numbers):
                    yield "  ..."
                yield from self._line(file, number, "".join(text[number - 1 : number]))

    def _line(self, file: str, number: int, line: str) -> Iterator[str]:
        yield f"{number:5} | {line.expandtabs(4)}".rstrip()
        for column, notes in sorted(self._notes.get((file, number), {}).items()):
            before = line.encode()[: column - 1].decode(errors="replace")
            before = before if column else line[: len(line) - len(line.lstrip())]
            yield from (f"      | {' ' * len(before.expandtabs(4))}^ {note}" for note in notes)

    def _text(self, file: str) -> list[str]:
        if file not in self._texts:
            try:
                return Path(file).read_text(errors="replace").split("\n")
            except OSError:
                return []
        text = self._texts[file].encode(errors="replace").decode()
        return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
