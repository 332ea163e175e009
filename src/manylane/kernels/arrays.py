"""Arrays that stay on a device, with NumPy's slicing and element-wise arithmetic."""

import math
import operator
from collections.abc import Iterator
from typing import Any, Self, TypeAlias, TypeVar

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import ArrayLike, DTypeLike, NDArray

from manylane.kernels import elementwise
from manylane.kernels.host import devices, interop
from manylane.kernels.host.cuda_sharing import LEGACY_STREAM, can_share
from manylane.kernels.host.devices import Device, OpenCLDevice
from manylane.kernels.host.memory import (
    Strided,
    allocate,
    dense_strides,
    download,
    in_order,
    usable_dtype,
)

ShapeLike = int | tuple[int, ...]


class DeviceArray(Strided, NDArrayOperatorsMixin):
    """An array in a device's memory. Operations on it are asynchronous; `get` waits.

    Make one with `to_device`, `asarray`, `empty`, `zeros` or `full`.
    """

    __hash__ = None  # type: ignore[assignment]

    @classmethod
    def _of(cls, view: Strided) -> Self:
        return cls(view.memory, view.dtype, view.shape, view.strides, view.offset, view.writable)

    def get(self) -> NDArray[Any]:
        """Wait for the kernels that use this array, and copy it into a new NumPy array."""
        is_dense = len(self.reach) == self.nbytes
        return download(self if is_dense else self.copy())[0]

    def set(self, values: ArrayLike | Strided) -> None:
        """Overwrite the elements, broadcasting and converting as NumPy's assignment does."""
        elementwise.assign(self, values)

    fill = set

    def copy(self) -> Self:
        """Return a contiguous copy on the same device."""
        return self.astype(self.dtype)

    def astype(self, dtype: DTypeLike) -> Self:
        """Return a contiguous copy with another dtype."""
        result = self._of(allocate(self.device, self.shape, usable_dtype(dtype)))
        result.set(self)
        return result

    def reshape(self, *shape: Any) -> Self:
        """Return the elements in another shape: a view if the array is contiguous, else a copy."""
        extents = np.broadcast_to(False, self.shape).reshape(*shape).shape
        base = self if self.is_contiguous else self.copy()
        strides = dense_strides(extents, self.dtype.itemsize)
        return type(self)(base.memory, self.dtype, extents, strides, base.offset, base.writable)

    def ravel(self) -> Self:
        """Return the elements along one axis."""
        return self.reshape(self.size)

    def transpose(self, *axes: Any) -> Self:
        """Return a view with the axes permuted."""
        return self._of(self.viewed(lambda layout: layout.transpose(*axes)))

    T = property(transpose, doc="A view with the axes reversed.")

    def to_pyopencl(self) -> Any:
        """Return a `pyopencl.array.Array` that uses the same memory and queue."""
        from pyopencl.array import Array

        if not isinstance(self.device, OpenCLDevice):
            raise ValueError("an array of the plain-Python device has no OpenCL buffer")
        place = {"data": self.memory.buffer, "offset": self.offset, "strides": self.strides}
        with in_order([self]):
            return Array(self.device.queue, self.shape, self.dtype, **place)

    def __getitem__(self, index: Any) -> Any:
        """Return a view for slices and field names; a single element is fetched."""
        view = self._view(index)
        has_dots = index is ... or (isinstance(index, tuple) and any(n is ... for n in index))
        return view if view.shape or has_dots else view.get()[()]

    def __setitem__(self, index: Any, values: ArrayLike | Strided) -> None:
        self._view(index).set(values)

    def _view(self, index: Any) -> Self:
        if isinstance(index, str):
            return self._of(interop.checked(self.viewed(lambda layout: layout[index])))
        parts = [_basic(part) for part in (index if isinstance(index, tuple) else (index,))]
        # With the dots, NumPy makes a view even of one element, and never reads it.
        basic = tuple(parts if ... in parts else [*parts, ...])
        return self._of(self.viewed(lambda layout: layout[basic]))

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array without axes has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.get()) if self.ndim == 1 else map(self.__getitem__, range(len(self)))

    def __bool__(self) -> bool:
        return bool(self.get())

    def __float__(self) -> float:
        return float(self.get().item())

    def __int__(self) -> int:
        return int(self.get().item())

    def __repr__(self) -> str:
        return f"DeviceArray(shape={self.shape}, dtype={self.dtype}, device={self.device})"

    def __reduce__(self) -> tuple[Any, ...]:
        return to_device, (self.get(),)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("converting a device array copies it; np.from_dlpack does not")
        return np.asarray(self.get(), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        (out, *others) = options.pop("out", (None,))
        if method != "__call__" or options or others or ufunc.nout != 1 or ufunc.signature:
            raise TypeError(
                f"device arrays have only plain element-wise functions, which this use of "
                f"np.{ufunc.__name__} is not: write a kernel, or call .get() first"
            )
        if isinstance(out, np.ndarray):
            return ufunc(*(np.asarray(n) if isinstance(n, Strided) else n for n in inputs), out=out)
        result = elementwise.apply(self.device, ufunc, inputs, out)
        return self._of(result) if out is None else out

    def __dlpack_device__(self) -> tuple[int, int]:
        return interop.dlpack_device(self.device)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        if dl_device is None or tuple(dl_device) == self.__dlpack_device__():
            return interop.to_dlpack(self.copy() if copy else self, stream, max_version)
        if dl_device[0] != interop.DL_CPU or copy is False:
            raise BufferError(f"an array on {self.device} cannot be shared with {dl_device}")
        return self.get().__dlpack__(max_version=max_version)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if not can_share(self.device):
            raise AttributeError(f"an array on {self.device} is not in CUDA memory")
        interface = interop.export(self, LEGACY_STREAM).__array_interface__
        data = interface["data"] if self.size else (0, False)
        return {**interface, "data": data, "stream": LEGACY_STREAM, "version": 3}


Element = TypeVar("Element", bound=np.generic)
Array: TypeAlias = NDArray[Element] | DeviceArray
"""For annotating a kernel's parameters: `ml.Array[np.float32]` is either kind of array."""


def _basic(part: Any) -> Any:
    if part is None or part is ... or isinstance(part, slice):
        return part
    if isinstance(part, int | np.integer) and not isinstance(part, bool):
        return operator.index(part)
    raise IndexError(
        f"device arrays take integers, slices, None and ... as indices, not {type(part).__name__}"
    )


def _chosen(device: Device | str | None) -> Device:
    return devices.current_device() if device is None else devices.device(device)


def empty(
    shape: ShapeLike, dtype: DTypeLike = float, device: Device | str | None = None
) -> DeviceArray:
    """Make an uninitialised array, by default on the current device."""
    extents = np.broadcast_shapes(shape)
    return DeviceArray._of(allocate(_chosen(device), extents, usable_dtype(dtype)))


def pinned(
    shape: ShapeLike, dtype: DTypeLike = float, device: Device | str | None = None
) -> NDArray[Any]:
    """Make an uninitialised NumPy array in locked pages, which a GPU copies at its bus's speed."""
    extents, element = np.broadcast_shapes(shape), usable_dtype(dtype)
    room = _chosen(device).allocate_pinned(math.prod(extents) * element.itemsize)
    return np.ndarray(extents, element, room)


def full(
    shape: ShapeLike, value: Any, dtype: DTypeLike | None = None, device: Device | str | None = None
) -> DeviceArray:
    """Make an array in which every element is `value`."""
    array = empty(shape, np.asarray(value).dtype if dtype is None else dtype, device)
    array.set(value)
    return array


def zeros(
    shape: ShapeLike, dtype: DTypeLike = float, device: Device | str | None = None
) -> DeviceArray:
    """Make an array of zeros."""
    return full(shape, np.zeros((), dtype), dtype, device)


def empty_like(array: Any, dtype: DTypeLike | None = None) -> DeviceArray:
    """Make an uninitialised array of another's shape, on its device if it has one of ours."""
    device = array.device if isinstance(array, Strided) else None
    return empty(array.shape, array.dtype if dtype is None else dtype, device)


def zeros_like(array: Any, dtype: DTypeLike | None = None) -> DeviceArray:
    """Make an array of zeros of another's shape, on its device if it has one of ours."""
    result = empty_like(array, dtype)
    result.set(np.zeros((), result.dtype))
    return result


def to_device(array: Any, device: Device | str | None = None) -> DeviceArray:
    """Copy an array of any library, or anything that NumPy converts, to a device."""
    found = interop.borrow(array)
    source = np.asarray(array) if found is None else found
    result = empty(source.shape, source.dtype.newbyteorder("="), device)
    result.set(source)
    return result


def asarray(array: Any) -> DeviceArray:
    """View another library's array without a copy, if the device can; else copy it.

    Device memory stays where it is. Host memory goes to the current device.
    """
    found = interop.borrow(array)
    if isinstance(found, np.ndarray):
        usable_dtype(found.dtype)
        found = interop.from_host(devices.current_device(), found)
    if isinstance(found, DeviceArray):
        return found
    return to_device(array) if found is None else DeviceArray._of(found)


from_dlpack = asarray
