"""`omp(...)` as plain Python runs it, where only declarations have any effect."""

import inspect
import sys
from collections.abc import Callable
from typing import Any, TypeVar

from manylane.kernels.errors import Span
from manylane.kernels.language.functions import signature_of
from manylane.omp.directives import PREFIX, Directive, parse_directive, variable_of
from manylane.omp.threadprivate import declare_threadprivate

Function = TypeVar("Function", bound=Callable[..., Any])

REDUCTIONS = "__omp_reductions__"
"""The global in which a module keeps its `declare reduction` directives."""
SIMD = "__omp_simd__"
"""The attribute in which a function keeps its `declare simd` directives."""


class omp:  # noqa: N801
    """A directive: `with omp("parallel"):`, `omp("barrier")` or `@omp("declare simd")`.

    Outside a compiled function only declarations have any effect.
    """

    def __init__(self, text: str, /) -> None:
        if not isinstance(text, str):
            raise TypeError(f"a directive is a string, not {text!r}")
        self._text = bare = PREFIX.sub("", text)
        frame = sys._getframe(1)
        is_global = bare.startswith("threadprivate") and frame.f_locals is frame.f_globals
        if is_global or bare.split()[:1] == ["declare"]:
            caller = inspect.getframeinfo(frame)
            line = (caller.code_context or [text])[0].rstrip()
            column = max(line.find(text), 0)

            def locate(start: int, end: int) -> Span:
                place = caller.filename, caller.function, caller.lineno
                return Span(*place, column + start, max(end - start, 1), line)

            self._directive = parse_directive(text, locate)
            if declaration := self._directive.find("declare reduction"):
                name = declaration.kind.partition(":")[0].strip()
                frame.f_globals.setdefault(REDUCTIONS, {})[name] = self._directive
            declare_threadprivate(self._directive, frame.f_globals)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        pass

    def __call__(self, function: Function) -> Function:
        if self._text.split()[:2] not in (["declare", "simd"], ["declare", "target"]):
            raise TypeError("only 'declare simd' and 'declare target' can decorate a function")
        check_declaration(self._directive, list(signature_of(function).parameters))
        if self._directive.name == "declare simd":
            setattr(function, SIMD, (self._directive, *getattr(function, SIMD, ())))
        return function


def check_declaration(directive: Directive, parameters: list[str]) -> None:
    """Check that a `declare simd` speaks of parameters, and of each in one way."""
    stepped = directive.names("uniform", "linear")
    for clause in directive.each("uniform", "linear", "aligned"):
        for name in map(variable_of, clause.items):
            if name not in parameters:
                hint = f"list some of {', '.join(parameters)}"
                clause.refuse(f"'{name}' is not a parameter", hint)
            if stepped.count(name) > 1:
                clause.refuse(f"'{name}' is uniform or linear twice", "list it once")
