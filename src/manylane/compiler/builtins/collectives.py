"""Reductions, scans and broadcasts over sub-groups and work-groups.

The order in which floats are combined depends only on the group's size and the device.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from operator import add, and_, mul, or_, xor

from ..ir import Global, constant, types
from .core import (
    INT,
    NUMBERS,
    UINT,
    ULONG,
    Kind,
    Number,
    Pointer,
    Variable,
    builtin,
    count,
    literal,
    maximum,
    minimum,
    scope,
    select,
    when,
)
from .sub_groups import active_lanes, highest_lane, lanes_below, lanes_up_to, shuffle
from .synchronisation import barrier
from .work_items import (
    get_num_sub_groups,
    get_sub_group_id,
    get_sub_group_local_id,
    get_sub_group_size,
    is_local_id,
)

_LARGEST_GROUP = 4096  # No device reports a greater CL_DEVICE_MAX_WORK_GROUP_SIZE.


@dataclass(frozen=True)
class _Operator:
    combine: Callable[[Number, Number], Number]
    neutral: Callable[[Kind], float]

    def identity(self, kind: Kind) -> Number:
        return literal(kind, self.neutral(kind))


def _least(x: Number, y: Number) -> Number:
    return x.intrinsic("minnum", y) if x.kind.is_float else minimum(x, y)


def _greatest(x: Number, y: Number) -> Number:
    return x.intrinsic("maxnum", y) if x.kind.is_float else maximum(x, y)


_OPERATORS = {
    "add": _Operator(add, lambda _: 0),
    "mul": _Operator(mul, lambda _: 1),
    "min": _Operator(_least, lambda kind: inf if kind.is_float else kind.largest),
    "max": _Operator(_greatest, lambda kind: -inf if kind.is_float else kind.lowest),
    "and": _Operator(and_, lambda _: -1),
    "or": _Operator(or_, lambda _: 0),
    "xor": _Operator(xor, lambda _: 0),
}
_FORM = "(?P<form>reduce|scan_inclusive|scan_exclusive)"
_NAME = f"(?P<name>{'|'.join(_OPERATORS)})"


def _doublings() -> list[int]:
    return [1 << step for step in range(scope().target.lanes.bit_length() - 1)]


def _scan(x: Number, operator: _Operator) -> Number:
    """Return the inclusive scan over a sub-group whose work-items are all active."""
    lane = get_sub_group_local_id()
    for distance in _doublings():
        x = select(lane >= distance, operator.combine(shuffle(x, lane - distance), x), x)
    return x


def _exclusive(inclusive: Number, previous: Number, operator: _Operator) -> Number:
    """Turn an inclusive scan into an exclusive one. The first lane's `previous` is -1."""
    return select(previous == -1, operator.identity(inclusive.kind), shuffle(inclusive, previous))


@builtin(NUMBERS, f"sub_group_{_FORM}_{_NAME}")
def _over_sub_group(x: Number, form: str, name: str) -> Number:
    operator = _OPERATORS[name]
    inclusive = _scan(x, operator)
    if form == "reduce":
        return shuffle(inclusive, get_sub_group_size() - 1)
    if form == "scan_exclusive":
        return _exclusive(inclusive, get_sub_group_local_id() - 1, operator)
    return inclusive


@builtin(NUMBERS, f"sub_group_(?:non_uniform|clustered)_{_FORM}_(?P<logical>logical_)?{_NAME}")
def _over_active_lanes(
    x: Number, cluster_size: Number | None = None, *, form: str, logical: str, name: str
) -> Number:
    """Scan by pointer jumping along the chain of active lanes, so that no other lane is read."""
    operator, lane, members = _OPERATORS[name], get_sub_group_local_id(), active_lanes()
    if cluster_size is not None:
        size = minimum(cluster_size, scope().target.lanes)
        members &= lanes_up_to(size - 1) << (lane & -size)
    if logical:
        x = (x != 0).to(x.kind)
    link = previous = highest_lane(members & lanes_below(lane))
    for _ in _doublings():
        x = select(link == -1, x, operator.combine(shuffle(x, link), x))
        link = select(link == -1, link, shuffle(link, link))
    if form == "reduce":
        x = shuffle(x, highest_lane(members))
    elif form == "scan_exclusive":
        x = _exclusive(x, previous, operator)
    return x & 1 if logical else x


def _local_array(name: str, kind: Kind, length: int) -> Pointer:
    """Return local memory that all the collectives of one kind share."""
    name, variables = f"__work_group.{name}.{kind}", scope().module.globals
    if name not in variables:
        array = types.array(kind.type, length)
        variables[name] = Global(name, array, constant(array, "undef"), types.LOCAL, False)
    return Pointer(variables[name], kind)


@builtin(NUMBERS, f"work_group_{_FORM}_{_NAME}")
def _over_work_group(x: Number, form: str, name: str) -> Number:
    """Scan each sub-group, let one work-item scan their totals, and add the two.

    Totals and offsets lie apart, so the next collective can start without a third barrier.
    """
    operator, most = _OPERATORS[name], _LARGEST_GROUP // scope().target.lanes
    totals = _local_array("totals", x.kind, most)
    offsets = _local_array("offsets", x.kind, most + 1)
    lane, sub_group, sub_groups = get_sub_group_local_id(), get_sub_group_id(), get_num_sub_groups()
    inclusive = _scan(x, operator)
    with when(lane == get_sub_group_size() - 1):
        totals[sub_group] = inclusive
    barrier()
    with when(is_local_id([literal(ULONG, 0)] * 3)):
        running = Variable(operator.identity(x.kind))
        with count(0, sub_groups.to(INT)) as index:
            offsets[index] = running.value
            running.value = operator.combine(running.value, totals[index])
        offsets[sub_groups] = running.value
    barrier()
    if form == "reduce":
        return offsets[sub_groups]
    within = _exclusive(inclusive, lane - 1, operator) if form == "scan_exclusive" else inclusive
    return operator.combine(offsets[sub_group], within)


@builtin((), "work_group_(?P<quantifier>any|all)")
def _vote(predicate: Number, quantifier: str) -> Number:
    name = "or" if quantifier == "any" else "and"
    return _over_work_group((predicate != 0).to(UINT), "reduce", name)


@builtin(NUMBERS)
def _work_group_broadcast(x: Number, *position: Number) -> Number:
    slot = _local_array("broadcast", x.kind, 1)
    with when(is_local_id(position)):
        slot[0] = x
    barrier()
    shared = slot[0]
    barrier()
    return shared
