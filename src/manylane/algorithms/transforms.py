"""Algorithms that treat each element by itself."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from manylane.algorithms.engine.call import Call, writable
from manylane.algorithms.engine.inputs import (
    Lazy,
    as_input,
    as_sequence,
    common_shape,
    is_one_value,
    mapped,
    writer,
)
from manylane.algorithms.engine.operators import Snippet, always, bound
from manylane.algorithms.engine.passes import copy_into, map_pass
from manylane.algorithms.engine.plans import planned
from manylane.algorithms.engine.totals import as_element
from manylane.algorithms.reductions import bounds_of
from manylane.kernels.host.memory import usable_dtype


@planned
def transform(*inputs_and_function: Any, out: Any = None, dtype: DTypeLike | None = None) -> Any:
    """Return a function of each element: `transform(x, f)`, or `transform(x, y, f)` for several."""
    *inputs, function = inputs_and_function
    if isinstance(function, str):
        function = Snippet(function)
    if isinstance(function, Snippet) and function.dtype is None and dtype is not None:
        function = Snippet(function.code, usable_dtype(dtype, "'dtype'"), **function.captured)
    return copy(mapped(*inputs, function), out=out, dtype=dtype)


@planned
def copy(values: Any, *, out: Any = None, dtype: DTypeLike | None = None) -> Any:
    """Return an input's elements in an array. This is how to store a lazy one."""
    with Call(as_input(values, "values"), outs=(out,)) as call:
        (values,) = call.operands
        element = call.dtype_to_store(values) if dtype is None else usable_dtype(dtype, "'dtype'")
        if dtype is not None and out is not None:
            call.dtype_of(values.through(always(0)))  # This finds the arrays that helpers read.
        output = call.output(values.shape, element, values)
        map_pass(call, values, writer(output.array), element, output.lead)
        return output.deliver()


@planned
def fill(out: Any, value: Any) -> Any:
    """Set every element of an array to a value, and return the array."""
    with Call(outs=(out,)) as call:
        target = call.required_target()
        copy_into(
            call, Lazy(target.shape, always(as_element(value, target.dtype, "value"))), target
        )
        return out


def gather(values: Any, indices: Any, *, out: Any = None) -> Any:
    """Return `values[indices]`. Negative indices count from the end."""
    with Call(as_sequence(values, "values"), _as_indices(indices), outs=(out,)) as call:
        values, indices = call.operands
        positions = _checked(call, indices, values.size)
        output = call.output(indices.shape, call.dtype_of(values), indices)
        copy_into(call, positions.through(values.read), output.array)
        return output.deliver()


def scatter(values: Any, indices: Any, out: Any) -> Any:
    """Do `out[indices] = values`, and return `out`. Indices should not repeat.

    `values` may be one number or record, for all the indices.
    """
    indices = _as_indices(indices)
    if is_one_value(values):
        # As in NumPy's assignment, the value takes the output's dtype.
        dtype = writable(out).dtype
        values = Lazy(indices.shape, always(as_element(values, dtype, "values")))
    inputs = as_input(values, "values"), indices
    common_shape(*inputs)
    with Call(*inputs, outs=(out,)) as call:
        target, (dtype, _) = call.required_target(), map(call.dtype_of, call.operands)
        if target.ndim != 1:
            raise ValueError(f"'out' must have one axis, not the shape {target.shape}")
        call.check_holds(target, dtype)
        values, indices = call.operands
        if call.overlaps_input(target):
            values, indices = (
                Lazy.of(copy_into(call, each, call.scratch(each.size, call.dtype_of(each))))
                for each in call.operands
            )
        emit = bound(_write_at, _checked(call, indices, target.size).read, writer(target))
        map_pass(call, values, emit, dtype)
        return out


def _write_at(place_of: Any, write: Any, position: int, value: Any) -> None:
    write(place_of(position), value)


def _as_indices(indices: Any) -> Lazy:
    is_empty_list = isinstance(indices, list) and not indices
    return as_input(np.empty(0, np.intp) if is_empty_list else indices, "indices")


def _wrapped(length: int, index: Any) -> int:
    return int(index) + length if index < 0 else int(index)


def _checked(call: Call, indices: Lazy, length: int) -> Lazy:
    """Return the positions that some indices stand for, having checked that all exist."""
    dtype = call.dtype_of(indices)
    if dtype.kind not in "iu":
        raise TypeError(f"'indices' must be integers, not {dtype}")
    for index in bounds_of(call, indices) if indices.size else ():
        if not -length <= int(index) < length:
            raise IndexError(f"index {index} is out of bounds for size {length}")
    return indices.through(bound(_wrapped, length))
