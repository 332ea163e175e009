"""Watches the CPU's back end at work on a kernel, and notes what it decides."""

from collections.abc import Iterator

from manylane.compiler.cpu import compile_for_cpu
from manylane.compiler.cpu.context import Keeping
from manylane.compiler.cpu.regions import Region
from manylane.compiler.cpu.tiles import TileLoops
from manylane.compiler.ir import Instruction
from manylane.compiler.ir.debug import Position
from manylane.compiler.passes.debugging import VARIABLE_PREFIX
from manylane.compiler.passes.prepare import PreparedKernel
from manylane.compiler.vectorize.analysis import Analysis
from manylane.compiler.vectorize.widen import ELEMENTWISE
from manylane.tools.report.listing import Listing
from manylane.tools.report.patterns import (
    Access,
    Pattern,
    find_accesses,
    find_divergence,
    location_of,
)
from manylane.tools.units import counted

_MOST_NAMED = 6


def explain_for_cpu(kernel: PreparedKernel, listing: Listing) -> list[str]:
    """Compile the kernel, add notes to the listing, and return the lines of a summary."""

    def observe(region: Region, loops: TileLoops | None) -> None:
        start = listing.position(region.barrier) or listing.heading
        for note in _describe_kept(region, listing):
            listing.add(start, note)
        verdict = kernel.remarks.pop().partition(": ")[2]
        listing.add(start, f"from here: {verdict}" if region.barrier else verdict)
        verdicts.append(verdict)
        if loops:
            _annotate(loops, listing)
        else:
            _mark_obstacles(region, listing)

    verdicts: list[str] = []
    kernel.observer = observe
    compile_for_cpu(kernel, "ir")
    for remark in kernel.remarks:
        listing.add(listing.heading, remark)
    if not verdicts and not kernel.remarks:
        reason = "the variant asks for it" if kernel.program.optimise else "of -cl-opt-disable"
        is_empty = len(kernel.function.instructions()) == 1
        return ["the kernel does nothing" if is_empty else f"scalar, because {reason}"]
    return [*kernel.remarks, *dict.fromkeys(verdicts)]


def _annotate(loops: TileLoops, listing: Listing) -> None:
    """Describe the code that most tiles run, and the edges' only where that has nothing to say."""
    described: set[Position | None] = set()
    for version in filter(None, (loops.interior, loops.general)):
        is_edge = loops.interior is not None and version is loops.general
        found = [
            (listing.position(location), note)
            for location, note in _notes(version.analysis, loops.setting.merged, is_edge)
        ]
        for place, note in found:
            if place not in described:
                listing.add(place, note)
        described.update(place for place, _ in found)


def _notes(
    analysis: Analysis, merged: set[Instruction], is_edge: bool
) -> Iterator[tuple[str, str]]:
    for access in find_accesses(analysis):
        yield access.instruction.location, f"{access}{_means(access, merged)}"
    for branch, ends_loop in find_divergence(analysis):
        if is_edge:
            note = "divergent only at edges: other vectors pass one test and run unmasked"
        elif ends_loop:
            note = "divergent loop: a vector runs until its last lane is done"
        else:
            note = "divergent branch: each side runs under a mask"
        yield location_of(branch), note
    for call in analysis.function.calls("llvm."):
        if call.callee not in ELEMENTWISE and analysis[call].lane != 0:
            yield call.location, f"{call.callee} is called for each lane in turn"


def _means(access: Access, merged: set[Instruction]) -> str:
    if access.action == "atomic":
        return ""
    if access.instruction in merged:
        return ", moved as records and shuffled"
    if access.pattern is Pattern.STRIDED:
        return ", by a gather" if access.action == "load" else ", by a scatter"
    return ", after a test" if access.is_guessed else ""


def _mark_obstacles(region: Region, listing: Listing) -> None:
    for each in region.function.instructions():
        if each.ordering or "volatile" in each.flags:
            listing.add(listing.position(each.location), "atomic or volatile access")


def _describe_kept(region: Region, listing: Listing) -> Iterator[str]:
    for keeping in Keeping.FOR_EACH_ITEM, Keeping.ONCE:
        values = [value for value, how in region.kept.items() if how is keeping]
        if not values:
            continue
        names = list(dict.fromkeys(_name(value, listing) for value in values))
        listed = ", ".join(names[:_MOST_NAMED]) + ", ..." * (len(names) > _MOST_NAMED)
        size = counted(sum(value.type.size for value in values), "byte")
        whose = "for each work-item" if keeping is Keeping.FOR_EACH_ITEM else "for the group"
        yield f"kept across the barrier, {size} {whose}: {listed}"


def _name(value: Instruction, listing: Listing) -> str:
    if value.name.startswith(VARIABLE_PREFIX):
        return value.name.split(".")[1]
    place = listing.position(value.location)
    return f"a value from line {place.line}" if place else "a temporary"
