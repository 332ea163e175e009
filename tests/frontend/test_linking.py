"""Separate compilation: embedded headers, libraries, and what linking refuses."""

import numpy as np
import pyopencl as cl
import pytest

from manylane.compiler.binary import BinaryType
from manylane.compiler.frontend import BuildError, compile_program, link_programs
from support import launch


@pytest.mark.filterwarnings("ignore:Pre-build attribute access")
def test_objects_and_a_library_make_a_working_program(queue):
    context = queue.context
    headers = [
        ("lib/api.h", cl.Program(context, '#include "detail.h"\nint scaled(int);')),
        ("lib/detail.h", cl.Program(context, "inline int ten() { return 10; }")),
    ]
    scale, main = (
        cl.Program(context, f'#include "lib/api.h"\n{text}').compile(headers=headers)
        for text in (
            "static int own() { return 3; } int scaled(int x) { return x * ten() + own(); }",
            """static int own() { return 100; }
               kernel void k(global int *a) { *a = scaled(*a) + ten() + own(); }""",
        )
    )
    library = cl.link_program(context, [scale], ["-create-library"])
    values = np.array([4], np.int32)
    launch(queue, cl.link_program(context, [main, library]).k, 1, values)
    assert values[0] == 153


def test_embedded_headers_come_first_and_touch_no_file(tmp_path, monkeypatch):
    (tmp_path / "inner").mkdir()
    (tmp_path / "name.h").write_text("#define NAME on_disk")
    monkeypatch.chdir(tmp_path / "inner")
    source = '#include "../name.h"\nkernel void NAME() {}'
    compiled = compile_program(source, headers={"../name.h": b"#define NAME embedded"})
    assert list(link_programs([compiled]).kernels) == ["embedded"]
    assert (tmp_path / "name.h").read_text() == "#define NAME on_disk"


def test_only_an_executable_must_be_complete():
    caller = compile_program("void f(); kernel void k() { f(); }")
    assert link_programs([caller], "-create-library").type is BinaryType.LIBRARY
    with pytest.raises(BuildError, match="undefined function 'f'"):
        link_programs([caller])
    with pytest.raises(BuildError, match=r"'k'.*multiply defined"):
        link_programs([caller, caller], "-create-library")


def test_maths_is_only_as_relaxed_as_the_strictest_input():
    fast, strict = compile_program("", "-cl-fast-relaxed-math"), compile_program("")
    assert link_programs([fast, fast]).fast_math
    assert not link_programs([fast, strict]).fast_math


@pytest.mark.parametrize("options", ["", "-g"])
def test_several_objects_choose_among_their_samplers(queue, options):
    chooser = """
        constant sampler_t NAME_border = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
        constant sampler_t NAME_edge = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
        int outside(read_only image2d_t, sampler_t);
        kernel void NAME(global int *a, read_only image2d_t image) {
            size_t i = get_global_id(0);
            a[i] = outside(image, i ? NAME_border : NAME_edge);
        }"""
    reader = """int outside(read_only image2d_t image, sampler_t sampler) {
        return read_imagei(image, sampler, (int2)(-1, 0)).x;
    }"""
    sources = chooser.replace("NAME", "one"), chooser.replace("NAME", "two"), reader
    binary = link_programs([compile_program(source, options) for source in sources]).to_bytes()
    program = cl.Program(queue.context, [queue.device], [binary]).build()
    image = cl.image_from_array(queue.context, np.full((2, 2), 7, np.int32))
    out = np.ones(2, np.int32)
    launch(queue, program.two, 2, out, image)
    assert out.tolist() == [7, 0]
