"""The operators of `reduction`: their identities, and C functions that apply them."""

import ast
import math
import operator
import re
from dataclasses import dataclass
from typing import Any

from manylane.kernels.errors import RefusalError, spelling_hint
from manylane.kernels.translate import c
from manylane.kernels.translate.calls import call, closure
from manylane.kernels.translate.layout import render_function
from manylane.kernels.translate.types import Kind, Leaf, Type, as_scalar, describe, limits
from manylane.kernels.translate.values import Value, build, compound, convert, static
from manylane.omp.directives import Clause, Directive, expression_at
from manylane.omp.pragma import REDUCTIONS
from manylane.omp.translate.routines import Routine
from manylane.omp.translate.translator import HostTranslator


def _both(first: Any, second: Any) -> bool:
    return bool(first) and bool(second)


def _either(first: Any, second: Any) -> bool:
    return bool(first) or bool(second)


def least(total: Any, part: Any) -> Any:
    """Return the smaller value, or NaN if either is."""
    return part if part < total or part != part else total


def greatest(total: Any, part: Any) -> Any:
    """Return the larger value, or NaN if either is."""
    return part if part > total or part != part else total


# With each identity. Partial results of a subtraction are added, as OpenMP says. One of `min` or
# `max` is NaN only if the loop passes NaN on, as `np.minimum` does, so it is passed on again.
OPERATORS: dict[str, tuple[Any, float]] = {
    **dict.fromkeys("+-", (operator.add, 0)),
    "*": (operator.mul, 1),
    "&": (operator.and_, -1),
    "|": (operator.or_, 0),
    "^": (operator.xor, 0),
    **dict.fromkeys(("&&", "and"), (_both, 1)),
    **dict.fromkeys(("||", "or"), (_either, 0)),
    "min": (least, math.inf),
    "max": (greatest, -math.inf),
}


@dataclass(frozen=True)
class Reducer:
    """An operator, as a function of two values, and what each partial result starts from."""

    combine: Value
    start: Value | float

    def identity(self, t: HostTranslator, original: Value) -> Value:
        """Return the first value of a private copy of a variable or an element."""
        if isinstance(self.start, Value):
            return convert(call(t, self.start, [original], {}), original.type)
        if original.kind is Kind.TUPLE and self.combine.kind is Kind.FUNCTION:
            return compound(Kind.TUPLE, [self.identity(t, item) for item in original.items])
        if (number := as_scalar(original.type)) is None:
            problem = f"this operator cannot reduce a {describe(original.type)}"
            raise RefusalError(problem, "use 'declare reduction'")
        start = self.start
        if number.is_integral:
            low, high = limits(number.dtype)
            start = high if start == math.inf or (start == -1 and not low) else max(start, low)
        return convert(static(start), original.type)

    def define(self, t: HostTranslator, type_: Type) -> str:
        """Define `void f(T *out…, T *in…)`, and return its name."""
        inner, parameters = HostTranslator(t.unit, t.definition), dict[str, str]()

        def parameter(leaf: Leaf, label: str) -> str:
            parameters[label] = f"{c.declare(c.type_name(leaf), '__private *')}{label}"
            return f"(*{label})"

        out, other = (build(type_, parameter, label) for label in ("omp_out", "omp_in"))
        inner.line = t.line
        with inner.allocating(), t.unit.finishing():
            inner.copy([(out, inner.hold(call(inner, self.combine, [out, other], {})))])
        name = c.unused("py_combine", t.unit.names)
        t.unit.names.add(name)
        text, ambients = render_function(
            inner, f"static __attribute__((used)) void {name}", parameters
        )
        if ambients or any(self.combine.leaves()):
            raise RefusalError(
                "a combiner can use only omp_in and omp_out", "pass the rest in them"
            )
        t.unit.routines[name] = Routine(name, {}, type_, text=text)
        return name


def find_reducer(t: HostTranslator, clause: Clause) -> Reducer:
    """Return the operator that a clause names."""
    declared = t.unit.reductions | t.definition.function.__globals__.get(REDUCTIONS, {})
    declared |= t.reductions
    if clause.kind in declared:
        return _declared(t, clause, declared[clause.kind])
    if clause.kind not in OPERATORS:
        known = [*OPERATORS, *declared]
        hint = spelling_hint(clause.kind, known, f"use {' '.join(known)}, or 'declare reduction'")
        clause.refuse(f"unknown reduction operator '{clause.kind}'", hint)
    function, start = OPERATORS[clause.kind]
    return Reducer(static(function), start)


def _declared(t: HostTranslator, use: Clause, directive: Directive) -> Reducer:
    def function(parameters: str, clause: Clause, text: str, target: str) -> Value:
        found = re.fullmatch(rf"\s*{target}\s*([-+*&|^]?)=(.+)", text, re.DOTALL)
        if not found:
            clause.refuse(f"expected an assignment to {target}", f"write {target} = ...")
        result = f"{target} {found[1]} ({found[2]})" if found[1] else found[2].strip()
        expression_at(result, clause.at)
        node = expression_at(f"lambda {parameters}: ({result})", use.at)
        assert isinstance(node, ast.Lambda)
        return closure(t, node)

    declaration, initializer = directive.clauses[0], directive.find("initializer")
    combiner = re.sub(r"^[^:]*:([^:=]*:)?", "", declaration.kind)
    combine = function("omp_out, omp_in", declaration, combiner, "omp_out")
    if initializer is None:
        return Reducer(combine, 0)
    return Reducer(combine, function("omp_orig", initializer, initializer.kind, "omp_priv"))
