"""Reading durable records from the log, beside its writer, in this process or another."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

from worldstore.changes.codec import CommitCodec
from worldstore.changes.commit import Commit, Rebase
from worldstore.declare.reflection import reflected_table
from worldstore.errors import DamagedData
from worldstore.storage.files import Files
from worldstore.storage.manifest import read_manifest
from worldstore.storage.segment import Frame, Segment, SegmentHeader, list_segments, read_header


class _Head(msgspec.Struct, array_like=True):
    """How every record starts."""

    kind: int
    tx: int
    time: int


_decode_heads = msgspec.msgpack.Decoder(list[_Head]).decode


@dataclass(frozen=True)
class Span:
    """A segment, and its last durable transaction. That of an empty one is the one before it."""

    header: SegmentHeader
    last_tx: int

    @property
    def first_tx(self) -> int:
        return self.header.first_tx


class LogReader:
    """The log as far as the durable transaction `last_tx`. Failures of the disk are `OSError`s."""

    def __init__(self, files: Files, folder: Path, last_tx: int) -> None:
        self._files, self._folder = files, folder
        starts = [start for start in list_segments(files, folder) if start <= last_tx + 1]
        headers = [read_header(files, folder, start) for start in starts]
        self.previous_tx = headers[0].previous_tx if headers else last_tx
        """The transaction that the log follows."""
        ends = [*(header.previous_tx for header in headers[1:]), last_tx]
        self.spans = [Span(header, end) for header, end in zip(headers, ends, strict=False) if header.first_tx <= end]

    def records(self, span: Span, first_tx: int, last_tx: int) -> Iterator[Commit | Rebase]:
        return chain.from_iterable(self.groups(span, first_tx, last_tx, 1))

    def groups(self, span: Span, first_tx: int, last_tx: int, group_bytes: int) -> Iterator[list[Any]]:
        """Records, in lists that took about that much of the log. Their nested cells and keys are lists."""
        codec = _codec(span)
        segment, frames = self._frames(span, first_tx, min(last_tx, span.last_tx))
        group: list[Any] = []
        start = 0
        for frame in frames:
            start, records = start if group else frame.offset, codec.decode_unfrozen(segment.payload(frame))
            if frame.first_tx < first_tx or frame.last_tx > last_tx:
                records = [record for record in records if first_tx <= record.tx <= last_tx]
            group += records
            if group and (frame.end - start >= group_bytes or frame is frames[-1]):
                yield group
                group = []

    def frames_backwards(self, span: Span, first_tx: int) -> Iterator[tuple[int, list[Any]]]:
        """The size and the records of each frame, from the span's last back to `first_tx`. Cells are as in `groups`."""
        codec = _codec(span)
        segment, frames = self._frames(span, first_tx, span.last_tx)
        for frame in reversed(frames):
            records = codec.decode_unfrozen(segment.payload(frame))
            yield frame.end - frame.offset, [record for record in records if first_tx <= record.tx <= span.last_tx]

    def last_tx_by(self, time: int) -> int | None:
        """The last transaction at or before `time`. Commit times never decrease, so this bisects."""
        after = bisect_right(self.spans, time, key=lambda span: self.time_of(span, span.first_tx))
        if not after:
            return None
        span = self.spans[after - 1]
        segment, frames = self._frames(span, span.first_tx, span.last_tx)
        frame = frames[bisect_right(frames, time, key=partial(_first_time, segment)) - 1]
        heads = _decode_heads(segment.payload(frame))
        return max(head.tx for head in heads if head.time <= time and head.tx <= span.last_tx)

    def time_of(self, span: Span, tx: int) -> int:
        segment, (frame,) = self._frames(span, tx, tx)
        return int(_decode_heads(segment.payload(frame))[tx - frame.first_tx].time)

    def _frames(self, span: Span, first_tx: int, last_tx: int) -> tuple[Segment, list[Frame]]:
        """Those that hold any of the transactions."""
        segment = Segment(self._files, self._folder, span.first_tx)
        frames, offset = [], segment.start
        for frame in segment.frames(first_tx):
            frames += [frame] if frame.count and frame.last_tx >= first_tx else []
            if frame.last_tx >= last_tx:
                return segment, frames
            offset = frame.end
        raise DamagedData(segment.path, offset, "a frame is damaged")


def vouched_for(files: Files, folder: Path) -> tuple[str, int] | None:
    """The world's id, and the last transaction that its files call durable, for a process that is not the writer.

    Only the manifest's segment is read: a newer one may have a name that a power cut would still take back.
    """
    manifest = read_manifest(files, folder)
    if manifest is None:
        return None
    if manifest.newest_segment not in list_segments(files, folder):
        return manifest.world_id, manifest.durable_tx
    return manifest.world_id, max(manifest.durable_tx, Segment(files, folder, manifest.newest_segment).last_mark())


def _codec(span: Span) -> CommitCodec:
    return CommitCodec({table.id: reflected_table(table) for table in span.header.schema.tables})


def _first_time(segment: Segment, frame: Frame) -> int:
    return int(_decode_heads(segment.payload(frame))[0].time)
