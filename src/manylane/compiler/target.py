"""The machines that we generate code for, and what passes may assume of each."""

from dataclasses import dataclass, replace

from .errors import CompileError


@dataclass(frozen=True)
class Target:
    """`lanes` is both the number of 32-bit lanes in a register and the sub-group size."""

    name: str
    triple: str
    cpu: str
    features: str
    lanes: int
    estimate_bits: int  # How many bits of the reciprocal estimates are right.
    registers: int = 16
    has_fma: bool = True
    has_masks: bool = False  # Whether any operation can be predicated at no cost.

    @property
    def is_gpu(self) -> bool:
        return self.triple.startswith("nvptx")

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86")

    @property
    def without_gathers(self) -> "Target":
        """The same machine, on which LLVM's own vectorisers leave scattered loads scalar."""
        return replace(self, features=self.features.replace("+fast-gather", ""))


_X86 = "x86_64-unknown-linux-gnu"
_WIDE = "-prefer-256-bit"

CPU_TARGETS = {
    target.name: target
    for target in (
        Target("avx512", _X86, "x86-64-v4", _WIDE, 16, 14, registers=32, has_masks=True),
        Target("avx2", _X86, "x86-64-v3", "+fast-gather", 8, 11),
        Target("sse2", _X86, "x86-64", "", 4, 11, has_fma=False),
        Target("neon", "aarch64-unknown-linux-gnu", "generic", "+neon,-outline-atomics", 4, 8, 32),
    )
}


def find_target(name: str) -> Target:
    """Return the target called `name`: a CPU's vector extension, or a GPU's `sm_NN`."""
    if name in CPU_TARGETS:
        return CPU_TARGETS[name]
    if name.startswith("sm_") and name[3:].isdigit():
        return Target(name, "nvptx64-nvidia-cuda", name, "", 32, 22, 255, has_masks=True)
    raise CompileError(f"unknown target {name!r}: use {', '.join(CPU_TARGETS)} or sm_NN")
