"""The entry points that runtime/cpu/abi.h describes."""

from .. import primitives
from ..binary import ArgumentKind
from ..ir import Builder, Function, Global, Parameter, Value, constant, types
from ..ir.types import I1, I8, I64, PTR, VOID
from ..passes.prepare import PreparedKernel
from ..variant import Plan
from .geometry import Geometry
from .storage import Storage

VERSION = 3
SYMBOL = "manylane_kernel"

# The 8-byte fields of `struct cpu_launch`, by the primitive that reads each.
LOCAL_BYTES = primitives.define("local_bytes", I64)
_LAUNCH_FIELDS = (
    *primitives.GLOBAL_SIZE,
    *primitives.ENQUEUED_SIZE,
    *primitives.GROUP_COUNT,
    *primitives.GLOBAL_OFFSET,
    primitives.WORK_DIM,
    LOCAL_BYTES,
    primitives.PRINTF_BUFFER,
    primitives.GLOBALS,
)


def read_launch(builder: Builder, launch: Value) -> dict[str, Value]:
    """Load the launch's fields, by the names of their primitives."""
    return {
        field.name: builder.load(field.result, builder.offset(launch, 8 * index))
        for index, field in enumerate(_LAUNCH_FIELDS)
    }


def export_kernel(
    kernel: PreparedKernel,
    groups: Function,
    storage: Storage,
    geometry: Geometry,
    rivals: set[Plan],
) -> None:
    """Define `run` and `scratch_size` around the function that runs work-groups, and export them.

    `groups` takes the kernel's parameters, the launch, the local area, the storage's areas, and
    the range of groups.
    """
    functions = [_scratch_size(storage, geometry), _run(kernel, groups, storage, geometry)]
    for function in functions:
        function.linkage, function.attributes = "internal", "nounwind"
        kernel.module.functions[function.name] = function
    bits = sum(1 << n for n, plan in enumerate(Plan) if plan in rivals)
    entries = (Global(each.name, VOID, None) for each in functions)
    fields = (constant(I64, VERSION), *entries, constant(I64, bits), constant(I64, geometry.cut))
    type = types.struct(I64, PTR, PTR, I64, I64)
    descriptor = kernel.module.globals[SYMBOL] = Global(SYMBOL, type, constant(type, fields))
    descriptor.linkage = ""


def _scratch_size(storage: Storage, geometry: Geometry) -> Function:
    launch = Parameter(PTR, "launch")
    builder = Builder(Function("manylane_scratch_size", I64, [launch]))
    builder.ret(_scratch_boundaries(builder, launch, storage, geometry)[-1])
    return builder.function


def _scratch_boundaries(
    builder: Builder, launch: Value, storage: Storage, geometry: Geometry
) -> list[Value]:
    return storage.boundaries(builder, geometry.capacity(builder, read_launch(builder, launch)))


def _run(
    kernel: PreparedKernel, groups: Function, storage: Storage, geometry: Geometry
) -> Function:
    arguments, launch, local, scratch = (Parameter(PTR) for _ in range(4))
    first, end = Parameter(I64), Parameter(I64)
    parameters = [arguments, launch, local, scratch, first, end]
    builder = Builder(Function("manylane_run", VOID, parameters))
    local_area = builder.cast("addrspacecast", local, types.pointer(types.LOCAL))
    values: list[Value] = []
    for parameter, slot in zip(kernel.function.parameters, kernel.slots, strict=True):
        address = builder.offset(arguments, slot.offset)
        if slot.struct:
            values.append(address)
        elif slot.kind is ArgumentKind.LOCAL:
            values.append(builder.offset(local_area, builder.load(I64, address)))
        elif parameter.type is I1:
            values.append(builder.compare("ne", builder.load(I8, address), 0))
        else:
            values.append(builder.load(parameter.type, address, align=1))
    *starts, _ = _scratch_boundaries(builder, launch, storage, geometry)
    areas = [builder.offset(scratch, start) for start in starts]
    builder.call(groups.name, VOID, *values, launch, local_area, *areas, first, end)
    if kernel.variant.checked:
        from ..instrument import call_routine

        call_routine(kernel.module, builder, "finish", values[-1])
    builder.ret()
    return builder.function
