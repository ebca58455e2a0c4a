"""Sends closed segments, timed snapshots, archived events and bans to `[history] ship_to`."""

import threading
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from pathlib import Path

from worldstore.engine.engine import Engine
from worldstore.errors import DamagedData, Error
from worldstore.history.archive.event_files import EventFiles, event_file
from worldstore.history.progress import Progress, stepping
from worldstore.history.shipped import BANS, FOLDERS, Piece, Shipped
from worldstore.history.snapshots import Snapshots
from worldstore.history.stores import Store, open_store
from worldstore.storage import checkpoint, envelope, segment
from worldstore.storage.data_folder import as_storage_error
from worldstore.storage.files import Files, write_atomically
from worldstore.storage.log_reader import LogReader, Span
from worldstore.storage.registry import Registry

MARK = "shipped"
"""A file in the data folder, with the name of the last segment that was shipped."""
_MARK_MAGIC = b"WSSHIPPD"
_RANGE_END = len("log/") + 20


class Shipper:
    """What is there says what is left to send, so nothing is lost if a round is cut short."""

    def __init__(
        self, engine: Engine, snapshots: Snapshots, events: EventFiles, registry: Registry, target: str
    ) -> None:
        self._registry = registry
        self._engine = engine
        self._folder = engine.stored
        self._files = engine.stored.files
        self._snapshots = snapshots
        self._events = events
        self._target = target
        self._store: Store | None = None
        self._one_at_a_time = threading.Lock()
        self.shipped_tx = 0
        """As far as is known. The log after it must not be deleted."""
        self.shipped_time: int | None = None
        """When the last whole round began. Until there is one, when an earlier process last sent a segment."""
        with suppress(OSError):
            self.shipped_time = (self._folder.path / MARK).stat().st_mtime_ns // 1000

    def ship(self, progress: Progress) -> None:
        """All that is durable now."""
        with self._one_at_a_time:
            began = self._engine.now()
            self._folder.log.roll()
            with as_storage_error("reach ship_to"):
                store = self._store = self._store or open_store(self._target, self._files, self._engine.module.folder)
            with as_storage_error(f"ship to {store.location}"):
                prefix = f"{self._folder.log.world_id}/"
                for folder in FOLDERS:
                    store.make_durable(prefix + folder)
                self._ship_log(Shipped(store, prefix), progress)
                if (bans := self._registry.bans_to_ship()) and store.read(prefix + BANS) != bans:
                    store.put(prefix + BANS, [bans])
                self._ship_snapshots(Shipped(store, prefix), progress)
            self.shipped_time = began

    def _ship_log(self, there: Shipped, progress: Progress) -> None:
        closed_tx, names = self._closed_tx(), {piece.name for piece in there.segments}
        oldest_tx = there.starts[0].last_tx if there.starts else 0
        with self._folder.keeping_files():
            log = LogReader(self._files, self._folder.path, closed_tx)
            self._check_same_history(there, log)
            # Also one that has gone from there since it was sent.
            lacking = [span for span in log.spans if _name_of(span) not in names and span.last_tx > oldest_tx]
            newest = self._folder.checkpoints()[:1]
            self._send_events(there)
            for found in newest:
                if self._needs(found, there, log):
                    self._send_hashed(there, checkpoint.FOLDER, found)
        for span in stepping(progress, "Shipping the log", lacking, _count):
            self.shipped_tx = span.header.previous_tx
            with self._folder.keeping_files():
                self._send_segment(there, span)
        if log.spans and self._last_shipped() != (name := _name_of(log.spans[-1])):
            write_atomically(self._files, self._folder.path / MARK, envelope.seal(_MARK_MAGIC, name))
        self.shipped_tx = closed_tx

    def _needs(self, found: checkpoint.Checkpoint, there: Shipped, log: LogReader) -> bool:
        """A checkpoint bridges a gap in the shipped log, and holds the updates that skip the log."""
        start_tx = there.starts[-1].last_tx if there.starts else 0
        unlogged = not all(table.logs_updates for table in self._engine.module.tables)
        return there.reach() < log.previous_tx or (unlogged and found.tx > start_tx)

    def _last_shipped(self) -> str:
        return last_shipped(self._files, self._folder.path)

    def _closed_tx(self) -> int:
        with self._folder.keeping_files():
            newest = segment.list_segments(self._files, self._folder.path)[-1]
            return segment.read_header(self._files, self._folder.path, newest).previous_tx

    def _check_same_history(self, there: Shipped, log: LogReader) -> None:
        overlapping = {piece.name for piece in there.segments if piece.last_tx > log.previous_tx}
        # Where the log here has moved on, the mark tells whether it was this copy that sent the newest there.
        newest, mark = there.segments[-1].name if there.segments else "", self._last_shipped()
        unknown = not overlapping and newest != mark and newest[:_RANGE_END] >= mark[:_RANGE_END]
        if unknown or not overlapping <= set(map(_name_of, log.spans)):
            message = f"Another copy of this world has shipped other transactions to {there.store.location}."
            raise Error("shipped_elsewhere", message, "Give this copy a ship_to of its own.")

    def _send_segment(self, there: Shipped, span: Span) -> None:
        found = segment.Segment(self._files, self._folder.path, span.first_tx)
        end, last_tx = max(((frame.end, frame.last_tx) for frame in found.frames()), default=(found.start, 0))
        if last_tx != span.last_tx:
            raise DamagedData(found.path, end, "a frame is damaged, so the segment was not shipped")
        for base in checkpoint.list_checkpoints(self._files, self._folder.path / checkpoint.BASES_FOLDER):
            if (base.tx, base.sha256) == (span.first_tx, span.header.base):
                self._send_hashed(there, checkpoint.BASES_FOLDER, base)
        there.store.put(there.prefix + _name_of(span), [found.data[:end]])

    def _send_events(self, there: Shipped) -> None:
        """After a log or a state is chosen and before it is sent, as that no longer has the events that rotated."""
        for file in self._events.list():
            if file.path.name not in there.events:
                with suppress(FileNotFoundError):
                    self._check_hash(file.path, file.sha256)
                    self._send(there, f"events/{file.path.name}", file.path)

    def _send_hashed(self, there: Shipped, folder: str, found: checkpoint.Checkpoint) -> None:
        self._check_hash(found.path, found.sha256)
        self._send(there, f"{folder}/{found.tx:020}-{found.sha256}.duckdb", found.path)

    def _check_hash(self, path: Path, sha256: str) -> None:
        if self._files.sha256(path) != sha256:
            raise DamagedData(path, 0, "the file does not match its hash, so it was not shipped")

    def _send(self, there: Shipped, name: str, path: Path) -> None:
        # Opened before the upload starts, in case it has just been deleted.
        chunks = self._files.chunks(path)
        there.store.put(there.prefix + name, chain([next(chunks)], chunks))

    def _ship_snapshots(self, there: Shipped, progress: Progress) -> None:
        progress("Shipping snapshots and events", 1)
        kept = self._engine.module.config.history.snapshots_kept
        starts, snapshots = set(there.starts), self._snapshots.list()
        self._send_events(there)
        for snapshot in snapshots:
            piece = Piece(snapshot.tx or 0, snapshot.tx or 0, f"snapshots/{snapshot.path.name}")
            if snapshot.timed and piece not in starts and piece in _snapshots({*starts, piece})[-kept:]:
                with suppress(FileNotFoundError):
                    self._send(there, piece.name, self._snapshots.verify(snapshot.name).path)
                    starts.add(piece)
        self._expire(there, sorted(starts), kept)

    def _expire(self, there: Shipped, starts: list[Piece], kept: int) -> None:
        """The log goes back to the oldest snapshot that is kept, and until any has gone, to the beginning."""
        snapshots = _snapshots(starts)
        oldest_tx = snapshots[-kept].last_tx if len(snapshots) > kept else 0
        checkpoints = [piece for piece in starts if piece not in snapshots and piece.last_tx >= oldest_tx]
        behind = [piece for piece in (*starts, *there.bases, *there.segments) if piece.last_tx < oldest_tx]
        expired = self._events.last_expired()
        events = [name for name in there.events if (file := event_file(Path(), name)) and file.last <= expired]
        # The first checkpoint may be what the log starts from, and the last two are the newest states.
        names = [piece.name for piece in (*behind, *snapshots[:-kept], *checkpoints[1:-2])]
        for name in dict.fromkeys([*names, *(f"events/{name}" for name in events)]):
            there.store.remove(there.prefix + name)


def _snapshots(starts: Iterable[Piece]) -> list[Piece]:
    return sorted(piece for piece in starts if piece.name.startswith("snapshots/"))


def _name_of(span: Span) -> str:
    return f"log/{span.first_tx:020}-{span.last_tx:020}-{span.header.salt:08x}.log"


def _count(span: Span) -> int:
    return span.last_tx - span.first_tx + 1


def last_shipped(files: Files, data: Path) -> str:
    """Empty if nothing was. Raises `DamagedData`."""
    if MARK not in files.names(data):
        return ""
    hint = "Delete it. If shipping then gives shipped_elsewhere, ship to a new place."
    return envelope.unseal(_MARK_MAGIC, str, data / MARK, files.read(data / MARK), hint)[0]
