"""One call of an algorithm: where it runs, and how its data gets there and back."""

import contextlib
import functools
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyopencl as cl

from manylane.algorithms.engine.forms import form_of
from manylane.algorithms.engine.inputs import Lazy, arrays_read_in_step, flattened
from manylane.algorithms.engine.launch import launch, probe
from manylane.algorithms.engine.operators import Operator
from manylane.algorithms.engine.plans import recording
from manylane.algorithms.engine.results import mailbox, new_device_array, new_host_array
from manylane.kernels.elementwise import assign
from manylane.kernels.host.arguments import leaves_of
from manylane.kernels.host.devices import OpenCLDevice
from manylane.kernels.host.interop import borrow, from_host
from manylane.kernels.host.memory import (
    Memory,
    Shape,
    Strided,
    address_of,
    allocate,
    dense_strides,
    download,
    host_place,
    in_order,
    may_overlap,
)
from manylane.kernels.host.placement import Placement, choose_device
from manylane.kernels.translate.types import INT64, DType, as_scalar, limits

_CACHE_LINE = 64
_MOST_REUSED = 1 << 18
_ARRAYS = (np.ndarray, Strided)

# The public functions spend microseconds on sorting out their arguments.
_fill: Any = cl._cl._enqueue_fill_buffer
_copy: Any = cl._cl._enqueue_copy_buffer


@dataclass
class Output:
    """The array for kernels to write, and a function that afterwards gives the user's result."""

    array: Strided
    deliver: Callable[[], Any]
    lead: int = 0
    """How many elements would fit before the array in its first cache line, where that is known."""


class Call:
    """Puts inputs, operators and outputs on one device for a `with` block.

    `operands` has the inputs and operators in their given order, ready to launch with.
    """

    def __init__(self, *operands: Any, outs: tuple[Any, ...] = ()) -> None:
        self._given = outs
        parts = {f"input {at}": _parts_of(each) for at, each in enumerate(operands, 1)}
        targets = {f"out {at}": writable(n) for at, n in enumerate(outs, 1) if n is not None}
        device = choose_device(parts | targets)
        if not isinstance(device, OpenCLDevice):
            raise RuntimeError("the plain-Python device cannot run the algorithms: choose another")
        self.device, self.form = device, form_of(device)
        self._recording = recording()
        if self._recording:
            self._recording.runs_on(device)
        self.launch = functools.partial(launch, device)

        arrays = _arrays_in(parts | targets)
        self._is_for_host = not any(isinstance(each, Strided) for each in _arrays_in(parts))
        self._placement = None
        if not all(isinstance(each, Strided) and each.device is device for each in arrays):
            self._placement = Placement(device, parts | targets)
            parts = {name: self._placement.parts[name] for name in parts}
            targets = {name: self._placement.parts[name] for name in targets}
        self.operands: list[Any] = list(map(_placed, operands, parts.values()))
        self._inputs: list[Strided] = _arrays_in(parts)
        self._targets: dict[str, Strided] = targets
        self._cleanup = contextlib.ExitStack()

    def __enter__(self) -> Self:
        written = list(self._targets.values())
        if self._placement and self._placement.staging.views:
            self._placement.staging.lend(written)
            self._wait_at_end(functools.partial(self._placement.staging.take_back, written))
            self._wait_at_end(self.device.synchronize)
        if shared := [each for each in self._inputs + written if each.memory.partner]:
            self._cleanup.enter_context(in_order(shared))
        return self

    def __exit__(self, *failure: Any) -> None:
        self._cleanup.__exit__(*failure)

    def _wait_at_end(self, wait: Callable[[], None]) -> None:
        """Add to what ends the block. After Ctrl-C, the CPU's kernels are left to run on."""

        def end(failure: object, *_: object) -> None:
            if failure is KeyboardInterrupt and self.device.is_own_cpu:
                self.device.waiter.abandon()
            else:
                wait()

        self._cleanup.push(end)

    def _trust_data(self) -> None:
        """Have even Ctrl-C wait for kernels that go by what the host has learnt of NumPy arrays.

        If the user changed those under them, a count or a bound would no longer hold.
        """
        if self._placement and self._placement.staging.views and self.device.is_own_cpu:
            self._cleanup.callback(self.device.queue.finish)

    @property
    def largest_group(self) -> int:
        """The most work-items that the device allows in a group."""
        return int(self.device.cl_device.max_work_group_size)

    def result_dtype(self, function: Operator, *arguments: DType | None) -> DType:
        """Check an operator, and return the dtype of its result.

        The arrays that only its helpers read are found here, and count as inputs from now on.
        """
        variant, dtype = probe(self.device, function, *arguments)
        for part in variant.captured_parts().values():
            if isinstance(part, np.ndarray):
                self._inputs.append(host_place(self.device, part))
            elif isinstance(part, Strided):
                self._inputs.append(part)
        return dtype

    def dtype_of(self, values: Lazy) -> DType:
        """Return the dtype of an input's elements."""
        return self.result_dtype(values.read, None) if values.array is None else values.array.dtype

    def dtype_to_store(self, values: Lazy) -> DType:
        """Return an input's dtype, or the output's if its integers are sure to fit that.

        This lets `255 if bright else 0` go into unsigned bytes.
        """
        dtype, target = self.dtype_of(values), self.target()
        if values.array is None and target is not None and dtype.kind + target.dtype.kind == "iu":
            variant, _ = probe(self.device, values.read, None)
            number = as_scalar(variant.translation.unit.sites[-1].arguments)
            return target.dtype if number and number.fits(target.dtype) else dtype
        return dtype

    def dtype_for_integers(self, most: int, position: int = 1) -> DType:
        """Return the dtype for counts or positions: the output's, if that has integers."""
        target = self.target(position)
        if target is None or target.dtype.kind not in "iu":
            return INT64
        if most > limits(target.dtype)[1]:
            raise TypeError(f"'out' is an array of {target.dtype}, which cannot hold {most}")
        return target.dtype

    def scratch(self, length: int, dtype: DType) -> Strided:
        """Return an uninitialised array on the device."""
        return self._scratch((length,), dtype)

    def _scratch(self, shape: Shape, dtype: DType) -> Strided:
        array = allocate(self.device, shape, dtype)
        if self._recording:
            self._recording.scratch(array)
        return array

    def reused_scratch(self, length: int, dtype: DType) -> Strided:
        """Return scratch that is this thread's until it next asks for the same length and dtype."""
        if length * dtype.itemsize > _MOST_REUSED:
            return self.scratch(length, dtype)
        array = _kept(threading.get_ident(), self.device, length, dtype)
        if self._recording:
            self._recording.keep(array.memory.buffer)
        return array

    def zeros(self, length: int, dtype: DType) -> Strided:
        """Return an array of zeros on the device."""
        array = self.scratch(length, dtype)
        self._command(_fill, array.memory.buffer, np.zeros(1, dtype), 0, array.nbytes)
        return array

    def assign(self, target: Strided, source: Strided) -> None:
        """Overwrite an array with another of its shape, which it does not overlap."""
        if target.dtype == source.dtype and target.is_dense and source.is_contiguous:
            buffers = source.memory.buffer, target.memory.buffer
            if size := source.nbytes:
                self._command(_copy, *buffers, size, source.offset, target.offset)
        else:
            self.depends_on_data()
            assign(target, source)

    def _command(self, enqueue: Callable[..., Any], *values: Any) -> None:
        queue = self.device.queue
        enqueue(queue, *values)
        if self._recording:
            self._recording.command(lambda given: enqueue(queue, *given), list(values))

    def depends_on_data(self) -> None:
        """Keep this call from being replayed, as it does more than a plan can."""
        self._trust_data()
        if self._recording:
            self._recording.abandon()

    def target(self, position: int = 1) -> Strided | None:
        """Return one of the user's output arrays, if it was given."""
        return self._targets.get(f"out {position}")

    def required_target(self) -> Strided:
        """Return the output array of an algorithm that makes none of its own."""
        if (target := self.target()) is None:
            raise TypeError("the output must be an array, not None")
        return target

    @staticmethod
    def check_holds(target: Strided, dtype: DType) -> None:
        """Refuse an output array that NumPy's functions would refuse for results of a dtype."""
        if not np.can_cast(dtype, target.dtype, "same_kind"):
            raise TypeError(f"'out' is an array of {target.dtype}, which cannot hold {dtype}")

    def overlaps_input(self, array: Strided, replaceable: Lazy | None = None) -> bool:
        """Tell whether writing an array could change what is still to be read.

        An element of `replaceable` is not read again once its own position has been written.
        """
        inputs = list(self._inputs)
        for each in arrays_read_in_step(replaceable and replaceable.read):
            if (place := _place_of(each)) == _place_of(flattened(array)):
                del inputs[[_place_of(flattened(other)) for other in inputs].index(place)]
        return any(may_overlap(array, each) for each in inputs)

    def output(
        self,
        shape: Shape,
        dtype: DType,
        replaceable: Lazy | None = None,
        *,
        position: int = 1,
        is_raw: bool = False,
    ) -> Output:
        """Check the user's output array, or make one. A raw one is dense, and has `dtype`."""
        target = self.target(position)
        if target is None:
            return self._new_output(shape, dtype)
        if target.shape != shape:
            raise ValueError(f"'out' must have the shape {shape}, not {target.shape}")
        self.check_holds(target, dtype)
        given = self._given[position - 1]
        is_usable = not is_raw or (target.is_dense and target.dtype == dtype)
        if is_usable and not self.overlaps_input(target, replaceable):
            return Output(target, lambda: given, self._lead(given))
        temporary = self._scratch(shape, dtype)

        def copy_back() -> Any:
            self.assign(target, temporary)
            return given

        return Output(temporary, copy_back)

    def scalar_output(self, dtype: DType, convert: Callable[[Any], Any] | None = None) -> Output:
        """Return the output for one value: the user's array without axes, or else a scalar."""
        if self.target() is None:
            return self.fetched_scalar(dtype, convert)
        return self.output((), dtype)

    def fetched_scalar(self, dtype: DType, convert: Callable[[Any], Any] | None = None) -> Output:
        """Return an output for one value, which is delivered to the host and perhaps converted."""
        box = mailbox(self.device, dtype)
        fetch: Callable[[], Any] = (lambda: convert(box.fetch())) if convert else box.fetch
        if notes := self._recording:
            notes.keep(box.array.memory.buffer)

        def deliver() -> Any:
            value = fetch()
            self._trust_data()
            if notes:
                notes.fetched(value, fetch)
            return value

        return Output(box.array, deliver)

    def _lead(self, array: Any) -> int:
        is_in_place = isinstance(array, np.ndarray) and self.device.shares_host_memory
        return address_of(array) % _CACHE_LINE // int(array.itemsize) if is_in_place else 0

    def _new_output(self, shape: Shape, dtype: DType) -> Output:
        device = self.device
        if self._is_for_host and not device.is_own_cpu:
            return self._new_foreign_output(shape, dtype)
        new = new_host_array if self._is_for_host else new_device_array
        buffer, result = new(device, shape, dtype)
        if self._recording:
            self._recording.made(buffer, result, functools.partial(new, device, shape, dtype))
        if isinstance(result, Strided):
            return Output(result, lambda: result)
        device.waiter.watch(result)
        self._wait_at_end(device.synchronize)
        array = Strided(Memory(device, buffer), dtype, shape, dense_strides(shape, dtype.itemsize))
        return Output(array, lambda: result)

    def _new_foreign_output(self, shape: Shape, dtype: DType) -> Output:
        """Make a result for the host, on a device whose memory the host cannot just read."""
        host = np.empty(shape, dtype) if self.device.shares_host_memory else None
        if host is not None and (shared := from_host(self.device, host)):
            self._cleanup.callback(self.device.touch, shared.memory.buffer, shared.reach)
            return Output(shared, lambda: host, self._lead(host))
        array = allocate(self.device, shape, dtype)
        return Output(array, lambda: download(array)[0])


# An array caches what a launch needs to know about it, which matters beside a GPU's reduction.
@functools.lru_cache(maxsize=32)
def _kept(_thread: int, device: OpenCLDevice, length: int, dtype: DType) -> Strided:
    return allocate(device, (length,), dtype)


def _parts_of(operand: Any) -> Any:
    if isinstance(operand, Lazy):
        return operand.read if operand.array is None else operand.array
    return operand


def _placed(operand: Any, part: Any) -> Any:
    if not isinstance(operand, Lazy):
        return part
    if part is _parts_of(operand):
        return operand
    if isinstance(part, Strided):
        return Lazy(operand.shape, Lazy.of(part).read, part)
    return Lazy(operand.shape, part)


def _arrays_in(parts: dict[str, Any]) -> list[Any]:
    return [each for each in leaves_of(parts.values()) if isinstance(each, _ARRAYS)]


def writable(out: Any) -> Any:
    """View one of the user's outputs as a host or device array, having checked it."""
    array = borrow(out)
    if array is None:
        raise TypeError(f"the output must be an array, not {type(out).__name__}")
    if not (array.flags.writeable if isinstance(array, np.ndarray) else array.writable):
        raise ValueError("the output array is read-only")
    return array


def _place_of(array: Strided) -> tuple[Any, ...]:
    return array.memory, array.offset, array.shape, array.strides, array.dtype.itemsize
