"""`ml.stream`: pushes host data through a kernel in chunks, with the transfers overlapped."""

import itertools
import math
import operator
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from manylane.kernels.arrays import DeviceArray
from manylane.kernels.decorator import Kernel
from manylane.kernels.host import devices
from manylane.kernels.host.devices import Device, OpenCLDevice
from manylane.kernels.host.memory import Strided, usable_dtype
from manylane.kernels.host.pipeline import Pipeline
from manylane.kernels.language.functions import signature_of

# Each chunk has fixed costs, and the first upload and the last download overlap nothing. The two
# balance near the geometric mean of the least size and the whole.
_LEAST_BYTES, _MOST_BYTES = 4 << 20, 64 << 20
_ROUND_ROWS = 1024

Chunks = tuple[NDArray[Any], ...]


@dataclass(frozen=True)
class Sink:
    """An output of `stream` that is not kept: `write` is called with each chunk, in order.

    `shape` is that of one row. The chunk's memory is used again after the call.
    """

    write: Callable[[NDArray[Any]], object]
    dtype: DTypeLike
    shape: tuple[int, ...] = ()


Output = NDArray[Any] | Sink


def stream(
    step: Any,
    *inputs: Any,
    out: Output | Sequence[Output] = (),
    args: Sequence[Any] = (),
    chunk: int | None = None,
    depth: int = 4,
    device: Device | str | None = None,
) -> int:
    """Run `step(*input chunks, *output chunks, *args)` over all rows, and return their number.

    - `step` is a kernel, which gets a work-item for each row, or a function that launches some.
      If it has a parameter named `start`, that is the number of the chunk's first row.
    - `inputs` are host arrays of one length, or one iterable of arrays or of tuples of them.
    - `out` is a NumPy array or a `Sink`, or several.
    - `chunk` is the most rows in a chunk, and `depth` the most chunks under way at once.
    """
    if _is_array(step) or not (callable(step) or hasattr(step, "__getitem__")):
        raise TypeError(f"the step must be a kernel or a function, not {type(step).__name__}")
    if not isinstance(args, Iterable) or isinstance(args, Mapping):
        raise TypeError(f"args takes a list of the further arguments, not {type(args).__name__}")
    args = tuple(args)
    for name, value in ("chunk", 1 if chunk is None else chunk), ("depth", depth):
        if operator.index(value) < 1:
            raise ValueError(f"{name} must be at least 1, not {value}")
    outputs = [_output(each) for each in (out if isinstance(out, tuple | list) else [out])]
    targets = [each for each in outputs if not isinstance(each, Sink)]
    is_fed = len(inputs) == 1 and not _is_array(inputs[0]) and isinstance(inputs[0], Iterable)
    sources = () if is_fed else tuple(map(_host_array, inputs))
    if not is_fed and not (sources or targets):
        raise ValueError("there is nothing to stream: give an input, or an array as out")
    total = None if is_fed else _common_length([*sources, *targets])
    in_place = _check_overlap(sources, targets)
    batches = _fed(inputs[0]) if is_fed else iter([(total or 0, sources)])

    chosen = _choose_device(device, args)
    run, start, rows = _runner(step, args), 0, chunk
    with chosen, Pipeline(chosen, depth) as pipeline:
        for length, batch in batches:
            rows = rows or _default_rows(chosen, [*batch, *outputs], total, depth)
            if any(start + length > len(each) for each in targets):
                raise ValueError(f"the input has more rows than out, which has {len(targets[0])}")
            for first in range(0, length, rows):
                count, slot = min(rows, length - first), pipeline.next_slot()
                # An iterable may fill the same memory again, as soon as it is asked for more.
                arrays = [
                    slot.upload(each[first : first + count], must_copy=is_fed or at in in_place)
                    for at, each in enumerate(batch)
                ]
                for each in outputs:
                    if isinstance(each, Sink):
                        arrays.append(slot.sink((count, *each.shape), each.dtype, each.write))
                    else:
                        arrays.append(slot.receive(each[start : start + count]))
                with slot.computing():
                    run(count, start, [DeviceArray._of(each) for each in arrays])
                start += count
            if is_fed:
                pipeline.finish_uploads()
    return start


def _is_array(value: object) -> bool:
    """Tell arrays, and lists of numbers, from iterables of chunks."""
    if hasattr(value, "__array__") or isinstance(value, bytes | bytearray | memoryview):
        return True
    return isinstance(value, Sequence) and bool(value) and np.isscalar(value[0])


def _host_array(value: Any) -> NDArray[Any]:
    if isinstance(value, Strided | np.ma.MaskedArray):
        raise TypeError(f"only plain host arrays can be streamed, not a {type(value).__name__}")
    if isinstance(value, str | os.PathLike):
        raise TypeError(f"to stream the file {value}, open it with np.memmap")
    array = np.asanyarray(memoryview(value) if isinstance(value, bytes) else value)
    if not array.ndim:
        raise TypeError(f"{value!r} has no rows to stream; constants go in args=")
    usable_dtype(array.dtype.newbyteorder("="), "a streamed array")
    return array


def _output(value: Any) -> Output:
    if isinstance(value, Sink):
        if not callable(value.write):
            raise TypeError(f"a sink's write must be a function, not {type(value.write).__name__}")
        dtype, shape = np.dtype(value.dtype), np.broadcast_shapes(value.shape)
        native = usable_dtype(dtype.newbyteorder("="), "the sink")
        return Sink(lambda chunk: value.write(chunk.astype(dtype, copy=False)), native, shape)
    if not isinstance(value, np.ndarray):
        raise TypeError(f"out takes NumPy arrays and ml.Sink, not {type(value).__name__}")
    if not value.flags.writeable:
        raise ValueError("out is read-only")
    return _host_array(value)


def _common_length(arrays: Sequence[NDArray[Any]]) -> int:
    lengths = [len(each) for each in arrays]
    if len(set(lengths)) != 1:
        raise ValueError(f"streamed arrays must have one length, not {lengths}")
    return lengths[0]


def _check_overlap(sources: Chunks, targets: Sequence[NDArray[Any]]) -> set[int]:
    """Return the positions of the inputs that are outputs too. Refuse any other overlap."""
    in_place = set()
    for (at, source), target in itertools.product(enumerate(sources), targets):
        if source.__array_interface__ == target.__array_interface__:
            in_place.add(at)
        elif np.shares_memory(source, target):
            raise ValueError("out may be an input itself, but must not overlap one otherwise")
    if any(np.shares_memory(*pair) for pair in itertools.combinations(targets, 2)):
        raise ValueError("two arrays in out overlap")
    return in_place


def _fed(items: Iterable[Any]) -> Iterator[tuple[int, Chunks]]:
    for item in items:
        batch = tuple(map(_host_array, item if isinstance(item, tuple) else (item,)))
        yield _common_length(batch), batch


def _choose_device(choice: Device | str | None, args: Sequence[Any]) -> Device:
    if choice is not None:
        return devices.device(choice)
    homes = [each.device for each in args if isinstance(each, Strided)]
    return homes[0] if homes and not devices.selection.get() else devices.current_device()


def _default_rows(device: Device, arrays: Sequence[Output], total: int | None, depth: int) -> int:
    widths = [
        np.dtype(each.dtype).itemsize * math.prod(each.shape[not isinstance(each, Sink) :]) or 1
        for each in arrays
    ]
    rows = _MOST_BYTES // max(widths)
    if total is not None:
        least = _LEAST_BYTES // max(widths)
        rows = min(rows, max(math.isqrt(total * least), least))
    if isinstance(device, OpenCLDevice):
        rows = min(rows, device.cl_device.global_mem_size // 4 // depth // sum(widths))
    return rows - rows % _ROUND_ROWS or max(rows, 1)


def _runner(step: Any, args: Sequence[Any]) -> Callable[[int, int, list[DeviceArray]], None]:
    is_kernel = hasattr(step, "__getitem__")
    function = step.function if isinstance(step, Kernel) else step
    try:
        names = list(signature_of(function).parameters)
    except (TypeError, ValueError):
        names = []

    def run(count: int, start: int, arrays: list[DeviceArray]) -> None:
        wants_start = "start" in names[len(arrays) + len(args) :]
        launch = step[count] if is_kernel else step
        result = launch(*arrays, *args, **({"start": start} if wants_start else {}))
        memories = [each.memory for each in arrays if each.writable]
        if memories and isinstance(result, Strided) and result.memory not in memories:
            raise TypeError("the step returned a new array, instead of writing to its output")

    return run
