"""What all the functions of one program for the host share."""

import ast
import contextlib
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from manylane.kernels.errors import Span
from manylane.kernels.translate.reports import LOG
from manylane.kernels.translate.unit import Unit
from manylane.omp.directives import Directive
from manylane.omp.threadprivate import ThreadPrivate
from manylane.omp.translate.facts import Construct

TEAM, HEAP = "py_team", "py_heap"
ALLOCATED = "allocated memory"

# The words before the log: the list of what outlives the call, and the way back into Python.
ARENA, CALL_BACK, DEVICE_COUNT = range(3)
HEADER_WORDS = 8
SYNCHRONISE = -1
"""In place of the number of a target directive: a call back to wait for the devices."""


def header_word(index: int) -> str:
    """Spell one of the words before the log."""
    return f"{LOG}[{index - HEADER_WORDS}]"


class Facts(NamedTuple):
    """What holds for every call of one translation."""

    are_disjoint: bool
    are_small: bool
    fastmath: bool


@dataclass
class Notes:
    """What `report` says of one directive."""

    directive: str
    lines: list[str]


@dataclass
class HostUnit(Unit):
    """One program for the host."""

    facts: Facts = Facts(False, False, False)  # noqa: RUF009
    constructs: int = 0
    routines: dict[Hashable, Any] = field(default_factory=dict)
    active: list[Any] = field(default_factory=list)
    names: set[str] = field(default_factory=set)
    renamed: dict[str, str] = field(default_factory=dict)
    """The Python variables whose names C has another use for, by their names in C."""
    cut_paths: int = 0
    """How often a path was given up, at a recursive call whose result is not known yet."""
    notes: dict[Span, Notes] = field(default_factory=dict)
    vector_loops: dict[int, Span] = field(default_factory=dict)
    reductions: dict[str, Directive] = field(default_factory=dict)
    directives: dict[ast.AST, Construct] = field(default_factory=dict)
    targets: list[Any] = field(default_factory=list)
    threadprivate: dict[int, ThreadPrivate] = field(default_factory=dict)
    uses_devices: bool = False
    always_calls_back: bool = False
    """Whether the code needs Python even if there is no device."""
    lends_stack: bool = False
    """Whether a task or a shared variable may outlive a private array or a record's copy."""
    avoids_stack: bool = False
    """Whether those are allocated instead."""
    leagues: int = 0
    """How many `target` and `teams` constructs are around the code that is being translated."""
    queries: int = 0
    """How many calls ask about threads or teams."""
    must_finish: bool = False
    """Whether the code that is being translated has no way to leave early."""

    @contextlib.contextmanager
    def finishing(self) -> Iterator[None]:
        """Mark the enclosed code, and what it calls, as having no way to leave early."""
        before, self.must_finish = self.must_finish, True
        try:
            yield
        finally:
            self.must_finish = before
