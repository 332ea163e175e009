"""The routines that checked kernels call: their declarations, and their object code."""

import re
from functools import cache
from importlib.resources import files

import llvmlite.binding as binding

from .. import llvm
from ..frontend.clang import run_clang
from ..frontend.options import parse_options
from ..ir import Builder, Function, Instruction, Module, Parameter, Type, Value, constant, types
from ..ir.types import I32, I64, VOID
from ..target import Target

POINTER = types.pointer(types.GENERIC)
PREFIX = "manylane_check_"

# Each uses only those before it.
_SOURCES = (
    *("state.h", "findings.cl", "order.cl", "races.cl", "accesses.cl", "lifetime.cl"),
    "barriers.cl",
)
_SPIR = re.compile(r" addrspace\(\d\)| spir_func")
_P = POINTER
_ROUTINES: dict[str, tuple[Type, ...]] = {
    "enter": (I32, _P, _P, I64, I32, I32, I32, I64, I32, _P, _P),
    "object": (_P, _P, I32, _P, I32, _P, I64, I32, I32, I32),
    "variable": (VOID, _P, _P, _P, _P, I64, _P),
    "find": (_P, _P, _P),
    "read": (_P, _P, _P, _P, _P),
    "write": (VOID, _P, _P, _P, _P, _P),
    "atomic": (_P, _P, _P, _P, _P, I32),
    "copy": (VOID, _P, _P, _P, _P, I64, _P, _P, _P, I32),
    "index": (VOID, _P, _P, _P, _P, I64, I64),
    "fences": (VOID, _P, I32),
    "arrive": (VOID, _P, _P),
    "depart": (I32, _P),
    "sub_group_barrier": (VOID, _P, _P, I32),
    "async": (VOID, _P, _P, I64),
    "copied": (VOID, _P),
    "leave": (VOID, _P),
    "finish": (VOID, _P),
}
"""The result of each, and then its parameters."""


def call_routine(
    module: Module, builder: Builder, name: str, *arguments: Value | int
) -> Instruction:
    """Emit a call. Pointers and integers are converted to the parameters' types."""
    result, *parameters = _ROUTINES[name]
    declaration = Function(PREFIX + name, result, [Parameter(type) for type in parameters])
    declaration.attributes = "convergent nounwind"
    module.functions.setdefault(declaration.name, declaration)
    converted: list[Value] = []
    for argument, type in zip(arguments, parameters, strict=True):
        if isinstance(argument, int):
            converted.append(constant(type, argument))
        elif type is POINTER:
            converted.append(builder.cast("addrspacecast", argument, type))
        else:
            converted.append(builder.resize(argument, type))
    return builder.call(declaration.name, result, *converted)


@cache
def library_object(target: Target) -> bytes:
    """Compile the routines for a CPU."""
    folder = files(__package__) / "routines"
    source = "".join(f'#line 1 "{name}"\n{(folder / name).read_text()}' for name in _SOURCES)
    bitcode = run_clang(source.encode(), parse_options("-cl-std=CL3.0"), "routines", {}).bitcode
    machine = llvm.machine(target)
    text = str(binding.parse_bitcode(bitcode, binding.create_context()))
    # LLVM rewrites calls of the C library, and expects plain pointers there.
    text = _SPIR.sub("", text).replace("addrspacecast", "bitcast")
    module = binding.parse_assembly(text, binding.create_context())
    module.triple, module.data_layout = target.triple, str(machine.target_data)
    llvm.run(module, target, [llvm.OPTIMISE])
    return bytes(machine.emit_object(module))
