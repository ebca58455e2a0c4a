"""One writer for each data folder, and a note of who that is."""

import contextlib
import os
import socket
from pathlib import Path

import filelock
import msgspec

from worldstore.errors import FolderLocked

_LOCK = "lock"
_HOLDER = "holder.json"
FILES = (_LOCK, _HOLDER)


class Holder(msgspec.Struct, frozen=True):
    pid: int
    host: str
    url: str | None = None
    """Set once the holder serves the world."""
    format: int = 1


class FolderLock:
    """The operating system drops the lock when its process dies, so a crash leaves nothing to clean up."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = filelock.FileLock(folder / _LOCK, thread_local=False)
        try:
            self._lock.acquire(blocking=False)
        except filelock.Timeout:
            holder = read_holder(folder)
            who = f"process {holder.pid} on {holder.host}" if holder else "another process"
            where = f", which serves it at {holder.url}" if holder and holder.url else ""
            message = f"The data folder {folder} is held by {who}{where}."
            raise FolderLocked("folder_locked", message, "Close it there, or use another data folder.") from None
        self.announce(None)

    def announce(self, url: str | None) -> None:
        # The note is a courtesy, and must not keep a world on a full disk from opening to be read.
        with contextlib.suppress(OSError):
            (self._folder / _HOLDER).unlink(missing_ok=True)
            (self._folder / _HOLDER).write_bytes(msgspec.json.encode(Holder(os.getpid(), socket.gethostname(), url)))

    def release(self) -> None:
        with contextlib.suppress(OSError):
            (self._folder / _HOLDER).unlink()
        self._lock.release()


def read_holder(folder: Path) -> Holder | None:
    """Who last took the lock. That is only who holds it now if taking it has just failed."""
    try:
        return msgspec.json.decode((folder / _HOLDER).read_bytes(), type=Holder)
    except (OSError, msgspec.DecodeError):
        return None
