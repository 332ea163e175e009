"""Memory accesses that are in bounds and free of races."""

from fuzz.generator.datatypes import INT, UINT, Bounds, Type
from fuzz.generator.indices import constant, facts, index, index_below
from fuzz.generator.scope import Access, Output, Scope, Variable
from fuzz.generator.tree import Node, place, value

INPUT_LENGTH = 1 << 16
# `edge` holds `count` values and ends at an unreadable page. Any index may meet these guards.
GUARDED_LOADS = (
    "($0 >= 0 && $0 < count ? edge[$0] : 7u)",
    "((ulong)$0 < (ulong)count ? edge[$0] : 9u)",
    "($0 > 0 && $0 < count - 1 ? edge[$0 - 1] + edge[$0 + 1] : 1u)",
    "($0 >= 0 && $0 < count / 2 ? edge[2 * $0] : 3u)",
    "edge[clamp($0, ({T})0, ({T})(count - 1))]",
    "edge[min(max($0, ({T})0), ({T})(count - 1))]",
    "edge[(uint)$0 % count]",
)
# Rows of 4100 bytes, which this index takes in steps of 2^32 + 4 bytes. Few pass the guard.
FAR_ROW = "((uint)$0 - 3) * 1047553"
FAR_LOAD = f"({FAR_ROW} < rounds ? ((global const uint (*)[1025])in_uint)[{FAR_ROW}][0] : 5u)"


def element(scope: Scope, variable: Variable) -> Node:
    """Return a private variable, or one element of an array."""
    if variable.length is None:
        return place(variable.type, variable.text)
    return place(variable.type, variable.text, _slot(scope, variable.length))


def own_slot(scope: Scope, output: Output, slot: int | None = None) -> Node:
    """Return a slot of a buffer that no other work-item touches."""
    chosen = _slot(scope, output.slots) if slot is None else constant(INT, slot)
    name = output.name
    if scope.chance(0.03):
        name = f"((volatile global {output.type} *){name})"
    return place(output.type, f"{name}[{output.layout}]", chosen)


def owned_memory(scope: Scope) -> Node | None:
    """Return global or local memory that this work-item may read and write."""
    if not scope.in_kernel or scope.uniform:
        return None
    owned = [tile for tile in scope.tiles if tile.access is Access.OWNED]
    if owned and scope.chance(0.5):
        tile = scope.random.choice(owned)
        return place(UINT, f"{tile.name}[{tile.own_slot}]")
    return own_slot(scope, scope.random.choice(scope.world.outputs))


def shared_load(scope: Scope) -> Node | None:
    """Read what other work-items wrote to a tile before the last barrier."""
    readable = [tile for tile in scope.tiles if tile.access is Access.READ]
    if not readable:
        return None
    tile = scope.random.choice(readable)
    return value(UINT, f"{tile.name}[$0]", index_below(scope, tile.length))


def input_load(scope: Scope, type_: Type) -> Node:
    """Read a buffer that nothing writes."""
    name = f"in_{type_.times(1)}"
    if type_.width > 1:
        ways = [f"vload{type_.width}($0, {name})", f"((global const {type_} *){name})[$0]"]
        return value(type_, scope.random.choice(ways), index_below(scope, INPUT_LENGTH // 16))
    at, half = index(scope), INPUT_LENGTH // 2
    _, bounds = facts(at)
    if bounds.low < 0 and Bounds(-half, half - 1).covers(bounds):
        return value(type_, f"({name} + {half})[$0]", at)
    return value(type_, f"{name}[$0]", index_below(scope, INPUT_LENGTH))


def fields_load(scope: Scope, type_: Type) -> Node:
    """Add up some fields of a record that is stored as consecutive scalars."""
    stride = scope.random.choice([2, 3, 4, 5, 8])
    count = min(stride, scope.random.choice([1, 2, 3, 4, 4]))
    fields = scope.random.sample(range(count if scope.chance(0.5) else stride), count)
    widen = "" if type_.is_float else "(ulong)"
    terms = " + ".join(f"{n + 1} * {widen}in_{type_}[{stride} * $0 + {n}]" for n in fields)
    return value(type_, f"({type_})({terms})", index_below(scope, INPUT_LENGTH // stride))


def guarded_load(scope: Scope) -> Node:
    """Read through a bounds check, where a load that ignores the check would fault."""
    at = index(scope)
    return value(UINT, scope.random.choice([*GUARDED_LOADS, FAR_LOAD]).format(T=at.type), at)


def loaded_bound(scope: Scope) -> Node:
    """Compare an index with a bound that a group loads, as ragged batches do."""
    row = index(scope.same_for_all())
    return value(INT, "($0 >= 0 && $0 < count && (uint)$1 < edge[$0])", row, index(scope))


def _slot(scope: Scope, length: int) -> Node:
    if scope.chance(0.5):
        return constant(INT, scope.random.randrange(length))
    return index_below(scope, length)
