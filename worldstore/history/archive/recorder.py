"""Applies one table's changes to a copy of it, and notes each row as it was before and after."""

import operator
from collections.abc import Sequence, Set
from itertools import repeat

import numpy as np
import pyarrow as pa

from worldstore.changes.codec import freeze
from worldstore.changes.commit import ColumnChange
from worldstore.declare import arrow_form
from worldstore.declare import types as t
from worldstore.declare.arrow_form import Array
from worldstore.history.archive import forgetting
from worldstore.history.archive.chapter import TEXT, TIME, changes_schema, key_column
from worldstore.storage.state import State
from worldstore.tables.pages import run_starts
from worldstore.tables.row_map import ABSENT
from worldstore.tables.table import Table

MIN_ROWS_AS_COLUMNS = 64
"""Fewer are quicker one by one."""

_WITH_BEFORE = ("_entities", "_owners", "_parents")
"""Of the built-in tables. The others are only kept to be replayed, and some have large rows."""
_OPERATIONS = (None, "insert", "delete", "update")
"""By whether there is a row after, plus twice whether there was one before.

Not an Arrow array: making the first imports pandas, where that is installed.
"""


class Recorder:
    def __init__(self, state: State, table: Table, omitted: Set[str]) -> None:
        self._kinds, self._table = state.by_name["_kinds"], table
        name = table.schema.name
        self._fields = range(len(table.schema.fields))
        self._keeps_before = not name.startswith("_") or name in _WITH_BEFORE
        self._hidden = {each for each in omitted if each[0] != "_"} if name in forgetting.HOLDING_RECORDS else set()
        self._schema = changes_schema(table.schema)
        self._rows: list[tuple[int, int, str, t.Cell, t.Cells | None, t.Cells | None]] = []
        self._batches: list[pa.RecordBatch] = []
        self.nbytes = 0
        """Of what has been turned into Arrow."""

    def rows(self, txs: Array, times: Array, keys: Array, cells: Array) -> None:
        """In order of transaction. `keys` and `cells` hold objects, with `None` for the cells of a delete."""
        if len(keys) >= MIN_ROWS_AS_COLUMNS and self._table.first_field and self._keeps_before:
            self._as_columns(txs, times, keys.astype(np.uint64), cells.tolist())
        else:
            for row in zip(txs.tolist(), times.tolist(), map(freeze, keys.tolist()), cells.tolist(), strict=True):
                self._row(*row)

    def _row(self, tx: int, time: int, key: t.Cell, cells: t.Cells | None) -> None:
        if cells and self._hidden:
            cells = forgetting.without_components(cells, self._hidden)
        before = self._table.read(key)
        if before is None and cells is None:  # It was forgotten.
            return
        operation = "insert" if before is None else "delete" if cells is None else "update"
        self._rows.append((tx, time, operation, key, before if self._keeps_before else None, cells))
        self._table.put(key, cells)

    def _as_columns(self, txs: Array, times: Array, entities: Array, cells: list[t.Cells | None]) -> None:
        """What `_row` would do for each. Every version of a row gets a place in one pool, and -1 is for none."""
        self.flush()
        table, fields = self._table, self._table.schema.fields
        written = np.fromiter(map(operator.is_not, cells, repeat(None)), np.bool_, len(cells))
        new = list(zip(*filter(None, cells), strict=True)) or [()] * len(fields)
        after, count = np.where(written, np.cumsum(written) - 1, -1), int(written.sum())
        order = np.argsort(entities, kind="stable")
        starts = run_starts(entities[order])
        first, last = order[starts], order[np.append(starts[1:], len(order)) - 1]
        rows = table.row_map.get_many(entities[first])
        existed = rows != ABSENT
        before = np.empty_like(after)
        before[order[1:]] = after[order[:-1]]
        before[first] = np.where(existed, count + np.cumsum(existed) - 1, -1)
        old = table.gather(rows[existed], self._fields)
        pool = [np.concatenate((arrow_form.column_of(f.type, new[at]), old[at])) for at, f in enumerate(fields)]
        self._apply(entities[first], existed, after[last], pool)
        values = []
        if fields:
            versions = self._struct(pool, 0)
            values = [versions.take(pa.array(places, mask=places < 0)) for places in (before, after)]
        operations = pa.array(_OPERATIONS, TEXT).take(written + 2 * (before >= 0))
        self._add([pa.array(txs), pa.array(times, TIME), operations, pa.array(entities), *values])

    def _apply(self, entities: Array, existed: Array, places: Array, pool: list[Array]) -> None:
        exists = places >= 0
        if (gone := existed & ~exists).any():
            self._table.delete_many(entities[gone])
        if (kept := existed & exists).any():
            self._table.update_many(entities[kept], {at: column[places[kept]] for at, column in enumerate(pool)})
        if (added := ~existed & exists).any():
            self._table.insert_many(entities[added], [column[places[added]] for column in pool])

    def columns(self, tx: int, time: int, change: ColumnChange) -> None:
        table, entities, fields = self._table, change.entities, self._fields
        if not self._keeps_before:
            return self._one_by_one(tx, time, change)
        self.flush()
        before = None if change.operation == "insert" else table.gather(table.row_map.get_many(entities), fields)
        after = None
        if change.operation == "delete":
            table.delete_many(entities)
        elif before is None:
            table.insert_many(entities, after := [change.columns[at] for at in fields])
        else:
            after = [change.columns.get(at, before[at]) for at in fields]
            table.update_many(entities, change.columns)
        count = len(entities)
        head = [pa.scalar(tx, pa.uint64()), pa.scalar(time, TIME), pa.scalar(change.operation, TEXT)]
        values = [self._struct(before, count), self._struct(after, count)] if fields else []
        return self._add([*(pa.repeat(value, count) for value in head), pa.array(entities), *values])

    def _one_by_one(self, tx: int, time: int, change: ColumnChange) -> None:
        given = {at: column.tolist() for at, column in change.columns.items()}
        for row, entity in enumerate(change.entities.tolist()):
            old = self._table.read(entity) or ()
            new = (given[at][row] if at in given else old[at] for at in self._fields)
            self._row(tx, time, entity, None if change.operation == "delete" else tuple(new))

    def _struct(self, columns: Sequence[Array] | None, count: int) -> pa.Array:
        kind, fields = self._schema.field("after").type, self._table.schema.fields
        if columns is None:
            return pa.nulls(count, kind)
        arrays = [arrow_form.to_arrow(f.type, np.array(column)) for f, column in zip(fields, columns, strict=True)]
        return pa.StructArray.from_arrays(arrays, fields=list(kind))

    def flush(self) -> None:
        if not self._rows:
            return
        schema, rows, self._rows = self._table.schema, self._rows, []
        txs, times, operations, keys, *values = zip(*rows, strict=True)
        arrays = [pa.array(txs, pa.uint64()), pa.array(times, TIME), pa.array(operations, TEXT)]
        if key := key_column(schema):
            arrays.append(_array(key[1], keys))
        self._add([*arrays, *(_array(schema.record, cells) for cells in values if schema.fields)])

    def _add(self, arrays: list[pa.Array]) -> None:
        if self._table.schema.name == "_entities":
            arrays += self._archetypes(*arrays[-2:])
        self._batches.append(pa.record_batch(arrays, schema=self._schema))
        self.nbytes += self._batches[-1].nbytes

    def _archetypes(self, before: pa.Array, after: pa.Array) -> list[pa.Array]:
        """A kind's id means nothing outside its state, so it is spelled out."""
        kinds = after.flatten()[0].fill_null(before.flatten()[0])
        ids, places = np.unique(kinds.to_numpy(), return_inverse=True)
        rows = [self._kinds.read(id) or () for id in ids.tolist()]
        return [pa.array([row[at] for row in rows], TEXT).take(places) for at in (1, 2)]

    def take(self) -> pa.Table | None:
        """All since the last time."""
        self.flush()
        batches, self._batches, self.nbytes = self._batches, [], 0
        return pa.Table.from_batches(batches).combine_chunks() if batches else None


def _array(kind: t.Type, cells: Sequence[t.Cell]) -> pa.Array:
    return arrow_form.to_arrow(kind, arrow_form.column_of(kind, cells))
