"""Events that have left memory: `archive/events/<first sequence>-<last>-<sha256>.parquet`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from worldstore.declare import arrow_form
from worldstore.history.archive import parquet_files
from worldstore.history.archive.chapter import TEXT, TIME
from worldstore.history.archive.stored_archive import FOLDER
from worldstore.storage import envelope
from worldstore.storage.files import SCRATCH_SUFFIX, Files, make_durable_folder, publish, write_atomically
from worldstore.tables.pinned import PinnedRows
from worldstore.tables.table import Table

EVENTS = pa.schema(
    [
        ("sequence", pa.uint64()),
        ("tx", pa.uint64()),
        ("time", TIME),
        ("kind", TEXT),
        ("tags", pa.large_list(TEXT)),
        ("payload", TEXT),
        ("audience", pa.large_list(TEXT)),
    ]
)
MAX_FILE_EVENTS = 1 << 16
"""A page of the feed reads a whole file."""

_EXPIRED, _EXPIRED_MAGIC = "expired", b"WSEXPIR\n"
_NAME = re.compile(r"([0-9]{20})-([0-9]{20})-([0-9a-f]{64})\.parquet")


@dataclass(frozen=True)
class EventFile:
    path: Path
    first: int
    last: int
    sha256: str


def event_file(folder: Path, name: str) -> EventFile | None:
    found = _NAME.fullmatch(name)
    return EventFile(folder / name, int(found[1]), int(found[2]), found[3]) if found else None


class EventFiles:
    """After a crash, the newest events here may be in memory too. Readers take those from memory."""

    def __init__(self, files: Files, data_folder: Path) -> None:
        self._files = files
        self.folder = data_folder / FOLDER / "events"
        self._last_read: tuple[EventFile, pa.Table] | None = None

    def list(self) -> list[EventFile]:
        """Oldest first."""
        return list(filter(None, (event_file(self.folder, name) for name in self._files.names(self.folder))))

    def read(self, file: EventFile) -> pa.Table:
        """The last one is remembered, for the feed's next page."""
        known = self._last_read
        if known is None or known[0] != file:
            known = self._last_read = file, parquet_files.read_checked(self._files, file.path, file.sha256)
        return known[1]

    def between(self, after: int, last: int) -> Iterator[pa.Table]:
        """By sequence number, each once. A shipment may have the file of a rotation that was cut short, too."""
        for file in self.list():
            if file.last > after and file.first <= last:
                yield in_sequences(self.read(file), after, last)
                after = file.last

    def add(self, events: pa.Table) -> None:
        """Durably. They are in order, and later than all that are here."""
        self.make_durable()
        if len(events):
            scratch, sequences = self.folder / f"events{SCRATCH_SUFFIX}", events["sequence"]
            sha256 = parquet_files.write_verified(self._files, scratch, events)
            name = f"{sequences[0].as_py():020}-{sequences[-1].as_py():020}-{sha256}.parquet"
            publish(self._files, scratch, self.folder / name)

    def copy_in(self, source: EventFile) -> None:
        self.make_durable()
        write_atomically(self._files, self.folder / source.path.name, self._files.chunks(source.path))

    def make_durable(self) -> None:
        make_durable_folder(self._files, self.folder.parent)
        make_durable_folder(self._files, self.folder)
        self._files.sync_folder(self.folder)

    def forget_from(self, sequence: int) -> None:
        """Delete what a crash left of a rotation. The events from `sequence` on are still in memory."""
        for file in self.list():
            if file.first >= sequence:
                self._files.remove(file.path)

    def expired(self, before_time: int, limit: int | None = None) -> "tuple[EventFile, ...]":
        """The oldest files, as far as all their events are before that time."""
        return tuple(takewhile(lambda file: self.read(file)["time"][-1].value < before_time, self.list()[:limit]))

    def expire(self, before_time: int, last: int) -> None:
        """None after the event `last`."""
        files = [file for file in self.expired(before_time) if file.last <= last]
        if files and files[-1].last > self.last_expired():
            write_atomically(self._files, self.folder / _EXPIRED, envelope.seal(_EXPIRED_MAGIC, files[-1].last))
        for file in files:
            self._files.remove(file.path)

    def last_expired(self) -> int:
        """The number of the newest event that was given up for its age, or 0."""
        if _EXPIRED not in self._files.names(self.folder):
            return 0
        path = self.folder / _EXPIRED
        return envelope.unseal(_EXPIRED_MAGIC, int, path, self._files.read(path), "Delete it.")[0]


def in_sequences(events: pa.Table, after: int, last: int) -> pa.Table:
    bounds = np.array([after, last], np.uint64)
    start, stop = np.searchsorted(events["sequence"].to_numpy(), bounds, "right").tolist()
    return events.slice(start, max(0, stop - start))


def without_kinds(events: pa.Table, kinds: list[str]) -> pa.Table:
    return events.filter(pc.invert(pc.is_in(events["kind"], pa.array(kinds, TEXT)))) if kinds else events


def as_arrow(pinned: PinnedRows) -> pa.Table:
    """Rows of `_events`, in order and in memory of their own."""
    rows = pinned.to_arrow()
    if "audience" not in rows.column_names:  # in format 1
        rows = rows.append_column("audience", pa.nulls(len(rows), EVENTS.field("audience").type))
    return rows.rename_columns(EVENTS.names).sort_by("sequence")


def put_events(table: Table, events: pa.Table) -> None:
    for batch in events.to_batches():
        fields = [arrow_form.from_arrow(field.type, batch[field.name]) for field in table.schema.fields]
        table.insert_many(batch["sequence"].to_numpy(), fields)
