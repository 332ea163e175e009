"""Which form of each algorithm a device gets, and the sizes that it runs with."""

import contextlib
import contextvars
import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace

from manylane.kernels.host.devices import PLATFORM, OpenCLDevice
from manylane.kernels.translate.types import DType

_WARP = 32
_LOCAL_BYTES = 16 << 10  # Half of the least local memory that OpenCL allows a device.


@dataclass(frozen=True)
class Form:
    """How the work is laid out."""

    is_wide: bool
    """Whether the device wants many small work-items, rather than a few long loops."""
    group: int
    batch_bytes: int
    """How much an item loads before it uses any, to keep the memory busy."""
    tile_bytes: int
    """How much an item holds during a scan or sort: in registers, or in the cache."""
    run: int
    """How many neighbouring elements an item takes where it works alone."""
    lanes: int = 0
    """The size of a sub-group, on devices whose started groups are known to make progress."""

    def group_for(self, dtype: DType) -> int:
        """Return the size of a group that keeps an element for each item in local memory."""
        fitting = 1 << (max(_LOCAL_BYTES // dtype.itemsize, 1).bit_length() - 1)
        return max(min(self.group, fitting), self.lanes)


def how_many(size: int, *dtypes: DType) -> int:
    """Return how many elements fill `size` bytes of registers, which hold 4 at least."""
    return max(size // sum(max(dtype.itemsize, 4) for dtype in dtypes), 1)


def divide_up(count: int, size: int) -> int:
    """Return how many pieces of a size it takes to cover a count."""
    return -(-count // size)


_FORMS = {
    "cpu": Form(is_wide=False, group=16, batch_bytes=16, tile_bytes=4096, run=256),
    "gpu": Form(is_wide=True, group=256, batch_bytes=64, tile_bytes=128, run=16),
}
# A CPU unrolls across work-items too, so the GPU's tiles would take it long to compile.
_GPU_FORM_ON_A_CPU = replace(_FORMS["gpu"], batch_bytes=8, tile_bytes=8)
_NAMES = (*_FORMS, "portable")

forced_form: contextvars.ContextVar[str | None] = contextvars.ContextVar("form", default=None)


@contextlib.contextmanager
def form(name: str) -> Iterator[None]:
    """Use the "cpu", "gpu" or "portable" algorithms inside a block, whatever the device is."""
    if name not in _NAMES:
        raise ValueError(f"there is no form {name!r}: the forms are {', '.join(_NAMES)}")
    token = forced_form.set(name)
    try:
        yield
    finally:
        forced_form.reset(token)


def form_of(device: OpenCLDevice) -> Form:
    """Return the form that a device gets at present."""
    return _form_of(device, forced_form.get())


@functools.cache
def _form_of(device: OpenCLDevice, forced: str | None) -> Form:
    is_cpu = device.kind == "cpu"
    if forced == "cpu" or (is_cpu and not forced):
        chosen = _FORMS["cpu"]
    else:
        chosen = _GPU_FORM_ON_A_CPU if is_cpu else _FORMS["gpu"]
    if device.platform != PLATFORM or forced == "portable":
        return chosen
    lanes = device.cl_device.native_vector_width_int if is_cpu else _WARP
    return replace(chosen, lanes=lanes, group=max(chosen.group, lanes))
