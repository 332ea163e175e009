"""Constructors and conversions of numbers and vectors, and questions about types."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from manylane.kernels.errors import NotConstantRefusalError, RefusalError
from manylane.kernels.language.vectors import C_NAMES, VECTOR_OF_DTYPE, Vector, vector_class
from manylane.kernels.translate import c
from manylane.kernels.translate.memory import Array, as_python_int
from manylane.kernels.translate.operations import fold, watched_truth
from manylane.kernels.translate.sequences import unpack, unpack_exactly
from manylane.kernels.translate.translator import BUILTINS, Translator, builtin, method
from manylane.kernels.translate.types import (
    COMPLEX,
    FLOAT,
    INT,
    Kind,
    Scalar,
    VectorType,
    as_scalar,
    describe,
    scalar,
)
from manylane.kernels.translate.values import Value, compound, convert, static, vector

ZERO = static(0)


@builtin(bool)
def _bool(t: Translator, value: Value = ZERO, /) -> Value:
    return watched_truth(t, value)


@builtin(int)
def to_int(t: Translator, value: Value = ZERO, /) -> Value:
    """Convert to Python's integer, rounding towards zero."""
    if value.is_static and (folded := fold(t, int, (value,))):
        return folded
    if value.number.is_integral:
        return as_python_int(value)
    return replace(convert(value, INT), narrow=convert(value, scalar(np.int32)).code)


@builtin(float)
def to_float(t: Translator, value: Value = ZERO, /) -> Value:
    """Convert to Python's float."""
    if value.is_static and (folded := fold(t, float, (value,))):
        return folded
    return value if value.type == FLOAT else convert(value, FLOAT)


@builtin(complex)
def _complex(t: Translator, real: Value = ZERO, imag: Value | None = None) -> Value:
    parts = (real,) if imag is None else (real, imag)
    if all(part.is_static for part in parts) and (folded := fold(t, complex, parts)):
        return folded
    if imag is None:
        return convert(real, COMPLEX)
    return Value(COMPLEX, c.call("(double2)", *(convert(part, FLOAT).code for part in parts)))


def _numpy_number(class_: type[np.generic], t: Translator, value: Value = ZERO, /) -> Value:
    target, number = scalar(class_), value.number
    if value.is_static and (folded := fold(t, class_, (value,))):
        return folded
    if number.is_integral and target.kind in "iu" and number.fits(target.dtype):
        target = replace(target, low=number.low, high=number.high)
    return convert(value, target)


for _code in "?bBhHiIlLqQefdFD":
    BUILTINS[np.dtype(_code).type] = functools.partial(_numpy_number, np.dtype(_code).type)


def _vector(class_: type[Vector], t: Translator, *parts: Value) -> Value:
    if len(parts) == 1 and as_scalar(parts[0].type):
        return convert(parts[0], VectorType(class_.element, class_.count))
    if len(parts) == 1:
        return vector(unpack_exactly(t, parts[0], class_.count), class_.element)
    numbers = [n for part in parts for n in ([part] if as_scalar(part.type) else unpack(t, part))]
    return vector(unpack_exactly(t, compound(Kind.TUPLE, numbers), class_.count), class_.element)


BUILTINS.update({each: functools.partial(_vector, each) for each in VECTOR_OF_DTYPE.values()})


@builtin(type)
def _type(_: Translator, value: Value, /) -> Value:
    if value.is_static:
        return static(type(value.constant))
    if isinstance(value.type, Scalar):
        sample = value.type.dtype.type()
        return static(type(sample.item() if value.type.weak else sample))
    if isinstance(value.type, VectorType):
        return static(vector_class(value.type.dtype, value.type.count))
    classes = {Kind.TUPLE: value.detail or tuple, Kind.ARRAY: np.ndarray, Kind.RECORD: np.record}
    if value.kind not in classes:
        raise RefusalError(
            f"kernels cannot ask for the type of {describe(value.type)}", "pass it in"
        )
    return static(classes[value.kind])


@builtin(isinstance)
def _isinstance(t: Translator, value: Value, classes: Value, /) -> Value:
    return static(issubclass(_type(t, value).constant, constant_of(classes, "the class")))


def constant_of(value: Value, what: str) -> Any:
    """Return the Python object, or tuple of them, that a value has to be."""
    if value.kind is Kind.TUPLE:
        return tuple(constant_of(item, what) for item in value.items)
    if not value.is_static:
        raise NotConstantRefusalError(
            f"{what} must be a constant",
            "use a literal, or a variable from outside the kernel, rather than an argument",
        )
    return value.constant


def _constant_rule(function: Callable[..., Any]) -> Callable[..., Value]:
    def rule(_: Translator, *arguments: Value) -> Value:
        constants = [
            constant_of(each, f"the argument of {function.__name__}") for each in arguments
        ]
        try:
            return static(function(*constants))
        except (TypeError, ValueError) as error:
            raise RefusalError(str(error), "check the arguments") from None

    return rule


_ON_CONSTANTS = (np.dtype, np.finfo, np.iinfo, np.result_type, np.promote_types, np.issubdtype)
BUILTINS.update({function: _constant_rule(function) for function in _ON_CONSTANTS})


@builtin(np.ndim)
def _ndim(_: Translator, value: Value, /) -> Value:
    return static(0 if as_scalar(value.type) else len(Array.of(value).shape))


@method(np.number, "astype")
def _astype(t: Translator, value: Value, dtype: Value) -> Value:
    return BUILTINS[dtype_of(dtype).type](t, value)


@method(np.number, "item")
def _item(t: Translator, value: Value) -> Value:
    return BUILTINS[type(value.number.dtype.type().item())](t, value)


@method(np.number, "view")
def _view(_: Translator, value: Value, dtype: Value) -> Value:
    source, target = value.number.dtype, dtype_of(dtype)
    if source.itemsize != target.itemsize or not all(n in C_NAMES for n in (source, target)):
        raise RefusalError(f"{source} cannot be viewed as {target}", "use a type of the same size")
    return Value(
        scalar(target), c.call(f"as_{C_NAMES[target]}", convert(value, scalar(source)).code)
    )


def dtype_of(value: Value) -> np.dtype[Any]:
    """Return the dtype that a constant stands for."""
    dtype: np.dtype[Any] = BUILTINS[np.dtype](None, value).constant
    c.memory_type(dtype)
    return dtype
