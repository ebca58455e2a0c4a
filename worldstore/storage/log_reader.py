"""Reading durable records from the log, beside its writer."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import partial

import msgspec

from worldstore.changes.codec import CommitCodec
from worldstore.changes.commit import Commit, Rebase
from worldstore.errors import DamagedData
from worldstore.storage.data_folder import DataFolder, as_storage_error
from worldstore.storage.segment import Frame, Segment, list_segments, read_header


class _Head(msgspec.Struct, array_like=True):
    """How every record starts."""

    kind: int
    tx: int
    time: int


_decode_heads = msgspec.msgpack.Decoder(list[_Head]).decode


class LogReader:
    """Every `last_tx` is a durable transaction."""

    def __init__(self, folder: DataFolder, codec: CommitCodec) -> None:
        self._files, self._path = folder.files, folder.path
        self._codec = codec

    def spans(self, last_tx: int) -> list[tuple[int, int]]:
        """The first and last transaction of each segment that holds any."""
        with as_storage_error("read the log"):
            starts = [start for start in list_segments(self._files, self._path) if start <= last_tx]
            ends = [read_header(self._files, self._path, start).previous_tx for start in starts[1:]]
        return [(start, end) for start, end in zip(starts, [*ends, last_tx], strict=False) if start <= end]

    def frames(self, start: int, end: int) -> tuple[Segment, list[Frame]]:
        """The frames with records of the segment that begins at `start`, as far as the transaction `end`."""
        with as_storage_error("read the log"):
            segment = Segment(self._files, self._path, start)
        frames, offset = [], segment.start
        for frame in segment.frames():
            frames += [frame] if frame.count else []
            if frame.last_tx >= end:
                return segment, frames
            offset = frame.end
        raise DamagedData(segment.path, offset, "a frame is damaged")

    def records(self, first_tx: int, last_tx: int) -> Iterator[Commit | Rebase]:
        for start, end in self.spans(last_tx):
            if end >= first_tx:
                segment, frames = self.frames(start, end)
                for frame in (frame for frame in frames if frame.last_tx >= first_tx):
                    yield from (r for r in self._codec.decode(segment.payload(frame)) if first_tx <= r.tx <= last_tx)

    def latest(self, count: int, last_tx: int) -> list[Commit | Rebase]:
        first_tx, wanted = last_tx, count
        for start, end in reversed(self.spans(last_tx)):
            first_tx = max(start, end - wanted + 1)
            if not (wanted := wanted - (end - first_tx + 1)):
                break
        return list(self.records(first_tx, last_tx))

    def last_tx_by(self, time: int, last_tx: int) -> int | None:
        """The last transaction at or before `time`. Commit times never decrease, so this bisects."""
        spans = self.spans(last_tx)
        after = bisect_right(spans, time, key=lambda span: self.first_time(span[0]))
        if not after:
            return None
        segment, frames = self.frames(*spans[after - 1])
        frame = frames[bisect_right(frames, time, key=partial(_first_time, segment)) - 1]
        return max(
            head.tx for head in _decode_heads(segment.payload(frame)) if head.time <= time and head.tx <= last_tx
        )

    def first_time(self, start: int) -> int:
        segment, frames = self.frames(start, start)
        return _first_time(segment, frames[0])


def _first_time(segment: Segment, frame: Frame) -> int:
    return int(_decode_heads(segment.payload(frame))[0].time)
