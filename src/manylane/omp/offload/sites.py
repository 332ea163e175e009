"""The places at which compiled code calls back into Python, and the words that it passes."""

import ctypes
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from manylane.kernels.errors import Span
from manylane.kernels.translate.types import Kind, Scalar, Type, leaf_types
from manylane.kernels.translate.values import NONE, Value, compound, convert
from manylane.omp.arguments import WORD, words_of
from manylane.omp.results import Numbers
from manylane.omp.translate.frames import steady
from manylane.omp.translate.translator import HostTranslator
from manylane.omp.translate.unit import CALL_BACK, header_word

if TYPE_CHECKING:
    from manylane.omp.offload.version import Version

ON_HOST = -1
"""The device's number when an `if` clause is false."""
SIZES = ("num_teams", "thread_limit", "num_threads")

NOTHING = compound(Kind.TUPLE, [])


@dataclass(frozen=True)
class Map:
    """An item of a clause that moves an array."""

    kind: str
    is_always: bool
    name: str


@dataclass(eq=False)
class Site:
    """A place that calls back, with words that `outputs` then replace.

    First comes the `layout`: the device's number, the arrays of `maps`, and the variables that are
    not plain numbers, which a region pairs with the arrays that it captures. Then come `numbers`:
    SIZES, the counts of the loops, and `number_names`.
    """

    action: str
    at: Span
    maps: list[Map]
    is_structured: bool = False
    """Whether what this enters will all leave at once, as at the end of `target data`."""
    words: Any = None
    layout: Type = NONE.type
    layout_size: int = 0
    numbers: Numbers = field(default_factory=Numbers)
    loops: int = 0
    number_names: list[str] = field(default_factory=list)
    cells: list[str] = field(default_factory=list)
    """The last of `number_names`: variables that all work-items share."""
    unlisted: dict[int, str] = field(default_factory=dict)
    """The arrays that a region uses and no `map` lists, by their places among its variables."""
    outputs: dict[str, Scalar] = field(default_factory=dict)
    version: "Version | None" = None
    refusal: str = ""
    """Why translation could make no device version."""
    late_refusal: str = ""
    """Why the device version was given up at its launch."""
    routine: Callable[..., Any] | None = None
    """What to call with the variables, if this is no directive."""


def call_back(
    t: HostTranslator,
    site: Site,
    layout: list[Value],
    numbers: Sequence[Value] = (),
    status: str = "",
) -> str:
    """Pass values to Python, if there is a device. Return the array of words."""
    # A constant has no words, unless its type forgets it.
    numbers = [convert(each, steady(each.type)) if each.is_static else each for each in numbers]
    given = compound(Kind.TUPLE, [compound(Kind.TUPLE, layout), *numbers])
    t.copy([(whole := t.fresh(given.type, "input"), given)])
    site.layout, site.numbers = whole.items[0].type, Numbers([each.number for each in numbers])
    site.layout_size, site.words = _size(site.layout), ctypes.c_char * _size(whole.type)
    t.unit.targets.append(site)
    t.unit.effects += 1
    t.unit.uses_devices = True
    size = max(_size(whole.type), sum(map(_size, site.outputs.values())), WORD)
    words = t.declare("ulong", "words", f"[{size // WORD}]")
    t.emit(f"if ({header_word(CALL_BACK)}) {{", f"__builtin_memset({words}, 0, sizeof {words});")
    move_words(t, whole, "__builtin_memcpy({words} + {at}, &{code}, sizeof {code});", words)
    call = f"__omp_call_back({header_word(CALL_BACK)}, {len(t.unit.targets) - 1}, {words});"
    t.emit(f"{status} = {call}" if status else call, "}")
    return words


def _size(type_: Type) -> int:
    return WORD * sum(map(words_of, leaf_types(type_)))


def move_words(t: HostTranslator, value: Value, template: str, words: str) -> None:
    """Write a statement for each leaf of a value and its place among some words."""
    position = 0
    for leaf, type_ in zip(value.leaves(), leaf_types(value.type), strict=True):
        t.emit(template.format(words=words, at=position, code=leaf.code))
        position += words_of(type_)
