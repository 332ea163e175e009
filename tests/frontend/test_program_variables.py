"""Program-scope variables keep their values between kernels, and start as the source says."""

import numpy as np
import pytest

from support import build, launch


def result_of(queue, kernel, count, items=1):
    out = np.zeros(count, np.int32)
    launch(queue, kernel, items, out)
    return out.tolist()


@pytest.mark.parametrize("options", ["-cl-std=CL2.0", "-cl-std=CL3.0 -g -cl-opt-disable"])
def test_variables_are_initialised_once_and_shared(queue, options):
    source = """
        char small = 1;
        int zero, table[300] = {10, 20, 30};
        float4 wide = (float4)(1, 2, 3, 4);
        char text[] = ", align 1";
        const int fixed[] = {7, 8};
        struct Node { char tag[3]; global int *cell; global struct Node *next; };
        struct Node last = {"z", &zero}, first = {"ab", &table[2], &last};
        global int *constant middle = &table[1];
        int next() { static int calls = 40; return ++calls; }

        kernel void change(global int *out) {
            global int *cells[] = {&zero, &table[299]};
            for (int i = 0; i < 2; i++) *cells[i] += 5;
            ++*middle, ++*first.cell, ++small, wide *= 2, *out = next();
        }
        kernel void look(global int *out) {
            int seen[] = {small, *first.next->cell, table[0], table[1], table[2], table[299],
                wide.w, first.tag[1], text[8], fixed[small > 1], (size_t)&wide % 16, next()};
            for (int i = 0; i < 12; i++) out[i] = seen[i];
        }"""
    fresh = [1, 0, 10, 20, 30, 0, 4, ord("b"), ord("1"), 7, 0, 41]
    change, look = build(queue.context, source, options).all_kernels()
    assert result_of(queue, look, 12) == fresh
    assert result_of(queue, change, 1) == [42]
    assert result_of(queue, look, 12) == [2, 5, 10, 21, 31, 5, 8, *fresh[7:9], 8, 0, 43]
    assert result_of(queue, build(queue.context, source, options).look, 12) == fresh


def test_work_items_share_an_atomic_counter(queue):
    source = """atomic_int tickets = ATOMIC_VAR_INIT(5);
        kernel void k(global int *out) { out[get_global_id(0)] = atomic_fetch_add(&tickets, 1); }"""
    kernel = build(queue.context, source, "-cl-std=CL2.0").k
    assert sorted(result_of(queue, kernel, 100, items=100)) == list(range(5, 105))
    assert sorted(result_of(queue, kernel, 100, items=100)) == list(range(105, 205))


def test_constructors_run_in_order_before_the_first_kernel(queue):
    source = """
        int made;
        template <int step> struct Counter {
            int value;
            Counter(int start) : value(start + ++made) {}
            ~Counter() { value = -1; }
            int advance() { return value += step; }
        };
        Counter<1> one(10);
        Counter<2> two(20);
        kernel void k(global int *out) { out[0] = one.advance(), out[1] = two.advance(); }"""
    program = build(queue.context, source, "-x clc++")
    assert program.kernel_names == "k"
    kernel = program.k
    assert result_of(queue, kernel, 2) == [12, 24]
    assert result_of(queue, kernel, 2) == [13, 26]


def test_variables_may_have_names_beyond_ascii(queue):
    source = """
        constant int π[] = {3, 6};
        int zähler = 5;
        kernel void k(global int *out) {
            local int Δ[2];
            int i = get_local_id(0);
            Δ[0] = π[i], Δ[1] = zähler++;
            out[0] = Δ[i], out[1] = Δ[i + 1];
        }"""
    (kernel,) = build(queue.context, source, "-cl-std=CL2.0").all_kernels()
    assert [result_of(queue, kernel, 2) for _ in range(2)] == [[3, 5], [3, 6]]


def test_kernels_may_have_names_beyond_ascii(queue):
    source = "int höhe(int x) { return 2 * x; } kernel void größe(global int *a) { *a = höhe(4); }"
    (kernel,) = build(queue.context, source).all_kernels()
    assert kernel.function_name == "größe"
    assert result_of(queue, kernel, 1) == [8]


@pytest.mark.parametrize("options", ["", "-g -cl-opt-disable"])
def test_a_constant_has_one_address_in_all_kernels(queue, options):
    source = """
        constant int table[] = {1, 2, 3, 4};
        const int fixed[] = {7, 8};
        constant int *cursor = table + 1;
        struct { int unused; const int *cells[2]; } marks;
        kernel void step(global int *out) { *out = *cursor++, marks.cells[1] = fixed + 1; }
        kernel void look(global int *out) {
            out[0] = cursor - table, out[1] = marks.cells[1] == &fixed[1], out[2] = *cursor;
        }"""
    step, look = build(queue.context, source, f"-cl-std=CL2.0 {options}").all_kernels()
    assert result_of(queue, step, 1) == [2]
    assert result_of(queue, look, 3) == [2, 1, 3]


@pytest.mark.parametrize("attribute", ['section("mine")', "used", 'annotate("note")'])
def test_a_variable_may_have_attributes(queue, attribute):
    source = """int x __attribute__((ATTRIBUTE)) = 3;
        kernel void k(global int *out) { *out = x++; }"""
    program = build(queue.context, source.replace("ATTRIBUTE", attribute), "-cl-std=CL2.0")
    assert result_of(queue, program.k, 1) == [3]


def test_a_used_function_is_no_variable(queue):
    source = """__attribute__((used)) static int three(void) { return 3; }
        kernel void k(global int *out) { *out = three(); }"""
    assert result_of(queue, build(queue.context, source).k, 1) == [3]
