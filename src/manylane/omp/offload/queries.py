"""The `omp_*` routines on a device.

Each work-item keeps a few control variables, which the region's constructs set. Only the first
level of `parallel` has more than one thread.
"""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

from manylane.kernels.errors import RefusalError
from manylane.kernels.language.workitems import group_id, local_id, local_size, num_groups
from manylane.kernels.translate.memory import as_python_int
from manylane.kernels.translate.translator import BUILTINS, Translator, builtin
from manylane.kernels.translate.types import INT32, Kind, Scalar, python_int, scalar
from manylane.kernels.translate.values import NONE, Value, compound, convert, static
from manylane.omp import api, locks
from manylane.omp.offload import memory

LEVEL, THREADS, FINAL = range(3)
"""The depth of `parallel`, the size of the first level's team, and the level of a final task."""

_CONTROLS = "py_omp_controls"
_INTEGER = scalar(INT32, weak=True)
_ANSWERS: dict[object, tuple[str, Scalar]] = {
    api.omp_get_thread_num: ("{level} == 1 ? {rank} : 0", python_int(0, api.MOST_THREADS)),
    api.omp_get_num_threads: ("{level} == 1 ? {threads} : 1", python_int(1, api.MOST_THREADS)),
    api.omp_get_level: ("{level}", _INTEGER),
    api.omp_in_parallel: ("{level} && {threads} > 1", _INTEGER),
    api.omp_get_active_level: ("{level} && {threads} > 1", _INTEGER),
    api.omp_get_ancestor_thread_num: ("(uint){0} > {level} ? -1 : {0} == 1 ? {rank} : 0", _INTEGER),
    api.omp_get_team_size: ("(uint){0} > {level} ? -1 : {0} == 1 ? {threads} : 1", _INTEGER),
    api.omp_in_final: ("{final} == {level}", _INTEGER),
}


def control(which: int) -> Any:
    """In a device version, return a control variable."""


def set_control(which: int, value: int) -> None:
    """In a device version, set a control variable."""


def _place(t: Translator, which: int) -> str:
    """Spell a control variable. To a kernel that is no region, its work-group is a team."""
    t.unit.ambients[_CONTROLS] = "__private int *"
    text = f"int {_CONTROLS}[3] = {{1, (int)get_local_size(0), -1}}"
    t.unit.declarations[_CONTROLS] = _CONTROLS, text
    return f"{_CONTROLS}[{which}]"


def _integer(t: Translator, value: Value) -> str:
    return t.hold(convert(as_python_int(value), scalar(INT32))).code


@builtin(control)
def _control(t: Translator, which: Value) -> Value:
    return t.hold(Value(_INTEGER, _place(t, which.constant)))


@builtin(set_control)
def _set_control(t: Translator, which: Value, value: Value) -> Value:
    t.unit.effects += 1
    t.emit(f"{_place(t, which.constant)} = {_integer(t, value)};")
    return NONE


@contextlib.contextmanager
def team_of_one(t: Translator) -> Iterator[None]:
    """Let the enclosed code see that it is in a `parallel` of one thread."""
    level, threads = _place(t, LEVEL), _place(t, THREADS)
    t.emit(f"if (++{level} == 1) {threads} = 1;")
    yield
    t.emit(f"{level}--;")


def _answer(routine: object, t: Translator, *arguments: Value) -> Value:
    name, arity, serial = api.ROUTINES[routine]
    if len(arguments) != arity:
        raise RefusalError(f"{name} takes {arity} arguments", "check them")
    if routine not in _ANSWERS:
        return static(serial)
    template, type_ = _ANSWERS[routine]
    level, threads, final = (_place(t, each) for each in (LEVEL, THREADS, FINAL))
    rank = convert(BUILTINS[local_id](t), _INTEGER).code
    parts = {"level": level, "threads": threads, "final": final, "rank": rank}
    return t.hold(
        Value(type_, f"({template.format(*(_integer(t, n) for n in arguments), **parts)})")
    )


def _refuse(name: str, _: Translator, /, *__: Value, **___: Value) -> Value:
    raise RefusalError(f"a device does not have {name}", "call it before the region")


_SIZES = (api.omp_get_max_threads, api.omp_get_thread_limit, api.omp_get_num_procs)
_HOST_ONLY: list[Any] = [
    *(routine for routine, facts in api.ROUTINES.items() if facts.serial is None),
    *(api.omp_get_default_device, api.omp_get_num_devices, api.omp_get_initial_device),
    api.omp_get_wtime,
    *(n for name, n in (vars(locks) | vars(memory)).items() if name[:4] == "omp_" and callable(n)),
]
BUILTINS.update(
    {
        **{routine: functools.partial(_answer, routine) for routine in api.ROUTINES},
        **{routine: functools.partial(_refuse, routine.__name__) for routine in _HOST_ONLY},
        **dict.fromkeys(_SIZES, BUILTINS[local_size]),
        api.omp_get_team_num: BUILTINS[group_id],
        api.omp_get_num_teams: BUILTINS[num_groups],
        api.omp_is_initial_device: lambda _: static(False),
        api.omp_get_schedule: lambda _: compound(
            Kind.TUPLE, map(static, (api.omp_sched_static, 1))
        ),
    }
)
