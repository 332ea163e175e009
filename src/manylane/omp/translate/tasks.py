"""`task` and `taskloop`, which outlive their creator's statement."""

import ast
import contextlib

from manylane.kernels.translate.types import Kind
from manylane.omp.directives import Directive
from manylane.omp.translate.constructs import Construction, Leaf
from manylane.omp.translate.facts import Sharing
from manylane.omp.translate.markers import marked
from manylane.omp.translate.sharing import all_assigned
from manylane.omp.translate.translator import HostTranslator


def pin_for_task(t: HostTranslator, node: ast.With, directive: Directive, sharing: Sharing) -> None:
    """Keep what a task may use later in one place, for as long as the variable exists."""
    items = (item for clause in directive.each("depend") for item in clause.items)
    depended = {item.id for item in items if isinstance(item, ast.Name)}
    addressed = {
        n for n in depended if getattr(t.scope.variables.get(n), "kind", 0) is not Kind.ARRAY
    }
    later = (n for n in t.source.body if t.loops or (n.end_lineno or 0) >= node.lineno)
    changing = sharing.shared & all_assigned(list(later))
    is_left = "task" in directive.leaves or bool(directive.find("nogroup"))
    for name in sorted((changing | addressed) & t.source.local_names):
        homes = (f for f in reversed(t.frames) if name in f.private or "parallel" in f.leaves)
        home = next(homes, t.frames[0])
        home.pins.setdefault(name, None)
        home.lends |= is_left and name in changing and (name in home.private or not home.directive)


def _task(it: Construction, leaf: str = "task") -> Leaf:
    it.t.spawns_tasks()
    with it.construct("task", leaf, reduces=True) as marker:
        marker.numbers("if", it.conditions[leaf])
        marker.numbers("final", it.is_final)
        marker.numbers("priority", it.numbers["priority"])
        for address, flags in it.dependences:
            marker.numbers("depend", address, 1, flags)
        yield
    it.notes.append("runs as a task" if leaf == "task" else "its iterations run as tasks")


def _taskloop(it: Construction) -> Leaf:
    t, is_grouped = it.t, not it.directive.find("nogroup")
    with contextlib.ExitStack() as stack:
        if is_grouped:
            stack.enter_context(marked(t, "taskgroup"))
        marker = stack.enter_context(marked(t, "taskloop"))
        marker.numbers("grainsize", it.numbers["grainsize"])
        marker.numbers("num_tasks", it.numbers["num_tasks"])
        with t.catching(), it.chunks(marker):
            yield from _task(it, "taskloop")


LEAVES = {"task": _task, "taskloop": _taskloop}
