"""How a value differs among the items of a tile, and what each operation makes of that."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from ..ir import Instruction, Value, as_integer, types
from ..passes.pointers import steps_of

Step = int | None
"""The constant difference between neighbours, or None if there is none."""


class Shape(NamedTuple):
    """The steps from lane to lane, from column to column and from row to row.

    wraps   the steps of this 64-bit value hold only modulo 2^32, having passed an extension.
            That is enough for an address in a small buffer.
    zeros   how many low bits are zero in each packet's first lane
    likely  a lane step that usually holds, and is worth testing at run time
    """

    lane: Step
    column: Step
    row: Step
    wraps: bool = False
    zeros: int = 0
    likely: Step = None

    @property
    def is_uniform(self) -> bool:
        return self.lane == 0 and self.column == 0 and self.row == 0

    @property
    def is_affine(self) -> bool:
        """Whether some items' values follow from others' by adding constants."""
        return self.lane is not None and bool(self.lane or self.column or self.row)

    @property
    def guess(self) -> Step:
        return self.likely if self.lane is None else self.lane


UNIFORM = Shape(0, 0, 0)
VARYING = Shape(None, None, None)
_LARGEST_STEP = 1 << 26  # A whole tile of these stays below 2^31.


def shape_of_constant(value: Value) -> Shape:
    """Return the shape of anything that is not an instruction."""
    known = as_integer(value)
    return UNIFORM if known is None else Shape(0, 0, 0, zeros=_trailing_zeros(known))


def mix(shapes: list[Shape], lane: Step = None, likely: Step = None) -> Shape:
    """Return the shape of an arbitrary function of its operands, whose lane step may be known."""
    differs = is_unlikely = by_column = by_row = False
    for shape in shapes:
        differs |= shape.lane != 0
        is_unlikely |= shape.guess != 0
        by_column |= shape.column != 0
        by_row |= shape.row != 0
    if lane is None and not differs:
        lane = 0
    if lane is not None:
        likely = None
    elif likely is None and not is_unlikely:
        likely = 0
    return Shape(lane, None if by_column else 0, None if by_row else 0, False, 0, likely)


def join(first: Shape, second: Shape) -> Shape:
    """Return what is true of a value that is, for a whole tile, one or the other."""
    if first == second:
        return first
    lane, column, row = (a if a == b else None for a, b in zip(first[:3], second[:3], strict=True))
    if lane is None:
        return mix([first, second])._replace(lane=None, likely=_either(first.guess, second.guess))
    return _settled(lane, column, row, first.wraps or second.wraps, min(first.zeros, second.zeros))


def blend(shapes: list[Shape]) -> Shape:
    """Return the shape of a value that each item takes from any one of these."""
    likely = shapes[0].guess
    for shape in shapes[1:]:
        likely = _either(likely, shape.guess)
    return VARYING._replace(likely=likely or None)


def transfer(instruction: Instruction, shapes: list[Shape], lanes: int) -> Shape:
    """Return the shape of a pure instruction's result."""
    rule = _RULES.get(instruction.callee or instruction.opcode)
    return rule(instruction, shapes, lanes) if rule else mix(shapes)


def _either(first: Step, second: Step) -> Step:
    """Choose between guesses: a uniform alternative is usually a clamp at an edge."""
    if first is None or second is None:
        return None
    return first or second if not first or not second or first == second else None


def _trailing_zeros(number: int) -> int:
    return (number & -number).bit_length() - 1 if number else 64


def _settled(lane: Step, column: Step, row: Step, wraps: bool, zeros: int) -> Shape:
    if lane is None:
        return Shape(None, None if column != 0 else 0, None if row != 0 else 0)
    return Shape(lane, column, row, wraps and bool(lane or column or row), min(zeros, 64))


def _linear(terms: list[tuple[Shape, int]], bits: int, wraps: bool = False) -> Shape:
    """Return the shape of a sum of multiples, modulo 2^bits."""
    return _sum_of(tuple(terms), bits, wraps)


@lru_cache(maxsize=4096)
def _sum_of(terms: tuple[tuple[Shape, int], ...], bits: int, wraps: bool) -> Shape:
    wraps = bits > 32 and (wraps or any(s.wraps and scale % 2**32 for s, scale in terms))
    half = 1 << ((32 if wraps else bits) - 1)

    def total(steps: list[Step]) -> Step:
        if None in steps:
            return None
        step = sum((each or 0) * scale for each, (_, scale) in zip(steps, terms, strict=True))
        step = (step + half) % (2 * half) - half
        # Steps that cancel modulo 2^32 may leave a difference in the upper bits.
        return None if wraps and any(steps) and not 0 < abs(step) < _LARGEST_STEP else step

    lane, column, row = (total([shape[axis] for shape, _ in terms]) for axis in range(3))
    zeros = min(shape.zeros + _trailing_zeros(scale) for shape, scale in terms)
    result = _settled(lane, column, row, wraps, zeros)
    if lane is None:
        return result._replace(likely=total([shape.guess for shape, _ in terms]))
    return result


def _spanned_bits(shape: Shape, lanes: int) -> int | None:
    """Return how many low bits the lanes differ in, if they never carry into the rest."""
    if shape.lane is None or shape.lane < 0 or shape.wraps:
        return None
    bits = (shape.lane * (lanes - 1)).bit_length()
    return bits if bits <= shape.zeros else None


def _add(instruction: Instruction, shapes: list[Shape], lanes: int) -> Shape:
    sign = -1 if instruction.opcode == "sub" else 1
    return _linear([(shapes[0], 1), (shapes[1], sign)], instruction.type.bits)


def _multiply(instruction: Instruction, shapes: list[Shape], lanes: int) -> Shape:
    factor, is_shift = as_integer(instruction.operands[1]), instruction.opcode == "shl"
    if factor is None:
        return mix(shapes)._replace(zeros=shapes[0].zeros + (0 if is_shift else shapes[1].zeros))
    return _linear([(shapes[0], 1 << factor % 128 if is_shift else factor)], instruction.type.bits)


def _address(instruction: Instruction, shapes: list[Shape], lanes: int) -> Shape:
    by_operand = dict(zip(instruction.operands, shapes, strict=True))
    indices = [(index, scale) for index, scale in steps_of(instruction) if index]
    if any(index.type.bits < 32 and by_operand[index].is_affine for index, _ in indices):
        return mix(shapes)
    extends = any(index.type.bits == 32 and by_operand[index].is_affine for index, _ in indices)
    terms = [(shapes[0], 1), *((by_operand[index], scale) for index, scale in indices)]
    return _linear(terms, 64, extends)._replace(zeros=0)


def _extend(instruction: Instruction, shapes: list[Shape], lanes: int) -> Shape:
    (shape,), bits = shapes, instruction.operands[0].type.bits
    spanned = _spanned_bits(shape, lanes)
    is_exact = spanned is not None and spanned < bits
    if bits == 32 and instruction.type.bits == 64 and (not is_exact or shape.column or shape.row):
        return _linear([(shape, 1)], 64, wraps=True)
    result = mix(shapes, shape.lane if is_exact else None, shape.guess if bits > 1 else None)
    return result._replace(zeros=shape.zeros)


def _truncate(instruction: Instruction, shapes: list[Shape], lanes: int) -> Shape:
    return _linear([(shapes[0], 1)], instruction.type.bits)


def _shift_right(instruction: Instruction, shapes: list[Shape], lanes: int) -> Shape:
    shape, amount = shapes[0], as_integer(instruction.operands[1])
    if amount is None or not 0 <= amount < instruction.type.bits:
        return mix(shapes)
    spanned, zeros = _spanned_bits(shape, lanes), max(shape.zeros - amount, 0)
    if spanned is not None and spanned <= amount:
        return mix(shapes, lane=0)._replace(zeros=zeros)
    # This is how LLVM extends the low half of a 64-bit value.
    is_extension = instruction.type.bits == 64 and amount <= 32 and not shape.wraps
    unit = 1 << amount
    if is_extension and shape.lane is not None and shape.lane % unit == 0:
        steps = [None if step is None or step % unit else step // unit for step in shape[:3]]
        return _linear([(Shape(steps[0], steps[1], steps[2], zeros=zeros), 1)], 64, wraps=True)
    return _quotient(shapes, unit, lanes)


def _quotient(shapes: list[Shape], divisor: int | None, lanes: int) -> Shape:
    guess = shapes[0].guess
    if guess is None or shapes[1].guess != 0:
        return mix(shapes)
    if divisor and guess % divisor == 0:
        return mix(shapes, likely=guess // divisor)
    return mix(shapes, likely=0 if divisor is None or divisor >= lanes * abs(guess) else None)


def _divide(instruction: Instruction, shapes: list[Shape], lanes: int) -> Shape:
    return _quotient(shapes, as_integer(instruction.operands[1]), lanes)


def _remainder(instruction: Instruction, shapes: list[Shape], lanes: int) -> Shape:
    divisor, guess = as_integer(instruction.operands[1]), shapes[0].guess
    is_long = divisor is None or divisor >= lanes * abs(guess or 1)
    return mix(shapes, likely=guess if is_long and shapes[1].guess == 0 else None)


def _and(instruction: Instruction, shapes: list[Shape], lanes: int) -> Shape:
    shape, mask, bits = shapes[0], as_integer(instruction.operands[1]), instruction.type.bits
    if mask is None or bits == 1:
        return _keeps_guess(instruction, shapes, lanes)
    cleared = _trailing_zeros(mask)
    zeros = max(shape.zeros, cleared)
    if (spanned := _spanned_bits(shape, lanes)) is not None:
        low = (1 << spanned) - 1 & -(1 << _trailing_zeros(shape.lane or 0))  # The bits that differ.
        if mask & low == 0:
            return mix(shapes, lane=0)._replace(zeros=zeros)
        if mask & low == low and mask % 2**32 != 2**32 - 1:
            return mix(shapes, lane=shape.lane)._replace(zeros=zeros)
    keeps_low_half = bits >= 32 and cleared < 32 and (mask + (1 << cleared)) % 2**32 == 0
    if keeps_low_half and all((step or 0) % (1 << cleared) == 0 for step in shape[:3]):
        return _linear([(shape._replace(zeros=zeros), 1)], bits, wraps=True)
    if shape.guess and (1 << cleared) >= lanes * abs(shape.guess):
        return mix(shapes, likely=0)._replace(zeros=zeros)
    keeps_lanes = shape.guess and ~mask & (abs(shape.guess) * (lanes - 1)) == 0
    return mix(shapes, likely=shape.guess if keeps_lanes else None)._replace(zeros=zeros)


def _or(instruction: Instruction, shapes: list[Shape], lanes: int) -> Shape:
    bits = instruction.type.bits
    if bits == 1:
        return mix(shapes)
    if instruction.opcode == "xor" and as_integer(instruction.operands[1]) == -1:
        return _linear([(shapes[0], -1), (UNIFORM, 1)], bits)
    for strided, other in (shapes, shapes[::-1]):
        spanned = _spanned_bits(strided, lanes)
        if spanned is not None and other.lane == 0 and other.zeros >= spanned:
            return mix(shapes, strided.lane)._replace(zeros=min(strided.zeros, other.zeros))
    if as_integer(instruction.operands[1]) is not None:
        return mix(shapes)
    return _keeps_guess(instruction, shapes, lanes)


def _keeps_guess(instruction: Instruction, shapes: list[Shape], lanes: int) -> Shape:
    """A clamp, or a mask that is not known, usually leaves neighbours neighbours."""
    guesses = [shape.guess for shape in shapes]
    is_index = instruction.type.bits > 1 and 0 in guesses
    return mix(shapes, likely=_either(*guesses) if is_index else None)


def _select(instruction: Instruction, shapes: list[Shape], lanes: int) -> Shape:
    condition, *choices = shapes
    if condition.lane != 0:
        is_index = isinstance(instruction.type, types.IntType | types.PointerType)
        return mix(shapes)._replace(likely=blend(choices).likely if is_index else None)
    return _linear(
        [(join(*choices), 1), (mix([condition])._replace(zeros=64), 1)], instruction.type.bits
    )


def _same(instruction: Instruction, shapes: list[Shape], lanes: int) -> Shape:
    return shapes[0]


_RULES: dict[str, Callable[[Instruction, list[Shape], int], Shape]] = {
    **dict.fromkeys(("add", "sub"), _add),
    **dict.fromkeys(("mul", "shl"), _multiply),
    **dict.fromkeys(("sext", "zext"), _extend),
    **dict.fromkeys(("trunc", "ptrtoint"), _truncate),
    **dict.fromkeys(("lshr", "ashr"), _shift_right),
    **dict.fromkeys(("udiv", "sdiv"), _divide),
    **dict.fromkeys(("urem", "srem"), _remainder),
    **dict.fromkeys(("or", "xor"), _or),
    **dict.fromkeys(("llvm.smin", "llvm.smax", "llvm.umin", "llvm.umax"), _keeps_guess),
    **dict.fromkeys(("addrspacecast", "freeze"), _same),
    "and": _and,
    "select": _select,
    "getelementptr": _address,
}
