"""Turns Python functions into C functions, which may be recursive and may leave early."""

import ast
from dataclasses import dataclass, field, replace

from manylane.kernels.errors import RefusalError
from manylane.kernels.translate import c
from manylane.kernels.translate.functions import write_returns
from manylane.kernels.translate.layout import render_function
from manylane.kernels.translate.types import (
    Compound,
    Static,
    Type,
    as_scalar,
    leaf_types,
    widen,
    without_ranges,
)
from manylane.kernels.translate.unit import Definition
from manylane.kernels.translate.values import NONE, Value, convert
from manylane.omp.translate.facts import Orphan
from manylane.omp.translate.frames import cover, steady
from manylane.omp.translate.orphans import adopt
from manylane.omp.translate.translator import HostTranslator, UnknownResultError
from manylane.omp.translate.unit import HEAP, TEAM, HostUnit

_DEPTH_LIMIT = 16


@dataclass(frozen=True)
class Routine:
    """A C function: it takes its parameters' leaves, a compound result's, then its ambients."""

    name: str
    parameters: dict[str, Type]
    result: Type
    ambients: list[str] = field(default_factory=list)
    has_effects: bool = True
    may_fail: bool = False
    has_tasks: bool = False
    has_queries: bool = False
    text: str = field(default="", compare=False)
    orphans: tuple[Orphan, ...] = field(default=(), compare=False)


@dataclass
class _Activation:
    """A function that is being translated, and what its recursive calls take it to be."""

    definition: Definition
    routine: Routine
    is_checked: bool
    is_entry: bool
    translator: HostTranslator | None = None
    is_recursive: bool = False
    is_guessing: bool = False
    is_first: bool = True


class _WiderParametersError(Exception):
    """Asks for an activation to start again, with parameters that its recursive call fits."""


def call_routine(t: HostTranslator, definition: Definition, arguments: dict[str, Value]) -> Value:
    """Call a Python function."""
    types = {name: value.type for name, value in arguments.items()}
    routine = define_routine(t.unit, definition, types, t.is_checked)
    adopt(t, t.node, routine.orphans)
    if not routine.has_effects and not list(leaf_types(routine.result)):
        return t.fresh(routine.result)
    converted = (convert(arguments[name], type_) for name, type_ in routine.parameters.items())
    codes = [leaf.code for value in converted for leaf in value.leaves()]
    ambients = [t.team if n == TEAM else t.heap() if n == HEAP else n for n in routine.ambients]
    t.unit.effects += routine.has_effects
    t.unit.queries += routine.has_queries
    if isinstance(routine.result, Static | Compound):
        result = t.fresh(routine.result, definition.source.name)
        codes += [f"&{leaf.code}" for leaf in result.leaves()]
        t.emit(c.call(routine.name, *codes, *ambients) + ";")
    else:
        result = Value(routine.result, c.call(routine.name, *codes, *ambients))
        result = t.hold(result) if routine.has_effects else result
    if routine.has_tasks:
        t.spawns_tasks()
    if routine.may_fail:
        t.after_failure(is_certain=False)
    return result


def define_routine(
    unit: HostUnit, definition: Definition, parameters: dict[str, Type], is_checked: bool
) -> Routine:
    """Add a C function to the unit, unless it is there already."""
    same = (definition.source, definition.function)
    callers = [n for n in unit.active if (n.definition.source, n.definition.function) == same]
    for caller in callers:
        wider = _widened(caller.routine.parameters, parameters)
        if wider is not None and caller.is_checked == is_checked and not caller.is_entry:
            if wider != caller.routine.parameters:
                raise _WiderParametersError(caller, wider)
            return _assumed(caller)
    if len(callers) >= _DEPTH_LIMIT:
        raise RefusalError(
            f"each recursive call of {definition.source.name} has arguments of new types",
            "pass the same kinds of argument at every depth",
        )
    setting = is_checked, bool(unit.leagues), unit.must_finish, len(unit.stack)
    key = (*same, *parameters.items(), *setting)
    if key not in unit.routines:
        name = c.unused(f"py_{c.identifier(definition.source.name)}_", unit.names)
        unit.names.add(name)
        routine = Routine(name, parameters, NONE.type)
        unit.active.append(_Activation(definition, routine, is_checked, not unit.active))
        unit.stack.append(key)
        try:
            routine = _settled(unit, unit.active[-1])
        finally:
            unit.active.pop()
            unit.stack.pop()
        unit.routines[key] = routine
    found: Routine = unit.routines[key]
    return found


def _widened(before: dict[str, Type], now: dict[str, Type]) -> dict[str, Type] | None:
    """Return parameters that suit two calls, unless their kinds differ."""
    try:
        wider = {name: widen(before[name], now[name]) for name in before}
    except (RefusalError, KeyError):
        return None
    # A call with a float must not make floats of another call's integers.
    numbers = ((as_scalar(before[name]), as_scalar(now[name])) for name in before)
    is_alike = all(without_ranges(a) == without_ranges(b) for a, b in numbers if a and b)
    return wider if is_alike else None


def _assumed(activation: _Activation) -> Routine:
    """Return what a recursive call takes its function to be: at first, as its returns so far."""
    activation.is_recursive = True
    if activation.is_first and (t := activation.translator):
        statements = (node for statement in t.source.body for node in ast.walk(statement))
        if t.returns:
            activation.routine = replace(activation.routine, result=steady(t.returns[0][1].type))
        elif any(isinstance(node, ast.Return) and node.value for node in statements):
            activation.is_guessing = True
            raise UnknownResultError
    routine: Routine = activation.routine
    return routine


def _settled(unit: HostUnit, activation: _Activation) -> Routine:
    """Translate a function until it is what its recursive calls took it to be."""
    while True:
        known = dict(unit.routines)
        try:
            routine = _translate(unit, activation)
        except _WiderParametersError as request:
            if request.args[0] is not activation:
                raise
            activation.routine = replace(activation.routine, parameters=request.args[1])
            unit.routines = known
            continue
        if not activation.is_recursive or (
            routine == activation.routine and not activation.is_first
        ):
            return routine
        activation.routine, activation.is_first, activation.is_guessing = routine, False, False
        unit.routines = known


def _translate(unit: HostUnit, activation: _Activation) -> Routine:
    t = activation.translator = HostTranslator(unit, activation.definition, activation.is_checked)
    routine, effects, cut_paths = activation.routine, unit.effects, unit.cut_paths
    t.scope.variables = {name: t.storage(name, type_) for name, type_ in routine.parameters.items()}
    inputs, queries = dict(t.declarations), unit.queries

    unit.renamed |= {c.identifier(n): n for n in t.source.local_names if c.identifier(n) != n}

    def body() -> None:
        t.enter_pins(list(t.frames[0].pins))
        for name in sorted(t.threadprivate & t.scope.variables.keys()):
            t.emit(*(f"__omp_threadprivate(&{n.code});" for n in t.scope.variables[name].leaves()))
        t.run_body()

    with t.allocating() as heap:
        with t.catching():
            t.settle(t.frames[0], body)
            if unit.cut_paths > cut_paths and not t.returns and not t.scope.reachable:
                if not activation.is_guessing:
                    raise UnknownResultError
                raise RefusalError("this recursion never ends", "return a value on some path")
            result, outputs = _finish(t, activation)
        if t.departures:
            t.await_borrowers(t.frames[0], may_have_failed=True)
            _release(t, NONE)
            is_void = isinstance(result, Static | Compound)
            t.emit("return;" if is_void else f"return ({_spelt(result)}){{0}};")
    head = c.declare(_spelt(result), routine.name)
    if activation.is_entry and unit.facts.are_disjoint:
        inputs = {n: text.replace("*", "*restrict ") for n, text in inputs.items()}
    attributes = "__attribute__((noinline)) " * activation.is_entry
    text, ambients = render_function(t, f"static {attributes}{head}", inputs | outputs)
    has_effects = unit.effects > effects or activation.is_recursive or bool(heap.uses)
    facts = has_effects, bool(t.departures), t.has_tasks, unit.queries > queries
    orphans = tuple(t.orphans.values())
    return Routine(routine.name, routine.parameters, result, ambients, *facts, text, orphans)


def _finish(t: HostTranslator, activation: _Activation) -> tuple[Type, dict[str, str]]:
    """Fill in each `return`, after freeing what its value does not use."""
    if t.scope.reachable:
        t.returns.append((t.leave(), NONE, t.source.node))
    for position, (edge, value, node) in enumerate(t.returns):
        with t.inside(edge.block), t.at(node):
            t.line = edge.line
            if activation.is_recursive:
                assumed = None if activation.is_first else activation.routine.result
                value = convert(value, cover(assumed, value.type))
            value = t.hold(value) if t.heaps[-1].uses or t.frames[0].lends else value
            t.await_borrowers(t.frames[0], may_have_failed=False)
            _release(t, value)
            t.returns[position] = edge, value, node
    return write_returns(t)


def _release(t: HostTranslator, result: Value) -> None:
    if t.heaps[-1].uses:
        t.collect(result)
        t.emit(f"py_hand_over({t.heaps[-1].name}, (ulong){HEAP});")


def _spelt(result: Type) -> str:
    return "void" if isinstance(result, Static | Compound) else c.type_name(result)
