"""Records the commands of a call, and gives them again for later calls with the same signature.

Working out a call takes about ten times as long as replaying it. Each thread has plans of its own,
so their scratch memory needs no lock. A call whose commands depend on its data has no plan, nor has
one that uses memory of which the recording was not told.
"""

import functools
import inspect
import operator
import threading
from collections.abc import Callable, Hashable, Iterator
from typing import Any, ParamSpec, TypeVar

import numpy as np
import pyopencl as cl

from manylane.algorithms.engine.signatures import CAPTURING, Signature
from manylane.kernels.host.arguments import Bundle, Constant, packer
from manylane.kernels.host.compiled import Compiled
from manylane.kernels.host.devices import OpenCLDevice
from manylane.kernels.host.geometry import Geometry
from manylane.kernels.host.memory import Memory, Strided, address_of, reach, view_at
from manylane.kernels.host.variants import Variant
from manylane.kernels.translate.unit import Capture

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

_MOST_PLANS = 256
_MOST_KEPT_BYTES = 64 << 10
_ACCESS = {True: cl.mem_flags.READ_WRITE, False: cl.mem_flags.READ_ONLY}
_IN_PLACE = {key: access | cl.mem_flags.USE_HOST_PTR for key, access in _ACCESS.items()}


class Plan:
    """Commands whose values come in part from *slots*: the call's leaves, then its new arrays."""

    def __init__(self, signature: Signature) -> None:
        self.constants = signature.constants
        self.captures: dict[Hashable, Capture] = {}
        self.preparers: list[Callable[[Any], Any]] = []
        """For each leaf, what makes a kernel's argument of it."""
        self.makers: list[Callable[[], tuple[Any, Any]]] = []
        """For each new array, what makes its buffer and the object that the user may get."""
        self.steps: list[tuple[Callable[[list[Any]], Any], list[Any], list[tuple[int, int]]]] = []
        """Each command with its values, and which of those come from which slot."""
        self.host: OpenCLDevice | None = None
        """The CPU, if the commands use the host's arrays and so have to be waited for."""
        self.result: Callable[[Any, list[Any]], Any] = lambda _given, _made: None

    def is_current(self) -> bool:
        """Tell whether the constants that the code was translated with still hold."""
        return all(map(Capture.is_current, self.captures.values()))

    def run(self, leaves: list[Any], given: Any) -> Any:
        """Give the commands, and return the result, which may be the `given` output."""
        slots, made = list(map(operator.call, self.preparers, leaves)), []
        for make in self.makers:
            buffer, array = make()
            slots.append(buffer)
            made.append(array)
        host = self.host
        try:
            for command, recorded, patches in self.steps:
                values = recorded.copy()
                for index, slot in patches:
                    values[index] = slots[slot]
                command(values)
            result = self.result(given, made)
            if host:
                host.waiter.outwait()
            return result
        except KeyboardInterrupt:
            if host:
                host.waiter.abandon(leaves, made)
                host = None
            raise
        finally:
            if host:
                host.queue.finish()


class Recording:
    """Hears of everything that one call does, and makes a plan of it if that is possible."""

    def __init__(self, signature: Signature) -> None:
        self._signature, self._plan = signature, Plan(signature)
        self._device: OpenCLDevice | None = None
        self._is_possible = True
        self._slots: dict[int, int | None] = {}
        """By the identity of a buffer: its slot, or None if the plan keeps it."""
        self._alive: list[object] = []
        self._made: dict[int, int] = {}
        self._fetched: tuple[Any, Callable[[], Any]] | None = None
        for position, leaf in enumerate(signature.leaves):
            if isinstance(leaf, Memory):
                self._is_possible &= self._slots.setdefault(id(leaf.buffer), position) == position

    def abandon(self) -> None:
        """Note that the call has done something which a plan cannot."""
        self._is_possible = False

    def runs_on(self, device: OpenCLDevice) -> None:
        """Note the call's device."""
        self._device = device

    def relies_on(self, variant: Variant) -> None:
        """Note a translation, which the plan must not outlast."""
        self._is_possible &= variant.is_general
        self._plan.captures |= variant.translation.unit.captures

    def scratch(self, array: Strided) -> None:
        """Note new memory for the call's own use. The plan keeps it, if it is small."""
        buffer, device = array.memory.buffer, array.device
        if (size := buffer.size) > _MOST_KEPT_BYTES:
            self.made(buffer, None, lambda: (device.allocate(size), None))
        else:
            self.keep(buffer)

    def keep(self, buffer: cl.Buffer) -> None:
        """Note memory that every replay may use."""
        self._slots[id(buffer)] = None
        self._alive.append(buffer)

    def made(self, buffer: cl.Buffer, array: Any, make: Callable[[], tuple[Any, Any]]) -> None:
        """Note a new array, and how to make another."""
        self._slots[id(buffer)] = len(self._signature.leaves) + len(self._plan.makers)
        if array is not None:
            self._made[id(array)] = len(self._plan.makers)
        self._plan.makers.append(make)
        self._alive += buffer, array

    def fetched(self, value: Any, fetch: Callable[[], Any]) -> None:
        """Note a value that has come to the host, which must be the result."""
        self._is_possible &= self._fetched is None
        self._fetched = value, fetch

    def command(self, command: Callable[[list[Any]], Any], values: list[Any]) -> None:
        """Note a command, whose values are buffers and constants."""
        self._add_step(command, [(value, self._slot_of(value)) for value in values])

    def launch(self, compiled: Compiled, geometry: Geometry, operands: Bundle) -> None:
        """Note the launch of a kernel whose one argument is a bundle."""
        fields = [n for each in operands.items for n in self._fields(each, compiled, False)]
        command = functools.partial(compiled.enqueue, compiled.sizes_for(geometry))
        self._add_step(command, [fields[field] for _, field in compiled.parameters])

    def _fields(
        self, part: Any, compiled: Compiled, is_captured: bool
    ) -> Iterator[tuple[Any, int | None]]:
        """Yield the values that kernels receive for something, each with its slot if it has one."""
        if isinstance(part, Bundle):
            for item in part.items:
                yield from self._fields(item, compiled, is_captured or part.kind in CAPTURING)
        elif not isinstance(part, Constant):
            fields = packer(part, compiled.device.has_double)(part)
            if is_captured and not isinstance(part, Strided | np.void):
                slot = self._signature.position_of(part)
                self._is_possible &= slot is not None
                yield fields[0], slot
            else:
                yield from ((field, self._slot_of(field)) for field in fields)

    def _slot_of(self, value: Any) -> int | None:
        if not isinstance(value, cl.MemoryObjectHolder):
            return None
        if id(value) in self._slots:
            return self._slots[id(value)]
        host: Any = getattr(value, "hostbuf", None)
        span = (0, 0) if host is None else (address_of(host), address_of(host) + host.nbytes)
        self._is_possible &= span in self._signature.spans
        return self._signature.spans.get(span)

    def _add_step(self, command: Any, fields: list[tuple[Any, int | None]]) -> None:
        self._is_possible &= self._fetched is None
        values = [value if slot is None else None for value, slot in fields]
        patches = [(index, slot) for index, (_, slot) in enumerate(fields) if slot is not None]
        self._plan.steps.append((command, values, patches))

    def finish(self, result: Any, given: Any) -> Plan | None:
        """Return the plan, having seen the call's result and the output that it was given."""
        plan, device, signature = self._plan, self._device, self._signature
        getter = self._getter(result, given)
        if not (self._is_possible and getter and device):
            return None
        if signature.spans and not device.is_own_cpu:
            return None
        plan.result, plan.preparers = getter, [_preparer(device, n) for n in signature.leaves]
        if signature.spans or any(isinstance(each, np.ndarray) for each in self._alive):
            plan.host = device
        return plan

    def _getter(self, result: Any, given: Any) -> Callable[[Any, list[Any]], Any] | None:
        if self._fetched:
            value, fetch = self._fetched
            return (lambda _given, _made: fetch()) if result is value else None
        if result is given:
            return lambda given, _made: given
        if (index := self._made.get(id(result))) is not None:
            return lambda _given, made: made[index]
        if isinstance(result, tuple) and isinstance(given, tuple):
            is_given = len(result) == len(given) and all(map(operator.is_, result, given))
            return (lambda given, _made: tuple(given)) if is_given else None
        if isinstance(result, tuple) and all(id(each) in self._made for each in result):
            indices = [self._made[id(each)] for each in result]
            return lambda _given, made: tuple(made[index] for index in indices)
        return None


def _preparer(device: OpenCLDevice, leaf: Any) -> Callable[[Any], Any]:
    if isinstance(leaf, Memory):
        return operator.attrgetter("buffer")
    if not isinstance(leaf, np.ndarray):
        pack = packer(leaf, device.has_double)
        return lambda number: pack(number)[0]
    context, flags = device.context, _IN_PLACE[leaf.flags.writeable]
    if leaf.flags.forc:
        return lambda array: cl.Buffer(context, flags, 0, array)
    low, high = reach(leaf.shape, leaf.strides, leaf.itemsize)
    return lambda array: device.wrap(
        view_at(address_of(array) + low, (high - low,), None, "u1", array, array.flags.writeable)
    )


class _Thread(threading.local):
    def __init__(self) -> None:
        self.plans: dict[Hashable, Plan | bool] = {}
        """By key: the plan, or else whether the next call should try to record one."""
        self.recording: Recording | None = None
        self.is_busy = False


_thread = _Thread()


def recording() -> Recording | None:
    """Return the recording of the call in progress, if it has one."""
    return _thread.recording


def planned(algorithm: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Record an algorithm's second call with some signature, and replay that from then on."""
    starts_with_out = next(iter(inspect.signature(algorithm).parameters)) == "out"

    def output_of(arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        return arguments[0] if starts_with_out and arguments else keywords.get("out")

    @functools.wraps(algorithm)
    def call(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Any:
        state = _thread
        if state.is_busy or not (signature := _signature_of(arguments, keywords)):
            return algorithm(*arguments, **keywords)
        key, plans = (algorithm, signature.key), state.plans
        plan = plans.get(key)
        state.is_busy = True
        try:
            if type(plan) is Plan and plan.is_current():
                return plan.run(signature.leaves, output_of(arguments, keywords))
            state.recording = Recording(signature) if plan else None
            result = algorithm(*arguments, **keywords)
            if state.recording:
                given = output_of(arguments, keywords)
                # Another thread may have changed what an operator captures in the meantime.
                again = _signature_of(arguments, keywords)
                if again and again.key == signature.key:
                    plans[key] = state.recording.finish(result, given) or False
            elif plan is None:
                if len(plans) >= _MOST_PLANS:
                    del plans[next(iter(plans))]
                plans[key] = True
            return result
        finally:
            state.is_busy, state.recording = False, None

    return call


def _signature_of(arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Signature | None:
    try:
        return Signature(arguments, keywords)
    except Exception:  # If it is the user's mistake, the algorithm will say so in its own terms.
        return None
