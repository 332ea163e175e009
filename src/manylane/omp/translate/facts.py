"""What translation finds out about a directive."""

import ast
from dataclasses import dataclass, field

from manylane.kernels.errors import Span
from manylane.omp.directives import Directive, variable_of


@dataclass
class Sharing:
    """Variables by how they are held. `shared` has those that change, or are listed as such.

    `arrays` has, by their clauses, the arrays whose elements are private rather than their names.
    """

    private: set[str] = field(default_factory=set)
    firstprivate: set[str] = field(default_factory=set)
    lastprivate: set[str] = field(default_factory=set)
    reduction: set[str] = field(default_factory=set)
    shared: set[str] = field(default_factory=set)
    arrays: dict[str, set[str]] = field(default_factory=dict)
    carried: set[str] = field(default_factory=set)
    """What one iteration may leave for another to read."""
    bound: set[str] = field(default_factory=set)
    """What has a value before the construct."""
    pinned: set[str] = field(default_factory=set)

    def notes(self) -> list[str]:
        lines = []
        for clause in ("shared", "private", "firstprivate", "lastprivate"):
            arrays = (name for name, clauses in self.arrays.items() if clause in clauses)
            if names := sorted({*getattr(self, clause), *arrays}):
                lines.append(f"{clause}: {', '.join(names)}")
        return lines


@dataclass(frozen=True)
class Construct:
    """A directive, with its block and the loops that it shares out."""

    directive: Directive
    node: ast.With
    sharing: Sharing
    loops: list[ast.For]

    @property
    def operators(self) -> dict[str, str]:
        """The operator of each reduced variable, apart from arrays."""
        pairs = (
            (variable_of(n), c.kind) for c in self.directive.each("reduction") for n in c.items
        )
        return {name: kind for name, kind in pairs if name not in self.sharing.arrays}


@dataclass(frozen=True)
class Orphan:
    """A directive that binds to the team of a caller, with the constructs around it so far."""

    directive: Directive
    around: tuple[Directive, ...]
    reduced: tuple[str, Span] | None
    """A variable of the called function that it reduces."""
