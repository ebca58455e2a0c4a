"""Rebuilds the state from the newest sound checkpoint and the log after it. It only reads.

| What is found | What happens |
| --- | --- |
| A checkpoint whose hash does not match, or on a bad sector | It is reported, and the one before it is tried |
| A bad segment header, a missing segment, a file of another world | Refused |
| A bad frame in any segment but the newest | Refused |
| A sound frame that does not fit the state before it | Refused |
| A bad frame or an early end, where a later frame, a checkpoint or the manifest says more was durable | Refused |
| A bad frame after all that was known to be durable | A torn tail: reported, for the caller to cut |
| A restore whose checkpoint is not sound, with no sound one after it | Refused |
| A stored schema that is not the declared one | Refused |
"""

import errno
from bisect import bisect_right
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from worldstore.changes.codec import CommitCodec
from worldstore.changes.commit import Rebase
from worldstore.declare.stored import StoredSchema, differences
from worldstore.errors import DamagedData, SchemaChanged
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
from worldstore.storage.state import State


@dataclass(frozen=True)
class Tail:
    """The newest segment: where its sound frames end, and what follows them."""

    path: Path
    first_tx: int
    end: int
    torn: bytes


class Recovery:
    def __init__(self, files: Files, folder: Path, schema: StoredSchema, state: State) -> None:
        self._files = files
        self._folder = folder
        self._schema = schema
        self._state = state
        self._codec = CommitCodec({id: table.schema for id, table in state.stored.items()})
        self.world_id: str | None = None
        self.epoch = 0
        self.manifest: manifest.Manifest | None = None
        self.checkpoint: Checkpoint | None = None
        self.unsound: list[Checkpoint] = []
        self.unnamed_bases: list[Checkpoint] = []
        self.replayed_bytes = 0
        self.tail: Tail | None = None
        self.warnings: list[str] = []

    def run(self) -> None:
        """Fill the state, or raise."""
        segments = list_segments(self._files, self._folder)
        checkpoints = self._starting_points(segments)
        durable_tx = max(self._read_manifest(segments), checkpoints[0].tx if checkpoints else 0)
        if not segments:
            if durable_tx:
                raise DamagedData(segment_path(self._folder, 1), 0, "the segment is missing", RESTORE_HINT)
            return
        newest = Segment(self._files, self._folder, segments[-1])
        self._check_world(newest.header.world_id, newest.path)
        self._check_schema(newest.header.schema)
        self.epoch = max(self.epoch, newest.header.epoch)
        self._load_checkpoint(checkpoints)
        next_tx = 1
        for first_tx in segments:
            segment = newest if first_tx == segments[-1] else Segment(self._files, self._folder, first_tx)
            next_tx, end = self._replay(segment, next_tx, None)
            if segment is not newest and end < len(segment.data):
                raise DamagedData(segment.path, end, f"the frame of transaction {next_tx} is damaged", RESTORE_HINT)
        durable_tx = max(durable_tx, newest.durable_tx_after(end), newest.header.first_tx if newest.header.base else 0)
        if next_tx <= durable_tx:
            cause = "a frame is damaged" if end < len(newest.data) else "the log ends early"
            problem = f"{cause}, and transactions {next_tx} to {durable_tx} were durable"
            raise DamagedData(newest.path, end, problem, RESTORE_HINT)
        self.tail = Tail(newest.path, newest.header.first_tx, end, newest.data[end:])
        if self.manifest is None and self._state.tx:
            self.warnings.append(f"{self._folder / manifest.NAME} is missing, so the log's end is not checked.")

    def run_to(self, tx: int) -> None:
        """Fill the state as it was after `tx`, which is durable. This reads no more than it needs, beside a writer."""
        segments = [first_tx for first_tx in list_segments(self._files, self._folder) if first_tx <= tx]
        self._load_checkpoint([checkpoint for checkpoint in self._starting_points(segments) if checkpoint.tx <= tx])
        needed = segments[max(0, bisect_right(segments, self._state.tx + 1) - 1) :]
        path, end, next_tx = segment_path(self._folder, 1), 0, None
        for first_tx in needed if self._state.tx < tx else ():
            segment = Segment(self._files, self._folder, first_tx)
            if next_tx is None:
                next_tx = min(segment.header.previous_tx, self._state.tx) + 1
            path, (next_tx, end) = segment.path, self._replay(segment, next_tx, tx)
        if self._state.tx != tx:
            raise DamagedData(path, end, f"the log does not reach transaction {tx}", RESTORE_HINT)

    def _starting_points(self, segments: list[int]) -> list[Checkpoint]:
        """Newest first. A base that no segment names is left from a restore that did not happen."""
        found = list_checkpoints(self._files, self._folder / FOLDER)
        for base in list_checkpoints(self._files, self._folder / BASES_FOLDER):
            named = base.tx in segments and read_header(self._files, self._folder, base.tx).base == base.sha256
            (found if named else self.unnamed_bases).append(base)
        return sorted(found, key=lambda checkpoint: -checkpoint.tx)

    def _read_manifest(self, segments: list[int]) -> int:
        found = self.manifest = manifest.read_manifest(self._files, self._folder)
        if found is None:
            return 0
        if found.newest_segment not in segments:
            path = segment_path(self._folder, found.newest_segment)
            raise DamagedData(path, 0, "the segment is missing", RESTORE_HINT)
        self.world_id, self.epoch = found.world_id, found.epoch
        return found.durable_tx

    def _check_world(self, world_id: str, path: Path) -> None:
        self.world_id = self.world_id or world_id
        if world_id != self.world_id:
            raise DamagedData(path, 0, f"the file belongs to another world, {world_id}", RESTORE_HINT)

    def _check_schema(self, stored: StoredSchema) -> None:
        if found := differences(stored, self._schema):
            message = f"The schema is not the one that {self._folder} was written with: {'; '.join(found)}."
            raise SchemaChanged("schema_changed", message, "Undo the change, or use a new data folder.")

    def _load_checkpoint(self, checkpoints: list[Checkpoint]) -> None:
        for checkpoint in checkpoints:
            if self._is_sound(checkpoint):
                load_checkpoint(checkpoint.path, self._state, partial(self._check_checkpoint, checkpoint))
                self.checkpoint = checkpoint
                return
            self.unsound.append(checkpoint)
            unlogged = [table.name for table in self._schema.tables if table.durability == "checkpoint"]
            loss = f" Updates to {', '.join(unlogged)} go back to the checkpoint before it." if unlogged else ""
            self.warnings.append(f"{checkpoint.path} does not match its hash, so the log was replayed past it.{loss}")

    def _is_sound(self, checkpoint: Checkpoint) -> bool:
        try:
            return self._files.sha256(checkpoint.path) == checkpoint.sha256
        except OSError as error:
            if error.errno != errno.EIO:
                raise
            return False

    def _check_checkpoint(self, checkpoint: Checkpoint, info: CheckpointInfo) -> None:
        self._check_world(info.world_id, checkpoint.path)
        self._check_schema(info.schema)
        if info.tx != checkpoint.tx:
            problem = f"the checkpoint is of transaction {info.tx}, and its name says {checkpoint.tx}"
            raise DamagedData(checkpoint.path, 0, problem, "Move it aside.")

    def _replay(self, segment: Segment, next_tx: int, stop_at_tx: int | None) -> tuple[int, int]:
        """Check every frame and apply the new ones. Gives the next transaction, and where the sound frames end."""
        self._check_world(segment.header.world_id, segment.path)
        if segment.header.previous_tx != next_tx - 1:
            problem = f"the segment starts at transaction {segment.header.first_tx}, and {next_tx} was next"
            raise DamagedData(segment.path, 0, problem, f"A segment is missing or cut short. {RESTORE_HINT}")
        next_tx, end = segment.header.first_tx, segment.start
        for frame in segment.frames():
            if stop_at_tx is not None and frame.first_tx > stop_at_tx:
                break
            if frame.last_tx > self._state.tx and frame.count:
                self._apply(segment, frame, stop_at_tx)
            next_tx, end = frame.last_tx + 1, frame.end
        return next_tx, end

    def _apply(self, segment: Segment, frame: Frame, stop_at_tx: int | None) -> None:
        self.replayed_bytes += frame.end - frame.offset
        for record in self._codec.decode(segment.payload(frame)):
            if record.tx <= self._state.tx or (stop_at_tx is not None and record.tx > stop_at_tx):
                continue
            if isinstance(record, Rebase):
                problem = f"transaction {record.tx} needs the checkpoint {record.checkpoint_hash}, which is not sound"
                raise DamagedData(segment.path, frame.offset, problem, RESTORE_HINT)
            try:
                self._state.apply(record)
            except (LookupError, TypeError, ValueError) as error:
                problem = f"transaction {record.tx} does not fit the state before it ({error})"
                hint = f"Files of two copies of the world may have been mixed. {RESTORE_HINT}"
                raise DamagedData(segment.path, frame.offset, problem, hint) from error
