"""Literals of a constant vector and a temporary's swizzle, which clang alone cannot compile."""

import numpy as np
import pyopencl as cl
import pytest

from manylane.compiler.frontend import BuildError, build_program
from manylane.compiler.frontend.literals import with_guarded_swizzles

PRELUDE = """
typedef struct { float4 v; } Box;
Box box(global float *p) { Box made = {vload4(0, p)}; return made; }
float twice(float v) { return 2 * v; }
#define twice(v) twice(v + 1)
#define LAST(v) v.w
#define FOUR vload4(0, p)
"""
LITERALS = {
    "(float4)((float2)(9), vload4(0, p).s30)": [9, 9, 3, 0],
    "(float4)((float2)(9), ((float4)(-1.0f)).s30)": [9, 9, -1, -1],
    "(float4)((float3)(9), vload4(0, p).w)": [9, 9, 9, 3],
    "(float4)((float2)(8, 9), vload4(0, p) /* a gap */ . z, 7)": [8, 9, 2, 7],
    "(float4)((float2)(9), (vload4(0, p) + 1).hi)": [9, 9, 3, 4],
    "((float8)((float4)(9), vload8(0, p).odd)).even": [9, 9, 1, 5],
    "(float4)((float2)(9), box(p).v.yx)": [9, 9, 1, 0],
    "(float4)((float3)(9), LAST(FOUR))": [9, 9, 9, 3],
    "(float4)((float2)(9), ((float4)((float2)(8), FOUR.zw)).xw)": [9, 9, 8, 3],
    "(float4)((float2)(9), FOUR.y, twice(1))": [9, 9, 1, 4],
}


@pytest.mark.parametrize("options", ["", "-g -cl-std=CL3.0", "-cl-std=CLC++"])
def test_values(context, queue, options):
    stores = "\n".join(f"out[{n}] = {literal};" for n, literal in enumerate(LITERALS))
    source = f"{PRELUDE} kernel void k(global float *p, global float4 *out) {{ {stores} }}"
    numbers = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.arange(8, dtype="f4"))
    found = np.empty((len(LITERALS), 4), np.float32)
    out = cl.Buffer(context, 0, found.nbytes)
    cl.Program(context, source).build(options).k(queue, (1,), None, numbers, out)
    cl.enqueue_copy(queue, found, out)
    assert found.tolist() == list(LITERALS.values())


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("(float4)((float3)(0), f().w)", ""),
        ("(float4){(float3)(0), f().w}", ""),
        ("(float4)((float3)(0), TAIL)", "-DTAIL=f().w"),
        ('\n#include "tail.h"\n', "-I {folder}"),
        ("(float4)((float3)(0), static_cast<float4>(1.0f).w)", "-cl-std=CLC++"),
    ],
)
def test_wherever_the_swizzle_comes_from(text, options, tmp_path):
    (tmp_path / "tail.h").write_text("(float4)((float3)(0), f().w)")
    source = f"float4 f() {{ return 1; }} kernel void k(global float4 *out) {{ *out = {text}; }}"
    program = build_program(source, options.format(folder=tmp_path))
    assert list(program.kernels) == ["k"]
    assert len(program.included) == text.count("include")


def test_other_lists_keep_their_meaning():
    program = build_program("""
        struct Pair { float a, x; };
        float4 f() { return 1; }
        kernel void k(global float *out) {
            struct Pair pair = {.a = f().x, .x = f().y};
            float a = f().x, b = f().y, c = ((float4)((float3)(0), f().w)).w;
            *out = pair.x + a + b + c + sizeof(", f().x)");
        }""")
    assert program.log == ""


def test_log_shows_the_users_text():
    source = f"{PRELUDE}kernel void k(global float *p) {{\n(float4)((float3)(9), LAST(FOUR)); %s}}"
    log = build_program(source % "").log
    assert log.count("<source>:9:") == 1 and "LAST(FOUR)" in log
    with pytest.raises(BuildError, match=r"<source>:9:36: error: .* 'nothing'"):
        build_program(source % "nothing;")


@pytest.mark.parametrize(
    ("definition", "options"),
    [("#define N 2", ""), ("", "-DN=2"), ("int same(int N) { return N; }\n#define N 2", "")],
)
def test_pragmas_still_see_macros(context, queue, definition, options):
    source = f"""{definition}
        #pragma pack(N)
        typedef struct {{ char tag; int number; }} Packed;
        float4 f() {{ return sizeof(Packed); }}
        kernel void k(global float4 *out) {{
            #pragma unroll N
            for (int i = 0; i < 2; i++) out[i] = (float4)((float3)(i), f().w);
        }}"""
    found = np.empty((2, 4), np.float32)
    out = cl.Buffer(context, 0, found.nbytes)
    cl.Program(context, source).build(options).k(queue, (1,), None, out)
    cl.enqueue_copy(queue, found, out)
    assert found.tolist() == [[0, 0, 0, 6], [1, 1, 1, 6]]


def test_comparison_after_a_templates_arguments():
    source = """template <int A, int B> float4 f() { return A + B; }
        kernel void k(global int *out) {
            int pair[] = {0, f<1, 2>().x < ((float4)(4)).y};
            *out = pair[1];
        }"""
    assert build_program(source, "-cl-std=CLC++").log == ""


@pytest.mark.parametrize("name", ["$four", "é"])
def test_names_beyond_letters_and_digits(name):
    guarded = with_guarded_swizzles(f"(float4)((float3)(0),{name}().w)".encode())
    assert guarded == f"(float4)((float3)(0),({name}().w))".encode()
