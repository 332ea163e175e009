"""Moves program-scope variables into one block, and writes the kernel that fills it.

Each kernel is compiled on its own, in several variants, so none of them can own a variable.

Before:  @count = addrspace(1) global i32 5
After:   @count = external addrspace(1) global [4 x i8], later renamed to manylane.variable.0
         define spir_kernel void @__manylane_initialise() { copy 5 to @count; run constructors }

passes/globals.py turns the offset in that name into an address.
"""

import re
from typing import NamedTuple

import llvmlite.binding as llvm

from manylane.compiler.binary import INITIALISER, VARIABLE_PREFIX
from manylane.compiler.frontend.outline import Outline, Symbol, unescape

_CONSTRUCTORS = "llvm.global_ctors"
_MUTABLE = re.compile(r"[\w ]*addrspace\(1\) global ")
_DEFINITION = re.compile(
    r".*?(?:global|constant) (?P<value>.*?)(?:, comdat)?, align (?P<align>\d+)"
)
_COPY = "llvm.memcpy.p1.p2.i64"


class Block(NamedTuple):
    """A program's bitcode once its variables have moved, and the bytes that they take."""

    bitcode: bytes
    size: int


def constructors(outline: Outline) -> list[Symbol]:
    """List the functions that construct the program-scope objects of C++."""
    table = outline.symbols.get(_CONSTRUCTORS)
    return outline.used_by(table) if table else []


def gather_variables(outline: Outline) -> Block | None:
    """Lay the variables out, or give None if the program needs no block."""
    variables = _movable(outline)
    if not variables and not constructors(outline):
        return None
    replacements = {_CONSTRUCTORS: ""}
    offsets: dict[str, int] = {}
    code: list[str] = []
    end = 0
    for variable in variables:
        definition = _DEFINITION.match(_without_strings(variable.body))
        assert definition is not None
        value = variable.body[slice(*definition.span("value"))]
        size, alignment = outline.variable_size(variable), int(definition["align"])
        offsets[variable.name] = end + -end % alignment
        end = offsets[variable.name] + max(size, 1)
        replacements[variable.name] = _declaration(variable, value, size, alignment)
        code += _initialisation(variable, value, size, alignment)
    code += (f'call spir_func void @"{function.name}"()' for function in constructors(outline))

    kernel = "\n".join([f"define spir_kernel void @{INITIALISER}() {{", *code, "ret void", "}"])
    text = outline.text_with(replacements).replace("internal spir_kernel ", "internal spir_func ")
    module = llvm.parse_assembly(text + kernel, llvm.create_context())
    for name, offset in offsets.items():
        module.get_global_variable(unescape(name)).name = f"{VARIABLE_PREFIX}{offset}"
    return Block(module.as_bitcode(), max(end, 1))


def _movable(outline: Outline) -> list[Symbol]:
    """List the mutable variables, and the constants that hold the address of a listed one."""
    defined = [s for s in outline.symbols.values() if s.is_defined and not s.is_function]
    moving = {symbol.name: symbol for symbol in defined if _MUTABLE.match(symbol.body)}
    while moving and (
        holders := [
            symbol
            for symbol in defined
            if symbol.name not in moving
            and not symbol.name.startswith("llvm.")
            and not moving.keys().isdisjoint(symbol.references)
        ]
    ):
        moving |= {symbol.name: symbol for symbol in holders}
    return list(moving.values())


def _without_strings(text: str) -> str:
    """Blank the user's strings, which could look like the rest of a definition."""
    return re.sub(r'"[^"]*"', lambda string: "_" * len(string[0]), text)


def _is_copied(variable: Symbol, value: str) -> bool:
    return not variable.references and not value.endswith((" zeroinitializer", " undef"))


def _declaration(variable: Symbol, value: str, size: int, alignment: int) -> str:
    name, space = variable.name, variable.address_space
    text = f'@"{name}" = external addrspace({space}) global [{size} x i8], align {alignment}'
    if _is_copied(variable, value):
        text += f'\n@"{name}.initial" = private addrspace(2) constant {value}, align {alignment}'
    return text


def _initialisation(variable: Symbol, value: str, size: int, alignment: int) -> list[str]:
    """Give the code that sets a variable in the zeroed block. Addresses cannot be copied."""
    address = f'ptr addrspace({variable.address_space}) @"{variable.name}"'
    if _is_copied(variable, value):
        initial = f'ptr addrspace(2) @"{variable.name}.initial"'
        return [f"call void @{_COPY}({address}, {initial}, i64 {size}, i1 false)"]
    return [f"store {value}, {address}, align {alignment}"] if variable.references else []
