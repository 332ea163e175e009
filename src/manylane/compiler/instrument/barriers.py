"""Tells the checks where a work-item starts, waits for others, and ends."""

from collections.abc import Callable

from .. import primitives
from ..ir import TRUE, Builder, Function, Instruction, Value, constant
from ..ir.types import I64
from ..passes.cleanup import split_before
from .sites import Sites
from .variables import COPIED, COPY, FENCES, WAIT

Routine = Callable[..., Instruction]
"""Calls one of the routines for the work-item: (builder, name, *further arguments)."""


def item_numbers(builder: Builder) -> tuple[Value, Value, Value]:
    """Return the group's number, the item's within it, and the group's size."""

    def linear(ids: tuple[primitives.Primitive, ...], sizes: list[Value]) -> Value:
        number: Value = constant(I64, 0)
        for id, size in zip(ids[::-1], sizes[::-1], strict=True):
            number = builder.add(builder.mul(number, size), id(builder))
        return number

    counts: list[Value] = [count(builder) for count in primitives.GROUP_COUNT]
    sizes: list[Value] = [size(builder) for size in primitives.LOCAL_SIZE]
    items = builder.mul(builder.mul(sizes[0], sizes[1]), sizes[2])
    return linear(primitives.GROUP_ID, counts), linear(primitives.LOCAL_ID, sizes), items


def check_barriers(
    kernel: Function, sites: Sites, routine: Routine, exits: list[Instruction]
) -> None:
    """Surround each barrier, replace the markers, and go before each of the program's `exits`."""
    for ret in exits:
        routine(Builder.before(kernel, ret), "leave")
    for call in reversed(kernel.calls()):
        builder = Builder.before(kernel, call)
        if call.callee == primitives.BARRIER.name:
            routine(builder, "arrive", sites.add(builder, call, "barrier"))
            return_if(kernel, routine(Builder.after(kernel, call), "depart"), "ne")
        elif call.callee == primitives.SUB_GROUP_BARRIER.name:
            site = sites.add(builder, call, "sub-group barrier")
            routine(builder, "sub_group_barrier", site, primitives.SUB_GROUP_BALLOT(builder, TRUE))
        elif call.callee == FENCES:
            routine(builder, "fences", *call.operands)
        elif call.callee == COPY:
            routine(builder, "async", sites.add(builder, call, "asynchronous copy"), *call.operands)
        elif call.callee == COPIED:
            routine(builder, "copied")
        elif call.callee == WAIT:
            routine(builder, "async", 0, 0)
        if call.callee in (FENCES, COPY, COPIED, WAIT):
            call.erase()


def return_if(kernel: Function, answer: Instruction, predicate: str) -> None:
    """End the work-item right after a call, if its answer compares so with zero."""
    assert answer.next is not None
    builder = Builder(kernel, answer.block)
    rest, ended = split_before(kernel, answer.next), kernel.add_block("ended")
    builder.branch(builder.compare(predicate, answer, 0), ended, rest)
    Builder(kernel, ended).ret()
