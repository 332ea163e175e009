"""Python's operators and NumPy's element-wise functions, with NumPy 2's promotion."""

import ast
import enum
import functools
import numbers
import operator
from collections.abc import Callable
from types import FunctionType, NoneType
from typing import Any

import numpy as np

from manylane.kernels.errors import RefusalError
from manylane.kernels.language.vectors import C_NAMES, COMPONENTS
from manylane.kernels.translate import c
from manylane.kernels.translate.comparisons import SYMBOLS, compare
from manylane.kernels.translate.formulas import FORMULAS, SAME_ON_INTEGERS, spell
from manylane.kernels.translate.integers import integer_operation
from manylane.kernels.translate.ranges import RANGES
from manylane.kernels.translate.translator import Translator
from manylane.kernels.translate.types import (
    BOOL,
    DType,
    Kind,
    Scalar,
    VectorType,
    as_scalar,
    describe,
    scalar,
)
from manylane.kernels.translate.values import Value, compound, convert, static, truth, vector

OPERATORS: dict[type[ast.AST], tuple[Callable[..., Any], np.ufunc]] = {
    ast.Add: (operator.add, np.add),
    ast.Sub: (operator.sub, np.subtract),
    ast.Mult: (operator.mul, np.multiply),
    ast.Div: (operator.truediv, np.true_divide),
    ast.FloorDiv: (operator.floordiv, np.floor_divide),
    ast.Mod: (operator.mod, np.remainder),
    ast.Pow: (operator.pow, np.power),
    ast.LShift: (operator.lshift, np.left_shift),
    ast.RShift: (operator.rshift, np.right_shift),
    ast.BitAnd: (operator.and_, np.bitwise_and),
    ast.BitOr: (operator.or_, np.bitwise_or),
    ast.BitXor: (operator.xor, np.bitwise_xor),
    ast.MatMult: (operator.matmul, np.matmul),
    ast.USub: (operator.neg, np.negative),
    ast.UAdd: (operator.pos, np.positive),
    ast.Invert: (operator.invert, np.invert),
    ast.Eq: (operator.eq, np.equal),
    ast.NotEq: (operator.ne, np.not_equal),
    ast.Lt: (operator.lt, np.less),
    ast.LtE: (operator.le, np.less_equal),
    ast.Gt: (operator.gt, np.greater),
    ast.GtE: (operator.ge, np.greater_equal),
}
UFUNC_OF = dict(OPERATORS.values()) | {abs: np.absolute, operator.abs: np.absolute}

_MOST_FOLDED_BITS = 2**12
_UNCHANGING = (numbers.Number, np.generic, np.dtype, str, enum.Enum, type, NoneType, FunctionType)
_PYTHON_CLASSES = {"b": int, "i": int, "f": float, "c": complex}
_NATIVE_ON_VECTORS = (np.add, np.subtract, np.multiply, np.true_divide, np.negative)
_LOGICAL = (np.bitwise_and, np.bitwise_or, np.bitwise_xor)
_ALIASES: dict[np.ufunc, np.ufunc] = {np.fmin: np.minimum, np.fmax: np.maximum}


def apply_operator(t: Translator, function: Callable[..., Any], *operands: Value) -> Value:
    """Apply one of Python's operators, given as in the `operator` module."""
    if all(each.is_static for each in operands) and (folded := fold(t, function, operands)):
        return folded
    ufunc = UFUNC_OF[function]
    if any(each.kind is Kind.TUPLE for each in operands):
        return _tuple_operator(t, ufunc, *operands)
    return _apply(t, ufunc, list(operands), is_operator=True)


def apply_ufunc(t: Translator, ufunc: np.ufunc, *operands: Value) -> Value:
    """Apply one of NumPy's functions, whose result is never one of Python's own types."""
    if len(operands) != ufunc.nin:
        raise RefusalError(
            f"np.{ufunc.__name__} takes {ufunc.nin} operands in a kernel", "assign its result"
        )
    if all(each.is_static for each in operands) and (folded := fold(t, ufunc, operands)):
        return folded
    return _apply(t, ufunc, list(operands), is_operator=False)


def fold(t: Translator, function: Callable[..., Any], operands: tuple[Value, ...]) -> Value | None:
    """Let Python compute with constants. What fails is left for run time, which may not come."""
    constants = [each.constant for each in operands]
    match constants:
        case [int(base), int(count)] if function in (operator.pow, operator.lshift):
            growth = abs(base).bit_length() - 1 if function is operator.pow else 1
            if count > 0 and growth * count > _MOST_FOLDED_BITS:
                return None
    try:
        with np.errstate(all="ignore"):
            result = static(function(*constants))
    except (ArithmeticError, TypeError, ValueError):
        return None
    if as_scalar(result.type) and not all(isinstance(each, _UNCHANGING) for each in constants):
        # An object's own `__float__` or `__eq__` may answer differently at a later launch.
        key = (function, *(each.type for each in operands))
        t.unit.capture(key, functools.partial(function, *constants), "result")
    return result


def watched_truth(t: Translator, value: Value) -> Value:
    """Return what `bool` would, of a value that may be a captured object."""
    return (value.is_static and fold(t, bool, (value,))) or truth(value)


def components(t: Translator, value: Value) -> list[Value]:
    """Split a vector into numbers."""
    assert isinstance(value.type, VectorType)
    code, element = t.hold(value).code, scalar(value.type.dtype)
    return [Value(element, f"{code}.{letter}") for letter in COMPONENTS[: value.type.count]]


def _apply(t: Translator, ufunc: np.ufunc, operands: list[Value], is_operator: bool) -> Value:
    if any(isinstance(each.type, VectorType) for each in operands):
        return _apply_to_vectors(t, ufunc, operands, is_operator)
    if any(each.kind is Kind.ARRAY for each in operands) and (rule := t.builtins.get(np.ufunc)):
        return rule(t, ufunc, operands)
    types = [each.number for each in operands]
    weak = is_operator and all(each.weak for each in types)
    if ufunc in SYMBOLS and all(each.is_integral for each in types):
        return compare(t, ufunc, operands, None, weak)
    if weak and ufunc is np.power and types[1].is_integral and types[1].high < 0:
        types[1] = scalar(float, weak=True)
    if weak and ufunc in _LOGICAL and all(each.kind == "b" for each in types):
        types = [scalar(bool)] * 2
    *inputs, output = _resolve(ufunc, types, weak)
    if ufunc in SYMBOLS:
        return compare(t, ufunc, operands, inputs[0], weak)
    if output.kind in "iu" and ufunc is np.square:
        ufunc, operands = np.power, [*operands, static(2)]
    if output.kind in "iu" and _ALIASES.get(ufunc, ufunc) in RANGES:
        return integer_operation(t, _ALIASES.get(ufunc, ufunc), operands, None if weak else output)
    result = BOOL if weak and output.kind == "b" else scalar(output, weak)
    if output.kind in "biu" and ufunc in SAME_ON_INTEGERS:
        return convert(operands[0], result)
    formula = FORMULAS.get(ufunc, {}).get(inputs[0].kind.replace("u", "i"))
    # Halves are computed as floats, whose neighbours are not theirs.
    if formula is None or (ufunc is np.nextafter and output == np.float16):
        raise RefusalError(
            f"kernels do not have np.{ufunc.__name__} for {inputs[0]}",
            "write it with other functions, in an @ml.function",
        )
    if ufunc is np.power:
        formula = _power_formula(operands[1], output) or formula
    converted = [convert(*pair) for pair in zip(operands, map(scalar, inputs), strict=True)]
    return spell(t, formula, converted, result)


def _resolve(ufunc: np.ufunc, types: list[Scalar], weak: bool) -> tuple[DType, ...]:
    """Ask NumPy which types it would compute in."""
    given: list[Any] = [
        _PYTHON_CLASSES[each.kind] if each.weak and (weak or each.kind != "b") else each.dtype
        for each in types
    ]
    if all(isinstance(each, type) for each in given):
        given = [np.dtype(each) for each in given]
    if ufunc.signature or ufunc.nout != 1:
        raise RefusalError(f"kernels do not have np.{ufunc.__name__}", "write it as a loop")
    try:
        return ufunc.resolve_dtypes((*given, None))
    except TypeError:
        raise RefusalError(
            f"{ufunc.__name__} is not defined for {' and '.join(map(describe, types))}",
            "convert the operands first, for example with int(...)",
        ) from None


def _power_formula(exponent: Value, dtype: DType) -> str | None:
    """Find a cheaper way to raise a float to a constant, or a complex number to an integer."""
    if dtype.kind == "c":
        is_small = exponent.number.is_integral and exponent.number.fits(np.dtype(np.int32))
        return "ml_complex_pown_{T}({0}, (int){1}.x)" if is_small else None
    products = {2: "{0} * {0}", 3: "{0} * {0} * {0}", 4: "({0} * {0}) * ({0} * {0})"}
    return (products | {1: "{0}", -1: "1 / {0}", 0.5: "sqrt({0})"}).get(exponent.constant)


def _apply_to_vectors(
    t: Translator, ufunc: np.ufunc, operands: list[Value], is_operator: bool
) -> Value:
    vectors = [each.type for each in operands if isinstance(each.type, VectorType)]
    count = vectors[0].count
    if any(each.count != count for each in vectors):
        raise RefusalError("the vectors differ in length", "select components, as in v.xyz")
    types = [scalar(n.type.dtype) if isinstance(n.type, VectorType) else n.number for n in operands]
    output = _resolve(ufunc, types, weak=False)[-1]
    if output not in C_NAMES:
        raise RefusalError(f"there are no vectors of {output}", "work on one component at a time")
    if output.kind == "f" and ufunc in _NATIVE_ON_VECTORS:
        result = VectorType(output, count)
        converted = [
            convert(each, result if isinstance(each.type, VectorType) else scalar(output))
            for each in operands
        ]
        return Value(result, spell(t, FORMULAS[ufunc]["f"], converted, scalar(output)).code)
    columns = [
        components(t, each) if isinstance(each.type, VectorType) else [t.hold(each)] * count
        for each in operands
    ]
    rows = zip(*columns, strict=True)
    return vector([_apply(t, ufunc, list(row), is_operator) for row in rows], output)


def _tuple_operator(t: Translator, ufunc: np.ufunc, *operands: Value) -> Value:
    left, right = operands[0], operands[-1]
    if len(operands) == 2 and left.kind is right.kind:
        if ufunc is np.add:
            return compound(Kind.TUPLE, left.items + right.items)
        if ufunc in SYMBOLS:
            return _compare_tuples(t, ufunc, left.items, right.items)
    sequence, count = (left, right) if left.kind else (right, left)
    if ufunc is np.multiply and isinstance(count.constant, int):
        return compound(Kind.TUPLE, t.hold(sequence).items * count.constant)
    raise RefusalError(
        f"{ufunc.__name__} is not defined for {' and '.join(describe(n.type) for n in operands)}",
        "for arithmetic on each element use a vector, such as ml.float3",
    )


def _compare_tuples(
    t: Translator, ufunc: np.ufunc, left: tuple[Value, ...], right: tuple[Value, ...]
) -> Value:
    """Compare as Python does: the first pair that differs decides, and else the lengths."""
    if not left or not right:
        return static(bool(ufunc(len(left), len(right))))
    function = next(function for function, each in UFUNC_OF.items() if each is ufunc)
    pair = t.hold(left[0]), t.hold(right[0])
    same, decision = apply_operator(t, operator.eq, *pair), apply_operator(t, function, *pair)
    rest = _compare_tuples(t, ufunc, left[1:], right[1:])
    if same.is_static:
        return rest if same.constant else decision
    return Value(BOOL, c.choose(*(convert(each, BOOL).code for each in (same, rest, decision))))
