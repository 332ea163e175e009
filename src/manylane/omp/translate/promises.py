"""Checks what `aligned` and `declare simd` promise of a simd loop, and finds what follows."""

import ast
import functools
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from types import FunctionType

from manylane.kernels.errors import KernelError
from manylane.kernels.translate.branches import branch
from manylane.kernels.translate.memory import Array
from manylane.kernels.translate.reports import fail
from manylane.kernels.translate.source import assigned_names
from manylane.kernels.translate.types import BOOL, Kind
from manylane.kernels.translate.unit import Definition
from manylane.kernels.translate.values import Value, static
from manylane.omp.directives import Clause, Directive, variable_of
from manylane.omp.pragma import SIMD
from manylane.omp.translate.facts import Construct
from manylane.omp.translate.liveness import literal_directive, names_read
from manylane.omp.translate.translator import HostTranslator

_DEFAULT_ALIGNMENT = 16
"""What NumPy gives every array that it allocates."""


@dataclass
class Promises:
    """What holds for a simd loop."""

    period: int = 0
    """How many iterations apart aligned elements are."""
    simdlen: int | None = None
    notes: list[str] = field(default_factory=list)


def check_promises(t: HostTranslator, found: Construct) -> Promises:
    """Write the tests of alignment, and refuse a call that no declaration allows."""
    promises, steps = Promises(), _Steps(t, found)
    for clause in found.directive.each("aligned"):
        for item in clause.items:
            _check_alignment(t, item, _alignment(t, clause), promises)
    for call in _calls(found.loops[-1].body):
        function = steps.before_loop(call.func).constant
        if isinstance(function, FunctionType) and (declarations := _declarations(function)):
            _check_call(t, call, Definition.of(function), declarations, steps, promises)
    return promises


def _calls(nodes: Iterable[ast.AST]) -> Iterator[ast.Call]:
    """Yield the calls in some code, but for those in another simd loop."""
    for node in nodes:
        if "simd" not in getattr(literal_directive(node), "leaves", ()):
            yield from [node] if isinstance(node, ast.Call) else ()
            yield from _calls(ast.iter_child_nodes(node))


def _alignment(t: HostTranslator, clause: Clause) -> int:
    size = t.evaluate(clause.step).constant if clause.step else _DEFAULT_ALIGNMENT
    if not isinstance(size, int) or size < 1 or size & (size - 1):
        clause.refuse(
            "an alignment is a constant power of two", "count bytes, as in aligned(a: 32)"
        )
    return size


def _check_alignment(t: HostTranslator, node: ast.expr, size: int, promises: Promises) -> None:
    with t.at(node):
        array, name = Array.of(t.evaluate(node)), ast.unparse(node)
        message = static(f"'{name}' is not aligned to {size} bytes, as the clause promises")
        test = Value(BOOL, f"((ulong)({array.pointer.code}) & {size - 1}) != 0")
        branch(t, test, functools.partial(fail, t, ValueError, [message]), lambda: None)
    promises.period = max(promises.period, size // array.dtype.itemsize)
    promises.notes.append(f"aligned: {name}, to {size} bytes, which is checked")


def _declarations(function: FunctionType) -> list[Directive]:
    try:
        inside = filter(None, map(literal_directive, Definition.of(function).source.body))
    except KernelError:
        return []
    return [*getattr(function, SIMD, ()), *(n for n in inside if n.name == "declare simd")]


def _check_call(
    t: HostTranslator,
    call: ast.Call,
    callee: Definition,
    declarations: list[Directive],
    steps: "_Steps",
    promises: Promises,
) -> None:
    if any(isinstance(each, ast.Starred) for each in call.args):
        return
    arguments = dict(zip(callee.source.signature.parameters, call.args, strict=False))
    arguments |= {each.arg: each.value for each in call.keywords if each.arg}
    broken = [_broken(each, call, arguments, steps) for each in declarations]
    if all(broken):
        node, problem = broken[0][0]
        hint = "change its 'declare simd', or add another for such calls"
        raise KernelError(t.source.span(node), f"{callee.source.name} is declared {problem}", hint)
    declaration = declarations[broken.index([])]
    promises.notes.append(f"calls {callee.source.name} in lanes, as its 'declare simd' allows")
    for clause in declaration.each("aligned"):
        for node in filter(None, map(arguments.get, map(variable_of, clause.items))):
            if isinstance(node, ast.Name) and steps.of(node) == 0:
                _check_alignment(t, node, _literal(clause.step) or _DEFAULT_ALIGNMENT, promises)
    for clause in declaration.each("simdlen"):
        promises.simdlen = promises.simdlen or _literal(clause.items[0])


def _literal(node: ast.expr | None) -> int | None:
    match node:
        case ast.Constant(int(number)):
            return number
        case ast.UnaryOp(ast.USub(), ast.Constant(int(number))):
            return -number
    return None


def _broken(
    declaration: Directive, call: ast.Call, arguments: dict[str, ast.expr], steps: "_Steps"
) -> list[tuple[ast.expr, str]]:
    """Return where a call is sure to break a declaration's promises, and how."""
    found: list[tuple[ast.expr, str]] = []
    for clause in declaration.each("uniform", "linear"):
        promised = 0 if clause.name == "uniform" else _literal(clause.step) if clause.step else 1
        for name in filter(arguments.__contains__, map(variable_of, clause.items)):
            step = steps.of(arguments[name])
            if None not in (step, promised) and step != promised:
                spelt = f"linear({name}: {promised})" if promised else f"uniform({name})"
                found.append((arguments[name], f"{spelt}, but here that goes in steps of {step}"))
    if declaration.find("notinbranch") and steps.is_in_branch(call):
        found.append((call, "notinbranch, but only some iterations call it"))
    return found


class _Steps:
    """How much an integer grows from one iteration to the next, where that is plain to see."""

    def __init__(self, t: HostTranslator, found: Construct) -> None:
        self.t, self.loop = t, found.loops[-1]
        self.changing = assigned_names(found.loops).union(found.directive.names("linear"))
        nodes = [node for statement in self.loop.body for node in ast.walk(statement)]
        stores = Counter(n.id for n in nodes if isinstance(n, ast.Name) and assigned_names([n]))
        self.known: dict[str, int | None] = {}
        if isinstance(self.loop.target, ast.Name) and not stores[self.loop.target.id]:
            sequence = self.before_loop(self.loop.iter)
            step = sequence.items[2].constant if sequence.kind is Kind.RANGE else None
            self.known[self.loop.target.id] = step if isinstance(step, int) else None
        for statement in self.loop.body:
            match statement:
                case ast.Assign([ast.Name(name)], value) if stores[name] == 1:
                    is_read_first = name in names_read(value)
                    self.known[name] = None if is_read_first else self.of(value)

    def before_loop(self, node: ast.expr) -> Value:
        """Evaluate for the type alone. What the loop changes is taken to be None."""
        try:
            with self.t.inside([], self.t.scope.copy()):
                return static(None) if names_read(node) & self.changing else self.t.evaluate(node)
        except KernelError:
            return static(None)

    def of(self, node: ast.expr) -> int | None:
        match node:
            case ast.Constant():
                return 0
            case ast.Name(name):
                return self.known.get(name) if name in self.changing else 0
            case ast.UnaryOp(ast.USub(), operand):
                return (step := self.of(operand)) and -step
            case ast.BinOp(left, symbol, right):
                return self._of_operation(left, symbol, right)
        return None

    def _of_operation(self, left: ast.expr, symbol: ast.operator, right: ast.expr) -> int | None:
        first, second = self.of(left), self.of(right)
        if first is None or second is None:
            return None
        if isinstance(symbol, ast.Add | ast.Sub):
            return first + second if isinstance(symbol, ast.Add) else first - second
        if not first and not second:
            return 0
        factor = self.before_loop(right if first else left).constant
        is_scaled = isinstance(symbol, ast.Mult) and isinstance(factor, int)
        return (first or second) * factor if is_scaled else None

    def is_in_branch(self, call: ast.Call) -> bool:
        """Tell whether a test of something that steps decides whether a call is made."""
        for node in ast.walk(self.loop):
            if isinstance(node, ast.If | ast.IfExp) and call not in ast.walk(node.test):
                varies = any(self.known.get(name) for name in names_read(node.test))
                if varies and call in ast.walk(node):
                    return True
        return False
