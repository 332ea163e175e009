"""Launches templates, and finds what operators return. Each combination is translated once."""

import contextlib
import functools
from collections.abc import Hashable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pyopencl as cl

from manylane.algorithms.engine import expansion
from manylane.algorithms.engine.dtypes import dtype_for, index_dtype
from manylane.algorithms.engine.operators import Operator
from manylane.algorithms.engine.plans import recording
from manylane.kernels.errors import KernelError
from manylane.kernels.host.arguments import Bundle, Constant, key_of
from manylane.kernels.host.compiled import Compiled
from manylane.kernels.host.devices import OpenCLDevice
from manylane.kernels.host.geometry import Geometry
from manylane.kernels.host.memory import in_order
from manylane.kernels.host.staging import TransferWatch, run_staged
from manylane.kernels.host.variants import Settings, Variant, Variants
from manylane.kernels.program import BuildError
from manylane.kernels.translate.types import DType, Kind

_PACKAGE = Path(__file__).parents[1]

# Without contraction, operators give the bits that NumPy gives.
_SETTINGS = Settings(contract=False)
_kernels = Variants(expansion.algorithm, _SETTINGS)
_probes = Variants(expansion.probe, _SETTINGS)
_watch = TransferWatch("an algorithm's operator")

_ready: dict[Hashable, tuple[Variant, Compiled]] = {}
_results: dict[Hashable, tuple[Variant, DType]] = {}


@functools.lru_cache(maxsize=256)
def _geometry(groups: int, group: int) -> Geometry:
    return Geometry((groups * group,), (group,))


def launch(
    device: OpenCLDevice,
    files: str,
    groups: int,
    macros: Mapping[str, int],
    types: Mapping[str, DType],
    **operands: Any,
) -> None:
    """Run `groups` work-groups of `GROUP` items. The operand `count` decides the type `Index`."""
    template = expansion.Template(
        tuple(files.split()),
        tuple((name, int(value)) for name, value in macros.items()),
        (("Index", index_dtype(operands["count"])), *types.items()),
    )
    bundle = Bundle(Kind.OBJECT, tuple(operands.values()), (template, tuple(operands)))
    key, geometry = (device, key_of(bundle)), _geometry(groups, macros["GROUP"])
    if (known := _ready.get(key)) and known[0].is_current():
        known[1].launch(geometry, [bundle])
    else:
        known = _launch_carefully(device, geometry, bundle)
        if known[0].is_general:
            _ready[key] = known
    if notes := recording():
        notes.relies_on(known[0])
        if known[0].is_general:
            notes.launch(known[1], geometry, bundle)


def _launch_carefully(
    device: OpenCLDevice, geometry: Geometry, bundle: Bundle
) -> tuple[Variant, Compiled]:
    with _blaming_the_caller():
        variant, placement = _kernels.find(device, {"operands": bundle}, _geometry(1, 1))
        arguments = list(placement.parts.values())
        if variant.compiled is None:
            variant.compiled = Compiled(device, variant.translation, arguments, fastmath=False)
    enqueue = functools.partial(variant.compiled.launch, geometry, arguments)
    with in_order(placement.arrays):
        run_staged(device, placement.staging, [], _watch, enqueue)
    return variant, variant.compiled


def probe(
    device: OpenCLDevice, function: Operator, *arguments: DType | None
) -> tuple[Variant, DType]:
    """Translate an operator, and find its result's dtype. An argument of None is a position."""
    key = (device, key_of(function), *(() if each is None else each for each in arguments))
    if not (known := _results.get(key)) or not known[0].is_current():
        samples = Bundle(Kind.TUPLE, tuple(map(Constant, arguments)))
        with _blaming_the_caller():
            parts = {"function": function, "samples": samples}
            variant, _ = _probes.find(device, parts, _geometry(1, 1))
        unit = variant.translation.unit
        if not all(origin.startswith("private at") for origin in unit.written):
            raise TypeError("an operator must not write to an array: return its result instead")
        known = _results[key] = variant, dtype_for(unit.sites[-1].arguments)
    if notes := recording():
        notes.relies_on(known[0])
    return known


@contextlib.contextmanager
def _blaming_the_caller() -> Iterator[None]:
    """Keep this package's source lines out of errors in the user's operators."""
    try:
        yield
    except KernelError as error:
        if Path(error.at.file).is_relative_to(_PACKAGE):
            raise TypeError(f"{error.problem}: {error.hint}") from None
        error.callers = [at for at in error.callers if not Path(at.file).is_relative_to(_PACKAGE)]
        raise error.with_traceback(None) from None
    except cl.RuntimeError as error:
        if error.code != cl.status_code.BUILD_PROGRAM_FAILURE:
            raise
        raise BuildError(str(error)) from None
