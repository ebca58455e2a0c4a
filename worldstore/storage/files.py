"""The one interface to the disk. Tests subclass it to record operations and inject faults."""

import errno
import hashlib
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from worldstore.storage import direct_writing

SCRATCH_SUFFIX = ".tmp"
CHUNK_BYTES = 1 << 20


class Files:
    """Each method is one step that a crash can come before or after. Failures are `OSError`s."""

    def check_fence(self) -> None:
        """Raises `fence.Fenced` if the data folder is a region's, and another writer has taken it over."""

    def names(self, folder: Path) -> list[str]:
        return sorted(path.name for path in folder.iterdir()) if folder.is_dir() else []

    def read(self, path: Path, limit: int = -1) -> bytes:
        with path.open("rb") as file:
            return file.read(limit)

    def size(self, path: Path) -> int:
        return path.stat().st_size

    def chunks(self, path: Path, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
        with path.open("rb") as file:
            file.seek(start)
            while chunk := file.read(CHUNK_BYTES if stop is None else min(CHUNK_BYTES, stop - file.tell())):
                yield chunk

    def sha256(self, path: Path, stop: int | None = None) -> str:
        digest = hashlib.sha256()
        for chunk in self.chunks(path, 0, stop):
            digest.update(chunk)
        return digest.hexdigest()

    def make_folder(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)

    def open(self, path: Path, mode: int = 0o666) -> int:
        """A handle that appends to `path`, which is made if it is missing."""
        return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND | getattr(os, "O_BINARY", 0), mode)

    def write(self, handle: int, data: bytes | memoryview) -> None:
        rest = memoryview(data)
        if len(rest) >= direct_writing.MIN_BYTES:
            rest = direct_writing.write_most(handle, rest)
        while rest:
            rest = rest[os.write(handle, rest) :]

    def overwrite(self, path: Path, offset: int, data: bytes) -> None:
        """In place, and not yet synced."""
        with path.open("r+b") as file:
            file.seek(offset)
            file.write(data)

    def sync(self, handle: int) -> None:
        if sys.platform == "darwin":  # where fsync leaves the data in the drive's cache
            import fcntl

            fcntl.fcntl(handle, fcntl.F_FULLFSYNC)
        elif sys.platform == "win32":
            os.fsync(handle)
        else:
            os.fdatasync(handle)

    def truncate(self, handle: int, size: int) -> None:
        os.ftruncate(handle, size)

    def close(self, handle: int) -> None:
        os.close(handle)

    def rename(self, source: Path, target: Path) -> None:
        source.replace(target)

    def link(self, source: Path, target: Path) -> None:
        target.hardlink_to(source)

    def remove(self, path: Path) -> None:
        path.unlink(missing_ok=True)

    def remove_folder(self, folder: Path) -> None:
        folder.rmdir()

    def sync_folder(self, folder: Path) -> None:
        if sys.platform != "win32":
            handle = os.open(folder, os.O_RDONLY)
            try:
                os.fsync(handle)
            finally:
                os.close(handle)


def make_durable_folder(files: Files, folder: Path) -> None:
    """A folder that exists is synced too: whoever made it may have been killed, or have failed, before doing so."""
    if not folder.is_dir():
        make_durable_folder(files, folder.parent)
        files.make_folder(folder)
    try:
        files.sync_folder(folder.parent)
    except OSError as error:
        # A parent that cannot be synced at all, such as the read-only one of a mounted volume.
        if error.errno not in (errno.EACCES, errno.EPERM, errno.EINVAL, errno.EROFS):
            raise


def sync_file(files: Files, path: Path, parts: Iterable[bytes] = (), mode: int = 0o666) -> None:
    """Append `parts`, if any, and make the file's content durable."""
    handle = files.open(path, mode)
    try:
        for part in parts:
            files.write(handle, part)
        files.sync(handle)
    finally:
        files.close(handle)


def publish(files: Files, scratch: Path, target: Path) -> None:
    """Give a synced file its name, durably."""
    files.rename(scratch, target)
    files.sync_folder(target.parent)


def write_atomically(files: Files, path: Path, data: bytes | Iterable[bytes], mode: int = 0o666) -> None:
    """After a crash, `path` has all of `data` or is as it was."""
    scratch = path.with_name(path.name + SCRATCH_SUFFIX)
    files.remove(scratch)
    sync_file(files, scratch, [data] if isinstance(data, bytes) else data, mode)
    publish(files, scratch, path)
