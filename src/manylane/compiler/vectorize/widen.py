"""Emits the vector form of each instruction in a block."""

from collections.abc import Callable
from functools import partial

from .. import primitives
from ..ir import Block, Instruction, constant
from ..ir.nodes import DIVISIONS, TERMINATORS
from ..ir.types import I32, I64
from ..passes.cleanup import has_effect
from ..passes.pointers import address_of
from .analysis import is_pure_call
from .atomics import widen_atomic
from .bundles import find_bundles
from .division import widen_division
from .interleave import is_transposed, widen_bundle, widen_transposed
from .lanes import for_each_lane
from .memory import widen_load, widen_store
from .packets import Mask, Packets
from .prefetch import PREFETCH, widen_prefetch
from .sub_groups import widen_ballot, widen_shuffle
from .tile import FIRST, INDEX, LANE, PACKET, STRIDED

# Intrinsics that work lane by lane, with the operands that stay scalar.
# fmt: off
ELEMENTWISE: dict[str, tuple[int, ...]] = {
    **{f"llvm.{name}": () for name in (
        "fma", "fmuladd", "sqrt", "fabs", "copysign", "floor", "ceil", "trunc", "rint", "nearbyint",
        "round", "roundeven", "minnum", "maxnum", "minimum", "maximum", "minimumnum", "maximumnum",
        "ldexp", "canonicalize", "smin", "smax", "umin", "umax", "scmp", "ucmp", "fshl", "fshr",
        "ctpop", "bswap", "bitreverse", "sadd.sat", "uadd.sat", "ssub.sat", "usub.sat",
        "fptosi.sat", "fptoui.sat", "ptrmask", "sadd.with.overflow", "uadd.with.overflow",
        "ssub.with.overflow", "usub.with.overflow", "smul.with.overflow", "umul.with.overflow",
    )},
    **{f"llvm.{name}": (1,) for name in ("abs", "ctlz", "cttz", "is.fpclass")},
    **{each.name: () for each in (primitives.RECIPROCAL_ESTIMATE, primitives.RSQRT_ESTIMATE,
                                  primitives.IS_LOCAL, primitives.IS_PRIVATE)},
}
# fmt: on

_CHEAP_BLOCK = 12


def widen_block(packets: Packets, block: Block, mask: Mask) -> None:
    """Emit a block's instructions, other than its phis and terminator."""
    bundles = find_bundles(packets, block, mask)
    packets.setting.merged.update(bundles)
    for instruction in block:
        packets.builder.location = instruction.location or packets.builder.location
        if bundle := bundles.get(instruction):
            if instruction is bundle.anchor:
                widen_bundle(packets, bundle, mask)
        elif is_transposed(packets, instruction, mask):
            packets.setting.merged.add(instruction)
            widen_transposed(packets, instruction)
        elif instruction.opcode != "phi" and instruction.opcode not in TERMINATORS:
            _handler(instruction)(packets, instruction, mask)


def is_cheap_and_safe(packets: Packets, block: Block) -> bool:
    """Tell whether a block had better run even with no active item than be tested for one."""
    cost = 0
    for instruction in block:
        if instruction.opcode in ("load", "store") and not instruction.ordering:
            shape = packets.shapes[address_of(instruction)]
            if not packets.setting.target.has_masks or not shape.lane:
                return False
            cost += 3
        elif instruction.opcode == "br":
            cost += _CHEAP_BLOCK * len(instruction.operands)
        elif instruction.opcode in (*DIVISIONS, "fdiv") or (
            instruction.opcode not in TERMINATORS and has_effect(instruction)
        ):
            return False
        else:
            cost += _CHEAP_BLOCK if instruction.callee == "llvm.sqrt" else 1
    return cost < _CHEAP_BLOCK


_Handler = Callable[[Packets, Instruction, Mask], None]


def _handler(instruction: Instruction) -> _Handler:
    if instruction.ordering:
        return _emit_once if instruction.opcode == "fence" else widen_atomic
    if handler := _HANDLERS.get(instruction.callee or instruction.opcode):
        return handler
    if instruction.opcode == "call" and has_effect(instruction) and not is_pure_call(instruction):
        return for_each_lane
    return _widen_pure


def _widen_pure(packets: Packets, instruction: Instruction, mask: Mask) -> None:
    shape, callee = packets.shapes[instruction], instruction.callee
    if shape.is_affine:
        return
    if shape.lane == 0:
        # The first lane may be idle, and then `nuw` and its like need not hold for its operands.
        keep_flags = all(packets.shapes[each].lane == 0 for each in instruction.operands)
        for packet in packets.basis(shape):
            operands = [packets.scalar(operand, packet) for operand in instruction.operands]
            packets.scalars[instruction, packet] = packets.copy(
                instruction, operands, instruction.type, keep_flags
            )
    elif callee and callee not in ELEMENTWISE:
        for_each_lane(packets, instruction, mask)
    else:
        for packet in packets.basis(shape):
            kept_scalar = ELEMENTWISE.get(callee, ())
            packets.vectors[instruction, packet] = packets.widen(instruction, packet, kept_scalar)


def _widen_to_float(packets: Packets, cast: Instruction, mask: Mask) -> None:
    """Before AVX-512, x86 converts only 32-bit integers in vectors. Most `size_t`s are small."""
    (operand,), shape, target = cast.operands, packets.shapes[cast], packets.setting.target
    if operand.type is not I64 or shape.lane == 0 or target.has_masks or not target.is_x86:
        _widen_pure(packets, cast, mask)
        return
    builder, type = packets.builder, packets.wide(cast.type)
    for packet in packets.basis(shape):
        whole = builder.emit("freeze", packets.wide(I64), packets.vector(operand, packet))
        short = builder.resize(whole, packets.wide(I32))
        moved, limit = (
            (builder.add(whole, 2**31), 2**32) if cast.opcode == "sitofp" else (whole, 2**31)
        )
        packets.vectors[cast, packet] = packets.choose(
            packets.holds(
                builder.compare("ult", moved, limit), packets.sharing(mask, shape, packet)
            ),
            partial(builder.cast, "sitofp", short, type),
            partial(builder.cast, cast.opcode, whole, type),
        )


def _emit_once(packets: Packets, instruction: Instruction, mask: Mask) -> None:
    packets.builder.insert(instruction.copy(()))


def _nothing(packets: Packets, instruction: Instruction, mask: Mask) -> None:
    """For what was defined beforehand, or what running in step makes needless."""


def _number_packets(packets: Packets, call: Instruction, mask: Mask) -> None:
    for packet in packets.tile.packets:
        packets.scalars[call, packet] = constant(I32, packet if call.callee == PACKET.name else 0)


def _take_first(packets: Packets, call: Instruction, mask: Mask) -> None:
    packets.scalars[call, 0] = packets.scalar(call.operands[0], 0)


def _widen_strided(packets: Packets, call: Instruction, mask: Mask) -> None:
    shape = packets.shapes[call]
    vectors = [packets.vector(call.operands[0], packet) for packet in packets.basis(shape)]
    packets.define(call, [packets.builder.extract(vector, 0) for vector in vectors] + vectors)


_HANDLERS: dict[str, _Handler] = {
    "load": widen_load,
    "store": widen_store,
    "debug": _nothing,
    **dict.fromkeys(("sitofp", "uitofp"), _widen_to_float),
    **dict.fromkeys(DIVISIONS, widen_division),
    **dict.fromkeys((INDEX[0].name, INDEX[1].name, INDEX[2].name), _nothing),
    **dict.fromkeys((LANE.name, PACKET.name), _number_packets),
    FIRST: _take_first,
    STRIDED: _widen_strided,
    PREFETCH: widen_prefetch,
    primitives.SUB_GROUP_BARRIER.name: _nothing,
    primitives.SUB_GROUP_BALLOT.name: widen_ballot,
    primitives.SUB_GROUP_SHUFFLE.name: widen_shuffle,
}
