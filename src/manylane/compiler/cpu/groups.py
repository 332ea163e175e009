"""Builds the function that runs a range of work-groups."""

from collections.abc import Callable

from .. import primitives
from ..ir import Builder, Function, Parameter, Value, constant, types
from ..ir.types import I32, I64, PTR, VOID
from ..passes.prepare import PreparedKernel
from .abi import LOCAL_BYTES, read_launch
from .context import GroupVariable
from .geometry import Geometry
from .regions import FINISHED, NEXT_REGION, Region
from .storage import Area, Storage

RegionEmitter = Callable[[Builder, Region, list[Value]], None]
"""Emits the loops that run one region over the given extents."""

_LONGEST_RUN = 1 << 18  # Groups. With at most 4096 items in each, an index fits 31 bits.


def build_group_function(
    kernel: PreparedKernel,
    geometry: Geometry,
    storage: Storage,
    regions: list[Region],
    variables: list[GroupVariable],
    emit_region: RegionEmitter,
) -> Function:
    """Return the loop over groups, with the regions in it and no id or size primitive left."""
    launch = Parameter(PTR, "launch", "noalias readonly")
    local_area = Parameter(types.pointer(types.LOCAL), "local")
    areas = [Parameter(PTR, area.name.lower(), "noalias align 128") for area in Area]
    first, end = Parameter(I64, "first"), Parameter(I64, "end")
    parameters = [*kernel.function.parameters, launch, local_area, *areas, first, end]
    function = Function(f"{kernel.info.name}.groups", VOID, parameters, linkage="internal")
    function.attributes = "noinline " + kernel.function.attributes.replace("convergent ", "")
    function.location = kernel.function.location

    builder = Builder(function)
    meanings = read_launch(builder, launch)
    if geometry.local_size and (whole := kernel.variant.global_size):  # They may have been recut.
        for count, size, part in zip(
            primitives.GROUP_COUNT, whole, geometry.local_size, strict=True
        ):
            meanings[count.name] = constant(I64, size // part)
    capacity = geometry.capacity(builder, meanings)
    start = builder.block
    counts = [meanings[count.name] for count in primitives.GROUP_COUNT]
    above = builder.binary("udiv", first, counts[0])
    origin = [
        builder.binary("urem", first, counts[0]),
        builder.binary("urem", above, counts[1]),
        builder.binary("udiv", above, counts[1]),
    ]
    body, done = function.add_block("group"), function.add_block("done")
    builder.branch(builder.compare("ult", first, end), body, done)

    builder.block = body
    number, *ids = (builder.phi(I64, (value, start)) for value in (first, *origin))
    meanings.update((each.name, id) for each, id in zip(primitives.GROUP_ID, ids, strict=True))
    run: Value = constant(I64, 1)
    if geometry.fused:
        run = builder.intrinsic("umin", builder.sub(end, number), builder.sub(counts[0], ids[0]))
        run = builder.intrinsic("umin", run, _LONGEST_RUN)
    _run_regions(builder, regions, geometry.extents(builder, run), emit_region)

    following = [builder.add(number, run), *_advance(builder, [*ids], counts, run)]
    for phi, value in zip((number, *ids), following, strict=True):
        phi.add_incoming(value, builder.block)
    builder.branch(builder.compare("ult", following[0], end), body, done)
    Builder(function, done).ret()

    builder = Builder.before(function, start.terminator)
    NEXT_REGION.replace_with(builder.alloca(I32))
    for variable in variables:
        variable.current.replace_with(builder.alloca(variable.type))
        variable.following.replace_with(builder.alloca(variable.type))
    storage.place(builder, [*areas], capacity)
    limits = storage.boundaries(builder, capacity)
    spans = [(area, builder.sub(limits[n + 1], limits[n])) for n, area in enumerate(areas)]
    ranges: dict[str, list[tuple[Value, Value]]] = {
        primitives.IS_LOCAL.name: [spans[Area.LOCAL], (local_area, meanings[LOCAL_BYTES.name])],
        primitives.IS_PRIVATE.name: [spans[Area.PRIVATE]],
    }
    for call in function.calls(primitives.PREFIX):
        if call.callee in meanings:
            call.erase(meanings[call.callee])
        elif call.callee in ranges:
            call.erase(
                _is_within(Builder.before(function, call), call.operands[0], ranges[call.callee])
            )
    return function


def _advance(builder: Builder, ids: list[Value], counts: list[Value], run: Value) -> list[Value]:
    """Return the ids of the group that is `run` further on, at most at the start of a row."""
    advanced, carry = [], run
    for id, count in zip(ids, counts, strict=True):
        moved = builder.add(id, carry)
        is_past = builder.compare("eq", moved, count)
        advanced.append(builder.select(is_past, constant(I64, 0), moved))
        carry = builder.resize(is_past, I64)
    return advanced


def _run_regions(
    builder: Builder, regions: list[Region], extents: list[Value], emit_region: RegionEmitter
) -> None:
    function = builder.function
    finished = function.add_block("finished")
    starts = [builder.block, *(function.add_block("region") for _ in regions[1:])]
    for region, builder.block in zip(regions, starts, strict=True):
        targets = [
            finished if number == FINISHED else starts[number] for number in region.successors
        ]
        if len(targets) > 1:
            builder.store(constant(I32, FINISHED), NEXT_REGION)
        emit_region(builder, region, extents)
        builder.location = ""
        for variable in dict.fromkeys(region.assigned):
            builder.store(builder.load(variable.type, variable.following), variable.current)
        if len(targets) == 1:
            builder.jump(targets[0])
        else:
            labels = [constant(I32, number) for number in region.successors[1:]]
            builder.emit("switch", VOID, builder.load(I32, NEXT_REGION), *labels).targets = targets
    builder.block = finished


def _is_within(builder: Builder, pointer: Value, ranges: list[tuple[Value, Value]]) -> Value:
    address = builder.cast("ptrtoint", pointer, pointer.type.with_scalar(I64))
    result: Value = constant(address.type.with_scalar(types.I1), 0)
    for start, size in ranges:
        bounds = [builder.cast("ptrtoint", start, I64), size]
        if isinstance(address.type, types.VectorType):
            bounds = [builder.splat(bound, address.type.lanes) for bound in bounds]
        distance = builder.sub(address, bounds[0])
        result = builder.either(result, builder.compare("ult", distance, bounds[1]))
    return result
