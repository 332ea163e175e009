"""`parallel`, and the constructs that share work among its threads."""

from collections.abc import Callable

from manylane.kernels.translate.reports import LOG
from manylane.kernels.translate.types import INT
from manylane.kernels.translate.values import convert
from manylane.kernels.translate.writer import Line
from manylane.omp.translate.constructs import Construction, Leaf
from manylane.omp.translate.copies import Broadcast, prepare_copies
from manylane.omp.translate.frames import names_in
from manylane.omp.translate.markers import constant_clause

# As libomp numbers them.
_STATIC_CHUNKED, _STATIC, _ORDERED, _MONOTONIC, _NONMONOTONIC = 33, 34, 32, 1 << 29, 1 << 30
_SCHEDULES = {"static": _STATIC, "auto": _STATIC, "dynamic": 35, "guided": 36, "runtime": 37}
_WIDEST_VECTOR = 16
_INHERITED = ("PY_TEAM", "PY_TEAMS", "PY_OUTER_LEVELS", "PY_OUTER_ACTIVE", "PY_THREAD_LIMIT")
_BINDINGS = {"master": 2, "primary": 2, "close": 3, "spread": 4}


def _parallel(it: Construction) -> Leaf:
    t, threads = it.t, it.numbers["num_threads"]
    if t.unit.leagues:
        threads = f"min({threads or '(long)omp_get_max_threads()'}, {t.team}[PY_THREAD_LIMIT])"
    start_copies = prepare_copies(it)
    with it.team(*(f"{t.team}[{word}]" for word in _INHERITED)) as team:
        with it.construct("parallel", "parallel", reduces=True) as marker:
            marker.numbers("if", it.conditions["parallel"])
            marker.numbers("num_threads", threads)
            for clause in it.directive.each("proc_bind"):
                marker.numbers("proc_bind", _BINDINGS[clause.kind])
            marker.variables("shared", it.environment.shared())
            marker.variables("copyin", it.environment.codes(it.directive.names("copyin")))
            start_copies()
            yield
            if it.last_leaf == "parallel" and it.sharing.lastprivate and t.scope.reachable:
                if it.sharing.firstprivate & it.sharing.lastprivate:
                    t.barrier()
                it.hand_on_if("omp_get_thread_num() == 0")
        if it.frame.is_checked and team in names_in(marker.body):
            marker.body.append(Line(f"py_barrier({team}, {LOG});", t.line))
    it.notes.append("parallelised: a team of threads runs this")


def _chunk_size(it: Construction, kind: str) -> str | None:
    """Round chunks up to whole vectors for `schedule(simd: ...)`, or to keep blocks aligned."""
    chunk, clause = it.numbers["schedule"], it.directive.find("schedule")
    multiple = 1 if chunk or kind != "static" else it.promises.period
    if clause and "simd" in clause.modifiers and "simd" in it.leaves and kind != "runtime":
        multiple = max(multiple, constant_clause(it.t, it.directive, "simdlen") or _WIDEST_VECTOR)
    if multiple <= 1:
        return chunk
    share = f"({it.upper} - {it.lower} - 1) / omp_get_num_threads() + 1"
    chunk = chunk or (share if kind in ("static", "auto") else "1")
    return f"({chunk} + {multiple - 1}) / {multiple} * {multiple}"


def _for(it: Construction, leaf: str = "for") -> Leaf:
    t, clause = it.t, it.directive.find("schedule")
    kind = clause.kind if clause else "dynamic" if leaf == "sections" else "static"
    is_ordered, is_alone = it.has("ordered", False), "parallel" not in it.leaves
    chunk, schedule = _chunk_size(it, kind), _SCHEDULES[kind]
    is_dealt = schedule != _STATIC or is_ordered
    schedule = _STATIC_CHUNKED if schedule == _STATIC and chunk else schedule
    if is_dealt:
        is_free = clause and "nonmonotonic" in clause.modifiers and not t.is_checked
        schedule += _ORDERED * is_ordered + (_NONMONOTONIC if is_free else _MONOTONIC)
    # Either all threads or none must start a loop that the runtime deals out.
    if (is_alone and it.linear) or (t.is_checked and (is_dealt or it.waits)):
        t.barrier()
    if it.waits:
        counts = ", ".join(convert(level.count, INT).code for level in it.waits)
        t.emit(f"__omp_doacross_init({len(it.waits)}, (__private long[]){{{counts}}});")
    with it.construct("for", leaf, reduces=is_alone) as marker:
        marker.numbers("schedule", schedule, chunk or 1)
        it.iterated = marker.number if is_ordered else 0
        both = (n for n in it.sharing.arrays.values() if {"firstprivate", "lastprivate"} <= n)
        if it.sharing.firstprivate & it.sharing.lastprivate or any(both):
            t.barrier()
        with t.catching(), it.chunks(marker):
            yield
    if it.waits:
        t.emit("__omp_doacross_finish();")
    if is_alone and not it.directive.find("nowait"):
        t.barrier()
    if is_alone and it.frame.is_cancelled:
        t.emit("__omp_cancel_barrier();")
    unit = "sections" if leaf == "sections" else "iterations"
    it.notes.append(f"the team shares the {unit}, by a {kind} schedule")


def _sections(it: Construction) -> Leaf:
    return _for(it, "sections")


def each_section(it: Construction) -> None:
    """Write the body of `sections`, as a loop."""
    t, number = it.t, it.t.declare("long", "section")
    t.emit(f"for ({number} = {it.lower}; {number} < {it.upper}; {number}++) {{")
    for position, statement in enumerate(it.node.body):
        t.emit(f"if ({number} == {position}) {{")
        with t.inside(t.block, t.scope.copy()):
            t.run([statement])
        t.emit("}")
    it.hand_on(number)
    t.emit("}")


def _section(it: Construction) -> Leaf:
    with it.construct("team", "section", reduces=False):
        yield


def _master(it: Construction) -> Leaf:
    with it.construct("master", "master", reduces=False):
        yield


def _single(it: Construction) -> Leaf:
    broadcast = Broadcast(it) if it.directive.find("copyprivate") else None
    with it.construct("single", "single", reduces=False):
        yield
        if broadcast:
            broadcast.send()
    if not it.directive.find("nowait"):
        it.t.barrier()
    if broadcast:
        broadcast.receive()


LEAVES: dict[str, Callable[[Construction], Leaf]] = {
    "parallel": _parallel,
    "for": _for,
    "sections": _sections,
    "section": _section,
    "master": _master,
    "single": _single,
}
