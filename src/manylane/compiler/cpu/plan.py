"""Decides how a kernel's work-items are laid on lanes."""

from dataclasses import replace
from enum import Enum
from math import prod

from .. import primitives
from ..ir import Flow, Function, types
from ..ir.types import power_of_two
from ..passes.pointers import address_of, roots_of
from ..passes.prepare import PreparedKernel
from ..variant import Plan, Tier
from ..vectorize.analysis import Analysis
from ..vectorize.cost import access_cost, is_narrow
from ..vectorize.shapes import Shape
from .explicit import is_better_as_written
from .geometry import Geometry
from .lookups import is_lookup, may_be_lookup
from .regroup import may_regroup, regroup
from .walks import is_better_along_loops, is_bound_by_ragged_walks, is_bound_by_stacks

_MOST_PRIVATE_BYTES = 1 << 20  # A tile has room for up to 512 copies.
_FEW_ITEMS = 2


def uses_sub_groups(function: Function) -> bool:
    """Tell whether the kernel can see which items share a packet."""
    return any(call.callee in primitives.SUB_GROUP_OPERATIONS for call in function.calls())


def choose_geometry(kernel: PreparedKernel) -> Geometry:
    """Return the kernel's geometry. One lane means that it stays scalar. May change its groups."""
    function, size, lanes = kernel.function, kernel.variant.local_size, kernel.target.lanes
    if uses_sub_groups(function):
        is_even = size is not None and (size[0] % lanes == 0 or prod(size) == size[0])
        return Geometry(lanes, size, flat=not is_even)
    if kernel.variant.tier is Tier.SCALAR or not kernel.program.optimise:
        return Geometry(1, size)
    geometry = Geometry(lanes, size, fused=_may_fuse(kernel))
    if geometry.fused and may_regroup(kernel):
        whole = replace(geometry, local_size=kernel.variant.global_size)
        cut = regroup(kernel, _choose_axes(kernel, whole)[0])
        size = kernel.variant.local_size
        geometry = replace(geometry, local_size=size, cut=cut)
    if size:
        geometry = replace(geometry, axes=_choose_axes(kernel, geometry))
    if (width := geometry.known_extents[0]) and width < lanes:
        geometry = replace(geometry, lanes=power_of_two(width))
    return (
        _adjust_lanes(function, geometry) if size and kernel.variant.tier is Tier.BEST else geometry
    )


class Reason(Enum):
    """Why a kernel that could have lanes runs one item at a time."""

    PRIVATE = "scalar, because each lane would need its own copy of over 1 MiB of private arrays"
    FEW_ITEMS = "vectorised along its loops, as the launch has too few items for lanes"
    WIDE_TYPES = "vectorised as written, as its vector types fill the registers"
    LONG_WALKS = "vectorised along its loops, as each item walks its own memory"
    RAGGED_WALKS = "scalar, because lanes would gather walks of differing lengths"
    STACKS = "scalar, because each item's loop works on a stack of its own"
    LOOKUPS = "scalar, because lanes would only gather and scatter"
    RIVAL = "one item at a time, to be timed against lanes"


def reason_for_items(
    kernel: PreparedKernel, geometry: Geometry, loops: Analysis | None
) -> Reason | None:
    """Return the reason, if there is one. `loops` is the kernel's survey, if it has any."""
    function, reason = kernel.function, None
    if uses_sub_groups(function):
        return None
    if sum(each.element.size for each in function.find("alloca")) > _MOST_PRIVATE_BYTES:
        return Reason.PRIVATE
    if (size := kernel.variant.global_size) and prod(size) <= _FEW_ITEMS and loops:
        reason = Reason.FEW_ITEMS
    elif is_better_as_written(function, kernel.target):
        reason = Reason.WIDE_TYPES
    elif loops and kernel.variant.tier is Tier.BEST and is_better_along_loops(loops):
        reason = Reason.LONG_WALKS
    elif loops and is_bound_by_ragged_walks(loops):
        reason = Reason.RAGGED_WALKS
    elif loops and is_bound_by_stacks(loops):
        reason = Reason.STACKS
    elif not loops and may_be_lookup(function, kernel.target):
        reason = Reason.LOOKUPS if is_lookup(survey(function, geometry)) else None
    if kernel.variant.plan is Plan.OPPOSITE:
        return None if reason else Reason.RIVAL
    return reason


def _adjust_lanes(function: Function, geometry: Geometry) -> Geometry:
    """Take twice the lanes for bytes and shorts, or half for rows as narrow as `id % 8` makes."""
    analysis, width = survey(function, geometry), geometry.known_extents[0]
    if is_narrow(analysis) and (width is None or width % (2 * geometry.lanes) == 0):
        return replace(geometry, lanes=2 * geometry.lanes)
    half = replace(geometry, lanes=geometry.lanes // 2)
    if geometry.lanes > 4 and 3 * access_cost(survey(function, half)) < access_cost(analysis):
        return half
    return geometry


def survey(function: Function, geometry: Geometry) -> Analysis:
    """Return the shapes that a kernel's values would have. They serve for estimates only."""
    axis, size = geometry.axes[0], geometry.local_size
    is_aligned = size is not None and size[axis] % geometry.lanes == 0
    shape = Shape(1, 0, 0, zeros=geometry.lanes.bit_length() - 1 if is_aligned else 0)
    sources = {ids[axis].name: shape for ids in (primitives.LOCAL_ID, primitives.GLOBAL_ID)}
    if geometry.fused and size and size[0] == 1:
        sources[primitives.GROUP_ID[0].name] = shape
    # Each item has its own copy of a private array, though the address is as yet the same.
    variables = set(function.find("alloca"))
    loads = function.find("load") if variables else []
    private = {load for load in loads if not variables.isdisjoint(roots_of(address_of(load)))}
    return Analysis(function, Flow(function), geometry.lanes, sources, private)


def _may_fuse(kernel: PreparedKernel) -> bool:
    """Tell whether a vector may, and should, run on from one group into the next."""
    function, size = kernel.function, kernel.variant.local_size
    addresses = (each.type for each in (*function.parameters, *kernel.module.globals.values()))
    if function.calls(primitives.BARRIER.name) or types.pointer(types.LOCAL) in addresses:
        return False
    ids = (primitives.LOCAL_ID[0], primitives.GROUP_ID[0], primitives.LOCAL_SIZE[0])
    sees_groups = any(function.calls(id.name) for id in ids)
    return not sees_groups or (size is not None and size[0] < kernel.target.lanes)


def _choose_axes(kernel: PreparedKernel, geometry: Geometry) -> tuple[int, ...]:
    """Lay lanes along the dimension with the cheapest accesses, and rows along another."""
    function, size, lanes = kernel.function, geometry.local_size, geometry.lanes
    assert size is not None
    run = (kernel.variant.global_size or (lanes,))[0]
    widths = [run if geometry.fused else size[0], *size[1:]]
    candidates = [axis for axis in range(3) if widths[axis] > 1] or [0]
    inner = candidates[0]
    if len(candidates) > 1:

        def cost(axis: int) -> float:
            analysis = survey(function, replace(geometry, axes=(axis,)))
            # Ties go to dimension 0, along which neighbouring groups continue each other's streams.
            return (access_cost(analysis) + 1) * (1.5 if axis else 1) / min(widths[axis], lanes)

        inner = min(candidates, key=cost)
    others = sorted((axis for axis in range(3) if axis != inner), key=lambda axis: widths[axis] < 2)
    return (inner, *others)
