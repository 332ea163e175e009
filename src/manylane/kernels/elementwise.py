"""Element-wise functions and assignment on device arrays, as kernels written in Python."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyopencl as cl

from manylane.kernels.decorator import kernel
from manylane.kernels.errors import KernelError
from manylane.kernels.host.devices import Device, OpenCLDevice
from manylane.kernels.host.interop import borrow
from manylane.kernels.host.memory import (
    Strided,
    allocate,
    download,
    host_place,
    in_order,
    may_overlap,
)
from manylane.kernels.language.workitems import global_id


@kernel(contract=False, wraparound=False)
def elementwise(function: Any, out: Any, *operands: Any) -> None:
    """Store a function of the operands, which are numbers or arrays of the output's shape."""
    index = np.unravel_index(global_id(0), out.shape)
    out[index] = function(
        *(each[index] if isinstance(each, np.ndarray) else each for each in operands)
    )


def _unchanged(value: Any) -> Any:
    return value


def _real_part(value: Any) -> Any:
    return value.real


def apply(device: Device, ufunc: np.ufunc, inputs: Sequence[Any], out: Strided | None) -> Strided:
    """Compute a NumPy function with broadcasting, into `out` or a new array."""
    operands = [_operand(device, each) for each in inputs]
    # NumPy decides the result's type, and rejects what it would reject, on empty stand-ins.
    samples = [np.empty(0, each.dtype) if isinstance(each, Strided) else each for each in operands]
    dtype = ufunc(*samples, out=None if out is None else np.empty(0, out.dtype)).dtype
    if out is None:
        shapes = (each.shape for each in operands if isinstance(each, Strided))
        out = allocate(device, np.broadcast_shapes(*shapes), dtype)
    try:
        _run(ufunc, out, operands)
    except KernelError as error:
        raise TypeError(f"{error.problem}: call .get() first") from None
    return out


def assign(target: Strided, values: Any) -> None:
    """Do what NumPy's `target[...] = values` does."""
    if not target.writable:
        raise ValueError("the array is read-only")
    source = borrow(values)
    if isinstance(source, Strided) and source.device is not target.device:
        source = download(source)[0]
    if not isinstance(source, Strided):
        host = np.asarray(values if source is None else source, target.dtype, order="C")
        if host.shape == target.shape and target.is_dense:
            _upload(target, host)
            return
        source = host[()] if not host.shape else _operand(target.device, host)
    if isinstance(source, Strided) and _is_plain_copy(target, source):
        assert isinstance(target.device, OpenCLDevice)
        with in_order([target, source]):
            cl.enqueue_copy(
                target.device.queue,
                target.memory.buffer,
                source.memory.buffer,
                dst_offset=target.offset,
                src_offset=source.offset,
                byte_count=target.nbytes,
            )
        return
    drops_imaginary = source.dtype.kind == "c" and target.dtype.kind not in "bc"
    _run(_real_part if drops_imaginary else _unchanged, target, [source])


def _upload(target: Strided, host: Any) -> None:
    if target.memory.address is not None and may_overlap(target, host_place(target.device, host)):
        host = host.copy()
    with in_order([target]):
        target.device.upload(target.memory.buffer, target.offset, host.reshape(-1).view(np.uint8))


def _is_plain_copy(target: Strided, source: Strided) -> bool:
    is_alike = (source.shape, source.dtype) == (target.shape, target.dtype) and target.size > 0
    is_dense = source.is_contiguous and target.is_dense and not may_overlap(target, source)
    return is_alike and is_dense and isinstance(target.device, OpenCLDevice)


def _operand(device: Device, value: Any) -> Any:
    """Return a number as it is, and anything else as an array on a device."""
    found = borrow(value)
    if isinstance(found, Strided) or isinstance(value, int | float | complex | np.generic):
        return value if found is None else found
    host = np.asarray(value if found is None else found, order="C")
    if not host.shape:
        return host[()]
    _upload(array := allocate(device, host.shape, host.dtype), host)
    return array


def _aligned_with(out: Strided, operand: Strided) -> Strided:
    """Broadcast an operand, having copied it if writing `out` could change it too early."""
    place = (operand.memory, operand.offset, operand.shape, operand.strides)
    if may_overlap(out, operand) and place != (out.memory, out.offset, out.shape, out.strides):
        copy = allocate(operand.device, operand.shape, operand.dtype)
        assign(copy, operand)
        operand = copy
    return operand.viewed(lambda layout: np.broadcast_to(layout, out.shape))


def _run(function: Any, out: Strided, operands: list[Any]) -> None:
    values = [out, *(_aligned_with(out, n) if isinstance(n, Strided) else n for n in operands)]
    if not out.size:
        return
    if all(each.is_contiguous for each in values if isinstance(each, Strided)):
        values = [n.viewed(np.ravel) if isinstance(n, Strided) else n for n in values]
    if isinstance(out.device, OpenCLDevice):
        with out.device:
            elementwise[out.size](function, *values)
        return
    target, *inputs = (_numpy_view(n) if isinstance(n, Strided) else n for n in values)
    with np.errstate(all="ignore"):
        target[...] = function(*inputs)


def _numpy_view(array: Strided) -> Any:
    if isinstance(array.device, OpenCLDevice):
        return download(array)[0]
    return np.ndarray(array.shape, array.dtype, array.memory.buffer, array.offset, array.strides)
