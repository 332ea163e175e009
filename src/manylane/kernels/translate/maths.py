"""The `math` module, whose functions compute in double precision and return Python's numbers."""

import functools
import math
import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from manylane.kernels.errors import RefusalError
from manylane.kernels.language import geometry
from manylane.kernels.translate import c, substitutes
from manylane.kernels.translate.calls import call
from manylane.kernels.translate.conversions import to_float, to_int
from manylane.kernels.translate.formulas import MATH_FORMULAS, spell
from manylane.kernels.translate.operations import apply_operator, apply_ufunc, fold
from manylane.kernels.translate.translator import BUILTINS, METHODS, Translator, builtin
from manylane.kernels.translate.types import FLOAT, Kind, Scalar, scalar
from manylane.kernels.translate.values import Value, compound, convert, static, truth

_SINGLE = scalar(np.float32)


def _real_function(function: Callable[..., Any], t: Translator, *operands: Value) -> Value:
    formula = MATH_FORMULAS[function]
    if len(operands) != formula.count("{"):
        raise RefusalError(
            f"wrong number of arguments for math.{function.__name__}", "check the arguments"
        )
    if all(each.is_static for each in operands) and (folded := fold(t, function, operands)):
        return folded
    result = spell(t, formula, [convert(each, FLOAT) for each in operands], FLOAT)
    is_single = all(
        each.number.dtype == np.float32 or _is_exactly_single(each) for each in operands
    )
    if not is_single or function is math.nextafter:
        return result
    single = spell(t, formula, [convert(each, _SINGLE) for each in operands], _SINGLE)
    return replace(result, narrow=single.code)


def _is_exactly_single(value: Value) -> bool:
    with np.errstate(all="ignore"):
        return value.is_static and float(np.float32(value.constant)) == value.constant


BUILTINS.update({each: functools.partial(_real_function, each) for each in MATH_FORMULAS})


@builtin(math.log)
def _log(t: Translator, x: Value, base: Value | None = None, /) -> Value:
    logarithms = [_real_function(math.log, t, each) for each in (x, base) if each]
    return apply_operator(t, operator.truediv, *logarithms) if base else logarithms[0]


@builtin(math.hypot)
def _hypot(t: Translator, *coordinates: Value) -> Value:
    padded = [*coordinates, static(0.0), static(0.0)][: max(len(coordinates), 2)]
    return functools.reduce(functools.partial(_real_function, math.hypot, t), padded)


def _rounding(ufunc: np.ufunc) -> Callable[..., Value]:
    return lambda t, x, /: to_int(t, x if x.number.is_integral else apply_ufunc(t, ufunc, x))


def _predicate(ufunc: np.ufunc) -> Callable[..., Value]:
    return lambda t, x, /: truth(apply_ufunc(t, ufunc, x))


for _name in ("floor", "ceil", "trunc"):
    BUILTINS[getattr(math, _name)] = _rounding(getattr(np, _name))
for _name in ("isnan", "isinf", "isfinite"):
    BUILTINS[getattr(math, _name)] = _predicate(getattr(np, _name))


@builtin(np.frexp)
def _numpy_frexp(t: Translator, x: Value, /) -> Value:
    type_ = scalar(np.result_type(x.number.dtype if not x.number.weak else float, np.float16))
    exponent = t.fresh(scalar(np.int32), "exponent")
    fraction = Value(type_, c.call("frexp", convert(x, type_).code, f"&{exponent.code}"))
    return compound(Kind.TUPLE, [t.hold(fraction), exponent])


@builtin(math.frexp)
def _frexp(t: Translator, x: Value, /) -> Value:
    fraction, exponent = _numpy_frexp(t, to_float(t, x)).items
    return compound(Kind.TUPLE, [to_float(t, fraction), to_int(t, exponent)])


@builtin(geometry.rsqrt)
def _rsqrt(t: Translator, x: Value) -> Value:
    if isinstance(x.type, Scalar) and x.type.kind == "f":
        return spell(t, "rsqrt({0})", [x], scalar(x.type.dtype))
    return apply_operator(t, operator.truediv, static(1), apply_ufunc(t, np.sqrt, x))


def _substituted(
    substitute: Callable[..., Any], t: Translator, /, *values: Value, **named: Value
) -> Value:
    return call(t, static(substitute), list(values), named)


for _function, _substitute in substitutes.SUBSTITUTES.items():
    BUILTINS[_function] = functools.partial(_substituted, _substitute)
for _name in ("conjugate", "is_integer", "bit_count", "bit_length"):
    METHODS[np.number, _name] = getattr(substitutes, _name)
METHODS.update({(Kind.ARRAY, name): each for name, each in substitutes.ARRAY_METHODS.items()})
METHODS[np.number, "conj"] = substitutes.conjugate
