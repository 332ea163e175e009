"""The half-precision conversions that LLVM calls on x86 and that the C library lacks."""

from ..ir import Builder, Function, Module, Parameter, Type, Value, constant, types
from ..ir.types import F16, F32, F64, I16, I32


def define_half_conversions(module: Module) -> None:
    """Add them to the module, hidden from other shared objects."""
    for name, source, result in (
        ("__extendhfsf2", F16, F32),
        ("__extendhfdf2", F16, F64),
        ("__truncsfhf2", F32, F16),
        ("__truncdfhf2", F64, F16),
    ):
        operand = Parameter(source)
        builder = Builder(Function(name, result, [operand], [], "nounwind noinline", "hidden"))
        builder.ret(
            _narrow(builder, operand) if result is F16 else _widen(builder, operand, result)
        )
        module.functions[name] = builder.function


def narrow_doubles_by_floats(function: Function) -> bool:
    """Convert vectors of doubles to halves without a call for each lane.

    The float in between is rounded to odd, so that rounding it again does no harm.
    """
    casts = [
        cast
        for cast in function.find("fptrunc")
        if cast.type.lanes > 1 and (cast.operands[0].type.scalar, cast.type.scalar) == (F64, F16)
    ]
    for cast in casts:
        builder, (exact,) = Builder.before(function, cast), cast.operands
        singles, words = cast.type.with_scalar(F32), cast.type.with_scalar(I32)
        nearest = builder.cast("fptrunc", exact, singles)
        back = builder.cast("fpext", nearest, exact.type)
        is_beyond = builder.compare("ogt", *(builder.intrinsic("fabs", n) for n in (back, exact)))
        bits = builder.sub(
            builder.cast("bitcast", nearest, words), builder.resize(is_beyond, words)
        )
        odd = builder.either(bits, builder.resize(builder.compare("one", back, exact), words))
        cast.set_operand(0, builder.cast("bitcast", odd, singles))
    return bool(casts)


def _widen(builder: Builder, half: Value, result: Type) -> Value:
    bits = builder.resize(builder.cast("bitcast", half, I16), I32)
    magnitude = builder.binary("and", bits, 0x7FFF)
    is_special = builder.compare("uge", magnitude, 0x7C00)
    bias = builder.select(is_special, constant(I32, 224 << 23), 112 << 23)
    normal = builder.add(builder.binary("shl", magnitude, 13), bias)
    scaled = builder.binary("fmul", builder.cast("sitofp", magnitude, F32), 2.0**-24)
    is_denormal = builder.compare("ult", magnitude, 0x400)
    unsigned = builder.select(is_denormal, builder.cast("bitcast", scaled, I32), normal)
    sign = builder.binary("shl", builder.binary("and", bits, 0x8000), 16)
    single = builder.cast("bitcast", builder.binary("or", unsigned, sign), F32)
    return builder.cast("fpext", single, result)


def _narrow(builder: Builder, value: Value) -> Value:
    """Round to the nearest half, ties to even."""
    word = types.integer(value.type.bits)
    fraction, bias = (23, 127) if value.type is F32 else (52, 1023)
    dropped = fraction - 10
    magnitude = builder.intrinsic("fabs", value)
    bits = builder.cast("bitcast", magnitude, word)

    is_odd = builder.binary("and", builder.binary("lshr", bits, dropped), 1)
    nudge = (1 << (dropped - 1)) - 1 - ((bias - 15) << fraction)
    normal = builder.binary("lshr", builder.add(builder.add(bits, is_odd), nudge), dropped)
    # Adding a number whose last place is the least half leaves the rounded count in the low bits.
    shifted = builder.binary("fadd", magnitude, 2.0 ** (fraction - 24))
    denormal = builder.binary("and", builder.cast("bitcast", shifted, word), 0x7FF)

    half = builder.select(builder.compare("olt", magnitude, 2.0**-14), denormal, normal)
    half = builder.select(builder.compare("olt", magnitude, 65520.0), half, 0x7C00)
    half = builder.select(builder.compare("ord", value, value), half, 0x7E00)
    sign = builder.binary("lshr", builder.cast("bitcast", value, word), word.bits - 16)
    signed = builder.binary("or", half, builder.binary("and", sign, 0x8000))
    return builder.cast("bitcast", builder.resize(signed, I16), F16)
