"""`threadprivate`, and `copyin` and `copyprivate`, which copy from one thread to the rest."""

import ast
from collections.abc import Callable
from functools import partial

from manylane.kernels.translate.branches import branch
from manylane.kernels.translate.calls import call
from manylane.kernels.translate.types import BOOL, INT, Kind
from manylane.kernels.translate.values import Value, static
from manylane.omp.directives import Directive
from manylane.omp.translate import library
from manylane.omp.translate.constructs import Construction
from manylane.omp.translate.liveness import Flow
from manylane.omp.translate.markers import fixed
from manylane.omp.translate.sharing import rebound
from manylane.omp.translate.translator import HostTranslator


def declare_local(t: HostTranslator, node: ast.With, directive: Directive) -> None:
    """Make variables of the function threadprivate, with their present values as the first.

    A thread's copy outlasts the call, so a stamp tells whether it is from this one.
    """
    earlier = [each for each in t.source.body if (each.end_lineno or 0) < node.lineno]
    bound = Flow(defined=set(t.source.signature.parameters)).run(earlier).defined
    for name in directive.names("threadprivate"):
        if name not in t.source.local_names or name in t.globals:
            hint = "assign it here; the directive for a global goes in its module"
            directive.refuse(f"'{name}' is not a variable of this function", hint)
        has_value = name in bound and name in t.scope.variables
        for each in [name, f"{name}_stamp_"][: 1 + has_value]:
            t.threadprivate.add(each)
            t.frames[0].pins.setdefault(each, None)
        if has_value:
            stamp, first = t.hold(Value(INT, "py_new_stamp()")), _own(t, t.look_up(name))
            t.assign({f"{name}_first_": first, f"{name}_stamp_": stamp, f"{name}_now_": stamp})


def _own(t: HostTranslator, value: Value) -> Value:
    return call(t, static(library.copy), [value], {}) if value.kind is Kind.ARRAY else value


def prepare_copies(it: Construction) -> Callable[[], None]:
    """Call before a team starts. The result writes the code that starts each thread's copies."""
    t, copied = it.t, it.directive.names("copyin")
    masters = {name: fixed(t, t.own_elements(name)) for name in copied if name in t.globals}

    def renew(name: str) -> None:
        if name not in copied:
            t.assign({name: _own(t, t.look_up(f"{name}_first_"))})
        t.assign({f"{name}_stamp_": t.look_up(f"{name}_now_")})

    def copy_in() -> None:
        for name, master in masters.items():
            call(t, static(library.copy_into), [t.own_elements(name), master], {})
        t.assign({name: _own(t, t.look_up(name)) for name in arrays})

    def start() -> None:
        for name in sorted(n for n in t.threadprivate if f"{n}_now_" in t.scope.variables):
            stamps = (t.look_up(f"{name}_{each}_").code for each in ("stamp", "now"))
            branch(t, Value(BOOL, " != ".join(stamps)), partial(renew, name), lambda: None)
        if masters or arrays:
            branch(t, Value(BOOL, "omp_get_thread_num() != 0"), copy_in, lambda: None)
            t.barrier()

    arrays = [n for n in copied if n not in masters and t.look_up(n).kind is Kind.ARRAY]
    return start


class Broadcast:
    """`copyprivate`. It copies the elements of an array, unless the block assigns its name."""

    def __init__(self, it: Construction) -> None:
        t, names = it.t, it.directive.names("copyprivate")
        kept = set(names) & t.scope.variables.keys() - rebound(it.node)
        arrays = [t.look_up(n) for n in sorted(kept) if t.look_up(n).kind is Kind.ARRAY]
        arrays += [t.own_elements(name) for name in names if name in t.globals]
        self.t, self.arrays = t, [fixed(t, each) for each in arrays]
        self.sources = [t.fresh(each.type, "source") for each in self.arrays]
        whole = (n for n in names if n not in kept or t.look_up(n).kind is not Kind.ARRAY)
        self.codes = it.environment.codes(whole)
        self.codes += [leaf.code for each in self.sources for leaf in each.leaves()]
        t.copy(list(zip(self.sources, self.arrays, strict=True)))

    def send(self) -> None:
        """Tell the team where this thread has the variables."""
        t, table = self.t, self.t.declare("long", "addresses", f"[{len(self.codes) or 1}]")
        t.emit(*(f"{table}[{at}] = (long)&{code};" for at, code in enumerate(self.codes)))
        t.emit(f"{t.team}[PY_BROADCAST] = (long){table};")

    def receive(self) -> None:
        t = self.t
        for position, code in enumerate(self.codes):
            source = f"(__private void *)((__private long *){t.team}[PY_BROADCAST])[{position}]"
            t.emit(f"__builtin_memmove(&{code}, {source}, sizeof {code});")
        for pair in zip(self.arrays, self.sources, strict=True):
            call(t, static(library.copy_into), list(pair), {})
        t.barrier()
