"""Says, line by line, what became of a function's directives."""

from dataclasses import dataclass, field

from manylane.kernels.errors import Span
from manylane.omp.translate.unit import HostUnit

OFFLOADED, NOT_OFFLOADED = "offloaded: ", "not offloaded, because "


class Report(str):
    """Text, which a prompt shows as it is."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


@dataclass
class Whereabouts:
    """Where one call ran its target regions, by the numbers of their sites."""

    has_devices: bool = True
    on_device: set[int] = field(default_factory=set)
    on_host: dict[int, str] = field(default_factory=dict)
    """With the reason for each."""


def describe(unit: HostUnit, remarks: list[tuple[int, str]], call: Whereabouts) -> Report:
    """Join the translator's notes with the compiler's remarks on each construct."""
    lines = []
    for at, notes in sorted(unit.notes.items(), key=lambda pair: (pair[0].file, pair[0].line)):
        lines.append(f"{at.file}:{at.line}: {notes.directive}")
        made = [text for number, text in remarks if unit.vector_loops.get(number) == at]
        texts = (_verdict(unit, at, call, n) if n.startswith(OFFLOADED) else n for n in notes.lines)
        lines += (f"    {text}" for text in dict.fromkeys([*texts, *made]))
    return Report("\n".join(lines) or "no directives: the function runs serially")


def _verdict(unit: HostUnit, at: Span, call: Whereabouts, planned: str) -> str:
    """Correct the plan for a region by what has happened at run time."""
    if not call.has_devices:
        return f"{NOT_OFFLOADED}there is no device; on one: {planned.removeprefix(OFFLOADED)}"
    sites = {number: site for number, site in enumerate(unit.targets) if site.at == at}
    reasons = (call.on_host.get(number, site.late_refusal) for number, site in sites.items())
    reason = " ".join(next(filter(None, reasons), "").splitlines()[:2])
    if not reason:
        return planned
    if call.on_device.isdisjoint(sites):
        return NOT_OFFLOADED + reason
    return f"{planned}; but at times on the host, because {reason}"
