"""An area of interest: some components of the entities around a point, or around an entity as it moves."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec
import numpy as np

from worldstore.catalog.composition import unknown
from worldstore.declare import types as t
from worldstore.declare.placements import ModelPlacement, default_spatial
from worldstore.declare.schema import CHUNK_BIAS
from worldstore.declare.values import UNSIGNED_TEXT
from worldstore.engine import visibility
from worldstore.engine.caller import Caller
from worldstore.engine.spatial import Space
from worldstore.engine.write_set import WriteSet
from worldstore.errors import InvalidArguments, LimitExceeded, quote
from worldstore.live.columns import CHUNK, KEY
from worldstore.live.deltas import ENTITIES, Changes, Delta
from worldstore.live.routing import Link, Routers, Watch
from worldstore.live.view import View, difference
from worldstore.tables import grid
from worldstore.tables.row_map import ABSENT
from worldstore.tables.table import Table


class Area(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """It has one of `center` and `follow`, and one of `radius` and `chunks`."""

    components: tuple[str, ...]
    center: tuple[float, ...] | None = None
    follow: int | str | None = None
    radius: float | None = None
    chunks: int | None = None
    """How many in each direction, beyond the center's own."""
    space: int | None = None
    spatial: str | None = None


@dataclass(frozen=True)
class _Center:
    space: int
    point: tuple[float, ...]


class AreaView(View):
    def __init__(self, routers: Routers, touched_views: dict[View, None], caller: Caller, area: Area) -> None:
        super().__init__(routers, touched_views, caller)
        self._area = area
        self._spatial, self._shown = _tables_of(self._work, caller, area)
        self._size = self._spatial.schema.placement.chunk_size
        self._anchor = _anchor_of(area)
        self._others_placing = [] if self._anchor is None else _others_placing(self._work, caller, self._spatial)
        self._center = None
        if self._anchor is None:
            point = Space(self._work, self._spatial.schema.cls, area.space or 0).point(
                area.center, CHUNK_BIAS * self._size
            )
            self._center = _Center(area.space or 0, tuple(point))
        self._width = _width_of(area, self._size, self._work.module.config.limits.area_chunks)
        self._corners: tuple[int, int] | None = None
        self._chunks: set[int] = set()
        self._inside: set[int] = set()
        self._held: dict[Table, set[t.Cell]] = {table: set() for table in self._shown}
        self._by_chunk: list[tuple[Watch, Link | None]] = []

    @property
    def tables(self) -> list[Table]:
        return [self._spatial, *self._shown, *self._others_placing]

    @property
    def watched_keys(self) -> int:
        return self._width**2 * (len({self._spatial, *self._shown}) + 1)

    def open(self) -> None:
        self._center = self._center if self._anchor is None else self._anchors_place()
        self._inside = self._search()
        for table, held in self._held.items():
            held.update(
                e for e in self._inside if (cells := table.read(e)) is not None and self._shows(table, e, cells)
            )
        self._check_size(sum(map(len, self._held.values())))
        placing, through_place = self._toucher(self._spatial), Link(KEY, self._spatial, KEY)
        moving, leaving = Watch(self._spatial, placing), Watch(self._work.away, placing)
        others = [Watch(table, self._toucher(table)) for table in self._shown if table is not self._spatial]
        self._by_chunk = [(moving, None), *((watch, through_place) for watch in (leaving, *others))]
        anchoring = [Watch(table, placing) for table in self._others_placing]
        for watch in (moving, *others, *anchoring):
            self._follow_sight(watch)
        for watch in (moving, leaving, *anchoring) if self._anchor is not None else ():
            self._place(watch, None, KEY, [self._anchor])
        self._cover(self._rectangle())

    def close(self) -> None:
        self._cover(None)
        super().close()

    def rows(self) -> dict[Table, Iterable[t.Cell]]:
        return dict(self._held)

    def _settle(self, touched: dict[Table, set[t.Cell]], changes: Changes) -> Delta:
        placed = touched.get(self._spatial, set())
        if self._anchor in placed and (center := self._anchors_place()) != self._center:
            crossing = self._move(center, touched)
        else:
            crossing = {entity for entity in placed if self._contains(entity) != (entity in self._inside)}
        self._inside ^= crossing
        keys = {table: crossing.union(touched.get(table, ())) for table in self._shown}
        return Delta(
            [difference(changes, table, keys[table], partial(self._shows, table), self._held[table]) for table in keys]
        )

    def _move(self, center: _Center | None, touched: dict[Table, set[t.Cell]]) -> set[int]:
        """Gives the entities that enter or leave."""
        self._center, corners = center, self._corners
        self._cover(self._rectangle())
        inside = self._search()
        # One that moved along may have gained a component in a chunk that was not yet watched.
        for table, held in self._held.items() if corners != self._corners else ():
            touched.setdefault(table, set()).update(filter(table.has, inside - held))
        return self._inside ^ inside

    def _shows(self, table: Table, entity: int, cells: t.Cells) -> bool:
        if entity not in self._inside:
            return False
        schema = table.schema
        return schema.audience is None or visibility.sees(self._work, self._caller, schema, entity, cells)

    def _place_of(self, entity: int, table: Table) -> t.Cells | None:
        """Its spatial row, unless it is away or out of the caller's sight."""
        cells, schema = table.read(entity), table.schema
        if cells is None or self._work.away.has(entity):
            return None
        return cells if schema.public or visibility.sees(self._work, self._caller, schema, entity, cells) else None

    def _anchors_place(self) -> _Center | None:
        for table in (self._spatial, *self._others_placing):
            if (cells := self._place_of(self._anchor or 0, table)) is not None:
                point, chunk = table.place(cells)
                if len(point) < len(self._spatial.schema.placement.axes):
                    point.insert(1, 0.0)
                return _Center(chunk >> grid.SPACE_SHIFT, tuple(map(float, point)))
        return None

    def _contains(self, entity: int) -> bool:
        cells = self._place_of(entity, self._spatial)
        if cells is None or self._center is None:
            return False
        point, chunk = self._spatial.place(cells)
        if chunk not in self._chunks or self._area.radius is None:
            return chunk in self._chunks
        return math.sqrt(_squared(point, self._center.point)) <= self._area.radius

    def _search(self) -> set[int]:
        """Just those that `_contains` would pass."""
        tree, corners, away = self._spatial.chunks, self._rectangle(), self._work.away
        if tree is None or corners is None or self._center is None:
            return set()
        rows = tree.rows_in_rectangle(*corners)
        entities = tree.entities.take(rows)
        if self._area.radius is not None:
            entities = entities[
                np.sqrt(_squared(tree.points.take(rows, axis=0).T, self._center.point)) <= self._area.radius
            ]
        if len(away):
            entities = entities[away.row_map.get_many(entities) == ABSENT]
        found = set(entities.tolist())
        sees_all = visibility.sees_all(self._caller, self._spatial.schema)
        return found if sees_all else {entity for entity in found if self._place_of(entity, self._spatial) is not None}

    def _rectangle(self) -> tuple[int, int] | None:
        if self._center is None:
            return None
        ends = []
        for coordinate in (self._center.point[0], self._center.point[-1]):
            if (radius := self._area.radius) is None:
                middle, count = grid.chunk_coordinate(coordinate, self._size), self._area.chunks or 0
                ends.append((max(middle - count, -CHUNK_BIAS), min(middle + count, CHUNK_BIAS - 1)))
            else:
                reach = radius + 1e-12 * (radius + abs(coordinate))  # A rounded distance may be a little short.
                low, high = (grid.chunk_coordinate(coordinate + step, self._size) for step in (-reach, reach))
                ends.append((low, high))
        corner, opposite = (grid.pack_chunk(self._center.space, x, z) for x, z in zip(*ends, strict=True))
        return corner, opposite

    def _cover(self, corners: tuple[int, int] | None) -> None:
        """Watch the chunks between these corners, and no others."""
        if corners == self._corners:
            return
        chunks = set() if corners is None else set(_chunks_between(*corners))
        entered, left = chunks - self._chunks, self._chunks - chunks
        for watch, link in self._by_chunk:
            self._routers.add(watch, link, CHUNK, entered)
            self._routers.remove(watch, link, CHUNK, left)
        self._corners, self._chunks = corners, chunks


def _chunks_between(corner: int, opposite: int) -> Iterable[int]:
    strips = range(corner >> grid.AXIS_BITS, (opposite >> grid.AXIS_BITS) + 1)
    depth = range(corner & grid.AXIS_MASK, (opposite & grid.AXIS_MASK) + 1)
    return (strip << grid.AXIS_BITS | z for strip in strips for z in depth)


def _squared(axes: Any, center: tuple[float, ...]) -> Any:
    """For one point and for columns alike, so that both round the same way."""
    total = 0.0
    for axis, middle in zip(axes, center, strict=True):
        total = total + (axis - middle) * (axis - middle)
    return total


def _tables_of(work: WriteSet, caller: Caller, area: Area) -> tuple[Table, list[Table]]:
    """The spatial component, and those to send."""
    visible = [table for table in work.rules.components if visibility.knows_of(caller, table.schema)]
    names = {name: table for table in visible for name in (table.schema.name, table.schema.key)}
    for name in filter(None, (area.spatial, *area.components)):
        if name not in names and (name != ENTITIES or name == area.spatial):
            raise unknown("component", name, names)
    shown = list(dict.fromkeys(names.get(name, work.entities) for name in area.components if name))
    candidates = [[names[area.spatial]]] if area.spatial else [shown, visible]
    spatial = next(filter(None, ([table for table in each if table.schema.spatial] for each in candidates)), [])
    spatial = default_spatial(spatial)
    if not shown:
        raise InvalidArguments("invalid_area", "An area needs one or more components.")
    if len(spatial) != 1:
        message = f"An area needs one spatial component, and there are {len(spatial)} to choose from."
        raise InvalidArguments("invalid_area", message, "Name one as spatial.")
    return spatial[0], shown


def _others_placing(work: WriteSet, caller: Caller, spatial: Table) -> list[Table]:
    """An area of placements can follow an entity that is none, such as a player, by the world's own components."""
    others = [table for table in work.rules.components if table.schema.spatial and table is not spatial]
    known = [table for table in others if visibility.knows_of(caller, table.schema)]
    return known if spatial.schema.cls is ModelPlacement else []


def _anchor_of(area: Area) -> int | None:
    if (area.center is None) == (area.follow is None) or (area.follow is not None and area.space is not None):
        raise InvalidArguments("invalid_area", "An area has a center, with its space, or an entity to follow.")
    if area.follow is not None and not (UNSIGNED_TEXT.fullmatch(str(area.follow)) and int(area.follow) <= t.U64.high):
        raise InvalidArguments("invalid_area", f"{quote(area.follow)} is not an entity id.")
    return None if area.follow is None else int(area.follow)


def _width_of(area: Area, chunk_size: float, limit: int) -> int:
    """In chunks, at most."""
    extents = [extent for extent in (area.radius, area.chunks) if extent is not None]
    if len(extents) != 1 or not extents[0] >= 0:
        raise InvalidArguments("invalid_area", "An area has a radius or a number of chunks, which is not negative.")
    width = 2 * extents[0] + 1 if area.radius is None else 2 * area.radius / chunk_size + 2
    if width > math.sqrt(limit):
        raise LimitExceeded("area_too_large", f"An area covers at most {limit} chunks (limits.area_chunks).")
    return int(width)
