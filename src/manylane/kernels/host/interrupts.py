"""Lets Ctrl-C end a wait for a kernel, which then runs on."""

import ctypes
import functools
import weakref
from typing import Any

import pyopencl as cl

from manylane.kernels.host.extensions import extension_function

# Host memory that kernels may still use, with the event of their end. Not even the interpreter's
# exit may free it.
_abandoned: dict[cl.Event, list[Any]] = {}
ctypes.pythonapi.Py_IncRef(ctypes.py_object(_abandoned))


def _is_over(event: cl.Event) -> bool:
    return event.command_execution_status <= cl.command_execution_status.COMPLETE


class Waiter:
    """Waits for the long work of a queue in short calls, between which Python answers signals."""

    def __init__(self, queue: cl.CommandQueue, is_manylane: bool) -> None:
        self._queue = queue
        self._lent = weakref.WeakValueDictionary[int, Any]()
        types = ctypes.c_uint, ctypes.c_void_p
        self._linger = is_manylane and functools.partial(
            extension_function(queue.device.platform, "clLingerMANYLANE", *types), queue.int_ptr
        )

    def watch(self, host: Any) -> None:
        """Note memory that kernels use in place."""
        self._lent[id(host)] = host

    def outwait(self, goal: cl.Event | None = None) -> None:
        """Return once a blocking call on the queue, or a wait for `goal`, should be brief."""
        try:
            while self._linger and not (goal and _is_over(goal)) and self._linger():
                pass
        except BaseException:  # Whatever a signal's handler raises.
            self.abandon()
            raise
        if _abandoned:
            for event in list(_abandoned):
                if _is_over(event):
                    _abandoned.pop(event, None)

    def abandon(self, *others: object) -> None:
        """Keep that memory and `others` alive until the queue's commands are over, unawaited."""
        _abandoned[cl.enqueue_marker(self._queue)] = [*self._lent.values(), *others]
