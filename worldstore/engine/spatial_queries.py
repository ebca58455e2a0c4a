"""The part of a reducer's API that asks about space."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from worldstore.declare import rows
from worldstore.declare.marks import Entity
from worldstore.engine.spatial import Space
from worldstore.engine.write_set import WriteSet

Named: TypeAlias = type[rows.Component] | str
"""A component, by its class, its table name or its key."""
Point: TypeAlias = Sequence[float] | NDArray[Any]
Entities: TypeAlias = NDArray[np.uint64]


class SpatialQueries:
    """`layer` and `tag` narrow a query to the entities that have them."""

    __slots__ = ("_work",)

    def __init__(self, work: WriteSet) -> None:
        self._work = work

    def within(
        self,
        component: Named,
        center: Point,
        radius: float,
        layer: str | None = None,
        *,
        tag: str | None = None,
        space: int = 0,
    ) -> list[Entity]:
        """The entities at a distance of at most `radius`, in id order."""
        return Space(self._work, component, space, layer, tag).within(center, radius)  # type: ignore[return-value]

    def overlapping(
        self,
        component: Named,
        center: Point,
        radius: float,
        layer: str | None = None,
        *,
        tag: str | None = None,
        space: int = 0,
    ) -> list[Entity]:
        """Like `within`, but an entity counts if any of its bounds radius is in reach."""
        return cast("list[Entity]", Space(self._work, component, space, layer, tag).overlapping(center, radius))

    def in_box(
        self,
        component: Named,
        low: Point,
        high: Point,
        layer: str | None = None,
        *,
        tag: str | None = None,
        space: int = 0,
    ) -> list[Entity]:
        """The entities from `low` to `high` on every axis, both included, in id order."""
        return cast("list[Entity]", Space(self._work, component, space, layer, tag).in_box(low, high))

    def in_chunk(
        self,
        component: Named,
        chunk: int | tuple[int, int],
        layer: str | None = None,
        *,
        tag: str | None = None,
        space: int = 0,
    ) -> list[Entity]:
        """The entities in a chunk, in id order. `chunk` is a chunk index, or `(chunk_x, chunk_z)` in `space`."""
        return cast("list[Entity]", Space(self._work, component, space, layer, tag).in_chunk(chunk))

    def nearest(
        self,
        component: Named,
        center: Point,
        count: int = 1,
        layer: str | None = None,
        *,
        radius: float = math.inf,
        tag: str | None = None,
        space: int = 0,
    ) -> list[Entity]:
        """Up to `count` entities within `radius`: nearest first, and by id among equals."""
        return list(Space(self._work, component, space, layer, tag).nearest(center, count, radius)[0].tolist())

    def within_many(
        self,
        component: Named,
        centers: ArrayLike,
        radius: ArrayLike,
        layer: str | None = None,
        *,
        tag: str | None = None,
        space: int = 0,
    ) -> tuple[NDArray[np.intp], Entities]:
        """Every hit of many `within` queries, as two aligned arrays: the center's position, and the entity."""
        return Space(self._work, component, space, layer, tag).within_many(centers, radius)

    def chunk_index(self, component: Named, point: Point, *, space: int = 0) -> int:
        """The `chunk_index` that a row at this point has."""
        return Space(self._work, component, space).chunk_index(point)
