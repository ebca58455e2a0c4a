"""`Files` over a real folder, which stands for the page cache, beside a model of what the drive holds."""

import os
import re
import shutil
import threading

from tests.simulator.faults import Crash
from tests.simulator.medium import LUCKS, File, Folder, Write
from tests.simulator.violation import expect
from worldstore.storage.files import Files

UNTRACKED = {"lock", "locks", "holder.json", "downloads.tmp"}
"""Written behind the back of `Files`, and of no worth after a crash."""
_HASH = re.compile(r"[0-9a-f]{64}")


def unhashed(text):
    """DuckDB puts random bytes in its files, so their hashes must not decide anything."""
    return _HASH.sub("<hash>", str(text))


class Disk(Files):
    """`ignores_sync` says of an operation and a path that it is skipped, as if it had been taken out of the code."""

    def __init__(self, root, random, ignores_sync=lambda operation, path: False):
        root.mkdir()
        self.root = root
        self.fault = None
        self.crash = None
        self.operations = 0
        self._random = random
        self._ignores_sync = ignores_sync
        self._top = Folder()
        self._handles = {}
        self._thread = threading.current_thread()

    def _node(self, path):
        node = self._top
        for name in path.relative_to(self.root).parts:
            node = node and node.entries.get(name)
        return node

    def _step(self, operation, path, flushes=False):
        expect(threading.current_thread() is self._thread, "Another thread used the disk, so seeds would not repeat.")
        if self.crash:
            raise Crash(self.crash)
        self.operations += 1
        error = self.fault and self.fault.error_for(operation, path, flushes)
        if error:
            self.crash = error.args[0] if isinstance(error, Crash) else None
            raise error

    def names(self, folder):
        def order(name):
            return unhashed(name), getattr(self._node(folder / name), "birth", 0)

        return sorted(super().names(folder), key=order)

    def make_folder(self, folder):
        self._step("make_folder", folder)
        super().make_folder(folder)
        if self._node(folder) is None:
            self._node(folder.parent).change({folder.name: Folder()})

    def open(self, path, mode=0o666):
        if self._node(path) is None and path.exists():  # DuckDB wrote it.
            self._create(path).pending.append(Write(0, path.read_bytes()))
        self._step("open" if self._node(path) else "create", path)
        handle = super().open(path, mode)
        self._handles[handle] = path, self._node(path) or self._create(path)
        return handle

    def _create(self, path):
        file = File()
        self._node(path.parent).change({path.name: file})
        return file

    def write(self, handle, data):
        was_alive = not self.crash
        try:
            self._step("write", self._handles[handle][0])
        except (Crash, OSError):
            if was_alive:
                self._append(handle, data[: int(self._random.random() * len(data))])
            raise
        self._append(handle, data)

    def _append(self, handle, data):
        if data:
            self._handles[handle][1].pending.append(Write(os.fstat(handle).st_size, bytes(data)))
            super().write(handle, data)

    def overwrite(self, path, offset, data):
        self._step("overwrite", path)
        super().overwrite(path, offset, data)
        self._node(path).pending.append(Write(offset, data))

    def sync(self, handle):
        path, file = self._handles[handle]
        try:
            self._step("sync", path, flushes=bool(file.pending))
        except OSError:
            file.fail_sync(self._random)
            raise
        if not self._ignores_sync("sync", path):
            file.sync()

    def truncate(self, handle, size):
        path, file = self._handles[handle]
        self._step("truncate", path)
        super().truncate(handle, size)
        file.pending.append(Write(size, None))

    def close(self, handle):
        path, _ = self._handles.pop(handle)
        super().close(handle)
        self._step("close", path)

    def rename(self, source, target):
        self._step("rename", target)
        super().rename(source, target)
        file = self._node(source)
        if source.parent == target.parent:
            self._node(target.parent).change({source.name: None, target.name: file})
        else:
            self._node(source.parent).change({source.name: None})
            self._node(target.parent).change({target.name: file})

    def remove(self, path):
        if path.exists():
            self._step("remove", path)
            super().remove(path)
            self._node(path.parent).change({path.name: None})

    def remove_folder(self, folder):
        self._step("remove_folder", folder)
        super().remove_folder(folder)
        self._node(folder.parent).change({folder.name: None})

    def sync_folder(self, folder):
        if folder.is_relative_to(self.root):
            node = self._node(folder)
            self._step("sync_folder", folder, flushes=bool(node and node.pending))
            folder.stat()  # It fails as the real one does, if the folder is not there.
            if not self._ignores_sync("sync_folder", folder):
                node.sync()

    def end_process(self):
        """The page cache stays as it is, so a later power cut may still take back what this process wrote."""
        for handle in self._handles:
            os.close(handle)
        self._handles, self.fault, self.crash = {}, None, None

    def cut_power(self, luck=None):
        """Once the process has ended. Gives what befell the data that was not synced."""
        befell = set()
        luck = luck or self._random.choice([*LUCKS, None, None])  # With `None`, each file and folder has its own.
        self._top = self._survivor(self._top, self.root, luck, befell, is_there=True)
        return befell

    def _survivor(self, node, path, luck, befell, *, is_there):
        """`is_there` is whether the real folder has this node at `path` already."""
        own_luck = luck or self._random.choice(LUCKS)
        if isinstance(node, File):
            if not (node.pending or node.dropped):
                if not is_there:
                    path.write_bytes(node.durable)
                return File(node.durable)
            content, torn = node.after_power_cut(own_luck, self._random)
            befell.update(["torn write"] if torn else ["unsynced data lost"] if content == node.durable else [])
            path.write_bytes(content)
            return File(content)
        path.mkdir(exist_ok=True)
        entries, folder = node.after_power_cut(own_luck, self._random), Folder()
        kept = {name for name in entries if is_there and entries[name] is node.entries.get(name)}
        befell.update(["unsynced name lost"] if entries != node.entries else [])
        for gone in (each for each in path.iterdir() if each.name not in kept | UNTRACKED):
            expect(gone.name in node.entries, f"{gone} was not written through Files.")
            shutil.rmtree(gone) if gone.is_dir() else gone.unlink()
        for name, child in entries.items():
            folder.entries[name] = self._survivor(child, path / name, luck, befell, is_there=name in kept)
        folder.sync()
        return folder

    def files(self, folder):
        """In an order that the seed decides."""
        for name in self.names(folder):
            if isinstance(node := self._node(folder / name), Folder):
                yield from self.files(folder / name)
            elif node is not None:
                yield folder / name

    def contents(self, folder):
        return {path: path.read_bytes() for path in self.files(folder)}

    def flip_bit(self, path, offset, bit):
        """In a file that has nothing left to sync. Gives it, as the drive has it."""
        file, content = self._node(path), bytearray(path.read_bytes())
        content[offset] ^= 1 << bit
        self.put_back(path, bytes(content))
        return file

    def put_back(self, path, content):
        """From outside, and durably."""
        path.write_bytes(content)
        self._node(path).durable = content
