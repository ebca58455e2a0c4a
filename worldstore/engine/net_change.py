"""From a write set to the changes that a commit holds."""

import msgspec
import numpy as np

from worldstore.changes.commit import ColumnChange, Commit, RowChange
from worldstore.engine.overlay import Overlay
from worldstore.engine.write_set import WriteSet
from worldstore.storage.state import State
from worldstore.tables.row_map import ABSENT

MIN_COLUMN_ROWS = 128
"""Fewer rows than this are quicker one by one than as columns."""


def net_change(work: WriteSet) -> tuple[list[RowChange], tuple[ColumnChange, ...]]:
    rows: list[RowChange] = []
    columns: list[ColumnChange] = []
    for table, pending in work.writes.items():
        if isinstance(pending, Overlay):
            columns += [change for block in pending.blocks for change in block.changes()]
            pending = pending.rows
        if table.first_field and len(pending) >= MIN_COLUMN_ROWS:
            deleted = np.array(sorted(key for key, cells in pending.items() if cells is None), np.uint64)
            deleted = deleted[table.row_map.get_many(deleted) != ABSENT]
            if len(deleted) >= MIN_COLUMN_ROWS:
                columns.append(ColumnChange(table.id, "delete", deleted, {}))
                pending = {key: cells for key, cells in pending.items() if cells is not None}
        table.differences(pending, rows)
    return rows, tuple(columns)


def logged_part(commit: Commit, state: State) -> Commit:
    """The commit without its updates to components that have `durability="checkpoint"`."""
    stored = state.stored
    rows = [
        (table, key, cells)
        for table, key, cells in commit.rows
        if stored[table].schema.logs_updates or cells is None or stored[table].row_of(key) == ABSENT
    ]
    columns = [c for c in commit.columns if stored[c.table].schema.logs_updates or c.operation != "update"]
    return msgspec.structs.replace(commit, rows=rows, columns=tuple(columns))
