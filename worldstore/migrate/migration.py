"""`Migration`: what a file in `migrations/` works with."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa

from worldstore.declare import arrow_form
from worldstore.declare import types as t
from worldstore.engine.stored_templates import same_cell
from worldstore.errors import UsageError, quote, suggest
from worldstore.migrate import statements as sql
from worldstore.migrate.exact import BadValue, exact_cells, exact_column, plain_values
from worldstore.migrate.scratch import Scratch
from worldstore.migrate.sheet import Column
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
        queries, rows = self._scratch.split(statements), pa.table({})
        for at, query in enumerate(queries, 1):
            done = self._follow_definition(sql.without_comments(query))
            rows = pa.table({}) if done else self._scratch.run(query, params if at == len(queries) else None)
        return rows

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
        given, present = self.sql(query), self._scratch.columns(table)
        kinds, plan, columns = self._space.declared(table), self._space.plan, {}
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
            changes = function(lent := dict(row))
            if changes is None and lent != row:
                message = f"The function changed a row of {table} and gave None, which would delete the row."
                raise UsageError("wrong_type", message, "Return the fields to set.")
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
                self._known(table).pop(column, None)

    def drop_table(self, table: str) -> None:
        """Delete a table's rows for good, if it is there. That includes one that is no longer declared."""
        self._execute(f"drop table if exists {quoted(table)}")
        self._scratch.loaded.discard(table)
        self._scratch.dirty.discard(table)
        if table in self._space.names() and self._space.take(table).origin:
            self._space.changes.append(f"table {table} is dropped")

    def rename(self, table: str, old: str, new: str) -> None:
        """Rename a column, with its history, its bindings and its counter."""
        self._change(table)
        known = self._known(table)
        if not self.has(table, old):
            if self._is_new_and_empty(table) or self._moves(table).get(old) == new:  # A mark has done it.
                return
            raise _unknown("column", old, self._scratch.columns(table), f"{table} has")
        self._make_way_for_column(table, new)
        self._execute(f"alter table {quoted(table)} rename column {quoted(old)} to {quoted(new)}")
        if old in known:
            known[new] = known.pop(old)
        if (table, old.lower()) in self._scratch.assigned:
            self._scratch.assigned.add((table, new.lower()))
        self._space.changes.append(f"column {table}.{old} is renamed to {new}")

    def rename_table(self, old: str, new: str) -> None:
        """`rename`, for a table."""
        if not self.has(old) and self._origin(new) == old:  # A mark has done it.
            return
        self._change(old)
        self._make_way_for_table(new)
        if self._scratch.has_table(new):
            raise UsageError("duplicate_name", f"There is already a table {new}.", "Drop it first.")
        self._execute(f"alter table {quoted(old)} rename to {quoted(new)}")
        scratch = self._scratch
        if old in self._space.sheets:
            self._space.sheets[new] = self._space.take(old)
        scratch.loaded, scratch.dirty = scratch.loaded - {old} | {new}, scratch.dirty - {old} | {new}
        scratch.assigned = {(new if table == old else table, column) for table, column in scratch.assigned}
        self._space.changes.append(f"table {old} is renamed to {new}")

    def _follow_definition(self, statement: str) -> bool:
        """Fit a statement that adds or renames to what was done by itself. Gives whether it has been carried out.

        A name that is still declared is only being moved aside, to be made again, so what goes with it stays.
        """
        if found := sql.names(sql.CREATE_TABLE, statement):
            self._make_way_for_table(*found)
        elif (found := sql.names(sql.ADD_COLUMN, statement)) and self.has(found[0]):
            self._make_way_for_column(found[0], self._spelled(*found))
            self._scratch.assigned.add((found[0], found[1]))
        elif found := sql.names(sql.RENAME_TABLE, statement):
            old, new = found
            if old not in self._space.targets and new in self._space.targets and old in self._space.stored:
                self.rename_table(old, new)
                return True
            self._make_way_for_table(new)
        elif (found := sql.names(sql.RENAME_COLUMN, statement)) and self.has(table := found[0]):
            old, new = (self._spelled(table, name) for name in found[1:])
            declared = self._space.declared(table)
            if old not in declared and new in declared:
                self.rename(table, old, new)
                return True
            self._make_way_for_column(table, new)
        return False

    def _make_way_for_column(self, table: str, name: str) -> None:
        """One that was only just added, and holds nothing but its default, yields to the file's own."""
        column = self._known(table).get(name)
        if column and column.origin is None and self.has(table, name) and self._is_blank(table, name, column.kind):
            self.drop(table, name)

    def _is_blank(self, table: str, name: str, kind: t.Type) -> bool:
        plan, path = self._space.plan, f"{table}.{name}"
        found = self._scratch.fetch(f"select distinct {quoted(name)} from {quoted(table)} limit 2")[0]
        try:
            cells = exact_column(kind, found.combine_chunks(), path, plan).tolist()
        except BadValue:
            return False
        return all(path in plan.defaults and same_cell(cell, plan.default(path, kind)) for cell in cells)

    def _make_way_for_table(self, name: str) -> None:
        """Likewise. It stays among the sheets, since it is about to be made again."""
        is_new = name in self._space.sheets and self._origin(name) is None and self.has(name)
        if is_new and (name not in self._scratch.dirty or self._is_new_and_empty(name)):
            self._execute(f"drop table {quoted(name)}")
            self._scratch.dirty.add(name)

    def _known(self, table: str) -> dict[str, Column]:
        return self._space.sheets[table].columns if table in self._space.sheets else {}

    def _origin(self, table: str) -> str | None:
        return self._space.sheets[table].origin if table in self._space.sheets else None

    def _moves(self, table: str) -> dict[str, str]:
        return self._space.sheets[table].renamed_columns() if table in self._space.sheets else {}

    def _spelled(self, table: str, column: str) -> str:
        """SQL ignores case."""
        names = (*self._scratch.columns(table), *self._space.declared(table), *self._moves(table))
        return next((name for name in names if name.lower() == column), column)

    def _change(self, table: str) -> None:
        if not self.has(table):
            raise _unknown("table", table, self._space.names(), "There is")
        self._scratch.dirty.add(table)

    def _execute(self, statement: str) -> None:
        self._scratch.database.execute(statement)

    def _is_new_and_empty(self, table: str) -> bool:
        new = table in self._space.sheets and self._space.sheets[table].origin is None
        return new and not len(self._scratch.fetch(f"from {quoted(table)} limit 1"))

    def _to_arrow(self, table: str, name: str, found: list[Any]) -> pa.Array:
        """In the declared type if they fit it. If not, a later file may yet make them fit."""
        if kind := self._space.declared(table).get(name):
            try:
                return arrow_form.to_arrow(kind, exact_cells(kind, found, f"{table}.{name}", self._space.plan))
            except BadValue as bad:
                with suppress(pa.ArrowException, OverflowError):
                    return pa.array(found)
                raise bad.mismatch.as_error(UsageError, f"{table}.{name}") from None
        return pa.array(found)


def _unknown(noun: str, name: str, known: list[str], start: str) -> UsageError:
    return UsageError(f"unknown_{noun}", f"{start} no {noun} {quote(name)}.", suggest(name, known))
