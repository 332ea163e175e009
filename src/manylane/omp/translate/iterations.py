"""Numbers the iterations of a nest of loops, and writes the code for one of them."""

import ast
import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass

from manylane.kernels.translate import c
from manylane.kernels.translate.assignments import bind
from manylane.kernels.translate.comparisons import record_order
from manylane.kernels.translate.generators import iterable
from manylane.kernels.translate.loops import counter_type
from manylane.kernels.translate.operations import apply_operator
from manylane.kernels.translate.sequences import element, length
from manylane.kernels.translate.translator import Loop
from manylane.kernels.translate.types import INT, Kind, Scalar, python_int
from manylane.kernels.translate.values import Value, convert
from manylane.kernels.translate.writer import Line
from manylane.omp.translate.markers import fixed
from manylane.omp.translate.translator import HostTranslator

Stretch = Callable[[str, str, Callable[[Value], None]], None]
"""Runs positions of the innermost loop, from a first to before an end, given the code for one."""


@dataclass(frozen=True)
class Level:
    """One loop of a nest. Its iterations have positions, from zero."""

    node: ast.For
    sequence: Value
    count: Value

    @classmethod
    def of(cls, t: HostTranslator, node: ast.For) -> "Level":
        with t.at(node.iter):
            sequence = fixed(t, iterable(t, node.iter))
            return cls(node, sequence, fixed(t, length(t, sequence)))

    @property
    def position_type(self) -> Scalar:
        most = self.count.integer.high
        return Scalar(python_int(0, most).dtype, True, 0, max(most - 1, 0))

    def enter(self, t: HostTranslator, position: Value) -> None:
        """Assign the loop's variable."""
        value, is_range = element(t, self.sequence, position), self.sequence.kind is Kind.RANGE
        type_ = counter_type(*self.sequence.items) if is_range else None
        bind(t, self.node.target, convert(value, type_) if type_ else value)
        if type_ and isinstance(self.node.target, ast.Name):
            (start, stop, step), counter = self.sequence.items, t.look_up(self.node.target.id)
            is_up = step.integer.low >= 0
            record_order(t.scope, start if is_up else stop, counter, gap=int(not is_up))
            record_order(t.scope, counter, stop if is_up else start, gap=int(is_up))


class Nest:
    """Loops whose iterations are numbered as one sequence."""

    def __init__(self, t: HostTranslator, loops: list[ast.For]) -> None:
        self.t, self.levels = t, [Level.of(t, loop) for loop in loops]
        counts = (convert(level.count, INT) for level in self.levels)
        multiply = functools.partial(apply_operator, t, operator.mul)
        self.total = fixed(t, convert(functools.reduce(multiply, counts), INT)).code

    def run(self, lower: str, upper: str, stretch: Stretch, around: Callable[..., None]) -> None:
        """Run a range of iterations, in stretches along the innermost loop.

        `around` gets an iteration's number, and a function that writes its code.
        """
        t, (*outer, inner) = self.t, self.levels
        if not outer:
            stretch(lower, upper, lambda at: around(at.code, lambda: self._iteration([at])))
            return
        width = convert(inner.count, INT).code
        number, first, end, rest = (
            t.declare("long", n) for n in ("number", "first", "end", "rest")
        )
        t.emit(f"for ({number} = {lower}; {number} < {upper}; {number} += {end} - {first}) {{")
        t.emit(f"{rest} = {number} / {width};", f"{first} = {number} % {width};")
        t.emit(f"{end} = min({width}, {first} + {upper} - {number});")
        positions = [t.fresh(level.position_type, "position") for level in outer]
        for level, position in reversed(list(zip(outer, positions, strict=True))[1:]):
            count = convert(level.count, INT).code
            t.emit(f"{position.code} = {rest} % {count};", f"{rest} /= {count};")
        t.emit(f"{positions[0].code} = {rest};")

        def iteration(at: Value) -> None:
            around(f"({number} - {first} + {at.code})", lambda: self._iteration([*positions, at]))

        stretch(first, end, iteration)
        t.emit("}")

    def in_turn(self, first: str, end: str, iteration: Callable[[Value], None]) -> None:
        """Run a stretch as a plain loop."""
        t, type_ = self.t, self.levels[-1].position_type
        position, limit = t.fresh(type_, "position"), c.cast(c.type_name(type_), end)
        t.emit(f"for ({position.code} = {first}; {position.code} < {limit}; {position.code}++) {{")
        iteration(position)
        t.emit("}")

    def _iteration(self, positions: list[Value]) -> None:
        t = self.t
        for level, position in zip(self.levels, positions, strict=True):
            t.line = level.node.lineno
            level.enter(t, position)
        t.loops.append(Loop())
        try:
            t.run(self.levels[-1].node.body)
        finally:
            continues = t.loops.pop().continues
        t.merge([*continues, t.leave()])
        if continues:
            t.labels += 1
            for edge in continues:
                edge.block.append(Line(f"goto next_{t.labels};", edge.line))
            t.emit(f"next_{t.labels}:;")
