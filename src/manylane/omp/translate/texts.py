"""Finds the texts of directives that are not written out, such as f-strings and named constants."""

import ast
import contextlib
import functools

from manylane.kernels.errors import KernelError, RefusalError
from manylane.kernels.translate.source import Source
from manylane.kernels.translate.types import Kind
from manylane.kernels.translate.values import Value
from manylane.omp.pragma import omp
from manylane.omp.translate.liveness import COMPUTED_TEXTS, call_of
from manylane.omp.translate.translator import HostTranslator


def text_of(value: Value) -> str | None:
    """Return the string that a value is, if it is a constant one."""
    text = value.constant
    if value.kind is Kind.TEXT and all(item.is_static for item in value.items):
        text = value.detail.format(*(item.constant for item in value.items))
    return text if isinstance(text, str) else None


def work_out_directives(t: HostTranslator) -> None:
    """Let the analysis of one construct see the clauses of the function's others."""
    for call in _candidates(t.source):
        COMPUTED_TEXTS.pop(call, None)
        with contextlib.suppress(KernelError, RefusalError), t.inside([], t.scope.copy()):
            if t.evaluate(call.func).constant is omp and (text := _guess(t, call.args[0])):
                COMPUTED_TEXTS[call] = text


def _guess(t: HostTranslator, node: ast.expr) -> str | None:
    """A field of an f-string that has no value yet is most likely a number."""
    try:
        return text_of(t.evaluate(node))
    except KernelError:
        if not isinstance(node, ast.JoinedStr):
            raise
        parts = (each.value if isinstance(each, ast.Constant) else 1 for each in node.values)
        return "".join(map(str, parts))


@functools.lru_cache(maxsize=256)
def _candidates(source: Source) -> list[ast.Call]:
    calls = filter(None, (call_of(node) for each in source.body for node in ast.walk(each)))
    named = (each for each in calls if ast.unparse(each.func).replace(".", "_").isidentifier())
    return [each for each in named if not isinstance(each.args[0], ast.Constant)]
