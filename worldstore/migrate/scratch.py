"""The DuckDB database that migration files work in. A table enters it when a statement first names it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from worldstore.migrate import rounding, statements
from worldstore.migrate.sheet import ENTITY_ID
from worldstore.migrate.sql_text import literal, quoted
from worldstore.migrate.workspace import Workspace

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_WRITES = re.compile(r"\b(insert|update|delete|merge)\b", re.IGNORECASE)


class Scratch:
    def __init__(self, space: Workspace, database: "DuckDBPyConnection") -> None:
        self.space = space
        self.database = database
        self.loaded: set[str] = set()
        self.dirty: set[str] = set()
        """The tables that may have changed. Only they are read back."""
        self.assigned: set[tuple[str, str]] = set()
        """The tables and columns that were set, even if to the values that they had."""

    def split(self, text: str) -> list[str]:
        return [statement.query for statement in self.database.extract_statements(text)]

    def run(self, query: str, parameters: Any = None) -> pa.Table:
        """One of a file's own statements."""
        named, bare = self.load_named(query), statements.without_comments(query)
        # A write inside a WITH passes for a SELECT.
        if self.database.extract_statements(query)[-1].type.name != "SELECT" or _WRITES.search(query):
            self.dirty.update(named)
            if table := statements.target(statements.UPDATE, bare, named):
                self.assigned.update((table, column) for column in statements.assigned_columns(bare))
            if table := statements.target(statements.INSERT, bare, named):
                self._give_defaults(table)
            rounding.refuse_rounding(self.database, bare, parameters, named)
        return self.fetch(query, parameters)

    def _give_defaults(self, table: str) -> None:
        """The declared ones, to the columns that have their declared type and no default of the file's own."""
        plan, known = self.space.plan, self.space.sheets[table].columns
        kinds = self.space.declared(table)
        query = "select column_name from duckdb_columns() where table_name = ? and column_default is null"
        for (name,) in self.database.execute(f"{query} and database_name = 'memory'", [table]).fetchall():
            path = f"{table}.{name}"
            if path in plan.defaults and name in known and known[name].kind == kinds.get(name):
                value = literal(kinds[name], plan.default(path, kinds[name]))
                self.database.execute(f"alter table {quoted(table)} alter {quoted(name)} set default ({value})")

    def fetch(self, query: str, parameters: Any = None) -> pa.Table:
        rows = self.database.sql(query, params=parameters)
        return pa.table({}) if rows is None else rows.to_arrow_table()

    def load_named(self, text: str) -> list[str]:
        """Any mention counts, even in a string or a comment: too many only costs time."""
        named = [name for name in self.space.names() if _mentions(text, name)]
        for name in named:
            self.load(name)
        if "entities" not in self.loaded and _mentions(text, "entities"):
            self.loaded.add("entities")
            self.database.register("entities", _entities(self.space))
        return named

    def load(self, name: str) -> None:
        if name not in self.loaded:
            self.loaded.add(name)
            self.replace(name, self.space.open(name).to_arrow())

    def replace(self, name: str, rows: pa.Table) -> None:
        self.run_with(rows, f"create or replace table {quoted(name)} as from _given")

    def run_with(self, rows: pa.Table, statement: str) -> None:
        self.database.register("_given", rows)
        try:
            self.database.execute(statement)
        finally:
            self.database.unregister("_given")

    def tables(self) -> list[str]:
        """Those that are not temporary."""
        query = "select table_name from duckdb_tables() where database_name = 'memory' and schema_name = 'main'"
        return [name for (name,) in self.database.execute(query).fetchall()]

    def has_table(self, name: str) -> bool:
        return name in self.tables() or (name in self.space.names() and name not in self.loaded)

    def columns(self, name: str) -> list[str]:
        return list(self.database.sql(f"from {quoted(name)}").columns)


@contextmanager
def scratch_for(space: Workspace) -> Iterator[Scratch]:
    import duckdb

    settings: dict[str, str | bool | int | float | list[str]] = {
        "autoinstall_known_extensions": False,
        "python_enable_replacements": False,
        "arrow_large_buffer_size": True,
        "temp_directory": "",
    }
    with duckdb.connect(":memory:", config=settings) as database:
        database.execute("set TimeZone = 'UTC'; set Calendar = 'gregorian'")
        yield Scratch(space, database)


def _mentions(text: str, name: str) -> bool:
    return re.search(rf"(?<!\w){re.escape(quoted(name)[1:-1])}(?!\w)", text, re.IGNORECASE) is not None


def _entities(space: Workspace) -> pa.Table:
    kinds, live, archived, offline = map(space.open, ("_kinds", "_entities", "_archived", "_offline"))
    rows = np.argsort(kinds["id"])[np.concatenate((live["kind"], archived["kind"]))]
    columns = {ENTITY_ID: np.concatenate([sheet[ENTITY_ID] for sheet in (live, archived, offline)])}
    for name in ("archetype", "variant", "persistence"):
        columns[name] = pa.array(np.concatenate((kinds[name][rows], offline[name])), pa.large_string())
    return pa.table(columns | {"live": np.arange(len(rows) + len(offline)) < len(live)})
