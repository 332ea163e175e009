"""Running totals: over a whole sequence, or within runs of equal keys."""

from typing import Any

from numpy.typing import DTypeLike

from manylane.algorithms.engine.call import Call
from manylane.algorithms.engine.dtypes import index_dtype, record_of
from manylane.algorithms.engine.inputs import Lazy, as_sequence, common_shape, writer
from manylane.algorithms.engine.operators import Operator, OperatorLike, as_combiner
from manylane.algorithms.engine.passes import scan_pass
from manylane.algorithms.engine.plans import planned
from manylane.algorithms.engine.totals import (
    identity_of,
    seed,
    total_dtype,
    total_dtype_into,
    working_dtype,
)
from manylane.algorithms.reductions import count_marks
from manylane.algorithms.selection import as_equality, mover, run_starts
from manylane.kernels.translate.types import DType


@planned
def inclusive_scan(
    values: Any,
    op: OperatorLike | None = None,
    initial: Any = None,
    *,
    dtype: DTypeLike | None = None,
    out: Any = None,
) -> Any:
    """Return the total up to and including each element. `op` is by default addition."""
    return _scan(values, op, initial, dtype, out, is_exclusive=False)


@planned
def exclusive_scan(
    values: Any,
    op: OperatorLike | None = None,
    initial: Any = None,
    *,
    dtype: DTypeLike | None = None,
    out: Any = None,
) -> Any:
    """Return the total before each element, starting from `initial` or the operator's identity."""
    return _scan(values, op, initial, dtype, out, is_exclusive=True)


def _scan(
    values: Any, op: OperatorLike | None, initial: Any, dtype: Any, out: Any, is_exclusive: bool
) -> Any:
    with Call(as_sequence(values, "values"), as_combiner(op), outs=(out,)) as call:
        values, combine = call.operands
        dtype = _scan_dtype(call, values, combine, initial, dtype)
        output, working = call.output(values.shape, dtype, values), working_dtype(dtype, combine)
        hooks = {"load": values.read, "combine": combine, "emit": writer(output.array)}
        if start := _start(combine, initial, working, is_exclusive):
            hooks["initial"] = start
        switches = {"EXCLUSIVE": is_exclusive, "SEEDED": start is not None}
        scan_pass(call, values.size, {"Item": working}, hooks, "", **switches)
        return output.deliver()


def _scan_dtype(call: Call, values: Lazy, combine: Operator, initial: Any, wanted: Any) -> DType:
    return total_dtype_into(call, call.dtype_of(values), combine, initial, wanted, widens=False)


def _start(combine: Operator, initial: Any, dtype: DType, is_exclusive: bool) -> Operator | None:
    if initial is None and is_exclusive and (initial := identity_of(combine, dtype)) is None:
        raise ValueError("an exclusive scan needs 'initial', as the identity of 'op' is not known")
    return None if initial is None else seed(initial, dtype)


@planned
def segmented_scan(
    keys: Any,
    values: Any,
    op: OperatorLike | None = None,
    initial: Any = None,
    *,
    exclusive: bool = False,
    equal: OperatorLike | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
) -> Any:
    """Scan each run of equal keys by itself."""
    with _keyed_call(keys, values, op, equal, out) as call:
        keys, values, combine, equality = call.operands
        dtype = _scan_dtype(call, values, combine, initial, dtype)
        hooks = {"is_marked": run_starts(call, keys, equality).read}
        output, working = call.output(values.shape, dtype, values), working_dtype(dtype, combine)
        hooks["emit_value"] = writer(output.array)
        if start := _start(combine, initial, working, exclusive):
            hooks["initial_value"] = start
        switches = {"EXCLUSIVE": exclusive, "SEEDED": start is not None, "TOTALS_ONLY": False}
        _scan_segments(call, values, combine, working, hooks, switches)
        return output.deliver()


def reduce_by_key(
    keys: Any,
    values: Any,
    op: OperatorLike | None = None,
    *,
    equal: OperatorLike | None = None,
    dtype: DTypeLike | None = None,
) -> tuple[Any, Any]:
    """Return the first key of each run of equal ones, and the total of the run's values."""
    with _keyed_call(keys, values, op, equal, None) as call:
        keys, values, combine, equality = call.operands
        dtype = total_dtype(call, call.dtype_of(values), combine, None, dtype, widens=True)
        starts = run_starts(call, keys, equality)
        shape = (count_marks(call, starts),)
        firsts, totals = call.output(shape, call.dtype_of(keys)), call.output(shape, dtype)
        hooks = {"is_marked": starts.read, "move": mover(keys, firsts.array)}
        hooks["emit_value"] = writer(totals.array)
        working = working_dtype(dtype, combine)
        _scan_segments(call, values, combine, working, hooks, {"TOTALS_ONLY": True})
        return firsts.deliver(), totals.deliver()


def _keyed_call(
    keys: Any, values: Any, op: OperatorLike | None, equal: OperatorLike | None, out: Any
) -> Call:
    inputs = as_sequence(keys, "keys"), as_sequence(values, "values")
    common_shape(*inputs)
    return Call(*inputs, as_combiner(op), as_equality(equal), outs=(out,))


def _scan_segments(
    call: Call,
    values: Lazy,
    combine: Operator,
    dtype: DType,
    hooks: dict[str, Operator],
    switches: dict[str, bool],
) -> None:
    types = {"Item": record_of({"value": dtype, "heads": index_dtype(values.size)}), "Value": dtype}
    hooks = hooks | {"load_value": values.read, "combine_values": combine}
    scan_pass(call, values.size, types, hooks, "segments", **switches)
