"""The short, tight loops in which real kernels spend their time, and optimisers their effort."""

from dataclasses import replace

from fuzz.generator import places
from fuzz.generator.datatypes import FLOAT, INT, SHORT, UCHAR, UINT, Bounds
from fuzz.generator.effects import update
from fuzz.generator.indices import index_below
from fuzz.generator.scope import Quantity, Scope
from fuzz.generator.tree import Node, block, sealed, statement, value
from fuzz.generator.values import condition, convert, expression, wrapping

MAX_OUTER_TRIPS = 8
LONGEST_ROW = 40
START_LIMIT = 1300
# The counter `{i}` stays below this, as `start` is below START_LIMIT and `$1` below LONGEST_ROW.
COUNTER_LIMIT = START_LIMIT * LONGEST_ROW
ROWS = (
    "{i} = start * {n}; {i} < start * {n} + {n}; {i}++",
    "{i} = start * (rounds + {n}), end = {i} + rounds + {n}; {i} < end; {i}++",
    "{i} = start, end = {i} + $1; {i} < end; {i}++",
    "{i} = start, end = {i} + in_uchar[me] % {n}; {i} < end; {i}++",
    "{i} = me; {i} < stream_length; {i} += total",
    "{i} = me + $1; {i} <= stream_length; {i} += total",
    "{i} = start; {i} < count; {i} += 50",
    "{i} = start + 2 * count; {i} > count + 70; {i} -= 70",
)
GROUP_ROWS = (
    "{i} = lid; {i} < {n} * lsize / 4 + rounds; {i} += lsize",
    "{i} = group * {n} + lid; {i} < group * {n} + 3 * lsize + (5 - rounds); {i} += lsize",
)
TERMS = ("in_{T}[{i}]", "in_{T}[{i}]", "in_{T}[{i} + 1]", "in_{T}[in_ushort[{i}]]")
SUMS = """{{
{T} sums[{n}], folded = 0;
for (int s = 0; s < {n}; s++) sums[s] = s + $2;
for (int turn = 0, turns = $3; turn < turns; turn++)
for (int s = 0; s < {n}; s++)
sums[s] = sums[{old}] + in_{T}[turn + s / 4] * in_{T}[me + 64 * (s % 4 + turn)];
for (int s = 0; s < {n}; s++) folded = folded - sums[s] + folded / 2;
$0 = $1;
}}"""
# Most steps treat all fields alike. `$0` is any condition, and `$1` any scalar.
RECORD_STEPS = (
    "kept += given;",
    "kept = kept * $1 + given;",
    "kept = kept < given ? given - 1 : kept + given;",
    "if ($0) kept -= given;",
    "if ($0) break;",
    "kept.y += $1;",
    "kept -= given.x;",
    "given = ({T})(given.hi, given.lo);",
    "given -= kept;",
)
RECORDS = """{{
{T} kept = packed[me];
for (int turn = 0, turns = $0; turn < turns; turn++) {{
{T} given = ((global const {T} *)in_uint)[{at}];
$1
}}
packed[me] = kept;
}}"""


def sweep(scope: Scope) -> Node | None:
    """Accumulate over a row, a ragged run or a strided share of an input."""
    if not scope.in_kernel or scope.trips > MAX_OUTER_TRIPS:
        return None
    random, name = scope.random, scope.world.fresh("i")
    type_ = random.choice([INT, UINT, scope.world.index_type])
    header = random.choice(ROWS + (GROUP_ROWS if scope.world.geometry.local_size else ()))
    header = header.format(i=name, n=random.choice([3, 8, 16, 21, 32]))
    counter = Quantity(name, type_, Bounds(0, COUNTER_LIMIT))
    inner = replace(scope, quantities=(*scope.quantities, counter))

    target = _any_variable(scope)
    assert target.type
    element = random.choice([UINT, FLOAT, UCHAR, SHORT, target.type.times(1)])
    term = convert(
        scope, value(element, random.choice(TERMS).format(T=element, i=name)), target.type
    )
    body = [statement(f"$0 = {wrapping(target.type, '$0 + $1')};", target, term)]
    if scope.chance(0.4):
        body.append(update(inner.operand(), places.owned_memory(scope) or target))
    if scope.chance(0.15):
        body.append(statement(f"if (in_uchar[{name}] == 3) break;"))
    start, length = index_below(scope, START_LIMIT), index_below(scope, LONGEST_ROW)
    opening = f"{{\nconst {type_} start = $0;\nfor ({type_} {header}) {{"
    return statement(f"{opening}\n$2\n}}\n}}", start, length, block(body))


def block_of_sums(scope: Scope) -> Node | None:
    """Keep more sums than there are registers, as a blocked matrix product does."""
    if not scope.in_kernel or scope.trips > MAX_OUTER_TRIPS:
        return None
    random, type_ = scope.random, scope.random.choice([FLOAT, UINT])
    count, old = random.choice([16, 20, 36]), random.choice(["s", "s", "s ^ 1", "s & ~2"])
    target = _any_variable(scope)
    assert target.type
    result = convert(scope, value(type_, "folded"), target.type)
    parts = expression(scope.operand(), type_), index_below(scope.same_for_all(), 12)
    return statement(SUMS.format(T=type_, n=count, old=old), target, result, *parts)


def sweep_of_records(scope: Scope) -> Node | None:
    """Accumulate vectors, which may stay as they lie in memory."""
    if not scope.in_kernel or scope.trips > MAX_OUTER_TRIPS:
        return None
    random, inner, type_ = scope.random, scope.operand(), UINT.times(scope.world.record_width)
    at = random.choice(["me + 3 * turn", "me + 3 * turn", "in_uchar[me + turn]"])
    steps = [
        statement(step.format(T=type_), condition(inner), expression(inner, UINT))
        for step in random.choices(RECORD_STEPS, k=random.randint(1, 4))
    ]
    turns = index_below(scope.same_for_all(scope.chance(0.7)), 6)
    return sealed(RECORDS.format(T=type_, at=at), turns, block(steps))


def _any_variable(scope: Scope) -> Node:
    return places.element(scope, scope.random.choice([v for v in scope.variables if not v.uniform]))
