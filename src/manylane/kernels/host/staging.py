"""Lends NumPy arrays to a device for one launch.

Arrays whose memory overlaps share one buffer, so a kernel sees the overlap as Python would. A CPU
uses the host's memory as it is. Other devices get a copy, of which only the arrays that the kernel
writes come back.
"""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from manylane.kernels.errors import TransferWarning, warn
from manylane.kernels.host.devices import Bytes, Device, OpenCLDevice
from manylane.kernels.host.memory import Memory, Strided, address_of, download, reach, view_at
from manylane.kernels.translate.c import alignment

# The widest alignment that any element needs: that of a vector of four doubles.
_WIDEST = 32

Item = TypeVar("Item")


@dataclass(eq=False)
class _Loan:
    """One argument: the user's array, what is lent in its place if that differs, and the view."""

    original: NDArray[Any]
    host: NDArray[Any]
    view: Strided = field(init=False)

    def is_among(self, arrays: list[Strided]) -> bool:
        return any(self.view is each for each in arrays)

    @property
    def span(self) -> range:
        low, high = reach(self.host.shape, self.host.strides, self.host.itemsize)
        return range(address_of(self.host) + low, address_of(self.host) + high)


def is_addressable(address: int, array: NDArray[Any] | Strided) -> bool:
    """Tell whether kernels can index an array in place: it is aligned, with whole strides."""
    strides = (stride for stride, n in zip(array.strides, array.shape, strict=True) if n > 1)
    return address % alignment(array.dtype) == 0 and not any(
        s % array.dtype.itemsize for s in strides
    )


def _aligned_copy(array: NDArray[Any]) -> NDArray[Any]:
    space = np.empty(array.nbytes + _WIDEST, np.uint8)
    copy = np.ndarray(array.shape, array.dtype, space, -address_of(space) % _WIDEST)
    copy[...] = array
    return copy


class Staging:
    """The NumPy arrays of one launch. `views` has one for each, without a buffer until `lend`."""

    def __init__(self, device: Device, arrays: list[NDArray[Any]], may_compact: bool) -> None:
        self._device = device
        self._loans = [_Loan(array, array) for array in arrays]
        for loan in self._loans:
            if not is_addressable(address_of(loan.host), loan.host):
                twins = [n.host for n in self._loans if n.host is not n.original and _same(n, loan)]
                loan.host = twins[0] if twins else _aligned_copy(loan.host)
        self._groups = overlapping_groups(self._loans, lambda loan: loan.span)
        for group in self._groups:
            is_sparse = len(group[0].span) > 2 * group[0].host.nbytes
            if may_compact and len(group) == 1 and is_sparse and not device.shares_host_memory:
                group[0].host = _aligned_copy(group[0].host)
            start = _span(group).start
            memory = Memory(device, address=start if device.shares_host_memory else None)
            for loan in group:
                host, writable = loan.host, loan.original.flags.writeable
                offset = address_of(host) - start if host.size else 0
                loan.view = Strided(memory, host.dtype, host.shape, host.strides, offset, writable)
        self.views = [loan.view for loan in self._loans]

    def lend(self, written: list[Strided]) -> None:
        """Give the views their buffers."""
        self._check_copies(written)
        for group in self._groups:
            memory = group[0].view.memory
            host = _bytes(group, any(loan.is_among(written) for loan in group))
            if self._device.shares_host_memory and host.size:
                memory.buffer = self._device.wrap(host)
            else:
                memory.buffer = self._device.allocate(max(host.size, group[0].host.itemsize))
                self._device.upload(memory.buffer, 0, host)

    def take_back(self, written: list[Strided]) -> None:
        """Wait for the kernel, and bring the arrays that it writes up to date."""
        for loan in self._loans:
            if loan.is_among(written) and loan.host.size:
                self._fetch(loan)
                if loan.host is not loan.original:
                    loan.original[...] = loan.host

    def _fetch(self, loan: _Loan) -> None:
        device, view = self._device, loan.view
        span, buffer = view.reach, view.memory.buffer
        if device.shares_host_memory and isinstance(device, OpenCLDevice):
            device.touch(buffer, span)
        elif loan.host.flags.forc:
            device.download(buffer, span.start, _bytes([loan], writable=True))
        else:
            loan.host[...] = download(view)[0]

    def _check_copies(self, written: list[Strided]) -> None:
        """Refuse overlap that a copy of a misaligned array would hide from the kernel."""
        for loan in self._loans:
            others = [n for n in self._loans if n.host is not loan.host]
            for other in others if loan.host is not loan.original else ():
                is_written = loan.is_among(written) or other.is_among(written)
                if is_written and np.shares_memory(loan.original, other.original):
                    raise ValueError(
                        "two arguments overlap, and one is misaligned: pass a copy of that one"
                    )


def _same(first: _Loan, second: _Loan) -> bool:
    return first.original.__array_interface__ == second.original.__array_interface__


def overlapping_groups(items: Iterable[Item], span_of: Callable[[Item], range]) -> list[list[Item]]:
    """Group things whose stretches of memory overlap. Each empty one is a group of its own."""
    groups: list[list[Item]] = []
    end = 0
    for span, item in sorted(((span_of(n), n) for n in items), key=lambda pair: pair[0].start):
        if not span:
            groups.insert(0, [item])
            continue
        if span.start >= end:
            groups.append([])
        groups[-1].append(item)
        end = max(end, span.stop)
    return groups


def _span(group: list[_Loan]) -> range:
    """Return the host bytes of a group's buffer, which starts aligned for every member."""
    spans = [loan.span for loan in group]
    start = spans[0].start - spans[0].start % max(alignment(loan.host.dtype) for loan in group)
    return range(start, max(span.stop for span in spans)) if spans[0] else range(0)


def _bytes(group: list[_Loan], writable: bool) -> Bytes:
    span = _span(group)
    if not span:
        return np.empty(0, np.uint8)
    # The loans themselves lead to the buffer, which would close a cycle that nothing collects.
    owners = [loan.host for loan in group]
    return view_at(span.start, (len(span),), None, np.uint8, owners, writable)


class TransferWatch:
    """Warns, once, when a kernel's launches keep spending most of their time on copies."""

    LAUNCHES = 8
    BYTES = 2**20

    def __init__(self, name: str) -> None:
        self._name = name
        self._wasteful = 0

    def record(self, size: int, copying: float, computing: float) -> None:
        """Note one launch's bytes and seconds."""
        if size < self.BYTES or copying <= computing:
            return
        self._wasteful += 1
        if self._wasteful == self.LAUNCHES:
            warn(
                f"{self._name} keeps spending more time on copying NumPy arrays to and from the "
                "device than on computing: keep the data there, with ml.to_device",
                TransferWarning,
            )


def run_staged(
    device: Device,
    staging: Staging,
    written: list[Strided],
    watch: TransferWatch,
    launch: Callable[[], None],
) -> None:
    """Launch with NumPy arrays lent to the device; their results are there on return."""
    if not staging.views:
        launch()
        return
    times = [time.perf_counter()]
    staging.lend(written)
    times.append(time.perf_counter())
    try:
        launch()
    except Exception:
        device.synchronize()
        staging.take_back(written)
        raise
    except BaseException:
        if isinstance(device, OpenCLDevice):
            device.waiter.abandon()
        raise
    device.synchronize()
    times.append(time.perf_counter())
    staging.take_back(written)
    if not device.shares_host_memory:
        computing = times[2] - times[1]
        copying = time.perf_counter() - times[0] - computing
        watch.record(sum(view.nbytes for view in staging.views), copying, computing)
