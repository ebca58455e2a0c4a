"""Spatial queries. Each takes the candidates of a rectangle of chunks, then tests their points exactly."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from worldstore.catalog.composition import wrong_dimensions
from worldstore.declare import values
from worldstore.declare.arrow_form import Array
from worldstore.declare.schema import CHUNK_BIAS, SPACE_COUNT
from worldstore.declare.types import FloatType
from worldstore.engine import away, kinds
from worldstore.engine.block_search import points_in
from worldstore.engine.column_checks import ascending
from worldstore.engine.neighbours import close_pairs, close_to, lengths
from worldstore.engine.overlay import Overlay
from worldstore.engine.read_options import check_label, is_whole
from worldstore.engine.write_set import WriteSet
from worldstore.errors import InvalidArguments, quote
from worldstore.tables import grid

MAX_QUERY_COORDINATE = 1e100
"""Small enough that a squared distance cannot overflow."""
_ROUNDING = 1e-12
_NOT_POINTS = (set, frozenset, dict, bytes)
"""They can give numbers, but not coordinates in order."""
_pack_number = values.packer(FloatType(64), {})

Points = tuple[Array, Array]
"""Entities, and a row of coordinates for each."""


class Space:
    """One space of one spatial component, optionally narrowed to a layer or a tag, as the transaction sees it."""

    __slots__ = ("_chunk_size", "_layer", "_space", "_table", "_tag", "_tree", "_work")

    def __init__(
        self, work: WriteSet, component: Any, space: int, layer: str | None = None, tag: str | None = None
    ) -> None:
        table = work.components[component]
        if table.chunks is None:
            raise InvalidArguments("not_spatial", f"{table.schema.cls.__name__} is not a spatial component.")
        if layer is not None or tag is not None:
            check_label("layer", layer)
            check_label("tag", tag)
        self._work, self._table, self._tree, self._layer = work, table, table.chunks, layer
        self._tag = tag
        self._chunk_size = table.schema.placement.chunk_size
        plain = type(space) is int and 0 <= space < SPACE_COUNT
        self._space = space if plain else _whole("space", space, 0, SPACE_COUNT - 1)

    def distances(self, center: Any, radius: float) -> tuple[Array, Array]:
        """The entities at most `radius` away, in no order, and how far each is."""
        point, radius = self.point(center), _radius(radius)
        entities, points = self._around(point, point, radius)
        points -= point
        with np.errstate(over="ignore"):  # A lent column may hold anything for now.
            distances = lengths(points)
        inside = distances <= radius
        return entities[inside], distances[inside]

    def within(self, center: Any, radius: float) -> list[int]:
        work, tree = self._work, self._tree
        if self._layer is not None or self._tag is not None or self._table in work.writes or away.anyone(work):
            return _in_id_order(self.distances(center, radius)[0])
        # No candidate is hidden or has moved, so only the hits need their ids fetched.
        point, radius = self.point(center), _radius(radius)
        rows = tree.rows_in_rectangle(*self._rectangle(point, point, radius)).astype(np.intp)
        return _in_id_order(tree.entities[rows[close_to(point, radius, tree.points.take(rows, 0))]])

    def overlapping(self, center: Any, radius: float) -> list[int]:
        radius = _radius(radius)
        entities, distances = self.distances(center, radius + kinds.largest_bounds_radius(self._work))
        bounds, places = kinds.kind_values(self._work, entities, "bounds_radius")
        return _in_id_order(entities[distances <= radius + np.array(bounds, np.float64)[places]])

    def nearest(self, center: Any, count: int, radius: float) -> tuple[Array, Array]:
        """Up to `count` entities and their distances: nearest first, and by id among equals."""
        count, limit = _whole("count", count, 0, 2**63), _radius(radius)
        whole_world = 4 * (CHUNK_BIAS * self._chunk_size + max(map(abs, self.point(center))))
        reach = self._chunk_size / 2
        while True:
            entities, distances = self.distances(center, min(reach, limit))
            if len(entities) >= count or reach >= min(limit, whole_world):
                order = np.lexsort((entities, distances))[:count]
                return entities[order], distances[order]
            reach = reach * 3 if reach < CHUNK_BIAS * self._chunk_size else whole_world

    def in_box(self, low: Any, high: Any) -> list[int]:
        low, high = self.point(low, math.inf), self.point(high, math.inf)
        entities, points = self._around(low, high, 0)
        return _in_id_order(entities[((points >= low) & (points <= high)).all(axis=1)])

    def in_chunk(self, chunk: Any) -> list[int]:
        chunk = self.checked_chunk(chunk)
        return _in_id_order(self._visible(self._tree.rows_in_chunks([chunk]), chunk, chunk)[0])

    def checked_chunk(self, chunk: Any) -> int:
        """The index of a chunk that is given as that, or as `(chunk_x, chunk_z)`."""
        if isinstance(chunk, np.ndarray):
            chunk = chunk.tolist()
        if isinstance(chunk, tuple | list):
            if len(chunk) != 2:
                message = f"A chunk is a chunk index or (chunk_x, chunk_z), not {quote(chunk)}."
                raise InvalidArguments("invalid_coordinate", message)
            x, z = (_whole("A chunk coordinate", part, -CHUNK_BIAS, CHUNK_BIAS - 1) for part in chunk)
            chunk = grid.pack_chunk(self._space, x, z)
        return _whole("chunk", chunk, 0, 2**64 - 1)

    def chunk_index(self, point: Any) -> int:
        return grid.chunk_of(self._space, self.point(point, CHUNK_BIAS * self._chunk_size), self._chunk_size)

    def within_many(self, centers: Any, radius: Any) -> tuple[Array, Array]:
        centers, radii = self._centers(centers, radius)
        if not len(centers):
            return np.empty(0, np.intp), np.empty(0, np.uint64)
        reach = float(radii.max())
        corner, opposite = self._rectangle(centers.min(axis=0).tolist(), centers.max(axis=0).tolist(), reach)
        pad = reach + _ROUNDING * (reach + float(np.abs(centers).max()))
        if 2.1 * pad < self._chunk_size:
            # Each circle lies in the chunks of its four corners, however far apart the centers are.
            corners = [(centers[:, 0] + x, centers[:, -1] + z) for x in (-pad, pad) for z in (-pad, pad)]
            chunks = np.concatenate([grid.chunks_of(self._space, x, z, self._chunk_size) for x, z in corners])
            rows = self._tree.rows_in_chunks(ascending(chunks).tolist())
        else:
            rows = self._tree.rows_in_rectangle(corner, opposite)
        entities, points = self._visible(rows, corner, opposite)
        queries, hits = close_pairs(centers, radii, points, self._work.module.config.limits.spatial_pairs)
        order = np.lexsort((entities[hits], queries))
        return queries[order], entities[hits[order]]

    def point(self, given: Any, limit: float = MAX_QUERY_COORDINATE) -> list[float]:
        if isinstance(given, _NOT_POINTS):
            raise self._not_a_point(given)
        try:
            point = [value if type(value) is float else _pack_number(value) for value in given]
        except (TypeError, values.Mismatch):
            raise self._not_a_point(given) from None
        if len(point) != self._tree.points.shape[1]:
            raise wrong_dimensions(self._table.schema, len(point))
        for value in point:
            if not -limit <= value <= limit:
                raise InvalidArguments(
                    "invalid_coordinate", f"The coordinate {value} is not a number within ±{limit:g}."
                )
        return point

    def _not_a_point(self, given: Any) -> InvalidArguments:
        schema = self._table.schema
        hint = f"Write it as ({', '.join(schema.fields[at].name for at in schema.placement.axes)})."
        return InvalidArguments("invalid_coordinate", f"A point is a sequence of numbers, not {quote(given)}.", hint)

    def _centers(self, centers: Any, radius: Any) -> tuple[Array, Array]:
        dimensions = self._tree.points.shape[1]
        try:
            points = np.asarray(centers, np.float64) if len(centers) else np.empty((0, dimensions))
            radii = np.broadcast_to(np.asarray(radius, np.float64), (len(points),))
        except (TypeError, ValueError, OverflowError):
            message = "within_many takes an array of points, and one radius or one for each."
            raise InvalidArguments("invalid_coordinate", message) from None
        if points.ndim != 2 or points.shape[1] != dimensions:
            raise wrong_dimensions(self._table.schema, points.shape[1] if points.ndim == 2 else 1)
        if len(points):
            self.point(np.abs(points).max(axis=0))
            _radius(radii.min())
        return points, radii

    def _rectangle(self, low: Sequence[float], high: Sequence[float], reach: float) -> tuple[int, int]:
        """The corner chunks. A point whose rounded distance is `reach` may lie a little further, hence the padding."""
        if reach:
            reach += _ROUNDING * (reach + max(abs(low[0]), abs(low[-1]), abs(high[0]), abs(high[-1])))
        return grid.corners(self._space, low, high, reach, self._chunk_size)

    def _around(self, low: Sequence[float], high: Sequence[float], reach: float) -> Points:
        corner, opposite = self._rectangle(low, high, reach)
        return self._visible(self._tree.rows_in_rectangle(corner, opposite), corner, opposite)

    def _visible(self, rows: Array, corner: int, opposite: int) -> Points:
        """The committed `rows` as this transaction has left them, and its own rows between the corner chunks."""
        entities, points = self._tree.entities.take(rows), self._tree.points.take(rows, axis=0)
        if self._table in self._work.writes:
            entities, points = _with_pending(self._work.overlay(self._table), entities, points, corner, opposite)
        if away.anyone(self._work):
            keep = ~self._work.contains_many(self._work.away, entities)
            entities, points = entities[keep], points[keep]
        if self._layer is None and self._tag is None:
            return entities, points
        for field, name in (("spatial_layers", self._layer), ("tags", self._tag)):
            if name is not None:
                keep = kinds.having(self._work, entities, field, name)
                entities, points = entities[keep], points[keep]
        return entities, points


def _with_pending(overlay: Overlay, entities: Array, points: Array, corner: int, opposite: int) -> Points:
    table = overlay.table
    keep = ~np.fromiter(map(overlay.rows.__contains__, entities.tolist()), np.bool_, len(entities))
    found: list[Points] = []
    for block in overlay.blocks:
        if block.touches(table.schema.placement.fields):
            keep &= ~block.find_many(entities)[0]
            found.append(points_in(block, corner, opposite))
    by_chunk = overlay.points_by_chunk()
    moved = [item for chunk in grid.among(by_chunk, corner, opposite) for item in by_chunk[chunk].items()]
    if moved:
        found.append((np.array([entity for entity, _ in moved], np.uint64), np.array([point for _, point in moved])))
    found.append((entities[keep], points[keep]))
    return np.concatenate([part[0] for part in found]), np.concatenate([part[1] for part in found], dtype=np.float64)


def _in_id_order(entities: Array) -> list[int]:
    entities.sort()
    ids: list[int] = entities.tolist()
    return ids


def _radius(given: Any) -> float:
    try:
        radius = given if type(given) is float else float(_pack_number(given))
    except values.Mismatch:
        radius = math.nan
    if not radius >= 0:
        raise InvalidArguments("invalid_radius", f"A radius is a number that is not negative, not {quote(given)}.")
    return radius


def _whole(name: str, given: Any, low: int, high: int) -> int:
    if not is_whole(given) or not low <= given <= high:
        raise InvalidArguments(
            "out_of_range", f"{name} must be a whole number from {low} to {high}, not {quote(given)}."
        )
    return int(given)
