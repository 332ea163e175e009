"""Rewrites a target region as the body of a kernel.

A team is a work-group and a thread a work-item. All of a team's items run its sequential code
alike, except that one does the stores. Where that cannot be right, each team has one thread, and
is a work-item itself.
"""

import ast
import copy
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from manylane.kernels.translate.source import assigned_names
from manylane.omp.directives import variable_of
from manylane.omp.offload.arrays import Arrays, HostOnlyError, Scratch
from manylane.omp.offload.device import combined, keep_extreme
from manylane.omp.offload.queries import FINAL, LEVEL, THREADS, control, set_control
from manylane.omp.offload.templates import (
    InCells,
    Replacing,
    cell_name,
    expression,
    start_name,
    statements,
)
from manylane.omp.pragma import omp
from manylane.omp.translate.facts import Construct
from manylane.omp.translate.liveness import STANDALONE
from manylane.omp.translate.reductions import OPERATORS

Node = TypeVar("Node", bound=ast.AST)
Block = list[ast.stmt]

STARTS = {"+": 0, "-": 0, "^": 0, "*": 1}
"""The operators whose partial results cannot start from the original value."""

_ONCE = "AT = global_id(AXIS)\nBODY"
_STRIDING = "for AT in range(global_id(AXIS), COUNT, global_size(AXIS)): BODY"
_IN_TEAM = """
SET(LEVEL, GET(LEVEL) + 1)
if GET(LEVEL) == 1: SET(THREADS, N)
BODY
SET(LEVEL, GET(LEVEL) - 1)"""
_IN_TASK = "SAVED = GET(FINAL)\nif X: SET(FINAL, GET(LEVEL))\nBODY\nSET(FINAL, SAVED)"
_CONTROLS = {"GET": control, "SET": set_control, "LEVEL": LEVEL, "THREADS": THREADS, "FINAL": FINAL}
_FOR_THREADS = {"parallel", "for", "simd", "distribute", "single", "master", "barrier", "flush"}


class OneThreadError(Exception):
    """Why a region's teams can have only one thread."""


@dataclass(frozen=True)
class Region:
    """What is known of a whole region."""

    constructs: dict[ast.AST, Construct]
    arrays: Arrays
    is_pure: Callable[[ast.Call], bool]
    asks_for_numbers: bool


def _as_partial_result(update: ast.stmt, kind: str) -> ast.stmt:
    """Update the operator's identity instead of an element, and combine the two as the host does.

    Before:  a[k] = min(x, a[k])
    After:   keep_extreme(a, k, min(x, inf), least)
    """
    assert isinstance(update, ast.Assign) and isinstance(update.targets[0], ast.Subscript)
    element, (combine, identity) = update.targets[0], OPERATORS[kind]
    parts = {"A": element.value, "K": element.slice, "KEEP": keep_extreme, "COMBINE": combine}
    part = Replacing(element, identity).visit(update.value)
    return statements("KEEP(A, K, PART, COMBINE)", update, PART=part, **parts)[0]


@dataclass(frozen=True)
class Rewriter:
    """`level` tells who runs the code: the whole "team" alike, each "thread", or one "alone".

    With `is_grid` each of the outermost loops has a dimension of the launch. There is a work-item
    for each iteration, except that with a reduction each takes several.
    """

    region: Region
    cells: frozenset[str]
    has_threads: bool
    level: str
    is_grid: bool = False
    active: str = ""
    """The variable that says how many threads take part, if not all of the group's items do."""
    counter: Iterator[int] = field(default_factory=itertools.count)

    def copied(self, node: Node) -> Node:
        result: Node = InCells(self.cells).visit(copy.deepcopy(node))
        return result

    def block(self, body: Block) -> Block:
        return [new for statement in body for new in self._statement(statement)]

    def _statement(self, statement: ast.stmt) -> Block:
        key = statement.value if isinstance(statement, ast.Expr) else statement
        found = self.region.constructs.get(key)
        if found and found.directive.name != "atomic":
            return self.construct(found)
        if scratch := self.region.arrays.allocated.get(statement):
            return self._allocate(scratch, statement)
        if isinstance(statement, ast.If | ast.For | ast.While):
            twin = copy.copy(statement)
            twin.body, twin.orelse = [ast.Pass()], []
            twin = self._alike(self.copied(twin))
            twin.body = self.block(statement.body) or statements("pass", statement)
            twin.orelse = self.block(statement.orelse)
            return [twin]
        if isinstance(statement, ast.Match):
            return [self._match(statement)]
        new = self.copied(statement)
        if kind := self.region.arrays.extremes.get(statement):
            new = _as_partial_result(new, kind)
        elif statement in self.region.arrays.updates:
            (new,) = statements("with OMP('atomic'): BODY", new, OMP=omp, BODY=[new])
        stores = (n for n in ast.walk(new) if isinstance(n, ast.Subscript | ast.Attribute))
        has_effect = isinstance(new, ast.Expr) or any(isinstance(n.ctx, ast.Store) for n in stores)
        if self.level != "team" or not has_effect:
            return [self._alike(new)]
        if assigned_names([new]):
            raise OneThreadError(f"line {new.lineno} assigns both a variable and an element")
        return self._by_one([new], new)

    def _match(self, statement: ast.Match) -> ast.Match:
        twin = copy.copy(statement)
        twin.cases = [ast.match_case(n.pattern, n.guard, [ast.Pass()]) for n in statement.cases]
        twin = self._alike(self.copied(twin))
        for new, old in zip(twin.cases, statement.cases, strict=True):
            new.body = self.block(old.body) or statements("pass", statement)
        return twin

    def _allocate(self, scratch: Scratch, at: ast.AST) -> Block:
        parts: dict[str, Any] = {"X": scratch.name, "SHAPE": scratch.shape, "TYPE": scratch.dtype}
        space = "local" if self.level == "team" else "private"
        fill = statements(
            "X[...] = FILL" * (scratch.fill is not None), at, FILL=scratch.fill, **parts
        )
        return [*statements(f"X = {space}_array(SHAPE, TYPE)", at, **parts), *self.block(fill)]

    def _by_one(self, body: Block, at: ast.AST) -> Block:
        return statements("barrier()\nif local_id() == 0: BODY\nbarrier()", at, BODY=body)

    def _alike(self, node: Node) -> Node:
        """Check code that each of a team's items runs in place of its one thread."""
        for each in ast.walk(node) if self.level == "team" else ():
            if isinstance(each, ast.Call) and not self.region.is_pure(each):
                raise OneThreadError(f"line {each.lineno} calls a function outside 'parallel'")
        return node

    def construct(self, found: Construct, is_outermost: bool = False) -> Block:
        """Rewrite a directive. The reductions of the outermost are left to the caller."""
        directive, sharing, node = found.directive, found.sharing, found.node
        leaves = set(directive.leaves) - {"target", "teams"}
        if self._is_nested_team(found):
            return replace(self, has_threads=False, level="alone").construct(found)
        self._check(found, leaves, is_outermost)
        if directive.name in STANDALONE:
            waits = directive.name == "barrier" and self.level == "thread"
            return [*statements("barrier()" * waits, node), *self.block(node.body)]
        own = sharing.private | sharing.firstprivate | sharing.lastprivate | sharing.reduction
        is_shared = self.has_threads and bool(leaves & {"parallel", "for"})
        level = "thread" if is_shared else self.level
        inner = replace(self, cells=self.cells - own, level=level, is_grid=False)
        before, after = ([], []) if is_outermost else self._variables(found, is_shared)
        for name in sorted(sharing.firstprivate & self.cells):
            first = start_name(name) if is_outermost else self.copied(expression("X", node, X=name))
            before += statements("X = FIRST", node, X=name, FIRST=first)
        if is_shared and not is_outermost and sharing.firstprivate & sharing.lastprivate:
            before += statements("barrier()", node)
        for name in sorted(n for n, clauses in sharing.arrays.items() if "private" in clauses):
            before += inner._allocate(self.region.arrays.private[name], node)
        if not is_outermost and (counting := self._count_threads(found)):
            inner = replace(inner, active=self._temporary("threads"))
            before += statements("N = COUNT", node, N=inner.active, COUNT=counting)
        if found.loops:
            body = self._loop(found, inner, leaves)
        elif leaves & {"single", "master"} and self.has_threads:
            block = replace(inner, level="alone").block(node.body)
            body = statements("if local_id() == 0: BODY", node, BODY=block)
        else:
            body = inner._with_controls(found, inner.block(node.body))
            for name in sorted(sharing.lastprivate & self.cells):
                body += statements("CELL[0] = X", node, CELL=cell_name(name), X=name)
        if inner.active != self.active:
            body = statements("if local_id() < N: BODY", node, N=inner.active, BODY=body)
        waits = is_shared or (self.has_threads and "single" in leaves)
        if waits and not is_outermost and not directive.find("nowait"):
            after += statements("barrier()", node)
        if is_shared and self.level == "team" and not is_outermost:
            before += statements("barrier()", node)
        return [*before, *body, *after]

    def _with_controls(self, found: Construct, body: Block) -> Block:
        """Let the `omp_*` routines know that some code is in a team of threads or a final task."""
        if not self.region.asks_for_numbers:
            return body
        parts: dict[str, Any] = {"BODY": body, **_CONTROLS}
        if "parallel" in found.directive.leaves:
            count = self.active or expression("local_size()", found.node)
            return statements(_IN_TEAM, found.node, N=count if self.has_threads else 1, **parts)
        if clause := found.directive.find("final"):
            parts |= {"SAVED": self._temporary("final"), "X": self.copied(clause.items[0])}
            return statements(_IN_TASK, found.node, **parts)
        return body

    def _is_nested_team(self, found: Construct) -> bool:
        """Tell whether this is a team within a team, which its one thread can simply run."""
        inner = filter(None, map(self.region.constructs.get, ast.walk(found.node)))
        is_plain = all({*each.directive.leaves} <= {*_FOR_THREADS, "atomic"} for each in inner)
        is_nested = "parallel" in found.directive.leaves and self.level != "team"
        return self.has_threads and is_nested and is_plain

    def _count_threads(self, found: Construct) -> ast.expr | None:
        """Return how many threads the clauses of a `parallel` inside the region leave it."""
        clauses, count = found.directive.each("num_threads", "if"), None
        inner = [node for statement in found.node.body for node in ast.walk(statement)]
        for clause in sorted(clauses, key=lambda n: n.name == "if") if self.has_threads else ():
            nested = (self.region.constructs.get(each) for each in inner)
            if any(n and n.directive.name not in ("atomic", "simd") for n in nested):
                raise OneThreadError(f"of the clause {clause.name} at line {clause.at.line}")
            count = expression(
                "N if X else 1" if clause.name == "if" else "min(N, X)",
                found.node,
                N=count or expression("local_size()", found.node),
                X=self._alike(self.copied(clause.items[0])),
            )
        return count

    def _check(self, found: Construct, leaves: set[str], is_outermost: bool) -> None:
        directive, sharing = found.directive, found.sharing
        if unknown := {each.kind for each in directive.each("reduction")} - OPERATORS.keys():
            raise HostOnlyError(f"the reduction '{min(unknown)}' is user-defined")
        if leaves & {"threadprivate", "cancel", "cancellation point"}:
            raise HostOnlyError(f"it holds '{directive.name}'")
        counters = assigned_names(loop.target for loop in found.loops)
        if "distribute" in leaves and (linear := set(directive.names("linear")) - counters):
            raise HostOnlyError(f"its teams share a loop in which '{min(linear)}' is linear")
        if not self.has_threads:
            return
        changed = sharing.shared & self._unreduced(found.node.body)
        handed = (changed if "parallel" in leaves else set()) | sharing.lastprivate
        is_nested = "parallel" in leaves and self.level != "team"
        clauses = directive.each("copyprivate", "ordered", "linear")
        is_outside = self.level == "team" and "parallel" not in leaves
        lacks_team = ("for" in leaves and self.level == "alone") or (
            is_outside and leaves & {"for", "single", "master"}
        )
        if leaves - _FOR_THREADS or is_nested or lacks_team:
            raise OneThreadError(f"of '{directive.name}' at line {directive.at.line}")
        if clauses:
            raise OneThreadError(f"of the clause {clauses[0].name} at line {clauses[0].at.line}")
        if leaves & {"parallel", "for"} and handed - self.cells and not is_outermost:
            raise OneThreadError(f"its threads share the variable '{min(handed - self.cells)}'")

    def _unreduced(self, body: Block) -> set[str]:
        """Return what code assigns, other than in a `for` whose reduction all threads get."""
        names: set[str] = set()
        for statement in body:
            found = self.region.constructs.get(statement)
            if isinstance(statement, ast.If | ast.For | ast.While | ast.With):
                blocks = [*statement.body, *getattr(statement, "orelse", ())]
                heads = (n for n in ast.iter_child_nodes(statement) if n not in blocks)
                own = assigned_names(heads) | self._unreduced(blocks)
                is_reducing = found and found.directive.leaves[0] == "for"
                names |= own - found.sharing.reduction if found and is_reducing else own
            else:
                names |= assigned_names([statement])
        return names

    def _variables(self, found: Construct, is_shared: bool) -> tuple[Block, Block]:
        """Return the code that sets variables aside, and the code that brings them back."""
        before: Block = []
        after: Block = []
        sharing, node = found.sharing, found.node
        listed = set(found.directive.names("private")) | sharing.firstprivate
        if not {"task", "taskloop"}.isdisjoint(found.directive.leaves):
            listed |= sharing.private
        for name in sorted((listed & sharing.bound) - sharing.lastprivate - self.cells):
            parts: dict[str, Any] = {"X": name, "SAVED": self._temporary(name)}
            before += statements("SAVED = X", node, **parts)
            after += statements("X = SAVED", node, **parts)
        for name, kind in found.operators.items():
            original = self.copied(expression("X", node, X=name))
            parts = {"X": name, "SAVED": self._temporary(name), "OUTER": original}
            parts |= {"START": STARTS.get(kind), "COMBINE": OPERATORS[kind][0], "ALL": combined}
            before += statements("SAVED = OUTER", node, **parts)
            before += statements("X = START" if kind in STARTS else "X = SAVED", node, **parts)
            after += statements("X = ALL(X, COMBINE)" * is_shared, node, **parts)
            result = statements("OUTER = COMBINE(SAVED, X)", node, **parts)
            if name not in self.cells:
                result = statements("X = COMBINE(SAVED, X)", node, **parts)
            is_alike = name in self.cells and (is_shared or self.level == "team")
            after += self._by_one(result, node) if is_alike else result
        return before, after

    def _temporary(self, wish: str) -> str:
        return f"{wish}_{next(self.counter)}_"

    def _loop(self, found: Construct, inner: "Rewriter", leaves: set[str]) -> Block:
        node, loops = found.node, found.loops
        number, total = self._temporary("iteration"), self._temporary("total")
        head, body = statements("TOTAL = 1" * (not self.is_grid), node, TOTAL=total), Block()
        for start, advance in self._linear(found, number):
            head += start
            body += advance
        axes: list[dict[str, Any]] = []
        for axis, loop in enumerate(reversed(loops)):
            names = {"S": "sequence", "COUNT": "count", "DIVISOR": "divisor", "AT": "position"}
            parts: dict[str, Any] = {key: self._temporary(wish) for key, wish in names.items()}
            axes.append(parts := parts | {"TOTAL": total, "K": number, "AXIS": axis})
            sequence = self._alike(self.copied(loop.iter))
            head += statements("S = ITER\nCOUNT = len(S)", loop, ITER=sequence, **parts)
            if not self.is_grid:
                head += statements("DIVISOR = TOTAL\nTOTAL *= COUNT", loop, **parts)
                wraps = loop is not loops[0]
                body += statements("AT = K // DIVISOR" + " % COUNT" * wraps, loop, **parts)
            body += statements("T = S[AT]", loop, T=inner.copied(loop.target), **parts)
        is_alone = inner.level == "thread" and "for" in leaves
        block = replace(inner, level="alone" if is_alone else inner.level).block(loops[-1].body)
        body += statements("for ONCE in (0,): BODY", node, ONCE=self._temporary("once"), BODY=block)
        for name in sorted(found.sharing.lastprivate & self.cells):
            last = statements("CELL[0] = X", node, CELL=cell_name(name), X=name)
            for parts in axes:
                last = statements("if AT == COUNT - 1: BODY", node, BODY=last, **parts)
            body += last
        if not self.is_grid:
            return [
                *head,
                *inner._with_controls(found, inner._dealt(found, leaves, number, total, body)),
            ]
        for parts in axes:
            body = statements(_STRIDING if found.operators else _ONCE, node, BODY=body, **parts)
        return [*head, *body]

    def _linear(self, found: Construct, number: str) -> Iterator[tuple[Block, Block]]:
        """For each linear variable, yield code for before the loop and for an iteration's start."""
        node, counters = found.node, assigned_names(loop.target for loop in found.loops)
        for clause in found.directive.each("linear"):
            for item in (each for each in clause.items if variable_of(each) not in counters):
                parts: dict[str, Any] = {"X": variable_of(item), "K": number, "TYPE": type}
                parts |= {"START": self._temporary("first"), "STEP": self._temporary("step")}
                step = self._alike(self.copied(clause.step)) if clause.step else 1
                yield (
                    statements("START, STEP = A, B", node, A=self.copied(item), B=step, **parts),
                    statements("X = TYPE(START)(START + K * STEP)", node, **parts),
                )

    def _dealt(
        self, found: Construct, leaves: set[str], number: str, total: str, body: Block
    ) -> Block:
        """Put the loops around an iteration that deal the iterations out to teams and threads."""
        teams = (
            ("group_id()", "num_groups()") if self.has_threads else ("global_id()", "global_size()")
        )
        dealers = [(*teams, "dist_schedule")] * ("distribute" in leaves)
        if "for" in leaves and self.has_threads:
            dealers.append(("local_id()", "THREADS", "schedule"))
        chunks = [
            next(
                (n.items[0] for n in found.directive.each(name) if n.items and n.kind == "static"),
                None,
            )
            for _, _, name in dealers
        ]
        is_outermost = (
            found.directive.leaves[0] == "target" and "teams" not in found.directive.leaves
        )
        if dealers and not any(chunks) and (len(dealers) == 2 or is_outermost) and not self.active:
            dealers, chunks = [("global_id()", "global_size()", "")], [None]
        elif dealers and is_outermost:  # The threads of its one team may fill several groups.
            dealers = [("global_id()", "global_size()", "schedule")]
        parts: dict[str, Any] = {"K": number, "TOTAL": total}
        parts["THREADS"] = self.active or expression("local_size()", found.node)
        lines, first, end = [], "0", "TOTAL"
        for depth, ((rank, count, _), chunk) in enumerate(zip(dealers, chunks, strict=True)):
            size = "1" if depth == len(dealers) - 1 else "THREADS"
            if chunk:
                parts[size := f"SIZE{depth}"] = self.copied(chunk)
            parts[start := f"START{depth}"] = self._temporary("start")
            lines.append(
                f"for {start} in range({first} + {rank} * {size}, {end}, {count} * {size}):"
            )
            first, end = start, f"min({start} + {size}, {end})"
        if dealers and not chunks[-1]:
            lines.append(f"K = {first}; BODY")
        else:
            lines.append(f"for K in range({first}, {end}): BODY")
        text = "\n".join(" " * depth + line for depth, line in enumerate(lines))
        return statements(text, found.node, BODY=body, **parts)
