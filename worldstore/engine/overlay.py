"""One table's pending rows, with what lets a transaction search them."""

import heapq
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from worldstore.declare import arrow_form
from worldstore.declare.arrow_form import Array
from worldstore.declare.types import Cell, Cells
from worldstore.engine.block import Block
from worldstore.engine.block_search import entries_in
from worldstore.engine.column_checks import ascending
from worldstore.tables.index import Index, Span
from worldstore.tables.row_map import ABSENT
from worldstore.tables.table import Table

_low = attrgetter("low")


class Overlay:
    """A table's pending rows start as a plain dict, from key to cells or to `None` for a delete. They become an
    `Overlay`, which answers `get` and assignment alike, when a search or a block needs more.

    No key is both in `rows` and live in a block, or live in two blocks.
    """

    def __init__(self, table: Table, rows: dict[Cell, Cells | None]) -> None:
        self.table = table
        self.rows = rows
        self.unchecked = set(rows)
        """The keys written one by one since constraints were last checked."""
        self.checked_before = False
        """Whether an earlier call of an atomic batch had its writes here checked."""
        self._spawned: list[Block] = []
        """Ascending, as new ids are."""
        self._borrowed: list[Block] = []
        """Those that are, or were, lent."""
        # These are built when first asked for, and kept up from then on. The first two cover `rows` alone.
        self._indexes: dict[Index, Index] = {}
        self._chunks: dict[int, dict[int, list[float]]] | None = None
        self._count: int | None = None
        self._hidden_runs: dict[tuple[Index, bool], dict[Cell, Cells]] = {}

    @property
    def blocks(self) -> list[Block]:
        return self._spawned + self._borrowed

    def _find(self, key: Cell) -> tuple[Block, int] | None:
        for block in self._borrowed:
            if (at := block.find(key)) != ABSENT:
                return block, at
        if self._spawned:
            block = self._spawned[bisect_right(self._spawned, key, key=_low) - 1]
            if (at := block.find(key)) != ABSENT:
                return block, at
        return None

    def get(self, key: Cell, default: Any) -> Any:
        if (self._spawned or self._borrowed) and (found := self._find(key)):
            return found[0].read(found[1])
        return self.rows.get(key, default)

    def __setitem__(self, key: Cell, cells: Cells | None) -> None:
        self.unchecked.add(key)
        found = self._find(key) if self._spawned or self._borrowed else None
        if self._count is not None:
            existed = found or (self.rows[key] is not None if key in self.rows else self.table.row_of(key) != ABSENT)
            self._count += (cells is not None) - bool(existed)
        if found:
            block, at = found
            if block.lent and cells is not None:
                block.write(at, cells)
                return
            block.supersede(at)
        self._reindex(key, self.rows.get(key), cells)
        self.rows[key] = cells

    def insert_many(self, entities: Array, columns: dict[int, Array]) -> None:
        """Add the rows of entities that have just been given their ids."""
        self._spawned.append(Block(self.table, entities, columns, lent=False))
        if self._count is not None:
            self._count += len(entities)

    def delete_many(self, entities: Array) -> None:
        """Delete rows that exist."""
        for block in self.blocks:
            block.supersede_many(block.find_many(entities)[1])
        for key in self._in_rows(entities)[1]:
            self._reindex(key, self.rows[key], None)
        self.rows.update(dict.fromkeys(entities.tolist()))
        if self._count is not None:
            self._count -= len(entities)

    def count(self) -> int:
        """How many rows the table would have after a commit."""
        if self._count is None:
            row_of = self.table.row_of
            growth = sum((cells is not None) - (row_of(key) != ABSENT) for key, cells in self.rows.items())
            self._count = len(self.table) + growth + sum(block.count_new() for block in self.blocks)
        return self._count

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
        every = ascending(np.concatenate([self.table.entities(), *pending]))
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
        for block in self._borrowed:
            if block.lent and block.live is None and np.array_equal(block.entities, entities):
                return block
        shared = [(block, at) for block in self.blocks if len(at := block.find_many(entities)[1])]
        for block, _ in shared:
            if block.lent:
                block.take_back(copy=True)
        _, keys = self._in_rows(entities)
        fields = range(len(self.table.schema.fields)) if shared or keys else ()
        columns = dict(zip(fields, self.gather(entities, fields), strict=True)) if fields else {}
        lent = Block(self.table, entities, columns, lent=True)
        for block, at in shared:
            block.supersede_many(at)
            lent.unchecked |= block.unchecked
        for key in keys:
            self._reindex(key, self.rows.pop(key), None)
        self._spawned = [block for block in self._spawned if block.live is None or block.live.any()]
        self._borrowed = [*(block for block in self._borrowed if block.live is None or block.live.any()), lent]
        return lent

    def scan(self, index: Index, span: Span, *, reverse: bool) -> Iterator[Cells]:
        """`index.scan`, as it would be after a commit. Finish with the iterator before the next write."""
        if span.is_empty:
            return iter(())
        if index not in self._indexes:
            self._indexes[index] = Index(index.schema)
            for key, cells in self.rows.items():
                self._indexes[index].replace(key, None, cells)
        blocks = [block for block in self.blocks if block.touches(index.schema.columns)]
        return heapq.merge(
            self._committed_entries(index, span, reverse=reverse),
            self._indexes[index].scan(span, reverse=reverse),
            *(entries_in(block, index, span, reverse=reverse) for block in blocks),
            reverse=reverse,
        )

    def _committed_entries(self, index: Index, span: Span, *, reverse: bool) -> Iterator[Cells]:
        """Those that no pending row hides.

        An entry stays hidden, so each run of hidden ones is remembered, from its first key to its last entry.
        Otherwise emptying a queue from its front would walk over all that it had already taken, every time.
        """
        blocks = [block for block in self._borrowed if block.touches(index.schema.columns)]
        runs = self._hidden_runs.setdefault((index, reverse), {})
        entries, first = index.scan(span, reverse=reverse), None
        while (entry := next(entries, None)) is not None:
            key = entry[-1]
            if key not in self.rows and not (blocks and any(block.find(key) != ABSENT for block in blocks)):
                first = None
                yield entry
                continue
            first, last = first or entry, runs.get(key, entry)
            if last is not first:
                runs[first[-1]] = last
            if last is not entry:
                entries = index.scan(span.beyond(last, reverse=reverse), reverse=reverse)

    def points_by_chunk(self) -> dict[int, dict[int, list[float]]]:
        """Where the entities in `rows` are."""
        if self._chunks is None:
            self._chunks = {}
            for key, cells in self.rows.items():
                if cells is not None:
                    point, chunk = self.table.place(cells)
                    self._chunks.setdefault(chunk, {})[key] = point
        return self._chunks
