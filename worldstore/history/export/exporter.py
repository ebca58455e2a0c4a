"""Brings an export up to the last transaction that the data folder's files call durable."""

import hashlib
import logging
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path

import filelock

from worldstore.declare.reflection import reflected_table
from worldstore.declare.stored import StoredSchema
from worldstore.engine.events import first_in_memory
from worldstore.errors import Busy, DamagedData, Error, InvalidArguments, NotFound, StorageFailed
from worldstore.history import change_views, followers
from worldstore.history.archive import event_files, forgetting, parquet_files
from worldstore.history.archive.chapter import Chapter, between
from worldstore.history.archive.event_files import EventFiles
from worldstore.history.archive.timeline import Timeline
from worldstore.history.archive.transcriber import Transcriber
from worldstore.history.change_views import Era, Today
from worldstore.history.event_rotation import last_sequence
from worldstore.history.export import ledger, present, views
from worldstore.history.export.ledger import Ledger
from worldstore.history.progress import Progress, part, stepping, unwatched
from worldstore.history.stores import is_uri, open_store
from worldstore.storage import checkpoint
from worldstore.storage.data_folder import as_storage_error
from worldstore.storage.fence import Fenced
from worldstore.storage.files import Files
from worldstore.storage.log_reader import vouched_for
from worldstore.storage.state import State

EXPORTS = "exports"
"""The one folder in the data folder that takes exports."""
TRIES = 3
"""A compaction in the writer's process may delete a file that a round was about to read."""
REST_PER_WORK = 3
"""A follower waits at least this many times as long as its last round took."""
RETRY_SECONDS = 30

logger = logging.getLogger("worldstore")


@dataclass(frozen=True)
class Exported:
    tx: int
    """The export reaches this transaction."""
    transactions: int
    """How many this run added."""
    events: int
    changes: int


class Exporter:
    def __init__(self, files: Files, data: Path, target: str | os.PathLike[str], base: Path | None = None) -> None:
        self._files, self._data = files, data
        with as_storage_error("reach the export"):
            self._store = open_store(target, files, base)
        self.location = self._store.location
        place = self.location if is_uri(self.location) else Path(self.location).resolve()
        if (
            isinstance(place, Path)
            and place.is_relative_to(data.resolve())
            and EXPORTS not in place.relative_to(data.resolve()).parts[:1]
        ):
            raise InvalidArguments(
                "invalid_path", f"{place} is in the data folder.", f"Export elsewhere, or under {EXPORTS}/."
            )
        # In the data folder, since a remote store has no locks.
        self._lock_path = data / followers.FOLDER / f"export-{hashlib.sha256(os.fsencode(place)).hexdigest()[:16]}"
        self._today: tuple[StoredSchema, Today] | None = None
        self._last_event = 0
        self._transcriber: Transcriber | None = None
        self._checkpoint_tx = self._state_tx = -1
        """Of the newest checkpoint when the replica was loaded, and of the state that this process last wrote."""
        self._changed: set[str] | None = None
        """The tables that differ from that state, or `None` for all."""
        self._viewed: list[str] = []
        """The folders of rows that the views were made for."""
        self._added = [0, 0, 0]

    def export(self, progress: Progress = unwatched, last_tx: int | None = None) -> Exported:
        """`last_tx` is durable, which only the writer's process knows better than the files."""
        with self._alone():
            return self._with_tries(progress, last_tx)

    def follow(self, stop: threading.Event, interval_seconds: float, report: Callable[[Exported], None]) -> None:
        """Until `stop` is set. After the first round, a store or a disk that fails is tried again."""

        def one_round() -> None:
            exported = self._with_tries(unwatched, None)
            followers.note_position(self._lock_path, exported.tx, self._last_event)
            report(exported)

        with self._alone():
            followers.note_position(self._lock_path, 0, 0)
            one_round()
            wait_seconds = interval_seconds
            while not stop.wait(wait_seconds):
                started = time.monotonic()
                try:
                    one_round()
                    wait_seconds = max(interval_seconds, (time.monotonic() - started) * REST_PER_WORK)
                except StorageFailed as error:
                    if isinstance(error.__cause__, Fenced):  # The folder has a new name, and will not come back.
                        raise
                    logger.error("%s The next try is in %d seconds.", error, RETRY_SECONDS)
                    wait_seconds = RETRY_SECONDS

    @contextmanager
    def _alone(self) -> Iterator[None]:
        self._vouched()
        lock = filelock.FileLock(self._lock_path, thread_local=False)
        with as_storage_error("lock the export"):
            try:
                lock.acquire(blocking=False)
            except filelock.Timeout:
                raise Busy("export_running", f"Another export to {self.location} is running.") from None
        try:
            yield
        finally:
            followers.forget_position(self._lock_path)
            lock.release()

    def _vouched(self) -> tuple[str, int]:
        with as_storage_error(f"read {self._data}"):
            found = vouched_for(self._files, self._data)
        if found is None or not found[1]:
            raise NotFound("no_world", f"{self._data} holds no world to export.", "Check --world and --data.")
        return found

    def _with_tries(self, progress: Progress, last_tx: int | None) -> Exported:
        self._added = [0, 0, 0]
        with as_storage_error(f"export to {self.location}"):
            for _ in range(TRIES - 1):
                try:
                    return self._round(progress, last_tx)
                except (FileNotFoundError, DamagedData):
                    continue
            return self._round(progress, last_tx)

    def _round(self, progress: Progress, known_tx: int | None) -> Exported:
        world_id, last_tx = self._vouched()
        last_tx = max(last_tx, known_tx or 0)
        newest = checkpoint.list_checkpoints(self._files, self._data / checkpoint.FOLDER)
        checkpoint_tx = next((each.tx for each in newest if each.tx <= last_tx), 0)
        if self._transcriber is not None and (self._state_tx, self._checkpoint_tx) == (last_tx, checkpoint_tx):
            return Exported(last_tx, *self._added)
        transcriber, self._transcriber = self._transcriber, None  # It is of no use after a failure.
        timeline, book = Timeline(self._files, self._data, world_id, last_tx), Ledger(self._store, world_id)
        if transcriber is None or transcriber.tx != book.position.last_tx:
            transcriber, self._changed = None, None
            self._check_continuity(timeline, book.position)
        had_begun = book.position.last_event or book.position.state_tx
        if had_begun and book.position.last_event < (expired := EventFiles(self._files, self._data).last_expired()):
            raise _behind("event", book.position.last_event, expired)
        transcriber = self._export_history(timeline, book, transcriber, part(progress, 0, 0.7))
        # Only a checkpoint has the updates that skip the log, and only the log has the recent events.
        if transcriber is None or self._changed is None or checkpoint_tx != self._checkpoint_tx:
            progress("Reading the state", 0.7)
            transcriber = None  # so that its memory is free for the next
            transcriber = Transcriber(timeline, last_tx)
            self._note_changed({table.name for table in transcriber.replica.schema.tables if table.durability != "log"})
        self._export_events(book, transcriber.replica)
        self._last_event = last_sequence(transcriber.replica)
        self._export_state(timeline, book, transcriber, part(progress, 0.8, 1))
        self._transcriber, self._checkpoint_tx, self._state_tx, self._changed = (
            transcriber,
            checkpoint_tx,
            last_tx,
            set(),
        )
        return Exported(last_tx, *self._added)

    def _check_continuity(self, timeline: Timeline, position: ledger.Position) -> None:
        tx, hint = position.last_tx, "Export to a new folder."
        if 0 < tx < timeline.horizon.tx:
            raise _behind("transaction", tx, timeline.horizon.tx)
        timeline.check_whole(max(tx, timeline.horizon.tx))
        known = any(first <= tx <= last for first, last in timeline.moments())
        if tx and not (known and timeline.time_of(tx) == position.last_time):
            message = f"The export has a transaction {tx} that this data folder does not. It is of another copy."
            raise Error("foreign_export", message, hint)

    def _export_history(
        self, timeline: Timeline, book: Ledger, transcriber: Transcriber | None, progress: Progress
    ) -> Transcriber | None:
        first_tx, last_tx = book.position.last_tx or timeline.horizon.tx, timeline.last_tx
        if first_tx < timeline.horizon.tx:
            self._check_continuity(timeline, book.position)
        tx = first_tx

        def add(chapter: Chapter) -> int:
            progress("Exporting the history", (tx - first_tx) / (last_tx - first_tx))
            if chapter.heading.previous_tx > tx:
                raise timeline.archive.missing(tx, chapter.heading.previous_tx)
            self._append(book, chapter, tx, last_tx, self._today_of(timeline))
            return book.position.last_tx

        if transcriber is None or transcriber.tx < timeline.log.previous_tx:
            transcriber = None
            for stored in timeline.parts_after(tx, last_tx) if tx < last_tx else ():
                tx = add(timeline.archive.chapter(stored))
        if tx < last_tx:
            transcriber = transcriber or Transcriber(timeline, tx)
            for chapter in transcriber.chapters(timeline, last_tx):
                tx = add(chapter)
        if not book.position.last_tx:  # The horizon is the present.
            book.save(last_tx=last_tx, last_time=timeline.time_of(last_tx))
        return transcriber

    def _today_of(self, timeline: Timeline) -> Today:
        """It takes loading the state, so it is kept until the schema changes."""
        schema = timeline.log.spans[-1].header.schema if timeline.log.spans else timeline.newest_schema()
        if self._today is None or self._today[0] != schema:
            self._today = (
                schema,
                Today.of(timeline.state_at(timeline.last_tx, partial(State.plain, scratch=self._data))[0]),
            )
        return self._today[1]

    def _append(self, book: Ledger, chapter: Chapter, after_tx: int, last_tx: int, today: Today) -> None:
        heading, eras = chapter.heading, dict(book.position.eras)
        transactions = between(chapter.transactions, after_tx, last_tx)
        rows = {}
        for table in heading.schema.tables:
            if table.name in chapter.changes and today.shows(era := Era(table, heading.migrated_tx)):
                changes = between(chapter.changes[table.name], after_tx, last_tx)
                folder = views.changes_folder(era)
                eras[folder], rows[folder] = era, changes.select(change_views.shown_columns(reflected_table(table)))
        reached = {"last_tx": transactions["tx"][-1].as_py(), "last_time": transactions["time"][-1].value}
        book.append({ledger.TRANSACTIONS: transactions, **rows}, eras=eras, **reached)
        self._added[0] += len(transactions)
        self._added[2] += sum(map(len, rows.values()))
        self._note_changed(None if heading.rebased else set(chapter.changes))

    def _note_changed(self, tables: set[str] | None) -> None:
        self._changed = None if tables is None or self._changed is None else self._changed | tables

    def _export_events(self, book: Ledger, state: State) -> None:
        table, last, after = state.by_name["_events"], last_sequence(state), book.position.last_event
        sequences = table.entities()
        recent = event_files.as_arrow(table.pin(table.row_map.get_many(sequences[sequences > after])))
        rotated = EventFiles(self._files, self._data).between(after, first_in_memory(table, last) - 1)
        for events in chain(rotated, [recent]):
            if len(kept := event_files.without_kinds(events, forgetting.forgotten_events(state))):
                book.append({ledger.EVENTS: kept}, last_event=kept["sequence"][-1].as_py())
                self._added[1] += len(kept)

    def _export_state(self, timeline: Timeline, book: Ledger, transcriber: Transcriber, progress: Progress) -> None:
        state, omitted = transcriber.replica, set(transcriber.omitted)
        tables, changed = present.state_tables(state, omitted), self._changed
        shape = sorted(book.position.newest)
        if changed is None and book.position.state_tx == state.tx:
            changed = {table.name for table in state.schema.tables if table.durability != "log"}
        wanted = [name for name, stored in tables.items() if changed is None or stored in changed]
        if book.position.state_tx and wanted:
            book.save(state_tx=0)
        for name in stepping(progress, "Exporting the state", wanted, lambda name: len(state.by_name[tables[name]])):
            with present.state_rows(state, tables[name]) as rows:
                self._store.put(present.state_file(name), [parquet_files.encode(rows)])
        if self._changed is None or shape != self._viewed:
            today = replace(Today.of(state), hidden=self._today_of(timeline).hidden | omitted)
            self._store.put(ledger.VIEWS, [views.views_file(self.location, book.position, state, omitted, today)])
            self._viewed = shape
            for name in {f"{ledger.STATE}/{name}" for name in self._store.names(ledger.STATE)}:
                if name.endswith(".parquet") and name not in map(present.state_file, tables):
                    self._store.remove(name)
        book.save(state_tx=state.tx)


def _behind(noun: str, reached: int, expired: int) -> Error:
    message = f"The export ends at {noun} {reached}, and those up to {expired} are no longer kept."
    return Error("export_behind", message, "Export to a new folder. Keep more in [history], or export more often.")
