"""A run over many programs: trying them side by side, and shrinking and saving those that fail."""

import threading
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from fuzz.case import Case
from fuzz.compare import Fault, find_fault
from fuzz.generator import Program
from fuzz.plan import Plan
from fuzz.shrink import shrink

PROGRESS_EVERY = 100


class Trial(NamedTuple):
    """The names of the targets that a program was to be compared on, and its fault if any."""

    subjects: set[str]
    failure: tuple[Case, Fault] | None


@dataclass
class Hunt:
    """Tries the programs of consecutive seeds. Only an unbroken run from the first one counts."""

    plan: Plan
    make_program: Callable[[int], Program]
    seeds: range
    folder: Path
    shrinks: bool = True
    done: int = 0
    failed: int = 0
    compared: Counter[str] = field(default_factory=Counter)
    _plans: dict[int, Plan] = field(default_factory=dict)  # By thread.
    _errors: set[str] = field(default_factory=set)
    _stopping: bool = False

    def run(self, jobs: int) -> None:
        """Work until the seeds run out or an exception comes, and then print what was covered."""
        pool = ThreadPoolExecutor(jobs)  # Threads will do, as targets work in other processes.
        try:
            for seed, trial in zip(self.seeds, pool.map(self._try, self.seeds), strict=True):
                self._record(seed, trial)
        finally:
            self._stopping = True
            print(self._progress(), flush=True)
            for name, count in sorted(self.compared.items()):
                print(f"{count:8} compared on {name}", flush=True)
            pool.shutdown(cancel_futures=True)
            for plan in self._plans.values():
                plan.close()

    def _progress(self) -> str:
        seeds = f", seeds {self.seeds[0]} to {self.seeds[self.done - 1]}" if self.done else ""
        return f"{self.done} programs{seeds}: {self.failed} failed"

    def _record(self, seed: int, trial: Trial) -> None:
        self.done += 1
        if trial.failure:
            case, fault = trial.failure
            self.folder.mkdir(parents=True, exist_ok=True)
            path = self.folder / f"{seed}.cl"
            path.write_text(case.to_text())
            self.failed += 1
            print(f"{path}: {fault}", flush=True)
        else:
            self.compared.update(trial.subjects)
        if self.done % PROGRESS_EVERY == 0 and self.done < len(self.seeds):
            print(self._progress(), flush=True)

    def _try(self, seed: int) -> Trial:
        plan = self._plans.setdefault(threading.get_ident(), replace(self.plan))
        program = self.make_program(seed)
        case = program.to_case()
        comparisons = [each for each in plan.for_seed(seed) if each.applies_to(case)]
        subjects = {each.subject.name for each in comparisons}
        fault = find_fault(case, comparisons)
        if fault is None:
            return Trial(subjects, None)
        # One small example of each error is enough; wrong values may each have a new cause.
        is_new = fault.kind not in self._errors
        if fault.is_error:
            self._errors.add(fault.kind)
        return Trial(subjects, self._shrink(program, fault) if is_new else (case, fault))

    def _shrink(self, program: Program, fault: Fault) -> tuple[Case, Fault]:
        """Return a smaller case with the same kind of fault, and what goes wrong in it."""

        def fault_in(case: Case) -> Fault | None:
            found = None if self._stopping else find_fault(case, [fault.comparison])
            return found if found and found.kind == fault.kind else None

        if not self.shrinks or self._stopping:
            return program.to_case(), fault
        case = shrink(program, lambda case: fault_in(case) is not None).to_case()
        return case, fault_in(case) or fault
