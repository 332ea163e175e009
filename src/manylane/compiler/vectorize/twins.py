"""Finds choices between two spellings of one index, which would make its access look scattered.

LLVM orders a sum in each arm of a branch to suit that arm, and then merges the arms' stores.
"""

from collections import Counter
from typing import NamedTuple

from ..ir import Builder, Function, Instruction, Type, Value, as_integer, constant, types
from ..ir.nodes import Opcode
from ..passes.cleanup import remove_dead_code

_DEPTH = 12


def merge_twins(function: Function) -> bool:
    """Compute an integer or an address once, if every way to a phi gives it the same value.

    Before:  %a = add i32 %xy, %z                ; in one arm, where %xy is %x + %y
             %b = add i32 %zy, %x                ; in the other
             %i = phi i32 [%a, %one], [%b, %other]
    After:   %i = %x + %y + %z                   ; which may wrap on the way
    """
    forms, is_changed = _Forms(), False
    for phi in function.find("phi"):
        if _is_index(phi.type) and len(found := {forms.number(v) for v in phi.operands}) == 1:
            # What all the ways compute from has been defined on each of them.
            start = next(each for each in phi.block if each.opcode != "phi")
            phi.erase(forms.emit(Builder.before(function, start), found.pop()))
            forms, is_changed = _Forms(), True
    if is_changed:
        remove_dead_code(function)
    return is_changed


def _is_index(type: Type) -> bool:
    return type in (types.I32, types.I64) or isinstance(type, types.PointerType)


class _Sum(NamedTuple):
    type: Type
    multiples: tuple[tuple[int, int], ...]  # Each form's number, with its factor.
    offset: int


class _Operation(NamedTuple):
    opcode: Opcode
    type: Type
    operands: tuple[int, ...]
    element: Type | None = None
    flags: str = ""


_Form = _Sum | _Operation | Value


class _Forms:
    """Numbers values so that sums which differ only in their order get one number."""

    def __init__(self) -> None:
        self._forms: list[_Form] = []
        self._numbers: dict[_Form, int] = {}
        self._seen: dict[Value, int] = {}

    def number(self, value: Value, depth: int = 0) -> int:
        if value not in self._seen:
            form = self._form(value, depth + 1) if depth < _DEPTH else value
            self._seen[value] = self._numbers.setdefault(form, len(self._forms))
            self._forms.append(form)
        return self._seen[value]

    def emit(self, builder: Builder, number: int) -> Value:
        form = self._forms[number]
        if isinstance(form, _Sum):
            total: Value = constant(form.type, form.offset)
            for term, factor in form.multiples:
                total = builder.add(builder.mul(self.emit(builder, term), factor), total)
            return total
        if isinstance(form, _Operation):
            operands = [self.emit(builder, each) for each in form.operands]
            operation = builder.emit(form.opcode, form.type, *operands)
            operation.element, operation.flags = form.element or operation.element, form.flags
            return operation
        return form

    def _form(self, value: Value, depth: int) -> _Form:
        if not _is_index(type := value.type):
            return value
        if (known := as_integer(value)) is not None:
            return _Sum(type, (), known % 2**type.bits)
        if not isinstance(value, Instruction):
            return value
        opcode, operands = value.opcode, value.operands
        if opcode in ("add", "sub"):
            return self._sum(value, [1, 1 if opcode == "add" else -1], depth)
        if opcode in ("mul", "shl") and (known := as_integer(operands[1])) is not None:
            return self._sum(value, [known if opcode == "mul" else 1 << known % type.bits], depth)
        if opcode not in ("mul", "sext", "zext", "getelementptr"):
            return value
        numbers = [self.number(each, depth) for each in operands]
        if opcode == "getelementptr":
            return _Operation(opcode, type, tuple(numbers), value.element, value.flags)
        is_signed = opcode == "zext" and "nneg" in value.flags
        return _Operation("sext" if is_signed else opcode, type, tuple(sorted(numbers)))

    def _sum(self, value: Instruction, factors: list[int], depth: int) -> _Sum:
        multiples: Counter[int] = Counter()
        offset, modulus = 0, 2**value.type.bits
        for operand, factor in zip(value.operands, factors, strict=False):
            form = self._forms[number := self.number(operand, depth)]
            inner = form if isinstance(form, _Sum) else _Sum(value.type, ((number, 1),), 0)
            multiples.update({term: factor * scale for term, scale in inner.multiples})
            offset += factor * inner.offset
        kept = sorted((term, n % modulus) for term, n in multiples.items() if n % modulus)
        return _Sum(value.type, tuple(kept), offset % modulus)
