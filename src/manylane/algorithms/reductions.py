"""Algorithms that make one value of many."""

import operator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from manylane.algorithms.engine.call import Call
from manylane.algorithms.engine.dtypes import index_dtype, record_of
from manylane.algorithms.engine.inputs import Lazy, as_input, mapped, writer
from manylane.algorithms.engine.operators import (
    IDENTITY,
    TUPLE,
    Operator,
    OperatorLike,
    always,
    as_combiner,
    as_comparator,
    as_operator,
    as_predicate,
    bound,
    commutative_ufunc,
    composed,
)
from manylane.algorithms.engine.orders import ascending, fields_equal, swapped
from manylane.algorithms.engine.passes import copy_into, reduce_pass
from manylane.algorithms.engine.plans import planned
from manylane.algorithms.engine.totals import identity_of, seed, total_dtype_into, working_dtype
from manylane.kernels.host.arguments import take_apart
from manylane.kernels.host.memory import Strided
from manylane.kernels.translate.types import INT64, DType

_ADD = bound(np.add)


@planned
def reduce(
    values: Any,
    op: OperatorLike | None = None,
    initial: Any = None,
    *,
    dtype: DTypeLike | None = None,
    commutative: bool = False,
    out: Any = None,
) -> Any:
    """Combine all the elements, in order, with an associative operator: by default, addition.

    The result is a NumPy scalar, or goes to `out`, an array without axes. Saying that your own
    operator is `commutative` lets memory be read faster.
    """
    with Call(as_input(values, "values"), as_combiner(op), outs=(out,)) as call:
        values, combine = call.operands
        element = call.dtype_of(values)
        dtype = total_dtype_into(call, element, combine, initial, dtype, widens=True)
        working, output = working_dtype(dtype, combine), call.scalar_output(dtype)
        if values.size:
            reduce_pass(
                call,
                values,
                combine,
                writer(output.array),
                working,
                is_commutative=commutative or commutative_ufunc(combine) is not None,
                initial=None if initial is None else seed(initial, working),
            )
        elif (total := identity_of(combine, dtype) if initial is None else initial) is not None:
            copy_into(call, Lazy((), seed(total, working)), output.array)
        else:
            raise ValueError("there is nothing to reduce, and 'op' has no identity: give 'initial'")
        return output.deliver()


@planned
def transform_reduce(
    values: Any,
    function: OperatorLike,
    op: OperatorLike | None = None,
    initial: Any = None,
    **options: Any,
) -> Any:
    """Reduce a function of the elements, in one pass. `values` may be a tuple of inputs."""
    return reduce(mapped(values, function), op, initial, **options)


@planned
def count_if(values: Any, predicate: OperatorLike, *, out: Any = None) -> Any:
    """Return for how many elements a predicate holds, as an `int` or in `out`."""
    return _count(as_input(values, "values").through(as_predicate(predicate, "predicate")), out)


@planned
def count(values: Any, value: Any, *, out: Any = None) -> Any:
    """Return how many elements are equal to a value, as an `int` or in `out`."""
    if not isinstance(value, int | float | complex | np.generic | tuple):
        raise TypeError(f"'value' must be a number, a tuple or a record, not {value!r}")
    values = as_input(values, "values")
    is_compound = isinstance(value, tuple | np.void)
    equals = bound(fields_equal if is_compound else operator.eq, take_apart(value, "value"))
    return _count(values.through(equals), out)


def _count(marks: Lazy, out: Any) -> Any:
    with Call(marks, outs=(out,)) as call:
        output = call.scalar_output(call.dtype_for_integers(0), int)
        _count_into(call, call.operands[0], output.array)
        return output.deliver()


def _count_into(call: Call, marks: Lazy, total: Strided) -> None:
    call.dtype_of(marks)  # This checks the predicate, even if there are no elements.
    if marks.size:
        reduce_pass(call, marks, _ADD, writer(total), index_dtype(marks.size), is_commutative=True)
    else:
        copy_into(call, Lazy((), always(0)), total)


def count_marks(call: Call, marks: Lazy) -> int:
    """Return how many of some booleans are true."""
    output = call.fetched_scalar(INT64)
    _count_into(call, marks, output.array)
    return int(output.deliver())


def _fetch_total(
    call: Call, values: Lazy, combine: Operator, dtype: DType, convert: Any = None
) -> Any:
    output = call.fetched_scalar(dtype, convert)
    reduce_pass(call, values, combine, writer(output.array), dtype, is_commutative=True)
    return output.deliver()


def _enclose(a: Any, b: Any) -> tuple[Any, Any]:
    return np.minimum(a[0], b[0]), np.maximum(a[1], b[1])


def bounds_of(call: Call, values: Lazy) -> tuple[Any, Any]:
    """Return the least and the greatest of some real numbers, of which there must be one."""
    dtype = call.dtype_of(values)
    pairs = values.through(composed(TUPLE, IDENTITY, IDENTITY))
    low, high = _fetch_total(call, pairs, bound(_enclose), record_of({"low": dtype, "high": dtype}))
    return low, high


@planned
def min_element(
    values: Any, *, key: OperatorLike | None = None, less: OperatorLike | None = None
) -> int:
    """Return the position of the first least element; as in `np.argmin`, that of a NaN if any."""
    return _extreme(values, key, less, is_greatest=False)


@planned
def max_element(
    values: Any, *, key: OperatorLike | None = None, less: OperatorLike | None = None
) -> int:
    """Return the position of the first greatest element; as in `np.argmax`, a NaN's if any."""
    return _extreme(values, key, less, is_greatest=True)


def _less_or_nan(a: Any, b: Any) -> Any:
    return (a < b) | ((a != a) & (b == b))


def _nan_or(beats: Any, a: Any, b: Any) -> Any:
    return (b == b) & ((a != a) | beats(a, b))


def _winner(beats: Any, a: Any, b: Any) -> tuple[Any, Any]:
    is_second = beats(b[0], a[0]) | ((b[1] < a[1]) & (not beats(a[0], b[0])))
    return (b[0], b[1]) if is_second else (a[0], a[1])


def _extreme(
    values: Any, key: OperatorLike | None, less: OperatorLike | None, is_greatest: bool
) -> int:
    keys = as_input(values, "values")
    keys = keys if key is None else keys.through(as_operator(key, "key"))
    if not keys.size:
        raise ValueError("an empty sequence has no least or greatest element")
    with Call(keys, bound(ascending) if less is None else as_comparator(less)) as call:
        keys, beats = call.operands
        dtype = call.dtype_of(keys)
        call.result_dtype(beats, dtype, dtype)
        if is_greatest:
            beats = bound(swapped, beats)
        elif less is None and dtype.kind == "f":
            beats = bound(_less_or_nan)
        if less is None and dtype.kind == "c":
            beats = bound(_nan_or, beats)
        entries = Lazy(keys.shape, composed(TUPLE, keys.read, IDENTITY))
        entry = record_of({"key": dtype, "position": index_dtype(keys.size)})
        position: int = _fetch_total(call, entries, bound(_winner, beats), entry, _position_in)
        return position


def _position_in(entry: Any) -> int:
    return int(entry["position"])
