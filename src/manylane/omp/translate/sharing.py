"""Decides which of a construct's variables are shared, and which private in what way."""

import ast
from collections.abc import Iterator, Sequence
from functools import partial

from manylane.kernels.errors import KernelError, spelling_hint
from manylane.kernels.translate.source import assigned_names
from manylane.kernels.translate.types import Kind, as_scalar
from manylane.omp.directives import Directive, root_of
from manylane.omp.translate.facts import Sharing
from manylane.omp.translate.liveness import (
    Flow,
    counters_around,
    literal_directive,
    live_after,
    names_read,
    temporaries,
    with_captures,
)
from manylane.omp.translate.roles import from_one_thread
from manylane.omp.translate.translator import HostTranslator

_EXCLUSIVE = ("private", "firstprivate", "lastprivate", "shared", "reduction", "linear")
_LISTS = (*_EXCLUSIVE, "copyin", "copyprivate", "aligned", "is_device_ptr", "map")
_BY_ONE_THREAD = {"single", "master", "sections", "section", "task", "taskloop", "target"}


def all_assigned(statements: list[ast.stmt]) -> set[str]:
    """Return the variables that statements assign, with those that their clauses do."""
    inner = (literal_directive(node) for each in statements for node in ast.walk(each))
    listed = (name for each in inner if each for name in each.names("reduction", "linear"))
    return assigned_names(statements).union(listed)


def decide_sharing(
    t: HostTranslator, node: ast.With, directive: Directive, loops: list[ast.For]
) -> Sharing:
    """Apply the clauses, and then the rules for the variables that they leave out."""
    _check_clauses(t, node, directive, loops)
    bound, leaves = t.scope.variables.keys(), set(directive.leaves)
    assigned = all_assigned(node.body) - (_arrays(t) - rebound(node))
    counters = assigned_names([loop.target for loop in loops])
    body = loops[-1].body if loops else node.body
    flow = Flow(defined=set(counters), through=partial(_through_functions, t)).run(body)
    sharing, listed = _explicit(t, node, directive, assigned, flow.exposed)
    sharing.bound = set(bound)
    is_task = not leaves.isdisjoint(("task", "taskloop"))
    default = getattr(directive.find("default"), "kind", "")
    live, handed = live_after(t.source, node), _handed_on(t, node)
    handed |= from_one_thread(node) if "parallel" in leaves else set()
    if leaves & {"parallel", "teams"}:  # Two loops may well have the same name for a temporary.
        own = temporaries(node) - bound - handed
        live -= own - live_after(t.source, node, trusts_loops=True)
    live = live.union(directive.names("map"), _read_meanwhile(t, node, assigned - counters))
    last = flow.defined.intersection(*flow.continues) - flow.exposed
    hands_on = not leaves.isdisjoint(("parallel", "simd"))
    in_team = set() if hands_on else _temporaries_in_team(t, node, directive)
    counting = _own_counters(t, directive, body, live, in_team) - handed
    for name in sorted(assigned - listed - t.threadprivate):
        is_read = name in flow.exposed and (name in bound or name in handed)
        if name not in live and not is_read and not (name in handed and name in bound):
            sharing.private.add(name)
        elif is_task and default != "shared" and not _is_shared_around(t, name):
            (sharing.firstprivate if is_read and name in bound else sharing.private).add(name)
        elif loops and name in last and (hands_on or name in in_team):
            sharing.lastprivate.add(name)
        elif name in counting:
            sharing.firstprivate |= {name} & bound
            sharing.lastprivate |= {name} & live
        elif name in counters:
            sharing.private.add(name)
        else:
            sharing.shared.add(name)
    read = _through_functions(t, names_read(*node.body))
    if is_task and default != "shared":
        read -= counters_around(t.source, node)  # The loop goes on without waiting for the task.
    for name in read & bound - listed - assigned - t.threadprivate:
        if t.owner(name) and (not is_task or default == "shared" or _is_shared_around(t, name)):
            sharing.shared.add(name)
    copied = set(directive.names("copyprivate")) - t.globals.keys() - (_arrays(t) - rebound(node))
    sharing.private -= copied
    changing = sharing.firstprivate & assigned
    sharing.pinned = (sharing.shared & assigned) | changing | sharing.lastprivate | copied
    sharing.pinned |= sharing.reduction | (
        sharing.private & flow.exposed & assigned if loops else set()
    )
    sharing.pinned |= sharing.arrays.keys() & rebound(node)
    seen = _through_functions(t, _plainly_read(body))
    sharing.carried = (changing & flow.exposed) | (sharing.shared & assigned & seen)
    sharing.carried |= (changing & sharing.lastprivate) - last
    return sharing


def _temporaries_in_team(t: HostTranslator, node: ast.With, directive: Directive) -> set[str]:
    """Return the team's variables that the iterations of a loop in it assign, unguarded."""
    if t.unit.leagues or directive.leaves[0] not in ("for", "taskloop"):
        return set()
    return {name for name in temporaries(node, is_in_loop=True) if _is_shared_around(t, name)}


def _own_counters(
    t: HostTranslator, directive: Directive, body: list[ast.stmt], live: set[str], in_team: set[str]
) -> set[str]:
    """Return the variables of the plain loops in a construct that threads would race to assign."""
    if t.unit.leagues or not {"target", "teams", "sections"}.isdisjoint(directive.leaves):
        return set()
    found = _counters(body)
    inner = filter(None, (literal_directive(n) for each in body for n in ast.walk(each)))
    if any(each.name == "cancel" and each.find(directive.leaves[-1]) for each in inner):
        found -= live  # The thread that would hand them on may leave early.
    if directive.leaves != ("parallel",):
        loops = (n for each in body for n in ast.walk(each) if isinstance(n, ast.For))
        found |= assigned_names(loop.target for loop in loops) - live
    return found if "parallel" in directive.leaves else found & in_team


def _counters(statements: Sequence[ast.stmt]) -> set[str]:
    """Return the variables of the loops that are under no condition and no directive."""
    found = set()
    for loop in (each for each in statements if isinstance(each, ast.For | ast.While)):
        found |= _counters(loop.body)
        found |= assigned_names([loop.target] if isinstance(loop, ast.For) else [])
    return found


def _arrays(t: HostTranslator) -> set[str]:
    return {name for name, value in t.scope.variables.items() if value.kind is Kind.ARRAY}


def _through_functions(t: HostTranslator, names: set[str]) -> set[str]:
    """Add to some variables what the inner functions among them read."""
    numbers = {name for name, value in t.scope.variables.items() if as_scalar(value.type)}
    return names | with_captures(t.source, names - numbers - _arrays(t))


def rebound(node: ast.With) -> set[str]:
    """Return what a construct assigns other than in place, as `+=` does to an array."""
    nodes = list(ast.walk(node))
    updated = {each.target for each in nodes if isinstance(each, ast.AugAssign)}
    return assigned_names(n for n in nodes if isinstance(n, ast.Name) and n not in updated)


def _explicit(
    t: HostTranslator, node: ast.With, directive: Directive, assigned: set[str], exposed: set[str]
) -> tuple[Sharing, set[str]]:
    sharing, arrays, listed = Sharing(), _arrays(t), set()
    arrays |= _private_records(t, node, directive)
    for clause in _EXCLUSIVE:
        for name in sorted(t.source.local_names.intersection(directive.names(clause))):
            listed.add(name)
            has_elements = name in arrays and (name in exposed or name not in assigned)
            if has_elements and clause != "shared":
                sharing.arrays.setdefault(name, set()).add(clause)
            else:
                getattr(sharing, "lastprivate" if clause == "linear" else clause).add(name)
    return sharing, listed


def _private_records(t: HostTranslator, node: ast.With, directive: Directive) -> set[str]:
    """Return the records whose fields a construct needs copies of, as of an array's elements."""
    records = {name for name, value in t.scope.variables.items() if value.kind is Kind.RECORD}
    records.intersection_update(directive.names("private", "firstprivate", "lastprivate"))
    if t.unit.leagues or {"simd", "target", "teams"} & set(directive.leaves):
        # Copies would keep the loop scalar, or on the host.
        parts = (n for n in ast.walk(node) if isinstance(n, ast.Subscript | ast.Attribute))
        records &= {root_of(each) for each in parts if isinstance(each.ctx, ast.Store)}
    return records


def _plainly_read(statements: list[ast.stmt]) -> set[str]:
    """Return what is read other than by an atomic construct."""
    found = set()
    for statement in statements:
        if blocks := [*getattr(statement, "body", ()), *getattr(statement, "orelse", ())]:
            if getattr(literal_directive(statement), "name", "") != "atomic":
                heads = [n for n in ast.iter_child_nodes(statement) if n not in blocks]
                found |= names_read(*heads) | _plainly_read(blocks)
        else:
            found |= names_read(statement)
    return found


def _read_meanwhile(t: HostTranslator, node: ast.With, assigned: set[str]) -> set[str]:
    """Return the team's variables that a construct assigns for another thread to read as it runs.

    That thread's code may come earlier in the text.
    """
    found = assigned - _through_functions(t, _plainly_read(node.body))
    for frame in t.frames:
        if "sections" in frame.leaves and isinstance(frame.node, ast.With):
            others = [each for each in frame.node.body if node not in ast.walk(each)]
            found |= assigned & Flow(through=partial(_through_functions, t)).run(others).exposed
    return {name for name in found if t.owner(name) and _is_shared_around(t, name)}


def _handed_on(t: HostTranslator, node: ast.With) -> set[str]:
    """Return the variables that one thread assigns, inside a construct, for later code to read."""
    found: set[str] = set()
    for inner in (each for statement in node.body for each in ast.walk(statement)):
        directive = literal_directive(inner)
        if isinstance(inner, ast.With):
            is_single = directive is None or not _BY_ONE_THREAD.isdisjoint(directive.leaves)
            names = assigned_names(inner.body) if is_single else set()
            if directive:
                names -= set(directive.names("private", "firstprivate", "copyprivate"))
                names.update(directive.names("lastprivate"))
            found |= names & live_after(t.source, inner, within=node)
    return found


def _is_shared_around(t: HostTranslator, name: str) -> bool:
    """Tell whether the whole of the innermost team shares a variable."""
    for frame in reversed(t.frames):
        if name in frame.private:
            return False
        if "parallel" in frame.leaves:
            return True
    return False


def _check_clauses(
    t: HostTranslator, node: ast.With, directive: Directive, loops: list[ast.For]
) -> None:
    seen: dict[str, str] = {}
    counters = assigned_names([loop.target for loop in loops])
    for clause in directive.each(*_LISTS):
        for item in clause.items:
            name, at = root_of(item), t.source.span(item)
            if name in counters and clause.name in ("shared", "reduction"):
                problem = f"each iteration has its own '{name}', so it cannot be in {clause.name}"
                raise KernelError(at, problem, "remove it; lastprivate hands on its last value")
            if name not in t.source.local_names and name not in t.globals:
                if clause.name not in ("shared", "map", "aligned", "firstprivate"):
                    hint = spelling_hint(
                        name, t.source.local_names, "assign it to a local one, and list that"
                    )
                    raise KernelError(at, f"'{name}' is not a variable of this function", hint)
                t.evaluate(ast.copy_location(ast.Name(name, ast.Load()), item))
            elif clause.name in ("firstprivate", "reduction", "linear", "copyin"):
                t.evaluate(ast.copy_location(ast.Name(name, ast.Load()), item))
            if clause.name == "copyin" and name not in t.threadprivate:
                hint = f'put omp("threadprivate({name})") before this'
                raise KernelError(at, f"'{name}' is not threadprivate", hint)
            if clause.name in _EXCLUSIVE:
                pair = {seen.get(name), clause.name}
                if name in t.threadprivate or not (
                    name not in seen or pair == set(_EXCLUSIVE[1:3])
                ):
                    earlier = seen.get(name, "threadprivate")
                    raise KernelError(at, f"'{name}' is already {earlier}", "list it once")
                seen[name] = clause.name
            is_team = "parallel" in directive.leaves or directive.leaves[0] not in (
                "for",
                "sections",
            )
            if clause.name == "reduction" and not is_team and _is_private_in_team(t, name):
                hint = "assign it before the parallel region, and leave it shared there"
                raise KernelError(at, f"each thread has its own '{name}' to reduce into", hint)
    if getattr(directive.find("default"), "kind", "") == "none":
        known = {*seen, *t.threadprivate, *directive.names("map")}
        _check_listed(t, node, known | counters)


def _is_private_in_team(t: HostTranslator, name: str) -> bool:
    has_team = any("parallel" in frame.leaves for frame in t.frames)
    return has_team and name not in _arrays(t) and not _is_shared_around(t, name)


def _check_listed(t: HostTranslator, node: ast.With, known: set[str]) -> None:
    nodes = [each for statement in node.body for each in ast.walk(statement)]
    known = known | assigned_names(each.target for each in nodes if isinstance(each, ast.For))
    uses = (name for statement in node.body for name in _outer_names(statement, known))
    for name in sorted(uses, key=lambda each: (each.lineno, each.col_offset)):
        value = t.scope.variables.get(name.id)
        if value and value.kind is not Kind.FUNCTION:
            raise KernelError(
                t.source.span(name),
                f"'{name.id}' is in no data-sharing clause, as default(none) requires",
                f"add shared({name.id}), or private({name.id})",
            )


def _outer_names(node: ast.AST, hidden: set[str]) -> Iterator[ast.Name]:
    """Yield the uses of variables, but for those of an inner scope or a private clause."""
    match node:
        case ast.Name(name) if name not in hidden:
            yield node
        case ast.GeneratorExp(_, clauses) | ast.ListComp(_, clauses):
            yield from _outer_names(clauses[0].iter, hidden)
            hidden = hidden | assigned_names(each.target for each in clauses)
        case ast.Lambda(arguments) | ast.FunctionDef(_, arguments):
            hidden = hidden | {n.arg for n in ast.walk(arguments) if isinstance(n, ast.arg)}
            hidden |= assigned_names(ast.iter_child_nodes(node))
        case ast.With() if directive := literal_directive(node):
            hidden = hidden.union(directive.names("private"))
    for child in ast.iter_child_nodes(node):
        yield from _outer_names(child, hidden)
