"""Ways around faults in the tools that come after us. Each has a test that shows the fault."""

import re

from ..ir import Builder, Constant, Function, Value
from ..ir.types import I64

_REGISTER_BITS = {"%rs": 16, "%r": 32, "%rd": 64}
_STORE = re.compile(r"^\t(st\.[\w.:]*b(8|16|32) \t\[.*\], )(.*);$", re.MULTILINE)
_REGISTER = re.compile(r"(%r[sd]?)\d+")
_TEST_OF_ZERO = re.compile(r"^\t(setp\.\w+\.ftz\.f32 \t%p\d+), (%r\d+), (0f0+);$", re.MULTILINE)
_FLUSH_OF_HALVES = re.compile(
    r"(// begin inline asm.*?// end inline asm)|\.ftz(?=\.f16(?:x2)? )", re.DOTALL
)


def hide_shift_amounts(function: Function, zero: Value) -> bool:
    """Keep LLVM 22 from turning `n < 64 ? x << n : 0` into a shift that sees only half of `n`."""
    shifts = [
        shift
        for shift in function.find("shl", "lshr")
        if shift.type.scalar is I64
        and not isinstance(shift.operands[1], Constant)
        and any(user.opcode in ("select", "phi") for user in shift.users)
    ]
    for shift in shifts:
        builder = Builder.before(function, shift)
        mask = builder.resize(zero, I64)
        mask = mask if shift.type is I64 else builder.splat(mask, shift.type.lanes)
        shift.set_operand(1, builder.binary("xor", shift.operands[1], mask))
    return bool(shifts)


def flush_before_comparisons(ptx: str) -> str:
    """ptxas 13 forgets `.ftz` when it merges a comparison with another, so flush by an addition."""
    flushed = r"\t{ .reg .b32 %flushed; add.rn.ftz.f32 %flushed, \2, \3; \1, %flushed, \3; }"
    return _TEST_OF_ZERO.sub(flushed, ptx)


def keep_denormal_halves(ptx: str) -> str:
    """LLVM flushes halves whenever it flushes floats, which OpenCL does not allow."""
    return _FLUSH_OF_HALVES.sub(r"\1", ptx)


def truncate_before_stores(ptx: str) -> str:
    """Where a store takes the low part of a float's register, ptxas 13 converts the number instead.

    Before:  st.global.b8 [%rd1], %rd2;
    After:   { .reg .b32 %low0; cvt.u32.u64 %low0, %rd2; st.global.b8 [%rd1], %low0; }
    """

    def mend(store: re.Match[str]) -> str:
        steps: list[str] = []

        def convert(register: re.Match[str]) -> str:
            bits, name = _REGISTER_BITS[register[1]], f"%low{len(steps)}"
            if bits == int(store[2]):
                return register[0]
            other = 16 if bits == 32 else 32
            steps.append(f".reg .b{other} {name}; cvt.u{other}.u{bits} {name}, {register[0]};")
            return name

        sources = _REGISTER.sub(convert, store[3])
        return f"\t{{ {' '.join(steps)} {store[1]}{sources}; }}" if steps else store[0]

    return _STORE.sub(mend, ptx)
