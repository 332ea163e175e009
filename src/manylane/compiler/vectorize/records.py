"""Spares the transpositions between records, such as `float4`s, and one vector for each field.

Where every field goes through the same operations, it does not matter which lane holds what. So
those operations can work on the vectors as they lie in memory.
"""

from collections.abc import Sequence

from ..ir import Block, Builder, Constant, Flow, Function, Instruction, Value, constant
from ..ir.ssa import places_of_use
from ..ir.types import I32
from ..passes.cleanup import remove_dead_code
from .shuffles import deinterleave, interleave
from .webs import FIELD, RECORDS, Group, Web, find_webs, marked_groups

_TRIPS = 32
_SPREAD = 0.4  # What it costs to repeat one vector's lanes, or a few scalars, in transpositions.


def to_fields(builder: Builder, records: Sequence[Value]) -> list[Value]:
    """Stand in for `deinterleave` until `settle_transpositions`."""
    return _mark(builder, FIELD, records)


def to_records(builder: Builder, fields: Sequence[Value]) -> list[Value]:
    """Stand in for `interleave` until `settle_transpositions`."""
    return _mark(builder, RECORDS, fields)


def _mark(builder: Builder, marker: str, vectors: Sequence[Value]) -> list[Value]:
    return [
        builder.call(marker, vectors[0].type, constant(I32, number), *vectors)
        for number in range(len(vectors))
    ]


def settle_transpositions(function: Function) -> bool:
    """Move transpositions to where they cost least, and turn those that are left into shuffles.

    Before:  %x, %y = fields of %low, %high
             %u, %v = fadd %x, 1.0;  fadd %y, 2.0
             store the records of %u, %v
    After:   %u, %v = fadd %low, <1.0, 2.0, …>;  fadd %high, <1.0, 2.0, …>
             store %u, %v
    """
    if not marked_groups(function, FIELD) and not marked_groups(function, RECORDS):
        return False
    flow = Flow(function)
    for web in find_webs(function, flow):
        if _gain(web, flow) > 0:
            _keep_as_records(function, web)
    for marker, shuffle in ((FIELD, deinterleave), (RECORDS, interleave)):
        for group in marked_groups(function, marker):
            vectors = shuffle(Builder.before(function, group[0]), group[0].operands[1:])
            for call, vector in zip(group, vectors, strict=True):
                call.erase(vector)
    remove_dead_code(function)
    return True


def _gain(web: Web, flow: Flow) -> float:
    """Return how many fewer transpositions would run."""

    def weight(block: Block) -> int:
        return int(_TRIPS ** flow.depth(block))

    gain = float(sum(weight(sink[0].block) for sink in web.sinks))
    for group in web.groups:
        places = {
            place for user, n in web.outside_uses(group) for place in places_of_use(user, group[n])
        }
        if group[0].callee != FIELD:
            gain -= sum(map(weight, places))
        elif not places:
            gain += weight(group[0].block)
    return gain - sum(weight(block) * _cost_of_entry(values) for values, block in web.inputs())


def _cost_of_entry(fields: Sequence[Value]) -> float:
    scalars = [_repeated(field) for field in fields]
    if all(isinstance(field, Constant) for field in fields):
        return 0
    if all(scalars):
        return _SPREAD if len(set(scalars)) > 1 else 0
    return _SPREAD if len(set(fields)) == 1 else 1


def _repeated(vector: Value) -> Value | None:
    """Return the scalar that fills a vector, if one does."""
    if isinstance(vector, Constant):
        if not isinstance(vector.value, tuple):
            return constant(vector.type.scalar, vector.value)
        return vector.value[0] if len(set(vector.value)) == 1 else None
    if isinstance(vector, Instruction) and vector.opcode == "shufflevector":
        source = vector.operands[0]
        if isinstance(source, Instruction) and source.opcode == "insertelement":
            _, scalar, index = source.operands
            return scalar if index is constant(I32, 0) and not any(vector.indices) else None
    return None


def _keep_as_records(function: Function, web: Web) -> None:
    """Put a twin after each group, and have the outside take its fields from the twin."""
    twins: dict[tuple[Value, ...], list[Value]] = {}
    for group in web.groups:
        if group[0].callee == FIELD:
            twins[group] = group[0].operands[1:]
        else:
            last = web.last_of(group)
            builder = Builder.before(function, last)
            twins[group] = [builder.insert(each.copy(())) for each in group]

    def records(values: tuple[Value, ...], anchor: Instruction) -> list[Value]:
        if values[0].type.lanes == 1:
            return list(values)
        return twins.get(values) or _enter(Builder.before(function, anchor), values)

    for group in (each for each in web.groups if each[0].callee != FIELD):
        first = twins[group][0]
        assert isinstance(first, Instruction)
        operands = [
            records(values, group[0].targets[n].terminator if first.opcode == "phi" else first)
            for n, values in enumerate(web.operands_of(group))
        ]
        for twin, own in zip(twins[group], zip(*operands, strict=True), strict=True):
            assert isinstance(twin, Instruction)
            twin.set_operands(own)
    for group in (each for each in web.groups if each[0].callee != FIELD):
        _leave(function, group, twins[group], web.outside_uses(group))
    for sink in web.sinks:
        for call, vector in zip(sink, twins[tuple(sink[0].operands[1:])], strict=True):
            call.erase(vector)


def _enter(builder: Builder, fields: tuple[Value, ...]) -> list[Value]:
    """Return values from outside a web in the order of records."""
    count, lanes = len(fields), fields[0].type.lanes
    places = [range(n * lanes, (n + 1) * lanes) for n in range(count)]
    scalars = [scalar for field in fields if (scalar := _repeated(field))]
    if len(scalars) == count and len(set(scalars)) == 1:
        return list(fields)
    if len(scalars) == count:
        record = builder.pack(scalars)
        return [builder.shuffle(record, None, [n % count for n in each]) for each in places]
    if len(set(fields)) == 1:
        return [builder.shuffle(fields[0], None, [n // count for n in each]) for each in places]
    return interleave(builder, fields)


def _leave(
    function: Function, group: Group, twin: list[Value], uses: list[tuple[Instruction, int]]
) -> None:
    """Transpose once in each block that needs any of a group's fields."""
    users = {user for user, _ in uses}
    fields: dict[Block, list[Value]] = {}
    for user, number in uses:
        for place in places_of_use(user, group[number]):
            if place not in fields:
                early = (each for each in place if each in users and each.opcode != "phi")
                builder = Builder.before(function, next(early, place.terminator))
                fields[place] = deinterleave(builder, twin)
        sources = user.targets if user.opcode == "phi" else [user.block] * len(user.operands)
        user.set_operands(
            [
                fields[source][number] if operand is group[number] else operand
                for operand, source in zip(user.operands, sources, strict=True)
            ]
        )
