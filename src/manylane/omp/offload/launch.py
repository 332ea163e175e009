"""Runs a region's device version, as often as it comes with the same arrays."""

import ctypes
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from manylane.kernels import arrays
from manylane.kernels.host.devices import Device, OpenCLDevice
from manylane.kernels.host.memory import Strided
from manylane.kernels.host.variants import stand_in
from manylane.omp.offload.rewrite import STARTS
from manylane.omp.offload.sites import SIZES, Site
from manylane.omp.results import pack_number
from manylane.omp.translate.reductions import OPERATORS

_UFUNCS: dict[str, np.ufunc] = {
    **dict.fromkeys("+-", np.add),
    **dict.fromkeys(("&&", "and"), np.logical_and),
    **dict.fromkeys(("||", "or"), np.logical_or),
    "*": np.multiply,
    "&": np.bitwise_and,
    "|": np.bitwise_or,
    "^": np.bitwise_xor,
    "min": np.minimum,
    "max": np.maximum,
}


class Launch:
    """A region, and those of its variables that are not plain numbers, as a device has them.

    If the region captures arrays, `copy_of` finds the device's copies of those.
    """

    def __init__(
        self,
        site: Site,
        device: Device,
        values: Sequence[Any],
        copy_of: Callable[[Any], Any] | None,
    ) -> None:
        assert site.version is not None
        if not isinstance(device, OpenCLDevice):
            raise ValueError("a target region cannot take an array of the plain-Python device")
        self.site, self.version, self.device, self.values = site, site.version, device, values
        self.copy_of = copy_of
        self.needs_no_context = not copy_of and any(isinstance(each, Strided) for each in values)
        self.first_variable = len(SIZES) + site.loops
        self.sizes: Sequence[int] = ()
        self.buffers: list[arrays.DeviceArray] = []
        """The cells, and then each reduction's partial results."""
        self.launcher: Callable[..., None]
        self.data, self.given = b"", list[Any]()
        """The words of the latest call back, and the variables among them."""
        self.watches: list[object] = []

    def run(self, words: int, data: bytes) -> None:
        """Launch with the numbers of a call back, and put the results in their place."""
        site = self.site
        if data != self.data:
            numbers = site.numbers.read(data, site.layout_size)
            if (sizes := numbers[: self.first_variable]) != self.sizes:
                self._resize(sizes)
            self.data, self.given = data, numbers[self.first_variable :]
        if not site.cells and not self.version.reductions:
            self._launch(self.given)
            return
        results = self._compute(dict(zip(site.number_names, self.given, strict=True)))
        packed = b"".join(pack_number(results[n], type_) for n, type_ in site.outputs.items())
        ctypes.memmove(words, packed, len(packed))

    def _resize(self, sizes: Sequence[int]) -> None:
        teams, *limits = (max(each, 0) for each in sizes[: len(SIZES)])
        threads = min(filter(None, limits), default=0)
        whole, group = self.version.geometry(self.device, sizes[len(SIZES) :], teams, threads)
        self.launcher, self.sizes, self.buffers = self.version.kernel[whole, group], sizes, []
        self.groups = math.prod(whole) // math.prod(group) if self.version.reductions else 0

    def _launch(self, others: Sequence[Any]) -> None:
        if self.needs_no_context:
            self.launcher(*self.values, *others)
            return
        token = stand_in.set(self.copy_of)
        try:
            with self.device:
                self.launcher(*self.values, *others)
        finally:
            stand_in.reset(token)

    def _compute(self, numbers: dict[str, Any]) -> dict[str, Any]:
        """Launch a region that has results, and return them."""
        site, reductions, device = self.site, self.version.reductions, self.device
        results = {name: numbers[name] for name in reductions}
        starts = [np.array([numbers.pop(name)]) for name in site.cells]
        if not self.buffers:
            self.buffers = [arrays.empty(1, each.dtype, device) for each in starts]
            self.buffers += [arrays.empty(self.groups, type(n), device) for n in results.values()]
        for cell, start in zip(self.buffers, starts, strict=False):
            device.upload(cell.memory.buffer, 0, start.view(np.uint8))
        for name, kind in reductions.items():
            numbers[name] = type(results[name])(STARTS.get(kind, results[name]))
        self._launch([*numbers.values(), *self.buffers])
        for name, buffer in zip([*site.cells, *reductions], self.buffers, strict=True):
            if name in reductions:
                results[name] = _combine(reductions[name], results[name], _fetch(buffer))
            elif name in site.outputs:
                results[name] = _fetch(buffer)[0]
        return results


def _fetch(array: Strided) -> NDArray[Any]:
    host = np.empty(array.shape, array.dtype)
    array.device.download(array.memory.buffer, 0, host.view(np.uint8))
    return host


@np.errstate(all="ignore")
def _combine(kind: str, original: Any, partial: NDArray[Any]) -> Any:
    return OPERATORS[kind][0](original, _UFUNCS[kind].reduce(partial))
