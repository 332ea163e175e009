"""Running a case on an OpenCL device. Only a target's own process imports this."""

import ctypes
import mmap
import warnings
import zlib
from functools import cache, lru_cache
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from fuzz.case import Argument, Ballast, Buffer, Case, LocalMemory, Scalar


def execute(
    case: Case, platform: str, device_type: str, options: str = "", shortens: bool = False
) -> dict[str, NDArray[Any]]:
    """Build and launch a case; return the contents of each buffer that may have changed.

    With `shortens` the kernel gets only the start of each buffer, so that it strays outside.
    """
    queue = _open_queue(platform, device_type)
    with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
        program = cl.Program(queue.context, case.source).build(f"-cl-std=CL3.0 -w {options}")
    (kernel,) = program.all_kernels()
    passed = {argument: _pass(queue.context, argument) for argument in set(case.arguments)}
    given = {each: _start_of(each, passed[each]) for each in passed} if shortens else passed
    for position, argument in enumerate(case.arguments):
        kernel.set_arg(position, given[argument])
    geometry = case.geometry
    cl.enqueue_nd_range_kernel(
        queue, kernel, geometry.size, geometry.local_size, geometry.offset
    ).wait()

    contents = {}
    for buffer, handle in passed.items():
        if isinstance(buffer, Buffer) and not buffer.guarded:
            contents[buffer.name] = np.empty(buffer.length, buffer.dtype)
            cl.enqueue_copy(queue, contents[buffer.name], handle)
    return contents


def guarded_copy(values: NDArray[Any]) -> NDArray[Any]:
    """Return a copy whose last byte is followed by a page that cannot be read."""
    end = -(-values.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    pages = np.frombuffer(mmap.mmap(-1, end + mmap.PAGESIZE), np.uint8)
    fence = ctypes.c_void_p(pages.ctypes.data + end)
    if ctypes.CDLL(None, use_errno=True).mprotect(fence, ctypes.c_size_t(mmap.PAGESIZE), 0):
        raise OSError(ctypes.get_errno(), "cannot protect a page")
    copy = pages[end - values.nbytes : end].view(values.dtype)
    copy[:] = values
    return copy


@cache
def _open_context(platform: str, device_type: str) -> cl.Context:
    wanted = getattr(cl.device_type, device_type.upper())
    for candidate in cl.get_platforms():
        if platform.lower() in candidate.name.lower():
            for device in candidate.get_devices():
                if device.type & wanted:
                    return cl.Context([device])
    raise LookupError(f"no platform called {platform!r} has a {device_type} device")


def _open_queue(platform: str, device_type: str) -> cl.CommandQueue:
    return cl.CommandQueue(_open_context(platform, device_type))


def _pass(context: cl.Context, argument: Argument) -> Any:
    """Return what to give `set_arg`."""
    flags = cl.mem_flags
    match argument:
        case Scalar(dtype, value):
            return np.dtype(dtype).type(value)
        case LocalMemory(size):
            return cl.LocalMemory(size)
        case Ballast(size):
            largest = context.devices[0].max_mem_alloc_size
            return cl.Buffer(context, flags.READ_ONLY, min(size, largest))
        case Buffer(guarded=True):
            host = guarded_copy(_first_contents(argument))
            return cl.Buffer(context, flags.READ_ONLY | flags.USE_HOST_PTR, hostbuf=host)
        case Buffer():
            return cl.Buffer(context, flags.COPY_HOST_PTR, hostbuf=_first_contents(argument))


def _start_of(argument: Argument, passed: Any) -> Any:
    if not isinstance(argument, Buffer):
        return passed
    missing = (0, 1, 9, argument.length // 2)[zlib.crc32(repr(argument).encode()) % 4]
    length = max(argument.length - missing, 1)
    return passed.get_sub_region(0, length * np.dtype(argument.dtype).itemsize)


@lru_cache(maxsize=64)
def _first_contents(buffer: Buffer) -> NDArray[Any]:
    """Return seeded values, of which half are small so that comparisons go both ways."""
    rng = np.random.default_rng(zlib.crc32(buffer.name.encode()))
    dtype = np.dtype(buffer.dtype)
    if dtype.kind == "f":
        wide = rng.normal(0, 100, buffer.length).astype(dtype)
    else:
        wide = np.frombuffer(rng.bytes(buffer.length * dtype.itemsize), dtype)
    small = rng.integers(0, 10, buffer.length).astype(dtype)
    return np.where(rng.random(buffer.length) < 0.5, small, wide)
