"""The half of compilation that every device shares: from portable bitcode to one clean function."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from .. import llvm
from ..binary import INITIALISER, VARIABLE_PREFIX, KernelInfo, ProgramBinary
from ..builtins import define_builtins
from ..builtins.images import expand_images, is_image_function
from ..cuda.adapt import adapt_to_gpu
from ..cuda.textures import read_texture
from ..errors import CompileError
from ..ir import Function, Module, Value
from ..target import Target
from ..variant import Tier, Variant
from .arguments import Slot, flatten_arguments, forget_handles, wrap_kernel
from .arithmetic import guard_divisions, settle_contraction
from .cleanup import remove_hints
from .debugging import KEEP, hide_stub, keep_variables, name_values, tidy_debug_information
from .globals import place_globals
from .size import check_inlined_size
from .specialise import mark_unaliased, share_ids, specialise_geometry
from .unroll import forget_unroll_pragmas, keep_block_loops_rolled, request_unrolling
from .volatile import free_volatile_constants

_INLINE = ["always_inliner", "global_dead_code_eliminate", "sroa"]
_TIDY = ["instruction_combine", "simplify_cfg"]

# Without "no-builtins" LLVM turns loops into calls of memset, which cannot be vectorised.
_ATTRIBUTES = 'convergent nounwind "no-builtins"'


@dataclass
class PreparedKernel:
    """A kernel with everything inlined, which calls only intrinsics, primitives and libm.

    `slots` has an entry for each parameter of `function`. Static local arrays are globals of
    address space 3. `textures` has the sampler of each image argument that a GPU filters.
    """

    module: Module
    function: Function
    slots: list[Slot]
    info: KernelInfo
    program: ProgramBinary
    target: Target
    variant: Variant
    textures: dict[int, int]
    remarks: list[str] = field(default_factory=list)
    observer: Callable[..., None] | None = None  # A report, which sees each region once it is done.


def prepare_kernel(
    program: ProgramBinary, name: str, target: Target, variant: Variant
) -> PreparedKernel:
    """Return a kernel of the program, specialised on the variant and optimised as scalar code."""
    try:
        info = program.kernel(name)
    except KeyError:
        raise CompileError(f"the program has no kernel {name!r}") from None
    is_checked = variant.checked and name != INITIALISER
    is_robust = (variant.robust or program.robust) and not (variant.checked or name == INITIALISER)
    variant = replace(variant, checked=is_checked, robust=is_robust)
    if is_checked or is_robust:
        from .. import instrument  # A plain first launch should not wait for this.
    module = _extract(program, name, target, variant)
    if is_checked:
        if target.is_gpu:
            raise CompileError("kernels can be checked on the CPU only")
        names = instrument.place_markers(module, name)
        module = llvm.transform(module, target, ["sroa"])
    elif not is_robust:  # Guards need to tell the variables apart, so they come first.
        place_globals(module)
    for function in module.definitions():
        guard_divisions(function)
        settle_contraction(function, target)
    structs = [parameter.by_value for parameter in module.functions[name].parameters]
    define_builtins(module, target, program)
    module = _inline(module, name, program, target)
    if (is_checked or is_robust) and program.globals_size:
        # A stored pointer may lead to a variable that this kernel does not name.
        module.globals = llvm.declared_variables(program.bitcode, VARIABLE_PREFIX) | module.globals

    kernel = module.functions[name]
    signature = flatten_arguments(kernel, info, structs, variant)
    remarks = []
    if is_robust:
        remarks.append(instrument.guard_accesses(module, kernel, signature.slots, info, variant))
        place_globals(module)
    samplers: dict[Value, int] = {}
    if any(is_image_function(call.callee) for call in kernel.calls()):
        if is_checked:
            instrument.mark_coordinates(kernel, signature)
        hardware = partial(read_texture, samplers) if target.is_gpu else None
        expand_images(
            module, kernel, target, program, signature.images, signature.samplers, hardware
        )
    if is_checked:
        instrument.check_kernel(module, kernel, signature.slots, info, names, target)
        place_globals(module)
    slots = dict(zip(kernel.parameters, signature.slots, strict=True))
    textures = {slot.argument: samplers[each] for each, slot in slots.items() if each in samplers}
    if target.is_gpu:
        adapt_to_gpu(module, kernel, program)
    forget_handles(signature)
    specialise_geometry(module, kernel, variant)
    if program.optimise:
        if not target.is_gpu:
            share_ids(kernel)
            free_volatile_constants(kernel)
        mark_unaliased(kernel, signature.slots, variant, target)
        module = _optimise(module, name, target, variant)
    kernel = module.functions[name]
    if program.debug and program.optimise:
        name_values(module, kernel)
    remove_hints(kernel, keep_variables=variant.tier is Tier.SCALAR or not program.optimise)
    return PreparedKernel(
        module, kernel, signature.slots, info, program, target, variant, textures, remarks
    )


def _extract(program: ProgramBinary, name: str, target: Target, variant: Variant) -> Module:
    is_stepped = program.debug and not program.optimise and not target.is_gpu
    module = llvm.extract(
        program.bitcode, name, target, promote=not (is_stepped or variant.checked)
    )
    if variant.checked:
        return module
    if program.debug:
        tidy_debug_information(module)
    if is_stepped:
        keep_variables(module)
        module = llvm.transform(module, target, ["sroa"])
    return module


def _inline(module: Module, name: str, program: ProgramBinary, target: Target) -> Module:
    attributes = _ATTRIBUTES
    if program.denormals_are_zero:
        attributes += ' "denormal-fp-math"="preserve-sign,preserve-sign"'
    stub, kernel = module.functions[name], wrap_kernel(module, name)
    hide_stub(stub)
    for function in module.definitions():
        function.attributes = attributes if function is kernel else f"alwaysinline {attributes}"
        function.linkage = "" if function is kernel else "internal"
        for parameter in function.parameters:
            # `restrict` says nothing of other work-items, but LLVM's `noalias` does.
            parameter.attributes = parameter.attributes.replace("noalias", "").strip()
    check_inlined_size(module, name)
    module = llvm.transform(module, target, _INLINE)
    for function in module.definitions():
        if function.name != name:
            raise CompileError(f"`{function.name}` is recursive, which OpenCL C does not allow")
        for call in function.calls(KEEP.name):
            call.erase()
    return module


def _optimise(module: Module, name: str, target: Target, variant: Variant) -> Module:
    if variant.tier is not Tier.BEST:
        forget_unroll_pragmas(module.functions[name])
    elif not target.is_gpu:
        keep_block_loops_rolled(module, module.functions[name])
    module = llvm.transform(module, target, [llvm.SIMPLIFY, "global_dead_code_eliminate"])
    if variant.tier is Tier.BEST and request_unrolling(module, module.functions[name]):
        module = llvm.transform(module, target, [llvm.SIMPLIFY, *_TIDY])
    return module
