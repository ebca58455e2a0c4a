"""Moves the log into the archive, and gives up what `[history]` no longer keeps.

Each step is durable before the next, so a crash between any two loses nothing:

1. Old events leave memory.
2. Two sound checkpoints are found or made. The older is the fallback, and the log after it stays.
3. The log up to the fallback is written as parts of the archive, and read back.
4. The horizon moves, once its base is there.
5. The segments, checkpoints and parts that nothing needs any more are deleted.
"""

import os
import threading
from collections.abc import Callable
from dataclasses import dataclass

from worldstore.engine.checkpointer import Checkpointer
from worldstore.engine.engine import Engine
from worldstore.engine.read_options import check_count
from worldstore.errors import Busy
from worldstore.history import retention
from worldstore.history.archive.event_files import EventFiles
from worldstore.history.archive.timeline import Timeline
from worldstore.history.archiving_log import Task, archive_log
from worldstore.history.event_rotation import rotate_events
from worldstore.history.moments import timeline_of
from worldstore.history.progress import Progress, part
from worldstore.history.verifying_archive import check_part
from worldstore.storage import checkpoint, segment
from worldstore.storage.data_folder import as_storage_error

MIN_BYTES_BETWEEN_BASES = 64 << 20
"""A moment is read from the base before it and the parts since, so this bounds how long that takes."""
READERS_WAIT_SECONDS = 60


@dataclass(frozen=True)
class Compacted:
    archived_tx: int
    """The archive holds the history up to here."""
    oldest_tx: int
    """The oldest moment that can be read."""
    segments_deleted: int
    bytes_freed: int
    """Of the log."""
    events_rotated: int


class Compactor:
    """`releasable_tx` gives the transaction up to which nobody else needs the log."""

    def __init__(
        self, engine: Engine, checkpointer: Checkpointer, events: EventFiles, releasable_tx: Callable[[], int]
    ) -> None:
        self._engine = engine
        self._folder = engine.stored
        self._checkpointer = checkpointer
        self._events = events
        self._releasable_tx = releasable_tx
        self.one_at_a_time = threading.RLock()

    def rotate_events(self) -> int:
        self._engine.check_usable()
        with self.one_at_a_time:
            return rotate_events(self._engine, self._events)

    def compact(self, keep_transactions: int, progress: Progress, *, to_the_end: bool = True) -> Compacted:
        """Without `to_the_end`, it stops at the last checkpoint but one, if that leaves anything to do."""
        keep_transactions = check_count("keep_transactions", keep_transactions)
        self._engine.check_usable()
        with self.one_at_a_time:
            progress("Rotating events", 0)
            rotated = self.rotate_events()
            with timeline_of(self._engine, "compact") as timeline:
                progress("Writing a checkpoint", 0.05)
                fallback_tx = self._checkpointer.fallback(None if to_the_end else timeline.archived_tx)
                self._archive(fallback_tx, part(progress, 0.2, 0.95))
            progress("Deleting what is archived", 0.95)
            kept_from_tx = min(self._engine.log.durable_tx - keep_transactions, self._releasable_tx())
            sizes = self._delete(min(fallback_tx, kept_from_tx))
            with timeline_of(self._engine) as timeline:
                return Compacted(timeline.archived_tx, timeline.moments()[0][0], len(sizes), sum(sizes), rotated)

    def _archive(self, last_tx: int, progress: Progress) -> None:
        config = self._engine.module.config.history
        with timeline_of(self._engine, "compact") as timeline:
            timeline.archive.make_durable()
            retention.expire_by_age(timeline, config, self._engine.now(), last_tx)
        with timeline_of(self._engine, "compact") as timeline:
            _drop_unsound_parts(timeline)
        with timeline_of(self._engine, "compact") as timeline:
            if timeline.archived_tx < last_tx:
                task = Task(
                    folder=os.fsencode(timeline.folder.absolute()),
                    world_id=self._folder.log.world_id,
                    last_tx=last_tx,
                    bytes_between_bases=max(MIN_BYTES_BETWEEN_BASES, 2 * self._folder.checkpoint_bytes),
                    budget_bytes=config.keep_bytes or None,
                    ends_with_base=not all(table.logs_updates for table in self._engine.module.tables),
                )
                archive_log(timeline, task, progress)
        with timeline_of(self._engine, "compact") as timeline:
            retention.expire_by_size(timeline, config)

    def _delete(self, last_tx: int) -> list[int]:
        """Gives the size of each segment that went."""
        files, path, sizes = self._folder.files, self._folder.path, []
        with self._folder.deleting(READERS_WAIT_SECONDS) as allowed, as_storage_error("compact"):
            if not allowed:
                message = "The log is archived, and could not be deleted, as its files were being read all the time."
                raise Busy("history_in_use", message, "Compact again later.")
            starts = segment.list_segments(files, path)
            files.sync_folder(path / segment.FOLDER)  # The last compaction may have failed to.
            while len(starts) > 1 and segment.read_header(files, path, starts[1]).previous_tx <= last_tx:
                old = segment.segment_path(path, starts.pop(0))
                sizes.append(files.size(old))
                files.remove(old)
                files.sync_folder(old.parent)  # One by one, so that a power cut leaves no hole in the log.
            for base in checkpoint.list_checkpoints(files, path / checkpoint.BASES_FOLDER):
                if base.tx < starts[0]:
                    files.remove(base.path)
            self._folder.prune_checkpoints()
            Timeline(files, path, self._folder.log.world_id, self._folder.log.durable_tx).archive.sweep()
            retention.expire_events(self._events, path, self._engine.module.config.history, self._engine.now())
        return sizes


def _drop_unsound_parts(timeline: Timeline) -> None:
    """A part that an earlier compaction wrote is checked again before its log goes, and written anew if need be."""
    overlapping = [each for each in timeline.ranges if each[1] > max(timeline.log.previous_tx, timeline.horizon.tx)]
    for at, (first_tx, last_tx) in enumerate(overlapping):
        for error in check_part(timeline.archive, first_tx, last_tx):
            if first_tx <= timeline.log.previous_tx:
                raise error
            for unsound in reversed(overlapping[at:]):
                timeline.archive.remove_part(*unsound)
            return
