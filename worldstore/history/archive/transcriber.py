"""Turns the log into chapters. The log holds only new values, so the old ones come from a replica of the world."""

import math
import operator
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, compress, count, repeat
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
from msgspec.structs import astuple

from worldstore.changes.commit import Commit, Rebase
from worldstore.declare import json_form
from worldstore.declare import types as t
from worldstore.declare.identity import ADMIN
from worldstore.history.archive.chapter import TEXT, TIME, TRANSACTIONS, Chapter, Heading
from worldstore.history.archive.recorder import Recorder
from worldstore.history.archive.timeline import Timeline
from worldstore.storage.state import State

MAX_CHAPTER_BYTES = 64 << 20
"""In Arrow. A chapter ends with the group of transactions that passes this."""
GROUP_BYTES = 128 << 10
"""Of the log, taken at a time. Few, since each step over them holds the GIL."""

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
        self._events = self.replica.by_name["_events"]
        self._batches: list[pa.RecordBatch] = []
        self._rebased = False

    def chapters(self, timeline: Timeline, last_tx: int, most_bytes: int | None = None) -> Iterator[Chapter]:
        """A restore or a migration is a chapter by itself. At each chapter, `replica` is the state at its end."""
        most_bytes = min(MAX_CHAPTER_BYTES, most_bytes or MAX_CHAPTER_BYTES)
        for span in timeline.log_after(self.tx, last_tx):
            for records in timeline.log.groups(span, self.tx + 1, last_tx, min(GROUP_BYTES, most_bytes // 4)):
                if isinstance(records[0], Rebase):  # One only ever starts a segment.
                    yield from self._finish()
                    self._rebase(timeline, records.pop(0))
                    yield from self._finish()
                self._note(records)
                if self._flush() >= most_bytes:
                    yield from self._finish()
        yield from self._finish()

    def _rebase(self, timeline: Timeline, record: Rebase) -> None:
        self._load(timeline, record.tx)
        self._note([Commit(record.tx, record.time, None, record.reducer, {"source": record.reason}, b"", [])])
        self._rebased = True

    def _note(self, commits: list[Commit]) -> None:
        """Whole lists at a time, as the work for each transaction would otherwise cost more than its call did."""
        if not commits:
            return
        txs, times, callers, reducers, arguments, hashes, rows, seeds, columns = zip(
            *map(astuple, commits), strict=True
        )
        head = np.array(txs, np.uint64), np.array(times, np.int64)
        texts = [_hex(callers, ADMIN), pa.array(reducers, TEXT), _as_json(arguments), _hex(hashes), _hex(seeds)]
        self._batches.append(pa.record_batch([pa.array(head[0]), pa.array(head[1], TIME), *texts], schema=TRANSACTIONS))
        start = 0
        for at in compress(count(), columns):
            self._note_rows(*(each[start : at + 1] for each in (*head, rows)))
            self._note_columns(commits[at])
            start = at + 1
        self._note_rows(*(each[start:] for each in (*head, rows)))
        self.replica.tx, self.replica.time = txs[-1], times[-1]

    def _note_rows(self, txs: Any, times: Any, rows: Any) -> None:
        if not any(rows):
            return
        ids, *values = zip(*chain.from_iterable(rows), strict=True)
        tables, counts = np.array(ids), np.fromiter(map(len, rows), np.intp, len(rows))
        keys, cells = (np.fromiter(each, object, len(ids)) for each in values)
        txs, times = txs.repeat(counts), times.repeat(counts)
        for id in sorted(set(ids), reverse=True):  # Kinds come before the entities that have them.
            own = tables == id
            if id in self._recorders:
                self._recorders[id].rows(txs[own], times[own], keys[own], cells[own])
            elif id == self._events.id:
                self._put_events(keys[own].tolist(), cells[own].tolist())

    def _note_columns(self, commit: Commit) -> None:
        for change in commit.columns:
            if change.table in self._recorders:
                self._recorders[change.table].columns(commit.tx, commit.time, change)
            elif change.table == self._events.id:
                self._put_events(change.entities.tolist(), repeat(None))

    def _put_events(self, sequences: list[int], rows: Iterable[t.Cells | None]) -> None:
        """A replica from the archive lacks those that a rotation deletes."""
        for sequence, cells in zip(sequences, rows, strict=False):
            if cells or self._events.has(sequence):
                self._events.put(sequence, cells)

    def _flush(self) -> int:
        """Gives the size of the chapter so far."""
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


def _hex(values: Sequence[bytes | None], missing: str | None = None) -> pa.Array:
    texts = {value: missing if value is None else value.hex() for value in set(values)}
    return pa.array(list(map(texts.__getitem__, values)), TEXT)


def _as_json(arguments: Sequence[dict[str, Any] | None]) -> pa.Array:
    texts: list[bytes | None] = list(map(_encode, arguments))
    # A non-finite float is written as null too.
    for at in compress(count(), map(operator.contains, texts, repeat(b"null"))):  # type: ignore[arg-type]
        texts[at] = None if arguments[at] is None else _encode(_finite(arguments[at]))
    return pa.array(texts, TEXT)


def _finite(value: t.Cell) -> t.Cell:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_finite, value))
    return json_form.float_to_json(value) if isinstance(value, float) and not math.isfinite(value) else value
