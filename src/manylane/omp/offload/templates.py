"""Builds Python syntax from templates, for the device versions of regions."""

import ast
import copy
from collections.abc import Collection
from typing import Any

from manylane.kernels.language import workitems


class _Filler(ast.NodeTransformer):
    def __init__(self, parts: dict[str, Any]) -> None:
        self.parts = parts

    def visit_Expr(self, node: ast.Expr) -> Any:
        part = self.parts.get(getattr(node.value, "id", ""))
        return (
            (part or ast.copy_location(ast.Pass(), node))
            if isinstance(part, list)
            else self.generic_visit(node)
        )

    def visit_Name(self, node: ast.Name) -> Any:
        if node.id not in self.parts:
            known = {"range": range, "len": len, "min": min, **vars(workitems)}
            return ast.copy_location(ast.Constant(known[node.id]), node)
        part = self.parts[node.id]
        if isinstance(part, str):
            return ast.Name(part, node.ctx)
        if not isinstance(part, ast.expr):
            return ast.Constant(part)
        if isinstance(part, ast.Subscript):
            part = copy.copy(part)
            part.ctx = node.ctx
        return part


def statements(template: str, at: ast.AST, **parts: Any) -> list[ast.stmt]:
    """Fill in a template. A part is a variable's name, syntax, a list of statements or a constant.

    Its other names are `range`, `len`, `min` and the functions of work-items, whatever the user's
    code means by them. New nodes blame the place of `at`.
    """
    tree = ast.parse(template)
    for node in ast.walk(tree):
        ast.copy_location(node, at)
    filled: ast.Module = _Filler(parts).visit(tree)
    return [ast.fix_missing_locations(node) for node in filled.body]


def expression(template: str, at: ast.AST, **parts: Any) -> ast.expr:
    """Fill in a template of an expression."""
    (statement,) = statements(f"({template},)", at, **parts)
    assert isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Tuple)
    return statement.value.elts[0]


def cell_name(name: str) -> str:
    """Name the array of one element in which a variable is kept for all work-items."""
    return f"{name}_cell_"


def start_name(name: str) -> str:
    """Name a cell's first value, which stays when a work-item changes the cell."""
    return f"{name}_start_"


class Replacing(ast.NodeTransformer):
    """Puts a constant wherever some code has an element."""

    def __init__(self, element: ast.expr, constant: float) -> None:
        self.text, self.constant = ast.unparse(element), constant

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        if ast.unparse(node) == self.text:
            return ast.copy_location(ast.Constant(self.constant), node)
        return self.generic_visit(node)


class InCells(ast.NodeTransformer):
    """Rewrites a copy of some code, so that certain variables are elements of their cells."""

    def __init__(self, cells: Collection[str]) -> None:
        self.cells = cells

    def visit_Name(self, node: ast.Name) -> Any:
        if node.id not in self.cells:
            return node
        element = ast.Subscript(ast.Name(cell_name(node.id), ast.Load()), ast.Constant(0), node.ctx)
        return ast.fix_missing_locations(ast.copy_location(element, node))
