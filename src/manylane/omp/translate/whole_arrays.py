"""Arithmetic on whole arrays, and copies between them, as serial loops."""

from collections.abc import Callable
from typing import Any

import numpy as np

from manylane.kernels.errors import RefusalError
from manylane.kernels.translate.calls import call
from manylane.kernels.translate.memory import Array, element_type
from manylane.kernels.translate.types import Kind
from manylane.kernels.translate.values import Value, compound, static
from manylane.omp.translate.translator import HOST_BUILTINS, HostTranslator


def _part(operand: Any, position: int, dimensions: int) -> Any:
    """Return what an operand gives to one position of an axis, as NumPy broadcasts it."""
    if np.ndim(operand) < dimensions:
        return operand
    return operand[position if len(operand) > 1 else 0]


def _write(out: Any, function: Callable[..., Any], *operands: Any) -> None:
    for position in range(len(out)):
        parts = tuple(_part(each, position, out.ndim) for each in operands)
        if out.ndim == 1:
            out[position] = function(*parts)
        else:
            _write(out[position], function, *parts)


def _extents(operand: Any, dimensions: int) -> tuple[int, ...]:
    return (1,) * (dimensions - np.ndim(operand)) + (operand.shape if np.ndim(operand) else ())


def _larger(first: int, second: int) -> int:
    if first != second and first != 1 and second != 1:
        raise ValueError(f"cannot broadcast the extents {first} and {second} together")
    return second if first == 1 else first


def _broadcast(dimensions: int, first: Any, *others: Any) -> tuple[int, ...]:
    if len(others) == 0:
        return _extents(first, dimensions)
    return tuple(map(_larger, _extents(first, dimensions), _broadcast(dimensions, *others)))


def computed(function: Callable[..., Any], dtype: Any, *operands: Any) -> Any:
    """Return a new array of the results of a function of elements."""
    dimensions = max((0, *map(np.ndim, operands)))
    out = np.empty(_broadcast(dimensions, *operands), dtype)
    _write(out, function, *operands)
    return out


def _same(value: Any) -> Any:
    return value


def _assign(view: Any, array: Any) -> None:
    if tuple(map(_larger, view.shape, _extents(array, view.ndim))) != view.shape:
        raise ValueError(f"cannot copy the shape {array.shape} into the shape {view.shape}")
    _write(view, _same, array.copy())  # The two may overlap.


def apply_to_arrays(t: HostTranslator, ufunc: np.ufunc, operands: list[Value], /) -> Value:
    """Return a new array of the results of an element-wise function."""
    if rule := t.builtins.get(ufunc) if ufunc.signature else None:
        return rule(t, *operands)
    types = [element_type(Array.of(n).dtype) if n.kind is Kind.ARRAY else None for n in operands]
    samples = [Value(type_, "0") if type_ else n for type_, n in zip(types, operands, strict=True)]
    if any(each.kind is Kind.ARRAY for each in samples):
        samples = [compound(Kind.RECORD, []) for _ in samples]  # Refused, as records are.
    with t.inside([]):
        dtype = call(t, static(ufunc), samples, {}).number.dtype
    return call(t, static(computed), [static(ufunc), static(dtype), *operands], {})


def copy_array(t: HostTranslator, view: Value, array: Value) -> Value:
    """Do what `view[...] = array` does."""
    if len(Array.of(array).shape) > len(Array.of(view).shape):
        raise RefusalError("this array has more axes than its target", "index it first")
    return call(t, static(_assign), [view, array], {})


HOST_BUILTINS.update({np.ufunc: apply_to_arrays, np.copyto: copy_array})
