"""Walks one Python function, handing each node to the rule that a table has for it.

Other modules fill the tables with the decorators here. That is also how to extend the language:
`@builtin(f)` gives calls of `f` a meaning, and `@context(f)` does so for `with f(...):`.
"""

import ast
import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeVar

from manylane.kernels.errors import KernelError, RefusalError, spelling_hint
from manylane.kernels.translate.source import Source, assigned_names
from manylane.kernels.translate.types import Kind, Pointer, Type, leaf_types
from manylane.kernels.translate.unit import Definition, Unit
from manylane.kernels.translate.values import Value, compound, static
from manylane.kernels.translate.writer import Block, Edge, Writer, is_empty

Rule = TypeVar("Rule", bound=Callable[..., Any])

_MISSING = object()

NODES: dict[type[ast.AST], Callable[..., Any]] = {}
BUILTINS: dict[object, Callable[..., Value]] = {}
CONTEXTS: dict[object, Callable[..., None]] = {}
METHODS: dict[tuple[object, str], object] = {}
"""By the kind of receiver and a name, the callable that takes the receiver as first argument."""


def _registrar(table: dict[Any, Any]) -> Callable[..., Callable[[Rule], Rule]]:
    def register(*keys: object) -> Callable[[Rule], Rule]:
        def add(rule: Rule) -> Rule:
            table.update(dict.fromkeys(keys, rule))
            return rule

        return add

    return register


translates = _registrar(NODES)
"""Registers `rule(translator, node)` for classes of syntax; an expression's returns a value."""
builtin = _registrar(BUILTINS)
"""Registers `rule(translator, *values, **values) -> Value` for Python callables."""
context = _registrar(CONTEXTS)
"""Registers `rule(translator, with_node, call_node)` for the callables that `with` may use."""


def method(receiver: object, name: str) -> Callable[[Rule], Rule]:
    """Register `rule(translator, receiver, *values)` as a method of a kind of value."""

    def add(rule: Rule) -> Rule:
        METHODS[receiver, name] = BUILTINS[rule] = rule
        return rule

    return add


_ARRAY_HINT = "use a tuple, or an array of fixed size: ml.private_array(shape, dtype)"
_OUTSIDE_HINT = "do that outside the kernel"
_REFUSED: dict[tuple[type[ast.AST], ...], tuple[str, str]] = {
    (ast.List, ast.ListComp): ("build lists", _ARRAY_HINT),
    (ast.Dict, ast.DictComp): ("build dictionaries", _ARRAY_HINT),
    (ast.Set, ast.SetComp): ("build sets", _ARRAY_HINT),
    (ast.Try, ast.TryStar): ("catch exceptions", "test for the condition with if"),
    (ast.Import, ast.ImportFrom): ("import", _OUTSIDE_HINT),
    (ast.ClassDef,): ("define classes", _OUTSIDE_HINT),
    (ast.Yield, ast.YieldFrom): ("yield", "write the results to an array"),
}


class UnboundError(KernelError):
    """A read of a variable that nothing has assigned so far."""


class _UnboundRefusalError(RefusalError):
    located = UnboundError


class RecursionRefusalError(RefusalError):
    """The refusal of a function that calls itself."""

    source: Source


def recursion(definition: Definition) -> RefusalError:
    """Refuse a function that calls itself."""
    refusal = RecursionRefusalError(
        f"{definition.source.name} is recursive, and kernels have no call stack",
        "use a loop, with an ml.private_array as the stack if you need one",
    )
    refusal.source = definition.source
    return refusal


def _points_into(value: Value, origins: list[str]) -> bool:
    pointers = (leaf for leaf in leaf_types(value.type) if isinstance(leaf, Pointer))
    return any(pointer.origins.intersection(origins) for pointer in pointers)


def _overwritten(subject: str) -> RefusalError:
    return RefusalError(
        f"{subject} may be an earlier iteration's private array or record, whose memory is reused",
        "keep a record with a .copy() of its own, and make arrays before the loop",
    )


@dataclass
class Loop:
    """The paths that leave one iteration early."""

    breaks: list[Edge] = field(default_factory=list)
    continues: list[Edge] = field(default_factory=list)
    copy: int = 0
    """Which copy of an unrolled loop's body this is."""


class Translator(Writer):
    """Translates one function for one set of argument types.

    A subclass may have more `builtins` and `methods`, and its own ways to call and to fail.
    """

    builtins: ClassVar[Mapping[object, Callable[..., Value]]] = BUILTINS
    methods: ClassVar[Mapping[tuple[object, str], object]] = METHODS

    def __init__(self, unit: Unit, definition: Definition) -> None:
        super().__init__(definition.source.node.lineno)
        self.unit, self.definition, self.source = unit, definition, definition.source
        self.node: ast.stmt | ast.expr = self.source.node
        self.target = "scratch"
        """The variable being assigned, after which to name an array."""
        self.unpacked: dict[ast.AST, str] = {}
        """The same for each part of `a, b = x, y`."""
        self.private_origin = f"private at depth {len(unit.stack)}"
        self.reused: list[str] = []
        """The origins of the private memory that has been made inside loops, in order."""
        self.labels = 0
        self.postponed: list[KernelError] = []
        """Reads of variables that a later pass over the enclosing loop may find assigned."""
        self.settled: dict[object, tuple[object, dict[str, Type]]] = {}
        """For each loop, an outline of the types before it, and the types that it last changed."""
        self.loops: list[Loop] = []
        self.returns: list[tuple[Edge, Value, ast.stmt | ast.expr]] = []
        self.compared: dict[ast.AST, list[Value]] = {}
        """The operands of each comparison, under the node of its right one."""

    @contextlib.contextmanager
    def at(self, node: ast.stmt | ast.expr) -> Iterator[None]:
        """Blame `node` for refusals."""
        outer, self.node = self.node, node
        try:
            yield
        except RefusalError as refusal:
            raise refusal.located(self.source.span(node), refusal.problem, refusal.hint) from None
        finally:
            self.node = outer

    @property
    def array_name(self) -> str:
        """What to call an array that the current node makes."""
        return self.unpacked.get(self.node, self.target)

    def new_private_memory(self) -> frozenset[str]:
        """Return the origins of memory that the current node makes.

        Every iteration of a loop gets the same bytes, so what still leads to them is given up.
        """
        if not self.loops:
            return frozenset({self.private_origin})
        copies = [loop.copy for loop in self.loops]
        origin = f"private at {self.source.span(self.node)} in {copies}"
        self.reused.append(origin)
        for name, value in self.scope.variables.items():
            if _points_into(value, [origin]):
                self.scope.variables[name] = static(_overwritten(f"'{name}'"))
        return frozenset({self.private_origin, origin})

    def run(self, statements: Sequence[ast.stmt]) -> None:
        """Translate statements, as far as control can reach."""
        for statement in statements:
            if not self.scope.reachable:
                return
            self.line = statement.lineno
            try:
                self._dispatch(statement)
            except UnboundError as error:
                if not self.loops:
                    raise
                self.postponed.append(error)
                self.scope.reachable = False

    def run_body(self) -> None:
        """Translate the whole function."""
        self.run(self.source.body)
        if self.postponed:
            raise self.postponed[0]

    def evaluate(self, node: ast.expr) -> Value:
        """Translate an expression, emitting its side effects as statements."""
        value: Value = self._dispatch(node)
        return value

    def in_order(self, steps: Sequence[Callable[[], Value]], changing: set[str]) -> list[Value]:
        """Translate operands left to right, computing each before a later one has an effect."""
        values: list[Value] = []
        blocks: list[Block] = []
        for step in steps:
            known = len(self.reused)
            with self.inside([]) as block:
                value = step()
            if (reused := self.reused[known:]) and any(_points_into(n, reused) for n in values):
                raise _overwritten("an operand")
            values.append(value)
            blocks.append(block)
        last = max((at for at, block in enumerate(blocks) if not is_empty(block)), default=0)
        for position, block in enumerate(blocks):
            self.emit(block)
            if position < last:
                values[position] = self.hold(values[position], changing)
        return values

    def evaluate_all(self, nodes: Sequence[ast.expr]) -> list[Value]:
        """Translate expressions left to right."""
        steps = [functools.partial(self.evaluate, node) for node in nodes]
        return self.in_order(steps, assigned_names(nodes))

    def add_return(self, value: Value, node: ast.stmt | ast.expr) -> None:
        """End the current path with a result, whose code is written once all are known."""
        if class_ := self.definition.annotations.numbers.get("return"):
            value = BUILTINS[class_](self, value)
        self.returns.append((self.jump(), value, node))

    def invoke(self, definition: Definition, arguments: dict[str, Value]) -> Value | None:
        """Call a Python function, or return None to have it called as kernels do."""
        return None

    def wrapper(self, index: Value) -> str:
        """Name the C functions that turn an index, which may be negative, into a position."""
        return "ml_wrap"

    @property
    def checks_steps(self) -> bool:
        """Whether a step of zero raises. That alone is no reason to wait for each launch."""
        return self.unit.guarded

    def after_failure(self, is_certain: bool) -> None:
        """Follow code that may have raised. A work-item goes on, to keep to its barriers."""

    def look_up(self, name: str) -> Value:
        """Return the value of a variable: local, enclosing, global or built-in."""
        if name in self.scope.variables:
            value = self.scope.variables[name]
            if isinstance(value.constant, RefusalError):
                raise value.constant
            return self.enclose(value)
        translator: Translator | None = self
        while translator:
            if name in translator.source.local_names:
                raise _UnboundRefusalError(
                    f"'{name}' is used before it is assigned", "give it a value first"
                )
            translator = translator.definition.parent
        return self._look_outside(name)

    def enclose(self, value: Value, *visiting: Value) -> Value:
        """Give each function defined here, within a value, the current values that it captures."""
        if value.kind not in (Kind.FUNCTION, Kind.TUPLE, Kind.ZIP):
            return value
        if value.kind is not Kind.FUNCTION or value.detail[0].parent is not self:
            items = [self.enclose(item, *visiting) for item in value.items]
            return compound(value.kind, items, value.detail)
        definition, names = value.detail
        if value in visiting:
            return static(recursion(definition))
        captured = dict(zip(names, value.items, strict=True))
        for name in definition.source.free_names:
            if name in self.scope.variables:
                captured[name] = self.scope.variables[name]
        items = [self.enclose(item, value, *visiting) for item in captured.values()]
        return compound(Kind.FUNCTION, items, (definition, tuple(captured)))

    def _look_outside(self, name: str) -> Value:
        function: Any = self.definition.function
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        if name in cells:
            read = functools.partial(getattr, cells[name], "cell_contents")
            with contextlib.suppress(ValueError):
                return self.unit.capture(id(cells[name]), read, name)
        else:
            # Watch the global even when the name is a built-in, which a global may come to hide.
            missing = function.__builtins__.get(name, _MISSING)
            read = functools.partial(function.__globals__.get, name, missing)
            if read() is not _MISSING:
                return self.unit.capture((id(function.__globals__), name), read, name)
        known = [*self.scope.variables, *function.__globals__, *function.__builtins__]
        hint = spelling_hint(name, known, "define it before launching the kernel")
        raise RefusalError(f"name '{name}' is not defined", hint)

    def _dispatch(self, node: ast.stmt | ast.expr) -> Any:
        with self.at(node):
            if rule := NODES.get(type(node)):
                return rule(self, node)
            for classes, (action, hint) in _REFUSED.items():
                if isinstance(node, classes):
                    raise RefusalError(f"kernels cannot {action}", hint)
            raise RefusalError("kernels cannot use this construct", _OUTSIDE_HINT)
