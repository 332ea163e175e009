"""What must be noted about a kernel before SROA and inlining lose it.

A variable that may be read before it is set, or be indexed, has to stay in memory to be checked.
Passing its address to a marker keeps it there. Other markers stand before barriers and copies.
"""

from ..builtins.core.mangling import demangle
from ..ir import Builder, Flow, Function, Instruction, Module, Parameter, Value, constant, types
from ..ir.debug import DebugInfo
from ..ir.types import I1, I32, I64, PTR, VOID

VARIABLE, FENCES, COPY, COPIED, WAIT = (
    f"check.{name}" for name in ("variable", "fences", "copy", "copied", "wait")
)
"""(address, number of its name, whether its life begins here); (flags); (hash); (); ()"""

_MARKERS = {VARIABLE: (PTR, I32, I1), FENCES: (I32,), COPY: (I64,), COPIED: (), WAIT: ()}
_BARRIERS = ("barrier", "work_group_barrier", "sub_group_barrier")
_ODD = 0x2545F4914F6CDD1D


def place_markers(module: Module, kernel: str) -> list[str]:
    """Mark every function of a module as clang wrote it. Return the variables' names."""
    debug = DebugInfo(module)
    names: list[str] = []
    for function in module.definitions():
        declared = {
            record.operands[0]: debug.text(record.metadata.partition(",")[0], "name")
            for record in function.find("debug")
        }
        start = next(each for each in function.entry if each.opcode != "alloca")
        copies = [each for each in function.parameters if each.by_value and function.name != kernel]
        for variable in (*copies, *_kept_in_memory(function)):
            number = constant(I32, len(names))
            names.append(declared.get(variable, ""))
            births = [user for user in variable.users if user.callee == "llvm.lifetime.start"]
            is_blank = constant(I1, isinstance(variable, Instruction))
            for builder in [Builder.after(function, each) for each in births] or [
                Builder.before(function, start)
            ]:
                builder.call(VARIABLE, VOID, variable, number, is_blank)
        for call in function.calls():
            _mark_call(function, call)
    for name, parameters in _MARKERS.items():
        module.functions[name] = Function(name, VOID, [Parameter(type) for type in parameters])
        module.functions[name].attributes = "convergent nounwind"
    return names


def _mark_call(function: Function, call: Instruction) -> None:
    builder = Builder.before(function, call)
    name = signature.name if (signature := demangle(call.callee)) else ""
    if name in _BARRIERS:
        builder.call(FENCES, VOID, call.operands[0])
    elif name == "wait_group_events":
        builder.call(WAIT, VOID)
    elif name.startswith("async_work_group_"):
        digest: Value = constant(I64, 0)
        for operand in call.operands[:-1]:
            digest = builder.mul(builder.add(builder.cast("ptrtoint", operand, I64), digest), _ODD)
        builder.call(COPY, VOID, digest)
        Builder.after(function, call).call(COPIED, VOID)


def _kept_in_memory(function: Function) -> list[Instruction]:
    allocas = [a for a in function.find("alloca") if not isinstance(a.element, types.OpaqueType)]
    simple = [each for each in allocas if _is_only_assigned_and_read(each)]
    safe = set(simple) - _read_while_unset(function, simple)
    return [each for each in allocas if each not in safe]


def _is_only_assigned_and_read(alloca: Instruction) -> bool:
    if isinstance(alloca.element, types.ArrayType | types.StructType):
        return False
    for user in alloca.users:
        if user.opcode in ("load", "store"):
            moved = user if user.opcode == "load" else user.operands[0]
            if moved is alloca or moved.type.size != alloca.element.size:
                return False
        elif user.opcode != "debug" and not user.callee.startswith("llvm.lifetime"):
            return False
    return True


def _read_while_unset(function: Function, variables: list[Instruction]) -> set[Instruction]:
    """Return the variables that some path reads before it has assigned them."""
    flow = Flow(function)
    bits: dict[Value, int] = {each: 1 << index for index, each in enumerate(variables)}
    unset_after = dict.fromkeys(flow.order, 0)
    suspects, changed = 0, True
    while changed:
        changed = False
        for block in flow.order:
            unset = -1 if block is function.entry else 0
            for predecessor in flow.predecessors[block]:
                unset |= unset_after[predecessor]
            for instruction in block:
                bit = bits.get(instruction.operands[-1], 0) if instruction.operands else 0
                if instruction.opcode == "load":
                    suspects |= unset & bit
                elif instruction.opcode == "store":
                    unset &= ~bit
                elif instruction.callee == "llvm.lifetime.start":
                    unset |= bit
            changed |= unset != unset_after[block]
            unset_after[block] = unset
    return {each for each in variables if suspects & bits[each]}
