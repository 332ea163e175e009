"""The device memory routines in compiled code, which calls back into Python for them."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from manylane.kernels.errors import RefusalError
from manylane.kernels.translate.types import BOOL, INT, Kind
from manylane.kernels.translate.values import NONE, Value, compound, static
from manylane.omp.offload import memory
from manylane.omp.offload.sites import NOTHING, ON_HOST, Site, call_back
from manylane.omp.results import can_unpack
from manylane.omp.translate.translator import HOST_BUILTINS, HostTranslator


def _call(
    routine: Callable[..., Any], t: HostTranslator, /, *given: Value, **named: Value
) -> Value:
    name = routine.__name__
    if t.unit.leagues:
        raise RefusalError(f"{name} cannot be inside 'target' or 'teams'", "call it before")
    try:
        bound = inspect.signature(routine).bind(*given, **named)
    except TypeError as error:
        raise RefusalError(f"in this call of {name}: {error}", "check the arguments") from None
    bound.apply_defaults()
    values = compound(Kind.TUPLE, (n if isinstance(n, Value) else static(n) for n in bound.args))
    if not can_unpack(values.type):
        raise RefusalError(f"{name} takes arrays, numbers and tuples", "check the arguments")
    t.unit.always_calls_back = True
    site, result = Site("call", t.source.span(t.node), [], routine=routine), t.fresh(BOOL, "answer")
    t.emit(f"{result.code} = false;")
    call_back(t, site, [Value(INT, str(ON_HOST)), NOTHING, values], status=result.code)
    t.after_failure(is_certain=False)
    return result if routine is memory.omp_target_is_present else NONE


def _refuse(name: str, _: HostTranslator, /, *__: Value, **___: Value) -> Value:
    hint = "call it in Python and pass the array, or use np.empty and map(alloc: ...)"
    raise RefusalError(f"compiled code cannot call {name}", hint)


for _verb in ("is_present", "memcpy", "memcpy_rect", "associate_ptr", "disassociate_ptr"):
    _routine = getattr(memory, f"omp_target_{_verb}")
    HOST_BUILTINS[_routine] = functools.partial(_call, _routine)
for _routine in (memory.omp_target_alloc, memory.omp_target_free):
    HOST_BUILTINS[_routine] = functools.partial(_refuse, _routine.__name__)
