"""What the ranks run: `mpiexec -n N python rank_programs.py NAME`. Each checks its own part."""

import contextlib
import itertools
import json
import os
import sys
import time

import numpy as np
import pytest

import manylane as ml
from manylane import algorithms as alg
from manylane import distributed as dist

random = np.random.default_rng(0)


def part_of(whole):
    """Cut unevenly, and leave rank 1 of three or more with nothing."""
    weights = [0 if n == 1 and dist.size > 2 else n + 1 for n in range(dist.size)]
    cuts = np.cumsum([0, *weights]) * len(whole) // sum(weights)
    return whole[cuts[dist.rank] : cuts[dist.rank + 1]].copy()


def last_nonzero(a, b):
    return b if b else a


def algorithms():
    whole = random.integers(-3, 4, 20011, np.int32)
    own = part_of(whole)
    assert dist.reduce(own, initial=5) == whole.sum() + 5
    assert dist.reduce(own, last_nonzero) == whole[whole != 0][-1]
    assert dist.reduce(own[:0]) == 0
    assert dist.count_if(own, lambda v: v > 0) == (whole > 0).sum()
    sums = np.cumsum(whole, dtype=np.int32)
    np.testing.assert_array_equal(dist.inclusive_scan(own), part_of(sums), strict=True)
    expected = part_of(alg.exclusive_scan(whole, last_nonzero, 9))
    np.testing.assert_array_equal(dist.exclusive_scan(own, last_nonzero, 9), expected)

    for length in (0, 2, 20011):
        keys = random.integers(-(2**31), 2**31, length, np.int32)
        np.testing.assert_array_equal(dist.sort(part_of(keys)), part_of(np.sort(keys)))
    on_device = dist.sort(ml.to_device(part_of(keys)), key=lambda v: v & 1, reverse=True)
    expected = keys[np.argsort(-(keys & 1), kind="stable")]
    np.testing.assert_array_equal(on_device.get(), part_of(expected))


def floats():
    with pytest.raises(ValueError, match="direction is ascending on rank 0, but descending"):
        dist.sort([1.0], reverse=dist.rank == 1)
    whole = random.choice(np.float32([0.0, -0.0, 1.5, -2, np.inf, np.nan]), 5003)
    expected = part_of(np.sort(whole, kind="stable"))
    assert dist.sort(part_of(whole)).tobytes() == expected.tobytes()
    finite = whole[np.isfinite(whole)]
    assert dist.transform_reduce(part_of(finite), lambda v: v * v) == (finite * finite).sum()
    assert np.isnan(dist.reduce(part_of(whole), max))


def partial_totals():
    halves = np.float16([60000, 60000, -60000, -60000, 2048, 1, 1, 0])
    for whole in halves[:4], halves[4:]:
        own = np.split(whole, dist.size)[dist.rank]
        assert dist.reduce(own).tobytes() == whole.sum().tobytes()
        with np.errstate(over="ignore"):
            sums = np.split(whole.cumsum(dtype=np.float32).astype(np.float16), dist.size)
        np.testing.assert_array_equal(dist.inclusive_scan(own), sums[dist.rank], strict=True)
    least = dist.inclusive_scan([400 if dist.rank else 2], min, out=np.zeros(1, np.int8))
    assert least.tolist() == [2]
    assert dist.inclusive_scan([True], out=np.zeros(1, np.uint32)).tolist() == [dist.rank + 1]
    assert dist.exclusive_scan([-4], np.gcd).tolist() == [4 if dist.rank else 0]
    padded = np.ones(2, {"names": ["n", "x"], "formats": ["i1", "f8"], "offsets": [0, 8]})
    total = dist.reduce(padded, lambda a, b: (a["n"] + b["n"], a["x"] + b["x"]))
    assert (total.dtype, total.item()) == (padded.dtype, (2 * dist.size, 2 * dist.size))


def halos():
    cases = [
        ((17,), (2,), (True,)),
        ((9, 8), (1, 2), (False, True)),
        ((4, 5, 4), (1,) * 3, (True,) * 3),
    ]
    for shape, halo, periodic in cases:
        padded = whole = random.random(shape)
        grid = dist.array(shape, halo=halo, periodic=periodic)
        grid.set(whole)
        grid.exchange()
        for axis, wraps in enumerate(periodic):
            widths = [(width, width) if at == axis else (0, 0) for at, width in enumerate(halo)]
            padded = np.pad(padded, widths, "wrap" if wraps else "constant")
        region = tuple(
            slice(n.start, n.stop + 2 * m) for n, m in zip(grid.owned, halo, strict=True)
        )
        np.testing.assert_array_equal(grid.local.get(), padded[region])
        np.testing.assert_array_equal(grid.gather(), whole)


def step(old, new, region):
    u = old.window(region)
    alg.transform(u[:-2, :-2], u[2:, 1:-1], lambda a, b: a + 2 * b, out=new.local[region])


def stencil():
    whole = random.integers(0, 9, (12, 10))
    grids = [dist.array(whole.shape, whole.dtype, halo=1, periodic=True) for _ in range(2)]
    grids[0].set(whole)
    for old, new in itertools.islice(itertools.pairwise(itertools.cycle(grids)), 4):
        old.exchange(lambda old=old, new=new: step(old, new, old.core))
        for rim in old.rims:
            step(old, new, rim)
        whole = np.roll(whole, (1, 1), (0, 1)) + 2 * np.roll(whole, -1, 0)
    np.testing.assert_array_equal(grids[0].gather(), whole)


def windows():
    grid = dist.array((8, 8), halo=1)
    assert grid.window(np.s_[1:-1, 1:-1]).shape == grid.local.shape
    for region in np.s_[:, 1:2], np.s_[1:2, 0:2], np.s_[1:3:2, 1:2]:
        with pytest.raises(ValueError, match="within the interior"):
            grid.window(region)


def caught_exception():
    """Rank 1's messages come late, when rank 0 might have put their memory to another use."""
    grid = dist.array((400, 400), halo=1, fill=1)
    time.sleep(dist.rank / 2)
    with contextlib.suppress(ZeroDivisionError):
        grid.exchange(lambda: 1 / 0)
    others = [np.zeros(400) for _ in range(1000)]
    grid.exchange()
    assert not np.any(others)


def records():
    grid = dist.array(8, "i4,f4")
    grid.set((1, 2.5))
    assert grid.gather().tolist() == [(1, 2.5)] * 8
    assert dist.reduce(grid.interior, lambda a, b: b).item() == (1, 2.5)


def grids():
    records()
    windows()
    halos()
    stencil()


def resources():
    from manylane.distributed.job import world

    units = ml.current_device().cl_device.max_compute_units
    shares = world.gather({"cores": sorted(os.sched_getaffinity(0)), "units": units})
    if shares:
        print(json.dumps(shares))


def sharing():
    from manylane.distributed.resources import device_for, share_of

    assert [list(share_of(range(8), n, 3)) for n in range(3)] == [[0, 1], [2, 3, 4], [5, 6, 7]]
    assert [list(share_of(range(2), n, 4)) for n in range(4)] == [[0], [0], [1], [1]]
    assert [device_for("", 2, n) for n in range(3)] == ["0:gpu", "1:gpu", "cpu"]
    assert [device_for("gpu", 2, n) for n in range(3)] == ["0:gpu", "1:gpu", "0:gpu"]
    assert device_for("intel", 2, 0) == "intel"


def exception():
    if dist.rank == 1:
        raise KeyError("only here")
    dist.reduce(np.empty(0))


def early_exit():
    grid = dist.array(8, halo=1)
    if dist.rank == 1:
        sys.exit("leaving early")
    grid.exchange()


def disagreement():
    dist.array(8 + dist.rank)


def other_call():
    dist.count_if([1.0], bool) if dist.rank else dist.reduce([1.0])


if __name__ == "__main__":
    globals()[sys.argv[1]]()
