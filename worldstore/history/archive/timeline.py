"""All the history that a data folder holds, archive and log together, as it was when this was made."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from worldstore.declare.stored import StoredSchema
from worldstore.errors import DamagedData
from worldstore.history.archive import forgetting
from worldstore.history.archive.chapter import apply_changes, between
from worldstore.history.archive.stored_archive import TRANSACTIONS, Archive, Part
from worldstore.storage.checkpoint import Checkpoint, load_checkpoint
from worldstore.storage.files import Files
from worldstore.storage.log_reader import LogReader, Span
from worldstore.storage.recovery import Recovery
from worldstore.storage.segment import list_segments, read_header, segment_path
from worldstore.storage.state import State, StateMaker

_HINT = "Put the missing files back from a backup."


class Timeline:
    """`last_tx` is durable. Failures of the disk are `OSError`s, as is a file that a compaction has deleted since."""

    def __init__(self, files: Files, folder: Path, world_id: str, last_tx: int) -> None:
        self.files, self.folder, self.last_tx = files, folder, last_tx
        # The log first: whatever leaves it after this is in the archive by then.
        self.log = LogReader(files, folder, last_tx)
        self.archive = Archive(files, folder, world_id)
        self.ranges = self.archive.ranges()
        self.horizon = self.archive.horizon()
        self.archived_tx = max([self.horizon.tx, *(last for _, last in self.ranges[-1:])])
        self._plain: StateMaker = partial(State.plain, scratch=folder)

    def moments(self) -> list[tuple[int, int]]:
        """Ascending ranges of the transactions whose state can be read."""
        floor, horizon = self.log_floor(), self.horizon.tx
        logged = [(max(span.first_tx, floor, self.archived_tx + 1), span.last_tx) for span in self.log.spans]
        archived = [(max(first, horizon + 1), min(last, self.last_tx)) for first, last in self.ranges]
        return [each for each in (*[(horizon, horizon)][: bool(horizon)], *archived, *logged) if each[0] <= each[1]]

    def log_floor(self) -> int:
        """The first transaction whose state a checkpoint and the log give."""
        if not self.log.previous_tx:
            return 0
        starts = Recovery(self.files, self.folder, self._plain).starting_points([s.first_tx for s in self.log.spans])
        return min((start.tx for start in starts if start.tx >= self.log.previous_tx), default=self.last_tx + 1)

    def time_of(self, tx: int) -> int:
        """Of one of `moments`, or of a transaction in the log."""
        if tx == self.horizon.tx:
            return self.horizon.time
        for part in self.parts_after(tx - 1, tx):
            return int(between(self.archive.read(part, TRANSACTIONS), tx - 1, tx)["time"][0].value)
        return self.log.time_of(next(span for span in self.log.spans if span.last_tx >= tx), tx)

    def last_tx_by(self, time: int) -> int | None:
        """The last transaction at or before `time`, of those that are known."""
        at = bisect_right(self.ranges, time, key=lambda each: self.archive.part(*each).heading.first_time)
        part = self.archive.part(*self.ranges[at - 1]) if at else None
        if part is not None and time < part.heading.last_time:
            transactions = self.archive.read(part, TRANSACTIONS)
            times = transactions["time"].cast(pa.int64()).to_numpy()
            return int(transactions["tx"][int(np.searchsorted(times, time, "right")) - 1].as_py())
        logged = self.log.last_tx_by(time) if at == len(self.ranges) else None
        horizon = self.horizon.tx if time >= self.horizon.time else 0
        return min(self.last_tx, max(logged or 0, horizon, part.heading.last_tx if part else 0)) or None

    def parts_after(self, tx: int, last_tx: int) -> Iterator[Part]:
        for first, last in self.ranges:
            if last > tx and first <= last_tx:
                yield self.archive.part(first, last)

    def check_whole(self, tx: int) -> None:
        """Raise if a transaction after `tx` is neither in the archive nor in the log."""
        for first, last in (each for each in self.ranges if each[1] > tx):
            if first > tx + 1 and (previous_tx := self.archive.part(first, last).heading.previous_tx) > tx:
                raise self.archive.missing(tx, previous_tx)
            tx = last
        if self.log.previous_tx > tx:
            raise self.archive.missing(tx, self.log.previous_tx)

    def log_after(self, tx: int, last_tx: int) -> list[Span]:
        if self.log.previous_tx > tx:
            raise self.archive.missing(tx, self.log.previous_tx)
        return [span for span in self.log.spans if span.last_tx > tx and span.first_tx <= last_tx]

    def state_at(self, tx: int, empty_state: StateMaker) -> tuple[State, set[str]]:
        """In the schema of its time, with the tables that it lacks. From the archive, it lacks `_events` too."""
        if tx >= self.log_floor():
            try:
                return Recovery(self.files, self.folder, empty_state).run_to(tx), set()
            except DamagedData:
                if tx > self.archived_tx:
                    raise
        state, lacking = self._from_archive(tx, empty_state)
        lacking |= self.without_history(state)
        forgetting.forget(state, lacking)
        return state, lacking | {"_events"}

    def replica_at(self, tx: int) -> tuple[State, set[str]]:
        """A plain state that holds nothing with `history=False`, and the tables that it therefore lacks."""
        state, lacking = self.state_at(tx, self._plain)
        omitted = (lacking - {"_events"}) | self.without_history(state)
        forgetting.forget(state, omitted)
        return state, omitted

    def without_history(self, state: State) -> set[str]:
        """Those that had `history=False` then, or have it now."""
        then, now = map(forgetting.without_history, (state.schema, self.newest_schema()))
        return (then | now) & state.by_name.keys()

    def newest_schema(self) -> StoredSchema:
        return read_header(self.files, self.folder, list_segments(self.files, self.folder)[-1]).schema

    def _from_archive(self, tx: int, empty_state: StateMaker) -> tuple[State, set[str]]:
        state, lacking, unsound = None, set(), None
        for base in self.archive.bases():
            if self.horizon.tx <= base.tx <= tx:
                if self.files.sha256(base.path) == base.sha256:
                    state = load_checkpoint(base.path, lambda info: empty_state(info.schema))
                    break
                unsound = unsound or base
        for part in self.parts_after(state.tx if state else 0, tx) if state is None or state.tx < tx else ():
            heading, state = part.heading, state or empty_state(part.heading.schema)
            if heading.rebased or heading.previous_tx > state.tx:
                raise self._no_way_from(state.tx, max(heading.previous_tx, heading.first_tx * heading.rebased), unsound)
            for name in part.files.keys() - {TRANSACTIONS}:
                apply_changes(state.by_name[name], between(self.archive.read(part, name), state.tx, tx))
            last = between(self.archive.read(part, TRANSACTIONS), state.tx, tx)[-1:]
            state.tx, state.time = last["tx"][0].as_py(), last["time"][0].value
            lacking.update(heading.omitted)
        if state is None or state.tx != tx:
            raise self._no_way_from(state.tx if state else 0, tx, unsound)
        return state, lacking

    def _no_way_from(self, tx: int, wanted_tx: int, unsound: Checkpoint | None) -> DamagedData:
        if unsound is not None:
            return DamagedData(unsound.path, 0, "the base does not match its hash", _HINT)
        problem = f"nothing leads from transaction {tx} to {wanted_tx}"
        return DamagedData(self.archive.path if self.ranges else segment_path(self.folder, tx + 1), 0, problem, _HINT)
