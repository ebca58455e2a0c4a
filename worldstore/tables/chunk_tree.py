"""The spatial index: a B-tree from chunk index to the rows in that chunk."""

from array import array
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
from BTrees.QOBTree import QOBTree

from worldstore.declare.arrow_form import Array
from worldstore.tables import grid
from worldstore.tables.ordering import sorted_order
from worldstore.tables.pages import Rows, cache_sized, run_starts

REBUILD_SHARE = 8
"""When more than one row in this many changes chunk at once, sorting them all is quicker than moving each."""
FEW_CHUNKS = 25
"""Up to this many are quicker to look up one by one than as ranges."""
_ROW = np.dtype(np.int32)


class ChunkTree:
    """It keeps each row's entity and point in arrays of its own, so that a query reads no pages."""

    def __init__(self, dimensions: int) -> None:
        self.count = 0
        self._tree = QOBTree()
        self._members: dict[int, array[int]] = {}
        """The tree's items again: a dict finds one chunk faster."""
        self.entities: Array = np.empty(0, np.uint64)
        self.points: Array = np.empty((0, dimensions), np.float64)
        self.chunks: Array = np.empty(0, np.uint64)
        self._places: Array = np.empty(0, np.int32)
        """Where each row is among its chunk's members, so that leaving a crowded chunk is quick."""
        self._reserve(16)

    @property
    def nbytes(self) -> int:
        return self.entities.nbytes + self.points.nbytes + self.chunks.nbytes + 2 * self._places.nbytes

    @property
    def occupied(self) -> Collection[int]:
        return self._members

    def _reserve(self, capacity: int) -> None:
        for name in ("entities", "points", "chunks", "_places"):
            old = getattr(self, name)
            new = np.empty((capacity, *old.shape[1:]), old.dtype)
            new[: self.count] = old[: self.count]
            setattr(self, name, new)
        self._point_view: Any = self.points.reshape(-1).data
        self._chunk_view, self._place_view = self.chunks.data, self._places.data

    def _set_count(self, count: int) -> None:
        self.count = min(self.count, count)
        if not len(self.entities) // 4 - 16 <= count <= len(self.entities):
            self._reserve(max(16, count + count // 4))
        self.count = count

    def append(self, entity: int, point: Sequence[float], chunk: int) -> None:
        row = self.count
        self._set_count(row + 1)
        self.entities[row] = entity
        self._enter(row, chunk)
        self.move(row, point, chunk)

    def move(self, row: int, point: Sequence[float], chunk: int) -> None:
        for slot, coordinate in enumerate(point, row * len(point)):
            self._point_view[slot] = coordinate
        if self._chunk_view[row] != chunk:
            self._leave(row)
            self._enter(row, chunk)

    def remove(self, row: int) -> None:
        """The last row takes the place of `row`, as it does in the pages."""
        self._leave(row)
        last = self.count - 1
        if row != last:
            self._members[self._chunk_view[last]][self._place_view[last]] = row
            for column in (self.entities, self.points, self.chunks, self._places):
                column[row] = column[last]
        self._set_count(last)

    def append_many(self, entities: Array, axes: Sequence[Array], chunks: Array) -> None:
        first = self.count
        self._set_count(first + len(entities))
        rows = slice(first, self.count)
        self.entities[rows], self.chunks[rows] = entities, chunks
        self._set_points(range(first, self.count), axes)
        self._enter_many(first)

    def move_many(self, rows: Rows, axes: Sequence[Array], chunks: Array) -> None:
        where = slice(rows.start, rows.stop) if isinstance(rows, range) else rows
        self._set_points(rows, axes)
        crossed = np.flatnonzero(self.chunks[where] != chunks)
        if len(crossed) * REBUILD_SHARE > self.count:
            self.chunks[where] = chunks
            self._rebuild()
            return
        if not len(crossed):
            return
        crossing = crossed + rows.start if isinstance(rows, range) else rows[crossed]
        self._leave_each(crossing)
        self.chunks[crossing] = chunks[crossed]
        self._enter_each(crossing)

    def _set_points(self, rows: Rows, axes: Sequence[Array]) -> None:
        for part in cache_sized(len(rows)):
            some = rows[part]
            where = slice(some.start, some.stop) if isinstance(some, range) else some
            for axis, column in enumerate(axes):
                self.points[where, axis] = column[part]

    def remove_many(self, rows: Array, holes: Array, movers: Array) -> None:
        """Remove `rows`. The rows `movers` fill those of them, `holes`, that are not at the end."""
        rebuild = len(rows) * REBUILD_SHARE > self.count
        if not rebuild:
            self._leave_each(rows)
            for hole, mover in zip(holes.tolist(), movers.tolist(), strict=True):
                self._members[self._chunk_view[mover]][self._place_view[mover]] = hole
        for column in (self.entities, self.points, self.chunks, self._places):
            column[holes] = column[movers]
        self._set_count(self.count - len(rows))
        if rebuild:
            self._rebuild()

    def rows_in_chunks(self, chunks: Iterable[int]) -> Array:
        """`chunks` are distinct."""
        return np.frombuffer(b"".join(filter(None, map(self._members.get, chunks))), np.int32)

    def rows_between(self, low: int, high: int) -> Array:
        """The rows of the chunks whose index is from `low` to `high`."""
        return np.frombuffer(b"".join(self._tree.values(low, high)), np.int32)

    def rows_in_rectangle(self, corner: int, opposite: int) -> Array:
        """The rows of the chunks between two corners of one space. The cost follows the occupied strips."""
        low_z, high_z = corner & grid.AXIS_MASK, opposite & grid.AXIS_MASK
        strip, last = corner >> grid.AXIS_BITS, opposite >> grid.AXIS_BITS
        found: list[array[int]] = []
        if (last - strip + 1) * (high_z - low_z + 1) <= FEW_CHUNKS:
            find, depth = self._members.get, high_z - low_z + 1
            for first in range(corner, opposite + 1, 1 << grid.AXIS_BITS):
                for chunk in range(first, first + depth):
                    if members := find(chunk):
                        found.append(members)
            return np.frombuffer(b"".join(found), _ROW)
        while strip <= last:
            before = len(found)
            found.extend(self._tree.itervalues(strip << grid.AXIS_BITS | low_z, strip << grid.AXIS_BITS | high_z))
            strip += 1
            if len(found) == before and strip < last:
                try:
                    strip = self._tree.minKey(strip << grid.AXIS_BITS) >> grid.AXIS_BITS
                except ValueError:
                    break
        return np.frombuffer(b"".join(found), np.int32)

    def _chunk(self, chunk: int) -> "array[int]":
        members = self._members.get(chunk)
        if members is None:
            members = self._members[chunk] = self._tree[chunk] = array("i")
        return members

    def _enter(self, row: int, chunk: int) -> None:
        members = self._chunk(chunk)
        self._chunk_view[row], self._place_view[row] = chunk, len(members)
        members.append(row)

    def _leave(self, row: int) -> None:
        chunk = self._chunk_view[row]
        members = self._members[chunk]
        last = members.pop()
        if last != row:
            place = self._place_view[last] = self._place_view[row]
            members[place] = last
        elif not members:
            del self._members[chunk], self._tree[chunk]

    def _enter_each(self, rows: Array) -> None:
        """`_enter`, for rows whose chunks are already set."""
        rows = rows[_order_by_chunk(self.chunks[rows])]
        chunks, places = self.chunks[rows].tolist(), []
        for row, chunk, known in zip(rows.tolist(), chunks, list(map(self._members.get, chunks)), strict=True):
            members = known or self._chunk(chunk)
            places.append(len(members))
            members.append(row)
        self._places[rows] = places

    def _leave_each(self, rows: Array) -> None:
        """`_leave`. From the highest place down, no row that has yet to leave is moved to fill a gap."""
        rows = rows[sorted_order([self.chunks[rows], self._places[rows]])[::-1]]
        chunks, place_view = self.chunks[rows].tolist(), self._place_view
        homes = list(map(self._members.__getitem__, chunks))
        for chunk, members, place in zip(chunks, homes, self._places[rows].tolist(), strict=True):
            members[place] = members[-1]
            place_view[members.pop()] = place
            if not members:
                del self._members[chunk], self._tree[chunk]

    def _rebuild(self) -> None:
        self._tree, self._members = QOBTree(), {}
        self._enter_many(0)

    def _enter_many(self, first: int) -> None:
        """Enter the rows from `first` on."""
        chunks = self.chunks[first : self.count]
        if not len(chunks):
            return
        if len(chunks) < len(self._members):  # Few of them are likely to share a chunk.
            self._enter_each(np.arange(first, self.count))
            return
        order = _order_by_chunk(chunks)
        ordered = chunks[order]
        starts = run_starts(ordered)
        sizes = np.diff(starts, append=len(chunks))
        rows = (order + first).astype(np.int32)
        raw = rows.view(np.uint8).data
        present = []
        for chunk, start, size in zip(ordered[starts].tolist(), starts.tolist(), sizes.tolist(), strict=True):
            members = self._chunk(chunk)
            present.append(len(members))
            members.frombytes(raw[4 * start : 4 * (start + size)])
        self._places[rows] = np.arange(len(rows)) - np.repeat(starts - present, sizes)


def _order_by_chunk(chunks: Array) -> Array:
    """An argsort. NumPy sorts 16-bit numbers by radix, so the chunks are numbered within the box that holds them."""
    strips, z = chunks >> grid.AXIS_BITS, chunks & grid.AXIS_MASK
    strips -= strips.min()
    z -= z.min()
    depth = int(z.max()) + 1
    box = (int(strips.max()) + 1) * depth
    if box > 1 << 32:
        return sorted_order([chunks])
    strips *= np.uint64(depth)
    strips += z
    order = np.argsort(strips.astype(np.uint16), kind="stable")
    if box > 1 << 16:
        strips >>= 16
        order = order.take(np.argsort(strips.astype(np.uint16).take(order), kind="stable"))
    return order
