"""The resizable device array."""

import copy

import numpy as np
import pyopencl as cl
import pytest

from manylane import algorithms as alg


def test_vector_changes_length_as_a_list_does():
    vector = alg.DeviceVector([3, 1], np.int32)
    vector.append(2)
    vector.extend(vector)
    vector.resize(8, 9)
    vector[0] = 5
    assert (vector.pop(), vector[-1]) == (9, 9)
    assert list(vector) == [5, 1, 2, 3, 1, 2, 9]
    assert vector.capacity > len(vector)
    vector.shrink_to_fit()
    assert (vector.capacity, vector[1:3].get().tolist()) == (7, [1, 2])


def test_algorithms_follow_the_length():
    vector = alg.DeviceVector(4, np.int32)
    vector.reserve(100)
    assert alg.reduce(vector) == 0
    vector.extend([5, -6])
    assert list(alg.sort(vector, out=vector)) == [-6, 0, 0, 0, 0, 5]
    vector.clear()
    assert (alg.reduce(vector), vector.capacity) == (0, 100)


def test_mapped_view_is_the_vector():
    vector = alg.DeviceVector([1, 2, 3], np.int32, flags=cl.mem_flags.ALLOC_HOST_PTR)
    with vector.mapped() as host:
        host *= 10
        with pytest.raises(BufferError, match="mapped"):
            vector.clear()
    assert alg.reduce(vector) == 60


def test_read_only_vector_is_written_by_the_host_alone():
    vector = alg.DeviceVector([1, 2], np.int32, flags=cl.mem_flags.READ_ONLY)
    vector.resize(4, 7)
    vector[0] = 4
    assert alg.reduce(vector) == 20
    with pytest.raises(ValueError, match="read-only"):
        alg.fill(vector, 0)


def test_lazy_input_keeps_the_memory_that_it_was_made_of():
    vector = alg.DeviceVector([1, 2, 3, 4], np.int32)
    negated = alg.mapped(vector, np.negative)
    vector.clear()
    vector.shrink_to_fit()
    assert list(alg.copy(negated)) == [-1, -2, -3, -4]


def test_elements_may_come_from_iterators():
    vector = alg.DeviceVector((n * n for n in range(3)), np.int32)
    vector.extend(map(abs, [-7]))
    assert list(vector) == [0, 1, 4, 7]


def test_flags_are_checked_and_kept():
    read_only = cl.mem_flags.READ_ONLY
    with pytest.raises(ValueError, match="READ_WRITE or READ_ONLY"):
        alg.DeviceVector(1, flags=cl.mem_flags.READ_WRITE | read_only)
    vector = copy.deepcopy(alg.DeviceVector([1, 2], flags=read_only))
    assert vector.flags == read_only
    vector.fill(3)
    assert list(vector) == [3, 3]


def test_elements_come_from_lazy_inputs_sets_and_either_byte_order():
    vector = alg.DeviceVector(np.array([7], ">i4"))
    vector.extend(alg.counting(2))
    vector.extend({5})
    assert vector.get().tolist() == [7, 0, 1, 5]
    assert alg.DeviceVector(alg.counting(3)).get().tolist() == [0, 1, 2]


@pytest.mark.parametrize("flags", [cl.mem_flags.READ_WRITE, cl.mem_flags.READ_ONLY])
def test_pop_takes_a_position(flags):
    vector = alg.DeviceVector([1, 2, 3, 4, 5], flags=flags)
    assert (vector.pop(0), vector.pop(-2)) == (1, 4)
    with pytest.raises(IndexError):
        vector.pop(3)
    assert vector.get().tolist() == [2, 3, 5]
