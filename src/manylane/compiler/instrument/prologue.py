"""The start of a checked kernel, where each work-item describes the objects that it can reach."""

from collections.abc import Container
from math import gcd

from ..binary import VARIABLE_PREFIX, ArgumentKind, KernelInfo
from ..ir import FALSE, Block, Builder, Function, Global, Instruction, Module, Parameter, Value
from ..ir.nodes import as_integer, constant
from ..ir.types import GLOBAL, I8, I32, I64, LOCAL, PRIVATE, PTR, VOID, array
from ..passes.arguments import Slot
from ..passes.pointers import accessed_type, roots_of
from ..target import Target
from .barriers import item_numbers, return_if
from .coordinates import COORDINATE
from .library import POINTER, call_routine
from .objects import FILL, Access, MemoryObject, end_of_values, find_objects
from .sites import Effect, Sites
from .variables import VARIABLE

_RECORD = array(I64, 16)  # Room for an Item or Object of routines/state.h.
_COARSEST_GRANULE = 16
_SPACE_NAMES = {PRIVATE: "private", GLOBAL: "global", LOCAL: "local"}
_RACES_IN_LOCAL, _RACES_IN_GLOBAL, _UNSHARED = range(3)


class Prologue:
    """A record is the address of an object's description."""

    def __init__(
        self, module: Module, kernel: Function, slots: list[Slot], info: KernelInfo, sites: Sites
    ) -> None:
        self.objects = find_objects(module, kernel, slots)
        self._module, self._kernel, self._info, self._sites = module, kernel, info, sites
        self._records: dict[Value, Value] = {}
        self._table = Parameter(PTR, "checks")
        kernel.parameters.append(self._table)
        slots.append(Slot(-1, end_of_values(info), ArgumentKind.VALUE, _RECORD))

        body, entry = kernel.entry, Block("prologue")
        for alloca in kernel.find("alloca"):
            alloca.detach()
            entry.insert(alloca)
        kernel.blocks.insert(0, entry)
        self._builder = Builder.before(kernel, Builder(kernel, entry).jump(body))
        self._item = self._builder.alloca(_RECORD)

    def call(self, builder: Builder, routine: str, *arguments: Value | int) -> Instruction:
        """Call one of the routines that take the work-item first."""
        return call_routine(self._module, builder, routine, self._item, *arguments)

    def record_of(self, root: Value) -> Value:
        """Return the record of an object; for a null pointer, that of an empty one."""
        if root not in self._records:
            self._records[root] = self.call(self._builder, "find", 0)
        return self._records[root]

    def emit(
        self, accesses: list[Access], partial: Container[Value], names: list[str], target: Target
    ) -> None:
        """Describe the objects that these accesses may reach. `partial` ones skip some elements."""
        uses: dict[Value, list[Access]] = {
            marker.operands[0]: [] for marker in self._kernel.calls(COORDINATE)
        }
        for access in accesses:
            roots = roots_of(access.address)
            for root in roots if roots <= self.objects.keys() else self.objects:
                uses.setdefault(root, []).append(access)
        used = [each for each in self.objects.values() if each.base in uses]
        shared = [each for each in used if each.space != PRIVATE]
        for base, own in uses.items():
            # So no address is aligned by luck, where its offset is not.
            if base in self.objects and isinstance(base, Global | Instruction):
                base.align = max([base.align, *(each.align for each in own)])

        has_run = Global("check.has_run", I32, constant(I32, 0), GLOBAL, is_constant=False)
        self._module.globals[has_run.name] = has_run
        sizes = [
            as_integer(each.size) or 0 for each in accesses if each.instruction.opcode != "call"
        ]
        text = self._sites.text(
            {"kernel": self._info.name, "has_lines": bool(self._kernel.location)}
        )
        constants = (len(shared), max(sizes, default=0), target.lanes, text, has_run)
        entered = self.call(
            self._builder, "enter", self._table, *item_numbers(self._builder), *constants
        )
        for number, each in enumerate(shared):
            self._describe_shared(number, each, uses[each.base], partial)
        self._describe_private([each for each in used if each.space == PRIVATE], names)
        return_if(self._kernel, entered, "eq")
        assert self._builder.anchor is not None
        self._builder = Builder.before(self._kernel, self._builder.anchor)

    def _describe_shared(
        self, number: int, shared: MemoryObject, uses: list[Access], partial: Container[Value]
    ) -> None:
        entry = -1 if shared.argument is None else shared.argument
        if shared.base.name.startswith(VARIABLE_PREFIX):
            entry = len(self._info.arguments)
        space = _RACES_IN_LOCAL if shared.space == LOCAL else _RACES_IN_GLOBAL
        space = _UNSHARED if entry < 0 and shared.space != LOCAL else space
        widths = (gcd(as_integer(each.size) or 1, each.align) for each in uses)
        elements = (
            accessed_type(each.instruction).scalar.size
            for each in uses
            if each.instruction in partial
        )
        granule_bits = gcd(_COARSEST_GRANULE, *widths, *elements).bit_length() - 1
        effect = Effect.WRITES if any(each.writes for each in uses) else Effect.NONE
        layout = (shared.base, shared.size or 0, space, granule_bits, effect)
        text = self._text(shared, self._name_of_global(shared.base))
        self._records[shared.base] = self.call(
            self._builder, "object", number, text, entry, *layout
        )

    def _describe_private(self, variables: list[MemoryObject], names: list[str]) -> None:
        """Those that the program declared get marks, which start blank whenever their life does."""
        markers: dict[Value, list[Instruction]] = {}
        for marker in self._kernel.calls(VARIABLE):
            markers.setdefault(marker.operands[0], []).append(marker)
        for variable in variables:
            own, size = markers.get(variable.base, []), variable.size or 0
            is_tracked = own and variable.argument is None
            marks = self._builder.alloca(array(I8, size), 4) if is_tracked else None
            for marker in own:
                if marks and as_integer(marker.operands[2]):
                    blank = marks, constant(I8, 0), constant(I64, size), FALSE
                    Builder.before(self._kernel, marker).call(FILL, VOID, *blank)
            declared = (names[as_integer(marker.operands[1]) or 0] for marker in own)
            text = self._text(variable, next(filter(None, declared), ""))
            record = self._builder.cast("addrspacecast", self._builder.alloca(_RECORD), POINTER)
            self._records[variable.base] = record
            self.call(self._builder, "variable", record, text, variable.base, size, marks or 0)
        for marker in self._kernel.calls(VARIABLE):
            marker.erase()

    def _name_of_global(self, variable: Value) -> str:
        debug = self._sites.debug
        node = variable.metadata.removeprefix(", !dbg ") if isinstance(variable, Global) else ""
        return debug.text(debug.fields(node).get("var", ""), "name")

    def _text(self, described: MemoryObject, name: str) -> Value:
        space = _SPACE_NAMES.get(described.space, "constant")
        if described.argument is not None:
            argument = self._info.arguments[described.argument]
            name, space = argument.name, "image" if argument.kind is ArgumentKind.IMAGE else space
        return self._sites.text({"variable": name, "space": space, "argument": described.argument})
