"""Moves the body of a construct into a function of its own."""

from dataclasses import dataclass

from ..errors import CompileError
from ..ir import FALSE, Builder, Function, Instruction, Module, Parameter, Value, as_integer
from ..ir.clone import clone_blocks
from ..ir.flow import reverse_postorder
from ..ir.types import VOID, PointerType
from ..passes.cleanup import prune_branches
from ..passes.pointers import roots_of
from . import marks
from .debug import declarations


@dataclass
class Outlined:
    """A body, and the values to pass to it. The code that starts it goes before `begin`."""

    body: Function
    captured: list[Value]
    begin: Instruction

    def replace(self, function: Function) -> None:
        """Delete the body from the function that it came from."""
        self.begin.erase(FALSE)
        prune_branches(function)


def begin_markers(function: Function, numbers: set[int]) -> list[Instruction]:
    """Return the begin markers of some constructs, each before those that it encloses."""
    calls = (each for block in reverse_postorder(function.entry) for each in block)
    return [each for each in calls if each.callee == marks.BEGIN and number_of(each) in numbers]


def number_of(marker: Instruction) -> int:
    """Return the number of a marker's construct."""
    return as_integer(marker.operands[0]) or 0


def outline(module: Module, function: Function, begin: Instruction, kind: str) -> Outlined:
    """Copy a body, with its own variables, into a function of what it captures."""
    branch = begin.block.terminator
    if branch.opcode != "br" or branch.operands != [begin]:
        raise CompileError(f"internal error: the markers of a {kind} construct came apart")
    blocks = reverse_postorder(branch.targets[0])
    inside = set(blocks)
    used = dict.fromkeys(
        operand
        for block in blocks
        for each in block
        if each.opcode != "debug"
        for operand in each.operands
        if isinstance(operand, Parameter)
        or (isinstance(operand, Instruction) and operand.block not in inside)
    )
    own = [
        each
        for each in used
        if isinstance(each, Instruction)
        and each.opcode == "alloca"
        and all(user.block in inside or user.opcode == "debug" for user in each.users)
    ]
    captured: list[Value] = [each for each in used if each not in own]
    _compute_before(begin, captured)

    stem = function.name.partition(".")[0]
    count = sum(name.startswith(f"{stem}.{kind}.") for name in module.functions)
    parameters = [Parameter(each.type, each.name) for each in captured]
    body = Function(f"{stem}.{kind}.{count + 1}", VOID, parameters, linkage="internal")
    module.functions[body.name] = body
    builder, values = Builder(body), dict[Value, Value](zip(captured, parameters, strict=True))
    values |= {each: builder.insert(each.copy(())) for each in own}
    for original, twin in values.items():
        for record in declarations(original):
            builder.insert(record.copy([twin]))
    known = set(values)
    copies = clone_blocks(blocks, body, values)
    builder.jump(copies[blocks[0]])
    for phi in copies[blocks[0]].phis:
        phi.erase(phi.operands[0])
    for record in body.find("debug"):
        if record.operands[0] not in values.values() or record.operands[0] in known:
            record.erase()
    _close(body, number_of(begin))
    # A pointer from memory may lead anywhere. Only the other bodies tell LLVM of such escapes.
    if kind != "simd" or not any(isinstance(n.type, PointerType) for n in body.find("load")):
        _keep_alias_facts(captured, parameters)
    return Outlined(body, captured, begin)


def _compute_before(begin: Instruction, captured: list[Value]) -> None:
    """Move up what LLVM has hoisted from the body to just after its marker."""
    following, needed = [], set(captured)
    each = begin.block.terminator.previous
    while each is not None and each is not begin:
        if each in needed:
            following.append(each)
            needed.update(each.operands)
        each = each.previous
    for each in reversed(following):
        each.detach()
        begin.block.insert(each, begin)


def _close(body: Function, number: int) -> None:
    for marker in body.calls(marks.ENTER) + body.calls(marks.END):
        if number_of(marker) != number:
            continue
        if marker.callee == marks.END:
            builder = Builder(body, marker.block)
            builder.location = marker.location
            while marker.next:
                marker.next.erase()
            builder.ret()
        marker.erase()


def _keep_alias_facts(captured: list[Value], parameters: list[Parameter]) -> None:
    """Mark a pointer `noalias` if it alone leads into an object that nothing else can reach."""
    roots = {each: roots_of(each) for each in captured if isinstance(each.type, PointerType)}
    for value, parameter in zip(captured, parameters, strict=True):
        own = roots.get(value, set())
        others = {root for each, found in roots.items() if each is not value for root in found}
        is_known = all(isinstance(root, Parameter) or _is_alloca(root) for root in others)
        is_separate = all(isinstance(n, Parameter) and "noalias" in n.attributes for n in own)
        if own and is_known and is_separate and own.isdisjoint(others):
            parameter.attributes = "noalias"


def _is_alloca(value: Value) -> bool:
    return isinstance(value, Instruction) and value.opcode == "alloca"
