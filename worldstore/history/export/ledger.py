"""Appending rows to an export exactly once.

`_export.json` says how far the export reaches. Before any file is written it also names that file, and the next run
cuts from each file so named whatever is beyond that point.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from worldstore.errors import Error, InvalidArguments, printable, quote
from worldstore.history.archive import parquet_files
from worldstore.history.change_views import Era
from worldstore.history.stores import Store
from worldstore.tables.pages import runs

NAME = "_export.json"
FORMAT = 1
EVENTS, TRANSACTIONS, CHANGES, STATE, VIEWS = "events", "transactions", "changes", "state", "views.duckdb"
GROW_BELOW_BYTES = 1 << 20
"""A smaller file is replaced by one with the new rows too, so that following a world leaves few files."""

_FILE_OF_ROWS = re.compile(r"(events|transactions|changes)(/[a-z]+=[\w%.~-]+)+/[0-9]{20}\.parquet")
_DAY_MICROSECONDS = 86_400 * 10**6


class Position(msgspec.Struct, frozen=True):
    world_id: str
    format: int = FORMAT
    last_tx: int = 0
    last_time: int = 0
    last_event: int = 0
    state_tx: int = 0
    """The transaction that all of `state/` and the views are of, or 0 while they are being written."""
    newest: dict[str, tuple[str, int]] = {}
    """The last file of each folder of rows, and its size."""
    eras: dict[str, Era] = {}
    """By folder."""
    pending: list[str] = []


class Ledger:
    def __init__(self, store: Store, world_id: str) -> None:
        self.store = store
        self.position = self._read() or self._start(world_id)
        if self.position.world_id != world_id:
            message = f"{store.location} holds the export of another world."
            raise InvalidArguments("foreign_export", message, "Export to a new folder.")
        for name in (*self.position.pending, *(name for name, _ in self.position.newest.values())):
            if not _FILE_OF_ROWS.fullmatch(name):
                raise self._damaged(NAME, f"it names {quote(name)}, which is no file of an export")
        for name in self.position.pending:
            self._cut(name)

    def _read(self) -> Position | None:
        if (text := self.store.read(NAME)) is None:
            return None
        try:
            version = msgspec.json.decode(text, type=dict).get("format")
            if isinstance(version, int) and version > FORMAT:
                raise Error("newer_format", f"The export has format version {version}.", "Upgrade worldstore.")
            return msgspec.json.decode(text, type=Position)
        except ValueError as error:
            raise self._damaged(NAME, str(error)) from None

    def _damaged(self, name: str, problem: str) -> Error:
        message = printable(f"{self.store.location}/{name} is damaged: {problem.rstrip('. ')}.")
        return Error("damaged_data", message, "Put it back, or export to a new folder.")

    def _rows_of(self, name: str) -> pa.Table | None:
        """A file that the position counts on must be there."""
        if (data := self.store.read(name)) is None:
            if any(name == newest for newest, _ in self.position.newest.values()):
                raise self._damaged(name, "it is missing")
            return None
        try:
            return parquet_files.decode(data)
        except (pa.ArrowException, OSError) as error:
            raise self._damaged(name, str(error)) from None

    def _start(self, world_id: str) -> Position:
        for name in sorted({EVENTS, TRANSACTIONS, CHANGES, STATE, VIEWS}.intersection(self.store.names(""))):
            message = f"{self.store.location} has {name} in it, and no {NAME}, so it is not an export."
            raise InvalidArguments("foreign_export", message, "Export to a new folder.")
        return Position(world_id)

    def _cut(self, name: str) -> None:
        if (rows := self._rows_of(name)) is not None:
            column = "sequence" if name.startswith(EVENTS) else "tx"
            last = self.position.last_event if column == "sequence" else self.position.last_tx
            if len(kept := rows.filter(pc.less_equal(rows[column], pa.scalar(last, pa.uint64())))):
                self.store.put(name, [parquet_files.encode(kept)])
                return
        self.store.remove(name)

    def append(self, rows: Mapping[str, pa.Table], **reached: Any) -> None:
        """Add rows to some folders, and move the position."""
        planned = [(folder, *each) for folder, table in rows.items() for each in self._files(folder, table)]
        self.save(pending=[name for _, name, _ in planned])
        newest = dict(self.position.newest)
        for folder, name, table in planned:
            if name == newest.get(folder, ("", 0))[0] and (old := self._rows_of(name)) is not None:
                table = pa.concat_tables([old.cast(table.schema), table])
            data = parquet_files.encode(table)
            self.store.put(name, [data])
            newest[folder] = name, len(data)
        self.save(pending=[], newest=newest, **reached)

    def _files(self, folder: str, rows: pa.Table) -> Iterator[tuple[str, pa.Table]]:
        """Each is named for its first row."""
        days = rows["time"].cast(pa.int64()).to_numpy() // _DAY_MICROSECONDS
        newest, size = self.position.newest.get(folder, ("", 0))
        for start, stop in runs(days):
            partition = f"{folder}/date={np.datetime64(int(days[start]), 'D')}/"
            first = rows["sequence" if folder == EVENTS else "tx"][start].as_py()
            grows = not start and newest.startswith(partition) and size < GROW_BELOW_BYTES
            yield newest if grows else f"{partition}{first:020}.parquet", rows.slice(start, stop - start)

    def save(self, **changes: Any) -> None:
        position = msgspec.structs.replace(self.position, **changes)
        self.store.put(NAME, [msgspec.json.encode(position)])
        self.position = position
