"""Finds the loads or stores in a block that are fields of one record, such as a float4's."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass

from ..ir import Block, Instruction, Value, types
from ..passes.cleanup import has_effect
from ..passes.pointers import accessed_type, address_of, may_overlap, roots_of
from .addresses import is_small, keeps_stride, linear_form
from .analysis import Analysis
from .packets import Mask, Packets
from .tile import without_promise

_LONGEST_RECORD = 16
_MOST_OPEN = 24  # Each access is compared with this many bundles at most.


@dataclass
class Bundle:
    """Accesses of one size, by field number. All happen at `anchor`: the first load or last store.

    `period` is the distance from record to record, in fields, if that is short and constant; the
    records are then moved as whole vectors. Otherwise the fields are consecutive, and each lane
    moves its own record. A period that `is_guessed` is tested at run time.
    """

    fields: dict[int, Instruction]
    anchor: Instruction
    period: int | None
    is_guessed: bool = False


@dataclass
class _Candidates:
    is_store: bool
    size: int
    roots: set[Value]
    members: dict[int, Instruction]


def find_bundles(packets: Packets, block: Block, mask: Mask) -> dict[Instruction, Bundle]:
    """Return the bundle of each access that has one."""
    return {
        member: bundle
        for candidates in _movable_together(packets, block)
        for bundle in _divide(packets, candidates, mask)
        for member in bundle.fields.values()
    }


def is_scattered(analysis: Analysis, access: Instruction) -> bool:
    """Tell whether a packet's numbers are neither one and the same nor next to each other."""
    type, stride = accessed_type(access), analysis[address_of(access)].guess
    is_number = isinstance(type, types.IntType | types.FloatType) and type.bits == 8 * type.size
    return is_number and stride not in (0, type.size, -type.size)


def _movable_together(packets: Packets, block: Block) -> Iterator[_Candidates]:
    """Yield sets of accesses at constant distances that nothing in between conflicts with."""
    growing: dict[tuple[Hashable, bool], _Candidates] = {}
    for instruction in block:
        is_store = instruction.opcode == "store"
        is_access = is_store or instruction.opcode == "load"
        if not is_access or instruction.ordering or instruction.flags:
            if has_effect(instruction) and instruction.callee != "llvm.prefetch":
                yield from growing.values()
                growing = {}
            continue
        scatters = is_scattered(packets.shapes, instruction)
        if not scatters and not growing:
            continue
        address, size = address_of(instruction), accessed_type(instruction).size
        # A pointer that has crossed a barrier is no object of its own, as a primitive's would be.
        roots = set(map(without_promise, roots_of(address)))
        terms, offset = linear_form(address, is_small(packets, address))
        key = (terms, size, offset % size), is_store
        for other_key, other in list(growing.items()):
            if other_key[0] == key[0]:
                # Loads move up, past every store since the first of them.
                conflicts = offset in other.members or (is_store and not other.is_store)
                if packets.setting.keeps_order and other.is_store:
                    conflicts |= _may_meet(other, instruction, offset, packets.shapes)
            else:
                overlaps = any(may_overlap(a, b) for a in roots for b in other.roots)
                conflicts = overlaps and (is_store or other.is_store)
            if conflicts:
                yield growing.pop(other_key)
        if len(growing) > _MOST_OPEN:
            yield growing.pop(next(iter(growing)))
        if scatters:
            growing.setdefault(key, _Candidates(is_store, size, roots, {})).members[offset] = (
                instruction
            )
    yield from growing.values()


def _may_meet(stores: _Candidates, access: Instruction, offset: int, analysis: Analysis) -> bool:
    """Tell whether an access may have to follow what another item writes with these stores."""
    if stride := analysis[address_of(access)].lane:
        return any((offset - each) % stride == 0 for each in stores.members)
    # Each lane stores its ascending fields before the next lane's, as the loop would.
    return access.opcode == "load" or offset != max(stores.members) + stores.size


def _divide(packets: Packets, candidates: _Candidates, mask: Mask) -> Iterator[Bundle]:
    members, size = candidates.members, candidates.size
    order = {member: n for n, member in enumerate(members.values())}
    offsets = sorted(members)
    while offsets:
        periods = {_period(packets, members[each], mask) for each in offsets[:_LONGEST_RECORD]}
        period = periods.pop() if len(periods) == 1 else None
        taken = [
            each for each in offsets[: period or 0] if each < offsets[0] + (period or 0) * size
        ]
        if not _is_dense(packets, len(taken), period, candidates.is_store):
            period, longest = None, min(packets.lanes, 32 // size)
            taken = [o for n, o in enumerate(offsets[:longest]) if o == offsets[0] + n * size]
        fields = {(offset - offsets[0]) // size: members[offset] for offset in taken}
        offsets = offsets[len(taken) :]
        if period or len(fields) > 1:
            anchor = (max if candidates.is_store else min)(fields.values(), key=order.__getitem__)
            if not period and packets.shapes[address_of(anchor)].guess == len(fields) * size:
                yield Bundle(fields, anchor, len(fields), is_guessed=True)
            else:
                yield Bundle(fields, anchor, period)


def _period(packets: Packets, access: Instruction, mask: Mask) -> int | None:
    address, size = address_of(access), accessed_type(access).size
    stride = packets.shapes[address].lane
    if not stride or stride % size or not 1 < stride // size <= _LONGEST_RECORD:
        return None
    return stride // size if keeps_stride(packets, address, mask) else None


def _is_dense(packets: Packets, count: int, period: int | None, is_store: bool) -> bool:
    """Tell whether enough of each record is used for whole vectors to pay."""
    if period is None:
        return False
    if is_store and count < period:  # The gaps are others' to write, so this takes masks.
        return packets.setting.target.has_masks and period <= 4 * count
    return period <= 4 * count
