"""The chunk grid. A chunk index packs 16 bits of space, then 24 biased bits of x and of z."""

import math
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np

from worldstore.declare.arrow_form import Array
from worldstore.declare.schema import CHUNK_BIAS

AXIS_BITS = 24
AXIS_MASK = (1 << AXIS_BITS) - 1
SPACE_SHIFT = 2 * AXIS_BITS


def pack_chunk(space: int, chunk_x: int, chunk_z: int) -> int:
    return space << SPACE_SHIFT | (chunk_x + CHUNK_BIAS) << AXIS_BITS | (chunk_z + CHUNK_BIAS)


def chunk_coordinate(coordinate: float, chunk_size: float) -> int:
    """Clamped to the grid, which a query may reach beyond."""
    scaled = coordinate / chunk_size
    return -CHUNK_BIAS if scaled < -CHUNK_BIAS else CHUNK_BIAS - 1 if scaled >= CHUNK_BIAS else math.floor(scaled)


def chunk_of(space: int, point: Sequence[float], chunk_size: float) -> int:
    return pack_chunk(space, chunk_coordinate(point[0], chunk_size), chunk_coordinate(point[-1], chunk_size))


def chunks_of(spaces: Array | int, x: Array, z: Array, chunk_size: float) -> Array:
    """`chunk_of` for whole columns."""
    chunks = _biased(x, chunk_size)
    chunks <<= AXIS_BITS
    chunks |= _biased(z, chunk_size)
    chunks |= np.asarray(spaces).astype(np.uint64) << np.uint64(SPACE_SHIFT)
    return chunks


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


def _biased(coordinates: Array, chunk_size: float) -> Array:
    scaled: Array = np.divide(coordinates, chunk_size, dtype=np.float64)
    np.floor(scaled, out=scaled)
    scaled += CHUNK_BIAS
    return np.clip(scaled, 0, AXIS_MASK, out=scaled).astype(np.int64).view(np.uint64)
