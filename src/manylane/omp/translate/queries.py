"""The `omp_*` routines that ask and set, in compiled code for the host."""

import functools

from manylane.kernels.errors import RefusalError
from manylane.kernels.translate import c
from manylane.kernels.translate.memory import (
    Array,
    as_python_int,
    pointer_type,
    write,
)
from manylane.kernels.translate.types import (
    FLOAT,
    INT32,
    Kind,
    python_int,
    scalar,
)
from manylane.kernels.translate.values import NONE, Value, compound, convert, static
from manylane.omp import api
from manylane.omp.translate.library import SIZE
from manylane.omp.translate.translator import HOST_BUILTINS, HostTranslator
from manylane.omp.translate.unit import CALL_BACK, DEVICE_COUNT, SYNCHRONISE, header_word

_NUMBERING = ("omp_get_thread_num", "omp_get_num_threads", "omp_get_max_threads")
_IN_REGIONS = {
    "omp_get_level": "{call} - {base}",
    "omp_get_active_level": "{call} - {active}",
    "omp_in_parallel": "omp_get_active_level() > {active}",
    "omp_get_thread_num": "omp_get_level() > {base} ? {call} : 0",
    "omp_get_num_threads": "omp_get_level() > {base} ? {call} : 1",
    "omp_get_ancestor_thread_num": "{0} < 0 ? -1 : {0} ? {name}({0} + {base}) : 0",
    "omp_get_team_size": "{0} < 0 ? -1 : {0} ? {name}({0} + {base}) : 1",
    "omp_get_thread_limit": "min((long){call}, {limit})",
}
"""Inside `target` and `teams`, the teams of threads that are around them do not count."""
_WORDS = {"base": "PY_OUTER_LEVELS", "active": "PY_OUTER_ACTIVE", "limit": "PY_THREAD_LIMIT"}


def _routine(routine: api.Routine, t: HostTranslator, *arguments: Value) -> Value:
    if len(arguments) != routine.arity:
        raise RefusalError(f"{routine.name} takes {routine.arity} arguments", "check them")
    codes = [t.hold(convert(as_python_int(each), scalar(INT32))).code for each in arguments]
    code = c.call(routine.name, *codes)
    if t.unit.leagues and (template := _IN_REGIONS.get(routine.name)):
        words = {name: f"{t.team}[{word}]" for name, word in _WORDS.items()}
        code = f"(int)({template.format(*codes, call=code, name=routine.name, **words)})"
    t.unit.effects += 1
    t.unit.queries += 1
    if routine.serial is None:
        t.emit(f"{code};")
        return NONE
    is_count = routine.name in _NUMBERING
    type_ = python_int(routine.serial, api.MOST_THREADS) if is_count else scalar(INT32, weak=True)
    return t.hold(Value(type_, code))


HOST_BUILTINS.update({key: functools.partial(_routine, each) for key, each in api.ROUTINES.items()})


def _league(word: str, t: HostTranslator) -> Value:
    t.unit.queries += 1
    return t.hold(Value(SIZE, f"{t.team}[{word}]"))


def _device_count(t: HostTranslator) -> Value:
    t.unit.uses_devices = True
    return Value(SIZE, f"(long){header_word(DEVICE_COUNT)}")


HOST_BUILTINS.update(
    {
        api.omp_get_team_num: functools.partial(_league, "PY_TEAM"),
        api.omp_get_num_teams: functools.partial(_league, "PY_TEAMS"),
        api.omp_is_initial_device: lambda _: static(True),
        **dict.fromkeys((api.omp_get_num_devices, api.omp_get_initial_device), _device_count),
    }
)


def _seconds(t: HostTranslator) -> Value:
    call_back = header_word(CALL_BACK)
    t.emit(f"if ({call_back}) __omp_call_back({call_back}, {SYNCHRONISE}, 0);")
    t.unit.effects += 1
    return t.hold(Value(FLOAT, "py_seconds()"))


def _schedule(t: HostTranslator) -> Value:
    kind, chunk = (t.fresh(scalar(INT32, weak=True), name) for name in ("kind", "chunk"))
    t.unit.effects += 1
    t.emit(
        f"omp_get_schedule(&{kind.code}, &{chunk.code});", f"{kind.code} &= {api.SCHEDULE_MASK};"
    )
    return compound(Kind.TUPLE, [kind, chunk])


def _fill_from_runtime(t: HostTranslator, name: Value, array: Value, *numbers: Value) -> Value:
    pointer, codes = Array.of(array).pointer, (convert(n, scalar(INT32)).code for n in numbers)
    write(t, pointer_type(pointer), c.call(name.constant, *codes, pointer.code) + ";")
    return NONE


HOST_BUILTINS.update({api.omp_get_wtime: _seconds, api.omp_get_schedule: _schedule})
HOST_BUILTINS[api.fill_from_runtime] = _fill_from_runtime
