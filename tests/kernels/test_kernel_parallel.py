"""Ids, local memory, collectives, atomics, images and random numbers."""

import numpy as np
import pytest
from kernel_support import agree

import manylane as ml


def test_ids_in_three_dimensions(compiled):
    @ml.kernel
    def ids(out):
        row = out[ml.global_id(2), ml.global_id(1), ml.global_id()]
        for axis in (0, 1, 2):
            row[axis, :3] = ml.local_id(axis), ml.group_id(axis), ml.local_size(axis)
            row[axis, 3:] = ml.global_size(axis), ml.num_groups(axis), ml.group.rank()

    agree(ids, ((4, 6, 2), (2, 3, 1)), np.zeros((2, 6, 4, 3, 6), np.int32))


def test_a_reduction_in_groups_of_256(anywhere):
    @ml.kernel
    def total(x, sums):
        scratch = ml.local_array(ml.local_size(0), x.dtype)
        me = ml.local_id(0)
        scratch[me] = x[ml.global_id(0)]
        stride = ml.local_size(0) // 2
        while stride:
            ml.barrier()
            if me < stride:
                scratch[me] += scratch[me + stride]
            stride >>= 1
        if me == 0:
            sums[ml.group_id(0)] = scratch[0]

    x = np.arange(512)
    for size in (256, 8):
        sums = np.zeros(512 // size, int)
        total[512, size](x, sums)
        np.testing.assert_array_equal(sums, x.reshape(-1, size).sum(axis=1))


def test_group_collectives(compiled):
    @ml.kernel
    def collect(x, out):
        i, team = ml.global_id(0), ml.group
        out[i, :4] = team.sum(x[i]), team.min(x[i]), team.max(i), team.broadcast(x[i] / 2, 3)
        out[i, 4:7] = team.inclusive_sum(x[i] > 0), team.exclusive_sum(i), team.size()
        out[i, 7:] = team.any(i == 5), team.all(i != 5)

    agree(collect, (48, 24), np.arange(48, dtype=np.int8) * 7 - 50, np.zeros((48, 9)))


def test_sub_group_collectives(anywhere):
    if "NVIDIA" in getattr(anywhere, "platform", ""):
        pytest.skip("NVIDIA's driver has no sub-groups")

    @ml.kernel
    def collect(out):
        i, team = ml.global_id(0), ml.sub_group
        team.barrier()
        out[i, :4] = team.size(), team.rank(), team.id(), team.sum(i)
        out[i, 4:] = team.shuffle(i, team.rank() ^ 1), team.broadcast(i, 1), team.any(i == 0)

    out = np.zeros((64, 7), int)
    collect[64, 64](out)
    i, size = np.arange(64), out[0, 0]
    sums = i.reshape(-1, size).sum(axis=1).repeat(size)
    expected = [i * 0 + size, i % size, i // size, sums, i ^ 1, i - i % size + 1, i < size]
    np.testing.assert_array_equal(out.T, expected)


@pytest.mark.parametrize("dtype", ["i4", "u8", "f4", "f8"])
def test_atomics(compiled, dtype):
    @ml.kernel
    def update(a, tickets):
        i = ml.global_id(0)
        shared = ml.local_array(1, a.dtype)
        shared[0] = 0
        ml.barrier()
        ml.atomic_add(shared, 0, 2)
        ml.barrier()
        tickets[int(ml.atomic_add(a, (0, 0), 1)) - 1000] += shared[0]
        ml.atomic_sub(a[0], 1, 3)
        ml.atomic_min(a[0], 2, i + 5)
        ml.atomic_max(a[0], -1, i * 100)
        ml.atomic_add(a[1], 0, ml.atomic_compare_exchange(a[1], 1, 1000, 7))
        ml.atomic_exchange(a[1], 2, 5)
        if a.dtype.kind != "f":
            ml.atomic_or(a[2], 0, 1 << i % 20)
            ml.atomic_and(a[2], 1, 0xFF0 + i % 2)
            ml.atomic_xor(a[2], 2, i * i)

    agree(update, (64, 32), np.full((3, 4), 1000, dtype), np.zeros(64, dtype))


def test_plain_python_finds_a_barrier_that_some_skip():
    @ml.kernel
    def divergent():
        if ml.local_id(0) < 3:
            ml.barrier()

    with ml.device("python"), pytest.raises(RuntimeError, match="only some work-items"):
        divergent[8, 8]()


def test_plain_python_passes_exceptions_on_through_barriers():
    @ml.kernel
    def failing():
        ml.barrier()
        print(1 // (ml.local_id(0) - 5), end="")
        ml.barrier()

    with ml.device("python"), pytest.raises(ZeroDivisionError):
        failing[16, 16]()
    with pytest.raises(RuntimeError, match="only inside a kernel"):
        ml.global_id(0)


def test_philox_matches_its_published_vectors():
    assert ml.random.bits(0, 0, 0) == (0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8)
    assert ml.random.bits(-1, -1, -1) == (0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD)


def test_random_streams_are_the_same_everywhere(compiled):
    @ml.kernel
    def draw(seed, exact, normal):
        i = ml.global_id(0)
        exact[i, :2] = ml.random.uniform(seed, i), ml.random.uniform64(seed, i, 1)
        exact[i, 2:] = ml.random.integer(6, seed, i, 2), ml.random.bits(seed, i, -i)[3]
        normal[i] = ml.random.normal(seed, i, 3)

    exact, normal = np.zeros((20_000, 4)), np.zeros(20_000)
    draw[len(exact)](2**40 + 1, exact, normal)
    expected = np.zeros((50, 4)), np.zeros(50)
    with ml.device("python"):
        draw[50](2**40 + 1, *expected)
    np.testing.assert_array_equal(exact[:50], expected[0])
    np.testing.assert_allclose(normal[:50], expected[1], atol=1e-5)
    np.testing.assert_allclose(exact[:, :3].mean(axis=0), [0.5, 0.5, 2.5], rtol=0.02)
    np.testing.assert_allclose([normal.mean(), normal.std()], [0, 1], atol=0.03)


def test_images(compiled):
    def lookups(image, x, y):
        at = (x - 2.2) / image.width, (y - 1.3) / image.height
        repeated = image.sample(at, "nearest", "repeat") + image.sample(at, address="mirror")
        return image.read((x - 1, y)) + image.sample(at, address="border") + repeated

    @ml.kernel
    def resample(source, target):
        x, y = ml.global_id(0), ml.global_id(1)
        target.write((x, y), lookups(source, x, y))

    picture = np.random.default_rng(0).integers(0, 256, (5, 7, 4), np.uint8)
    results = []
    for device in (compiled, ml.device("python")):
        with device:
            target = ml.Image(np.zeros((5, 7, 4), np.float32))
            resample[8, 6](ml.Image(picture, normalized=True), target)
            results.append(target.get())
    np.testing.assert_allclose(*results, atol=0.02)
    with pytest.raises(ml.KernelError, match="both read and written"):
        ml.kernel(lambda image: image.write((0, 0), image.read((1, 1))))[1](ml.Image(picture))


def test_integer_volumes(anywhere):
    @ml.kernel
    def flip(source, target):
        x, y, z = ml.global_id(0), ml.global_id(1), ml.global_id(2)
        target.write((x, y, z), source.read((x, y, source.depth - 1 - z)) * 2)

    volume = np.arange(96, dtype=np.int16).reshape(2, 3, 4, 4)
    target = ml.Image(np.zeros_like(volume))
    flip[4, 3, 2](ml.Image(volume), target)
    np.testing.assert_array_equal(target.get(), volume[::-1] * 2)


def test_an_image_takes_either_byte_order(anywhere):
    @ml.kernel
    def first(image, out):
        out[0] = image.read((0, 0)).x

    first[1](ml.Image(np.full((2, 2), 3, ">u2")), out := np.zeros(1, np.int32))
    assert out[0] == 3
