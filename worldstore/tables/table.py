"""One table's committed rows, and everything that indexes them."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from worldstore.declare.arrow_form import Array
from worldstore.declare.row_codec import RowCodec
from worldstore.declare.schema import TableSchema
from worldstore.declare.types import Cell, Cells
from worldstore.declare.values import StaticKeys
from worldstore.tables import grid
from worldstore.tables.accessors import Sieve, compile_accessors, compile_differences
from worldstore.tables.chunk_tree import ChunkTree
from worldstore.tables.index import Index, entry_dtypes
from worldstore.tables.pages import Page, Pages, Rows
from worldstore.tables.pinned import PinnedRows
from worldstore.tables.row_map import ABSENT, BLOCK_SIZE, RowMap

SPARSE_SLOTS_PER_ROW = 4
"""From this many slots of the row map for each row, sorting the ids is quicker than reading the map."""


class Table:
    """Rows are dense and in no order: the last one fills the place of a deleted one.

    A component's key is its entity. The methods that take arrays of entities are for components only.
    """

    read: Callable[[Cell], Cells | None]
    fetch: Callable[[Cell], Any]
    """`unpack` of `read`, in one step."""
    has: Callable[[Cell], bool]
    pack_over: Callable[[Cell, Any], Cells | None]
    """`pack` of a row, if the table `has` the key, in one step."""
    differences: Callable[[dict[Cell, Cells | None], list[tuple[int, Cell, Cells | None]]], bool]
    """Add to the list this table's id, the key and the cells of each pending row that is not as committed.

    Gives whether one of those, as it was or will be, is caught by the sieve: see `sift`.
    """
    put: Callable[[Cell, Cells | None], None]
    """Insert or replace a row, or with `None` delete one that exists."""

    def __init__(self, id: int, schema: TableSchema, static_keys: StaticKeys) -> None:
        self.id = id
        self.schema = schema
        self.codec = RowCodec(schema, static_keys)
        self.pack, self.unpack, self.patch = self.codec.pack, self.codec.unpack, self.codec.patch
        self.pages = Pages(schema.columns)
        self.first_field = int(schema.kind == "component")
        """The page column of field 0."""
        self.rows: RowMap | dict[Cell, int] = RowMap() if schema.kind == "component" else {}
        self.indexes = [Index(index, entry_dtypes(schema, index)) for index in schema.indexes]
        self.chunks = ChunkTree(len(schema.spatial.axes)) if schema.spatial else None
        accessors = compile_accessors(self)
        self.read, self._read_row, self._write_row = accessors["read"], accessors["read_row"], accessors["write_row"]
        self.fetch, self.has, self.pack_over = accessors["fetch"], accessors["has"], accessors["pack_over"]
        self.differences = compile_differences(self, {})
        # An update never changes a primary key, so that index alone does not need the slow way.
        plain = self.chunks is None and all(index.columns == schema.primary_key for index in schema.indexes)
        self.put = accessors["put"] if plain else self.put_and_index

    def __len__(self) -> int:
        return self.pages.count

    def sift(self, sieve: Sieve | None) -> None:
        """`differences` has the old and the new row in hand, so there a watcher's test is nearly free.

        A new table catches no change, and `None` catches all.
        """
        self.differences = compile_differences(self, sieve)

    @property
    def row_map(self) -> RowMap:
        if not isinstance(self.rows, RowMap):
            raise TypeError(f"{self.schema.name} is not a component")
        return self.rows

    def row_of(self, key: Cell) -> int:
        """The row's number, or `ABSENT`."""
        return self.rows.get(key) if isinstance(self.rows, RowMap) else self.rows.get(key, ABSENT)

    def entities(self) -> Array:
        """Every entity that has the component, ascending."""
        if self._starts_ascending():
            (stored,) = self.pages.gather(range(len(self)), [0])
            if (stored[1:] > stored[:-1]).all():
                return stored
        if len(self) * SPARSE_SLOTS_PER_ROW > len(self.row_map.starts) * BLOCK_SIZE:
            return self.row_map.entities()
        return np.sort(self.pages.gather(range(len(self)), [0])[0])

    def _starts_ascending(self) -> bool:
        first = self.pages.list[0].arrays[0][: self.pages.rows_in(0)] if len(self) else None
        return first is not None and bool((first[1:] > first[:-1]).all())

    def run_of(self, entities: Array) -> range | None:
        """The entities' rows, if they are consecutive, as after a bulk spawn. That is quick to test."""
        first = self.row_map.get(int(entities[0])) if len(entities) else ABSENT
        if first == ABSENT or self.row_map.get(int(entities[-1])) != first + len(entities) - 1:
            return None
        rows = range(first, first + len(entities))
        return rows if self.pages.holds(rows, 0, entities) else None

    def put_and_index(self, key: Cell, cells: Cells | None) -> None:
        row = self.row_of(key)
        if self.indexes:
            before = None if row == ABSENT else self._read_row(row)
            for index in self.indexes:
                index.replace(key, before, cells)
        if cells is None:
            self._delete(key, row)
            return
        inserts = row == ABSENT
        if inserts:
            row = self.rows[key] = self.pages.add_row()
        self._write_row(row, cells)
        views, offset = self.pages.list[row >> self.pages.bits].views, row & self.pages.mask
        if inserts and self.first_field:
            views[0][offset] = key
        if self.chunks is not None:
            point, chunk = self.place(cells)
            views[-1][offset] = chunk
            if inserts:
                self.chunks.append(key, point, chunk)
            else:
                self.chunks.move(row, point, chunk)

    def _delete(self, key: Cell, row: int) -> None:
        if row == ABSENT:
            raise KeyError(f"{self.schema.name} has no row {key!r} to delete")
        pages, last = self.pages, self.pages.count - 1
        if row != last:
            page, offset = pages.writable(row >> pages.bits), row & pages.mask
            for view, source in zip(page.views, pages.list[-1].views, strict=True):
                view[offset] = source[last & pages.mask]
            page.arrow = [None] * len(page.arrow)
            self.rows[page.views[0][offset] if self.first_field else self.schema.key_of(self._read_row(row))] = row
        del self.rows[key]
        pages.resize(last)
        if self.chunks is not None:
            self.chunks.remove(row)

    def place(self, cells: Cells) -> tuple[list[float], int]:
        """A spatial row's point and chunk index."""
        spatial = self.schema.placement
        point = [cells[axis] for axis in spatial.axes]
        return point, grid.chunk_of(0 if spatial.space is None else cells[spatial.space], point, spatial.chunk_size)

    def place_many(self, column: Callable[[int], Array]) -> tuple[list[Array], Array]:
        """The axes and chunk indexes of the rows whose fields `column` gives."""
        spatial = self.schema.placement
        axes = [column(axis) for axis in spatial.axes]
        spaces = 0 if spatial.space is None else column(spatial.space)
        return axes, grid.chunks_of(spaces, axes[0], axes[-1], spatial.chunk_size)

    def gather(self, rows: Rows, fields: Iterable[int]) -> list[Array]:
        """Copies of some fields of some rows."""
        return self.pages.gather(rows, [self.first_field + field for field in fields])

    def insert_many(self, entities: Array | None, fields: Sequence[Array]) -> None:
        """Add rows whose keys are all new. `entities` is `None` for a table that is not a component."""
        rows = range(len(self), len(self) + len(fields[0] if entities is None else entities))
        columns = list(fields) if entities is None else [entities, *fields]
        if entities is not None and self.chunks is not None:
            axes, chunks = self.place_many(fields.__getitem__)
            self.chunks.append_many(entities, axes, chunks)
            columns.append(chunks)
        self.pages.resize(rows.stop)
        self.pages.scatter(rows, dict(enumerate(columns)))
        if isinstance(self.rows, dict):
            parts = [fields[field].tolist() for field in self.schema.primary_key]
            keys = parts[0] if len(parts) == 1 else list(zip(*parts, strict=True)) or [()] * len(rows)
            self.rows.update(zip(keys, rows, strict=True))
            for index in self.indexes:
                index.add_many(np.fromiter(keys, object, len(keys)), [fields[field] for field in index.schema.columns])
        elif entities is not None:
            self.rows.add_many(entities, np.arange(rows.start, rows.stop, dtype=np.int32))
            for index in self.indexes:
                index.add_many(entities, [fields[field] for field in index.schema.columns])

    def update_many(self, entities: Array, fields: dict[int, Array]) -> None:
        """Replace some fields of rows that exist."""
        rows = self.run_of(entities) or self._rows_of(entities)
        for index in self.indexes:
            if not fields.keys().isdisjoint(index.schema.columns):
                old = self.gather(rows, index.schema.columns)
                new = [fields.get(field, column) for field, column in zip(index.schema.columns, old, strict=True)]
                changed = np.logical_or.reduce([was != now for was, now in zip(old, new, strict=True)])
                index.remove_many(entities[changed], [column[changed] for column in old])
                index.add_many(entities[changed], [column[changed] for column in new])
        if self.pages.is_dense(rows) and not any(column.dtype.hasobject for column in fields.values()):
            rows, fields = range(len(self)), self._whole_columns(np.asarray(rows, np.intp), fields)
        columns = {self.first_field + field: column for field, column in fields.items()}
        if self.chunks is not None and not fields.keys().isdisjoint(self.schema.placement.fields):
            axes, chunks = self.place_many(lambda at: fields[at] if at in fields else self.gather(rows, [at])[0])
            crossing, entered = self.chunks.move_many(rows, axes, chunks)
            self.pages.scatter(crossing, {len(self.schema.columns) - 1: entered})
        self.pages.scatter(rows, columns)

    def _whole_columns(self, rows: Array, fields: dict[int, Array]) -> dict[int, Array]:
        """Those fields of every row, once `rows` have taken the given values."""
        whole = {}
        for field, column in fields.items():
            every = len(rows) == len(self)
            whole[field] = np.empty(len(rows), column.dtype) if every else self.gather(range(len(self)), [field])[0]
            whole[field][rows] = column
        return whole

    def delete_many(self, entities: Array) -> None:
        """Delete rows that exist."""
        rows = self._rows_of(entities)
        for index in self.indexes:
            index.remove_many(entities, self.gather(rows, index.schema.columns))
        count = len(self) - len(rows)
        holes = rows[rows < count]
        movers = np.setdiff1d(np.arange(count, len(self), dtype=np.int32), rows, assume_unique=True)
        moved = self.pages.gather(movers, range(len(self.pages.columns)))
        self.pages.scatter(holes, dict(enumerate(moved)))
        self.pages.resize(count)
        self.row_map.move_many(moved[0], holes)
        self.row_map.remove_many(entities)
        if self.chunks is not None:
            self.chunks.remove_many(rows, holes, movers)

    def _rows_of(self, entities: Array) -> Array:
        rows = self.row_map.get_many(entities)
        if (rows == ABSENT).any():
            raise KeyError(f"{self.schema.name} lacks a row that a change names")
        return rows

    def pin(self, rows: Rows | None = None) -> PinnedRows:
        """All rows, without copying, or a copy of some."""
        return PinnedRows(self.schema, self._pages_of(rows))

    def _pages_of(self, rows: Rows | None) -> list[tuple[Page, int]]:
        if rows is None:
            return [(page, self.pages.rows_in(number)) for number, page in enumerate(self.pages.list)]
        arrays = self.pages.gather(rows, range(len(self.pages.columns)))
        return [(Page(arrays, [None] * len(arrays)), len(rows))]
