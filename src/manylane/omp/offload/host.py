"""Translates the `target` directives for the host: a call back into Python, or the host version."""

import ast
import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

from manylane.kernels.translate.assignments import place_of
from manylane.kernels.translate.branches import branch
from manylane.kernels.translate.generators import iterable
from manylane.kernels.translate.memory import Array, Place
from manylane.kernels.translate.sequences import length
from manylane.kernels.translate.types import BOOL, INT, Kind, Pointer, Scalar, as_scalar
from manylane.kernels.translate.values import Value, compound, convert, static
from manylane.kernels.translate.writer import Block
from manylane.omp.directives import Clause, Directive, root_of, variable_of
from manylane.omp.offload.arrays import HostOnlyError
from manylane.omp.offload.bundles import contents, is_bundle
from manylane.omp.offload.sites import NOTHING, ON_HOST, SIZES, Map, Site, call_back, move_words
from manylane.omp.offload.templates import start_name
from manylane.omp.offload.version import changed_in, make_version, merged
from manylane.omp.report import NOT_OFFLOADED, OFFLOADED
from manylane.omp.translate import markers, statements
from manylane.omp.translate.facts import Construct
from manylane.omp.translate.frames import names_in, pointers_in
from manylane.omp.translate.iterations import Level
from manylane.omp.translate.liveness import literal_directive, live_after, names_read, with_captures
from manylane.omp.translate.sharing import all_assigned
from manylane.omp.translate.translator import HostTranslator
from manylane.omp.translate.unit import Notes

_FOR_THE_HOST = ("map", "if", "device", *SIZES)
_ALLOWED = {
    "target enter data": ("to", "alloc"),
    "target exit data": ("from", "release", "delete"),
}


def translate_target(t: HostTranslator, node: ast.With, directive: Directive) -> None:
    """Translate any directive that starts with `target`."""
    if directive.find("nowait") or directive.find("depend"):
        _as_task(t, node, directive)
        return
    condition = markers.condition_clause(t, directive, "if", directive.leaves[0]) or "true"
    number = markers.integer_clause(t, directive, "device") or "omp_get_default_device()"
    device = t.hold(Value(INT, f"{condition} ? {number} : {ON_HOST}"))
    maps, arrays = _maps(t, directive)
    site = Site(directive.leaves[0], directive.at, maps)
    if site.action == "target":
        _region(t, node, directive, site, [device, arrays])
        return
    if site.action != "target data":
        call_back(t, site, [device, arrays, NOTHING])
    else:
        entering = replace(site, action="target enter data", is_structured=True)
        call_back(t, entering, [device, arrays, NOTHING])
        with _keeping(t, node, arrays), _using_device_pointers(t, directive, device):
            statements.block(t, node, directive)
        call_back(t, replace(site, action="target exit data"), [device, arrays, NOTHING])
    t.after_failure(is_certain=False)
    moves = [f"{each.kind}: {each.name}" for each in maps]
    t.unit.notes[directive.at] = Notes(directive.name, moves)


@contextlib.contextmanager
def _keeping(t: HostTranslator, node: ast.With, arrays: Value) -> Iterator[None]:
    """Keep mapped arrays from being freed, as only what variables point to survives."""
    name = f"mapped_{node.lineno}_{len(t.frames)}_"
    t.assign({name: arrays} if pointers_in(arrays) else {})
    yield
    t.scope.variables.pop(name, None)


@contextlib.contextmanager
def _using_device_pointers(
    t: HostTranslator, directive: Directive, device: Value
) -> Iterator[None]:
    """Make the arrays of `use_device_ptr` stand for their copies, to the routines that copy."""
    maps, arrays = [], []
    for clause in directive.each("use_device_ptr"):
        for item in clause.items:
            if (value := t.evaluate(item)).kind is not Kind.ARRAY:
                clause.refuse(f"'{variable_of(item)}' is not an array", "list mapped arrays")
            maps.append(Map(clause.name, False, variable_of(item)))
            arrays.append(markers.fixed(t, value))
    layout = [device, compound(Kind.TUPLE, arrays), NOTHING]
    if maps:
        call_back(t, Site("use_device_ptr", directive.at, maps), layout)
    yield
    if maps:
        call_back(t, Site("end use_device_ptr", directive.at, maps), layout)


def _as_task(t: HostTranslator, node: ast.With, directive: Directive) -> None:
    """Run a directive as a task, which shares what it maps and copies its other numbers."""
    others = tuple(each for each in directive.clauses if each.name not in ("nowait", "depend"))
    inner = replace(directive, clauses=others)
    node = node if inner.leaves[0] == "target" else ast.copy_location(ast.With([], []), node)
    within = filter(None, (literal_directive(n) for each in node.body for n in ast.walk(each)))
    results = _returned(node, inner) | set(inner.names("map"))
    results.update(n for each in within for n in each.names("reduction") if n in t.scope.variables)
    used = names_read(*node.body, *_items(inner)) | all_assigned(node.body)
    arrays = {name for name, value in t.scope.variables.items() if value.kind is Kind.ARRAY}
    copied = (used & t.scope.variables.keys()) - results - arrays - t.threadprivate

    def clause(name: str, *items: ast.expr) -> Clause:
        return Clause(name, directive.at, tuple(ast.copy_location(each, node) for each in items))

    clauses = [
        *directive.each("depend"),
        clause("shared", *(ast.Name(n, ast.Load()) for n in sorted(results - arrays))),
        clause("firstprivate", *(ast.Name(n, ast.Load()) for n in sorted(copied))),
        clause("if", ast.Constant(bool(directive.find("nowait")))),
    ]
    task = Directive(("task",), tuple(clauses), replace(directive.at, width=0))
    statements.construct(t, node, task, lambda: translate_target(t, node, inner))
    del t.unit.notes[task.at]
    t.unit.notes[directive.at].lines.insert(0, "runs as a task")


def _returned(node: ast.With, directive: Directive) -> set[str]:
    """Return the variables whose values come back from a region."""
    names = {variable_of(i) for n in directive.each("map") if "from" in n.kind for i in n.items}
    names.update(directive.names("reduction", "lastprivate", "linear"))
    if directive.find("defaultmap"):
        return names | all_assigned(node.body)
    return names


def _maps(t: HostTranslator, directive: Directive) -> tuple[list[Map], Value]:
    maps, arrays, indexed = [], [], set(t.unit.indexed)
    clauses = directive.each("map", "to", "from")
    if not clauses and directive.leaves[0] != "target":
        directive.refuse(f"'{directive.name}' needs an array to move", "add map(...), to or from")
    for clause in clauses:
        allowed = _ALLOWED.get(directive.name, ("to", "from", "tofrom", "alloc"))
        kind = clause.kind or clause.name
        if kind not in allowed:
            clause.refuse(f"'{directive.name}' cannot map '{kind}'", f"use {' or '.join(allowed)}")
        for item in clause.items:
            name = root_of(item)
            is_unbound = name in t.source.local_names and name not in t.scope.variables
            value = None if is_unbound and isinstance(item, ast.Name) else t.evaluate(item)
            for array in _arrays_in(t, item, value) if value else ():
                maps.append(Map(kind, "always" in clause.modifiers, _label(item)))
                arrays.append(markers.fixed(t, array))
    t.unit.indexed = indexed
    return maps, compound(Kind.TUPLE, arrays)


def _arrays_in(t: HostTranslator, item: ast.expr, value: Value) -> list[Value]:
    """Return what an item of a map stands for: an element is a section of one."""
    if isinstance(item, ast.Subscript) and t.evaluate(item.value).kind is Kind.ARRAY:
        place = place_of(t, item)
        value = Array.single(t.hold(place.address)).value if isinstance(place, Place) else place
    return [each for each in contents(value) if each.kind is Kind.ARRAY]


def _label(item: ast.expr) -> str:
    return _label(item.value) if isinstance(item, ast.Subscript) else ast.unparse(item)


def _region(
    t: HostTranslator, node: ast.With, directive: Directive, site: Site, inputs: list[Value]
) -> None:
    entry, queries = t.scope.copy(), t.unit.queries
    returned = _returned(node, directive)
    has_run, receipt, after = t.fresh(BOOL, "has_run"), Block(), dict[str, Value]()

    def on_host() -> None:
        indexed, names = set(t.unit.indexed), sorted(all_assigned(node.body))
        kept = {n: markers.fixed(t, t.look_up(n)) for n in names if n in entry.variables}
        statements.construct(t, node, directive)
        returned.update(merged(t.unit.directives[node], t.unit.directives).operators)
        after.update(t.scope.variables)
        for name in sorted(set(names) - returned):  # A device gets copies of the others.
            t.scope.variables.pop(name, None)
            t.assign({name: kept[name]} if name in kept else {})
        t.unit.indexed = indexed

    def on_device() -> None:
        t.emit(receipt)
        names = sorted(changed_in(t.unit.directives[node]) & returned & after.keys())
        outputs.update({name: t.fresh(after[name].type, name) for name in names})
        t.assign(outputs)

    outputs: dict[str, Value] = {}
    with t.inside([]) as versions:
        branch(t, Value(BOOL, f"!{has_run.code}"), on_host, on_device)
    with t.inside(t.block, entry):
        found = merged(t.unit.directives[node], t.unit.directives)
        scalars = ((name, as_scalar(value.type)) for name, value in outputs.items())
        site.outputs = {name: type_ for name, type_ in scalars if type_}
        others, numbers = _launch_inputs(
            t, node, found, site, after, outputs, t.unit.queries > queries
        )
        t.emit(f"{has_run.code} = false;")
        used = compound(Kind.TUPLE, [others, _captured_arrays(t, versions)])
        words = call_back(t, site, [*inputs, used], numbers, has_run.code)
        t.after_failure(is_certain=False)
    with t.inside(receipt):
        template = "__builtin_memcpy(&{code}, {words} + {at}, sizeof {code});"
        move_words(t, compound(Kind.TUPLE, outputs.values()), template, words)
    t.emit(versions)
    remark = site.version.remark if site.version else ""
    verdict = OFFLOADED + remark if site.version else NOT_OFFLOADED + site.refusal
    lines = [verdict, *(f"{each.kind}: {each.name}" for each in site.maps)]
    for name in sorted(all_assigned(node.body) & live_after(t.source, node) - returned):
        if name in after and after[name].kind is not Kind.ARRAY:
            lines.append(f"warning: '{name}' does not come back: add map(tofrom: {name})")
    notes = t.unit.notes[directive.at]
    notes.lines = [*lines, *(f"on the host: {line}" for line in notes.lines)]


def _captured_arrays(t: HostTranslator, code: Block) -> Value:
    """Return the global and enclosing arrays that some code uses, or hands to its callees."""
    mentioned, captured = names_in(code), (each[-1] for each in t.unit.captured_memory.values())
    arrays = (each for each in captured if each.kind is Kind.ARRAY)
    return compound(Kind.TUPLE, [each for each in arrays if each.items[0].code in mentioned])


def _launch_inputs(
    t: HostTranslator,
    node: ast.With,
    found: Construct,
    site: Site,
    after: dict[str, Value],
    outputs: dict[str, Value],
    asks_for_numbers: bool,
) -> tuple[Value, list[Value]]:
    """Make the device version. Return its variables that are not numbers, and `Site.numbers`."""
    whole = t.unit.directives[node]
    shared = (whole.sharing.shared & changed_in(whole)) | outputs.keys()
    site.cells = sorted((shared & after.keys()) - found.operators.keys())
    used = (
        names_read(*node.body, *_items(found.directive, _FOR_THE_HOST)) | changed_in(whole)
    ) - set(site.cells)
    variables = {name: t.look_up(name) for name in sorted(used & t.scope.variables.keys())}
    starts = {
        name: convert(t.scope.variables.get(name, static(0)), after[name].type)
        for name in [*site.cells, *found.operators]
        if as_scalar(after[name].type)
    }
    variables |= {name: starts[name] for name in found.operators if name in starts}
    copied = found.sharing.firstprivate.intersection(site.cells, starts)
    variables |= {start_name(name): starts[name] for name in sorted(copied)}
    variables = dict(sorted(variables.items(), key=lambda pair: isinstance(pair[1].type, Scalar)))
    is_counted = not any(_reads_memory(t, loop.iter) for loop in found.loops)
    try:
        if odd := sorted(used & t.threadprivate):
            raise HostOnlyError(f"it uses the threadprivate '{odd[0]}'")
        if odd := [n for n in [*site.cells, *found.operators] if n not in starts]:
            raise HostOnlyError(f"it assigns '{odd[0]}', which is not a number")
        _check_captures(t, whole, [name for name, value in variables.items() if is_bundle(value)])
        facts = asks_for_numbers, is_counted
        site.version = make_version(t, found, variables, site.cells, *facts)
    except HostOnlyError as reason:
        site.refusal, site.cells = str(reason), []
    sizes = [Value(INT, markers.integer_clause(t, found.directive, n) or "0L") for n in SIZES]
    is_parallel = markers.condition_clause(t, found.directive, "if", "parallel") or "true"
    sizes[2] = Value(INT, f"{is_parallel} ? {sizes[2].code} : 1")
    indexed = set(t.unit.indexed)
    counts = [Level.of(t, loop).count for loop in found.loops if is_counted]
    t.unit.indexed = indexed
    numbers = {name: value for name, value in variables.items() if isinstance(value.type, Scalar)}
    others = {n: v for n, v in variables.items() if n not in numbers and not v.is_static}
    listed = whole.directive.names("map")
    site.unlisted = {
        place: name
        for place, (name, value) in enumerate(others.items())
        if value.kind is Kind.ARRAY and name not in listed
    }
    numbers |= {name: starts[name] for name in site.cells}
    site.loops, site.number_names = len(counts), list(numbers)
    passed = [compound(Kind.TUPLE, contents(n)) if is_bundle(n) else n for n in others.values()]
    return compound(Kind.TUPLE, passed), [*sizes, *counts, *numbers.values()]


def _reads_memory(t: HostTranslator, sequence: ast.expr) -> bool:
    """Tell whether a loop's length may depend on elements, which can be newer on the device."""
    indexed = set(t.unit.indexed)
    with t.inside([], t.scope.copy()) as code:
        t.emit(convert(length(t, iterable(t, sequence)), INT).code)
    t.unit.indexed = indexed
    captured = (each[-1] for each in t.unit.captured_memory.values())
    leaves = (leaf for value in (*t.scope.variables.values(), *captured) for leaf in value.leaves())
    return not names_in(code).isdisjoint(n.code for n in leaves if isinstance(n.type, Pointer))


def _check_captures(t: HostTranslator, region: Construct, bundles: list[str]) -> None:
    """A local function goes to the device with the values that it captures at the start."""
    inner = filter(None, map(t.unit.directives.get, ast.walk(region.node)))
    own = changed_in(region).union(*(each.sharing.arrays for each in inner))
    for name in bundles:
        if odd := sorted(with_captures(t.source, {name}) & own - {name}):
            raise HostOnlyError(f"'{name}' captures '{odd[0]}', which the region has for itself")


def _items(directive: Directive, skipped: Sequence[str] = ()) -> list[ast.expr]:
    clauses = (each for each in directive.clauses if each.name not in skipped)
    return [item for each in clauses for item in (*each.items, each.step) if item]
