"""Statements that a whole group runs together. Most apply only where the group has converged."""

from collections.abc import Callable
from dataclasses import replace

from fuzz.generator.datatypes import INT, UINT, ULONG
from fuzz.generator.effects import COMMUTING, add_by_swapping, private_place
from fuzz.generator.indices import index_below
from fuzz.generator.scope import Access, Scope, Tile
from fuzz.generator.tree import Node, block, sealed, statement
from fuzz.generator.values import condition, expression

LOCAL_FENCE = "CLK_LOCAL_MEM_FENCE"
GLOBAL_FENCE = "CLK_GLOBAL_MEM_FENCE"
# Each gives every work-item a different slot, below twice the group's size.
OWN_SLOTS = (
    "lid",
    "lsize - 1 - lid",
    "(lid + 1) % lsize",
    "2 * lid",
    "lid ^ 1",
    "(lx * get_local_size(1) + ly) * get_local_size(2) + lz",
)
# Whole algorithms on a tile `{t}`, which start and end with a barrier `{b}`.
IDIOMS = (
    """for (int span = {half}; span > 0; span >>= 1) {{
{b}
if (lid < span && lid + span < lsize) {t}[lid] += {t}[lid + span];
}}
{b}""",
    """{b}
for (uint step = 1; step < lsize; step *= 2) {{
if (lid % (2 * step) == 0 && lid + step < lsize) {t}[lid] ^= {t}[lid + step] * 3;
{b}
}}""",
    """{b}
for (int step = 1; step < lsize; step <<= 1) {{
uint earlier = lid >= step ? {t}[lid - step] : 0;
{b}
{t}[lid] += earlier;
{b}
}}""",
    """{b}
if (lid == 0) for (int at = 1; at < lsize; at++) {t}[at] += {t}[at - 1];
{b}""",
    """{b}
for (int at = lid; at < {length}; at += lsize) {t}[at] = {t}[at] * 5 + in_uint[group + at];
{b}""",
)
COPY = """{b}
{{
event_t copied = async_work_group_copy({t}, in_uint + group, {length}, 0);
wait_group_events(1, &copied);
}}
{b}"""
# The operand may read the tile as the scope allows, so it comes before the first barrier.
EXCHANGE = """{{
uint sent = $1;
{b}
{t}[{own}] = sent;
{b}
$0 += {t}[$2];
{b}
}}"""
# A pointer to two slots of the work-item's own, one of which it also writes by the array's name.
# `rounds` is below 8, which the compiler cannot know.
WALK = """{{
uint sent = $1, own[9] = {{sent, 1, 2, 3, 4, 5, 6, 7, 8}}, second = $2;
{space} uint *walker = {array} + {start};
for (int turn = 0; {test}; turn++, walker += {step}) {{
{b}
uint first = walker[0];
{array}[{slot} + second] = sent + turn;
sent += first ^ walker[1];
}}
{b}
$0 += sent;
}}"""
KEPT_POINTER = """{{
private uint *kept = $0 ? &$1 : &$2;
{b}
*kept += $3;
}}"""
SCANS = ("reduce_add", "reduce_min", "reduce_max", "scan_inclusive_add", "scan_exclusive_max")
SUB_GROUP_CALLS = (
    *(f"sub_group_{scan}($1)" for scan in SCANS),
    "sub_group_broadcast($1, get_sub_group_size() - 1)",
    "sub_group_shuffle($1, (uint)$1 % get_sub_group_size())",
    "sub_group_any($1 % 8 == 0) != 0",
    "sub_group_ballot($1 % 2 == 0).x",
    "$1 / (get_sub_group_local_id() + get_sub_group_id() + get_num_sub_groups())",
)
SUB_GROUP_QUERIES = (
    "get_sub_group_local_id()",
    "get_sub_group_local_id() + 100 * get_sub_group_id()",
    "get_sub_group_size() - get_sub_group_local_id()",
)
WIDEST_SUB_GROUP = 16
SUB_GROUP_SIZE = "SUB_GROUP_SIZE"
"""The macro that turns on a portable program's sub-groups, on devices that agree on their size."""


def phase(scope: Scope, body: Callable[[Scope], Node]) -> Node | None:
    """Use a tile in another way, between two barriers. No jump may skip the second."""
    if not (scope.converged and scope.tiles):
        return None
    before = scope.random.choice(scope.tiles)
    during = replace(
        before,
        access=scope.random.choice([Access.READ, *Access]),
        own_slot=scope.random.choice(OWN_SLOTS),
        operation=scope.random.choice(COMMUTING),
    )
    tiles = tuple(during if tile is before else tile for tile in scope.tiles)
    inner = replace(scope.nested(converged=True), tiles=tiles, jumps=())
    return sealed(f"{_barrier(before)}\n$0\n{_barrier(before)}", body(inner))


def _barrier(tile: Tile) -> str:
    return f"barrier({tile.fence});"


def _bare_barrier(scope: Scope) -> Node | None:
    return statement(f"barrier({LOCAL_FENCE});") if scope.converged and scope.tiles else None


def _exchange(scope: Scope) -> Node | None:
    """Publish a value and read another work-item's."""
    result = private_place(scope, UINT)
    if not (scope.converged and scope.tiles and result):
        return None
    tile = scope.random.choice(scope.tiles)
    template = EXCHANGE.format(t=tile.name, b=_barrier(tile), own=scope.random.choice(OWN_SLOTS))
    return statement(template, result, expression(scope, UINT), index_below(scope, tile.length))


def _walk(scope: Scope) -> Node | None:
    """Carry a pointer into a tile, or into a private array, round a loop that has a barrier."""
    result = private_place(scope, UINT)
    if not (scope.converged and scope.tiles and result):
        return None
    tile = scope.random.choice(scope.tiles)
    space, test = "local" if tile.fence == LOCAL_FENCE else "global", "turn < rounds"
    array, start, slot, step = tile.name, "2 * lid", "2 * lid", "rounds / 8"
    if scope.chance(0.4):
        space, array, start, slot, step = "private", "own", "0", "turn", "1"
        test = scope.random.choice([test, "walker < own + rounds"])
    template = WALK.format(
        b=_barrier(tile), space=space, array=array, start=start, slot=slot, test=test, step=step
    )
    return statement(template, result, expression(scope, UINT), index_below(scope, 2))


def _keep_pointer(scope: Scope) -> Node | None:
    first, second = private_place(scope, UINT), private_place(scope, UINT)
    if not (scope.converged and scope.tiles and first and second):
        return None
    template = KEPT_POINTER.format(b=f"barrier({LOCAL_FENCE});")
    return statement(template, condition(scope), first, second, expression(scope, UINT))


def _idiom(scope: Scope) -> Node | None:
    if not (scope.converged and scope.tiles):
        return None
    tile = scope.random.choice(scope.tiles)
    template = scope.random.choice([*IDIOMS, COPY] if tile.fence == LOCAL_FENCE else IDIOMS)
    half = 1 << (tile.length // 2).bit_length() - 1
    return statement(template.format(t=tile.name, b=_barrier(tile), length=tile.length, half=half))


def _work_group_call(scope: Scope) -> Node | None:
    result = private_place(scope, UINT)
    if not (scope.converged and scope.tiles and result):
        return None
    call = f"work_group_{scope.random.choice(SCANS)}($1)"
    return statement(
        f"$0 += {call};", result, expression(scope, scope.random.choice([UINT, ULONG]))
    )


def _sub_group_call(scope: Scope) -> Node | None:
    result = private_place(scope, UINT)
    if not (scope.converged and scope.tiles and result):
        return None
    call = scope.random.choice(SUB_GROUP_CALLS)
    guard = "if (get_sub_group_id() % 2 == 0) " if scope.chance(0.3) else ""
    type_ = scope.random.choice([UINT, ULONG] if "add" in call else [UINT, INT, ULONG])
    return _with_sub_groups(scope, f"{guard}$0 += {call};", result, expression(scope, type_))


def _sub_group_query(scope: Scope) -> Node | None:
    """Ask for the place in the sub-group, often in a region that cannot run in lanes."""
    result = private_place(scope, UINT)
    if not (scope.in_kernel and result):
        return None
    beside = block([add_by_swapping(scope)] if scope.chance(0.6) else [])
    query = scope.random.choice(SUB_GROUP_QUERIES)
    return _with_sub_groups(scope, f"$1\n$0 += {query};", result, beside)


def _with_sub_groups(scope: Scope, template: str, *parts: Node) -> Node | None:
    """Devices differ in the size of sub-groups, and in how they cut rows that end within one."""
    local_size = scope.world.geometry.local_size
    if not local_size or (scope.world.portable and local_size[0] % WIDEST_SUB_GROUP):
        return None
    if scope.world.portable:
        template = f"#ifdef {SUB_GROUP_SIZE}\n{template}\n#endif"
    return statement(template, *parts)


PRODUCTIONS: dict[Callable[[Scope], Node | None], float] = {
    _bare_barrier: 2,
    _exchange: 3,
    _walk: 1.5,
    _keep_pointer: 0.7,
    _idiom: 2,
    _work_group_call: 0.7,
    _sub_group_call: 3,
    _sub_group_query: 0.4,
}
