"""The passes alone, on marked C that no Python was translated to."""

import ctypes
import re

import pytest

from manylane.compiler.errors import CompileError
from manylane.compiler.machine import runnable_targets
from manylane.compiler.openmp.pipeline import Settings, compile_marked
from manylane.compiler.target import CPU_TARGETS

SCALED = """
void manylane_scale(__global long *restrict a, long n) {
    long factor = 12345;
    if (__omp_begin(1, "parallel")) {
        __omp_clause(2, "range", 0L, n);
        if (__omp_begin(2, "for")) {
            while (__omp_chunk(2)) {
                __omp_clause(3, "range", __omp_lower(2), __omp_upper(2));
                if (__omp_begin(3, "simd")) {
                    a[__omp_lower(3)] += factor * 2;
                    __omp_end(3);
                }
            }
            __omp_end(2);
        }
        __omp_end(1);
    }
}"""


def listing(source, emit, target="avx2", **settings):
    return compile_marked(
        source, Settings(CPU_TARGETS[target], **settings), emit=emit
    ).code.decode()


def test_constants_reach_a_region_before_it_is_lowered():
    marked = listing(SCALED, "marked")
    assert "__kmpc" not in marked
    assert marked.index("call void @omp.enter(i64 1)") < marked.index("24690")


def test_markers_survive_unrolling_merging_and_folding():
    region = 'if (__omp_begin(N, "parallel")) { shared += 1; __omp_end(N); }'
    first, second = (region.replace("N", number) for number in "12")
    source = f"""long manylane_count(bool flag) {{
        long shared = 0;
        for (int i = 0; i < 3; i++) if (flag) {{ {first} }} else {{ {second} }}
        return shared;
    }}"""
    marked = listing(source, "marked")
    for name in ("begin", "enter", "end"):
        assert sorted(re.findall(rf"call .*@omp.{name}\(i64 (\d)", marked)) == ["1", "2"]
    assert re.search(r"(%\S+) = load i64.*\n.*ret i64 \1", marked)


@pytest.mark.parametrize("target", CPU_TARGETS)
def test_lowering_calls_the_runtime_around_vector_code(target):
    lowered = listing(SCALED, "ir", target)
    assert "@__kmpc_fork_call(" in lowered
    assert "@__kmpc_for_static_init_8(" in lowered
    assert re.search(rf"add (nsw )?<{CPU_TARGETS[target].lanes} x i64> .*24690", lowered)


def test_a_branch_out_of_a_region_is_refused():
    source = (
        'void manylane_f(int n) { if (__omp_begin(1, "task")) { if (n) return; __omp_end(1); } }'
    )
    with pytest.raises(CompileError, match="a branch leaves the task construct"):
        listing(source, "ir")


def test_a_function_of_numbers_alone_is_still_called_in_each_iteration(tmp_path):
    source = """
    __global long calls;
    __attribute__((noinline)) long count(long step) { return calls += step; }
    long manylane_run(__global long *a, long n) {
        __omp_clause(1, "range", 0L, n);
        if (__omp_begin(1, "simd")) {
            a[__omp_lower(1)] = count(n);
            __omp_end(1);
        }
        return calls;
    }"""
    target = CPU_TARGETS[next(iter(runnable_targets()))]
    (path := tmp_path / "count.so").write_bytes(compile_marked(source, Settings(target)).code)
    results = (ctypes.c_int64 * 70)()
    assert ctypes.CDLL(str(path)).manylane_run(results, ctypes.c_int64(70)) == 70 * 70
    assert sorted(results) == [70 * n for n in range(1, 71)]


def test_several_cases_may_lead_to_one_place_beside_a_region(tmp_path):
    source = """
    volatile __global long calls;
    long manylane_run(long n) {
        if (__omp_begin(1, "simd")) { calls += 1; __omp_end(1); }
        long result = 4;
        if (n != 1 && n != 400) result = ++calls;
        return result;
    }"""
    target = CPU_TARGETS[next(iter(runnable_targets()))]
    (path := tmp_path / "cases.so").write_bytes(compile_marked(source, Settings(target)).code)
    run = ctypes.CDLL(str(path)).manylane_run
    assert [run(ctypes.c_int64(n)) for n in (1, 2, 400)] == [4, 1, 4]
