"""From marked C to a shared object: prepass, optimisation, and only then lowering."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter

from llvmlite import binding

from .. import llvm
from ..binary import ProgramBinary
from ..builtins import define_builtins
from ..cpu.halves import define_half_conversions
from ..cpu.link import link_shared_object
from ..cpu.lower import lower_estimates
from ..frontend.clang import run_clang
from ..frontend.options import parse_options
from ..ir import Flow, Function, Module
from ..ir.types import F16
from ..passes.arithmetic import settle_contraction
from ..passes.cleanup import remove_hints
from ..passes.saturation import lower_saturating_conversions
from ..target import Target
from .debug import rename_variables, settle_variables
from .lower import lower_threads, settle_markers, support_library
from .prepass import Plan, run_prepass
from .simd import Remark, lower_simd
from .sources import prelude

EXPORTED = "manylane_"
"""How the names of a program's entry points start."""

_INLINE = ["always_inliner", "global_dead_code_eliminate", "sroa"]
_OPTIMISE = [*_INLINE, "ipsccp", llvm.SIMPLIFY]

# Without "no-builtins" LLVM turns loops into calls of memset, which cannot be vectorised.
_SCALAR = ' "no-builtins"'

_CALL_BACK = """
define linkonce_odr i64 @__omp_call_back(i64 %address, i64 %first, ptr %words) {
  %function = inttoptr i64 %address to ptr
  %result = call i64 %function(i64 %first, ptr %words)
  ret i64 %result
}"""


@dataclass(frozen=True)
class Settings:
    """How to compile. `debug` keeps every variable, and optimises nothing."""

    target: Target
    precision: str = "medium"
    fast_math: bool = False
    debug: bool = False
    outline_first: bool = False
    names: tuple[tuple[str, str], ...] = ()
    """Each variable that C cannot call by its name in the source, and that name."""


@dataclass(frozen=True)
class Compiled:
    """A shared object, or a listing."""

    code: bytes
    remarks: list[Remark]


def compile_marked(
    source: str, settings: Settings, libraries: Sequence[str] = (), emit: str = "object"
) -> Compiled:
    """Compile a program, and link it to libraries.

    With `emit` "marked", "ir" or "asm", return the IR just before lowering, or a final listing.
    """
    module, program = _front_end(source, settings)
    rename_variables(module, dict(settings.names))
    plan = run_prepass(module)
    _prepare(module, program, settings.target)
    if settings.outline_first:
        module = llvm.transform(module, settings.target, _INLINE)
        lower_threads(module, plan)
    if not settings.debug:
        module = llvm.transform(module, settings.target, _OPTIMISE)
    if emit == "marked":
        return Compiled(str(llvm.load(module, settings.target)).encode(), [])
    remarks = _lower(module, plan, settings)
    loaded = _finish(module, program, settings)
    machine = llvm.machine(settings.target, 0 if settings.debug else 3)
    if emit == "object":
        code = link_shared_object(machine.emit_object(loaded), False, libraries=libraries)
    else:
        code = (str(loaded) if emit == "ir" else machine.emit_assembly(loaded)).encode()
    return Compiled(code, remarks)


def _front_end(source: str, settings: Settings) -> tuple[Module, ProgramBinary]:
    options = parse_options("-cl-std=CL3.0 -w" + " -cl-fast-relaxed-math" * settings.fast_math)
    options.clang_arguments += [
        f"-debug-info-kind={'limited' if settings.debug else 'line-tables-only'}",
        *("-dwarf-version=5", "-disable-lifetime-markers", "-no-enable-noundef-analysis"),
    ]
    text = prelude(settings.precision) + source
    bitcode = run_clang(text.encode(), options, "<openmp>", {}).bitcode
    program = ProgramBinary(bitcode, correctly_rounded_division=not settings.fast_math)
    module = llvm.read(binding.parse_bitcode(bitcode, binding.create_context()))
    return module, replace(program, fast_math=settings.fast_math, finite_math=settings.fast_math)


def _prepare(module: Module, program: ProgramBinary, target: Target) -> None:
    """Fix the meaning of arithmetic and built-ins, and ask for all that can be to be inlined."""
    for function in module.definitions():
        settle_contraction(function, target)
    define_builtins(module, target, program)
    recursive = _recursive(module)
    for function in module.definitions():
        stays = "noinline" in function.attributes or function.name.startswith(EXPORTED)
        function.linkage = "" if function.name.startswith(EXPORTED) else "internal"
        hint = "noinline " if stays else "" if function.name in recursive else "alwaysinline "
        function.attributes = f"{hint}nounwind{_SCALAR}"
    for function in module.functions.values():
        function.attributes = function.attributes.replace("convergent", "").strip()


def _recursive(module: Module) -> set[str]:
    """Return enough functions to break every cycle of calls."""
    callees = {each.name: {call.callee for call in each.calls()} for each in module.definitions()}
    found: set[str] = set()
    while True:
        try:
            TopologicalSorter(callees).prepare()
        except CycleError as cycle:
            found.add(name := cycle.args[1][0])
            del callees[name]
        else:
            return found


def _lower(module: Module, plan: Plan, settings: Settings) -> list[Remark]:
    for function in module.definitions():
        remove_hints(function, keep_variables=settings.debug)
    lower_threads(module, plan)
    for function in module.definitions():
        _keep_rolled(module, function)
    remarks = lower_simd(module, plan, settings.target, "of debug=True" if settings.debug else "")
    settle_markers(module, plan)
    for function in module.definitions():
        function.attributes = function.attributes.replace(_SCALAR, "") + " uwtable"
        lower_estimates(function, settings.target)
        if settings.target.is_x86:
            lower_saturating_conversions(function)
        settle_variables(function)
    return remarks


def _keep_rolled(module: Module, function: Function) -> None:
    """Unrolling by an unknown count adds a remainder loop, whose branch short loops mispredict."""
    for loop in Flow(function).loops:
        hint = module.loop_hint("unroll.runtime.disable")
        for branch in (latch.terminator for latch in loop.latches):
            branch.metadata = re.sub(r", !llvm\.loop !\d+", "", branch.metadata) + hint


def _finish(module: Module, program: ProgramBinary, settings: Settings) -> llvm.Loaded:
    target, support = settings.target, support_library()
    define_builtins(support, target, program)
    for function in support.functions.values():
        function.attributes = "alwaysinline nounwind" if function.blocks else "nounwind"
        function.linkage = "internal" if function.blocks else ""
        for instruction in function.instructions():
            instruction.metadata = ""
    module.functions |= support.functions
    module.globals |= support.globals
    instructions = (each for function in module.definitions() for each in function.instructions())
    if target.is_x86 and any(each.type.scalar is F16 for each in instructions):
        define_half_conversions(module)
    loaded = llvm.load(module, target)
    if "__omp_call_back" in module.functions:
        loaded.link_in(binding.parse_assembly(_CALL_BACK, loaded._context))
    llvm.run(loaded, target, _INLINE[:2] if settings.debug else [llvm.VECTORISE])
    return loaded
