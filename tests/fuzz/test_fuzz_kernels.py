"""A seeded run of the fuzzer, and the cases saved in its format."""

from pathlib import Path

import pytest

from fuzz.case import Case
from fuzz.compare import Comparison, find_fault
from fuzz.generator import generate
from fuzz.targets import TIERS, Target
from manylane.compiler.machine import runnable_targets

CPUS = list(runnable_targets())
SAVED = sorted((Path(__file__).parent / "cases").glob("*.cl"))


@pytest.fixture(scope="module", params=CPUS)
def cpu(request):
    return request.param


@pytest.fixture(scope="module")
def comparisons(cpu):
    scalar, *others = targets = [Target.manylane(cpu, tier) for tier in ("scalar", *TIERS)]
    yield [Comparison(scalar, other) for other in others]
    for target in targets:
        target.close()


def assert_agree(case, comparisons):
    fault = find_fault(case, comparisons)
    assert fault is None, f"{fault}\n{case.to_text()}"


@pytest.mark.parametrize("number", range(5))
def test_random_kernels_match_the_scalar_path(cpu, comparisons, number):
    assert_agree(generate(100 * CPUS.index(cpu) + number, size=10).to_case(), comparisons)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1000, 1100))
def test_many_random_kernels_match_the_scalar_path(comparisons, seed):
    assert_agree(generate(seed).to_case(), comparisons)


@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.stem)
def test_saved_cases_match_the_scalar_path(comparisons, path):
    assert_agree(Case.from_text(path.read_text()), comparisons)
