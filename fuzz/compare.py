"""Comparing targets on a case."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fuzz.case import Case
from fuzz.targets import Contents, Target

WRONG_VALUES = "wrong values"


@dataclass(frozen=True)
class Comparison:
    """Two targets that must agree; if they are different devices, on portable cases only."""

    reference: Target
    subject: Target
    same_device: bool = True

    def applies_to(self, case: Case) -> bool:
        """Tell whether the two must agree on this case."""
        return self.same_device or case.portable


@dataclass(frozen=True)
class Fault:
    """A disagreement, or an error in either target. `kind` stays the same as a case shrinks."""

    comparison: Comparison
    kind: str
    detail: str

    @property
    def is_error(self) -> bool:
        """Whether a target gave no result at all."""
        return self.kind != WRONG_VALUES

    def __str__(self) -> str:
        pair = self.comparison
        return f"{pair.subject.name} against {pair.reference.name}: {self.detail}"


def find_fault(case: Case, comparisons: Iterable[Comparison]) -> Fault | None:
    """Return the first comparison that fails, running each target once."""
    contents: dict[Target, Contents] = {}
    for comparison in comparisons:
        if not comparison.applies_to(case):
            continue
        for target in (comparison.reference, comparison.subject):
            outcome = contents[target] if target in contents else target.run(case)
            if isinstance(outcome, str):
                kind = f"{target.name}: {_gist(outcome)}"
                return Fault(comparison, kind, f"{target.name} failed: {outcome}")
            contents[target] = outcome
        if difference := _difference(contents[comparison.reference], contents[comparison.subject]):
            return Fault(comparison, WRONG_VALUES, difference)
    return None


def _gist(message: str) -> str:
    """Return the line of an error that names its cause, without numbers or IR names."""
    lines = message.splitlines()
    causes = [line for line in lines[1:] if "error" in line.lower()] or lines
    return re.sub(r"%[\w.]+|\d+", "#", causes[-1])[:100]


def _difference(expected: Contents, actual: Contents) -> str | None:
    for name, wanted in sorted(expected.items()):
        got, as_bits = actual[name], f"u{wanted.itemsize}"
        differs = wanted.view(as_bits) != got.view(as_bits)
        wrong = np.flatnonzero(differs & ~(np.isnan(wanted) & np.isnan(got)))
        if wrong.size:
            first = wrong[0]
            return (
                f"{name}[{first}] is {got[first]}, not {wanted[first]}; "
                f"{wrong.size} of {wanted.size} differ, at {wrong[:12].tolist()}"
            )
    return None
