"""clpeak's bandwidth and arithmetic. A row is the time of 10^9 bytes or operations."""

import re
import subprocess

import pyopencl as cl

from benchmarks.clients.timing import Times

_TESTS = ("global-bandwidth", "compute-sp", "compute-dp", "compute-integer")


def measure(_queue: cl.CommandQueue) -> Times:
    """Run on the one platform that the system's loader sees."""
    for test in _TESTS:
        report = subprocess.run(["clpeak", f"--{test}"], capture_output=True, text=True, check=True)
        for kind, rate in re.findall(r"\b((?:float|double|int)(?:4|16)?) +: ([\d.]+)", report.stdout):
            yield f"{test} {kind}", 1 / float(rate)
