"""The benchmarks run, and their contenders agree."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("gcc"), reason="no gcc")
@pytest.mark.parametrize(
    ("command", "row"),
    [
        ("benchmarks.openmp --rounds 1 --seconds 0", "| Geometric mean |"),
        ("benchmarks.openmp.offload --device cpu", "| saxpy of 1,024"),
    ],
)
def test_a_benchmark_checks_its_results_and_prints_a_table(command, row):
    root = Path(__file__).parents[2]
    output = subprocess.check_output([sys.executable, "-m", *command.split()], cwd=root, text=True)
    assert output.splitlines()[-1].startswith(row)
