"""Appending to the commit log, with group commit."""

import contextlib
import logging
import os
import secrets
import threading
from collections.abc import Callable
from pathlib import Path

from msgspec import msgpack
from msgspec.structs import replace

from worldstore.changes.codec import Record
from worldstore.changes.commit import Rebase
from worldstore.declare.stored import StoredSchema
from worldstore.errors import StorageFailed
from worldstore.storage import segment
from worldstore.storage.fence import Fenced
from worldstore.storage.files import Files, make_durable_folder, write_atomically
from worldstore.storage.manifest import Manifest, write_manifest

MAX_QUEUED_BYTES = 64 << 20
"""Beyond this, the writer waits for the disk."""

logger = logging.getLogger("worldstore")


class Log:
    """The log of a world in memory: it keeps nothing, so everything is at once as durable as it will be."""

    def __init__(self, durable_tx: int = 0) -> None:
        self.durable_tx = durable_tx
        self.failure: str | None = None
        """Once this is set, nothing more becomes durable."""
        self.written_bytes = 0
        self.syncs = 0

    def is_fenced(self) -> bool:
        """Whether another writer has taken the folder over. Any thread may ask, and a yes sets `failure`."""
        return False

    def append(self, record: Record) -> None:
        """Queue the next transaction's record. Only the holder of the writer's lock calls this."""
        self.durable_tx += 1

    def sync(self, tx: int) -> None:
        """Return once `tx` is durable, or raise `StorageFailed`. Any thread may call this."""
        if tx > self.durable_tx:
            raise self.error()

    def _fail(self, cause: BaseException) -> None:
        if self.failure is None:
            self.failure = f"{type(cause).__name__}: {getattr(cause, 'strerror', None) or cause}".rstrip(": ")
            logger.error("The world is now read-only, at transaction %d.", self.durable_tx, exc_info=cause)

    def stop(self, cause: BaseException) -> None:
        """Make what is queued durable, and take nothing more."""
        self._fail(cause)

    def error(self) -> StorageFailed:
        message = f"A commit failed ({self.failure}). The world is read-only, at transaction {self.durable_tx}."
        return StorageFailed("storage_failed", message, "Remove the cause, then reopen the world.")


class CommitLog(Log):
    """It has no thread of its own: whoever calls `sync` writes all that is queued, while the writer goes on.

    Each writer starts a new segment, under a higher epoch, at its first commit. Reading writes nothing.
    """

    def __init__(
        self, files: Files, folder: Path, found: Manifest, schema: StoredSchema, segment_bytes: int, *, sealed: bool
    ) -> None:
        """`found` is how far the log reaches, and `sealed` whether the manifest on disk says just that."""
        super().__init__(found.durable_tx)
        self.world_id = found.world_id
        self.epoch = found.epoch + 1
        self.on_durable: Callable[[], None] = lambda: None
        self._files = files
        self._folder = folder
        self.schema = schema
        self._segment_bytes = segment_bytes
        self._found = found
        self._sealed = sealed
        self._process = os.getpid()
        self._queue: list[Record] = []
        self._appended_bytes = 0
        self._flush_lock = threading.Lock()
        self._handle: int | None = None
        self._salt = self._size = 0
        self._unfinished = False
        """Whether the segment may hold bytes beyond `_size`."""
        self._fenced = False

    def is_fenced(self) -> bool:
        if not self._fenced:
            try:
                self._files.check_fence()
            except Fenced as cause:
                self._fenced, self.failure = True, cause.strerror
                logger.error("Another writer has taken over %s. This copy has stopped.", self._folder)
            except OSError as cause:  # It cannot tell, so it is read-only, as after any failure of the disk.
                self._fail(cause)
        return self._fenced

    def error(self) -> StorageFailed:
        if not self.is_fenced():
            return super().error()
        hint = (
            "Ask the region at its new address. A call that was under way may have taken effect: repeat it by its key."
        )
        return StorageFailed("region_fenced", "Another writer has taken this region over.", hint)

    @property
    def forked(self) -> bool:
        """Whether this is a copy in a child process, which must leave the parent's files alone."""
        return os.getpid() != self._process

    @property
    def has_written(self) -> bool:
        return self._found.epoch == self.epoch

    def append(self, record: Record) -> None:
        self._queue.append(record)
        self._appended_bytes += len(record)
        if self._appended_bytes - self.written_bytes > MAX_QUEUED_BYTES:
            with self._flush_lock:
                self._flush()

    def sync(self, tx: int) -> None:
        if tx > self.durable_tx:
            with self._flush_lock:
                if tx > self.durable_tx:
                    self._flush()
            super().sync(tx)

    def _flush(self) -> None:
        """An interrupt, such as Ctrl-C, is no failure: the group stays queued, and the next flush writes it anew."""
        if self.forked:
            self._fail(RuntimeError("the world was opened before a fork, and belongs to the parent process"))
        if self.failure is not None or not self._queue:
            return
        try:
            self._write_group()
        except Exception as error:
            self._abandon(error)
        self.on_durable()

    def _write_group(self) -> None:
        records, handle = self._queue[:], self._handle
        count, payload_bytes = len(records), sum(map(len, records))
        if handle is None or self._size >= self._segment_bytes:
            handle = self._start_segment()
        size = self._write_frame(handle, records)
        self._files.sync(handle)
        # Python runs signal handlers at calls and loops, so an interrupt cannot come between these lines.
        del self._queue[:count]
        self._size, self._unfinished = size, False
        self.durable_tx += count
        self.written_bytes += payload_bytes
        self.syncs += 1
        if not self._queue:
            # No next group will vouch for this one, and without that, damage to it would pass for a torn tail.
            self._size, self._unfinished = self._write_frame(handle, []), False

    def _write_frame(self, handle: int, records: list[Record]) -> int:
        """Gives the segment's size with the frame."""
        if self._unfinished:
            self._files.truncate(handle, self._size)
        self._unfinished = True
        parts = segment.encode_frame(self._salt, self.durable_tx + 1, self.durable_tx, records)
        for part in parts:
            self._files.write(handle, part)
        return self._size + sum(map(len, parts))

    def _start_segment(self, rebase: Rebase | None = None) -> int:
        self._close_segment()
        first_tx, salt = rebase.tx if rebase else self.durable_tx + 1, secrets.randbits(32)
        base = rebase.checkpoint_hash if rebase else None
        header = segment.SegmentHeader(self.world_id, self.epoch, first_tx, salt, self.schema, self.durable_tx, base)
        parts: list[Record] = [segment.encode_header(header)]
        if rebase:
            parts += segment.encode_frame(salt, first_tx, self.durable_tx, [msgpack.encode(rebase)])
            parts += segment.encode_frame(salt, first_tx + 1, first_tx, [])
        path = segment.segment_path(self._folder, first_tx)
        make_durable_folder(self._files, path.parent)
        self._found, self._sealed = Manifest(self.world_id, self.epoch, first_tx, self.durable_tx), False
        write_atomically(self._files, path, b"".join(parts))
        write_manifest(self._files, self._folder, self._found)
        self._salt, self._size, self._unfinished = salt, sum(map(len, parts)), False
        self._handle = self._files.open(path)
        return self._handle

    def rebase(self, record: Rebase, schema: StoredSchema) -> None:
        """Start an epoch whose state is the record's checkpoint. Only the holder of the writer's lock calls this.

        The record is in its segment before that has a name, so the rename is the one step that decides.
        """
        with self._flush_lock:
            self._flush()
            if self.failure is not None:
                raise self.error()
            try:
                self.epoch, self.schema = self.epoch + 1, schema
                self._start_segment(record)
                self.durable_tx = record.tx
            except BaseException as error:
                # The segment may be there or not, so nothing more can be added to the log.
                self._abandon(error)
                if isinstance(error, Exception):
                    raise self.error() from error
                raise

    def roll(self, above_bytes: int = 0) -> None:
        """Start a new segment now, so that all that is durable is in closed ones, unless the newest is small."""
        with self._flush_lock:
            self._flush()
            first_tx = self._found.newest_segment
            if self.failure is not None or self.forked:
                raise self.error()
            if 0 < first_tx <= self.durable_tx:
                try:
                    if self._files.size(segment.segment_path(self._folder, first_tx)) > above_bytes:
                        self._start_segment()
                except Exception as error:
                    self._abandon(error)
                    raise self.error() from error

    def _close_segment(self) -> None:
        if self._handle is not None:
            if self._unfinished:
                self._files.truncate(self._handle, self._size)
            self._files.sync(self._handle)
            handle, self._handle = self._handle, None
            self._files.close(handle)

    def _abandon(self, cause: BaseException) -> None:
        """After a failed fsync, the page cache may show bytes that the disk never got. Cut them off, if it will."""
        if not self.is_fenced():
            self._fail(cause)
        handle, self._handle = self._handle, None
        if handle is not None and not self.forked:
            with contextlib.suppress(OSError):
                self._files.truncate(handle, self._size)
                self._files.sync(handle)
            with contextlib.suppress(OSError):
                self._files.close(handle)

    def stop(self, cause: BaseException) -> None:
        with self._flush_lock:
            try:
                self._flush()
            finally:
                self._abandon(cause)

    def seal(self) -> None:
        """Record a clean shutdown: from now on, any loss from the log is damage and not a torn tail."""
        with self._flush_lock:
            self._flush()
            if self.failure is None and self.durable_tx and not self._sealed:
                try:
                    self._close_segment()
                    write_manifest(self._files, self._folder, replace(self._found, durable_tx=self.durable_tx))
                except OSError as error:
                    self._abandon(error)
