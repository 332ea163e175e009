"""What `manylane debug` loads into gdb. This runs in gdb's own Python, without the package.

compiler/cpu/symbols.py and stepping.py put into each kernel what this looks for.
"""

import atexit
import os
import re
import shutil
import struct
import tempfile
from contextlib import suppress
from pathlib import Path

import gdb

_FOLDER = Path(tempfile.mkdtemp(prefix="manylane-sources-"))
_IDS = ("global_id", "local_id", "group_id")
_ANY = (-1, -1, -1)
_SERVER = b"manylane/compiler/server/start.py"

_sources: dict[Path, bytes] = {}
_adopted: set[tuple[int, Path]] = set()


def _ids() -> dict[str, list[int]]:
    """Return the ids of the work-item that the selected thread runs, if it runs one."""
    frame = gdb.newest_frame() if gdb.selected_thread() else None
    while frame and not (frame.name() or "").endswith(".groups"):
        frame = frame.older()
    if frame:
        with suppress(ValueError):  # A kernel that uses sub-groups has no such variables.
            return {name: [int(frame.read_var(name)[axis]) for axis in range(3)] for name in _IDS}
    return {}


def _describe(ids: dict[str, list[int]]) -> str:
    whole, local, group = (",".join(map(str, ids[name])) for name in _IDS)
    return f"work-item {whole} (local id {local} in group {group})"


class WorkItem(gdb.Command):
    """Choose the work-item that stops at breakpoints and is stepped through.
    Usage: work-item [X[,Y[,Z]] | here | all]
    The numbers are global ids; a missing one, or *, matches any. Alone, show the current item.
    """

    def __init__(self) -> None:
        super().__init__("work-item", gdb.COMMAND_BREAKPOINTS)
        self.chosen: tuple[int, ...] = _ANY

    def invoke(self, argument: str, from_tty: bool) -> None:
        if argument == "here" and (ids := _ids()):
            argument = ",".join(map(str, ids["global_id"]))
        words = argument.replace("all", "*").replace(",", " ").split()
        if len(words) > 3 or not all(re.fullmatch(r"\*|[0-9]{1,18}", word) for word in words):
            raise gdb.GdbError(f"'{argument}' is not X, X,Y or X,Y,Z in global ids, here or all")
        if not words:
            ids = _ids()
            print(f"In {_describe(ids)}" if ids else "Not in a work-item.")
            return
        self.chosen = (*(-1 if word == "*" else int(word) for word in words), *_ANY)[:3]
        for inferior in gdb.inferiors():
            for library in inferior.progspace.objfiles() if inferior.pid else ():
                self.tell(inferior, library)

    def tell(self, inferior: gdb.Inferior, library: gdb.Objfile) -> None:
        if symbol := _symbol(library, "manylane_chosen"):
            inferior.write_memory(int(symbol.value().address), struct.pack("3q", *self.chosen))


class Id(gdb.Function):
    """An id of the current work-item in a dimension, as in: print $global_id(0)."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.name = name

    def invoke(self, dimension: gdb.Value | int = 0) -> int:
        ids = _ids()
        if not ids or int(dimension) not in range(3):
            raise gdb.GdbError(f"${self.name} needs a work-item, and a dimension of 0 to 2")
        return ids[self.name][int(dimension)]


class FollowChildren(gdb.Command):
    """Debug the processes that the program starts too, such as MPI ranks."""

    def __init__(self) -> None:
        super().__init__("follow-children", gdb.COMMAND_RUNNING)

    def invoke(self, argument: str, from_tty: bool) -> None:
        for setting in "detach-on-fork off", "schedule-multiple on", "print symbol-loading off":
            gdb.execute(f"set {setting}")
        for command in "run", "continue":
            gdb.execute(f"define hookpost-{command}\npython _outlast_children()\nend")
        gdb.execute("catch exec", to_string=True)
        catch = gdb.breakpoints()[-1]
        catch.condition, catch.silent = "$_is_compiler()", True


class IsCompiler(gdb.Function):
    """Whether the current process is Manylane's compile server."""

    def __init__(self) -> None:
        super().__init__("_is_compiler")

    def invoke(self) -> bool:
        process = gdb.selected_inferior().pid
        return bool(process) and _SERVER in Path(f"/proc/{process}/cmdline").read_bytes()


def _outlast_children() -> None:
    """Let go of compile servers, and go on after exits, at which gdb stops every process."""
    while True:
        if _is_compiler.invoke():
            gdb.execute("detach", to_string=True)
        left = [each for each in gdb.inferiors() if each.pid]
        if gdb.selected_inferior().pid or not left:
            return
        gdb.execute(f"with suppress-cli-notifications on -- inferior {left[0].num}")
        gdb.execute("continue")


def _symbol(library: gdb.Objfile, name: str) -> gdb.Symbol | None:
    return library.lookup_global_symbol(name) if library.filename.endswith(".entry") else None


def _on_load(event: gdb.NewObjFileEvent) -> None:
    _work_item.tell(gdb.selected_inferior(), event.new_objfile)
    if symbol := _symbol(event.new_objfile, "manylane_sources"):
        table = gdb.selected_inferior().read_memory(symbol.value().address, symbol.type.sizeof)
        words = bytes(table).split(b"\0")
        for index in range(0, len(words) - 1, 2):
            path, text = os.fsdecode(words[index]), words[index + 1]
            copy = _FOLDER / Path(path).parent.name / Path(path).name
            copy.parent.mkdir(exist_ok=True)
            copy.write_bytes(text)
            os.utime(copy, (0, 0))  # Or gdb warns that it is newer than the code.
            _sources[copy] = text
        for point in gdb.breakpoints():
            _adopt(point)


def _adopt(point: gdb.Breakpoint) -> None:
    """Repeat a breakpoint in a file that the host has read and passed on as a string."""
    if not (_sources and point.visible and point.pending):
        return
    listing = gdb.execute(f"info breakpoints {point.number}", to_string=True) or ""
    match = re.search(r"<PENDING> +(?:-source )?(.+?)(?::| -line )(\d+)(.*)", listing)
    if not match or not Path(match[1]).is_file():
        return
    original = Path(match[1]).read_bytes()
    wanted = original.strip()
    for copy, text in _sources.items():
        if wanted in text and copy.name != match[1] and (point.number, copy) not in _adopted:
            _adopted.add((point.number, copy))
            before = [each.partition(wanted)[0].count(b"\n") for each in (text, original)]
            place = f"'{copy}':{int(match[2]) + before[0] - before[1]}{match[3]}"
            gdb.execute(f"{'t' * point.temporary}break {place}", to_string=True)
            twin = gdb.breakpoints()[-1]
            twin.enabled, twin.condition = point.enabled, twin.condition or point.condition
            if point.commands:
                twin.commands = point.commands


def _on_stop(event: gdb.StopEvent) -> None:
    global _shown
    ids = _ids()
    if ids and (ids != _shown or isinstance(event, gdb.BreakpointEvent)):
        print(f"[In {_describe(ids)}]")
    _shown = ids


_shown: dict[str, list[int]] = {}
_work_item, _is_compiler = WorkItem(), IsCompiler()
FollowChildren()
for _name in _IDS:
    Id(_name)
atexit.register(shutil.rmtree, _FOLDER, ignore_errors=True)
gdb.execute("set substitute-path /manylane " + re.sub(r"""[\s'"\\]""", r"\\\g<0>", str(_FOLDER)))
gdb.events.new_objfile.connect(_on_load)
gdb.events.breakpoint_created.connect(_adopt)
gdb.events.stop.connect(_on_stop)
