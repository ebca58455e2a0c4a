"""Transactions in JSON form, for people to read: from the log, and before that from the archive."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from worldstore.changes.commit import Commit, Rebase
from worldstore.declare import json_form
from worldstore.declare import types as t
from worldstore.declare.identity import ADMIN, token_name
from worldstore.declare.reflection import reflected_table
from worldstore.declare.schema import TableSchema
from worldstore.declare.stored import StoredSchema
from worldstore.engine.engine import Engine
from worldstore.errors import InvalidArguments, quote
from worldstore.history.archive.chapter import between, keyed_rows
from worldstore.history.archive.stored_archive import TRANSACTIONS, Part
from worldstore.history.archive.timeline import Timeline
from worldstore.history.change_views import Era, Today
from worldstore.history.moments import timeline_of
from worldstore.storage.log_reader import Span
from worldstore.world.reads import check_page_size, read_durably

MAX_LISTED_CHANGES = 100
"""Of one transaction. Its `changed` counts them all."""

Entry = dict[str, Any]


def read_log(engine: Engine, after: int | None, limit: int) -> dict[str, Any]:
    """Up to `limit` transactions after the number `after`, or the latest ones."""
    if after is not None and (type(after) is not int or after < 0):
        raise InvalidArguments("out_of_range", f"after must be a whole number from 0, not {quote(after)}.")
    count = read_durably(engine, lambda work: check_page_size(work, limit))
    entries: list[Entry] = []
    with timeline_of(engine, "read the log") as timeline:
        logged_after = timeline.log.previous_tx
        ranges = [(max(first, timeline.horizon.tx + 1), min(last, logged_after)) for first, last in timeline.ranges]
        ranges += [(span.first_tx, span.last_tx) for span in timeline.log.spans]
        page = _page(ranges, after, count)
        if page:
            timeline.check_whole(page[0][0] if after is None else max(after, timeline.horizon.tx))
        for first_tx, last_tx in page:
            for part in timeline.parts_after(first_tx - 1, last_tx) if last_tx <= logged_after else ():
                entries += _archived(engine, timeline, part, first_tx, last_tx)
            for span in timeline.log_after(first_tx - 1, last_tx) if last_tx > logged_after else ():
                entries += _logged(engine, timeline, span, first_tx, last_tx)
    return {"tx": timeline.last_tx, "transactions": entries}


def _page(ranges: list[tuple[int, int]], after: int | None, count: int) -> list[tuple[int, int]]:
    """As much of ascending ranges as a page takes."""
    page = []
    for first, last in reversed(ranges) if after is None else ranges:
        first = max(first, last - count + 1 if after is None else after + 1)
        last = min(last, first + count - 1)
        if first <= last:
            page.append((first, last))
            count -= last - first + 1
    return sorted(page)


def declared_tables(schema: StoredSchema) -> dict[int, TableSchema]:
    return {table.id: reflected_table(table) for table in schema.tables if not table.name.startswith("_")}


def heading_of(engine: Engine, record: Commit | Rebase) -> Entry:
    """When a transaction was, and who called what."""
    commit = _as_commit(record)
    caller = commit.caller.hex() if commit.caller else str(ADMIN)
    return _entry(engine, commit.tx, commit.time, caller, commit.reducer, commit.arguments)


def _as_commit(record: Commit | Rebase) -> Commit:
    if isinstance(record, Rebase):
        return Commit(record.tx, record.time, None, record.reducer, {"source": record.reason}, b"", [])
    return record


def _logged(engine: Engine, timeline: Timeline, span: Span, first_tx: int, last_tx: int) -> Iterator[Entry]:
    tables = declared_tables(span.header.schema)
    events_id = next(table.id for table in span.header.schema.tables if table.name == "_events")
    for commit in map(_as_commit, timeline.log.records(span, first_tx, last_tx)):
        changed: Counter[str] = Counter()
        for id, count in [*((row[0], 1) for row in commit.rows), *((c.table, len(c.entities)) for c in commit.columns)]:
            if id in tables:
                changed[tables[id].name] += count
        rows = (change_to_json(tables[id], key, cells) for id, key, cells in commit.rows if id in tables)
        events = (cells for id, _, cells in commit.rows if cells and id == events_id)
        yield heading_of(engine, commit) | {
            "code_hash": commit.code_hash.hex(),
            "seed": commit.seed and commit.seed.hex(),
            "changed": dict(changed),
            "changes": list(islice(rows, MAX_LISTED_CHANGES)),
            "events": events_to_json(events),
        }


def _archived(engine: Engine, timeline: Timeline, part: Part, first_tx: int, last_tx: int) -> Iterable[Entry]:
    """Their events are in the feed, and not here."""
    rows = between(timeline.archive.read(part, TRANSACTIONS), first_tx - 1, last_tx)
    entries = {}
    for row in rows.set_column(1, "time", rows["time"].cast(pa.int64())).to_pylist():
        arguments = row["arguments"] and msgspec.json.decode(row["arguments"])
        entry = _entry(engine, row["tx"], row["time"], row["caller"], row["reducer"], arguments)
        rest = {"code_hash": row["code_hash"], "seed": row["seed"], "changed": {}, "changes": [], "events": []}
        entries[row["tx"]] = entry | rest
    with engine.reading() as state:
        today = Today.of(state)
    shown = {table.name for table in part.heading.schema.tables if today.shows(Era(table, part.heading.migrated_tx))}
    for table in (
        table for table in declared_tables(part.heading.schema).values() if table.name in shown & part.files.keys()
    ):
        changes = between(timeline.archive.read(part, table.name), first_tx - 1, last_tx)
        found = np.unique(changes["tx"].to_numpy(), return_index=True, return_counts=True)
        for tx, start, count in zip(*(each.tolist() for each in found), strict=True):
            listed = changes.slice(start, min(count, MAX_LISTED_CHANGES - len(entries[tx]["changes"])))
            entries[tx]["changed"][table.name] = count
            entries[tx]["changes"] += [change_to_json(table, *row) for row in keyed_rows(table, listed)]
    return entries.values()


def _entry(engine: Engine, tx: int, time: int, caller: str, reducer: str, arguments: dict[str, Any] | None) -> Entry:
    parameters = engine.reducers[reducer].schema.parameters if reducer in engine.reducers else ()
    wide = {field.name for field in parameters if t.required(field.type) in (t.ENTITY, t.U64)}
    # A batch nests its calls' arguments three levels down, and an argument may be as deep as any value.
    shown = arguments and {
        name: str(value) if name in wide and type(value) is int else json_form.any_to_json(value, -t.MAX_TYPE_DEPTH * 3)
        for name, value in arguments.items()
    }
    who = {"caller": caller} if (token := token_name(caller)) is None else {"caller": caller, "token": token}
    return {"tx": tx, "time": json_form.time_to_json(time), **who, "reducer": reducer, "arguments": shown}


def events_to_json(rows: Iterable[t.Cells]) -> list[dict[str, Any]]:
    return [
        {"kind": kind, "tags": list(tags), "payload": msgspec.json.decode(payload)}
        for _, _, kind, tags, payload, *_ in islice(rows, MAX_LISTED_CHANGES)
    ]


def change_to_json(table: TableSchema, key: t.Cell, cells: t.Cells | None) -> dict[str, Any]:
    parts = [table.fields[at].type for at in table.primary_key]
    kind = t.ENTITY if table.kind == "component" else parts[0] if len(parts) == 1 else t.TupleType(tuple(parts))
    row = None if cells is None else json_form.writer(table.record)(cells)
    return {"table": table.name, "key": json_form.writer(kind)(key), "row": row}
