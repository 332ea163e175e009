"""Runs the clang inside ziglang, from OpenCL C to unoptimised spir64 bitcode."""

import codecs
import os
import re
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from manylane.compiler.frontend.errors import BuildError
from manylane.compiler.frontend.features import feature_arguments, without_needless_pragmas
from manylane.compiler.frontend.literals import may_hide_swizzles, with_guarded_swizzles
from manylane.compiler.frontend.options import Options
from manylane.compiler.zig import memory_file, zig_executable

MAX_SOURCE_BYTES = 64 << 20

_ESCAPE = re.compile(rb'\\([\\"])')
_BASE_HEADER = os.path.normpath(Path(__file__).with_name("base.h"))
_BASE = "-include", _BASE_HEADER

_ARGUMENTS = (
    *("-triple", "spir64", "-D__OPENCL_VERSION__=300", "-nostdsysteminc", "-nobuiltininc"),
    *("-fdeclare-opencl-builtins", "-cl-kernel-arg-info", "-ferror-limit", "20"),
    # The attributes and lifetime markers of an optimised build, but none of its passes.
    *("-O2", "-disable-llvm-passes"),
    "-fno-strict-float-cast-overflow",  # (int)1e20f clamps, where it would be poison
    "-relaxed-aliasing",  # kernels pun types through pointers
    "-fgnu-keywords",  # asm
    # Other drivers let these pass, so real kernels have them.
    "-Wno-error=incompatible-pointer-types",
    "-Wno-error=int-conversion",
    "-Wno-error=implicit-int",
    "-Wno-unknown-warning-option",
)
_LANGUAGE_ARGUMENTS = {
    "cl": ("-fgnu89-inline",),  # a plain `inline` function keeps its body
    "clcpp": ("-fno-threadsafe-statics", "-fc++-static-destructors=none"),  # no C++ runtime
}

# spir64 knows none of PTX's register classes but "r". The GPU's back end tells them by type.
_PTX_CONSTRAINT = re.compile(rb'("[=+&]*)[fdlh]("\s*\()')
_CONSTRAINT_ERROR = re.compile(rb"invalid (in|out)put constraint")

_Run = tuple[subprocess.CompletedProcess[bytes], list[bytes]]


class Compilation(NamedTuple):
    """What clang made of a source, and the files that it included on the way."""

    bitcode: bytes
    log: str
    included: list[str]


def run_clang(
    source: bytes, options: Options, name: str, headers: Mapping[str, bytes]
) -> Compilation:
    """Compile one source, which the log calls `name`, or raise BuildError."""
    if len(source) > MAX_SOURCE_BYTES:
        raise BuildError(f"error: the source is over the limit of {MAX_SOURCE_BYTES >> 20} MiB")
    with _embedded(headers) as overlay:
        arguments = [*_arguments_for(options), *overlay]
        result, paths = _compile(arguments, options, clean_source(source), name)
        if result.returncode and _CONSTRAINT_ERROR.search(result.stderr):
            text = _with_plain_constraints(arguments, clean_source(source), name)
            result, _ = _compile(arguments, options, text, name)
    log = result.stderr.decode(errors="replace")
    if result.returncode < 0:
        if "bad_alloc" in log or "out of memory" in log:
            raise MemoryError
        log += f"error: clang was ended by signal {-result.returncode}\n"
    if result.returncode:
        raise BuildError(log)
    ours = {_BASE_HEADER, *map(_full_path, headers)}
    included = dict.fromkeys(map(os.fsdecode, paths))
    return Compilation(result.stdout, log, [p for p in included if _full_path(p) not in ours])


def clean_source(source: bytes) -> bytes:
    """Remove what editors and hosts add to a text. A host may have joined several such texts."""
    if source.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        source = source.decode("utf-16", errors="ignore").encode()
    source = source.replace(b"\0", b"").removesuffix(b"\x1a")
    source = source.removeprefix(codecs.BOM_UTF8).replace(b"\n" + codecs.BOM_UTF8, b"\n")
    return without_needless_pragmas(source) + b"\n"


def _arguments_for(options: Options) -> list[str]:
    language = options.language
    return [
        *("-x", language.kind, f"-cl-std={language.standard}"),
        *_ARGUMENTS,
        *_LANGUAGE_ARGUMENTS[language.kind],
        *feature_arguments(language.version),
        *options.clang_arguments,
        *(word for folder in (".", *options.include_folders) for word in ("-I", folder)),
    ]


def _compile(arguments: list[str], options: Options, text: bytes, name: str) -> _Run:
    """Make bitcode. If its literals must be rewritten, the log is still that of the user's text."""
    guarded = None
    if may_hide_swizzles(text, options.clang_arguments):
        preprocessed, _ = _clang([*_BASE, *arguments, "-E", "-dD"], text, name)
        guarded = with_guarded_swizzles(preprocessed.stdout)
    if guarded is None:
        return _clang([*_BASE, *arguments, "-emit-llvm-bc"], text, name)
    checked, paths = _clang([*_BASE, *arguments, "-fsyntax-only"], text, name)
    if checked.returncode:
        return checked, paths
    result, _ = _clang([*arguments, "-w", "-emit-llvm-bc"], guarded, name)
    result.stderr = checked.stderr + result.stderr
    return result, paths


def _with_plain_constraints(arguments: list[str], source: bytes, name: str) -> bytes:
    """Give the source with its includes in place, and "r" for each of PTX's register classes."""
    whole = _clang([*_BASE, *arguments, "-E", "-frewrite-includes"], source, name)[0].stdout
    quoted_name = b'"%s"' % b"".join(b"\\%03o" % byte for byte in os.fsencode(name))
    named = re.sub(rb'"/proc/self/fd/\d+"', lambda _: quoted_name, whole)
    return _PTX_CONSTRAINT.sub(rb"\1r\2", named)


def _clang(arguments: list[str], text: bytes, name: str) -> _Run:
    """Run clang on files in memory, so that no folder need be writable. Also list its includes."""
    name = name.replace(";", "_")  # the separator of -remap-file
    name = f"./{name}" if name.startswith(("-", "@")) else name
    with memory_file() as source, memory_file() as includes:
        source.write(text)
        source.flush()
        command = [
            *(zig_executable(), "clang", "-cc1", *arguments),
            *("-remap-file", f"{name};/proc/self/fd/{source.fileno()}"),
            *("-header-include-file", f"/proc/self/fd/{includes.fileno()}"),
            "-sys-header-deps",  # also what lies behind `#pragma GCC system_header`
            *("-o", "-", name),
        ]
        try:
            descriptors = source.fileno(), includes.fileno()
            result = subprocess.run(command, input=b"", capture_output=True, pass_fds=descriptors)
        except OSError as error:
            raise BuildError(f"error: cannot run clang: {error}") from None
        return result, _ESCAPE.sub(lambda escape: escape[1], includes.read()).splitlines()


def _full_path(name: str) -> str:
    return os.path.normpath(Path(name).absolute())


@contextmanager
def _embedded(headers: Mapping[str, bytes]) -> Iterator[list[str]]:
    """Give the arguments that make embedded headers appear in the working directory.

    They appear in clang's view alone, so no name can reach or overwrite a real file.
    """
    if not headers:
        yield []
        return
    import json  # few builds need these, and every cold start would pay for them
    import tempfile

    with tempfile.TemporaryDirectory(prefix="manylane-") as folder:
        roots = []
        for number, (name, text) in enumerate(headers.items()):
            stored = Path(folder, str(number))
            stored.write_bytes(clean_source(text))
            roots.append(
                {"type": "file", "name": _full_path(name), "external-contents": str(stored)}
            )
        overlay = Path(folder, "overlay.json")
        layout = {"version": 0, "use-external-names": False, "roots": roots}
        overlay.write_bytes(os.fsencode(json.dumps(layout, ensure_ascii=False)))
        yield ["-ivfsoverlay", str(overlay)]
