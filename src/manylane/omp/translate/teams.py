"""The host versions of `target`, `teams` and `distribute`."""

import ast
import contextlib

from manylane.kernels.translate.types import INT
from manylane.kernels.translate.values import Value
from manylane.omp.translate.constructs import Construction, Leaf
from manylane.omp.translate.liveness import literal_directive
from manylane.omp.translate.markers import marked


@contextlib.contextmanager
def _initial_thread(it: Construction, number: str, count: str, hidden_levels: int = 0) -> Leaf:
    """Let the enclosed code count its levels from 0, as a team of a league, and limit it."""
    limit = f"{it.t.team}[PY_THREAD_LIMIT]"
    if wanted := it.numbers["thread_limit"]:
        limit = f"{wanted} > 0 ? min({wanted}, {limit}) : {limit}"
    levels = f"omp_get_level() + {hidden_levels}", "omp_get_active_level()"
    it.t.unit.leagues += 1
    try:
        with it.team(number, count, *levels, limit):
            yield
    finally:
        it.t.unit.leagues -= 1


def _target(it: Construction) -> Leaf:
    with contextlib.ExitStack() as stack:
        if not it.leaves[1:]:
            stack.enter_context(it.construct("team", "target", reduces=False))
        with _initial_thread(it, "0", "1"):
            yield


def _teams(it: Construction) -> Leaf:
    """Teams that have threads take turns. Otherwise threads stand for them."""
    t, inner = it.t, (literal_directive(n) for n in ast.walk(it.node))
    has_threads = "parallel" in it.leaves or any(
        each and {"parallel", "loop"} & set(each.leaves) for each in inner
    )
    default = "1" if has_threads else "omp_get_max_threads()"
    count = t.hold(Value(INT, f"max((long){it.numbers['num_teams'] or default}, 1L)")).code
    with contextlib.ExitStack() as stack:
        first, step = "0", "1"
        if not has_threads:
            threads = stack.enter_context(marked(t, "parallel"))
            threads.numbers("num_threads", f"min({count}, (long)omp_get_max_threads())")
            first, step = "omp_get_thread_num()", "omp_get_num_threads()"
        number = t.declare("long", "team_number")
        t.emit(f"for ({number} = {first}; {number} < {count}; {number} += {step}) {{")
        with (
            _initial_thread(it, number, count, int(not has_threads)),
            contextlib.ExitStack() as team,
        ):
            if not has_threads:
                team.enter_context(marked(t, "parallel")).numbers("if", 0)
            team.enter_context(it.construct("team", "teams", reduces=True))
            yield
        t.emit("}")


def _distribute(it: Construction) -> Leaf:
    t = it.t
    with it.construct("distribute", "distribute", reduces=False) as marker:
        marker.numbers("dist_schedule", it.numbers["dist_schedule"])
        marker.numbers("league", f"{t.team}[PY_TEAM]", f"{t.team}[PY_TEAMS]")
        with it.chunks(marker):
            yield
    it.notes.append("the teams share the iterations")


LEAVES = {"target": _target, "teams": _teams, "distribute": _distribute}
