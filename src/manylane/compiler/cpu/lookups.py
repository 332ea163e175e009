"""Recognises kernels that only move data through a table or a list of indices."""

from ..ir import Function, Instruction, Value
from ..ir.nodes import CASTS
from ..passes.pointers import ACCESSES, address_of
from ..primitives import BARRIER
from ..target import Target
from ..vectorize.addresses import linear_form
from ..vectorize.analysis import Analysis

_LONGEST = 60  # Instructions.
_MOVES = CASTS | ACCESSES | {"getelementptr", "extractelement", "insertelement", "shufflevector"}


def may_be_lookup(function: Function, target: Target) -> bool:
    """Tell, more cheaply than a survey, whether `is_lookup` is worth asking."""
    instructions = function.instructions()
    return (
        not target.has_masks
        and len(instructions) <= _LONGEST
        and len(function.find("load")) > 1
        and not any(each.ordering or each.callee == BARRIER.name for each in instructions)
    )


def is_lookup(analysis: Analysis) -> bool:
    """Tell whether lanes would save less on arithmetic than it costs to fill them one by one."""
    function = analysis.function
    accesses = function.find("load", "store")
    scattered = [each for each in accesses if _follows_data(analysis, address_of(each))]
    work = sum(
        each.opcode not in _MOVES and each.type.bits > 1 and analysis[each].guess is None
        for each in function.instructions()
    )
    return bool(scattered) and work <= len(scattered)


def _follows_data(analysis: Analysis, address: Value) -> bool:
    """Tell whether a value that each item loads for itself is one of an address's terms."""
    terms = (term for term, _ in linear_form(address, modular=True)[0])
    return any(analysis[term].guess is None and _is_loaded(term) for term in terms)


def _is_loaded(value: Value) -> bool:
    while isinstance(value, Instruction) and value.opcode in _MOVES - ACCESSES:
        value = value.operands[0]
    return isinstance(value, Instruction) and value.opcode == "load"
