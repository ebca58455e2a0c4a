"""Turns the log into chapters. The log holds only new values, so the old ones come from a replica of the world."""

import math
from collections.abc import Iterator
from typing import Any

import msgspec
import pyarrow as pa

from worldstore.changes.commit import Commit, Rebase
from worldstore.declare import json_form
from worldstore.declare import types as t
from worldstore.declare.identity import ADMIN
from worldstore.history.archive.chapter import TRANSACTIONS, Chapter, Heading
from worldstore.history.archive.recorder import Recorder
from worldstore.history.archive.timeline import Timeline
from worldstore.storage.state import State

MAX_CHAPTER_BYTES = 64 << 20
"""In Arrow. A chapter ends with the transaction that passes this."""
ROWS_PER_FLUSH = 4096
"""Few, since Arrow's conversion holds the GIL."""

_encode = msgspec.json.Encoder().encode


class Transcriber:
    """It goes on from `tx`. If `chapters` raises, or is not read to its end, the transcriber is of no further use."""

    def __init__(self, timeline: Timeline, tx: int) -> None:
        self.tx = tx
        self._load(timeline, tx)

    def _load(self, timeline: Timeline, tx: int) -> None:
        self.replica, omitted = timeline.replica_at(tx)
        """The world after `tx`, less what has `history=False`. Its events are all there."""
        self.omitted = sorted(omitted)
        tables = self.replica.stored
        self._recorders = {
            id: Recorder(self.replica, table, omitted)
            for id, table in tables.items()
            if table.schema.name not in (*omitted, "_events")
        }
        self._events_id = self.replica.by_name["_events"].id
        self._transactions: list[tuple[Any, ...]] = []
        self._batches: list[pa.RecordBatch] = []
        self._rebased = False

    def chapters(self, timeline: Timeline, last_tx: int) -> Iterator[Chapter]:
        """A restore or a migration is a chapter by itself. At each chapter, `replica` is the state at its end."""
        pending_rows = 0
        for span in timeline.log_after(self.tx, last_tx):
            for record in timeline.log.records(span, self.tx + 1, last_tx):
                if isinstance(record, Rebase):
                    yield from self._finish()
                    self._rebase(timeline, record)
                    yield from self._finish()
                    continue
                pending_rows += self._note(record)
                if pending_rows >= ROWS_PER_FLUSH or record.columns:
                    pending_rows = 0
                    if self._flush() >= MAX_CHAPTER_BYTES:
                        yield from self._finish()
        yield from self._finish()

    def _rebase(self, timeline: Timeline, record: Rebase) -> None:
        self._load(timeline, record.tx)
        arguments = _encode({"source": record.reason})
        self._transactions.append((record.tx, record.time, ADMIN, record.reducer, arguments, "", None))
        self._rebased = True

    def _note(self, commit: Commit) -> int:
        tx, time, recorders = commit.tx, commit.time, self._recorders
        caller = commit.caller.hex() if commit.caller else ADMIN
        seed = commit.seed and commit.seed.hex()
        self._transactions.append(
            (tx, time, caller, commit.reducer, _as_json(commit.arguments), commit.code_hash.hex(), seed)
        )
        for table, key, cells in commit.rows:
            if table in recorders:
                recorders[table].row(tx, time, key, cells)
            elif table == self._events_id and (cells or self.replica.stored[table].has(key)):
                self.replica.stored[table].put(key, cells)
        for change in commit.columns:
            if change.table in recorders:
                recorders[change.table].columns(tx, time, change)
            elif change.table == self._events_id:
                events = self.replica.stored[change.table]
                for sequence in filter(events.has, change.entities.tolist()):
                    events.put(sequence, None)
        self.replica.tx, self.replica.time = tx, time
        return 1 + len(commit.rows)

    def _flush(self) -> int:
        """Gives the size of the chapter so far."""
        if self._transactions:
            columns = zip(zip(*self._transactions, strict=True), TRANSACTIONS.types, strict=True)
            self._batches.append(pa.record_batch([pa.array(*each) for each in columns], schema=TRANSACTIONS))
            self._transactions = []
        for recorder in self._recorders.values():
            recorder.flush()
        return sum(each.nbytes for each in (*self._batches, *self._recorders.values()))

    def _finish(self) -> Iterator[Chapter]:
        self._flush()
        if not self._batches:
            return
        transactions, self._batches = pa.Table.from_batches(self._batches).combine_chunks(), []
        taken = ((self.replica.stored[id].schema.name, each.take()) for id, each in self._recorders.items())
        txs, times = transactions["tx"], transactions["time"]
        heading = Heading(
            previous_tx=self.tx,
            first_tx=txs[0].as_py(),
            last_tx=txs[-1].as_py(),
            first_time=times[0].value,
            last_time=times[-1].value,
            rebased=self._rebased,
            schema=self.replica.schema,
            migrated_tx=max((tx for tx, _ in migrations_of(self.replica)), default=0),
            omitted=self.omitted,
        )
        self.tx, self._rebased = heading.last_tx, False
        yield Chapter(heading, transactions, {name: rows for name, rows in taken if rows is not None})


def migrations_of(state: State) -> list[tuple[int, dict[str, str]]]:
    """The transaction of each, ascending, and the old names by the new."""
    table = state.by_name.get("_migrations")
    if table is None:
        return []
    txs, renames = table.gather(range(len(table)), [table.schema.positions[name] for name in ("tx", "renames")])
    return sorted(zip(txs.tolist(), map(dict, renames.tolist()), strict=True), key=lambda each: each[0])


def _as_json(arguments: dict[str, Any] | None) -> bytes | None:
    if arguments is None:
        return None
    text = _encode(arguments)
    # A non-finite float would be written as null.
    return _encode(_finite(arguments)) if b"null" in text else text


def _finite(value: t.Cell) -> t.Cell:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_finite, value))
    return json_form.float_to_json(value) if isinstance(value, float) and not math.isfinite(value) else value
