"""Reads `with omp(...)` and `omp(...)`, and translates the directives without variables."""

import ast
import contextlib
import functools
import re
from collections.abc import Callable
from dataclasses import replace

from manylane.kernels.errors import RefusalError, Span
from manylane.kernels.translate import c
from manylane.kernels.translate.conversions import constant_of
from manylane.kernels.translate.reports import LOG
from manylane.kernels.translate.translator import Translator, builtin, context
from manylane.kernels.translate.types import INT, Kind
from manylane.kernels.translate.values import NONE, Value, convert
from manylane.omp.directives import Directive, parse_directive
from manylane.omp.locks import ALL_HINTS
from manylane.omp.offload.device import translate_on_device
from manylane.omp.pragma import check_declaration, omp
from manylane.omp.translate import markers, tasks, teams, threads
from manylane.omp.translate.advice import advise
from manylane.omp.translate.atomics import translate_atomic
from manylane.omp.translate.constructs import Construction
from manylane.omp.translate.copies import declare_local
from manylane.omp.translate.facts import Construct, Sharing
from manylane.omp.translate.frames import Frame
from manylane.omp.translate.liveness import STANDALONE
from manylane.omp.translate.loops import run_chunk
from manylane.omp.translate.nesting import (
    CANCELLED,
    LOOPS,
    check_branches,
    check_nesting,
    check_turns,
    is_empty_statement,
    loops_of,
    rectangular,
)
from manylane.omp.translate.orphans import note_directive
from manylane.omp.translate.promises import Promises, check_promises
from manylane.omp.translate.sharing import decide_sharing
from manylane.omp.translate.texts import text_of, work_out_directives
from manylane.omp.translate.translator import HostTranslator
from manylane.omp.translate.unit import Notes

_MOST_DOACROSS_LOOPS = 16
_LEAVES = threads.LEAVES | tasks.LEAVES | teams.LEAVES


@context(omp)
def _with_directive(t: Translator, node: ast.With, call: ast.Call) -> None:
    if len(call.args) != 1 or call.keywords or node.items[0].optional_vars:
        raise RefusalError("a directive is one string", 'write: with omp("parallel"):')
    directive = read_directive(t, call.args[0], t.evaluate(call.args[0]))
    if isinstance(t, HostTranslator):
        translate_directive(t, node, directive)
    else:
        translate_on_device(t, node, directive)


@builtin(omp)
def _bare_directive(t: Translator, text: Value, /) -> Value:
    assert isinstance(t.node, ast.Call)
    directive = read_directive(t, t.node.args[0], text)
    if not _is_standalone(directive):
        directive.refuse(f"'{directive.name}' needs a block", 'write: with omp("..."):')
    _with_directive(t, ast.copy_location(ast.With([ast.withitem(t.node)], []), t.node), t.node)
    return NONE


def read_directive(t: Translator, node: ast.expr, value: Value) -> Directive:
    """Parse the directive that an expression, which must be a constant, holds."""
    if (text := text_of(value)) is None:
        with t.at(node):
            hint = 'name variables in its clauses instead, as in "parallel num_threads(n)"'
            raise RefusalError("a directive must be a constant string", hint)
    whole = t.source.span(node)

    def locate(start: int, end: int) -> Span:
        """Find the same occurrence of the same characters, whatever quotes and joins there are."""
        piece = text[start:end]
        skipped = len(re.findall(f"(?={re.escape(piece)})", text[: start + len(piece) - 1]))
        for number in range(node.lineno, (node.end_lineno or node.lineno) + 1) if piece else ():
            line = t.source.lines[number - 1].rstrip()
            first = whole.column if number == node.lineno else 0
            for found in re.compile(f"(?={re.escape(piece)})").finditer(line, first):
                if (skipped := skipped - 1) < 0:
                    return replace(
                        whole, line=number, column=found.start(), width=len(piece), text=line
                    )
        return whole

    return parse_directive(text, locate)


def _is_standalone(directive: Directive) -> bool:
    return directive.name in STANDALONE or (
        directive.name == "ordered" and bool(directive.find("depend"))
    )


def without_loop(directive: Directive, outer: list[str]) -> Directive:
    """Spell OpenMP 5's `loop`, which PyOMP has, as the constructs that it can stand for."""
    *leaves, last = directive.leaves
    if last != "loop":
        return directive
    meanings = {"parallel": ["for"], "teams": ["distribute", "parallel", "for"]}
    meanings |= {"for": ["simd"], "simd": ["simd"]}  # The thread is alone with this loop.
    around = [*outer, *leaves][-1:] or [""]
    return replace(directive, leaves=(*leaves, *meanings.get(around[0], ["parallel", "for"])))


def translate_directive(t: HostTranslator, node: ast.With, directive: Directive) -> None:
    """Translate a directive and its block, for the host."""
    outer = [frame.directive for frame in t.frames if frame.directive]
    work_out_directives(t)
    directive = without_loop(directive, [leaf for each in outer for leaf in each.leaves])
    check_nesting(directive, outer)
    note_directive(t, node, directive)
    key = node if node.body else node.items[0].context_expr
    t.unit.directives[key] = Construct(directive, node, Sharing(), [])
    departures, name = t.departures, directive.name
    if directive.leaves[0].startswith("target"):
        from manylane.omp.offload.host import translate_target  # It uses this module in turn.

        translate_target(t, node, directive)
    elif _is_standalone(directive):
        _standalone(t, node, directive)
    elif name == "atomic":
        translate_atomic(t, node, directive)
    elif name in ("critical", "ordered", "taskgroup"):
        block(t, node, directive)
    else:
        construct(t, node, directive)
    t.line = node.lineno
    # Another thread may have failed, and then will never do what this one waits for.
    may_wait = name in ("atomic", "flush", "critical", "taskwait", "taskgroup", "taskyield")
    may_wait = may_wait and not any("simd" in each.leaves for each in outer)
    if t.departures > departures or (may_wait and (t.is_checked or t.departures)):
        t.after_failure(is_certain=False)
    if _is_standalone(directive):
        t.run(node.body)


def construct(
    t: HostTranslator, node: ast.With, directive: Directive, body: Callable[[], None] | None = None
) -> None:
    """Translate a directive that has variables of its own. `body` may stand in for its block."""
    loops = []
    if any(leaf in LOOPS for leaf in directive.leaves):
        counts = [markers.constant_clause(t, directive, n) or 1 for n in ("collapse", "ordered")]
        if counts[1] > _MOST_DOACROSS_LOOPS:
            directive.refuse(f"ordered covers at most {_MOST_DOACROSS_LOOPS} loops", "use fewer")
        loops = loops_of(t.source, node, directive, max(counts))
        check_branches(t.source, loops[counts[0] - 1].body, directive.name, is_loop=True)
        check_turns(t.source, loops[-1].body)
    else:
        counts = [0]
        check_branches(t.source, node.body, directive.name, is_loop=False)
    sharing = decide_sharing(t, node, directive, loops[: counts[0]])
    loops = rectangular(t.source, loops, directive, sharing)
    found = t.unit.directives[node] = Construct(directive, node, sharing, loops[: counts[0]])
    promises = check_promises(t, found) if "simd" in directive.leaves else Promises()
    for statement in node.body if "sections" in directive.leaves else ():
        if not isinstance(statement, ast.With) and not is_empty_statement(statement):
            with t.at(statement):
                raise RefusalError("this is in no section", 'put it in: with omp("section"):')
    if {"task", "taskloop"} & set(directive.leaves):
        tasks.pin_for_task(t, node, directive, sharing)
    private = sharing.private | sharing.firstprivate | sharing.lastprivate | sharing.reduction
    frame = Frame(node, directive, dict.fromkeys(sorted(sharing.pinned)), private=private)
    notes: list[str] = []

    def translate() -> None:
        construction = Construction(t, replace(found, loops=loops), promises)
        _emit(construction, body or functools.partial(t.run, node.body))
        notes[:] = construction.notes[::-1]

    t.frames.append(frame)
    try:
        t.settle(frame, translate)
    finally:
        t.frames.pop()
    notes += (
        f"reduction: {', '.join(map(ast.unparse, each.items))} ({each.kind})"
        for each in directive.each("reduction")
    )
    if len(loops) < counts[0]:
        notes.append(
            f"collapses {len(loops)} of {counts[0]} loops, because the next one's range varies"
        )
    notes += [*promises.notes, *sharing.notes(), *advise(t.source, found, t.unit.directives)]
    t.unit.notes[directive.at] = Notes(directive.name, notes)


def _emit(it: Construction, block: Callable[[], None]) -> None:
    """Open each leaf around those after it."""
    t, departures = it.t, it.t.departures
    with contextlib.ExitStack() as stack:
        if it.waits:
            stack.enter_context(t.unit.finishing())
        for leaf in it.leaves:
            if leaf != "simd":
                stack.enter_context(contextlib.contextmanager(_LEAVES[leaf])(it))
        if it.nest:
            run_chunk(it, it.nest)
        elif "sections" in it.leaves:
            threads.each_section(it)
        else:
            block()
    it.environment.leave()
    if t.departures > departures:
        it.frame.is_checked |= "parallel" in it.leaves
        if it.waits:
            it.directive.refuse("a loop with ordered(n) cannot raise", "check beforehand")


def block(t: HostTranslator, node: ast.With, directive: Directive) -> None:
    """Translate a construct that the thread which meets it always runs, on its own variables."""
    check_branches(t.source, node.body, directive.name, is_loop=False)
    region: contextlib.AbstractContextManager[object] = contextlib.nullcontext()
    if directive.name == "critical":
        _check_hint(t, directive)
        region = markers.critical(t, getattr(directive.find("critical"), "kind", ""))
    elif directive.name == "target data":
        pass
    elif not directive.find("simd") or directive.find("threads"):
        region = markers.marked(t, directive.name)
    t.frames.append(Frame(node, directive))
    try:
        with region, t.catching():
            t.run(node.body)
    finally:
        t.frames.pop()
    if not t.scope.reachable and directive.name != "target data":
        t.after_failure(is_certain=True)


def _check_hint(t: HostTranslator, directive: Directive) -> None:
    for clause in directive.each("hint"):
        with t.at(clause.items[0]):
            hint = constant_of(t.evaluate(clause.items[0]), "the argument of hint")
        if hint not in range(ALL_HINTS + 1):
            clause.refuse(f"{hint!r} is not a hint", "combine the omp_lock_hint_* constants with |")


def _standalone(t: HostTranslator, node: ast.With, directive: Directive) -> None:
    name = directive.name
    t.unit.effects += not name.startswith("declare")
    if name == "barrier":
        t.barrier()
    elif name in ("taskwait", "taskyield", "flush"):
        for item in (each for clause in directive.each("flush") for each in clause.items):
            if ast.unparse(item) not in t.source.local_names:
                t.evaluate(item)  # Only to refuse an unknown name: all variables are flushed.
        t.emit(f"__omp_{name}();")
    elif name == "threadprivate":
        declare_local(t, node, directive)
    elif name == "declare reduction":
        operator = directive.clauses[0].kind.partition(":")[0].strip()
        t.reductions[operator] = t.unit.reductions[operator] = directive
    elif name == "declare simd":
        check_declaration(directive, list(t.source.signature.parameters))
    elif name == "ordered":
        _wait_or_post(t, directive)
    elif name != "declare target":
        _cancel(t, directive)


def _wait_or_post(t: HostTranslator, directive: Directive) -> None:
    ranges = next(frame.ranges for frame in reversed(t.frames) if frame.ranges)
    for clause in directive.each("depend"):
        if clause.kind == "source":
            values = [t.look_up(name) for name, _ in ranges]
        elif clause.kind == "sink" and len(clause.items) == len(ranges):
            values = t.evaluate_all(clause.items)
        else:
            clause.refuse("expected source, or sink and an index for each loop", "check ordered(n)")
        positions = []
        for value, (_, sequence) in zip(values, ranges, strict=True):
            if sequence.kind is not Kind.RANGE:
                clause.refuse("this needs loops over ranges", "use range(...)")
            index, start, _, step = (convert(n, INT).code for n in (value, *sequence.items))
            # The runtime ignores an iteration outside the loop, and so must one between its steps.
            rest, position = (c.infix(c.infix(index, "-", start), each, step) for each in "%/")
            positions.append(f"{rest} ? -1 : {position}")
        action = "post" if clause.kind == "source" else "wait"
        t.emit(f"__omp_doacross_{action}((__private long[]){{{', '.join(positions)}}});")


def _cancel(t: HostTranslator, directive: Directive) -> None:
    kind, requested = directive.each(*CANCELLED)[0].name, "false"
    if directive.name == "cancel":
        requested = markers.condition_clause(t, directive, "if", "cancel") or "true"
    if kind == "parallel":
        stop = f"{t.team} + PY_STOP"
        t.emit(f"if ({requested} && omp_get_cancellation())")
        t.emit(f"__atomic_store_n({stop}, 1, __ATOMIC_RELAXED);")
        t.leave_if(f"__atomic_load_n({stop}, __ATOMIC_RELAXED) || py_failed({LOG})")
    else:
        t.frames[-2 if kind == "sections" else -1].is_cancelled = True
        t.leave_if(f"__omp_cancel({CANCELLED.index(kind) + 1}, {requested})")
