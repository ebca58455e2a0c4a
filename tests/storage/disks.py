"""Stand-ins for `Files` that record operations, fail them, and forget what was not synced."""

import errno
import os
import threading
from dataclasses import dataclass
from pathlib import Path

from worldstore.storage.files import Files

PATIENCE_SECONDS = 30


class Disk(Files):
    """Calls `before` ahead of each operation that changes the disk. Syncs are only noted, which keeps tests quick."""

    def __init__(self, before=lambda operation, path: None):
        self.before = before
        self.dead = False
        self.operations = []
        self.paths = {}

    def step(self, operation, path):
        if self.dead:
            raise OSError(errno.EIO, "The process is dead")
        self.operations.append((operation, path))
        self.before(operation, path)

    def make_folder(self, folder):
        self.step("make_folder", folder)
        super().make_folder(folder)

    def open(self, path, mode=0o666):
        self.step("open", path)
        handle = super().open(path, mode)
        self.paths[handle] = path
        return handle

    def write(self, handle, data):
        middle = len(data) // 2
        for half in (data[:middle], data[middle:]):
            self.step("write", self.paths[handle])
            super().write(handle, half)

    def sync(self, handle):
        self.step("sync", self.paths[handle])

    def truncate(self, handle, size):
        self.step("truncate", self.paths[handle])
        super().truncate(handle, size)

    def close(self, handle):
        path = self.paths.pop(handle)
        super().close(handle)
        self.step("close", path)

    def rename(self, source, target):
        self.step("rename", target)
        super().rename(source, target)

    def remove(self, path):
        if path.exists():
            self.step("remove", path)
            super().remove(path)

    def sync_folder(self, folder):
        self.step("sync_folder", folder)


def full_disk():
    return OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


class Fault:
    """A `before` that raises at the operation with this number and, if `lasting`, at all later ones."""

    def __init__(self, number, *, lasting=False, error=full_disk):
        self.left, self.lasting, self.error = number, lasting, error

    def __call__(self, operation, path):
        self.left -= 1
        if self.left == -1 or (self.lasting and self.left < 0):
            raise self.error()

    @property
    def struck(self):
        return self.left < 0


class Gate:
    """A `before` that holds up one kind of operation on files with one suffix, until it is opened."""

    def __init__(self, operation, suffix):
        self.held = (operation, suffix)
        self.reached, self.opened = threading.Event(), threading.Event()

    def __call__(self, operation, path):
        if (operation, path.suffix) == self.held:
            self.reached.set()
            assert self.opened.wait(PATIENCE_SECONDS)

    def wait(self):
        assert self.reached.wait(PATIENCE_SECONDS)


@dataclass(eq=False)
class Inode:
    synced: bytes = b""


class VolatileDisk(Disk):
    """Knows which bytes and which names under `root` a power cut would keep."""

    def __init__(self, root):
        super().__init__()
        self.root = root
        self.inodes = {}
        self.synced_names = {}
        """An inode for each file, and `None` for each folder."""

    def make_folder(self, folder):
        super().make_folder(folder)
        self.inodes[folder] = None

    def open(self, path, mode=0o666):
        handle = super().open(path, mode)
        self.inodes.setdefault(path, Inode())
        return handle

    def sync(self, handle):
        super().sync(handle)
        self.inodes[self.paths[handle]].synced = self.paths[handle].read_bytes()

    def rename(self, source, target):
        super().rename(source, target)
        self.inodes[target] = self.inodes.pop(source, Inode())

    def remove(self, path):
        super().remove(path)
        self.inodes.pop(path, None)

    def sync_folder(self, folder):
        super().sync_folder(folder)
        others = {path: inode for path, inode in self.synced_names.items() if path.parent != folder}
        self.synced_names = others | {path: inode for path, inode in self.inodes.items() if path.parent == folder}

    def survivors(self):
        """What may be left if the power goes now: only what was synced, that under the newest names, or everything."""
        written = {path: Inode(path.read_bytes()) if inode else None for path, inode in self.inodes.items()}
        return [self._files(names) for names in (self.synced_names, self.inodes, written)]

    def _files(self, names):
        relative = {path.relative_to(self.root): inode for path, inode in names.items()}
        folders = {Path(), *relative}
        return frozenset(
            (path, inode.synced)
            for path, inode in relative.items()
            if inode and folders.issuperset(path.parents) and path.suffix != ".tmp"
        )
