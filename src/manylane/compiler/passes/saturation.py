"""Expands conversions from floats to integers.

LLVM would take their vectors apart for x86, and has no code for those to 128 bits on a GPU.
"""

from ..ir import Builder, Function, Type, Value, constant
from ..ir.types import F16, F32, F64, I32

_EXACT_BITS: dict[Type, int] = {F32: 24, F64: 53}


def lower_saturating_conversions(function: Function, least_bits: int = 1) -> bool:
    """Put clamps around plain conversions. A NaN gives 0."""
    calls = [*function.calls("llvm.fptosi.sat"), *function.calls("llvm.fptoui.sat")]
    calls = [call for call in calls if call.type.scalar.bits >= least_bits]
    for call in calls:
        builder, (real,) = Builder.before(function, call), call.operands
        if real.type.scalar is F16:
            real = builder.cast("fpext", real, real.type.with_scalar(F32))
        call.erase(_saturated(builder, real, call.type, call.callee == "llvm.fptosi.sat"))
    return bool(calls)


def _saturated(builder: Builder, real: Value, type: Type, is_signed: bool) -> Value:
    bits = type.scalar.bits
    lowest = -(1 << (bits - 1)) if is_signed else 0
    largest = lowest + (1 << bits) - 1
    # In this form each clamp is one instruction, and the first turns a NaN into the lowest value.
    inside = builder.select(builder.compare("ogt", real, lowest), real, lowest)
    is_exact = bits <= _EXACT_BITS[real.type.scalar]
    if is_exact:
        inside = builder.select(builder.compare("olt", inside, largest), inside, largest)
    if bits < 32:
        result = builder.resize(builder.cast("fptosi", inside, type.with_scalar(I32)), type)
    else:
        result = builder.cast("fptosi" if is_signed else "fptoui", inside, type)
    if not is_exact:  # The largest integer is not a float, but the next one is.
        is_beyond = builder.compare("oge", real, largest + 1)
        result = builder.select(is_beyond, constant(type, largest), result)
    return builder.select(builder.compare("ord", real, real), result, 0) if is_signed else result
