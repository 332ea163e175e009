"""The PTX that the compiler writes, which needs no GPU. NVIDIA's assembler must accept it all."""

import re
from pathlib import Path

import pytest
from gpu_kernels import CASES
from gpu_support import assemble

from manylane.compiler.errors import CompileError
from manylane.compiler.frontend import build_program
from manylane.compiler.native import compile_kernel
from manylane.compiler.server import cache

BENCHMARKS = sorted((Path(__file__).parents[2] / "benchmarks" / "core" / "kernels").glob("*.cl"))
RGBA8 = "4277,4306"


@pytest.fixture
def ptx_of(tmp_path):
    def compile_and_assemble(source, variant="", options="-cl-std=CL3.0", target="sm_90"):
        program = build_program(source, options)
        ptx = compile_kernel(program, next(iter(program.kernels)), target, variant).code
        assemble(ptx, tmp_path, target)
        return ptx.decode()

    return compile_and_assemble


@pytest.mark.parametrize("path", BENCHMARKS, ids=lambda path: path.stem)
def test_benchmark_kernels_assemble_under_their_own_names(ptx_of, path):
    ptx = ptx_of(path.read_text(), f"image0={RGBA8} image1={RGBA8}")
    assert f".entry {path.stem}(" in ptx


@pytest.mark.parametrize("name", CASES)
def test_work_items_to_a_thread(ptx_of, name):
    case = CASES[name]
    assert f"// items-per-thread {case.items}\n" in ptx_of(case.source, case.variant)


def test_small_launch_keeps_a_thread_for_each_work_item(ptx_of):
    case = CASES["guard"]
    ptx = ptx_of(case.source, case.variant.replace("many-items", ""))
    assert "// items-per-thread 1\n" in ptx
    assert ".maxntid 256" in ptx


def test_the_wide_plan_packs_even_a_small_launch_without_loads(ptx_of):
    source = "kernel void k(global int *out) { out[get_global_id(0)] = 1; }"
    assert "// items-per-thread 4\n" in ptx_of(source, "tier=wide local=128 global=256")


def test_packed_kernel_may_hold_an_endless_loop(ptx_of):
    source = """kernel void k(global int *out, int step) {
        size_t i = get_global_id(0);
        if (step) for (;; i += step) out[i & 1023]++;
        out[i] = 1; }"""
    assert "// items-per-thread 4\n" in ptx_of(source, "tier=wide local=128 global=256")


def test_uneven_inner_loop_that_returns_is_not_packed(ptx_of):
    """The items of a thread would share `round`, though they advance it at different times."""
    source = """kernel void k(global uint *out, global uint *in, int n) {
        size_t i = get_global_id(0);
        for (int round = 0;; round++)
            do {
                out[i] = out[i] * 3 + in[i + round];
                if (round >= n) return;
            } while (out[i] & 1); }"""
    assert "// items-per-thread 1\n" in ptx_of(source, "local=256 no-offset small-ids many-items")


def test_huge_launch_gives_a_thread_eight_work_items(ptx_of):
    case = CASES["loop_in_guard"]
    assert "// items-per-thread 8\n" in ptx_of(case.source, f"{case.variant} global=2048,1024")


def test_store_through_a_generic_pointer_is_kept(ptx_of):
    source = "void set(int *place) { *place = 7; } kernel void k(global int *out) { set(out); }"
    assert "st.global.b32" in ptx_of(source)


def test_strided_loop_is_batched(ptx_of):
    case = CASES["strided_loop"]
    assert ptx_of(case.source, case.variant).count("ld.global.nc") == 8 + 1


def test_only_unaliased_buffers_are_read_through_the_data_cache(ptx_of):
    source = """kernel void k(global float *out, global const float *in) {
        for (int j = 0; j < 4; j++) out[get_global_id(0)] += in[4 * get_global_id(0) + j];
    }"""
    assert "ld.global.nc.v4" in ptx_of(source, "aligned disjoint=0,1")
    assert not re.search(r"global\.(nc|v4)", ptx_of(source))


@pytest.mark.parametrize(("rounds", "barrier"), [("n", "bar.sync"), ("n + me", "barrier.sync")])
def test_barrier_is_aligned_only_in_uniform_control_flow(ptx_of, rounds, barrier):
    source = f"""kernel void k(global int *out, int n) {{
        int me = get_local_id(0);
        for (int r = 0; r < {rounds}; r++) {{
            out[me]++;
            if (r < n) barrier(CLK_GLOBAL_MEM_FENCE);
        }}
    }}"""
    assert set(re.findall(r"bar\w*\.sync", ptx_of(source))) == {barrier}


@pytest.mark.parametrize(
    ("options", "division"),
    [
        ("", "div.full.f32"),
        ("-cl-fp32-correctly-rounded-divide-sqrt", "div.rn.f32"),
        ("-cl-fast-relaxed-math", "div.approx.ftz.f32"),
    ],
)
def test_division_follows_the_options(ptx_of, options, division):
    source = "kernel void k(global float2 *x) { x[0] /= x[1]; }"
    assert ptx_of(source, options=options).count(division) == 2


def test_flushing_leaves_halves_and_inline_ptx_alone(ptx_of):
    halves = "a[0] = a[1] < a[2] ? fma(a[3], a[4], -a[5]) : a[6] * a[7]; b[0] += b[1];"
    source = "kernel void k(global half *a, global half2 *b) { %s }"
    assert ptx_of(source % halves, options="-cl-denorms-are-zero") == ptx_of(source % halves)
    own = 'half x = *a; asm("add.ftz.f16 %0, %0, %0;" : "+h"(x)); *a = x;'
    assert "add.ftz.f16" in ptx_of(source % own)


@pytest.mark.parametrize("options", ["", "-cl-opt-disable", "-g", "-g -cl-opt-disable"])
@pytest.mark.parametrize("target", ["sm_75", "sm_121"])
def test_every_address_space_assembles(ptx_of, options, target):
    source = """
        typedef struct { char tag; constant char *name; float3 place[2]; } record;
        typedef struct { short rows[9]; double scale; } settings;
        constant record records[] = {{1, "addrspace(2)"}, {2, "b"}};
        global atomic_int launches;
        int read(int *anywhere) { return *anywhere + (to_local(anywhere) != NULL); }
        kernel void k(global int *out, local int *scratch, settings s, half h, constant int *in) {
            local int fixed[4];
            int own[2] = {in[0], s.rows[in[1]]}, me = get_local_id(0);
            scratch[me] = fixed[me % 4] = records[me % 2].name[1] + sqrt(h);
            barrier(CLK_LOCAL_MEM_FENCE);
            int *choices[] = {out, scratch, &fixed[1], own, NULL};
            out[me] = sub_group_reduce_add(read(choices[me % 4])) + atomic_fetch_add(&launches, 1);
            printf("%d %f\\n", me, s.scale);
        }"""
    ptx = ptx_of(source, options=f"-cl-std=CL3.0 {options}", target=target)
    assert ("\t.loc\t" in ptx) == ("-g" in options)


def test_line_tables_name_a_file_that_has_the_source(ptx_of, tmp_path, monkeypatch):
    monkeypatch.setenv("MANYLANE_CACHE_DIR", str(folder := tmp_path / '"caché" \\'))
    source = "kernel void k(global int *x) {\n    x[0] = 7;\n}\n"
    ptx = ptx_of(source, options="-g")
    (saved,) = cache.entries(folder)
    assert saved.read_text().startswith(source)
    assert saved.name in ptx


@pytest.mark.parametrize(("sampler", "is_used"), [(0x23, True), (0x13, False)])
@pytest.mark.parametrize(("axes", "point"), [("2d", "xy"), ("3d", "xyzw")])
def test_texture_units_serve_linear_samplers(ptx_of, sampler, is_used, axes, point):
    source = f"""kernel void k(global float4 *out, image{axes}_t image, sampler_t sampler) {{
        out[get_image_width(image)] = read_imagef(image, sampler, out[1].{point});
    }}"""
    ptx = ptx_of(source, f"image1={RGBA8} sampler2={sampler}")
    assert (f"tex.{axes}" in ptx) == (f"// texture 1 {sampler}\n" in ptx) == is_used


def test_signed_channels_are_filtered_in_software(ptx_of):
    source = """kernel void k(global float4 *out, image2d_t image) {
        out[0] = read_imagef(image, CLK_FILTER_LINEAR | CLK_ADDRESS_CLAMP, out[1].xy);
    }"""
    assert "tex.2d" not in ptx_of(source, "image1=4277,4304")


def test_texture_handle_may_be_loaded_with_its_neighbours(ptx_of):
    source = """kernel void k(image3d_t image, global float4 *out) {
        sampler_t how = CLK_FILTER_LINEAR | CLK_ADDRESS_CLAMP;
        int i = (get_global_id(2) * get_image_height(image)) * get_image_width(image);
        out[i] = read_imagef(image, how, out[i]);
    }"""
    assert "tex.3d" in ptx_of(source, f"image0={RGBA8}")


def test_a_kernel_takes_as_many_images_as_the_device_reports(ptx_of):
    images = "".join(f", image2d_t image{at}" for at in range(128))
    source = f"kernel void k(global int *out{images}) {{ *out = get_image_width(image127); }}"
    formats = " ".join(f"image{at + 1}={RGBA8}" for at in range(128))
    assert ".version 8.1" in ptx_of(source, formats)


def test_narrow_integers_become_floats_without_the_converter(ptx_of):
    source = """kernel void k(global float *out, global char *bytes, global uint *words) {
        out[0] = (float)bytes[0] * (words[0] >> 8 & 255) * (words[1] >> 16);
    }"""
    assert "cvt.rn.f32" not in ptx_of(source)


def test_inline_ptx_gets_registers_of_its_operands_types(ptx_of):
    source = """kernel void k(global double *out, float x, long y) {
        asm("{ .reg .f64 t; cvt.f64.f32 t, %1; cvt.rn.f64.s64 %0, %2; add.f64 %0, %0, t; }"
            : "=d"(out[0]) : "f"(x), "l"(y));
    }"""
    assert re.search(r"cvt.f64.f32 t, %r\d+; cvt.rn.f64.s64 %rd\d+, %rd\d+;", ptx_of(source))


def test_inline_ptx_may_have_inputs_alone(ptx_of):
    source = """kernel void k(global float *out, float x) {
        asm volatile("st.global.f32 [%0], %1;" :: "l"(out), "f"(x)); }"""
    assert re.search(r"st.global.f32 \[%rd\d+\], %r\d+;", ptx_of(source))


def test_vector_operand_of_inline_ptx_is_refused(ptx_of):
    with pytest.raises(CompileError, match="must be a scalar or a pointer"):
        ptx_of('kernel void k(int2 x) { asm volatile("// %0" :: "r"(x)); }')


@pytest.mark.parametrize("name", ["WARP_SZ", "$local"])
def test_a_kernel_whose_name_is_taken_gets_another(ptx_of, name):
    ptx = ptx_of(f"kernel void {name}(local int *a, global int *b) {{ *b = *a; }}")
    assert f"// entry {name}$\n" in ptx
    assert f".entry {name}$(" in ptx


def test_old_architecture_is_refused(ptx_of):
    with pytest.raises(CompileError, match="sm_61 is too old"):
        ptx_of("kernel void k() {}", target="sm_61")
