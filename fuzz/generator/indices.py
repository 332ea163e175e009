"""Integer expressions with known bounds: the addresses, guards and trip counts of GPU code."""

import operator
from collections.abc import Callable

from fuzz.generator.datatypes import (
    CHAR,
    INT,
    LONG,
    SHORT,
    UCHAR,
    UINT,
    ULONG,
    USHORT,
    Bounds,
    Type,
)
from fuzz.generator.scope import Scope
from fuzz.generator.tree import Node, value

INDEX_TYPES = (INT, INT, UINT, LONG, ULONG)
CONSTANTS = (1, 1, 2, 2, 3, 4, 5, 7, 8, 15, 16, 17, 32, 64, 100, 127, 250)
ROW_LENGTHS = (128, 129, 200, 256, 1000)
# Modulo 2^32 these look like short steps.
WIDE_FACTORS = (2**32 - 1, 2**32 - 1, 2**32 + 1, 2**32 + 1, 2**32 + 4, 2**33 - 2, 2**32, 2**31 + 1)
MAX_DEPTH = 3
# Each is monotonic in both operands, so its extremes lie at the corners of their bounds.
OPERATIONS: dict[str, Callable[[int, int], int]] = {
    "($0 + $1)": operator.add,
    "($0 - $1)": operator.sub,
    "($0 * $1)": operator.mul,
    "min($0, $1)": min,
    "max($0, $1)": max,
}


def index(scope: Scope, type_: Type | None = None) -> Node:
    """Return an index of any range."""
    if type_ is None:
        type_ = scope.world.index_type if scope.chance(0.7) else scope.random.choice(INDEX_TYPES)
    if scope.depth >= MAX_DEPTH or scope.chance(0.25):
        return quantity(scope, type_)
    return scope.produce(PRODUCTIONS, scope.operand(), type_)


def index_below(scope: Scope, limit: int) -> Node:
    """Return an index from 0 to `limit` - 1, confined in one of the usual ways if it must be."""
    node = index(scope)
    wanted, (type_, bounds) = Bounds(0, limit - 1), facts(node)
    if wanted.covers(bounds):
        return node
    last = type_.literal(limit - 1)
    ways = [f"clamp($0, {type_.literal(0)}, {last})", f"($0 & {last})"]
    if bounds.low >= 0:
        ways += [f"($0 % {limit})", f"min($0, {last})", f"($0 > {last} ? 0 : $0)"]
    return value(type_, scope.random.choice(ways), node, bounds=wanted)


def comparison(scope: Scope) -> Node:
    """Return a test such as `x + 1 < n` or `lid == 0`."""
    left = index(scope.operand())
    type_, bounds = facts(left)
    if scope.chance(0.5):
        right = constant(type_, scope.random.randint(bounds.low, min(bounds.high, bounds.low + 70)))
    else:
        right = index(scope.operand().same_for_all(scope.chance(0.8)), type_)
    relation = scope.random.choice(["<", "<", "<", "<=", ">", ">=", ">=", "==", "!="])
    return value(INT, f"($0 {relation} $1)", left, right)


def constant(type_: Type, number: int) -> Node:
    """Return a literal."""
    return value(type_, type_.literal(number), bounds=Bounds(number, number))


def facts(node: Node) -> tuple[Type, Bounds]:
    """Return an index's type and bounds."""
    assert node.type and node.bounds
    return node.type, node.bounds


def cast(node: Node, type_: Type) -> Node:
    """Convert an index, which wraps if it does not fit."""
    source, bounds = facts(node)
    if source == type_:
        return node
    fits = type_.bounds.covers(bounds)
    return value(type_, f"({type_})$0", node, bounds=bounds if fits else type_.bounds)


def quantity(scope: Scope, type_: Type) -> Node:
    """Return an id, a size, an argument or a counter; those declared last are the likeliest."""
    known = [each for each in scope.quantities if each.uniform or not scope.uniform]
    chosen = scope.random.choice(known[-4:] if scope.chance(0.6) else known)
    return cast(value(chosen.type, chosen.text, bounds=chosen.bounds), type_)


def _combine(template: str, left: Node, right: Node) -> Node:
    (type_, first), (_, second) = facts(left), facts(right)
    corners = [OPERATIONS[template](a, b) for a in first for b in second]
    bounds = Bounds(min(corners), max(corners))
    if type_.bounds.covers(bounds):
        return value(type_, template, left, right, bounds=bounds)
    if type_.kind == "u":
        return value(type_, template, left, right, bounds=type_.bounds)
    return left  # Signed overflow is undefined.


def _small(scope: Scope, type_: Type) -> Node:
    return constant(type_, scope.random.choice(CONSTANTS))


def _shifted(scope: Scope, type_: Type) -> Node:
    template = scope.random.choice(["($0 + $1)", "($0 - $1)"])
    return _combine(template, index(scope, type_), _small(scope, type_))


def _affine(scope: Scope, type_: Type) -> Node:
    stride = quantity(scope.same_for_all(), type_) if scope.chance(0.4) else _small(scope, type_)
    row = _combine("($0 * $1)", index(scope, type_), stride)
    return _combine("($0 + $1)", row, index(scope, type_))


def _binary(scope: Scope, type_: Type) -> Node:
    other = _small(scope, type_) if scope.chance(0.3) else index(scope, type_)
    return _combine(scope.random.choice(list(OPERATIONS)), index(scope, type_), other)


def _divided(scope: Scope, type_: Type) -> Node:
    """Split an index as code does that turns one id into rows and columns."""
    node, by = index(scope, type_), scope.random.choice(CONSTANTS)
    _, (low, high) = facts(node)
    shift, ceiling = by % 6, (1 << max(high, by).bit_length()) - 1
    ways = [
        (f"($0 >> {shift})", Bounds(low >> shift, high >> shift)),
        (f"($0 & {by})", Bounds(0, by)),
        (f"($0 % {by})", Bounds(1 - by if low < 0 else 0, by - 1)),
        (f"($0 / {by})", Bounds(low // by, -(-high // by))),
    ]
    if low >= 0:
        ways += [(f"($0 {sign} {by})", Bounds(0, ceiling)) for sign in "^|"]
        ways.append((f"($0 & ~{type_.literal(by)})", Bounds(0, high)))
    template, bounds = scope.random.choice(ways)
    return value(type_, template, node, bounds=bounds)


def _row_or_column(scope: Scope, type_: Type) -> Node:
    """Split an index by the length of a long row, which is a constant or an argument."""
    node, length = index(scope, type_), quantity(scope.same_for_all(), type_)
    if facts(length)[1].low < 1 or scope.chance(0.4):
        length = constant(type_, scope.random.choice(ROW_LENGTHS))
    (low, high), longest = facts(node)[1], facts(length)[1].high
    quotient, remainder = Bounds(min(low, 0), max(high, 0)), Bounds(-longest * (low < 0), longest)
    template, bounds = scope.random.choice([("($0 / $1)", quotient), ("($0 % $1)", remainder)])
    return value(type_, template, node, length, bounds=bounds)


def _wrapped(scope: Scope, type_: Type) -> Node:
    """Pass through a narrower type, so that consecutive work-items may wrap round."""
    narrow = scope.random.choice([CHAR, UCHAR, SHORT, USHORT, INT, UINT])
    just_below = constant(UINT, narrow.bounds.high - scope.random.choice(CONSTANTS))
    return cast(cast(_combine("($0 + $1)", index(scope, UINT), just_below), narrow), type_)


def _widely_scaled(scope: Scope, type_: Type) -> Node:
    """Multiply 32 bits into 64, as hashes and fixed-point arithmetic do, and mostly divide."""
    narrow = quantity(scope, UINT)
    if scope.chance(0.7):  # Then nothing is known of its range.
        narrow = _combine("($0 + $1)", narrow, quantity(scope.same_for_all(), UINT))
    factor = constant(ULONG, scope.random.choice(WIDE_FACTORS))
    product = _combine("($0 * $1)", cast(narrow, ULONG), factor)
    template = scope.random.choice(["$0", "($0 >> 30)", "($0 / 100003)", "($0 % 100003)"])
    bounds = Bounds(0, facts(product)[1].high)
    return cast(value(ULONG, template, product, bounds=bounds), type_)


def _converted(scope: Scope, type_: Type) -> Node:
    return cast(index(scope, scope.random.choice(INDEX_TYPES)), type_)


def _selected(scope: Scope, type_: Type) -> Node:
    first, second = index(scope, type_), index(scope, type_)
    ends = [*facts(first)[1], *facts(second)[1]]
    bounds = Bounds(min(ends), max(ends))
    return value(type_, "($0 ? $1 : $2)", comparison(scope), first, second, bounds=bounds)


def _from_data(scope: Scope, type_: Type) -> Node | None:
    integers = [
        v for v in scope.readable if v.type.width == 1 and not (v.type.is_float or v.length)
    ]
    if not integers:
        return None
    chosen = scope.random.choice(integers)
    return cast(value(chosen.type, chosen.text, bounds=chosen.type.bounds), type_)


PRODUCTIONS: dict[Callable[[Scope, Type], Node | None], float] = {
    _shifted: 4,
    _affine: 4,
    _binary: 3,
    _divided: 2,
    _row_or_column: 2.5,
    _wrapped: 1,
    _widely_scaled: 1,
    _converted: 1,
    _selected: 0.5,
    _from_data: 1.5,
}
