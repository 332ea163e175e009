"""The forms of reduction and scan that Manylane's CPU has for itself."""

from collections.abc import Mapping
from typing import Any

from manylane.algorithms.engine.call import Call
from manylane.algorithms.engine.forms import divide_up
from manylane.algorithms.engine.inputs import (
    Lazy,
    arrays_read_in_step,
    arrays_written,
    plain_array,
    writer,
)
from manylane.algorithms.engine.operators import Operator
from manylane.kernels.host.memory import Strided
from manylane.kernels.translate.types import INT32, DType

# These follow reduce_streams.cl.
_STREAMS, _GROUP = 4, 16
_SHORTEST_SPAN, _LONGEST_SPAN = 64, 1024
_GROUPS_WANTED = 256

# These follow scan_chain.cl.
_RUNS, _STEP = 4, 32
_RUN_BYTES, _LONGEST_RUN = 32 << 10, 8 << 10
_MOST_TURNS = 32
_GROUPS_FOR_A_CORE = 4
_LARGEST_CACHE = 32 << 20  # A larger one is shared with too many other cores.


def overflows_cache(call: Call, size: int) -> bool:
    """Tell whether a pass that reads and writes so many bytes should store around the cache."""
    return bool(2 * size > min(call.device.cl_device.global_mem_cache_size, _LARGEST_CACHE))


def gains_by_prefetching(call: Call) -> bool:
    """Fetching past the outer caches pays on AMD's cores. Intel's do their prefetching there."""
    return call.device.is_own_cpu and "AMD" in call.device.name


def prefetched(call: Call, values: Lazy) -> dict[str, Any]:
    """Return the operands with which a template prefetches an input, if that may pay."""
    arrays = list(arrays_read_in_step(values.read)) if gains_by_prefetching(call) else []
    if len(arrays) != 1 or not arrays[0].is_contiguous or arrays[0].size != values.size:
        return {}
    return {"source": arrays[0], "streams": overflows_cache(call, arrays[0].nbytes // 2)}


def reduce_streams(
    call: Call, values: Lazy, hooks: Mapping[str, Operator], dtype: DType, macros: dict[str, Any]
) -> None:
    """Do a reduction whose operator is commutative. `hooks` has all but the one that loads."""
    # An odd number of rows keeps the streams out of each other's cache sets.
    rows = max((values.size // (_STREAMS * _GROUP) - 1) | 1, 0)
    span = min(max(rows // _GROUPS_WANTED, _SHORTEST_SPAN), _LONGEST_SPAN)
    groups = max(divide_up(rows, span), 1)
    own_hooks, own_macros = hooks, macros | {"GROUP": _GROUP}
    if groups > 1:
        totals = call.reused_scratch(groups, dtype)
        own_hooks = {"combine": hooks["combine"], "emit": writer(totals)}
        own_macros["SEEDED"] = False
    operands = {"count": values.size, "rows": rows, "span": span, "load": values.read, **own_hooks}
    operands |= prefetched(call, values)
    own_macros["PREFETCHES"] = "source" in operands
    call.launch("reduce_streams", groups, own_macros, {"Item": dtype}, **operands)
    if groups > 1:
        reduce_streams(call, Lazy.of(totals), hooks, dtype, macros)


def _dense(hook: Operator | None, dtype: DType) -> Strided | None:
    array = plain_array(hook)
    return array if array is not None and array.is_contiguous and array.dtype == dtype else None


def scan_chain(
    call: Call,
    count: int,
    types: Mapping[str, DType],
    hooks: Mapping[str, Operator],
    prelude: str,
    macros: dict[str, Any],
) -> None:
    """Do `scan_pass` for numbers, with tiles that stay in the cache."""
    item, device = types["Item"], call.device.cl_device
    # A run is a little longer than a power of two, which keeps runs out of each other's cache sets.
    run = min(_RUN_BYTES // item.itemsize, _LONGEST_RUN) + _STEP
    tiles = count // (_RUNS * run) + 1
    turns = min(divide_up(tiles, _GROUPS_FOR_A_CORE * device.max_compute_units), _MOST_TURNS)
    is_number = item.kind in "iuf" and item.itemsize >= 4
    operands = {"count": count, "turns": turns, "totals": call.scratch(tiles, item), **hooks}
    operands["progress"] = call.zeros(tiles + 1, INT32)

    if (source := _dense(hooks.get("load"), item)) is not None:
        operands["source"] = source
    # A thread that stands in for another may load a result that has just replaced an element.
    written = (array for hook in hooks.values() for array in arrays_written(hook))
    is_in_place = any(map(call.overlaps_input, written))
    operands["may_stand_in"] = source is not None or not is_in_place
    if is_number and (target := _dense(hooks.get("emit"), item)) is not None:
        operands["target"] = target
    operands["streams"] = overflows_cache(call, count * item.itemsize) and not is_in_place
    macros |= {"GROUP": 1, "RUN": run, "STEP": _STEP, "PREFETCHES": gains_by_prefetching(call)}
    macros |= {"HAS_SOURCE": "source" in operands, "HAS_TARGET": "target" in operands}
    macros |= {"IS_NUMBER": is_number, "IS_WORD": is_number and item.itemsize == 4}
    call.launch(f"{prelude} scan_chain", divide_up(tiles, turns), macros, types, **operands)
