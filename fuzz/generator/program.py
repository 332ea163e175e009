"""A whole random program: helper functions, a kernel and its launch."""

import re
from dataclasses import dataclass, replace
from random import Random

from fuzz.case import Argument, Ballast, Case, Geometry, Scalar
from fuzz.generator import launches
from fuzz.generator.collectives import SUB_GROUP_SIZE
from fuzz.generator.control import statements
from fuzz.generator.datatypes import FLOAT, INT, SCALARS, UINT, ULONG, Type
from fuzz.generator.effects import COMMUTING, update
from fuzz.generator.places import element
from fuzz.generator.scope import Jump, Quantity, Scope, Variable, World
from fuzz.generator.storage import RECORD, Storage
from fuzz.generator.tree import Node, block, indent, sealed

SIZES = (3, 6, 10, 16, 24)
# These take a launch beyond the last-level cache, and beyond 32-bit offsets.
BALLASTS = (64 << 20, 1 << 31)
SIZE_REQUEST = f"""#ifdef {SUB_GROUP_SIZE}
__attribute__((intel_reqd_sub_group_size({SUB_GROUP_SIZE})))
#endif"""


@dataclass(frozen=True)
class Program:
    """A program in the form that the shrinker edits.

    `tree` has two blocks: the helper functions, and the body of the kernel.
    """

    tree: Node
    geometry: Geometry
    portable: bool
    declarations: dict[str, str]
    parameters: dict[str, tuple[str, Argument]]

    def to_case(self) -> Case:
        """Write the source, with only the declarations and parameters that it uses."""
        helpers, body = map(str, self.tree.children)
        for name, declaration in reversed(self.declarations.items()):
            if _mentions(body, name):
                body = f"{declaration}\n{body}"
        width = {"width": ("int ", Scalar("i4", self.geometry.size[0]))}
        used = {
            name: (declarator, argument)
            for name, (declarator, argument) in (self.parameters | width).items()
            if isinstance(argument, Ballast) or _mentions(body, name)
        }
        signature = ", ".join(f"{declarator}{name}" for name, (declarator, _) in used.items())
        parts = [
            "#pragma OPENCL FP_CONTRACT OFF" if self.portable else "",
            RECORD if _mentions(body, "record") else "",
            helpers,
            SIZE_REQUEST if _mentions(body, SUB_GROUP_SIZE) else "",
            f"kernel void fuzzed({signature})\n{{\n{body}\n}}",
        ]
        arguments = tuple(argument for _, argument in used.values())
        return Case(indent("\n".join(parts)), self.geometry, arguments, self.portable)


def generate(seed: int, portable: bool | None = None, size: int | None = None) -> Program:
    """Return the program of this seed, with about `size` statements.

    A portable one gives the same bits on every device. The others also use contraction, inexact
    maths, sub-groups and uneven groups, and give the same bits in all variants on one device.
    """
    random = Random(seed)
    portable = (random.random() < 0.6) if portable is None else portable
    size = size or random.choice(SIZES)
    geometry = launches.random_geometry(random, portable)
    # A kernel that is written for any groups leaves the compiler free to cut others.
    is_blind = len(geometry.size) > 1 and random.random() < 0.35
    known = replace(geometry, local_size=None) if is_blind else geometry
    world = World(random, known, portable, random.choice([INT, INT, UINT, ULONG]))
    world.types = [UINT, INT, *(_random_type(random) for _ in range(random.randint(0, 3)))]
    world.bin_operation, world.record_width = random.choice(COMMUTING), random.choice([2, 4, 4, 8])
    helpers = [_helper(world) for _ in range(random.choice([0, 0, 1, 2]))]

    storage = Storage(world, launches.id_declarations(geometry, world.index_type, seed % 2 == 0))
    scalars = _add_parameters(storage)
    _add_variables(storage)
    scope = Scope(
        world,
        tuple(storage.variables),
        tuple(launches.quantities(known, world.index_type, scalars)),
        tuple(storage.tiles),
    )
    body = block([*_kernel_body(scope, size), *storage.publish()])
    tree = sealed("", block(helpers), body)
    return Program(tree, geometry, portable, storage.declarations, storage.parameters)


def _mentions(text: str, name: str) -> bool:
    return re.search(rf"(?<!\.)\b{name}\b", text) is not None


def _random_type(random: Random) -> Type:
    return random.choice([*SCALARS, FLOAT, FLOAT]).times(random.choice([1] * 7 + [2, 3, 4, 4, 8]))


def _add_parameters(storage: Storage) -> dict[str, int]:
    """Add the buffers and the scalars; return the scalars that make good indices."""
    world = storage.world
    random, items, columns = world.random, world.geometry.items, world.geometry.size[0]
    scalars = {
        "count": max(2, random.choice([items, items - 3, columns - 1, 64, 96, 1024])),
        "stream_length": random.choice([4 * items, 3 * items - 1, items + 3, items // 2]),
        "stride": random.choice([0, 1, 1, 2, 3, -1]),
        "rounds": random.randrange(6),
    }
    for name, number in scalars.items():
        storage.parameters[name] = "int ", Scalar("i4", number)
    salt = random.choice([random.getrandbits(32), (1 << 31) - 9, (1 << 32) - 9])
    storage.parameters["salt"] = "uint ", Scalar("u4", salt)
    storage.add_standard_buffers(scalars["count"])
    for _ in range(random.randint(1, 3)):
        storage.add_output(random.choice(world.types))
    if random.random() < 0.35:
        storage.parameters["ballast"] = "global const char *", Ballast(random.choice(BALLASTS))
    return scalars


def _add_variables(storage: Storage) -> None:
    world, random = storage.world, storage.world.random
    for type_ in (UINT, *world.types):
        storage.add_variable(type_)
    storage.add_variable(random.choice(world.types), uniform=True)
    for _ in range(random.choice([0, 0, 1, 2])):
        storage.add_variable(random.choice(world.types), random.choice([2, 3, 4, 8, 19]))
    if random.random() < 0.15:
        storage.add_records(random.randint(2, 4))
    if world.geometry.local_size:
        for _ in range(random.choice([0, 0, 1, 2])):
            storage.add_tile()


def _kernel_body(scope: Scope, size: int) -> list[Node]:
    """Seed the variables, work as a group, then go on as work-items that may each return."""
    body = [
        update(scope.operand(), element(scope, variable))
        for variable in scope.variables
        if not variable.uniform and scope.chance(0.5)
    ]
    together = replace(scope, converged=True, jumps=(Jump("return;", collective=True),))
    apart = replace(scope, jumps=(Jump("return;", collective=False),))
    share = scope.random.choice([0.7, 1] if scope.tiles else [0, 0.4])
    for part, count in ((together, round(size * share)), (apart, size - round(size * share))):
        scope.world.statements_left = count
        while scope.world.statements_left > 0:
            body += statements(part, 1).children
    return body


def _helper(world: World) -> Node:
    """Return a function that has early returns and writes through a pointer."""
    name, type_ = world.fresh("helper"), world.random.choice(world.types)
    scope = Scope(
        world,
        variables=(Variable("operand", type_), Variable("(*target)", UINT)),
        quantities=(Quantity("level", INT, INT.bounds, uniform=True),),
        jumps=(Jump("return operand;", collective=False),),
        in_kernel=False,
        nesting=2,
        trips=25,
    )
    world.statements_left = 4
    body = statements(scope, 2)
    world.helpers[name] = type_
    attribute = "__attribute__((noinline)) " if scope.chance(0.3) else ""
    header = f"{attribute}{type_} {name}({type_} operand, int level, private uint *target)"
    return sealed(f"{header}\n{{\n$0\nreturn operand;\n}}", body)
