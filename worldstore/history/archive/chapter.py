"""A run of transactions under one schema, as Arrow tables: what the archive stores and an export is made of."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from worldstore.declare import arrow_form
from worldstore.declare import types as t
from worldstore.declare.schema import TableSchema
from worldstore.declare.stored import StoredSchema
from worldstore.tables.row_map import ABSENT
from worldstore.tables.table import Table

TIME = arrow_form.arrow_type(t.TimeType())
TEXT = pa.large_string()
TRANSACTIONS = pa.schema(
    [
        ("tx", pa.uint64()),
        ("time", TIME),
        *((name, TEXT) for name in ("caller", "reducer", "arguments", "code_hash", "seed")),
    ]
)


@dataclass(frozen=True)
class Heading:
    previous_tx: int
    first_tx: int
    last_tx: int
    first_time: int
    last_time: int
    rebased: bool
    """Whether its first transaction is a restore or a migration, whose state is a base and not changes."""
    schema: StoredSchema
    migrated_tx: int
    """The last migration before it. Those after it may have renamed its tables and columns."""
    omitted: list[str]
    """The tables that have `history=False`."""


@dataclass(frozen=True)
class Chapter:
    heading: Heading
    transactions: pa.Table
    changes: dict[str, pa.Table]
    """By table, in order of transaction, with the columns of `changes_schema`."""


def key_column(table: TableSchema) -> tuple[str, t.Type] | None:
    """A singleton has none."""
    if table.kind == "component":
        return "entity_id", t.ENTITY
    fields = tuple(table.fields[at] for at in table.primary_key)
    if not fields:
        return None
    return "key", fields[0].type if len(fields) == 1 else t.RecordType(table.cls, fields)


def changes_schema(table: TableSchema) -> pa.Schema:
    """A component without fields has no `before` and `after`, as Parquet has no empty struct."""
    columns = [("tx", pa.uint64()), ("time", TIME), ("operation", TEXT)]
    if key := key_column(table):
        columns.append((key[0], arrow_form.arrow_type(key[1])))
    if table.fields:
        columns += [(name, arrow_form.arrow_type(table.record)) for name in ("before", "after")]
    if table.name == "_entities":
        columns += [("archetype", TEXT), ("variant", TEXT)]
    return pa.schema(columns)


def between(rows: pa.Table, after_tx: int, last_tx: int) -> pa.Table:
    """Of rows in order of transaction."""
    start, stop = np.searchsorted(rows["tx"].to_numpy(), np.array([after_tx, last_tx], np.uint64), "right").tolist()
    return rows.slice(start, max(0, stop - start))


def cells_of(kind: t.Type, column: pa.ChunkedArray) -> list[t.Cell]:
    return [cell for chunk in column.chunks for cell in arrow_form.from_arrow(kind, chunk).tolist()]


def keyed_rows(table: TableSchema, changes: pa.Table) -> list[tuple[t.Cell, t.Cells | None]]:
    """The key and the new cells of each change, as a commit has them."""
    key = key_column(table)
    keys = cells_of(key[1], changes[key[0]]) if key else [()] * len(changes)
    if table.fields:
        return list(zip(keys, cells_of(table.record, changes["after"]), strict=True))
    deleted = pc.equal(changes["operation"], "delete").to_pylist()
    return [(key, None if gone else ()) for key, gone in zip(keys, deleted, strict=True)]


def apply_changes(table: Table, changes: pa.Table) -> None:
    """Only the last change to each row matters."""
    if not table.first_field:
        for key, cells in dict(keyed_rows(table.schema, changes)).items():
            if cells is not None or table.has(key):
                table.put(key, cells)
        return
    entities, from_end = np.unique(changes["entity_id"].to_numpy()[::-1], return_index=True)
    if len(present := entities[table.row_map.get_many(entities) != ABSENT]):
        table.delete_many(present)
    last = changes.take(len(changes) - 1 - from_end)
    for batch in last.filter(pc.not_equal(last["operation"], "delete")).to_batches():
        if len(batch):
            fields = [arrow_form.from_arrow(f.type, batch["after"].field(f.name)) for f in table.schema.fields]
            table.insert_many(batch["entity_id"].to_numpy(), fields)
