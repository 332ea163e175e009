"""Shows a loop's text as LLVM will have it, with its calls inlined."""

import ast
import copy
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from types import FunctionType
from typing import Any

from manylane.kernels.errors import KernelError
from manylane.kernels.translate.calls import is_library
from manylane.kernels.translate.source import assigned_names
from manylane.kernels.translate.types import Kind
from manylane.kernels.translate.unit import Definition
from manylane.omp.translate.translator import HostTranslator

_MOST_CALLS = 256


class Inlined(ast.expr):
    """A call, as the statements that it runs."""

    _fields = ("body",)
    body: list[ast.stmt]


def inlined(t: HostTranslator, body: Sequence[ast.stmt]) -> list[ast.stmt]:
    """Return a copy of some code with the text of the functions that it calls."""
    return [_Inliner(t).visit(copy.deepcopy(statement)) for statement in body]


@dataclass
class _Inliner(ast.NodeTransformer):
    t: HostTranslator
    callers: tuple[Definition, ...] = ()
    numbers: Iterator[int] = field(default_factory=itertools.count)

    def visit_Call(self, node: ast.Call) -> Any:
        self.generic_visit(node)
        callee = self._callee(node.func)
        if not callee or callee in self.callers or (number := next(self.numbers)) > _MOST_CALLS:
            return node
        source, inner = callee.source, replace(self, callers=(*self.callers, callee))
        meanings: dict[str, ast.expr] = {n: ast.Name(f"{n}.{number}") for n in source.local_names}
        arguments = dict(zip(source.signature.parameters, node.args, strict=False))
        arguments |= {each.arg: each.value for each in node.keywords if each.arg}
        result = ast.copy_location(Inlined(), node)
        result.body = []
        for name, value in arguments.items():
            has_calls = any(isinstance(each, ast.Call | Inlined) for each in ast.walk(value))
            if has_calls or name in assigned_names(source.body):
                target = ast.Name(f"{name}.{number}", ast.Store())
                result.body.append(ast.copy_location(ast.Assign([target], value), node))
            else:
                meanings[name] = value
        own = inner if callee.parent else replace(inner, t=HostTranslator(self.t.unit, callee))
        for statement in source.body:
            renamed = _Renamer(meanings).visit(own.visit(copy.deepcopy(statement)))
            result.body.append(inner.visit(renamed))  # An argument may be a function.
        return result

    def _callee(self, node: ast.expr) -> Definition | None:
        t = self.t
        try:
            with t.inside([], t.scope.copy()):
                value = t.evaluate(node) if _is_path(node) else None
            if value and value.kind is Kind.FUNCTION:
                definition: Definition = value.detail[0]
                return definition
            function = value.constant if value else None
            if isinstance(function, FunctionType) and not is_library(function):
                return None if function in t.builtins else Definition.of(function)
        except KernelError:
            pass
        return None


def _is_path(node: ast.expr) -> bool:
    return _is_path(node.value) if isinstance(node, ast.Attribute) else isinstance(node, ast.Name)


@dataclass
class _Renamer(ast.NodeTransformer):
    meanings: dict[str, ast.expr]

    def visit_Name(self, node: ast.Name) -> Any:
        meaning = self.meanings.get(node.id, node)
        if isinstance(meaning, ast.Name):
            return ast.copy_location(ast.Name(meaning.id, node.ctx), node)
        return copy.deepcopy(meaning)
