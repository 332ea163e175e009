"""Shares arrays with other libraries, without copies: pyopencl, DLPack and CUDA's array interface.

NumPy makes and consumes the DLPack capsules, for GPU memory too: it only carries the address
along, so relabelling the tensor's device is all that is left to do.
"""

import ctypes
import sys
import weakref
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from manylane.kernels.host import cuda_sharing, devices
from manylane.kernels.host.cuda_sharing import LEGACY_STREAM, CudaPartner, can_share
from manylane.kernels.host.devices import PLATFORM, Device, OpenCLDevice
from manylane.kernels.host.memory import Memory, Strided, address_of, allocate, reach, view_at
from manylane.kernels.host.staging import is_addressable

DL_CPU, DL_CUDA, DL_OPENCL, DL_CUDA_MANAGED = 1, 2, 4, 13

# Where a tensor's device field is, in each kind of capsule.
_DEVICE_OFFSETS = {b"dltensor": 8, b"dltensor_versioned": 40}
_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


@dataclass(frozen=True)
class HostPartner:
    """A library that uses the memory from the CPU at any time, so launches have to finish."""

    device: Device

    def acquire(self) -> None:
        pass

    def release(self) -> None:
        self.device.synchronize()


@dataclass(frozen=True)
class QueuePartner:
    """Another queue of the same context."""

    ours: cl.CommandQueue
    theirs: cl.CommandQueue

    def acquire(self) -> None:
        _follow(self.ours, self.theirs)

    def release(self) -> None:
        _follow(self.theirs, self.ours)


def _follow(later: cl.CommandQueue, earlier: cl.CommandQueue) -> None:
    marker = cl.enqueue_marker(earlier)
    earlier.flush()
    cl.enqueue_barrier(later, wait_for=[marker])


def borrow(value: Any) -> NDArray[Any] | Strided | None:
    """View another library's array, on the host or a device. Return None for anything else."""
    if isinstance(value, np.ma.MaskedArray):
        raise TypeError("kernels would ignore the mask of a masked array: pass .data or .filled()")
    if isinstance(value, np.ndarray | Strided):
        return np.asarray(value) if isinstance(value, np.ndarray) else value
    if isinstance(value, type | np.generic):
        return None
    if (module := sys.modules.get("pyopencl.array")) and isinstance(value, module.Array):
        return _from_pyopencl(value)
    if hasattr(type(value), "__dlpack__"):
        if value.__dlpack_device__()[0] not in (DL_CUDA, DL_CUDA_MANAGED):
            return np.from_dlpack(value)
        return _from_cuda(_cuda_dlpack_layout(value), LEGACY_STREAM)
    if interface := getattr(value, "__cuda_array_interface__", None):
        address, is_read_only = interface["data"]
        dtype = interface["descr"] if interface["typestr"][1] == "V" else interface["typestr"]
        shape, strides = tuple(interface["shape"]), interface.get("strides")
        layout = view_at(address or 1, shape, strides, dtype, value, not is_read_only)
        return _from_cuda(layout, interface.get("stream") or LEGACY_STREAM)
    return None


def _from_pyopencl(array: Any) -> Strided:
    if array.queue is None:
        raise ValueError("this pyopencl array has no queue: pass array.with_queue(queue)")
    if array.size and not isinstance(array.base_data, cl.MemoryObjectHolder):
        raise TypeError("pyopencl arrays must be in buffers, not in shared virtual memory")
    device = devices.device(array.queue)
    assert isinstance(device, OpenCLDevice)
    if not array.size:
        return allocate(device, array.shape, array.dtype)
    if array.events:
        cl.enqueue_barrier(array.queue, wait_for=array.events)
    memory = Memory(device, array.base_data, array)
    return checked(Strided(memory, array.dtype, array.shape, array.strides, array.offset))


def moved_to_queue(array: Strided, device: Device) -> Strided | None:
    """View an array from another queue of its context; return None if `device` is not one."""
    home = array.device
    if not isinstance(home, OpenCLDevice) or not isinstance(device, OpenCLDevice):
        return None
    if home.context != device.context or array.memory.partner:
        return None
    memory = Memory(device, array.memory.buffer, array, QueuePartner(device.queue, home.queue))
    return Strided(memory, array.dtype, array.shape, array.strides, array.offset, array.writable)


def _relabel(capsule: object, device: tuple[int, int]) -> object:
    name = _capsule_name(capsule)
    address = _capsule_pointer(capsule, name) + _DEVICE_OFFSETS[name]
    (ctypes.c_int32 * 2).from_address(address)[:] = list(device)
    return capsule


def _cuda_dlpack_layout(tensor: Any) -> NDArray[Any]:
    capsule = _relabel(tensor.__dlpack__(stream=LEGACY_STREAM), (DL_CPU, 0))
    source: Any = SimpleNamespace(__dlpack__=lambda **_: capsule)
    layout = np.from_dlpack(source)
    # NumPy takes a capsule without a version for read-only, as it cannot say.
    return view_at(address_of(layout), layout.shape, layout.strides, layout.dtype, layout, True)


def _from_cuda(layout: NDArray[Any], stream: int) -> Strided:
    address = address_of(layout)
    device = cuda_sharing.owner_of(address if layout.size else 0)
    if not layout.size:
        return allocate(device, layout.shape, layout.dtype)
    low, high = reach(layout.shape, layout.strides, layout.itemsize)
    buffer = cuda_sharing.buffer_at(device, address + low, high - low)
    memory = Memory(device, buffer, layout.base, CudaPartner(device, stream))
    view = Strided(memory, layout.dtype, layout.shape, layout.strides, -low, layout.flags.writeable)
    return checked(view, address)


def from_host(device: Device, array: NDArray[Any]) -> Strided | None:
    """View host memory from a device, or return None if that takes a copy."""
    address = address_of(array)
    if not (device.shares_host_memory and array.size and is_addressable(address, array)):
        return None
    low, high = reach(array.shape, array.strides, array.itemsize)
    host = view_at(address + low, (high - low,), None, np.uint8, array, array.flags.writeable)
    memory = Memory(device, device.wrap(host), array, HostPartner(device), address + low)
    return Strided(memory, array.dtype, array.shape, array.strides, -low, array.flags.writeable)


def checked(view: Strided, address: int | None = None) -> Strided:
    """Return a view of device memory, unless kernels cannot index it."""
    if not is_addressable(view.offset if address is None else address, view):
        raise ValueError(
            f"this array of {view.dtype} is misaligned: use a contiguous copy, or an aligned dtype"
        )
    return view


def dlpack_device(device: Device) -> tuple[int, int]:
    """Return DLPack's name for a device."""
    if can_share(device):
        return DL_CUDA, cuda_sharing.ordinal(device)
    return (DL_CPU if _has_host_addresses(device) else DL_OPENCL), 0


def _has_host_addresses(device: Device) -> bool:
    return device.kind == "python" or (device.kind, getattr(device, "platform", "")) == (
        "cpu",
        PLATFORM,
    )


def export(array: Strided, stream: int | None) -> NDArray[Any]:
    """Describe an array at its real address, and keep later launches in order with the taker.

    On a GPU the result carries only the layout, and `stream` is made to wait for the array.
    """
    device, memory = array.device, array.memory
    if can_share(device):
        address = cuda_sharing.device_address(device, memory.buffer)
        partner = CudaPartner(device, stream if stream and stream > 0 else LEGACY_STREAM)
        if memory.partner is None:
            # The memory must not be reused while the taker's kernels are still running.
            weakref.finalize(memory, partner.acquire).atexit = False
        else:
            memory.partner.acquire()
        memory.partner = partner
    elif _has_host_addresses(device):
        address = memory.address = _host_address(memory)
        memory.partner = HostPartner(device)
    else:
        raise BufferError(f"{device} cannot share its memory: copy it with .get()")
    memory.partner.release()
    start = address + array.offset
    return view_at(start, array.shape, array.strides, array.dtype, memory, array.writable)


def _host_address(memory: Memory) -> int:
    if not isinstance(memory.device, OpenCLDevice):
        return address_of(memory.buffer)
    # Manylane's CPU maps a buffer in place, so the address outlives the mapping.
    return memory.device.touch(memory.buffer, range(1))


def to_dlpack(array: Strided, stream: int | None, max_version: tuple[int, int] | None) -> object:
    """Make a DLPack capsule."""
    versioned: Any = {"max_version": max_version} if max_version else {}
    return _relabel(export(array, stream).__dlpack__(**versioned), dlpack_device(array.device))
