"""A large index's entries, without a Python object for each."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, TypeAlias

import numpy as np

from worldstore.declare.arrow_form import Array
from worldstore.declare.types import Cells
from worldstore.tables.ordering import sorted_order

LEAF_ENTRIES = 512
"""A leaf is split beyond this many, and joined to a neighbour below a quarter of it."""

Leaf: TypeAlias = list[Any]
"""A run of entries, by column: an `array` of numbers, or a list of cells."""


class PackedEntries:
    """A sorted set of tuples of one shape, as a tree of two levels. Tuples are made only as they are read."""

    __slots__ = ("_dtypes", "_fences", "_leaves")

    def __init__(self, columns: Sequence[Array]) -> None:
        """The rows of `columns` are distinct, and in any order."""
        order = sorted_order(columns)
        self._dtypes = [column.dtype for column in columns]
        pieces = []
        for column in columns:
            ordered = column.take(order)
            whole = ordered.tolist() if column.dtype.hasobject else array(column.dtype.char, ordered.tobytes())
            pieces.append([whole[at : at + LEAF_ENTRIES] for at in range(0, len(order) or 1, LEAF_ENTRIES)])
        self._leaves: list[Leaf] = [list(leaf) for leaf in zip(*pieces, strict=True)]
        self._fences: list[Cells] = [_first(leaf) for leaf in self._leaves[1:]]
        """Fence `n` is above every entry of leaf `n`, and above none of the next."""

    def columns(self) -> list[Array]:
        """Every entry, ascending."""
        return [
            np.fromiter(chain.from_iterable(parts), dtype) if dtype.hasobject else np.frombuffer(b"".join(parts), dtype)
            for dtype, parts in zip(self._dtypes, zip(*self._leaves, strict=True), strict=True)
        ]

    def add(self, entry: Cells) -> None:
        number = bisect_right(self._fences, entry)
        leaf = self._leaves[number]
        start, stop = _matching(leaf, entry)
        if start == stop:
            for at, column in enumerate(leaf):
                column.insert(start, entry[at])
            if len(column) > LEAF_ENTRIES:
                self._split(number)

    def remove(self, entry: Cells) -> None:
        number = bisect_right(self._fences, entry)
        leaf = self._leaves[number]
        start, stop = _matching(leaf, entry)
        if start == stop:
            raise KeyError(entry)
        for column in leaf:
            del column[start]
        if len(column) * 4 < LEAF_ENTRIES and self._fences:
            self._join(max(0, number - 1))

    def keys(self, low: Cells, high: Cells, *, reverse: bool = False) -> Iterator[Cells]:
        """Those from `low` to `high`, both included. A bound may be of any length."""
        first, last = bisect_right(self._fences, low), bisect_right(self._fences, high)
        for number in range(last, first - 1, -1) if reverse else range(first, last + 1):
            leaf = self._leaves[number]
            # A tuple sorts before a longer one that starts with it.
            start = _matching(leaf, low)[len(low) > len(leaf)] if number == first else 0
            stop = _matching(leaf, high)[len(high) >= len(leaf)] if number == last else len(leaf[0])
            if start < stop:
                parts = [column[start:stop] for column in leaf]
                yield from zip(*(map(reversed, parts) if reverse else parts))  # noqa: B905

    def count(self, low: Cells, high: Cells) -> int:
        """How many `keys` would give, at a cost for each leaf and not for each entry."""
        first, last = bisect_right(self._fences, low), bisect_right(self._fences, high)
        start = _matching(self._leaves[first], low)[len(low) > len(self._dtypes)]
        stop = _matching(self._leaves[last], high)[len(high) >= len(self._dtypes)]
        return sum(len(leaf[0]) for leaf in self._leaves[first:last]) + stop - start

    def minKey(self, low: Cells) -> Cells:
        """As a B-tree's, for a `low` that is no longer than an entry."""
        number = bisect_right(self._fences, low)
        leaf = self._leaves[number]
        if (start := _matching(leaf, low)[0]) < len(leaf[0]):
            return tuple([column[start] for column in leaf])
        if number == len(self._fences):
            raise ValueError(low)
        return _first(self._leaves[number + 1])

    def _split(self, number: int) -> None:
        leaf = self._leaves[number]
        half = len(leaf[0]) // 2
        self._leaves[number : number + 1] = [[column[:half] for column in leaf], [column[half:] for column in leaf]]
        self._fences.insert(number, _first(self._leaves[number + 1]))

    def _join(self, number: int) -> None:
        """With the next one."""
        leaf = [one + other for one, other in zip(*self._leaves[number : number + 2], strict=True)]
        self._leaves[number : number + 2] = [leaf]
        del self._fences[number]
        if len(leaf[0]) > LEAF_ENTRIES:
            self._split(number)


def _first(leaf: Leaf) -> Cells:
    return tuple([column[0] for column in leaf])


def _matching(leaf: Leaf, bound: Cells) -> tuple[int, int]:
    """The run of entries that equal `bound` as far as both go, or where that run would be."""
    start, stop = 0, len(leaf[0])
    for column, cell in zip(leaf, bound):  # noqa: B905
        start = bisect_left(column, cell, start, stop)
        if start == stop or column[start] != cell:
            return start, start
        stop = bisect_right(column, cell, start, stop)
    return start, stop
