"""Translates the directives that have variables of their own, as a nest of marked constructs."""

import ast
import contextlib
import operator
from collections.abc import Callable, Iterator

from manylane.kernels.translate import c
from manylane.kernels.translate.operations import apply_operator
from manylane.kernels.translate.reports import LOG
from manylane.kernels.translate.types import INT, INT32
from manylane.kernels.translate.values import Value, convert, static
from manylane.kernels.translate.writer import Block, Line
from manylane.omp.directives import Directive, variable_of
from manylane.omp.translate import markers
from manylane.omp.translate.environment import Environment
from manylane.omp.translate.facts import Sharing
from manylane.omp.translate.iterations import Level, Nest
from manylane.omp.translate.liveness import literal_directive
from manylane.omp.translate.markers import Marker, fixed, marked, structured
from manylane.omp.translate.tasks import add_dependences, capture, dependences_of
from manylane.omp.translate.translator import ALLOCATED, HostTranslator, names_in, steady

# As libomp numbers them.
_STATIC_CHUNKED, _STATIC, _ORDERED, _MONOTONIC, _NONMONOTONIC = 33, 34, 32, 1 << 29, 1 << 30
_SCHEDULES = {"static": _STATIC, "auto": _STATIC, "dynamic": 35, "guided": 36, "runtime": 37}
_BINDINGS = {"master": 2, "primary": 2, "close": 3, "spread": 4}
_NUMBERS = "num_threads schedule dist_schedule priority grainsize num_tasks num_teams thread_limit"

Leaf = Iterator[None]


class Construction:
    """One translation of a directive. Each leaf is a context around those after it."""

    def __init__(
        self,
        t: HostTranslator,
        node: ast.With,
        directive: Directive,
        sharing: Sharing,
        loops: list[ast.For],
    ) -> None:
        self.t, self.node, self.directive, self.sharing = t, node, directive, sharing
        self.frame, self.leaves = t.frames[-1], directive.leaves
        self.numbers = {n: markers.integer_clause(t, directive, n) for n in _NUMBERS.split()}
        self.conditions = {n: markers.condition_clause(t, directive, "if", n) for n in self.leaves}
        self.is_final = markers.condition_clause(t, directive, "final", "")
        collapsed = markers.constant_clause(t, directive, "collapse") or 1
        self.nest = Nest(t, loops[:collapsed]) if loops else None
        self.total = self.nest.total if self.nest else str(len(node.body))
        self.lower, self.upper = "0", self.total
        self.waits = [Level.of(t, loop) for loop in loops] if self._has("ordered", True) else []
        self.frame.ranges = [(ast.unparse(n.node.target), n.sequence) for n in self.waits]
        self.linear = {
            variable_of(item): (
                fixed(t, convert(start := t.evaluate(item), steady(start.type))),
                fixed(t, t.evaluate(clause.step)) if clause.step else static(1),
            )
            for clause in directive.each("linear")
            for item in clause.items
        }
        self.environment = Environment(t, directive, sharing)
        self.dependences = dependences_of(t, directive)
        self.environment.hide()
        owners = [n for n in self.leaves if n in ("for", "sections", "taskloop", "distribute")]
        self.last_leaf = owners[-1] if owners else "simd"
        self.last_owner = self.iterated = 0
        own = (leaf for leaf in self.leaves if leaf != "target")
        self.array_leaf = "parallel" if "parallel" in self.leaves else next(own, "target")
        self.notes: list[str] = []

    def _has(self, clause: str, argument: bool) -> bool:
        return any(bool(each.items) == argument for each in self.directive.each(clause))

    def emit(self, block: Callable[[], None]) -> None:
        t, departures = self.t, self.t.departures
        with contextlib.ExitStack() as stack:
            for leaf in self.leaves:
                if leaf != "simd":
                    stack.enter_context(contextlib.contextmanager(getattr(self, f"_{leaf}"))())
            if self.nest:
                self._loop(self.nest)
            elif "sections" in self.leaves:
                self._each_section()
            else:
                block()
                self._broadcast()
        self.environment.leave()
        if t.departures > departures:
            self.frame.is_checked |= "parallel" in self.leaves
            if self.waits:
                self.directive.refuse("a loop with ordered(n) cannot raise", "check beforehand")

    @contextlib.contextmanager
    def _construct(self, kind: str, leaf: str, reduces: bool) -> Iterator[Marker]:
        """Open a construct that has the directive's private variables."""
        t, sharing = self.t, self.sharing
        is_last = leaf == self.last_leaf
        copies = self.environment.copy_arrays() if kind == "task" else None
        earlier = set(t.declarations)
        with marked(t, kind) as marker:
            self.last_owner = marker.number if is_last else self.last_owner
            with structured(t), contextlib.ExitStack() as stack:
                if leaf == self.array_leaf:
                    stack.enter_context(self.environment.private_arrays(copies))
                yield marker
            first = sharing.firstprivate - (set() if is_last else sharing.lastprivate)
            last = sharing.lastprivate if is_last else set()
            arrays = sharing.arrays if leaf == self.array_leaf else ()
            self.environment.privatise(marker, first, last, reduces, arrays)
            if kind == "task":
                capture(t, marker, self.environment, earlier)

    # Threads

    def _parallel(self) -> Leaf:
        t, threads = self.t, self.numbers["num_threads"]
        limits = [n.thread_limit for n in t.frames if n.thread_limit]
        for limit in limits:
            threads = f"min({threads or '(long)omp_get_max_threads()'}, {limit})"
        with self._team(f"{t.team}[PY_TEAM]", f"{t.team}[PY_TEAMS]") as team:
            with self._construct("parallel", "parallel", reduces=True) as marker:
                marker.numbers("if", self.conditions["parallel"])
                marker.numbers("num_threads", threads)
                for clause in self.directive.each("proc_bind"):
                    marker.numbers("proc_bind", _BINDINGS[clause.kind])
                marker.variables("shared", self.environment.shared())
                marker.variables("copyin", self.environment.codes(self.directive.names("copyin")))
                yield
            if self.frame.is_checked and team in names_in(marker.body):
                marker.body.append(Line(f"py_barrier({team}, {LOG});", t.line))
        self.notes.append("parallelised: a team of threads runs this")

    @contextlib.contextmanager
    def _team(self, number: str, count: str) -> Iterator[str]:
        t, outer, start = self.t, self.t.team, Block()
        memory = t.declare("long", "team_memory", "[PY_TEAM_WORDS]")
        t.team = team = t.declare("__private long *", "team")
        try:
            with t.inside([]) as body:
                yield team
        finally:
            t.team = outer
        if team in names_in(body):
            start.append(Line(f"{team} = py_new_team({memory}, {number}, {count});", t.line))
        t.emit(start, body)

    @contextlib.contextmanager
    def _chunks(self, marker: Marker) -> Leaf:
        t = self.t
        marker.numbers("range", self.lower, self.upper)
        self.lower, self.upper = t.declare("long", "lower"), t.declare("long", "upper")
        t.emit(f"while (__omp_chunk({marker.number})) {{")
        t.emit(f"{self.lower} = __omp_lower({marker.number});")
        t.emit(f"{self.upper} = __omp_upper({marker.number});")
        yield
        t.emit("}")

    def _for(self, leaf: str = "for") -> Leaf:
        t, clause = self.t, self.directive.find("schedule")
        kind = clause.kind if clause else "dynamic" if leaf == "sections" else "static"
        is_ordered, is_alone = self._has("ordered", False), "parallel" not in self.leaves
        chunk, schedule = self.numbers["schedule"], _SCHEDULES[kind]
        is_dealt = schedule != _STATIC or is_ordered
        schedule = _STATIC_CHUNKED if schedule == _STATIC and chunk else schedule
        if is_dealt:
            is_free = clause and "nonmonotonic" in clause.modifiers and not t.is_checked
            schedule += _ORDERED * is_ordered + (_NONMONOTONIC if is_free else _MONOTONIC)
        # Either all threads or none must start a loop that the runtime deals out.
        if (is_alone and self.linear) or (t.is_checked and (is_dealt or self.waits)):
            t.barrier()
        if self.waits:
            counts = ", ".join(convert(level.count, INT).code for level in self.waits)
            t.emit(f"__omp_doacross_init({len(self.waits)}, (__private long[]){{{counts}}});")
        with self._construct("for", leaf, reduces=is_alone) as marker:
            marker.numbers("schedule", schedule, chunk or 1)
            self.iterated = marker.number if is_ordered else 0
            both = (n for n in self.sharing.arrays.values() if {"firstprivate", "lastprivate"} <= n)
            if self.sharing.firstprivate & self.sharing.lastprivate or any(both):
                t.barrier()
            with t.catching(), self._chunks(marker):
                yield
        if self.waits:
            t.emit("__omp_doacross_finish();")
        if is_alone and not self.directive.find("nowait"):
            t.barrier()
        if is_alone and self.frame.is_cancelled:
            t.emit("__omp_cancel_barrier();")
        unit = "sections" if leaf == "sections" else "iterations"
        self.notes.append(f"the team shares the {unit}, by a {kind} schedule")

    def _sections(self) -> Leaf:
        return self._for("sections")

    def _each_section(self) -> None:
        t, number = self.t, self.t.declare("long", "section")
        t.emit(f"for ({number} = {self.lower}; {number} < {self.upper}; {number}++) {{")
        for position, statement in enumerate(self.node.body):
            t.emit(f"if ({number} == {position}) {{")
            with t.inside(t.block, t.scope.copy()):
                t.run([statement])
            t.emit("}")
        self._hand_on(number)
        t.emit("}")

    def _section(self) -> Leaf:
        with self._construct("team", "section", reduces=False):
            yield

    def _master(self) -> Leaf:
        with self._construct("master", "master", reduces=False):
            yield

    def _single(self) -> Leaf:
        t, names = self.t, self.directive.names("copyprivate")
        if names and (clause := self.directive.find("nowait")):
            clause.refuse("copyprivate needs the barrier", "remove nowait")
        with self._construct("single", "single", reduces=False):
            yield
        if not self.directive.find("nowait"):
            t.barrier()
        for position, code in enumerate(self.environment.codes(names)):
            source = f"(__private void *)((__private long *){t.team}[PY_BROADCAST])[{position}]"
            t.emit(f"__builtin_memmove(&{code}, {source}, sizeof {code});")
        if names:
            t.barrier()

    def _broadcast(self) -> None:
        """Tell the team where this thread has the variables of `copyprivate`."""
        t, codes = self.t, self.environment.codes(self.directive.names("copyprivate"))
        if codes:
            table = t.declare("long", "addresses", f"[{len(codes)}]")
            t.emit(*(f"{table}[{at}] = (long)&{code};" for at, code in enumerate(codes)))
            t.emit(f"{t.team}[PY_BROADCAST] = (long){table};")

    # Tasks

    def _task(self, leaf: str = "task") -> Leaf:
        self.t.spawns_tasks()
        with self._construct("task", leaf, reduces=True) as marker:
            marker.numbers("if", self.conditions[leaf])
            marker.numbers("final", self.is_final)
            marker.numbers("priority", self.numbers["priority"])
            add_dependences(marker, self.dependences)
            yield
        self.notes.append("runs as a task" if leaf == "task" else "its iterations run as tasks")

    def _taskloop(self) -> Leaf:
        t, is_grouped = self.t, not self.directive.find("nogroup")
        if self.numbers["grainsize"] and self.numbers["num_tasks"]:
            self.directive.refuse("grainsize and num_tasks exclude each other", "remove one")
        with contextlib.ExitStack() as stack:
            if is_grouped:
                stack.enter_context(marked(t, "taskgroup"))
            marker = stack.enter_context(marked(t, "taskloop"))
            marker.numbers("grainsize", self.numbers["grainsize"])
            marker.numbers("num_tasks", self.numbers["num_tasks"])
            with t.catching(), self._chunks(marker):
                yield from self._task("taskloop")

    # Devices and teams

    def _target(self) -> Leaf:
        if self.leaves[1:]:
            yield
        else:
            with self._construct("team", "target", reduces=False):
                yield

    def _teams(self) -> Leaf:
        """Teams that have threads take turns. Otherwise threads stand for them."""
        t, inner = self.t, (literal_directive(n) for n in ast.walk(self.node))
        has_threads = "parallel" in self.leaves or any(
            each and {"parallel", "loop"} & set(each.leaves) for each in inner
        )
        default = "1" if has_threads else "omp_get_max_threads()"
        count = t.hold(Value(INT, f"max((long){self.numbers['num_teams'] or default}, 1L)")).code
        self.frame.thread_limit = self.numbers["thread_limit"]
        with contextlib.ExitStack() as stack:
            first, step = "0", "1"
            if not has_threads:
                threads = stack.enter_context(marked(t, "parallel"))
                threads.numbers("num_threads", f"min({count}, (long)omp_get_max_threads())")
                first, step = "omp_get_thread_num()", "omp_get_num_threads()"
            number = t.declare("long", "team_number")
            t.emit(f"for ({number} = {first}; {number} < {count}; {number} += {step}) {{")
            with self._team(number, count), contextlib.ExitStack() as team:
                if not has_threads:
                    team.enter_context(marked(t, "parallel")).numbers("if", 0)
                team.enter_context(self._construct("team", "teams", reduces=True))
                yield
            t.emit("}")

    def _distribute(self) -> Leaf:
        t = self.t
        with self._construct("distribute", "distribute", reduces=False) as marker:
            marker.numbers("dist_schedule", self.numbers["dist_schedule"])
            marker.numbers("league", f"{t.team}[PY_TEAM]", f"{t.team}[PY_TEAMS]")
            with self._chunks(marker):
                yield
        self.notes.append("the teams share the iterations")

    # Iterations

    def _loop(self, nest: Nest) -> None:
        is_vector = "simd" in self.leaves and not self._keeps_scalar()
        if self.array_leaf == "simd" and not is_vector:
            with self._construct("team", "simd", reduces=False):
                nest.run(self.lower, self.upper, nest.in_turn, self._around)
            return
        nest.run(
            self.lower, self.upper, self._in_lanes if is_vector else nest.in_turn, self._around
        )
        if "simd" not in self.leaves:
            self.notes.append("not vectorised across iterations, because it is not simd")

    def _keeps_scalar(self) -> bool:
        inner = (literal_directive(each) for each in ast.walk(self.node))
        reason = ""
        if self.sharing.carried:
            name = min(self.sharing.carried)
            reason = f"an iteration may read the '{name}' of another: is it a reduction?"
        elif self.sharing.arrays:
            reason = f"each lane would need its own array '{min(self.sharing.arrays)}'"
        elif self.directive.find("ordered") or any(n and n.name == "ordered" for n in inner):
            reason = "it is ordered"
        if reason:
            self.notes.append(f"not vectorised, because {reason}")
        return bool(reason)

    def _in_lanes(self, first: str, end: str, iteration: Callable[[Value], None]) -> None:
        t, sharing, indexed = self.t, self.sharing, self.t.unit.indexed
        assert self.nest is not None
        type_, t.unit.indexed = self.nest.levels[-1].position_type, set()
        with contextlib.ExitStack() as stack:
            stack.callback(lambda: t.unit.indexed.update(indexed))
            marker = stack.enter_context(marked(t, "simd"))
            t.unit.vector_loops[marker.number] = self.directive.at
            self.last_owner = self.last_owner or marker.number
            marker.numbers("range", first, end)
            marker.numbers("limit", type_.high + 1 if type_.dtype == INT32 else None)
            for name in ("simdlen", "safelen"):
                marker.numbers(name, markers.constant_clause(t, self.directive, name))
            with structured(t):
                code = c.cast(c.type_name(type_), f"__omp_lower({marker.number})")
                iteration(t.hold(Value(type_, code)))
            is_small = t.unit.facts.are_small and ALLOCATED not in t.unit.indexed
            marker.numbers("small_arrays", 1 if is_small else None)
            last = sharing.lastprivate if self.last_owner == marker.number else set()
            self.environment.privatise(marker, set(), last, True, sharing.lastprivate - last)

    def _around(self, number: str, iteration: Callable[[], None]) -> None:
        t = self.t
        with t.inside(t.block, t.scope.copy()), contextlib.ExitStack() as stack:
            if self.iterated:  # Later iterations wait for this one, even after a failure.
                stack.callback(t.emit, f"__omp_iterated({self.iterated});")
                stack.enter_context(t.catching())
                if t.is_checked:
                    t.after_failure(is_certain=False)
            for name, (start, step) in self.linear.items():
                moved = apply_operator(t, operator.mul, Value(INT, number), step)
                t.assign({name: convert(apply_operator(t, operator.add, start, moved), start.type)})
            iteration()
            self._hand_on(number)

    def _hand_on(self, number: str) -> None:
        t, codes = self.t, self.environment.codes(self.sharing.lastprivate)
        if codes or any("lastprivate" in clauses for clauses in self.sharing.arrays.values()):
            t.emit(f"if ({number} == {self.total} - 1) {{")
            if codes:
                t.emit(f"__omp_last({self.last_owner}, {', '.join(f'&{n}' for n in codes)});")
            self.environment.hand_on_arrays()
            t.emit("}")
