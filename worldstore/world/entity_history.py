"""What the latest transactions did to one entity. It reads the end of the log, so its cost has a bound."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from worldstore.changes.commit import Commit, Rebase
from worldstore.declare import json_form
from worldstore.declare.schema import TableSchema
from worldstore.engine.engine import Engine
from worldstore.history.moments import timeline_of
from worldstore.storage.log_reader import LogReader
from worldstore.world.log_entries import declared_tables, heading_of
from worldstore.world.reads import check_page_size, read_durably

SEARCHED_TRANSACTIONS = 10_000
SEARCHED_BYTES = 16 << 20


def read_entity_history(engine: Engine, entity: int, after: int, limit: int) -> dict[str, Any]:
    """Newest first. The reply's `after` is how far back the search went: it covers every later transaction."""
    count = read_durably(engine, lambda work: check_page_size(work, limit))
    entries: list[dict[str, Any]] = []
    with timeline_of(engine, "read the log") as timeline:
        reached = timeline.last_tx
        for record, tables in _latest(timeline.log, max(after, reached - SEARCHED_TRANSACTIONS)):
            reached = record.tx - 1
            # A restore or a migration lists no rows, and may have changed any.
            changes = {} if isinstance(record, Rebase) else _changes(record, tables, entity)
            if changes or isinstance(record, Rebase):
                entries.append(heading_of(engine, record) | {"changes": changes})
                if len(entries) == count:
                    break
    return {"tx": timeline.last_tx, "after": reached, "transactions": entries}


def _latest(log: LogReader, after: int) -> Iterator[tuple[Commit | Rebase, Mapping[int, TableSchema]]]:
    """Each record, newest first, with the components of its time."""
    bytes_left = SEARCHED_BYTES
    for span in reversed(log.spans):
        if span.last_tx <= after:
            return
        tables = {id: table for id, table in declared_tables(span.header.schema).items() if table.kind == "component"}
        for size, records in log.frames_backwards(span, after + 1):
            yield from ((record, tables) for record in reversed(records))
            bytes_left -= size
            if bytes_left <= 0:
                return


def _changes(commit: Commit, tables: Mapping[int, TableSchema], entity: int) -> dict[str, Any]:
    """The fields that were written, by component, and `None` for one that was removed."""
    changes = {
        tables[id].name: None if cells is None else json_form.writer(tables[id].record)(cells)
        for id, key, cells in commit.rows
        if key == entity and id in tables
    }
    for change in commit.columns:
        at = int(np.searchsorted(change.entities, np.uint64(entity)))
        if change.table in tables and at < len(change.entities) and change.entities.item(at) == entity:
            table = tables[change.table]
            cells = ((table.fields[position], column.item(at)) for position, column in change.columns.items())
            written = {field.name: json_form.writer(field.type)(cell) for field, cell in cells}
            changes[table.name] = None if change.operation == "delete" else written
    return changes
