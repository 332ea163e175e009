"""The types of the kernel language, and how two of them meet where control flow joins."""

import enum
import functools
from collections import deque
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from types import BuiltinMethodType, MethodType
from typing import Any, TypeAlias

import numpy as np

from manylane.kernels.errors import RefusalError

DType: TypeAlias = np.dtype[Any]

INT32, INT64 = np.dtype(np.int32), np.dtype(np.int64)

# Sizes, ids and integer arguments below this bound are "small": any two add up within 32 bits.
SMALL = 2**30

CONTAINERS = (list, dict, set, deque)
"""The constants whose fingerprints can change."""


@dataclass(frozen=True)
class Static:
    """A Python object known during translation. It takes no storage."""

    key: Hashable
    value: Any = field(compare=False)


@dataclass(frozen=True)
class Scalar:
    """A number. Integers and booleans are known to lie between `low` and `high`.

    A `weak` one is Python's own `int`, `float`, `complex` or `bool`, which gives way to NumPy's
    types in promotion; its dtype says only how it is stored.
    """

    dtype: DType
    weak: bool = False
    low: int = 0
    high: int = 0

    @property
    def kind(self) -> str:
        """NumPy's letter for the kind of number."""
        return self.dtype.kind

    @property
    def is_integral(self) -> bool:
        """Whether this is an integer or a boolean."""
        return self.kind in "biu"

    def fits(self, dtype: DType) -> bool:
        """Tell whether every value of this integral type is one of `dtype`'s."""
        low, high = limits(dtype)
        return low <= self.low and self.high <= high


@dataclass(frozen=True)
class VectorType:
    """Two to four numbers of one dtype."""

    dtype: DType
    count: int


@dataclass(frozen=True)
class Pointer:
    """The address of elements in a `space`, inside one of the arrays named in `origins`."""

    dtype: DType
    space: str
    origins: frozenset[str] = frozenset()
    is_shifted: bool = field(default=False, compare=False)
    """For an argument: whether the array may start after the start of its buffer."""


@dataclass(frozen=True)
class ImageType:
    """An image argument, whose texels have four channels of `dtype`."""

    dtype: DType
    dimensions: int
    origin: str
    writable: bool = False


class Kind(enum.Enum):
    """What a compound is, and what its items are."""

    TUPLE = "tuple"  # The elements; the detail is a named tuple's class.
    ARRAY = "array"  # A pointer, the extents, then the strides in elements.
    RECORD = "record"  # A pointer: as in NumPy, a record is a view of its array.
    FUNCTION = "function"  # Captured variables; the detail is the definition and their names.
    OBJECT = "object"  # Attributes; the detail is the class and their names.
    METHOD = "method"  # The receiver and the function.
    RANGE = "range"  # Start, stop and step.
    SLICE = "slice"  # Start, stop and step.
    ZIP = "zip"  # The sequences.
    TEXT = "f-string"  # The fields; the detail is the template for `str.format`.


@dataclass(frozen=True)
class Compound:
    """Several values that travel together, each in C variables of its own."""

    kind: Kind
    items: tuple["Type", ...]
    detail: Any = None


Leaf: TypeAlias = Scalar | VectorType | Pointer | ImageType
Type: TypeAlias = Static | Leaf | Compound


@functools.cache
def limits(dtype: DType) -> tuple[int, int]:
    """Return the least and greatest value of an integral dtype, and zeros for any other."""
    if dtype.kind not in "iu":
        return 0, int(dtype.kind == "b")
    count = 256**dtype.itemsize
    return (0, count - 1) if dtype.kind == "u" else (-count // 2, count // 2 - 1)


def scalar(dtype: Any, weak: bool = False) -> Scalar:
    """Return the type of any value of `dtype`."""
    dtype = np.dtype(dtype)
    return Scalar(dtype, weak, *limits(dtype))


def python_int(low: int, high: int) -> Scalar:
    """Return the type of Python integers in a range, stored in 32 bits where that is enough."""
    return Scalar(INT32 if low >= -(2**31) and high < 2**31 else INT64, True, low, high)


BOOL, INT, FLOAT, COMPLEX = (scalar(code, weak=True) for code in ("?", "i8", "f8", "c16"))


def fingerprint(value: object) -> Hashable:
    """Return a key that is equal for constants that mean the same: 1 is not 1.0, nor 0.0 -0.0."""
    if isinstance(value, np.generic):
        return value.dtype, value.tobytes()
    if isinstance(value, int | float | complex | str | range | np.dtype):
        return id(type(value)), repr(value)
    if isinstance(value, tuple | list):
        return type(value), *map(fingerprint, value)
    if isinstance(value, MethodType | BuiltinMethodType):
        # Each look-up makes a new object, but these compare by the identity of their parts.
        return value
    # Items are watched as they are read, but a container's truth is used as it is.
    return (id(value), bool(value)) if isinstance(value, CONTAINERS) else id(value)


def as_scalar(type_: Type) -> Scalar | None:
    """Return the type of a number, constant or not, and None for anything else."""
    if not isinstance(type_, Static):
        return type_ if isinstance(type_, Scalar) else None
    value = type_.value
    if isinstance(value, np.number | np.bool_):
        found = scalar(value.dtype)
    elif isinstance(value, bool):
        found = BOOL
    elif isinstance(value, int):
        return python_int(int(value), int(value))
    elif isinstance(value, float | complex):
        found = FLOAT if isinstance(value, float) else COMPLEX
    else:
        return None
    return (
        replace(found, low=int(type_.value), high=int(type_.value)) if found.is_integral else found
    )


def leaf_types(type_: Type) -> Iterator[Leaf]:
    """Yield the parts of a type that need storage, in order."""
    if isinstance(type_, Compound):
        for item in type_.items:
            yield from leaf_types(item)
    elif not isinstance(type_, Static):
        yield type_


def without_ranges(type_: Type) -> object:
    """Return what stays the same about a type while a loop's integers grow."""
    if number := as_scalar(type_):
        return number.kind if number.weak else number.dtype.name
    if isinstance(type_, Compound):
        return type_.kind, type_.detail, *map(without_ranges, type_.items)
    return type_


def describe(type_: Type) -> str:
    """Name a type for an error message."""
    if number := as_scalar(type_):
        return type(number.dtype.type().item()).__name__ if number.weak else number.dtype.name
    match type_:
        case Static(value=value):
            return "None" if value is None else type(value).__name__
        case VectorType(dtype, count):
            return f"vector of {count} {dtype}"
        case Compound(Kind.ARRAY, (Pointer(dtype, space), *sizes)):
            return f"{len(sizes) // 2}-dimensional {space} array of {dtype}"
        case Compound(Kind.TUPLE, items):
            return f"tuple of {len(items)}"
        case Compound(kind):
            return kind.value
    return "image"


def join(first: Type, second: Type) -> Type:
    """Return the type that holds the values of both."""
    if first == second:
        return first
    left, right = as_scalar(first), as_scalar(second)
    if left and right:
        return _join_scalars(left, right)
    match first, second:
        case (VectorType(dtype, count), VectorType(other, other_count)) if count == other_count:
            return VectorType(np.promote_types(dtype, other), count)
        case (VectorType() as vector, number) | (number, VectorType() as vector) if left or right:
            return replace(vector, dtype=_join_with(scalar(vector.dtype), number).dtype)
        case (Pointer(dtype, space, origins), Pointer(other, other_space, more)):
            if (dtype, space) == (other, other_space):
                return Pointer(dtype, space, origins | more)
            raise _mismatch(f"{space} array of {dtype}", f"{other_space} array of {other}")
        case (Compound(kind, items, detail), Compound(other_kind, others, other_detail)):
            if (kind, len(items), detail) == (other_kind, len(others), other_detail):
                return Compound(kind, tuple(map(join, items, others)), detail)
    raise _mismatch(describe(first), describe(second))


def _join_with(first: Scalar, second: Type) -> Scalar:
    return _join_scalars(first, as_scalar(second) or first)


def _mismatch(first: str, second: str) -> RefusalError:
    second = f"another {second}" if first == second else second
    return RefusalError(
        f"the value is {first} on one path and {second} on another",
        "give it the same kind of value on every path",
    )


def _join_scalars(left: Scalar, right: Scalar) -> Scalar:
    """Promote as NumPy does, but never to an integer type that would lose a value."""
    weak = left.weak and right.weak
    operands = [n.dtype.type().item() if n.weak and not weak else n.dtype for n in (left, right)]
    dtype = np.result_type(*operands)
    if dtype.kind not in "biu":
        return scalar(dtype, weak)
    joined = Scalar(dtype, weak, min(left.low, right.low), max(left.high, right.high))
    for candidate in (dtype, INT32, INT64):
        if joined.fits(candidate):
            return replace(joined, dtype=candidate)
    return scalar(np.uint64 if joined.low >= 0 or dtype == np.uint64 else INT64)


# A range that grows in a loop jumps to the next of these, so that translation ends quickly.
_LOWS = (0, -SMALL, -(2**31), -(2**63))
_HIGHS = (SMALL, 2**31 - 1, 2**63 - 1, 2**64)


def widen(before: Type, after: Type) -> Type:
    """Join the types at the start and end of a loop's body, anticipating further growth."""
    joined, previous = join(before, after), as_scalar(before)
    if isinstance(joined, Compound) and isinstance(before, Compound):
        return replace(joined, items=tuple(map(widen, before.items, joined.items)))
    if not (isinstance(joined, Scalar) and previous and joined.is_integral):
        return joined
    low, high = joined.low, joined.high
    if low < previous.low:
        low = next(bound for bound in _LOWS if bound <= low)
    if high > previous.high:
        high = next(bound for bound in _HIGHS if bound >= high)
    least, greatest = limits(joined.dtype)
    return replace(joined, low=max(low, least), high=min(high, greatest))
