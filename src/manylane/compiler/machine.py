"""Which of the CPU targets this machine can run. runtime/cpu/topology.c asks the same of cpuid."""

import functools
import platform
from pathlib import Path

_X86_FLAGS = {
    "avx512": {"avx512f", "avx512vl", "avx512bw", "avx512dq", "avx512cd"},
    "avx2": {"avx2", "fma", "f16c", "bmi2"},
    "sse2": set(),
}


@functools.cache
def runnable_targets() -> tuple[str, ...]:
    """Return the names of the targets, widest first."""
    if platform.machine() != "x86_64":
        return ("neon",)
    with Path("/proc/cpuinfo").open(encoding="utf-8") as lines:
        flags = set(next(line for line in lines if line.startswith("flags")).split())
    return tuple(name for name, needs in _X86_FLAGS.items() if needs <= flags)
