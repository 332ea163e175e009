"""Finds the code in a parallel region that a test of the thread's number gives to one thread."""

import ast
from collections.abc import Iterator, Sequence

from manylane.kernels.translate.source import assigned_names
from manylane.omp.translate.liveness import literal_directive, names_read


def from_one_thread(node: ast.With) -> set[str]:
    """Return what only one thread assigns, as under `if thread == 0`, and other code reads."""
    names = {each for each in ast.walk(node) if isinstance(each, ast.Name)}
    found: set[str] = set()
    for body in blocks_of_one_thread(node):
        others = names.difference(*map(ast.walk, body))
        found |= (assigned_names(body) - assigned_names(others)) & names_read(*others)
    return found


def blocks_of_one_thread(node: ast.With) -> list[list[ast.stmt]]:
    """For each thread that a test such as `if thread == 0` picks, return what it alone runs."""
    tests, blocks = _Tests(node), dict[str, list[ast.stmt]]()
    for each in _in_team(node.body):
        if isinstance(each, ast.If):
            for outcome, block in ((True, each.body), (False, each.orelse)):
                if thread := tests.picked(each.test, outcome):
                    blocks.setdefault(thread, []).extend(block)
    return list(blocks.values())


class _Tests:
    """Reads a region's conditions, through the variables that it assigns just once."""

    def __init__(self, node: ast.With) -> None:
        names = (each for each in ast.walk(node) if isinstance(each, ast.Name))
        self.stored = [each.id for each in names if isinstance(each.ctx, ast.Store)]
        bindings = (pair for each in _in_team(node.body) for pair in _bindings(each))
        self.values: dict[str, ast.expr] = {}
        for name, value in bindings:
            is_settled = names_read(value).intersection(self.stored) <= self.values.keys()
            if self.stored.count(name) == 1 and is_settled:
                self.values[name] = value

    def picked(self, test: ast.expr, outcome: bool) -> str | None:
        """Spell the number of the only thread for which a test can have an outcome."""
        match self._meaning(test):
            case ast.UnaryOp(ast.Not(), operand):
                return self.picked(operand, not outcome)
            case ast.Compare(left, [ast.Eq() | ast.NotEq() as symbol], [right]):
                for thread, number in ((left, right), (right, left)):
                    if self._calls(thread, "omp_get_thread_num") and self._is_uniform(number):
                        is_equal = outcome == isinstance(symbol, ast.Eq)
                        return ast.unparse(number) if is_equal else None
            case ast.Compare(left, [ast.Gt()], [ast.Constant(0)]):
                test = left
        return "0" if not outcome and self._calls(test, "omp_get_thread_num") else None

    def _meaning(self, node: ast.expr) -> ast.expr:
        return self.values.get(ast.unparse(node), node)

    def _calls(self, node: ast.expr, routine: str) -> bool:
        return ast.unparse(self._meaning(node)).split(".")[-1] == f"{routine}()"

    def _is_uniform(self, node: ast.expr) -> bool:
        """Tell whether a number is the same for all threads, throughout the region."""
        match node:
            case ast.BinOp(left, _, right):
                return self._is_uniform(left) and self._is_uniform(right)
            case ast.Name(name) if name in self.values:
                return self._is_uniform(self.values[name])
            case ast.Name(name):
                return name not in self.stored
        return isinstance(node, ast.Constant) or self._calls(node, "omp_get_num_threads")


def _in_team(nodes: Sequence[ast.AST]) -> Iterator[ast.AST]:
    """Walk some code, but for the regions in it that other teams run."""
    for node in nodes:
        if {"parallel", "target"}.isdisjoint(getattr(literal_directive(node), "leaves", ())):
            yield node
            yield from _in_team(list(ast.iter_child_nodes(node)))


def _bindings(node: ast.AST) -> list[tuple[str, ast.expr]]:
    match node:
        case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
            return list(zip(map(ast.unparse, targets), values, strict=False))
        case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
            return [(ast.unparse(target), value)]
    return []
