"""Arrays and records: addresses, views, loads and stores."""

import math
import operator
from dataclasses import dataclass, replace

import numpy as np

from manylane.kernels.errors import RefusalError
from manylane.kernels.language.vectors import VECTOR_OF_DTYPE
from manylane.kernels.translate import c
from manylane.kernels.translate.operations import apply_operator
from manylane.kernels.translate.reports import FAILED, LOG, add_site, check_step
from manylane.kernels.translate.translator import Translator
from manylane.kernels.translate.types import (
    INT,
    INT32,
    INT64,
    SMALL,
    Compound,
    DType,
    Kind,
    Pointer,
    Scalar,
    VectorType,
    describe,
    python_int,
    scalar,
)
from manylane.kernels.translate.values import NONE, Value, compound, convert, index_code, static

_WHOLE_AXIS = compound(Kind.SLICE, [NONE] * 3)


@dataclass(frozen=True)
class Array:
    """The parts of an array value. Strides count elements."""

    pointer: Value
    shape: tuple[Value, ...]
    strides: tuple[Value, ...]

    @classmethod
    def of(cls, value: Value) -> "Array":
        """Take an array value apart."""
        if value.kind is not Kind.ARRAY:
            raise RefusalError(f"expected an array, not {describe(value.type)}", "pass an array")
        pointer, *sizes = value.items
        return cls(pointer, tuple(sizes[: len(sizes) // 2]), tuple(sizes[len(sizes) // 2 :]))

    @classmethod
    def dense(cls, pointer: Value, shape: tuple[int, ...]) -> "Array":
        """Describe a contiguous array of constant shape."""
        strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        return cls(pointer, tuple(map(static, shape)), tuple(map(static, strides)))

    @classmethod
    def single(cls, pointer: Value) -> "Array":
        """Describe one element or record as an array of one."""
        return cls.dense(pointer, (1,))

    @property
    def first_record(self) -> Value:
        """The first element of an array of records."""
        return compound(Kind.RECORD, [self.pointer])

    @property
    def value(self) -> Value:
        """The array as a value."""
        return compound(Kind.ARRAY, (self.pointer, *self.shape, *self.strides))

    @property
    def dtype(self) -> DType:
        """The type of the elements."""
        return pointer_type(self.pointer).dtype

    @property
    def is_small(self) -> bool:
        """Whether 32 bits are enough for every offset."""
        sizes = [each.integer for each in self.shape + self.strides]
        return all(each.dtype == INT32 for each in sizes)


@dataclass(frozen=True)
class Place:
    """One element in memory, as a C lvalue."""

    code: str
    pointer: Pointer

    @property
    def address(self) -> Value:
        """A pointer to the element."""
        return Value(self.pointer, c.prefix("&", self.code))


def pointer_type(value: Value) -> Pointer:
    """Return the type of a value that is known to be a pointer."""
    assert isinstance(value.type, Pointer)
    return value.type


def locate(t: Translator, value: Value, index: Value) -> Place | Value:
    """Index an array or a record, and return either an element's place or a view."""
    if value.kind is Kind.RECORD or isinstance(index.constant, str):
        return locate_field(t, value, index)
    array = Array.of(value)
    t.unit.indexed |= pointer_type(array.pointer).origins
    is_small = array.is_small and t.unit.options.narrow_offsets
    offsets, shape, strides = [], [], []
    axes = zip(array.shape, array.strides, strict=True)
    for each in _full_index(index, len(array.shape)):
        if each.constant is None:
            shape.append(static(1))
            strides.append(static(0))
            continue
        extent, stride = next(axes)
        if each.kind is Kind.SLICE:
            position, length, step = _slice(t, each, extent)
            shape.append(length)
            strides.append(_stride(t, stride, step, is_small))
        else:
            position = _position(t, each, extent, is_small)
        offsets.append(_offset(position, stride, is_small))
    terms = [offset for offset in offsets if offset != "0"] or ["0"]
    total = terms[0]
    for term in terms[1:]:
        total = c.infix(total, "+", term)
    if not shape and index.kind is not Kind.SLICE:
        return Place(c.postfix(array.pointer.code, f"[{total}]"), pointer_type(array.pointer))
    moved = replace(array.pointer, code=c.infix(array.pointer.code, "+", total))
    return Array(array.pointer if total == "0" else moved, tuple(shape), tuple(strides)).value


def _full_index(index: Value, dimensions: int) -> list[Value]:
    """List an index's parts, with a slice for each axis that it leaves out."""
    parts = list(index.items) if index.kind is Kind.TUPLE else [index]
    dots = [at for at, part in enumerate(parts) if part.is_static and part.constant is ...]
    used = sum(part.constant is not None for part in parts) - len(dots)
    if used > dimensions or len(dots) > 1:
        raise RefusalError(
            f"too many indices: the array is {dimensions}-dimensional", "give one for each axis"
        )
    at = dots[0] if dots else len(parts)
    return [*parts[:at], *[_WHOLE_AXIS] * (dimensions - used), *parts[at + 1 :]]


def _position(t: Translator, index: Value, extent: Value, is_small: bool) -> Value:
    """Turn an index, which may count from the end, into a position."""
    number = index.integer
    if number.kind == "b":
        raise RefusalError("to NumPy a boolean index is a mask", "convert it with int(...)")
    if index.is_static and extent.is_static:
        if -extent.constant <= index.constant < extent.constant:
            return static(int(index.constant) % extent.constant)
        if not t.unit.guarded:
            raise RefusalError(
                f"index {index.constant} is out of bounds for size {extent.constant}",
                "indices start at 0",
            )
    wraps = t.unit.options.wraparound or index.is_static
    if t.unit.guarded or t.unit.options.boundscheck:
        return checked_position(t, index, extent, wraps)
    if is_small and index.narrow and number.kind == "i":
        index = Value(python_int(-SMALL, SMALL), index.narrow)
    elif is_small and not index.is_static and not number.weak and number.dtype == np.uint32:
        index = convert(index, python_int(0, SMALL))
    if number.low >= 0 or not wraps:
        return index
    if number.high < 0:
        return apply_operator(t, operator.add, extent, as_python_int(index))
    working = scalar(INT32 if is_small else INT64, weak=True)
    operands = (convert(each, working).code for each in (index, extent))
    return Value(working, c.call(f"{t.wrapper(index)}_{c.value_type(working.dtype)}", *operands))


def checked_position(t: Translator, index: Value, extent: Value, wraps: bool = True) -> Value:
    """Turn an index into a position, raising `IndexError` if there is none."""
    message = Compound(Kind.TEXT, (INT, INT), "index {} is out of bounds for size {}")
    site = add_site(t, Compound(Kind.TUPLE, (message,)), IndexError)
    t.unit.can_fail = True
    operands = [convert(each, INT).code for each in (index, extent)]
    flag = c.literal(wraps and index.integer.low < 0, np.dtype(bool))
    position = t.hold(Value(INT, c.call("ml_check_index", *operands, flag, str(site), LOG, FAILED)))
    t.after_failure(is_certain=False)
    return position


def _offset(position: Value, stride: Value, is_small: bool) -> str:
    if position.is_static and stride.is_static:
        return str(int(position.constant) * stride.constant)
    if position.constant == 0 or stride.constant == 0:
        return "0"
    is_int = is_small and (position.is_static or position.integer.dtype.itemsize <= INT32.itemsize)
    code = convert(position, scalar(INT32 if is_int else INT64)).code
    return code if stride.constant == 1 else c.infix(code, "*", index_code(stride))


def _stride(t: Translator, stride: Value, step: Value, is_small: bool) -> Value:
    if step.constant == 1:
        return stride
    product = apply_operator(t, operator.mul, stride, step)
    # A step that leaves the array gives at most one element, whose stride does not matter.
    return (
        product
        if product.is_static or not is_small
        else convert(product, python_int(-SMALL, SMALL))
    )


def _slice(t: Translator, bounds: Value, extent: Value) -> tuple[Value, Value, Value]:
    """Return the first position, the length and the step of a slice of an axis."""
    if bounds == _WHOLE_AXIS:
        return static(0), extent, static(1)
    if extent.is_static and all(each.is_static for each in bounds.items):
        chosen = range(extent.constant)[constant_slice(bounds)]
        return static(chosen[0] if chosen else 0), static(len(chosen)), static(chosen.step)
    start, stop, step = bounds.items
    step = static(1) if step.constant is None else t.hold(as_python_int(step))
    if step.integer.low < 0 <= step.integer.high or step.constant == 0:
        raise RefusalError("the direction of this slice is not known", "use a constant step")
    step = check_step(t, step, "slice")
    backwards, size = step.integer.high < 0, convert(extent, INT).code
    ends = [c.infix(size, "-", "1"), "-1"] if backwards else ["0", size]
    for at, bound in enumerate((start, stop)):
        if bound.constant is not None:
            given = convert(as_python_int(bound), INT).code
            ends[at] = c.call("ml_slice_bound", given, size, str(-backwards))
    first = t.hold(Value(INT, ends[0])).code
    count = Value(INT, c.call("ml_range_length", first, ends[1], convert(step, INT).code))
    bounded = Scalar(extent.integer.dtype, True, 0, extent.integer.high)
    length = t.hold(convert(count, bounded))
    return convert(Value(INT, c.choose(length.code, first, "0")), bounded), length, step


def constant_slice(bounds: Value) -> slice:
    """Return the Python slice of constant bounds."""
    if not all(each.is_static for each in bounds.items) or bounds.items[2].constant == 0:
        raise RefusalError(
            "this slice needs constant bounds and a step other than 0", "slice an array instead"
        )
    return slice(*(n.constant if n.constant is None else n.integer.low for n in bounds.items))


def as_python_int(value: Value) -> Value:
    """Convert an integer of any type to Python's."""
    number = value.integer
    if value.is_static:
        return static(int(value.constant))
    if number.weak and number.kind == "i":
        return value
    return convert(value, python_int(number.low, number.high) if number.fits(INT64) else INT)


def locate_field(t: Translator, value: Value, key: Value) -> Place | Value:
    """Select a field of a record, or of every record of an array."""
    pointer = pointer_type(value.items[0])
    fields, name = c.record_fields(pointer.dtype), key.constant
    if isinstance(name, int) and -len(fields) <= name < len(fields):
        name = list(fields)[name]
    if name not in fields or pointer.dtype in VECTOR_OF_DTYPE:
        raise RefusalError(
            f"there is no field {name!r}" if key.is_static else "the field must be a constant",
            f"the fields are: {', '.join(fields) or 'none'}",
        )
    member, dtype, offset = fields[name]
    record, inner = value.items[0].code, replace(pointer, dtype=dtype.base)
    is_element = record.startswith("&") and c.postfix(record[1:], "") == record[1:]
    code = f"{record[1:]}.{member}" if is_element else c.postfix(record, f"->{member}")
    is_plain = not dtype.shape and (not dtype.names or dtype in VECTOR_OF_DTYPE)
    if value.kind is Kind.RECORD and is_plain:
        return Place(code, inner)
    size = dtype.base.itemsize if value.kind is Kind.ARRAY else c.alignment(dtype)
    if offset % c.alignment(dtype) or pointer.dtype.itemsize % size:
        other_way = "index the array first, or " if value.kind is Kind.ARRAY else ""
        raise RefusalError(
            f"the field {name!r} is not aligned well enough to be viewed",
            f"{other_way}make the dtype with align=True",
        )
    field = Array.dense(Value(inner, code if dtype.shape else c.prefix("&", code)), dtype.shape)
    if value.kind is Kind.RECORD:
        return field.value if dtype.shape else Place(code, inner)
    array, scale = Array.of(value), static(pointer.dtype.itemsize // size)
    strides = tuple(apply_operator(t, operator.mul, each, scale) for each in array.strides)
    return Array(field.pointer, array.shape + field.shape, strides + field.strides).value


def element_type(dtype: DType) -> Scalar | VectorType | None:
    """Return the type of a value loaded from an array of `dtype`; None for a record."""
    if vector := VECTOR_OF_DTYPE.get(dtype):
        return VectorType(vector.element, vector.count)
    return None if dtype.names else scalar(dtype)


def load(found: Place | Value) -> Value:
    """Read an element. A view is its own value."""
    if isinstance(found, Value):
        return found
    dtype = found.pointer.dtype
    type_ = element_type(dtype)
    if type_ is None:
        return compound(Kind.RECORD, [found.address])
    if dtype.kind == "b":
        return Value(type_, c.infix(found.code, "!=", "0"))
    return Value(type_, c.call("ml_half_value", found.code) if dtype == np.float16 else found.code)


def write(t: Translator, pointer: Pointer, statement: str) -> None:
    """Emit a statement that changes memory, unless the work-item has failed."""
    t.unit.effects += 1
    t.unit.written |= pointer.origins
    t.emit(f"if (!*{FAILED}) {statement}" if t.unit.guarded else statement)
