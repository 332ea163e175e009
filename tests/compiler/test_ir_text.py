"""The parser, the printer and the verifier."""

import pytest

from manylane.compiler import llvm
from manylane.compiler.ir import (
    Flow,
    ParseError,
    constant,
    parse_function,
    parse_module,
    print_module,
    types,
    verify,
)
from manylane.compiler.ir.verifier import VerifyError
from manylane.compiler.target import find_target

EVERYTHING = r"""
%pair = type { i8, <3 x float> }
@text = internal addrspace(2) constant [4 x i8] c"a\22\\\00", align 1
@table = internal constant <{ i8, [2 x i16] }> <{ i8 -1, [2 x i16] [i16 1, i16 2] }>, align 2
@inside = internal constant ptr getelementptr inbounds (i8, ptr @table, i64 1), align 8
define i32 @"odd name"(ptr %p, <2 x half> %h, i32 %0) {
  %slot = alloca %pair, align 16
  %field = getelementptr inbounds %pair, ptr %slot, i64 0, i32 1
  %sum = fadd nnan <2 x half> %h, <half 0xH7E01, half 0xH8000>
  %wide = shufflevector <2 x half> %sum, <2 x half> poison, <3 x i32> <i32 1, i32 poison, i32 0>
  store volatile <3 x half> %wide, ptr %field, align 8
  %seen = load atomic i32, ptr getelementptr (i8, ptr @table, i64 4) acquire, align 4
  %both = cmpxchg weak ptr %p, i32 %seen, i32 7 syncscope("x") acq_rel monotonic, align 4
  %old = extractvalue { i32, i1 } %both, 0
  switch i32 %old, label %loop [
    i32 1, label %end
    i32 2, label %end
  ]
loop:
  %n = phi i32 [ %0, %1 ], [ %next, %loop ]
  %next = call i32 @llvm.smax.i32(i32 %n, i32 -5)
  %again = icmp samesign ult i32 %next, 9
  br i1 %again, label %loop, label %end
end:
  ret i32 %old
}
"""


def test_text_survives_our_printer_and_llvm():
    target = find_target("sse2")
    module = parse_module(EVERYTHING)
    verify(module.functions["odd name"])
    text = str(llvm.load(module, target))
    for kept in ("0xH7E01", "0xH8000", r'c"a\22\\\00"', "weak", "samesign", "i32 poison", "nnan"):
        assert kept in text
    again = parse_module(text)
    assert print_module(parse_module(str(llvm.load(again, target)))) == print_module(again)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("ret i32 %missing", "%missing is not defined"),
        ("br label %nowhere", "%nowhere is not defined"),
        ("%x = va_arg ptr null, i32", "va_arg is not supported"),
        ("%x = freeze <4000000000 x i8> zeroinitializer", "at most 65536 elements"),
        ("%x = add i32 1,", "cannot parse"),
        ("%x = call i32 %pointer()", "indirect calls"),
    ],
)
def test_bad_text_is_refused_with_its_reason(body, reason):
    with pytest.raises(ParseError, match=reason):
        parse_module(f"define i32 @f() {{\n{body}\n}}")


def test_every_truncation_parses_or_is_refused():
    outcomes = set()
    for length in range(0, len(EVERYTHING), 7):
        try:
            outcomes.add(type(parse_module(EVERYTHING[:length])).__name__)
        except ParseError:
            outcomes.add("refused")
    assert outcomes == {"Module", "refused"}


def test_verifier_finds_a_use_that_is_not_dominated():
    function = parse_function("""
        define i32 @f(i1 %c) {
        entry:
          br i1 %c, label %then, label %end
        then:
          %x = add i32 1, 2
          br label %end
        end:
          ret i32 %x
        }""")
    with pytest.raises(VerifyError, match="not dominated"):
        verify(function)


def test_loops_are_found_with_their_exits():
    flow = Flow(parse_function(EVERYTHING))
    (loop,) = flow.loops
    assert (loop.header.name, [block.name for block in loop.exits()]) == ("loop", ["end"])


def test_layout_is_opencl_s():
    record = types.struct(types.I8, types.vector(types.F32, 3), types.I16)
    assert (record.offsets, record.size) == ([0, 16, 32], 48)


def test_constants_wrap_and_keep_the_sign_of_zero():
    assert constant(types.I8, 255) is constant(types.I8, -1)
    assert constant(types.F32, 0.0) is not constant(types.F32, -0.0)
    assert constant(types.F16, 1e9).value == float("inf")
