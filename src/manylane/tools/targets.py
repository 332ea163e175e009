"""What to compile for when there is no launch to go by."""

import os

from manylane.compiler.binary import ArgumentKind as Kind
from manylane.compiler.binary import KernelInfo
from manylane.compiler.machine import runnable_targets

# Code is made for one format and sampler: unless the variant says, RGBA floats, nearest, clamped.
_DEFAULT_FACTS = {Kind.IMAGE: "image{}=4277,4318", Kind.SAMPLER: "sampler{}=18"}


def default_facts(kernel: KernelInfo) -> str:
    """Return the facts without which a kernel cannot be compiled."""
    return " ".join(
        _DEFAULT_FACTS[argument.kind].format(index)
        for index, argument in enumerate(kernel.arguments)
        if argument.kind in _DEFAULT_FACTS
    )


def host_target() -> str:
    """Return the target that the runtime would choose for this CPU."""
    return os.environ.get("MANYLANE_CPU") or runnable_targets()[0]
