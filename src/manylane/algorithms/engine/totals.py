"""The dtype in which a reduction or scan keeps its totals, and the total that it starts from."""

import contextlib
from typing import Any

import numpy as np

from manylane.algorithms.engine.call import Call
from manylane.algorithms.engine.dtypes import BOOL, record_of
from manylane.algorithms.engine.operators import LOGICAL, Operator, always, commutative_ufunc
from manylane.algorithms.engine.plans import recording
from manylane.kernels.errors import KernelError
from manylane.kernels.host.memory import Strided, usable_dtype
from manylane.kernels.language.vectors import VECTOR_OF_DTYPE
from manylane.kernels.translate.types import INT64, DType

_ARITHMETIC = (np.add, np.multiply)
_GROWING = (*_ARITHMETIC, np.lcm)
_RANKS = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 3}


def total_dtype(
    call: Call, element: DType, combine: Operator, initial: Any, wanted: Any, *, widens: bool
) -> DType:
    """Return the dtype of a total, having checked that the operator can make one of two others.

    Sums and products of booleans have 64 bits, and so have those of integers if it `widens`.
    """
    ufunc = commutative_ufunc(combine)
    if wanted is not None:
        dtype = usable_dtype(wanted, "'dtype'")
    elif ufunc in LOGICAL:
        dtype = BOOL
    elif ufunc in _ARITHMETIC and element.kind in ("biu" if widens else "b"):
        dtype = np.dtype(np.uint64) if element.kind == "u" else INT64
    else:
        dtype = element
    if wanted is None and ufunc not in LOGICAL:
        dtype = _widened_for(initial, dtype)
    result = call.result_dtype(combine, dtype, dtype)
    if len({len(each.names or ()) for each in (element, dtype, result)}) > 1:
        raise TypeError(f"'op' must combine two {element} into a {dtype}, but returns {result}")
    if wanted is not None or result == dtype:
        return dtype
    if dtype.names:
        while (wider := _with_kinds_of(result, dtype)) != dtype:
            dtype, result = wider, call.result_dtype(combine, wider, wider)
        return dtype
    dtype = np.promote_types(dtype, result)
    call.result_dtype(combine, dtype, dtype)
    return dtype


def total_dtype_into(
    call: Call, element: DType, combine: Operator, initial: Any, wanted: Any, *, widens: bool
) -> DType:
    """Do as `total_dtype`, but like NumPy, compute in the output's dtype if that is wider."""
    own = total_dtype(call, element, combine, initial, wanted, widens=widens)
    if wanted is not None or (target := call.target()) is None:
        return own
    ufunc, stored = commutative_ufunc(combine), target.dtype
    is_count = element.kind == "b" and own.kind == "i" and stored.kind == "u"
    if not is_count:
        call.check_holds(target, own)
    if is_count or _is_better(stored, own, ufunc, widens):
        # An operator on bits cannot take the floats of an output.
        with contextlib.suppress(KernelError):
            return total_dtype(call, element, combine, initial, stored, widens=widens)
    return own


def _is_better(stored: DType, own: DType, ufunc: np.ufunc | None, widens: bool) -> bool:
    """Tell whether to keep totals in the output's dtype, rather than in their own."""
    if ufunc is not None and ufunc not in _GROWING:
        return False
    if np.can_cast(own, stored):
        return True
    if own.kind not in "biu" or widens:
        return False
    # Floats do not wrap round, and narrower integers get the same bits of a sum more quickly.
    return stored.kind in "fc" or ufunc in _ARITHMETIC


def _with_kinds_of(given: Any, dtype: DType) -> DType:
    """Widen those fields of a record that cannot hold the kind of number that is given for them.

    `given` is a dtype, a number, or a tuple of these.
    """
    if not dtype.names:
        if not isinstance(given, int | float | complex | np.generic | np.dtype):
            return dtype
        ranks = [_RANKS.get(np.result_type(each).kind, -1) for each in (dtype, given)]
        return np.result_type(dtype, given) if 0 <= ranks[0] < ranks[1] else dtype
    if isinstance(given, np.dtype | np.void) and (record := np.result_type(given)).names:
        given = tuple(record[name] for name in record.names)
    if not isinstance(given, tuple) or len(given) != len(dtype.names) or dtype in VECTOR_OF_DTYPE:
        return dtype
    own = [dtype[name] for name in dtype.names]
    wider = list(map(_with_kinds_of, given, own))
    return dtype if wider == own else record_of(dict(zip(dtype.names, wider, strict=True)))


def _widened_for(initial: Any, dtype: DType) -> DType:
    if dtype.names:
        return _with_kinds_of(initial, dtype)
    if isinstance(initial, int | float | complex):
        return np.result_type(dtype, initial)
    if isinstance(initial, np.number | np.ndarray | Strided) and initial.dtype.kind in "iufc":
        return np.promote_types(dtype, initial.dtype)
    return dtype


def working_dtype(dtype: DType, combine: Operator) -> DType:
    """Return the dtype of partial totals. Like NumPy, this sums halves in single precision."""
    if (ufunc := commutative_ufunc(combine)) in LOGICAL:
        return BOOL
    return np.dtype(np.float32) if dtype == np.float16 and ufunc in _ARITHMETIC else dtype


def as_element(value: Any, dtype: DType, name: str) -> Any:
    """Convert one of the user's values to a NumPy scalar."""
    if _has_array(value) and (notes := recording()):
        notes.abandon()  # A plan's key has an array's layout, but not its contents.
    try:
        array = np.array(value, dtype)
    except OverflowError:
        raise OverflowError(f"'{name}' must fit a {dtype}, which {value!r} does not") from None
    except (TypeError, ValueError) as error:
        raise TypeError(f"'{name}' must be a {dtype}, not {value!r}: {error}") from None
    if array.shape:
        raise TypeError(f"'{name}' must be one {dtype}, not {value!r}")
    return array[()]


def _has_array(value: Any) -> bool:
    if isinstance(value, tuple):
        return any(map(_has_array, value))
    return isinstance(value, np.ndarray | Strided)


def identity_of(combine: Operator, dtype: DType) -> Any:
    """Return the total of nothing, or None if that is not known."""
    ufunc = commutative_ufunc(combine)
    if ufunc is None or ufunc.identity is None:
        return None
    return np.array(ufunc.identity).astype(dtype)[()]


def seed(initial: Any, dtype: DType) -> Operator:
    """Return an operator that gives an initial total."""
    return always(as_element(initial, dtype, "initial"))
