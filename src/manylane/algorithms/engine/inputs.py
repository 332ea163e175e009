"""Inputs. Each is a shape and an operator from positions to elements, so lazy ones fuse."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from manylane.algorithms.engine.operators import (
    TUPLE,
    Operator,
    OperatorLike,
    as_operator,
    bound,
    composed,
)
from manylane.algorithms.vector import DeviceVector
from manylane.kernels.host.arguments import Bundle, Constant
from manylane.kernels.host.interop import borrow
from manylane.kernels.host.memory import Shape, Strided, usable_dtype


@dataclass(frozen=True)
class Lazy:
    """A sequence whose elements are computed inside the algorithm that consumes it."""

    shape: Shape
    read: Operator
    array: Any = None
    """The array, flattened if it is contiguous, when the elements are just an array's."""

    @classmethod
    def of(cls, array: Any) -> "Lazy":
        """Describe a host or device array."""
        # A vector may change its length and its memory before it is read, which a view does not.
        flat = flattened(array[:] if isinstance(array, DeviceVector) else array)
        return cls(array.shape, bound(_read, flat), flat)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    def __len__(self) -> int:
        return self.size

    def __repr__(self) -> str:
        return f"<lazy sequence of shape {self.shape}>"

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        from manylane.algorithms import transforms  # It is built on this module.

        if copy is False:
            raise ValueError("a lazy sequence has no memory to view")
        return np.asarray(transforms.copy(self), dtype)

    def through(self, function: Operator) -> "Lazy":
        """Return the sequence of an operator's results."""
        return Lazy(self.shape, composed(function, self.read))


def _read(array: Any, position: int) -> Any:
    return array[np.unravel_index(position, array.shape)]


def _write(array: Any, position: int, value: Any) -> None:
    array[np.unravel_index(position, array.shape)] = value


def writer(array: Strided) -> Operator:
    """Return an operator that stores a value at a position, counted in C order."""
    return bound(_write, flattened(array))


def flattened(array: Any) -> Any:
    """View a contiguous array with one axis, which is the cheapest to index."""
    if array.ndim <= 1:
        return array
    if isinstance(array, np.ndarray):
        return array.reshape(-1) if array.flags.c_contiguous else array
    return array.viewed(np.ravel) if array.is_contiguous else array


def arrays_read_in_step(read: Any) -> Iterator[Strided]:
    """Yield the arrays of an input that are read only at the position being computed."""
    return _arrays_bound_to(_read, read)


def arrays_written(emit: Any) -> Iterator[Strided]:
    """Yield the arrays of an operator's writers."""
    return _arrays_bound_to(_write, emit)


def plain_array(hook: Operator | None) -> Strided | None:
    """Return the array of an operator that reads or writes it, and does no more."""
    if isinstance(hook, Bundle) and isinstance(last := hook.items[-1], Constant):
        array: Strided = hook.items[0]
        return array if last.value is _read or last.value is _write else None
    return None


def _arrays_bound_to(function: Any, part: Any) -> Iterator[Strided]:
    if isinstance(part, Bundle):
        if isinstance(last := part.items[-1] if part.items else None, Constant):
            yield from part.items[:1] if last.value is function else ()
        for item in part.items:
            yield from _arrays_bound_to(function, item)


def as_input(given: Any, name: str) -> Lazy:
    """Accept a lazy sequence, any library's array, a list, or a tuple of these to zip."""
    if isinstance(given, Lazy):
        return given
    if is_several(given):
        return zipped(*given)
    array = borrow(given)
    if array is None:
        if not isinstance(given, Sequence | memoryview) or isinstance(given, str | bytes):
            raise TypeError(f"'{name}' must be an array or a list, not {type(given).__name__}")
        array = np.asarray(given)
    if isinstance(array, np.ndarray) and array.dtype != (native := array.dtype.newbyteorder("=")):
        array = array.astype(usable_dtype(native, f"'{name}'"))
    usable_dtype(array.dtype, f"'{name}'")
    return Lazy.of(array)


def is_one_value(given: Any) -> bool:
    """Tell whether something is a number or a record, rather than an input."""
    return isinstance(given, int | float | complex | np.generic)


def as_sequence(given: Any, name: str) -> Lazy:
    """Accept an input that has to have one axis."""
    found = as_input(given, name)
    if len(found.shape) != 1:
        raise ValueError(f"'{name}' must have one axis, not the shape {found.shape}: flatten it")
    return found


def is_several(given: Any) -> bool:
    """Tell whether something is a tuple of inputs, rather than of numbers."""
    return isinstance(given, tuple) and bool(given) and not any(map(np.isscalar, given))


def common_shape(*inputs: Lazy) -> Shape:
    """Return the shape of some inputs, having checked that they agree."""
    shapes = list(dict.fromkeys(each.shape for each in inputs))
    if len(shapes) != 1:
        raise ValueError(f"the inputs must have one shape, not {' and '.join(map(str, shapes))}")
    return shapes[0]


def _count(kind: Any, start: int, step: int, position: int) -> Any:
    return kind(start + position * step)


def counting(
    start: int, stop: int | None = None, step: int = 1, *, dtype: DTypeLike = np.int64
) -> Lazy:
    """Return the numbers of a `range`, without storing them."""
    numbers = range(0, start, step) if stop is None else range(start, stop, step)
    kind = Constant(usable_dtype(dtype, "'dtype'").type)
    return Lazy((len(numbers),), bound(_count, kind, numbers.start, numbers.step))


def zipped(*inputs: Any) -> Lazy:
    """Return the tuples of some inputs' elements, without storing them."""
    return _applied(TUPLE, inputs)


def mapped(*inputs_and_function: Any) -> Lazy:
    """Return a function of some inputs' elements, without storing it: `mapped(x, y, function)`."""
    function: OperatorLike
    *inputs, function = inputs_and_function
    if len(inputs) == 1 and is_several(inputs[0]):
        inputs = list(inputs[0])
    return _applied(as_operator(function, "function"), inputs)


def _applied(function: Operator, inputs: Sequence[Any]) -> Lazy:
    if not inputs:
        raise TypeError("there must be at least one input")
    found = [as_input(each, "input") for each in inputs]
    return Lazy(common_shape(*found), composed(function, *(each.read for each in found)))
