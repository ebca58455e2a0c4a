"""Estimates the memory of a table, from the sizes of CPython's objects.

A row's cost follows from its values alone. So a change can be priced before it is applied, and a world has the same
total after it is reopened. The price of that is that a string which many rows share counts for each of them.
"""

from collections.abc import Iterable

import numpy as np

from worldstore.declare import arrow_form
from worldstore.declare import types as t
from worldstore.declare.arrow_form import Array
from worldstore.declare.types import Cell, Cells
from worldstore.tables.row_map import BLOCK_BITS, BLOCK_SIZE
from worldstore.tables.spilled_table import SpilledTable
from worldstore.tables.table import Table

SAMPLED_ROWS = 512
NUMBER_BYTES = 32
ARROW_SLOT_BYTES = 8
"""A column of cells keeps its Arrow form too, once a query or a checkpoint has read it."""
ENUM_BYTES = 16
"""Its name is shared, so only the Arrow form counts."""
DICT_ENTRY_BYTES = 52
LEAF_BYTES_PER_ENTRY = 2
BLOCK_BYTES = 4 * BLOCK_SIZE + DICT_ENTRY_BYTES + 2 * NUMBER_BYTES
CHUNK_BYTES = 176


def cell_bytes(cell: Cell) -> int:
    if type(cell) is str:
        size = len(cell) if cell.isascii() else 2 * len(cell) + 16
        return _allocated(49 + size) + ARROW_SLOT_BYTES + size
    if type(cell) is tuple:
        return ARROW_SLOT_BYTES + (_tuple_bytes(len(cell)) + sum(map(cell_bytes, cell)) if cell else 0)
    if type(cell) is bytes:
        return _allocated(33 + len(cell)) + ARROW_SLOT_BYTES + len(cell)
    # Every number counts alike, small or not, so that changing one is never growth.
    return ARROW_SLOT_BYTES + (0 if cell is None or type(cell) is bool else NUMBER_BYTES)


def _allocated(size: int) -> int:
    return (size + 15) & ~15


def _tuple_bytes(length: int) -> int:
    return _allocated(40 + 8 * length)


class Footprint:
    """A table's bytes are `structure_bytes`, which is known at once, and those of its cells, which must be counted."""

    def __init__(self, table: Table) -> None:
        self.table = table
        schema, dtypes = table.schema, [arrow_form.dtype(column.type) for column in table.pages.columns]
        held = [dtype.hasobject for dtype in dtypes[table.first_field :]]
        self.row_bytes = sum(dtype.itemsize for dtype in dtypes)
        """What every row takes, whatever it holds."""
        self.fields: dict[int, int] = {}
        """Those whose cells vary in size, each with what its indexes take when it is not `None`."""
        for at, field in enumerate(schema.fields):
            if isinstance(t.required(field.type), t.EnumType):
                self.row_bytes += ENUM_BYTES
            elif held[at] and not isinstance(table, SpilledTable):
                self.fields[at] = 0
        if table.chunks is not None:
            self.row_bytes += 24 + 8 * len(schema.placement.axes)
        if not table.first_field:
            key = schema.primary_key
            self.row_bytes += DICT_ENTRY_BYTES + NUMBER_BYTES * (1 + sum(not held[at] for at in key))
            self.row_bytes += _tuple_bytes(len(key)) if len(key) > 1 else 0
        for index in table.indexes:  # As if packed: only a small one is not.
            entry_bytes = LEAF_BYTES_PER_ENTRY + sum(dtype.itemsize for dtype in index.dtypes)
            if index.schema.columns[0] in self.fields:
                self.fields[index.schema.columns[0]] += entry_bytes
            else:
                self.row_bytes += entry_bytes

    def structure_bytes(self) -> int:
        table = self.table
        size = len(table) * self.row_bytes + (len(table.row_map.starts) * BLOCK_BYTES if table.first_field else 0)
        size += 0 if table.chunks is None else len(table.chunks.occupied) * CHUNK_BYTES
        return size + (table.spill.buffered_bytes if isinstance(table, SpilledTable) else 0)

    def opening_bytes(self, entities: Iterable[int], chunks: Iterable[int]) -> int:
        """Of the row map's blocks and the chunks that new rows of a component would be the first in."""
        blocks = {entity >> BLOCK_BITS for entity in entities}.difference(self.table.row_map.starts)
        occupied = () if self.table.chunks is None else self.table.chunks.occupied
        return len(blocks) * BLOCK_BYTES + sum(chunk not in occupied for chunk in set(chunks)) * CHUNK_BYTES

    def cells_bytes(self, cells: Cells | None) -> int:
        if cells is None:
            return 0
        return sum([cell_bytes(cells[at]) + (0 if cells[at] is None else more) for at, more in self.fields.items()])

    def column_bytes(self, field: int, column: Array) -> int:
        repeats = len(column) if arrow_form.is_repeated(column) else 1
        cells: list[Cell] = (column[:1] if repeats > 1 else column).tolist()
        return repeats * (sum(map(cell_bytes, cells)) + self.fields[field] * (len(cells) - cells.count(None)))

    def stored_bytes(self, rows: Array | range, fields: Iterable[int]) -> int:
        """Of some of `self.fields`, in committed rows."""
        return sum(self.column_bytes(field, self.table.gather(rows, [field])[0]) for field in fields)

    def counted_cell_bytes(self) -> int:
        return self.stored_bytes(range(len(self.table)), self.fields)

    def sampled_cell_bytes(self) -> int:
        count = len(self.table)
        if count <= SAMPLED_ROWS or not self.fields:
            return self.counted_cell_bytes()
        # At random, since rows that are evenly spaced can fall in step with a pattern of spawns.
        rows = np.random.default_rng(0).integers(count, size=SAMPLED_ROWS)
        return self.stored_bytes(rows, self.fields) * count // SAMPLED_ROWS
