"""clpeak's bandwidth and arithmetic. A row is the time of 10^9 bytes or operations."""

import re
import subprocess

import pyopencl as cl

from benchmarks.clients.timing import Times

_TESTS = {
    "global-bandwidth": "Global memory bandwidth",
    "compute-sp": "Single-precision compute",
    "compute-dp": "Double-precision compute",
    "compute-integer": "Integer compute",
}


def measure(_queue: cl.CommandQueue) -> Times:
    """Run on the one platform that the loader sees, just once: every run also times halves."""
    command = ["clpeak", *(f"--{test}" for test in _TESTS)]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    for test, heading in _TESTS.items():
        section = report.partition(heading)[2].partition("\n\n")[0]
        for kind, rate in re.findall(r"\b([a-z]+(?:4|16)?) +: ([\d.]+)", section):
            yield f"{test} {kind}", 1 / float(rate)
