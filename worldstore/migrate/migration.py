"""`Migration`: what a file in `migrations/` works with."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa

from worldstore.declare import arrow_form
from worldstore.declare import types as t
from worldstore.declare.reflection import reflected_type
from worldstore.errors import UsageError, quote, suggest
from worldstore.migrate.exact import BadValue, exact_cells, exact_column, plain_values
from worldstore.migrate.scratch import Scratch
from worldstore.migrate.sheet import all_columns
from worldstore.migrate.sql_text import quoted


class Migration:
    """The stored tables, after the changes that need no file. They include the rows of offline and archived entities.

    Nothing is kept unless every pending file succeeds, and the result fits the declared schema.
    """

    def __init__(self, scratch: Scratch) -> None:
        self._scratch = scratch
        self._space = scratch.space

    def sql(self, statements: str, params: Sequence[Any] | Mapping[str, Any] | None = None) -> pa.Table:
        """Run DuckDB statements, which may write. Gives the rows of the last, which is also the one with `params`."""
        return self._scratch.run(statements, params)

    def has(self, table: str, column: str | None = None) -> bool:
        """Whether it is there now. A save that has skipped versions may never have had it."""
        if not self._scratch.has_table(table):
            return False
        self._scratch.load_named(quoted(table))
        return column is None or column in self._scratch.columns(table)

    def set(self, table: str, column: str, expression: str) -> None:
        """Give a column, new or not, the value and the type of an SQL expression over each row."""
        import duckdb

        self._change(table)
        self._scratch.load_named(expression)
        value = f"({expression}\n) as {quoted(column)}"
        present = column.lower() in map(str.lower, self._scratch.columns(table))
        columns = f"* replace ({value})" if present else f"*, {value}"
        try:
            self._execute(f"create or replace table {quoted(table)} as select {columns} from {quoted(table)}")
        except duckdb.BinderException:
            if not self._is_new_and_empty(table):  # That one is in today's shape already.
                raise
        self._scratch.assigned.add((table, column.lower()))

    def insert(self, table: str, query: str) -> None:
        """Add the rows of a query, by column name. The other columns take their defaults."""
        self._change(table)
        given, present = self._scratch.run(query), self._scratch.columns(table)
        kinds, plan, columns = self._declared(table), self._space.plan, {}
        for name in given.column_names:
            if name not in present:
                raise _unknown("column", name, present, f"{table} has")
            columns[name] = given[name].combine_chunks()
            if name in kinds:
                try:
                    cells = exact_column(kinds[name], columns[name], f"{table}.{name}", plan)
                except BadValue as bad:
                    raise bad.mismatch.as_error(UsageError, f"{table}.{name}") from None
                columns[name] = arrow_form.to_arrow(kinds[name], cells)
        for name, kind in kinds.items():
            if name in present and name not in columns and f"{table}.{name}" in plan.defaults:
                cells = arrow_form.repeat(kind, plan.default(f"{table}.{name}", kind), len(given))
                columns[name] = arrow_form.to_arrow(kind, cells)
        self._scratch.run_with(pa.table(columns), f"insert into {quoted(table)} by name from _given")

    def map_rows(self, table: str, function: Callable[[dict[str, Any]], Mapping[str, Any] | None]) -> None:
        """Call `function` with each row, as a dict. It gives the fields to set, or `None` to delete the row."""
        self._change(table)
        rows = self._scratch.fetch(f"from {quoted(table)}")
        kept, given = [], []
        for cells in zip(*map(plain_values, rows.columns), strict=True):
            row = dict(zip(rows.column_names, cells, strict=True))
            changes = function(dict(row))
            if not isinstance(changes, Mapping | None):
                raise UsageError("wrong_type", f"A row becomes a dict or None, not {quote(changes)}.")
            kept.append(changes is not None)
            given += [] if changes is None else [(row, changes)]
        rows = rows.filter(pa.array(kept, pa.bool_()))
        columns = dict(zip(rows.column_names, rows.columns, strict=True))
        for name in dict.fromkeys(name for _, changes in given for name in changes):
            found = [changes.get(name, row.get(name)) for row, changes in given]
            # A function may hand back its whole row. What it did not change keeps its type.
            if name not in columns or repr(found) != repr(plain_values(columns[name])):
                columns[name] = self._to_arrow(table, name, found)
        self._scratch.replace(table, pa.table(columns))

    def drop(self, table: str, *columns: str) -> None:
        """Delete columns for good, if they are there."""
        for column in columns:
            if self.has(table, column):
                self._change(table)
                self._execute(f"alter table {quoted(table)} drop column {quoted(column)}")
                if table in self._space.sheets:
                    self._space.sheets[table].columns.pop(column, None)

    def drop_table(self, table: str) -> None:
        """Delete a table's rows for good, if it is there. That includes one that is no longer declared."""
        self._execute(f"drop table if exists {quoted(table)}")
        self._scratch.loaded.discard(table)
        self._scratch.dirty.discard(table)
        if table in self._space.names() and self._space.take(table).origin:
            self._space.changes.append(f"table {table} is dropped")

    def rename(self, table: str, old: str, new: str) -> None:
        """Rename a column. Unlike ALTER TABLE, this takes along its history, its bindings and its counter."""
        self._change(table)
        if self._is_new_and_empty(table) and not self.has(table, old):
            return
        if not self.has(table, old):
            raise _unknown("column", old, self._scratch.columns(table), f"{table} has")
        known = self._space.sheets[table].columns if table in self._space.sheets else {}
        if new in known and known[new].origin is None:  # It was only just added, with its default.
            self.drop(table, new)
        self._execute(f"alter table {quoted(table)} rename column {quoted(old)} to {quoted(new)}")
        if old in known:
            known[new] = known.pop(old)
        if (table, old.lower()) in self._scratch.assigned:
            self._scratch.assigned.add((table, new.lower()))
        self._space.changes.append(f"column {table}.{old} is renamed to {new}")

    def rename_table(self, old: str, new: str) -> None:
        """`rename`, for a table."""
        self._change(old)
        if self._scratch.has_table(new):
            self._change(new)
            if new not in self._space.sheets or self._space.sheets[new].origin:
                raise UsageError("duplicate_name", f"There is already a table {new}.", "Drop it first.")
            self.drop_table(new)
        self._execute(f"alter table {quoted(old)} rename to {quoted(new)}")
        scratch = self._scratch
        if old in self._space.sheets:
            self._space.sheets[new] = self._space.take(old)
        scratch.loaded, scratch.dirty = scratch.loaded - {old} | {new}, scratch.dirty - {old} | {new}
        scratch.assigned = {(new if table == old else table, column) for table, column in scratch.assigned}
        self._space.changes.append(f"table {old} is renamed to {new}")

    def _change(self, table: str) -> None:
        if not self.has(table):
            raise _unknown("table", table, self._space.names(), "There is")
        self._scratch.dirty.add(table)

    def _execute(self, statement: str) -> None:
        self._scratch.database.execute(statement)

    def _is_new_and_empty(self, table: str) -> bool:
        new = table in self._space.sheets and self._space.sheets[table].origin is None
        return new and not len(self._scratch.fetch(f"from {quoted(table)} limit 1"))

    def _declared(self, table: str) -> dict[str, t.Type]:
        target = self._space.targets.get(table)
        return {column.name: reflected_type(column.type) for column in all_columns(target)} if target else {}

    def _to_arrow(self, table: str, name: str, found: list[Any]) -> pa.Array:
        """In the declared type if they fit it. If not, a later file may yet make them fit."""
        if kind := self._declared(table).get(name):
            try:
                return arrow_form.to_arrow(kind, exact_cells(kind, found, f"{table}.{name}", self._space.plan))
            except BadValue as bad:
                with suppress(pa.ArrowException, OverflowError):
                    return pa.array(found)
                raise bad.mismatch.as_error(UsageError, f"{table}.{name}") from None
        return pa.array(found)


def _unknown(noun: str, name: str, known: list[str], start: str) -> UsageError:
    return UsageError(f"unknown_{noun}", f"{start} no {noun} {quote(name)}.", suggest(name, known))
