"""Spares innermost loops the test for indices that count from the end."""

import ast
import copy
import functools

from manylane.kernels.translate.translator import Translator, UnboundError
from manylane.kernels.translate.types import (
    as_scalar,
)

_COMPOUND = (ast.For, ast.While, ast.With, ast.Lambda, ast.FunctionDef)


def versions_by_sign(t: Translator, loop: ast.stmt) -> list[ast.stmt]:
    """Give an innermost loop, whose start may be negative, a version for when it is not.

    Its counter can then index arrays without a test for counting from the end.
    """
    match loop:
        case ast.For(iter=ast.Call(ast.Name("range"), [ast.Name() | ast.Subscript() as start, _])):
            inner = (node for each in loop.body for node in ast.walk(each))
            if not t.scope.reachable or any(isinstance(n, _COMPOUND) for n in inner):
                return [loop]
        case _:
            return [loop]
    try:
        with t.inside([], t.scope.copy()):
            number = as_scalar(t.evaluate(start).type)
    except UnboundError:
        return [loop]
    return _split_by_sign(loop) if number and number.low < 0 <= number.high else [loop]


@functools.lru_cache(maxsize=1024)
def _split_by_sign(loop: ast.For) -> list[ast.stmt]:
    name, twin = f"start_{loop.lineno}_", copy.deepcopy(loop)
    assignment, choice = ast.parse(f"{name} = 0\nif {name} >= 0: pass").body
    assert isinstance(assignment, ast.Assign)
    assert isinstance(choice, ast.If) and isinstance(twin.iter, ast.Call)
    for node in (*ast.walk(assignment), *ast.walk(choice)):
        ast.copy_location(node, loop.iter)
    assignment.value = twin.iter.args[0]
    twin.iter.args[0] = ast.copy_location(ast.Name(name, ast.Load()), assignment.value)
    choice.body, choice.orelse = [twin], [copy.deepcopy(twin)]
    return [assignment, choice]
