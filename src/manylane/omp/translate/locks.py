"""The lock routines in compiled code."""

import functools
from collections.abc import Callable

import numpy as np

from manylane.kernels.errors import RefusalError
from manylane.kernels.translate import c
from manylane.kernels.translate.calls import call
from manylane.kernels.translate.conversions import ZERO
from manylane.kernels.translate.memory import (
    Array,
    Place,
    locate,
    write,
)
from manylane.kernels.translate.types import (
    BOOL,
    INT,
    SMALL,
    Kind,
    python_int,
)
from manylane.kernels.translate.values import NONE, Value, convert, static
from manylane.omp import locks as plain
from manylane.omp.translate.library import SIZE, allocate
from manylane.omp.translate.translator import HOST_BUILTINS, HostTranslator

_ONE = static(1)


def _place(t: HostTranslator, locks: Value, index: Value) -> Place:
    place = locate(t, locks, index) if locks.kind is Kind.ARRAY else None
    if not isinstance(place, Place) or place.pointer.dtype != np.uint64:
        raise RefusalError("expected a lock", "make one with omp_init_lock()")
    return place


def _lock(name: str, t: HostTranslator, locks: Value, index: Value = ZERO) -> Value:
    place = _place(t, locks, index)
    code = c.call(name, place.address.code)
    if "_test_" in name:
        t.unit.effects += 1
        count = t.hold(Value(python_int(0, SMALL), code))
        return count if "nest" in name else convert(count, BOOL)
    if name.startswith("omp_set") and t.is_checked:  # Its holder may have failed.
        t.emit(f"while (!{code.replace('_set_', '_test_', 1)}) {{")
        t.after_failure(is_certain=False)
        t.emit("py_yield();", "}")
    else:
        write(t, place.pointer, f"{code};")
    return NONE


def _for_each(name: str, t: HostTranslator, locks: Value, *numbers: str) -> None:
    count = convert(Array.of(locks).shape[0], INT).code
    position = t.fresh(SIZE, "position")
    t.emit(f"for ({position.code} = 0; {position.code} < {count}; {position.code}++) {{")
    place = _place(t, locks, position)
    write(t, place.pointer, c.call(name, place.address.code, *numbers) + ";")
    t.emit("}")


def _init(name: str, t: HostTranslator, count: Value = _ONE) -> Value:
    _for_each(name, t, locks := allocate(True, t, count, static(np.uint64)))
    return locks


def _init_with_hint(name: str, t: HostTranslator, hint: Value, count: Value = _ONE) -> Value:
    code = t.hold(convert(call(t, static(plain.checked_hint), [hint], {}), INT)).code
    _for_each(name, t, locks := allocate(True, t, count, static(np.uint64)), code)
    return locks


def _destroy(name: str, t: HostTranslator, locks: Value) -> Value:
    _for_each(name, t, locks)
    return NONE


_RULES: dict[str, Callable[..., Value]] = {
    "omp_init_{}": _init,
    "omp_init_{}_with_hint": _init_with_hint,
    "omp_destroy_{}": _destroy,
    **dict.fromkeys(("omp_set_{}", "omp_unset_{}", "omp_test_{}"), _lock),
}
for _pattern, _rule in _RULES.items():
    for _name in map(_pattern.format, ("lock", "nest_lock")):
        HOST_BUILTINS[getattr(plain, _name)] = functools.partial(_rule, _name)
