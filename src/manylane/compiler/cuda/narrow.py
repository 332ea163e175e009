"""Turns bytes and shorts into floats with the adder, which is eight times as fast as the converter.

Vectors are left alone: for their elements the assembler already avoids that unit.
"""

from ..ir import Builder, Function, Instruction, Value, as_integer, constant
from ..ir.types import F32, I8, I16, I32

# A float in whose last place a unit is 1, and which leaves room for negative numbers.
_SHIFTER, _SHIFTER_BITS = 1.5 * 2**23, 0x4B400000
_MASK_BYTES: dict[int | None, int] = {0xFF: 1, 0xFFFF: 2}
_SHIFT_BYTES: dict[int | None, int] = {8: 1, 16: 2, 24: 3}


def float_by_adding(function: Function, zero: Value) -> bool:
    """Put each narrow integer in the mantissa of a float, and subtract the rest of that.

    Before:  %f = uitofp i8 %x
    After:   %f = bitcast(zext(%x) + bits of SHIFTER) - SHIFTER
    """
    is_changed = False
    for conversion in (*function.find("uitofp"), *function.find("sitofp")):
        builder = Builder.before(function, conversion)
        if conversion.type is F32 and (bits := _shifted(builder, conversion, zero)):
            shifted = builder.cast("bitcast", bits, F32)
            conversion.erase(builder.binary("fsub", shifted, constant(F32, _SHIFTER)))
            is_changed = True
    return is_changed


def _shifted(builder: Builder, conversion: Instruction, zero: Value) -> Value | None:
    (integer,) = conversion.operands
    if not isinstance(integer, Instruction) or integer.opcode == "extractelement":
        return None
    if integer.type in (I8, I16):
        word = builder.resize(integer, I32, signed=conversion.opcode == "sitofp")
        return builder.add(word, _SHIFTER_BITS)
    if integer.type is not I32 or not (field := _field(integer)):
        return None
    # Each digit of the selector picks a byte: 0 to 3 of the word, and 4 to 7 of the shifter.
    word, chosen = field
    selector = sum(byte << 4 * at for at, byte in enumerate([*chosen, *range(4 + len(chosen), 8)]))
    shifter = builder.add(zero, _SHIFTER_BITS)  # Only one operand can be a constant.
    return builder.call("llvm.nvvm.prmt", I32, word, shifter, constant(I32, selector))


def _field(integer: Instruction) -> tuple[Value, range] | None:
    """Return a word and the one or two of its bytes that shifting and masking leave."""
    word: Value = integer
    first, count = 0, 4
    if integer.opcode == "and" and (mask := as_integer(integer.operands[1])) in _MASK_BYTES:
        word, count = integer.operands[0], _MASK_BYTES[mask]
    if isinstance(word, Instruction) and word.opcode == "lshr":
        first = _SHIFT_BYTES.get(as_integer(word.operands[1]), 0)
        word = word.operands[0] if first else word
    chosen = range(first, min(first + count, 4))
    return (word, chosen) if len(chosen) <= 2 else None
