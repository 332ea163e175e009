"""One translation of a kernel, built for one device. This is the code that every launch runs."""

import functools
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyopencl as cl

from manylane.kernels.host.arguments import PLAIN_KEYS, packer
from manylane.kernels.host.devices import OpenCLDevice
from manylane.kernels.host.geometry import Geometry
from manylane.kernels.host.memory import Strided
from manylane.kernels.translate import Translation, reports

# Its keywords are slower than positions, which its declared type does not allow.
_enqueue: Any = cl.enqueue_nd_range_kernel

_LANGUAGES = {2: "-cl-std=CL2.0", 3: "-cl-std=CL3.0"}


def build_options(device: OpenCLDevice, fastmath: bool) -> tuple[str, ...]:
    """Return the options that give generated code Python's meaning."""
    options = ["-w", _LANGUAGES.get(min(device.version, 3))]
    if fastmath:
        options.append("-cl-fast-relaxed-math")
    elif device.cl_device.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT:
        options.append("-cl-fp32-correctly-rounded-divide-sqrt")
    return tuple(filter(None, options))


class Compiled:
    """A kernel object, which remembers its arguments so that unchanged ones cost nothing."""

    def __init__(
        self, device: OpenCLDevice, translation: Translation, samples: Sequence[Any], fastmath: bool
    ) -> None:
        """Build the program for arguments like `samples`."""
        self.device, self._queue, self._unit = device, device.queue, translation.unit
        program = device.build(translation.text, build_options(device, fastmath))
        self._kernel: Any = cl.Kernel(program, translation.name)
        query = cl.kernel_work_group_info.LOCAL_MEM_SIZE
        needed: Any = self._kernel.get_work_group_info(query, device.cl_device)
        if needed > (most := device.cl_device.local_mem_size):
            raise MemoryError(
                f"the local arrays of {translation.name} take {needed} bytes; {device} has {most}"
            )
        self._lock = threading.Lock()
        self._geometry: Geometry | None = None
        self._sizes: tuple[Any, Any] = ((), None)
        self.parameters = translation.parameters
        self._held: list[bytes | None] = [None] * len(self.parameters)
        self._previous: list[object] = [self] * len(samples)
        self._plan = []
        for position, sample in enumerate(samples):
            pairs = enumerate(translation.parameters)
            slots = [(index, field) for index, (argument, field) in pairs if argument == position]
            if slots:
                pack = packer(sample, device.has_double)
                is_array, is_number = isinstance(sample, Strided), type(sample) in PLAIN_KEYS
                self._plan.append((position, is_array, is_number, pack, slots))
        if self._unit.sites:
            self._kernel.set_arg(len(translation.parameters), _log_of(device).buffer)

    def launch(self, geometry: Geometry, arguments: Sequence[Any]) -> None:
        """Enqueue the kernel. One that can print or raise is also waited for."""
        kernel, previous, held = self._kernel, self._previous, self._held
        with self._lock:
            for position, is_array, is_number, pack, slots in self._plan:
                argument = arguments[position]
                token = argument.serial if is_array else argument if is_number else object()
                if token is previous[position]:
                    continue
                fields = pack(argument)
                for index, field in slots:
                    # The public set_arg finds out that it has bytes by catching two exceptions.
                    if type(value := fields[field]) is not bytes:
                        kernel.set_arg(index, value)
                    elif value != held[index]:
                        kernel._set_arg_buf(index, value)
                        held[index] = value
                previous[position] = token
            if geometry is not self._geometry:
                self._geometry, self._sizes = geometry, self.sizes_for(geometry)
            if not self._unit.sites:
                _enqueue(self._queue, kernel, *self._sizes, None, None, False, True)
                return
            words = _log_of(self.device).around(kernel, *self._sizes)
        reports.replay(self._unit.sites, words)

    def enqueue(self, sizes: tuple[Any, Any], values: Sequence[Any]) -> None:
        """Launch a kernel of bundles with the bytes or buffer of each of its `parameters`."""
        kernel, held = self._kernel, self._held
        with self._lock:
            for index, value in enumerate(values):
                if type(value) is not bytes:
                    kernel.set_arg(index, value)
                elif value != held[index]:
                    kernel._set_arg_buf(index, value)
                    held[index] = value
            if not self._unit.sites:
                _enqueue(self._queue, kernel, *sizes, None, None, False, True)
                return
            words = _log_of(self.device).around(kernel, *sizes)
        reports.replay(self._unit.sites, words)

    def sizes_for(self, geometry: Geometry) -> tuple[Any, Any]:
        """Return the global and the local size to enqueue the kernel with."""
        resolved = geometry.resolved(self._unit.dimensions > 1)
        fitted = resolved.fitted(self.device, self._kernel, self._unit.uses_groups)
        return fitted.global_size, fitted.local_size


class _Log:
    """A device's buffer for `print` and exceptions, which one launch uses at a time."""

    def __init__(self, device: OpenCLDevice) -> None:
        self._device, self._lock = device, threading.Lock()
        self.buffer = device.allocate(8 * reports.LOG_WORDS)

    def around(self, kernel: cl.Kernel, global_size: Any, local_size: Any) -> Any:
        """Run a kernel, and return the words that it logged."""
        with self._lock:
            self._device.upload(self.buffer, 0, np.zeros(8, np.uint8))
            cl.enqueue_nd_range_kernel(
                self._device.queue, kernel, global_size, local_size, allow_empty_ndrange=True
            )
            words = self._read(reports.PRINT_START)
            count = reports.printed_words(words)
            return (
                self._read(min(reports.PRINT_START + count, reports.LOG_WORDS)) if count else words
            )

    def _read(self, count: int) -> Any:
        words = np.empty(count, np.uint64)
        self._device.download(self.buffer, 0, words.view(np.uint8))
        return words


_log_of = functools.cache(_Log)
