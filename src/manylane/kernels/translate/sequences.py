"""Everything that has a length and elements: tuples, arrays, ranges, vectors, records and zips."""

import ast
import functools
import operator
from dataclasses import replace

from manylane.kernels.errors import RefusalError
from manylane.kernels.translate import c
from manylane.kernels.translate.memory import (
    Array,
    checked_position,
    constant_slice,
    load,
    locate,
    pointer_type,
)
from manylane.kernels.translate.operations import apply_operator, components
from manylane.kernels.translate.source import assigned_names
from manylane.kernels.translate.translator import Translator
from manylane.kernels.translate.types import (
    INT,
    INT64,
    Kind,
    Scalar,
    VectorType,
    describe,
    join,
    limits,
    python_int,
)
from manylane.kernels.translate.values import Value, compound, convert, index_code, static

# Longer sequences than this are worth a loop, not a copy of the code for each element.
_UNROLL_LIMIT = 1024
_CHAIN_LIMIT = 4


def length(t: Translator, value: Value) -> Value:
    """Return what `len` would."""
    if isinstance(value.type, VectorType):
        return static(value.type.count)
    if isinstance(value.constant, str | dict):
        return t.unit.capture((id(value.constant), len), value.constant.__len__, "length")
    match value.kind:
        case Kind.TUPLE:
            return static(len(value.items))
        case Kind.RECORD:
            return static(len(c.record_fields(pointer_type(value.items[0]).dtype)))
        case Kind.ARRAY if shape := Array.of(value).shape:
            return shape[0]
        case Kind.RANGE:
            return _range_length(t, *value.items)
        case Kind.ZIP if value.items:
            return functools.reduce(_shorter, (length(t, item) for item in value.items))
    raise RefusalError(
        f"{describe(value.type)} is not a sequence", "use a range, an array, a tuple or a vector"
    )


def _shorter(first: Value, second: Value) -> Value:
    if first.is_static and second.is_static:
        return static(min(first.constant, second.constant))
    code = c.call("min", convert(first, INT).code, convert(second, INT).code)
    return convert(Value(INT, code), python_int(0, min(first.integer.high, second.integer.high)))


def _range_length(t: Translator, start: Value, stop: Value, step: Value) -> Value:
    if start.is_static and stop.is_static and step.is_static:
        return static(len(range(start.constant, stop.constant, step.constant)))
    distance, most = _distance(start, stop), limits(INT64)[1]
    helper = "ml_range_length" if distance <= most else "ml_long_range_length"
    code = c.call(helper, *(convert(each, INT).code for each in (start, stop, step)))
    return convert(Value(INT, code), python_int(0, min(distance, most)))


def _distance(start: Value, stop: Value) -> int:
    """Return how far apart the ends of a range may be."""
    first, last = start.integer, stop.integer
    return max(last.high - first.low, first.high - last.low, 0)


def element(t: Translator, sequence: Value, index: Value) -> Value:
    """Return what subscripting would."""
    if sequence.kind in (Kind.ARRAY, Kind.RECORD):
        return load(locate(t, sequence, index))
    if sequence.kind is Kind.ZIP:
        return compound(Kind.TUPLE, [element(t, item, index) for item in sequence.items])
    if sequence.kind is Kind.RANGE:
        return _range_element(t, sequence, index)
    items = unpack(t, sequence)
    if index.kind is Kind.SLICE:
        return compound(Kind.TUPLE, items[constant_slice(index)])
    number = index.integer
    if number.low >= len(items) or number.high < -len(items) or not items:
        raise RefusalError(
            f"the index is out of range for a {describe(sequence.type)}", "indices start at 0"
        )
    return items[number.low] if index.is_static else _select(t, items, index)


def _range_element(t: Translator, sequence: Value, index: Value) -> Value:
    if index.integer.low < 0:
        raise RefusalError("a range's index must not be negative", "compute from the start")
    start, _, step = sequence.items
    offset = index if step.constant == 1 else apply_operator(t, operator.mul, index, step)
    return offset if start.constant == 0 else apply_operator(t, operator.add, start, offset)


def _select(t: Translator, items: list[Value], index: Value) -> Value:
    """Index a tuple with a number that is known only at run time."""
    type_ = functools.reduce(join, (item.type for item in items))
    if t.unit.guarded:
        index = checked_position(t, index, static(len(items)))
    elif index.integer.low < 0:
        index = Value(INT, c.call("ml_wrap_long", convert(index, INT).code, str(len(items))))
    position = index_code(t.hold(index))
    result = t.fresh(type_)
    columns = zip(*(convert(item, type_).leaves() for item in items), strict=True)
    is_constant = not any(list(item.leaves()) for item in items)
    for target, column in zip(result.leaves(), columns, strict=True):
        codes = [each.code for each in column]
        if is_constant and len(items) > _CHAIN_LIMIT and isinstance(target.type, Scalar):
            code = f"{_table(t, c.type_name(target.type), codes)}[{position}]"
        else:
            code = codes[-1]
            for at in reversed(range(len(codes) - 1)):
                code = c.choose(c.infix(position, "==", str(at)), codes[at], code)
        t.copy([(target, replace(target, code=code))])
    return result


def _table(t: Translator, type_text: str, codes: list[str]) -> str:
    return t.unit.define("table", f"__constant {type_text} \0[] = {{{', '.join(codes)}}};")


def unpack(t: Translator, value: Value) -> list[Value]:
    """List the elements of a sequence whose length is a constant."""
    if value.kind is Kind.TUPLE:
        return list(value.items)
    if isinstance(value.type, VectorType):
        return components(t, value)
    value = t.hold(value)
    count = length(t, value)
    if not count.is_static or count.constant > _UNROLL_LIMIT or value.is_static:
        raise RefusalError(
            f"the length of this {describe(value.type)} is not a small constant",
            "use a for loop, or index the elements one by one",
        )
    return unpack_exactly(t, value, count.constant)


def unpack_exactly(t: Translator, value: Value, count: int) -> list[Value]:
    """List the elements of a sequence that should have `count` of them, as `x, y = row` does."""
    size = length(t, value)
    if size.is_static and size.constant != count:
        raise RefusalError(f"expected {count} values, not {size.constant}", "make the counts agree")
    if value.kind is Kind.TUPLE or isinstance(value.type, VectorType):
        return unpack(t, value)
    value = t.hold(value)
    return [element(t, value, static(position)) for position in range(count)]


def spread(t: Translator, nodes: list[ast.expr], *more: ast.expr) -> list[Value]:
    """Evaluate the elements of a tuple or a call, expanding `*sequence`; then `more`."""

    def elements(node: ast.expr) -> Value:
        if not isinstance(node, ast.Starred):
            return compound(Kind.TUPLE, [t.evaluate(node)])
        with t.at(node):
            return compound(Kind.TUPLE, unpack(t, t.evaluate(node.value)))

    steps = [functools.partial(elements, node) for node in (*nodes, *more)]
    return [n for part in t.in_order(steps, assigned_names([*nodes, *more])) for n in part.items]
