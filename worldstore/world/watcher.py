"""Reloads a world when the files in one of its folders have been edited."""

import logging
import threading
from collections.abc import Callable
from pathlib import Path

import watchfiles

from worldstore.errors import Error

QUIET_MS = 300
"""An editor or a checkout writes in several steps, so a reload waits until nothing has changed for this long."""

logger = logging.getLogger("worldstore")


class Watcher:
    """`reload` gives whether anything changed, and `report` hears of each change and of each refused edit."""

    def __init__(self, folder: Path, reload: Callable[[], bool], report: Callable[[Error | None], None]) -> None:
        self._folder = folder.absolute()
        self._reload = reload
        self._report = report
        self._failed = False
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="worldstore-watch", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stop.set()

    def close(self) -> None:
        self.stop()
        if threading.current_thread() is not self._thread:
            self._thread.join()

    def _run(self) -> None:
        while not self._stop.is_set():
            try:
                self._watch()
            except (OSError, RuntimeError):  # The folder is not there yet, or is being replaced.
                logger.debug("Cannot watch %s.", self._folder, exc_info=True)
            self._stop.wait(QUIET_MS / 1000)

    def _watch(self) -> None:
        """Returns if the folder is replaced, since the system's watch stays with the old one."""
        watched = self._folder.stat()
        # Whatever was edited before the watch began would otherwise be missed.
        pending = True
        for changes in watchfiles.watch(
            self._folder,
            watch_filter=_matters,
            stop_event=self._stop,
            rust_timeout=QUIET_MS,
            yield_on_timeout=True,
            raise_interrupt=False,
        ):
            now = self._folder.stat()
            if (now.st_dev, now.st_ino) != (watched.st_dev, watched.st_ino) or _deletes(changes, self._folder):
                return
            if pending and not changes:
                self._try_reload()
            pending = bool(changes)

    def _try_reload(self) -> None:
        try:
            changed = self._reload()
        except Error as error:
            self._failed = True
            self._report(error)
        else:
            if changed or self._failed:
                self._report(None)
            self._failed = False


def _matters(change: watchfiles.Change, path: str) -> bool:
    """Any name may be a folder of archetypes or a table's source, but not an editor's own file."""
    name = Path(path).name
    return not (name.startswith((".", "~$", "#")) or name.endswith(("~", ".swp", ".tmp")))


def _deletes(changes: set[tuple[watchfiles.Change, str]], folder: Path) -> bool:
    return (watchfiles.Change.deleted, str(folder)) in changes
