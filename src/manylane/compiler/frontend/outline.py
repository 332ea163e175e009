"""A module's symbols and who refers to whom, read from its text.

A build needs no more than this. Parsing every instruction in Python would cost seconds for a
large program, most of whose kernels may never run.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import llvmlite.binding as llvm

_NAME = r'@([\w$.-]+|"[^"]*")'
_REFERENCE = re.compile(rf'{_NAME}|"[^"\n]*"')  # a string is matched only to be skipped
_FUNCTION = re.compile(rf"^(?:define|declare) [^@\n]*{_NAME}.*", re.MULTILINE)
_VARIABLE = re.compile(rf"^{_NAME} = (.*)", re.MULTILINE)
_KERNEL = re.compile(r"define (?!internal )[\w ]*spir_kernel ")
_ADDRESS_SPACE = re.compile(r"(?:addrspace\((\d)\) )?(?:global|constant|alias) ")
_NODE = re.compile(r"^!(\d+) = !\{(.*)\}$", re.MULTILINE)
_ATTACHMENT = re.compile(r" !(\w+) !(\d+)")
_GROUP_USE = re.compile(r" (#\d+)")
_ATTRIBUTE_GROUP = re.compile(r"^attributes (#\d+) = (.*)", re.MULTILINE)
_FIELD = re.compile(r'(\w+): ("[^"]*"|[^,)]*)')
_ESCAPE = re.compile(rb"\\([0-9A-F]{2})")
_STRUCT = re.compile(r"^%.* = type .*", re.MULTILINE)


class Place(NamedTuple):
    """A position in the user's source, counted from 1."""

    file: str
    line: int
    column: int


@dataclass
class Symbol:
    """A function, with its first line and its body, or a variable, with its definition."""

    name: str
    heading: str
    body: str
    is_defined: bool
    address_space: int | None = None  # None for a function

    @property
    def is_function(self) -> bool:
        return self.address_space is None

    @cached_property
    def references(self) -> list[str]:
        """The symbols named in the body, each once."""
        return [name.strip('"') for name in dict.fromkeys(_REFERENCE.findall(self.body)) if name]

    def body_with(self, references: Mapping[str, str]) -> str:
        """Give the body, with other text in place of these symbols."""
        return _REFERENCE.sub(lambda found: references.get(found[1], found[0]), self.body)


class Outline:
    """The top level of one module."""

    def __init__(self, module: llvm.ModuleRef) -> None:
        self._variables = {variable.name: variable for variable in module.global_variables}
        self._text = text = str(module)
        self.symbols = {symbol.name: symbol for symbol in _read_symbols(text)}
        self._nodes: dict[str, str] = dict(_NODE.findall(text))
        self._attribute_groups: dict[str, str] = dict(_ATTRIBUTE_GROUP.findall(text))
        self._layout = llvm.create_target_data(module.data_layout)

    @property
    def kernels(self) -> list[Symbol]:
        """The user's kernels. clang makes the constructors of C++ kernels too, but internal."""
        return [symbol for symbol in self.symbols.values() if _KERNEL.match(symbol.heading)]

    def text_with(self, variables: Mapping[str, str]) -> str:
        """Give the module's text, with other lines in place of these variables' definitions."""
        return _VARIABLE.sub(lambda line: variables.get(line[1].strip('"'), line[0]), self._text)

    def used_by(self, symbol: Symbol) -> list[Symbol]:
        """List what a symbol refers to directly."""
        return [self.symbols[name] for name in symbol.references if name in self.symbols]

    def reachable(self, roots: Iterable[Symbol]) -> list[Symbol]:
        """List the roots and all that they refer to, directly or not."""
        found = list(roots)
        seen = {symbol.name for symbol in found}
        for symbol in found:
            new = [used for used in self.used_by(symbol) if used.name not in seen]
            seen.update(used.name for used in new)
            found += new
        return found

    def metadata(self, function: Symbol, kind: str) -> str | None:
        """Give the contents of the node that a function has attached, if it has one."""
        node = dict(_ATTACHMENT.findall(function.heading)).get(kind)
        return self._nodes[node] if node else None

    def attributes(self, function: Symbol) -> str:
        """Give the text of a function's attribute group."""
        group = _GROUP_USE.search(function.heading)
        return self._attribute_groups[group[1]] if group else ""

    def place_of_use(self, user: Symbol, name: str) -> Place | None:
        """Find where a function first names a symbol, if the module has debug information."""
        use = re.search(rf'@"?{re.escape(name)}"?[(,].*!dbg (!\d+)', user.body)
        if not use:
            return None
        location = self._debug_fields(use[1])
        file = self._debug_fields(self._debug_fields(location["scope"])["file"])["filename"]
        return Place(unescape(file[1:-1]), int(location["line"]), int(location.get("column", 1)))

    def _debug_fields(self, node: str) -> dict[str, str]:
        start = self._text.index(f"\n{node} = ") + 1
        return dict(_FIELD.findall(self._text, start, self._text.index("\n", start)))

    def variable_size(self, variable: Symbol) -> int:
        """Give the bytes that a variable takes."""
        value_type = self._variables[unescape(variable.name)].global_value_type
        return int(self._layout.get_abi_size(value_type))

    def pointer_types(self, variable: Symbol) -> set[str]:
        """Give the types of the pointers that a variable holds."""
        pending = [self._variables[unescape(variable.name)].global_value_type]
        seen = {}
        while pending:
            type = pending.pop()
            if str(type) not in seen and (type.is_array or type.is_struct):
                pending += type.elements
            seen[str(type)] = type.is_pointer
        return {text for text, is_pointer in seen.items() if is_pointer}

    def type_sizes(self, types: Iterable[str]) -> dict[str, int]:
        """Have LLVM measure types that are given as text, by declaring a variable of each."""
        distinct = list(dict.fromkeys(types))
        lines = [f"@{number} = external global {text}" for number, text in enumerate(distinct)]
        probe = llvm.parse_assembly(
            "\n".join(_STRUCT.findall(self._text) + lines), llvm.create_context()
        )
        sizes = (self._layout.get_abi_size(v.global_value_type) for v in probe.global_variables)
        return dict(zip(distinct, sizes, strict=True))


def unescape(text: str) -> str:
    """Decode the inside of one of LLVM's strings."""
    raw = _ESCAPE.sub(lambda match: bytes([int(match[1], 16)]), text.encode())
    return raw.decode(errors="replace")


def _read_symbols(text: str) -> Iterator[Symbol]:
    for match in _VARIABLE.finditer(text):
        name, definition = match.groups()
        space = _ADDRESS_SPACE.search(definition)
        is_defined = not definition.startswith(("external ", "extern_weak "))
        address_space = int(space[1] or 0) if space else 0
        yield Symbol(name.strip('"'), "", definition, is_defined, address_space)
    for match in _FUNCTION.finditer(text):
        is_defined = match[0].startswith("define")
        body = text[match.end() : text.index("\n}", match.end())] if is_defined else ""
        yield Symbol(match[1].strip('"'), match[0], body, is_defined)
