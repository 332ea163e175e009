"""The `omp_*` routines that ask and set, as plain Python runs them."""

import ctypes
import functools
import os
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from manylane.kernels.host import devices
from manylane.kernels.host.devices import PYTHON, Device, selection
from manylane.omp import runtime


def is_plain() -> bool:
    """Tell whether functions are to run serially, as plain Python."""
    if chosen := selection.get():
        return chosen[-1] is PYTHON
    return os.environ.get("MANYLANE_DEVICE", "").strip().lower() == PYTHON.name


class Routine(NamedTuple):
    """A function of the runtime on C's ints, and what it gives in serial code."""

    name: str
    arity: int
    serial: int | None


MOST_THREADS = 2**20
ROUTINES: dict[object, Routine] = {}
_BY_LEVEL = ("omp_get_ancestor_thread_num", "omp_get_team_size")


def _routine(name: str, arity: int, serial: int | None) -> Callable[..., Any]:
    def routine(*arguments: int) -> int | None:
        if len(arguments) != arity:
            raise TypeError(f"{name} takes {arity} arguments, not {len(arguments)}")
        if is_plain():
            return -1 if name in _BY_LEVEL and arguments[0] else serial
        result = getattr(runtime.load().library, name)(*map(int, arguments))
        return None if serial is None else int(result)

    routine.__name__ = routine.__qualname__ = name
    routine.__doc__ = f"OpenMP's `{name}`."
    ROUTINES[routine] = Routine(name, arity, serial)
    return routine


omp_get_thread_num = _routine("omp_get_thread_num", 0, 0)
omp_get_num_threads = _routine("omp_get_num_threads", 0, 1)
omp_get_max_threads = _routine("omp_get_max_threads", 0, 1)
omp_set_num_threads = _routine("omp_set_num_threads", 1, None)
omp_get_num_procs = _routine("omp_get_num_procs", 0, 1)
omp_get_thread_limit = _routine("omp_get_thread_limit", 0, 1)
omp_in_parallel = _routine("omp_in_parallel", 0, 0)
omp_in_final = _routine("omp_in_final", 0, 0)
omp_get_dynamic = _routine("omp_get_dynamic", 0, 0)
omp_set_dynamic = _routine("omp_set_dynamic", 1, None)
omp_get_cancellation = _routine("omp_get_cancellation", 0, 0)
omp_get_max_active_levels = _routine("omp_get_max_active_levels", 0, 1)
omp_set_max_active_levels = _routine("omp_set_max_active_levels", 1, None)
omp_get_supported_active_levels = _routine("omp_get_supported_active_levels", 0, 1)
omp_get_level = _routine("omp_get_level", 0, 0)
omp_get_active_level = _routine("omp_get_active_level", 0, 0)
omp_get_ancestor_thread_num = _routine("omp_get_ancestor_thread_num", 1, 0)
omp_get_team_size = _routine("omp_get_team_size", 1, 1)
omp_get_max_task_priority = _routine("omp_get_max_task_priority", 0, 0)
omp_get_proc_bind = _routine("omp_get_proc_bind", 0, 0)
omp_get_num_places = _routine("omp_get_num_places", 0, 0)
omp_get_place_num = _routine("omp_get_place_num", 0, -1)
omp_get_place_num_procs = _routine("omp_get_place_num_procs", 1, 0)
omp_get_partition_num_places = _routine("omp_get_partition_num_places", 0, 0)
omp_get_default_device = _routine("omp_get_default_device", 0, 0)
omp_set_default_device = _routine("omp_set_default_device", 1, None)

omp_proc_bind_false, omp_proc_bind_true, omp_proc_bind_master = range(3)
omp_proc_bind_close, omp_proc_bind_spread = 3, 4
omp_sched_static, omp_sched_dynamic, omp_sched_guided, omp_sched_auto = range(1, 5)
omp_set_schedule = _routine("omp_set_schedule", 2, None)
SCHEDULE_MASK = 0xFFFF
"""The bits of a schedule's kind, without its modifier."""


def omp_get_schedule() -> tuple[int, int]:
    """Return the kind and the chunk size that `schedule(runtime)` uses."""
    kind, chunk = ctypes.c_int(omp_sched_static), ctypes.c_int(0)
    if not is_plain():
        runtime.load().library.omp_get_schedule(ctypes.byref(kind), ctypes.byref(chunk))
    return kind.value & SCHEDULE_MASK, chunk.value


def omp_get_place_proc_ids(place: int) -> NDArray[np.int32]:
    """Return the numbers of the processors in a place."""
    ids = np.empty(omp_get_place_num_procs(place), np.int32)
    fill_from_runtime("omp_get_place_proc_ids", ids, place)
    return ids


def omp_get_partition_place_nums() -> NDArray[np.int32]:
    """Return the places that this thread's teams may use."""
    places = np.empty(omp_get_partition_num_places(), np.int32)
    fill_from_runtime("omp_get_partition_place_nums", places)
    return places


def fill_from_runtime(name: str, array: NDArray[np.int32], *numbers: int) -> None:
    """Call a routine that takes integers and then an array to fill."""
    if len(array):
        getattr(runtime.load().library, name)(*map(int, numbers), array.ctypes)


def omp_set_nested(is_allowed: bool) -> None:
    """Allow or forbid teams within teams."""
    omp_set_max_active_levels(omp_get_supported_active_levels() if is_allowed else 1)


def omp_get_nested() -> bool:
    """Tell whether teams may nest."""
    return bool(omp_get_max_active_levels() > 1)


def omp_get_wtime() -> float:
    """Return a time in seconds."""
    return time.monotonic()


def omp_get_wtick() -> float:
    """Return the resolution of `omp_get_wtime`."""
    return 1e-9


def omp_get_team_num() -> int:
    """Return the number of this team in its league."""
    return 0


def omp_get_num_teams() -> int:
    """Return the size of the league."""
    return 1


def offload_devices() -> list[Device]:
    """List where target regions can run: the device of the innermost `with`, or else the GPUs."""
    if is_plain() or os.environ.get("OMP_TARGET_OFFLOAD", "").lower() == "disabled":
        return []
    if chosen := selection.get():
        return [chosen[-1]]
    return list(_gpus(os.environ.get("MANYLANE_DEVICE", "")))


@functools.cache
def _gpus(wanted: str) -> list[Device]:
    candidates = [devices.device(wanted)] if wanted else devices.devices()
    gpus: list[Device] = [each for each in candidates if each.kind == "gpu"]
    # Another vendor's driver may offer the same GPUs again.
    platforms = [getattr(each, "platform", "") for each in gpus]
    return [each for each, name in zip(gpus, platforms, strict=True) if name == platforms[0]]


def omp_get_num_devices() -> int:
    """Return how many devices target regions can run on."""
    return len(offload_devices())


def omp_get_initial_device() -> int:
    """Return the number that stands for the host in a `device` clause."""
    return omp_get_num_devices()


def omp_is_initial_device() -> bool:
    """Tell whether this code runs on the host."""
    return True
