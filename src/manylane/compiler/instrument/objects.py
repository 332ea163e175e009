"""The objects that a kernel can address, its accesses, and which object each one is meant for."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from ..binary import ArgumentKind, KernelInfo
from ..ir import Builder, Constant, Function, Global, Instruction, Module, Value, constant, types
from ..ir.flow import reverse_postorder
from ..ir.types import I64, round_up
from ..passes.arguments import Slot
from ..passes.pointers import ACCESSES, accessed_type, address_of, pointer_sources, roots_of
from ..primitives import PREFIX

COPIES = ("llvm.memcpy", "llvm.memmove")
FILL = "llvm.memset"

_LIBRARY_VARIABLES = ("__table.", "__work_group.")  # A kernel's own start with its name.
_ALIGNMENT = re.compile(r"align (\d+)")


@dataclass(frozen=True)
class Access:
    """`size` bytes that an instruction reads or writes. A copy makes two accesses."""

    instruction: Instruction
    address: Value
    size: Value
    align: int
    writes: bool


@dataclass(frozen=True)
class MemoryObject:
    """A variable, or with no `size` what a pointer or image argument leads to."""

    base: Value
    size: int | None
    argument: int | None = None

    @property
    def space(self) -> int:
        assert isinstance(self.base.type, types.PointerType)
        return self.base.type.space


def find_objects(
    module: Module, kernel: Function, slots: Sequence[Slot]
) -> dict[Value, MemoryObject]:
    """Return the program's own objects, by their addresses."""
    objects = [
        MemoryObject(parameter, slot.struct.size if slot.struct else None, slot.argument)
        for parameter, slot in zip(kernel.parameters, slots, strict=True)
        if slot.struct or slot.kind is not ArgumentKind.VALUE
    ]
    objects += (
        MemoryObject(variable, variable.content.size)
        for variable in module.globals.values()
        if not (_is_the_librarys(variable) or variable.name.startswith("llvm."))
    )
    objects += (MemoryObject(alloca, alloca.element.size) for alloca in kernel.find("alloca"))
    return {each.base: each for each in objects}


def accesses_of(instruction: Instruction) -> list[Access]:
    """Return an instruction's accesses, less the built-ins' to memory of their own."""
    found = []
    if instruction.opcode in ACCESSES:
        is_plain = instruction.opcode in ("load", "store")
        type = accessed_type(instruction) if is_plain else instruction.operands[-1].type
        size, writes = constant(I64, -(-type.bits // 8)), instruction.opcode != "load"
        align = instruction.align or type.alignment
        found.append(Access(instruction, address_of(instruction), size, align, writes))
    elif instruction.callee.startswith((*COPIES, FILL)):
        for index in range(1 if instruction.callee.startswith(FILL) else 2):
            promise = _ALIGNMENT.search(instruction.passing[index] if instruction.passing else "")
            address, length = instruction.operands[index], instruction.operands[2]
            align = int(promise[1]) if promise else 1
            found.append(Access(instruction, address, length, align, index == 0))
    return [each for each in found if not any(map(_is_the_librarys, roots_of(each.address)))]


def _is_the_librarys(root: Value) -> bool:
    if isinstance(root, Instruction):
        return root.callee.startswith(PREFIX)
    return isinstance(root, Global) and root.name.startswith(_LIBRARY_VARIABLES)


def may_point_to(pointer: Value, candidate: MemoryObject) -> bool:
    """Tell whether the types let a pointer of unknown origin lead into an object."""
    assert isinstance(pointer.type, types.PointerType)
    if pointer.type.space == types.GENERIC:
        return candidate.space != types.CONSTANT
    return candidate.space == pointer.type.space


def escapes(candidate: MemoryObject) -> bool:
    """Tell whether a pointer of unknown origin may have come from an object."""
    if candidate.space in (types.GLOBAL, types.CONSTANT):
        return True
    seen, pending = {candidate.base}, [candidate.base]
    while pending:
        pointer = pending.pop()
        for user in pointer.users:
            if pointer not in pointer_sources(user):
                is_stored = user.opcode == "store" and user.operands[0] is pointer
                if is_stored or user.opcode in ("ptrtoint", "insertvalue", "insertelement"):
                    return True
            elif user not in seen:
                seen.add(user)
                pending.append(user)
    return False


def follow_pointers(
    function: Function,
    addresses: Iterable[Value],
    of_root: Callable[[Value], Value],
    advance: Callable[[Builder, Instruction, Value], Value] = lambda _, __, same: same,
) -> dict[Value, Value]:
    """Give each address a companion, which goes through the same phis and selects.

    `of_root` gives the companions of roots and of constants, and `advance` takes one over a
    getelementptr.
    """
    companions: dict[Value, Value] = {}
    derived: set[Value] = set()
    pending = list(addresses)
    while pending:
        pointer = pending.pop()
        if pointer in derived or pointer in companions:
            continue
        if isinstance(pointer, Instruction) and (sources := pointer_sources(pointer)):
            derived.add(pointer)
            pending += sources
        else:
            companions[pointer] = of_root(pointer)
    if not derived:
        return companions
    type = next(iter(companions.values())).type
    order = [each for block in reverse_postorder(function.entry) for each in block]
    pointers = [each for each in order if each in derived]
    for pointer in pointers:
        builder = Builder.before(function, pointer)
        if pointer.opcode == "phi":
            companions[pointer] = builder.phi(type)
            continue
        first, *others = (companions[source] for source in pointer_sources(pointer))
        if pointer.opcode == "select":
            first = builder.select(pointer.operands[0], first, *others)
        elif pointer.opcode == "getelementptr":
            first = advance(builder, pointer, first)
        companions[pointer] = first
    for pointer in pointers:
        if pointer.opcode == "phi" and isinstance(phi := companions[pointer], Instruction):
            phi.set_incoming([(companions[value], block) for value, block in pointer.incoming()])
    return companions


def may_be_null(address: Value) -> bool:
    """Tell whether an address may be derived from a constant, which is no object's."""
    seen, pending = {address}, [address]
    while pending:
        value = pending.pop()
        if isinstance(value, Constant):
            return True
        sources = pointer_sources(value) if isinstance(value, Instruction) else []
        pending += (each for each in sources if each not in seen)
        seen.update(sources)
    return False


def end_of_values(info: KernelInfo) -> int:
    """Return where the argument block's values end; runtime/core/modes.h says what follows."""
    return round_up(info.arguments_size, 8) + 8 * len(info.arguments)
