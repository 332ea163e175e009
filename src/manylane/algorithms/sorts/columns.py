"""Keys, with the values that move along with them."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from manylane.algorithms.engine.call import Call
from manylane.kernels.host.memory import Strided, may_overlap
from manylane.kernels.translate.types import DType


def has_plain_bits(dtype: DType) -> bool:
    """Tell whether elements can be moved as unsigned integers."""
    return dtype.kind in "biuf"


def as_bits(array: Strided) -> Strided:
    """View real numbers as unsigned integers, so that dtypes of one size share their code."""
    bits = np.dtype(f"u{array.dtype.itemsize}")
    return Strided(array.memory, bits, array.shape, array.strides, array.offset)


def ordinal_macros(dtype: DType, is_descending: bool) -> dict[str, int]:
    """Return the macros with which ordinals.cl orders keys of a dtype."""
    mantissa_bits = np.finfo(dtype).nmant if dtype.kind == "f" else 0
    return {
        "MANTISSA_BITS": mantissa_bits,
        "SIGNED": dtype.kind == "i",
        "DESCENDING": is_descending,
    }


@dataclass(frozen=True)
class Columns:
    """Dense arrays of one length: the keys, and then the values if there are any."""

    arrays: tuple[Strided, ...]

    @property
    def keys(self) -> Strided:
        """The array that decides the order."""
        return self.arrays[0]

    @property
    def types(self) -> dict[str, DType]:
        """The templates' types."""
        return {"Key": self.keys.dtype, "Value": self.arrays[-1].dtype}

    @property
    def macros(self) -> dict[str, int]:
        """The templates' macros."""
        return {"HAS_VALUES": len(self.arrays) > 1}

    def to(self, target: "Columns") -> dict[str, Any]:
        """Return the operands of a pass from these columns to others."""
        sources = zip(("keys", "values"), self.arrays, strict=False)
        targets = zip(("sorted_keys", "sorted_values"), target.arrays, strict=False)
        return {"count": self.keys.size, **dict(sources), **dict(targets)}

    def part(self, start: int, size: int) -> "Columns":
        """Return a view of some rows."""
        return Columns(
            tuple(
                replace(each, shape=(size,), offset=each.offset + start * each.dtype.itemsize)
                for each in self.arrays
            )
        )

    def spare(self, call: Call, size: int) -> "Columns":
        """Return uninitialised columns of the same dtypes."""
        return Columns(tuple(call.scratch(size, each.dtype) for each in self.arrays))

    def copy_to(self, call: Call, target: "Columns") -> "Columns":
        """Overwrite other columns, and return them."""
        for source, array in zip(self.arrays, target.arrays, strict=True):
            call.assign(array, source)
        return target

    def overlaps(self, other: "Columns") -> bool:
        """Tell whether any array may share memory with one of the other columns."""
        return any(itertools.starmap(may_overlap, itertools.product(self.arrays, other.arrays)))


def alternate(
    call: Call, source: Columns, target: Columns, passes: int
) -> Iterator[dict[str, Any]]:
    """Yield the operands of passes that go to and fro, and end in the target."""
    spare = source.spare(call, source.keys.size)
    if passes % 2 and source.overlaps(target):
        source = source.copy_to(call, spare)
    for left in reversed(range(passes)):
        following = spare if left % 2 else target
        yield source.to(following)
        source = following
