"""NumPy's functions of whole arrays that host code has, as serial loops."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.exceptions import AxisError

from manylane.kernels.translate.substitutes import ARRAY_METHODS, SUBSTITUTES
from manylane.kernels.translate.types import Kind
from manylane.omp.translate.library import written_as
from manylane.omp.translate.translator import HOST_BUILTINS, HOST_METHODS
from manylane.omp.translate.views import raveled, reshaped
from manylane.omp.translate.whole_arrays import computed

Function = Callable[..., Any]

_SCALAR_WHERE, _VECTOR_DOT = SUBSTITUTES[np.where], SUBSTITUTES[np.dot]


def _stands_for(*functions: object, method: str = "") -> Callable[[Function], Function]:
    def register(substitute: Function) -> Function:
        HOST_BUILTINS.update(dict.fromkeys(functions, written_as(substitute)))
        HOST_METHODS.update({(Kind.ARRAY, method): substitute} if method else {})
        return substitute

    return register


@_stands_for(np.reshape, method="reshape")
def _reshape(a: Any, shape: Any, *more: int) -> Any:
    given = shape if isinstance(shape, tuple) else (shape, *more)
    known = math.prod(tuple(1 if each == -1 else each for each in given))
    extents = tuple(a.size // max(known, 1) if each == -1 else each for each in given)
    if min(extents) < 0 or math.prod(extents) != a.size or sum(n == -1 for n in given) > 1:
        raise ValueError(f"cannot reshape an array of size {a.size} into the shape {given}")
    return reshaped(a, extents)


@_stands_for(np.ravel, method="ravel")
def _ravel(a: Any) -> Any:
    return raveled(a)


def _flat(a: Any) -> Any:
    return a if a.ndim == 1 else raveled(a)


@_stands_for(method="flatten")
def _flatten(a: Any) -> Any:
    return _flat(a.copy())


@_stands_for(np.eye, np.identity)
def _eye(n: int, *, dtype: Any = np.float64) -> Any:
    result = np.zeros((n, n), dtype)
    for position in range(n):
        result[position, position] = 1
    return result


@_stands_for(np.where)
def _where(condition: Any, x: Any, y: Any) -> Any:
    if np.ndim(condition) + np.ndim(x) + np.ndim(y) == 0:
        return _SCALAR_WHERE(condition, x, y)
    return computed(_SCALAR_WHERE, type(np.add(_sample(x), _sample(y))), condition, x, y)


def _sample(operand: Any) -> Any:
    return operand.dtype.type(0) if np.ndim(operand) else operand


@_stands_for(np.dot, np.matmul, method="dot")
def _dot(a: Any, b: Any) -> Any:
    if a.ndim > 2 or b.ndim > 2:
        raise ValueError("compiled code multiplies only vectors and matrices")
    if a.shape[-1] != len(b):
        raise ValueError(f"the shapes {a.shape} and {b.shape} are not aligned")
    if a.ndim == b.ndim == 1:
        return _VECTOR_DOT(a, b)
    if np.result_type(a.dtype, b.dtype) == np.float16:  # NumPy adds these in single precision.
        return _dot(a.astype(np.float32), b.astype(np.float32)).astype(np.float16)
    result = np.zeros(a.shape[:-1] + b.shape[1:], np.result_type(a.dtype, b.dtype))
    if b.ndim == 1:
        for i in range(len(a)):
            result[i] = _VECTOR_DOT(a[i], b)
        return result
    left, out = (a[None], result[None]) if a.ndim == 1 else (a, result)
    for i in range(len(left)):
        for k in range(len(b)):
            for j in range(b.shape[1]):
                out[i, j] += left[i, k] * b[k, j]
    return result


@_stands_for(np.linalg.norm)
def _norm(x: Any) -> Any:
    return np.sqrt(sum(abs(each * 1.0) ** 2 for each in _flat(x)))


def _prod(a: Any) -> Any:
    return functools.reduce(operator.mul, _flat(a), type(_sum(a[:0]))(1))


def _mean(a: Any) -> Any:
    """Like NumPy, add integers as doubles, and halves in single precision."""
    if a.dtype.kind in "biu":
        return _total(a, np.float64(0)) / a.size
    if a.dtype == np.float16:
        return np.float16(_total(a, np.float32(0)) / a.size)
    return _sum(a) / a.size


def _total(a: Any, total: Any) -> Any:
    for item in a:
        total = _total(item, total) if a.ndim > 1 else total + item
    return total


def _position(is_better: Function) -> Function:
    def position(a: Any) -> Any:
        flat, best = _flat(a), 0
        for at in range(len(flat)):
            if flat[best] == flat[best] and (
                is_better(flat[at], flat[best]) or flat[at] != flat[at]
            ):
                best = at
        return np.int64(best)

    return position


def _along_axis(whole: Function, needs_elements: bool) -> Function:
    """Give a reduction its `axis`, for a vector or a matrix."""

    def reduce(a: Any, axis: Any = None) -> Any:
        if axis is not None and not -a.ndim <= operator.index(axis) < a.ndim:
            raise AxisError(f"axis {axis} is out of bounds for array of dimension {a.ndim}")
        if needs_elements and (a.size if axis is None else a.shape[axis]) == 0:
            raise ValueError("an empty array has no extreme")
        if axis is None or a.ndim == 1:
            return whole(a)
        if a.ndim > 2:
            raise ValueError("compiled code reduces along an axis only of a matrix")
        rows = a if axis % 2 else a.T
        result = np.empty(len(rows), type(whole(np.ones(1, a.dtype))))
        for position in range(len(rows)):
            result[position] = whole(rows[position])
        return result

    return reduce


_sum = ARRAY_METHODS["sum"]
_REDUCTIONS: dict[str, Function] = {
    **ARRAY_METHODS,
    "prod": _prod,
    "mean": _mean,
    "any": lambda a: np.bool_(any(each != 0 for each in _flat(a))),
    "all": lambda a: np.bool_(all(each != 0 for each in _flat(a))),
    "argmin": _position(operator.lt),
    "argmax": _position(operator.gt),
}
for _name, _whole in _REDUCTIONS.items():
    _stands_for(getattr(np, _name), method=_name)(
        _along_axis(_whole, _name.endswith(("min", "max")))
    )


@_stands_for(np.cumsum, method="cumsum")
def _cumsum(a: Any) -> Any:
    result = _flat(a.astype(type(_sum(a[:0]))))
    for position in range(1, len(result)):
        result[position] += result[position - 1]
    return result


def _precedes(first: Any, second: Any) -> bool:
    return bool(first < second or (second != second and first == first))


def _heap_sort(items: Any, precedes: Function) -> None:
    for step in range(len(items) // 2 + len(items) - 1, 0, -1):
        root, end = max(step - len(items), 0), min(step, len(items))
        if step < len(items):
            items[0], items[end] = items[end], items[0]
        while (child := 2 * root + 1) < end:
            child += child + 1 < end and precedes(items[child], items[child + 1])
            if not precedes(items[root], items[child]):
                break
            items[root], items[child] = items[child], items[root]
            root = child


@_stands_for(method="sort")
def _sort_in_place(a: Any) -> None:
    if a.ndim == 1:
        _heap_sort(a, _precedes)
    else:
        for row in a:
            _sort_in_place(row)


@_stands_for(np.sort)
def _sort(a: Any) -> Any:
    _sort_in_place(result := a.copy())
    return result


@_stands_for(np.argsort, method="argsort")
def _argsort(a: Any) -> Any:
    order = np.arange(len(a))
    _heap_sort(order, lambda i, j: _precedes(a[i], a[j]) or (i < j and not _precedes(a[j], a[i])))
    return order
