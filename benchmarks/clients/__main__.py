"""Run with `python -m benchmarks.clients`. Peers come from the folder in $OCL_ICD_VENDORS."""

import argparse
import importlib
import json
import math
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pyopencl as cl

from benchmarks.contender import CACHE_VARIABLES, WORKER_ENVIRONMENT
from manylane.cli.places import require_driver
from manylane.cli.vendors import as_setting, is_manylane, other_drivers, write_icd

CLIENTS = ("clblast", "clpeak", "opencv", "pyopencl_algorithms")


def measure_here(client: str) -> None:
    """Print the platform's name and times. pyopencl lists Manylane even when a peer is meant."""
    platform = min(cl.get_platforms(), key=lambda each: each.name == "Manylane")
    queue = cl.CommandQueue(context := cl.Context(platform.get_devices(cl.device_type.CPU)))
    print(json.dumps([context.devices[0].platform.name]), flush=True)
    for row in importlib.import_module(f"benchmarks.clients.{client}").measure(queue):
        print(json.dumps(row), flush=True)


def measure(client: str, driver: str) -> tuple[str, dict[str, float]]:
    """Run a client in a process that sees one driver, with empty caches. A peer may crash."""
    with tempfile.TemporaryDirectory(prefix="benchmarks-", ignore_cleanup_errors=True) as scratch:
        write_icd(Path(scratch, "driver.icd"), driver)
        environment = os.environ | WORKER_ENVIRONMENT | dict.fromkeys(CACHE_VARIABLES, scratch)
        environment["OCL_ICD_VENDORS"] = as_setting(Path(scratch))
        command = [sys.executable, "-Wignore", "-m", "benchmarks.clients", "--here", client]
        done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True)
    lines = [json.loads(line) for line in done.stdout.splitlines() if line.startswith('["')]
    if not lines or (done.returncode and is_manylane(driver)):
        sys.exit(f"benchmarks: {client} failed on {driver}")
    return lines[0][0], dict(lines[1:])


def main() -> None:
    """Print a table in Markdown for each client."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.clients", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CLIENTS, default=CLIENTS)
    parser.add_argument("--here", choices=CLIENTS, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.here:
        return measure_here(options.here)
    if not (peers := other_drivers()):
        parser.error("no other driver is visible")
    for client in options.only:
        results = dict(measure(client, driver) for driver in (str(require_driver()), *peers))
        print(f"\n| {client} (ms) | {' | '.join(results)} | Ratio |")
        print("| --- |" + " ---: |" * (len(results) + 1))
        for row in results["Manylane"]:
            ours, *theirs = times = [each.get(row, math.inf) for each in results.values()]
            cells = " | ".join(f"{each * 1e3:.2f}".replace("inf", "failed") for each in times)
            print(f"| {row} | {cells} | {min(theirs) / ours:.2f} |", flush=True)
    return None


if __name__ == "__main__":
    main()
