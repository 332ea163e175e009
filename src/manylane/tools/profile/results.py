"""A finished profile, and the forms in which it is shown."""

import os
import textwrap
from collections import Counter
from collections.abc import Sequence
from html import escape
from pathlib import Path

from manylane.tools.profile.advice import advise
from manylane.tools.profile.chrome import write_trace
from manylane.tools.profile.events import Process
from manylane.tools.profile.page import make_page
from manylane.tools.profile.tables import Table
from manylane.tools.profile.timeline import make_timeline
from manylane.tools.profile.totals import Total, call_totals, kernel_totals, transfer_totals
from manylane.tools.units import counted, duration

_NOTHING = "Nothing ran on Manylane's devices. Other drivers' devices are not profiled."
_WHY_SHORT = "its records filled the disk, reached 1 GiB or were cut off"
_TEXT_WIDTH = 100
_FRAME_PIXELS, _ROW_PIXELS = 190, 22


class Profile:
    """What some processes did. `str` gives the tables, and a notebook shows the timeline too."""

    def __init__(self, title: str, processes: Sequence[Process] = ()) -> None:
        self.title, self.processes = title, processes

    @property
    def kernels(self) -> list[Total]:
        return kernel_totals(self.processes)

    @property
    def transfers(self) -> list[Total]:
        return transfer_totals(self.processes)

    @property
    def calls(self) -> list[Total]:
        return call_totals(self.processes)

    @property
    def advice(self) -> list[str]:
        return advise(self.processes)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a page if the name ends in .html, and otherwise a Chrome trace."""
        timeline, path = make_timeline(self.processes), Path(path)
        with path.open("w", encoding="utf-8", errors="replace") as file:
            if path.suffix.lower() in (".html", ".htm"):
                file.write(make_page(timeline, self.title, self._summary_html()))
            else:
                write_trace(timeline, file)

    def __repr__(self) -> str:
        parts = ["\n".join(self._overview()), *(table.text() for table in self._tables())]
        if advice := self.advice:
            items = (
                textwrap.fill(f"- {piece}", _TEXT_WIDTH, subsequent_indent="  ") for piece in advice
            )
            parts.append("\n".join(["Advice", *items]))
        return "\n\n".join(parts)

    def _repr_html_(self) -> str:
        """The tables stand outside the frame, since some viewers of notebooks drop frames."""
        if not self.processes:
            return self._summary_html()
        timeline = make_timeline(self.processes)
        height = _FRAME_PIXELS + _ROW_PIXELS * (len(timeline.tracks) + len(timeline.processes))
        page = escape(make_page(timeline, self.title, ""))
        style = f"width:100%;height:{height}px;border:0"
        frame = f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'
        return frame + self._summary_html()

    def _summary_html(self) -> str:
        overview = "".join(f"<p>{escape(line)}</p>" for line in self._overview())
        advice = "".join(f"<li>{escape(piece)}</li>" for piece in self.advice)
        tables = "".join(table.html() for table in self._tables())
        return overview + tables + (f"<b>Advice</b><ul>{advice}</ul>" if advice else "")

    def _tables(self) -> list[Table]:
        parts = {"Kernel": self.kernels, "Transfer": self.transfers, "Host call": self.calls}
        return [Table.of(subject, rows) for subject, rows in parts.items() if rows]

    def _overview(self) -> list[str]:
        if not self.processes:
            return [_NOTHING]
        starts, ends = zip(*(process.span() for process in self.processes), strict=True)
        commands = [each for process in self.processes for each in process.commands]
        processes = counted(len(self.processes), "process", "processes")
        time = duration(max(ends) - min(starts))
        lines = [f"{counted(len(commands), 'command')} from {processes} in {time}"]
        troubles = {
            "Never finished": Counter(each.name for each in commands if not each.ended),
            "Failed": Counter(each.name for each in commands if each.error),
        }
        for trouble, names in troubles.items():
            if names:
                lines.append(
                    f"{trouble}: {', '.join(f'{n:,} {name}' for name, n in names.items())}"
                )
        return lines + [
            f"Only the start of {process} is here: {_WHY_SHORT}."
            for process in self.processes
            if process.is_cut_short
        ]
