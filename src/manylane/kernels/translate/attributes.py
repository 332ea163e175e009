"""Attributes of numbers, arrays, records, vectors, images and captured objects."""

import ast
import functools
import math
from types import FunctionType, ModuleType

import numpy as np

from manylane.kernels.errors import RefusalError, spelling_hint
from manylane.kernels.language.vectors import COMPONENTS
from manylane.kernels.translate import c
from manylane.kernels.translate.calls import call
from manylane.kernels.translate.memory import Array, load, locate, pointer_type
from manylane.kernels.translate.translator import METHODS, Translator, translates
from manylane.kernels.translate.types import (
    INT64,
    SMALL,
    ImageType,
    Kind,
    VectorType,
    as_scalar,
    describe,
    limits,
    python_int,
    scalar,
)
from manylane.kernels.translate.values import Value, compound, convert, static

# Nobody changes these modules' attributes, so launches need not look at them.
_CONSTANT_MODULES = ("math", "cmath", "operator", "numpy", "manylane")
_IMAGE_EXTENTS = ("width", "height", "depth")


@translates(ast.Attribute)
def _attribute(t: Translator, node: ast.Attribute) -> Value:
    return attribute(t, t.evaluate(node.value), node.attr)


def attribute(t: Translator, base: Value, name: str) -> Value:
    """Return what `getattr` would."""
    kind: object = base.kind or type(base.type)
    if as_scalar(base.type):
        found = _number_attribute(base, name)
        kind = np.number
    elif base.is_static:
        return _static_attribute(t, base.constant, name)
    else:
        found = _ATTRIBUTES.get(kind, lambda *_: None)(t, base, name)
    if found:
        return found
    if (kind, name) in t.methods:
        return compound(Kind.METHOD, [base, static(t.methods[kind, name])])
    raise RefusalError(
        f"in a kernel, {describe(base.type)} has no attribute '{name}'",
        "docs/python-kernels.md lists what kernels can use",
    )


def _static_attribute(t: Translator, owner: object, name: str) -> Value:
    if not hasattr(owner, name):
        title = getattr(owner, "__name__", type(owner).__name__)
        hint = spelling_hint(name, dir(owner), "check the spelling")
        raise RefusalError(f"{title} has no attribute '{name}'", hint)
    if isinstance(owner, ModuleType) and owner.__name__.partition(".")[0] in _CONSTANT_MODULES:
        return static(getattr(owner, name))
    return t.unit.capture((id(owner), name), functools.partial(getattr, owner, name), name)


def _number_attribute(base: Value, name: str) -> Value | None:
    number = base.number
    if name == "dtype" and not number.weak:
        return static(number.dtype)
    if name not in ("real", "imag"):
        return None
    if base.is_static:
        return static(getattr(base.constant, name))
    if number.kind != "c":
        return base if name == "real" else convert(static(0), scalar(number.dtype, number.weak))
    part = scalar(np.finfo(number.dtype).dtype, number.weak)
    return Value(part, c.postfix(base.code, ".x" if name == "real" else ".y"))


def _array_attribute(t: Translator, base: Value, name: str) -> Value | None:
    array = Array.of(base)
    if name == "size":
        return _size(t, array)
    if name in (array.dtype.names or ()) and not hasattr(np.ndarray, name):
        return load(locate(t, base, static(name)))
    return {
        "shape": compound(Kind.TUPLE, array.shape),
        "ndim": static(len(array.shape)),
        "dtype": static(array.dtype),
        "itemsize": static(array.dtype.itemsize),
        "T": Array(array.pointer, array.shape[::-1], array.strides[::-1]).value,
    }.get(name)


def _size(t: Translator, array: Array) -> Value:
    if all(extent.is_static for extent in array.shape):
        return static(math.prod(extent.constant for extent in array.shape))
    if len(array.shape) == 1:
        return array.shape[0]
    type_ = python_int(0, SMALL if array.is_small else limits(INT64)[1])
    codes = [convert(extent, type_).code for extent in array.shape]
    return Value(type_, functools.reduce(lambda left, right: c.infix(left, "*", right), codes))


def _record_attribute(t: Translator, base: Value, name: str) -> Value | None:
    has_field = name in (pointer_type(base.items[0]).dtype.names or ())
    if not has_field and (Kind.RECORD, name) in METHODS:
        return None
    return load(locate(t, base, static(name)))


def _vector_attribute(_: Translator, base: Value, name: str) -> Value | None:
    assert isinstance(base.type, VectorType)
    if len(name) > len(COMPONENTS) or name.strip(COMPONENTS[: base.type.count]):
        return None
    type_ = VectorType(base.type.dtype, len(name)) if name[1:] else scalar(base.type.dtype)
    return Value(type_, c.postfix(base.code, f".{name}"))


def _image_attribute(_: Translator, base: Value, name: str) -> Value | None:
    assert isinstance(base.type, ImageType)
    if name in _IMAGE_EXTENTS[: base.type.dimensions]:
        return Value(python_int(1, SMALL), c.call(f"get_image_{name}", base.code))
    return static(1) if name in _IMAGE_EXTENTS else None


def _object_attribute(t: Translator, base: Value, name: str) -> Value | None:
    if base.kind is Kind.OBJECT:
        class_, names = base.detail
    else:
        class_, names = base.detail, getattr(base.detail, "_fields", ())
    if name in names:
        return base.items[tuple(names).index(name)]
    member = next((vars(k)[name] for k in getattr(class_, "__mro__", ()) if name in vars(k)), None)
    if isinstance(member, FunctionType):
        return compound(Kind.METHOD, [base, static(t.unit.watch(class_, name))])
    if isinstance(member, property):
        return call(t, static(t.unit.watch(class_, name).fget), [base], {})
    return None if member is None else _static_attribute(t, class_, name)


_ATTRIBUTES = {
    Kind.ARRAY: _array_attribute,
    Kind.RECORD: _record_attribute,
    Kind.OBJECT: _object_attribute,
    Kind.TUPLE: _object_attribute,
    VectorType: _vector_attribute,
    ImageType: _image_attribute,
}
