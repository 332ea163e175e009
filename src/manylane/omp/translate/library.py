"""What host functions can call that kernels cannot: allocation, and the OpenMP routines."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from manylane.kernels.errors import RefusalError
from manylane.kernels.translate import c
from manylane.kernels.translate.branches import branch
from manylane.kernels.translate.calls import call
from manylane.kernels.translate.conversions import ZERO, dtype_of
from manylane.kernels.translate.memory import (
    Array,
    Place,
    as_python_int,
    locate,
    pointer_type,
    write,
)
from manylane.kernels.translate.reports import fail
from manylane.kernels.translate.types import (
    BOOL,
    FLOAT,
    INT,
    INT32,
    INT64,
    SMALL,
    Kind,
    Pointer,
    limits,
    python_int,
    scalar,
)
from manylane.kernels.translate.values import NONE, Value, compound, convert, static
from manylane.omp import api
from manylane.omp.translate.markers import fixed
from manylane.omp.translate.translator import HOST_BUILTINS, HOST_METHODS, HostTranslator
from manylane.omp.translate.unit import ALLOCATED, CALL_BACK, DEVICE_COUNT, SYNCHRONISE, header_word

_DOUBLE = static(np.float64)
_SIZE = python_int(0, limits(INT64)[1])
_NUMBERING = ("omp_get_thread_num", "omp_get_num_threads", "omp_get_max_threads")
_MOST_THREADS = 2**20


def _allocate(is_zeroed: bool, t: HostTranslator, shape: Value, dtype: Value = _DOUBLE) -> Value:
    element = dtype_of(dtype)
    given = shape.items if shape.kind is Kind.TUPLE else [shape]
    extents = [fixed(t, as_python_int(each)) for each in given]
    size = str(element.itemsize)
    for extent in extents:
        size = f"py_times({size}, {convert(extent, INT).code})"
    pointer = t.fresh(Pointer(element, "global", frozenset({ALLOCATED})), t.target)
    t.emit(f"{pointer.code} = py_allocate({t.heap()}, {size}, {int(is_zeroed)});")
    message = compound(Kind.TEXT, [compound(Kind.TUPLE, extents)], "cannot allocate the shape {}")

    def refuse() -> None:
        signs = " || ".join(c.infix(convert(each, INT).code, "<", "0") for each in extents)
        negative = functools.partial(fail, t, ValueError, [message])
        branch(t, Value(BOOL, signs or "false"), negative, lambda: fail(t, MemoryError, [message]))

    branch(t, Value(BOOL, f"!{pointer.code}"), refuse, lambda: None)
    return _dense(t, pointer, extents)


def _dense(t: HostTranslator, pointer: Value, extents: list[Value]) -> Value:
    constants = tuple(each.constant for each in extents)
    if ... not in constants and math.prod(constants) < SMALL:
        return Array.dense(pointer, constants).value
    # A stride of 64 bits tells the translator that offsets need as many.
    extents = [convert(n, python_int(0, max(n.integer.high, 0))) for n in extents]
    strides = [static(1)]
    for extent in extents[:0:-1]:
        factors = (convert(each, INT).code for each in (strides[0], extent))
        strides.insert(0, t.hold(Value(_SIZE, c.infix(next(factors), "*", next(factors)))))
    return Array(pointer, tuple(extents), tuple(strides)).value


HOST_BUILTINS[np.empty] = functools.partial(_allocate, False)
HOST_BUILTINS[np.zeros] = functools.partial(_allocate, True)


def dense_view(array: Any, shape: tuple[int, ...]) -> Any:
    """Return the elements in another shape: a view if they are contiguous, or else a copy."""
    return _view(array if _is_contiguous(array) else array.copy(), shape)


def _view(array: Any, shape: tuple[int, ...]) -> Any:
    return array.reshape(shape)


def _is_contiguous(array: Any) -> bool:
    return bool(array.flags.c_contiguous)


def _test_contiguity(t: HostTranslator, value: Value) -> Value:
    array, size, tests = Array.of(value), "1L", ["true"]
    for extent, stride in zip(array.shape[::-1], array.strides[::-1], strict=True):
        count, step = (convert(each, INT).code for each in (extent, stride))
        tests.append(f"({count} <= 1 || {step} == {size})")
        size = c.infix(size, "*", count)
    return t.hold(Value(BOOL, " && ".join(tests)))


def _make_view(t: HostTranslator, array: Value, shape: Value) -> Value:
    return _dense(t, Array.of(array).pointer, [fixed(t, as_python_int(n)) for n in shape.items])


HOST_BUILTINS.update({_is_contiguous: _test_contiguity, _view: _make_view})


def fill(array: Any, value: Any) -> None:
    """Set every element."""
    array[...] = value


def _full(shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    array = np.empty(shape, type(fill_value) if dtype is None else dtype)
    array[...] = fill_value
    return array


def _ones(shape: Any, dtype: Any = np.float64) -> Any:
    return _full(shape, 1, dtype)


def _empty_like(array: Any, dtype: Any = None) -> Any:
    return np.empty(array.shape, array.dtype if dtype is None else dtype)


def _zeros_like(array: Any, dtype: Any = None) -> Any:
    return np.zeros(array.shape, array.dtype if dtype is None else dtype)


def _full_like(array: Any, fill_value: Any, dtype: Any = None) -> Any:
    return _full(array.shape, fill_value, array.dtype if dtype is None else dtype)


def _ones_like(array: Any, dtype: Any = None) -> Any:
    return _full_like(array, 1, dtype)


def _arange(start: Any, stop: Any = None, step: Any = 1, dtype: Any = None) -> Any:
    first, end = (0, start) if stop is None else (start, stop)
    count = max(math.ceil((end - first) / step), 0)
    array = np.empty(count, type(first + end + step) if dtype is None else dtype)
    for position in range(count):
        array[position] = first + position * step
    return array


def _linspace(start: Any, stop: Any, num: int = 50) -> Any:
    array, step = np.empty(num), (stop - start) / max(num - 1, 1)
    for position in range(num):
        array[position] = stop if 0 < position == num - 1 else start + position * step
    return array


def _array(values: Any, dtype: Any = None) -> Any:
    if isinstance(values, np.ndarray):
        return _astype(values, values.dtype if dtype is None else dtype)
    array = np.empty(_shape(values), type(_total(values)) if dtype is None else dtype)
    _set_rows(array, values)
    return array


def _shape(values: Any) -> tuple[int, ...]:
    return (len(values), *_shape(values[0])) if isinstance(values, tuple) else ()


def _total(values: Any) -> Any:
    return (
        functools.reduce(np.add, tuple(map(_total, values)))
        if isinstance(values, tuple)
        else values
    )


def _set_rows(array: Any, values: Any) -> None:
    if array.ndim == 1:
        array[:] = values
    else:
        for position in range(len(values)):
            _set_rows(array[position], values[position])


def combine_into(target: Any, source: Any, combine: Callable[[Any, Any], Any]) -> None:
    """Set each element to a function of itself and of another array's."""
    for position in range(len(target)):
        if target.ndim == 1:
            target[position] = combine(target[position], source[position])
        else:
            combine_into(target[position], source[position], combine)


def _second(_: Any, second: Any) -> Any:
    return second


def copy_into(target: Any, source: Any) -> None:
    """Copy the elements of an array of the same shape."""
    combine_into(target, source, _second)


def _astype(array: Any, dtype: Any) -> Any:
    result = np.empty(array.shape, dtype)
    copy_into(result, array)
    return result


def copy(array: Any) -> Any:
    """Return a contiguous copy."""
    return _astype(array, array.dtype)


def written_as(function: Callable[..., Any]) -> Callable[..., Value]:
    """Return the rule for a built-in that translates a Python function in its place."""
    return lambda t, /, *values, **named: call(t, static(function), list(values), named)


_WRITTEN: dict[object, Callable[..., Any]] = {
    np.full: _full,
    np.ones: _ones,
    np.empty_like: _empty_like,
    np.zeros_like: _zeros_like,
    np.full_like: _full_like,
    np.ones_like: _ones_like,
    np.arange: _arange,
    np.linspace: _linspace,
    np.array: _array,
    np.copy: copy,
}
HOST_BUILTINS.update({key: written_as(function) for key, function in _WRITTEN.items()})
HOST_METHODS.update({(Kind.ARRAY, n.__name__.lstrip("_")): n for n in (copy, fill, _astype)})


def _routine(routine: api.Routine, t: HostTranslator, *arguments: Value) -> Value:
    if len(arguments) != routine.arity:
        raise RefusalError(f"{routine.name} takes {routine.arity} arguments", "check them")
    code = c.call(routine.name, *(convert(as_python_int(n), scalar(INT32)).code for n in arguments))
    t.unit.effects += 1
    t.unit.queries += 1
    if routine.serial is None:
        t.emit(f"{code};")
        return NONE
    is_count = routine.name in _NUMBERING
    type_ = python_int(routine.serial, _MOST_THREADS) if is_count else scalar(INT32, weak=True)
    return t.hold(Value(type_, code))


HOST_BUILTINS.update({key: functools.partial(_routine, each) for key, each in api.ROUTINES.items()})


def _league(word: str, t: HostTranslator) -> Value:
    t.unit.queries += 1
    return t.hold(Value(_SIZE, f"{t.team}[{word}]"))


def _device_count(t: HostTranslator) -> Value:
    t.unit.uses_devices = True
    return Value(_SIZE, f"(long){header_word(DEVICE_COUNT)}")


HOST_BUILTINS.update(
    {
        api.omp_get_team_num: functools.partial(_league, "PY_TEAM"),
        api.omp_get_num_teams: functools.partial(_league, "PY_TEAMS"),
        api.omp_is_initial_device: lambda _: static(True),
        **dict.fromkeys((api.omp_get_num_devices, api.omp_get_initial_device), _device_count),
    }
)


def _seconds(t: HostTranslator) -> Value:
    call_back = header_word(CALL_BACK)
    t.emit(f"if ({call_back}) __omp_call_back({call_back}, {SYNCHRONISE}, 0);")
    t.unit.effects += 1
    return t.hold(Value(FLOAT, "py_seconds()"))


def _schedule(t: HostTranslator) -> Value:
    kind, chunk = (t.fresh(scalar(INT32, weak=True), name) for name in ("kind", "chunk"))
    t.unit.effects += 1
    t.emit(
        f"omp_get_schedule(&{kind.code}, &{chunk.code});", f"{kind.code} &= {api.SCHEDULE_MASK};"
    )
    return compound(Kind.TUPLE, [kind, chunk])


def _fill_from_runtime(t: HostTranslator, name: Value, array: Value, *numbers: Value) -> Value:
    pointer, codes = Array.of(array).pointer, (convert(n, scalar(INT32)).code for n in numbers)
    write(t, pointer_type(pointer), c.call(name.constant, *codes, pointer.code) + ";")
    return NONE


HOST_BUILTINS.update({api.omp_get_wtime: _seconds, api.omp_get_schedule: _schedule})
HOST_BUILTINS[api.fill_from_runtime] = _fill_from_runtime


def _lock(name: str, t: HostTranslator, locks: Value, index: Value = ZERO) -> Value:
    place = locate(t, locks, index) if locks.kind is Kind.ARRAY else None
    if not isinstance(place, Place) or place.pointer.dtype != np.uint64:
        raise RefusalError("expected a lock", "make one with omp_init_lock()")
    code = c.call(name, place.address.code)
    if "_test_" in name:
        t.unit.effects += 1
        count = t.hold(Value(python_int(0, SMALL), code))
        return count if "nest" in name else convert(count, BOOL)
    if name.startswith("omp_set") and t.is_checked:  # Its holder may have failed.
        t.emit(f"while (!{code.replace('_set_', '_test_', 1)}) {{")
        t.after_failure(is_certain=False)
        t.emit("py_yield();", "}")
    else:
        write(t, place.pointer, f"{code};")
    return NONE


def _for_each_lock(name: str, t: HostTranslator, locks: Value) -> Value:
    count = convert(Array.of(locks).shape[0], INT).code
    position = t.fresh(_SIZE, "position")
    t.emit(f"for ({position.code} = 0; {position.code} < {count}; {position.code}++) {{")
    _lock(name, t, locks, position)
    t.emit("}")
    return NONE


def _new_locks(name: str, t: HostTranslator, count: Value = static(1)) -> Value:  # noqa: B008
    _for_each_lock(name, t, locks := _allocate(True, t, count, static(np.uint64)))
    return locks


for _kind in ("lock", "nest_lock"):
    for _verb, _rule in {
        "init": _new_locks,
        "destroy": _for_each_lock,
        **dict.fromkeys(("set", "unset", "test"), _lock),
    }.items():
        _name = f"omp_{_verb}_{_kind}"
        HOST_BUILTINS[getattr(api, _name)] = functools.partial(_rule, _name)
