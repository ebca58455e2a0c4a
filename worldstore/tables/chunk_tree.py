"""The spatial index: a B-tree from chunk index to the rows in that chunk."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np

from worldstore.declare.arrow_form import Array
from worldstore.tables import grid
from worldstore.tables.chunk_members import ChunkMembers
from worldstore.tables.pages import Rows, cache_sized

REBUILD_SHARE = 3
"""When more than one row in this many changes chunk at once, sorting them all is quicker than moving those."""
FEW_CHUNKS = 25
"""Up to this many are quicker to look up one by one than as ranges."""


class ChunkTree:
    """It keeps each row's entity and point in arrays of its own, so that a query reads no pages."""

    def __init__(self, dimensions: int) -> None:
        self.count = 0
        self._members = ChunkMembers()
        self.entities: Array = np.empty(0, np.uint64)
        self.points: Array = np.empty((0, dimensions), np.float64)
        self.chunks: Array = np.empty(0, np.uint64)
        self._reserve(16)

    @property
    def nbytes(self) -> int:
        return self.entities.nbytes + self.points.nbytes + self.chunks.nbytes + self._members.nbytes

    @property
    def occupied(self) -> Collection[int]:
        return self._members.bins

    def _reserve(self, capacity: int) -> None:
        for name in ("entities", "points", "chunks"):
            old = getattr(self, name)
            new = np.empty((capacity, *old.shape[1:]), old.dtype)
            new[: self.count] = old[: self.count]
            setattr(self, name, new)
        self._point_view: Any = self.points.reshape(-1).data
        self._chunk_view = self.chunks.data
        self._members.reserve(capacity, self.count)

    def _grow_to(self, count: int) -> None:
        if count > len(self.entities):
            self._reserve(count + count // 4)
        self.count = count

    def _shrink_to(self, count: int, *, rebuild: bool = False) -> None:
        self.count = count
        if sparse := count < len(self.entities) // 4 - 16:
            self._reserve(max(16, count + count // 4))
        if sparse or rebuild:
            self._rebuild()

    def append(self, entity: int, point: Sequence[float], chunk: int) -> None:
        row = self.count
        self._grow_to(row + 1)
        self.entities[row], self._chunk_view[row] = entity, chunk
        self._members.enter(row, chunk)
        self.move(row, point, chunk)

    def move(self, row: int, point: Sequence[float], chunk: int) -> None:
        for slot, coordinate in enumerate(point, row * len(point)):
            self._point_view[slot] = coordinate
        if self._chunk_view[row] != chunk:
            self._members.leave(row, self._chunk_view[row])
            self._members.enter(row, chunk)
            self._chunk_view[row] = chunk

    def remove(self, row: int) -> None:
        """The last row takes the place of `row`, as it does in the pages."""
        self._members.leave(row, self._chunk_view[row])
        last = self.count - 1
        if row != last:
            self._members.renumber(last, row)
            for column in (self.entities, self.points, self.chunks):
                column[row] = column[last]
        self._shrink_to(last)

    def append_many(self, entities: Array, axes: Sequence[Array], chunks: Array) -> None:
        first = self.count
        self._grow_to(first + len(entities))
        self.entities[first : self.count], self.chunks[first : self.count] = entities, chunks
        self._set_points(range(first, self.count), axes)
        self._members.enter_many(np.arange(first, self.count, dtype=np.int32), chunks)

    def move_many(self, rows: Rows, axes: Sequence[Array], chunks: Array) -> tuple[Array, Array]:
        """Gives the rows that entered another chunk, and those chunks."""
        self._set_points(rows, axes)
        crossed = np.flatnonzero(self.chunks[_as_index(rows)] != chunks)
        crossing, entered = crossed + rows.start if isinstance(rows, range) else rows[crossed], chunks[crossed]
        left, self.chunks[crossing] = self.chunks[crossing], entered
        if len(crossed) * REBUILD_SHARE > self.count:
            self._rebuild()
        else:
            self._members.leave_many(crossing, left)
            self._members.enter_many(crossing, entered)
        return crossing, entered

    def _set_points(self, rows: Rows, axes: Sequence[Array]) -> None:
        for part in cache_sized(len(rows)):
            for axis, column in enumerate(axes):
                self.points[_as_index(rows[part]), axis] = column[part]

    def remove_many(self, rows: Array, holes: Array, movers: Array) -> None:
        """Remove `rows`. The rows `movers` fill those of them, `holes`, that are not at the end."""
        rebuild = len(rows) * REBUILD_SHARE > self.count
        if not rebuild:
            self._members.leave_many(rows, self.chunks[rows])
            self._members.renumber(movers, holes)
        for column in (self.entities, self.points, self.chunks):
            column[holes] = column[movers]
        self._shrink_to(self.count - len(rows), rebuild=rebuild)

    def rows_in_chunks(self, chunks: Iterable[int]) -> Array:
        """`chunks` are distinct."""
        return self._members.rows_in(map(self._members.bins.get, chunks))

    def rows_between(self, low: int, high: int) -> Array:
        """The rows of the chunks whose index is from `low` to `high`."""
        return self._members.rows_in(self._members.tree.itervalues(low, high))

    def rows_in_rectangle(self, corner: int, opposite: int) -> Array:
        """The rows of the chunks between two corners of one space. The cost follows the occupied strips."""
        low_z, high_z = corner & grid.AXIS_MASK, opposite & grid.AXIS_MASK
        strip, last = corner >> grid.AXIS_BITS, opposite >> grid.AXIS_BITS
        members, depth = self._members, high_z - low_z + 1
        if depth > 0 and (last - strip + 1) * depth <= FEW_CHUNKS:
            return members.rows_in_strips(range(corner, opposite + 1, 1 << grid.AXIS_BITS), depth)
        found: list[int] = []
        while strip <= last and depth > 0:
            before = len(found)
            found.extend(members.tree.itervalues(strip << grid.AXIS_BITS | low_z, strip << grid.AXIS_BITS | high_z))
            strip += 1
            if len(found) == before and strip < last:
                try:
                    strip = members.tree.minKey(strip << grid.AXIS_BITS) >> grid.AXIS_BITS
                except ValueError:
                    break
        return members.rows_in(found)

    def _rebuild(self) -> None:
        self._members = ChunkMembers()
        self._members.reserve(len(self.entities), 0)
        self._members.enter_many(np.arange(self.count, dtype=np.int32), self.chunks[: self.count])


def _as_index(rows: Rows) -> Array | slice:
    return slice(rows.start, rows.stop) if isinstance(rows, range) else rows
