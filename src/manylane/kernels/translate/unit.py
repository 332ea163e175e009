"""The state shared by all functions that go into one OpenCL C program."""

import functools
import operator
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any

from manylane.kernels.errors import Span
from manylane.kernels.language.functions import Annotations, unwrap
from manylane.kernels.translate import c
from manylane.kernels.translate.source import Source, source_of
from manylane.kernels.translate.types import CONTAINERS, Kind, Leaf, Type, fingerprint
from manylane.kernels.translate.values import Value, build, compound, static

Reader = Callable[[], Any]


@dataclass(frozen=True)
class Options:
    """What a translation depends on, besides the function and its argument types."""

    memory_type: Callable[[object, str], Type | None]
    """Gives the type of a captured array, record or image under a name; None for other objects."""
    boundscheck: bool = False
    wraparound: bool = True
    contract: bool = True
    has_double: bool = True
    huge_launch: bool = False
    narrow_offsets: bool = True
    """Whether offsets into small arrays are computed in 32 bits, as suits work-items."""
    local_size: tuple[int, ...] | None = None
    """The size of every group, when the kernel needs it as a constant."""


@dataclass(frozen=True)
class Definition:
    """A function to translate. One defined inside a kernel has a `parent` translator."""

    source: Source
    function: FunctionType = field(compare=False)
    annotations: Annotations = field(hash=False)
    parent: Any = None

    @classmethod
    def of(cls, function: Callable[..., Any]) -> "Definition":
        """Describe a function object."""
        target, annotations = unwrap(function)
        assert isinstance(target, FunctionType)
        # A function that a tool has put together brings its own syntax.
        source = vars(target).get("manylane_source") or source_of(target.__code__)
        return cls(source, target, annotations)


class Capture:
    """A constant from outside the kernel. The translation is stale once it changes."""

    def __init__(self, read: Reader) -> None:
        self.read = read
        self.value = read()
        self._key = fingerprint(self.value)
        self._is_frozen = _is_frozen(self.value)

    def is_current(self) -> bool:
        """Tell whether the constant still has the value that was translated."""
        try:
            now = self.read()
        except (AttributeError, LookupError, ValueError):
            return False
        if now is self.value and self._is_frozen:
            return True
        if fingerprint(now) != self._key:
            return False
        self.value = now
        return True


def _is_frozen(value: object) -> bool:
    """Tell whether being the same object is enough to have the same fingerprint."""
    if isinstance(value, tuple):
        return all(map(_is_frozen, value))
    return not isinstance(value, CONTAINERS)


@dataclass(frozen=True)
class Site:
    """A `print`, or a place that raises `error`, with the type of the arguments it reports."""

    at: Span
    arguments: Type
    error: type[BaseException] | None = None
    keywords: tuple[tuple[str, Any], ...] = ()


@dataclass(frozen=True)
class CFunction:
    """A translated function. One that has nothing to do at run time has no code, and no name.

    It takes the leaves of its parameters, then a pointer for each leaf of a compound result, then
    its ambients.
    """

    name: str
    result: Type
    ambients: list[str]
    has_effects: bool
    has_barriers: bool


@dataclass
class Unit:
    """One program being translated.

    An *ambient* is a variable of the kernel that helpers also need, such as a local array or a
    captured one. Each function that mentions it, or calls one that does, takes it as a parameter.
    """

    options: Options
    guarded: bool = False
    """Whether work-items can fail. One that has stores nothing more, but keeps to the barriers."""
    written: set[str] = field(default_factory=set)
    indexed: set[str] = field(default_factory=set)
    sampled: set[str] = field(default_factory=set)
    functions: dict[str, str] = field(default_factory=dict)
    ambients: dict[str, str] = field(default_factory=dict)
    declarations: dict[Hashable, tuple[str, str]] = field(default_factory=dict)
    """The names and declarations of ambient variables that the kernel itself owns."""
    captures: dict[Hashable, Capture] = field(default_factory=dict)
    captured_memory: dict[Hashable, tuple[Reader, str, Value]] = field(default_factory=dict)
    sites: list[Site] = field(default_factory=list)
    translated: dict[Hashable, CFunction] = field(default_factory=dict)
    stack: list[tuple[object, ...]] = field(default_factory=list)
    effects: int = 0
    barriers: int = 0
    dimensions: int = 1
    uses_groups: bool = False
    can_fail: bool = False

    def define(self, wish: str, text: str) -> str:
        """Add a C function, whose `text` has a NUL for its name, unless it is there already.

        The name is provisional: layout drops unused functions, and then numbers the others.
        Text without a NUL is always kept.
        """
        if text not in self.functions:
            self.functions[text] = f"py_{c.identifier(wish).rstrip('_')}__{len(self.functions)}"
        return self.functions[text]

    def ambient(self, type_text: str, wish: str) -> str:
        """Name a new ambient variable."""
        name = c.unused(f"py_{c.identifier(wish).rstrip('_')}_", self.ambients)
        self.ambients[name] = type_text
        return name

    def capture(self, key: Hashable, read: Reader, name: str) -> Value:
        """Bring in something from outside: memory as a hidden argument, else as a constant."""
        if key in self.captured_memory:
            return self.captured_memory[key][2]
        origin = f"{name} (captured)" + "'" * len(self.captured_memory)
        if type_ := self.options.memory_type(read(), origin):
            value = build(type_, self._ambient_leaf, name)
            self.captured_memory[key] = read, origin, value
            return value
        found = self.captures.setdefault(key, Capture(read)).value
        if not isinstance(found, tuple | list):
            return static(found)
        items = [self._capture_item(found, position, name) for position in range(len(found))]
        return compound(Kind.TUPLE, items, type(found) if hasattr(found, "_fields") else None)

    def watch(self, owner: object, name: str) -> Any:
        """Return an attribute of a class or function, which may be replaced like any constant."""
        read = functools.partial(getattr, owner, name)
        return self.captures.setdefault((id(owner), name), Capture(read)).value

    def _capture_item(self, sequence: Any, position: int, name: str) -> Value:
        if isinstance(sequence[position], int | float | str):
            return static(sequence[position])
        read = functools.partial(operator.getitem, sequence, position)
        return self.capture((id(sequence), position), read, name)

    def _ambient_leaf(self, leaf: Leaf, label: str) -> str:
        return self.ambient(c.type_name(leaf), label)
