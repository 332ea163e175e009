"""Which targets are compared on a program."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from random import Random

from fuzz.compare import Comparison
from fuzz.generator.collectives import SUB_GROUP_SIZE
from fuzz.targets import Target
from manylane.compiler.target import CPU_TARGETS

GPU_TIERS = ("best", "hot", "wide")


@dataclass
class Plan:
    """What to compare. It owns its targets, so each thread needs a copy of its own.

    With `rotate` a program gets one of the instruction sets, and with `sample` that many tiers.
    """

    cpus: Sequence[str]
    tiers: Sequence[str]
    peers: Sequence[str] = ()
    gpu: bool = False
    guard: str | None = None
    rotate: bool = False
    sample: int | None = None

    def everything(self) -> list[Comparison]:
        """Return all the comparisons."""
        return [each for pair in self._by_cpu for part in pair for each in part]

    def for_seed(self, seed: int) -> list[Comparison]:
        """Return a program's comparisons, drawn independently of the generator's choices."""
        random, chosen = Random(f"plan {seed}"), []
        for tiers, others in [random.choice(self._by_cpu)] if self.rotate else self._by_cpu:
            chosen += random.sample(tiers, min(self.sample, len(tiers))) if self.sample else tiers
            chosen += others
        return chosen

    def close(self) -> None:
        """End the targets' processes."""
        for comparison in self.everything():
            comparison.reference.close()
            comparison.subject.close()

    @cached_property
    def _by_cpu(self) -> list[tuple[list[Comparison], list[Comparison]]]:
        """For each instruction set, the comparisons with its tiers, and with other devices."""
        others = [Target.peer(name) for name in self.peers]
        others += (Target.gpu(tier).guarded(self.guard) for tier in GPU_TIERS if self.gpu)
        found = []
        for cpu in self.cpus:
            scalar = Target.manylane(cpu, "scalar")
            tiers = ["scalar"] if self.guard == "check" else self.tiers  # It has only one tier.
            reference = scalar.guarded(self.guard) if self.guard == "stray" else scalar
            subjects = [Target.manylane(cpu, tier).guarded(self.guard) for tier in tiers]
            same = [Comparison(reference, subject) for subject in subjects]
            found.append((same, [_across_devices(cpu, reference, other) for other in others]))
        return found


def _across_devices(cpu: str, reference: Target, other: Target) -> Comparison:
    """Intel's runtime can be given our size of sub-groups, so it checks those as well."""
    pair = [reference, other]
    if "intel" in other.platform.lower():
        size = f"-D{SUB_GROUP_SIZE}={CPU_TARGETS[cpu].lanes}"
        pair = [replace(each, options=f"{each.options} {size}") for each in pair]
    return Comparison(pair[0], pair[1], same_device=False)
