"""The blocks that are being translated: the variables that they pin, and their memory."""

import ast
from dataclasses import dataclass, field, replace

from manylane.kernels.translate import c
from manylane.kernels.translate.types import (
    INT,
    Compound,
    Kind,
    Pointer,
    Type,
    as_scalar,
    scalar,
    widen,
)
from manylane.kernels.translate.values import Value
from manylane.kernels.translate.writer import Block, Line, flatten
from manylane.omp.directives import Directive
from manylane.omp.translate.unit import ALLOCATED


@dataclass(eq=False)
class Frame:
    """A function's body or a directive's block.

    A *pinned* variable keeps one type, and so one place in memory, throughout the frame: another
    thread, or another iteration, reads what is assigned to it. The block is translated again until
    each type covers all that is assigned. A `fresh` variable hides the one outside.
    """

    node: ast.AST
    directive: Directive | None = None
    pins: dict[str, Type | None] = field(default_factory=dict)
    fresh: set[str] = field(default_factory=set)
    private: set[str] = field(default_factory=set)
    is_checked: bool = False
    """For a team: whether threads may leave early, so that barriers must let the others follow."""
    ranges: list[tuple[str, Value]] = field(default_factory=list)
    """The loops whose iterations may wait for each other."""
    is_cancelled: bool = False
    lends: bool = False
    """Whether a task shares one of its own variables, and so must end before it does."""

    @property
    def leaves(self) -> tuple[str, ...]:
        return self.directive.leaves if self.directive else ()


@dataclass
class Heap:
    """The list of what one function or construct allocates, and where it may be collected."""

    name: str
    depth: int
    uses: int = 0
    keeps: bool = False
    """Whether other threads or tasks may hold its blocks, so that none can be freed here."""
    collections: list[tuple[Block, Line]] = field(default_factory=list)


def steady(type_: Type) -> Type:
    """Return the type of any value like this one."""
    if number := as_scalar(type_):
        return INT if number.weak and number.kind == "i" else scalar(number.dtype, number.weak)
    if isinstance(type_, Compound) and type_.kind is Kind.TUPLE:
        return replace(type_, items=tuple(map(steady, type_.items)))
    return type_


def cover(before: Type | None, after: Type) -> Type:
    """Return a type for both, which further values will soon stop changing."""
    return steady(after if before is None else widen(before, after))


def pointers_in(*values: Value) -> list[str]:
    """Return the addresses in some values that may lead into allocated memory."""
    leaves = (leaf for value in values for leaf in value.leaves())
    return [n.code for n in leaves if isinstance(n.type, Pointer) and ALLOCATED in n.type.origins]


def pointers_to_stack(*values: Value) -> list[str]:
    """Return the addresses in some values that lead to a private array or a record's copy."""
    leaves = (leaf for value in values for leaf in value.leaves())
    return [n.code for n in leaves if isinstance(n.type, Pointer) and n.type.space == "private"]


def names_in(block: Block) -> set[str]:
    """Return the C names that a block mentions."""
    return {name for line in flatten(block) for name in c.identifiers(line.text)}
