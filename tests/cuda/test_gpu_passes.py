"""The GPU's analyses and its mending of PTX: text in, facts or text out."""

import pytest

from manylane.compiler.cuda.divergence import Divergence
from manylane.compiler.cuda.workarounds import flush_before_comparisons, truncate_before_stores
from manylane.compiler.ir import parse_function

GUARDED_LOOP = """
define void @f(i64 %n) {
entry:
  %id = call i64 @id()
  %inside = icmp ult i64 GUARDED, %n
  br i1 %inside, label %loop, label %done
loop:
  %count = phi i64 [0, %entry], [%next, %loop]
  %next = add i64 %count, 1
  %again = icmp ult i64 %next, END
  br i1 %again, label %loop, label %done
done:
  %ran = phi i1 [false, %entry], [true, %loop]
  ret void
}"""


@pytest.mark.parametrize(
    ("guarded", "end", "varying"),
    [("%id", "%n", {"id", "inside", "ran"}), ("7", "%id", {"id", "count", "next", "again", "ran"})],
)
def test_counter_varies_in_an_uneven_loop_but_not_in_a_guarded_one(guarded, end, varying):
    function = parse_function(GUARDED_LOOP.replace("GUARDED", guarded).replace("END", end))
    divergence = Divergence(function, lambda each: each.callee == "id")
    assert {each.name for each in divergence.varying} - {""} == varying
    assert [block.name for block in divergence.blocks] == ["loop"]


def test_counter_varies_if_only_some_items_go_round_the_outer_loop():
    function = parse_function("""
        define void @f(i64 %n) {
        entry:
          %id = call i64 @id()
          br label %outer
        outer:
          %count = phi i64 [0, %entry], [%next, %latch]
          %next = add i64 %count, 1
          br label %inner
        inner:
          %is_over = icmp eq i64 %count, %n
          br i1 %is_over, label %done, label %latch
        latch:
          %again = call i1 @ask(i64 %id)
          br i1 %again, label %inner, label %outer
        done:
          ret void
        }""")
    divergence = Divergence(function, lambda each: each.callee == "id")
    assert {"count", "next", "is_over"} <= {each.name for each in divergence.varying}


@pytest.mark.parametrize(
    ("store", "mended"),
    [
        (
            "\tst.global.b32 \t[%rd1+4], %rd2;",
            "\t{ .reg .b32 %low0; cvt.u32.u64 %low0, %rd2; st.global.b32 \t[%rd1+4], %low0; }",
        ),
        (
            "\tst.shared.v2.b8 \t[%rd1], {%rs2, 7};",
            "\t{ .reg .b32 %low0; cvt.u32.u16 %low0, %rs2; st.shared.v2.b8 \t[%rd1], {%low0, 7}; }",
        ),
        ("\tst.global.b32 \t[%rd1], %r2;", "\tst.global.b32 \t[%rd1], %r2;"),
    ],
)
def test_only_narrowing_stores_get_a_conversion(store, mended):
    assert truncate_before_stores(store) == mended


def test_only_flushing_comparisons_with_zero_get_an_addition():
    mended = flush_before_comparisons("\tsetp.gt.ftz.f32 \t%p1, %r2, 0f00000000;")
    assert "add.rn.ftz.f32 %flushed, %r2, 0f00000000; setp.gt.ftz.f32 \t%p1, %flushed," in mended
    others = "\tsetp.gt.f32 \t%p1, %r2, 0f00000000;\n\tsetp.gt.ftz.f32 \t%p1, %r2, 0f3F800000;"
    assert flush_before_comparisons(others) == others
