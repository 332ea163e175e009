"""Shapes the debug information for NVIDIA's assembler and tools."""

import os

from ..binary import digest_of
from ..frontend.program import SOURCE_NAME
from ..ir import Function, Module
from ..ir.debug import DebugInfo, quoted
from ..passes.cleanup import remove_hints
from ..server.cache import store
from ..server.folder import cache_folder, distrust


def keep_only_line_tables(module: Module, function: Function) -> None:
    """NVIDIA's assembler takes full debug information only for code that it does not optimise."""
    remove_hints(function, keep_variables=False)
    for variable in module.globals.values():
        variable.metadata = ""
    information = DebugInfo(module)
    for unit in information.find("DICompileUnit"):
        information.update(unit, emissionKind="DebugDirectivesOnly")
    for file in information.find("DIFile"):
        # It also ends a file's name at the first quotation mark, escaped or not.
        path = {part: information.text(file, part) for part in ("filename", "directory")}
        names = {part: quoted(text.replace('"', "'")) for part, text in path.items()}
        information.update(file, source=None, **names)


def save_nameless_sources(module: Module) -> None:
    """Put each source that came as a string in the cache, as Nsight Compute shows only files."""
    information, folder = DebugInfo(module), cache_folder()
    for file in information.find("DIFile"):
        text = os.fsencode(information.text(file, "source"))
        if text and information.text(file, "filename") == SOURCE_NAME and not distrust(folder):
            name = f"{digest_of(text).hex()[:32]}.cl"
            if store(str(folder / name), text):
                information.update(file, filename=quoted(name), directory=quoted(str(folder)))
