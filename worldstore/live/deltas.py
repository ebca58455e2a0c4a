"""What a commit means to a view. Rows and deltas are shared by all who get them, and each is encoded once."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from worldstore.declare import json_form
from worldstore.declare import types as t
from worldstore.engine.kinds import kind_by_id
from worldstore.engine.write_set import WriteSet
from worldstore.tables.table import Table

ENTITIES = "entities"
ENTITIES_COLUMNS: dict[str, t.Type] = {
    "entity_id": t.ENTITY,
    "archetype": t.OptionalType(t.StrType()),
    "variant": t.OptionalType(t.StrType()),
    "tags": t.ListType(t.StrType()),
}


class Shape:
    """A table as clients have it, with the columns of its SQL."""

    def __init__(self, work: WriteSet, table: Table) -> None:
        schema, self._work, self._table = table.schema, work, table
        self.schema = schema
        self._of_kinds = table is work.entities
        self.name = ENTITIES if self._of_kinds else schema.name
        self.columns = ENTITIES_COLUMNS if self._of_kinds else {column.name: column.type for column in schema.columns}
        self.key = ["entity_id"] if table.first_field else [schema.fields[at].name for at in schema.primary_key]
        self._writers = [(name, json_form.writer(kind)) for name, kind in self.columns.items()]
        self._key_writers = [(name, json_form.writer(self.columns[name])) for name in self.key]

    def row(self, key: t.Cell, cells: t.Cells) -> "Row":
        """Under the writer's lock. Nothing of the state is needed after this."""
        if self._of_kinds:
            kind = kind_by_id(self._work, cells[0])
            cells = kind.archetype, kind.variant, kind.tags
        return Row(self, key, cells)

    def key_to_json(self, key: t.Cell) -> dict[str, Any]:
        parts = (key,) if len(self.key) == 1 else key
        return {name: write(cell) for (name, write), cell in zip(self._key_writers, parts, strict=True)}

    def whole(self, key: t.Cell, cells: t.Cells) -> t.Cells:
        """A cell for each of `columns`."""
        table = self._table
        return (
            (key, *cells, table.place(cells)[1])
            if self.schema.spatial
            else (key, *cells)
            if table.first_field
            else cells
        )

    def to_json(self, key: t.Cell, cells: t.Cells) -> dict[str, Any]:
        whole = self.whole(key, cells)
        return {name: write(cell) for (name, write), cell in zip(self._writers, whole, strict=True)}


@dataclass(eq=False, slots=True)
class Row:
    shape: Shape
    key: t.Cell
    cells: t.Cells
    encoded: dict[Any, Any] = field(default_factory=dict)
    """For an adapter, by its format."""


@dataclass(slots=True)
class TableDelta:
    """A delete has the row as the view last had it."""

    shape: Shape
    inserts: list[Row] = field(default_factory=list)
    updates: list[Row] = field(default_factory=list)
    deletes: list[Row] = field(default_factory=list)
    before: Mapping[t.Cell, t.Cells | None] = field(default_factory=dict)
    """By key, among others: the cells that each of `updates` had in its table."""

    def __len__(self) -> int:
        return len(self.inserts) + len(self.updates) + len(self.deletes)


@dataclass(eq=False, slots=True)
class Delta:
    tables: list[TableDelta]
    events: list[Row] = field(default_factory=list)
    encoded: dict[Any, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return sum(map(len, self.tables)) + len(self.events)


class Changes:
    """The rows that one commit changes, as far as any view watches them."""

    def __init__(self, shape_of: Callable[[Table], Shape]) -> None:
        self.shape_of = shape_of
        self.before: dict[Table, dict[t.Cell, t.Cells | None]] = {}
        """`None` for a row that is new, or that no view had."""
        self._rows: dict[tuple[Table, t.Cell, bool], Row] = {}

    def row(self, table: Table, key: t.Cell, cells: t.Cells, *, old: bool = False) -> Row:
        found = self._rows.get((table, key, old))
        if found is None:
            found = self._rows[table, key, old] = self.shape_of(table).row(key, cells)
        return found
