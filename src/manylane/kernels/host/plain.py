"""Launches a kernel as plain Python, wherever its arguments are."""

import contextlib
import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from manylane.kernels.host.geometry import Geometry
from manylane.kernels.host.images import Image
from manylane.kernels.host.interop import borrow
from manylane.kernels.host.memory import Strided, in_order
from manylane.kernels.language.interpreter import run_work_items
from manylane.kernels.language.vectors import kernel_view

_DEFAULT_GROUP = 64


def run_plain(
    function: Callable[..., Any], geometry: Geometry, arguments: inspect.BoundArguments
) -> None:
    """Call a function for each work-item. Arrays on a device are copied here and back."""
    if 0 in geometry.global_size:
        return
    first, *others = geometry.global_size
    widest = max(size for size in range(1, _DEFAULT_GROUP + 1) if first % size == 0)
    local_size = geometry.local_size or (widest, *[1] * len(others))
    with contextlib.ExitStack() as cleanup:
        on_host = functools.partial(_on_host, cleanup, {})
        keywords = {name: on_host(value) for name, value in arguments.kwargs.items()}
        body = functools.partial(function, *map(on_host, arguments.args), **keywords)
        run_work_items(body, geometry.global_size, local_size)


def _on_host(cleanup: contextlib.ExitStack, copies: dict[Any, Any], value: Any) -> Any:
    if isinstance(value, tuple):
        items = [_on_host(cleanup, copies, item) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else tuple(items)
    if isinstance(value, Image) and value not in copies:
        copies[value] = None
        value.transfer(to_host=True)
        cleanup.callback(value.transfer, to_host=False)
    if isinstance(value, np.void):
        record = np.array([value])
        record.flags.writeable = False
        return kernel_view(record)[0]
    array = borrow(value)
    if isinstance(array, Strided):
        array = host_view(cleanup, copies, array)
    return value if array is None else kernel_view(array)


def host_view(cleanup: contextlib.ExitStack, copies: dict[Any, Any], array: Strided) -> Any:
    """View a copy of the whole buffer, which overlapping arguments then share."""
    device, host = array.device, array.memory.buffer
    if not array.size:
        return np.empty(array.shape, array.dtype)
    if not isinstance(host, np.ndarray):
        buffer = host
        if buffer not in copies:
            cleanup.enter_context(in_order([array]))
            copies[buffer] = np.empty(buffer.size, np.uint8)
            device.download(buffer, 0, copies[buffer])
            if array.writable:
                cleanup.callback(device.upload, buffer, 0, copies[buffer])
        host = copies[buffer]
    view = np.ndarray(array.shape, array.dtype, host, array.offset, array.strides)
    view.flags.writeable = array.writable
    return view
