"""The chunk grid. A chunk index packs 16 bits of space, then 24 biased bits of x and of z."""

from collections.abc import Collection, Iterator, Sequence
from math import floor
from typing import Any

import numpy as np

from worldstore.declare.arrow_form import Array
from worldstore.declare.schema import CHUNK_BIAS
from worldstore.tables.pages import cache_sized

AXIS_BITS = 24
AXIS_MASK = (1 << AXIS_BITS) - 1
SPACE_SHIFT = 2 * AXIS_BITS
_EDGE = float(CHUNK_BIAS)
_ORIGIN = CHUNK_BIAS << AXIS_BITS | CHUNK_BIAS


def pack_chunk(space: int, chunk_x: int, chunk_z: int) -> int:
    return space << SPACE_SHIFT | (chunk_x + CHUNK_BIAS) << AXIS_BITS | (chunk_z + CHUNK_BIAS)


def chunk_coordinate(coordinate: float, chunk_size: float) -> int:
    """Clamped to the grid, which a query may reach beyond."""
    scaled = coordinate / chunk_size
    return -CHUNK_BIAS if scaled < -CHUNK_BIAS else CHUNK_BIAS - 1 if scaled >= CHUNK_BIAS else floor(scaled)


def chunk_of(space: int, point: Sequence[float], chunk_size: float) -> int:
    return pack_chunk(space, chunk_coordinate(point[0], chunk_size), chunk_coordinate(point[-1], chunk_size))


def corners(
    space: int, low: Sequence[float], high: Sequence[float], reach: float, chunk_size: float
) -> tuple[int, int]:
    """`chunk_of` the two corners of a box that is widened by `reach`."""
    x0, z0 = (low[0] - reach) / chunk_size, (low[-1] - reach) / chunk_size
    x1, z1 = (high[0] + reach) / chunk_size, (high[-1] + reach) / chunk_size
    if -_EDGE <= x0 <= x1 < _EDGE and -_EDGE <= z0 <= z1 < _EDGE:
        origin = space << SPACE_SHIFT | _ORIGIN
        return origin + (floor(x0) << AXIS_BITS) + floor(z0), origin + (floor(x1) << AXIS_BITS) + floor(z1)
    corner = chunk_of(space, (low[0] - reach, low[-1] - reach), chunk_size)
    return corner, chunk_of(space, (high[0] + reach, high[-1] + reach), chunk_size)


def chunks_of(spaces: Array | int, x: Array, z: Array, chunk_size: float) -> Array:
    """`chunk_of` for whole columns."""
    chunks = np.empty(len(x), np.int64)
    for part in cache_sized(len(x)):
        # Both coordinates together have 48 bits, which a float holds exactly.
        packed = _floored(x[part], chunk_size)
        packed *= 1 << AXIS_BITS
        packed += _floored(z[part], chunk_size)
        packed += _ORIGIN
        chunks[part] = packed
    indexes = chunks.view(np.uint64)
    if not isinstance(spaces, int) or spaces:
        indexes |= np.asarray(spaces).astype(np.uint64) << np.uint64(SPACE_SHIFT)
    return indexes


def between(chunks: Any, corner: int, opposite: int) -> Any:
    """Whether a chunk, or each of an array, lies in the rectangle between two corners of one space."""
    z = chunks & AXIS_MASK
    return (corner <= chunks) & (chunks <= opposite) & (corner & AXIS_MASK <= z) & (z <= opposite & AXIS_MASK)


def among(chunks: Collection[int], corner: int, opposite: int) -> Iterator[int]:
    """Those of `chunks` that lie between the corners. The cost follows the smaller of the two."""
    strips = range(corner >> AXIS_BITS, (opposite >> AXIS_BITS) + 1)
    depth = range(corner & AXIS_MASK, (opposite & AXIS_MASK) + 1)
    if len(strips) * len(depth) > len(chunks):
        return (chunk for chunk in chunks if between(chunk, corner, opposite))
    return filter(chunks.__contains__, (strip << AXIS_BITS | z for z in depth for strip in strips))


def _floored(coordinates: Array, chunk_size: float) -> Array:
    scaled: Array = np.divide(coordinates, chunk_size, dtype=np.float64)
    np.floor(scaled, out=scaled)
    return scaled.clip(-float(CHUNK_BIAS), CHUNK_BIAS - 1.0, out=scaled)
