"""`@ml.kernel`: finds or makes the right code for a launch, and runs it."""

import ast
import contextlib
import functools
import inspect
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from types import FunctionType
from typing import Any, Generic, NoReturn, ParamSpec, TypedDict, Unpack, overload

from manylane.kernels.errors import ArgumentTypeError, FallbackWarning, KernelError, warn
from manylane.kernels.host.arguments import PLAIN_KEYS, take_apart
from manylane.kernels.host.compiled import Compiled
from manylane.kernels.host.devices import PYTHON, OpenCLDevice, current_device, selection
from manylane.kernels.host.geometry import Brackets, Geometry, mentions_later_dimension
from manylane.kernels.host.memory import Strided, in_order
from manylane.kernels.host.placement import choose_device
from manylane.kernels.host.plain import run_plain
from manylane.kernels.host.staging import TransferWatch, run_staged
from manylane.kernels.host.variants import Settings, Variant, Variants
from manylane.kernels.language.functions import Annotations, signature_of, unwrap
from manylane.kernels.translate.source import source_of

Parameters = ParamSpec("Parameters")

_REMEMBERED_SIZES = 64


def _quick_key(argument: Any) -> Hashable:
    """Return a key for an argument that is ready to pass as it is, and None for any other."""
    if key := PLAIN_KEYS.get(type(argument)):
        return key(argument)
    return argument.key if isinstance(argument, Strided) and not argument.memory.partner else None


class Kernel(Generic[Parameters]):
    """A Python function that runs once for each work-item: `kernel[sizes](arguments)`."""

    def __init__(self, function: Callable[Parameters, object], settings: Settings) -> None:
        self.function = unwrap(function)[0]
        if not isinstance(self.function, FunctionType):
            raise TypeError(f"a kernel is made from a def or a lambda, not {function!r}")
        functools.update_wrapper(self, self.function)
        self._name, self._settings = self.function.__name__, settings
        self._signature = signature_of(self.function, follow_wrapped=False)
        self._annotations = Annotations.of(self.function)
        self._variants = Variants(self.function, settings)
        self._watch = TransferWatch(self._name)
        self._launchers: dict[Any, Callable[Parameters, None]] = {}
        self._ready: dict[Hashable, tuple[Variant, Compiled, bool]] = {}
        """Code for arguments that need no preparation, and whether they also settle the device."""
        parameters = self._signature.parameters.values()
        is_simple = all(each.kind <= each.POSITIONAL_OR_KEYWORD for each in parameters)
        self._arity = len(parameters) if is_simple else -1
        classes = map(self._annotations.numbers.get, self._signature.parameters)
        self._classes = [(position, each) for position, each in enumerate(classes) if each]
        self._has_warned = False
        # Read the source now, in case the file is edited before the first launch.
        with contextlib.suppress(KernelError):
            source_of(self.function.__code__)

    def __repr__(self) -> str:
        return f"<kernel {self._name}{self._signature}>"

    def __call__(self, *_: object, **__: object) -> NoReturn:
        raise TypeError(f"give the number of work-items in brackets: {self._name}[n](...)")

    def __getitem__(self, sizes: Brackets) -> Callable[Parameters, None]:
        """Choose the global size, and perhaps the local one; calling the result launches."""
        try:
            return self._launchers[sizes]
        except (KeyError, TypeError):
            launcher = functools.partial(self._launch, Geometry.parse(sizes))
        if len(self._launchers) >= _REMEMBERED_SIZES:
            self._launchers.clear()
        with contextlib.suppress(TypeError):
            self._launchers[sizes] = launcher
        return launcher

    __iter__ = None

    def __get__(self, instance: object, _: type | None = None) -> Any:
        """Pass an instance first, as for any method."""
        return self if instance is None else _Method(self, instance)

    def source(self, *arguments: Parameters.args, **keywords: Parameters.kwargs) -> str:
        """Return the OpenCL C that a launch with these arguments would run."""
        parts = self._take_apart(self._bind(arguments, keywords))
        try:
            return self._variants.find(choose_device(parts), parts, Geometry((1,)))[
                0
            ].translation.text
        except KernelError as error:
            raise error.with_traceback(None) from None

    def _launch(self, geometry: Geometry, /, *arguments: Any, **keywords: Any) -> None:
        if keywords or len(arguments) != self._arity:
            given = tuple(self._bind(arguments, keywords).arguments.values())
        else:
            given = arguments
            for position, class_ in self._classes:
                if type(value := given[position]) is not class_ and type(value) in PLAIN_KEYS:
                    given = (*given[:position], class_(value), *given[position + 1 :])
        keys = tuple(map(_quick_key, given))
        situation = (keys, geometry.is_huge, selection.get())
        ready = self._ready.get(situation)
        if ready and ready[0].is_current() and (ready[2] or current_device() is ready[1].device):
            ready[1].launch(geometry, given)
            return
        bound = self._bind(arguments, keywords)
        try:
            found = self._launch_carefully(geometry, bound)
        except (KernelError, ArgumentTypeError) as error:
            if not self._settings.fallback:
                raise error.with_traceback(None) from None
            if not self._has_warned:
                self._has_warned = True
                warn(f"{self._name} runs as plain Python, because of\n{error}", FallbackWarning)
            found = None
        if found is None:
            self._run_plain(geometry, bound)
        elif None not in keys and found[0].is_general:
            has_array = any(isinstance(each, Strided) for each in given)
            self._ready[situation] = (*found, has_array or bool(selection.get()))

    def _launch_carefully(
        self, geometry: Geometry, bound: inspect.BoundArguments
    ) -> tuple[Variant, Compiled] | None:
        """Launch with arguments of any kind, unless the device is plain Python."""
        if selection.get()[-1:] == (PYTHON,):
            return None
        parts = self._take_apart(bound)
        device = choose_device(parts)
        if not isinstance(device, OpenCLDevice):
            return None
        variant, placement = self._variants.find(device, parts, geometry)
        arguments = list(placement.parts.values())
        written = placement.written(variant.translation.unit.written)
        if variant.compiled is None:
            fastmath = self._settings.fastmath
            variant.compiled = Compiled(device, variant.translation, arguments, fastmath)
        launch = functools.partial(variant.compiled.launch, geometry, arguments)
        with in_order(placement.arrays):
            run_staged(device, placement.staging, written, self._watch, launch)
        return variant, variant.compiled

    def _run_plain(self, geometry: Geometry, bound: inspect.BoundArguments) -> None:
        is_multidimensional = geometry.is_pair and self._is_multidimensional(geometry, bound)
        run_plain(self.function, geometry.resolved(is_multidimensional), bound)

    def _is_multidimensional(self, geometry: Geometry, bound: inspect.BoundArguments) -> bool:
        with contextlib.suppress(KernelError, TypeError):
            variant, _ = self._variants.find(PYTHON, self._take_apart(bound), geometry)
            return variant.translation.unit.dimensions > 1
        with contextlib.suppress(KernelError):
            return mentions_later_dimension(ast.unparse(source_of(self.function.__code__).node))
        return False

    def _bind(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> inspect.BoundArguments:
        return self._annotations.bind(self._name, self._signature, arguments, keywords)

    def _take_apart(self, bound: inspect.BoundArguments) -> dict[str, Any]:
        return {name: take_apart(value, name) for name, value in bound.arguments.items()}


@dataclass(frozen=True)
class _Method:
    kernel: Kernel[...]
    instance: object

    def __getitem__(self, sizes: Brackets) -> Callable[..., None]:
        return functools.partial(self.kernel[sizes], self.instance)

    def source(self, *arguments: object, **keywords: object) -> str:
        return self.kernel.source(self.instance, *arguments, **keywords)


class KernelOptions(TypedDict, total=False):
    """The keywords of `kernel`; `Settings` says what they mean."""

    boundscheck: bool
    wraparound: bool
    contract: bool
    fastmath: bool
    fallback: bool


@overload
def kernel(
    function: Callable[Parameters, object], /, **options: Unpack[KernelOptions]
) -> Kernel[Parameters]: ...
@overload
def kernel(
    **options: Unpack[KernelOptions],
) -> Callable[[Callable[Parameters, object]], Kernel[Parameters]]: ...
def kernel(function: Any = None, /, **options: Unpack[KernelOptions]) -> Any:
    """Make a kernel of a function, as `@ml.kernel` or `@ml.kernel(option=...)`.

    - `boundscheck=True`: a bad index raises `IndexError`.
    - `wraparound=False`: computed indices are never negative, which saves a test on each.
    - `contract=False`: never fuse a multiplication and an addition, so that bits match NumPy's.
    - `fastmath=True`: assume that floats are finite, and let the compiler reorder them.
    - `fallback=True`: run as plain Python, with a warning, if the function cannot be translated.
    """
    if unknown := options.keys() - KernelOptions.__optional_keys__:
        known = ", ".join(KernelOptions.__annotations__)
        raise TypeError(f"unknown kernel option {min(unknown)!r}: the options are {known}")
    make = functools.partial(Kernel, settings=Settings(**options))
    return make if function is None else make(function)
