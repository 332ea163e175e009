"""Runs a function serially, as the plain Python that it is."""

import contextlib
import inspect
from collections.abc import Callable
from typing import Any

from manylane.kernels.arrays import DeviceArray
from manylane.kernels.host.plain import host_view
from manylane.kernels.language.functions import Annotations


def run_plain(
    function: Callable[..., Any], annotations: Annotations, bound: inspect.BoundArguments
) -> Any:
    """Call a function, with device arrays copied to the host and back."""
    copies: dict[Any, Any] = {}
    with contextlib.ExitStack() as cleanup:
        for name, value in bound.arguments.items():
            if isinstance(value, DeviceArray):
                bound.arguments[name] = host_view(cleanup, copies, value)
        return annotations.apply("return", function(*bound.args, **bound.kwargs))
