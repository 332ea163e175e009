"""Shares the code of masked accesses that the processor has no instruction for."""

from collections import defaultdict

from ..ir import Builder, Function, Instruction, Module, Parameter, Type
from ..ir.types import VOID
from ..target import Target
from ..variant import Tier

_MOST_INLINE = 8


def outline_masked_accesses(module: Module, function: Function, target: Target, tier: Tier) -> bool:
    """Call one function for each kind of emulated access, where there are many of a kind.

    LLVM emulates one with a branch for each lane, at about 10 ms of compile time. The best tier
    shares only loads, which it needs just at the ends of pages.

    Before:  %v = call <8 x i8> @llvm.masked.load(ptr %p, <8 x i1> %lanes, <8 x i8> zeroinitializer)
    After:   %v = call <8 x i8> @masked_access.0(ptr %p, <8 x i1> %lanes, …)
    """
    kinds: dict[tuple[str | Type, ...], list[Instruction]] = defaultdict(list)
    for call in function.calls("llvm.masked."):
        if _is_emulated(call, target) and (tier is Tier.QUICK or call.callee.endswith("load")):
            kinds[call.callee, *(operand.type for operand in call.operands)].append(call)
    common = [calls for calls in kinds.values() if len(calls) > _MOST_INLINE]
    for number, calls in enumerate(common):
        name = f"masked_access.{number}"
        module.functions[name] = _wrapper(name, calls[0])
        for call in calls:
            call.erase(Builder.before(function, call).call(name, call.type, *call.operands))
    return bool(common)


def _is_emulated(call: Instruction, target: Target) -> bool:
    bits = 8 * (call.operands[0].type if call.type is VOID else call.type).scalar.size
    if "gather" in call.callee or "scatter" in call.callee:
        is_native = target.has_masks or (target.name == "avx2" and "gather" in call.callee)
        return bits < 32 or not is_native
    return not (target.has_masks or (target.name == "avx2" and bits >= 32))


def _wrapper(name: str, call: Instruction) -> Function:
    parameters = [Parameter(operand.type) for operand in call.operands]
    builder = Builder(Function(name, call.type, parameters, [], "nounwind noinline", "internal"))
    result = builder.call(call.callee, call.type, *parameters)
    builder.ret(*([] if call.type is VOID else [result]))
    return builder.function
