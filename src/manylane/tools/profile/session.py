"""Profiles a block of Python in this process, and in the processes that it starts."""

import ctypes
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from manylane.tools.profile.records import read_processes, record_files
from manylane.tools.profile.results import Profile

VARIABLE = "MANYLANE_PROFILE"


@contextmanager
def profile() -> Iterator[Profile]:
    """Record what a `with` block does on Manylane's devices. The result fills in when it ends."""
    from manylane.kernels import synchronize

    result, owner = Profile("Profile"), os.getpid()
    synchronize()
    with ExitStack() as stack:
        outer = os.environ.get(VARIABLE)
        folder = Path(outer) if outer else stack.enter_context(_recording())
        strangers = {path for path in record_files(folder) if not path.name.startswith(f"{owner}-")}
        since = time.monotonic_ns()
        try:
            yield result
            synchronize()
        finally:
            paths = (path for path in record_files(folder) if path not in strangers)
            result.processes = read_processes(paths, since)


@contextmanager
def _recording() -> Iterator[Path]:
    switch, owner = _switch(), os.getpid()
    folder = Path(tempfile.mkdtemp(prefix="manylane-")).absolute()
    switch(os.fsencode(folder))
    os.environ[VARIABLE] = str(folder)
    try:
        yield folder
    finally:
        os.environ.pop(VARIABLE, None)
        switch(None)
        if os.getpid() == owner:  # A forked child leaves the block too.
            shutil.rmtree(folder, ignore_errors=True)


def _switch() -> Callable[[bytes | None], None]:
    """Find `clTraceMANYLANE` in the copy of the runtime that pyopencl has loaded."""
    import pyopencl as cl

    from manylane.kernels.host.extensions import extension_function

    for platform in cl.get_platforms():
        if platform.name == "Manylane":
            return extension_function(platform, "clTraceMANYLANE", None, ctypes.c_char_p)
    raise LookupError(
        "only Manylane's devices can be profiled: `manylane info` says why it is absent"
    )
