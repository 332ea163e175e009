"""Routes every access of a kernel through routines/, with the object that it is meant for.

Before:  %x = load float, ptr %address
After:   %checked = call @manylane_check_read(%item, %site, %object, %address)
         %x = load float, ptr %checked

A routine hands back spare zeros for a bad address, so accesses need no branches.
"""

from collections.abc import Iterator
from functools import cache, partial

from ..binary import KernelInfo
from ..ir import Builder, Function, Instruction, Module, Value, as_integer, types
from ..ir.types import ArrayType
from ..passes.arguments import Slot
from ..passes.cleanup import prune_branches, remove_hints
from ..passes.pointers import accessed_type, roots_of
from ..target import Target
from .barriers import check_barriers
from .coordinates import COORDINATE
from .lanes import find_significant_lanes
from .objects import Access, accesses_of, follow_pointers
from .prologue import Prologue
from .sites import Effect, Sites


def check_kernel(
    module: Module,
    kernel: Function,
    slots: list[Slot],
    info: KernelInfo,
    names: list[str],
    target: Target,
) -> None:
    """Instrument an inlined kernel, which gains a parameter. `names` are from `place_markers`."""
    prune_branches(kernel)
    remove_hints(kernel, keep_variables=False)
    for address in kernel.find("getelementptr"):
        address.flags = ""
    groups = [found for each in kernel.instructions() if (found := accesses_of(each))]
    accesses = [access for group in groups for access in group]
    exits, sites = kernel.find("ret"), Sites(module, info.name)
    lanes = find_significant_lanes(kernel)

    prologue = Prologue(module, kernel, slots, info, sites)
    prologue.emit(accesses, lanes, names, target)
    checker = _Checker(kernel, prologue, sites, lanes, accesses)
    for group in groups:
        checker.check(*group)
    for marker in kernel.calls(COORDINATE):
        checker.check_coordinate(marker)
    check_barriers(kernel, sites, prologue.call, exits)
    sites.finish()


class _Checker:
    def __init__(
        self,
        kernel: Function,
        prologue: Prologue,
        sites: Sites,
        lanes: dict[Instruction, int],
        accesses: list[Access],
    ) -> None:
        self.kernel, self.prologue, self.sites, self.lanes = kernel, prologue, sites, lanes
        self.call = prologue.call
        addresses = [access.address for access in accesses]
        traced = [each for each in addresses if roots_of(each) <= prologue.objects.keys()]
        self.records = follow_pointers(kernel, traced, prologue.record_of)
        self.traced = set(traced)
        self.temporary = cache(Builder.at_start(kernel).alloca)

    def check(self, access: Access, source: Access | None = None) -> None:
        instruction = access.instruction
        builder = Builder.before(self.kernel, instruction)
        site, record = self._site(builder, access), self._record(builder, access)
        call = partial(self.call, builder)
        for index, count in self._inner_indices(access.address):
            call(
                "index", site, record, access.address, builder.resize(index, types.I64, True), count
            )
        if instruction.opcode == "call":
            self._check_copy(builder, access, site, record, source)
        elif instruction.opcode == "store" and not instruction.ordering:
            stored = self.temporary(accessed_type(instruction))
            builder.store(instruction.operands[0], stored)
            call("write", site, record, access.address, stored)
            instruction.erase()
        else:
            if instruction.ordering:
                reads = instruction.opcode != "store" and (
                    instruction.detail != "xchg" or bool(instruction.users)
                )
                checked = call("atomic", site, record, access.address, reads)
            else:
                checked = call("read", site, record, access.address)
            address = builder.cast("addrspacecast", checked, access.address.type)
            instruction.set_operand(instruction.opcode == "store", address)

    def check_coordinate(self, marker: Instruction) -> None:
        builder, (pixels, place, size, writes) = (
            Builder.before(self.kernel, marker),
            marker.operands,
        )
        site = self.sites.add(builder, marker, "write" if as_integer(writes) else "read")
        index = builder.resize(place, types.I64, signed=True)
        self.call(builder, "index", site, self.prologue.record_of(pixels), 0, index, size)
        marker.erase()

    def _check_copy(
        self, builder: Builder, access: Access, site: Value, record: Value, source: Access | None
    ) -> None:
        copy = access.instruction
        origin: tuple[Value | int, ...] = (0, 0, 0, copy.operands[1])
        if source:
            origin = self._site(builder, source), self._record(builder, source), source.address, 0
        self.call(builder, "copy", site, record, access.address, access.size, *origin)
        copy.erase()

    def _site(self, builder: Builder, access: Access) -> Value:
        instruction, size = access.instruction, as_integer(access.size) or 0
        name, effect = ("write", Effect.WRITES) if access.writes else ("read", Effect.NONE)
        if instruction.ordering:
            is_plain = instruction.opcode in ("load", "store")
            name = f"atomic {name if is_plain else 'update'}"
            effect |= Effect.ATOMIC | (Effect.ACQUIRES if instruction.users else Effect.NONE)
        lanes = (0, 0)
        if instruction in self.lanes:
            lanes = self.lanes[instruction], accessed_type(instruction).scalar.size
        return self.sites.add(builder, instruction, name, effect, size, access.align, lanes)

    def _record(self, builder: Builder, access: Access) -> Value:
        if access.address in self.traced:
            return self.records[access.address]
        return self.call(builder, "find", access.address)

    def _inner_indices(self, address: Value) -> Iterator[tuple[Value, int]]:
        """Yield the subscripts, with their counts, of the arrays that are part of an object.

        An array of one element is taken for the open end of a struct.
        """
        while isinstance(address, Instruction) and address.opcode == "getelementptr":
            (base, first, *indices), type = address.operands, address.element
            if as_integer(first) != 0:
                return
            whole = self.prologue.objects.get(base)
            for index in indices:
                known, is_whole = as_integer(index), whole and whole.size == type.size
                count = type.count if isinstance(type, ArrayType) else 0
                if count > 1 and not is_whole and (known is None or not 0 <= known < count):
                    yield index, count
                type = types.member(type, known or 0)[0]
            address = base
