"""Says, line by line, what became of a function's directives."""

from manylane.omp.translate.unit import HostUnit


class Report(str):
    """Text, which a prompt shows as it is."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


def describe(unit: HostUnit, remarks: list[tuple[int, str]]) -> Report:
    """Join the translator's notes with the compiler's remarks on each construct."""
    lines = []
    for at, notes in sorted(unit.notes.items(), key=lambda pair: (pair[0].file, pair[0].line)):
        lines.append(f"{at.file}:{at.line}: {notes.directive}")
        made = [text for number, text in remarks if unit.vector_loops.get(number) == at]
        lines += (f"    {text}" for text in dict.fromkeys([*notes.lines, *made]))
    return Report("\n".join(lines) or "no directives: the function runs serially")
