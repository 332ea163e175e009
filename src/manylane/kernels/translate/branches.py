"""Statements and expressions that choose between two paths."""

import ast
import functools
import operator
from collections.abc import Callable

from manylane.kernels.errors import RefusalError
from manylane.kernels.translate import c
from manylane.kernels.translate.calls import call
from manylane.kernels.translate.comparisons import assuming
from manylane.kernels.translate.expressions import negation
from manylane.kernels.translate.memory import as_python_int
from manylane.kernels.translate.operations import OPERATORS, apply_operator, watched_truth
from manylane.kernels.translate.sequences import length, spread, unpack
from manylane.kernels.translate.source import assigned_names
from manylane.kernels.translate.substitutes import contains
from manylane.kernels.translate.translator import Translator, translates
from manylane.kernels.translate.types import BOOL, INT32, Kind, Scalar, VectorType, join
from manylane.kernels.translate.values import NONE, Value, compound, convert, static, truth
from manylane.kernels.translate.writer import Block, is_empty

Path = Callable[[], Value | None]


def branch(
    t: Translator, test: Value, chosen: Path, otherwise: Path, node: ast.expr | None = None
) -> Value:
    """Translate two paths, and return the value of whichever the boolean `test` selects.

    A constant test leaves the other path untranslated. `node` is the test's source, if any.
    """
    if test.is_static:
        return (chosen if test.constant else otherwise)() or NONE
    blocks: list[Block] = [[], []]
    values, edges = [], []
    for block, path, outcome in zip(blocks, (chosen, otherwise), (True, False), strict=True):
        with t.inside(block, assuming(t, node, outcome) if node else t.scope.copy()):
            values.append(path() or NONE)
            result_block: Block = []
            t.emit(result_block)
            edges.append((result_block, t.leave()))
    t.merge([edge for _, edge in edges])
    type_ = join(values[0].type, values[1].type)
    if isinstance(type_, Scalar | VectorType) and all(map(is_empty, blocks)):
        code = _choice(test.code, *(convert(each, type_).code for each in values))
        # C would give a choice between narrow integers the type int.
        is_narrow = type_.dtype.kind in "iu" and type_.dtype.itemsize < INT32.itemsize
        is_cast = is_narrow and isinstance(type_, Scalar)
        return Value(type_, c.cast(c.type_name(type_), code) if is_cast else code)
    result = t.fresh(type_)
    for (block, _), value in zip(edges, values, strict=True):
        with t.inside(block):
            t.copy([(result, value)])
    emit_if(t, test.code, *blocks)
    return result


def _choice(test: str, chosen: str, otherwise: str) -> str:
    if otherwise == "false":
        return c.infix(test, "&&", chosen)
    return c.infix(test, "||", otherwise) if chosen == "true" else c.choose(test, chosen, otherwise)


def emit_if(t: Translator, test: str, chosen: Block, otherwise: Block) -> None:
    """Emit an `if` statement, without empty parts."""
    if not is_empty(chosen) and not is_empty(otherwise):
        t.emit(f"if ({test}) {{", chosen, "} else {", otherwise, "}")
    elif not is_empty(chosen):
        t.emit(f"if ({test}) {{", chosen, "}")
    elif not is_empty(otherwise):
        t.emit(f"if ({c.prefix('!', test)}) {{", otherwise, "}")


def condition(t: Translator, node: ast.expr) -> Value:
    """Translate an expression of which only the truth matters."""
    with t.at(node):
        if isinstance(node, ast.BoolOp):
            return _logical(t, node.op, node.values, as_condition=True)
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return negation(condition(t, node.operand))
        return watched_truth(t, t.evaluate(node))


@translates(ast.If)
def _if(t: Translator, node: ast.If) -> None:
    paths = functools.partial(t.run, node.body), functools.partial(t.run, node.orelse)
    branch(t, condition(t, node.test), *paths, node.test)


@translates(ast.IfExp)
def _conditional(t: Translator, node: ast.IfExp) -> Value:
    paths = functools.partial(t.evaluate, node.body), functools.partial(t.evaluate, node.orelse)
    return branch(t, condition(t, node.test), *paths, node.test)


@translates(ast.BoolOp)
def _and_or(t: Translator, node: ast.BoolOp) -> Value:
    return _logical(t, node.op, node.values, as_condition=False)


def _logical(t: Translator, kind: ast.boolop, nodes: list[ast.expr], as_condition: bool) -> Value:
    first = condition(t, nodes[0]) if as_condition else t.evaluate(nodes[0])
    if len(nodes) == 1:
        return first
    rest = functools.partial(_logical, t, kind, nodes[1:], as_condition)
    return short_circuit(t, isinstance(kind, ast.And), first, rest, nodes[0])


def short_circuit(
    t: Translator, is_and: bool, first: Value, rest: Path, node: ast.expr | None = None
) -> Value:
    """Return `first and rest()`, or else `first or rest()`."""
    if isinstance(first.type, Scalar) and first.type.kind == "b":
        decided = static(not is_and if first.type.weak else first.type.dtype.type(not is_and))
    else:
        first = decided = t.hold(first)
    paths: tuple[Path, Path] = (rest, lambda: decided) if is_and else (lambda: decided, rest)
    return branch(t, watched_truth(t, first), *paths, node)


@translates(ast.Compare)
def _compare(t: Translator, node: ast.Compare) -> Value:
    for right in node.comparators:
        t.compared.pop(right, None)

    def link(position: int, left: Callable[[], Value]) -> Value:
        right, relation = node.comparators[position], node.ops[position]
        steps: list[Callable[[], Value]] = [left, functools.partial(_comparand, t, right, relation)]
        values = t.in_order(steps, assigned_names([right]))
        is_last = position + 1 == len(node.ops)
        if not is_last:
            values[1] = t.hold(values[1], assigned_names(node.comparators))
        t.compared[right] = values
        outcome = _relate(t, relation, *values)
        if is_last:
            return outcome
        return short_circuit(t, True, outcome, lambda: link(position + 1, lambda: values[1]))

    return link(0, functools.partial(t.evaluate, node.left))


def _comparand(t: Translator, node: ast.expr, relation: ast.cmpop) -> Value:
    if isinstance(relation, ast.In | ast.NotIn) and isinstance(node, ast.List | ast.Set):
        return compound(Kind.TUPLE, spread(t, node.elts))
    return t.evaluate(node)


def _relate(t: Translator, relation: ast.cmpop, left: Value, right: Value) -> Value:
    if isinstance(relation, ast.In | ast.NotIn):
        found = _contains(t, right, t.hold(left))
        return found if isinstance(relation, ast.In) else negation(found)
    if isinstance(relation, ast.Is | ast.IsNot):
        has_none = left.constant is None or right.constant is None
        if not has_none and not (left.is_static and right.is_static):
            raise RefusalError("'is' can compare only constants, or with None", "use ==")
        return static((left.constant is right.constant) == isinstance(relation, ast.Is))
    return apply_operator(t, OPERATORS[type(relation)][0], left, right)


def _contains(t: Translator, sequence: Value, wanted: Value) -> Value:
    if isinstance(sequence.constant, str) and isinstance(wanted.constant, str):
        return static(wanted.constant in sequence.constant)
    if sequence.kind is Kind.ARRAY:
        return call(t, static(contains), [sequence, wanted], {})
    if sequence.kind is Kind.RANGE and wanted.number.is_integral:
        start, stop, step = t.hold(sequence).items
        count = length(t, compound(Kind.RANGE, [start, stop, step]))
        distance = t.hold(apply_operator(t, operator.sub, as_python_int(wanted), start))
        position = t.hold(apply_operator(t, operator.floordiv, distance, step))
        tests = [
            negation(apply_operator(t, operator.mod, distance, step)),
            apply_operator(t, operator.ge, position, static(0)),
            apply_operator(t, operator.lt, position, count),
        ]
        return every(tests)
    tests = [apply_operator(t, operator.eq, wanted, item) for item in unpack(t, sequence)]
    return negation(every([negation(test) for test in tests]))


def every(values: list[Value]) -> Value:
    """Return what `all` would."""
    tests = [truth(value) for value in values]
    codes = [test.code for test in tests if not test.is_static]
    if not codes or any(test.constant is False for test in tests):
        return static(all(test.constant for test in tests))
    return Value(BOOL, functools.reduce(lambda left, right: c.infix(left, "&&", right), codes))


@translates(ast.Match)
def _match(t: Translator, node: ast.Match) -> None:
    subject = t.hold(t.evaluate(node.subject), assigned_names(node.cases))

    def try_cases(cases: list[ast.match_case]) -> None:
        if not cases:
            return
        case, names = cases[0], dict[str, Value]()
        t.line = case.pattern.lineno
        matches = _pattern(t, case.pattern, subject, names)

        def guard() -> Value:
            t.assign(names)
            return condition(t, case.guard) if case.guard else static(True)

        test = truth(short_circuit(t, True, matches, guard)) if names or case.guard else matches
        branch(t, test, lambda: t.run(case.body), lambda: try_cases(cases[1:]))

    try_cases(node.cases)


def _pattern(t: Translator, pattern: ast.pattern, subject: Value, names: dict[str, Value]) -> Value:
    """Return whether a pattern matches, and add what it captures to `names`."""
    match pattern:
        case ast.MatchValue(value):
            return truth(apply_operator(t, operator.eq, subject, t.evaluate(value)))
        case ast.MatchSingleton(value) if value is None or subject.is_static:
            return static(subject.constant is value)
        case ast.MatchAs(inner, name):
            names.update({name: subject} if name else {})
            return _pattern(t, inner, subject, names) if inner else static(True)
        case ast.MatchOr(choices) if not assigned_names(choices):
            return negation(
                every([negation(_pattern(t, each, subject, names)) for each in choices])
            )
        case ast.MatchSequence(parts) if not any(isinstance(n, ast.MatchStar) for n in parts):
            if subject.kind is not Kind.TUPLE or len(parts) != len(subject.items):
                return static(False)
            pairs = zip(parts, subject.items, strict=True)
            return every([_pattern(t, part, item, names) for part, item in pairs])
    raise RefusalError(
        f"kernels cannot match the pattern `{ast.unparse(pattern)}`",
        "match numbers, names, tuples and alternatives, or use if",
    )
