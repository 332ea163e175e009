"""Strided views of device memory: what a kernel receives as an array."""

import contextlib
import functools
import math
import struct
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

from manylane.kernels.errors import ArgumentTypeError, RefusalError
from manylane.kernels.host.devices import Bytes, Device
from manylane.kernels.language.vectors import VECTOR_OF_DTYPE
from manylane.kernels.translate.c import has_gaps, memory_type
from manylane.kernels.translate.types import SMALL

Shape = tuple[int, ...]

# An address for arrays that serve only to let NumPy work out a layout.
_NOWHERE = 2**20


class Partner(Protocol):
    """Another library that uses the same memory, in an order of its own."""

    def acquire(self) -> None:
        """Make the device's next commands follow what the partner has started."""

    def release(self) -> None:
        """Make what the partner starts next follow the device's commands."""


@dataclass(eq=False)
class Memory:
    """A device's buffer, and whatever has to live as long as it."""

    device: Device
    buffer: Any = None
    owner: object = None
    partner: Partner | None = None
    address: int | None = None
    """Where the buffer starts, if NumPy arrays can view the same bytes."""


def usable_dtype(dtype: DTypeLike, subject: str = "the array") -> np.dtype[Any]:
    """Return a dtype, unless kernels cannot use it."""
    try:
        memory_type(np.dtype(dtype))
    except RefusalError as refusal:
        raise ArgumentTypeError(f"{subject}: {refusal.problem}; {refusal.hint}") from None
    return np.dtype(dtype)


def view_at(
    address: int,
    shape: Shape,
    strides: Shape | None,
    dtype: DTypeLike,
    owner: object,
    writable: bool,
) -> NDArray[Any]:
    """Describe memory to NumPy. If the host cannot reach it, only the layout may be used."""
    dtype = np.dtype(dtype)
    interface = {
        "version": 3,
        "data": (address, not writable),
        "shape": shape,
        "strides": strides,
        "typestr": f"|V{dtype.itemsize}",
    }
    raw = np.asarray(SimpleNamespace(__array_interface__=interface, owner=owner))
    return raw.view(dtype)


def address_of(array: NDArray[Any]) -> int:
    """Return the address of an array's first element."""
    return int(array.__array_interface__["data"][0])


def reach(shape: Shape, strides: Shape, itemsize: int) -> tuple[int, int]:
    """Return the range of bytes that an array touches, relative to its first element."""
    if 0 in shape:
        return 0, 0
    spans = [(extent - 1) * stride for extent, stride in zip(shape, strides, strict=True)]
    return sum(span for span in spans if span < 0), sum(s for s in spans if s > 0) + itemsize


def dense_strides(shape: Shape, itemsize: int) -> Shape:
    """Return the strides of a C-contiguous array."""
    if len(shape) == 1:
        return (itemsize,)
    return tuple(itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


@dataclass(eq=False, repr=False)
class Strided:
    """Elements in a device's memory. `offset` and `strides` count bytes, as NumPy's do."""

    memory: Memory
    dtype: np.dtype[Any]
    shape: Shape
    strides: Shape
    offset: int = 0
    writable: bool = True

    def __post_init__(self) -> None:
        self.serial = object()
        """Identifies this view without keeping its memory alive."""

    @property
    def device(self) -> Device:
        """The device that holds the elements."""
        return self.memory.device

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        """The number of bytes in one element."""
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        """The number of bytes in the elements."""
        return self.size * self.itemsize

    @functools.cached_property
    def reach(self) -> range:
        """The bytes of the buffer from the lowest element to the highest."""
        low, high = reach(self.shape, self.strides, self.itemsize)
        return range(self.offset + low, self.offset + high)

    @property
    def is_contiguous(self) -> bool:
        """Whether the elements follow each other in C order."""
        axes = zip(self.shape, self.strides, dense_strides(self.shape, self.itemsize), strict=True)
        return not self.size or all(extent == 1 or given == dense for extent, given, dense in axes)

    @property
    def is_dense(self) -> bool:
        """Whether the array is contiguous, and a copy of bytes may overwrite all that it spans."""
        return self.is_contiguous and not has_gaps(self.dtype)

    def viewed(self, change: Callable[[NDArray[Any]], NDArray[Any]]) -> "Strided":
        """Return the view that a NumPy operation makes. It must not touch the elements."""
        base = _NOWHERE + self.offset
        new = change(view_at(base, self.shape, self.strides, self.dtype, None, self.writable))
        offset = address_of(new) - _NOWHERE if new.size else 0
        return Strided(self.memory, new.dtype, new.shape, new.strides, offset, new.flags.writeable)

    @functools.cached_property
    def steps(self) -> Shape:
        """The strides in elements, with harmless values where they do not matter."""
        if not self.size:
            # A checked kernel reads position 0 after a bad index, so every index must lead there.
            return (1,) if self.ndim == 1 else (0,) * self.ndim
        axes = enumerate(zip(self.shape, self.strides, strict=True), 1)
        size = self.itemsize
        return tuple(stride // size if n > 1 else int(at == self.ndim) for at, (n, stride) in axes)

    @functools.cached_property
    def layout(self) -> "Layout":
        """What a kernel is specialised on."""
        units = [axis for axis, step in enumerate(self.steps) if step == 1]
        largest = max(len(self.reach) // _smallest_part(self.dtype), self.size, *self.shape)
        return Layout(self.dtype, self.ndim, max(units, default=None), largest >= SMALL)

    @functools.cached_property
    def key(self) -> Hashable:
        """A stand-in, quick to hash, for all that decides which code a launch runs."""
        facts = (self.device, self.layout, bool(self.offset), self.writable)
        return _KEYS.setdefault(facts, object())

    @functools.cached_property
    def fields(self) -> tuple[Any, ...]:
        """The buffer, the offset, the extents and the strides, as a kernel receives them."""
        code = "q" if self.layout.is_large else "i"
        steps = [step for axis, step in enumerate(self.steps) if axis != self.layout.unit_axis]
        sizes = (struct.pack(code, each) for each in (*self.shape, *steps))
        return self.memory.buffer, struct.pack("q", self.offset if self.size else 0), *sizes


@functools.cache
def _smallest_part(dtype: np.dtype[Any]) -> int:
    """Return the size of the narrowest field: a view such as `a["x"]` counts offsets in those."""
    if not dtype.names or dtype in VECTOR_OF_DTYPE:
        return dtype.itemsize
    return min(_smallest_part(dtype[name].base) for name in dtype.names)


class Layout(NamedTuple):
    """An array's type, apart from where it is."""

    dtype: np.dtype[Any]
    ndim: int
    unit_axis: int | None
    is_large: bool


_KEYS: dict[Hashable, object] = {}


@contextlib.contextmanager
def in_order(arrays: Iterable[Strided]) -> Iterator[None]:
    """Order the commands of a block with the work of other libraries on the same arrays."""
    partners = dict.fromkeys(each.memory.partner for each in arrays)
    for partner in filter(None, partners):
        partner.acquire()
    try:
        yield
    finally:
        for partner in filter(None, partners):
            partner.release()


def may_overlap(first: Strided, second: Strided) -> bool:
    """Tell whether two arrays of one device may have bytes in common."""
    one, other = first.memory, second.memory
    if one.address is not None and other.address is not None:
        shift = other.address - one.address
    elif one.buffer is other.buffer:
        shift = 0
    else:
        # Memory that has passed through another library comes back in a buffer of its own.
        return all(each.owner is not None or each.partner for each in (one, other))
    start, stop = second.reach.start + shift, second.reach.stop + shift
    return first.reach.start < stop and start < first.reach.stop


def host_place(device: Device, array: NDArray[Any]) -> Strided:
    """Describe where a NumPy array lies, for `may_overlap` alone."""
    memory = Memory(device, object(), address=address_of(array))
    return Strided(memory, array.dtype, array.shape, array.strides)


def allocate(device: Device, shape: Shape, dtype: np.dtype[Any]) -> Strided:
    """Make a contiguous array. Even an empty one has memory for one element."""
    buffer = device.allocate(max(math.prod(shape), 1) * dtype.itemsize)
    return Strided(Memory(device, buffer), dtype, shape, dense_strides(shape, dtype.itemsize))


def download(array: Strided) -> tuple[NDArray[Any], Bytes]:
    """Copy the bytes that an array reaches to the host; return a view like it, and those bytes."""
    span = array.reach
    host = np.empty(len(span), np.uint8)
    with in_order([array]):
        array.device.download(array.memory.buffer, span.start, host)
    if not array.size:
        return np.empty(array.shape, array.dtype), host
    return np.ndarray(
        array.shape, array.dtype, host, array.offset - span.start, array.strides
    ), host
