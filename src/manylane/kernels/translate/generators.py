"""Generator expressions, and lists that are consumed at once.

Over sequences of constant length, they expand into tuples. As the argument of `sum` and its kin,
any other becomes a loop in a function of its own.
"""

import ast
import copy
import functools
import math

from manylane.kernels.errors import RefusalError
from manylane.kernels.translate.assignments import match_targets
from manylane.kernels.translate.operations import watched_truth
from manylane.kernels.translate.sequences import length, spread, unpack
from manylane.kernels.translate.source import assigned_names
from manylane.kernels.translate.translator import Translator, translates
from manylane.kernels.translate.types import Kind
from manylane.kernels.translate.values import Value, compound

Comprehension = ast.GeneratorExp | ast.ListComp

# Each consumer as statements: before the loop, for each `_item`, and the result.
_EXTREME = "if _is_first or _item {} _best: _is_first, _best = False, _item"
_LOOPS: dict[object, tuple[str, str, str]] = {
    sum: ("_total = 0", "_total = _total + _item", "_total"),
    math.prod: ("_total = 1", "_total = _total * _item", "_total"),
    min: ("_is_first = True", _EXTREME.format("<"), "_best"),
    max: ("_is_first = True", _EXTREME.format(">"), "_best"),
    any: ("pass", "if _item: return True", "False"),
    all: ("pass", "if not _item: return False", "True"),
}
_SHORT = 16


@translates(ast.GeneratorExp)
def expand(t: Translator, node: Comprehension) -> Value:
    """Expand a comprehension over sequences of constant length into a tuple."""
    node, names = _with_own_names(node)
    changing = names | assigned_names([node])
    results: list[Value] = []

    def visit(clauses: list[ast.comprehension]) -> None:
        if not clauses:
            results.append(t.hold(t.evaluate(node.elt), changing))
            return
        with t.at(clauses[0].iter):
            items = unpack(t, t.hold(iterable(t, clauses[0].iter), changing))
        for item in items:
            for target, value in match_targets(t, clauses[0].target, item):
                t.scope.variables[getattr(target, "id", "")] = t.hold(value)
            if all(_constant_filter(t, test) for test in clauses[0].ifs):
                visit(clauses[1:])

    visit(node.generators)
    t.scope.variables = {n: v for n, v in t.scope.variables.items() if n not in names}
    return compound(Kind.TUPLE, results)


@functools.lru_cache(maxsize=1024)
def _with_own_names(node: Comprehension) -> tuple[Comprehension, set[str]]:
    """Rename a comprehension's variables, which are not the function's of the same names."""
    renamed = copy.deepcopy(node)
    new = {n: f"___{n}" for n in assigned_names(clause.target for clause in node.generators)}
    for each in ast.walk(renamed):
        if isinstance(each, ast.Name):
            each.id = new.get(each.id, each.id)
        elif isinstance(each, ast.arg):
            each.arg = new.get(each.arg, each.arg)
    renamed.generators[0].iter = node.generators[0].iter  # This alone is evaluated outside.
    return renamed, set(new.values())


def iterable(t: Translator, node: ast.expr) -> Value:
    """Translate an expression that is only read, so that a list can stand for a tuple."""
    if isinstance(node, ast.List):
        return compound(Kind.TUPLE, spread(t, node.elts))
    return expand(t, node) if isinstance(node, ast.ListComp) else t.evaluate(node)


def _constant_filter(t: Translator, test: ast.expr) -> bool:
    with t.at(test):
        outcome = watched_truth(t, t.evaluate(test))
        if not outcome.is_static:
            raise RefusalError("a generator's filter must be a constant", "use a for loop and if")
        return bool(outcome.constant)


def as_loop(t: Translator, consumer: object, node: ast.expr) -> ast.FunctionDef | None:
    """Return a function that computes `consumer(node)`, if that is a job for a loop."""
    if not isinstance(node, Comprehension) or not any(consumer is each for each in _LOOPS):
        return None
    if len(node.generators) == 1 and not node.generators[0].ifs:
        with t.inside([], t.scope.copy()):
            count = length(t, iterable(t, node.generators[0].iter))
        # Unlike any and all, arithmetic needs every element, so a few are best written out.
        if count.is_static and count.constant <= _SHORT and consumer not in (any, all):
            return None
    return _function(consumer, node)


@functools.lru_cache(maxsize=1024)
def _function(consumer: object, node: Comprehension) -> ast.FunctionDef:
    outside = {n.id for n in ast.walk(node.generators[0].iter) if isinstance(n, ast.Name)}
    if outside & assigned_names(clause.target for clause in node.generators):
        node, _ = _with_own_names(node)
    start, step, result = _LOOPS[consumer]
    (function,) = ast.parse(
        f"def generator():\n {start}\n _item = 0\n {step}\n return {result}"
    ).body
    assert isinstance(function, ast.FunctionDef)
    for each in ast.walk(function):
        ast.copy_location(each, node)
    first, assignment, update, last = function.body
    assert isinstance(assignment, ast.Assign)
    assignment.value = node.elt
    body = [assignment, update]
    for clause in reversed(node.generators):
        for test in reversed(clause.ifs):
            body = [ast.copy_location(ast.If(test, body, []), node)]
        body = [ast.copy_location(ast.For(clause.target, clause.iter, body, []), node)]
    function.body = [first, *body, last]
    return function
