"""Translates a function and all that it calls, behind an entry point that Python can call."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import resources
from typing import Any

from manylane.kernels.errors import RefusalError
from manylane.kernels.language.functions import Annotations
from manylane.kernels.translate import Options, c
from manylane.kernels.translate.layout import render_program
from manylane.kernels.translate.reports import LOG
from manylane.kernels.translate.source import source_of
from manylane.kernels.translate.types import (
    Compound,
    Leaf,
    Static,
    Type,
    leaf_types,
)
from manylane.kernels.translate.unit import Definition
from manylane.kernels.translate.values import build
from manylane.omp.api import ROUTINES
from manylane.omp.arguments import words_of
from manylane.omp.offload import memory_calls
from manylane.omp.offload import queries as device_queries
from manylane.omp.results import can_unpack
from manylane.omp.translate import array_functions, locks, queries, statements
from manylane.omp.translate.frames import pointers_in
from manylane.omp.translate.routines import Routine, define_routine
from manylane.omp.translate.translator import HostTranslator
from manylane.omp.translate.unit import ARENA, HEAP, TEAM, Facts, HostUnit, header_word

__all__ = ["ENTRY", "FREE", "Program", "translate_program"]
# These add their rules to the translator.
__all__ += ["array_functions", "device_queries", "locks", "memory_calls", "queries", "statements"]

ENTRY, FREE = "manylane_entry", "manylane_free"


@dataclass(frozen=True)
class Program:
    """Marked C. Its entry takes the words of the arguments, room for the result's, and the log."""

    text: str
    unit: HostUnit
    result: Type
    result_words: int


def translate_program(
    function: Callable[..., Any],
    annotations: Annotations,
    parameters: dict[str, Type],
    options: Options,
    facts: Facts,
    avoids_stack: bool = False,
) -> Program:
    """Translate a function whose parameters have the given types."""
    unit = HostUnit(options, facts=facts, avoids_stack=avoids_stack)
    unit.ambients |= {LOG: "__global ulong *", TEAM: "__private long *", HEAP: "__private long *"}
    definition = Definition(source_of(function.__code__), function, annotations)  # type: ignore[arg-type]
    with HostTranslator(unit, definition).at(definition.source.node):
        routine = define_routine(unit, definition, parameters, is_checked=False)
        if not can_unpack(routine.result):
            raise RefusalError(
                "compiled code cannot return a function or an object to Python",
                "return numbers, arrays, or tuples of them",
            )
    if unit.lends_stack and not avoids_stack:
        return translate_program(function, annotations, parameters, options, facts, True)
    texts = [each.text for each in unit.routines.values()]
    prototypes = [f"{text[text.index('static') : text.index('{')].strip()};" for text in texts]
    entry = "\n".join(_entry(unit, routine))
    body = render_program(unit, "\n".join(prototypes), *texts, entry)
    words = sum(map(words_of, leaf_types(routine.result)))
    return Program(_helpers(body) + body, unit, routine.result, words)


def _helpers(body: str) -> str:
    text = resources.files(__package__).joinpath("helpers.cl").read_text(encoding="utf-8")
    used = set(re.findall(r"\bomp_\w+", body))
    for name, arity, serial in ROUTINES.values():
        if name in used:
            head = "void" if serial is None else "__attribute__((pure)) int"
            text += f"{head} {name}({', '.join(['int'] * arity) or 'void'});\n"
    return text.replace("FREE", FREE) + "\n"


def _entry(unit: HostUnit, routine: Routine) -> Iterator[str]:
    inputs = [leaf for type_ in routine.parameters.values() for leaf in leaf_types(type_)]
    names = [f"input_{position}" for position in range(len(inputs))]
    captured = [leaf for _, _, value in unit.captured_memory.values() for leaf in value.leaves()]
    outputs: list[tuple[Leaf, str]] = []

    def output(leaf: Leaf, _: str) -> str:
        outputs.append((leaf, f"output_{len(outputs)}"))
        return outputs[-1][1]

    result = build(routine.result, output, "")
    received = [*zip(inputs, names, strict=True)]
    received += (pair for n in captured for pair in zip(leaf_types(n.type), [n.code], strict=True))
    yield f"__attribute__((nodebug)) void {ENTRY}("
    yield f"    __global ulong *inputs, __global ulong *outputs, __global ulong *{LOG})\n{{"
    yield "    long team[PY_TEAM_WORDS], heap = 0;"
    yield f"    __private long *{TEAM} = py_new_team(team, 0, 1, 0, 0, INT_MAX);"
    yield f"    __private long *{HEAP} = &heap;"
    yield from (f"    {c.declare(c.type_name(leaf), name)};" for leaf, name in received)
    yield from (f"    {c.declare(c.type_name(leaf), name)} = 0;" for leaf, name in outputs)
    yield from _moves(received, "    __builtin_memcpy(&{0}, inputs + {1}, sizeof {0});")
    if isinstance(routine.result, Static | Compound):
        addresses = [f"&{name}" for _, name in outputs]
        yield f"    {c.call(routine.name, *names, *addresses, *routine.ambients)};"
    else:
        yield f"    {result.code} = {c.call(routine.name, *names, *routine.ambients)};"
    yield from _moves(outputs, "    __builtin_memcpy(outputs + {1}, &{0}, sizeof {0});")
    if any("py_allocate" in each.text for each in unit.routines.values()):
        kept, arena = [f"(long){each}" for each in pointers_in(result)], header_word(ARENA)
        yield f"    py_hand_over({arena}, (ulong)&heap);"
        yield f"    py_collect(&heap, {len(kept)}, (__private long[]){{{', '.join(kept) or '0'}}});"
        yield f"    {arena} = heap;"
    yield "}"


def _moves(variables: list[tuple[Leaf, str]], template: str) -> Iterator[str]:
    position = 0
    for leaf, name in variables:
        yield template.format(name, position)
        position += words_of(leaf)
