"""Sees through `volatile` where it is only a hint to a GPU's register allocator."""

from ..ir import Function, types


def free_volatile_constants(function: Function) -> bool:
    """Make plain a private integer that is assigned once, and whose address goes nowhere.

    Before:  volatile int id = get_local_id(0) + 8 * get_local_id(1);
    After:   int id = …, whose stride the vectoriser can see

    Counters and floats stay volatile: they are meant to take time, or to force a rounding.
    """
    changed = False
    for variable in function.find("alloca"):
        users = [user for user in variable.users if not user.callee.startswith("llvm.lifetime")]
        others = [user for user in users if user.opcode != "load"]
        if [each.opcode for each in others] != ["store"] or others[0].operands[0] is variable:
            continue
        if isinstance(variable.element, types.IntType):
            for access in (user for user in users if "volatile" in user.flags):
                access.flags, changed = "", True
    return changed
