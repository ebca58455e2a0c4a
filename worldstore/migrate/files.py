"""Runs migration files, and reads what they changed back into sheets."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from worldstore.declare import arrow_form
from worldstore.declare.arrow_form import Array
from worldstore.declare.migration_files import MigrationFile
from worldstore.declare.reflection import reflected_type
from worldstore.declare.stored import StoredTable
from worldstore.engine.stored_templates import same_cell
from worldstore.errors import InvalidWorld, MigrationFailed
from worldstore.migrate.exact import BadValue, exact_column
from worldstore.migrate.migration import Migration
from worldstore.migrate.scratch import Scratch, scratch_for
from worldstore.migrate.sheet import ENTITY_ID, Column, Sheet, all_columns, key_names, row_name
from worldstore.migrate.sql_text import quoted
from worldstore.migrate.workspace import Workspace

_NOTHING_CHANGED = "Nothing was changed."
_SCALARS = "bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 str bytes datetime timedelta"
_STORED_TYPES = {arrow_form.arrow_type(reflected_type(name)): name for name in _SCALARS.split()}


def run_files(space: Workspace, files: Sequence[MigrationFile]) -> None:
    with scratch_for(space) as scratch:
        for file in files:
            _run(file, Migration(scratch))
        present = {name.lower(): name for name in scratch.tables()}
        for name in sorted(present.keys() - {*space.names(), *space.targets}):
            message = f"The migration left the table {present[name]}, which is not declared."
            raise MigrationFailed("migration_failed", message, "Drop it, or make it with CREATE TEMP TABLE.")
        for name in [name for name in space.names() if name in scratch.loaded and name not in present]:
            space.take(name)
            space.changes.append(f"table {name} is dropped")
        for name in sorted(present):
            if name not in space:
                space.create(space.targets[name])
                scratch.dirty.add(name)
            if name in scratch.dirty:
                _read_back(scratch, name)


def _run(file: MigrationFile, migration: Migration) -> None:
    try:
        function = file.load()
    except InvalidWorld as error:
        raise MigrationFailed("migration_failed", error.message, _NOTHING_CHANGED) from error
    try:
        function(migration)
    except (Exception, SystemExit) as error:
        raise MigrationFailed("migration_failed", str(file.diagnose(error)), _NOTHING_CHANGED) from error


def _read_back(scratch: Scratch, table: str) -> None:
    space, rows = scratch.space, scratch.fetch(f'from "memory"."main".{quoted(table)}')
    before, target = space.sheets[table], space.targets.get(table)
    declared = {column.name: column.type for column in all_columns(target)} if target else {}
    spelling = {name.lower(): name for name in (*declared, *before.columns)}
    rows = rows.rename_columns([spelling.get(name.lower(), name) for name in rows.column_names])
    shape = target or before.shape
    if target is None and shape.kind == "component" and ENTITY_ID not in rows.column_names:
        raise MigrationFailed("migration_failed", f"The migration left {table} with no entity_id.", _NOTHING_CHANGED)
    after = space.sheets[table] = replace(before, columns={}, touched=True)
    for name in rows.column_names:
        old, assigned = before.columns.get(name), (table, name.lower()) in scratch.assigned
        # A column that the files left alone may keep its type, to be reported with the other differences.
        types = [declared[name]] if name in declared else []
        types += [old.type] if old and not (assigned and types) else []
        types += [] if name in declared else _inferred(rows[name])
        after.columns[name] = column = _column(space, table, shape, rows, name, types)
        column.origin = old.origin if old else None
        column.written = assigned or old is None or old.type != column.type
    if shape.kind == "component" and ENTITY_ID in before.columns and ENTITY_ID in after.columns:
        _note_written(before, after)
    _note_changes(space, table, before, after)


def _note_changes(space: Workspace, table: str, before: Sheet, after: Sheet) -> None:
    if len(after) != len(before):
        space.changes.append(f"table {table} had {len(before)} rows and now has {len(after)}")
    space.changes += [f"column {table}.{name} is written" for name, c in after.columns.items() if c.written]
    stored = [column.name for column in before.shape.columns] if before.origin else []
    left = {*after.renamed_columns(), *after.columns}
    space.changes += [f"column {table}.{name} is dropped" for name in stored if name not in left]


def _column(space: Workspace, table: str, shape: StoredTable, rows: pa.Table, name: str, types: list[Any]) -> Column:
    """Of the first type that holds every value."""
    array, path, failures = rows[name].combine_chunks(), f"{table}.{name}", []
    for stored in types:
        try:
            return Column(stored, exact_column(reflected_type(stored), array, path, space.plan))
        except BadValue as failure:
            failures.append(failure)
    if not failures:
        raise MigrationFailed(
            "migration_failed", f"The migration left {path}, which is not declared.", _NOTHING_CHANGED
        )
    bad = failures[0]
    key = [rows[part][bad.row].as_py() if part in rows.column_names else None for part in key_names(shape)]
    message = f"The migration left a wrong value in {row_name(shape, key)}. {bad.mismatch.describe(path)}"
    raise MigrationFailed("migration_failed", message, bad.mismatch.hint or _retyping_hint(space, table, name, array))


def _retyping_hint(space: Workspace, table: str, name: str, array: pa.Array) -> str:
    origin = next((c for c in space.sheets[table].shape.columns if c.name == name), None)
    old, new = origin and reflected_type(origin.type), space.declared(table).get(name)
    if old and new and array.type == arrow_form.arrow_type(old) != arrow_form.arrow_type(new):
        return f"An UPDATE keeps a column's type: change that with m.set or ALTER COLUMN. {_NOTHING_CHANGED}"
    return _NOTHING_CHANGED


def _inferred(array: pa.ChunkedArray) -> list[Any]:
    """A type for a column that nothing declares, as in a dormant table."""
    name = _STORED_TYPES.get(array.type)
    return [] if name is None else [{"optional": name} if array.null_count else name]


def _note_written(before: Sheet, after: Sheet) -> None:
    _, was, now = np.intersect1d(before[ENTITY_ID], after[ENTITY_ID], return_indices=True)
    for name, column in after.columns.items():
        column.written = column.written or not _same(before[name][was], column.cells[now])


def _same(one: Array, other: Array) -> bool:
    if not one.dtype.hasobject:
        return one.tobytes() == other.tobytes()
    return all(map(same_cell, one, other))
