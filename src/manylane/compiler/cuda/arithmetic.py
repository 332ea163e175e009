"""Division, roots and conversions in hardware, with the same bits in every variant."""

from .. import primitives
from ..binary import ProgramBinary
from ..ir import Builder, Function, Instruction, Value, constant
from ..ir.types import F32, F64, I1, I32, integer

_ESTIMATES = {
    primitives.RECIPROCAL_ESTIMATE.name: "llvm.nvvm.rcp.approx.ftz.f",
    primitives.RSQRT_ESTIMATE.name: "llvm.nvvm.rsqrt.approx.ftz.f",
}
_CONVERSIONS = {"llvm.fptosi.sat": "llvm.nvvm.f2i.rz", "llvm.fptoui.sat": "llvm.nvvm.f2ui.rz"}


def relax_arithmetic(function: Function, program: ProgramBinary) -> bool:
    """Use the forms that are good to 2 ulp, where OpenCL C allows 2.5 or 3.

    This comes before a variant's constants go in, which LLVM would divide exactly. Only the
    program's own divisions are relaxed: those inside built-ins have their own budgets of error.
    """
    for call in function.calls(primitives.PREFIX):
        call.detail = _ESTIMATES.get(call.detail, call.detail)
    if program.correctly_rounded_division:
        return False
    flush = ".ftz" if program.denormals_are_zero or program.fast_math else ""
    quotient = f"div.approx{flush}.f" if program.fast_math else f"div.full{flush}"
    forms = {each: quotient for each in function.find("fdiv") if "!fpmath" in each.metadata}
    forms |= dict.fromkeys(function.calls("llvm.sqrt"), f"sqrt.approx{flush}.f")
    singles = [each for each in forms if each.type.scalar is F32]
    for each in singles:
        each.erase(_for_each_lane(Builder.before(function, each), f"llvm.nvvm.{forms[each]}", each))
    return bool(singles)


def _for_each_lane(builder: Builder, callee: str, original: Instruction) -> Value:
    result = original.type.scalar
    if original.type is result:
        return builder.call(callee, result, *original.operands)
    return builder.pack(
        [
            builder.call(callee, result, *(builder.extract(x, lane) for x in original.operands))
            for lane in range(original.type.lanes)
        ]
    )


def lower_conversions(function: Function) -> bool:
    """From float to int, the hardware clamps and gives 0 for NaN without LLVM's six more steps."""
    calls = [
        call
        for call in function.calls("llvm.fpto")
        if call.callee in _CONVERSIONS
        and (call.operands[0].type.scalar, call.type.scalar) == (F32, I32)
    ]
    for call in calls:
        call.erase(_for_each_lane(Builder.before(function, call), _CONVERSIONS[call.callee], call))
    return bool(calls)


def shorten_reciprocals(function: Function) -> bool:
    """Use `rcp.approx`, which is `div.full` less the steps that a numerator of one spares."""
    divisions = function.calls("llvm.nvvm.div.full")
    reciprocals = [call for call in divisions if call.operands[0] is constant(F32, 1)]
    for call in reciprocals:
        call.opcode, call.flags, call.detail, call.passing = "fdiv", "afn", "", ()
    return bool(reciprocals)


def hide_constants(function: Function, zero: Value) -> bool:
    """Keep the assembler from folding an approximation, which it does not do as the hardware does.

    Before:  %r = rcp.approx %x
    After:   %r = rcp.approx (is.constant(%x) ? %x | %zero_at_run_time : %x)
    """
    calls = [
        call
        for call in function.calls("llvm.nvvm.")
        if call.type in (F32, F64) and (".approx" in call.callee or ".full" in call.callee)
    ]
    for call in calls:
        builder, operand = Builder.before(function, call), call.operands[-1]
        word = integer(call.type.bits)
        bits = builder.binary(
            "or", builder.cast("bitcast", operand, word), builder.resize(zero, word)
        )
        is_constant = builder.call("llvm.is.constant", I1, operand)
        hidden = builder.select(is_constant, builder.cast("bitcast", bits, call.type), operand)
        call.set_operand(len(call.operands) - 1, hidden)
    return bool(calls)
