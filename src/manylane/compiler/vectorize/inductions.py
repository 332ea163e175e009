"""Analyses of how addresses move from one trip of a loop to the next."""

from ..ir import Instruction, Loop, Value, as_integer, constant
from ..passes.pointers import ACCESSES, accessed_type, address_of
from .addresses import linear_form


def step_of(phi: Instruction, loop: Loop) -> tuple[Value, int] | None:
    """Return what a header's phi gains in each trip, as a value from outside and a factor."""
    following = _without_casts(phi.value_from(loop.latches[0]))
    if len(loop.latches) > 1 or not isinstance(following, Instruction):
        return None
    others = [operand for operand in following.operands if _without_casts(operand) is not phi]
    if len(following.operands) != 2 or len(others) != 1:
        return None
    if isinstance(others[0], Instruction) and others[0].block in loop.blocks:
        return None
    if following.opcode == "getelementptr" and following.operands[0] is phi:
        return others[0], following.element.size
    if following.opcode != "add":
        return None
    if following.type is phi.type:
        return others[0], 1
    known = as_integer(others[0])
    return None if known is None else (constant(phi.type, known), 1)


def _without_casts(value: Value) -> Value:
    """An `int` that is compared with a `size_t` may change its width twice in each trip."""
    if isinstance(value, Instruction) and value.opcode in ("trunc", "zext", "sext"):
        return value.operands[0]
    return value


def advance_of(address: Value, loop: Loop) -> int | None:
    """Return how many bytes an address moves in each trip, if that is constant."""
    advance = 0
    for term, scale in linear_form(address, modular=True)[0]:
        if not isinstance(term, Instruction) or term.block not in loop.blocks:
            continue
        is_counter = term.opcode == "phi" and term.block is loop.header
        step = step_of(term, loop) if is_counter else None
        if step is None or (known := as_integer(step[0])) is None:
            return None
        advance += scale * known * step[1]
    return advance


def walks_forward(access: Instruction, loop: Loop) -> bool:
    """Tell whether each trip takes the element after the last trip's."""
    return advance_of(address_of(access), loop) == accessed_type(access).size


def accesses_in(loop: Loop) -> list[Instruction]:
    """Return the loop's loads, stores and atomic operations."""
    return [each for block in loop.blocks for each in block if each.opcode in ACCESSES]
