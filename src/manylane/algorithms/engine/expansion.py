"""Expands an OpenCL C template inside a Python kernel, with operators translated for it.

A template defines `run`, which takes a `State`. Of the named operands, operators become the C
functions that `HOOKS` lists; numbers and dense arrays become members of the state.
"""

import functools
from importlib import resources
from typing import Any, NamedTuple

from manylane.algorithms.engine.dtypes import dtype_for, from_variable, to_variable
from manylane.algorithms.engine.operators import rule
from manylane.kernels.translate import c
from manylane.kernels.translate.calls import call
from manylane.kernels.translate.layout import render, used_names
from manylane.kernels.translate.reports import add_site
from manylane.kernels.translate.translator import Translator
from manylane.kernels.translate.types import INT64, DType, Kind, Leaf, limits, python_int
from manylane.kernels.translate.values import Value, build, truth
from manylane.kernels.translate.writer import flatten

HOOKS = {
    "load": ("Item", "Index"),
    "combine": ("Item", "Item", "Item"),
    "initial": ("Item",),
    "emit": ("void", "Index", "Item"),
    "load_value": ("Value", "Index"),
    "combine_values": ("Value", "Value", "Value"),
    "initial_value": ("Value",),
    "emit_value": ("void", "Index", "Value"),
    "is_marked": ("bool", "Index"),
    "move": ("void", "Index", "Index"),
    "precedes": ("bool", "Key", "Key"),
}
"""The result and parameter types of each function. All take the state first."""


class Template(NamedTuple):
    """Files of `templates/` to join, with their macros and types."""

    files: tuple[str, ...]
    macros: tuple[tuple[str, int], ...]
    types: tuple[tuple[str, DType], ...]


@functools.cache
def _text_of(file: str) -> str:
    path = resources.files("manylane.algorithms") / "templates" / f"{file}.cl"
    return f'#line 1 "{file}.cl"\n{path.read_text(encoding="utf-8")}'


def algorithm(operands: Any) -> None:
    """The kernel of every algorithm. The type of its one argument holds the template."""
    _expand(operands)


def probe(function: Any, samples: Any) -> None:
    """A kernel that never runs, whose last site has the type of an operator's result."""
    _report_result(function, samples)


@rule
def _report_result(t: Translator, function: Value, samples: Value) -> Value:
    arguments = [_sample(t, each.constant) for each in samples.items]
    result = call(t, function, arguments, {})
    dtype_for(result.type)
    add_site(t, result.type, None)
    return result


def _sample(t: Translator, dtype: DType | None) -> Value:
    if dtype is None:
        return _position(t.declare("long", "sample"), INT64)
    return from_variable(t, t.declare(c.memory_type(dtype), "sample"), dtype)


@rule
def _expand(t: Translator, operands: Value) -> Value:
    template, names = operands.detail
    types = dict(template.types)
    members: dict[str, tuple[str, str]] = {}
    functions = []
    for name, operand in zip(names, operands.items, strict=True):
        if name in HOOKS:
            functions.append(_define_hook(t, name, operand, types, members))
        else:
            leaf = operand.items[0] if operand.kind is Kind.ARRAY else operand
            members[name] = _type_text(leaf), leaf.code
    declarations = "".join(f"    {c.declare(kind, n)};\n" for n, (kind, _) in members.items())
    files = list(map(_text_of, template.files))
    parts = [
        "\n".join(f"#define {name} {value}" for name, value in template.macros),
        "\n".join(f"typedef {c.memory_type(dtype)} {name};" for name, dtype in types.items()),
        f"typedef struct {{\n{declarations}}} State;",
    ]
    text = "\n\n".join([*parts, *functions, *files]).replace("\nvoid run(", "\nvoid \0(")
    run = t.unit.define("run", text)
    t.unit.uses_groups = True
    t.emit(f"const State state = {{{', '.join(code for _, code in members.values())}}};")
    if "} Shared;" in files[-1]:
        t.emit("__local Shared shared;", f"{run}(&state, &shared);")
    else:
        t.emit(f"{run}(&state);")
    return operands


def _type_text(leaf: Value) -> str:
    type_: Any = leaf.type
    return c.type_name(type_)


def _define_hook(
    kernel: Translator,
    name: str,
    function: Value,
    types: dict[str, DType],
    members: dict[str, tuple[str, str]],
) -> str:
    """Return a C function that calls an operator, and add what that captures to the state."""
    t = Translator(kernel.unit, kernel.definition)
    # The hook's records outlive the operator's call, so the operator may return one.
    t.private_origin = kernel.private_origin
    result_text, *parameter_texts = HOOKS[name]
    parameters = [t.declare(each, "argument") for each in parameter_texts]
    arguments = [
        _position(each, types[kind]) if kind == "Index" else from_variable(t, each, types[kind])
        for each, kind in zip(parameters, parameter_texts, strict=True)
    ]
    leaves = iter(function.leaves())

    def member(_: Leaf, __: str) -> str:
        return f"state->{next(leaves).code}"

    result = call(t, build(function.type, member, name), arguments, {})
    if result_text == "bool":
        t.emit(f"return {truth(result).code or int(truth(result).constant)};")
    elif result_text != "void":
        t.emit(f"return {to_variable(t, result, types[result_text])};")

    used = used_names(t)
    members |= {n.code: (_type_text(n), n.code) for n in function.leaves() if n.code in used}
    ambients = {n: kind for n, kind in t.unit.ambients.items() if n in used}
    members |= {n: (kind, n) for n, kind in ambients.items()}
    variables = [f"{c.declare(kind, n)} = state->{n}" for n, kind in ambients.items()]
    variables += [text for n, text in t.declarations.items() if n not in parameters]
    declared = ["const State *state", *(t.declarations[each] for each in parameters)]
    return render(t, f"{result_text} {name}", declared, variables, list(flatten(t.block)))


def _position(name: str, dtype: DType) -> Value:
    return Value(python_int(0, limits(dtype)[1] // 2), name)
