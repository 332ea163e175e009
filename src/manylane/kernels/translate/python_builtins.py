"""Python's built-in functions."""

import functools
import operator
from collections.abc import Callable
from types import BuiltinFunctionType
from typing import Any

import numpy as np

from manylane.kernels.errors import RefusalError
from manylane.kernels.translate.assignments import store
from manylane.kernels.translate.branches import branch, every
from manylane.kernels.translate.calls import call
from manylane.kernels.translate.conversions import ZERO, to_int
from manylane.kernels.translate.expressions import negation
from manylane.kernels.translate.integers import integer_operation
from manylane.kernels.translate.memory import as_python_int, locate
from manylane.kernels.translate.operations import (
    UFUNC_OF,
    apply_operator,
    apply_ufunc,
    fold,
    watched_truth,
)
from manylane.kernels.translate.reports import check_step, report
from manylane.kernels.translate.sequences import element, length, unpack
from manylane.kernels.translate.substitutes import fold_left
from manylane.kernels.translate.translator import BUILTINS, Translator, builtin
from manylane.kernels.translate.types import (
    Kind,
    Scalar,
    join,
)
from manylane.kernels.translate.values import NONE, Value, compound, static, truth

ONE = static(1)
_EMPTY = compound(Kind.TUPLE, [])


def _operator_rule(function: Callable[..., Any]) -> Callable[..., Value]:
    if UFUNC_OF[function].nin == 1:
        return lambda t, a, /: apply_operator(t, function, a)
    return lambda t, a, b, /: apply_operator(t, function, a, b)


BUILTINS.update({function: _operator_rule(function) for function in UFUNC_OF})
BUILTINS.update({len: length, operator.index: lambda _, a, /: as_python_int(a)})
BUILTINS[operator.not_] = lambda t, a, /: negation(watched_truth(t, a))


@builtin(range)
def _range(t: Translator, first: Value, stop: Value | None = None, step: Value = ONE, /) -> Value:
    if step.constant == 0:
        raise RefusalError("the step of a range must not be zero", "use a while loop")
    ends = map(as_python_int, (ZERO, first) if stop is None else (first, stop))
    return compound(Kind.RANGE, [*ends, check_step(t, as_python_int(step), "range")])


@builtin(zip)
def _zip(t: Translator, *sequences: Value, strict: Value = NONE) -> Value:
    lengths = [length(t, each) for each in sequences]
    if strict.constant and len({each.constant for each in lengths if each.is_static}) > 1:
        raise RefusalError("the sequences differ in length", "make them agree")
    return compound(Kind.ZIP, sequences)


@builtin(enumerate)
def _enumerate(t: Translator, iterable: Value, start: Value = ZERO) -> Value:
    iterable, start = t.hold(iterable), t.hold(as_python_int(start))
    stop = apply_operator(t, operator.add, start, length(t, iterable))
    return compound(Kind.ZIP, [compound(Kind.RANGE, [start, stop, ONE]), iterable])


@builtin(reversed)
def _reversed(t: Translator, sequence: Value, /) -> Value:
    if sequence.kind is Kind.ARRAY:
        view = locate(t, sequence, compound(Kind.SLICE, [NONE, NONE, static(-1)]))
        assert isinstance(view, Value)
        return view
    if sequence.kind is not Kind.RANGE:
        return compound(Kind.TUPLE, unpack(t, sequence)[::-1])
    sequence = t.hold(sequence)
    start, stop, step = sequence.items
    if step.constant not in (1, -1):
        covered = apply_operator(t, operator.mul, length(t, sequence), step)
        stop = apply_operator(t, operator.add, start, covered)
    ends = [apply_operator(t, operator.sub, end, step) for end in (stop, start)]
    return compound(Kind.RANGE, [*ends, apply_operator(t, operator.neg, step)])


@builtin(tuple)
def _tuple(t: Translator, sequence: Value = _EMPTY, /) -> Value:
    return compound(Kind.TUPLE, unpack(t, sequence))


@builtin(map)
def _map(t: Translator, function: Value, /, *sequences: Value) -> Value:
    rows = unpack(t, compound(Kind.ZIP, sequences))
    return compound(Kind.TUPLE, [t.hold(call(t, function, list(row.items), {})) for row in rows])


@builtin(all)
def _all(t: Translator, sequence: Value, /) -> Value:
    return every([watched_truth(t, item) for item in unpack(t, sequence)])


@builtin(any)
def _any(t: Translator, sequence: Value, /) -> Value:
    return negation(every([negation(watched_truth(t, item)) for item in unpack(t, sequence)]))


@builtin(functools.reduce)
def reduce(t: Translator, function: Value, sequence: Value, initial: Value | None = None) -> Value:
    """Combine a sequence's elements from the left."""
    if sequence.kind in (Kind.ARRAY, Kind.RANGE):
        return call(t, static(fold_left), [function, sequence, initial or NONE], {})
    if not isinstance(function.constant, BuiltinFunctionType | np.ufunc):
        sequence = t.hold(sequence)  # The function may change what later elements were read from.
    items = [initial, *unpack(t, sequence)] if initial else unpack(t, sequence)
    if not items:
        raise RefusalError("the sequence is empty", "give a starting value")
    return functools.reduce(lambda a, b: call(t, function, [a, b], {}), items)


@builtin(sum)
def _sum(t: Translator, iterable: Value, /, start: Value = ZERO) -> Value:
    return reduce(t, static(operator.add), iterable, start)


def _extreme(is_least: bool, t: Translator, *values: Value, key: Value = NONE) -> Value:
    """Follow Python: a later value wins only if it is strictly better, so NaN wins only first."""
    if len(values) == 1 and key.constant is None:
        return reduce(t, static(min if is_least else max), values[0])
    candidates = unpack(t, values[0]) if len(values) == 1 else values
    if not candidates:
        raise RefusalError("the sequence is empty", "give at least one value")
    return functools.reduce(functools.partial(_better, t, is_least, key), candidates)


def _better(t: Translator, is_least: bool, key: Value, best: Value, other: Value) -> Value:
    type_ = join(best.type, other.type)
    is_plain = key.constant is None and not (best.is_static and other.is_static)
    if (
        is_plain
        and isinstance(type_, Scalar)
        and type_.kind in "iu"
        # No type holds both an `np.uint64` and a negative number.
        and all(each.number.fits(type_.dtype) for each in (best, other))
    ):
        operation = np.minimum if is_least else np.maximum
        return integer_operation(t, operation, [best, other], None if type_.weak else type_.dtype)
    best, other = t.hold(best), t.hold(other)
    ranks = [each if key.constant is None else call(t, key, [each], {}) for each in (other, best)]
    wins = truth(apply_operator(t, operator.lt if is_least else operator.gt, *ranks))
    return branch(t, wins, lambda: other, lambda: best)


BUILTINS.update({min: functools.partial(_extreme, True), max: functools.partial(_extreme, False)})


@builtin(round)
def _round(t: Translator, number: Value, ndigits: Value = NONE) -> Value:
    if number.is_static and ndigits.is_static and (folded := fold(t, round, (number, ndigits))):
        return folded
    if ndigits.constant is not None:
        if not number.number.weak:
            return call(t, static(np.round), [number, ndigits], {})
        raise RefusalError("kernels cannot round in decimal exactly", "use np.round(x, digits)")
    return to_int(t, number if number.number.is_integral else apply_ufunc(t, np.rint, number))


@builtin(print)
def _print(
    t: Translator, *values: Value, sep: Value = NONE, end: Value = NONE, flush: Value = NONE
) -> Value:
    options = {"sep": sep, "end": end, "flush": flush}
    if not all(option.is_static for option in options.values()):
        raise RefusalError("print's options must be constants", "use an f-string")
    report(t, list(values), None, **{name: option.constant for name, option in options.items()})
    return NONE


@builtin(operator.getitem)
def _getitem(t: Translator, sequence: Value, index: Value, /) -> Value:
    return element(t, sequence, index)


@builtin(operator.setitem)
def _setitem(t: Translator, array: Value, index: Value, value: Value, /) -> Value:
    store(t, locate(t, array, index), value)
    return NONE
