"""A world's committed state. Live commits and replayed ones change it through the same `apply`."""

from contextlib import ExitStack

from worldstore.changes.commit import ColumnChange, Commit
from worldstore.declare import arrow_form
from worldstore.declare.module import Module
from worldstore.declare.stored import stored_tables
from worldstore.declare.values import StaticKeys
from worldstore.tables.pinned import PinnedRows
from worldstore.tables.table import Table


class State:
    def __init__(self, module: Module, static_rows: StaticKeys) -> None:
        self.tx = 0
        self.time = 0
        self.stored = {id: Table(id, schema, static_rows) for id, schema in stored_tables(module).items()}
        """The tables that the log and checkpoints hold, by id."""
        self.by_name = {table.schema.name: table for table in self.stored.values()}
        """Those, and the static tables."""
        self.load_static_tables(module, static_rows)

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
            stored[table].put(key, cells)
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
