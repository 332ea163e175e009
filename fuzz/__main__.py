"""Compare every vectorised variant of random kernels with the scalar path, and shrink faults."""

import argparse
import os
import secrets
import signal
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from fuzz.case import Case
from fuzz.compare import find_fault
from fuzz.generator import generate
from fuzz.hunt import Hunt
from fuzz.plan import Plan
from fuzz.targets import GUARDS, TIERS
from manylane.compiler.machine import runnable_targets

INTERRUPTED = 130


def parse_options() -> argparse.Namespace:
    """Read the command line."""
    parser = argparse.ArgumentParser(prog="python -m fuzz", description=__doc__)
    add, cpus = parser.add_argument, list(runnable_targets())
    add("files", nargs="*", type=Path, metavar="FILE.cl", help="saved cases to run instead")
    add("--seed", type=int, default=secrets.randbits(40), help="of the first program")
    add("--count", type=int, default=100, help="programs to try (default 100)")
    add("--size", type=int, help="statements in each program (default: 3 to 24)")
    add("--cpu", nargs="+", choices=cpus, default=cpus, help="instruction sets (default: all)")
    add("--tier", nargs="*", choices=TIERS, default=TIERS, help="tiers (default: all)")
    add("--guard", choices=GUARDS, help="run the subjects in this mode (see docs/testing.md)")
    add("--rotate", action="store_true", help="give each program one of the instruction sets")
    add("--sample", type=int, metavar="N", help="give each program N of the tiers")
    add("--jobs", type=int, default=1, metavar="N", help="programs to try at once (default 1)")
    add("--peer", action="append", default=[], metavar="NAME", help="also compare this platform")
    add("--gpu", action="store_true", help="also compare Manylane's GPU device")
    add("--portable", action="store_true", default=None, help="only programs for every device")
    add("--no-shrink", action="store_true", help="save faults as they were generated")
    add("--out", type=Path, default=Path("fuzz-faults"), metavar="DIR", help="for the faults")
    add("--show", action="store_true", help="print the first program, and run nothing")
    options = parser.parse_args()
    if not (options.tier or options.peer or options.gpu):
        parser.error("nothing to compare: name a tier, a peer or the GPU")
    for name in ("count", "size", "sample", "jobs"):
        if (number := getattr(options, name)) is not None and number < 1:
            parser.error(f"--{name} must be positive")
    if (options.guard in ("stray", "check") and options.peer) or (
        options.guard == "check" and options.gpu
    ):
        parser.error(f"--guard {options.guard} is not for that device")
    if not options.tier:
        options.portable = True
    return options


def replay(paths: Sequence[Path], plan: Plan) -> int:
    """Run saved cases, and return the exit status."""
    faults = 0
    for path in paths:
        try:
            case = Case.from_text(path.read_text())
        except (OSError, ValueError) as error:
            sys.exit(f"fuzz: cannot read {path}: {error}")
        fault = find_fault(case, plan.everything())
        faults += fault is not None
        print(f"{path}: {fault or 'all agree'}", flush=True)
    return int(faults > 0)


def search(options: argparse.Namespace, plan: Plan) -> int:
    """Try new programs, and return the exit status."""
    make_program = partial(generate, portable=options.portable, size=options.size)
    seeds = range(options.seed, options.seed + options.count)
    hunt = Hunt(plan, make_program, seeds, options.out, shrinks=not options.no_shrink)
    signal.signal(signal.SIGINT, _interrupt)
    signal.signal(signal.SIGTERM, _interrupt)
    try:
        hunt.run(options.jobs)
    except KeyboardInterrupt:
        return 1 if hunt.failed else INTERRUPTED
    return int(hunt.failed > 0)


def _interrupt(*_: object) -> None:
    # `timeout` signals twice, and the second time must not cut the summary short.
    signal.signal(signal.SIGTERM, lambda *_: None)
    raise KeyboardInterrupt


def main() -> int:
    """Run the command. The status is 1 if anything failed."""
    options = parse_options()
    if options.show:
        print(generate(options.seed, options.portable, options.size).to_case().to_text(), end="")
        return 0
    plan = Plan(
        options.cpu,
        options.tier,
        peers=options.peer,
        gpu=options.gpu,
        guard=options.guard,
        rotate=options.rotate,
        sample=options.sample,
    )
    # Thousands of kernels that never run again would push the user's own out of the caches.
    with tempfile.TemporaryDirectory(prefix="fuzz-", ignore_cleanup_errors=True) as cache:
        os.environ.update(MANYLANE_CACHE_DIR=cache, POCL_CACHE_DIR=cache, CUDA_CACHE_DISABLE="1")
        return replay(options.files, plan) if options.files else search(options, plan)


if __name__ == "__main__":
    sys.exit(main())
