"""Checkpoints: immutable DuckDB files of one transaction's state, named for that transaction and their own hash."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import pyarrow as pa

from worldstore.declare import arrow_form
from worldstore.declare.stored import StoredSchema
from worldstore.storage import envelope
from worldstore.storage.files import SCRATCH_SUFFIX, Files, make_durable_folder, publish, sync_file
from worldstore.storage.state import State
from worldstore.tables.pinned import PinnedRows

if TYPE_CHECKING:
    import duckdb

FOLDER = "checkpoints"
STORAGE_VERSION = "v1.4.0"
"""DuckDB's default is `latest`, which an upgrade of DuckDB would change under us."""
_NAME = re.compile(r"([0-9]{20})-([0-9a-f]{64})\.duckdb")
_INFO_TABLE = "_checkpoint"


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
    """Newest first."""
    names = filter(None, map(_NAME.fullmatch, reversed(files.names(folder / FOLDER))))
    return [Checkpoint(folder / FOLDER / name[0], int(name[1]), name[2]) for name in names]


def write_checkpoint(files: Files, folder: Path, info: CheckpointInfo, tables: Sequence[PinnedRows]) -> Checkpoint:
    """Raises `OSError`, and then leaves no file behind."""
    import duckdb

    scratch = folder / FOLDER / f"{info.tx:020}{SCRATCH_SUFFIX}"
    make_durable_folder(files, scratch.parent)
    try:
        with _connect(scratch, read_only=False) as database:
            database.execute("begin")
            text = msgspec.json.encode(info).decode()
            _create(database, _INFO_TABLE, pa.table({"format": [envelope.FORMAT_VERSION], "info": [text]}))
            for rows in tables:
                _create(
                    database, rows.schema.name, rows.to_arrow([column.name for column in rows.schema.stored_columns])
                )
            database.execute("commit")
            database.execute("checkpoint")  # Closing does this too, but would hide a failure.
        sync_file(files, scratch)
        sha256 = files.sha256(scratch)
        path = scratch.with_name(f"{info.tx:020}-{sha256}.duckdb")
        publish(files, scratch, path)
    except duckdb.Error as error:
        raise OSError(str(error)) from error
    finally:
        files.remove(scratch)
        files.remove(scratch.with_name(f"{scratch.name}.wal"))
    return Checkpoint(path, info.tx, sha256)


def load_checkpoint(checkpoint: Checkpoint, state: State) -> CheckpointInfo:
    """Fill an empty state. Check the file's hash first: DuckDB opens a damaged file without complaint."""
    with _connect(checkpoint.path, read_only=True) as database:
        ((version, text),) = database.sql(f"select format, info from {_INFO_TABLE}").fetchall()
        envelope.check_version(version, checkpoint.path)
        info = msgspec.json.decode(text, type=CheckpointInfo)
        for table in state.stored.values():
            columns = table.schema.stored_columns
            data = database.sql(f"from main.{_quoted(table.schema.name)}").to_arrow_table()
            for batch in data.to_batches():
                arrays = [arrow_form.from_arrow(column.type, batch[column.name]) for column in columns]
                table.insert_many(arrays[0] if table.first_field else None, arrays[table.first_field :])
    state.tx, state.time = info.tx, info.time
    return info


def _connect(path: Path, *, read_only: bool) -> "duckdb.DuckDBPyConnection":
    import duckdb

    settings: dict[str, str | bool | int | float | list[str]] = {
        "autoinstall_known_extensions": False,
        "python_enable_replacements": False,
        "arrow_large_buffer_size": True,
        "temp_directory": "",
    }
    if not read_only:
        # One thread leaves the other cores to the writer, and small blocks keep a small world's file small.
        settings |= {"threads": 1, "storage_compatibility_version": STORAGE_VERSION, "default_block_size": 65536}
    return duckdb.connect(str(path), read_only=read_only, config=settings)


def _create(database: "duckdb.DuckDBPyConnection", name: str, rows: pa.Table) -> None:
    database.register("_source", rows)
    database.execute(f"create table main.{_quoted(name)} as from _source")
    database.unregister("_source")


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
