"""Takes checkpoints on a thread of its own. The writer only waits while the pages are pinned."""

import logging
import threading
import time
from contextlib import ExitStack

from worldstore.engine.engine import Engine
from worldstore.errors import StorageFailed, UsageError
from worldstore.storage.data_folder import DataFolder, as_storage_error
from worldstore.storage.state import State
from worldstore.tables.pinned import PinnedRows

RETRY_SECONDS = 30
ROLL_ABOVE_BYTES = 256 << 10
"""Opening reads the whole segment that its checkpoint falls in, so a checkpoint ends one that is larger."""

logger = logging.getLogger("worldstore")


class Checkpointer:
    """A failed checkpoint loses nothing that is logged, so calls go on, and a fresh file is tried later."""

    def __init__(self, engine: Engine, folder: DataFolder) -> None:
        self.failure: str | None = None
        self._engine = engine
        self._folder = folder
        self._config = engine.module.config.storage
        self._covered_bytes = -folder.replayed_bytes
        self._one_at_a_time = threading.RLock()
        self._wake = threading.Event()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="worldstore-checkpoints", daemon=True)
        folder.log.on_durable = self._notice_growth
        self._thread.start()

    def checkpoint(self) -> int:
        """Take one now, unless nothing has changed. Gives its transaction number."""
        with self._engine.reading():  # Fails here, and not while holding the lock, if called from a reducer.
            pass
        with self._one_at_a_time, ExitStack() as pins:
            self._folder.log.roll(ROLL_ABOVE_BYTES)
            with self._engine.reading() as state:
                covered_bytes, tx, now = self._folder.log.written_bytes, state.tx, state.time
                tables = state.pin(pins)
            self._write(tx, now, tables)
            self._covered_bytes = covered_bytes
            return tx

    def fallback(self, after_tx: int | None) -> int:
        """A transaction from which on there are two sound checkpoints, so that the log before it can go.

        It is the last checkpoint but one if that is beyond `after_tx`. Otherwise it is the present, in two copies.
        """
        with self._one_at_a_time, as_storage_error("check the checkpoints"):
            sound = self._folder.sound_checkpoints()
            if after_tx is not None and len(sound) > 1 and sound[1].tx > after_tx:
                return sound[1].tx
            self._folder.log.roll()
            tx = self.checkpoint()
            self._folder.duplicate_checkpoint(tx)
            return tx

    def stop(self, final: State) -> None:
        """End the thread, and checkpoint the closed world."""
        self._stopping.set()
        self._wake.set()
        self._thread.join()
        with self._one_at_a_time, ExitStack() as pins:
            if self._folder.log.failure is None:
                self._folder.log.roll(ROLL_ABOVE_BYTES)
                self._write(final.tx, final.time, final.pin(pins))

    def _write(self, tx: int, now: int, tables: list[PinnedRows]) -> None:
        if self._folder.log.failure is not None:
            raise self._folder.log.error()
        try:
            if tx > self._folder.checkpoint_tx:
                self._folder.write_checkpoint(tx, now, tables)
        except StorageFailed as error:
            self.failure = error.message
            raise
        self.failure = None

    def _is_large(self) -> bool:
        # Never more often than the log grows by one checkpoint's size, so a large world is not always being written.
        threshold = max(self._config.checkpoint_bytes, self._folder.checkpoint_bytes)
        return self._folder.log.written_bytes - self._covered_bytes >= threshold

    def _notice_growth(self) -> None:
        if self._is_large():
            self._wake.set()

    def _run(self) -> None:
        due = time.monotonic() + self._config.checkpoint_seconds
        while not self._stopping.is_set() and self._folder.log.failure is None:
            if self._is_large() or time.monotonic() >= due:
                try:
                    self.checkpoint()
                except UsageError:  # The world has just closed.
                    return
                except Exception as error:
                    self.failure = str(error)
                    logger.exception("A checkpoint failed. The next try is in %d seconds.", RETRY_SECONDS)
                    self._stopping.wait(RETRY_SECONDS)
                    continue
                due = time.monotonic() + self._config.checkpoint_seconds
            self._wake.wait(max(0, min(due - time.monotonic(), threading.TIMEOUT_MAX)))
            self._wake.clear()
