"""The table of the places that a checked kernel can report, and the texts of its findings."""

import json
import re
from collections.abc import Mapping
from enum import IntFlag
from functools import cache

from ..errors import CompileError
from ..ir import Builder, Global, Instruction, Module, Value, constant, types
from ..ir.debug import DebugInfo
from ..ir.types import I8, I32, I64, VOID

_TEXT = types.pointer(types.CONSTANT)
_SITE = types.struct(_TEXT, I64, *[I32] * 7)
_RENUMBERING = re.compile(r"^\s*#\s*(line\b|\d)", re.MULTILINE)
_MOST_SITES = 1 << 19
_LONGEST_QUOTE = 200


class Effect(IntFlag):
    """The flags of a site, as routines/state.h has them."""

    NONE = 0
    ATOMIC = 1
    WRITES = 2
    ACQUIRES = 4


class Sites:
    """Collects sites; `finish` gives their table its contents."""

    def __init__(self, module: Module, kernel: str) -> None:
        self.debug = DebugInfo(module)
        self._module, self._kernel = module, kernel
        self._rows: list[Value] = []
        self._table = Global("check.sites", VOID, None, types.GLOBAL, False, _SITE.alignment)
        self._texts: dict[str, Global] = {}
        self._describe = cache(self._describe_location)
        files = self.debug.find("DIFile")
        texts = ((self.debug.text(f, "filename"), self.debug.text(f, "source")) for f in files)
        self._sources = {
            name: text.split("\n") for name, text in texts if text and not _RENUMBERING.search(text)
        }

    def add(
        self,
        builder: Builder,
        instruction: Instruction,
        access: str,
        effect: Effect = Effect.NONE,
        size: int = 0,
        align: int = 1,
        lanes: tuple[int, int] = (0, 0),
    ) -> Value:
        """Return a new site's address. `lanes` is a mask of elements, and their size."""
        if len(self._rows) == _MOST_SITES:
            raise CompileError(f"kernel `{self._kernel}` has over {_MOST_SITES} accesses to check")
        described = {"kernel": self._kernel, "access": access, "align": align}
        text = self.text(described | self._describe(instruction.location))
        numbers = (len(self._rows), 0, effect, size, align, *lanes)
        fields = (text, constant(I64, 0), *(constant(I32, int(each)) for each in numbers))
        self._rows.append(constant(_SITE, fields))
        return builder.offset(self._table, len(self._rows) - 1, _SITE)

    def text(self, members: Mapping[str, object]) -> Global:
        """Return a string that holds members of a JSON object."""
        spelt = json.dumps(members, separators=(",", ":"))[1:-1]
        if spelt not in self._texts:
            array, name = types.array(I8, len(spelt) + 1), f"check.text.{len(self._texts)}"
            content = constant(array, spelt.encode() + b"\0")
            self._texts[spelt] = Global(name, array, content, types.CONSTANT)
        return self._texts[spelt]

    def finish(self) -> None:
        self._table.content = types.array(_SITE, len(self._rows))
        self._table.initialiser = constant(self._table.content, tuple(self._rows) or 0)
        self._table.linkage = "internal"
        self._module.globals.update((v.name, v) for v in (*self._texts.values(), self._table))

    def _describe_location(self, location: str) -> dict[str, object]:
        positions = dict.fromkeys(map(self.debug.position, self.debug.callers(location)))
        found = [position for position in positions if position]
        if not found:
            return {}
        (file, line, column), *callers = found
        quote = "".join(self._sources.get(file, [])[line - 1 : line]).strip()[:_LONGEST_QUOTE]
        calls = [position[:2] for position in callers]
        return {"file": file, "line": line, "column": column, "source": quote, "callers": calls}
