"""Gathers a thread's atomic updates of a buffer, such as a histogram, and applies them together.

If a kernel only ever adds to a buffer, and looks at no result, nothing can tell when it does so.
The same goes for the other operations on integers whose order does not matter.
"""

from ..binary import ArgumentKind
from ..ir import Builder, Function, Instruction, Value, constant, types
from ..ir.types import I1, I32, I64
from ..passes.cleanup import split_before
from ..passes.pointers import address_of, pointer_sources, space_of
from ..passes.prepare import PreparedKernel
from ..vectorize.addresses import linear_form
from ..vectorize.atomics import COMBINABLE
from .lower import combine

_SLOTS, _FEW_SLOTS = 1024, 16  # The second is for fixed addresses, and is cleared at one go.
_MOST_BUFFERS, _MOST_UPDATES = 4, 64


def tally_atomics(kernel: PreparedKernel, groups: Function) -> bool:
    """Send such updates through a direct-mapped table, which is emptied before returning.

    Before:  atomic add %p, %n
    After:   if (tags[slot of %p] is not %p's) { apply that slot, and take it over }
             totals[slot of %p] += %n
    """
    buffers = [
        (parameter, updates)
        for parameter, slot in zip(groups.parameters, kernel.slots, strict=False)
        if slot.kind is ArgumentKind.GLOBAL
        and slot.argument in kernel.variant.disjoint
        and kernel.variant.small_buffers
        and 0 < len(updates := _blind_updates(groups, parameter)) <= _MOST_UPDATES
    ]
    if not buffers or _may_signal(groups):
        return False
    for buffer, updates in buffers[:_MOST_BUFFERS]:
        table = _Table(groups, buffer, updates)
        for ret in groups.find("ret"):
            builder = Builder(groups, ret.block)
            ret.erase()
            table.apply_all(builder)
            builder.ret()
        for update in updates:
            builder = Builder(groups, update.block)
            rest = split_before(groups, update)
            table.update(builder, update)
            builder.jump(rest)
            update.erase()
    return True


def _may_signal(function: Function) -> bool:
    """Tell whether the host, or another kernel, may rely on when an update happens.

    A fence, which every order but the relaxed one has, publishes the updates before it. And a
    kernel that looks at shared variables may be waiting for an answer.
    """
    return bool(function.find("fence")) or any(
        access.users
        and (access.ordering or "volatile" in access.flags)
        and space_of(address_of(access)) not in (types.PRIVATE, types.LOCAL)
        for access in function.find("load", "atomicrmw", "cmpxchg")
    )


def _blind_updates(function: Function, buffer: Value) -> list[Instruction]:
    """Return all accesses to a buffer, if they are updates of one kind with unused results."""
    pointers, updates = [buffer], list[Instruction]()
    blocks = set(function.blocks)  # The regions that it was made from have the same parameters.
    for pointer in pointers:
        for user in (each for each in pointer.users if each.block in blocks):
            if pointer_sources(user) == [pointer] and user.opcode != "phi":
                pointers.append(user)
            elif user.opcode == "atomicrmw" and user.detail in COMBINABLE and not user.users:
                updates.append(user)
            else:
                return []
    return updates if len({(_operation(each), each.type) for each in updates}) == 1 else []


def _operation(update: Instruction) -> str:
    return "add" if update.detail == "sub" else update.detail


class _Table:
    """A slot's tag is the rest of the offset that it stands for."""

    def __init__(self, function: Function, buffer: Value, updates: list[Instruction]) -> None:
        self.buffer, self.type, self.operation = buffer, updates[0].type, _operation(updates[0])
        self.nothing = constant(self.type, COMBINABLE[self.operation][1](self.type.bits))
        is_fixed = all(len(linear_form(each.operands[0], True)[0]) == 1 for each in updates)
        self.slots = _FEW_SLOTS if is_fixed else _SLOTS

        builder = Builder(function, function.entry)
        self.tags = builder.alloca(types.array(I32, self.slots), 64)
        self.totals = builder.alloca(types.array(self.type, self.slots), 64)
        rest = split_before(function, function.entry.terminator)
        with builder.count(constant(I64, 0), constant(I64, self.slots), _FEW_SLOTS) as slot:
            builder.store(builder.splat(constant(I32, 0), _FEW_SLOTS), self._tag(builder, slot), 1)
            builder.store(builder.splat(self.nothing, _FEW_SLOTS), self._total(builder, slot), 1)
        builder.jump(rest)

    def update(self, builder: Builder, atomic: Instruction) -> None:
        address, amount = atomic.operands
        if atomic.detail == "sub":
            amount = builder.sub(constant(self.type, 0), amount)
        end, start = (builder.cast("ptrtoint", each, I32) for each in (address, self.buffer))
        offset, size = builder.sub(end, start), self.type.size
        place = builder.binary("and", offset, (self.slots - 1) * size)
        tag = builder.binary("xor", offset, place)
        slot = builder.resize(builder.binary("lshr", place, size.bit_length() - 1), I64)
        with builder.when(builder.compare("ne", builder.load(I32, self._tag(builder, slot)), tag)):
            self._apply(builder, slot)
            builder.store(tag, self._tag(builder, slot))
            builder.store(self.nothing, self._total(builder, slot))
        total = builder.load(self.type, self._total(builder, slot))
        builder.store(combine(builder, self.operation, total, amount), self._total(builder, slot))

    def apply_all(self, builder: Builder) -> None:
        with builder.count(constant(I64, 0), constant(I64, self.slots), _FEW_SLOTS) as first:
            totals = builder.load(
                types.vector(self.type, _FEW_SLOTS), self._total(builder, first), 1
            )
            used = builder.compare("ne", totals, builder.splat(self.nothing, _FEW_SLOTS))
            with (
                builder.when(builder.call("llvm.vector.reduce.or", I1, used)),
                builder.count(first, builder.add(first, _FEW_SLOTS)) as slot,
            ):
                self._apply(builder, slot)

    def _apply(self, builder: Builder, slot: Value) -> None:
        total = builder.load(self.type, self._total(builder, slot))
        with builder.when(builder.compare("ne", total, self.nothing)):
            tag = builder.resize(builder.load(I32, self._tag(builder, slot)), I64, signed=True)
            offset = builder.add(tag, builder.mul(slot, self.type.size))
            builder.atomic(self.operation, builder.offset(self.buffer, offset), total)

    def _tag(self, builder: Builder, slot: Value) -> Value:
        return builder.offset(self.tags, slot, I32)

    def _total(self, builder: Builder, slot: Value) -> Value:
        return builder.offset(self.totals, slot, self.type)
