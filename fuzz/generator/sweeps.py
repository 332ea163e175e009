"""The short, tight loops in which real kernels spend their time, and optimisers their effort."""

from dataclasses import replace

from fuzz.generator import places
from fuzz.generator.datatypes import FLOAT, INT, SHORT, UCHAR, UINT, Bounds
from fuzz.generator.effects import update
from fuzz.generator.indices import index_below
from fuzz.generator.scope import Quantity, Scope
from fuzz.generator.tree import Node, block, statement, value
from fuzz.generator.values import convert, wrapping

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

    target = places.element(scope, random.choice([v for v in scope.variables if not v.uniform]))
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
