"""The format of a log segment: a header, then one frame for each group of records that was synced together."""

import re
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import msgspec

from worldstore.changes.codec import Record, group_header
from worldstore.declare.stored import StoredSchema
from worldstore.storage import envelope
from worldstore.storage.files import Files

try:
    from zlib_ng.zlib_ng import crc32  # The same checksum, ten times as fast.
except ImportError:  # It is not required where it would need a compiler.
    from zlib import crc32

FOLDER = "log"
_MAGIC = b"WSLOG\r\n\0"
_FRAME_MAGIC = b"\xf7WSF"
_FRAME = struct.Struct("<4sQQIQI")  # magic, first tx, durable tx, records, payload length, payload checksum
_CHECKSUM = struct.Struct("<I")
_FRAME_BYTES = _FRAME.size + _CHECKSUM.size
_JOIN_BELOW_BYTES = 1 << 20
_SKIP_ABOVE_BYTES = 1 << 14


class SegmentHeader(msgspec.Struct, frozen=True):
    world_id: str
    epoch: int
    first_tx: int
    salt: int
    """Seeds the checksum of each frame header, so that users' bytes cannot pass for a frame."""
    schema: StoredSchema
    previous_tx: int
    """The transaction before the first. Numbers jump when a snapshot from further on is restored."""
    base: str | None = None
    """If the segment starts with a `Rebase`, the hash of its checkpoint."""


@dataclass(frozen=True, slots=True)
class Frame:
    """A frame with no records is a mark: it only says what was durable."""

    offset: int
    end: int
    first_tx: int
    durable_tx: int
    count: int
    payload_checksum: int

    @property
    def last_tx(self) -> int:
        return self.first_tx + self.count - 1


def segment_path(folder: Path, first_tx: int) -> Path:
    return folder / FOLDER / f"{first_tx:020}.log"


def list_segments(files: Files, folder: Path) -> list[int]:
    """The first transaction of each segment, ascending."""
    return [int(name[:20]) for name in files.names(folder / FOLDER) if re.fullmatch(r"[0-9]{20}\.log", name)]


def encode_header(header: SegmentHeader) -> bytes:
    return envelope.seal(_MAGIC, header)


def read_header(files: Files, folder: Path, first_tx: int) -> SegmentHeader:
    return envelope.read_sealed(files, _MAGIC, SegmentHeader, segment_path(folder, first_tx))


def encode_frame(salt: int, first_tx: int, durable_tx: int, records: Sequence[Record]) -> list[Record]:
    """The frame, in parts to write in turn. A large record is not copied."""
    parts = [group_header(records), *records] if records else []
    length = sum(map(len, parts))
    if length < _JOIN_BELOW_BYTES * len(records):
        parts = [b"".join(parts)]
    checksum = 0
    for part in parts:
        checksum = crc32(part, checksum)
    head = _FRAME.pack(_FRAME_MAGIC, first_tx, durable_tx, len(records), length, checksum)
    head += _CHECKSUM.pack(crc32(head, salt))
    return [b"".join([head, *parts])] if length < _JOIN_BELOW_BYTES else [head, *parts]


class Segment:
    """One segment's bytes, as they were when it was read."""

    def __init__(self, files: Files, folder: Path, first_tx: int) -> None:
        self.path = segment_path(folder, first_tx)
        self.data = files.read(self.path)
        self.header, self.start = envelope.unseal(_MAGIC, SegmentHeader, self.path, self.data)
        self._view = memoryview(self.data)

    def frames(self, near_tx: int = 0) -> Iterator[Frame]:
        """The sound frames up to the end of the file or the first damage. Some before `near_tx` may be left out."""
        offset, next_tx = self._skip_towards(near_tx)
        while (frame := self._frame_at(offset)) and frame.first_tx == next_tx:
            if frame.end > len(self.data) or crc32(self.payload(frame)) != frame.payload_checksum:
                return
            yield frame
            offset, next_tx = frame.end, next_tx + frame.count

    def payload(self, frame: Frame) -> memoryview:
        return self._view[frame.offset + _FRAME_BYTES : frame.end]

    def durable_tx_after(self, offset: int) -> int:
        """The highest transaction that any frame header from `offset` on calls durable."""
        durable_tx = 0
        while (offset := self.data.find(_FRAME_MAGIC, offset)) >= 0:
            if frame := self._frame_at(offset):
                durable_tx = max(durable_tx, frame.durable_tx)
            offset += 1
        return durable_tx

    def vouched_end(self) -> int:
        """The end of the last group that another frame follows, and that was therefore synced."""
        return max((frame.end for frame, _ in pairwise(self.frames()) if frame.count), default=self.start)

    def last_mark(self) -> int:
        """The transaction that the last frame header calls durable."""
        offset = len(self.data)
        while (offset := self.data.rfind(_FRAME_MAGIC, self.start, offset)) >= 0:
            if frame := self._frame_at(offset):
                return frame.durable_tx
        return 0

    def _skip_towards(self, tx: int) -> tuple[int, int]:
        """The offset and first transaction of a frame that is not after `tx`, by bisection."""
        low, low_tx, high = self.start, self.header.first_tx, len(self.data)
        while low_tx < tx and high - low > _SKIP_ABOVE_BYTES:
            middle = (low + high) // 2
            offset = self.data.find(_FRAME_MAGIC, middle, high)
            frame = self._frame_at(offset) if offset >= 0 else None
            if frame and frame.first_tx <= tx:
                low, low_tx = frame.offset, frame.first_tx
            else:
                high = middle
        return low, low_tx

    def _frame_at(self, offset: int) -> Frame | None:
        head = self.data[offset : offset + _FRAME.size]
        checksum = self.data[offset + _FRAME.size : offset + _FRAME_BYTES]
        if checksum != _CHECKSUM.pack(crc32(head, self.header.salt)):
            return None
        _, first_tx, durable_tx, count, length, payload_checksum = _FRAME.unpack(head)
        return Frame(offset, offset + _FRAME_BYTES + length, first_tx, durable_tx, count, payload_checksum)
