"""The lock routines, as plain Python runs them. Compiled code can share their locks."""

import ctypes
import operator

import numpy as np
from numpy.typing import NDArray

from manylane.kernels.host.memory import address_of
from manylane.omp import runtime
from manylane.omp.api import is_plain

Locks = NDArray[np.uint64]

omp_lock_hint_none, omp_lock_hint_uncontended, omp_lock_hint_contended = range(3)
omp_lock_hint_nonspeculative, omp_lock_hint_speculative = 4, 8
ALL_HINTS = 15

_held: dict[int, int] = {}
"""How often serial code, which has no runtime, has set the lock at each address."""


def checked_hint(hint: int) -> int:
    """Return a hint, unless it is none of OpenMP's."""
    if not 0 <= operator.index(hint) <= ALL_HINTS:
        raise ValueError(f"{hint} is not a combination of the omp_lock_hint_* constants")
    return hint


def _address(locks: Locks, index: int) -> int:
    if not isinstance(locks, np.ndarray) or locks.dtype != np.uint64 or locks.ndim != 1:
        raise TypeError(f"expected locks from omp_init_lock(), not {locks!r}")
    return address_of(locks[operator.index(index), ...])


def _call(name: str, address: int, *numbers: int) -> int:
    function = getattr(runtime.load().library, name)
    return int(function(ctypes.c_void_p(address), *map(ctypes.c_size_t, numbers)))


def _for_each(name: str, locks: Locks, *numbers: int) -> Locks:
    for index in range(np.size(locks)):
        _held.pop(address := _address(locks, index), None)
        if not is_plain():
            _call(name, address, *numbers)
    return locks


def omp_init_lock(count: int = 1) -> Locks:
    """Make locks. The other routines take them with the index of one, which defaults to 0."""
    return _for_each("omp_init_lock", np.zeros(count, np.uint64))


def omp_init_nest_lock(count: int = 1) -> Locks:
    """Make locks that their owner may set again."""
    return _for_each("omp_init_nest_lock", np.zeros(count, np.uint64))


def omp_init_lock_with_hint(hint: int, count: int = 1) -> Locks:
    """Make locks of the kind that suits some `omp_lock_hint_*` constants, joined with `|`."""
    return _for_each("omp_init_lock_with_hint", np.zeros(count, np.uint64), checked_hint(hint))


def omp_init_nest_lock_with_hint(hint: int, count: int = 1) -> Locks:
    """Make nestable locks of the kind that suits a hint."""
    return _for_each("omp_init_nest_lock_with_hint", np.zeros(count, np.uint64), checked_hint(hint))


def omp_set_lock(locks: Locks, index: int = 0) -> None:
    """Wait for a lock, and take it."""
    if not is_plain():
        _call("omp_set_lock", _address(locks, index))
    elif not omp_test_lock(locks, index):
        raise RuntimeError("the lock is set already, so serial code would wait for ever")


def omp_test_lock(locks: Locks, index: int = 0) -> bool:
    """Take a lock if it is free, and tell whether it was."""
    address = _address(locks, index)
    if not is_plain():
        return bool(_call("omp_test_lock", address))
    was_free, _held[address] = address not in _held, 1
    return was_free


def omp_set_nest_lock(locks: Locks, index: int = 0) -> None:
    """Wait for a lock, unless this task holds it, and take it once more."""
    if is_plain():
        omp_test_nest_lock(locks, index)
    else:
        _call("omp_set_nest_lock", _address(locks, index))


def omp_test_nest_lock(locks: Locks, index: int = 0) -> int:
    """Take a lock if that needs no wait. Return how often it is now held, or else 0."""
    address = _address(locks, index)
    if not is_plain():
        return _call("omp_test_nest_lock", address)
    _held[address] = _held.get(address, 0) + 1
    return _held[address]


def _unset(name: str, address: int) -> None:
    if not is_plain():
        _call(name, address)
    elif address not in _held:
        raise RuntimeError("the lock is not set")
    elif count := _held.pop(address) - 1:
        _held[address] = count


def omp_unset_lock(locks: Locks, index: int = 0) -> None:
    """Release a lock."""
    _unset("omp_unset_lock", _address(locks, index))


def omp_unset_nest_lock(locks: Locks, index: int = 0) -> None:
    """Release a lock once."""
    _unset("omp_unset_nest_lock", _address(locks, index))


def omp_destroy_lock(locks: Locks) -> None:
    """Give locks back to the runtime."""
    _for_each("omp_destroy_lock", locks)


def omp_destroy_nest_lock(locks: Locks) -> None:
    """Give nestable locks back to the runtime."""
    _for_each("omp_destroy_nest_lock", locks)
