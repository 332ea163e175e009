"""`@jit`: finds or makes the code for a call, and runs it without the GIL."""

import contextlib
import ctypes
import functools
import inspect
import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from types import FunctionType
from typing import Any, ParamSpec, Protocol, TypedDict, TypeVar, Unpack, overload

import numpy as np

from manylane.compiler.openmp.sources import PRECISIONS
from manylane.kernels.errors import KernelError
from manylane.kernels.host.arguments import walk
from manylane.kernels.host.interop import borrow
from manylane.kernels.host.memory import Strided
from manylane.kernels.language.functions import Annotations, signature_of
from manylane.kernels.translate import Options, reports
from manylane.kernels.translate.source import source_of
from manylane.kernels.translate.types import Static, Type
from manylane.omp.api import is_plain
from manylane.omp.arguments import LARGE_BYTES, WORD, Packed, parts_of, type_of_parts
from manylane.omp.native import load_program
from manylane.omp.report import Report, Whereabouts, describe
from manylane.omp.results import Block, unpack, words_in
from manylane.omp.translate.program import ENTRY, FREE, Program, translate_program
from manylane.omp.translate.unit import ARENA, HEADER_WORDS, Facts

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result", covariant=True)

_KEPT = 32
"""How many values of its captured constants a signature keeps code for."""


class JitOptions(TypedDict, total=False):
    """The keywords of `jit`."""

    precision: str
    fastmath: bool
    contract: bool
    boundscheck: bool
    wraparound: bool
    debug: bool
    outline_first: bool
    nopython: bool
    nogil: bool
    cache: bool


class Jitted(Protocol[Parameters, Result]):
    """What `jit` makes of a function."""

    py_func: Callable[..., Any]

    def __call__(self, *args: Parameters.args, **kwargs: Parameters.kwargs) -> Result: ...

    def report(self, *arguments: Any, **keywords: Any) -> Report:
        """Say what became of each directive, for these arguments or else the latest call's."""

    def source(self, *arguments: Any, **keywords: Any) -> str:
        """Return the marked C, for these arguments or else the latest call's."""


class _Log(threading.local):
    """A thread's buffer for `print`, exceptions and what is allocated."""

    def __init__(self) -> None:
        self.whole = np.zeros(HEADER_WORDS + reports.LOG_WORDS, np.uint64)
        self.words = self.whole[HEADER_WORDS:]
        self.header = (ctypes.c_uint64 * (HEADER_WORDS + 1)).from_address(self.whole.ctypes.data)
        self.address = ctypes.c_void_p(self.words.ctypes.data)


_log = _Log()


def _captured_type(value: object, label: str) -> Type | None:
    is_memory = isinstance(value, np.void) or borrow(value) is not None
    return type_of_parts(parts_of(value, label), label) if is_memory else None


@dataclass
class _Variant:
    """The code for one signature, and for one value of each captured constant."""

    program: Program
    options: JitOptions

    def __post_init__(self) -> None:
        unit, options = self.program.unit, self.options
        self.native = load_program(
            self.program.text,
            precision=options.get("precision", "medium"),
            fast_math=options.get("fastmath", False),
            debug=options.get("debug", False),
            outline_first=options.get("outline_first", False),
            names=tuple(sorted(unit.renamed.items())) if options.get("debug") else (),
        )
        self.entry = self.native.library[ENTRY]
        self.entry.restype = None
        self.captures = list(unit.captures.values())
        self.memory = [(read, label) for read, label, _ in unit.captured_memory.values()]
        self.outputs = ctypes.c_char * (WORD * self.program.result_words)
        self.whereabouts = Whereabouts()
        """Those of the latest call."""
        if unit.uses_devices:
            from manylane.omp.offload.calls import Offloading

            self.offloading = Offloading

    def run(self, packed: Packed) -> Any:
        log, program, outputs = _log, self.program, self.outputs()
        header, offloading = log.header, None
        header[ARENA] = header[HEADER_WORDS] = 0
        if program.unit.uses_devices or program.unit.threadprivate:
            with contextlib.ExitStack() as stack:
                for variable in program.unit.threadprivate.values():
                    stack.callback(variable.leave, variable.enter())
                if program.unit.uses_devices:
                    stack.enter_context(offloading := self.offloading(program.unit, packed, header))
                    self.whereabouts = offloading.whereabouts
                self.entry(b"".join(packed.words), outputs, log.address)
        else:
            self.entry(b"".join(packed.words), outputs, log.address)
        owners: list[tuple[range, Any]] = []
        address = header[ARENA]
        while address:
            block = Block(address, self.native.library[FREE])
            owners.append((block.addresses, block))
            if offloading:
                offloading.keep_copies(block)
            address = block.following
        if header[HEADER_WORDS]:
            reports.replay(program.unit.sites, log.words, "a thread")
        if isinstance(program.result, Static):
            return program.result.value
        owners += ((range(low, high), array) for low, high, array in packed.arrays)
        owners += ((range(high, high + 1), array) for _, high, array in packed.arrays)
        result = unpack(program.result, words_in(outputs.raw), owners)
        return packed.back_on_devices(result) if packed.on_devices else result


class _Dispatcher:
    def __init__(self, function: FunctionType, options: JitOptions) -> None:
        self.function, self.options = function, options
        self.signature, self.annotations = signature_of(function), Annotations.of(function)
        self.names = list(self.signature.parameters)
        kinds = {each.kind for each in self.signature.parameters.values()}
        if inspect.Parameter.VAR_KEYWORD in kinds:
            raise TypeError(f"{function.__name__} cannot be compiled, as it takes **keywords")
        is_simple = kinds <= {inspect.Parameter.POSITIONAL_OR_KEYWORD}
        has_annotations = self.annotations.numbers or self.annotations.arrays
        self.arity = len(self.names) if is_simple and not has_annotations else -1
        self.variants: dict[Hashable, list[tuple[_Variant, object]]] = {}
        self.latest: _Variant | None = None
        self.lock = threading.RLock()
        # Read the source now, in case the file is edited before the first call.
        with contextlib.suppress(KernelError):
            source_of(function.__code__)

    def call(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        if is_plain():
            from manylane.omp.plain import run_plain

            return run_plain(self.function, self.annotations, self._bind(arguments, keywords))
        variant, packed = self.prepare(arguments, keywords)
        return variant.run(packed)

    def prepare(
        self, arguments: tuple[Any, ...], keywords: dict[str, Any]
    ) -> tuple[_Variant, Packed]:
        """Return the code for some arguments, and those with the captured arrays after them."""
        if keywords or len(arguments) != self.arity:
            arguments = tuple(self._bind(arguments, keywords).arguments.values())
        packed = self._pack(arguments)
        key = tuple(packed.keys)
        for variant, situation in self.variants.get(key, ()):
            if all(capture.is_current() for capture in variant.captures):
                whole = self._pack(arguments, variant.memory) if variant.memory else packed
                if (whole.keys, whole.are_disjoint()) == situation:
                    self.latest = variant
                    return variant, whole
        with self.lock:
            variant, packed = self._compile(arguments, packed)
            known = self.variants.get(key, [])[:_KEPT]
            self.variants[key] = [(variant, (packed.keys, packed.are_disjoint())), *known]
        self.latest = variant
        return variant, packed

    def variant_for(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> _Variant:
        if arguments or keywords or not self.names:
            return self.prepare(arguments, keywords)[0]
        if self.latest is None:
            raise ValueError(f"{self.function.__name__} is not compiled yet: give some arguments")
        return self.latest

    def _bind(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> inspect.BoundArguments:
        return self.annotations.bind(self.function.__name__, self.signature, arguments, keywords)

    def _pack(self, arguments: tuple[Any, ...], captured: Any = ()) -> Packed:
        packed = Packed()
        for value, name in zip(arguments, self.names, strict=True):
            packed.add(value, name)
        for read, label in captured:
            packed.add(read(), label)
        return packed

    def _compile(self, arguments: tuple[Any, ...], packed: Packed) -> tuple[_Variant, Packed]:
        parts = {n: parts_of(value, n) for n, value in zip(self.names, arguments, strict=True)}
        types = {name: type_of_parts(part, name) for name, part in parts.items()}
        given = self.options
        options = Options(
            _captured_type,
            given.get("boundscheck", False),
            given.get("wraparound", True),
            given.get("contract", True),
            narrow_offsets=False,
        )

        def translate(packed: Packed) -> Program:
            are_small = all(high - low < LARGE_BYTES for low, high, _ in packed.arrays)
            facts = Facts(packed.are_disjoint(), are_small, given.get("fastmath", False))
            try:
                return translate_program(self.function, self.annotations, types, options, facts)
            except KernelError as error:
                raise error.with_traceback(None) from None

        program = translate(packed)
        if captured := [(read, label) for read, label, _ in program.unit.captured_memory.values()]:
            program = translate(packed := self._pack(arguments, captured))
            parts |= {label: parts_of(read(), label) for read, label in captured}
        _check_access(program, parts)
        return _Variant(program, self.options), packed


def _check_access(program: Program, parts: dict[str, Any]) -> None:
    unit = program.unit
    for label, leaf in (pair for name, part in parts.items() for pair in walk(part, name)):
        is_read_only = (isinstance(leaf, np.ndarray) and not leaf.flags.writeable) or (
            isinstance(leaf, Strided) and not leaf.writable
        )
        if label in unit.written and (is_read_only or isinstance(leaf, np.void)):
            raise ValueError(f"the function writes to '{label}', which is read-only")
        if isinstance(leaf, Strided) and label in unit.indexed:
            raise ValueError(
                f"'{label}' is on {leaf.device}, but the function uses its elements outside a "
                "target region: pass a NumPy array, such as its .get()"
            )


@overload
def jit(
    function: Callable[Parameters, Result], /, **options: Unpack[JitOptions]
) -> Jitted[Parameters, Result]: ...
@overload
def jit(
    **options: Unpack[JitOptions],
) -> Callable[[Callable[Parameters, Result]], Jitted[Parameters, Result]]: ...
def jit(function: Any = None, /, **options: Unpack[JitOptions]) -> Any:
    """Compile a function with OpenMP directives, as `@jit` or `@jit(option=...)`.

    - `precision`: of maths functions; "high" (1 ulp), "medium" (4 ulp) or "low" (half the bits).
    - `fastmath`, `contract`, `boundscheck`, `wraparound`: as for `ml.kernel`.
    - `debug=True`: optimise nothing, so that gdb sees every variable.
    - `outline_first=True`: outline regions before optimising, to measure what that loses.
    - `nopython`, `nogil`, `cache`: accepted for Numba's sake; they always apply.
    """
    if unknown := options.keys() - JitOptions.__optional_keys__:
        known = ", ".join(JitOptions.__annotations__)
        raise TypeError(f"unknown option {min(unknown)!r}: the options are {known}")
    if options.get("precision", "medium") not in PRECISIONS:
        raise ValueError(f"precision must be one of {', '.join(map(repr, PRECISIONS))}")
    if function is None:
        return functools.partial(jit, **options)
    function = getattr(function, "py_func", function)
    if not isinstance(function, FunctionType):
        raise TypeError(f"jit compiles a def or a lambda, not {function!r}")
    dispatcher = _Dispatcher(function, options)

    # A true function, so that the translator takes it for a helper, and a class for a method.
    @functools.wraps(function)
    def jitted(*arguments: Any, **keywords: Any) -> Any:
        return dispatcher.call(arguments, keywords)

    def report(*arguments: Any, **keywords: Any) -> Report:
        variant = dispatcher.variant_for(arguments, keywords)
        call = Whereabouts() if arguments or keywords else variant.whereabouts
        return describe(variant.program.unit, variant.native.remarks, call)

    def source(*arguments: Any, **keywords: Any) -> str:
        return dispatcher.variant_for(arguments, keywords).program.text

    helper = (jitted, function, dispatcher.annotations)
    vars(jitted).update(manylane_helper=helper, py_func=function, report=report, source=source)
    return jitted
