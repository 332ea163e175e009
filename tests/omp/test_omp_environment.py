"""What needs a process of its own: variables, other runtimes, the cache and gdb."""

import ctypes.util
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

HEADING = "import sys\nimport numpy as np\nfrom manylane.omp import *\n"
TEAM = """
@jit
def team():
    seen = np.zeros(8, np.int64)
    with omp("parallel"):
        seen[omp_get_thread_num()] = 1
    return seen.sum()
"""


@pytest.fixture
def run(tmp_path):
    def run(text, *prefix, **variables):
        (script := tmp_path / "script.py").write_text(HEADING + textwrap.dedent(text))
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("OMP_", "KMP_"))}
        environment = inherited | {"OMP_WAIT_POLICY": "passive"} | variables
        command = [*prefix, sys.executable, script]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def test_cancel_priority_and_the_variables(run):
    text = """
    @jit
    def cancelled(wanted):
        counts = np.zeros(5, np.int64)
        with omp("parallel"):
            with omp("for schedule(dynamic)"):
                for i in range(100_000):
                    omp("cancel for if(wanted and i == 5)")
                    omp("cancellation point for")
                    with omp("atomic"):
                        counts[0] += 1
            with omp("for schedule(runtime)"):
                for i in range(6):
                    with omp("atomic"):
                        counts[1] += omp_get_thread_num() == i // 2
            with omp("single"), omp("taskgroup"):
                for i in range(50):
                    with omp("task if(False)"):
                        omp("cancel taskgroup if(wanted and i == 3)")
                        counts[2] += 1
            with omp("sections"), omp("section"):
                omp("cancel sections if(wanted)")
                counts[3] += 1
            omp("cancel parallel if(wanted and omp_get_thread_num() == 1)")
            omp("barrier")
            with omp("atomic"):
                counts[4] += 1
        return counts[0] == 100_000, counts[1], counts[2], counts[3], counts[4]

    @jit
    def by_priority():
        order, ran = np.zeros(3, np.int64), 0
        with omp("parallel num_threads(2)"):
            seen = 0
            if omp_get_thread_num() == 0:
                for i in range(3):
                    with omp("task priority(3 - i) shared(ran)"):
                        order[ran] = i
                        with omp("atomic"):
                            ran += 1
                omp("taskwait")
            while seen < 3:
                with omp("atomic read"):
                    seen = ran
        return order

    print(*cancelled(True), "|", *cancelled(False), "|", *by_priority())
    """
    variables = {"OMP_NUM_THREADS": "3", "OMP_SCHEDULE": "static,2", "OMP_MAX_TASK_PRIORITY": "5"}
    output = run(text, OMP_CANCELLATION="true", **variables)
    assert output == "False 6 3 0 0 | True 6 50 1 3 | 0 1 2\n"


def test_proc_bind_puts_threads_in_places(run):
    text = """
    for binding in ("master", "close", "spread"):
        @jit
        def places():
            seen = np.zeros((2, 2), np.int64)
            with omp(f"parallel num_threads(2) proc_bind({binding})"):
                partition = omp_get_partition_place_nums()
                seen[:, omp_get_thread_num()] = omp_get_place_num(), partition[-1]
            return seen
        print(*places().ravel())
    print(*omp_get_place_proc_ids(1), *jit(lambda: omp_get_place_proc_ids(2))())
    """
    core = min(os.sched_getaffinity(0))
    output = run(text, OMP_PLACES=",".join([f"{{{core}}}"] * 4))
    assert output.splitlines() == ["0 0 3 3", "0 1 3 3", "0 2 1 3", f"{core} {core}"]


def test_a_missing_runtime_names_the_extra(run):
    text = "try:\n    team()\nexcept MissingRuntimeError as error:\n    print(error)"
    assert "`openmp` extra" in run(TEAM + text, MANYLANE_OPENMP_LIBRARY="libm.so.6")


def test_libgomp_in_the_process_does_not_answer_for_our_threads(run):
    if not (libgomp := ctypes.util.find_library("gomp")):
        pytest.skip("no libgomp")
    text = f"import ctypes\nctypes.CDLL({libgomp!r}, ctypes.RTLD_GLOBAL){TEAM}print(team())"
    assert run(text, OMP_NUM_THREADS="3") == "3\n"


def test_a_runtime_that_is_loaded_is_used_and_cached_code_needs_no_compiler(run, tmp_path):
    from manylane.omp import runtime

    copy = shutil.copy(runtime.load().path, tmp_path / "libomp-0123abcd.so")
    text = f"import ctypes\nctypes.CDLL({str(copy)!r}){TEAM}"
    text += "from manylane.omp import runtime\n"
    text += "print(team(), runtime.load().path, 'llvmlite' in sys.modules)"
    cache = tmp_path / "cache"
    variables = {"OMP_NUM_THREADS": "2", "MANYLANE_CACHE_DIR": str(cache)}
    assert [run(text, **variables) for _ in "12"] == [f"2 {copy} {n}\n" for n in (True, False)]
    (entry,) = cache.iterdir()
    entry.write_bytes(entry.read_bytes()[:999])
    assert run(text, **variables) == f"2 {copy} True\n"


def test_ranks_share_the_cores(run):
    launcher = shutil.which("mpiexec", path=f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    if not launcher:
        pytest.skip("no mpiexec")
    text = "from mpi4py import MPI\nthreads = MPI.COMM_WORLD.gather(omp_get_max_threads())\n"
    threads = run(text + "if threads: print(*threads)", launcher, "-n", "2").split()
    assert len(threads) == 2
    assert sum(map(int, threads)) <= max(len(os.sched_getaffinity(0)), 2)


@pytest.mark.skipif(not shutil.which("gdb"), reason="no gdb")
def test_gdb_shows_lines_and_variables_inside_a_region(run):
    text = """
    @jit(debug=True)
    def work(n):
        total, step = 100.0, n + 1
        with omp("parallel for reduction(+: total) num_threads(1)"):
            for i in range(n):
                square = i * i
                total += square * step
        return total
    work(5)
    """
    commands = ["set breakpoint pending on", "break script.py:11", "ignore 1 3", "run", "bt 1"]
    commands += [f"print {name}" for name in ("i", "square", "total", "step")]
    options = [word for command in commands for word in ("-ex", command)]
    output = run(text, "gdb", "-batch", "-nx", *options, "--args")
    assert "py_work_.parallel.1 " in output
    assert "script.py:11\n" in output
    assert output.splitlines()[-4:] == ["$1 = 3", "$2 = 9", "$3 = 30", "$4 = 6"]
