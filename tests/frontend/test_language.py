"""What the front end accepts and refuses, and what its logs say."""

import codecs

import pytest

from manylane.compiler.frontend import BuildError, build_program

CLEAN = """// a comment
#define SIZE \\
    7
kernel void k(global int *a) { local int t[SIZE]; *t = *a; }
"""


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace("a comment", "Müller, 20 °C").encode("latin-1"),
        CLEAN.rstrip().encode(),
        CLEAN.encode() + b"\0",
        CLEAN.encode() + b"\x1a",
        CLEAN.encode("utf-16"),
        b"// first\n\0" + codecs.BOM_UTF8 + CLEAN.encode() + b"\0",
    ],
    ids=["bom", "crlf", "cr", "latin-1", "unended", "nul", "ctrl-z", "utf-16", "joined"],
)
def test_sources_as_people_save_them(saved):
    program = build_program(saved)
    assert (program.kernels["k"].local_bytes, program.log) == (28, "")


def test_log_has_the_users_line_and_a_caret():
    with pytest.raises(BuildError) as failure:
        build_program("kernel void k() {\n  int x = nothing;\n}", name='odd "name".cl')
    assert failure.value.log.splitlines()[:3] == [
        "odd \"name\".cl:2:11: error: use of undeclared identifier 'nothing'",
        "    2 |   int x = nothing;",
        "      |           ^~~~~~~",
    ]


@pytest.mark.parametrize(
    ("options", "test"),
    [
        ("", "__OPENCL_C_VERSION__ == 120 && !defined __opencl_c_generic_address_space"),
        ("-cl-std=CL1.1", "__OPENCL_C_VERSION__ == 110"),
        ("-cl-std=CL2.0", "__OPENCL_C_VERSION__ == 200 && !defined __opencl_c_pipes"),
        ("-cl-std=CL3.0", "__opencl_c_generic_address_space && !defined __opencl_c_device_enqueue"),
        ("-cl-std=CLC++", "__OPENCL_CPP_VERSION__ == 100"),
        ("-x clc++", "__OPENCL_CPP_VERSION__ == 202100"),
    ],
)
def test_every_language_has_the_base_header(options, test):
    source = f"""
        #if !({test}) || __OPENCL_VERSION__ != 300
        #error the wrong language
        #endif
        #if INT_MIN + INT_MAX != -1 || UCHAR_MAX != 255 || LONG_MAX >> 62 != 1 || FLT_MAX_EXP != 128
        #error the wrong limits
        #endif
        #pragma OPENCL EXTENSION cl_amd_fp64 : enable
        #pragma OPENCL EXTENSION cl_khr_fp16 : enable
        #pragma OPENCL EXTENSION cl_khr_subgroups : enable
        constant float special[] = {{NAN, INFINITY, M_PI_F, FLT_MAX}};
        inline double twice(double x) {{ return 2 * x; }}
        kernel void k(global double *out, global half4 *halves, global uint *bits) {{
            *out = twice(M_E) + sub_group_reduce_add(special[*bits]);
            *halves += HALF_EPSILON;
            *bits = as_uint((uchar4)(1, 2, 3, 4));
            barrier(CLK_GLOBAL_MEM_FENCE);
            printf("%u", *bits);
        }}"""
    assert build_program(source, f"{options} -Werror").kernels["k"].prints


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("int f(int); kernel void k() { f(1); }", "undefined function 'f', used by 'k'"),
        ("extern constant int n; kernel void k(global int *a) { *a = n; }", "variable 'n'"),
        (
            "void g(); void f() { g(); } void g() { f(); } kernel void k() { f(); }",
            "recursion: (f -> g -> f|g -> f -> g)",
        ),
        ("kernel void k(read_only pipe int p) {}", "pipe"),
        ('#include "nowhere.h"', "'nowhere.h' file not found"),
    ],
)
def test_faults_fail_the_build(source, reason):
    with pytest.raises(BuildError, match=reason):
        build_program(source, "-cl-std=CL2.0")


def test_an_undefined_function_gets_a_line_and_a_caret_too():
    with pytest.raises(BuildError) as failure:
        build_program("int f(int);\nkernel void k(global int *a) {\n  if (*a) { *a = f(1); }\n}")
    assert failure.value.log.splitlines() == [
        "<source>:3:18: error: undefined function 'f', used by 'k'",
        "    3 |   if (*a) { *a = f(1); }",
        "      |                  ^",
    ]


def test_nesting_past_the_limits_is_refused_by_name(tmp_path):
    (tmp_path / "self.h").write_text('#include "self.h"')
    with pytest.raises(BuildError, match="#include nested too deeply"):
        build_program('#include "self.h"', f"-I {tmp_path}")
    with pytest.raises(BuildError, match="nesting level exceeded maximum of 2048"):
        build_program(f"constant int x = {'(' * 5000}1{')' * 5000};")


def test_a_python_without_memfd_create_will_do(monkeypatch):
    monkeypatch.delattr("os.memfd_create", raising=False)
    assert list(build_program(CLEAN).kernels) == ["k"]


def test_enabling_an_absent_extension_is_a_warning():
    assert "cl_made_up" in build_program("#pragma OPENCL EXTENSION cl_made_up : enable").log


def test_faults_that_no_kernel_reaches_are_harmless():
    source = """int missing(int);
        int unused(int x) { return unused(missing(x)); }
        kernel void k() { printf("@unused @missing"); }"""
    assert list(build_program(source).kernels) == ["k"]


def test_ptx_constraints_are_accepted_in_headers_too(tmp_path):
    header = '#define LOAD(v, p) asm("ld.global.f32 %0, [%1];" : "=f"(v) : "l"(p))'
    (tmp_path / "ptx.h").write_text(header)
    source = '#include "ptx.h"\nkernel void k(global float *a) { LOAD(*a, a); *a = 1 / 0; }'
    assert "<source>:2:" in build_program(source, f"-I {tmp_path}").log


def test_a_source_past_the_limit_is_refused_by_name():
    with pytest.raises(BuildError, match="limit of 64 MiB"):
        build_program(b" " * (65 << 20))


def test_a_choice_among_a_kernels_constant_samplers_is_refused_in_its_own_terms():
    source = """kernel void k(read_only image2d_t image, global float4 *out, int wraps) {
        SPACE sampler_t a = CLK_ADDRESS_CLAMP, b = CLK_ADDRESS_CLAMP_TO_EDGE;
        *out = read_imagef(image, CHOICE, (int2)0);
    }"""
    for options in "-DSPACE=const -DCHOICE=wraps?a:b", "-DSPACE=constant -DCHOICE=a":
        assert "k" in build_program(source, options).kernels
    with pytest.raises(BuildError, match=r"'k' chooses among .* 'a': declare them `const`"):
        build_program(source, "-DSPACE=constant -DCHOICE=wraps?a:b")


def test_a_struct_of_an_unnamed_namespace_is_an_argument():
    source = "namespace { struct S { int a, b; }; } kernel void k(S s, char c) {}"
    arguments = build_program(source, "-cl-std=CLC++").kernels["k"].arguments
    assert [(each.offset, each.size) for each in arguments] == [(0, 8), (8, 1)]
