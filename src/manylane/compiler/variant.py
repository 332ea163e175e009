"""What the runtime knows about a launch and lets the compiler assume."""

from dataclasses import dataclass, field
from enum import Enum

from .errors import CompileError

Size = tuple[int, ...]

_SWITCHES = ("no-offset", "small-ids", "small-buffers", "aligned", "streaming", "many-items")
_GUARDS = ("robust", "watched", "checked")


class Tier(Enum):
    """How hard to work. Every tier gives the same bits."""

    SCALAR = "scalar"
    QUICK = "quick"
    BEST = "best"


class Plan(Enum):
    """The best tier with one choice made otherwise, in the order of runtime/core/variant.h."""

    OPPOSITE = "opposite"
    WIDE = "wide"
    NARROW = "narrow"


@dataclass
class Variant:
    """Facts about a launch; the defaults assume nothing. docs/compiler.md gives the text form."""

    tier: Tier = Tier.BEST
    plan: Plan | None = None
    dimensions: int | None = None
    local_size: Size | None = None  # If known, every group is full.
    global_size: Size | None = None
    no_offset: bool = False
    small_ids: bool = False
    small_buffers: bool = False
    aligned: bool = False
    streaming: bool = False
    many_items: bool = False
    robust: bool = False  # With it, `values` may have the sizes of buffers.
    watched: bool = False
    checked: bool = False
    disjoint: frozenset[int] = frozenset()
    values: dict[int, bytes] = field(default_factory=dict)
    image_formats: dict[int, tuple[int, int]] = field(default_factory=dict)
    samplers: dict[int, int] = field(default_factory=dict)

    @classmethod
    def parse(cls, text: str) -> "Variant":
        variant = cls()
        for fact in text.split():
            try:
                variant._learn(*fact.split("="))
            except (ValueError, TypeError) as error:
                raise CompileError(f"cannot understand the launch fact {fact!r}") from error
        return variant

    def _learn(self, key: str, value: str = "") -> None:
        name = key.rstrip("0123456789")
        if key in _SWITCHES or key in _GUARDS:
            setattr(self, key.replace("-", "_"), True)
        elif key == "tier" and value in {plan.value for plan in Plan}:
            self.tier, self.plan = Tier.BEST, Plan(value)
        elif key == "tier":
            self.tier = Tier(value)
        elif key == "dims":
            self.dimensions = int(value)
        elif key in ("local", "global"):
            size = _numbers(value)
            if not 1 <= len(size) <= 3 or min(size) < 1:
                raise ValueError(value)
            setattr(self, f"{key}_size", (*size, 1, 1)[:3])
        elif key == "disjoint":
            self.disjoint = frozenset(_numbers(value))
        elif name == "arg":
            self.values[int(key[3:])] = bytes.fromhex(value)
        elif name == "image":
            order, channel_type = _numbers(value)
            self.image_formats[int(key[5:])] = order, channel_type
        elif name == "sampler":
            self.samplers[int(key[7:])] = int(value)
        else:
            raise ValueError(key)


def _numbers(text: str) -> Size:
    return tuple(int(number) for number in text.split(",") if number)
