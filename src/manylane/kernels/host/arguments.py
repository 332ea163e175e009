"""Takes arguments apart into what selects a kernel's code and what is passed to it at run time.

Tuples, closures and objects with attributes are opened up, so the numbers and arrays inside them
are run-time arguments like any other: changing one does not compile again.
"""

import enum
import functools
import operator
import struct
from collections.abc import Callable, Hashable, Iterable, Iterator
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from manylane.kernels.errors import ArgumentTypeError
from manylane.kernels.host.images import Image
from manylane.kernels.host.interop import borrow
from manylane.kernels.host.memory import Strided
from manylane.kernels.language.vectors import VECTOR_OF_DTYPE, Vector
from manylane.kernels.language.workitems import Team
from manylane.kernels.translate import types
from manylane.kernels.translate.source import Source
from manylane.kernels.translate.translator import BUILTINS
from manylane.kernels.translate.types import INT64, SMALL, Compound, Kind, Pointer, Type
from manylane.kernels.translate.unit import Definition
from manylane.kernels.translate.values import static

_NUMPY_NUMBERS = {np.dtype(code).type for code in "?bBhHiIlLqQefdFD"}
_CONSTANTS = (str, range, type, ModuleType, np.dtype, enum.Enum, Team, type(None))
_LEAVES = (Vector, Image, np.void, np.number, Strided)
_DEPTH_LIMIT = 32
_INT, _LONG, _DOUBLE = (struct.Struct(code).pack for code in "iqd")


class Bundle:
    """A tuple, closure, method or object, with what is inside it. It never changes."""

    __slots__ = ("detail", "items", "key", "kind", "leaves")

    def __init__(self, kind: Kind, items: tuple[Any, ...], detail: Any = None) -> None:
        self.kind, self.items, self.detail = kind, items, detail
        self.leaves = leaves_of(items)
        self.key: Hashable = None


class Constant:
    """An argument that the kernel is specialised on."""

    __slots__ = ("key", "value")

    def __init__(self, value: Any) -> None:
        self.value = value
        is_plain = type(value) in (FunctionType, ModuleType, np.ufunc, type)
        self.key = Constant, id(value) if is_plain else types.fingerprint(value)


def leaves_of(parts: Iterable[Any]) -> list[Any]:
    """Return, in order, everything inside some arguments that is neither bundle nor constant."""
    leaves = []
    for part in parts:
        if type(part) is Bundle:
            leaves += part.leaves
        elif type(part) is not Constant:
            leaves.append(part)
    return leaves


def take_apart(value: Any, name: str, *enclosing: object) -> Any:
    """Return a number, vector, record, image, array, `Constant` or `Bundle` of these."""
    if type(value) in PLAIN_KEYS:
        return value
    if isinstance(value, _LEAVES):
        return value
    if isinstance(value, _CONSTANTS) or any(value is each for each in enclosing):
        return Constant(value)
    if (array := borrow(value)) is not None:
        return array
    for class_ in (int, float, complex):
        if isinstance(value, class_):
            return np.asarray(value, class_).item()
    if callable(value) and is_fixed(value, is_nested=bool(enclosing)):
        return Constant(value)
    if len(enclosing) < _DEPTH_LIMIT and (found := _contents(value, is_nested=bool(enclosing))):
        kind, items, detail = found
        return Bundle(kind, tuple(take_apart(n, name, value, *enclosing) for n in items), detail)
    if enclosing:
        return Constant(value)
    hint = "np.asarray makes an array of it" if isinstance(value, list) else "pass its contents"
    raise ArgumentTypeError(f"kernels cannot take a {type(value).__name__}, as '{name}' is: {hint}")


def is_fixed(function: Any, is_nested: bool) -> bool:
    """Tell whether a callable is known to the translator, or a helper that a closure only names."""
    if type(function) is FunctionType:
        if function in BUILTINS:
            return True
        return "<" not in function.__qualname__ and (is_nested or _is_library(function))
    if isinstance(function, np.ufunc) or (isinstance(function, Hashable) and function in BUILTINS):
        return True
    return not _is_instance(function) and not isinstance(function, MethodType)


def _is_library(function: FunctionType) -> bool:
    return (function.__module__ or "").partition(".")[0] in ("numpy", "manylane")


def _is_instance(value: object) -> bool:
    """Tell whether an object keeps its state in attributes."""
    has_attributes = hasattr(value, "__dict__") or hasattr(value, "__slots__")
    return has_attributes and not isinstance(value, list | dict | set)


def _contents(value: Any, is_nested: bool) -> tuple[Kind, list[Any], Any] | None:
    if isinstance(value, tuple) or (isinstance(value, list) and is_nested):
        return Kind.TUPLE, list(value), type(value) if hasattr(value, "_fields") else None
    if isinstance(value, MethodType):
        return Kind.METHOD, [value.__self__, value.__func__], None
    if isinstance(value, FunctionType):
        definition = Definition.of(value)
        captured = captured_by(definition.function, definition.source)
        return Kind.FUNCTION, list(captured.values()), (definition, tuple(captured))
    if isinstance(value, functools.partial):
        return _contents(_partial(value), is_nested)
    if not _is_instance(value):
        return None
    slots = (getattr(class_, "__slots__", ()) for class_ in type(value).__mro__)
    declared = [name for names in slots for name in ([names] if isinstance(names, str) else names)]
    names = [name for name in declared if not name.startswith("__") and hasattr(value, name)]
    names += getattr(value, "__dict__", ())
    return Kind.OBJECT, [getattr(value, name) for name in names], (type(value), tuple(names))


def _partial(value: "functools.partial[Any]") -> Callable[..., Any]:
    function, fixed = value.func, value.args
    return (lambda *rest: value(*rest)) if value.keywords else lambda *rest: function(*fixed, *rest)


def captured_by(function: FunctionType, source: Source) -> dict[str, Any]:
    """Return a function's defaults, and the outer and global variables that it reads."""
    found, cells = {}, function.__code__.co_freevars
    if function.__defaults__ or function.__kwdefaults__ or source.defaults:
        defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        found = dict(zip(source.defaults, defaults, strict=True))
    for name in source.free_names:
        if name in cells and function.__closure__:
            found[name] = function.__closure__[cells.index(name)].cell_contents
        elif name in function.__globals__:
            found[name] = function.__globals__[name]
    return found


def walk(part: Any, label: str) -> Iterator[tuple[str, Any]]:
    """Yield everything inside an argument that is not a bundle, each with a unique label."""
    if not isinstance(part, Bundle):
        yield label, part
        return
    for item, inner in zip(part.items, _labels(part, label), strict=True):
        yield from walk(item, inner)


def _labels(bundle: Bundle, label: str) -> list[str]:
    if bundle.kind in (Kind.FUNCTION, Kind.OBJECT):
        return [f"{label}.{name}" for name in bundle.detail[1]]
    return [f"{label}[{position}]" for position in range(len(bundle.items))]


def substitute(part: Any, change: Callable[[Any], Any]) -> Any:
    """Apply `change` to everything inside an argument that is not a bundle."""
    if isinstance(part, Bundle):
        return Bundle(part.kind, tuple(substitute(n, change) for n in part.items), part.detail)
    return change(part)


def _is_small(number: int) -> bool:
    return 0 <= number < SMALL


PLAIN_KEYS: dict[type, Callable[[Any], Hashable]] = {
    **dict.fromkeys([bool, float, complex, *_NUMPY_NUMBERS], type),
    int: _is_small,
}
"""For each class of number, a function that gives its `key_of`."""


_KEYED = (Constant, Bundle, Strided, Image)


def key_of(part: Any) -> Hashable:
    """Return a key that is equal for arguments of the same `type_of`, on the same device."""
    if type(part) is Bundle and part.key is None:
        part.key = part.kind.name, part.detail, *map(key_of, part.items)
    if isinstance(part, _KEYED):
        return part.key
    return part.dtype if isinstance(part, np.void | Vector) else PLAIN_KEYS[type(part)](part)


def type_of(part: Any, label: str, is_shifted: bool = False) -> Type:
    """Return an argument's type in the kernel language; `label` names the memory in it."""
    match part:
        case Strided(offset=offset):
            return _array_type(part, label, is_shifted or bool(offset))
        case Image():
            return types.ImageType(part.texel_dtype, part.dimensions, label)
        case Bundle(kind=kind, items=items, detail=detail):
            return Compound(kind, tuple(map(type_of, items, _labels(part, label))), detail)
        case Constant(value=value):
            return static(value).type
        case Vector() | np.void() if part.dtype in VECTOR_OF_DTYPE:
            vector = VECTOR_OF_DTYPE[part.dtype]
            return types.VectorType(vector.element, vector.count)
        case np.void():
            return Compound(Kind.RECORD, (Pointer(part.dtype, "private", frozenset({label})),))
        case np.generic():
            return types.scalar(part.dtype)
        case int() if not isinstance(part, bool):
            return types.python_int(0, SMALL - 1) if _is_small(part) else types.INT
    return types.scalar(type(part), weak=True)


def _array_type(array: Strided, label: str, is_shifted: bool) -> Type:
    layout = array.layout
    most = types.limits(INT64)[1] if layout.is_large else SMALL - 1
    stride = types.python_int(-most, most)
    strides = [static(1).type if axis == layout.unit_axis else stride for axis in range(array.ndim)]
    pointer = Pointer(array.dtype, "global", frozenset({label}), is_shifted)
    return Compound(Kind.ARRAY, (pointer, *[types.python_int(0, most)] * array.ndim, *strides))


def _pack_int(number: int) -> tuple[bytes]:
    try:
        return (_INT(number) if 0 <= number < SMALL else _LONG(number),)
    except struct.error:
        raise OverflowError(
            f"{number} does not fit the 64 signed bits of a kernel's Python integers: "
            "pass an np.uint64 or a float"
        ) from None


def _pack_vector(vector: Vector) -> tuple[bytes]:
    padding = [0] * (vector.count % 2)
    return (np.array([*vector, *padding], vector.element).tobytes(),)


def packer(part: Any, has_double: bool) -> Callable[[Any], tuple[Any, ...]]:
    """Return a function from arguments like this one to their fields: bytes or memory objects."""
    match part:
        case Strided():
            return operator.attrgetter("fields")
        case Image():
            return lambda image: (image.handle,)
        case Bundle(leaves=leaves):
            packers = [packer(leaf, has_double) for leaf in leaves]
            return lambda bundle: sum(map(operator.call, packers, bundle.leaves), ())
        case Constant():
            return lambda _: ()
        case Vector():
            return _pack_vector
        case np.generic():
            return lambda number: (number.tobytes(),)
        case bool():
            return lambda flag: (bytes([flag]),)
        case int():
            return _pack_int
    pack: Callable[[float], bytes] = (
        _DOUBLE if has_double else lambda number: np.float32(number).tobytes()
    )
    if isinstance(part, float):
        return lambda number: (pack(number),)
    return lambda number: (pack(number.real) + pack(number.imag),)
