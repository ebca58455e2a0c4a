"""Wakes the thread that runs schedules, or tasks."""

import threading
from contextlib import suppress


class Bell:
    """A bare lock and not an `Event`, whose own lock an interrupted reducer could leave held."""

    def __init__(self) -> None:
        self.quiet_until = 0
        """When the scheduler will look anyway."""
        self._silent = threading.Lock()

    def ring(self) -> None:
        with suppress(RuntimeError):  # It is ringing already.
            self._silent.release()

    def wait(self, seconds: float) -> bool:
        """Gives whether it rang."""
        return self._silent.acquire(timeout=seconds)
