"""Assignment to variables, elements, fields and slices."""

import ast
import functools
import math
from dataclasses import replace

import numpy as np

from manylane.kernels.errors import RefusalError
from manylane.kernels.translate import c
from manylane.kernels.translate.memory import (
    Array,
    Place,
    element_type,
    load,
    locate,
    pointer_type,
    write,
)
from manylane.kernels.translate.operations import OPERATORS, apply_operator
from manylane.kernels.translate.sequences import spread, unpack, unpack_exactly
from manylane.kernels.translate.source import assigned_names
from manylane.kernels.translate.translator import Translator, translates
from manylane.kernels.translate.types import (
    INT32,
    DType,
    Kind,
    Pointer,
    Scalar,
    VectorType,
    as_scalar,
    describe,
    scalar,
)
from manylane.kernels.translate.values import Value, compound, convert, index_code, static, vector
from manylane.kernels.translate.writer import is_empty


@translates(ast.Assign, ast.AnnAssign)
def _assignment(t: Translator, node: ast.Assign | ast.AnnAssign) -> None:
    if node.value is None:
        return
    targets = node.targets if isinstance(node, ast.Assign) else [node.target]
    t.target = getattr(targets[0], "id", "scratch")
    if isinstance(targets[0], ast.Tuple) and isinstance(node.value, ast.Tuple):
        pairs = zip(node.value.elts, targets[0].elts, strict=False)
        t.unpacked |= {part: name.id for part, name in pairs if isinstance(name, ast.Name)}
    if isinstance(node.value, ast.List) and not isinstance(targets[0], ast.Name):
        value = compound(Kind.TUPLE, spread(t, node.value.elts))
    else:
        value = t.evaluate(node.value)
    if len(targets) > 1:
        value = t.hold(value, assigned_names(targets))
    for target in targets:
        bind(t, target, value)


@translates(ast.NamedExpr)
def _walrus(t: Translator, node: ast.NamedExpr) -> Value:
    bind(t, node.target, t.evaluate(node.value))
    return t.look_up(node.target.id)


@translates(ast.AugAssign)
def _update(t: Translator, node: ast.AugAssign) -> None:
    function = OPERATORS[type(node.op)][0]
    if isinstance(node.target, ast.Name):
        current = ast.copy_location(ast.Name(node.target.id, ast.Load()), node.target)
        old, operand = t.evaluate_all([current, node.value])
        if old.kind is Kind.ARRAY:  # Only host code has arithmetic on whole arrays.
            store(t, old, apply_operator(t, function, old, operand))
        else:
            bind(t, node.target, apply_operator(t, function, old, operand))
        return
    with t.at(node.target):
        base, index = _operands(t, node.target)
    with t.inside([]) as effects:
        operand = t.evaluate(node.value)
    # Python finds the element and reads it before it computes the operand.
    keep = functools.partial(t.hold, changing=assigned_names([node.value]))
    if not is_empty(effects):
        base, index = keep(base), keep(index)
    with t.at(node.target):
        place = locate(t, base, index)
    if isinstance(place, Value) and np.ufunc not in t.builtins:
        raise RefusalError("kernels update one element at a time", "loop over the elements")
    previous = load(place) if is_empty(effects) else keep(load(place))
    t.emit(effects)
    store(t, place, apply_operator(t, function, previous, operand))


@translates(ast.Delete)
def _delete(t: Translator, node: ast.Delete) -> None:
    for target in node.targets:
        if not isinstance(target, ast.Name):
            raise RefusalError("kernels can delete only variables", "arrays have a fixed size")
        t.look_up(target.id)
        del t.scope.variables[target.id]


def bind(t: Translator, target: ast.expr, value: Value) -> None:
    """Assign a value to a variable, an element, a field or a tuple of them."""
    pairs = match_targets(t, target, value)
    if all(isinstance(node, ast.Name) for node, _ in pairs):
        t.assign({getattr(node, "id", ""): without_captures(t, each) for node, each in pairs})
        return
    if len(pairs) > 1:
        pairs = [(node, t.hold(each, assigned_names([target]))) for node, each in pairs]
    for node, each in pairs:
        if isinstance(node, ast.Name):
            bind(t, node, each)
            continue
        with t.at(node):
            with t.inside([]) as effects:
                place = place_of(t, node)
            source = each if is_empty(effects) else t.hold(each, assigned_names([node]))
            t.emit(effects)
            store(t, place, source)


def without_captures(t: Translator, value: Value) -> Value:
    """Drop the variables that a function defined here captures: it reads them when it is used."""
    if value.kind is not Kind.FUNCTION or value.detail[0].parent is not t:
        return value
    definition, names = value.detail
    pairs = zip(names, value.items, strict=True)
    defaults = {name: item for name, item in pairs if name in definition.source.local_names}
    return compound(Kind.FUNCTION, defaults.values(), (definition, tuple(defaults)))


def match_targets(t: Translator, target: ast.expr, value: Value) -> list[tuple[ast.expr, Value]]:
    """Pair each single target of an unpacking with its part of the value."""
    if not isinstance(target, ast.Tuple | ast.List):
        return [(target, value)]
    nodes = [node.value if isinstance(node, ast.Starred) else node for node in target.elts]
    stars = [at for at, node in enumerate(target.elts) if isinstance(node, ast.Starred)]
    with t.at(target):
        if stars:
            values, at = unpack(t, value), stars[0]
            end = max(len(values) - (len(nodes) - at - 1), at)
            rest = compound(Kind.TUPLE, values[at:end])
            value = compound(Kind.TUPLE, [*values[:at], rest, *values[end:]])
        values = unpack_exactly(t, value, len(nodes))
    return [pair for each in zip(nodes, values, strict=True) for pair in match_targets(t, *each)]


def place_of(t: Translator, node: ast.expr) -> Place | Value:
    """Find the element, field or view that an expression names."""
    return locate(t, *_operands(t, node))


def _operands(t: Translator, node: ast.expr) -> tuple[Value, Value]:
    """Evaluate the container and the index of an element or a field."""
    if isinstance(node, ast.Attribute):
        base, index = t.evaluate(node.value), static(node.attr)
    else:
        assert isinstance(node, ast.Subscript)
        base, index = t.evaluate_all([node.value, node.slice])
    if base.kind not in (Kind.ARRAY, Kind.RECORD):
        hint = (
            "make a new one" if base.kind or isinstance(base.type, VectorType) else "use an array"
        )
        raise RefusalError(f"a kernel cannot change part of a {describe(base.type)}", hint)
    return base, index


def store(t: Translator, place: Place | Value, value: Value) -> None:
    """Write a value to an element, or to every element of a view, converting as NumPy does."""
    if isinstance(place, Value):
        _fill(t, place, value)
        return
    dtype = place.pointer.dtype
    type_ = element_type(dtype)
    if type_ is None:
        _store_record(t, place, value)
        return
    if isinstance(type_, VectorType) and value.type != type_ and not as_scalar(value.type):
        value = vector(unpack_exactly(t, value, type_.count), type_.dtype)
    code = convert(value, type_).code
    if isinstance(type_, Scalar) and dtype == np.float16:
        code = c.call("ml_half_bits_float", code)
    write(t, place.pointer, f"{place.code} = {code};")


def _store_record(t: Translator, place: Place, value: Value) -> None:
    dtype = place.pointer.dtype
    if value.kind is Kind.RECORD and pointer_type(value.items[0]).dtype == dtype:
        if place.pointer.space == "global" and c.has_gaps(dtype):
            target, original = (t.hold(each).code for each in (place.address, value.items[0]))
            _copy_fields(t, place.pointer, f"(*{target})", f"(*{original})", dtype)
            return
        source = value.items[0].code
        source = source[1:] if source.startswith("&") else c.prefix("*", source)
        write(t, place.pointer, f"{place.code} = {source};")
        return
    count, record = len(dtype.names or ()), t.hold(load(place))
    parts = unpack_exactly(t, value, count) if value.kind else [value] * count
    for position, part in enumerate([t.hold(part) for part in parts]):
        store(t, locate(t, record, static(position)), part)


def _copy_fields(t: Translator, pointer: Pointer, target: str, source: str, dtype: DType) -> None:
    if dtype.shape:
        counter = t.fresh(scalar(INT32), "position").code
        t.emit(f"for ({counter} = 0; {counter} < {math.prod(dtype.shape)}; {counter}++) {{")
        _copy_fields(t, pointer, f"{target}[{counter}]", f"{source}[{counter}]", dtype.base)
        t.emit("}")
    elif c.has_gaps(dtype):
        for member, kind, _ in c.record_fields(dtype).values():
            _copy_fields(t, pointer, f"{target}.{member}", f"{source}.{member}", kind)
    else:
        write(t, pointer, f"{target} = {source};")


def _fill(t: Translator, view: Value, value: Value) -> None:
    view, value = t.hold(view), t.hold(value)
    array = Array.of(view)
    is_one_element = bool(array.dtype.names)
    if value.kind is Kind.ARRAY and (copy := t.builtins.get(np.copyto)):
        copy(t, view, value)
        return
    if value.kind is Kind.ARRAY:
        raise RefusalError("kernels copy arrays one element at a time", "loop over the elements")
    if (value.kind is Kind.TUPLE or isinstance(value.type, VectorType)) and not is_one_element:
        parts = unpack(t, value)
        if len(array.shape) != 1:
            raise RefusalError("a sequence can fill only one row", "index the other axes")
        unpack_exactly(t, view, len(parts))
        for position, part in enumerate(parts):
            store(t, locate(t, view, static(position)), part)
        return
    extent = array.shape[0]
    counter = t.fresh(replace(extent.integer, low=0), "position")
    t.emit(f"for ({counter.code} = 0; {counter.code} < {index_code(extent)}; {counter.code}++) {{")
    store(t, locate(t, view, counter), value)
    t.emit("}")
