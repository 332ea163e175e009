"""Stable sorting: by value, by a function of the value, or with a comparator."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from manylane.algorithms.engine.call import Call
from manylane.algorithms.engine.dtypes import index_dtype
from manylane.algorithms.engine.inputs import (
    Lazy,
    as_input,
    as_sequence,
    common_shape,
    is_one_value,
)
from manylane.algorithms.engine.operators import (
    IDENTITY,
    Operator,
    OperatorLike,
    as_comparator,
    as_operator,
    bound,
)
from manylane.algorithms.engine.orders import ascending, swapped
from manylane.algorithms.engine.passes import copy_into
from manylane.algorithms.engine.plans import planned
from manylane.algorithms.sorts.buckets import bucket_sort
from manylane.algorithms.sorts.columns import Columns, as_bits, has_plain_bits, ordinal_macros
from manylane.algorithms.sorts.merge import merge_sort
from manylane.algorithms.sorts.onesweep import onesweep_sort
from manylane.kernels.host.arguments import Constant
from manylane.kernels.host.interop import borrow
from manylane.kernels.host.memory import Strided, view_at
from manylane.kernels.translate.types import INT64, DType


@dataclass(frozen=True)
class _Order:
    less: Operator | None
    is_descending: bool


@planned
def sort(
    values: Any,
    *,
    key: OperatorLike | None = None,
    less: OperatorLike | None = None,
    reverse: bool = False,
    out: Any = None,
) -> Any:
    """Return the elements in order. Equal ones keep theirs, with `reverse` too.

    `key` gives what to compare in an element's place; `less` tells whether its first argument
    belongs before its second. By default the order is NumPy's, with NaN last.
    """
    values = as_sequence(values, "values")
    if key is not None:
        keys = values.through(as_operator(key, "key"))
        return _sort(keys, values, less, reverse, (None, out), keeps_keys=False)[0]
    return _sort(values, None, less, reverse, (out, None), keeps_keys=True)[0]


@planned
def sort_by_key(
    keys: Any,
    values: Any,
    *,
    less: OperatorLike | None = None,
    reverse: bool = False,
    out: tuple[Any, Any] | None = None,
) -> tuple[Any, Any]:
    """Return the keys in order, and the values moved along with them. `out` is a pair."""
    if out is not None and not (isinstance(out, tuple) and len(out) == 2):
        raise TypeError("'out' must be a pair of arrays: one for the keys, and one for the values")
    if out is not None and (out[0] is out[1] is not None or _share_bytes(*map(borrow, out))):
        raise ValueError("'out' must be two different arrays, which do not overlap")
    inputs = as_sequence(keys, "keys"), as_sequence(values, "values")
    common_shape(*inputs)
    sorted_keys, sorted_values = _sort(*inputs, less, reverse, out or (None, None), keeps_keys=True)
    return sorted_keys, sorted_values


def _share_bytes(first: Any, second: Any) -> bool:
    """Tell whether two host or device arrays overlap, which two fields of one do not."""
    if isinstance(first, Strided) and isinstance(second, Strided):
        if first.memory.buffer is not second.memory.buffer:
            return False
        first, second = (
            view_at(1 + each.offset, each.shape, each.strides, each.dtype, None, False)
            for each in (first, second)
        )
    are_arrays = isinstance(first, np.ndarray) and isinstance(second, np.ndarray)
    return are_arrays and bool(np.shares_memory(first, second))


@planned
def argsort(
    values: Any,
    *,
    key: OperatorLike | None = None,
    less: OperatorLike | None = None,
    reverse: bool = False,
    out: Any = None,
) -> Any:
    """Return the positions from which `sort` takes its elements."""
    keys = as_sequence(values, "values")
    keys = keys if key is None else keys.through(as_operator(key, "key"))
    return _sort(keys, Lazy(keys.shape, IDENTITY), less, reverse, (None, out), keeps_keys=False)[0]


@planned
def searchsorted(
    haystack: Any,
    needles: Any,
    side: str = "left",
    *,
    key: OperatorLike | None = None,
    less: OperatorLike | None = None,
    reverse: bool = False,
) -> Any:
    """Return where each needle belongs in a sorted sequence: left or right of any equal to it."""
    if side not in ("left", "right"):
        raise ValueError(f"'side' must be 'left' or 'right', not {side!r}")
    if is_one_value(needles):
        return searchsorted(
            haystack, np.array([needles]), side, key=key, less=less, reverse=reverse
        )[0]
    inputs = [as_sequence(haystack, "haystack"), as_input(needles, "needles")]
    if key is not None:
        inputs = [each.through(as_operator(key, "key")) for each in inputs]
    with Call(*inputs, bound(ascending) if less is None else as_comparator(less)) as call:
        haystack, needles, precedes = call.operands
        call.result_dtype(precedes, call.dtype_of(haystack), call.dtype_of(needles))
        precedes = bound(swapped, precedes) if reverse else precedes
        search = bound(_bisect, haystack.read, haystack.size, precedes, Constant(side))
        output = call.output(needles.shape, INT64)
        copy_into(call, needles.through(search), output.array)
        return output.deliver()


def _bisect(read: Any, length: int, precedes: Any, side: str, needle: Any) -> int:
    low, high = 0, length
    while low < high:
        middle = (low + high) // 2
        if precedes(read(middle), needle) if side == "left" else not precedes(needle, read(middle)):
            low = middle + 1
        else:
            high = middle
    return low


def _sort(
    keys: Lazy,
    values: Lazy | None,
    less: OperatorLike | None,
    reverse: bool,
    outs: tuple[Any, Any],
    keeps_keys: bool,
) -> list[Any]:
    with Call(keys, values, None if less is None else as_comparator(less), outs=outs) as call:
        keys, values, comparator = call.operands
        order, dtype = _Order(comparator, bool(reverse)), call.dtype_of(keys)
        if comparator:
            call.result_dtype(comparator, dtype, dtype)
        outputs = [call.output(keys.shape, dtype, keys, is_raw=True)] if keeps_keys else []
        if values is not None:
            if values.read is IDENTITY:
                element = call.dtype_for_integers(keys.size - 1, position=2)
            else:
                element = call.dtype_of(values)
            outputs.append(call.output(keys.shape, element, values, position=2, is_raw=True))
        if keys.size:
            source = _dense(call, keys, dtype)
            target = outputs[0].array if keeps_keys else call.scratch(keys.size, dtype)
            if values is None:
                _sort_columns(call, Columns((source,)), Columns((target,)), order)
            else:
                _sort_pairs(call, source, values, Columns((target, outputs[-1].array)), order)
        return [each.deliver() for each in outputs]


def _dense(call: Call, values: Lazy, dtype: DType) -> Strided:
    array: Strided | None = values.array
    if array is not None and array.is_contiguous:
        return array
    return copy_into(call, values, call.scratch(values.size, dtype))


def _sort_pairs(call: Call, keys: Strided, values: Lazy, target: Columns, order: _Order) -> None:
    """Move real numbers with their keys. For anything else move positions, and gather once."""
    result = target.arrays[1]
    if values.read is not IDENTITY and has_plain_bits(result.dtype):
        source = Columns((keys, as_bits(_dense(call, values, result.dtype))))
        _sort_columns(call, source, Columns((target.keys, as_bits(result))), order)
        return
    if values.read is not IDENTITY and call.overlaps_input(result):
        values = Lazy.of(copy_into(call, values, call.scratch(keys.size, result.dtype)))
    positions = call.scratch(keys.size, index_dtype(keys.size))
    bits = as_bits(copy_into(call, Lazy(keys.shape, IDENTITY), positions))
    _sort_columns(call, Columns((keys, bits)), Columns((target.keys, bits)), order)
    copy_into(call, Lazy.of(positions).through(values.read), result)


def _sort_columns(call: Call, source: Columns, target: Columns, order: _Order) -> None:
    form, dtype = call.form, source.keys.dtype
    if order.less or not has_plain_bits(dtype) or (form.is_wide and not form.lanes):
        less = order.less or bound(ascending)
        merge_sort(call, source, target, bound(swapped, less) if order.is_descending else less)
        return
    source, target = (Columns(tuple(map(as_bits, each.arrays))) for each in (source, target))
    radix_sort = onesweep_sort if form.is_wide else bucket_sort
    radix_sort(call, source, target, ordinal_macros(dtype, order.is_descending))
