"""A table while it is being migrated: plain columns, which remember where they came from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from worldstore.declare import arrow_form
from worldstore.declare import types as t
from worldstore.declare.arrow_form import Array
from worldstore.declare.reflection import reflected_type
from worldstore.declare.stored import StoredColumn, StoredTable
from worldstore.errors import quote
from worldstore.tables.table import Table

ENTITY_ID = "entity_id"


@dataclass
class Column:
    type: Any
    """As a stored schema has it."""
    cells: Array
    origin: StoredColumn | None = None
    written: bool = False
    """Whether a file gave it values."""

    @property
    def kind(self) -> t.Type:
        return reflected_type(self.type)


@dataclass
class Sheet:
    """A component's has the column `entity_id`, and rows for absent entities too. No array is changed in place."""

    shape: StoredTable
    """What it was stored as, or made as. Its columns have moved on from there."""
    columns: dict[str, Column]
    origin: str | None
    """The name that it was stored under."""
    touched: bool = False
    """Whether a file may have changed it."""

    @classmethod
    def of(cls, shape: StoredTable, arrays: Sequence[Array]) -> "Sheet":
        """`arrays` are those of `all_columns`."""
        pairs = zip(all_columns(shape), arrays, strict=True)
        return cls(shape, {column.name: Column(column.type, cells, column) for column, cells in pairs}, shape.name)

    @classmethod
    def of_rows(cls, shape: StoredTable, rows: Sequence[t.Cells]) -> "Sheet":
        kinds = enumerate(reflected_type(column.type) for column in all_columns(shape))
        return cls.of(shape, [arrow_form.column_of(kind, [row[at] for row in rows]) for at, kind in kinds])

    def __len__(self) -> int:
        return next((len(column.cells) for column in self.columns.values()), 0)

    def __getitem__(self, name: str) -> Array:
        return self.columns[name].cells

    def __setitem__(self, name: str, cells: Sequence[t.Cell]) -> None:
        self.columns[name].cells = arrow_form.column_of(self.columns[name].kind, cells)

    def rows(self, *names: str) -> Iterator[t.Cells]:
        return zip(*(self[name].tolist() for name in names), strict=True)

    def keep(self, which: Array) -> None:
        for column in self.columns.values():
            column.cells = column.cells[which]

    def extend(self, other: "Sheet") -> None:
        for name, column in self.columns.items() if len(other) else ():
            column.cells = np.concatenate((column.cells, other[name]))

    def renamed_columns(self) -> dict[str, str]:
        """The present name of each stored column that is left."""
        return {column.origin.name: name for name, column in self.columns.items() if column.origin}

    def to_arrow(self) -> pa.Table:
        return pa.table({name: arrow_form.to_arrow(c.kind, c.cells) for name, c in self.columns.items()})

    def describe_row(self, shape: StoredTable, row: int) -> str:
        return row_name(shape, [self[name][row : row + 1].tolist()[0] for name in key_names(shape)])


def all_columns(shape: StoredTable) -> list[StoredColumn]:
    key = [StoredColumn(0, ENTITY_ID, t.describe(t.ENTITY), None, False)] if shape.kind == "component" else []
    return [*key, *shape.columns]


def key_names(shape: StoredTable) -> list[str]:
    return [ENTITY_ID] if shape.kind == "component" else shape.primary_key


def row_name(shape: StoredTable, key: Sequence[t.Cell]) -> str:
    if shape.kind == "component":
        return f"entity {key[0]}"
    return f"the row {', '.join(map(quote, key))}" if key else "the row"


def record_type(shape: StoredTable) -> t.Type:
    return reflected_type({"record": [[column.name, column.type] for column in shape.columns]})


def same_shape(one: StoredTable, other: StoredTable) -> bool:
    """A table's id changes whenever one before it comes or goes."""
    return replace(one, id=other.id) == other


def batches(table: Table, size: int) -> Iterator[list[Array]]:
    """Copies of the arrays of `all_columns`, in at least one batch."""
    entities = []
    if table.first_field:
        pinned = table.pin()
        try:
            entities = [np.array(pinned.to_arrow([ENTITY_ID])[0].to_numpy(), np.uint64)]
        finally:
            pinned.release()
    for start in range(0, len(table) or 1, size):
        rows = range(start, min(start + size, len(table)))
        yield [*(ids[start : rows.stop] for ids in entities), *table.gather(rows, range(len(table.schema.fields)))]
