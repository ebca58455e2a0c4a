"""The DuckDB file of views over an export."""

import re
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

import pyarrow as pa

from worldstore.declare.reflection import reflected_table
from worldstore.history import change_views
from worldstore.history.archive import event_files, parquet_files
from worldstore.history.archive.chapter import TRANSACTIONS, changes_schema
from worldstore.history.change_views import BUILT_IN, Era, Today, identifier, literal, with_json
from worldstore.history.export import ledger, present
from worldstore.storage import duckdb_file
from worldstore.storage.state import State

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

ROOT_VARIABLE = "export_root"


def changes_folder(era: Era) -> str:
    name = BUILT_IN.get(era.table.name, era.table.name)
    return f"{ledger.CHANGES}/table={quote(name, safe='')}/schema={era.migrated_tx}"


def views_file(location: str, position: ledger.Position, state: State, omitted: set[str], today: Today) -> bytes:
    """DuckDB reads a view's files when it is made, and may be unable to reach the export. Empty ones stand in."""
    with tempfile.TemporaryDirectory(prefix="worldstore-") as scratch:
        with duckdb_file.creating(path := Path(scratch, ledger.VIEWS)) as database:
            database.execute(f"set variable {ROOT_VARIABLE} = ?", [_escaped(scratch)])
            for name, query in (
                _Views(database, Path(scratch), location, position).queries(state, omitted, today).items()
            ):
                database.execute(f"create view {identifier(name)} as {query}")
        return path.read_bytes()


class _Views:
    def __init__(self, database: "DuckDBPyConnection", scratch: Path, location: str, position: ledger.Position) -> None:
        self._database = database
        self._scratch = scratch
        self._root = f"coalesce(getvariable('{ROOT_VARIABLE}'), {literal(_escaped(location))})"
        self._position = position

    def queries(self, state: State, omitted: set[str], today: Today) -> dict[str, str]:
        queries = {
            "transactions": change_views.transactions_query(self._rows([ledger.TRANSACTIONS], TRANSACTIONS)),
            "events": with_json(self._rows([ledger.EVENTS], event_files.EVENTS), "payload"),
        }
        for name, groups in change_views.by_todays_name(self._position.eras.values(), today).items():
            sources = [(group[0], self._changes(group)) for group in groups]
            queries[name + change_views.SUFFIX] = change_views.changes_query(sources, today.migrations)
        for name, stored in present.state_tables(state, omitted).items():
            with present.state_rows(state, stored, empty=True) as rows:
                source = self._files([present.state_file(name)], rows.schema)
            queries[name] = with_json(source, "record") if stored == "_archived" else f"from {source}"
        return queries

    def _changes(self, eras: list[Era]) -> str:
        table = reflected_table(eras[0].table)
        schema = changes_schema(table).empty_table().select(change_views.shown_columns(table)).schema
        return self._rows(sorted(set(map(changes_folder, eras))), schema)

    def _rows(self, folders: list[str], schema: pa.Schema) -> str:
        """A pattern that matches no file is an error, so folders without rows are left out."""
        if filled := [folder for folder in folders if folder in self._position.newest]:
            return self._files([f"{folder}/*/*.parquet" for folder in filled], schema)
        described = self._database.sql(f"from {self._files(['empty.parquet'], schema)}")
        columns = zip(described.columns, described.types, strict=True)
        return f"(select {', '.join(f'null::{kind} as {identifier(name)}' for name, kind in columns)} limit 0)"

    def _files(self, patterns: list[str], schema: pa.Schema) -> str:
        for pattern in patterns:
            path = self._scratch / pattern.replace("*", "empty")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(parquet_files.encode(schema.empty_table()))
        listed = ", ".join(f"{self._root} || {literal('/' + pattern)}" for pattern in patterns)
        return f"read_parquet([{listed}], hive_partitioning = false)"


def _escaped(path: str) -> str:
    """From DuckDB's patterns."""
    return re.sub(r"[*?[]", r"[\g<0>]", path)
