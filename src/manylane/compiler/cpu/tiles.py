"""Runs a region in vector tiles: large unmasked ones where possible, masked packets elsewhere."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from math import gcd, prod

from ..ir import Block, Builder, Flow, Function, Value, constant
from ..ir.clone import clone_function
from ..ir.ssa import close_loops
from ..ir.types import I32, I64
from ..passes.pointers import address_of
from ..variant import Plan, Tier
from ..vectorize.analysis import Analysis, sources_for
from ..vectorize.assumptions import check_assumptions
from ..vectorize.cost import choose_tile, quick_columns
from ..vectorize.linearise import emit_function
from ..vectorize.packets import Packets
from ..vectorize.peel import peel_common_trips
from ..vectorize.predict import Prediction, predict
from ..vectorize.prefetch import insert_prefetches
from ..vectorize.setting import Setting
from ..vectorize.tile import INDEX, Tile
from .geometry import Geometry
from .rivals import may_lose_to_items, rival_tiles
from .scalar import emit_item

_UNKNOWN_WIDTH = 64
"""What an extent that is not known is taken to be a multiple of."""

_LARGEST_CLONED = 4000
"""In a region of more instructions, guards cost little and a second version much time."""

_MOST_ROUNDS = 4
_ITEMS_AHEAD = 1024
_ITEMS_BEYOND_NEAR_CACHES = 1 << 18


@dataclass
class _Version:
    """A region's function, analysed for one tile."""

    analysis: Analysis
    tile: Tile

    @classmethod
    def of(cls, function: Function, tile: Tile) -> "_Version":
        flow = Flow(function)
        close_loops(function, flow)
        return cls(Analysis(function, flow, tile.lanes, sources_for(tile)), tile)


class TileLoops:
    """Plans a region's vector code, and then emits it."""

    def __init__(self, region: Function, geometry: Geometry, setting: Setting) -> None:
        self.geometry, self.setting = geometry, setting
        self.general = _Version.of(region, Tile(geometry.lanes))
        self.interior: _Version | None = None
        self.predictions: list[Prediction] = []
        self.shares_columns = False
        self.rivals: set[Plan] = set()
        if setting.variant.tier is Tier.BEST and len(region.instructions()) <= _LARGEST_CLONED:
            self._plan_interior(region)
        elif setting.variant.tier is Tier.QUICK:
            columns = quick_columns(self.general.analysis, setting.target)
            while columns > 1 and self._is_ragged(Tile(geometry.lanes, columns)):
                columns //= 2
            if columns > 1:
                self.general = _Version.of(region, Tile(geometry.lanes, columns))

    @property
    def tile(self) -> Tile:
        return (self.interior or self.general).tile

    def _plan_interior(self, region: Function) -> None:
        probe = Tile(self.geometry.lanes, 2, 2)
        analysis = _Version.of(region, probe).analysis
        # A clamp that is gone may leave the next one with an affine operand.
        while (
            len(self.predictions) < _MOST_ROUNDS and (prediction := predict(analysis)).assumptions
        ):
            self.predictions.append(prediction)
            analysis = _Version.of(prediction.apply(), probe).analysis
        height = self.geometry.known_extents[1] or 1
        tile = choose_tile(analysis, self.setting, self._widest(), height)
        others, plan = rival_tiles(analysis, tile, self._widest()), self.setting.variant.plan
        self.rivals.update(others)
        if may_lose_to_items(analysis):
            self.rivals.add(Plan.OPPOSITE)
        tile = others.get(plan, tile) if plan else tile
        self.shares_columns = tile.rows > 1 and _shares_columns(analysis)
        if not self.predictions:
            analysis = _Version.of(clone_function(region, {}), probe).analysis
        is_large = prod(self.setting.variant.global_size or ()) >= _ITEMS_BEYOND_NEAR_CACHES
        prefetches = (self.setting.variant.streaming or is_large) and insert_prefetches(
            analysis, self._groups_ahead(tile), self.setting.streamed
        )
        peels = peel_common_trips(analysis, tile)
        if self.predictions or prefetches or peels or tile.packets[1:] or self._is_ragged(tile):
            self.interior = _Version.of(analysis.function, tile)

    def _widest(self) -> int:
        """Return the extent that a tile's width should divide."""
        geometry, variant = self.geometry, self.setting.variant
        width = geometry.known_extents[0]
        if width is None:
            size = geometry.local_size[0] if geometry.local_size else 0
            width = size if size >= _UNKNOWN_WIDTH else _UNKNOWN_WIDTH
        shapes = (p.analysis[each.value] for p in self.predictions for each in p.assumptions)
        has_side_edges = sum(bool(shape.lane) for shape in shapes) > 1
        has_rows = variant.dimensions != 1 or any(each.divisions for each in self.predictions)
        if has_side_edges and has_rows:  # Each row's first and last tile are slow.
            return gcd(width, 2 * geometry.lanes)
        return width

    def _groups_ahead(self, tile: Tile) -> int:
        """Return how many groups ahead memory should be fetched."""
        size = self.geometry.local_size
        if size is None:
            return 0
        return -(-_ITEMS_AHEAD // (size[0] * tile.rows if self.geometry.fused else prod(size)))

    def _is_ragged(self, tile: Tile) -> bool:
        """Tell whether the extents may leave a part of a tile."""
        width, height, _ = self.geometry.known_extents
        if self.geometry.fused and self.geometry.local_size and self.geometry.axes[0] == 0:
            width = self.geometry.local_size[0]
        return bool((width or 1) % tile.width or (height or 1) % tile.rows)

    def emit(self, builder: Builder, extents: list[Value]) -> None:
        """Emit the loops over a group's items."""
        zero, tile = constant(I64, 0), self.tile
        with builder.count(zero, extents[2]) as outer, self._over_plane(builder, extents) as (x, y):
            if self.interior is None:
                self._emit_general(builder, [x, y, outer], extents)
                return
            ends = [builder.add(x, tile.width, "nsw"), builder.add(y, tile.rows, "nsw")]
            if not self.predictions and not self._is_ragged(tile):
                self._emit_tile(builder, self.interior, [x, y, outer])
                return
            edge, after = map(builder.function.add_block, ("edge", "next_tile"))
            for end, extent in zip(ends, extents, strict=False) if self._is_ragged(tile) else ():
                self._require(builder, builder.compare("sle", end, extent), edge)
            for prediction in self.predictions:
                assumptions, origin = list(prediction.assumptions), [x, y, outer]
                hold = check_assumptions(builder, assumptions, prediction.analysis, tile, origin)
                self._require(builder, hold, edge)
            self._emit_tile(builder, self.interior, [x, y, outer])
            builder.jump(after)
            builder.block = edge
            limits = [builder.intrinsic("smin", *pair) for pair in zip(ends, extents, strict=False)]
            with (
                builder.count(y, limits[1], rolled=self.setting.rolled()) as row,
                builder.count(x, limits[0], tile.lanes, rolled=self.setting.rolled()) as column,
            ):
                self._emit_general(builder, [column, row, outer], extents)
            builder.jump(after)
            builder.block = after

    def _require(self, builder: Builder, condition: Value, otherwise: Block) -> None:
        following = builder.function.add_block("interior")
        builder.branch(condition, following, otherwise).metadata = self.setting.usually
        builder.block = following

    @contextmanager
    def _over_plane(self, builder: Builder, extents: list[Value]) -> Iterator[tuple[Value, Value]]:
        """Go along rows, unless the tiles of one column read the same memory in a loop."""
        zero, steps = constant(I64, 0), (self.tile.width, self.tile.rows)
        slow, fast = (0, 1) if self.shares_columns else (1, 0)
        # Unrolling settles tests of the local id, such as those of a tree or a scan.
        may_unroll = self.interior and self.interior.analysis.divergent_branches
        with (
            builder.count(zero, extents[slow], steps[slow], self.setting.rolled()) as outer,
            builder.count(
                zero, extents[fast], steps[fast], "" if may_unroll else self.setting.rolled()
            ) as inner,
        ):
            yield (inner, outer) if slow else (outer, inner)

    def _emit_general(self, builder: Builder, origin: list[Value], extents: list[Value]) -> None:
        count = None
        if self._is_ragged(self.general.tile):
            left = builder.sub(extents[0], origin[0])  # In a simd loop this may pass 32 bits.
            count = builder.resize(builder.intrinsic("smin", left, self.geometry.lanes), I32)
        if count is None or not self._may_be_few():
            self._emit_tile(builder, self.general, origin, count)
            return
        few, after = map(builder.function.add_block, ("few", "next_packet"))
        self._require(builder, builder.compare("sgt", count, self.geometry.lanes // 4), few)
        self._emit_tile(builder, self.general, origin, count)
        builder.jump(after)
        builder.block = few
        with builder.count(origin[0], extents[0], 1, self.setting.rolled()) as lane:
            emit_item(builder, self.general.analysis.function, [lane, *origin[1:]])
        builder.jump(after)
        builder.block = after

    def _may_be_few(self) -> bool:
        """Tell whether this may be a launch of a few long items, which lanes would only slow."""
        geometry, is_best = self.geometry, self.setting.variant.tier is Tier.BEST
        is_narrow = geometry.local_size is not None and geometry.local_size[0] < geometry.lanes // 2
        return is_best and geometry.fused and is_narrow and bool(self.general.analysis.flow.loops)

    def _emit_tile(
        self, builder: Builder, version: _Version, origin: list[Value], count: Value | None = None
    ) -> None:
        packets = Packets(builder, version.analysis, version.tile, self.setting)
        for index, value in zip(INDEX, origin, strict=True):
            for call in version.analysis.function.calls(index.name):
                packets.scalars[call, 0] = value
        mask = packets.full
        if count is not None:
            lanes = packets.numbers(I32, range(packets.lanes))
            mask = (builder.compare("slt", lanes, packets.splat(count)),)
        emit_function(packets, mask)


def _shares_columns(analysis: Analysis) -> bool:
    loads = (each for each in analysis.function.find("load") if analysis.flow.depth(each.block))
    shapes = (analysis[address_of(load)] for load in loads)
    return any(shape.lane != 0 and shape.row == 0 for shape in shapes)
