"""Checkpoints: immutable DuckDB files of one transaction's state, named for that transaction and their own hash."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import numpy as np
import pyarrow as pa

from worldstore.declare import arrow_form
from worldstore.declare.arrow_form import Array
from worldstore.declare.builtin import BUILTIN_TABLES
from worldstore.declare.stored import StoredSchema
from worldstore.errors import DamagedData
from worldstore.storage import duckdb_file, envelope
from worldstore.storage.files import SCRATCH_SUFFIX, Files, make_durable_folder, publish, sync_file
from worldstore.storage.state import SPILLED_TABLE, State
from worldstore.tables import spilled_table
from worldstore.tables.pinned import PinnedRows
from worldstore.tables.row_map import BLOCK_SIZE
from worldstore.tables.table import Table

if TYPE_CHECKING:
    import duckdb

FOLDER = "checkpoints"
BASES_FOLDER = "bases"
"""The checkpoints that a `Rebase` names. No replay can make one again, so each stays as long as its segment."""
COPY_SUFFIX = ".copy.duckdb"
_NAME = re.compile(r"([0-9]{20})-([0-9a-f]{64})(\.copy)?\.duckdb")
_INFO_TABLE = "_checkpoint"
_BATCH_ROWS = 1 << 18
_ROW_GROUP_ROWS = 122_880
"""DuckDB's unit of storage."""
# The estimate counts every row that was ever put in, so it is never too low.
_ROW_COUNTS = """select table_name, estimated_size from duckdb_tables()
    where database_name = current_database() and schema_name = 'main'"""
_LEFT_OUT_IF_EMPTY = frozenset(table.name for table in BUILTIN_TABLES)
"""Most are empty in most worlds, and defining them would be half the cost of a small world's checkpoint."""
_MAX_DEFINITIONS = 4096
_definitions: dict[tuple[tuple[str, pa.DataType], ...], str] = {}
"""The columns of a table in SQL, by their names and Arrow types."""


class CheckpointInfo(msgspec.Struct, frozen=True):
    world_id: str
    epoch: int
    tx: int
    time: int
    schema: StoredSchema


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    tx: int
    sha256: str


def list_checkpoints(files: Files, folder: Path) -> list[Checkpoint]:
    """Those in `folder` itself, newest first."""
    names = filter(None, map(_NAME.fullmatch, reversed(files.names(folder))))
    return [Checkpoint(folder / name[0], int(name[1]), name[2]) for name in names]


def write_checkpoint(files: Files, folder: Path, info: CheckpointInfo, tables: Sequence[PinnedRows]) -> Checkpoint:
    """Into `folder` itself. Raises `OSError`, and then leaves no partial file behind."""
    scratch = folder / f"{info.tx:020}{SCRATCH_SUFFIX}"
    with scratch_database(files, scratch, info, tables):
        sync_file(files, scratch)
        sha256 = files.sha256(scratch)
        path = scratch.with_name(f"{info.tx:020}-{sha256}.duckdb")
        publish(files, scratch, path)
    return Checkpoint(path, info.tx, sha256)


@contextmanager
def scratch_database(files: Files, scratch: Path, info: CheckpointInfo, tables: Iterable[PinnedRows]) -> Iterator[None]:
    """Write the state to `scratch`, for the body to sync and publish. If anything raises, the file is removed."""
    make_durable_folder(files, scratch.parent)
    _remove_scratch(files, scratch)
    try:
        with duckdb_file.creating(scratch) as database:
            database.execute("set write_buffer_row_group_count = 1")  # It would hold five in memory.
            text = msgspec.json.encode(info).decode()
            _create(database, _INFO_TABLE, pa.table({"format": [envelope.FORMAT_VERSION], "info": [text]}))
            for rows in tables:
                if len(rows):
                    _create(database, rows.schema.name, _stored_columns(rows))
                elif rows.schema.name not in _LEFT_OUT_IF_EMPTY:
                    _create_empty(database, rows)
        yield
    except BaseException:
        _remove_scratch(files, scratch)
        raise


def _stored_columns(rows: PinnedRows) -> pa.Table:
    try:
        return rows.to_arrow([column.name for column in rows.schema.stored_columns])
    except DamagedData as error:  # A damaged spill fails the file, as any other fault of the disk does.
        raise OSError(str(error).rstrip(".")) from error


def load_checkpoint(path: Path, empty_state: Callable[[CheckpointInfo], State]) -> State:
    """Compare the file's hash first: DuckDB does not notice damage."""
    with duckdb_file.reading(path) as database:
        info = _read_info(database, path)
        state = empty_state(info)
        spilled_rows = 0
        counts = dict.fromkeys(_LEFT_OUT_IF_EMPTY, 0) | dict(database.execute(_ROW_COUNTS).fetchall())
        for table in state.stored.values():
            if (count := counts.get(table.schema.name)) == 0:
                continue
            if count and table.first_field:
                table.row_map.reserve(count // BLOCK_SIZE + 2)
            rows = database.sql(f"from main.{_quoted(table.schema.name)}")
            if table.schema.name == SPILLED_TABLE:
                ((spilled_rows,),) = rows.aggregate("count(*)").fetchall()
            else:
                _insert(table, rows.to_arrow_reader(_BATCH_ROWS))
    for first in range(0, spilled_rows, _ROW_GROUP_ROWS):
        with duckdb_file.reading(path) as database:  # DuckDB keeps all that it has read until it is closed.
            rows = database.sql(
                f"from main.{SPILLED_TABLE} where rowid >= {first} and rowid < {first + _ROW_GROUP_ROWS}"
            )
            _insert(state.by_name[SPILLED_TABLE], rows.to_arrow_reader(spilled_table.BATCH_ROWS))
    state.tx, state.time = info.tx, info.time
    return state


def _insert(table: Table, batches: Iterable[pa.RecordBatch]) -> None:
    columns = table.schema.stored_columns
    parts: Iterable[list[Array]] = (
        [arrow_form.from_arrow(c.type, batch[c.name]) for c in columns] for batch in batches
    )
    if (table.chunks is not None or table.indexes) and not isinstance(table, spilled_table.SpilledTable):
        whole = [np.concatenate(pieces) for pieces in zip(*parts, strict=True)]  # An index is sorted once.
        parts = [whole] if whole else []
    for arrays in parts:
        table.insert_many(arrays[0] if table.first_field else None, arrays[table.first_field :])


def read_info(path: Path) -> CheckpointInfo:
    with duckdb_file.reading(path) as database:
        return _read_info(database, path)


def _read_info(database: "duckdb.DuckDBPyConnection", path: Path) -> CheckpointInfo:
    ((version, text),) = database.sql(f"select format, info from {_INFO_TABLE}").fetchall()
    envelope.check_version(version, path)
    return msgspec.json.decode(text, type=CheckpointInfo)


def _remove_scratch(files: Files, scratch: Path) -> None:
    files.remove(scratch)
    files.remove(duckdb_file.wal_path(scratch))


def _create(database: "duckdb.DuckDBPyConnection", name: str, rows: pa.Table) -> None:
    database.from_arrow(rows).create(f"main.{_quoted(name)}")


def _create_empty(database: "duckdb.DuckDBPyConnection", rows: PinnedRows) -> None:
    """Scanning an empty table costs several times what defining it does."""
    columns = tuple((column.name, arrow_form.arrow_type(column.type)) for column in rows.schema.stored_columns)
    if (definition := _definitions.get(columns)) is None:
        scan = database.from_arrow(_stored_columns(rows))
        definition = ", ".join(f"{_quoted(name)} {kind}" for name, kind in zip(scan.columns, scan.types, strict=True))
        if len(_definitions) < _MAX_DEFINITIONS:
            _definitions[columns] = definition
    database.execute(f"create table main.{_quoted(rows.schema.name)} ({definition})")


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
