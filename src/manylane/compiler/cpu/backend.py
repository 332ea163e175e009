"""The CPU's pipeline, from a prepared kernel to a shared object."""

import os
from functools import partial

from .. import llvm, primitives
from ..code import NativeCode
from ..errors import CompileError
from ..ir import Builder, Flow, Function, Value
from ..ir.types import F16
from ..passes.cleanup import lower_switches, prune_branches, remove_dead_code, remove_hints
from ..passes.prepare import PreparedKernel
from ..passes.reducible import make_reducible
from ..passes.saturation import lower_saturating_conversions
from ..target import Target
from ..variant import Plan, Tier
from ..vectorize.canonical import expose_strides
from ..vectorize.copies import expand_copies
from ..vectorize.obstacles import find_obstacle
from ..vectorize.records import settle_transpositions
from ..vectorize.scalarise import scalarise
from ..vectorize.setting import Setting
from ..vectorize.twins import merge_twins
from ..vectorize.words import merge_narrow_loads
from .abi import export_kernel
from .fission import split_chains
from .geometry import Geometry, separate_offsets
from .groups import build_group_function
from .halves import define_half_conversions, narrow_doubles_by_floats
from .link import link_shared_object
from .lower import forget_alignment, lower_estimates, lower_local_atomics, narrow_local_atomics
from .masks import has_crossing_masks, widen_masks
from .outlining import outline_masked_accesses
from .plan import Reason, choose_geometry, reason_for_items, survey, uses_sub_groups
from .private import place_private_variables
from .regions import Region, limit_overlap, split_at_barriers
from .scalar import emit_scalar_loops
from .stepping import Stepping
from .storage import Storage
from .streaming import fence_streaming_stores, streamed_buffers
from .symbols import describe_sources
from .tallies import tally_atomics
from .tiles import TileLoops
from .walks import request_unrolled_walks, tune_ragged_walks

_UNROLL = ["loop_unroll", "instruction_combine", "simplify_cfg"]
_QUICK = ["sroa", "simplify_cfg"]


def compile_for_cpu(kernel: PreparedKernel, emit: str) -> NativeCode:
    """Return the kernel's shared object, or its final IR or assembly."""
    if kernel.function.find("asm"):
        raise CompileError(
            f"kernel `{kernel.info.name}` has inline assembly, which only NVIDIA devices run"
        )
    rivals: set[Plan] = set()
    geometry = _prepare_for_lanes(kernel, rivals)
    groups = _lower(kernel, geometry, rivals)
    target = kernel.target if geometry.lanes > 1 else kernel.target.without_gathers
    loaded = _optimise(kernel, target, groups, geometry)
    is_best = kernel.variant.tier is Tier.BEST
    machine = llvm.machine(target, (2 if is_best else 1) if kernel.program.optimise else 0)
    if emit == "object":
        is_native = kernel.target.triple.startswith(os.uname().machine)
        code = link_shared_object(machine.emit_object(loaded), is_native, *_libraries(kernel))
    else:
        code = (str(loaded) if emit == "ir" else machine.emit_assembly(loaded)).encode()
    return NativeCode(code, kernel.remarks)


def _libraries(kernel: PreparedKernel) -> list[bytes]:
    if not kernel.variant.checked:
        return []
    from ..instrument import library_object

    return [library_object(kernel.target)]


def normalise(function: Function) -> None:
    """Bring branches and indices into the form that the analysis of shapes takes."""
    lower_switches(function)
    prune_branches(function)
    make_reducible(function)
    expose_strides(function)


def _prepare_for_lanes(kernel: PreparedKernel, rivals: set[Plan]) -> Geometry:
    """Choose the geometry, and bring the kernel into the form that the vectoriser takes."""
    normalise(kernel.function)
    if kernel.program.optimise and kernel.variant.tier is not Tier.SCALAR:
        merge_twins(kernel.function)
    geometry = choose_geometry(kernel)
    if geometry.lanes == 1:
        return geometry
    remove_hints(kernel.function, keep_variables=False)
    loops = survey(kernel.function, geometry) if Flow(kernel.function).loops else None
    if reason := reason_for_items(kernel, geometry, loops):
        if loops and reason is Reason.RAGGED_WALKS:
            tune_ragged_walks(kernel.module, loops, kernel.variant.streaming)
        kernel.remarks.append(reason.value)
        rivals.add(Plan.OPPOSITE)
        return Geometry(1, geometry.local_size, cut=geometry.cut)
    if loops and kernel.variant.tier is Tier.BEST and request_unrolled_walks(kernel.module, loops):
        kernel.module = llvm.transform(kernel.module, kernel.target, _UNROLL)
        kernel.function = kernel.module.functions[kernel.function.name]
        remove_hints(kernel.function, keep_variables=False)
        normalise(kernel.function)
    expand_copies(kernel.function)
    scalarise(kernel.function)
    merge_narrow_loads(kernel.function, kernel.variant.small_buffers)
    return geometry


def _lower(kernel: PreparedKernel, geometry: Geometry, rivals: set[Plan]) -> Function:
    """Replace the kernel by the function that runs its groups, and return that."""
    module, function = kernel.module, kernel.function
    setting = Setting(kernel.target, kernel.variant, module, streamed_buffers(kernel))
    limit_overlap(function)
    is_stepped = function.location and not kernel.program.optimise and geometry.lanes == 1
    stepping = Stepping(module, function) if is_stepped else None
    needs_lanes = uses_sub_groups(function)
    narrow_local_atomics(function)
    if not kernel.variant.no_offset:
        separate_offsets(function)
    geometry.rewrite_ids(function)
    storage = Storage()
    storage.adopt_local_arrays(module)
    has_barriers = bool(function.calls(primitives.BARRIER.name))
    place_private_variables(function, geometry, storage, outlive_tiles=has_barriers)
    remove_dead_code(function)
    regions, variables = split_at_barriers(function, geometry, storage)
    emit_region = partial(_emit_region, kernel, geometry, setting, rivals)
    groups = build_group_function(kernel, geometry, storage, regions, variables, emit_region)
    settle_transpositions(groups)
    lower_local_atomics(groups)
    lower_estimates(groups, kernel.target)
    if kernel.target.is_x86:
        lower_saturating_conversions(groups)
        narrow_doubles_by_floats(groups)
        fence_streaming_stores(groups)
    forget_alignment(groups)
    remove_dead_code(groups)
    outline_masked_accesses(module, groups, kernel.target, kernel.variant.tier)
    if kernel.variant.tier is not Tier.SCALAR and kernel.program.optimise:
        tally_atomics(kernel, groups)
    if geometry.lanes > 1:
        split_chains(module, groups, kernel.target)
    if kernel.variant.watched:
        from ..instrument import poll_in_loops

        poll_in_loops(groups, groups.parameters[len(function.parameters)])
    if stepping:
        stepping.finish(groups)
    if groups.location:
        describe_sources(module, groups, kernel.info.name)
    del module.functions[function.name]
    module.functions[groups.name] = groups
    if needs_lanes:
        rivals.discard(Plan.OPPOSITE)
    export_kernel(kernel, groups, storage, geometry, rivals)
    if kernel.target.is_x86 and _uses_halves(groups):
        define_half_conversions(module)
    return groups


def _emit_region(
    kernel: PreparedKernel,
    geometry: Geometry,
    setting: Setting,
    rivals: set[Plan],
    builder: Builder,
    region: Region,
    extents: list[Value],
) -> None:
    function = region.function
    if function.entry.first is function.entry.last and not function.entry.successors:
        return
    if geometry.lanes == 1:
        has_loops = kernel.variant.tier is Tier.BEST and Flow(function).loops
        emit_scalar_loops(builder, function, extents, setting.rolled() if has_loops else "")
        return
    make_reducible(function)
    obstacle, loops = find_obstacle(function), None
    if obstacle and not uses_sub_groups(function):
        emit_scalar_loops(builder, function, extents, lanes=geometry.lanes)
        kernel.remarks.append(f"{function.name}: scalar, because {obstacle}")
    else:
        loops = TileLoops(function, geometry, setting)
        loops.emit(builder, extents)
        rivals |= loops.rivals
        kernel.remarks.append(f"{function.name}: vectorised, {loops.tile}")
    if kernel.observer:
        kernel.observer(region, loops)


def _optimise(
    kernel: PreparedKernel, target: Target, groups: Function, geometry: Geometry
) -> llvm.Loaded:
    tier = kernel.variant.tier
    loaded = llvm.load(kernel.module, target)
    if not kernel.program.optimise:
        return loaded
    if tier is not Tier.BEST:
        llvm.run(loaded, target, _QUICK)
    elif geometry.lanes == 1:
        llvm.run(loaded, target, [llvm.VECTORISE])
    else:
        llvm.run(loaded, target, [llvm.SIMPLIFY])
        if not target.has_masks and has_crossing_masks(groups):
            module = llvm.read(loaded)
            widen_masks(module.functions[groups.name])
            loaded = llvm.load(module, target)
    return loaded


def _uses_halves(function: Function) -> bool:
    return any(each.type.scalar is F16 for each in function.instructions())
