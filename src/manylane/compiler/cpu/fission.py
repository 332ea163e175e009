"""Works through many independent chains, such as a block of sums, a few at a time.

A register-blocked kernel gives each item dozens of running sums, and lanes make each a whole
register. Spilling them in every step costs more than going over the inputs several times.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ..ir import Block, Builder, Flow, Function, Instruction, Module, Value
from ..ir.clone import clone_blocks
from ..ir.ssa import places_of_use
from ..passes.cleanup import has_effect, remove_dead_code
from ..target import Target

_SPILL = 3  # What it costs to update a spilled sum, in instructions.
_MOST_CHAINS = 256


@dataclass
class _Chain:
    """Results that belong together. `cone` has a bit for each instruction that they need."""

    results: list[Instruction]
    cone: int
    registers: int


def split_chains(module: Module, function: Function, target: Target) -> bool:
    """Repeat a loop for each batch of its sums.

    Before:  for (k) { a += x[k] * p[k];  …  h += y[k] * s[k]; }
    After:   for (k) { a += x[k] * p[k];  … }   for (k) { …  h += y[k] * s[k]; }
    """
    flow = Flow(function)
    loops = [n for n in flow.order if n in n.successors and len(flow.predecessors[n]) == 2]
    splits = [split for loop in loops if (split := _split_loop(module, function, loop, target))]
    if splits:
        remove_dead_code(function)
    for entry, ahead in splits:
        _sink_starts(entry, ahead)
    return bool(splits)


def _split_loop(
    module: Module, function: Function, loop: Block, target: Target
) -> tuple[Block, list[Block]] | None:
    """Return the block before the first copy and those before the others, if there are copies."""
    *body, branch = loop
    carried = [phi for phi in loop.phis if phi.type.lanes > 1]
    registers = sum(_registers(phi, target) for phi in carried)
    has_inputs = any(each.opcode == "load" for each in body)  # They need registers as well.
    room = target.registers * 3 // 4 if has_inputs else target.registers
    excess = registers - room
    if excess <= 1 or any(map(has_effect, body)) or not branch.operands:
        return None
    cones = _cones(body)
    leaving = [each for each in body if any(user.block is not loop for user in each.users)]
    control, sums = cones.get(branch.operands[0], 0), _bits(body, carried)
    chains = _unite([_Chain([each], cones[each] | control, 0) for each in leaving], sums)
    for chain in chains:
        chain.registers = sum(_registers(n, target) for n in _members(body, chain.cone & sums))
    batches = _batches([chain for chain in chains if chain.registers], room)
    work = _bits(body, [each for each in body if _is_work(each)])
    repeated = sum((batch.cone & work).bit_count() for batch in batches) - work.bit_count()
    updates = (work & ~_shared(chains)).bit_count()
    if len(batches) < 2 or repeated * registers > _SPILL * updates * excess:
        return None
    branch.metadata = module.loop_hint("unroll.disable")  # Else LLVM would share the loads again.
    entry = _entry_of(loop)
    return entry, [_copy_ahead(function, loop, batch.results) for batch in batches[:-1]]


def _copy_ahead(function: Function, loop: Block, results: list[Instruction]) -> Block:
    """Take some of a loop's results from a copy that runs first. Return the block after it."""
    outside = {each: [user for user in each.users if user.block is not loop] for each in results}
    entry = _entry_of(loop)
    values: dict[Value, Value] = {}
    copy, between = clone_blocks([loop], function, values)[loop], function.add_block("next_batch")
    entry.successors[entry.successors.index(loop)] = copy
    copy.terminator.targets = [copy if each is copy else between for each in copy.successors]
    Builder(function, between).jump(loop)
    for phi in loop.phis:
        phi.targets = [between if each is entry else each for each in phi.targets]
    for result, users in outside.items():
        for user in users:
            user.replace_operand(result, values[result])
    return between


def _entry_of(loop: Block) -> Block:
    return next(block for block in loop.phis[0].targets if block is not loop)


def _sink_starts(entry: Block, ahead: list[Block]) -> None:
    """Compute each batch's first values just before its loop, so that none waits on the stack."""
    for instruction in reversed(list(entry)[len(entry.phis) : -1]):
        if has_effect(instruction) or instruction.opcode == "alloca":
            return
        places = {p for user in instruction.users for p in places_of_use(user, instruction)}
        if len(places) == 1 and (place := places.pop()) in ahead:
            instruction.detach()
            place.insert(instruction, place.first)


def _registers(value: Value, target: Target) -> int:
    return -(-value.type.bits // (32 * target.lanes))


def _is_work(instruction: Instruction) -> bool:
    """Leave out addresses and broadcasts, which mostly fold into loads."""
    is_splat = instruction.opcode in ("insertelement", "shufflevector") and not any(
        instruction.indices
    )
    is_vector = instruction.type.lanes > 1 and instruction.opcode != "phi" and not is_splat
    return is_vector or instruction.opcode == "load"


def _bits(body: Sequence[Instruction], chosen: Collection[Instruction]) -> int:
    wanted = set(chosen)
    return sum(1 << n for n, each in enumerate(body) if each in wanted)


def _members(body: Sequence[Instruction], bits: int) -> list[Instruction]:
    return [each for n, each in enumerate(body) if bits >> n & 1]


def _cones(body: Sequence[Instruction]) -> dict[Value, int]:
    """Return, as bits, what each instruction depends on within the body, in any trip."""
    cones: dict[Value, int] = {each: 1 << n for n, each in enumerate(body)}
    changed = True
    while changed:
        changed = False
        for each in body:
            before = cones[each]
            for operand in each.operands:
                cones[each] |= cones.get(operand, 0)
            changed |= cones[each] != before
    return cones


def _unite(chains: list[_Chain], sums: int) -> list[_Chain]:
    """Join the chains that have a sum in common."""
    united: list[_Chain] = []
    for chain in chains:
        for other in [each for each in united if each.cone & chain.cone & sums]:
            united.remove(other)
            chain = _joined(other, chain)
        united.append(chain)
    return united


def _joined(first: _Chain, second: _Chain) -> _Chain:
    return _Chain(
        first.results + second.results, first.cone | second.cone, first.registers + second.registers
    )


def _shared(chains: list[_Chain]) -> int:
    """Return what more than one chain needs."""
    once = shared = 0
    for chain in chains:
        once, shared = once | chain.cone, shared | (once & chain.cone)
    return shared


def _batches(chains: list[_Chain], room: int) -> list[_Chain]:
    """Deal chains into even batches that fit the room, each with as few inputs as can be."""
    if len(chains) > _MOST_CHAINS:
        return []
    left, batches, shared = list(chains), [], _shared(chains)
    while left:
        total = sum(each.registers for each in left)
        size = -(-total // max(-(-total // room), 1))
        batch = left.pop(0)
        while fitting := [each for each in left if batch.registers + each.registers <= room]:
            if batch.registers >= size:
                break
            left.remove(chain := _cheapest(fitting, shared & ~batch.cone))
            batch = _joined(batch, chain)
        batches.append(batch)
    return batches


def _cheapest(chains: list[_Chain], absent: int) -> _Chain:
    """Return the chain that needs the fewest new inputs for each chain that they complete."""
    needs: dict[int, list[_Chain]] = {}
    for chain in chains:
        needs.setdefault(chain.cone & absent, []).append(chain)
    return needs[min(needs, key=lambda bits: bits.bit_count() / len(needs[bits]))][0]
