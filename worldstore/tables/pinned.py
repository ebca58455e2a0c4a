"""Rows as they were at one moment, for a reader on any thread."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from worldstore.declare import arrow_form
from worldstore.declare.schema import TableSchema
from worldstore.tables.pages import Page


class PinnedRows:
    """Made between transactions. Until `release`, the writer copies these pages in place of changing them."""

    def __init__(self, schema: TableSchema, pages: Sequence[tuple[Page, int]]) -> None:
        self.schema = schema
        self._pages = pages
        for page, _ in pages:
            page.pins.add(self)

    def __len__(self) -> int:
        return sum(count for _, count in self._pages)

    def to_arrow(self, names: Sequence[str] | None = None) -> pa.Table:
        """Some or all of `schema.columns`. Numbers are not copied, so the table is only good until `release`."""
        positions = {column.name: at for at, column in enumerate(self.schema.columns)}
        return pa.table({name: self._column(positions[name]) for name in (positions if names is None else names)})

    def _column(self, position: int) -> pa.ChunkedArray:
        kind = self.schema.columns[position].type
        arrow_type, chunks = arrow_form.arrow_type(kind), []
        for page, count in self._pages:
            chunk = page.arrow[position] or page.shared.get(position)
            if chunk is None or len(chunk) != count:
                column = page.arrays[position][:count]
                if column.dtype.kind in "iuf":
                    buffers = [None, pa.py_buffer(column)]
                    chunk = page.shared[position] = pa.Array.from_buffers(arrow_type, count, buffers, null_count=0)
                else:
                    chunk = arrow_form.to_arrow(kind, column)
                    if column.dtype == np.object_:
                        page.arrow[position] = chunk
            chunks.append(chunk)
        return pa.chunked_array(chunks, arrow_type)

    def release(self) -> None:
        for page, _ in self._pages:
            page.pins.discard(self)
        self._pages = ()
