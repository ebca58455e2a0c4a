"""Sorting rows that are held as columns, as Python would sort their tuples."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from worldstore.declare.arrow_form import Array


def sorted_order(columns: Sequence[Array]) -> Array:
    """The positions of the rows, ascending by the first column and then by each next. Equal rows keep their order."""
    return _order_of([_ranks(column) for column in columns])


def repeated(columns: Sequence[Array]) -> Array:
    """Which rows are equal to another."""
    ranks = [_ranks(column) for column in columns]
    order = _order_of(ranks)
    as_next = np.logical_and.reduce([np.diff(column[order]) == 0 for column in ranks])
    found = np.zeros(len(order), np.bool_)
    found[order[:-1][as_next]] = found[order[1:][as_next]] = True
    return found


def _order_of(ranks: list[Array]) -> Array:
    count = len(ranks[0])
    while ranks and (ranks[-1][1:] >= ranks[-1][:-1]).all():
        ranks = ranks[:-1]
    if not ranks:
        return np.arange(count)
    columns = [*ranks, np.arange(count, dtype=np.uint64)]
    widths = [int(column.max()).bit_length() for column in columns]
    if sum(widths) > 64:
        return np.lexsort(ranks[::-1])
    # Where a row and its position fit in one number, a plain sort is many times faster than any argsort.
    packed = np.zeros(count, np.uint64)
    for column, width in zip(columns, widths, strict=True):
        packed <<= width
        packed |= column
    packed.sort()
    packed &= (1 << widths[-1]) - 1
    return packed.view(np.int64)


def _ranks(column: Array) -> Array:
    """Unsigned numbers that compare as the cells do."""
    if column.dtype.kind in "biu" and len(column):
        return column.astype(np.uint64) - np.uint64(int(column.min()) % 2**64)
    if not column.dtype.hasobject:
        return np.unique(column, return_inverse=True)[1].astype(np.uint64)
    cells = column.tolist()
    if set(map(type, cells)) == {str}:  # UTF-8 sorts as code points do.
        return np.asarray(pc.rank(pa.array(cells, pa.large_string()), tiebreaker="dense"))
    rank_of = {cell: rank for rank, cell in enumerate(sorted(set(cells)))}
    return np.fromiter(map(rank_of.__getitem__, cells), np.uint64, len(cells))
