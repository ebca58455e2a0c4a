"""Text kept out of memory, in anonymous temporary files. Recovery never needs them, so they are never synced."""

import logging
import os
import struct
import tempfile
import weakref
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path

from worldstore.errors import DamagedData

MIN_FILE_BYTES = 16 << 20
FILE_SHARE = 8
"""A file also grows to one part in this many of them all, so that a large spill needs few descriptors."""
OFFSET_BITS = 40
OFFSET_MASK = (1 << OFFSET_BITS) - 1
"""A *place* is a file's number, and then an offset in it."""

_CRC = struct.Struct("<I")
_REOPEN_HINT = "The log and the checkpoints have the record too, so reopen the world."

logger = logging.getLogger("worldstore")


def frame(entity: int, text: str) -> bytes:
    data = text.encode()
    return _CRC.pack(_checksum(entity, data)) + data


def _checksum(entity: int, data: bytes) -> int:
    """It covers the id, so that another entity's record does not pass."""
    return zlib.crc32(data, zlib.crc32(entity.to_bytes(8, "little")))


class SpillFile:
    """Only ever appended to, so any thread may read. It closes when the last table or reader lets go of it."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._descriptor: int | None = None
        self.size = 0
        self.live_bytes = 0
        self.written_bytes = 0
        self._tail = (0, bytearray())
        """Where the bytes that the disk has yet to take begin, and those bytes. One value, for readers' sake."""

    @property
    def buffered_bytes(self) -> int:
        return len(self._tail[1])

    def append(self, data: bytes) -> None:
        """It cannot fail: what the disk refuses stays in memory, and is tried again with the next append."""
        start, buffer = self._tail
        buffer += data
        self.size += len(data)
        self.live_bytes += len(data)
        try:
            descriptor = self._open() if self._descriptor is None else self._descriptor
            while (at := self.written_bytes) < self.size:
                self.written_bytes += os.pwrite(descriptor, buffer[at - start : at - start + MIN_FILE_BYTES // 16], at)
        except OSError as error:
            if len(buffer) == len(data):
                logger.warning("Archived records stay in memory until their temporary file can be written: %s", error)
        else:
            self._tail = (self.size, bytearray())

    def _open(self) -> int:
        with tempfile.TemporaryFile(dir=self._folder, prefix="spill-", buffering=0) as file:
            self._descriptor = os.dup(file.fileno())
        weakref.finalize(self, os.close, self._descriptor).atexit = False
        return self._descriptor

    def read_frame(self, offset: int, size: int) -> bytes:
        """Unchecked. Raises `OSError`."""
        start, buffer = self._tail
        if offset >= start or self._descriptor is None:
            return bytes(buffer[offset - start : offset - start + size])
        return os.pread(self._descriptor, size, offset)

    def read(self, entity: int, offset: int, size: int) -> bytes:
        """The entity's text, as UTF-8. Raises `DamagedData`."""
        try:
            found = self.read_frame(offset, size)
        except OSError as error:
            raise self._damaged(entity, offset, f"cannot be read ({error})") from error
        data = found[_CRC.size :]
        if len(found) != size or _CRC.unpack_from(found)[0] != _checksum(entity, data):
            raise self._damaged(entity, offset, "does not match its checksum")
        return data

    def _damaged(self, entity: int, offset: int, problem: str) -> DamagedData:
        path = Path(self._folder or tempfile.gettempdir(), "<spill file>")
        return DamagedData(path, offset, f"the record of archived entity {entity} {problem}", _REOPEN_HINT)


def read_text(files: Mapping[int, SpillFile], entity: int, place: int, size: int) -> bytes:
    return files[place >> OFFSET_BITS].read(entity, place & OFFSET_MASK, size)


class Spill:
    """The files of one table. A reader copies `files`, which keeps them open."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self.files: dict[int, SpillFile] = {}
        self._newest = 0

    @property
    def disk_bytes(self) -> int:
        return sum(file.written_bytes for file in self.files.values())

    @property
    def buffered_bytes(self) -> int:
        return self.files[self._newest].buffered_bytes if self._newest in self.files else 0

    def append(self, frames: Sequence[bytes]) -> int:
        """Gives the place of the first. The others follow it."""
        file = self.files.get(self._newest)
        if file is None or (not file.buffered_bytes and self._is_full(file)):
            self._newest += 1
            file = self.files[self._newest] = SpillFile(self.folder)
        place = self._newest << OFFSET_BITS | file.size
        file.append(b"".join(frames))
        return place

    def _is_full(self, file: SpillFile) -> bool:
        return file.size >= MIN_FILE_BYTES and file.size * FILE_SHARE >= self.disk_bytes

    def release(self, place: int, size: int) -> None:
        file = self.files[place >> OFFSET_BITS]
        file.live_bytes -= size
        if not file.live_bytes:
            del self.files[place >> OFFSET_BITS]

    def emptiest(self) -> int | None:
        """The number of the file that is most worth emptying, if one that takes no more appends is half dead."""
        shares = [
            (file.live_bytes / file.size, number) for number, file in self.files.items() if number != self._newest
        ]
        share, number = min(shares, default=(1.0, 0))
        return number if share < 0.5 else None
