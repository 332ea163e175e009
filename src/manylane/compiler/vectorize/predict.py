"""Makes a copy of a function for tiles in the interior, where guards pass and clamps do nothing.

A comparison of an affine value with a uniform one holds for a whole tile if it holds at both ends.
So a few scalar tests before the tile replace all its masks, and unit strides reappear.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ..ir import TRUE, Block, Builder, Function, Instruction, Value, as_integer, constant, types
from ..ir.clone import clone_function
from ..ir.nodes import BINARY, CASTS, DIVISIONS
from ..ir.types import I1
from ..passes.cleanup import has_effect, merge_blocks, prune_branches, remove_dead_code
from ..primitives import GROUP_ID
from .analysis import Analysis
from .assumptions import ONE_QUOTIENT, SHORT_STEP, Assumption
from .tile import INDEX, first_of

_NEGATED = {"eq": "ne", "lt": "ge", "le": "gt"}
_NEGATED |= {second: first for first, second in _NEGATED.items()}
_MIRRORED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le", "eq": "eq", "ne": "ne"}
_CLAMPS = {"llvm.smin": "sle", "llvm.smax": "sge", "llvm.umin": "ule", "llvm.umax": "uge"}
_SPECULABLE = (BINARY - DIVISIONS) | CASTS | {"icmp", "select", "getelementptr", "freeze"}
_NEAR_ZERO = 64
_SHORTEST_ROW = 128
_DEEPEST = 32
_MOST_PREDICTIONS = 64


@dataclass
class Prediction:
    """`replacements` and `divisions` are right in any tile for which all the assumptions hold."""

    analysis: Analysis
    assumptions: dict[Assumption, None] = field(default_factory=dict)
    replacements: dict[Instruction, Value] = field(default_factory=dict)
    divisions: dict[Instruction, Value] = field(default_factory=dict)  # With their divisors.

    def apply(self) -> Function:
        """Return the function for such tiles."""
        copies: dict[Value, Value] = {}
        function = clone_function(self.analysis.function, copies)
        for division, divisor in self.divisions.items():
            twin = copies[division]
            assert isinstance(twin, Instruction)
            twin.replace_with(_divide_once(function, twin, copies.get(divisor, divisor)))
        for instruction, replacement in self.replacements.items():
            copies[instruction].replace_with(copies.get(replacement, replacement))
        prune_branches(function)
        merge_blocks(function)
        remove_dead_code(function)
        return function


def _divide_once(function: Function, division: Instruction, divisor: Value) -> Value:
    """Return a quotient as a uniform value, or a remainder as an affine one."""
    builder, dividend = Builder.before(function, division), division.operands[0]
    safe = builder.intrinsic("umax", divisor, 1)
    quotient = builder.binary("udiv", first_of(builder, dividend), safe)
    if division.opcode in ("udiv", "sdiv", "lshr"):
        return quotient
    return builder.sub(dividend, builder.mul(quotient, divisor))


def as_assumption(comparison: Instruction, outcome: bool, mirrored: bool) -> Assumption:
    """Return a comparison's outcome as an assumption about its first, or second, operand."""
    (value, bound), sign, relation = (
        comparison.operands,
        comparison.detail[:-2],
        comparison.detail[-2:],
    )
    if mirrored:
        value, bound, relation = bound, value, _MIRRORED[relation]
    return Assumption(value, sign + (relation if outcome else _NEGATED[relation]), bound)


def predict(analysis: Analysis) -> Prediction:
    """Guess how guards and clamps go in the interior. The analysis must have rows and columns."""
    return _Predictor(analysis).run()


class _Predictor:
    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis
        self.prediction = Prediction(analysis)
        self.depth: dict[Value, int] = {}  # Of the values that can be computed before the tile.
        self.by_group: set[Value] = set()
        self.weights = _subtree_weights(analysis)

    def run(self) -> Prediction:
        flow, is_memory_as_found = self.analysis.flow, True
        for block in flow.order:
            for instruction in block:
                is_memory_as_found &= not has_effect(instruction)
                self._classify(instruction, is_memory_as_found)
                if len(self.prediction.assumptions) < _MOST_PREDICTIONS:
                    self._consider(instruction)
        return self.prediction

    def _classify(self, instruction: Instruction, is_memory_as_found: bool) -> None:
        shape, callee = self.analysis[instruction], instruction.callee
        if instruction.opcode == "load":
            is_early = is_memory_as_found and shape.is_uniform
        elif callee:
            is_index = any(callee == index.name for index in INDEX)
            is_early = is_index or (shape.is_uniform and not has_effect(instruction))
        else:
            is_early = instruction.opcode in _SPECULABLE or _is_guarded_quotient(instruction)
        inputs = [each for each in instruction.operands if isinstance(each, Instruction)]
        depth = 1 + max((self.depth.get(each, _DEEPEST) for each in inputs), default=0)
        is_exact = all(step is not None and abs(step) < SHORT_STEP for step in shape[:3])
        is_checkable = not shape.wraps or _keeps_whole_steps(instruction)
        if is_early and is_exact and is_checkable and depth < _DEEPEST:
            self.depth[instruction] = depth
            if any(callee == id.name for id in GROUP_ID) or not self.by_group.isdisjoint(inputs):
                self.by_group.add(instruction)

    def _consider(self, instruction: Instruction) -> None:
        operands = instruction.operands
        if instruction.callee in _CLAMPS:
            self._consider_clamp(instruction)
        elif divisor := _divisor_of(instruction):
            self._consider_division(instruction, divisor)
        elif instruction.opcode == "select" and instruction.type is not I1:
            is_varying = [not self.analysis[each].is_uniform for each in operands[1:]]
            self._expect(operands[0], is_varying[0] if is_varying[0] != is_varying[1] else None)
        elif instruction.opcode == "br" and operands:
            first, second = (self._weight(instruction.block, each) for each in instruction.targets)
            is_clear = max(first, second) > 2 * min(first, second)
            self._expect(operands[0], first > second if is_clear else None)
            self._consider_loop_guard(instruction)

    def _consider_clamp(self, clamp: Instruction) -> None:
        for value, bound in (clamp.operands, clamp.operands[::-1]):
            if self._is_testable(value, bound):
                self.prediction.assumptions[Assumption(value, _CLAMPS[clamp.callee], bound)] = None
                self.prediction.replacements[clamp] = value

    def _consider_division(self, division: Instruction, divisor: Value) -> None:
        """An index that is split into row and column, or wrapped round, seldom changes row."""
        dividend, known = division.operands[0], as_integer(divisor)
        shape, is_long = self.analysis[dividend], known is None or known >= _SHORTEST_ROW
        if (
            is_long
            and self._is_testable(dividend, divisor)
            and shape.lane in (1, -1)
            and not shape.row
        ):
            sign = "s" if division.opcode in ("sdiv", "srem") else "u"
            self.prediction.assumptions[Assumption(dividend, sign + ONE_QUOTIENT, divisor)] = None
            self.prediction.divisions[division] = divisor

    def _consider_loop_guard(self, branch: Instruction) -> None:
        """In `for (i = local id; i < n; …)`, every item usually has a first trip."""
        condition, flow = branch.operands[0], self.analysis.flow
        if not isinstance(condition, Instruction) or condition.opcode != "icmp":
            return
        for outcome, target in zip((True, False), branch.targets, strict=True):
            header = target.successors[0] if len(target.successors) == 1 else target
            loop = flow.loop_of.get(header)
            if loop in self.analysis.divergent_loops and loop and branch.block not in loop.blocks:
                for mirrored in (False, True):
                    test = as_assumption(condition, outcome, mirrored)
                    is_bounded = (
                        test.predicate[1:] in ("lt", "le") and as_integer(test.bound) is None
                    )
                    if is_bounded and self._is_testable(test.value, test.bound, is_local=True):
                        self._assume(condition, test, outcome)

    def _assume(self, comparison: Instruction, test: Assumption, outcome: bool) -> None:
        if comparison not in self.prediction.replacements:
            self.prediction.assumptions[test] = None
            self.prediction.replacements[comparison] = constant(I1, outcome)

    def _is_testable(self, value: Value, bound: Value, is_local: bool = False) -> bool:
        """A test of the local id alone goes both ways in every group, so there is no interior."""
        return (
            value in (self.depth if is_local else self.by_group)
            and isinstance(value.type, types.IntType)
            and value.type.bits >= 32
            and self.analysis[value].is_affine
            and (not isinstance(bound, Instruction) or bound in self.depth)
            and self.analysis[bound].is_uniform
        )

    def _expect(self, condition: Value, outcome: bool | None) -> None:
        """Predict the comparisons in a condition, given the outcome that leads to more work."""
        if not isinstance(condition, Instruction) or condition in self.prediction.replacements:
            return
        operands = condition.operands
        if condition.opcode == "icmp":
            self._expect_comparison(condition, outcome)
        elif condition.opcode == "xor" and operands[1] is TRUE:
            self._expect(operands[0], None if outcome is None else not outcome)
        elif logic := _as_logic(condition):
            is_conjunction, parts = logic
            for part in parts:
                self._expect(part, outcome if outcome == is_conjunction else None)

    def _expect_comparison(self, comparison: Instruction, outcome: bool | None) -> None:
        mirrored = not self._is_testable(comparison.operands[0], comparison.operands[1])
        test = as_assumption(comparison, True, mirrored)
        if not self._is_testable(test.value, test.bound):
            return
        known, relation = as_integer(test.bound), test.predicate[-2:]
        rises = all((step or 0) >= 0 for step in self.analysis[test.value][:3])
        if relation in ("eq", "ne"):
            outcome = relation == "ne"
        elif known is not None and abs(known) < _NEAR_ZERO and rises:
            outcome = relation in ("gt", "ge")
        if outcome is not None:
            self._assume(comparison, as_assumption(comparison, outcome, mirrored), outcome)

    def _weight(self, source: Block, target: Block) -> int:
        """Estimate the work that only this edge leads to."""
        flow = self.analysis.flow
        others = (each for each in flow.predecessors[target] if each is not source)
        return self.weights[target] if all(flow.dominates(target, each) for each in others) else 0


def _keeps_whole_steps(instruction: Instruction) -> bool:
    """Tell whether short steps that hold modulo 2^32 are exact wherever no extension wraps.

    A large factor, such as 2^32 - 1, makes a long step that only looks short.
    """
    if instruction.opcode == "mul":
        return abs(as_integer(instruction.operands[1]) or 0) < SHORT_STEP
    return instruction.opcode in ("sext", "zext", "add", "sub", "shl")


def _divisor_of(instruction: Instruction) -> Value | None:
    """Return what an instruction divides by, if it is a division, a shift or a low mask."""
    if instruction.opcode in DIVISIONS:
        return instruction.operands[1]
    known = as_integer(instruction.operands[1]) if instruction.opcode in ("lshr", "and") else None
    if known is None or known <= 0:
        return None
    divisor = 1 << min(known, 64) if instruction.opcode == "lshr" else known + 1
    is_power = divisor & (divisor - 1) == 0 and divisor < 2**31
    return constant(instruction.type, divisor) if is_power else None


def _is_guarded_quotient(instruction: Instruction) -> bool:
    if instruction.opcode != "udiv" or not isinstance(
        divisor := instruction.operands[1], Instruction
    ):
        return False
    return divisor.callee == "llvm.umax" and as_integer(divisor.operands[1]) == 1


def _as_logic(condition: Instruction) -> tuple[bool, list[Value]] | None:
    """Return whether a condition is a conjunction, and its parts; None if it is no and or or."""
    operands = condition.operands
    if condition.opcode in ("and", "or"):
        return condition.opcode == "and", operands
    if condition.opcode == "select" and as_integer(operands[2]) == 0:
        return True, operands[:2]
    if condition.opcode == "select" and operands[1] is TRUE:
        return False, operands[::2]
    return None


def _subtree_weights(analysis: Analysis) -> Mapping[Block, int]:
    flow = analysis.flow
    weights = {
        block: sum(1 for _ in block) * 8 ** min(flow.depth(block), 3) for block in flow.order
    }
    for block in flow.order[:0:-1]:
        weights[flow.dominator[block]] += weights[block]
    return weights
