"""Ordered secondary indexes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import total_ordering
from typing import Any

from BTrees.OOBTree import OOTreeSet

from worldstore.declare.schema import IndexSchema
from worldstore.declare.types import Cell, Cells


@total_ordering
class _Extreme:
    """Sorts before, or after, every cell."""

    def __init__(self, *, first: bool) -> None:
        self._first = first

    def __lt__(self, other: object) -> bool:
        return self._first and other is not self


NULL = _Extreme(first=True)
HIGHEST = _Extreme(first=False)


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
    """

    def __init__(self, schema: IndexSchema) -> None:
        self.schema = schema
        self._columns = schema.columns
        self._entries = OOTreeSet()

    def entry(self, key: Cell, cells: Cells | None) -> Cells | None:
        if cells is None or cells[self._columns[0]] is None:
            return None
        return (*[NULL if cells[column] is None else cells[column] for column in self._columns], key)

    def replace(self, key: Cell, before: Cells | None, after: Cells | None) -> None:
        old, new = self.entry(key, before), self.entry(key, after)
        if old != new:
            if old is not None:
                self._entries.remove(old)
            if new is not None:
                self._entries.add(new)

    def add_many(self, keys: list[Cell], columns: list[list[Cell]]) -> None:
        """`columns` are the indexed ones, in the index's order."""
        self._entries.update(sorted(_entries(keys, columns)))

    def remove_many(self, keys: list[Cell], columns: list[list[Cell]]) -> None:
        for entry in _entries(keys, columns):
            self._entries.remove(entry)

    def scan(self, span: Span, *, reverse: bool = False) -> Iterator[Cells]:
        """Finish with the iterator before the index changes."""
        if span.is_empty:
            return iter(())
        return self._backwards(span) if reverse else iter(self._entries.keys(span.low, span.high))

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


def _entries(keys: list[Cell], columns: list[list[Cell]]) -> Iterator[Cells]:
    for entry in zip(*columns, keys, strict=True):
        if entry[0] is not None:
            yield sortable(entry) if None in entry else entry
