"""Jobs of real MPI ranks on this machine."""

import json
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from manylane.cli.places import PACKAGE

pytest.importorskip("mpi4py")

PROGRAMS = Path(__file__).with_name("rank_programs.py")
MPIEXEC = shutil.which("mpiexec", path=Path(sys.executable).parent) or shutil.which("mpiexec")

pytestmark = pytest.mark.skipif(not MPIEXEC, reason="there is no mpiexec: pip install mpich")


def run(ranks, name, kind="cpu"):
    environment = {key: value for key, value in os.environ.items() if key != "MANYLANE_THREADS"}
    command = [MPIEXEC, "-n", str(ranks), sys.executable, PROGRAMS, name]
    # MPIEXEC_TIMEOUT ends the ranks as well as the launcher.
    environment |= {"MANYLANE_DEVICE": kind, "MPIEXEC_TIMEOUT": "200"}
    # Open MPI 4 and 5 would bind each rank to one core, which leaves nothing to share out.
    for name in ("OMPI_MCA_hwloc_base_binding_policy", "PRTE_MCA_hwloc_default_binding_policy"):
        environment[name] = "none"
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("ranks", "name"),
    [
        (3, "algorithms"),
        (4, "floats"),
        (2, "grids"),
        (4, "grids"),
        (2, "partial_totals"),
        (2, "caught_exception"),
    ],
)
def test_results_are_those_of_one_rank(device, ranks, name):
    import manylane as ml

    job = run(ranks, name, ml.device(device).kind)
    assert job.returncode == 0, job.stderr


def test_ranks_share_the_cores():
    job, cores = run(2, "resources"), sorted(os.sched_getaffinity(0))
    assert job.returncode == 0, job.stderr
    first, second = json.loads(job.stdout)
    assert first["cores"] + second["cores"] == (cores if len(cores) > 1 else cores * 2)
    assert all(share["units"] <= len(share["cores"]) for share in (first, second))


def test_shares_of_larger_nodes():
    job = run(1, "sharing")
    assert job.returncode == 0, job.stderr


@pytest.mark.parametrize(
    ("name", "messages"),
    [
        ("exception", ["rank 1 of 2 failed", "KeyError: 'only here'"]),
        ("early_exit", ["leaving early", "'exit'", "'exchange'"]),
        ("other_call", ["'count'", "'reduce'"]),
        ("disagreement", ["the shape is (8,) on rank 0, but (9,) on rank 1"]),
    ],
)
def test_one_ranks_failure_ends_the_job_with_its_message(name, messages):
    job = run(2, name)
    assert job.returncode != 0
    assert "timed out" not in (job.stdout + job.stderr).lower()
    for message in messages:
        assert message in job.stderr


@pytest.mark.parametrize(
    ("shape", "halo", "reason"),
    [((2,), (1,), "have a cell"), ((2, 2), (0, 0), "have a cell"), ((5,), (2,), "its halo")],
)
def test_a_grid_too_small_for_its_ranks_is_told_why(shape, halo, reason):
    blocks = runpy.run_path(
        str(PACKAGE / "distributed" / "blocks.py")
    )  # An import would start MPI.
    with pytest.raises(ValueError, match=reason):
        blocks["choose_counts"](shape, halo, 3)
