"""Helper functions, and what annotations on parameters mean."""

import functools
import inspect
import sys
import types
import typing
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ParamSpec, TypeVar

import numpy as np

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

_NUMBER_CLASSES = {bool, int, float, complex, *(np.dtype(code).type for code in "?bBhHiIlLefdFD")}


@dataclass(frozen=True)
class Annotations:
    """By parameter name, or "return": the class to convert to, or the dtype an array must have."""

    numbers: dict[str, type]
    arrays: dict[str, np.dtype[Any]]

    @classmethod
    def of(cls, target: Callable[..., Any]) -> "Annotations":
        """Read a function's annotations, leaving out those that only editors understand."""
        found = cls({}, {})
        for name, written in _written(target).items():
            annotation = _evaluated(written, target)
            if isinstance(annotation, type) and annotation in _NUMBER_CLASSES:
                found.numbers[name] = annotation
            elif element := _element_class(annotation):
                found.arrays[name] = np.dtype(element)
        return found

    def bind(
        self, name: str, signature: inspect.Signature, arguments: Any, keywords: dict[str, Any]
    ) -> inspect.BoundArguments:
        """Match a call's arguments with the parameters, and convert or check each."""
        try:
            bound = signature.bind(*arguments, **keywords)
        except TypeError as error:
            raise TypeError(f"{name}{signature}: {error}") from None
        bound.apply_defaults()
        for parameter, value in bound.arguments.items():
            bound.arguments[parameter] = self.apply(parameter, value)
        return bound

    def apply(self, name: str, value: Any) -> Any:
        """Convert or check the argument called `name`."""
        if name in self.numbers:
            kind = self.numbers[name]
            if not isinstance(value, int | float | complex | np.number | np.bool_):
                raise TypeError(f"'{name}' must be a {kind.__name__}, not {type(value).__name__}")
            return kind(value)
        if name in self.arrays:
            found = getattr(value, "dtype", type(value).__name__)
            if isinstance(found, np.dtype | str) and found != self.arrays[name]:
                raise TypeError(f"'{name}' must be an array of {self.arrays[name]}, not {found}")
        return value


_NONE = Annotations({}, {})


def signature_of(target: Callable[..., Any], follow_wrapped: bool = True) -> inspect.Signature:
    """Inspect a user's function, whose annotations may name what only type checkers import."""
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        return inspect.signature(
            target, follow_wrapped=follow_wrapped, annotation_format=Format.FORWARDREF
        )
    return inspect.signature(target, follow_wrapped=follow_wrapped)


def _written(target: Callable[..., Any]) -> dict[str, Any]:
    if sys.version_info >= (3, 14):
        from annotationlib import Format, get_annotations

        return get_annotations(target, format=Format.FORWARDREF)
    return inspect.get_annotations(target)


def _evaluated(annotation: object, target: Callable[..., Any]) -> object:
    """Undo `from __future__ import annotations`, as far as the names exist at run time."""
    if not isinstance(annotation, str):
        return annotation
    try:
        return eval(annotation, target.__globals__)
    except NameError:
        return None


def _element_class(annotation: object) -> type | None:
    """Find `np.float32` in `NDArray[np.float32]` or `ml.Array[np.float32]`."""
    if typing.get_origin(annotation) in (typing.Union, types.UnionType):
        first, *others = typing.get_args(annotation)
        return _element_class(first) if all(hasattr(n, "__dlpack__") for n in others) else None
    if getattr(typing.get_origin(annotation), "__name__", "") not in ("ndarray", "NDArray"):
        return None
    element = typing.get_args(annotation)[-1]
    element = (typing.get_args(element) or (element,))[0]
    return typing.cast(type, element) if element in _NUMBER_CLASSES else None


def function(target: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Mark a function as a helper for kernels. It stays callable from ordinary Python.

    Arguments and results annotated with a number type are converted to it, in both uses.
    """
    annotations, signature = Annotations.of(target), signature_of(target)
    if not annotations.numbers and not annotations.arrays:
        return target

    @functools.wraps(target)
    def converting(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        bound = signature.bind(*arguments, **keywords)
        bound.apply_defaults()
        for name, value in bound.arguments.items():
            bound.arguments[name] = annotations.apply(name, value)
        return typing.cast(Result, annotations.apply("return", target(*bound.args, **bound.kwargs)))

    vars(converting)["manylane_helper"] = (converting, target, annotations)
    return converting


def unwrap(helper: Callable[..., Any]) -> tuple[Callable[..., Any], Annotations]:
    """Return the function as written, and the annotations that `function` gave effect to."""
    wrapper, target, annotations = getattr(helper, "manylane_helper", (None, helper, _NONE))
    # Another decorator may have copied the attribute to a wrapper of its own.
    return (target, annotations) if wrapper is helper else (helper, _NONE)
