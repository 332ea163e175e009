"""Images: arrays of texels that kernels can sample."""

from collections.abc import Hashable
from typing import Any, Self

import numpy as np
import pyopencl as cl
from numpy.typing import ArrayLike, NDArray

from manylane.kernels.host import devices
from manylane.kernels.host.devices import Device, OpenCLDevice
from manylane.kernels.language.pixels import Pixels, texel_dtype

_ORDERS = {1: cl.channel_order.R, 2: cl.channel_order.RG, 4: cl.channel_order.RGBA}
_CHANNELS = {
    ("float32", False): cl.channel_type.FLOAT,
    ("float16", False): cl.channel_type.HALF_FLOAT,
    ("uint8", True): cl.channel_type.UNORM_INT8,
    ("uint16", True): cl.channel_type.UNORM_INT16,
    ("int8", True): cl.channel_type.SNORM_INT8,
    ("int16", True): cl.channel_type.SNORM_INT16,
    ("uint8", False): cl.channel_type.UNSIGNED_INT8,
    ("uint16", False): cl.channel_type.UNSIGNED_INT16,
    ("uint32", False): cl.channel_type.UNSIGNED_INT32,
    ("int8", False): cl.channel_type.SIGNED_INT8,
    ("int16", False): cl.channel_type.SIGNED_INT16,
    ("int32", False): cl.channel_type.SIGNED_INT32,
}


class Image(Pixels):
    """A picture on a device. Its `read`, `sample` and `write` are for kernels to call.

    The array's shape is (height, width), (height, width, channels) or (depth, height, width,
    channels), with 1, 2 or 4 channels. With `normalized`, kernels see 8- and 16-bit integers as
    floats between 0 (or -1) and 1.
    """

    def __init__(
        self, array: ArrayLike, normalized: bool = False, device: Device | str | None = None
    ) -> None:
        given = np.asarray(array)
        given = np.array(given, given.dtype.newbyteorder("="), order="C")
        texels = given[..., None] if given.ndim == 2 else given
        if texels.ndim not in (3, 4) or texels.shape[-1] not in _ORDERS or not texels.size:
            raise ValueError(f"an image has 2 or 3 axes and 1, 2 or 4 channels, not {given.shape}")
        if (given.dtype.name, normalized) not in _CHANNELS:
            usable = ", ".join(name for name, flag in _CHANNELS if flag == normalized)
            kind = "a normalized image" if normalized else "an image"
            raise TypeError(f"{kind} holds one of {usable}; not {given.dtype}")
        super().__init__(texels, normalized)
        self.shape, self.dtype = given.shape, given.dtype
        self.device = devices.current_device() if device is None else devices.device(device)
        self.texel_dtype, self.dimensions = texel_dtype(given.dtype, normalized), texels.ndim - 1
        self.key: Hashable = (self.device, self.texel_dtype, self.dimensions)
        self.handle: cl.Image | None = None
        if isinstance(self.device, OpenCLDevice):
            channel = _CHANNELS[given.dtype.name, normalized]
            layout = cl.ImageFormat(_ORDERS[texels.shape[-1]], channel)
            flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
            self.handle = cl.create_image(
                self.device.context, flags, layout, self._extents, hostbuf=texels
            )

    @classmethod
    def from_pyopencl(cls, handle: Any, device: Device) -> Self:
        """View a 2D or 3D `pyopencl.Image` of the device's context."""
        order, channel = handle.format.channel_order, handle.format.channel_data_type
        counts = {name: count for count, name in _ORDERS.items()} | {cl.channel_order.sRGBA: 4}
        kinds = {name: kind for kind, name in _CHANNELS.items()}
        is_plain = handle.type in (cl.mem_object_type.IMAGE2D, cl.mem_object_type.IMAGE3D)
        if not is_plain or order not in counts or channel not in kinds:
            raise ValueError("an ml.Image has 2 or 3 axes, no layers, and 1, 2 or 4 plain channels")
        dtype, normalized = kinds[channel]
        texels = np.zeros((*handle.shape[::-1], counts[order]), dtype)
        image = cls(texels, normalized, devices.PYTHON)
        image.device, image.handle = device, handle
        image.key = (device, image.texel_dtype, image.dimensions)
        return image

    def get(self) -> NDArray[Any]:
        """Wait for kernels, and copy the texels into a new array."""
        self.transfer(to_host=True)
        return self._array.reshape(self.shape).copy()

    def transfer(self, to_host: bool) -> None:
        """Bring the copy that plain Python uses up to date, or the device's from it."""
        if isinstance(self.device, OpenCLDevice):
            ends: Any = (self._array, self.handle) if to_host else (self.handle, self._array)
            origin = (0,) * self.dimensions
            cl.enqueue_copy(
                self.device.queue, ends[0], ends[1], origin=origin, region=self._extents
            )
