"""Hunters of OpenMP's directives: in the parser alone, and in a function that is translated."""

import linecache
import re
from random import Random
from typing import Any

import numpy as np

from fuzz.parsers.in_python import hunt
from fuzz.parsers.inputs import damaged_text
from manylane.kernels.errors import KernelError, Span
from manylane.kernels.language.functions import Annotations
from manylane.kernels.translate import Options
from manylane.omp import omp
from manylane.omp.arguments import type_of_parts
from manylane.omp.directives import parse_directive
from manylane.omp.translate.program import translate_program
from manylane.omp.translate.unit import Facts

_NEST = "for i in range(n):\n for j in range(4):\n  total += a[i] * j; last = i"
_LOOP = "for i in range(n):\n a[i] += k"

# Each directive, with the one around it and its block.
_USES = (
    ("", "parallel if(parallel: n > 1) num_threads(n + 1) proc_bind(close) copyin(own)", "pass"),
    ("", "parallel default(none) shared(a, n) firstprivate(k) private(last)", _LOOP),
    ("", "parallel for collapse(2) reduction(+: total, b[1:3]) lastprivate(last)", _NEST),
    ("", "parallel for simd schedule(simd: static, 4) linear(k: 2) aligned(a: 16)", _LOOP),
    ("", "simd simdlen(4) safelen(8) reduction(max: total)", _NEST),
    ("parallel", "for schedule(nonmonotonic: dynamic, n // 2) nowait", _LOOP),
    ("parallel", "for ordered(2) reduction(best: total)", _NEST),
    ("parallel", "single copyprivate(own) firstprivate(b)", "own = 1"),
    ("parallel", "sections lastprivate(last)", "with omp('section'): last = 1"),
    ("parallel", "critical (name) hint(0)", "total += 1"),
    ("parallel", "atomic capture seq_cst", "last = k\nk += 1"),
    ("parallel", "cancel parallel if(n)", "pass"),
    ("single", "task depend(in: a[0], k) depend(out: b[:2]) final(n) priority(2) untied", "pass"),
    ("single", "taskloop simd grainsize(n) nogroup", _LOOP),
    ("", "target map(always, to: a[1:n]) map(tofrom: total) device(0) nowait depend(in: b)", _NEST),
    ("", "target teams distribute parallel for collapse(2) reduction(+: total)", _NEST),
    ("target", "teams distribute num_teams(2) thread_limit(n) dist_schedule(static, 2)", _LOOP),
    ("target teams", "parallel for num_threads(2) if(n) schedule(static, 1)", _LOOP),
    ("", "target data map(alloc: b) use_device_ptr(a) if(n)", "pass"),
    ("", "target update to(a[:n]) from(b)", "pass"),
    ("", "declare simd uniform(a) linear(n: -1) notinbranch", "pass"),
    ("", "declare reduction(best: omp_out *= omp_in) initializer(omp_priv = 1)", "pass"),
    ("", "threadprivate(k, b)", "pass"),
)
_VARIABLE = re.compile(r"\b(?:[abnk]|total|last|own|\d+)\b")
_CLAUSE = re.compile(r"\w+ ?(?:\((?:[^()]|\([^()]*\))*\))?")
_OPERANDS = (
    *("a", "b", "n", "k", "i", "j", "total", "last", "own", "f", "omp", "unknown", "a[n]", "b[:]"),
    *("0", "-1", "3", "1.5", "2**70", "None", "'a'", "(n, k)", "(k := 2)", "lambda: n"),
)
_HEAD = """def f(a, b, n):
 total, last, k, own = 0.0, 0, 1, 2
 omp("threadprivate(own)")
 omp("declare reduction(best: omp_out = max(omp_out, omp_in))")
"""


def _damaged(random: Random, text: str) -> str:
    """Damage the spelling, or change variables and add clauses so that the spelling stays right."""
    if random.randrange(2):
        return damaged_text(random, text)
    for _ in range(random.randint(1, 3)):
        if variables := list(_VARIABLE.finditer(text)) if random.randrange(2) else None:
            old = random.choice(variables)
            text = text[: old.start()] + random.choice(_OPERANDS) + text[old.end() :]
        else:
            kin = [each for _, each, _ in _USES if set(each.split()[:3]) & set(text.split()[:4])]
            text += " " + random.choice(_CLAUSE.findall(random.choice(kin or [text]))[-4:])
    return text


def hunt_directives(random: Random, count: int) -> int:
    """Damage the text of directives."""

    def parse(text: str) -> None:
        parse_directive(text, lambda start, end: Span("", "", 1, start, end - start, ascii(text)))

    cases = (_damaged(random, random.choice(_USES)[1]) for _ in range(count))
    return hunt(parse, KernelError, cases)


def hunt_directives_in_use(random: Random, count: int) -> int:
    """Damage a directive in a function, and translate that to C."""
    uses = (random.choice(_USES) for _ in range(count))
    cases = (_function(outer, _damaged(random, text), block) for outer, text, block in uses)
    return hunt(_translate, KernelError, cases)


def _function(outer: str, text: str, block: str) -> str:
    heading = f" with omp({outer!r}), omp({text!r}):" if outer else f" with omp({text!r}):"
    lines = [heading, *(f"  {line}" for line in block.split("\n")), " return total, last"]
    return _HEAD + "\n".join(lines) + "\n"


def _translate(source: str) -> None:
    file = f"<directive {hash(source)}>"
    namespace: dict[str, Any] = {"omp": omp}
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    try:
        exec(compile(source, file, "exec"), namespace)
        function, array = namespace["f"], np.zeros(4)
        types = {n: type_of_parts(v, n) for n, v in {"a": array, "b": array, "n": 4}.items()}
        options, facts = Options(lambda *_: None), Facts(True, True, False)
        translate_program(function, Annotations.of(function), types, options, facts)
    finally:
        del linecache.cache[file]
