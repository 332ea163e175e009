"""Calls of anything callable, and the closures that a kernel makes."""

import ast
import functools
import inspect
import operator
from collections.abc import Hashable
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from manylane.kernels.errors import KernelError, RefusalError
from manylane.kernels.language.functions import Annotations, signature_of
from manylane.kernels.translate import c
from manylane.kernels.translate.functions import define_function
from manylane.kernels.translate.generators import Comprehension, as_loop, iterable
from manylane.kernels.translate.memory import Array
from manylane.kernels.translate.operations import apply_ufunc
from manylane.kernels.translate.sequences import length, spread
from manylane.kernels.translate.source import FunctionNode, Source, assigned_names
from manylane.kernels.translate.translator import BUILTINS, Translator, translates
from manylane.kernels.translate.types import (
    Compound,
    Kind,
    Static,
    describe,
)
from manylane.kernels.translate.unit import Definition
from manylane.kernels.translate.values import Value, compound, static

Keywords = dict[str, Value]

_LIBRARIES = ("numpy", "scipy", "random", "statistics", "time")
_QUERIES = ("get", "startswith", "endswith", "lower", "upper")
_REMEDY = "use math, NumPy's scalar functions, or a helper written in Python"
_REMEDIES = {
    **dict.fromkeys(
        ("array", "empty", "zeros", "ones", "full", "list", "sorted"),
        "use a tuple, ml.private_array or ml.local_array",
    ),
    **dict.fromkeys(("str", "repr", "format"), "use an f-string"),
    **dict.fromkeys(("breakpoint", "set_trace"), "debug with MANYLANE_DEVICE=python"),
    "Kernel": "launch it from the host, or make it an @ml.function",
}


@translates(ast.Call)
def _call(t: Translator, node: ast.Call) -> Value:
    names = [keyword.arg for keyword in node.keywords if keyword.arg]
    if len(names) < len(node.keywords):
        raise RefusalError("kernels cannot pass **keywords", "name each argument")
    if len(node.args) == 1 and not names and isinstance(node.args[0], ast.List | Comprehension):
        return _consume(t, t.evaluate(node.func), node.args[0])
    operands = spread(t, [node.func, *node.args], *(each.value for each in node.keywords))
    callee, *values = map(t.enclose, operands)  # An argument may have assigned what they capture.
    count = len(values) - len(names)
    return call(t, callee, values[:count], dict(zip(names, values[count:], strict=True)))


def _consume(t: Translator, callee: Value, sequence: ast.expr) -> Value:
    """Call with one list or generator. Only built-in functions are sure not to change a list."""
    if loop := as_loop(t, callee.constant, sequence):
        result = call(t, closure(t, loop), [], {})
        for name in sorted(assigned_names([sequence])):
            problem = f"'{name}' is assigned in a generator, and has no value outside it"
            t.scope.variables[name] = static(RefusalError(problem, "use a for loop"))
        return result
    is_builtin = isinstance(callee.constant, Hashable) and callee.constant in BUILTINS
    only_reads = is_builtin and callee.constant is not print
    return call(t, callee, [iterable(t, sequence) if only_reads else t.evaluate(sequence)], {})


@translates(ast.Lambda)
def closure(t: Translator, node: FunctionNode) -> Value:
    """Make a value of a function that is defined inside the one being translated."""
    source = _nested_source(t.source, node)
    definition = Definition(source, t.definition.function, Annotations({}, {}), parent=t)
    defaults = t.evaluate_all(list(source.defaults.values()))
    return t.enclose(compound(Kind.FUNCTION, defaults, (definition, tuple(source.defaults))))


@functools.lru_cache(maxsize=1024)
def _nested_source(outer: Source, node: FunctionNode) -> Source:
    return Source(node, outer.file, outer.lines)


def call(t: Translator, callee: Value, arguments: list[Value], keywords: Keywords) -> Value:
    """Call anything that a kernel can."""
    if callee.kind is Kind.METHOD:
        return call(t, callee.items[1], [callee.items[0], *arguments], keywords)
    if callee.kind is Kind.OBJECT and isinstance(callee.detail[0].__call__, FunctionType):
        method = static(t.unit.watch(callee.detail[0], "__call__"))
        return call(t, method, [callee, *arguments], keywords)
    if callee.kind is Kind.FUNCTION:
        definition, names = callee.detail
        captured = dict(zip(names, callee.items, strict=True))
        return _call_function(t, definition, captured, arguments, keywords)
    if not callee.is_static or not callable(callee.constant):
        raise RefusalError(f"{describe(callee.type)} is not callable", "check the name")
    return _call_object(t, callee.constant, arguments, keywords)


def _call_object(t: Translator, target: Any, arguments: list[Value], keywords: Keywords) -> Value:
    name = getattr(target, "__name__", type(target).__name__)
    if isinstance(target, Hashable) and (rule := t.builtins.get(target)):
        _bind(name, inspect.signature(rule), [t, *arguments], keywords)
        return rule(t, *arguments, **keywords)
    if isinstance(target, np.ufunc) and not keywords:
        return apply_ufunc(t, target, *arguments)
    if isinstance(owner := getattr(target, "__self__", None), str | dict) and not keywords:
        if name == "format":
            return compound(Kind.TEXT, arguments, owner)
        if name in _QUERIES and all(each.is_static for each in arguments):
            read = functools.partial(target, *(each.constant for each in arguments))
            return t.unit.capture((id(owner), name, *(n.type for n in arguments)), read, name)
    if isinstance(target, MethodType):
        return _call_object(t, target.__func__, [static(target.__self__), *arguments], keywords)
    if isinstance(target, functools.partial):
        fixed = t.unit.capture((id(target), "args"), lambda: target.args, name).items
        length(t, static(target.keywords))  # This watches for new ones.
        named = {key: _item(t, target.keywords, key) for key in target.keywords}
        return _call_object(t, target.func, [*fixed, *arguments], named | keywords)
    if isinstance(target, type) and issubclass(target, tuple) and hasattr(target, "_fields"):
        bound = _bind(name, signature_of(target), arguments, keywords)
        bound.apply_defaults()
        fields = (v if isinstance(v, Value) else static(v) for v in bound.arguments.values())
        return compound(Kind.TUPLE, fields, target)
    if isinstance(target, FunctionType) and not is_library(target):
        definition = Definition.of(target)
        if not _is_ours(definition):
            t.unit.watch(definition.function, "__code__")  # IPython's autoreload replaces it.
        defaults = {name: _default(t, definition, name) for name in definition.source.defaults}
        return _call_function(t, definition, defaults, arguments, keywords)
    is_callable_object = not isinstance(target, type) and name not in _REMEDIES
    if is_callable_object and isinstance(type(target).__call__, FunctionType):
        return _call_object(t, t.unit.watch(target, "__call__"), arguments, keywords)
    home = getattr(target, "__module__", None) or type(getattr(target, "__self__", 0)).__module__
    hint = "use ml.random" if "random" in home else _REMEDIES.get(name, _REMEDY)
    problem = f"kernels cannot call {name}" + " with keywords" * isinstance(target, np.ufunc)
    raise RefusalError(problem, hint)


def is_library(function: FunctionType) -> bool:
    """Tell whether a function is from a library whose source is not to be translated."""
    return (function.__module__ or "").partition(".")[0] in _LIBRARIES


def _item(t: Translator, mapping: dict[str, Any], key: str) -> Value:
    return t.unit.capture(
        (id(mapping), key), functools.partial(operator.getitem, mapping, key), key
    )


def _default(t: Translator, definition: Definition, name: str) -> Value:
    function = definition.function
    position = function.__code__.co_varnames.index(name) - function.__code__.co_argcount

    def read() -> Any:
        if position < 0:
            return (function.__defaults__ or ())[position]
        return (function.__kwdefaults__ or {})[name]

    return t.unit.capture((id(function), "default", name), read, name)


def _is_ours(definition: Definition) -> bool:
    return (definition.function.__module__ or "").startswith("manylane.")


def _bind(
    name: str, signature: inspect.Signature, arguments: list[Any], keywords: Keywords
) -> inspect.BoundArguments:
    try:
        return signature.bind(*arguments, **keywords)
    except TypeError as error:
        raise RefusalError(
            f"in a kernel's call of {name}: {error}", "check the arguments"
        ) from None


def _call_function(
    t: Translator,
    definition: Definition,
    captured: Keywords,
    arguments: list[Value],
    keywords: Keywords,
) -> Value:
    source = definition.source
    bound = _bind(source.name, source.signature, arguments, keywords).arguments
    if rest := source.node.args.vararg:
        bound[rest.arg] = compound(Kind.TUPLE, bound.get(rest.arg, ()))
    values = {name: _annotated(t, definition, name, v) for name, v in (captured | bound).items()}
    types = {name: value.type for name, value in values.items()}
    try:
        if result := t.invoke(definition, values):
            return result
        function = define_function(t.unit, definition, types)
    except KernelError as error:
        raise _blame(t, definition, error) from None
    t.unit.effects += function.has_effects
    t.unit.barriers += function.has_barriers
    codes = [leaf.code for value in values.values() for leaf in value.leaves()]
    if isinstance(function.result, Static | Compound):
        outputs = t.fresh(function.result, source.name)
        codes += [f"&{leaf.code}" for leaf in outputs.leaves()]
        if function.name:
            t.emit(c.call(function.name, *codes, *function.ambients) + ";")
        return outputs
    value = Value(function.result, c.call(function.name, *codes, *function.ambients))
    return t.hold(value) if function.has_effects else value


def _blame(t: Translator, callee: Definition, error: KernelError) -> Exception:
    """Point at the caller if the fault shows inside one of Manylane's own functions."""
    if _is_ours(callee) or not error.at.text:
        return RefusalError(error.problem, error.hint)
    error.callers.append(t.source.span(t.node))
    return error


def _annotated(t: Translator, definition: Definition, name: str, value: Value) -> Value:
    if class_ := definition.annotations.numbers.get(name):
        return BUILTINS[class_](t, value)
    wanted = definition.annotations.arrays.get(name)
    if wanted is not None and Array.of(value).dtype != wanted:
        raise RefusalError(
            f"'{name}' must be an array of {wanted}, not {Array.of(value).dtype}",
            "convert the array, or change the annotation",
        )
    return value
