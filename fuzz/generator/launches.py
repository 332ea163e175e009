"""Random launches, and the ids, sizes and arguments through which a kernel sees them."""

import math
from random import Random

from fuzz.case import Geometry
from fuzz.generator.datatypes import INT, UINT, ULONG, Bounds, Type
from fuzz.generator.scope import Quantity

LOCAL_SIZES: dict[int, list[tuple[int, ...]]] = {
    1: [(n,) for n in (1, 3, 7, 8, 16, 17, 24, 32, 33, 48, 64, 64, 100, 128, 128, 256, 256)],
    2: [(16, 16), (16, 16), (8, 8), (32, 4), (64, 2), (4, 16), (1, 32), (2, 2), (5, 3), (20, 3)],
    3: [(4, 4, 4), (8, 4, 2), (16, 2, 2), (32, 1, 3), (3, 5, 2), (1, 1, 16), (1, 8, 4)],
}
# The large ones take ids across the limits of int and of uint.
OFFSETS = (1, 3, 16, 100, 1000, (1 << 31) - 20, (1 << 32) - 20)


def random_geometry(random: Random, portable: bool) -> Geometry:
    """Return a launch. Only some devices allow a last group that is not full."""
    local_size = random.choice(LOCAL_SIZES[random.choice([1, 1, 1, 2, 2, 3])])
    groups = [random.choice([1, 2, 3, 5] if axis == 0 else [1, 2]) for axis in range(3)]
    if local_size[1:] and local_size[1] < 4:
        groups[1] *= random.choice([1, 2, 4])
    size = [items * count for items, count in zip(local_size, groups, strict=False)]
    left_to_driver = random.random() < 0.15
    if left_to_driver or (not portable and random.random() < 0.25):
        size[0] += random.randrange(local_size[0])
    offsets = OFFSETS[:-2] if portable else OFFSETS
    shifted = random.random() < 0.25
    offset = tuple(random.choice(offsets) if shifted else 0 for _ in size)
    return Geometry(tuple(size), None if left_to_driver else local_size, offset)


def group_count(geometry: Geometry) -> int:
    """Return the number of work-groups, at most."""
    pairs = zip(geometry.size, geometry.local_size or (1, 1, 1), strict=False)
    return math.prod(-(-size // local) for size, local in pairs)


def id_declarations(geometry: Geometry, type_: Type, sizes_as_arguments: bool) -> dict[str, str]:
    """Declare the ids and sizes. `me` numbers the launch's work-items, and `lid` a group's."""
    axes = range(len(geometry.size))
    definitions = {}
    for axis, name in enumerate("xyz"):
        shifted = axis in axes and geometry.offset[axis]
        offset = f" - get_global_offset({axis})" if shifted else ""
        definitions[name] = f"get_global_id({axis}){offset}"
        definitions[f"l{name}"] = f"get_local_id({axis})"
    columns = "width" if sizes_as_arguments else "get_global_size(0)"
    definitions |= {
        "columns": columns,
        "rows": "get_global_size(1)",
        "total": " * ".join(f"get_global_size({axis})" for axis in axes),
        "lsize": " * ".join(f"get_local_size({axis})" for axis in axes),
        "me": _linear([*"xyz"][: len(axes)], ["columns", "rows"]),
        "lid": _linear([f"l{'xyz'[a]}" for a in axes], [f"get_local_size({a})" for a in axes]),
        "group": _linear(
            [f"get_group_id({a})" for a in axes], [f"get_num_groups({a})" for a in axes]
        ),
    }
    return {name: f"const {type_} {name} = {text};" for name, text in definitions.items()}


def quantities(geometry: Geometry, type_: Type, scalars: dict[str, int]) -> list[Quantity]:
    """List what indices are made of. The bounds hold for a smaller launch too."""

    def up_to(text: str, high: int, uniform: bool = False) -> Quantity:
        return Quantity(text, type_, Bounds(0, high), uniform)

    def extent(text: str, high: int) -> Quantity:
        return Quantity(text, type_, Bounds(1, high), uniform=True)

    size = (*geometry.size, 1, 1)
    found = [
        Quantity(name, INT, Bounds(number, number), uniform=True)
        for name, number in scalars.items()
    ]
    found += [
        Quantity("salt", UINT, UINT.bounds, uniform=True),
        Quantity("(ulong)get_global_id(0)", ULONG, Bounds(0, geometry.offset[0] + size[0] - 1)),
        extent("columns", size[0]),
        extent("total", geometry.items),
        *(up_to(name, size[axis] - 1) for axis, name in enumerate("xyz"[: len(geometry.size)])),
    ]
    if geometry.local_size:
        found += [
            *(
                up_to(f"l{n}", high - 1)
                for n, high in zip("xyz", geometry.local_size, strict=False)
            ),
            extent("lsize", math.prod(geometry.local_size)),
            up_to("group", group_count(geometry) - 1, uniform=True),
            up_to("lid", math.prod(geometry.local_size) - 1),
        ]
    return [*found, up_to("x", size[0] - 1), up_to("me", geometry.items - 1)]


def _linear(ids: list[str], sizes: list[str]) -> str:
    return ids[0] if len(ids) == 1 else f"({_linear(ids[1:], sizes[1:])}) * {sizes[0]} + {ids[0]}"
