"""Expands memcpy, memmove and memset into loads and stores, which can be widened."""

import re
from math import gcd

from ..ir import Builder, Function, Instruction, Type, Value, as_integer, constant, types
from ..ir.types import I64
from ..passes.cleanup import split_before
from ..passes.pointers import roots_of

_LONGEST_UNROLLED = 32


def expand_copies(function: Function) -> bool:
    """Expand those of constant length. A long memmove stays a call, as it has a direction."""
    calls = function.calls("llvm.mem")
    for call in reversed(calls):
        length = as_integer(call.operands[2])
        if length is None:
            continue
        unit = _unit(call, length)
        count, builder = length // unit.size, Builder.before(function, call)
        if count <= _LONGEST_UNROLLED:
            _move(builder, call, unit, [constant(I64, n) for n in range(count)])
        elif call.callee != "llvm.memmove":
            builder.anchor, rest = None, split_before(function, call)
            with builder.count(constant(I64, 0), constant(I64, count)) as index:
                _move(builder, call, unit, [index])
            builder.jump(rest)
        else:
            continue
        call.erase()
    return bool(calls)


def _move(builder: Builder, call: Instruction, unit: Type, indices: list[Value]) -> None:
    destination, source, _, is_volatile = call.operands
    flags = "volatile" if as_integer(is_volatile) else ""
    if call.callee == "llvm.memset":
        filling = builder.mul(builder.resize(source, unit), int.from_bytes(b"\1" * unit.size))
        values = [filling] * len(indices)
    else:
        loads = [builder.load(unit, builder.offset(source, n, unit, "inbounds")) for n in indices]
        for load in loads:
            load.flags = flags
        values = [*loads]
    for index, value in zip(indices, values, strict=True):
        builder.store(value, builder.offset(destination, index, unit, "inbounds")).flags = flags


def _unit(call: Instruction, length: int) -> Type:
    """Return the pieces to move: those that a private array is made of, or else words."""
    size = 4
    for root in roots_of(call.operands[0]) | roots_of(call.operands[1]):
        if isinstance(root, Instruction) and root.opcode == "alloca":
            element = root.element
            while isinstance(element, types.ArrayType | types.VectorType):
                element = element.element
            size = 8 if element.size == 8 and not isinstance(element, types.StructType) else size
    passing = call.passing or ("", "")
    for attributes in passing[: 1 if call.callee == "llvm.memset" else 2]:
        alignment = re.search(r"align (\d+)", attributes)
        size = gcd(size, int(alignment[1]) if alignment else 1)
    return types.integer(8 * gcd(size, length))
