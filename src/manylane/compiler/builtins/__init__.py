"""The OpenCL C library. Importing one of its modules registers that module's built-ins."""

from ..binary import ProgramBinary
from ..ir import Builder, Function, Module
from ..ir.types import VOID
from ..primitives import declare_primitives
from ..target import Target
from . import (
    address_spaces,
    atomics,
    collectives,
    common,
    conversions,
    geometric,
    integers,
    maths,
    relational,
    sub_groups,
    synchronisation,
    transfers,
    work_items,
)
from .core.mangling import demangle
from .core.registry import emit_body, find_builtin
from .core.scope import Scope, defining, entering
from .images import expand_images, is_image_function
from .printf import replace_printf

__all__ = [
    "address_spaces",
    "atomics",
    "collectives",
    "common",
    "conversions",
    "define_builtins",
    "expand_images",
    "geometric",
    "integers",
    "is_builtin",
    "is_image_function",
    "maths",
    "relational",
    "sub_groups",
    "synchronisation",
    "transfers",
    "work_items",
]


def is_builtin(mangled: str) -> bool:
    """Tell whether the library supplies the function with this symbol."""
    if mangled == "printf" or is_image_function(mangled):
        return True
    signature = demangle(mangled)
    return signature is not None and find_builtin(signature) is not None


def define_builtins(module: Module, target: Target, program: ProgramBinary) -> None:
    """Give a body to each built-in that the module declares, except the image functions."""
    # Each definition brings its own builder, so this one only carries the rest of the scope.
    with entering(Scope(Builder(Function("", VOID, [])), module, target, program)):
        if (printf := module.functions.get("printf")) and not printf.blocks:
            for function in module.definitions():
                for call in function.calls():
                    if call.callee == "printf":
                        replace_printf(call)
            del module.functions["printf"]
        for function in module.definitions():
            maths.expand_constant_powers(function)
            maths.replace_clang_forms(function)
        for function in list(module.functions.values()):
            signature = None if function.blocks else demangle(function.name)
            if signature and (entry := find_builtin(signature)):
                with defining(function):
                    emit_body(function, signature, entry)
    declare_primitives(module)
