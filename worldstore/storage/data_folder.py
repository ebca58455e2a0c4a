"""An open data folder: its lock, its log and its checkpoints."""

import logging
import re
import threading
import uuid
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

import msgspec

from worldstore.changes.commit import Rebase
from worldstore.declare.config import StorageConfig
from worldstore.declare.stored import StoredSchema
from worldstore.errors import StorageFailed
from worldstore.storage import checkpoint, segment
from worldstore.storage.files import SCRATCH_SUFFIX, Files, make_durable_folder, sync_file, write_atomically
from worldstore.storage.lock import FolderLock
from worldstore.storage.log import CommitLog
from worldstore.storage.manifest import Manifest
from worldstore.storage.recovery import Recovery, Tail
from worldstore.storage.state import State, StateMaker
from worldstore.tables.pinned import PinnedRows

KEPT_CHECKPOINTS = 2
DAMAGED_FOLDER = "damaged"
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

    def take_state(self) -> State:
        """The recovered state, in the schema that it was stored with. Once, so that it is not kept alive here."""
        return self._recovered.pop()

    def _repair(self, recovery: Recovery) -> None:
        for folder in (self.path / segment.FOLDER, self.path / checkpoint.FOLDER, self.path / checkpoint.BASES_FOLDER):
            for name in self.files.names(folder):
                if _SCRATCH.fullmatch(name):
                    self.files.remove(folder / name)
        for unsound in recovery.unsound:
            self.files.rename(unsound.path, self._aside(unsound.path.name))
        for base in recovery.unnamed_bases:
            self.files.remove(base.path)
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
            with self._pruning.if_allowed() as allowed:
                for old in checkpoint.list_checkpoints(self.files, folder)[KEPT_CHECKPOINTS:] if allowed else ():
                    self.files.remove(old.path)

    def rebase(self, state: State, reducer: str, reason: str) -> None:
        """Make `state`, whose number is higher than any so far, the durable one. A crash leaves the old or the new."""
        info = msgspec.structs.replace(self.info(state.tx, state.time), epoch=self.log.epoch + 1, schema=state.schema)
        with as_storage_error("write the new state"), ExitStack() as pins:
            base = checkpoint.write_checkpoint(self.files, self.path / checkpoint.BASES_FOLDER, info, state.pin(pins))
        self.log.rebase(Rebase(state.tx, state.time, reason, base.sha256, reducer), state.schema)
        self.checkpoint_tx = state.tx

    def keeping_checkpoints(self) -> AbstractContextManager[None]:
        """No checkpoint is deleted meanwhile."""
        return self._pruning.holding_off()


class _Pruning:
    """Old checkpoints stay while anyone is reading them, and go with a later checkpoint."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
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

    @contextmanager
    def if_allowed(self) -> Iterator[bool]:
        with self._lock:
            yield not self._readers


@contextmanager
def as_storage_error(action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageFailed("storage_failed", f"Could not {action}: {error}.") from error
