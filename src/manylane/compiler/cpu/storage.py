"""Lays out the scratch memory of the thread that runs a group."""

from dataclasses import dataclass, field
from enum import IntEnum

from ..ir import Builder, Global, Module, Value, constant, types
from ..ir.types import I64, round_up

ALIGNMENT = 128


class Area(IntEnum):
    """Each area is a pointer of its own, so LLVM knows that they do not overlap."""

    LOCAL = 0
    PRIVATE = 1
    CONTEXT = 2  # Values that items keep across barriers.


@dataclass
class _Extent:
    fixed: int = 0
    per_item: int = 0


@dataclass
class Storage:
    """Objects are stood for by globals until `place` gives them addresses."""

    extents: dict[Area, _Extent] = field(default_factory=lambda: {a: _Extent() for a in Area})
    objects: dict[Global, tuple[Area, int, bool]] = field(default_factory=dict)

    def adopt_local_arrays(self, module: Module) -> None:
        """Take over the module's `__local` variables."""
        for variable in list(module.globals.values()):
            if variable.type is types.pointer(types.LOCAL):
                del module.globals[variable.name]
                self._add(variable, Area.LOCAL, variable.content.size, variable.align)

    def reserve(self, area: Area, size: int, alignment: int, per_item: bool = False) -> Global:
        """Return an object of `size` bytes, or with that many for each item of a padded group."""
        variable = Global(area.name.lower(), types.array(types.I8, size), None, is_constant=False)
        if per_item:
            extent, variable.align = self.extents[area], alignment
            start = round_up(extent.per_item, min(alignment, ALIGNMENT))
            self.objects[variable] = area, start, True
            extent.per_item = start + size + _slack(alignment)
        else:
            self._add(variable, area, size, alignment)
        return variable

    def holds(self, area: Area, value: Value) -> bool:
        """Tell whether a value stands for one of an area's objects."""
        place = self.objects.get(value) if isinstance(value, Global) else None
        return place is not None and place[0] is area

    def boundaries(self, builder: Builder, items: Value) -> list[Value]:
        """Return the offset at which each area starts, and then the total size."""
        offsets: list[Value] = [constant(I64, 0)]
        for extent in self.extents.values():
            size = builder.add(builder.mul(items, extent.per_item), self._fixed_size(extent))
            padded = builder.binary("and", builder.add(size, ALIGNMENT - 1), -ALIGNMENT)
            offsets.append(builder.add(offsets[-1], padded))
        return offsets

    def place(self, builder: Builder, areas: list[Value], items: Value) -> None:
        """Replace each object by its address."""
        for variable, (area, start, per_item) in self.objects.items():
            offset: Value = constant(I64, start)
            if per_item:
                offset = builder.add(
                    builder.mul(items, start), self._fixed_size(self.extents[area])
                )
            address = builder.offset(areas[area], offset, flags="inbounds")
            if variable.align > ALIGNMENT:
                past = builder.offset(address, variable.align - 1)
                address = builder.call(
                    "llvm.ptrmask", past.type, past, constant(I64, -variable.align)
                )
            variable.replace_with(builder.cast("addrspacecast", address, variable.type))

    def _add(self, variable: Global, area: Area, size: int, alignment: int) -> None:
        extent = self.extents[area]
        variable.align = alignment
        start = round_up(extent.fixed, ALIGNMENT if size >= 64 else min(alignment, ALIGNMENT))
        self.objects[variable] = area, start, False
        extent.fixed = start + size + _slack(alignment)

    @staticmethod
    def _fixed_size(extent: _Extent) -> int:
        return round_up(extent.fixed, ALIGNMENT)


def _slack(alignment: int) -> int:
    """Return how far `place` may move an object that wants more alignment than the areas have."""
    return max(alignment - ALIGNMENT, 0)
