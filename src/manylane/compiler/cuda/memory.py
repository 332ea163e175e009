"""What the GPU should know about accesses to memory."""

from ..ir import Function, Instruction, Module, Parameter, Value, types
from ..passes.pointers import ACCESSES, address_of, roots_of
from .textures import FETCHES

_WIDEST_ACCESS = 16
_MOST_STATIC_LOCAL = 48 << 10


def is_global_load(instruction: Instruction) -> bool:
    """Tell whether an instruction waits for the device's memory."""
    if instruction.opcode != "load":
        return instruction.callee in FETCHES
    return _spaces(address_of(instruction)) == {types.GLOBAL}


def _spaces(address: Value) -> set[int]:
    """Return the spaces of the objects that an address may point into."""
    kinds = (root.type.scalar for root in roots_of(address))
    return {kind.space for kind in kinds if isinstance(kind, types.PointerType)}


def mark_invariant_loads(module: Module, function: Function) -> bool:
    """Mark the loads of what no work-item writes: they may move freely, and use the data cache."""
    loads = [
        load
        for load in function.find("load")
        if not (load.ordering or load.flags or "!invariant.load" in load.metadata)
        and _is_read_only(address_of(load))
    ]
    empty = module.add_metadata("!{}")
    for load in loads:
        load.metadata += f", !invariant.load {empty}"
    return bool(loads)


def _is_read_only(address: Value) -> bool:
    spaces = _spaces(address)
    return spaces == {types.CONSTANT} or (
        spaces == {types.GLOBAL}
        and all(
            isinstance(root, Parameter) and {"noalias", "readonly"} <= set(root.attributes.split())
            for root in roots_of(address)
        )
    )


def narrow_atomic_scopes(function: Function) -> None:
    """Order atomic operations on local memory within the group only: no other can see it."""
    for instruction in function.instructions():
        is_atomic = instruction.ordering and instruction.opcode in ACCESSES
        if is_atomic and _spaces(address_of(instruction)) == {types.LOCAL}:
            instruction.ordering = instruction.ordering.replace('"device"', '"block"')


def align_local_arrays(module: Module) -> None:
    """Let neighbouring elements of local arrays be read at once, if there is room for padding."""
    arrays = [each for each in module.globals.values() if _spaces(each) == {types.LOCAL}]
    padded = sum(types.round_up(each.content.size, _WIDEST_ACCESS) for each in arrays)
    for array in arrays if padded <= _MOST_STATIC_LOCAL else ():
        array.align = max(array.align, _WIDEST_ACCESS)
