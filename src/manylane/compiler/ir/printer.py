"""Prints our IR as LLVM's text."""

import re
import struct
from collections.abc import Callable
from functools import cache

from . import types
from .nodes import BINARY, CASTS, Block, Constant, Function, Global, Instruction, Module, Value
from .types import VOID

_PLAIN_NAME = re.compile(r"[-a-zA-Z$._][-a-zA-Z$._0-9]*")


def print_module(module: Module) -> str:
    """Return the text of a module. LLVM declares its intrinsics itself."""
    groups: dict[str, str] = {}
    lines = [_variable(variable) for variable in module.globals.values()]
    for function in module.functions.values():
        group = function.attributes and groups.setdefault(function.attributes, f"#{len(groups)}")
        lines.append(_FunctionPrinter(function, module).print(group))
    lines += (f"attributes {group} = {{ {text} }}" for text, group in groups.items())
    return "\n".join([*lines, *module.metadata, ""])


def print_function(function: Function) -> str:
    """Return the text of one function, without its attributes."""
    return _FunctionPrinter(function, Module()).print("")


def _quoted(name: str) -> str:
    return name if _PLAIN_NAME.fullmatch(name) or name.isdigit() else f'"{name}"'


def _spaced(*words: str) -> str:
    return " ".join(filter(None, words))


def _variable(variable: Global) -> str:
    assert isinstance(variable.type, types.PointerType)
    definition = _spaced(
        variable.linkage,
        f"addrspace({variable.type.space})" if variable.type.space else "",
        "constant" if variable.is_constant else "global",
        variable.content.text,
        _static(variable.initialiser) if variable.initialiser else "",
    )
    return f"@{_quoted(variable.name)} = {definition}, align {variable.align}{variable.metadata}"


@cache
def _static(value: Value) -> str:
    """Spell a constant, a global or a constant expression."""
    if isinstance(value, Instruction):
        operands = ", ".join(f"{each.type} {_static(each)}" for each in value.operands)
        if value.opcode in CASTS:
            return f"{value.opcode} ({operands} to {value.type})"
        element = f"{value.element}, " if value.opcode == "getelementptr" else ""
        return _spaced(value.opcode, value.flags, f"({element}{operands})")
    if not isinstance(value, Constant):
        return "@" + _quoted(value.name)
    content, type = value.value, value.type
    if isinstance(content, int):
        return ("true" if content else "false") if type is types.I1 else str(content)
    if isinstance(content, float):
        return f"0x{struct.pack('>d', content).hex().upper()}"  # LLVM's form for every width.
    if isinstance(content, bytes):
        return content.decode() if type is types.METADATA else _string(content)
    if isinstance(content, str):
        is_null = content == "zeroinitializer" and isinstance(type, types.PointerType)
        return "null" if is_null else content
    if isinstance(type, types.VectorType) and len(set(content)) == 1:
        return f"splat ({type.element} {_static(content[0])})"
    elements = ", ".join(f"{each.type} {_static(each)}" for each in content)
    brackets = 2 if type.text.startswith("<{") else 1
    return type.text[:brackets] + elements + type.text[-brackets:]


def _string(content: bytes) -> str:
    plain = (chr(c) if 32 <= c < 127 and c not in b'"\\' else f"\\{c:02X}" for c in content)
    return f'c"{"".join(plain)}"'


class _FunctionPrinter:
    def __init__(self, function: Function, module: Module) -> None:
        self.function = function
        self.module = module
        self.names: dict[Value | Block, str] = {}
        self.taken: dict[str, int] = {}
        for parameter in function.parameters:
            self._name(parameter)
        for block in function.blocks:
            self._name(block)
            for instruction in block:
                if instruction.type is not VOID:
                    self._name(instruction)

    def print(self, attributes: str) -> str:
        function = self.function
        parameters = [
            _spaced(
                each.type.text,
                f"byval({each.by_value})" if each.by_value else "",
                each.attributes,
                self.names[each],
            )
            for each in function.parameters
        ] + ["..."] * function.variadic
        heading = _spaced(
            "define" if function.blocks else "declare",
            function.linkage,
            function.convention,
            f"{function.result} @{_quoted(function.name)}({', '.join(parameters)})",
            attributes,
        )
        if not function.blocks:
            return heading
        lines = [_spaced(heading, function.location and f"!dbg {function.location}", "{")]
        for block in function.blocks:
            lines.append(self.names[block][1:] + ":")
            lines += map(self._instruction, block)
        return "\n".join([*lines, "}"])

    def _name(self, node: Value | Block) -> None:
        name = base = node.name
        while not name or name in self.taken:
            self.taken[base] = self.taken.get(base, 0) + 1
            name = f"{base}.{self.taken[base]}"
        self.taken[name] = 0
        self.names[node] = "%" + (_quoted(name) if base else name)

    def _value(self, value: Value) -> str:
        return self.names.get(value) or _static(value)

    def _typed(self, value: Value) -> str:
        return f"{value.type.text} {self.names.get(value) or _static(value)}"

    def _list(self, instruction: Instruction) -> str:
        return ", ".join(map(self._typed, instruction.operands))

    def _instruction(self, instruction: Instruction) -> str:
        if instruction.opcode == "debug":
            return f"  #dbg_{instruction.detail}({self._list(instruction)}, {instruction.metadata})"
        if instruction.opcode == "asm":
            head = "call"
        elif instruction.ordering and instruction.opcode in ("load", "store"):
            head = _spaced(instruction.opcode, "atomic", instruction.flags)
        else:
            head = _spaced(instruction.opcode, instruction.flags)
        body = _BODIES.get(instruction.opcode, _FunctionPrinter._list)(self, instruction)
        result = "" if instruction.type is VOID else self.names[instruction] + " = "
        line = f"  {result}{_spaced(head, body, instruction.ordering)}"
        if instruction.align:
            line += f", align {instruction.align}"
        if instruction.location:
            line += f", !dbg {instruction.location}"
        return line + instruction.metadata

    def _binary(self, instruction: Instruction) -> str:
        left, right = instruction.operands
        return _spaced(instruction.detail, f"{self._typed(left)}, {self._value(right)}")

    def _phi(self, phi: Instruction) -> str:
        pairs = (f"[{self._value(value)}, {self.names[block]}]" for value, block in phi.incoming())
        return f"{phi.type} {', '.join(pairs)}"

    def _branch(self, branch: Instruction) -> str:
        labels = [f"label {self.names[target]}" for target in branch.targets]
        operands = list(map(self._typed, branch.operands))
        if branch.opcode == "br":
            return ", ".join(operands + labels)
        cases = " ".join(map(", ".join, zip(operands[1:], labels[1:], strict=True)))
        return f"{operands[0]}, {labels[0]} [ {cases} ]"

    def _shuffle(self, shuffle: Instruction) -> str:
        mask = ", ".join(f"i32 {'poison' if index < 0 else index}" for index in shuffle.indices)
        return f"{self._list(shuffle)}, <{len(shuffle.indices)} x i32> <{mask}>"

    def _aggregate(self, instruction: Instruction) -> str:
        return ", ".join([self._list(instruction), *map(str, instruction.indices)])

    def _call(self, call: Instruction) -> str:
        passing = call.passing or ("",) * len(call.operands)
        arguments = ", ".join(
            _spaced(operand.type.text, attributes, self._value(operand))
            for operand, attributes in zip(call.operands, passing, strict=True)
        )
        if call.opcode == "asm":
            is_pure = "sideeffect" not in call.flags and "~{memory}" not in call.detail
            attributes = "convergent" + " nounwind willreturn memory(none)" * is_pure
            return _spaced(
                f"{call.type} asm", call.flags, f"{call.detail}({arguments})", attributes
            )
        signature = call.type.text
        if (callee := self.module.functions.get(call.detail)) and callee.variadic:
            signature += f" ({', '.join([*(each.type.text for each in callee.parameters), '...'])})"
        return f"{signature} @{_quoted(call.detail)}({arguments})"


_Body = Callable[[_FunctionPrinter, Instruction], str]
_BODIES: dict[str, _Body] = {
    **dict.fromkeys((*BINARY, "icmp", "fcmp"), _FunctionPrinter._binary),
    **dict.fromkeys(CASTS, lambda out, cast: f"{out._list(cast)} to {cast.type}"),
    **dict.fromkeys(("br", "switch"), _FunctionPrinter._branch),
    **dict.fromkeys(("call", "asm"), _FunctionPrinter._call),
    **dict.fromkeys(("extractvalue", "insertvalue"), _FunctionPrinter._aggregate),
    "phi": _FunctionPrinter._phi,
    "shufflevector": _FunctionPrinter._shuffle,
    "alloca": lambda out, alloca: alloca.element.text,
    "getelementptr": lambda out, address: f"{address.element}, {out._list(address)}",
    "load": lambda out, load: f"{load.type}, {out._list(load)}",
    "atomicrmw": lambda out, atomic: f"{atomic.detail} {out._list(atomic)}",
    "ret": lambda out, ret: out._list(ret) or "void",
}
