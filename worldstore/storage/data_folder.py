"""An open data folder: its lock, its log and its checkpoints."""

import errno
import logging
import re
import shutil
import tempfile
import threading
import uuid
from collections.abc import Iterable, Iterator, Sequence, Sized
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

import msgspec

from worldstore.changes.commit import Rebase
from worldstore.declare.config import StorageConfig
from worldstore.declare.stored import StoredSchema
from worldstore.errors import StorageFailed
from worldstore.storage import checkpoint, free_memory, segment
from worldstore.storage.files import SCRATCH_SUFFIX, Files, make_durable_folder, publish, sync_file, write_atomically
from worldstore.storage.lock import FolderLock
from worldstore.storage.log import CommitLog
from worldstore.storage.manifest import Manifest
from worldstore.storage.recovery import Recovery, Tail
from worldstore.storage.state import State, StateMaker
from worldstore.tables.pinned import PinnedRows

KEPT_CHECKPOINTS = 2
LARGE_WORLD_ROWS = 100_000
DAMAGED_FOLDER = "damaged"
SCRATCH_FOLDER = "downloads.tmp"
_SCRATCH = re.compile(rf"[0-9]{{20}}(\.log)?{re.escape(SCRATCH_SUFFIX)}(\.wal)?")

logger = logging.getLogger("worldstore")


class DataFolder:
    def __init__(
        self, files: Files, path: Path, schema: StoredSchema, config: StorageConfig, empty_state: StateMaker
    ) -> None:
        """Lock the folder, or make it with `schema`, and recover its state, for `take_state`."""
        self.files = files
        self.path = path
        self._pruning = _Pruning()
        with as_storage_error(f"open the data folder {path}"):
            make_durable_folder(files, path)
            self.lock = FolderLock(path)
            try:
                recovery = Recovery(files, path, empty_state)
                state = recovery.run() or empty_state(schema)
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
        self.log = CommitLog(files, path, found, state.schema, config.segment_bytes, sealed=found == recovery.manifest)
        self.checkpoint_tx = recovery.checkpoint.tx if recovery.checkpoint else 0
        self.replayed_bytes = recovery.replayed_bytes
        self._recovered = [state]
        _after_bulk_work(state.stored.values())

    def take_state(self) -> State:
        """The recovered state, in the schema that it was stored with. Once, so that it is not kept alive here."""
        return self._recovered.pop()

    def _repair(self, recovery: Recovery) -> None:
        for folder in (self.path / segment.FOLDER, self.path / checkpoint.FOLDER, self.path / checkpoint.BASES_FOLDER):
            for name in self.files.names(folder):
                if _SCRATCH.fullmatch(name):
                    self.files.remove(folder / name)
        if recovery.tail is not None:
            shutil.rmtree(self.path / SCRATCH_FOLDER, ignore_errors=True)
        for unsound in recovery.unsound:
            self.files.rename(unsound.path, self._aside(unsound.path.name))
        for base in recovery.unnamed_bases:
            self.files.remove(base.path)
        if recovery.tail is not None:
            if recovery.tail.torn:
                self._cut(recovery.tail)
            self._make_durable(recovery.tail)

    def _make_durable(self, tail: Tail) -> None:
        """The last process may have left its last writes in the page cache. They are about to be read, so must last.

        If their fsync failed, they count as clean there, and no other fsync takes them until they are written again.
        """
        try:
            if tail.unvouched:
                self.files.overwrite(tail.path, tail.end - len(tail.unvouched), tail.unvouched)
        except OSError as error:
            if error.errno != errno.ENOSPC:  # A full copy-on-write file system must still open, to be read.
                raise
        sync_file(self.files, tail.path)
        self.files.sync_folder(tail.path.parent)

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

    def load(self, tx: int, empty_state: StateMaker) -> State:
        """The state after the durable transaction `tx`, from a checkpoint and the log."""
        with as_storage_error(f"read the state of transaction {tx}"), self._pruning.holding_off():
            return Recovery(self.files, self.path, empty_state).run_to(tx)

    def info(self, tx: int, time: int) -> checkpoint.CheckpointInfo:
        """What a file of this state says of itself. Only the process that opened the world may write one."""
        if self.log.forked:
            raise StorageFailed("storage_failed", "The world belongs to the parent of this process.")
        return checkpoint.CheckpointInfo(self.log.world_id, self.log.epoch, tx, time, self.log.schema)

    def write_checkpoint(self, tx: int, time: int, tables: Sequence[PinnedRows]) -> None:
        info, folder = self.info(tx, time), self.path / checkpoint.FOLDER
        self.log.sync(tx)
        with as_storage_error("write a checkpoint"):
            written = checkpoint.write_checkpoint(self.files, folder, info, tables)
            self.checkpoint_tx, self.checkpoint_bytes = max(tx, self.checkpoint_tx), self.files.size(written.path)
            with self.deleting(wait_seconds=0) as allowed:
                if allowed:
                    self.prune_checkpoints()
        _after_bulk_work(tables)

    def checkpoints(self) -> list[checkpoint.Checkpoint]:
        """Newest first."""
        return checkpoint.list_checkpoints(self.files, self.path / checkpoint.FOLDER)

    def log_bytes(self) -> int:
        """Of all its segments on disk."""
        total = 0
        with as_storage_error("measure the log"):
            for first_tx in segment.list_segments(self.files, self.path):
                with suppress(FileNotFoundError):  # It has just been compacted.
                    total += self.files.size(segment.segment_path(self.path, first_tx))
        return total

    def prune_checkpoints(self) -> None:
        """Within `deleting`. The newest two stay, and the one that the log's oldest moments are read from."""
        first = segment.list_segments(self.files, self.path)[0]
        log_follows_tx = segment.read_header(self.files, self.path, first).previous_tx
        found = self.checkpoints()
        usable = [each for each in found if each.tx >= log_follows_tx]
        kept = usable[:KEPT_CHECKPOINTS]
        if log_follows_tx and usable and usable[-1].tx < kept[-1].tx:
            kept.append(usable[-1])
        for old in found:
            if old not in kept:
                self.files.remove(old.path)

    def sound_checkpoints(self) -> list[checkpoint.Checkpoint]:
        """Those that match their hash, newest first. The others are set aside, and the next one is written anew."""
        with self.keeping_files():
            for found in self.checkpoints():
                if self.files.sha256(found.path) != found.sha256:
                    logger.warning("%s does not match its hash, and was set aside.", found.path)
                    self.files.rename(found.path, self._aside(found.path.name))
            sound = self.checkpoints()
            if sound:  # A writer that was killed may have left a name that a power cut would still take back.
                self.files.sync_folder(sound[0].path.parent)
        self.checkpoint_tx = sound[0].tx if sound else 0
        return sound

    def duplicate_checkpoint(self, tx: int) -> None:
        """Two files of the checkpoint of `tx`, each read back."""
        found = [each for each in self.checkpoints() if each.tx == tx]
        if len(found) == 1:
            original, scratch = found[0], found[0].path.with_name(f"{tx:020}{SCRATCH_SUFFIX}")
            suffix = ".duckdb" if original.path.name.endswith(checkpoint.COPY_SUFFIX) else checkpoint.COPY_SUFFIX
            try:
                self.files.remove(scratch)
                sync_file(self.files, scratch, self.files.chunks(original.path))
                if self.files.sha256(scratch) != original.sha256:
                    raise OSError(f"{original.path} does not read back as it was written")
                publish(self.files, scratch, scratch.with_name(f"{tx:020}-{original.sha256}{suffix}"))
            finally:
                self.files.remove(scratch)

    def rebase(self, state: State, reducer: str, reason: str) -> None:
        """Make `state`, whose number is higher than any so far, the durable one. A crash leaves the old or the new."""
        info = msgspec.structs.replace(self.info(state.tx, state.time), epoch=self.log.epoch + 1, schema=state.schema)
        with as_storage_error("write the new state"), ExitStack() as pins:
            base = checkpoint.write_checkpoint(self.files, self.path / checkpoint.BASES_FOLDER, info, state.pin(pins))
        self.log.rebase(Rebase(state.tx, state.time, reason, base.sha256, reducer), state.schema)
        self.checkpoint_tx = state.tx

    @contextmanager
    def scratch_folder(self) -> Iterator[Path]:
        """For downloads, which may be too large for the system's. One that a crash leaves goes at the next open."""
        (self.path / SCRATCH_FOLDER).mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.path / SCRATCH_FOLDER) as folder:
            yield Path(folder)

    def keeping_files(self) -> AbstractContextManager[None]:
        """No checkpoint, segment or file of the archive is deleted meanwhile."""
        return self._pruning.holding_off()

    def deleting(self, wait_seconds: float) -> AbstractContextManager[bool]:
        """Gives whether the readers left in time. If so, no other starts until the body has ended."""
        return self._pruning.once_allowed(wait_seconds)


def _after_bulk_work(tables: Iterable[Sized]) -> None:
    if sum(map(len, tables)) >= LARGE_WORLD_ROWS:
        free_memory.release()


class _Pruning:
    """Old files stay while anyone is reading them."""

    def __init__(self) -> None:
        self._lock = threading.Condition()
        self._readers = 0

    @contextmanager
    def holding_off(self) -> Iterator[None]:
        with self._lock:
            self._readers += 1
        try:
            yield
        finally:
            with self._lock:
                self._readers -= 1
                self._lock.notify_all()

    @contextmanager
    def once_allowed(self, wait_seconds: float) -> Iterator[bool]:
        with self._lock:
            yield self._lock.wait_for(lambda: not self._readers, wait_seconds)


@contextmanager
def as_storage_error(action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageFailed("storage_failed", f"Could not {action}: {error}.") from error
