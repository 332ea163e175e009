"""`print` and exceptions: work-items append raw values to a log, which the host reads afterwards.

Python itself does the formatting, so output is what the same function prints in plain Python. The
log is an array of 64-bit words. The first holds two 32-bit counters: the words that `print` asked
for, and whether a work-item has failed. A record is a site's number and its values. The first
failure's record is at `FAULT_START`, and printed ones follow from `PRINT_START`.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from manylane.kernels.errors import RefusalError, warn
from manylane.kernels.language.vectors import COMPONENTS, vector_class
from manylane.kernels.translate import c
from manylane.kernels.translate.translator import Translator
from manylane.kernels.translate.types import (
    Compound,
    DType,
    Kind,
    Scalar,
    Static,
    Type,
    VectorType,
    describe,
)
from manylane.kernels.translate.unit import Site
from manylane.kernels.translate.values import Value, compound, static

LOG, FAILED = "ml_log", "ml_failed"
FAULT_START, PRINT_START, LOG_WORDS = 1, 256, 2**19


def add_site(t: Translator, arguments: Type, error: type[BaseException] | None, **more: Any) -> int:
    """Register a site at the node being translated, and return its number."""
    t.unit.effects += 1
    site = Site(t.source.span(t.node), arguments, error, tuple(more.items()))
    if site not in t.unit.sites:
        t.unit.sites.append(site)
    return t.unit.sites.index(site)


def report(
    t: Translator, arguments: list[Value], error: type[BaseException] | None, **keywords: Any
) -> None:
    """Log the arguments of an exception, or if there is no `error`, of a `print`."""
    values = t.hold(compound(Kind.TUPLE, arguments))
    words = [str(add_site(t, values.type, error, **keywords)), *_words(values)]
    if len(words) > PRINT_START - FAULT_START:
        raise RefusalError("too many values to report at once", "report fewer")
    start = t.declare("uint", "record")
    request = f"ml_claim_fault({LOG})" if error else f"ml_reserve({LOG}, {len(words)})"
    t.emit(f"{start} = {c.choose(f'*{FAILED}', '0', request) if t.unit.guarded else request};")
    t.emit(
        f"if ({start}) {{", *(f"{LOG}[{start} + {at}] = {w};" for at, w in enumerate(words)), "}"
    )


def fail(t: Translator, error: type[BaseException], arguments: list[Value]) -> None:
    """Raise an exception on the host, and keep this work-item from having further effects."""
    report(t, arguments, error)
    t.unit.can_fail = True
    t.emit(f"*{FAILED} = true;")
    t.after_failure(is_certain=True)


def check_step(t: Translator, step: Value, owner: str) -> Value:
    """Raise `ValueError` if the step of a range or a slice is zero, where that is checked."""
    if not step.integer.low <= 0 <= step.integer.high or not t.checks_steps:
        return step
    step = t.hold(step)
    t.emit(f"if ({c.infix(step.code, '==', '0')}) {{")
    with t.inside(t.block, t.scope.copy()):
        fail(t, ValueError, [static(f"the step of a {owner} must not be zero")])
    t.emit("}")
    return step


def _words(value: Value) -> Iterator[str]:
    match value.type:
        case Compound(Kind.TUPLE | Kind.TEXT):
            for item in value.items:
                yield from _words(item)
        case VectorType(dtype, count):
            yield from (_word(f"{value.code}.{letter}", dtype) for letter in COMPONENTS[:count])
        case Scalar(dtype) if dtype.kind == "c":
            yield from (_word(f"{value.code}.{letter}", np.finfo(dtype).dtype) for letter in "xy")
        case Scalar(dtype):
            yield _word(value.code, dtype)
        case other if not value.is_static:
            raise RefusalError(f"kernels cannot print: {describe(other)}", "print its elements")


def _word(code: str, dtype: DType) -> str:
    if dtype.kind != "f":
        return code
    return f"ml_double_bits({code})" if dtype == np.float64 else f"as_uint({code})"


def _decode(type_: Type, words: Iterator[int]) -> Any:
    match type_:
        case Static(value=value):
            return value
        case Compound(kind, items, detail):
            values = [_decode(item, words) for item in items]
            if kind is Kind.TEXT:
                return detail.format(*values)
            return detail(*values) if detail else tuple(values)
        case VectorType(dtype, count):
            return vector_class(dtype, count)([_number(dtype, words) for _ in range(count)])
    assert isinstance(type_, Scalar)
    if type_.weak and type_.kind == "i":
        word = next(words)
        return word - (word >> 63 << 64)
    number = _number(type_.dtype, words)
    return number.item() if type_.weak else number


def _number(dtype: DType, words: Iterator[int]) -> Any:
    if dtype.kind == "c":
        part = np.finfo(dtype).dtype
        return dtype.type(complex(_number(part, words), _number(part, words)))
    word = np.uint64(next(words))
    if dtype.kind != "f":
        return word.astype(dtype)
    return word.view(dtype) if dtype == np.float64 else dtype.type(word.astype("u4").view("f4"))


def printed_words(log: NDArray[np.uint64]) -> int:
    """Return how many words `print` asked for, which may be more than the log holds."""
    return int(log[:1].view(np.uint32)[0])


def replay(sites: list[Site], log: NDArray[np.uint64], who: str = "a work-item") -> None:
    """Print what the work-items printed, and raise what the first to fail raised."""
    words = iter(log[PRINT_START : PRINT_START + printed_words(log)].tolist())
    for number in words:
        if number >= len(sites):
            warn("the kernel printed too much: the rest is lost", RuntimeWarning)
            break
        print(*_decode(sites[number].arguments, words), **dict(sites[number].keywords))
    if log[:1].view(np.uint32)[1]:
        site = sites[log[FAULT_START]]
        assert site.error
        error = site.error(
            *_decode(site.arguments, iter(log[FAULT_START + 1 : PRINT_START].tolist()))
        )
        error.add_note(f"{site.at}: raised by {who} of {site.at.function}")
        site.at.raise_here(error)
