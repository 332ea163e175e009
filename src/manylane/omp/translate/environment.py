"""Writes a directive's data-sharing clauses, for each of the constructs that it combines."""

import ast
import contextlib
from collections.abc import Iterable, Iterator

import numpy as np

from manylane.kernels.translate.assignments import place_of
from manylane.kernels.translate.calls import call
from manylane.kernels.translate.memory import Array, Place, element_type
from manylane.kernels.translate.types import Kind
from manylane.kernels.translate.values import Value, static
from manylane.omp.directives import Directive, variable_of
from manylane.omp.translate import library
from manylane.omp.translate.facts import Sharing
from manylane.omp.translate.frames import names_in, pointers_to_stack
from manylane.omp.translate.liveness import names_read
from manylane.omp.translate.markers import Marker, critical, fixed
from manylane.omp.translate.reductions import Reducer, find_reducer
from manylane.omp.translate.translator import HostTranslator


def _as_array(value: Value) -> Value:
    return Array.single(value.items[0]).value if value.kind is Kind.RECORD else value


class Environment:
    """The variables of one translation of a directive. Making it enters them."""

    def __init__(self, t: HostTranslator, directive: Directive, sharing: Sharing) -> None:
        self.t, self.directive, self.sharing = t, directive, sharing
        self.reducers = {
            variable_of(item): (find_reducer(t, clause), item)
            for clause in directive.each("reduction")
            for item in clause.items
        }
        self.originals = {name: fixed(t, t.look_up(name)) for name in sorted(sharing.arrays)}
        sections = (self.reducers[name][1] for name in self.originals.keys() & self.reducers.keys())
        bounds = names_read(*sections) & t.scope.variables.keys()
        self.bounds = {name: fixed(t, t.look_up(name)) for name in sorted(bounds)}
        """What the reduced sections depend on, which the construct may change."""
        self.outer = dict(t.scope.variables)
        t.enter_pins(sorted(sharing.pinned - sharing.private - sharing.arrays.keys()))
        self.entered = dict(t.scope.variables)
        self.reductions = [self._reduction(name) for name in sorted(sharing.reduction)]

    def _reduction(self, name: str) -> list[str]:
        t, (reducer, item), value = self.t, self.reducers[name], self.entered[name]
        with t.at(item):
            identity = t.fresh(value.type, "identity")
            t.copy([(identity, reducer.identity(t, value))])
            combiner = reducer.define(t, value.type)
        pairs = zip(value.leaves(), identity.leaves(), strict=True)
        return [f'"{combiner}"', *(f"&{each.code}" for pair in pairs for each in pair)]

    def hide(self) -> None:
        """Start the private variables afresh."""
        t, names = self.t, self.sharing.private | self.sharing.arrays.keys()
        t.frames[-1].fresh = set(names)
        t.forget_facts(names | {name for frame in t.frames for name in frame.pins})
        for name in names:
            t.scope.variables.pop(name, None)
        t.enter_pins(sorted(self.sharing.pinned & names))

    def leave(self) -> None:
        """Bring back the variables from before the directive, with what it hands on."""
        t, sharing = self.t, self.sharing
        t.frames[-1].fresh = set()
        t.scope.variables, t.scope.reachable = dict(self.entered), True
        t.scope.facts, t.scope.has_raised = {}, False
        for name in sharing.firstprivate - sharing.lastprivate:
            t.scope.variables[name] = self.outer[name]
        t.enter_pins(sorted(sharing.pinned - sharing.private - self.entered.keys()))

    def codes(self, names: Iterable[str]) -> list[str]:
        """Return the C variables in which some variables enter the directive."""
        values = (self.entered[name] for name in sorted(names) if name in self.entered)
        return [leaf.code for value in values for leaf in value.leaves()]

    def shared(self) -> list[str]:
        """Return the shared C variables that may change. The others can go by value."""
        return self.codes(filter(self.t.owner, self.sharing.shared))

    def privatise(
        self,
        marker: Marker,
        first: set[str],
        last: set[str],
        reduces: bool,
        fresh: Iterable[str] = (),
    ) -> None:
        """Give a construct, whose body is complete, its clauses."""
        t, sharing = self.t, self.sharing
        private = t.slots(sharing.private.union(fresh)) & names_in(marker.body)
        marker.variables("private", sorted(private))
        marker.variables("firstprivate", self.codes(first))
        marker.variables("lastprivate", self.codes(last))
        for operands in self.reductions if reduces else ():
            marker.clause("reduction", *operands)

    def capture(self, marker: Marker, earlier: set[str]) -> None:
        """Have a task copy each of the `earlier` C variables that it uses and does not share."""
        t, sharing, shared = self.t, self.sharing, self.shared()
        listed = sharing.private | sharing.firstprivate | sharing.lastprivate | sharing.reduction
        others = t.slots(listed | sharing.arrays.keys() | t.threadprivate).union(shared)
        used = names_in(marker.body) & earlier.union(t.unit.ambients)
        t.unit.lends_stack |= not used.isdisjoint(pointers_to_stack(*self.entered.values()))
        marker.variables("shared", shared)
        marker.variables("firstprivate", sorted(used - others))

    def copy_arrays(self) -> dict[str, Value]:
        """Copy the elements of each firstprivate array."""
        names = (name for name, clauses in self.sharing.arrays.items() if "firstprivate" in clauses)
        return {n: self._like(library.copy, self.originals[n]) for n in sorted(names)}

    @contextlib.contextmanager
    def private_arrays(self, copies: dict[str, Value] | None = None) -> Iterator[None]:
        """Give the enclosed code its own elements, and afterwards combine those of reductions."""
        t, arrays = self.t, self.copy_arrays() if copies is None else dict(copies)
        for name, original in self.originals.items():
            if name in self.reducers:
                arrays[name] = self._partial_results(original, *self.reducers[name])
            elif name not in arrays:
                arrays[name] = self._like(np.empty_like, original)
        t.assign(arrays)
        latest = {name: t.look_up(name) for name in arrays if name in self.sharing.pinned}
        yield
        for name in sorted(self.originals.keys() & self.reducers.keys()):
            reducer, item = self.reducers[name]
            t.scope.reachable = True
            if name in latest:  # The name may stand for another array by now.
                self._call(library.fill, arrays[name], latest[name])
            views = [self._section(item, array) for array in (self.originals[name], arrays[name])]
            with critical(t, "array reduction"), t.catching():
                self._call(library.combine_into, *views, reducer.combine)

    def hand_on_arrays(self) -> None:
        """Copy the elements of each lastprivate array to its original."""
        for name, clauses in self.sharing.arrays.items():
            if "lastprivate" in clauses:
                copy = library.fill if name in self.sharing.pinned else library.copy_into
                self._call(copy, *map(_as_array, (self.originals[name], self.t.look_up(name))))

    def _partial_results(self, original: Value, reducer: Reducer, item: ast.expr) -> Value:
        """Return a private array. Outside a reduced section it has the original's elements."""
        array = self._call(np.empty_like if isinstance(item, ast.Name) else library.copy, original)
        with self.t.at(item):
            type_ = element_type(Array.of(array).dtype)
            sample = Value(type_, "0") if type_ else array
            self._call(library.fill, self._section(item, array), reducer.identity(self.t, sample))
        return array

    def _section(self, item: ast.expr, array: Value) -> Value:
        t = self.t
        with t.inside(t.block, t.scope.copy()):
            t.scope.variables = self.entered | self.bounds | {variable_of(item): array}
            found = t.evaluate(item) if isinstance(item, ast.Name) else place_of(t, item)
            if isinstance(found, Place):
                return Array.single(fixed(t, found.address)).value
            return found

    def _like(self, function: object, original: Value) -> Value:
        """Make a new array from another, or a new record from another."""
        new = self._call(function, _as_array(original))
        return Array.of(new).first_record if original.kind is Kind.RECORD else new

    def _call(self, function: object, *arguments: Value) -> Value:
        return fixed(self.t, call(self.t, static(function), list(arguments), {}))
