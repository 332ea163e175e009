"""Finds a simd loop's dependences between the arms of an `if`, which LLVM may merge or swap.

Before optimisation is the only time to tell: merged arms look like any other code.
"""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from manylane.kernels.translate.source import assigned_names
from manylane.omp.directives import variable_of
from manylane.omp.translate.aliases import Aliases
from manylane.omp.translate.inlining import Inlined, inlined
from manylane.omp.translate.liveness import literal_directive, names_read
from manylane.omp.translate.translator import HostTranslator

Arm = tuple[tuple[ast.AST, int], ...]
"""The branches that lead to some code, each with the number of the way taken."""


@dataclass(frozen=True)
class _Use:
    """A subscript or a name, and where it is. What a test reads comes before its arms."""

    node: ast.expr
    arm: Arm
    is_tested: bool

    @property
    def is_store(self) -> bool:
        return isinstance(getattr(self.node, "ctx", None), ast.Store)


def array_between_arms(t: HostTranslator, loop: ast.For) -> str | None:
    """Return an array of which one arm may store an element that another iteration uses elsewhere.

    Code before the arms counts too, as a load may sink from there into one of them.
    """
    body = inlined(t, loop.body)
    uses, own, aliases = list(_in_block(body, ())), assigned_names(body), Aliases(t, loop, body)
    subscripts = (each for each in uses if isinstance(each.node, ast.Subscript))
    elements = [replace(each, node=aliases.spelt_out(each.node)) for each in subscripts]
    names = {variable_of(each.node) for each in elements}
    arms = {each.arm for each in uses}
    for store in (each for each in elements if each.is_store):
        name = variable_of(store.node)
        is_own = aliases.sources(name) <= own
        if is_own or all(_holds(n, store.arm) or _holds(store.arm, n) for n in arms):
            continue
        same = {each for each in names if aliases.may_share(name, each)}
        for other in (each for each in elements if variable_of(each.node) in same):
            if _holds(store.arm, other.arm) or (other.is_tested and _holds(other.arm, store.arm)):
                continue
            apart = (n for n in uses if _holds(n.arm, store.arm) != _holds(n.arm, other.arm))
            changed = assigned_names(each.node for each in apart)
            if _may_meet(_axes(store.node), _axes(other.node), loop, changed):
                return name.partition(".")[0]
    return None


def _holds(outer: Arm, inner: Arm) -> bool:
    return inner[: len(outer)] == outer


def _in_block(statements: Sequence[ast.stmt], arm: Arm) -> Iterator[_Use]:
    for statement in statements:
        yield from _uses(statement, arm)
        if _may_leave(statement) and not isinstance(statement, ast.Return):
            arm = (*arm, (statement, -1))


def _may_leave(node: ast.AST, is_in_loop: bool = False) -> bool:
    """Tell whether a statement may skip those after it."""
    if isinstance(node, Inlined | ast.FunctionDef):
        return False
    if isinstance(node, ast.Return) or (isinstance(node, ast.Continue) and not is_in_loop):
        return True
    is_in_loop |= isinstance(node, ast.For | ast.While)
    return any(_may_leave(child, is_in_loop) for child in ast.iter_child_nodes(node))


def _uses(node: ast.AST, arm: Arm, is_tested: bool = False) -> Iterator[_Use]:
    match node:
        case ast.If(test, body, orelse):
            yield from _uses(test, arm, is_tested=True)
            for way, block in enumerate((body, orelse)):
                yield from _in_block(block, (*arm, (node, way)))
        case ast.Match(subject, cases):
            yield from _uses(subject, arm, is_tested=True)
            for way, case in enumerate(cases):
                yield from _in_block(case.body, (*arm, (node, way)))
        case ast.For(target, head, body, orelse):
            yield from _in_block([ast.Assign([target], head), *body, *orelse], arm)
        case ast.While(head, body, orelse):
            yield from _in_block([ast.Expr(head), *body, *orelse], arm)
        case Inlined(body=body):
            for use in _in_block(body, arm):
                yield replace(use, is_tested=True) if is_tested else use
        case ast.Subscript() | ast.Name():
            yield _Use(node, arm, is_tested)
            for index in _axes(node):
                yield from _uses(index, arm, is_tested)
        case ast.Attribute(ast.Subscript(array, index), _, context):
            yield from _uses(ast.Subscript(array, index, context), arm, is_tested)
        case _ if getattr(literal_directive(node), "name", "") != "atomic":
            for child in ast.iter_child_nodes(node):
                yield from _uses(child, arm, is_tested)


def _axes(node: ast.expr) -> list[ast.expr]:
    match node:
        case ast.Subscript(array, ast.Tuple(indices)):
            return [*_axes(array), *indices]
        case ast.Subscript(array, index):
            return [*_axes(array), index]
    return []


def _may_meet(
    first: list[ast.expr], second: list[ast.expr], loop: ast.For, changed: set[str]
) -> bool:
    """Tell whether two indices that differ, if only by `changed` names, may meet across lanes."""
    is_same = True
    for one, other in zip(first, second, strict=False):
        (base, offset), (other_base, other_offset) = _split(one), _split(other)
        distance = offset - other_offset
        if ast.dump(base) != ast.dump(other_base) or names_read(base) & changed:
            if isinstance(one, ast.Slice) or isinstance(other, ast.Slice):
                return True  # The indices that follow count from different starts.
            is_same = False
        elif distance:
            if isinstance(base, ast.Constant) or distance % _factor(base):
                return False
            is_same = False
        elif ast.unparse(base) == ast.unparse(loop.target):
            return False
    return not is_same


def _split(index: ast.expr) -> tuple[ast.expr, int]:
    """Return an index without its constant term, and that term."""
    match index:
        case ast.Constant(int(number)):
            return ast.Constant(0), number
        case ast.BinOp(base, ast.Add() | ast.Sub() as sign, ast.Constant(int(number))):
            return base, number if isinstance(sign, ast.Add) else -number
    return index, 0


def _factor(index: ast.expr) -> int:
    match index:
        case ast.BinOp(ast.Constant(int(factor)), ast.Mult()) | ast.BinOp(
            _, ast.Mult(), ast.Constant(int(factor))
        ):
            return factor or 1
    return 1
