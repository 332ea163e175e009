"""Finds, in vector code, where the fields of records all go through the same operations."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from ..ir import Block, Flow, Function, Instruction, Value, as_integer
from ..ir.nodes import BINARY, CASTS, DIVISIONS
from ..primitives import PREFIX

# Each takes a number and some vectors, and returns that one of the transposed vectors.
FIELD = PREFIX + "transposed.field"
RECORDS = PREFIX + "transposed.records"

Group = tuple[Instruction, ...]
"""The same operation on each field, in one block."""

_LANEWISE = (BINARY - DIVISIONS) | CASTS | {"fneg", "freeze", "icmp", "fcmp", "select", "phi"}
# fmt: off
_INTRINSICS = frozenset(f"llvm.{name}" for name in (
    "fma", "sqrt", "fabs", "copysign", "floor", "ceil", "trunc", "rint", "roundeven", "minnum",
    "maxnum", "smin", "smax", "umin", "umax", "abs", "fshl", "fshr", "ctpop", "bswap", "sadd.sat",
    "uadd.sat", "ssub.sat", "usub.sat", "fptosi.sat", "fptoui.sat",
))
# fmt: on


@dataclass
class Web:
    """Groups that feed each other. `sinks` are the calls of `RECORDS` that take one whole."""

    position: dict[Instruction, int]
    groups: dict[Group, None] = field(default_factory=dict)
    sinks: list[Group] = field(default_factory=list)
    owner: dict[Value, Group] = field(default_factory=dict)  # Sinks included.

    def last_of(self, group: Group) -> Instruction:
        return max(group, key=self.position.__getitem__)

    @staticmethod
    def operands_of(group: Group) -> list[tuple[Value, ...]]:
        """Return each operand's value for every field."""
        if group[0].callee == RECORDS:
            return [tuple(group[0].operands[1:])]
        if group[0].callee == FIELD:
            return []
        return list(zip(*(each.operands for each in group), strict=True))

    def outside_uses(self, group: Group) -> list[tuple[Instruction, int]]:
        """Return the users that need a field as it is, each with the field's number."""
        return [
            (user, number)
            for number, member in enumerate(group)
            for user in member.users
            if not self._takes_whole(user, member, group)
        ]

    def _takes_whole(self, user: Instruction, member: Instruction, group: Group) -> bool:
        return (
            user in self.owner
            and all(
                values == group for values in self.operands_of(self.owner[user]) if member in values
            )
            and user.callee != FIELD
        )

    def inputs(self) -> set[tuple[tuple[Value, ...], Block]]:
        """Return the vectors that come from outside, with the block that needs them."""
        return {
            (values, group[0].targets[n] if group[0].opcode == "phi" else group[0].block)
            for group in self.groups
            for n, values in enumerate(self.operands_of(group))
            if values not in self.groups and values[0].type.lanes > 1
        }


def marked_groups(function: Function, marker: str) -> list[Group]:
    """Return the calls that together stand for each transposition."""
    calls = function.calls(marker)
    starts = (n for n, call in enumerate(calls) if as_integer(call.operands[0]) == 0)
    return [tuple(calls[n : n + len(calls[n].operands) - 1]) for n in starts]


def find_webs(function: Function, flow: Flow) -> list[Web]:
    """Return the webs that reach out from transpositions."""
    seen: set[Value] = set()
    position = {each: n for n, each in enumerate(each for block in flow.order for each in block)}
    stores = {group[0]: group for group in marked_groups(function, RECORDS)}
    seeds = (*marked_groups(function, FIELD), *stores.values())
    webs = [_grow(seed, position, stores, seen) for seed in seeds if seed[0] not in seen]
    for web in webs:
        _prune(web)
    return webs


def _grow(
    seed: Group,
    position: dict[Instruction, int],
    stores: dict[Instruction, Group],
    seen: set[Value],
) -> Web:
    web, pending = Web(position), list[tuple[Value, ...]]([seed])
    while pending:
        values = pending.pop()
        group = tuple(each for each in values if each in position and each not in seen)
        if len(set(group)) < len(values) or not _is_group(group):
            continue
        seen.update(group)
        web.owner.update(dict.fromkeys(group, group))
        if group[0].callee == RECORDS:
            web.sinks.append(group)
        else:
            web.groups[group] = None
            pending += _parallel_users(group)
            pending += (
                stores[user]
                for user in group[0].users
                if user in stores and tuple(user.operands[1:]) == group
            )
        pending += web.operands_of(group)  # These come first, as they are no guess.
    return web


def _is_group(members: Group) -> bool:
    first = members[0]
    if first.callee in (FIELD, RECORDS):
        return len(members) == len(first.operands) - 1 and all(
            each.callee == first.callee
            and as_integer(each.operands[0]) == number
            and (number == 0 or each.previous is members[number - 1])
            for number, each in enumerate(members)
        )
    vectors = [each for each in (first, *first.operands) if each.type.lanes > 1]
    return (
        (first.opcode in _LANEWISE or first.callee in _INTRINSICS)
        and first.type.lanes > 1
        and all(each.type.lanes == first.type.lanes for each in vectors)
        and (first.opcode not in CASTS or len(vectors) == 2)
        and len(set(map(_kind, members))) == 1
    )


def _kind(instruction: Instruction) -> Hashable:
    """Return what the members of a group must have in common."""
    operands = tuple(each.type if each.type.lanes > 1 else each for each in instruction.operands)
    return (
        (instruction.opcode, instruction.detail, instruction.flags, instruction.type),
        (instruction.block, *instruction.targets),
        operands,
    )


def _parallel_users(group: Group) -> Iterator[Group]:
    """Guess which users belong together: the fields' code was emitted in the same order."""
    users: dict[Hashable, list[list[Instruction]]] = defaultdict(lambda: [[] for _ in group])
    for number, member in enumerate(group):
        for user in member.users:
            users[_kind(user), user.operands.index(member)][number].append(user)
    for lists in users.values():
        yield from zip(*lists, strict=False)


def _prune(web: Web) -> None:
    """Drop the groups of which a field is needed before the last is computed."""
    pending = [*web.groups]
    while pending:
        group = pending.pop()
        if group not in web.groups or group[0].opcode == "phi" or group[0].callee == FIELD:
            continue
        last = web.last_of(group)
        if any(
            user.block is last.block
            and user.opcode != "phi"
            and web.position[user] <= web.position[last]
            for user, _ in web.outside_uses(group)
        ):
            del web.groups[group]
            for member in group:
                del web.owner[member]
            operands = (each for member in group for each in member.operands)
            pending += (web.owner[each] for each in operands if each in web.owner)
    for sink in [each for each in web.sinks if web.operands_of(each)[0] not in web.groups]:
        web.sinks.remove(sink)
        for call in sink:
            del web.owner[call]
