"""The translator of host functions: it can share variables, allocate, and leave early."""

import ast
import contextlib
import functools
from collections import ChainMap
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import ClassVar

from manylane.kernels.errors import RefusalError, Span
from manylane.kernels.translate import c
from manylane.kernels.translate.assignments import store
from manylane.kernels.translate.generators import iterable
from manylane.kernels.translate.memory import Array, load, locate
from manylane.kernels.translate.reports import LOG
from manylane.kernels.translate.translator import (
    BUILTINS,
    METHODS,
    RecursionRefusalError,
    Translator,
    UnboundError,
)
from manylane.kernels.translate.types import (
    Kind,
    Pointer,
    Type,
    scalar,
    without_ranges,
)
from manylane.kernels.translate.unit import Definition
from manylane.kernels.translate.values import Value, compound, convert, static
from manylane.kernels.translate.writer import Block, Line
from manylane.omp.directives import Directive
from manylane.omp.threadprivate import THREADPRIVATE, ThreadPrivate
from manylane.omp.translate.facts import Orphan
from manylane.omp.translate.frames import Frame, Heap, cover, pointers_in, pointers_to_stack
from manylane.omp.translate.liveness import literal_directive
from manylane.omp.translate.signs import versions_by_sign
from manylane.omp.translate.unit import TEAM, HostUnit

HOST_BUILTINS: dict[object, Callable[..., Value]] = {}
HOST_METHODS: dict[tuple[object, str], object] = {}


class UnknownResultError(Exception):
    """A recursive call comes before any `return` that could tell the type of its result."""


def _threadprivate_globals(definition: Definition) -> dict[str, ThreadPrivate]:
    """Return the module's threadprivate variables, but for those that other names hide."""
    function, source = definition.function, definition.source
    if not (known := function.__globals__.get(THREADPRIVATE)):
        return {}
    if definition.parent:
        known = definition.parent.globals
    declared = {n for each in source.body if isinstance(each, ast.Global) for n in each.names}
    hidden = source.local_names.union(function.__code__.co_freevars) - declared
    return {name: variable for name, variable in known.items() if name not in hidden}


class HostTranslator(Translator):
    """Translates one function for one set of argument types."""

    builtins: ClassVar = ChainMap(HOST_BUILTINS, BUILTINS)
    methods: ClassVar = ChainMap(HOST_METHODS, METHODS)
    unit: HostUnit

    def __init__(self, unit: HostUnit, definition: Definition, is_checked: bool = False) -> None:
        super().__init__(unit, definition)
        self.frames = [Frame(definition.source.node, is_checked=is_checked)]
        self.team = TEAM
        self.heaps: list[Heap] = []
        self.exits: list[str] = []
        self.departures = 0
        """How many early exits have been written."""
        self.has_tasks = False
        self.orphans: dict[Span, Orphan] = {}
        self.globals = _threadprivate_globals(definition)
        self.threadprivate = set(self.globals)
        self.reductions: dict[str, Directive] = dict(getattr(definition.parent, "reductions", {}))
        """What this function, or one around it, declares. These hide any others."""
        self._guesses: dict[Hashable, tuple[dict[str, Type | None], bool]] = {}
        self._sequences: set[ast.expr] = set()

    # Variables

    def owner(self, name: str) -> Frame | None:
        """Return the frame that has pinned a variable."""
        found = None
        for frame in reversed(self.frames):
            found = frame if name in frame.pins else found
            if name in frame.fresh:
                break
        return found

    def slots(self, names: set[str]) -> set[str]:
        """Return the C variables that have held some Python variables."""
        return self._owned(names)

    def own_elements(self, name: str) -> Value:
        """Return this thread's copy of a threadprivate global, as an array."""
        variable = self.globals[name]
        known = variable.namespace[THREADPRIVATE]
        self.unit.capture((id(known), name), functools.partial(known.get, name), name)
        record = self.unit.capture((id(variable), "record"), lambda: variable.record, name)
        self.unit.threadprivate[id(variable)] = variable
        self.unit.effects += 1
        pointer = self.fresh(Pointer(variable.initial.dtype, "global", frozenset({name})), name)
        self.emit(f"{pointer.code} = py_own_copy({record.items[0].code});")
        return Array.dense(pointer, variable.initial.shape).value

    def look_up(self, name: str) -> Value:
        if (variable := self.globals.get(name)) is None:
            if itself := self._itself(name):
                return itself
            try:
                return super().look_up(name)
            except RefusalError as refusal:
                if any(name in n.directive.names("private") for n in self.frames if n.directive):
                    hint = f"a private variable starts without a value: use firstprivate({name})"
                    raise type(refusal)(refusal.problem, hint) from None
                raise
        if variable.is_array:
            return self.own_elements(name)
        number = load(locate(self, self.own_elements(name), static(0)))
        return self.hold(convert(number, scalar(variable.initial.dtype, variable.is_weak)))

    def _itself(self, name: str) -> Value | None:
        """Return this inner function, if it has captured itself by this name."""
        source, variables = self.source, self.scope.variables
        refusal = getattr(variables.get(name), "constant", None)
        if not isinstance(refusal, RecursionRefusalError):
            return None
        if refusal.source is not source:
            problem = f"the inner function {name} can call itself only directly"
            raise RefusalError(problem, "define it outside the compiled function")
        if not all(isinstance(each, ast.Constant) for each in source.defaults.values()):
            hint = "pass the value in each call"
            raise RefusalError(f"the defaults of the recursive {name} must be literals", hint)
        captured = {each: self.evaluate(node) for each, node in source.defaults.items()}
        captured |= {each: variables[each] for each in source.free_names if each in variables}
        return compound(Kind.FUNCTION, captured.values(), (self.definition, tuple(captured)))

    def _assign_global(self, name: str, value: Value) -> None:
        variable = self.globals[name]
        if variable.is_array:
            raise RefusalError(f"the threadprivate '{name}' stays one array", f"assign {name}[:]")
        if variable.initial.dtype.kind in "biu" and not value.number.is_integral:
            raise RefusalError(f"the threadprivate '{name}' is an integer", "start it as a float")
        store(self, locate(self, self.own_elements(name), static(0)), value)

    def assign(self, values: Mapping[str, Value]) -> None:
        for name in sorted(values.keys() & self.globals.keys()):
            self._assign_global(name, values[name])
        targets, values = {}, {n: value for n, value in values.items() if n not in self.globals}
        for name, value in values.items():
            type_ = value.type
            if frame := self.owner(name):
                try:
                    type_ = frame.pins[name] = cover(frame.pins[name], type_)
                except RefusalError as refusal:
                    problem = refusal.problem.replace("the value", f"the shared '{name}'")
                    raise RefusalError(problem, refusal.hint) from None
                outlives = [n for n in self.heaps if n.depth > self.frames.index(frame)]
                for heap in outlives if pointers_in(value) else ():
                    heap.keeps = True
                self.unit.lends_stack |= bool(outlives and pointers_to_stack(value))
            targets[name] = self.storage(name, type_)
        self.copy([(targets[name], value) for name, value in values.items()])
        self.forget_facts(set(values))
        self.scope.variables.update(targets)

    def hold(self, value: Value, changing: set[str] | None = None) -> Value:
        pinned = {name for frame in self.frames for name in frame.pins}
        return super().hold(value, pinned.union(changing or ()))

    def enter_pins(self, names: Sequence[str]) -> None:
        """Move pinned variables to their places. One without a value only gets a place."""
        for name in names:
            frame = self.owner(name)
            if name in self.scope.variables:
                self.assign({name: self.look_up(name)})
            elif frame and (type_ := frame.pins[name]):
                self.scope.variables[name] = self.storage(name, type_)

    def settle(self, frame: Frame, translate: Callable[[], None]) -> None:
        """Translate the innermost frame's code until what is known of the frame stops changing."""
        entry = self.scope
        key = (frame.node, *((n, without_ranges(v.type)) for n, v in entry.variables.items()))
        pins, is_checked = self._guesses.get(key, ({}, frame.is_checked))
        frame.pins, frame.is_checked = frame.pins | pins, is_checked
        while True:
            before = dict(frame.pins), frame.is_checked, frame.is_cancelled
            undo, returns, postponed = self.checkpoint(), len(self.returns), len(self.postponed)
            with self.inside([], entry.copy()) as block:
                translate()
                scope = self.scope
            if before == (frame.pins, frame.is_checked, frame.is_cancelled):
                break
            undo()
            del self.returns[returns:], self.postponed[postponed:]
        self._guesses[key] = before[:2]
        self.emit(block)
        self.scope = scope

    # Statements and calls

    def run(self, statements: Sequence[ast.stmt]) -> None:
        for statement in statements:
            heap, uses = self.heaps[-1], self.heaps[-1].uses
            if isinstance(statement, ast.Global) and self.globals.keys() >= set(statement.names):
                continue
            if isinstance(statement, ast.For):
                self._sequences.add(statement.iter)
            try:
                super().run(versions_by_sign(self, statement))
            except UnknownResultError:
                self.unit.cut_paths += 1
                self.scope.reachable = False
            except UnboundError:
                if not any(each.is_guessing for each in self.unit.active):
                    raise
                self.scope.reachable = False
            if heap.uses > uses and self.loops and self.scope.reachable:
                self.collect(*self.scope.variables.values())

    def evaluate(self, node: ast.expr) -> Value:
        match node:
            case ast.BinOp(ast.List(), ast.Mult()) | ast.List([]):
                with self.at(node):
                    raise RefusalError("compiled code has no lists", "use np.full(count, value)")
            case ast.List():
                return iterable(self, node)
        try:
            value = super().evaluate(node)
        except UnknownResultError:
            return self._without_recursion(node)
        if node in self._sequences and pointers_in(value):
            # Only what variables point to survives a collection.
            self.assign({(name := f"sequence_{node.lineno}_"): value})
            return self.scope.variables[name]
        return value

    def _without_recursion(self, node: ast.expr) -> Value:
        """Guess a choice's value from a part that does not recurse. This code will be discarded."""
        parts = node.values[:1] if isinstance(node, ast.BoolOp) else []
        for part in [node.body, node.orelse] if isinstance(node, ast.IfExp) else parts:
            with contextlib.suppress(UnknownResultError):
                return self.evaluate(part)
        raise UnknownResultError

    def invoke(self, definition: Definition, arguments: dict[str, Value]) -> Value:
        from manylane.omp.translate.routines import call_routine

        return call_routine(self, definition, arguments)

    def wrapper(self, index: Value) -> str:
        """For an index out of an array, a branch is off the critical path; vectors have none."""
        is_vector = any("simd" in frame.leaves for frame in self.frames)
        is_loaded = not index.integer.weak
        return "py_wrap" if is_loaded and not is_vector else "ml_wrap"

    # Leaving early

    @property
    def is_checked(self) -> bool:
        """Whether the threads of the current team may leave early."""
        teams = (frame for frame in reversed(self.frames) if "parallel" in frame.leaves)
        return next(teams, self.frames[0]).is_checked

    @property
    def checks_steps(self) -> bool:
        return not self.unit.must_finish

    def leave_if(self, condition: str) -> None:
        """Go to the end of the innermost construct, or of the function."""
        if not self.exits:
            raise RefusalError("this must not raise or allocate", "compute with numbers alone")
        self.departures += 1
        self.unit.effects += 1
        self.emit(f"if ({condition}) goto {self.exits[-1]};")

    def after_failure(self, is_certain: bool) -> None:
        self.leave_if("true" if is_certain else f"py_failed({LOG})")
        self.scope.reachable &= not is_certain

    @contextlib.contextmanager
    def catching(self) -> Iterator[None]:
        """Make the end of the enclosed code the place to go after a failure."""
        self.labels += 1
        self.exits.append(label := f"leave_{self.labels}")
        departures = self.departures
        try:
            yield
        finally:
            self.exits.pop()
        if self.departures > departures:
            self.emit(f"{label}:;")

    def barrier(self) -> None:
        """Wait for the team."""
        self.unit.effects += 1
        if self.is_checked:
            self.leave_if(f"py_barrier({self.team}, {LOG})")
        else:
            self.emit("__omp_barrier();")
        self.scope.facts = self.scope.facts if not any(f.pins for f in self.frames) else {}

    # Memory

    def heap(self) -> str:
        """Return the address of the list that takes what is allocated here."""
        self.unit.effects += 1
        self.heaps[-1].uses += 1
        return f"&{self.heaps[-1].name}"

    def collect(self, *roots: Value) -> None:
        """Free what the innermost heap has that these values do not use, if that proves safe."""
        heap, block, addresses = self.heaps[-1], Block(), pointers_in(*roots)
        listed = ", ".join(c.cast("long", each) for each in addresses) or "0"
        call = f"py_collect(&{heap.name}, {len(addresses)}, (__private long[]){{{listed}}});"
        heap.collections.append((block, Line(call, self.line)))
        self.emit(block)

    @contextlib.contextmanager
    def allocating(self) -> Iterator[Heap]:
        """Give the enclosed code a heap of its own."""
        heap, start = Heap(self.declare("long", "heap"), len(self.frames)), Block()
        self.emit(start)
        self.heaps.append(heap)
        line = self.line
        try:
            yield heap
        finally:
            self.heaps.pop()
        if heap.uses:
            start.append(Line(f"{heap.name} = 0;", line))
            for block, call in [] if heap.keeps else heap.collections:
                block.append(call)

    def await_borrowers(self, frame: Frame, may_have_failed: bool) -> None:
        """At a frame's end, wait for the tasks that share its variables, unless its code has."""
        inner = filter(None, map(literal_directive, ast.walk(frame.node)))
        if frame.lends and not any(each.name in ("taskwait", "taskgroup") for each in inner):
            self.emit("__omp_taskwait();")
        elif frame.lends and may_have_failed:
            self.emit(f"if (py_failed({LOG})) __omp_taskwait();")

    def spawns_tasks(self) -> None:
        """Note that tasks may use the memory of each frame, out to the team's."""
        teams = [depth for depth, frame in enumerate(self.frames) if "parallel" in frame.leaves]
        self.has_tasks |= not teams
        for heap in self.heaps:
            heap.keeps |= heap.depth > max(teams, default=-1)
