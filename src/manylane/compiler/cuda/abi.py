"""What a kernel and runtime/cuda/launch.c agree on: two parameters, and notes atop the PTX."""

import math
import re

from ..binary import ArgumentKind
from ..ir import Builder, Function, Global, Instruction, Module, Parameter, Type, Value, types
from ..ir.types import I8, I32, I64, PTR, VOID
from ..passes.arguments import Slot
from ..passes.prepare import PreparedKernel
from .plan import Packing

MAX_THREADS = 1024
INVERSE_SHIFT = 20
"""`local_inverse` is 2**20 / `local_size`, rounded up: enough to divide any thread's number."""

_BUFFER_ALIGNMENT = 128
_PARAMETER_ALIGNMENT = 16
_LOCAL_AREA = "$local"
_RESERVED_NAMES = ("_", "$", "WARP_SZ", "function_name", "inlined_at", _LOCAL_AREA)
_POINTER = types.pointer(types.GLOBAL)
_FIELDS: dict[str, Type] = {
    "global_size": types.array(I64, 3),
    "global_offset": types.array(I64, 3),
    "group_count": types.array(I64, 3),
    "first_group": types.array(I64, 3),
    "printf_buffer": _POINTER,
    "globals": _POINTER,
    "enqueued_size": types.array(I32, 3),
    "local_size": types.array(I32, 3),
    "local_inverse": types.array(I32, 3),
    "work_dim": I32,
    "zero": I32,
}
_GEOMETRY = types.struct(*_FIELDS.values())


class Geometry:
    """The first parameter, which describes the launch. `builder` inserts at the kernel's start."""

    def __init__(self, function: Function) -> None:
        self.parameter = _block("geometry", _GEOMETRY)
        # Any other instruction may be lowered away from under the builder.
        anchor = Builder.at_start(function).call("llvm.donothing", VOID)
        self.builder = Builder.before(function, anchor)

    def read(self, field: str, axis: int = 0) -> Instruction:
        type, offset = types.member(_GEOMETRY, list(_FIELDS).index(field))
        type = type.element if isinstance(type, types.ArrayType) else type
        return self.builder.load(
            type, self.builder.offset(self.parameter, offset + axis * type.size)
        )


def describe_launch(kernel: PreparedKernel, packing: Packing) -> str:
    """Return the comments that tell the runtime how to launch the kernel."""
    notes = [f"entry {_entry_name(kernel.info.name)}", f"items-per-thread {packing.count}"]
    notes += (f"texture {argument} {sampler}" for argument, sampler in kernel.textures.items())
    return "".join(f"// {note}\n" for note in notes)


def _argument_bytes(kernel: PreparedKernel) -> int:
    bounds = (slot.offset + 8 for slot in kernel.slots if slot.argument < 0)
    return max(bounds, default=kernel.info.arguments_size)


def parameter_bytes(kernel: PreparedKernel) -> int:
    """Return the size of both of the entry's parameters."""
    return types.round_up(_GEOMETRY.size, _PARAMETER_ALIGNMENT) + _argument_bytes(kernel)


def make_entry(kernel: PreparedKernel, geometry: Geometry, packing: Packing) -> None:
    """Make the function a PTX kernel, which takes the geometry and the argument block."""
    function = kernel.function
    size = _argument_bytes(kernel)
    arguments = _block("arguments", types.array(I8, size))
    builder = Builder.at_start(function)
    for parameter, slot in zip(function.parameters, kernel.slots, strict=True):
        if parameter.users:
            address = builder.offset(arguments, slot.offset)
            parameter.replace_with(_argument(kernel, builder, address, parameter.type, slot))
    function.parameters = [geometry.parameter, arguments] if size else [geometry.parameter]

    # The bound also keeps the assembler from using more registers than such a block can have.
    local_size = kernel.variant.local_size or kernel.info.required_size
    threads = (
        min(math.prod(local_size) // packing.count, MAX_THREADS) if local_size else MAX_THREADS
    )
    function.attributes += f' "nvvm.maxntid"="{threads}"'
    function.convention = "ptx_kernel"
    del kernel.module.functions[function.name]
    function.name = _entry_name(function.name)
    kernel.module.functions[function.name] = function


def _block(name: str, content: Type) -> Parameter:
    # As a grid constant it is read in place, even where a struct's address is taken.
    parameter = Parameter(PTR, name, f'readonly align {_PARAMETER_ALIGNMENT} "nvvm.grid_constant"')
    parameter.by_value = content
    return parameter


def _argument(
    kernel: PreparedKernel, builder: Builder, address: Value, type: Type, slot: Slot
) -> Value:
    if slot.struct:
        return address
    if slot.kind is ArgumentKind.LOCAL:
        # The mask changes nothing, but shows LLVM that wide accesses are aligned.
        offset = builder.binary("and", builder.load(I32, address), 2**31 - _BUFFER_ALIGNMENT)
        return builder.offset(_local_area(kernel.module), builder.resize(offset, I64))
    value = builder.load(type, address, math.gcd(type.alignment, _PARAMETER_ALIGNMENT))
    is_pointer = kernel.variant.aligned and slot.kind is not ArgumentKind.VALUE
    if is_pointer and kernel.info.arguments[slot.argument].kind is not ArgumentKind.IMAGE:
        alignment = kernel.module.add_metadata(f"!{{i64 {_BUFFER_ALIGNMENT}}}")
        value.metadata = f", !align {alignment}"
    return value


def _local_area(module: Module) -> Global:
    area = Global(_LOCAL_AREA, types.array(I8, 0), None, types.LOCAL, False, _BUFFER_ALIGNMENT)
    return module.globals.setdefault(area.name, area)


def _entry_name(name: str) -> str:
    """Return the kernel's own name, for profilers to show, if PTX can spell it."""
    plain = re.sub(r"[^A-Za-z0-9_]", "$", name)[:1000]
    return plain + "$" if plain in _RESERVED_NAMES else plain
