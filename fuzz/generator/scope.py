"""What the generator may use at one point of a program."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from random import Random
from typing import ParamSpec

from fuzz.case import Geometry
from fuzz.generator.datatypes import Bounds, Type
from fuzz.generator.tree import Node

P = ParamSpec("P")

# Each program leaves some constructs out and overdoes others, which finds more faults than one
# mixture for all (Groce et al., "Swarm Testing", 2012).
EMPHASES = (0.02, 0.02, 1, 1, 1, 4)


@dataclass(frozen=True)
class Variable:
    """Private storage. With a `length` it is an array, and `$0` in its text is the index."""

    text: str
    type: Type
    length: int | None = None
    uniform: bool = False


@dataclass(frozen=True)
class Quantity:
    """An id, size, argument or loop counter, whose range is known."""

    text: str
    type: Type
    bounds: Bounds
    uniform: bool = False


@dataclass(frozen=True)
class Output:
    """A buffer in which each work-item owns some slots. `$0` in the layout is the slot."""

    name: str
    type: Type
    slots: int
    layout: str


class Access(Enum):
    """What the work-items of a group may do to a tile until the next barrier."""

    OWNED = auto()  # Read and write one slot each.
    READ = auto()  # Read anywhere.
    ATOMIC = auto()  # Update anywhere, with one operation whose order does not matter.


@dataclass(frozen=True)
class Tile:
    """An array of uint that a group shares, in local or global memory."""

    name: str
    length: int
    fence: str
    access: Access = Access.OWNED
    own_slot: str = "lid"
    operation: str = "add"


@dataclass(frozen=True)
class Jump:
    """A way out. If it skips a barrier, the whole group must take it together."""

    text: str
    collective: bool


@dataclass
class World:
    """The facts and the state of one whole program."""

    random: Random
    geometry: Geometry
    portable: bool
    index_type: Type
    types: list[Type] = field(default_factory=list)
    outputs: list[Output] = field(default_factory=list)
    helpers: dict[str, Type] = field(default_factory=dict)
    bin_operation: str = "add"
    record_width: int = 4
    statements_left: int = 0
    emphases: dict[object, float] = field(default_factory=dict)
    _names: Counter[str] = field(default_factory=Counter)

    def fresh(self, stem: str) -> str:
        """Return an unused name."""
        self._names[stem] += 1
        return f"{stem}{self._names[stem]}"


@dataclass(frozen=True)
class Scope:
    """One point of a program.

    `converged` says that all work-items of a group get here together, and `uniform` that the
    expression being made must have the same value in all of them. Helper functions see no buffers.
    """

    world: World
    variables: tuple[Variable, ...]
    quantities: tuple[Quantity, ...]
    tiles: tuple[Tile, ...] = ()
    jumps: tuple[Jump, ...] = ()
    in_kernel: bool = True
    converged: bool = False
    uniform: bool = False
    nesting: int = 0
    trips: int = 1
    depth: int = 0

    @property
    def random(self) -> Random:
        """The program's source of randomness."""
        return self.world.random

    @property
    def readable(self) -> list[Variable]:
        """The variables that the expression being made may read."""
        return [variable for variable in self.variables if variable.uniform or not self.uniform]

    def chance(self, probability: float) -> bool:
        """Return True this often."""
        return self.random.random() < probability

    def operand(self) -> "Scope":
        """Return the scope of a sub-expression."""
        return replace(self, depth=self.depth + 1)

    def address(self) -> "Scope":
        """Return the scope of a load's index, which has room to grow however deep the load lies."""
        return replace(self, depth=1)

    def same_for_all(self, uniform: bool = True) -> "Scope":
        """Return the scope of an expression that is, if asked, the same in a whole group."""
        return replace(self, uniform=self.uniform or uniform)

    def nested(self, converged: bool, *jumps: Jump) -> "Scope":
        """Return the scope of an inner block, whose jumps hide outer ones of the same text."""
        outer = [jump for jump in self.jumps if jump.text not in {new.text for new in jumps}]
        return replace(self, converged=converged, jumps=(*outer, *jumps), nesting=self.nesting + 1)

    def produce(
        self, table: Mapping[Callable[P, Node | None], float], *args: P.args, **kwargs: P.kwargs
    ) -> Node:
        """Call productions, picked by weight, until one applies. One of them always must."""
        emphases = self.world.emphases
        for production in table:
            if production not in emphases:
                emphases[production] = self.random.choice(EMPHASES)
        weights = {rule: weight * emphases[rule] for rule, weight in table.items()}
        while True:
            (production,) = self.random.choices(list(weights), list(weights.values()))
            if node := production(*args, **kwargs):
                return node
            del weights[production]
