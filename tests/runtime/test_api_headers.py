"""Our declarations agree with Khronos's, and the libraries export and need little."""

import re
import subprocess
from pathlib import Path

import pytest
from raw_api import CL, INCLUDE, ROOT, query

import manylane
from manylane.compiler.frontend.features import EXTENSIONS, FEATURES

LIBRARIES = Path(manylane.__file__).parent / "lib"
OURS = "".join((INCLUDE / "CL" / name).read_text() for name in ("cl.h", "cl_ext.h", "cl_gl.h"))
FUNCTIONS = re.findall(r"^CL_API_ENTRY [\w *]+?(cl[A-Z]\w+)\(", OURS, re.M)
KHRONOS = Path("/usr/include/CL/cl_icd.h")
needs_khronos = pytest.mark.skipif(not KHRONOS.exists(), reason="no opencl-c-headers")


def output(*command, source=None):
    done = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def compile_with_khronos(source):
    head = "#define CL_TARGET_OPENCL_VERSION 300\n#include <CL/cl_icd.h>\n"
    output("cc", "-fsyntax-only", "-xc", "-", source=head + source)


@needs_khronos
def test_constants_have_khronos_values():
    assert len(vars(CL)) > 450
    compile_with_khronos(
        "".join(
            f'#ifdef CL_{name}\n_Static_assert(CL_{name} == {value}, "{name}");\n#endif\n'
            for name, value in vars(CL).items()
        )
    )


@needs_khronos
def test_types_and_functions_can_be_declared_again_after_khronos():
    """C allows that only if the two declarations are the same."""
    plain = re.findall(r"^(?:typedef|CL_API_ENTRY) [^{;]+;", OURS, re.M)
    assert len(plain) > len(FUNCTIONS) > 110
    compile_with_khronos("\n".join(plain))


@needs_khronos
def test_layouts_are_khronos(tmp_path):
    fields = {
        "cl_image_desc": ["image_array_size", "image_slice_pitch", "num_samples", "buffer"],
        "cl_image_format": ["image_channel_data_type"],
        "cl_buffer_region": ["size"],
        "cl_name_version": ["name"],
        **{f"cl_{scalar}3": ["z", "hi"] for scalar in ("char", "half", "float", "double")},
        **{f"cl_{scalar}16": ["sB", "sb", "hi"] for scalar in ("uchar", "short", "int", "ulong")},
    }
    prints = "".join(
        f'printf("%zu %zu %zu\\n", sizeof({name}), _Alignof({name}), offsetof({name}, {field}));'
        for name in fields
        for field in fields[name]
    )
    source = f"#include <CL/opencl.h>\n#include <stdio.h>\nint main(void) {{ {prints} }}"
    results = []
    for flags in ([], [f"-I{INCLUDE}"]):
        output("cc", *flags, "-xc", "-", "-o", tmp_path / "layouts", source=source)
        results.append(output(tmp_path / "layouts"))
    assert results[0] == results[1]


@needs_khronos
def test_dispatch_table_is_in_the_loaders_order():
    theirs = re.findall(r"(cl[A-Z]\w+);", KHRONOS.read_text().partition("_cl_icd_dispatch")[2])
    table = (ROOT / "runtime/api/dispatch.c").read_text().partition("dispatch_table[]")[2]
    ours = re.findall(r"ENTRY\((\w+)\)|REFUSAL", table)
    assert [name if name in FUNCTIONS else None for name in ours] == [
        name if name in FUNCTIONS else None for name in theirs
    ]


def test_headers_are_valid_cpp():
    source = "#include <CL/opencl.h>\ncl_float4 v = {{1, 2, 3, 4}};"
    flags = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", f"-I{INCLUDE}", "-fsyntax-only"]
    assert output("c++", *flags, "-xc++", "-", source=source) == ""


def exports(library):
    return set(output("nm", "-Dj", "--defined-only", LIBRARIES / library).split())


def test_exports():
    by_name = {"clGetExtensionFunctionAddress", "clGetPlatformInfo", "clIcdGetPlatformIDsKHR"}
    assert exports("libmanylane.so") == by_name
    assert exports("libmanylane-opencl.so") >= set(FUNCTIONS)


def test_runtime_needs_only_the_c_library():
    needed = re.findall(r"NEEDED +(\S+)", output("objdump", "-p", LIBRARIES / "libmanylane.so"))
    assert all(re.match(r"lib(c|dl|pthread)\.so|ld-linux", name) for name in needed), needed


def test_devices_report_what_the_compiler_defines(device):
    assert set(EXTENSIONS) <= set(device.extensions.split())
    entry = [("version", "u4"), ("name", "S64")]
    reported = query("clGetDeviceInfo", device, CL.DEVICE_OPENCL_C_FEATURES, dtype=entry)
    assert {name.decode() for _, name in reported} == set(FEATURES)
