"""Work that comes round again and again, on a thread of its own."""

import logging
import threading
from collections.abc import Callable

from worldstore.errors import UsageError
from worldstore.history.progress import Progress

RETRY_SECONDS = 30

logger = logging.getLogger("worldstore")


class Chore:
    """`work` does what is due, if anything. Once the chore is stopped, its next report of progress ends it."""

    def __init__(self, name: str, work: Callable[[Progress], object], period_seconds: float) -> None:
        self.failure: str | None = None
        """Of the last try."""
        self._name = name
        self._work = work
        self._period_seconds = period_seconds
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name=f"worldstore-{name}", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def _run(self) -> None:
        while not self._stopping.wait(self._period_seconds):
            try:
                self._work(self._check_running)
                self.failure = None
            except UsageError:  # The world has just closed.
                return
            except Exception as error:
                self.failure = str(error)
                logger.error("The %s failed, and will be tried again: %s", self._name, error)
                self._stopping.wait(RETRY_SECONDS)

    def _check_running(self, stage: str, done: float) -> None:
        if self._stopping.is_set():
            raise UsageError("world_closed", "The world is closed.")
