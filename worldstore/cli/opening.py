"""Opens a data folder, or finds out where its holder serves it."""

import os
import socket
import time
from pathlib import Path

from worldstore.cli.reporting import world_prints_to_stderr
from worldstore.cli.terminal import warn
from worldstore.errors import FolderLocked
from worldstore.storage.data_folder import as_storage_error
from worldstore.storage.lock import FolderLock, Holder, read_holder
from worldstore.world.world import World

LOCK_WAIT_SECONDS = 3.0
"""A holder that serves nothing may be another command, or a server that is starting or stopping."""
LOCK_POLL_SECONDS = 0.05


def data_folder(world: Path | None, data: Path | None) -> Path:
    return (data or (world or Path()) / "data").absolute()


def open_world(world: Path | None, data: Path, *, quiet: bool = False) -> World:
    """Raises `FolderLocked` at once if a server holds the folder, and after a short wait if anything else does."""
    deadline = time.monotonic() + LOCK_WAIT_SECONDS
    while True:
        try:
            return _open(world, data, quiet)
        except FolderLocked:
            if holder_url(data) is not None or time.monotonic() >= deadline:
                raise
        time.sleep(LOCK_POLL_SECONDS)


def holder_url(data: Path) -> str | None:
    """Only to be believed just after taking the lock has failed."""
    holder = read_holder(data)
    return holder.url if holder is not None and _runs_here(holder) else None


def _open(world: Path | None, data: Path, quiet: bool) -> World:
    with as_storage_error(f"open the data folder {data}"):
        is_new = not data.exists()
        # The lock is tried before the world's code, which may be slow or half edited. Without a note this may be
        # no data folder at all, and must not gain a lock file.
        if read_holder(data) is not None:
            FolderLock(data).release()
    with world_prints_to_stderr():
        opened = World.open(world or ".", data)
    if is_new and not quiet:
        warn(f"Started a new world in {data}.", style="dim")
    return opened


def _runs_here(holder: Holder) -> bool:
    """The address in a dead process's note, or in another machine's, may be a stranger's here."""
    if holder.host != socket.gethostname():
        return False
    try:
        if os.name == "posix":  # On Windows, any signal ends the process.
            os.kill(holder.pid, 0)
    except PermissionError:
        return True
    except (OSError, OverflowError):
        return False
    return True
