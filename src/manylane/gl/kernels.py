"""OpenGL's objects as arrays and images for Python kernels, `ml.Program` and the algorithms."""

import contextlib
import threading
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import DTypeLike

from manylane.gl import contexts, objects
from manylane.kernels.arrays import DeviceArray, ShapeLike
from manylane.kernels.host import devices
from manylane.kernels.host.devices import Device, OpenCLDevice
from manylane.kernels.host.images import Image
from manylane.kernels.host.memory import Memory, dense_strides, in_order, usable_dtype

_sharing: set[Device] = set()

_holders: Counter[cl.MemoryObjectHolder] = Counter()
"""In how many `acquired` blocks each object is. `_lock` guards it."""
_lock = threading.Lock()


def device(choice: str | int | Device | cl.Device | None = None) -> OpenCLDevice:
    """Make a device that shares with the current OpenGL context; use it in a `with` block.

    `choice` is as for `ml.device`. By default it is the GPU that draws, or else the CPU.
    """
    chosen = devices.device(contexts.drawing_device() if choice is None else choice)
    if not isinstance(chosen, OpenCLDevice):
        raise ValueError("the plain-Python device cannot share with OpenGL")
    made = devices.device(cl.CommandQueue(contexts.create_context([chosen.cl_device])))
    assert isinstance(made, OpenCLDevice)
    _sharing.add(made)
    return made


def _chosen(device: Device | None) -> OpenCLDevice:
    device = device or devices.current_device()
    if device not in _sharing or not isinstance(device, OpenCLDevice):
        raise ValueError(f"{device} shares nothing with OpenGL: work inside `with gl.device():`")
    return device


def array(
    source: Any, dtype: DTypeLike, shape: ShapeLike = -1, device: Device | None = None
) -> DeviceArray:
    """View all of a buffer object as an array. As in `reshape`, one extent may be -1."""
    home, dtype = _chosen(device), usable_dtype(dtype)
    shared = objects.buffer(home.context, source)
    count, rest = divmod(shared.size, dtype.itemsize)
    if rest:
        raise ValueError(f"a buffer of {shared.size} bytes is no whole number of {dtype}")
    extents = np.broadcast_to(False, count).reshape(shape).shape
    return DeviceArray(Memory(home, shared), dtype, extents, dense_strides(extents, dtype.itemsize))


def image(source: Any, device: Device | None = None, **options: Any) -> Image:
    """View a 2D or 3D texture, or a moderngl renderbuffer. The options are those of `texture`."""
    home = _chosen(device)
    is_renderbuffer = "Renderbuffer" in objects.class_names(source)
    share: Any = objects.renderbuffer if is_renderbuffer else objects.texture
    return Image.from_pyopencl(share(home.context, source, **options), home)


@contextlib.contextmanager
def acquired(*shared: DeviceArray | Image) -> Iterator[None]:
    """Let kernels use these arrays and images inside a block, after which OpenGL has them again.

    Where blocks are nested, an object goes back at the end of the outermost one that names it.
    """
    if not shared or not all(isinstance(each, DeviceArray | Image) for each in shared):
        raise TypeError("acquired() takes one or more results of gl.array and gl.image")
    queue = _chosen(shared[0].device).queue
    handles: list[Any] = [
        each.handle if isinstance(each, Image) else each.memory.buffer for each in shared
    ]
    with _lock:
        objects.enqueue_acquire(queue, handles)
        _holders.update(handles)
    try:
        yield
    finally:
        with _lock:
            _holders.subtract(handles)
            free = [each for each in dict.fromkeys(handles) if not _holders[each]]
            for each in free:
                del _holders[each]
            try:
                for each in shared:
                    _note_outside_writes(queue, each)
            finally:
                if free:
                    objects.enqueue_release(queue, free)


def _note_outside_writes(queue: cl.CommandQueue, shared: DeviceArray | Image) -> None:
    """Have the driver copy back an array that another library views, and so may have written."""
    if isinstance(shared, DeviceArray) and shared.memory.partner:
        enqueue_map: Any = cl.enqueue_map_buffer
        with in_order([shared]):
            mapped, _ = enqueue_map(queue, shared.memory.buffer, cl.map_flags.WRITE, 0, 1, "u1")
            mapped.base.release(queue)
