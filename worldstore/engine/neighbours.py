"""Which points are close to which centers, for many centers at once."""

import math
import struct
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from worldstore.declare.arrow_form import Array
from worldstore.errors import LimitExceeded

_CELL_BITS = 24
_PACK = {axes: struct.Struct(f"{axes}d").pack for axes in (2, 3)}


def lengths(offsets: Array) -> Array:
    """Of each row. It uses up `offsets`, and sums the axes in order, so that every query rounds alike."""
    offsets *= offsets
    squares = offsets[:, 0] + offsets[:, 1]
    if offsets.shape[1] == 3:
        squares += offsets[:, 2]
    found: Array = np.sqrt(squares)
    return found


def close_to(center: Sequence[float], radius: float, points: Array) -> Array:
    """`lengths(points - center) <= radius`, quicker for few points, since nothing is broadcast. It uses up `points`."""
    flat = points.ravel()
    flat -= np.frombuffer(_PACK[len(center)](*center) * len(points))
    flat *= flat
    squares = flat[::3] + flat[1::3] + flat[2::3] if len(center) == 3 else flat[::2] + flat[1::2]
    close: Array = squares <= _greatest_square(radius)
    return close


@lru_cache(256)
def _greatest_square(radius: float) -> Array:
    """The greatest number whose rounded root is at most `radius`."""
    square = radius * radius
    while math.sqrt(square) > radius:
        square = math.nextafter(square, 0)
    while square < math.inf and math.sqrt(above := math.nextafter(square, math.inf)) <= radius:
        square = above
    return np.array(square)


def close_pairs(centers: Array, radii: Array, points: Array, limit: int) -> tuple[Array, Array]:
    """The positions in `centers` and in `points` of each pair that is at most that center's radius apart.

    Points are sorted into square cells as wide as the largest radius, so a center need only try nine cells.
    """
    usable = np.flatnonzero(np.isfinite(points).all(axis=1))
    if not len(usable):
        return usable, usable
    ground = points[usable][:, [0, -1]]
    origin = ground.min(axis=0)
    extent = float((ground.max(axis=0) - origin).max())
    width = max(min(float(radii.max()), 1e200) * 1.001, extent / (1 << _CELL_BITS - 2), 1e-6)

    def cells(coordinates: Array) -> Array:
        cell = np.clip(np.floor((coordinates - origin) / width), -2, 1 << _CELL_BITS - 1).astype(np.int64) + 3
        return np.asarray(cell[:, 0] << _CELL_BITS | cell[:, 1])

    keys = cells(ground)
    order = np.argsort(keys)
    keys = keys[order]
    homes = cells(centers[:, [0, -1]])
    by_home = np.argsort(homes)  # Searching in order is several times quicker.
    strips = ((np.array([[-1], [0], [1]]) << _CELL_BITS) + homes[by_home]).ravel()
    starts = keys.searchsorted(strips - 1)
    counts = keys.searchsorted(strips + 1, side="right") - starts
    if (total := int(counts.sum())) > limit:
        message = f"within_many would test {total} pairs, and the limit is {limit} (limits.spatial_pairs)."
        raise LimitExceeded("too_many_pairs", message, "Use a smaller radius, or fewer centers at a time.")
    queries = np.repeat(np.tile(by_home, 3), counts)
    hits = usable[order[np.arange(total) + np.repeat(starts - (np.cumsum(counts) - counts), counts)]]
    with np.errstate(over="ignore"):  # A lent column may hold anything for now.
        close = lengths(points.take(hits, 0) - centers.take(queries, 0)) <= radii[queries]
    return queries[close], hits[close]
