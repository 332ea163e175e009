"""Reductions and scans of a sequence of which each rank has a part, in the order of the ranks."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from manylane import algorithms
from manylane.algorithms.engine.call import Call
from manylane.algorithms.engine.inputs import Lazy, as_input
from manylane.algorithms.engine.operators import OperatorLike, as_combiner
from manylane.algorithms.engine.totals import (
    identity_of,
    total_dtype,
    total_dtype_into,
    working_dtype,
)
from manylane.distributed.job import Step, rank, share
from manylane.kernels.host.interop import borrow


def reduce(
    values: Any,
    op: OperatorLike | None = None,
    initial: Any = None,
    *,
    dtype: DTypeLike | None = None,
    commutative: bool = False,
) -> Any:
    """Return the total of all the ranks' elements, on every rank."""
    values = as_input(values, "values")
    nothing = _none_of(values)
    call = Call(values, as_combiner(op))
    combine = call.operands[1]
    dtype = total_dtype(call, nothing.dtype, combine, initial, dtype, widens=True)
    working = working_dtype(dtype, combine)
    totals = _totals(Step.REDUCE, values, op, nothing, dtype=working, commutative=commutative)
    return algorithms.reduce(np.concatenate(totals or [nothing]), op, initial, dtype=dtype)


def transform_reduce(
    values: Any,
    function: OperatorLike,
    op: OperatorLike | None = None,
    initial: Any = None,
    **options: Any,
) -> Any:
    """Return the total of a function of all the ranks' elements, on every rank."""
    return reduce(algorithms.mapped(values, function), op, initial, **options)


def count_if(values: Any, predicate: OperatorLike) -> int:
    """Return for how many of all the ranks' elements a predicate holds, on every rank."""
    return sum(share(Step.COUNT, algorithms.count_if(values, predicate)))


def inclusive_scan(
    values: Any, op: OperatorLike | None = None, initial: Any = None, **options: Any
) -> Any:
    """Return this rank's part of the inclusive scan. The options are `dtype` and `out`."""
    return _scan(algorithms.inclusive_scan, values, op, initial, **options)


def exclusive_scan(
    values: Any, op: OperatorLike | None = None, initial: Any = None, **options: Any
) -> Any:
    """Return this rank's part of the exclusive scan. The options are `dtype` and `out`."""
    return _scan(algorithms.exclusive_scan, values, op, initial, **options)


def _scan(
    scan: Callable[..., Any],
    values: Any,
    op: OperatorLike | None,
    initial: Any,
    dtype: DTypeLike | None = None,
    out: Any = None,
) -> Any:
    values, target = as_input(values, "values"), borrow(out)
    nothing = _none_of(values)
    like_out = None if target is None else np.empty(0, target.dtype)
    scan(nothing, op, initial, dtype=dtype, out=like_out)  # Any mistake raises on every rank.
    call = Call(values, as_combiner(op), outs=(like_out,))
    combine = call.operands[1]
    dtype = total_dtype_into(call, nothing.dtype, combine, initial, dtype, widens=False)
    working = working_dtype(dtype, combine)
    if initial is None and scan is algorithms.exclusive_scan:
        initial = identity_of(combine, working)
    if earlier := _totals(Step.SCAN, values, op, nothing, before=rank, dtype=working):
        initial = algorithms.reduce(np.concatenate(earlier), op, initial, dtype=working)
    return scan(values, op, initial, dtype=dtype, out=out)


def _none_of(values: Lazy) -> NDArray[Any]:
    """Return an empty array of an input's elements, on which to try an algorithm for its dtype."""
    call = Call(values)
    return np.empty(0, call.dtype_of(call.operands[0]))


def _totals(
    step: Step,
    values: Lazy,
    op: OperatorLike | None,
    nothing: NDArray[Any],
    before: int | None = None,
    **options: Any,
) -> list[NDArray[Any]]:
    """Return the totals of the ranks that have elements, each as an array of one."""
    own = np.array([algorithms.reduce(values, op, **options)]) if values.size else None
    return [each for each in share(step, own, dtype=nothing.dtype)[:before] if each is not None]
