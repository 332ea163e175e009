"""Globals of which each thread has a copy. That of the thread that Python calls is the global."""

import ctypes
from typing import Any

import numpy as np
from numpy.typing import NDArray

from manylane.kernels.host.memory import address_of
from manylane.omp.directives import Directive

THREADPRIVATE = "__omp_threadprivate__"
"""The global in which a module keeps its threadprivate variables, by name."""

_libc = ctypes.CDLL(None)


def declare_threadprivate(directive: Directive, namespace: dict[str, Any]) -> None:
    """Give a module's directive its effect."""
    for name in directive.names("threadprivate"):
        value = namespace.get(name)
        is_held = isinstance(value, int | float | complex | np.generic | np.ndarray)
        if not is_held or np.asarray(value).dtype.kind not in "biufc":
            directive.refuse(f"'{name}' is not a number or an array of them", "assign it first")
        namespace.setdefault(THREADPRIVATE, {})[name] = ThreadPrivate(namespace, name)


class ThreadPrivate:
    """Compiled code finds its copy through `record`, and starts it from the value as it is now."""

    def __init__(self, namespace: dict[str, Any], name: str) -> None:
        self.namespace, self.name, value = namespace, name, namespace[name]
        self.is_array = isinstance(value, np.ndarray)
        self.is_weak = not isinstance(value, np.ndarray | np.generic)
        self.initial = np.array(value, order="C", ndmin=1)
        self.key = ctypes.c_uint()
        if _libc.pthread_key_create(ctypes.byref(self.key), _libc.free):
            raise MemoryError("there are too many threadprivate variables")
        words = self.key.value, address_of(self.initial), self.initial.nbytes
        self.record = np.array(words, np.uint64)

    def enter(self) -> NDArray[Any]:
        """Make the global this thread's copy, and return its memory."""
        value, initial = self.namespace[self.name], self.initial
        memory = np.array(value, ndmin=1, copy=None if self.is_array else True)
        if not self.is_array and np.can_cast(memory.dtype, initial.dtype, "same_kind"):
            memory = memory.astype(initial.dtype)
        if (memory.dtype, memory.shape) != (
            initial.dtype,
            initial.shape,
        ) or not memory.flags.carray:
            wanted = f"a contiguous, writable array of shape {initial.shape} and" * self.is_array
            raise TypeError(
                f"the threadprivate '{self.name}' must stay {wanted or 'a number of'} type "
                f"{initial.dtype}"
            )
        _libc.pthread_setspecific(self.key, ctypes.c_void_p(address_of(memory)))
        return memory

    def leave(self, memory: NDArray[Any]) -> None:
        """Hand this thread's copy back to Python."""
        _libc.pthread_setspecific(self.key, None)
        if not self.is_array:
            self.namespace[self.name] = memory[0].item() if self.is_weak else memory[0]
