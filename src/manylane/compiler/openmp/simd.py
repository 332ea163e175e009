"""Lowers simd constructs: each iteration is a work-item to the vectoriser."""

from dataclasses import dataclass

from ..cpu.geometry import Geometry
from ..cpu.private import place_private_variables
from ..cpu.scalar import emit_scalar_loops
from ..cpu.storage import ALIGNMENT, Area, Storage
from ..cpu.tiles import TileLoops
from ..ir import Builder, Function, Instruction, Module, Parameter, Value, as_integer, constant
from ..ir.types import I8, I64, VOID, PointerType, array
from ..passes.cleanup import lower_switches, prune_branches, remove_dead_code, remove_hints
from ..passes.pointers import roots_of
from ..passes.reducible import make_reducible
from ..target import Target
from ..variant import Variant
from ..vectorize import tile
from ..vectorize.canonical import expose_strides
from ..vectorize.copies import expand_copies
from ..vectorize.obstacles import find_obstacle
from ..vectorize.records import settle_transpositions
from ..vectorize.scalarise import scalarise
from ..vectorize.setting import Setting
from . import marks
from .debug import adopt
from .outline import Outlined, begin_markers, number_of, outline
from .prepass import Plan

_MOST_PRIVATE_BYTES = 2048
"""For one iteration. Every lane's copy is on the thread's stack."""


@dataclass(frozen=True)
class Remark:
    """What became of a simd construct."""

    construct: int
    text: str


class _Loops(TileLoops):
    """Tiles that span at most `longest` iterations."""

    def __init__(self, body: Function, lanes: int, longest: int, setting: Setting) -> None:
        self.longest = longest
        super().__init__(body, Geometry(lanes, None), setting)

    def _widest(self) -> int:
        return min(super()._widest(), self.longest)

    def emit(self, builder: Builder, extents: list[Value]) -> None:
        """Keep the tail out of the main loop, unless each tile has tests to pass anyway."""
        if self.predictions or self.interior is None:
            super().emit(builder, extents)
            return
        zero, width = constant(I64, 0), self.tile.width
        whole = builder.binary("and", builder.intrinsic("smax", extents[0], 0), -width)
        with builder.count(zero, whole, width, self.setting.rolled()) as first:
            self._emit_tile(builder, self.interior, [first, zero, zero])
        with builder.count(whole, extents[0], self.tile.lanes, self.setting.rolled()) as first:
            self._emit_general(builder, [first, zero, zero], extents)


def lower_simd(module: Module, plan: Plan, target: Target, refusal: str = "") -> list[Remark]:
    """Replace each simd construct by vector loops; given a `refusal`, by a scalar one."""
    numbers = {number for number, kind in plan.kinds.items() if kind == "simd"}
    remarks, slots = [], dict[int, int]()
    for function in module.definitions():
        for begin in reversed(begin_markers(function, numbers)):
            number, outlined = number_of(begin), outline(module, function, begin, "simd")
            adopt(module, outlined.body, function)
            partials = {call.operands[0] for call in function.calls(marks.SLOTS)}
            count, text = _lower(module, outlined, plan.facts[number], partials, target, refusal)
            slots[number] = max(slots.get(number, 1), count)
            remarks.append(Remark(number, text))
            operands = [*outlined.captured, *begin.operands[1:]]
            Builder.before(function, begin).call(outlined.body.name, VOID, *operands)
            outlined.replace(function)
    for function in module.definitions():
        for call in function.calls(marks.SLOT_COUNT):
            call.erase(constant(I64, slots.get(number_of(call), 1)))
        for call in function.calls(marks.SLOTS):
            call.erase()
    return list(dict.fromkeys(remarks))


def _lower(
    module: Module,
    outlined: Outlined,
    facts: dict[str, int],
    partials: set[Value],
    target: Target,
    refusal: str,
) -> tuple[int, str]:
    """Put loops around a body. Return how many iterations they run at once, and a remark."""
    body, first, end = outlined.body, Parameter(I64, "first"), Parameter(I64, "end")
    body.parameters += [first, end]
    loop = Function(body.name, VOID, body.parameters, [], "alwaysinline nounwind", "internal")
    module.functions[loop.name], loop.location = loop, body.location
    builder = Builder(loop)
    extents = [builder.sub(end, first, "nsw"), constant(I64, 1), constant(I64, 1)]
    longest = _power_of_two_within(facts.get("safelen", marks.MOST_SLOTS))
    lanes = min(_power_of_two_within(facts.get("simdlen", target.lanes)), longest, 2 * target.lanes)
    if not refusal:
        _normalise(body)
        refusal = "its length is 1" if lanes == 1 else _obstacle(body)
    _number_iterations(body, first, 1 if refusal else lanes)
    if refusal:
        for alloca in body.find("alloca"):
            alloca.detach()
            builder.insert(alloca)
        emit_scalar_loops(builder, body, extents)
        builder.ret()
        return 1, f"not vectorised, because {refusal}"

    storage = Storage()
    place_private_variables(body, Geometry(lanes, None), storage, outlive_tiles=False)
    remove_dead_code(body)
    variant = Variant(small_buffers="small_arrays" in facts)
    setting = Setting(target, variant, module, keeps_order=True)  # OpenMP's forward dependences.
    loops = _Loops(body, lanes, longest, setting)
    loops.emit(builder, extents)
    builder.ret()
    settle_transpositions(loop)
    start, none = Builder.before(loop, loop.entry.terminator), constant(I64, 0)
    size = as_integer(storage.boundaries(start, none)[-1]) or 0
    if size:
        storage.place(start, [start.alloca(array(I8, size), ALIGNMENT)] * len(Area), none)
    pairs = zip(outlined.captured, body.parameters, strict=False)
    _unmask(loop, {parameter for value, parameter in pairs if roots_of(value) & partials})
    remove_dead_code(loop)
    return loops.tile.width, f"vectorised, {loops.tile}"


def _power_of_two_within(limit: int) -> int:
    return 1 << (max(limit, 1).bit_length() - 1)


def _normalise(body: Function) -> None:
    remove_hints(body, keep_variables=False)
    for call in body.calls(marks.ESCAPE) + body.calls("llvm.sideeffect"):
        call.erase()
    lower_switches(body)
    prune_branches(body)
    make_reducible(body)
    expose_strides(body)
    expand_copies(body)
    scalarise(body)


def _obstacle(body: Function) -> str:
    for call in body.calls():
        if ".simd." in call.callee:
            return "it holds another simd loop"
        is_opaque = not call.callee.startswith(("llvm.", "manylane.", "omp."))
        if is_opaque and (
            call.type is VOID or any(isinstance(each.type, PointerType) for each in call.operands)
        ):
            return f"it calls {call.callee}, which cannot be inlined"
    if sum(each.element.size for each in body.find("alloca")) > _MOST_PRIVATE_BYTES:
        return f"its private arrays take more than {_MOST_PRIVATE_BYTES} bytes"
    return find_obstacle(body)


def _number_iterations(body: Function, first: Value, lanes: int) -> None:
    for call in body.calls(marks.INDEX):
        builder = Builder.before(body, call)
        call.erase(builder.add(tile.INDEX[0](builder), first, "nuw nsw"))
    for call in [call for call in body.calls(marks.SLOT) if call.callee == marks.SLOT]:
        builder = Builder.before(body, call)
        packet, lane = (builder.resize(each(builder), I64) for each in (tile.PACKET, tile.LANE))
        call.erase(builder.add(builder.mul(packet, lanes, "nuw nsw"), lane, "nuw nsw"))


def _unmask(loop: Function, partials: set[Value]) -> None:
    """Access the partial results as whole vectors, so that they can live in registers."""
    for call in loop.calls("llvm.masked.load"):
        address, mask, otherwise = call.operands
        if roots_of(address) & partials:
            builder = Builder.before(loop, call)
            call.erase(builder.select(mask, builder.load(call.type, address, 1), otherwise))
    for call in loop.calls("llvm.masked.store"):
        if roots_of(call.operands[1]) & partials:
            _blend(Builder.before(loop, call), call)


def _blend(builder: Builder, store: Instruction) -> None:
    vector, address, mask = store.operands
    builder.store(builder.select(mask, vector, builder.load(vector.type, address, 1)), address, 1)
    store.erase()
