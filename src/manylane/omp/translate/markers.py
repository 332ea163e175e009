"""Writes the markers that compiler/openmp/markers.h declares."""

import ast
import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from manylane.kernels.translate.conversions import constant_of
from manylane.kernels.translate.types import BOOL, INT
from manylane.kernels.translate.values import Value, convert, truth
from manylane.kernels.translate.writer import Block, Line
from manylane.omp.directives import Directive
from manylane.omp.translate.translator import HostTranslator
from manylane.omp.translate.unit import ARENA, header_word


@dataclass
class Marker:
    """One construct. Clauses can be added until it closes."""

    number: int
    body: Block = field(default_factory=list)
    clauses: list[str] = field(default_factory=list)

    def clause(self, name: str, *operands: str) -> None:
        if operands:
            self.clauses.append(f'__omp_clause({self.number}, "{name}", {", ".join(operands)});')

    def numbers(self, name: str, *operands: str | int | None) -> None:
        """Add a clause of integers, unless the first is missing."""
        if operands[0] is not None:
            self.clause(name, *(f"(long)({each})" for each in operands))

    def variables(self, name: str, variables: Iterable[str]) -> None:
        self.clause(name, *(f"&{each}" for each in variables))


@contextlib.contextmanager
def marked(t: HostTranslator, kind: str) -> Iterator[Marker]:
    """Put the enclosed code between a construct's markers."""
    t.unit.constructs += 1
    t.unit.effects += 1
    marker, line = Marker(t.unit.constructs), t.line
    with t.inside(marker.body):
        yield marker
    t.emit([Line(clause, line) for clause in marker.clauses])
    t.emit(f'if (__omp_begin({marker.number}, "{kind}")) {{', marker.body)
    t.emit(f"__omp_end({marker.number});", "}")


@contextlib.contextmanager
def structured(t: HostTranslator) -> Iterator[None]:
    """Let the enclosed code fail and allocate, and yet end at its end."""
    with t.allocating() as heap:
        with t.catching():
            yield
        if heap.uses:
            t.collect()
            t.emit(f"py_hand_over({heap.name}, (ulong)&{header_word(ARENA)});")


@contextlib.contextmanager
def critical(t: HostTranslator, name: str) -> Iterator[None]:
    """Let one thread at a time run the enclosed code."""
    with marked(t, "critical") as marker:
        marker.clause("name", f'"{name.encode().hex()}"')
        yield


def fixed(t: HostTranslator, value: Value) -> Value:
    """Put a value where no assignment, and no private copy, can change it."""
    return t.hold(value, set(t.scope.variables))


def integer_clause(t: HostTranslator, directive: Directive, name: str) -> str | None:
    """Evaluate a clause's integer."""
    clause = directive.find(name)
    if clause is None or not clause.items:
        return None
    with t.at(clause.items[0]):
        value = t.evaluate(clause.items[0])
        least = 0 if name in ("priority", "device") else 1
        if value.integer.high < least:
            clause.refuse(f"{name} needs a number of at least {least}", "change it")
        return fixed(t, convert(value, INT)).code


def condition_clause(t: HostTranslator, directive: Directive, name: str, leaf: str) -> str | None:
    """Evaluate the `if` or `final` that applies to one leaf."""
    for clause in directive.each(name):
        if clause.kind not in ("", *directive.leaves):
            clause.refuse(f"there is no '{clause.kind}' here", f"use '{directive.leaves[0]}'")
        if clause.kind in ("", leaf):
            with t.at(clause.items[0]):
                return fixed(t, convert(truth(t.evaluate(clause.items[0])), BOOL)).code
    return None


def constant_clause(t: HostTranslator, directive: Directive, name: str) -> int | None:
    """Evaluate a clause whose argument must be a positive constant."""
    clause = directive.find(name)
    if clause is None or not clause.items:
        return None
    item: ast.expr = clause.items[0]
    with t.at(item):
        value = t.evaluate(item)
        constant_of(value, f"the argument of {name}")
        if value.integer.low < 1:
            clause.refuse(f"{name} needs a number of at least 1", "change it")
        return value.integer.low
