"""Which rows are in each chunk, in arrays that let NumPy move many rows at once."""

from array import array
from collections.abc import Iterable
from typing import Any

import numpy as np
from BTrees.QLBTree import QLBTree

from worldstore.declare.arrow_form import Array
from worldstore.tables import grid
from worldstore.tables.ordering import sorted_order
from worldstore.tables.pages import run_starts

MIN_BATCH_ROWS = 64
"""Fewer rows than this are quicker one by one."""
_ROW = np.dtype(np.int32)
_GONE = -1


class ChunkMembers:
    """Each occupied chunk has a *bin*: a stretch of one pool, with its rows in no order, and room for some more.

    A bin that is full moves to the top of the pool. A pool that is full is replaced by one without gaps.
    """

    def __init__(self) -> None:
        self.tree = QLBTree()
        """From chunk index to bin."""
        self.bins: dict[int, int] = {}
        """The same again: a dict finds one chunk faster."""
        self._free: list[int] = []
        """Empty bins. They keep their room."""
        self._top = 0
        self._new_pool(0)
        self._use_bounds(np.zeros((3, 0), np.int64))
        self._places: Array = np.empty(0, np.int32)
        """Where each row is in the pool, so that leaving a crowded chunk is quick."""
        self.reserve(0, 0)

    def _new_pool(self, size: int) -> None:
        self._pool_view = array("i", [0]) * size  # which is quicker to slice than a memoryview
        self._pool: Array = np.frombuffer(self._pool_view, _ROW)

    def _use_bounds(self, bounds: Array) -> None:
        self._bounds = bounds
        self._starts, self._ends, self._limits = bounds
        self._start_view, self._end_view, self._limit_view = (row.data for row in bounds)

    @property
    def nbytes(self) -> int:
        return self._pool.nbytes + self._bounds.nbytes + self._places.nbytes

    def reserve(self, capacity: int, count: int) -> None:
        """Take row numbers below `capacity`. Those below `count` are in use."""
        places = np.empty(capacity, np.int32)
        places[:count] = self._places[:count]
        self._places, self._place_view = places, places.data

    def rows_in(self, bins: Iterable[int | None]) -> Array:
        pool, starts, ends = self._pool_view, self._start_view, self._end_view
        return np.frombuffer(b"".join([pool[starts[bin] : ends[bin]] for bin in bins if bin is not None]), _ROW)

    def rows_in_strips(self, strips: range, depth: int) -> Array:
        """The rows of `depth` chunks from each of these on."""
        pool, starts, ends, find = self._pool_view, self._start_view, self._end_view, self.bins.get
        rows = pool[:0]
        for chunk in strips:
            stop = chunk + depth
            while chunk < stop:
                if (bin := find(chunk)) is not None:
                    rows += pool[starts[bin] : ends[bin]]
                chunk += 1
        return np.frombuffer(rows, _ROW)

    def enter(self, row: int, chunk: int) -> None:
        bin = self.bins.get(chunk)
        if bin is None:
            bin = self._free.pop() if self._free else self._new_bins(1)[0]
            self.bins[chunk] = self.tree[chunk] = bin
        if self._end_view[bin] == self._limit_view[bin]:
            self._widen(bin)
        place = self._place_view[row] = self._end_view[bin]
        self._pool_view[place], self._end_view[bin] = row, place + 1

    def leave(self, row: int, chunk: int) -> None:
        bin, place = self.bins[chunk], self._place_view[row]
        end = self._end_view[bin] = self._end_view[bin] - 1
        last = self._pool_view[place] = self._pool_view[end]
        self._place_view[last] = place
        if end == self._start_view[bin]:
            self._close(chunk)

    def renumber(self, old: Any, new: Any) -> None:
        """A row, or an array of them, takes a number that is not in use."""
        places = self._places[new] = self._places[old]
        self._pool[places] = new

    def enter_many(self, rows: Array, chunks: Array) -> None:
        if len(rows) < MIN_BATCH_ROWS:
            for row, chunk in zip(rows.tolist(), chunks.tolist(), strict=True):
                self.enter(row, chunk)
            return
        rows, distinct, counts = _grouped(rows, chunks)
        bins = np.array([self.bins.get(chunk, _GONE) for chunk in distinct.tolist()])
        if len(new := np.flatnonzero(bins == _GONE)):
            reused = self._free[-len(new) :]
            bins[new] = opened = [*reused, *self._new_bins(len(new) - len(reused))]
            del self._free[-len(new) :]
            entries = list(zip(distinct[new].tolist(), opened, strict=True))
            self.bins.update(entries)
            self.tree.update(entries)
        if (self._ends[bins] + counts > self._limits[bins]).any():
            self._make_room(bins, counts)
        self._put(rows, _stretches(self._ends[bins], counts))
        self._ends[bins] += counts

    def leave_many(self, rows: Array, chunks: Array) -> None:
        if len(rows) < MIN_BATCH_ROWS:
            for row, chunk in zip(rows.tolist(), chunks.tolist(), strict=True):
                self.leave(row, chunk)
            return
        rows, distinct, counts = _grouped(rows, chunks)
        bins = np.fromiter(map(self.bins.__getitem__, distinct.tolist()), np.intp, len(distinct))
        places = self._places[rows]
        self._pool[places] = _GONE
        ends = self._ends[bins] = self._ends[bins] - counts
        # A bin has as many rows left beyond its new end as it has gaps before that.
        beyond = self._pool[_stretches(ends, counts)]
        self._put(beyond[beyond != _GONE], places[places < np.repeat(ends, counts)])
        for chunk in distinct[ends == self._starts[bins]].tolist():
            self._close(chunk)

    def _put(self, rows: Array, places: Array) -> None:
        self._pool[places], self._places[rows] = rows, places

    def _close(self, chunk: int) -> None:
        self._free.append(self.bins.pop(chunk))
        del self.tree[chunk]

    def _new_bins(self, count: int) -> range:
        """They have no room yet."""
        first = len(self.bins) + len(self._free)
        if first + count > len(self._starts):
            self._use_bounds(np.pad(self._bounds, ((0, 0), (0, count + first // 2 + 16))))
        return range(first, first + count)

    def _widen(self, bin: int) -> None:
        """`_make_room` for one more row in a full bin."""
        start, end, top = self._start_view[bin], self._end_view[bin], self._top
        size = end - start
        if top + (room := _room_for(size + 1)) > len(self._pool):
            self._make_room(np.array([bin]), np.array([1]))
            return
        if size:
            self._put(self._pool[start:end], np.arange(top, top + size))
        self._start_view[bin], self._end_view[bin] = top, top + size
        self._top = self._limit_view[bin] = top + room

    def _make_room(self, bins: Array, counts: Array) -> None:
        """Let each of these bins take that many more rows."""
        full, pool = self._ends[bins] + counts > self._limits[bins], self._pool
        moving = bins[full]
        rooms = _room_for(self._ends[moving] - self._starts[moving] + counts[full])
        if self._top + rooms.sum() > len(pool):
            needed = self._ends - self._starts
            needed[bins] += counts
            moving = np.arange(len(self.bins) + len(self._free))
            rooms, self._top = _room_for(needed[moving]), 0
            self._new_pool(int(rooms.sum()) * 5 // 4 + 64)
        sizes = self._ends[moving] - self._starts[moving]
        limits = self._top + np.cumsum(rooms)
        starts = limits - rooms
        self._put(pool[_stretches(self._starts[moving], sizes)], _stretches(starts, sizes))
        self._bounds[:, moving], self._top = (starts, starts + sizes, limits), int(limits[-1])


def _room_for(rows: Any) -> Any:
    return rows + rows // 4 + 2


def _stretches(starts: Array, sizes: Array) -> Array:
    """The ranges from each start, end to end."""
    places: Array = np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)
    places += np.arange(len(places))
    return places


def _grouped(rows: Array, chunks: Array) -> tuple[Array, Array, Array]:
    """The rows in order of chunk, the distinct chunks, and how many rows each has."""
    order = _order_by_chunk(chunks)
    ordered = chunks.take(order)
    firsts = run_starts(ordered)
    return rows.take(order), ordered[firsts], np.diff(firsts, append=len(rows))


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
