"""What the device versions of regions call, and what directives mean in a kernel."""

import ast
import contextlib
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from manylane.kernels.errors import RefusalError
from manylane.kernels.language import atomics
from manylane.kernels.language.workitems import (
    barrier,
    group,
    local_array,
)
from manylane.kernels.translate.assignments import bind, place_of
from manylane.kernels.translate.calls import call
from manylane.kernels.translate.memory import Place
from manylane.kernels.translate.source import assigned_names
from manylane.kernels.translate.translator import Translator
from manylane.kernels.translate.types import Kind
from manylane.kernels.translate.values import static
from manylane.omp.directives import Directive
from manylane.omp.translate.atomics import Atomic, read_atomic
from manylane.omp.translate.reductions import greatest, least

LARGEST_TEAM = 256

_SERIAL_LOOPS = ("simd", "parallel for", "parallel for simd", "parallel loop")
_MOVE = "write the directive in the target region itself"
_ATOMICS: dict[object, Callable[..., Any]] = {
    operator.add: atomics.atomic_add,
    operator.sub: atomics.atomic_sub,
    operator.and_: atomics.atomic_and,
    operator.or_: atomics.atomic_or,
    operator.xor: atomics.atomic_xor,
    min: atomics.atomic_min,
    max: atomics.atomic_max,
    None: atomics.atomic_exchange,
}


def combined(value: Any, combine: Callable[[Any, Any], Any]) -> Any:
    """Combine a value from each work-item of the group, all of which get the result."""
    if not isinstance(value, (complex, np.complexfloating)):
        if combine is operator.add:
            return type(value)(group.sum(value))
        if combine is least or combine is greatest:
            extreme = type(value)(group.min(value) if combine is least else group.max(value))
            if isinstance(value, (float, np.floating)) and group.any(value != value):
                return type(value)(np.nan)
            return extreme
    scratch, rank = local_array(LARGEST_TEAM, type(value)), group.rank()
    scratch[rank], distance = value, 1
    while distance < group.size():
        barrier()
        if rank % (2 * distance) == 0 and rank + distance < group.size():
            scratch[rank] = combine(scratch[rank], scratch[rank + distance])
        distance *= 2
    barrier()
    result = type(value)(scratch[0])
    barrier()
    return result


def _swap(array: Any, index: Any, operand: Any, function: Any, is_reversed: bool) -> Any:
    seen = array[index]
    while True:
        old, new = seen, function(operand, seen) if is_reversed else function(seen, operand)
        seen = atomics.atomic_compare_exchange(array, index, old, new)
        if seen == old or (seen != seen and old != old):
            return old


def keep_extreme(array: Any, index: Any, part: Any, combine: Callable[[Any, Any], Any]) -> None:
    """Combine a partial result of `min` or `max` with an element, which keeps any NaN."""
    old = array[index]
    while old == old:
        new = combine(old, type(old)(part))
        if new == old:
            return
        seen = atomics.atomic_compare_exchange(array, index, old, new)
        if seen == old:
            return
        old = seen


def _array_and_index(target: ast.expr) -> list[ast.expr]:
    """Take an element apart. The field `a[i].x` is the element `a["x"][i]`."""
    match target:
        case ast.Attribute(ast.Subscript(array, index), name) | ast.Subscript(
            ast.Subscript(array, index), ast.Constant(str(name))
        ):
            column = ast.Subscript(array, ast.copy_location(ast.Constant(name), target), ast.Load())
            return [ast.copy_location(column, target), index]
        case ast.Subscript(array, index):
            return [array, index]
    raise RefusalError("on a device, atomic needs an array's element", "write a[i] or a[i].field")


def _is_indivisible(t: Translator, atomic: Atomic) -> bool:
    """Tell whether plain code will do: for private memory, or to read or write a narrow number."""
    with t.inside([], t.scope.copy()):
        place = place_of(t, atomic.target)
    if not isinstance(place, Place):
        return False
    is_one_access = not atomic.operand or not (atomic.function or atomic.capture)
    return place.pointer.space == "private" or (is_one_access and place.pointer.dtype.itemsize < 4)


def translate_on_device(t: Translator, node: ast.With, directive: Directive) -> None:
    """Translate a directive in a kernel, or in a function that a device version calls."""
    if directive.name in ("declare simd", "declare target", "flush"):
        t.run(node.body)
    elif directive.name in _SERIAL_LOOPS:
        _run_alone(t, node, directive)
    elif directive.name == "atomic":
        _atomic(t, node, directive)
    else:
        directive.refuse(f"on a device, a called function cannot hold '{directive.name}'", _MOVE)


def _run_alone(t: Translator, node: ast.With, directive: Directive) -> None:
    """Translate a loop whose team, if it has one, is just the work-item that meets it."""
    from manylane.omp.offload.queries import team_of_one  # It needs the host's translator.

    for clause in directive.each("linear"):
        clause.refuse("on a device, a called function cannot have the clause linear", _MOVE)
    names = set(directive.names("private", "firstprivate")) - set(directive.names("lastprivate"))
    changing = assigned_names(node.body)
    kept = {n: t.hold(t.look_up(n), changing) for n in sorted(names & t.scope.variables.keys())}
    for name in directive.names("private", "firstprivate", "lastprivate"):
        if name in t.scope.variables and t.look_up(name).kind is Kind.ARRAY:
            directive.refuse(f"on a device, a called function cannot copy '{name}'", _MOVE)
    with team_of_one(t) if "parallel" in directive.leaves else contextlib.nullcontext():
        t.run(node.body)
    t.assign(kept)


def _atomic(t: Translator, node: ast.With, directive: Directive) -> None:
    atomic = read_atomic(t, node, directive)
    if isinstance(atomic.target, ast.Name) or _is_indivisible(t, atomic):
        t.run(node.body)
        return
    place = [t.hold(each) for each in t.evaluate_all(_array_and_index(atomic.target))]
    operand = t.hold(t.evaluate(atomic.operand)) if atomic.operand else static(0)
    function = atomic.function if atomic.operand else operator.add
    if function in _ATOMICS and not (atomic.is_reversed and function is operator.sub):
        old = call(t, static(_ATOMICS[function]), [*place, operand], {})
    else:
        details = static(function), static(atomic.is_reversed)
        old = call(t, static(_swap), [*place, operand, *details], {})
    if atomic.capture:
        bind(t, atomic.capture, atomic.apply(t, old, operand) if atomic.captures_new else old)
