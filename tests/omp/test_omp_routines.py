"""The `omp_*` routines: locks that Python shares, hints, and queries inside target regions."""

import contextlib

import numpy as np
import pytest

import manylane as ml
from manylane import omp as o
from manylane.omp import jit, omp
from manylane.omp import omp_get_thread_num as rank

pytestmark = pytest.mark.filterwarnings("error")


@jit
def counted(given, hint, n):
    made, nested = o.omp_init_lock_with_hint(hint, 2), o.omp_init_nest_lock_with_hint(hint)
    counts = np.zeros(4, np.int64)
    with omp("parallel for"):
        for _ in range(n):
            o.omp_set_lock(given)
            counts[0] += 1
            o.omp_unset_lock(given)
            o.omp_set_lock(made, 1)
            counts[1] += 1
            o.omp_unset_lock(made, 1)
            o.omp_set_nest_lock(nested)
            counts[2] += o.omp_test_nest_lock(nested)
            o.omp_unset_nest_lock(nested)
            o.omp_unset_nest_lock(nested)
            with omp("critical (c) hint(o.omp_lock_hint_contended | o.omp_lock_hint_speculative)"):
                counts[3] += 1
    o.omp_destroy_lock(made)
    o.omp_destroy_nest_lock(nested)
    return counts


@pytest.mark.parametrize("where", [contextlib.nullcontext(), ml.device("python")])
def test_locks_exclude_whatever_their_hint_and_whoever_made_them(where):
    with where:
        for name in ("none", "uncontended", "contended", "nonspeculative", "speculative"):
            lock = o.omp_init_lock_with_hint(hint := getattr(o, f"omp_lock_hint_{name}"))
            assert counted(lock, hint, 200).tolist() == [200, 200, 400, 200]
            assert [o.omp_test_lock(lock), o.omp_test_lock(lock)] == [True, False]
            o.omp_unset_lock(lock)
        with pytest.raises(ValueError, match="16 is not a combination of the omp_lock_hint"):
            counted(lock, 16, 1)
        with pytest.raises(TypeError, match="expected locks"):
            o.omp_set_lock(np.zeros(1))
        o.omp_destroy_lock(lock)


def position(row):
    row[:4] = o.omp_get_level(), o.omp_get_active_level(), o.omp_in_parallel(), o.omp_in_final()
    row[4:6] = rank(), o.omp_get_num_threads()
    for level in range(-1, 3):
        row[7 + level] = 10 * o.omp_get_team_size(level) + o.omp_get_ancestor_thread_num(level)


@jit
def positions(seen, settings):
    with omp("target teams num_teams(1) thread_limit(4)"):
        position(seen[0])
        with omp("parallel num_threads(3)"):
            if rank() == 2:
                position(seen[1])
        with omp("parallel if(False)"):
            position(seen[2])
    with omp("target parallel num_threads(2)"):
        if rank() == 1:
            with omp("parallel"):
                position(seen[3])
    with omp("target teams distribute num_teams(2)"):
        for i in range(4, 6):
            position(seen[i])
    with omp("parallel num_threads(2)"):
        if rank() == 1:
            with omp("target"):
                position(seen[6])
                with omp("task final(True)"):
                    position(seen[7])
                omp("taskwait")
                settings[:3] = o.omp_get_dynamic(), o.omp_get_nested(), o.omp_get_cancellation()
                settings[3] = o.omp_get_num_procs() > 0 and o.omp_get_max_threads() > 0


def test_a_region_counts_its_own_levels_and_threads(is_offloaded):
    positions(seen := np.zeros((8, 10), int), settings := np.zeros(4, int))
    initial = [0, 0, 0, 0, 0, 1, -11, 10, -11, -11]
    assert seen.tolist() == [
        initial,
        [1, 1, 1, 0, 2, 3, -11, 10, 32, -11],
        [1, 0, 0, 0, 0, 1, -11, 10, 10, -11],
        [2, 1, 1, 0, 0, 1, -11, 10, 21, 10],
        *[initial] * 3,
        [0, 0, 0, 1, *initial[4:]],
    ]
    assert settings.tolist() == [0, 0, 0, 1]
    with ml.device("python"):
        position(row := np.zeros(10, int))
    assert row.tolist() == initial


@jit
def limits(seen, wanted):
    with omp("target teams distribute num_teams(2) thread_limit(wanted)"):
        for i in range(2):
            seen[i] = o.omp_get_thread_limit()
    with omp("target teams num_teams(1) thread_limit(wanted)"):
        seen[2] = o.omp_get_thread_limit()
        with omp("parallel"), omp("master"):
            seen[3], seen[4] = o.omp_get_thread_limit(), o.omp_get_num_threads()
    with omp("target parallel thread_limit(2)"), omp("master"):
        seen[5], seen[6] = o.omp_get_thread_limit(), o.omp_get_num_threads()
    return o.omp_get_thread_limit()


def test_the_thread_limit_is_that_of_the_clause(is_offloaded):
    assert limits(seen := np.zeros(7, int), 3) == o.omp_get_thread_limit()
    assert 1 <= seen[:2].min() <= seen[:2].max() <= 3
    assert seen[2:].tolist() == [3, 3, 3, 2, 2]


def team_of_four(row):
    with omp("parallel num_threads(4)"), omp("master"):
        row[:] = o.omp_get_thread_limit(), o.omp_get_num_threads()


@jit
def limited_calls(seen):
    with omp("target teams num_teams(1) thread_limit(3)"):
        team_of_four(seen[0])
    with omp("target thread_limit(2)"), omp("teams num_teams(1)"):
        team_of_four(seen[1])
    with omp("target teams num_teams(1)"):
        team_of_four(seen[2])
    team_of_four(seen[3])


def test_on_the_host_a_thread_limit_holds_in_what_the_region_calls(monkeypatch):
    monkeypatch.setenv("OMP_TARGET_OFFLOAD", "disabled")
    limited_calls(seen := np.zeros((4, 2), int))
    assert seen.tolist() == [[3, 3], [2, 2], *[[o.omp_get_thread_limit(), 4]] * 2]
