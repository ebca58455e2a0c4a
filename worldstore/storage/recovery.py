"""Rebuilds the state from the newest sound checkpoint and the log after it. It only reads.

| What is found | What happens |
| --- | --- |
| A checkpoint whose hash does not match, or on a bad sector | It is reported, and the one before it is tried |
| A bad segment header, a missing segment, a file of another world | Refused |
| A bad frame in any segment but the newest | Refused |
| A sound frame that does not fit the state before it | Refused |
| A bad frame or an early end, where a later frame, a checkpoint or the manifest says more was durable | Refused |
| A bad frame after all that was known to be durable | A torn tail: reported, for the caller to cut |
| A restore or migration whose checkpoint is not sound, with no sound one after it | Refused |
"""

import errno
from bisect import bisect_right
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from worldstore.changes.commit import Rebase
from worldstore.errors import DamagedData
from worldstore.storage import manifest
from worldstore.storage.checkpoint import (
    BASES_FOLDER,
    FOLDER,
    Checkpoint,
    CheckpointInfo,
    list_checkpoints,
    load_checkpoint,
)
from worldstore.storage.envelope import RESTORE_HINT
from worldstore.storage.files import Files
from worldstore.storage.segment import Frame, Segment, list_segments, read_header, segment_path
from worldstore.storage.state import State, StateMaker


@dataclass(frozen=True)
class Tail:
    """The newest segment: where its sound frames end, and what follows them."""

    path: Path
    first_tx: int
    end: int
    torn: bytes
    unvouched: bytes
    """The last of the sound frames, which nothing shows to have reached the disk."""


class Recovery:
    """The state is in the schema that it was stored with. Segments that its checkpoint covers are not read."""

    def __init__(self, files: Files, folder: Path, empty_state: StateMaker) -> None:
        self._files = files
        self._folder = folder
        self._empty_state = empty_state
        self.world_id: str | None = None
        self.epoch = 0
        self.manifest: manifest.Manifest | None = None
        self.checkpoint: Checkpoint | None = None
        self.unsound: list[Checkpoint] = []
        self.unnamed_bases: list[Checkpoint] = []
        self.replayed_bytes = 0
        self.tail: Tail | None = None
        self.warnings: list[str] = []

    def run(self) -> State | None:
        """The latest state, or `None` if the folder holds no world."""
        segments = list_segments(self._files, self._folder)
        checkpoints = self.starting_points(segments)
        durable_tx = max(self._read_manifest(segments), checkpoints[0].tx if checkpoints else 0)
        if not segments:
            if durable_tx:
                raise DamagedData(segment_path(self._folder, 1), 0, "the segment is missing", RESTORE_HINT)
            return None
        newest = Segment(self._files, self._folder, segments[-1])
        self._check_world(newest.header.world_id, newest.path)
        self.epoch = max(self.epoch, newest.header.epoch)
        state = self._start(checkpoints, segments[0])
        next_tx = None
        for first_tx in _from(segments, state.tx + 1):
            segment = newest if first_tx == segments[-1] else Segment(self._files, self._folder, first_tx)
            next_tx, end = self._replay(state, segment, next_tx, None)
            if segment is not newest and end < len(segment.data):
                raise DamagedData(segment.path, end, f"the frame of transaction {next_tx} is damaged", RESTORE_HINT)
        durable_tx = max(durable_tx, newest.durable_tx_after(end), newest.header.first_tx if newest.header.base else 0)
        if next_tx is not None and next_tx <= durable_tx:
            cause = "a frame is damaged" if end < len(newest.data) else "the log ends early"
            problem = f"{cause}, and transactions {next_tx} to {durable_tx} were durable"
            raise DamagedData(newest.path, end, problem, RESTORE_HINT)
        sealed = self.manifest is not None and self.manifest.durable_tx == state.tx
        unvouched = b"" if sealed else newest.data[newest.vouched_end() : end]
        self.tail = Tail(newest.path, newest.header.first_tx, end, newest.data[end:], unvouched)
        if self.manifest is None and state.tx:
            self.warnings.append(f"{self._folder / manifest.NAME} is missing, so the log's end is not checked.")
        return state

    def run_to(self, tx: int) -> State:
        """The state after `tx`, which is durable. This reads no more than it needs, beside a writer."""
        present = list_segments(self._files, self._folder)
        segments = [first_tx for first_tx in present if first_tx <= tx]
        state = self._start([each for each in self.starting_points(segments) if each.tx <= tx], min(present, default=1))
        path, end, size, next_tx = segment_path(self._folder, state.tx + 1), 0, 0, None
        for first_tx in _from(segments, state.tx + 1) if state.tx < tx else ():
            segment = Segment(self._files, self._folder, first_tx)
            if next_tx is not None and end < size and next_tx <= segment.header.previous_tx:
                raise DamagedData(path, end, f"the frame of transaction {next_tx} is damaged", RESTORE_HINT)
            path, size = segment.path, len(segment.data)
            next_tx, end = self._replay(state, segment, next_tx, tx)
        if state.tx != tx:
            raise DamagedData(path, end, f"the log does not reach transaction {tx}", RESTORE_HINT)
        return state

    def starting_points(self, segments: list[int]) -> list[Checkpoint]:
        """Newest first. A base that no segment names is of a restore that did not happen, or that was archived."""
        found = list_checkpoints(self._files, self._folder / FOLDER)
        for base in list_checkpoints(self._files, self._folder / BASES_FOLDER):
            named = base.tx in segments and read_header(self._files, self._folder, base.tx).base == base.sha256
            (found if named else self.unnamed_bases).append(base)
        return sorted(found, key=lambda checkpoint: -checkpoint.tx)

    def _read_manifest(self, segments: list[int]) -> int:
        found = self.manifest = manifest.read_manifest(self._files, self._folder)
        if found is None:
            return 0
        if found.newest_segment > max(segments, default=0):
            path = segment_path(self._folder, found.newest_segment)
            raise DamagedData(path, 0, "the segment is missing", RESTORE_HINT)
        self.world_id, self.epoch = found.world_id, found.epoch
        return found.durable_tx

    def _check_world(self, world_id: str, path: Path) -> None:
        self.world_id = self.world_id or world_id
        if world_id != self.world_id:
            raise DamagedData(path, 0, f"the file belongs to another world, {world_id}", RESTORE_HINT)

    def _start(self, checkpoints: list[Checkpoint], first_segment: int) -> State:
        """The state of the newest sound checkpoint, or else the empty one that the log began with."""
        state = None
        for checkpoint in checkpoints:
            if self.unsound and checkpoint.tx < read_header(self._files, self._folder, first_segment).previous_tx:
                break  # A power cut brought it back, and the log after it is gone.
            if self._is_sound(checkpoint):
                state = load_checkpoint(checkpoint.path, partial(self._state_for, checkpoint))
                self.checkpoint = checkpoint
                break
            self.unsound.append(checkpoint)
        if state is None:
            header = read_header(self._files, self._folder, first_segment)
            if header.previous_tx and self.unsound:
                problem = "the checkpoint does not match its hash, and there is no sound one before it"
                raise DamagedData(self.unsound[0].path, 0, problem, RESTORE_HINT)
            state = self._empty_state(header.schema)
        unlogged = [table.name for table in state.schema.tables if table.durability == "checkpoint"]
        loss = f" Updates to {', '.join(unlogged)} go back to the checkpoint before it." if unlogged else ""
        for unsound in self.unsound:
            self.warnings.append(f"{unsound.path} does not match its hash, so the log was replayed past it.{loss}")
        return state

    def _is_sound(self, checkpoint: Checkpoint) -> bool:
        try:
            return self._files.sha256(checkpoint.path) == checkpoint.sha256
        except OSError as error:
            if error.errno != errno.EIO:
                raise
            return False

    def _state_for(self, checkpoint: Checkpoint, info: CheckpointInfo) -> State:
        self._check_world(info.world_id, checkpoint.path)
        if info.tx != checkpoint.tx:
            problem = f"the checkpoint is of transaction {info.tx}, and its name says {checkpoint.tx}"
            raise DamagedData(checkpoint.path, 0, problem, "Move it aside.")
        return self._empty_state(info.schema)

    def _replay(self, state: State, segment: Segment, next_tx: int | None, stop_at_tx: int | None) -> tuple[int, int]:
        """Check every frame and apply the new ones. Gives the next transaction, and where the sound frames end."""
        self._check_world(segment.header.world_id, segment.path)
        if next_tx is None:
            next_tx = min(segment.header.previous_tx, state.tx) + 1
        if segment.header.previous_tx != next_tx - 1:
            problem = f"the segment starts at transaction {segment.header.first_tx}, and {next_tx} was next"
            raise DamagedData(segment.path, 0, problem, f"A segment is missing or cut short. {RESTORE_HINT}")
        next_tx, end = segment.header.first_tx, segment.start
        for frame in segment.frames():
            if stop_at_tx is not None and frame.first_tx > stop_at_tx:
                break
            if frame.last_tx > state.tx and frame.count:
                self._apply(state, segment, frame, stop_at_tx)
            next_tx, end = frame.last_tx + 1, frame.end
        return next_tx, end

    def _apply(self, state: State, segment: Segment, frame: Frame, stop_at_tx: int | None) -> None:
        self.replayed_bytes += frame.end - frame.offset
        for record in state.codec.decode(segment.payload(frame)):
            if record.tx <= state.tx or (stop_at_tx is not None and record.tx > stop_at_tx):
                continue
            if isinstance(record, Rebase):
                base = self._folder / BASES_FOLDER / f"{record.tx:020}-{record.checkpoint_hash}.duckdb"
                problem = f"transaction {record.tx} needs the checkpoint {base}, which is not sound"
                raise DamagedData(segment.path, frame.offset, problem, RESTORE_HINT)
            try:
                state.apply(record)
            except (LookupError, TypeError, ValueError) as error:
                problem = f"transaction {record.tx} does not fit the state before it ({error})"
                hint = f"Files of two copies of the world may have been mixed. {RESTORE_HINT}"
                raise DamagedData(segment.path, frame.offset, problem, hint) from error


def _from(segments: list[int], tx: int) -> list[int]:
    """The one that would hold `tx`, and those after it."""
    return segments[max(0, bisect_right(segments, tx) - 1) :]
