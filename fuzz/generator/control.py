"""Blocks, branches, loops and jumps.

A construct keeps its group converged only if it is steered by uniform values and no single
work-item can jump out of it. The others are often steered by uniform values too, since the
vectoriser treats those differently.
"""

from collections.abc import Callable
from dataclasses import replace

from fuzz.generator import collectives, effects, sweeps
from fuzz.generator.datatypes import INT, UCHAR, UINT, Bounds, Type
from fuzz.generator.indices import constant, index_below
from fuzz.generator.scope import Jump, Quantity, Scope
from fuzz.generator.tree import Node, block, place, statement
from fuzz.generator.values import condition

MAX_NESTING = 4
MAX_TRIPS = 200
# The counter `{i}` stays between 0 and the limit `$0` in the body `$1`; `$2` is any condition.
LOOPS = (
    "for ({T} {i} = 0; {i} < $0; {i}++) {{\n$1\n}}",
    "for ({T} {i} = 0; {i} < $0; {i}++) {{\n$1\n}}",
    "for ({T} {i} = 0; {i} <= $0; {i} += 2) {{\n$1\n}}",
    "for ({T} {i} = $0; {i} > 0; {i}--) {{\n$1\n}}",
    "for ({T} {i} = $0; {i} < {limit}; {i} += 3) {{\n$1\n}}",
    "for ({T} {i} = $0; {i} != 0; {i} >>= 1) {{\n$1\n}}",
    "for ({T} {i} = 0; {i} < $0 && $2; {i}++) {{\n$1\n}}",
    "{{\n{T} {i} = 0;\ndo {{\n$1\n}} while (++{i} < $0 && $2);\n}}",
    "{{\n{T} {i} = 0;\nwhile (true) {{\nif ({i}++ >= $0) break;\n$1\n}}\n}}",
)
# Its only test is in one arm, which the last trip always takes.
ENDLESS = """for (int {i} = 0;; {i}++) {{
if ($0 | ({i} >= {limit})) {{
if ({i} >= $1) break;
$2
}} else if ($3) {{
$4
}}
}}"""
# A loop with two entries, which no reordering turns into a natural one.
IRREDUCIBLE = """{{
int {i} = 0;
if ($0) goto {i}_middle;
{i}_top:;
$1
{i}_middle:;
$2
if (++{i} < 3 && $3) goto {i}_top;
}}"""


def statements(scope: Scope, count: int | None = None) -> Node:
    """Return a block, which is short once the program has had its share of statements."""
    if count is None:
        count = scope.random.randint(1, 3) if scope.world.statements_left > 0 else 1
    return block([_statement(scope) for _ in range(count)])


def _statement(scope: Scope) -> Node:
    scope.world.statements_left -= 1
    can_nest = scope.nesting < MAX_NESTING and scope.world.statements_left > 0
    return scope.produce({**SIMPLE, **NESTING} if can_nest else SIMPLE, scope)


def _steering(scope: Scope) -> tuple[Scope, bool]:
    """Return the scope of a construct's conditions, and whether its body stays converged."""
    converged = scope.converged and scope.chance(0.5)
    return scope.same_for_all(converged or scope.chance(0.3)), converged


def _loop_body(scope: Scope, counter: Quantity, trips: int, converged: bool) -> Scope:
    inner = scope.nested(converged, Jump("break;", converged), Jump("continue;", converged))
    return replace(inner, quantities=(*scope.quantities, counter), trips=scope.trips * trips)


def _jump(scope: Scope) -> Node | None:
    allowed = [jump for jump in scope.jumps if scope.converged or not jump.collective]
    if not allowed:
        return None
    jump = scope.random.choice(allowed[-2:] if scope.chance(0.7) else allowed)
    test = condition(scope.same_for_all(jump.collective or scope.chance(0.2)))
    last_words = statements(replace(scope, converged=False, jumps=(), nesting=MAX_NESTING), 1)
    return statement(f"if ($0) {{\n$1\n{jump.text}\n}}", test, last_words)


def _branch(scope: Scope) -> Node:
    steering, converged = _steering(scope)
    test, inner = condition(steering), scope.nested(converged)
    if scope.chance(0.5):
        return statement("if ($0) {\n$1\n}", test, statements(inner))
    return statement("if ($0) {\n$1\n} else {\n$2\n}", test, statements(inner), statements(inner))


def _switch(scope: Scope) -> Node:
    steering, converged = _steering(scope)
    inner = scope.nested(converged, Jump("break;", converged))
    labels = [f"case {n}" for n in scope.random.sample(range(6), scope.random.randint(2, 4))]
    if scope.chance(0.7):
        labels.insert(scope.random.randint(0, len(labels)), "default")
    ends = [scope.random.choice(["break;", "break;", ""]) for _ in labels]
    arms = (f"{label}:;\n${n + 1}\n{ends[n]}" for n, label in enumerate(labels))
    template = "\n".join(["switch ($0) {", *arms, "}"])
    return statement(template, index_below(steering, 6), *(statements(inner, 1) for _ in labels))


def _loop(scope: Scope) -> Node | None:
    limit = scope.random.choice([2, 3, 4, 4, 5, 8, 16, 33])
    if scope.trips * limit > MAX_TRIPS:
        return None
    steering, converged = _steering(scope)
    type_: Type = scope.random.choice([INT, INT, UINT, UCHAR, scope.world.index_type])
    counter = Quantity(scope.world.fresh("i"), type_, Bounds(0, limit), steering.uniform)
    end = constant(INT, limit) if scope.chance(0.3) else index_below(steering, limit + 1)
    template = scope.random.choice(LOOPS).format(T=type_, i=counter.text, limit=limit)
    parts = [end, statements(_loop_body(scope, counter, limit, converged))]
    return statement(template, *parts, *([condition(steering)] if "$2" in template else []))


def _endless_loop(scope: Scope) -> Node | None:
    limit = scope.random.choice([3, 5, 8])
    if scope.trips * limit > MAX_TRIPS:
        return None
    steering, converged = _steering(scope)
    counter = Quantity(scope.world.fresh("i"), INT, Bounds(0, limit), steering.uniform)
    inner = _loop_body(scope, counter, limit, converged)
    arm, end = condition(inner.same_for_all(steering.uniform)), index_below(steering, limit + 1)
    other_arm = condition(inner), statements(inner.nested(converged=False), 1)
    template = ENDLESS.format(i=counter.text, limit=limit)
    return statement(template, arm, end, statements(inner, 1), *other_arm)


def _grid_stride_loop(scope: Scope) -> Node | None:
    """Walk a buffer in steps of the whole launch, so that each element has one owner."""
    trips = 4
    if not scope.in_kernel or scope.trips * trips > MAX_TRIPS:
        return None
    type_, name = scope.random.choice([INT, UINT, scope.world.index_type]), scope.world.fresh("i")
    counter = Quantity(name, type_, Bounds(0, trips * scope.world.geometry.items))
    inner = _loop_body(scope, counter, trips, converged=False)
    body = [*statements(inner, 1).children, effects.update(inner, place(UINT, f"stream[{name}]"))]
    header = f"for ({type_} {name} = me; {name} < stream_length; {name} += total)"
    return statement(f"{header} {{\n$0\n}}", block(body))


def _forward_goto(scope: Scope) -> Node:
    _, converged = _steering(scope)
    label = scope.world.fresh("skip")
    inner = scope.nested(converged, Jump(f"goto {label};", converged))
    return statement(f"$0\n{label}:;", statements(inner))


def _irreducible_loop(scope: Scope) -> Node | None:
    if scope.trips * 3 > MAX_TRIPS:
        return None
    steering, converged = _steering(scope)
    inner = replace(scope.nested(converged), trips=scope.trips * 3)
    parts = (condition(steering), statements(inner, 1), statements(inner, 1), condition(steering))
    return statement(IRREDUCIBLE.format(i=scope.world.fresh("turn")), *parts)


def _phase(scope: Scope) -> Node | None:
    return collectives.phase(scope, statements)


Production = Callable[[Scope], Node | None]

SIMPLE: dict[Production, float] = {**effects.PRODUCTIONS, **collectives.PRODUCTIONS, _jump: 5}
NESTING: dict[Production, float] = {
    _branch: 8,
    _switch: 1.5,
    _loop: 8,
    _endless_loop: 2,
    _grid_stride_loop: 1.2,
    _forward_goto: 1,
    _irreducible_loop: 0.4,
    _phase: 7,
    sweeps.sweep: 7,
    sweeps.block_of_sums: 1,
    sweeps.sweep_of_records: 2,
}
