"""Work-item ids, scratch arrays, barriers, collectives and atomics."""

import functools
import math
import operator
from dataclasses import replace

import numpy as np

from manylane.kernels.errors import RefusalError
from manylane.kernels.language import atomics, workitems
from manylane.kernels.language.workitems import SubGroup, Team
from manylane.kernels.translate import c
from manylane.kernels.translate.conversions import constant_of, dtype_of
from manylane.kernels.translate.memory import (
    Array,
    Place,
    locate,
    pointer_type,
    write,
)
from manylane.kernels.translate.translator import BUILTINS, Translator, builtin, method
from manylane.kernels.translate.types import (
    BOOL,
    INT,
    INT32,
    INT64,
    SMALL,
    Kind,
    Pointer,
    Scalar,
    describe,
    limits,
    python_int,
    scalar,
)
from manylane.kernels.translate.values import NONE, Value, compound, convert, static, truth

LARGEST_GROUP = 2**14

_FIRST, _GROUP = static(0), static(workitems.group)
_FENCES = "CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE"
_LOCAL_RANK = (
    "get_local_id(0) + get_local_size(0) * (get_local_id(1) + get_local_size(1) * get_local_id(2))"
)
_LOCAL_COUNT = "get_local_size(0) * get_local_size(1) * get_local_size(2)"
_COLLECTIVES = {
    Team.sum: "reduce_add",
    Team.min: "reduce_min",
    Team.max: "reduce_max",
    Team.inclusive_sum: "scan_inclusive_add",
    Team.exclusive_sum: "scan_exclusive_add",
}
_ATOMICS = {
    atomics.atomic_add: "add",
    atomics.atomic_sub: "sub",
    atomics.atomic_min: "min",
    atomics.atomic_max: "max",
    atomics.atomic_and: "and",
    atomics.atomic_or: "or",
    atomics.atomic_xor: "xor",
    atomics.atomic_exchange: "xchg",
}


def _query(name: str, t: Translator, /, dimension: Value = _FIRST) -> Value:
    axis, options = constant_of(dimension, "the dimension"), t.unit.options
    if axis not in (0, 1, 2):
        raise RefusalError(f"there is no dimension {axis!r}", "use 0, 1 or 2")
    t.unit.dimensions = max(t.unit.dimensions, axis + 1)
    t.unit.uses_groups |= not name.startswith("global")
    if name == "local_size" and options.local_size:
        return static((*options.local_size, 1, 1)[axis])
    most = limits(INT64)[1] if options.huge_launch else SMALL
    most = LARGEST_GROUP if name.startswith("local") else most
    return _size_t(f"get_{name}({int(axis)})", most, is_count=not name.endswith("_id"))


def _size_t(code: str, most: int, is_count: bool) -> Value:
    type_ = python_int(1, most) if is_count else python_int(0, most - 1)
    return Value(type_, c.cast(c.value_type(type_.dtype), code))


for _name in ("global_id", "local_id", "group_id", "global_size", "local_size", "num_groups"):
    BUILTINS[getattr(workitems, _name)] = functools.partial(_query, _name)


def _shape_of(shape: Value) -> tuple[int, ...]:
    given = constant_of(shape, "the shape of a local or private array")
    extents = given if isinstance(given, tuple) else (given,)
    if not extents or not all(isinstance(n, int | np.integer) and n > 0 for n in extents):
        raise RefusalError(f"{given!r} is not a shape", "use positive integers")
    return tuple(map(operator.index, extents))


@builtin(workitems.private_array)
def _private_array(t: Translator, shape: Value, dtype: Value) -> Value:
    extents, element = _shape_of(shape), dtype_of(dtype)
    name = t.declare(c.memory_type(element), f"{t.array_name}_memory", f"[{math.prod(extents)}]")
    pointer = Pointer(element, "private", t.new_private_memory())
    return Array.dense(Value(pointer, name), extents).value


@builtin(workitems.local_array)
def _local_array(t: Translator, shape: Value, dtype: Value) -> Value:
    extents, pointer = _shape_of(shape), Pointer(dtype_of(dtype), "local")
    key = (t.node, extents, pointer)
    t.unit.uses_groups = True
    if key not in t.unit.declarations:
        name = t.unit.ambient(c.type_name(pointer), t.array_name)
        text = f"__local {c.memory_type(pointer.dtype)} {name}[{math.prod(extents)}]"
        t.unit.declarations[key] = name, text
    return Array.dense(Value(pointer, t.unit.declarations[key][0]), extents).value


@method(Kind.RECORD, "copy")
def _copy_record(t: Translator, record: Value) -> Value:
    dtype = pointer_type(record.items[0]).dtype
    name = t.declare(c.memory_type(dtype), f"{t.array_name}_memory")
    t.emit(f"{name} = {c.prefix('*', record.items[0].code)};")
    pointer = Pointer(dtype, "private", t.new_private_memory())
    return compound(Kind.RECORD, [Value(pointer, f"&{name}")])


def _synchronise(t: Translator) -> None:
    t.unit.effects += 1
    t.unit.barriers += 1
    t.unit.uses_groups = True


@builtin(workitems.barrier, Team.barrier)
def _barrier(t: Translator, team: Value = _GROUP, /) -> Value:
    _synchronise(t)
    t.emit(c.call("barrier" if _is_group(team) else "sub_group_barrier", _FENCES) + ";")
    return NONE


def _is_group(team: Value) -> bool:
    return team.constant is workitems.group


def _team_query(
    t: Translator, team: Value, in_group: str, in_sub_group: str, is_count: bool
) -> Value:
    t.unit.uses_groups = True
    return _size_t(in_group if _is_group(team) else in_sub_group, LARGEST_GROUP, is_count)


BUILTINS[Team.size] = lambda t, team: _team_query(
    t, team, _LOCAL_COUNT, "get_sub_group_size()", True
)
BUILTINS[Team.rank] = lambda t, team: _team_query(
    t, team, _LOCAL_RANK, "get_sub_group_local_id()", False
)
BUILTINS[SubGroup.id] = lambda t, team: _team_query(t, team, "0", "get_sub_group_id()", False)


def _exchange(
    t: Translator, team: Value, name: str, value: Value, result: Scalar, *more: str
) -> Value:
    """Call a collective, in a type that OpenCL C has it for."""
    if result.kind == "c":
        raise RefusalError("collectives work on real numbers", "pass z.real and z.imag in turn")
    _synchronise(t)
    working = result
    if result.dtype.itemsize < INT32.itemsize:
        working = scalar(np.float32 if result.kind == "f" else INT32)
    code = c.call(f"{team.constant.name}_{name}", convert(value, working).code, *more)
    return t.hold(convert(Value(working, code), result))


def _any_of_type(value: Value) -> Scalar:
    """Return a type for what another work-item has, which conditions here say nothing about."""
    return scalar(value.number.dtype, value.number.weak)


def _collective(name: str, t: Translator, team: Value, value: Value) -> Value:
    result, number = _any_of_type(value), value.number
    if name.endswith("add") and number.is_integral and (number.weak or number.kind == "b"):
        total = python_int(min(number.low, 0) * LARGEST_GROUP, max(number.high, 0) * LARGEST_GROUP)
        result = total if total.fits(INT64) else INT
        if not number.weak:
            return convert(_exchange(t, team, name, value, result), scalar(INT64))
    return _exchange(t, team, name, value, result)


def _vote(name: str, t: Translator, team: Value, condition: Value) -> Value:
    return _exchange(t, team, name, truth(condition), BOOL)


BUILTINS.update({key: functools.partial(_collective, name) for key, name in _COLLECTIVES.items()})
BUILTINS.update({key: functools.partial(_vote, key.__name__) for key in (Team.any, Team.all)})


@builtin(Team.broadcast)
def _broadcast(t: Translator, team: Value, value: Value, rank: Value) -> Value:
    position = [convert(t.hold(rank), replace(rank.integer, dtype=np.dtype(np.uint32))).code]
    if _is_group(team):
        rows = c.infix(position[0], "/", "get_local_size(0)")
        column = c.infix(position[0], "%", "get_local_size(0)")
        position = [column, *(c.infix(rows, symbol, "get_local_size(1)") for symbol in "%/")]
    return _exchange(t, team, "broadcast", value, _any_of_type(value), *position)


@builtin(SubGroup.shuffle)
def _shuffle(t: Translator, team: Value, value: Value, rank: Value) -> Value:
    position = convert(rank, replace(rank.integer, dtype=np.dtype(np.uint32))).code
    return _exchange(t, team, "shuffle", value, _any_of_type(value), position)


def _atomic(name: str, t: Translator, array: Value, index: Value, *operands: Value) -> Value:
    dtype, place = Array.of(array).dtype, locate(t, array, index)
    if not isinstance(place, Place):
        raise RefusalError("an atomic operation updates one element", "give an index for each axis")
    kinds = "iu" if name in ("and", "or", "xor") else "iuf"
    if place.pointer.space == "private" or dtype.kind not in kinds or dtype.itemsize not in (4, 8):
        raise RefusalError(
            f"this atomic operation does not work on a {describe(array.type)}",
            "use a global or local array of 32- or 64-bit integers" + " or floats" * ("f" in kinds),
        )
    if dtype.kind == "f":
        function = f"ml_atomic_{name}_{place.pointer.space}_{c.value_type(dtype)}"
    else:
        function = f"{'atomic' if dtype.itemsize == INT32.itemsize else 'atom'}_{name}"
    codes = [convert(operand, scalar(dtype)).code for operand in operands]
    previous = t.fresh(scalar(dtype), "previous")
    if t.unit.guarded:
        t.emit(f"{previous.code} = 0;")
    write(t, place.pointer, f"{previous.code} = {c.call(function, place.address.code, *codes)};")
    return previous


def _atomic_update(name: str, t: Translator, array: Value, index: Value, value: Value) -> Value:
    return _atomic(name, t, array, index, value)


@builtin(atomics.atomic_compare_exchange)
def _compare_exchange(
    t: Translator, array: Value, index: Value, expected: Value, value: Value
) -> Value:
    return _atomic("cmpxchg", t, array, index, expected, value)


BUILTINS.update({key: functools.partial(_atomic_update, name) for key, name in _ATOMICS.items()})
