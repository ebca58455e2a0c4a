"""Ordered secondary indexes."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import total_ordering
from itertools import repeat
from operator import is_
from typing import Any

import numpy as np
from BTrees.OOBTree import OOTreeSet

from worldstore.declare import arrow_form
from worldstore.declare import types as t
from worldstore.declare.arrow_form import Array
from worldstore.declare.schema import IndexSchema, TableSchema
from worldstore.declare.types import Cell, Cells
from worldstore.tables.packed_entries import PackedEntries

PACKED_ENTRIES = 1024
REPACK_SHARE = 32
"""When more than one entry in this many comes or goes at once, sorting them all is quicker than placing each."""
OBJECT_REPACK_SHARE = 4
"""The same, where not all of an entry is numbers."""


@total_ordering
class _Extreme:
    """Sorts before, or after, every cell."""

    def __init__(self, *, first: bool) -> None:
        self._first = first

    def __lt__(self, other: object) -> bool:
        return self._first and other is not self


NULL = _Extreme(first=True)
HIGHEST = _Extreme(first=False)
_NULL_CELL = np.array(NULL, object)


def sortable(cells: Iterable[Cell]) -> Cells:
    return tuple([NULL if cell is None else cell for cell in cells])


@dataclass(frozen=True, slots=True)
class Span:
    """The entries between two bounds, which are not entries. Those that start with `high` sort after it."""

    low: Cells
    high: Cells

    @classmethod
    def of(cls, prefix: Iterable[Cell]) -> "Span":
        """The entries that start with `prefix`."""
        low = sortable(prefix)
        return cls(low, (*low, HIGHEST))

    @property
    def is_empty(self) -> bool:
        return not self.low < self.high

    def __contains__(self, entry: Cells) -> bool:
        return self.low <= entry <= self.high

    def beyond(self, entry: Cells, *, reverse: bool) -> "Span":
        """What is left of the span once a scan has passed `entry`."""
        if reverse:
            return Span(self.low, min(self.high, (*entry[:-1], JustBelow(entry[-1]))))
        return Span(max(self.low, (*entry[:-1], JustAbove(entry[-1]))), self.high)


class Index:
    """A sorted set of entries: the indexed cells, then the row's key.

    A row whose first indexed cell is `None` has no entry, so a reference that is mostly empty costs nothing.
    Entries start as a B-tree of tuples, which is quickest while they are few. With `dtypes`, many are packed.
    """

    def __init__(self, schema: IndexSchema, dtypes: Sequence[np.dtype[Any]] = ()) -> None:
        self.schema = schema
        self.dtypes = dtypes
        self._columns = schema.columns
        self._entries: Any = OOTreeSet()
        self._count = 0
        self._pack_from = PACKED_ENTRIES if dtypes else math.inf

    def entry(self, key: Cell, cells: Cells | None) -> Cells | None:
        if cells is None or cells[self._columns[0]] is None:
            return None
        if len(self._columns) == 1:
            return cells[self._columns[0]], key
        return (*[NULL if cells[column] is None else cells[column] for column in self._columns], key)

    def replace(self, key: Cell, before: Cells | None, after: Cells | None) -> None:
        old, new = self.entry(key, before), self.entry(key, after)
        if old != new:
            if old is not None:
                self._entries.remove(old)
                self._count -= 1
            if new is not None:
                self._entries.add(new)
                self._count += 1
                if self._count >= self._pack_from:
                    self._pack(self._as_columns())

    def add_many(self, keys: Array, columns: Sequence[Array]) -> None:
        """`columns` are the indexed ones, in the index's order. No key has an entry yet."""
        new = _entry_columns(keys, columns)
        if self._is_many(len(new[0])):
            typed = [column.astype(dtype, copy=False) for column, dtype in zip(new, self.dtypes, strict=True)]
            self._pack(list(map(np.concatenate, zip(self._as_columns(), typed, strict=True))) if self._count else typed)
            return
        for entry in _tuples(new):
            self._entries.add(entry)
        self._count += len(new[0])
        if self._count >= self._pack_from:
            self._pack(self._as_columns())

    def remove_many(self, keys: Array, columns: Sequence[Array]) -> None:
        gone = _entry_columns(keys, columns)
        if self._is_many(len(gone[0])) and not keys.dtype.hasobject:
            present = self._as_columns()
            kept = np.isin(present[-1], gone[-1], invert=True)
            self._pack([column[kept] for column in present])
            return
        for entry in _tuples(gone):
            self._entries.remove(entry)
        self._count -= len(gone[0])

    def _is_many(self, changed: int) -> bool:
        share = OBJECT_REPACK_SHARE if any(dtype.hasobject for dtype in self.dtypes) else REPACK_SHARE
        return bool(self.dtypes) and changed >= PACKED_ENTRIES and changed * share > self._count

    def _as_columns(self) -> list[Array]:
        if isinstance(self._entries, PackedEntries):
            return self._entries.columns()
        return [np.fromiter((entry[at] for entry in self._entries), dtype) for at, dtype in enumerate(self.dtypes)]

    def _pack(self, columns: list[Array]) -> None:
        self._entries, self._count, self._pack_from = PackedEntries(columns), len(columns[0]), math.inf

    def scan(self, span: Span, *, reverse: bool = False) -> Iterator[Cells]:
        """Finish with the iterator before the index changes."""
        if span.is_empty:
            return iter(())
        if isinstance(entries := self._entries, PackedEntries):
            return entries.keys(span.low, span.high, reverse=reverse)
        return self._backwards(span) if reverse else iter(entries.keys(span.low, span.high))

    def count(self, span: Span) -> int:
        if span.is_empty:
            return 0
        if isinstance(entries := self._entries, PackedEntries):
            return entries.count(span.low, span.high)
        return len(entries.keys(span.low, span.high))

    def names(self, cell: Cell) -> bool:
        """Whether an entry starts with `cell`. It is several times quicker than a scan that finds nothing."""
        try:
            return bool(self._entries.minKey((cell,))[0] == cell)
        except ValueError:
            return False

    def _backwards(self, span: Span) -> Iterator[Cells]:
        # The tree's leaves only link forwards, and indexing from the end of a range counts all of it first.
        entries = self._entries
        try:
            entry = entries.maxKey(span.high)
            while entry >= span.low:
                yield entry
                entry = entries.maxKey((*entry[:-1], JustBelow(entry[-1])))
        except ValueError:
            return


@total_ordering
class JustBelow:
    """Sorts between a key and every smaller one."""

    side = -1

    def __init__(self, key: Cell) -> None:
        self._key = key

    def __lt__(self, other: Any) -> bool:
        theirs = (other._key, other.side) if isinstance(other, JustBelow) else (other, 0)
        return (self._key, self.side) < theirs


class JustAbove(JustBelow):
    """Sorts between a key and every larger one."""

    side = 1


def entry_dtypes(table: TableSchema, index: IndexSchema) -> list[np.dtype[Any]]:
    """How each part of an entry is packed. The first is never `None`."""
    first, *others = (table.fields[at].type for at in index.columns)
    dtypes = [arrow_form.dtype(kind) for kind in (t.required(first), *others)]
    key = np.dtype(np.uint64 if table.kind == "component" else object)
    return [*(np.dtype(object) if dtype.kind == "b" else dtype for dtype in dtypes), key]


def _entry_columns(keys: Array, columns: Sequence[Array]) -> list[Array]:
    first, *others = columns
    present = slice(None) if (nulls := nulls_in(first)) is None else ~nulls
    others = [each if (nulls := nulls_in(each)) is None else np.where(nulls, _NULL_CELL, each) for each in others]
    return [column[present] for column in (first, *others, keys)]


def nulls_in(column: Array) -> Array | None:
    """Which cells are `None`, if any is."""
    if not column.dtype.hasobject:
        return None
    if arrow_form.is_repeated(column):
        return np.ones(len(column), np.bool_) if column[0] is None else None
    nulls = np.fromiter(map(is_, column, repeat(None)), np.bool_, len(column))
    return nulls if nulls.any() else None


def _tuples(columns: list[Array]) -> Iterator[Cells]:
    return zip(*(column.tolist() for column in columns), strict=True)
