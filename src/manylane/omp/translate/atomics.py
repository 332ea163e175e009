"""The `atomic` construct, in its four forms."""

import ast
import operator
from dataclasses import dataclass
from typing import Any

from manylane.kernels.errors import KernelError
from manylane.kernels.translate import c
from manylane.kernels.translate.assignments import bind, place_of
from manylane.kernels.translate.calls import call
from manylane.kernels.translate.memory import Place, element_type, write
from manylane.kernels.translate.operations import OPERATORS
from manylane.kernels.translate.translator import Translator
from manylane.kernels.translate.types import Scalar
from manylane.kernels.translate.values import Value, convert, static
from manylane.omp.directives import Directive
from manylane.omp.translate.markers import critical, fixed
from manylane.omp.translate.nesting import is_empty_statement
from manylane.omp.translate.translator import HostTranslator

FETCHES = {
    operator.add: "add",
    operator.sub: "sub",
    operator.and_: "and",
    operator.or_: "or",
    operator.xor: "xor",
}
_FORMS = {
    "read": "v = x",
    "write": "x = value",
    "update": "x += value, x = x * value or x = max(x, value)",
    "capture": "v = x before or after an update of x, or before x = value",
}


@dataclass(frozen=True)
class Atomic:
    """`target = function(target, operand)`. A write has no function, and a read no operand."""

    target: ast.expr
    operand: ast.expr | None = None
    function: Any = None
    is_reversed: bool = False
    capture: ast.expr | None = None
    captures_new: bool = False

    def apply(self, t: Translator, old: Value, operand: Value) -> Value:
        if self.function is None:
            return operand
        return call(t, static(self.function), [old, operand][:: -1 if self.is_reversed else 1], {})


def read_atomic(t: Translator, node: ast.With, directive: Directive) -> Atomic:
    """Return what an atomic construct's statements do."""
    forms = directive.each(*_FORMS)
    if forms[1:]:
        forms[1].refuse("atomic has only one form at a time", "remove this one")
    form, found = forms[0].name if forms else "update", None
    match form, [each for each in node.body if not is_empty_statement(each)]:
        case "read", [ast.Assign([capture], target)]:
            found = Atomic(target, capture=capture)
        case "write", [ast.Assign([target], operand)]:
            found = Atomic(target, operand)
        case "update", [statement]:
            found = _update(t, statement)
        case "capture", [first, second]:
            found = _capture(t, first, second, False) or _capture(t, second, first, True)
        case "capture", [ast.Assign([ast.Tuple([_, _] as targets)], ast.Tuple([_, _] as values))]:
            first, second = (ast.Assign([n], v) for n, v in zip(targets, values, strict=True))
            found = _capture(t, first, second, False) or _capture(t, second, first, False)
    if found is None or not isinstance(found.target, ast.Name | ast.Subscript | ast.Attribute):
        problem = f"this is not an atomic {form}"
        raise KernelError(t.source.span(node.body[0]), problem, f"write {_FORMS[form]}")
    _check_independence(t, found)
    return found


def _check_independence(t: Translator, atomic: Atomic) -> None:
    """The operand and the target's address are evaluated before the indivisible step."""
    if atomic.operand is None:
        return
    uses = [(atomic.operand, atomic.target)]
    if atomic.capture and not atomic.captures_new:
        uses += [(atomic.operand, atomic.capture), (atomic.target, atomic.capture)]
    for whole, changed in uses:
        for part in ast.walk(whole):
            if isinstance(part, ast.expr) and _same(part, changed):
                problem = f"atomic changes `{ast.unparse(part)}`, so it cannot also be used here"
                raise KernelError(t.source.span(part), problem, "use 'critical'")


def _same(first: ast.expr, second: ast.expr) -> bool:
    return ast.unparse(first) == ast.unparse(second)


def _update(t: Translator, statement: ast.stmt) -> Atomic | None:
    function: Any
    match statement:
        case ast.AugAssign(target, symbol, operand):
            return Atomic(target, operand, OPERATORS[type(symbol)][0])
        case ast.Assign([target], ast.BinOp(left, symbol, right)):
            function = OPERATORS[type(symbol)][0]
        case ast.Assign([target], ast.Call(callee, [left, right], [])):
            function = t.evaluate(callee).constant
        case _:
            return None
    if function is ... or not (_same(target, left) or _same(target, right)):
        return None
    is_reversed = not _same(target, left)
    return Atomic(target, left if is_reversed else right, function, is_reversed)


def _capture(t: Translator, reading: ast.stmt, change: ast.stmt, is_new: bool) -> Atomic | None:
    update = _update(t, change)
    if update is None and not is_new and isinstance(change, ast.Assign):
        update = Atomic(change.targets[0], change.value)
    if update and isinstance(reading, ast.Assign) and _same(reading.value, update.target):
        parts = update.target, update.operand, update.function, update.is_reversed
        return Atomic(*parts, reading.targets[0], is_new)
    return None


def translate_atomic(t: HostTranslator, node: ast.With, directive: Directive) -> None:
    """Use the processor's instructions for integers and floats, and a lock for other types."""
    atomic = read_atomic(t, node, directive)
    target, t.line = atomic.target, node.body[0].lineno
    if isinstance(target, ast.Name) and not t.owner(target.id):
        t.run(node.body)  # No other thread can both see and change it.
        return
    with t.inside([]) as preparation, t.at(target):
        operand = fixed(t, t.evaluate(atomic.operand)) if atomic.operand else None
        place, type_ = _locate(t, atomic, operand)
    if not isinstance(type_, Scalar) or type_.kind not in "iuf" or type_.dtype == "f2":
        with critical(t, "atomic construct"), t.catching():
            t.run(node.body)
        return
    t.emit(preparation)
    t.unit.effects += 1
    order = "__ATOMIC_SEQ_CST" if directive.find("seq_cst") else "__ATOMIC_RELAXED"
    with t.at(target):
        old, new = _operate(t, atomic, f"({c.type_name(type_)} *)&{place}", type_, operand, order)
    if atomic.capture:
        bind(t, atomic.capture, new if atomic.captures_new else old)


def _locate(t: HostTranslator, atomic: Atomic, operand: Value | None) -> tuple[str, object]:
    target = atomic.target
    if not isinstance(target, ast.Name):
        place = place_of(t, target)
        if not isinstance(place, Place):
            return "", None
        if operand:
            write(t, place.pointer, "")
        return place.code, element_type(place.pointer.dtype)
    if operand:
        with t.inside([]):  # Only to let the variable's type cover the result.
            old = t.look_up(target.id) if atomic.function else operand
            t.assign({target.id: atomic.apply(t, old, operand)})
    value = t.look_up(target.id)
    return value.code, value.type


def _operate(
    t: HostTranslator,
    atomic: Atomic,
    address: str,
    type_: Scalar,
    operand: Value | None,
    order: str,
) -> tuple[Value, Value]:
    old, new = t.fresh(type_, "old"), t.fresh(type_, "new")
    if operand is None:
        t.emit(f"__atomic_load({address}, &{old.code}, {order});")
        return old, old
    with t.inside([]) as computation:
        result = atomic.apply(t, old, operand)
        t.copy([(new, result)])
    is_exact = result.number.dtype == type_.dtype or (
        type_.is_integral and result.number.is_integral
    )
    fetch = FETCHES.get(atomic.function)
    if atomic.function is None:
        t.emit(computation)
        if atomic.capture:
            t.emit(f"__atomic_exchange({address}, &{new.code}, &{old.code}, {order});")
        else:
            t.emit(f"__atomic_store({address}, &{new.code}, {order});")
    elif fetch and is_exact and not (atomic.is_reversed and fetch == "sub"):
        code = c.call(f"__atomic_fetch_{fetch}", address, convert(operand, type_).code, order)
        t.emit(f"{old.code} = {code};", computation)
    else:
        swap = f"{address}, &{old.code}, &{new.code}, true, {order}, __ATOMIC_RELAXED"
        t.emit(f"__atomic_load({address}, &{old.code}, __ATOMIC_RELAXED);", "do {", computation)
        t.emit(f"}} while (!__atomic_compare_exchange({swap}));")
    return old, new
