"""Makes a target region's device version: a kernel, and the way to size its launches."""

import ast
import functools
import inspect
import math
import operator
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from types import FunctionType
from typing import Any

import numpy as np

from manylane.kernels.decorator import Kernel
from manylane.kernels.errors import KernelError
from manylane.kernels.host.devices import OpenCLDevice
from manylane.kernels.host.variants import Settings
from manylane.kernels.translate.source import Source
from manylane.kernels.translate.translator import BUILTINS
from manylane.kernels.translate.types import Kind
from manylane.kernels.translate.values import Value
from manylane.omp.directives import Directive
from manylane.omp.offload.arrays import plan_arrays
from manylane.omp.offload.bundles import Outline, is_bundle, reassemble
from manylane.omp.offload.device import LARGEST_TEAM, combined
from manylane.omp.offload.queries import LEVEL, set_control
from manylane.omp.offload.rewrite import Block, OneThreadError, Region, Rewriter
from manylane.omp.offload.templates import cell_name, statements
from manylane.omp.translate.facts import Construct
from manylane.omp.translate.nesting import is_empty_statement
from manylane.omp.translate.reductions import OPERATORS
from manylane.omp.translate.sharing import all_assigned
from manylane.omp.translate.translator import HostTranslator

_GROUPS_PER_UNIT = 8
_OUTER_TURNS = 8
_MOST_GROUPS = 2**16
_CALLERS = (map, functools.reduce)
_MERGED = {"target": ("teams", "parallel"), "teams": ("distribute",), "parallel": ("for",)}


@dataclass(frozen=True)
class Version:
    """The kernel takes the variables, then the cells, then an array for each reduction."""

    kernel: Kernel[...]
    reductions: dict[str, str]
    has_teams: bool
    has_threads: bool
    is_flat: bool
    """Whether the region is one loop, whose iterations go to all work-items."""
    is_grid: bool
    asks_for_numbers: bool
    remark: str

    def geometry(
        self, device: OpenCLDevice, counts: Sequence[int], teams: int, threads: int
    ) -> Any:
        """Return a launch's sizes, given those of the loops and of the clauses, 0 if absent."""
        if self.is_grid and not self.reductions:
            return tuple(counts[::-1]), None
        most, size, sides = _limits(device)
        if self.is_grid:
            return _striding_grid(counts[::-1], most, size, sides)
        size = min(threads or size, size)
        if not self.has_threads:
            size = 1 if self.asks_for_numbers or not self.has_teams else math.gcd(size, teams)
            teams //= size
        is_spread = self.is_flat or not self.has_threads
        if not self.has_teams and (
            self.asks_for_numbers or not (self.is_flat and self.has_threads)
        ):
            teams = 1
        elif not teams:
            wanted = -(-math.prod(counts) // (size if is_spread else 1)) if counts else most
            teams = max(min(wanted, most if self.reductions else _MOST_GROUPS), 1)
        return (teams * size,), (size,)


@functools.cache
def _limits(device: OpenCLDevice) -> tuple[int, int, Sequence[int]]:
    """Return how many groups fill a device, their size, and their longest sides."""
    facts = device.cl_device
    size = min(LARGEST_TEAM, facts.max_work_group_size)
    return _GROUPS_PER_UNIT * facts.max_compute_units, size, facts.max_work_item_sizes


def _striding_grid(counts: Sequence[int], groups: int, size: int, sides: Sequence[int]) -> Any:
    """Lay a group along the innermost loops, and spread the groups over the outermost.

    That leaves each work-item long inner loops. But the outer ones first keep a few turns each, so
    that a last, partial turn wastes little.
    """
    group, tiles = [], []
    for count, longest in zip(counts, sides, strict=False):
        group.append(side := min(size, longest, 1 << max(count - 1, 0).bit_length()))
        tiles.append(max(-(-count // side), 1))
        size //= side
    spread = [1] * len(counts)
    for turns in (_OUTER_TURNS, 1):
        for axis in reversed(range(len(counts))):
            room = groups // (math.prod(spread) // spread[axis])
            spread[axis] = max(min(tiles[axis] // (turns if axis else 1), room), 1)
    return tuple(map(operator.mul, spread, group)), tuple(group)


def merged(found: Construct, constructs: dict[ast.AST, Construct]) -> Construct:
    """Join a directive with those that are all that it holds, as if they were combined."""
    while True:
        body = [each for each in found.node.body if not is_empty_statement(each)]
        inner = constructs.get(body[0]) if len(body) == 1 else None
        outer = found.directive
        if inner is None or inner.directive.leaves[0] not in _MERGED.get(outer.leaves[-1], ()):
            return found
        if found.operators.keys() & inner.sharing.private or (
            "teams" in outer.leaves and inner.operators.keys() - found.operators.keys()
        ):
            return found
        leaves, clauses = (
            outer.leaves + inner.directive.leaves,
            outer.clauses + inner.directive.clauses,
        )
        first, second = found.sharing, inner.sharing
        sharing = replace(
            second,
            private=first.private | second.private,
            firstprivate=first.firstprivate | second.firstprivate,
            reduction=first.reduction | second.reduction,
            arrays=first.arrays | second.arrays,
        )
        found = Construct(Directive(leaves, clauses, outer.at), inner.node, sharing, inner.loops)


def make_version(
    t: HostTranslator,
    found: Construct,
    variables: dict[str, Value],
    cells: list[str],
    asks_for_numbers: bool,
    is_counted: bool,
) -> Version:
    """Return the device version of a region that takes some variables. Raises HostOnlyError.

    `is_counted` says whether the host knows how many iterations the region's own loops have.
    """
    directive, constructs = found.directive, t.unit.directives
    inner = (constructs[n].directive for n in ast.walk(found.node) if n in constructs)
    has_parallel = any("parallel" in each.leaves for each in (directive, *inner))
    has_teams, reductions = "teams" in directive.leaves, found.operators
    is_flat = "for" in directive.leaves and (has_teams or not directive.find("num_threads"))
    is_flat |= "distribute" in directive.leaves and not has_parallel
    sized = directive.each("num_teams", "thread_limit", "num_threads", "dist_schedule", "schedule")
    is_grid = is_flat and is_counted and len(found.loops) <= 3 and not asks_for_numbers
    is_grid &= not any(clause.items for clause in sized) and not directive.find("linear")
    is_contended = has_teams and _is_contended(found, constructs, cells)
    if is_one_team := is_contended and not directive.find("num_teams"):
        has_teams = is_grid = False
    is_pure = functools.partial(_is_pure, t)
    region = Region(constructs, plan_arrays(t, found), is_pure, asks_for_numbers)
    rewriter = Rewriter(region, frozenset(cells), has_parallel, "team", is_grid)
    remark = "a work-group for each team"
    if is_grid:
        remark = f"a work-item for {'every few iterations' if reductions else 'each iteration'}"
    body = None
    if has_parallel:
        try:
            body = rewriter.construct(found, is_outermost=True)
        except OneThreadError as reason:
            remark = f"one thread in each team, because {reason}"
            is_grid &= has_teams
    elif not is_grid:
        remark = "a work-item for each team" if has_teams else "one work-item, as it has no teams"
    if is_one_team:
        remark = "one work-item, because 'critical' cannot hold back other teams"
    elif is_contended:
        remark += "; warning: 'critical' does not hold back other teams"
    if body is None:
        rewriter = replace(rewriter, has_threads=False, level="alone", is_grid=is_grid)
        body = rewriter.construct(found, is_outermost=True)
    if asks_for_numbers:
        body[:0] = statements("SET(LEVEL, 0)", found.node, SET=set_control, LEVEL=LEVEL)
    is_alike = rewriter.has_threads and "parallel" not in directive.leaves
    body += _partial_results(found, is_alike, len(found.loops) if is_grid else 1)
    facts = has_teams, rewriter.has_threads, is_flat, is_grid, asks_for_numbers
    return Version(_kernel(t, found, variables, cells, body), reductions, *facts, remark)


def _is_contended(found: Construct, constructs: dict[ast.AST, Construct], cells: list[str]) -> bool:
    """Tell whether a `critical` seems to guard what all teams share, though it binds only one."""
    inner = [found, *(constructs[n] for n in ast.walk(found.node) if n in constructs)]
    mixed = (n.node for n in inner if {"distribute", "for"} <= {*n.directive.leaves})
    in_any_team = {node for loop in mixed for node in ast.walk(loop)}
    return any(
        each.node in in_any_team or not all_assigned(each.node.body).isdisjoint(cells)
        for each in inner
        if each.directive.name == "critical"
    )


def _is_pure(t: HostTranslator, call: ast.Call) -> bool:
    callee = call.func
    if any(each.arg == "key" and not isinstance(each.value, ast.Lambda) for each in call.keywords):
        return False
    names = {each.id for each in ast.walk(callee) if isinstance(each, ast.Name)}
    if names & t.source.local_names or any(n.endswith("_cell_") for n in names):
        method = callee.attr if isinstance(callee, ast.Attribute) else ""
        is_own = any(_has_method(each, method) for each in t.scope.variables.values())
        return method in ("sum", "min", "max") and not is_own
    try:
        with t.inside([]):
            function = t.evaluate(callee).constant
    except KernelError:
        return False
    if any(function is each for each in _CALLERS):
        return False
    is_known = isinstance(function, np.ufunc) or (
        isinstance(function, Hashable) and function in BUILTINS
    )
    return is_known and not getattr(function, "__name__", "").startswith(
        ("atomic", "set", "private")
    )


def _has_method(value: Value, name: str) -> bool:
    """Tell whether a class of the user's, within a value, defines a name."""
    class_ = value.detail[0] if value.kind is Kind.OBJECT else value.kind and value.detail
    return hasattr(class_, name) or any(_has_method(item, name) for item in value.items)


def _partial_results(found: Construct, is_alike: bool, dimensions: int) -> Block:
    block, number = Block(), f"group_id({dimensions - 1})"
    for axis in reversed(range(dimensions - 1)):
        number = f"({number}) * num_groups({axis}) + group_id({axis})"
    for name, kind in found.operators.items():
        parts = {"X": name, "ALL": combined, "COMBINE": OPERATORS[kind][0], "OUT": f"{name}_parts_"}
        block += statements("X = ALL(X, COMBINE)" * (not is_alike), found.node, **parts)
        block += statements(f"if group.rank() == 0: OUT[{number}] = X", found.node, **parts)
    return block


def _kernel(
    t: HostTranslator, found: Construct, variables: dict[str, Value], cells: list[str], body: Block
) -> Kernel[...]:
    constants = {name: value.constant for name, value in variables.items() if value.is_static}
    names = [name for name in variables if name not in constants]
    names += [*map(cell_name, cells), *(f"{name}_parts_" for name in found.operators)]
    head: Block = [
        ast.fix_missing_locations(
            ast.copy_location(
                ast.Assign([ast.Name(name, ast.Store())], ast.Constant(value)), found.node
            )
        )
        for name, value in constants.items()
    ]
    for name in (name for name in variables if is_bundle(variables[name])):
        parts = {"X": name, "REASSEMBLE": reassemble, "OUTLINE": Outline(variables[name].type)}
        head += statements("X = REASSEMBLE(OUTLINE, X)", found.node, **parts)
    (node,) = ast.parse(f"def target({', '.join(names)}): pass").body
    assert isinstance(node, ast.FunctionDef)
    node.name, node.body = f"{t.source.name}_target_{found.directive.at.line}", [*head, *body]
    ast.copy_location(node, found.node)
    # The same globals and closure as the host's function, with the new source.
    host = t.definition.function
    function = FunctionType(host.__code__, host.__globals__, node.name, None, host.__closure__)
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    vars(function).update(
        manylane_source=Source(node, t.source.file, t.source.lines),
        __signature__=inspect.Signature([inspect.Parameter(name, kind) for name in names]),
    )
    options = t.unit.options
    settings = Settings(
        options.boundscheck, options.wraparound, options.contract, t.unit.facts.fastmath
    )
    return Kernel(function, settings)


def changed_in(found: Construct) -> set[str]:
    """Return the variables that a region assigns."""
    linear = found.directive.names("linear")
    return all_assigned(found.node.body).union(found.sharing.reduction, linear)
