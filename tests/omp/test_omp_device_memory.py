"""The `omp_target_*` routines, from Python and from compiled code."""

import weakref

import numpy as np
import pytest

import manylane as ml
from manylane.omp import (
    KernelError,
    jit,
    omp,
    omp_get_initial_device,
    omp_target_alloc,
    omp_target_associate_ptr,
    omp_target_disassociate_ptr,
    omp_target_free,
    omp_target_is_present,
    omp_target_memcpy,
    omp_target_memcpy_rect,
)

pytestmark = pytest.mark.filterwarnings("error")


@jit
def double(a):
    with omp("target teams distribute parallel for is_device_ptr(a)"):
        for i in range(len(a)):
            a[i] *= 2


def test_allocated_memory_takes_copies_and_regions(is_offloaded):
    array, out = omp_target_alloc(6), np.zeros(8)
    assert isinstance(array, np.ndarray) != is_offloaded
    assert omp_target_is_present(array)
    assert omp_target_is_present(out) != is_offloaded
    assert omp_target_is_present(out, omp_get_initial_device())
    omp_target_memcpy(array, np.arange(8.0), src_offset=2)
    double(array)
    omp_target_memcpy(array, array, 2, dst_offset=4)
    omp_target_memcpy(out, array, 5, 2, 1)
    omp_target_free(array)
    assert out.tolist() == [0, 0, 6, 8, 10, 4, 6, 0]


def test_blocks_are_copied_between_arrays_of_other_shapes(is_offloaded):
    source, out = np.arange(20, dtype="i4").reshape(4, 5), np.zeros((4, 3), "i4")
    omp_target_memcpy(array := omp_target_alloc((3, 4), "i4"), np.full(12, -1, "i4"))
    omp_target_memcpy_rect(array, source, (2, 2), (1, 1), (2, 3))
    omp_target_memcpy_rect(out.T, array, (3, 3), src_offsets=(0, 1))
    assert out.T.tolist() == [[-1, -1, -1, 0], [13, 14, -1, 0], [18, 19, -1, 0]]


def test_a_freed_array_lets_go_of_its_memory(on_device):
    double(array := omp_target_alloc(4))
    memory = weakref.ref(array.memory)
    omp_target_free(array)
    assert memory() is None
    for use in (double, omp_target_free, np.asarray, lambda a: a[0]):
        with pytest.raises(ValueError, match="was given to omp_target_free"):
            use(array)


@jit
def through_pointers(a, new, seen):
    before = omp_target_is_present(a)
    with omp("target data map(to: a)"):
        with omp("target data map(alloc: a) use_device_ptr(a)"):
            omp_target_memcpy(a[1:], new, 2)
            double(a)
            omp_target_memcpy(seen[0], a)
        omp_target_memcpy(seen[1], a)
        omp_target_memcpy_rect(seen[2], a, (3,), src_device_num=0)
        return_value = before, omp_target_is_present(a[1:]), omp_target_is_present(new)
    return return_value


def test_use_device_ptr_and_a_number_name_the_mapped_copy(is_offloaded):
    present = through_pointers(np.ones(4), np.arange(5.0, 9), seen := np.zeros((3, 4)))
    assert present == (not is_offloaded, True, not is_offloaded)
    doubled = [2, 10, 12, 2]
    assert seen.tolist() == [doubled, [1] * 4 if is_offloaded else doubled, [2, 10, 12, 0]]
    with pytest.raises(ValueError, match="2 elements from 0 do not fit in the 1 of src"):
        through_pointers(np.ones(4), np.ones(1), seen)


def test_an_association_outlasts_every_map(on_device):
    @jit
    def run(a, storage):
        omp_target_associate_ptr(a, storage, 1)
        omp("target exit data map(delete: a)")
        with omp("target data map(tofrom: a)"):
            double(a)
        omp("target update from(a[:1])")

    a, storage = np.zeros(3), ml.to_device(np.arange(5.0))
    run(a, storage)
    omp_target_associate_ptr(a, storage[1:])  # The same one again.
    assert (a.tolist(), storage.get().tolist()) == ([2, 0, 0], [0, 2, 4, 6, 4])
    with pytest.raises(ValueError, match="has a copy on the device already"):
        omp_target_associate_ptr(a, storage)
    with pytest.raises(ValueError, match="disassociate_ptr first"):
        omp_target_free(storage)
    omp_target_disassociate_ptr(a)
    double(a)
    assert not omp_target_is_present(a)
    assert (a.tolist(), storage.get().tolist()) == ([4, 0, 0], [0, 2, 4, 6, 4])


def test_bad_arguments_are_named(on_device):
    host, array = np.zeros(4), ml.zeros(4)
    for message, call in {
        "there is no device 7": lambda: omp_target_alloc(1, device_num=7),
        "not list": lambda: omp_target_memcpy(array, [1.0]),
        "different types": lambda: omp_target_memcpy(array, host.astype("f4")),
        "src is not contiguous": lambda: omp_target_memcpy(array, host[::2]),
        "4 elements from -1": lambda: omp_target_memcpy(array, host, dst_offset=-1),
        "read-only": lambda: omp_target_memcpy(np.frombuffer(bytes(32)), array),
        "not mapped to device 0": lambda: omp_target_memcpy(array, host, src_device_num=0),
        "which is not device 1": lambda: omp_target_memcpy(array, host, dst_device_num=1),
        "has 1 axes": lambda: omp_target_memcpy_rect(array, host, (1, 1)),
        "in the 2 of device_array": lambda: omp_target_associate_ptr(host, array[2:]),
        "and then a device array": lambda: omp_target_associate_ptr(array, host),
        "no association": lambda: omp_target_disassociate_ptr(host),
        "call it in Python": jit(lambda: omp_target_alloc(3)),
    }.items():
        with pytest.raises((TypeError, ValueError, KernelError), match=message):
            call()
