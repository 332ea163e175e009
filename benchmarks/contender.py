"""The runner's handle on one platform, which lives in a process of its own."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from multiprocessing import Pipe
from pathlib import Path
from typing import Any

SYSTEM_VENDORS = "/etc/OpenCL/vendors"
ROOT = Path(__file__).resolve().parent.parent
CACHE_VARIABLES = ("XDG_CACHE_HOME", "MANYLANE_CACHE_DIR", "POCL_CACHE_DIR", "CUDA_CACHE_PATH")
# No caching in the binding, and no idle BLAS threads competing with the device.
WORKER_ENVIRONMENT = {"PYOPENCL_NO_CACHE": "1", "OPENBLAS_NUM_THREADS": "1"}


class RequestError(Exception):
    """A request ended in an error, a wrong result, a crash or a timeout."""


class Contender:
    """Starts a worker on demand and keeps it suspended between requests.

    Suspension means that a platform's spinning threads cannot slow the next one down.
    """

    def __init__(self, name: str, device: str, environment: dict[str, str], timeout: float) -> None:
        self.name = name
        self._device = device
        self._environment = {**os.environ, **WORKER_ENVIRONMENT, **environment}
        self._timeout = timeout
        self._process: subprocess.Popen[bytes] | None = None

    def isolate(self, scratch: Path) -> bool:
        """Hide the other vendors' ICD files, so that their libraries cannot slow or crash this one.

        Returns False, leaving the environment as it was, if no single file provides the platform.
        """
        inherited = self._environment
        vendors = Path(inherited.get("OCL_ICD_VENDORS") or SYSTEM_VENDORS)
        files = sorted(vendors.glob("*.icd")) if vendors.is_dir() else [vendors]
        icds = [file for file in files if file.suffix == ".icd" and file.is_file()]
        for icd in [None, *icds]:  # A platform installed beside pyopencl needs no file.
            alone = tempfile.mkdtemp(dir=scratch)
            if icd:
                shutil.copy(icd, alone)
            self._environment = {**inherited, "OCL_ICD_VENDORS": alone + os.sep}
            self._environment.pop("OCL_ICD_FILENAMES", None)
            with suppress(RequestError):
                self.request("describe")
                return True
        self._environment = inherited
        return False

    def request(self, method: str, *args: object) -> Any:
        """Call a method of `worker.Bench`. After a failure the next request gets a new process."""
        process = self._process or self._start()
        try:
            self._signal(signal.SIGCONT)
            self._connection.send((method, args))
            if self._connection.poll(self._timeout):
                succeeded, reply = self._connection.recv()
            else:
                succeeded, reply = False, f"timed out after {self._timeout:g} s"
        except (EOFError, ConnectionError):
            with suppress(subprocess.TimeoutExpired):
                process.wait(timeout=1)
            succeeded, reply = False, f"crashed with status {process.returncode}"
        if not succeeded:
            self.close()
            raise RequestError(reply)
        self._signal(signal.SIGSTOP)
        return reply

    def close(self) -> None:
        """End the worker and anything that it started."""
        if self._process is not None:
            self._signal(signal.SIGKILL)
            self._process.wait()
            self._connection.close()
            self._process = None

    def _start(self) -> subprocess.Popen[bytes]:
        self._connection, far_end = Pipe()
        with far_end:
            arguments = [str(far_end.fileno()), self.name, self._device]
            self._process = subprocess.Popen(
                [sys.executable, "-m", "benchmarks.worker", *arguments],
                cwd=ROOT,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=sys.stderr,
                pass_fds=[far_end.fileno()],
                process_group=0,
            )
        return self._process

    def _signal(self, number: signal.Signals) -> None:
        if self._process is not None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, number)
