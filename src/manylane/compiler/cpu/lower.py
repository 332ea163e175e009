"""The last rewrites before LLVM: what is cheaper, or only right, when done our way."""

from typing import cast

from .. import primitives
from ..ir import Builder, Function, Instruction, Opcode, Value, constant, poison, types
from ..ir.types import F32, I16
from ..passes.pointers import address_of, space_of
from ..target import Target

_OPERATORS = ("add", "sub", "and", "or", "xor", "fadd", "fsub")
_EXTREMA = {"min": "smin", "max": "smax", "umin": "umin", "umax": "umax"}
_ESTIMATES = {
    primitives.RECIPROCAL_ESTIMATE.name: ("rcp", "frecpe"),
    primitives.RSQRT_ESTIMATE.name: ("rsqrt", "frsqrte"),
}


def narrow_local_atomics(function: Function) -> bool:
    """Give atomics a local address for a generic one, while addresses can still be traced."""
    atomics = function.find("atomicrmw", "cmpxchg")
    local = [each for each in atomics if space_of(address_of(each)) == types.LOCAL]
    for atomic in local:
        builder, type = Builder.before(function, atomic), types.pointer(types.LOCAL)
        atomic.set_operand(0, builder.cast("addrspacecast", address_of(atomic), type))
    return bool(local)


def lower_local_atomics(function: Function) -> bool:
    """Make atomics on local memory plain, since one thread runs the whole group."""
    atomics = [
        each
        for each in function.find("atomicrmw", "cmpxchg")
        if space_of(address_of(each)) == types.LOCAL
        and (each.opcode == "cmpxchg" or each.detail in ("xchg", *_OPERATORS, *_EXTREMA))
    ]
    for atomic in atomics:
        builder, (address, *operands) = Builder.before(function, atomic), atomic.operands
        old = builder.load(operands[0].type, address)
        new, result = _updated(builder, atomic, old)
        builder.store(new, address)
        atomic.erase(result)
    return bool(atomics)


def _updated(builder: Builder, atomic: Instruction, old: Value) -> tuple[Value, Value]:
    """Return what an atomic operation stores, and what it returns."""
    operand = atomic.operands[-1]
    if atomic.opcode == "cmpxchg":
        matches = builder.compare("eq", old, atomic.operands[1])
        result = builder.with_field(builder.with_field(poison(atomic.type), old, 0), matches, 1)
        return builder.select(matches, operand, old), result
    return combine(builder, atomic.detail, old, operand), old


def combine(builder: Builder, operation: str, old: Value, operand: Value) -> Value:
    """Return what the `atomicrmw` of this name would store."""
    if operation in _OPERATORS:
        return builder.binary(cast(Opcode, operation), old, operand)
    if operation in _EXTREMA:
        return builder.intrinsic(_EXTREMA[operation], old, operand)
    return operand


def forget_alignment(function: Function) -> bool:
    """Let accesses be unaligned, as the host's own memory and by-value arguments may be.

    Stores around the cache, which their metadata tells apart, need their alignment.
    """
    for instruction in function.find("load", "store", "call"):
        if instruction.callee.startswith("llvm.mem"):
            instruction.passing = ()
        elif instruction.align and not (instruction.ordering or instruction.metadata):
            instruction.align = 1
    return True


def lower_estimates(function: Function, target: Target) -> bool:
    """Use the target's reciprocal estimates, which give each lane the same bits at any width."""
    calls = [call for call in function.calls(primitives.PREFIX) if call.callee in _ESTIMATES]
    for call in calls:
        builder, (operand,) = Builder.before(function, call), call.operands
        is_scalar, lanes = operand.type is F32, operand.type.lanes
        register = builder.splat(operand, 1) if is_scalar else operand
        width = max(lanes, 4)
        if lanes < width:
            register = builder.shuffle(register, None, [n % lanes for n in range(width)])
        result = _estimate(builder, register, *_ESTIMATES[call.callee], target)
        if is_scalar:
            result = builder.extract(result, 0)
        elif lanes < width:
            result = builder.shuffle(result, None, range(lanes))
        call.erase(result)
    return bool(calls)


def _estimate(builder: Builder, operand: Value, x86: str, neon: str, target: Target) -> Value:
    bits = operand.type.bits
    if not target.is_x86:
        return builder.intrinsic(f"aarch64.neon.{neon}", operand)
    if target.has_masks:
        every_lane = constant(I16 if bits == 512 else types.I8, -1)
        return builder.intrinsic(f"x86.avx512.{x86}14.ps.{bits}", operand, 0, every_lane)
    return builder.intrinsic(
        f"x86.avx.{x86}.ps.256" if bits == 256 else f"x86.sse.{x86}.ps", operand
    )
