"""Hands modules to LLVM for optimisation and code generation."""

import os
from collections.abc import Sequence
from functools import cache

import llvmlite.binding as binding

from .errors import CompileError
from .ir import Global, Module, ParseError, parse_module, print_module
from .primitives import declare_primitives
from .target import Target

SIMPLIFY = "simplify"
"""A step that stands for LLVM's whole scalar pipeline, which unrolls fully or not at all."""
OPTIMISE = "optimise"
"""A step that stands for all of O3, which also unrolls in part and works out alignments."""
VECTORISE = "vectorise"
"""O3 with LLVM's own vectorisers, for kernels whose items do not share vectors."""

Loaded = binding.ModuleRef


@cache
def machine(target: Target, level: int = 2) -> binding.TargetMachine:
    """Return LLVM's code generator for a target."""
    _initialise()
    relocation = "default" if target.is_gpu else "pic"
    return binding.Target.from_triple(target.triple).create_target_machine(
        target.cpu, target.features, level, relocation, "default"
    )


def extract(bitcode: bytes, kernel: str, target: Target, promote: bool = True) -> Module:
    """Return one kernel and what it uses, unchanged but that `promote` puts it in SSA form."""
    _initialise()
    try:
        module = binding.parse_bitcode(bitcode, binding.create_context())
    except RuntimeError as error:
        raise CompileError(f"the program's bitcode is damaged: {error}") from None
    for symbol in (*module.functions, *module.global_variables):
        if not symbol.is_declaration and symbol.name != kernel:
            symbol.linkage = "internal"
    run(module, target, ["global_dead_code_eliminate", *["sroa"] * promote])
    return read(module)


def declared_variables(bitcode: bytes, prefix: str) -> dict[str, Global]:
    """Return those of a program's variables whose names start so. They must have no values."""
    module = binding.parse_bitcode(bitcode, binding.create_context())
    lines = (str(each) for each in module.global_variables if each.name.startswith(prefix))
    return parse_module("\n".join(lines)).globals


def load(module: Module, target: Target, narrow: bool = False) -> binding.ModuleRef:
    """Return LLVM's copy of a module.

    With `narrow`, LLVM is told that 64-bit integers are not native, so that it leaves 32-bit
    counters as they are: vectors of them are twice as fast.
    """
    declare_primitives(module)
    layout = str(machine(target).target_data)
    if narrow:
        layout = layout.replace(":32:64-S", ":32-S").replace("n32:64", "n32")
    heading = f'target datalayout = "{layout}"\ntarget triple = "{target.triple}"\n'
    try:
        loaded = binding.parse_assembly(heading + print_module(module), binding.create_context())
        loaded.verify()
    except RuntimeError as error:
        raise CompileError(f"internal error: the compiler made invalid IR: {error}") from None
    return loaded


def read(module: binding.ModuleRef) -> Module:
    """Return our copy of one of LLVM's modules."""
    try:
        return parse_module(str(module))
    except ParseError as error:
        raise CompileError(f"unsupported construct: {error}") from None


def run(module: binding.ModuleRef, target: Target, steps: Sequence[str]) -> None:
    """Run passes, named as in llvmlite's `add_…_pass`."""
    for step in steps:
        # Neither builders nor their pipelines survive a second use.
        options = binding.create_pipeline_tuning_options(speed_level=3)
        options.loop_vectorization = options.slp_vectorization = step == VECTORISE
        builder = binding.create_pass_builder(machine(target), options)
        if step == SIMPLIFY:
            for function in module.functions:
                if not function.is_declaration:
                    builder.getFunctionPassManager().run(function, builder)
        elif step in (OPTIMISE, VECTORISE):
            builder.getModulePassManager().run(module, builder)
        else:
            manager = binding.create_new_module_pass_manager()
            getattr(manager, f"add_{step}_pass")()
            manager.run(module, builder)


def transform(module: Module, target: Target, steps: Sequence[str]) -> Module:
    """Return the module as LLVM's passes leave it."""
    loaded = load(module, target, narrow=not target.is_gpu)
    run(loaded, target, steps)
    return read(loaded)


@cache
def _initialise() -> None:
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    # `long long` has 128 bits, and no target has the library that would divide or convert it.
    for operations in ("div-rem", "fp-convert"):
        binding.set_option("manylane", f"-expand-{operations}-bits=64")
    if os.uname().machine == "x86_64":  # A short loop across two cache lines is fetched slowly.
        binding.set_option("manylane", "-x86-experimental-pref-innermost-loop-alignment=5")
