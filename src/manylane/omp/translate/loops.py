"""Runs a chunk of a loop construct's iterations, in turn or in vector lanes."""

import ast
import contextlib
import functools
import operator
from collections.abc import Callable

from manylane.kernels.translate import c
from manylane.kernels.translate.operations import apply_operator
from manylane.kernels.translate.types import INT, INT32
from manylane.kernels.translate.values import Value, convert
from manylane.omp.translate import markers
from manylane.omp.translate.arms import array_between_arms
from manylane.omp.translate.constructs import Construction
from manylane.omp.translate.iterations import Nest
from manylane.omp.translate.liveness import literal_directive
from manylane.omp.translate.markers import marked, structured
from manylane.omp.translate.unit import ALLOCATED

_LENGTHS = ("simdlen", "safelen")


def run_chunk(it: Construction, nest: Nest) -> None:
    """Write the loops for the iterations from `lower` to before `upper`."""
    is_vector = "simd" in it.leaves and not _keeps_scalar(it, nest.levels[-1].node)
    if it.array_leaf == "simd" and not is_vector:
        with it.construct("team", "simd", reduces=False):
            nest.run(it.lower, it.upper, nest.in_turn, functools.partial(_around, it))
        return
    stretch = functools.partial(_in_lanes, it) if is_vector else nest.in_turn
    nest.run(it.lower, it.upper, stretch, functools.partial(_around, it))
    if "simd" not in it.leaves:
        it.notes.append("not vectorised across iterations, because it is not simd")


def _keeps_scalar(it: Construction, loop: ast.For) -> bool:
    inner = (literal_directive(each) for each in ast.walk(it.node))
    reason = ""
    if it.sharing.carried:
        name = min(it.sharing.carried)
        reason = f"an iteration may read the '{name}' of another: is it a reduction?"
    elif it.sharing.arrays:
        reason = f"each lane would need its own array '{min(it.sharing.arrays)}'"
    elif it.directive.find("ordered") or any(n and n.name == "ordered" for n in inner):
        reason = "it is ordered"
    elif not it.directive.find("safelen") and (array := array_between_arms(it.t, loop)):
        reason = f"an `if` may order its iterations' uses of '{array}': if not, give a safelen"
    if reason:
        it.notes.append(f"not vectorised, because {reason}")
    return bool(reason)


def _in_lanes(it: Construction, first: str, end: str, iteration: Callable[[Value], None]) -> None:
    t, sharing, indexed = it.t, it.sharing, it.t.unit.indexed
    assert it.nest is not None
    type_, t.unit.indexed = it.nest.levels[-1].position_type, set()
    with contextlib.ExitStack() as stack:
        stack.callback(lambda: t.unit.indexed.update(indexed))
        marker = stack.enter_context(marked(t, "simd"))
        t.unit.vector_loops[marker.number] = it.directive.at
        it.last_owner = it.last_owner or marker.number
        marker.numbers("range", first, end)
        marker.numbers("limit", type_.high + 1 if type_.dtype == INT32 else None)
        simdlen, safelen = (markers.constant_clause(t, it.directive, n) for n in _LENGTHS)
        if simdlen and safelen and simdlen > safelen:
            it.directive.each("simdlen")[0].refuse("simdlen exceeds safelen", "lower it")
        marker.numbers("simdlen", simdlen or it.promises.simdlen)
        marker.numbers("safelen", safelen)
        with structured(t):
            code = c.cast(c.type_name(type_), f"__omp_lower({marker.number})")
            iteration(t.hold(Value(type_, code)))
        is_small = t.unit.facts.are_small and ALLOCATED not in t.unit.indexed
        marker.numbers("small_arrays", 1 if is_small else None)
        last = sharing.lastprivate if it.last_owner == marker.number else set()
        own = sharing.firstprivate & sharing.pinned
        it.environment.privatise(marker, own, last, True, sharing.lastprivate - last)


def _around(it: Construction, number: str, iteration: Callable[[], None]) -> None:
    t = it.t
    with t.inside(t.block, t.scope.copy()), contextlib.ExitStack() as stack:
        if it.iterated:  # Later iterations wait for this one, even after a failure.
            stack.callback(t.emit, f"__omp_iterated({it.iterated});")
            stack.enter_context(t.catching())
            if t.is_checked:
                t.after_failure(is_certain=False)
        for name, (start, step) in it.linear.items():
            moved = apply_operator(t, operator.mul, Value(INT, number), step)
            t.assign({name: convert(apply_operator(t, operator.add, start, moved), start.type)})
        iteration()
        it.hand_on(number)
