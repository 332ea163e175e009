"""Ways of running a kernel, each in a process of its own so that a crash or a hang is a result."""

import multiprocessing
import os
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field, replace
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from fuzz.case import Case
from manylane.compiler.variant import Plan
from manylane.tools.check.report import BUILD_OPTIONS, FOLDER_VARIABLE, Report
from manylane.tools.check.text import describe

TIERS = ("quick", "best", "hot", *(plan.value for plan in Plan))
GUARDS = {
    "robust": {"MANYLANE_ROBUST": "1"},
    "stray": {"MANYLANE_ROBUST": "1"},
    "watchdog": {"MANYLANE_TIMEOUT": "1000"},
    "check": {"MANYLANE_BUILD_OPTIONS": BUILD_OPTIONS},
}
TIME_LIMIT = 60
STDERR = 2

Contents = dict[str, NDArray[Any]]


@dataclass(eq=False)
class Target:
    """A platform's device under some settings. Its process starts on demand."""

    name: str
    platform: str = "Manylane"
    device_type: str = "cpu"
    environment: dict[str, str] = field(default_factory=dict)
    options: str = ""  # For the build.
    shortens: bool = False  # The kernel gets too little of its buffers.
    is_checked: bool = False  # A finding of `manylane check` is a failure.
    _worker: tuple[BaseProcess, Connection] | None = None

    @classmethod
    def manylane(cls, cpu: str, tier: str) -> "Target":
        """Return the CPU device, held to one instruction set and one tier of the compiler."""
        return cls(f"{cpu}/{tier}", environment={"MANYLANE_CPU": cpu, "MANYLANE_TIER": tier})

    @classmethod
    def gpu(cls, tier: str) -> "Target":
        """Return the first GPU, held to one tier."""
        return cls(f"gpu/{tier}", device_type="gpu", environment={"MANYLANE_TIER": tier})

    @classmethod
    def peer(cls, platform: str) -> "Target":
        """Return another platform's CPU device. Its optimiser would only add time and faults."""
        return cls(platform, platform, options="-cl-opt-disable")

    def guarded(self, guard: str | None) -> "Target":
        """Return this target under one of the GUARDS, or as it is."""
        if guard is None:
            return self
        return replace(
            self,
            name=f"{self.name}/{guard}",
            environment=self.environment | GUARDS[guard],
            shortens=guard == "stray",
            is_checked=guard == "check",
            _worker=None,
        )

    def run(self, case: Case) -> Contents | str:
        """Return the buffers' contents after the launch, or what went wrong."""
        process, connection = self._worker or self._start()
        try:
            connection.send(case)
            # In steps, so that the time for which the fuzzer is suspended does not count.
            if any(connection.poll(1) for _ in range(TIME_LIMIT)):
                outcome: Contents | str = connection.recv()
                return outcome
            problem = "no result in time"
        except (EOFError, ConnectionError):
            process.join(timeout=5)
            problem = f"crashed with status {process.exitcode}"
        self.close()
        return problem

    def close(self) -> None:
        """End the process."""
        if self._worker:
            process, connection = self._worker
            process.kill()
            process.join()
            connection.close()
            self._worker = None

    def _start(self) -> tuple[BaseProcess, Connection]:
        context = multiprocessing.get_context("spawn")
        connection, far_end = context.Pipe()
        with far_end:
            process = context.Process(target=self._serve, args=(far_end,), daemon=True)
            process.start()
        self._worker = process, connection
        return self._worker

    def _serve(self, connection: Connection) -> None:
        # The binding and the drivers read their settings as they load.
        os.environ.update(self.environment, PYOPENCL_NO_CACHE="1", CL_LOG_ERRORS="stderr")
        findings = None
        if self.is_checked:  # The folder goes with the cache, as this process is killed.
            findings = Path(tempfile.mkdtemp(dir=os.environ.get("MANYLANE_CACHE_DIR")))
            os.environ[FOLDER_VARIABLE] = str(findings)
        from fuzz.execute import execute

        # A driver that compiles at the launch has only stderr on which to say why it failed.
        with tempfile.TemporaryFile("a+", errors="replace") as log, suppress(EOFError):
            os.dup2(log.fileno(), STDERR)
            while case := connection.recv():
                log.truncate(0)
                try:
                    contents = execute(
                        case, self.platform, self.device_type, self.options, self.shortens
                    )
                    connection.send((findings and _take_findings(findings)) or contents)
                except Exception as error:  # Whatever went wrong is this case's result.
                    log.seek(0)
                    connection.send(f"{type(error).__name__}: {error}\n{log.read()}".strip())


def _take_findings(folder: Path) -> str:
    report = Report(folder)
    lines = [*map(describe, report.update()), *report.warnings()]
    for path in folder.iterdir():
        path.unlink()
    return "\n".join(lines)
