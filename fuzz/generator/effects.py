"""Statements without control flow: assignments, stores, calls and atomics."""

from collections.abc import Callable

from fuzz.generator import places
from fuzz.generator.datatypes import INT, UINT, Type
from fuzz.generator.indices import index_below
from fuzz.generator.scope import Access, Scope, Variable
from fuzz.generator.tree import Node, place, statement
from fuzz.generator.values import condition, expression, wrapping

# Operations whose result does not depend on their order. Each has its own part of `tallies`.
COMMUTING = ("add", "max", "min", "or", "and", "xor")
TALLY_LENGTH = 8
# The last two tallies hand out tickets and add them up.
TICKETS = len(COMMUTING) * TALLY_LENGTH
TALLIES = TICKETS + 2
BINS = 3000  # `bins` gets one operation in a whole program, so that its updates can be collected.
INTERLEAVED = "me * {slots} + $0"


def update(scope: Scope, target: Node) -> Node:
    """Assign to a place, mostly from its old value too, so that an earlier fault stays visible."""
    type_ = target.type
    assert type_
    mixes = ["$0 + $1"] if type_.is_float else ["$0 + $1", "$0 ^ $1", "$0 + $0 + $0 - $1"]
    new = "$1" if scope.chance(0.25) else wrapping(type_, scope.random.choice(mixes))
    return statement(f"$0 = {new};", target, expression(scope, type_))


def private_place(scope: Scope, type_: Type) -> Node | None:
    """Return private storage of this type, whose value may differ between work-items."""
    fitting = [variable for variable in _varying(scope) if variable.type == type_]
    return places.element(scope, scope.random.choice(fitting)) if fitting else None


def _varying(scope: Scope) -> list[Variable]:
    return [variable for variable in scope.variables if not variable.uniform]


def _assign(scope: Scope) -> Node:
    variable = scope.random.choice(_varying(scope))
    target, width = places.element(scope, variable), variable.type.width
    if width > 1 and scope.chance(0.4):
        lanes = scope.random.sample(range(width), scope.random.randint(1, min(width, 4)))
        swizzle = "".join(f"{lane:x}" for lane in lanes)
        target = place(variable.type.times(len(lanes)), f"($0).s{swizzle}", target)
    # A uniform value that only some work-items assign must not pass for uniform afterwards.
    return update(scope.same_for_all(scope.chance(0.15)), target)


def _assign_uniform(scope: Scope) -> Node | None:
    uniform = [variable for variable in scope.variables if variable.uniform]
    if not (scope.converged and uniform):
        return None
    scope = scope.same_for_all()
    return update(scope, places.element(scope, scope.random.choice(uniform)))


def _assign_through_pointer(scope: Scope) -> Node | None:
    first, second = private_place(scope, UINT), private_place(scope, UINT)
    if not (first and second):
        return None
    parts = (condition(scope), first, second, expression(scope, UINT))
    return statement("*($0 ? &$1 : &$2) += $3;", *parts)


def _copy_record(scope: Scope) -> Node | None:
    tables = [v for v in scope.variables if v.length and v.text.startswith("records[")]
    if not tables:
        return None
    template = scope.random.choice(["records[$0] = single;", "single = records[$0];"])
    return statement(template, index_below(scope, tables[0].length or 1))


def _call(scope: Scope) -> Node | None:
    if not scope.world.helpers:
        return None
    name, type_ = scope.random.choice(list(scope.world.helpers.items()))
    result, pointee = private_place(scope, type_), private_place(scope, UINT)
    if not (result and pointee):
        return None
    # The call ends before the result's place is worked out, since it may change that place.
    template = f"{{\n{type_} result = {name}($1, $2, &$3);\n$0 = result;\n}}"
    return statement(template, result, expression(scope, type_), expression(scope, INT), pointee)


def _store(scope: Scope) -> Node | None:
    target = places.owned_memory(scope)
    return target and update(scope, target)


def _store_fields(scope: Scope) -> Node | None:
    """Write several slots in a row, as code does that fills a record or a pixel."""
    if not scope.in_kernel:
        return None
    output = scope.random.choice(scope.world.outputs)
    packed = output.layout == INTERLEAVED.format(slots=output.slots) and output.type.width == 1
    if packed and output.slots in (2, 3, 4) and scope.chance(0.5):
        vector = expression(scope, output.type.times(output.slots))
        return statement(f"vstore{output.slots}($0, me, {output.name});", vector)
    slots = [slot for slot in range(output.slots) if scope.chance(0.85)][:4]
    parts = []
    for slot in slots:
        parts += [places.own_slot(scope, output, slot), expression(scope.operand(), output.type)]
    lines = (f"${2 * n} = ${2 * n + 1};" for n in range(len(slots)))
    return statement("\n".join(lines), *parts) if slots else None


def _store_from_one(scope: Scope) -> Node | None:
    """Store to an address that a whole group shares, from the one work-item that owns it."""
    if not (scope.in_kernel and scope.world.geometry.local_size):
        return None
    owner, slot = scope.random.choice([("0", 0), ("lsize - 1", 1)])
    template = f"if (lid == {owner}) summaries[2 * group + {slot}] += $0;"
    return statement(template, expression(scope, UINT))


def add_by_swapping(scope: Scope) -> Node:
    """Return a compare-and-swap loop, which keeps its region scalar."""
    retry = "(seen = atomic_cmpxchg(&tallies[$0], guess, guess + $1)) != guess"
    parts = index_below(scope, TALLY_LENGTH), expression(scope, UINT)
    return statement(f"for (uint guess = 0, seen; {retry};) guess = seen;", *parts)


def _global_atomic(scope: Scope) -> Node | None:
    if not scope.in_kernel:
        return None
    if scope.chance(0.15):
        return statement(f"atomic_add(&tallies[{TICKETS + 1}], atomic_inc(&tallies[{TICKETS}]));")
    if scope.chance(0.15):
        return add_by_swapping(scope)
    parts = index_below(scope, TALLY_LENGTH), expression(scope, UINT)
    part = scope.random.randrange(len(COMMUTING))
    return statement(f"atomic_{COMMUTING[part]}(&tallies[{part * TALLY_LENGTH} + $0], $1);", *parts)


def _bin_atomic(scope: Scope) -> Node | None:
    if not scope.in_kernel:
        return None
    operation = scope.world.bin_operation
    operation = "sub" if operation == "add" and scope.chance(0.3) else operation
    at = index_below(scope, scope.random.choice([1, 20, BINS]))
    return statement(f"atomic_{operation}(&bins[$0], $1);", at, expression(scope, UINT))


def _tile_atomic(scope: Scope) -> Node | None:
    tiles = [tile for tile in scope.tiles if tile.access is not Access.READ]
    if not tiles:
        return None
    tile = scope.random.choice([t for t in tiles if t.access is Access.ATOMIC] or tiles)
    operand = expression(scope, UINT)
    if tile.access is Access.ATOMIC:
        at = index_below(scope, scope.random.choice([2, tile.length]))
        return statement(f"atomic_{tile.operation}(&{tile.name}[$0], $1);", at, operand)
    result, operation = private_place(scope, UINT), scope.random.choice([*COMMUTING, "xchg"])
    call = f"atomic_{operation}(&{tile.name}[{tile.own_slot}], $1)"
    return result and statement(f"$0 ^= {call};", result, operand)


PRODUCTIONS: dict[Callable[[Scope], Node | None], float] = {
    _assign: 10,
    _assign_uniform: 2,
    _assign_through_pointer: 0.5,
    _copy_record: 0.7,
    _call: 1.5,
    _store: 4,
    _store_fields: 1,
    _store_from_one: 0.5,
    _global_atomic: 0.8,
    _bin_atomic: 0.8,
    _tile_atomic: 1.5,
}
