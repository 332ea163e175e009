"""What the leaves of one directive share, as they become a nest of marked constructs."""

import ast
import contextlib
from collections.abc import Iterator

from manylane.kernels.translate.values import Value, convert, static
from manylane.kernels.translate.writer import Block, Line
from manylane.omp.directives import Clause, variable_of
from manylane.omp.translate import markers
from manylane.omp.translate.dependences import dependences_of
from manylane.omp.translate.environment import Environment
from manylane.omp.translate.facts import Construct
from manylane.omp.translate.frames import names_in, steady
from manylane.omp.translate.iterations import Level, Nest
from manylane.omp.translate.markers import Marker, fixed, marked, structured
from manylane.omp.translate.promises import Promises
from manylane.omp.translate.translator import HostTranslator

_NUMBERS = "num_threads schedule dist_schedule priority grainsize num_tasks num_teams thread_limit"

Leaf = Iterator[None]
"""Writes the start of a construct, yields for its body, and then writes its end."""


def _start_and_step(t: HostTranslator, clause: Clause, item: ast.expr) -> tuple[Value, Value]:
    """Evaluate one variable of a `linear` clause."""
    start = fixed(t, convert(first := t.evaluate(item), steady(first.type)))
    step = fixed(t, t.evaluate(clause.step)) if clause.step else static(1)
    with t.at(item):
        if start.number.is_integral and not step.number.is_integral:
            problem = f"the integer '{variable_of(item)}' needs an integer step"
            clause.refuse(problem, "start it as a float")
    return start, step


class Construction:
    """One translation of a directive."""

    def __init__(self, t: HostTranslator, found: Construct, promises: Promises) -> None:
        node, directive, sharing, loops = found.node, found.directive, found.sharing, found.loops
        self.t, self.node, self.directive, self.sharing = t, node, directive, sharing
        self.promises = promises
        self.frame, self.leaves = t.frames[-1], directive.leaves
        self.numbers = {n: markers.integer_clause(t, directive, n) for n in _NUMBERS.split()}
        self.conditions = {n: markers.condition_clause(t, directive, "if", n) for n in self.leaves}
        self.is_final = markers.condition_clause(t, directive, "final", "")
        collapsed = markers.constant_clause(t, directive, "collapse") or 1
        self.nest = Nest(t, loops[:collapsed]) if loops else None
        self.total = self.nest.total if self.nest else str(len(node.body))
        self.lower, self.upper = "0", self.total
        self.waits = [Level.of(t, loop) for loop in loops] if self.has("ordered", True) else []
        self.frame.ranges = [(ast.unparse(n.node.target), n.sequence) for n in self.waits]
        self.linear = {
            variable_of(item): _start_and_step(t, clause, item)
            for clause in directive.each("linear")
            for item in clause.items
        }
        self.environment = Environment(t, directive, sharing)
        self.dependences = dependences_of(t, directive)
        self.environment.hide()
        owners = [n for n in self.leaves if n in ("for", "sections", "taskloop", "distribute")]
        self.last_leaf = owners[-1] if owners else self.leaves[-1]
        self.last_owner = self.iterated = 0
        own = (leaf for leaf in self.leaves if leaf != "target")
        self.array_leaf = "parallel" if "parallel" in self.leaves else next(own, "target")
        self.notes: list[str] = []

    def has(self, clause: str, argument: bool) -> bool:
        return any(bool(each.items) == argument for each in self.directive.each(clause))

    @contextlib.contextmanager
    def construct(self, kind: str, leaf: str, reduces: bool) -> Iterator[Marker]:
        """Open a construct that has the directive's private variables."""
        t, sharing = self.t, self.sharing
        is_last = leaf == self.last_leaf
        copies = self.environment.copy_arrays() if kind == "task" else None
        earlier, departures = set(t.declarations), t.departures
        with marked(t, kind) as marker:
            self.last_owner = marker.number if is_last else self.last_owner
            with structured(t), contextlib.ExitStack() as stack:
                if leaf == self.array_leaf:
                    stack.enter_context(self.environment.private_arrays(copies))
                yield marker
            t.await_borrowers(self.frame, t.departures > departures)
            first = sharing.firstprivate - (set() if is_last else sharing.lastprivate)
            last = sharing.lastprivate if is_last else set()
            arrays = sharing.arrays if leaf == self.array_leaf else ()
            self.environment.privatise(marker, first, last, reduces, arrays)
            if kind == "task":
                self.environment.capture(marker, earlier)

    @contextlib.contextmanager
    def team(self, *words: str) -> Iterator[str]:
        """Give the enclosed code a team of its own, with the arguments of `py_new_team`."""
        t, outer, start = self.t, self.t.team, Block()
        memory = t.declare("long", "team_memory", "[PY_TEAM_WORDS]")
        t.team = team = t.declare("__private long *", "team")
        try:
            with t.inside([]) as body:
                yield team
        finally:
            t.team = outer
        if team in names_in(body):
            start.append(Line(f"{team} = py_new_team({memory}, {', '.join(words)});", t.line))
        t.emit(start, body)

    @contextlib.contextmanager
    def chunks(self, marker: Marker) -> Leaf:
        t = self.t
        marker.numbers("range", self.lower, self.upper)
        self.lower, self.upper = t.declare("long", "lower"), t.declare("long", "upper")
        t.emit(f"while (__omp_chunk({marker.number})) {{")
        t.emit(f"{self.lower} = __omp_lower({marker.number});")
        t.emit(f"{self.upper} = __omp_upper({marker.number});")
        yield
        t.emit("}")

    def hand_on(self, number: str) -> None:
        """Write out the lastprivate variables, if this is the last iteration."""
        self.hand_on_if(f"{number} == {self.total} - 1")

    def hand_on_if(self, condition: str) -> None:
        t, codes = self.t, self.environment.codes(self.sharing.lastprivate)
        if codes or any("lastprivate" in clauses for clauses in self.sharing.arrays.values()):
            t.emit(f"if ({condition}) {{")
            if codes:
                t.emit(f"__omp_last({self.last_owner}, {', '.join(f'&{n}' for n in codes)});")
            self.environment.hand_on_arrays()
            t.emit("}")
