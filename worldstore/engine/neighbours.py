"""Which points are close to which centers, for many centers at once."""

import numpy as np

from worldstore.declare.arrow_form import Array
from worldstore.errors import LimitExceeded

_CELL_BITS = 24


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
    strips = (cells(centers[:, [0, -1]])[:, None] + (np.array([-1, 0, 1]) << _CELL_BITS)).ravel()
    starts = keys.searchsorted(strips - 1)
    counts = keys.searchsorted(strips + 1, side="right") - starts
    if (total := int(counts.sum())) > limit:
        message = f"within_many would test {total} pairs, and the limit is {limit} (limits.spatial_pairs)."
        raise LimitExceeded("too_many_pairs", message, "Use a smaller radius, or fewer centers at a time.")
    queries = np.repeat(np.arange(len(strips)) // 3, counts)
    hits = usable[order[np.arange(total) + np.repeat(starts - (np.cumsum(counts) - counts), counts)]]
    offsets = points[hits] - centers[queries]
    close = np.sqrt(np.einsum("ij,ij->i", offsets, offsets)) <= radii[queries]
    return queries[close], hits[close]
