"""Gives an array another shape: a view where NumPy makes one, and else a copy."""

from typing import Any

import numpy as np

from manylane.kernels.translate import c
from manylane.kernels.translate.memory import (
    Array,
    as_python_int,
)
from manylane.kernels.translate.types import (
    BOOL,
    INT,
    Kind,
)
from manylane.kernels.translate.values import Value, compound, convert, static
from manylane.omp.translate.library import dense
from manylane.omp.translate.markers import fixed
from manylane.omp.translate.translator import HOST_BUILTINS, HostTranslator


def raveled(array: Any) -> Any:
    """Do what `np.ravel` does."""
    return _dense_view(array if _is_contiguous(array) else array.copy(), (array.size,))


def reshaped(array: Any, shape: tuple[int, ...]) -> Any:
    """Do what `np.reshape` does, with a shape that fits."""
    is_possible, view = _strided_view(array, shape)
    return view if is_possible else _dense_view(array.copy(), shape)


def _is_contiguous(array: Any) -> bool:
    return bool(array.flags.c_contiguous)


def _dense_view(array: Any, shape: tuple[int, ...]) -> Any:
    return array.reshape(shape)


def _strided_view(array: Any, shape: tuple[int, ...]) -> tuple[bool, Any]:
    return np.shares_memory(array, result := array.reshape(shape)), result


def _test_contiguity(t: HostTranslator, value: Value) -> Value:
    array, size, tests = Array.of(value), "1L", ["true"]
    for extent, stride in zip(array.shape[::-1], array.strides[::-1], strict=True):
        count, step = (convert(each, INT).code for each in (extent, stride))
        tests.append(f"({count} <= 1 || {step} == {size})")
        size = c.infix(size, "*", count)
    return t.hold(Value(BOOL, " && ".join(tests)))


def _make_dense(t: HostTranslator, array: Value, shape: Value) -> Value:
    return dense(t, Array.of(array).pointer, [fixed(t, as_python_int(n)) for n in shape.items])


def _make_strided(t: HostTranslator, value: Value, shape: Value) -> Value:
    old, new = Array.of(value), Array.of(_make_dense(t, value, shape))
    if [each.constant for each in old.strides] == [1]:
        return compound(Kind.TUPLE, [static(True), new.value])
    steps = t.declare("long", "steps", f"[{len(new.shape)}]")
    lists = [_listed(old.shape), _listed(old.strides), str(len(new.shape)), _listed(new.shape)]
    is_possible = t.hold(Value(BOOL, c.call("py_restride", str(len(old.shape)), *lists, steps)))
    strides = [t.hold(Value(INT, f"{steps}[{axis}]")) for axis in range(len(new.shape))]
    if old.strides and old.strides[-1].constant == 1 and old.shape[-1].integer.low > 1:
        strides[-1] = static(1)
    return compound(Kind.TUPLE, [is_possible, Array(new.pointer, new.shape, tuple(strides)).value])


def _listed(values: tuple[Value, ...]) -> str:
    return f"(__private long[]){{{', '.join(convert(n, INT).code for n in values) or '0'}}}"


HOST_BUILTINS.update(
    {_is_contiguous: _test_contiguity, _dense_view: _make_dense, _strided_view: _make_strided}
)
