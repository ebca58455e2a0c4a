"""Dense columns in pages, copied on write while a reader has them pinned."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from worldstore.declare import arrow_form
from worldstore.declare.arrow_form import Array
from worldstore.declare.types import Field

PAGE_BITS = 16
MIN_PAGE_ROWS = 16
CACHED_ROWS = 1 << 15
DENSE_SHARE = 8

Rows = Array | range
"""Row numbers. A range is read and written as slices."""


class Page:
    __slots__ = ("arrays", "arrow", "pins", "shared", "views")

    def __init__(self, arrays: list[Array], arrow: list[pa.Array | None]) -> None:
        self.arrays = arrays
        # A memoryview reads and writes one number several times faster than NumPy does.
        self.views: tuple[Any, ...] = tuple(array if array.dtype.hasobject else array.data for array in arrays)
        self.arrow = arrow
        """The Arrow form of each object column, kept until the column changes."""
        self.shared: dict[int, pa.Array] = {}
        """By column, an Arrow array over its numbers' own memory. So it is good while it has the right length."""
        self.pins: set[object] = set()
        """The readers. Adding to and discarding from a set is atomic, so they leave without a lock."""


class Pages:
    """Row `n` is at offset `n & mask` of page `n >> bits`. Only the last page is short."""

    def __init__(self, columns: Sequence[Field]) -> None:
        self.bits = PAGE_BITS
        self.mask = (1 << self.bits) - 1
        self.list: list[Page] = []
        self.count = 0
        self.columns = columns
        self._dtypes = [arrow_form.dtype(column.type) for column in columns]
        self._objects = [at for at, dtype in enumerate(self._dtypes) if dtype.hasobject]

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for page in self.list for array in page.arrays)

    def rows_in(self, number: int) -> int:
        return min(self.mask + 1, self.count - (number << self.bits))

    def writable(self, number: int) -> Page:
        page = self.list[number]
        return self._reallocate(number, len(page.arrays[0])) if page.pins else page

    def add_row(self) -> int:
        """Make room for one row, and return its number."""
        row = self.count
        page = self.list[-1] if row & self.mask else None
        if page is None or page.pins or row & self.mask == len(page.arrays[0]):
            self.resize(row + 1)
        else:
            self.count = row + 1
            for column in self._objects:
                page.arrow[column] = None
        return row

    def resize(self, count: int) -> None:
        """New rows hold rubbish until they are written."""
        first, needed = min(count, self.count) >> self.bits, (count + self.mask) >> self.bits
        del self.list[needed:]
        for number in range(first, needed):
            rows = min(self.mask + 1, count - (number << self.bits))
            if number == len(self.list) or rows > len(self.list[number].arrays[0]):
                self._reallocate(number, min(self.mask + 1, max(MIN_PAGE_ROWS, 1 << (rows - 1).bit_length())))
            page = self.writable(number)
            for column in self._objects:
                page.arrow[column] = None
                if count < self.count:
                    page.arrays[column][rows : self.rows_in(number)] = None
        self.count = count

    def _reallocate(self, number: int, capacity: int) -> Page:
        arrays = [np.empty(capacity, dtype) for dtype in self._dtypes]
        if number == len(self.list):
            self.list.append(Page(arrays, [None] * len(arrays)))
        else:
            old, used = self.list[number], self.rows_in(number)
            for array, source in zip(arrays, old.arrays, strict=True):
                array[:used] = source[:used]
            self.list[number] = Page(arrays, old.arrow.copy())
        return self.list[number]

    def is_dense(self, rows: Rows) -> bool:
        """Whether these are so many scattered rows that copying a whole column is quicker than sorting them by page."""
        return not isinstance(rows, range) and len(self.list) > 1 and len(rows) * DENSE_SHARE >= self.count

    def gather(self, rows: Rows, columns: Sequence[int]) -> list[Array]:
        """Copies of some columns of some rows."""
        if self.is_dense(rows := as_range(rows)):
            return [self.gather(range(self.count), [column])[0].take(rows) for column in columns]
        if not isinstance(rows, range) and len(self.list) > 1 and (rows[1:] > rows[:-1]).all():
            return self._gather_ascending(rows, columns)
        gathered = [np.empty(len(rows), self._dtypes[column]) for column in columns]
        for number, offsets, places in self._split(rows):
            for array, column in zip(gathered, columns, strict=True):
                array[places] = self.list[number].arrays[column][offsets]
        return gathered

    def _gather_ascending(self, rows: Array, columns: Sequence[int]) -> list[Array]:
        """Each page's rows are a slice of these, so nothing is sorted or scattered."""
        numbers, offsets = rows >> self.bits, (rows & self.mask).astype(np.intp)
        parts = [(self.list[numbers[start]].arrays, offsets[start:stop]) for start, stop in runs(numbers)]
        return [np.concatenate([arrays[column][part] for arrays, part in parts]) for column in columns]

    def differing(self, rows: Rows, column: int, values: Array) -> Iterator[tuple[Array | slice, Array]]:
        """Part by part: some places in `rows`, and which of the `values` there are not as stored."""
        if self.is_dense(rows):
            (whole,) = self.gather(range(self.count), [column])
            yield from ((part, _differs(whole.take(rows[part]), values[part])) for part in cache_sized(len(rows)))
            return
        for number, offsets, places in self._split(rows):
            yield places, _differs(self.list[number].arrays[column][offsets], values[places])

    def holds(self, rows: Rows, column: int, values: Array) -> bool:
        return not any(differs.any() for _, differs in self.differing(rows, column, values))

    def rows_where(self, column: int, test: Callable[[Array], Array]) -> Array:
        """The rows that pass, ascending. `test` gives a mask for one page of the column."""
        found = [
            np.flatnonzero(test(page.arrays[column][: self.rows_in(number)])) + (number << self.bits)
            for number, page in enumerate(self.list)
        ]
        return np.concatenate(found) if found else np.empty(0, np.intp)

    def scatter(self, rows: Rows, columns: dict[int, Array]) -> None:
        for number, offsets, places in self._split(rows):
            page = self.writable(number)
            for column, array in columns.items():
                page.arrays[column][offsets] = array[places]
                page.arrow[column] = None

    def _split(self, rows: Rows) -> Iterator[tuple[int, Array | slice, Array | slice]]:
        """For each page that `rows` touches: its number, the offsets in it, and their places in `rows`."""
        rows = as_range(rows)
        if isinstance(rows, range):
            for number in range(rows.start >> self.bits, (rows.stop + self.mask) >> self.bits if rows else 0):
                base = number << self.bits
                start, stop = max(rows.start, base), min(rows.stop, base + self.mask + 1)
                yield number, slice(start - base, stop - base), slice(start - rows.start, stop - rows.start)
        elif len(self.list) == 1:
            yield 0, rows, slice(None)
        else:
            # NumPy sorts 16-bit numbers by radix, in linear time.
            numbers = (rows >> self.bits).astype(np.uint16 if len(self.list) <= 1 << 16 else np.uint32)
            order = np.argsort(numbers, kind="stable")
            for start, stop in runs(numbers[order]):
                places = order[start:stop]
                yield int(numbers[places[0]]), rows[places] & self.mask, places


def _differs(before: Array, after: Array) -> Array:
    """Floats compare by their bits, so that NaN equals itself and -0.0 is not 0.0. Cells compare by identity."""
    if before.dtype.hasobject:
        return np.fromiter((was is not now for was, now in zip(before, after, strict=True)), np.bool_, len(before))
    bits = f"u{before.itemsize}"
    return np.asarray(before.view(bits) != after.view(bits))


def as_range(rows: Rows) -> Rows:
    """`rows` as a range, if they are consecutive."""
    if isinstance(rows, range):
        return rows
    if not len(rows):
        return range(0)
    first, last = int(rows[0]), int(rows[-1])
    return range(first, last + 1) if last - first == len(rows) - 1 and (rows[1:] > rows[:-1]).all() else rows


def cache_sized(count: int) -> Iterator[slice]:
    """Several passes over each of these parts in turn are quicker than as many over the whole."""
    return (slice(start, min(count, start + CACHED_ROWS)) for start in range(0, count, CACHED_ROWS))


def run_starts(values: Array) -> Array:
    """Where each run of equal values begins."""
    return np.flatnonzero(np.concatenate(([True], values[1:] != values[:-1]))) if len(values) else np.empty(0, np.intp)


def runs(values: Array) -> Iterator[tuple[int, int]]:
    """The bounds of each run of equal values."""
    starts = run_starts(values).tolist()
    return zip(starts, [*starts[1:], len(values)], strict=False)
