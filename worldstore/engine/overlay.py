"""One table's pending rows, with what lets a transaction search them."""

import heapq
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from worldstore.declare import arrow_form
from worldstore.declare.arrow_form import Array
from worldstore.declare.types import Cell, Cells
from worldstore.engine.block import Block
from worldstore.engine.column_checks import ascending
from worldstore.tables.index import Index, Span, sortable
from worldstore.tables.row_map import ABSENT
from worldstore.tables.table import Table


class Overlay:
    """A table's pending rows start as a plain dict, from key to cells or to `None` for a delete. They become an
    `Overlay`, which answers `get` and assignment alike, when a search or a block needs more.

    No key is both in `rows` and live in a block, or live in two blocks.
    """

    def __init__(self, table: Table, rows: dict[Cell, Cells | None]) -> None:
        self.table = table
        self.rows = rows
        self.blocks: list[Block] = []
        self.unchecked = set(rows)
        """The keys written since constraints were last checked."""
        # Both index `rows` alone. They are built at the first search, and kept up from then on.
        self._indexes: dict[Index, Index] = {}
        self._chunks: dict[int, dict[int, list[float]]] | None = None

    def get(self, key: Cell, default: Any) -> Any:
        for block in self.blocks:
            if (at := block.find(key)) != ABSENT:
                return block.read(at)
        return self.rows.get(key, default)

    def __setitem__(self, key: Cell, cells: Cells | None) -> None:
        for block in self.blocks:
            if (at := block.find(key)) != ABSENT:
                if block.lent and cells is not None:
                    block.write(at, cells)
                    return
                block.supersede(at)
        self._reindex(key, self.rows.get(key), cells)
        self.rows[key] = cells
        self.unchecked.add(key)

    def delete_many(self, entities: Array) -> None:
        for block in self.blocks:
            block.supersede(block.find_many(entities)[1])
        keys = entities.tolist()
        for key in self.rows.keys() & keys:
            self._reindex(key, self.rows[key], None)
        self.rows.update(dict.fromkeys(keys))

    def _reindex(self, key: Cell, before: Cells | None, after: Cells | None) -> None:
        for index in self._indexes.values():
            index.replace(key, before, after)
        if self._chunks is not None:
            if before is not None:
                del self._chunks[self.table.place(before)[1]][key]
            if after is not None:
                point, chunk = self.table.place(after)
                self._chunks.setdefault(chunk, {})[key] = point

    def contains_many(self, entities: Array) -> Array:
        present: Array = self.table.row_map.get_many(entities) != ABSENT
        for block in self.blocks:
            present |= block.find_many(entities)[0]
        places, keys = self._in_rows(entities)
        present[places] = [self.rows[key] is not None for key in keys]
        return present

    def entities(self) -> Array:
        """Every entity that has the component, ascending."""
        pending = [np.fromiter(self.rows, np.uint64, len(self.rows)), *(block.entities for block in self.blocks)]
        every = ascending(np.concatenate([self.table.row_map.entities(), *pending]))
        return np.asarray(every[self.contains_many(every)])

    def gather(self, entities: Array, fields: Sequence[int]) -> list[Array]:
        """Copies of some fields of entities that have the component."""
        rows = self.table.row_map.get_many(entities)
        committed = np.flatnonzero(rows != ABSENT)
        columns = [np.empty(len(entities), arrow_form.dtype(self.table.schema.fields[f].type)) for f in fields]
        for column, found in zip(columns, self.table.gather(rows[committed], fields), strict=True):
            column[committed] = found
        for block in self.blocks:
            found, at = block.find_many(entities)
            for column, field in zip(columns, fields, strict=True):
                if field in block.columns:
                    column[found] = block.columns[field][at]
        places, keys = self._in_rows(entities)
        for column, field in zip(columns, fields, strict=True):
            column[places] = np.fromiter(((self.rows[key] or ())[field] for key in keys), column.dtype, len(keys))
        return columns

    def _in_rows(self, entities: Array) -> tuple[Array, list[int]]:
        """The places in `entities` of those that are in `rows`, and their ids. The cost follows the smaller side."""
        if len(entities) < 4 * len(self.rows):
            found = np.fromiter(map(self.rows.__contains__, entities.tolist()), np.bool_, len(entities))
        else:
            found = np.isin(entities, np.fromiter(self.rows, np.uint64, len(self.rows)))
        places = np.flatnonzero(found)
        return places, entities[places].tolist()

    def lend(self, entities: Array) -> Block:
        """A block of these entities for a reducer to change. A lent block that shares some of them is taken back."""
        for block in self.blocks:
            if block.lent and block.live is None and np.array_equal(block.entities, entities):
                return block
        shared = [(block, at) for block in self.blocks if len(at := block.find_many(entities)[1])]
        for block, _ in shared:
            if block.lent:
                block.take_back(copy=True)
        _, keys = self._in_rows(entities)
        fields = range(len(self.table.schema.fields)) if shared or keys else ()
        columns = dict(zip(fields, self.gather(entities, fields), strict=True)) if fields else {}
        for block, at in shared:
            block.supersede(at)
        for key in keys:
            self._reindex(key, self.rows.pop(key), None)
        self.blocks = [block for block in self.blocks if block.live is None or block.live.any()]
        self.blocks.append(Block(self.table, entities, columns, lent=True))
        return self.blocks[-1]

    def scan(self, index: Index, span: Span, *, reverse: bool) -> Iterator[Cells]:
        """`index.scan`, as it would be after a commit. Finish with the iterator before the next write."""
        if index not in self._indexes:
            self._indexes[index] = Index(index.schema)
            for key, cells in self.rows.items():
                self._indexes[index].replace(key, None, cells)
        blocks = [block for block in self.blocks if block.touches(index.schema.columns)]
        committed = (
            entry
            for entry in index.scan(span, reverse=reverse)
            if entry[-1] not in self.rows and all(block.find(entry[-1]) == ABSENT for block in blocks)
        )
        in_blocks = sorted((entry for block in blocks for entry in _entries(block, index, span)), reverse=reverse)
        return heapq.merge(committed, self._indexes[index].scan(span, reverse=reverse), in_blocks, reverse=reverse)

    def points_by_chunk(self) -> dict[int, dict[int, list[float]]]:
        """Where the entities in `rows` are."""
        if self._chunks is None:
            self._chunks = {}
            for key, cells in self.rows.items():
                if cells is not None:
                    point, chunk = self.table.place(cells)
                    self._chunks.setdefault(chunk, {})[key] = point
        return self._chunks


def _entries(block: Block, index: Index, span: Span) -> Iterator[Cells]:
    columns = [block.column(field) for field in index.schema.columns]
    first = columns[0]
    if arrow_form.is_repeated(first) and first[0] is None:
        return
    wanted = np.ones(len(first), np.bool_) if block.live is None else block.live.copy()
    if span.low and span.low[0] == span.high[0]:
        wanted &= first == np.array(span.low[0], first.dtype)
    for entry in zip(*(column[wanted].tolist() for column in (*columns, block.entities)), strict=True):
        if entry[0] is not None and sortable(entry) in span:
            yield sortable(entry)
