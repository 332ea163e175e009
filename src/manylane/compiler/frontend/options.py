"""Build options: split into words, looked up in one table, and gathered for clang.

Only words that this module makes reach clang, so an option string cannot smuggle in others.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Flag, auto
from typing import NamedTuple

from manylane.compiler.frontend.errors import OptionError


class Stage(Flag):
    """The calls that accept an option. clBuildProgram takes what clCompileProgram does."""

    COMPILE = auto()
    LINK = auto()


class Language(NamedTuple):
    """A language as clang names it, and the version of OpenCL C that it builds on."""

    kind: str
    standard: str
    version: int


class Switch(NamedTuple):
    """An option without a value: where it is valid, and what it stands for in clang."""

    stages: Stage
    clang: tuple[str, ...] | None = None  # None: clang has an option of the same name


_CXX_2021 = Language("clcpp", "clc++2021", 300)

LANGUAGES = {
    "CL1.0": Language("cl", "CL1.0", 100),
    "CL1.1": Language("cl", "CL1.1", 110),
    "CL1.2": Language("cl", "CL1.2", 120),
    "CL2.0": Language("cl", "CL2.0", 200),
    "CL3.0": Language("cl", "CL3.0", 300),
    "CLC++": Language("clcpp", "clc++1.0", 200),
    "CLC++1.0": Language("clcpp", "clc++1.0", 200),
    "CLC++2021": _CXX_2021,
}

_BOTH = Stage.COMPILE | Stage.LINK

SWITCHES = {
    "-cl-single-precision-constant": Switch(Stage.COMPILE),
    "-cl-denorms-are-zero": Switch(_BOTH, ()),
    "-cl-fp32-correctly-rounded-divide-sqrt": Switch(Stage.COMPILE),
    "-cl-opt-disable": Switch(Stage.COMPILE, ()),
    "-cl-strict-aliasing": Switch(Stage.COMPILE, ()),
    "-cl-uniform-work-group-size": Switch(Stage.COMPILE),
    "-cl-no-subgroup-ifp": Switch(_BOTH, ()),
    "-cl-mad-enable": Switch(Stage.COMPILE),
    "-cl-no-signed-zeros": Switch(_BOTH),
    "-cl-no-signed-zeroes": Switch(_BOTH, ("-cl-no-signed-zeros",)),
    "-cl-unsafe-math-optimizations": Switch(_BOTH),
    "-cl-finite-math-only": Switch(_BOTH),
    "-cl-fast-relaxed-math": Switch(_BOTH),
    "-cl-kernel-arg-info": Switch(Stage.COMPILE, ()),
    "-w": Switch(Stage.COMPILE),
    "-g": Switch(_BOTH, ("-debug-info-kind=limited", "-dwarf-version=5", "-gembed-source")),
    "-manylane-robust": Switch(_BOTH, ()),
    "-create-library": Switch(Stage.LINK, ()),
    "-enable-link-options": Switch(Stage.LINK, ()),
}

# Tuning for other drivers, which programs pass without asking whose driver they have.
_IGNORED = re.compile(r"-cl-(nv|intel|amd|arm)-[\w=.,-]+|-O[0-5s]|-f(no-)?bin-\w+")
_WARNING = re.compile(r"-W[a-z][\w=+#-]*")
_MACRO = re.compile(r"[A-Za-z_$][\w$]*(\([\w\s,.]*\))?(=.*)?")
_WITH_VALUE = ("-D", "-U", "-I", "-x")

_PIECE = re.compile(
    r"""(?P<space>\s+)
      | \\(?P<escaped>["'\ ])
      | (?P<character>'(?:[^\\']|\\.\w*)')
      | "(?P<double>(?:[^"\\]|\\.)*)"
      | '(?P<single>[^']*)'
      | (?P<plain>[^"])""",
    re.VERBOSE | re.DOTALL,
)


@dataclass(slots=True)
class Options:
    """A parsed option string."""

    language: Language = LANGUAGES["CL1.2"]
    switches: set[str] = field(default_factory=set)
    include_folders: list[str] = field(default_factory=list)
    clang_arguments: list[str] = field(default_factory=list)

    def has(self, *switches: str) -> bool:
        """Tell whether any of the switches was given."""
        return not self.switches.isdisjoint(switches)


def parse_options(text: str, stage: Stage = Stage.COMPILE) -> Options:
    """Parse the options of one call, or raise OptionError."""
    options = Options()
    words = iter(split_words(text))
    for word in words:
        if word in SWITCHES and stage in SWITCHES[word].stages:
            options.switches.add(word)
            arguments = SWITCHES[word].clang
            options.clang_arguments += (word,) if arguments is None else arguments
        elif not word or _IGNORED.fullmatch(word):
            continue
        elif stage is Stage.LINK:
            raise OptionError(f"error: unknown link option '{word}'")
        else:
            _add_compile_option(options, word, words)
    if options.has("-enable-link-options") and not options.has("-create-library"):
        raise OptionError("error: -enable-link-options needs -create-library")
    return options


def split_words(text: str) -> list[str]:
    """Split at spaces outside quotes, and drop the quotes, except those of a character literal."""
    words: list[list[str]] = [[]]
    position = 0
    while position < len(text):
        piece = _PIECE.match(text, position)
        if piece is None or piece.lastgroup is None:
            raise OptionError(f"error: the quote in the options is not closed: {text[position:]}")
        position = piece.end()
        if piece.lastgroup == "space":
            words.append([])
        elif piece.lastgroup == "double":
            words[-1].append(piece["double"].replace('\\"', '"'))
        else:
            words[-1].append(piece[piece.lastgroup])
    return ["".join(pieces) for pieces in words if pieces]


def _add_compile_option(options: Options, word: str, following: Iterator[str]) -> None:
    if word.startswith("-cl-std="):
        name = word.removeprefix("-cl-std=")
        if name.upper() not in LANGUAGES:
            raise OptionError(f"error: -cl-std is '{name}', not one of {', '.join(LANGUAGES)}")
        options.language = LANGUAGES[name.upper()]
    elif _WARNING.fullmatch(word):
        options.clang_arguments.append(word)
    elif word.startswith(_WITH_VALUE):
        option, value = word[:2], word[2:] or next(following, None)
        if value is None:
            raise OptionError(f"error: the option {option} needs a value")
        _add_valued_option(options, option, value)
    else:
        raise OptionError(f"error: unknown build option '{word}'")


def _add_valued_option(options: Options, option: str, value: str) -> None:
    if option == "-I":
        options.include_folders.append(value or ".")
    elif option == "-x":
        if value not in ("cl", "clc++", "clcpp"):
            raise OptionError(f"error: -x is '{value}', not cl or clc++")
        if value != "cl" and options.language.kind == "cl":
            options.language = _CXX_2021
    elif _MACRO.fullmatch(value):
        options.clang_arguments.append(option + value)
    else:
        raise OptionError(f"error: {option} needs the name of a macro, not '{value}'")
