"""A world whose state tells exactly which calls it holds, and a disk that records and fails."""

import errno
import shutil
from pathlib import Path
from typing import Annotated

import worldstore as ws
from worldstore.engine.caller import ADMIN_CALLER
from worldstore.storage.files import Files
from worldstore.world.runtime import Runtime


class Entry(ws.Table, primary_key="id"):
    id: Annotated[int, ws.AutoIncrement] = 0
    note: str = ""


class Total(ws.Singleton):
    entries: int = 0


@ws.reducer
def record(tx, note: str = "") -> int:
    """Two tables change together, so half a call would show."""
    tx.table(Total).patch(entries=tx.table(Total).get().entries + 1)
    return tx.table(Entry).insert(Entry(note=note)).id


@ws.reducer
def refuse(tx) -> None:
    raise ws.Rejected("refused", f"There are {tx.table(Total).get().entries}.")


def open_ledger(data, files=None, *more, clock=None, **settings):
    module = ws.Module(Entry, Total, record, refuse, *more, **settings)
    return ws.World(Runtime(module, Path(data), clock, None, files or Files()), ADMIN_CALLER)


def entries(world):
    """How many calls the world holds. They must be whole, and the first ones."""
    with world._engine.viewing() as work:
        tx = ws.Transaction(work)
        ids = [entry.id for entry in tx.table(Entry)]
        assert ids == list(range(1, tx.table(Total).get().entries + 1))
    return len(ids)


def abandon(world):
    """Let go of the folder as a killed process would: no checkpoint, and no seal."""
    world._engine.log.stop(RuntimeError("killed"))
    world.close()


def entries_on_opening(data):
    world = open_ledger(data)
    try:
        return entries(world), world.warnings
    finally:
        abandon(world)


def crashed_copy(data, copy):
    shutil.rmtree(copy, ignore_errors=True)
    return Path(shutil.copytree(data, copy))


def contents(data):
    return {path: path.read_bytes() for path in Path(data).rglob("*") if path.is_file() and path.name != "lock"}


def segments(data):
    return sorted((Path(data) / "log").glob("*.log"))


class WatchedFiles(Files):
    """Calls `before(operation, path)` ahead of each operation that changes the disk."""

    def __init__(self):
        self.paths = {}
        self.steps = []

    def before(self, operation, path):
        self.steps.append((operation, path))

    def open(self, path, mode=0o666):
        self.before("open", path)
        handle = super().open(path, mode)
        self.paths[handle] = path
        return handle

    def write(self, handle, data):
        self.before("write", self.paths[handle])
        super().write(handle, data)

    def sync(self, handle):
        self.before("sync", self.paths[handle])
        super().sync(handle)

    def rename(self, source, target):
        self.before("rename", target)
        super().rename(source, target)

    def remove(self, path):
        if path.exists():
            self.before("remove", path)
        super().remove(path)

    def sync_folder(self, folder):
        self.before("sync_folder", folder)
        super().sync_folder(folder)


class FullDisk(WatchedFiles):
    """Once `countdown` operations have passed, writes are cut short and all else fails."""

    countdown = None

    def before(self, operation, path):
        if self.countdown is not None and operation != "remove":
            self.countdown -= 1
            if self.countdown < 0:
                if operation == "write":
                    with path.open("ab") as file:
                        file.write(b"\xf7WS")
                raise OSError(errno.ENOSPC, "No space left on device")
