"""The three passes over memory that most algorithms are made of: map, reduce and scan."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from manylane.algorithms.engine.call import Call
from manylane.algorithms.engine.cpu_passes import prefetched, reduce_streams, scan_chain
from manylane.algorithms.engine.forms import divide_up, how_many
from manylane.algorithms.engine.inputs import Lazy, arrays_read_in_step, arrays_written, writer
from manylane.algorithms.engine.operators import Operator
from manylane.kernels.host.memory import Strided
from manylane.kernels.translate.types import DType

_CPU_MAP_GROUP = 1024
# An item adds up this many batches in turn. More would cost accuracy, and fewer, speed.
_WIDE_ROUNDS, _NARROW_ROUNDS = 8, 32
_CPU_BYTES_AHEAD = 64 << 10
_CACHE_SHARES = 16  # What a GPU fetches further ahead than one of these is evicted before its use.
_RUN_BYTES = 16
_WORD, _LINE_WORDS = np.dtype(np.uint64), 16


def map_pass(call: Call, values: Lazy, emit: Operator, dtype: DType, lead: int = 0) -> None:
    """Call `emit(position, element)` for each element. `lead` is as in `Output`."""
    form = call.form
    group = form.group if form.is_wide else min(_CPU_MAP_GROUP, call.largest_group)
    batch = how_many(form.batch_bytes // 8, dtype) if form.is_wide else 1
    if count := values.size:
        groups, macros = divide_up(lead + count, group * batch), {"GROUP": group, "BATCH": batch}
        operands = {"count": count, "lead": lead, "load": values.read, "emit": emit}
        if not form.is_wide and not any(map(call.overlaps_input, arrays_written(emit))):
            operands |= prefetched(call, values)
        macros["PREFETCHES"] = "source" in operands
        call.launch("map", groups, macros, {"Item": dtype}, **operands)


def copy_into(call: Call, values: Lazy, array: Strided) -> Strided:
    """Store an input's elements in an array, and return that."""
    map_pass(call, values, writer(array), array.dtype)
    return array


def reduce_pass(
    call: Call,
    values: Lazy,
    combine: Operator,
    emit: Operator,
    dtype: DType,
    *,
    is_commutative: bool,
    initial: Operator | None = None,
) -> None:
    """Call `emit(0, total)`. There must be at least one element."""
    form, group = call.form, call.form.group_for(dtype)
    if is_commutative and form.lanes and not form.is_wide and group == form.group:
        hooks = {"combine": combine, "emit": emit} | ({"initial": initial} if initial else {})
        reduce_streams(call, values, hooks, dtype, {"SEEDED": initial is not None})
        return
    levels = how_many(form.batch_bytes, dtype).bit_length() - 1
    # On a GPU, items with long runs of their own would push each other's out of the cache.
    rounds = (_WIDE_ROUNDS if is_commutative else 1) if form.is_wide else _NARROW_ROUNDS
    macros = {"GROUP": group, "BATCH": 1 << levels, "LEVELS": levels, "ROUNDS": rounds}
    macros |= {"COMMUTATIVE": is_commutative, "SEEDED": False}
    types = {"Item": dtype}
    while (groups := divide_up(values.size, group * rounds << levels)) > 1:
        totals = call.reused_scratch(groups, dtype)
        hooks = {"load": values.read, "combine": combine, "emit": writer(totals)}
        call.launch("reduce", groups, macros, types, count=values.size, **hooks)
        values = Lazy.of(totals)
    hooks = {"load": values.read, "combine": combine, "emit": emit}
    if initial:
        hooks["initial"], macros["SEEDED"] = initial, True
    call.launch("reduce", 1, macros, types, count=values.size, **hooks)


def scan_pass(
    call: Call,
    count: int,
    types: Mapping[str, DType],
    hooks: Mapping[str, Operator],
    prelude: str = "",
    **switches: bool,
) -> None:
    """Emit the running totals of the loaded items. A `prelude` defines those hooks from others."""
    form, item = call.form, types["Item"]
    macros: dict[str, Any] = {"EXCLUSIVE": False, "SEEDED": False, **switches}
    if not count:
        return
    if not form.lanes:
        _scan_by_runs(call, count, types, hooks, prelude, macros)
        return
    # Operators on records tend to branch, which lanes do without and a lone item mispredicts.
    if not form.is_wide and not item.names:
        scan_chain(call, count, types, hooks, prelude, macros)
        return
    is_gpu = call.device.kind == "gpu"
    if is_gpu and not prelude and item.itemsize <= 4:  # Others need too many registers.
        form = replace(form, group=2 * form.group)
    group = form.group_for(item) if form.is_wide else form.lanes
    rows = how_many(form.tile_bytes, item)
    tiles = divide_up(count, group * rows)
    macros |= {"GROUP": group, "LANES": form.lanes, "ROWS": rows}
    run = math.gcd(rows, how_many(_RUN_BYTES, item))
    macros |= {"RUN": run, "BATCH": rows if form.is_wide else run}
    # Tiles that share a cache line would hold up each other's news while they are polled.
    macros["SLOT"] = divide_up(item.itemsize, 4 * _LINE_WORDS) * _LINE_WORDS
    progress = call.zeros((1 + tiles) * macros["SLOT"], _WORD)
    files = f"{prelude} scan_look_back"
    operands: dict[str, Any] = {"count": count, "progress": progress, **hooks}
    macros |= {"TILES_AHEAD": 0, "FETCHES_TARGET": False, "HAS_PTX": is_gpu}
    # Prefetching keeps memory busy in every phase of a tile.
    if (source := _dense(arrays_read_in_step, hooks, count)) is not None:
        operands["source"] = source
        cache_share = divide_up(call.device.cl_device.global_mem_cache_size, _CACHE_SHARES)
        bytes_ahead = cache_share if is_gpu else _CPU_BYTES_AHEAD
        macros["TILES_AHEAD"] = divide_up(bytes_ahead, group * rows * source.dtype.itemsize)
    if not form.is_wide and (target := _dense(arrays_written, hooks, count)) is not None:
        operands["target"], macros["FETCHES_TARGET"] = target, True
    call.launch(files, tiles, macros, types, **operands)


def _dense(
    find: Callable[[Operator], Iterator[Strided]], hooks: Mapping[str, Operator], count: int
) -> Strided | None:
    """Return an array with an element for each position, next to each other, if there is one."""
    arrays = (array for hook in hooks.values() for array in find(hook))
    return next((each for each in arrays if each.shape == (count,) and each.is_contiguous), None)


def _scan_by_runs(
    call: Call,
    count: int,
    types: Mapping[str, DType],
    hooks: Mapping[str, Operator],
    prelude: str,
    macros: dict[str, Any],
) -> None:
    form, files = call.form, f"{prelude} scan_runs"
    macros |= {"GROUP": form.group, "RUN": form.run}
    lengths = [count]
    while lengths[-1] > form.run:
        lengths.append(divide_up(lengths[-1], form.run))
    totals = call.scratch(sum(lengths[1:]) + 1, types["Item"])
    # Level 0 is the input, and each later one the totals of the runs of the one before.
    starts = [-1, *(sum(lengths[1:level]) for level in range(1, len(lengths) + 1))]
    upwards = [(level, True) for level in range(len(lengths) - 1)]
    downwards = [(level, False) for level in reversed(range(len(lengths)))]
    for level, is_totalling in upwards + downwards:
        call.launch(
            files,
            divide_up(lengths[level], form.group * form.run),
            macros | {"TOTALLING": is_totalling, "IS_INPUT": level == 0},
            types,
            count=count,
            length=lengths[level],
            totals=totals,
            own=max(starts[level], 0),
            above=starts[level + 1],
            **hooks,
        )
