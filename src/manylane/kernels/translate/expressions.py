"""Expressions other than calls, attributes and those that choose between paths."""

import ast
import functools
import operator

from manylane.kernels.errors import RefusalError
from manylane.kernels.translate import c
from manylane.kernels.translate.operations import OPERATORS, apply_operator, watched_truth
from manylane.kernels.translate.sequences import element, spread
from manylane.kernels.translate.translator import Translator, translates
from manylane.kernels.translate.types import (
    BOOL,
    Kind,
    as_scalar,
    describe,
)
from manylane.kernels.translate.values import NONE, Value, compound, static, truth


class _PercentTemplate(str):
    def format(self, *fields: object) -> str:  # type: ignore[override]
        return str(self) % fields


@translates(ast.Constant)
def _constant(_: Translator, node: ast.Constant) -> Value:
    return static(node.value)


@translates(ast.Name)
def _name(t: Translator, node: ast.Name) -> Value:
    return t.look_up(node.id)


@translates(ast.Tuple)
def _tuple(t: Translator, node: ast.Tuple) -> Value:
    return compound(Kind.TUPLE, spread(t, node.elts))


@translates(ast.BinOp)
def _binary(t: Translator, node: ast.BinOp) -> Value:
    operands = t.evaluate_all([node.left, node.right])
    if isinstance(node.op, ast.Mod) and isinstance(operands[0].constant, str):
        fields = operands[1].items if operands[1].kind is Kind.TUPLE else operands[1:]
        return compound(Kind.TEXT, fields, _PercentTemplate(operands[0].constant))
    return apply_operator(t, OPERATORS[type(node.op)][0], *operands)


@translates(ast.UnaryOp)
def _unary(t: Translator, node: ast.UnaryOp) -> Value:
    operand = t.evaluate(node.operand)
    if isinstance(node.op, ast.Not):
        return negation(watched_truth(t, operand))
    return apply_operator(t, OPERATORS[type(node.op)][0], operand)


def negation(value: Value) -> Value:
    """Return what `not` would."""
    test = truth(value)
    return static(not test.constant) if test.is_static else Value(BOOL, c.prefix("!", test.code))


@translates(ast.Slice)
def _slice(t: Translator, node: ast.Slice) -> Value:
    parts = [node.lower, node.upper, node.step]
    values = iter(t.evaluate_all([part for part in parts if part]))
    return compound(Kind.SLICE, [next(values) if part else NONE for part in parts])


@translates(ast.Subscript)
def _subscript(t: Translator, node: ast.Subscript) -> Value:
    base, index = t.evaluate_all([node.value, node.slice])
    if not base.is_static or as_scalar(base.type):
        return element(t, base, index)
    if not index.is_static:
        raise RefusalError(
            f"a {describe(base.type)} needs a constant index", "use an array or a tuple"
        )
    read = functools.partial(operator.getitem, base.constant, index.constant)
    try:
        return t.unit.capture((id(base.constant), index.type), read, "item")
    except (LookupError, TypeError) as error:
        raise RefusalError(f"the subscript fails with {error!r}", "check the index") from None


@translates(ast.JoinedStr)
def _formatted(t: Translator, node: ast.JoinedStr) -> Value:
    fields: list[ast.expr] = []

    def template(part: ast.expr | None) -> str:
        match part:
            case ast.JoinedStr(parts):
                return "".join(map(template, parts))
            case ast.FormattedValue(value, conversion, specification):
                fields.append(value)
                flag = f"!{chr(conversion)}" if conversion > 0 else ""
                return f"{{{flag}:{template(specification)}}}"
            case ast.Constant(str(text)):
                return text.replace("{", "{{").replace("}", "}}")
        return ""

    text = template(node)
    return compound(Kind.TEXT, t.evaluate_all(fields), text)
