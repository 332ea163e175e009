"""`ml.Program`: kernels in OpenCL C, launched like those in Python."""

import functools
import re
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import pyopencl as cl

from manylane.kernels import elementwise
from manylane.kernels.host.arguments import packer
from manylane.kernels.host.devices import Device, OpenCLDevice, current_device
from manylane.kernels.host.geometry import Brackets, Geometry, mentions_later_dimension
from manylane.kernels.host.images import Image
from manylane.kernels.host.interop import borrow
from manylane.kernels.host.memory import Strided, allocate, in_order
from manylane.kernels.host.placement import Placement, choose_device
from manylane.kernels.host.staging import TransferWatch, run_staged
from manylane.kernels.language.vectors import C_NAMES, Vector

_DTYPES = {name: dtype for dtype, name in C_NAMES.items()} | {"half": np.dtype(np.float16)}
_SPACES = cl.kernel_arg_address_qualifier
_COMMENT_OR_LITERAL = re.compile(r"""//.*|/\*[\s\S]*?\*/|"(?:\\.|[^"\\\n])*"|'\\?.'""")
_MACRO = re.compile(r"#\s*define\s+(\w+)((?:.*\\\n)*.*)")
_ATTRIBUTE = re.compile(r"__attribute__\s*\(\((?:[^()]|\([^()]*\))*\)\)")
_SIGNATURE = r"\b(\w+)\s*\((?:[^()]|\([^()]*\))*\)\s*"
_HEAD, _PROTOTYPE = re.compile(f"{_SIGNATURE}$"), re.compile(f"{_SIGNATURE};")
_CALLS_PARAMETER = re.compile(r"\([^()]*\b(\w+)\b[^()]*\)[\s\S]*\b\1\s*\(")


class BuildError(Exception):
    """OpenCL C that does not compile; the message has the compiler's log."""


class Program:
    """OpenCL C source, whose kernels are attributes: `program.saxpy[n](a, x, y)`.

    It is built for each device when first used there.
    """

    def __init__(self, source: str, options: str | Sequence[str] = ()) -> None:
        self._source = source
        # pyopencl joins these with spaces, so quotes reach the driver as they were written.
        words = options.split(" ") if isinstance(options, str) else options
        self._options = ("-cl-kernel-arg-info", *words)
        self._kernels: dict[str, ProgramKernel] = {}

    def __getattr__(self, name: str) -> "ProgramKernel":
        if name.startswith("__") or name in ("_kernels", "_source"):
            raise AttributeError(name)
        if name not in self._kernels:
            # A name that the text lacks can still come from a macro or an included file.
            if not re.search(rf"\b{re.escape(name)}\s*\(", self._source):
                self._entry(name, current_device())
            has_rows = mentions_later_dimension(_text_behind(self._source, name))
            self._kernels[name] = ProgramKernel(
                name, functools.partial(self._entry, name), has_rows
            )
        return self._kernels[name]

    def _entry(self, name: str, device: Device) -> cl.Kernel:
        if not isinstance(device, OpenCLDevice):
            raise RuntimeError("the plain-Python device cannot run OpenCL C: choose another")
        try:
            program = device.build(self._source, self._options)
        except cl.Error as error:
            raise BuildError(str(error)) from None
        names = program.kernel_names.split(";")
        if name not in names:
            raise AttributeError(f"the program has no kernel '{name}', only: {', '.join(names)}")
        return cl.Kernel(program, name)


def _text_behind(source: str, kernel: str) -> str:
    """Return a kernel's code with the functions and macros that it uses; in doubt, everything."""
    source = _ATTRIBUTE.sub("", _COMMENT_OR_LITERAL.sub(" ", source))
    definitions, reached, depth, name, body = _MACRO.findall(source), "", 0, "", ""
    macros = dict(definitions)
    for piece in re.split("([{}])", _MACRO.sub("", source)):
        if depth == 0 and piece != "{":
            head = _HEAD.search(piece)
            # Code that is not plainly a function's counts as every kernel's.
            name, body = head[1] if head and head[1] not in macros else "", ""
            reached += piece[: head.start()] if head else piece
            continue
        depth += (piece == "{") - (piece == "}")
        body += piece
        if depth == 0:
            definitions.append((name, body))
    defined = {name for name, _ in definitions}
    if depth or kernel not in defined:
        return source
    functions = defined - macros.keys()
    reached = _PROTOTYPE.sub(lambda found: "" if found[1] in functions else found[0], reached)
    names: set[str] = set()
    while new := {kernel, "", *_used_names(reached, macros)} - names:
        names |= new
        reached += " ".join(body for name, body in definitions if name in new)
    return reached


def _used_names(code: str, macros: dict[str, str]) -> set[str]:
    """Return the macros and functions that code uses; a variable may have a function's name."""
    words = set(re.findall(r"\w+", code))
    used = words & macros.keys()
    if any(_CALLS_PARAMETER.match(macros[name]) for name in used):
        return words
    return used | {macros[name].strip() for name in used} | set(re.findall(r"(\w+)\s*\(", code))


@dataclass(frozen=True)
class _Parameter:
    """What the compiler says about one of a kernel's parameters."""

    name: str
    type_name: str
    is_pointer: bool
    is_local: bool
    is_written: bool

    @classmethod
    def of(cls, kernel: cl.Kernel, index: int) -> "_Parameter":
        info = cl.kernel_arg_info
        queries = (info.NAME, info.TYPE_NAME, info.ADDRESS_QUALIFIER, info.TYPE_QUALIFIER)
        answers: list[Any] = [kernel.get_arg_info(index, each) for each in queries]
        name, type_name, space, qualifiers = answers
        is_pointer, is_const = "*" in type_name, qualifiers & cl.kernel_arg_type_qualifier.CONST
        is_written = is_pointer and space == _SPACES.GLOBAL and not is_const
        return cls(name, type_name.rstrip("* "), is_pointer, space == _SPACES.LOCAL, is_written)

    def accept(self, value: Any) -> Any:
        """Check an argument, and turn a number into its bytes."""
        if self.is_local:
            if not isinstance(value, cl.LocalMemory):
                self._reject("ml.LocalMemory(bytes)", value)
            return value
        if isinstance(value, cl.MemoryObjectHolder | cl.Sampler | Image):
            return value
        if self.is_pointer:
            return None if value is None else self._array(value)
        dtype = _DTYPES.get(self.type_name)
        if dtype is None:
            if not isinstance(value, np.generic | Vector):
                self._reject(f"a NumPy scalar or vector with the layout of {self.type_name}", value)
            return packer(value, has_double=True)(value)[0]
        is_integer = isinstance(value, int | np.integer | np.bool_)
        if not is_integer and not (dtype.kind == "f" and isinstance(value, float | np.floating)):
            self._reject(f"of type {self.type_name}", value)
        return dtype.type(int(value) if is_integer else value).tobytes()

    def _array(self, value: Any) -> Any:
        array = borrow(value)
        if array is None:
            self._reject("an array", value)
        wanted, given = _DTYPES.get(self.type_name.rstrip("0123456789")), array.dtype
        # Bytes may view anything; signedness, complex pairs and vector dtypes keep the layout.
        part = (
            np.finfo(given).dtype if given.kind == "c" else given[0].base if given.names else given
        )
        if wanted is not None and wanted.itemsize > 1:
            is_alike = part.itemsize == wanted.itemsize and (part.kind == "f") == (
                wanted.kind == "f"
            )
            if not is_alike or not part.isnative:
                raise TypeError(f"'{self.name}' must be an array of {wanted}, not {given}")
        return array

    def _reject(self, wanted: str, value: object) -> NoReturn:
        raise TypeError(f"'{self.name}' must be {wanted}, not {type(value).__name__}")


class ProgramKernel:
    """A kernel of a `Program`: `kernel[sizes](arguments)`."""

    def __init__(self, name: str, build: Callable[[Device], cl.Kernel], has_rows: bool) -> None:
        self._name, self._build, self._has_rows = name, build, has_rows
        self._built: dict[Device, tuple[cl.Kernel, list[_Parameter]]] = {}
        self._lock, self._watch = threading.Lock(), TransferWatch(name)

    def __getitem__(self, sizes: Brackets) -> Callable[..., None]:
        return functools.partial(self._launch, Geometry.parse(sizes).resolved(self._has_rows))

    def _launch(self, geometry: Geometry, *arguments: Any) -> None:
        arguments = tuple(each if (found := borrow(each)) is None else found for each in arguments)
        device = choose_device({str(at): each for at, each in enumerate(arguments)})
        if device not in self._built:
            kernel = self._build(device)
            self._built[device] = (
                kernel,
                [_Parameter.of(kernel, at) for at in range(kernel.num_args)],
            )
        kernel, parameters = self._built[device]
        if len(arguments) != len(parameters):
            names = ", ".join(each.name for each in parameters)
            raise TypeError(f"{self._name}({names}) was given {len(arguments)} arguments")
        pairs = zip(parameters, arguments, strict=True)
        placement = Placement(device, {each.name: each.accept(value) for each, value in pairs})
        # Source often lacks `const`, so a read-only array is taken for an input.
        outputs = (placement.parts[each.name] for each in parameters if each.is_written)
        written = [each for each in outputs if isinstance(each, Strided) and each.writable]
        enqueue = functools.partial(self._enqueue, kernel, geometry, placement, written)
        with in_order(placement.arrays):
            run_staged(device, placement.staging, written, self._watch, enqueue)

    def _enqueue(
        self, kernel: cl.Kernel, geometry: Geometry, placement: Placement, written: list[Strided]
    ) -> None:
        device = placement.device
        assert isinstance(device, OpenCLDevice)
        geometry = geometry.fitted(device, kernel, uses_groups=True)
        copies: list[tuple[Strided, Strided]] = []
        handles = [_handle(device, each, copies) for each in placement.parts.values()]
        with self._lock:
            for index, handle in enumerate(handles):
                kernel.set_arg(index, handle)
            sizes = geometry.global_size, geometry.local_size
            cl.enqueue_nd_range_kernel(device.queue, kernel, *sizes, allow_empty_ndrange=True)
        for original, copy in copies:
            if any(original is each for each in written):
                elementwise.assign(original, copy)


def _handle(device: OpenCLDevice, value: Any, copies: list[tuple[Strided, Strided]]) -> Any:
    """Return what OpenCL takes for an argument. A view that no buffer can express is copied."""
    if not isinstance(value, Strided):
        return value.handle if isinstance(value, Image) else value
    buffer = value.memory.buffer
    if value.is_contiguous and not (value.offset and value.size):
        return buffer
    is_aligned = value.offset % (device.cl_device.mem_base_addr_align // 8) == 0
    if value.is_contiguous and is_aligned and buffer.associated_memobject is None:
        return buffer.get_sub_region(value.offset, value.nbytes)
    # A view that is passed twice gets one copy, or the unwritten one could be copied back last.
    copy = next((copy for other, copy in copies if _place(other) == _place(value)), None)
    if copy is None:
        elementwise.assign(copy := allocate(device, value.shape, value.dtype), value)
    copies.append((value, copy))
    return copy.memory.buffer


def _place(view: Strided) -> tuple[Any, ...]:
    return view.memory.buffer, view.offset, view.shape, view.strides, view.dtype
