"""NumPy's functions that allocate, which host functions have and kernels lack."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from manylane.kernels.language.workitems import private_array
from manylane.kernels.translate import c
from manylane.kernels.translate.branches import branch
from manylane.kernels.translate.calls import call
from manylane.kernels.translate.conversions import dtype_of
from manylane.kernels.translate.memory import (
    Array,
    as_python_int,
    pointer_type,
)
from manylane.kernels.translate.reports import fail
from manylane.kernels.translate.translator import BUILTINS, METHODS
from manylane.kernels.translate.types import (
    BOOL,
    INT,
    INT64,
    SMALL,
    Kind,
    Pointer,
    limits,
    python_int,
)
from manylane.kernels.translate.values import Value, compound, convert, static
from manylane.omp.translate.markers import fixed
from manylane.omp.translate.translator import HOST_BUILTINS, HOST_METHODS, HostTranslator
from manylane.omp.translate.unit import ALLOCATED

_DOUBLE = static(np.float64)
SIZE = python_int(0, limits(INT64)[1])


def allocate(is_zeroed: bool, t: HostTranslator, shape: Value, dtype: Value = _DOUBLE) -> Value:
    """Return a new array, in the innermost heap."""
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
    return dense(t, pointer, extents)


def dense(t: HostTranslator, pointer: Value, extents: list[Value]) -> Value:
    """Return the contiguous array that starts at a pointer."""
    constants = tuple(each.constant for each in extents)
    if ... not in constants and math.prod(constants) < SMALL:
        return Array.dense(pointer, constants).value
    # A stride of 64 bits tells the translator that offsets need as many.
    extents = [convert(n, python_int(0, max(n.integer.high, 0))) for n in extents]
    strides = [static(1)]
    for extent in extents[:0:-1]:
        factors = (convert(each, INT).code for each in (strides[0], extent))
        strides.insert(0, t.hold(Value(SIZE, c.infix(next(factors), "*", next(factors)))))
    return Array(pointer, tuple(extents), tuple(strides)).value


HOST_BUILTINS[np.empty] = functools.partial(allocate, False)
HOST_BUILTINS[np.zeros] = functools.partial(allocate, True)


def _private_array(t: HostTranslator, shape: Value, dtype: Value) -> Value:
    if t.unit.avoids_stack:
        return allocate(False, t, shape, dtype)
    return BUILTINS[private_array](t, shape, dtype)


def _copy_record(t: HostTranslator, record: Value) -> Value:
    if not t.unit.avoids_stack:
        return BUILTINS[METHODS[Kind.RECORD, "copy"]](t, record)
    dtype = pointer_type(record.items[0]).dtype
    pointer = Array.of(allocate(False, t, static(1), static(dtype))).pointer
    t.emit(f"*{pointer.code} = {c.prefix('*', record.items[0].code)};")
    return compound(Kind.RECORD, [pointer])


HOST_BUILTINS.update({private_array: _private_array, METHODS[Kind.RECORD, "copy"]: _copy_record})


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
    if step == 0:
        raise ZeroDivisionError("the step of arange must not be zero")
    count = max(math.ceil((end - first) / step), 0)
    array = np.empty(count, type(first + end + step) if dtype is None else dtype)
    for position in range(count):
        array[position] = first + position * step
    return array


def _linspace(start: Any, stop: Any, num: int = 50) -> Any:
    array, step = np.empty(num), (1.0 * stop - start) / max(num - 1, 1)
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
