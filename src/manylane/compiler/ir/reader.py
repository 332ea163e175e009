"""Reads the tokens of one line of LLVM's text: types, constants and attributes."""

import re
import struct
from collections.abc import Container
from typing import cast

from . import types
from .nodes import BINARY, CASTS, Constant, Instruction, Opcode, Special, Value, constant
from .types import Type

_MOST_LANES = 1 << 16  # A vector constant is kept element by element.
_TOKEN = re.compile(r'[%@!#]?[-\w.$+]+(?!")|[%@!c]?"[^"]*"|;.*|\S')
_ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2}|\\)")
_BEYOND_ASCII = re.compile(
    rb"\\([89A-F][0-9A-F])"
)  # Other escapes stay, to be printed as they are.
_SIMPLE_TYPES = {
    type.text: type
    for type in (
        *(types.VOID, types.METADATA, types.F16, types.F32, types.F64),
        *(types.I1, types.I8, types.I16, types.I32, types.I64),
    )
}
# fmt: off
FLAGS = frozenset({
    "nsw", "nuw", "nusw", "exact", "disjoint", "nneg", "samesign", "inbounds", "volatile", "weak",
    "fast", "nnan", "ninf", "nsz", "arcp", "contract", "afn", "reassoc",
})
_KEPT_ATTRIBUTES = frozenset({"signext", "zeroext", "noalias", "readonly", "writeonly", "readnone"})
_DROPPED_ATTRIBUTES = frozenset({
    "noundef", "nonnull", "returned", "immarg", "nofree", "inreg", "writable", "dead_on_unwind",
    "dead_on_return", "captures", "range", "nofpclass", "dereferenceable", "initializes", "sret",
    "dereferenceable_or_null", "elementtype", "byref", "nest", "allocptr", "allocalign",
})
# fmt: on


class ParseError(ValueError):
    """The text is not IR, or uses a part of LLVM that OpenCL C has no need of."""


def unquote(token: str) -> str:
    """Return the name in a token such as `%x` or `@"a b"`."""
    if token[1] != '"':
        return token[1:]
    return _BEYOND_ASCII.sub(_unescape, token[2:-1].encode()).decode(errors="replace")


class Reader:
    """A cursor over one line. Subclasses say what names stand for."""

    def __init__(self) -> None:
        self.tokens: list[str] = []
        self.at = 0
        self.type_definitions: dict[str, str] = {}
        self._named_types: dict[str, Type] = {}

    def named_value(self, token: str, type: Type) -> Value:
        raise NotImplementedError

    def expression(self, instruction: Instruction) -> Value:
        """Accept a constant expression."""
        raise NotImplementedError

    def start(self, line: str) -> None:
        self.tokens = _TOKEN.findall(line)
        if self.tokens[-1][0] == ";":
            self.tokens.pop()
        self.tokens.append("")
        self.at = 0

    def peek(self) -> str:
        return self.tokens[self.at]

    def take(self) -> str:
        self.at += 1
        return self.tokens[self.at - 1]

    def accept(self, token: str) -> bool:
        if self.tokens[self.at] == token:
            self.at += 1
            return True
        return False

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise ParseError(f"expected {token!r} but found {self.peek()!r}")

    def words(self, allowed: Container[str]) -> str:
        start = self.at
        while self.tokens[self.at] in allowed:
            self.at += 1
        return " ".join(self.tokens[start : self.at])

    def bracketed(self) -> str:
        """Return the text of a parenthesised group, if one comes next."""
        start, depth = self.at, 0
        while depth or (self.at == start and self.peek() == "("):
            depth += {"(": 1, ")": -1}.get(self.take(), 0)
        return " ".join(self.tokens[start : self.at])

    def attributes(self) -> tuple[str, Type | None]:
        """Return the parameter attributes that we keep, and the type of a `byval` one."""
        kept, by_value = [], None
        while True:
            word = self.tokens[self.at]
            if word in _KEPT_ATTRIBUTES:
                kept.append(self.take())
            elif word in _DROPPED_ATTRIBUTES:
                self.at += 1
                self.bracketed()
            elif word == "align":
                kept.append(f"{self.take()} {self.take()}")
            elif self.accept("byval"):
                self.expect("(")
                by_value = self.type()
                self.expect(")")
            else:
                return " ".join(kept), by_value

    def address_space(self) -> int:
        if not self.accept("addrspace"):
            return 0
        self.at += 3
        return int(self.tokens[self.at - 2])

    def type(self) -> Type:
        token = self.take()
        if simple := _SIMPLE_TYPES.get(token):
            return simple
        if token == "ptr":
            return types.pointer(self.address_space())
        if token == "<" and self.accept("{"):
            fields = self._fields()
            self.expect(">")
            return types.struct(*fields, packed=True)
        if token in ("<", "["):
            count = int(self.take())
            if token == "<" and count > _MOST_LANES:
                raise ParseError(f"a vector can have at most {_MOST_LANES} elements")
            self.expect("x")
            element = self.type()
            self.at += 1
            return types.vector(element, count) if token == "<" else types.array(element, count)
        if token in ("{", "opaque"):
            return types.struct(*(self._fields() if token == "{" else ()))
        if token == "target":
            return types.opaque("target" + self.bracketed())
        if token in self.type_definitions:
            return self._named_type(token)
        if token[:1] == "i" and token[1:].isdigit() and 0 < int(token[1:]) <= 1 << 16:
            return types.integer(int(token[1:]))
        raise ParseError(f"expected a type but found {token!r}")

    def typed_value(self) -> Value:
        return self.value(self.type())

    def value(self, type: Type) -> Value:
        token = self.take()
        if token[0] in "%@":
            return self.named_value(token, type)
        if token[0] in "-0123456789":
            is_float = isinstance(type, types.FloatType)
            return constant(type, _float(token) if is_float else int(token))
        if token in ("true", "false", "null"):
            return constant(type, token == "true")
        if token in ("zeroinitializer", "undef", "poison"):
            return constant(type, cast(Special, token))
        if token.startswith('c"'):
            return Constant(type, _ESCAPE.sub(_unescape, token[2:-1].encode()))
        if token == "splat":
            self.expect("(")
            return constant(type, tuple(self._elements(")")) * type.lanes)
        if token in ("<", "[", "{"):
            return self._aggregate(type, token)
        return self._expression(token, type)

    def _aggregate(self, type: Type, opening: str) -> Value:
        packed = opening == "<" and self.accept("{")
        closing = "}" if packed else {"<": ">", "[": "]", "{": "}"}[opening]
        elements = self._elements(closing)
        if packed:
            self.expect(">")
        if isinstance(type, types.VectorType) and not all(
            isinstance(element, Constant) for element in elements
        ):
            result: Value = constant(type, "poison")
            for index, element in enumerate(elements):
                operands = (result, element, constant(types.I32, index))
                result = self.expression(Instruction("insertelement", type, operands))
            return result
        return constant(type, tuple(elements))

    def _elements(self, closing: str) -> list[Value]:
        elements = []
        while not self.accept(closing):
            elements.append(self.typed_value())
            self.accept(",")
        return elements

    def _expression(self, opcode: str, type: Type) -> Value:
        if opcode != "getelementptr" and opcode not in CASTS and opcode not in BINARY:
            raise ParseError(f"expected a value but found {opcode!r}")
        flags, element = self.words(FLAGS), types.VOID
        self.expect("(")
        if opcode in CASTS:
            operands = [self.typed_value()]
            self.expect("to")
            self.type()
            self.expect(")")
        else:
            if opcode == "getelementptr":
                element = self.type()
                self.expect(",")
            operands = self._elements(")")
        instruction = Instruction(cast(Opcode, opcode), type, operands)
        instruction.flags, instruction.element = flags, element
        return self.expression(instruction)

    def _fields(self) -> list[Type]:
        fields = []
        while not self.accept("}"):
            fields.append(self.type())
            self.accept(",")
        return fields

    def _named_type(self, name: str) -> Type:
        if name not in self._named_types:
            resume = self.tokens, self.at
            self.start(self.type_definitions[name])
            self._named_types[name] = self.type()
            self.tokens, self.at = resume
        return self._named_types[name]


def _float(token: str) -> float:
    if token.startswith("0xH"):
        bits = int(token[3:], 16)
        if bits & 0x7FFF <= 0x7C00:
            return float(struct.unpack(">e", bytes.fromhex(token[3:]))[0])
        token = hex((bits >> 15) << 63 | 0x7FF << 52 | (bits & 0x3FF) << 42)  # Keeps NaN payloads.
    if token.startswith("0x"):
        return float(struct.unpack("d", struct.pack("Q", int(token, 16)))[0])
    return float(token)


def _unescape(match: re.Match[bytes]) -> bytes:
    return b"\\" if match[1] == b"\\" else bytes([int(match[1], 16)])
