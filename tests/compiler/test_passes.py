"""Passes, with text in and text out."""

from manylane.compiler.cpu.masks import widen_masks
from manylane.compiler.ir import Flow, parse_function, print_function, verify
from manylane.compiler.ir.ssa import close_loops
from manylane.compiler.passes.arithmetic import guard_divisions, settle_contraction
from manylane.compiler.passes.cleanup import lower_switches, prune_branches, remove_dead_code
from manylane.compiler.passes.reducible import make_reducible
from manylane.compiler.target import find_target
from manylane.compiler.vectorize.canonical import expose_strides
from manylane.compiler.vectorize.scalarise import scalarise
from manylane.compiler.vectorize.twins import merge_twins


def anonymous(function):
    for node in (*function.blocks, *function.instructions()):
        node.name = ""
    return print_function(function)


def check_pass(transform, signature, before, after=None):
    """Without `after`, the pass must leave the function alone."""
    function = parse_function(f"define {signature} {{\n{before}\n}}")
    verify(function)
    assert transform(function) == (after is not None)
    verify(function)
    expected = parse_function(f"define {signature} {{\n{after or before}\n}}")
    assert anonymous(function) == anonymous(expected)


def test_unknown_divisor_is_guarded():
    check_pass(
        guard_divisions,
        "i32 @f(i32 %a, i32 %b)",
        "%q = udiv i32 %a, %b \n ret i32 %q",
        "%safe = call i32 @llvm.umax(i32 %b, i32 1) \n %q = udiv i32 %a, %safe \n ret i32 %q",
    )


def test_constant_divisor_is_left_alone():
    check_pass(guard_divisions, "i32 @f(i32 %a)", "%q = sdiv i32 %a, 7 \n ret i32 %q")


def test_contraction_follows_the_target():
    signature = "float @f(float %a)"
    before = "%r = call float @llvm.fmuladd(float %a, float %a, float %a) \n ret float %r"
    fused, split = find_target("avx2"), find_target("sse2")
    check_pass(
        lambda f: settle_contraction(f, fused), signature, before, before.replace("fmuladd", "fma")
    )
    after = "%p = fmul float %a, %a \n %r = fadd float %p, %a \n ret float %r"
    check_pass(lambda f: settle_contraction(f, split), signature, before, after)


def test_only_a_disjoint_or_is_a_sum():
    before = "%a = or disjoint i32 %i, 1 \n ret i32 %a"
    check_pass(
        expose_strides, "i32 @f(i32 %i)", before, before.replace("or disjoint", "add nuw nsw")
    )
    check_pass(expose_strides, "i32 @f(i32 %i)", before.replace("disjoint", ""))


def test_dead_cycle_is_removed():
    loop = "entry: \n br label %loop \n loop: \n {} br label %loop"
    cycle = "%n = phi i32 [0, %entry], [%m, %loop] \n %m = add i32 %n, 1 \n"
    check_pass(remove_dead_code, "void @f(i1 %c)", loop.format(cycle), loop.format(""))


def test_switch_tests_each_destination_once():
    check_pass(
        lower_switches,
        "i32 @f(i32 %x)",
        """entry:
             switch i32 %x, label %end [ i32 1, label %end  i32 2, label %two  i32 3, label %two ]
           two:
             br label %end
           end:
             %r = phi i32 [5, %entry], [5, %entry], [6, %two]
             ret i32 %r""",
        """entry:
             %is2 = icmp eq i32 %x, 2
             %is3 = icmp eq i32 %x, 3
             %either = or i1 %is2, %is3
             br i1 %either, label %two, label %case
           two:
             br label %end
           end:
             %r = phi i32 [6, %two], [5, %case]
             ret i32 %r
           case:
             br label %end""",
    )


def test_settled_branch_loses_its_weights():
    function = parse_function("""
        define void @f(i1 %c) {
        entry:
          br i1 %c, label %never, label %end, !prof !0
        never:
          unreachable
        end:
          ret void
        }""")
    prune_branches(function)
    assert "!prof" not in print_function(function)
    assert [block.name for block in function.blocks] == ["entry", "end"]


def test_pruning_keeps_an_entry_for_each_edge_of_a_switch():
    function = parse_function("""
        define i32 @f(i32 %x) {
        entry:
          switch i32 %x, label %other [ i32 1, label %end  i32 2, label %end ]
        other:
          br i1 true, label %end, label %dead
        dead:
          br label %end
        end:
          %y = phi i32 [ 5, %entry ], [ 5, %entry ], [ 6, %other ], [ 7, %dead ]
          ret i32 %y
        }""")
    prune_branches(function)
    (phi,) = function.find("phi")
    assert [block.name for block in phi.targets] == ["entry", "entry", "other"]


def test_only_the_used_element_of_a_vector_remains():
    check_pass(
        scalarise,
        "float @f(ptr %p)",
        """%v = load <2 x float>, ptr %p, align 8
           %s = fmul <2 x float> %v, <float 2.0, float 3.0>
           %y = extractelement <2 x float> %s, i32 1
           ret float %y""",
        """%q = getelementptr inbounds i8, ptr %p, i64 4
           %v = load float, ptr %q, align 4
           %y = fmul float %v, 3.0
           ret float %y""",
    )


def test_cycle_with_two_entries_gets_one_and_is_closed():
    function = parse_function("""
        define i32 @f(i1 %c, i1 %d) {
        entry:
          br i1 %c, label %x, label %y
        x:
          %a = phi i32 [1, %entry], [%next, %y]
          br label %y
        y:
          %b = phi i32 [2, %entry], [%a, %x]
          %next = add i32 %b, 1
          br i1 %d, label %x, label %end
        end:
          ret i32 %next
        }""")
    assert make_reducible(function)
    assert not make_reducible(function)
    close_loops(function, Flow(function))
    verify(function)
    (ret,) = function.find("ret")
    assert ret.operands == ret.block.phis


def test_loop_that_exits_into_another_is_closed_at_once():
    function = parse_function("""
        define i32 @f(i1 %c, i1 %d) {
        entry:
          br label %first
        first:
          %a = phi i32 [1, %entry], [%next, %first]
          %next = add i32 %a, 1
          br i1 %c, label %first, label %second
        second:
          br i1 %d, label %second, label %end
        end:
          ret i32 %next
        }""")
    close_loops(function, Flow(function))
    verify(function)
    (ret,) = function.find("ret")
    assert ret.operands == ret.block.phis


def test_masks_cross_blocks_at_full_width():
    function = parse_function("""
        define void @f(<8 x float> %x, ptr %p) {
        entry:
          %m = fcmp olt <8 x float> %x, zeroinitializer
          br label %loop
        loop:
          %live = phi <8 x i1> [splat (i1 true), %entry], [%next, %loop]
          %next = select <8 x i1> %live, <8 x i1> %m, <8 x i1> zeroinitializer
          call void @llvm.masked.store(<8 x float> %x, ptr %p, <8 x i1> %next)
          br label %loop
        }""")
    assert widen_masks(function)
    verify(function)
    assert [phi.type.text for phi in function.find("phi")] == ["<8 x i32>"]


TWINS = """entry:
      br i1 %c, label %one, label %other
    one:
      %xy = add nsw i32 %x, %y
      %a = add nsw i32 %xy, 6
      %wide.a = zext {flags} i32 %a to i64
      br label %end
    other:
      %x8 = add nsw i32 %x, {addend}
      %y2 = sub i32 %y, 2
      %b = add nsw i32 %y2, %x8
      %wide.b = sext i32 %b to i64
      br label %end
    end:
      %i = phi i64 [%wide.a, %one], [%wide.b, %other]
      ret i64 %i"""


def test_two_spellings_of_an_index_become_one():
    signature = "i64 @f(i1 %c, i32 %x, i32 %y)"
    merged = """entry:
          br i1 %c, label %one, label %other
        one:
          br label %end
        other:
          br label %end
        end:
          %x6 = add i32 %x, 6
          %sum = add i32 %y, %x6
          %i = sext i32 %sum to i64
          ret i64 %i"""
    check_pass(merge_twins, signature, TWINS.format(flags="nneg", addend=8), merged)
    check_pass(merge_twins, signature, TWINS.format(flags="nneg", addend=7))
    check_pass(merge_twins, signature, TWINS.format(flags="", addend=8))
