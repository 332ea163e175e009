"""Builds Python syntax from templates, for the device versions of regions."""

import ast
import copy
from collections.abc import Collection
from typing import Any

from manylane.kernels.language import workitems
from manylane.kernels.translate.source import assigned_names
from manylane.omp.offload.arrays import HostOnlyError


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

    def visit_NamedExpr(self, node: ast.NamedExpr) -> Any:
        self._refuse(node.target.id, node)
        return self.generic_visit(node)

    def visit_MatchAs(self, node: ast.MatchAs) -> Any:
        self._refuse(node.name, node)
        return self.generic_visit(node)

    def _refuse(self, name: str | None, node: ast.expr | ast.pattern) -> None:
        if name in self.cells:
            raise HostOnlyError(f"line {node.lineno} assigns the shared '{name}' without `=`")

    def visit_Lambda(self, node: ast.Lambda) -> Any:
        node.body = self._inside(node.args, []).visit(node.body)
        node.args = self.visit(node.args)
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> Any:
        node.body = [*map(self._inside(node.args, node.body).visit, node.body)]
        node.args = self.visit(node.args)
        return node

    def _inside(self, parameters: ast.arguments, body: list[ast.stmt]) -> "InCells":
        names = {each.arg for each in ast.iter_child_nodes(parameters) if isinstance(each, ast.arg)}
        return InCells({*self.cells} - names - assigned_names(body))

    def visit_GeneratorExp(self, node: ast.GeneratorExp | ast.ListComp) -> Any:
        """Only the first sequence is outside the scope of a generator's own variables."""
        first, own = node.generators[0], assigned_names(each.target for each in node.generators)
        sequence, first.iter = self.visit(first.iter), ast.Constant(None)
        InCells({*self.cells} - own).generic_visit(node)
        first.iter = sequence
        return node

    def visit_ListComp(self, node: ast.ListComp) -> Any:
        return self.visit_GeneratorExp(node)
