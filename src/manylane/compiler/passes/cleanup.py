"""Small passes that tidy up after others."""

from collections import Counter

from ..ir import Block, Builder, Function, Instruction, Value, as_integer
from ..ir.flow import reverse_postorder
from ..ir.ssa import remove_trivial_phis
from ..ir.types import VOID
from ..primitives import COLLECTIVES, PREFIX

_HINTS = ("llvm.lifetime", "llvm.assume", "llvm.experimental.noalias", "llvm.invariant")


def has_effect(instruction: Instruction) -> bool:
    """Tell whether an instruction matters even if nothing uses its result."""
    if instruction.opcode == "call" and instruction.type is not VOID:
        name = instruction.detail
        is_known = name.startswith(("llvm.", PREFIX)) and not name.startswith("llvm.nvvm")
        return name in COLLECTIVES or not is_known
    return (
        instruction.type is VOID
        or instruction.opcode == "asm"
        or bool(instruction.ordering)
        or "volatile" in instruction.flags
    )


def remove_dead_code(function: Function) -> bool:
    """Delete what no effect depends on, cycles of phis included."""
    instructions = function.instructions()
    pending = [each for each in instructions if has_effect(each)]
    live: set[Value] = set(pending)
    while pending:
        for operand in pending.pop().operands:
            if operand not in live and isinstance(operand, Instruction):
                live.add(operand)
                pending.append(operand)
    dead = [each for each in instructions if each not in live]
    for instruction in dead:
        instruction.erase()
    return bool(dead)


def remove_hints(function: Function, keep_variables: bool) -> bool:
    """Delete assumptions and lifetime markers, and debug records unless they are to be kept."""
    hints = [
        each
        for each in function.find("call", "debug")
        if each.callee.startswith(_HINTS) or (each.opcode == "debug" and not keep_variables)
    ]
    for hint in hints:
        hint.erase()
    return bool(hints)


def prune_branches(function: Function) -> None:
    """Resolve branches that can go only one way, and delete the blocks that this cuts off."""
    for branch in function.find("br"):
        if branch.operands:
            known = as_integer(branch.operands[0])
            for index, target in enumerate(branch.targets):
                if target.first and target.first.opcode == "unreachable":
                    known = index
            if known is not None or branch.targets[0] is branch.targets[1]:
                branch.targets = [branch.targets[not known]]
                branch.set_operands(())
                branch.metadata = ""
    reachable = reverse_postorder(function.entry)
    for block in set(function.blocks).difference(reachable):
        for instruction in block:
            instruction.erase()
    function.blocks = reachable
    edges = Counter((block, successor) for block in reachable for successor in block.successors)
    phis = function.find("phi")
    for phi in phis:
        values = {source: value for value, source in phi.incoming()}
        kept = [(values[each], each) for each in values for _ in range(edges[each, phi.block])]
        if len(kept) < len(phi.targets):
            phi.set_incoming(kept)
    remove_trivial_phis(phis)


def lower_switches(function: Function) -> bool:
    """Turn each switch into a chain of branches, with one test for each destination."""
    switches = function.find("switch")
    for switch in switches:
        block, (selector, *labels), (default, *targets) = (
            switch.block,
            switch.operands,
            switch.targets,
        )
        cases: dict[Block, list[Value]] = {}
        for label, target in zip(labels, targets, strict=True):
            if target is not default:
                cases.setdefault(target, []).append(label)
        builder = Builder(function, block)
        builder.location = switch.location
        switch.erase()
        for target, values in cases.items():
            matches = builder.compare("eq", selector, values[0])
            for value in values[1:]:
                matches = builder.either(matches, builder.compare("eq", selector, value))
            following = function.add_block("case")
            builder.branch(matches, target, following)
            redirect_phis(target, block, builder.block)
            builder.block = following
        builder.jump(default)
        redirect_phis(default, block, builder.block)
    return bool(switches)


def redirect_phis(block: Block, old: Block, new: Block) -> None:
    """Make the phis of `block` take from `new`, once, what they took from `old`."""
    for phi in block.phis:
        others = [pair for pair in phi.incoming() if pair[1] is not old]
        phi.set_incoming([*others, (phi.value_from(old), new)])


def split_before(function: Function, instruction: Instruction) -> Block:
    """Move `instruction` and what follows to a new block; the old one is left unterminated."""
    old, new = instruction.block, function.add_block(instruction.block.name)
    current: Instruction | None = instruction
    while current:
        moved, current = current, current.next
        moved.detach()
        new.insert(moved)
    _rename_predecessor(new, old)
    return new


def merge_blocks(function: Function) -> bool:
    """Join each block to a predecessor that leads only to it. It must have no phis left."""
    entries = Counter(successor for block in function.blocks for successor in block.successors)
    merged: set[Block] = set()
    for block in function.blocks:
        while block not in merged and len(block.successors) == 1:
            (successor,) = block.successors
            if entries[successor] > 1 or successor is block:
                break
            block.terminator.erase()
            for instruction in successor:
                instruction.detach()
                block.insert(instruction)
            _rename_predecessor(block, successor)
            merged.add(successor)
    function.blocks = [block for block in function.blocks if block not in merged]
    return bool(merged)


def _rename_predecessor(new: Block, old: Block) -> None:
    for successor in new.successors:
        for phi in successor.phis:
            phi.targets = [new if source is old else source for source in phi.targets]
