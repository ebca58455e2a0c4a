"""Index and spatial searches of a block.

The first few each read the whole block, which is quick with NumPy. After those the block is sorted once, so that
many searches do not cost its size each. An array that a reducer holds can change unseen, and is always read whole.
"""

import math
from collections.abc import Iterator

import numpy as np

from worldstore.declare import arrow_form
from worldstore.declare.arrow_form import Array
from worldstore.declare.schema import CHUNK_BIAS
from worldstore.declare.types import Cells
from worldstore.engine.block import Block
from worldstore.tables import grid
from worldstore.tables.index import HIGHEST, Index, Span, sortable

SEARCHES_BEFORE_SORTING = 32


def entries_in(block: Block, index: Index, span: Span, *, reverse: bool) -> Iterator[Cells]:
    """`index.scan` for the block's rows. `span` is not empty."""
    if index not in block.indexes:
        columns = [block.column(field) for field in index.schema.columns]
        if arrow_form.is_repeated(columns[0]) and columns[0][0] is None:
            return iter(())
        block.searches += 1
        one_value = bool(span.low) and span.low[0] == span.high[0]
        held = not block.views.keys().isdisjoint(index.schema.columns)
        if held or (one_value and block.searches <= SEARCHES_BEFORE_SORTING):
            wanted = block.live_mask() & _may_be_in(span, columns[0], one_value=one_value)
            rows = zip(*(column[wanted].tolist() for column in (*columns, block.entities)), strict=True)
            entries = (sortable(row) for row in rows if row[0] is not None)
            return iter(sorted(filter(span.__contains__, entries), reverse=reverse))
        live = block.live_mask()
        block.indexes[index] = Index(index.schema, index.dtypes)
        block.indexes[index].add_many(block.entities[live], [column[live] for column in columns])
    return block.indexes[index].scan(span, reverse=reverse)


def _may_be_in(span: Span, first: Array, *, one_value: bool) -> Array | bool:
    if one_value:
        return np.asarray(first == np.array(span.low[0], first.dtype))
    if first.dtype.hasobject:
        return True
    above: Array | bool = first >= span.low[0] if span.low else True
    return above if span.high[0] is HIGHEST else above & (first <= span.high[0])


def points_in(block: Block, corner: int, opposite: int) -> tuple[Array, Array]:
    """The block's entities between two corner chunks, and a row of coordinates for each."""
    at = _candidates(block, corner, opposite)
    if block.live is not None:
        at = at[block.live[at]]
    with np.errstate(invalid="ignore", over="ignore"):  # A lent column may hold anything for now.
        axes, chunks = block.table.place_many(lambda field: block.column(field)[at])
    inside = grid.between(chunks, corner, opposite)
    return block.entities[at[inside]], np.stack([axis[inside] for axis in axes], axis=1)


def _candidates(block: Block, corner: int, opposite: int) -> Array:
    """The positions of the rows in the strips of chunks from one corner to the other, and perhaps of some more."""
    block.searches += 1
    if block.lent or block.searches <= SEARCHES_BEFORE_SORTING:
        spatial = block.table.schema.placement
        first, last = (chunk >> grid.AXIS_BITS & grid.AXIS_MASK for chunk in (corner, opposite))
        # Half a chunk more on each side covers rounding, and the grid's edges take all that is beyond them.
        low = (first - CHUNK_BIAS - 0.5) * spatial.chunk_size if first else -math.inf
        high = (last - CHUNK_BIAS + 1.5) * spatial.chunk_size if last < grid.AXIS_MASK else math.inf
        x = block.column(spatial.axes[0])
        return np.flatnonzero((x >= low) & (x <= high))
    if block.by_chunk is None:
        with np.errstate(invalid="ignore", over="ignore"):  # A superseded row was never checked.
            chunks = block.table.place_many(block.column)[1]
        order = np.argsort(chunks)
        block.by_chunk = chunks[order], order
    chunks, order = block.by_chunk
    strips = slice(chunks.searchsorted(np.uint64(corner)), chunks.searchsorted(np.uint64(opposite), side="right"))
    return np.asarray(order[strips][grid.between(chunks[strips], corner, opposite)])
