"""Launches are cut into other groups only where the kernel cannot tell."""

import numpy as np
import pytest
from direct import SMALL, agree, listing, program

from manylane.compiler.cpu.plan import choose_geometry
from manylane.compiler.passes.prepare import prepare_kernel
from manylane.compiler.target import find_target
from manylane.compiler.variant import Variant

COUNT = """kernel void k(global int *a) {
    int x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
    a[PLACE] += x + 100 * y + 10000 * z + EXTRA; }"""


def facts(size):
    return f"{SMALL} dims=3 global={','.join(map(str, size))}"


@pytest.mark.parametrize("order", ["xyz", "zxy", "zyx"])
@pytest.mark.parametrize(
    ("size", "local"),
    [((64, 48, 2), (64, 1, 1)), ((30, 21, 20), (5, 7, 2)), ((1, 40, 3), (1, 8, 1))],
)
def test_every_item_runs_once(order, size, local):
    a, b, c = order
    extents = dict(zip("xyz", size, strict=True))
    place = f"({a} * {extents[b]} + {b}) * {extents[c]} + {c}"
    source = COUNT.replace("PLACE", place).replace("EXTRA", "get_local_size(0) * get_num_groups(1)")
    (result,) = agree(source, size, local, [np.zeros(np.prod(size), np.int32)], facts(size))
    x, y, z = np.indices(size).transpose(0, *(1 + "xyz".index(each) for each in order))
    assert (result == (x + 100 * y + 10000 * z + local[0] * size[1] // local[1]).ravel()).all()


@pytest.mark.parametrize("extra", ["0", "get_local_id(0)", "get_group_id(1)"])
def test_columns_become_rows_unless_the_kernel_sees_its_groups(extra):
    source = COUNT.replace("PLACE", "x * 128 + y").replace("EXTRA", extra)
    size, local = (128, 128, 1), (64, 1, 1)
    text, _ = listing(source, f"{facts(size)} local=64,1,1")
    assert ("scatter" in text) == (extra != "0")
    agree(source, size, local, [np.zeros(128 * 128, np.int32)], facts(size))


def test_lanes_lie_along_the_vectors_that_items_load():
    source = """kernel void k(global const float *a, global const float *b, global float *c) {
        int x = get_global_id(0), y = 4 * get_global_id(1); float8 sums[4] = {0};
        for (int i = 0; i < 64; i++) {
            float8 row = vload8(x, b + i * 128);
            for (int r = 0; r < 4; r++) sums[r] = mad((float8)a[(y + r) * 64 + i], row, sums[r]);
        }
        for (int r = 0; r < 4; r++) vstore8(sums[r], x, c + (y + r) * 128); }"""
    size, local = (16, 16, 1), (16, 16, 1)
    variant = Variant.parse(f"{facts(size)} local=16,16,1 aligned disjoint=0,1,2")
    kernel = prepare_kernel(program(source, ""), "k", find_target("avx2"), variant)
    geometry = choose_geometry(kernel)
    assert (geometry.cut, geometry.axes[0]) == (0, 0)
    a, b = (np.arange(n, dtype=np.float32) % 7 for n in (64 * 64, 64 * 128))
    *_, c = agree(source, size, local, [a, b, np.zeros(64 * 128, np.float32)], facts(size))
    assert (c == (a.reshape(64, 64) @ b.reshape(64, 128)).ravel()).all()
