"""Serves loops in which each item walks through a stretch of memory of its own, such as a row."""

from ..ir import Flow, Instruction, Loop, Module, types
from ..passes.pointers import accessed_type, address_of, space_of
from ..vectorize.analysis import Analysis
from ..vectorize.inductions import accesses_in, advance_of, step_of, walks_forward
from ..vectorize.prefetch import prefetch_walks
from ..vectorize.stragglers import break_even_lanes

_LONGEST_UNROLLED = 60
_TYPICAL_WALK = 8  # Trips.
_WORK_FOR_A_GATHER = 20  # Instructions.


def _innermost(flow: Flow) -> list[Loop]:
    outer = {loop.parent for loop in flow.loops}
    return [loop for loop in flow.loops if loop not in outer]


def _scattered_walks(analysis: Analysis, loop: Loop) -> list[bool]:
    """For each access that would be a gather or a scatter, tell whether it walks forward."""
    return [
        walks_forward(access, loop)
        for access in accesses_in(loop)
        if abs(_stride(analysis, access)) > 4 * accessed_type(access).size
    ]


def _stride(analysis: Analysis, access: Instruction) -> int:
    guess = analysis[address_of(access)].guess
    return 1 << 30 if guess is None else guess


def is_better_along_loops(analysis: Analysis) -> bool:
    """Tell whether every inner loop is a walk whose trips, rather than items, can share vectors.

    Such kernels are written for CPUs, and give each item one long stretch. A running sum of
    floats rules that out, since it must be added up in order.
    """
    loops = _innermost(analysis.flow)
    return bool(loops) and all(
        len(loop.blocks) == 1
        and (walks := _scattered_walks(analysis, loop))
        and all(walks)
        and all(
            walks_forward(a, loop) or advance_of(address_of(a), loop) == 0
            for a in accesses_in(loop)
        )
        and not any(
            each.ordering or (each.callee and not each.callee.startswith("llvm."))
            for each in loop.header
        )
        and all(step_of(phi, loop) or _is_reduction(phi, loop) for phi in loop.header.phis)
        for loop in loops
    )


def _is_reduction(phi: Instruction, loop: Loop) -> bool:
    update = phi.value_from(loop.header)
    is_private = all(user is phi or user.block is not loop.header for user in update.users)
    return isinstance(phi.type, types.IntType) and list(phi.users) == [update] and is_private


def is_bound_by_ragged_walks(analysis: Analysis) -> bool:
    """Tell whether the work is in walks of differing lengths, as over a sparse matrix's rows.

    Lanes would gather each element and be idle about half of the time, which one item beats.
    """
    return _is_mostly_loops(analysis.flow) and all(
        loop in analysis.divergent_loops
        and any(_scattered_walks(analysis, loop))
        and break_even_lanes(analysis, loop) > analysis.lanes // 2
        for loop in _innermost(analysis.flow)
    )


def is_bound_by_stacks(analysis: Analysis) -> bool:
    """Tell whether the work is a search, as of a tree, that pushes and pops and does little else.

    Every step would gather and scatter, and each packet would last as long as its longest search.
    """
    loops = [loop for loop in analysis.flow.loops if loop.parent is None]
    return _is_mostly_loops(analysis.flow) and all(_is_search(analysis, loop) for loop in loops)


def _is_search(analysis: Analysis, loop: Loop) -> bool:
    scattered = [each for each in accesses_in(loop) if analysis[address_of(each)].guess is None]
    private = {each.opcode for each in scattered if space_of(address_of(each)) == types.PRIVATE}
    size = sum(each.opcode != "phi" for block in loop.blocks for each in block)
    is_light = size <= _WORK_FOR_A_GATHER * len(scattered)
    return loop in analysis.divergent_loops and private >= {"load", "store"} and is_light


def _is_mostly_loops(flow: Flow) -> bool:
    sizes = [(flow.depth(block), sum(1 for _ in block)) for block in flow.order]
    inside = sum(size for depth, size in sizes if depth)
    return sum(size for _, size in sizes) <= _TYPICAL_WALK * inside


def tune_ragged_walks(module: Module, analysis: Analysis, is_streaming: bool) -> None:
    """Keep such loops rolled, as a remainder would be a second branch to mispredict."""
    for loop in analysis.flow.loops:
        loop.latches[0].terminator.metadata = module.loop_hint("unroll.disable")
    for loop in _innermost(analysis.flow) if is_streaming else ():
        prefetch_walks(analysis.function, loop)


def request_unrolled_walks(module: Module, analysis: Analysis) -> bool:
    """Have LLVM unroll the walks, so that several trips' gathers become one transposed load."""
    chosen = [
        loop
        for loop in _innermost(analysis.flow)
        if loop not in analysis.divergent_loops
        and any(_scattered_walks(analysis, loop))
        and sum(1 for block in loop.blocks for _ in block) <= _LONGEST_UNROLLED
    ]
    for loop in analysis.flow.loops:
        trips = min(analysis.lanes, 8)
        hint = ("unroll.count", trips) if loop in chosen else ("unroll.disable",)
        loop.latches[0].terminator.metadata = module.loop_hint(*hint)
    return bool(chosen)
