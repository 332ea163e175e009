"""The fuzzer itself: it must repeat, notice a difference, and shrink to valid programs."""

import re
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from fuzz.case import Case
from fuzz.compare import Comparison, find_fault
from fuzz.generator import generate
from fuzz.hunt import Hunt
from fuzz.plan import Plan
from fuzz.shrink import shrink
from fuzz.targets import TIERS, Target
from manylane.compiler.frontend import build_program


class Canned(Target):
    """A target with a fixed answer."""

    def __init__(self, outcome):
        super().__init__("canned")
        self.outcome = outcome

    def run(self, case):
        return self.outcome


def compare(expected, actual, portable=True, same_device=True):
    case = replace(generate(0).to_case(), portable=portable)
    return find_fault(case, [Comparison(Canned(expected), Canned(actual), same_device)])


def floats(*values):
    return {"out": np.array(values, np.float32)}


def test_a_seed_fixes_its_program():
    assert generate(7).to_case() == generate(7).to_case() != generate(8).to_case()


def test_a_case_survives_being_saved():
    for seed in range(50):
        case = generate(seed).to_case()
        assert Case.from_text(case.to_text()) == case


def test_a_file_without_a_launch_is_refused():
    with pytest.raises(ValueError, match="do not describe a launch"):
        Case.from_text("kernel void k() {}")


def test_results_are_compared_by_their_bits_except_for_nans():
    assert compare(floats(1, np.nan), floats(1, -np.nan)) is None
    assert "out[1] is -0.0, not 0.0" in compare(floats(1, 0.0), floats(1, -0.0)).detail


def test_a_crash_is_a_fault():
    assert compare(floats(1), "crashed with status -11").is_error


def test_other_devices_are_compared_on_portable_cases_only():
    assert compare(floats(1), floats(2), portable=False, same_device=False) is None
    assert compare(floats(1), floats(2), portable=True, same_device=False) is not None


def test_shrinking_keeps_the_failure_and_little_else():
    def fails(case):
        return "popcount" in case.source and "helper" not in case.source

    programs = (generate(seed, size=24) for seed in range(1000))
    program = next(program for program in programs if fails(program.to_case()))
    before, after = program.to_case(), shrink(program, fails).to_case()
    assert fails(after)
    assert len(after.source) < len(before.source) / 4


def test_generated_programs_are_valid():
    for seed in range(20):
        assert "fuzzed" in build_program(generate(seed).to_case().source, "-cl-std=CL3.0").kernels


def test_sampling_reaches_every_tier_with_both_kinds_of_seed_and_keeps_the_peer():
    plan = Plan(["avx2", "sse2"], TIERS, peers=["other"], rotate=True, sample=1)
    drawn = set()
    for seed in range(400):
        ours, peer = plan.for_seed(seed)
        assert (peer.subject.name, peer.reference) == ("other", ours.reference)
        drawn.add((ours.subject.name, seed % 2))
    assert len(drawn) == 2 * len(TIERS) * 2


def test_intel_is_compared_on_sub_groups_of_our_size():
    comparisons = Plan(["avx2", "sse2"], [], peers=["intel"]).everything()
    for each, size in zip(comparisons, (8, 4), strict=True):
        assert each.subject.options.endswith(f"-DSUB_GROUP_SIZE={size}")
        assert each.reference.options.endswith(f"-DSUB_GROUP_SIZE={size}")
    sources = (generate(seed, portable=True).to_case().source for seed in range(1000))
    source = next(source for source in sources if "sub_group_size(SUB_GROUP_SIZE)" in source)
    assert "fuzzed" in build_program(source, "-cl-std=CL3.0 -DSUB_GROUP_SIZE=8").kernels


def test_a_hunt_counts_in_order_and_saves_what_fails(tmp_path, capsys):
    class WrongOnOne(Plan):
        def for_seed(self, seed):
            return [Comparison(Canned(floats(1)), Canned(floats(2 if seed == 12 else 1)))]

    Hunt(WrongOnOne([], []), generate, range(10, 15), tmp_path, shrinks=False).run(jobs=3)
    assert capsys.readouterr().out.splitlines()[1:] == [
        "5 programs, seeds 10 to 14: 1 failed",
        "       4 compared on canned",
    ]
    assert Case.from_text((tmp_path / "12.cl").read_text()) == generate(12).to_case()


def test_a_stopped_hunt_says_how_far_it_came(tmp_path):
    command = [sys.executable, "-m", "fuzz", "--seed=5", "--count=9999", "--size=1", "--rotate"]
    command += ["--tier", "--peer=absent", "--no-shrink", f"--out={tmp_path}"]
    root = Path(__file__).parents[2]
    with subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, text=True) as process:
        assert "no platform called 'absent'" in process.stdout.readline()
        process.send_signal(signal.SIGTERM)
        last = process.stdout.read().splitlines()[-1]
    count, end = map(int, re.match(r"(\d+) programs, seeds 5 to (\d+)", last).groups())
    assert (end, process.returncode) == (4 + count, 1)
