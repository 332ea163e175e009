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
    r".*?(?:global|constant) (?P<value>.*?)(?:, section _+)?(?:, comdat)?, align (?P<align>\d+)"
)
# Not a literal, whose address means nothing, nor a sampler.
_NAMED_CONSTANT = re.compile(r"(?!.*unnamed_addr )[\w ]*addrspace\([12]\) constant (?!target\()")
_LITERAL = re.compile(r"private unnamed_addr addrspace\(2\) constant \[\d+ x i\d+\] ")
_GLOBAL_POINTER, _CONSTANT_POINTER, _GENERIC_POINTER = (f"ptr addrspace({n})" for n in (1, 2, 4))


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
    if not constructors(outline) and (held := _with_own_literals(outline, variables)):
        outline = Outline(llvm.parse_assembly(outline.text_with(held), llvm.create_context()))
        variables = _movable(outline)
    replacements = {name: "" for name in outline.symbols if name.startswith("llvm.")}  # its lists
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
    """List the mutable variables, and the constants that must have one address in all kernels.

    Those are the ones that a variable can point to, and the ones that point to a listed one.
    """
    defined = [
        symbol
        for symbol in outline.symbols.values()
        if symbol.is_defined and not symbol.is_function and not symbol.name.startswith("llvm.")
    ]
    moving = {symbol.name: symbol for symbol in defined if _MUTABLE.match(symbol.body)}
    pointers = {text for symbol in moving.values() for text in outline.pointer_types(symbol)}
    if _GENERIC_POINTER in pointers:
        pointers.add(_GLOBAL_POINTER)
    if constructors(outline):  # They share the kernel that would write this read-only memory.
        pointers.discard(_CONSTANT_POINTER)
    moving |= {
        symbol.name: symbol
        for symbol in defined
        if f"ptr addrspace({symbol.address_space})" in pointers
        and _NAMED_CONSTANT.match(symbol.body)
    }
    while moving and (
        holders := [
            symbol
            for symbol in defined
            if symbol.name not in moving and not moving.keys().isdisjoint(symbol.references)
        ]
    ):
        moving |= {symbol.name: symbol for symbol in holders}
    return list(moving.values())


def _with_own_literals(outline: Outline, variables: list[Symbol]) -> dict[str, str]:
    """Redefine variables to point to named copies of their strings, which then move with them.

    Guards look for a stored pointer's object in the block. The literal itself stays, as it may
    also be a format of `printf`.
    """
    held = {}
    for variable in variables:
        literals = [each for each in outline.used_by(variable) if _LITERAL.match(each.body)]
        names = {each.name: f'@"{variable.name}{each.name}"' for each in literals}
        copies = [f"{names[s.name]} = {s.body.replace('unnamed_addr ', '', 1)}" for s in literals]
        if copies:
            definition = f'@"{variable.name}" = {variable.body_with(names)}'
            held[variable.name] = "\n".join([definition, *copies])
    return held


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
        copy = f"llvm.memcpy.p{variable.address_space}.p2.i64"
        return [f"call void @{copy}({address}, {initial}, i64 {size}, i1 false)"]
    return [f"store {value}, {address}, align {alignment}"] if variable.references else []
