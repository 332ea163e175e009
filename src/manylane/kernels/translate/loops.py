"""Loops. A body is translated again until the types at its top hold for every iteration."""

import ast
import functools
from collections.abc import Callable
from dataclasses import dataclass, replace

from manylane.kernels.errors import RefusalError
from manylane.kernels.translate import c
from manylane.kernels.translate.assignments import bind
from manylane.kernels.translate.branches import condition
from manylane.kernels.translate.comparisons import assuming, record_order
from manylane.kernels.translate.generators import iterable
from manylane.kernels.translate.reports import FAILED
from manylane.kernels.translate.sequences import element, length, unpack
from manylane.kernels.translate.source import Source, assigned_names
from manylane.kernels.translate.translator import Loop, Translator, translates
from manylane.kernels.translate.types import (
    BOOL,
    INT64,
    Kind,
    Scalar,
    VectorType,
    join,
    limits,
    python_int,
    widen,
    without_ranges,
)
from manylane.kernels.translate.values import Value, convert, index_code, static
from manylane.kernels.translate.writer import Block, Edge, Line, Scope, is_empty


@dataclass
class Counter:
    """The clauses of a C `for` statement, other than its test."""

    start: str
    step: str


@translates(ast.Break)
def _break(t: Translator, _: ast.Break) -> None:
    t.loops[-1].breaks.append(t.jump())


@translates(ast.Continue)
def _continue(t: Translator, _: ast.Continue) -> None:
    t.loops[-1].continues.append(t.jump())


@translates(ast.While)
def _while(t: Translator, node: ast.While) -> None:
    def test() -> tuple[Value, Scope, Scope]:
        value = condition(t, node.test)
        return value, assuming(t, node.test, True), assuming(t, node.test, False)

    _repeat(t, node, test, lambda: None)


@translates(ast.For)
def _for(t: Translator, node: ast.For) -> None:
    sequence = t.hold(iterable(t, node.iter), assigned_names([node]))
    with t.at(node.iter):
        count = None if sequence.kind is Kind.RANGE else length(t, sequence)
    if _needs_unrolling(sequence) and count and count.is_static:
        _unroll(t, node, unpack(t, sequence))
    elif count is None and _direction(sequence.items[2]) and not _may_overflow(*sequence.items):
        _count(t, node, sequence.items, lambda counter: counter, _is_own_counter(t.source, node))
    else:
        type_ = None if count else counter_type(*sequence.items)

        def item(position: Value) -> Value:
            value = element(t, sequence, position)
            return convert(value, type_) if type_ else value

        bounds = (
            static(0),
            t.hold(count or length(t, sequence), assigned_names([node])),
            static(1),
        )
        _count(t, node, bounds, item, False)


def _needs_unrolling(sequence: Value) -> bool:
    """Tell whether the elements may differ in type, or may be wanted as constants."""
    if sequence.kind is Kind.ZIP:
        return any(map(_needs_unrolling, sequence.items))
    return sequence.kind in (Kind.TUPLE, Kind.RECORD) or isinstance(sequence.type, VectorType)


def _direction(step: Value) -> int:
    return -1 if step.integer.high < 0 else int(step.integer.low >= 0)


def _may_overflow(_: Value, stop: Value, step: Value) -> bool:
    """Tell whether the step past a range's last number may leave 64 bits."""
    (least, most), last, stride = limits(INT64), stop.integer, step.integer
    if _direction(step) > 0:
        return min(last.high, most) - 1 + stride.high > most
    return max(last.low, least) + 1 + stride.low < least


@functools.lru_cache(maxsize=1024)
def _is_own_counter(source: Source, loop: ast.For) -> bool:
    """Tell whether C can count in the loop's variable: it is not changed, nor needed afterwards."""
    name = getattr(loop.target, "id", None)
    if name is None or name in assigned_names(loop.body):
        return False

    def is_read(node: ast.AST) -> bool:
        if isinstance(node, ast.For) and getattr(node.target, "id", None) == name:
            inner_rebinds = name in assigned_names(node.body)
            return any(map(is_read, [node.iter, *node.orelse, *(node.body * inner_rebinds)]))
        if isinstance(node, ast.Name):
            return bool(node.id == name)
        return any(map(is_read, ast.iter_child_nodes(node)))

    return not any(map(is_read, source.body))


def counter_type(start: Value, stop: Value, step: Value) -> Scalar | None:
    """Return the type of a range's counter, if the range's direction is known."""
    if not _direction(step):
        return None
    first, last, stride = start.integer, stop.integer, step.integer
    low, high = (first.low, last.high - 1) if _direction(step) > 0 else (last.low + 1, first.high)
    low, high = max(low, limits(INT64)[0]), min(max(low, high), limits(INT64)[1])
    # The counter must also hold the start of an empty range, and the step past the end.
    reach = python_int(min(first.low, low + stride.low), max(first.high, high + stride.high))
    return Scalar(reach.dtype, True, low, high)


def _count(
    t: Translator,
    node: ast.For,
    bounds: tuple[Value, ...],
    item: Callable[[Value], Value],
    is_own_counter: bool,
) -> None:
    """Translate a loop over a range whose direction is known."""
    start, stop, step = bounds
    stride, upwards, type_ = step.integer, _direction(step) > 0, counter_type(*bounds)
    assert type_ is not None
    name = getattr(node.target, "id", "item")
    counter = t.storage(name, type_) if is_own_counter else t.fresh(type_, f"{name}_counter")
    test = c.infix(counter.code, "<" if upwards else ">", index_code(stop))
    if stride.low == 0:
        test = c.infix(test, "&&", c.infix(index_code(step), "!=", "0"))
    advance = {1: "++", -1: "--"}.get(step.constant, f" += {index_code(step)}")
    clauses = Counter(f"{counter.code} = {convert(start, type_).code}", counter.code + advance)

    def enter() -> None:
        if not is_own_counter:
            bind(t, node.target, item(counter))
            return
        t.scope.variables[name] = counter
        below, above = (start, stop) if upwards else (stop, start)
        record_order(t.scope, below, counter, gap=int(not upwards))
        record_order(t.scope, counter, above, gap=int(upwards))

    if is_own_counter:
        t.scope.variables.pop(name, None)
    _repeat(t, node, lambda: (Value(BOOL, test), t.scope.copy(), t.scope.copy()), enter, clauses)
    if is_own_counter:
        t.scope.variables.pop(name, None)


@dataclass
class _Pass:
    """One translation of a loop's test and body."""

    before_test: Block
    test: Value
    body: Block
    exit: Edge
    end: Edge
    loop: Loop


def _repeat(
    t: Translator,
    node: ast.For | ast.While,
    test: Callable[[], tuple[Value, Scope, Scope]],
    enter: Callable[[], None],
    counter: Counter | None = None,
) -> None:
    t.forget_facts(assigned_names([node]))
    entry, barriers = t.leave(), t.unit.barriers
    top, attempt = _settle(
        t, node, entry.scope, lambda top: _translate_pass(t, node, top, test, enter)
    )
    t.connect([entry, *attempt.loop.continues, attempt.end], top)
    _jump(attempt.loop.continues, "continue;")
    code = convert(attempt.test, BOOL).code
    if t.unit.guarded and t.unit.barriers == barriers:
        code = c.infix(c.prefix("!", f"*{FAILED}"), "&&", code)
    if counter:
        t.emit(f"for ({counter.start}; {code}; {counter.step}) {{")
    elif is_empty(attempt.before_test):
        t.emit(f"while ({code}) {{")
    else:
        t.emit("while (true) {", attempt.before_test, f"if ({c.prefix('!', code)}) break;")
    t.emit(attempt.body, "}")
    t.scope = attempt.exit.scope
    _finish(t, node, attempt.loop.breaks, can_break=True)


def _settle(
    t: Translator, node: ast.stmt, entry: Scope, translate: Callable[[Scope], _Pass]
) -> tuple[Scope, _Pass]:
    """Translate a loop until the scope at its top also holds at its bottom."""
    before = {name: value.type for name, value in entry.variables.items()}
    outline = {name: without_ranges(type_) for name, type_ in before.items()}
    key = (node, *(loop.copy for loop in t.loops))
    # Starting from the last outcome keeps nested loops from multiplying their numbers of passes.
    known_outline, changed = t.settled.get(key, (None, {}))
    changed = changed if known_outline == outline else {}
    try:
        changed = {name: join(type_, before.get(name, type_)) for name, type_ in changed.items()}
    except RefusalError:
        changed = {}
    while True:
        undo, returns, postponed = t.checkpoint(), len(t.returns), len(t.postponed)
        moved = {name: t.storage(name, type_) for name, type_ in changed.items()}
        top = replace(entry, variables=entry.variables | moved)
        attempt = translate(top)
        bottom = t.joined([edge.scope for edge in (*attempt.loop.continues, attempt.end)])
        wider = t.joined([top, bottom], widen).variables
        types = {name: v.type for name, v in wider.items() if v.type != before.get(name)}
        if all(type_ == (before | changed).get(name) for name, type_ in types.items()):
            t.settled[key] = outline, changed
            return top, attempt
        # Start afresh, so that only the variables of the final types get declared and named.
        undo()
        del t.returns[returns:], t.postponed[postponed:]
        changed = types


def _translate_pass(
    t: Translator,
    node: ast.For | ast.While,
    top: Scope,
    test: Callable[[], tuple[Value, Scope, Scope]],
    enter: Callable[[], None],
) -> _Pass:
    with t.inside([], top.copy()) as before_test:
        value, inside, outside = test()
    inside.reachable = value.constant is not False
    outside.reachable = value.constant is not True
    t.loops.append(Loop())
    try:
        with t.inside([], inside) as body:
            enter()
            t.run(node.body)
            end = t.leave()
    finally:
        loop = t.loops.pop()
    return _Pass(before_test, value, body, Edge(outside, [], t.line), end, loop)


def _unroll(t: Translator, node: ast.For, items: list[Value]) -> None:
    breaks: list[Edge] = []
    for copy, item in enumerate(items):
        if not t.scope.reachable:
            break
        t.loops.append(Loop(breaks, copy=copy))
        try:
            bind(t, node.target, item)
            t.run(node.body)
        finally:
            continues = t.loops.pop().continues
        t.merge([*continues, t.leave()])
        _label(t, continues, "next")
    _finish(t, node, breaks, can_break=False)


def _finish(t: Translator, node: ast.For | ast.While, breaks: list[Edge], can_break: bool) -> None:
    """Run the `else` clause, and join the paths that skipped it."""
    with t.inside([]) as ending:
        t.run(node.orelse)
        normal = t.leave()
    t.merge([*breaks, normal])
    t.emit(ending)
    if can_break and is_empty(ending):
        _jump(breaks, "break;")
    else:
        _label(t, breaks, "done")


def _label(t: Translator, edges: list[Edge], wish: str) -> None:
    if edges:
        t.labels += 1
        _jump(edges, f"goto {wish}_{t.labels};")
        t.emit(f"{wish}_{t.labels}:;")


def _jump(edges: list[Edge], statement: str) -> None:
    for edge in edges:
        edge.block.append(Line(statement, edge.line))
