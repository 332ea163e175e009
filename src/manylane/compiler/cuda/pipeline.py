"""The order of the GPU's passes, and the hand-over to LLVM's NVPTX target."""

from dataclasses import replace

from .. import llvm
from ..code import NativeCode
from ..errors import CompileError
from ..passes.cleanup import lower_switches, prune_branches
from ..passes.prepare import PreparedKernel
from ..passes.saturation import lower_saturating_conversions
from ..target import Target
from ..variant import Tier
from .abi import Geometry, describe_launch, make_entry, parameter_bytes
from .arithmetic import hide_constants, lower_conversions, shorten_reciprocals
from .assembly import restore_constraints
from .batch import batch_loops
from .coarsen import coarsen
from .collectives import lower_collectives
from .ids import lower_ids
from .memory import align_local_arrays, mark_invariant_loads, narrow_atomic_scopes
from .narrow import float_by_adding
from .plan import Packing, plan_packing
from .sources import keep_only_line_tables, save_nameless_sources
from .textures import lower_fetches
from .unroll import request_partial_unrolling
from .workarounds import (
    flush_before_comparisons,
    hide_shift_amounts,
    keep_denormal_halves,
    truncate_before_stores,
)

# Each architecture that LLVM knows, with the oldest PTX that has all we use on it. The driver
# compiles PTX for any later architecture too.
_PTX_VERSIONS = {70: 70, 75: 70, 80: 70, 86: 71, 89: 78, 90: 78, 100: 86, 120: 87}
_MOST_PARAMETER_BYTES, _PTX_WITH_LARGE_PARAMETERS = 4352, 81


def compile_for_gpu(kernel: PreparedKernel, emit: str) -> NativeCode:
    """Return PTX, which is both the object and the assembly, or with `emit` "ir" LLVM's IR."""
    module, function, target = kernel.module, kernel.function, _known_to_llvm(kernel)
    save_nameless_sources(module)
    keep_only_line_tables(module, function)
    lower_switches(function)
    prune_branches(function)
    restore_constraints(function)
    lower_conversions(function)
    lower_saturating_conversions(function, least_bits=65)
    narrow_atomic_scopes(function)
    mark_invariant_loads(module, function)
    align_local_arrays(module)

    packing = Packing()
    if kernel.program.optimise and kernel.variant.tier is Tier.BEST:
        packing = plan_packing(kernel)
        if packing.count == 1:
            batch_loops(module, function)
        request_partial_unrolling(module, function, packing.count)
    lower_collectives(function)
    coarsen(function, packing)

    lower_fetches(function)
    notes = describe_launch(kernel, packing)
    geometry = Geometry(function)
    lower_ids(module, function, geometry, kernel.variant, packing)
    float_by_adding(function, geometry.read("zero"))
    hide_constants(function, geometry.read("zero"))
    shorten_reciprocals(function)
    hide_shift_amounts(function, geometry.read("zero"))
    make_entry(kernel, geometry, packing)

    loaded = llvm.load(module, target)
    if kernel.program.optimise:
        llvm.run(loaded, target, [llvm.OPTIMISE])
    if emit == "ir":
        return NativeCode(str(loaded).encode(), kernel.remarks)
    ptx = llvm.machine(target).emit_assembly(loaded)
    ptx = keep_denormal_halves(flush_before_comparisons(truncate_before_stores(ptx)))
    return NativeCode((notes + ptx).encode(), kernel.remarks)


def _known_to_llvm(kernel: PreparedKernel) -> Target:
    target = kernel.target
    known = [each for each in _PTX_VERSIONS if each <= int(target.name.removeprefix("sm_"))]
    if not known:
        raise CompileError(f"{target.name} is too old: the first supported GPU is sm_70")
    version = _PTX_VERSIONS[known[-1]]
    if parameter_bytes(kernel) > _MOST_PARAMETER_BYTES:
        version = max(version, _PTX_WITH_LARGE_PARAMETERS)
    return replace(target, cpu=f"sm_{known[-1]}", features=f"+ptx{version}")
