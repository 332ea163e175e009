"""A program's variables and buffers, with their declarations."""

import math
from dataclasses import dataclass, field

from fuzz.case import Argument, Buffer, LocalMemory
from fuzz.generator.collectives import GLOBAL_FENCE, LOCAL_FENCE
from fuzz.generator.datatypes import FLOAT, SCALARS, SHORT, UCHAR, UINT, ULONG, Type
from fuzz.generator.effects import BINS, INTERLEAVED, TALLIES
from fuzz.generator.launches import group_count
from fuzz.generator.places import INPUT_LENGTH
from fuzz.generator.scope import Output, Tile, Variable, World
from fuzz.generator.tree import Node, statement

RECORD = "typedef struct { uchar tag; uint sum; short2 pair; float weight; } record;"
RECORD_FIELDS = {"tag": UCHAR, "sum": UINT, "pair": SHORT.times(2), "weight": FLOAT}
# Where a work-item's slot `$0` of `{slots}` lies. All stay below (2 * items + 2) * slots.
LAYOUTS = (
    INTERLEAVED,
    INTERLEAVED,
    "$0 * total + me",
    "$0 * total + me",
    "$0 * total + (total - 1 - me)",
    "(me ^ 1) * {slots} + $0",
    "$0 * (total + 1) + me + 1",
    "2 * (me * {slots} + $0)",
    "((z * columns + x) * rows + y) * {slots} + $0",
)


@dataclass
class Storage:
    """The declarations and parameters of one function, by name. Unused ones are left out later."""

    world: World
    declarations: dict[str, str] = field(default_factory=dict)
    parameters: dict[str, tuple[str, Argument]] = field(default_factory=dict)
    variables: list[Variable] = field(default_factory=list)
    tiles: list[Tile] = field(default_factory=list)

    def add_variable(self, type_: Type, length: int | None = None, uniform: bool = False) -> None:
        """Declare a private variable or array."""
        name = self.world.fresh("a" if length else "u" if uniform else "v")
        start = type_.literal(self.world.random.randrange(100))
        declarator = f"{name}[{length}] = {{{start}}}" if length else f"{name} = {start}"
        self.declarations[name] = f"{type_} {declarator};"
        self.variables.append(Variable(f"{name}[$0]" if length else name, type_, length, uniform))

    def add_records(self, length: int) -> None:
        """Declare one struct and an array of them."""
        self.declarations["single"] = "record single = {1, 2, (short2)(3, 4), 5.0f};"
        self.declarations["records"] = f"record records[{length}] = {{{{6}}, {{7, 8}}}};"
        for name, type_ in RECORD_FIELDS.items():
            self.variables.append(Variable(f"single.{name}", type_))
            self.variables.append(Variable(f"records[$0].{name}", type_, length))

    def add_buffer(self, name: str, type_: Type, length: int, qualifier: str = "") -> None:
        """Add a global pointer to this many elements."""
        buffer = Buffer(name, type_.dtype, length * type_.width)
        self.parameters[name] = f"global {qualifier}{type_} *", buffer

    def add_standard_buffers(self, count: int) -> None:
        """Add the buffers that any statement may name."""
        geometry = self.world.geometry
        for type_ in SCALARS:
            self.add_buffer(f"in_{type_}", type_, INPUT_LENGTH, "const ")
        self.parameters["edge"] = "global const uint *", Buffer("edge", "u4", count, guarded=True)
        self.add_buffer("stream", UINT, 4 * geometry.items)
        self.add_buffer("packed", UINT.times(self.world.record_width), geometry.items)
        self.add_buffer("summaries", UINT, 2 * group_count(geometry))
        self.add_buffer("tallies", UINT, TALLIES)
        self.add_buffer("bins", UINT, BINS)

    def add_output(self, type_: Type) -> None:
        """Add a buffer with slots for each work-item, and at times a second pointer to it."""
        random = self.world.random
        if type_.width == 3:
            type_ = type_.times(1)  # A store may put anything in the padding; vstore3 has none.
        name, slots = self.world.fresh("out"), random.choice([1, 1, 2, 3, 4, 6])
        layout = random.choice(LAYOUTS).format(slots=slots)
        self.add_buffer(name, type_, (2 * self.world.geometry.items + 2) * slots)
        self.world.outputs.append(Output(name, type_, slots, layout))
        if random.random() < 0.3:
            self.parameters[f"{name}_alias"] = self.parameters[name]
            self.world.outputs.append(Output(f"{name}_alias", type_, slots, layout))

    def add_tile(self) -> None:
        """Add an array that a group shares: local, local by argument, or its part of a buffer."""
        geometry, name = self.world.geometry, self.world.fresh("tile")
        assert geometry.local_size
        length = 2 * math.prod(geometry.local_size)
        kind = self.world.random.choice(["static", "static", "argument", "global"])
        self.tiles.append(Tile(name, length, GLOBAL_FENCE if kind == "global" else LOCAL_FENCE))
        fill = f"for (int at = lid; at < {length}; at += lsize) {name}[at] = 3 * at + group;"
        if kind == "global":
            self.add_buffer(f"{name}_all", UINT, length * group_count(geometry))
            self.declarations[name] = f"global uint *{name} = {name}_all + group * {length};"
        elif kind == "argument":
            self.parameters[name] = "local uint *", LocalMemory(4 * length)
            self.declarations[name] = fill
        else:
            self.declarations[name] = f"local uint {name}[{length}];\n{fill}"

    def publish(self) -> list[Node]:
        """Return statements that store a digest of every variable and tile in `results`."""
        sources = [*self.variables, *(Variable(f"{t.name}[lid]", UINT) for t in self.tiles)]
        self.add_buffer("results", ULONG, len(sources) * self.world.geometry.items)
        stores = []
        for row, source in enumerate(sources):
            target = f"results[{row} * total + me]"
            digest = _digest(source.text.replace("$0", "at"), source.type)
            loop = f"for (int at = 0; at < {source.length}; at++) "
            folded = f"{loop}{target} = {target} * 33 + ({digest});"
            stores.append(statement(folded if source.length else f"{target} = {digest};"))
        return stores


def _digest(text: str, type_: Type) -> str:
    """Return a ulong that depends on every bit of a value, except those of a NaN."""
    if type_.width > 1:
        lanes = (_digest(f"{text}.s{lane:x}", type_.times(1)) for lane in range(type_.width))
        return " + ".join(f"{2 * n + 1}ul * {lane}" for n, lane in enumerate(lanes))
    return f"(isnan({text}) ? 1 : as_{type_.unsigned}({text}))" if type_.is_float else text
