"""A world's committed state. Live commits and replayed ones change it through the same `apply`."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TypeAlias

from worldstore.changes.codec import CommitCodec
from worldstore.changes.commit import ColumnChange, Commit
from worldstore.declare import arrow_form
from worldstore.declare.module import Module
from worldstore.declare.reflection import reflected_table
from worldstore.declare.schema import TableSchema
from worldstore.declare.stored import StoredSchema
from worldstore.declare.values import StaticKeys
from worldstore.tables.pinned import PinnedRows
from worldstore.tables.spilled_table import SpilledTable
from worldstore.tables.table import Table

SPILLED_TABLE = "_archived"


class State:
    """`scratch` is a folder for what is kept out of memory. Without one, the system's temporary folder serves."""

    def __init__(
        self, schema: StoredSchema, tables: Mapping[int, TableSchema], static_rows: StaticKeys, scratch: Path | None
    ) -> None:
        self.tx = 0
        self.time = 0
        self.schema = schema
        self.scratch = scratch
        self.codec = CommitCodec(tables)
        self.stored = {
            id: SpilledTable(id, table, static_rows, scratch)
            if table.name == SPILLED_TABLE
            else Table(id, table, static_rows)
            for id, table in tables.items()
        }
        """The tables that the log and checkpoints hold, by id."""
        self.by_name = {table.schema.name: table for table in self.stored.values()}
        """Those, and the static tables."""

    @classmethod
    def plain(cls, schema: StoredSchema, scratch: Path | None = None) -> "State":
        """One that needs none of the world's code. It has no indexes, and no reducer can run on it."""
        return cls(schema, {table.id: reflected_table(table) for table in schema.tables}, {}, scratch)

    def load_static_tables(self, module: Module, static_rows: StaticKeys) -> None:
        """New tables take the place of any old ones, which a reader may still have pinned."""
        for schema in module.tables:
            if schema.kind == "static":
                table = self.by_name[schema.name] = Table(0, schema, static_rows)
                rows = static_rows[schema.name].values()
                fields = enumerate(schema.fields)
                table.insert_many(None, [arrow_form.column_of(f.type, [row[at] for row in rows]) for at, f in fields])

    def pin(self, pins: ExitStack) -> list[PinnedRows]:
        """Every stored table as it is now, until `pins` closes."""
        tables = [table.pin() for table in self.stored.values()]
        for rows in tables:
            pins.callback(rows.release)
        return tables

    def apply(self, commit: Commit) -> None:
        """The commit was checked and encoded before, so nothing here refuses it."""
        stored = self.stored
        for table, key, cells in commit.rows:
            put = stored[table].put
            put(key, cells)
        if commit.columns:
            for change in commit.columns:
                self._apply_columns(change)
        self.tx, self.time = commit.tx, commit.time

    def _apply_columns(self, change: ColumnChange) -> None:
        table = self.stored[change.table]
        if change.operation == "insert":
            table.insert_many(change.entities, [change.columns[field] for field in range(len(change.columns))])
        elif change.operation == "update":
            table.update_many(change.entities, change.columns)
        else:
            table.delete_many(change.entities)


StateMaker: TypeAlias = Callable[[StoredSchema], State]
"""Gives an empty state of the schema that a file was written with."""
