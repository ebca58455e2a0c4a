"""An open data folder: its lock, its log and its checkpoints."""

import logging
import re
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from worldstore.changes.codec import CommitCodec
from worldstore.changes.commit import Commit
from worldstore.declare.config import StorageConfig
from worldstore.declare.stored import StoredSchema
from worldstore.errors import DamagedData, StorageFailed
from worldstore.storage import checkpoint, segment
from worldstore.storage.files import SCRATCH_SUFFIX, Files, make_durable_folder, sync_file, write_atomically
from worldstore.storage.lock import FolderLock
from worldstore.storage.log import CommitLog
from worldstore.storage.manifest import Manifest
from worldstore.storage.recovery import Recovery, Tail
from worldstore.storage.state import State
from worldstore.tables.pinned import PinnedRows

KEPT_CHECKPOINTS = 2
DAMAGED_FOLDER = "damaged"
_SCRATCH = re.compile(rf"[0-9]{{20}}(\.log)?{re.escape(SCRATCH_SUFFIX)}(\.wal)?")

logger = logging.getLogger("worldstore")


class DataFolder:
    def __init__(self, files: Files, path: Path, schema: StoredSchema, config: StorageConfig, state: State) -> None:
        """Lock the folder, or make it, and recover into the empty `state`."""
        self.files = files
        self.path = path
        self._schema = schema
        with as_storage_error(f"open the data folder {path}"):
            make_durable_folder(files, path)
            self.lock = FolderLock(path)
            try:
                recovery = Recovery(files, path, schema, state)
                recovery.run()
                self.warnings = recovery.warnings
                self._repair(recovery)
                self.checkpoint_bytes = files.size(recovery.checkpoint.path) if recovery.checkpoint else 0
            except BaseException:
                self.lock.release()
                raise
        for warning in self.warnings:
            logger.warning("%s", warning)
        newest_segment = recovery.tail.first_tx if recovery.tail else 0
        found = Manifest(recovery.world_id or str(uuid.uuid4()), recovery.epoch, newest_segment, state.tx)
        self.log = CommitLog(files, path, found, schema, config.segment_bytes, sealed=found == recovery.manifest)
        self.checkpoint_tx = recovery.checkpoint.tx if recovery.checkpoint else 0
        self.replayed_bytes = recovery.replayed_bytes

    def _repair(self, recovery: Recovery) -> None:
        for folder in (self.path / segment.FOLDER, self.path / checkpoint.FOLDER):
            for name in self.files.names(folder):
                if _SCRATCH.fullmatch(name):
                    self.files.remove(folder / name)
        for unsound in recovery.unsound:
            self.files.rename(unsound.path, self._aside(unsound.path.name))
        if recovery.tail is not None:
            if recovery.tail.torn:
                self._cut(recovery.tail)
            # A killed process leaves its last writes in the page cache. They are about to be read, so they must last.
            sync_file(self.files, recovery.tail.path)
            self.files.sync_folder(recovery.tail.path.parent)

    def _cut(self, tail: Tail) -> None:
        saved = self._aside(f"{tail.path.name}.{tail.end}.{uuid.uuid4().hex[:8]}.torn")
        write_atomically(self.files, saved, tail.torn)
        handle = self.files.open(tail.path)
        try:
            self.files.truncate(handle, tail.end)
        finally:
            self.files.close(handle)
        self.warnings.append(
            f"{tail.path}, offset {tail.end}: cut off a torn tail of {len(tail.torn)} bytes, and saved it as {saved}."
        )

    def _aside(self, name: str) -> Path:
        make_durable_folder(self.files, self.path / DAMAGED_FOLDER)
        return self.path / DAMAGED_FOLDER / name

    def reload(self, state: State) -> None:
        """Recover the last durable state into the empty `state`, after the log has failed."""
        if self.log.durable_tx:
            with as_storage_error("read the last durable state"):
                Recovery(self.files, self.path, self._schema, state).run(stop_at_tx=self.log.durable_tx)

    def write_checkpoint(self, tx: int, time: int, tables: Sequence[PinnedRows]) -> None:
        if self.log.forked:
            raise StorageFailed("storage_failed", "The world belongs to the parent of this process.")
        self.log.sync(tx)
        info = checkpoint.CheckpointInfo(self.log.world_id, self.log.epoch, tx, time, self._schema)
        with as_storage_error("write a checkpoint"):
            written = checkpoint.write_checkpoint(self.files, self.path, info, tables)
            self.checkpoint_tx, self.checkpoint_bytes = tx, self.files.size(written.path)
            for old in checkpoint.list_checkpoints(self.files, self.path)[KEPT_CHECKPOINTS:]:
                self.files.remove(old.path)

    def read_log(self, codec: CommitCodec, first_tx: int, last_tx: int) -> Iterator[Commit]:
        """The commits from `first_tx` to `last_tx`, which is durable. It may run beside the writer."""
        with as_storage_error("read the log"):
            starts = segment.list_segments(self.files, self.path)
            for start, following in zip(starts, [*starts[1:], last_tx + 1], strict=True):
                if start <= last_tx and following > first_tx:
                    opened = segment.Segment(self.files, self.path, start)
                    yield from _commits(opened, codec, first_tx, min(last_tx, following - 1))


def _commits(opened: segment.Segment, codec: CommitCodec, first_tx: int, last_tx: int) -> Iterator[Commit]:
    end = opened.start
    for frame in opened.frames():
        if frame.count and frame.last_tx >= first_tx:
            records = codec.decode(opened.payload(frame))
            yield from (record for record in records if isinstance(record, Commit) and first_tx <= record.tx <= last_tx)
        if frame.last_tx >= last_tx:
            return
        end = frame.end
    raise DamagedData(opened.path, end, "a frame is damaged")


@contextmanager
def as_storage_error(action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageFailed("storage_failed", f"Could not {action}: {error}.") from error
