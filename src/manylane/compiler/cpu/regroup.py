"""Cuts a launch into other groups than the host asked for, if the kernel cannot tell.

The runtime hands out groups by number alone, so any cut into as many groups will do, as long as
one launch keeps to one cut.
"""

from dataclasses import replace
from math import gcd, isqrt, prod

from .. import primitives
from ..passes.prepare import PreparedKernel
from ..variant import Size

_WIDE_ENOUGH, _MOST_ROWS = 16, 8


def may_regroup(kernel: PreparedKernel) -> bool:
    """Tell whether the launch is known, and items look at global ids only. They must not meet."""
    variant, ids = kernel.variant, (*primitives.LOCAL_ID, *primitives.GROUP_ID)
    if not (variant.local_size and variant.global_size and variant.no_offset) or variant.checked:
        return False
    has_rows = prod(variant.global_size[1:]) > 1
    return has_rows and not any(kernel.function.calls(id.name) for id in ids)


def regroup(kernel: PreparedKernel, axis: int) -> int:
    """Make `axis` dimension 0, along which groups follow each other, and give groups some rows.

    Return the `Geometry.cut`.

    Before:  c[get_global_id(0) * n + get_global_id(1)] = …    in groups of 256 by 1
    After:   c[get_global_id(1) * n + get_global_id(0)] = …    in groups of 32 by 8
    """
    variant = kernel.variant
    assert variant.local_size and variant.global_size
    if axis == 0 and variant.local_size[1] >= _MOST_ROWS // 2:
        return 0
    order = [axis if n == 0 else 0 if n == axis else n for n in range(3)]
    whole = tuple(variant.global_size[n] for n in order)
    local = max(_cuts(whole, prod(variant.local_size)), key=_merit)
    if local[0] < kernel.target.lanes // 2 if axis else local == variant.local_size:
        return 0
    calls = [kernel.function.calls(id.name) for id in primitives.GLOBAL_ID]
    for id, old in zip(primitives.GLOBAL_ID, order, strict=True):
        for call in calls[old]:
            call.detail = id.name
    kernel.variant = replace(variant, local_size=local, global_size=whole)
    return sum(part << 16 * n for n, part in enumerate((axis, *local)))


def _cuts(whole: Size, items: int) -> list[Size]:
    """Return the sizes of groups of so many items that tile the launch."""
    return [
        (width, height, depth)
        for width in _divisors(gcd(items, whole[0]))
        for height in _divisors(gcd(items // width, whole[1]))
        if whole[2] % (depth := items // width // height) == 0
    ]


def _divisors(number: int) -> list[int]:
    low = [n for n in range(1, isqrt(number) + 1) if number % n == 0]
    return sorted({*low, *(number // n for n in low)})


def _merit(size: Size) -> tuple[int, ...]:
    width, height, _ = size
    return min(width, _WIDE_ENOUGH), gcd(height, _MOST_ROWS), gcd(width, 64), width
