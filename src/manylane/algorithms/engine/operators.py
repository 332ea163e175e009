"""Operators, and the ways to make one from others.

An operator is a callable that has been taken apart as a kernel's argument is, so the numbers and
arrays that it captures are passed at run time.
"""

import operator
import re
import string
from collections.abc import Callable
from types import BuiltinFunctionType
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from manylane.algorithms.engine.dtypes import BOOL, dtype_for, from_variable, to_variable
from manylane.kernels.errors import RefusalError
from manylane.kernels.host.arguments import Bundle, Constant, take_apart
from manylane.kernels.translate import c
from manylane.kernels.translate.calls import call
from manylane.kernels.translate.memory import pointer_type
from manylane.kernels.translate.translator import BUILTINS, Translator
from manylane.kernels.translate.types import DType, Kind, as_scalar, describe, scalar
from manylane.kernels.translate.values import Value, compound, convert, static

Operator: TypeAlias = Bundle | Constant

# NumPy's functions say more about themselves than Python's, and their minimum is associative.
_UFUNCS: dict[object, np.ufunc] = {
    operator.add: np.add,
    operator.mul: np.multiply,
    operator.and_: np.bitwise_and,
    operator.or_: np.bitwise_or,
    operator.xor: np.bitwise_xor,
    min: np.minimum,
    max: np.maximum,
}
LOGICAL = {np.logical_and, np.logical_or, np.logical_xor}
_COMMUTATIVE = {*_UFUNCS.values(), *LOGICAL, np.fmin, np.fmax, np.gcd, np.lcm}
_NOT_ASSOCIATIVE = [
    *(operator.sub, operator.truediv, operator.floordiv, operator.mod, operator.pow),
    *(np.subtract, np.divide, np.floor_divide, np.mod, np.power),
]


class Snippet:
    """An operator in OpenCL C: an expression, or statements with a `return`.

    Its arguments are called `a`, `b`, `c` and so on. Keywords name further numbers or arrays.
    The result has the arguments' common dtype, unless `dtype` gives another.
    """

    def __init__(self, code: str, dtype: DTypeLike | None = None, **captured: Any) -> None:
        if reserved := re.search(r"\bml_\w+", " ".join([code, *captured])):
            raise ValueError(f"names such as '{reserved[0]}' are reserved for generated code")
        self.code, self.captured = code, captured
        self.dtype = None if dtype is None else np.dtype(dtype)

    def captured_parts(self) -> Bundle:
        """Take the further numbers and arrays apart, as if they were an object's attributes."""
        parts = tuple(take_apart(value, name) for name, value in self.captured.items())
        return Bundle(Kind.OBJECT, parts, (Snippet, tuple(self.captured)))


OperatorLike: TypeAlias = Callable[..., Any] | Snippet | str


def as_operator(given: OperatorLike, name: str, dtype: DType | None = None) -> Operator:
    """Take the user's operator apart. `dtype` is what a snippet returns, if the role fixes it."""
    given = Snippet(given) if isinstance(given, str) else given
    if isinstance(given, Snippet):
        result = given.dtype if dtype is None else dtype
        parts = Constant(given.code), Constant(result), given.captured_parts()
        return bound(_run_snippet, Bundle(Kind.TUPLE, parts))
    if isinstance(given, operator.itemgetter):
        names: Any = given.__reduce__()[1]
        getters = [bound(_item, Constant(each)) for each in names]
        return composed(TUPLE, *getters) if getters[1:] else getters[0]
    if not callable(given):
        raise TypeError(
            f"'{name}' must be a function, a callable object or OpenCL C, "
            f"not {type(given).__name__}"
        )
    part: Operator = take_apart(given, name)
    return part


def _item(name: Any, element: Any) -> Any:
    return element[name]


def as_predicate(given: OperatorLike, name: str) -> Operator:
    """Take apart an operator whose result counts only as true or false."""
    return composed(Constant(bool), as_operator(given, name, BOOL))


def as_comparator(given: OperatorLike) -> Operator:
    """Take apart the user's `less`."""
    return composed(Constant(_verdict), as_operator(given, "less", BOOL))


def as_combiner(given: OperatorLike | None) -> Operator:
    """Take apart the operator of a reduction or scan, which by default is addition."""
    if any(given is each for each in _NOT_ASSOCIATIVE):
        raise ValueError(f"'op' must be associative, which {given} is not")
    if given is None or isinstance(given, BuiltinFunctionType):
        given = _UFUNCS.get(given, given) or np.add
    return as_operator(given, "op")


def commutative_ufunc(combine: Operator) -> np.ufunc | None:
    """Return the NumPy function that an operator is, if it is known to be commutative."""
    ufunc = combine.value if isinstance(combine, Constant) else None
    return ufunc if isinstance(ufunc, np.ufunc) and ufunc in _COMMUTATIVE else None


def bound(function: Callable[..., Any], *parts: Any) -> Operator:
    """Return one of our own functions with its first arguments fixed."""
    result: Operator = Constant(function)
    for part in parts:
        result = Bundle(Kind.METHOD, (part, result))
    return result


def composed(outer: Operator, *inner: Operator) -> Operator:
    """Return `lambda *arguments: outer(*(each(*arguments) for each in inner))`."""
    return bound(_compose, Bundle(Kind.TUPLE, (outer, *inner)))


def always(part: Any) -> Operator:
    """Return an operator that ignores its arguments."""
    return bound(_first, part)


def rule(function: Callable[..., Value]) -> Any:
    """Make a translator's rule callable in kernels, where it runs during translation."""
    BUILTINS[function] = function
    return function


# These are rules, not Python helpers, so that errors are still blamed on the user's own line.
@rule
def _compose(t: Translator, functions: Value, *arguments: Value) -> Value:
    outer, *inner = functions.items
    return call(t, outer, [t.hold(call(t, each, list(arguments), {})) for each in inner], {})


@rule
def _first(_: Translator, value: Value, *_ignored: Value) -> Value:
    return value


@rule
def _gather(_: Translator, *values: Value) -> Value:
    return compound(Kind.TUPLE, values)


@rule
def _verdict(t: Translator, result: Value) -> Value:
    number = as_scalar(result.type)
    if not number or not number.is_integral or number.low < 0:
        found = "a number that may be negative" if number else describe(result.type)
        raise RefusalError(
            f"'less' must be true or false, not {found}",
            "return a comparison, such as `a < b`, rather than a three-way result",
        )
    return call(t, static(bool), [result], {})


IDENTITY, TUPLE = Constant(_first), Constant(_gather)


@rule
def _run_snippet(t: Translator, snippet: Value, *arguments: Value) -> Value:
    code, dtype, captured = snippet.items[0].constant, snippet.items[1].constant, snippet.items[2]
    values = dict(zip(string.ascii_lowercase, arguments, strict=False))
    values |= dict(zip(captured.detail[1], captured.items, strict=True))
    if dtype is None:
        dtypes = [dtype_for(each.type) for each in arguments]
        dtype = next((each for each in dtypes if each.names), None) or np.result_type(*dtypes)
    passed = {name: _for_snippet(t, value) for name, value in values.items()}
    parameters = ", ".join(c.declare(type_text, name) for name, (type_text, _) in passed.items())
    result_text = c.memory_type(dtype) if dtype.names else c.value_type(dtype)
    body = code if re.search(r"\breturn\b", code) else f"return (\n{code}\n);"
    text = f'{result_text} \0({parameters})\n{{\n#line 1 "snippet"\n{body}\n}}'
    invocation = c.call(t.unit.define("snippet", text), *(each for _, each in passed.values()))
    if not dtype.names:
        computed = np.float32 if dtype == np.float16 else dtype
        return convert(Value(scalar(computed), invocation), scalar(dtype))
    result = t.declare(result_text, "element")
    t.emit(f"{result} = {invocation};")
    return from_variable(t, result, dtype)


def _for_snippet(t: Translator, value: Value) -> tuple[str, str]:
    """Return the C type and the code with which a snippet receives a value."""
    if value.kind is Kind.ARRAY:
        if len(value.items) != 3 or value.items[-1].constant != 1:
            raise ValueError("a snippet's arrays must be contiguous and one-dimensional")
        return f"const {c.type_name(pointer_type(value.items[0]))}", value.items[0].code
    dtype = dtype_for(value.type)
    if dtype.names:
        return c.memory_type(dtype), to_variable(t, value, dtype)
    return c.value_type(dtype), convert(value, scalar(dtype)).code
