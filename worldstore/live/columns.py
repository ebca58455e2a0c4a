"""A column of a stored row, and finding rows by one."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from worldstore.declare import types as t
from worldstore.engine.visibility import keys_where
from worldstore.engine.write_set import WriteSet
from worldstore.tables.table import Table

KEY, CHUNK = -1, -2
"""In place of a field's position: an entity id or a one-column primary key, and a spatial table's chunk index."""

Getter: TypeAlias = Callable[[t.Cell, t.Cells], t.Cell]
"""From a row's key and cells."""


def columns_of(table: Table) -> dict[str, tuple[int, t.Type]]:
    """By name, as SQL has them."""
    schema = table.schema
    found: dict[str, tuple[int, t.Type]] = {"entity_id": (KEY, t.ENTITY)} if table.first_field else {}
    for at, field in enumerate(schema.fields):
        found[field.name] = KEY if schema.primary_key == (at,) else at, field.type
    return found | {"chunk_index": (CHUNK, t.U64)} if schema.spatial else found


def getter(table: Table, column: int) -> Getter:
    if column == KEY:
        return lambda key, cells: key
    if column == CHUNK:
        return lambda key, cells: table.place(cells)[1]
    return lambda key, cells: cells[column]


def is_indexed(table: Table, column: int) -> bool:
    return column < 0 or any(index.schema.columns[0] == column for index in table.indexes)


def keys_with(work: WriteSet, table: Table, column: int, cell: t.Cell) -> list[t.Cell]:
    """By a column that `is_indexed`."""
    if cell is None or (column < 0 and table.first_field and not 0 <= cell <= t.U64.high):
        return []
    if column == KEY:
        return [cell] if table.has(cell) else []
    if column == CHUNK and table.chunks is not None:
        return list(np.take(table.chunks.entities, table.chunks.rows_in_chunks([cell])).tolist())
    return keys_where(work, table, column, cell)
