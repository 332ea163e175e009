"""Finds which elements of a vector a load is for, and which a store changes.

clang reads a whole vector to take `v.x`, and reads and writes a whole one to assign it. The other
elements may well be uninitialised.
"""

from collections.abc import Iterator
from enum import IntEnum

from ..ir import Function, Instruction, Value, as_integer, types
from ..ir.nodes import BINARY, CASTS

_CHOICES = {"phi", "select", "freeze"}
_BY_ELEMENT = BINARY | CASTS | _CHOICES | {"fneg", "icmp", "fcmp"}
_MOVES = ("insertelement", "shufflevector")


class _Fate(IntEnum):
    """What has become of a loaded element."""

    UNCHANGED = 0
    MAYBE_REPLACED = 1
    COMPUTED_WITH = 2


def find_significant_lanes(function: Function) -> dict[Instruction, int]:
    """Return a bit for each element that counts, for the loads and stores of which not all do."""
    found: dict[Instruction, int] = {}
    for load in function.find("load"):
        if load.ordering or not isinstance(load.type, types.VectorType):
            if not load.users and not load.ordering:
                found[load] = 0
            continue
        every = (1 << load.type.lanes) - 1
        needed = sum(_is_needed(load, lane, found) << lane for lane in range(load.type.lanes))
        if needed != every:
            found[load] = needed
    return found


def _is_needed(load: Instruction, lane: int, stores: dict[Instruction, int]) -> bool:
    """Follow an element to its uses. Strike it from the stores that put it back unchanged."""
    pending: list[tuple[Value, int, _Fate]] = [(load, lane, _Fate.UNCHANGED)]
    seen, is_needed = set(pending), False
    while pending:
        value, place, fate = pending.pop()
        for user in value.users:
            if user.opcode == "store" and user.operands[1] is load.operands[0] and place == lane:
                is_needed |= fate is _Fate.COMPUTED_WITH
                if fate is _Fate.UNCHANGED:
                    stores[user] = stores.get(user, (1 << value.type.lanes) - 1) & ~(1 << lane)
            elif user.opcode == "extractelement":
                is_needed |= as_integer(user.operands[1]) == place and bool(user.users)
            elif user.opcode in _MOVES or _is_by_element(user, value):
                after = max(fate, _fate_in(user))
                steps = {(user, each, after) for each in _destinations(user, value, place)} - seen
                seen |= steps
                pending += steps
            else:
                is_needed = True
    return is_needed


def _is_by_element(user: Instruction, value: Value) -> bool:
    is_operation = user.opcode in _BY_ELEMENT or user.callee in ("llvm.fma", "llvm.fmuladd")
    return is_operation and user.type.lanes == value.type.lanes


def _fate_in(user: Instruction) -> _Fate:
    """After `v[i] = x`, any element may have been set."""
    is_dynamic = user.opcode == "insertelement" and as_integer(user.operands[2]) is None
    if is_dynamic or user.opcode in _CHOICES:
        return _Fate.MAYBE_REPLACED
    return _Fate.UNCHANGED if user.opcode in _MOVES else _Fate.COMPUTED_WITH


def _destinations(user: Instruction, value: Value, place: int) -> Iterator[int]:
    if user.opcode == "shufflevector":
        pairs = enumerate(user.operands)
        sources = {side * value.type.lanes + place for side, each in pairs if each is value}
        yield from (lane for lane, source in enumerate(user.indices) if source in sources)
    elif user.opcode != "insertelement" or as_integer(user.operands[2]) != place:
        yield place
