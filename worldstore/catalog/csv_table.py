"""Reads one static table from its CSV file, and notes all that is wrong with it."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

from worldstore.catalog.csv_cells import column_reader, number_texts
from worldstore.catalog.csv_header import match_header
from worldstore.catalog.csv_numbers import NumberStyle
from worldstore.catalog.csv_problems import FileProblems
from worldstore.catalog.csv_rows import CsvRow
from worldstore.catalog.csv_sheet import Sheet, column_at_end, loose, read_sheet
from worldstore.catalog.csv_text import BadCharacter, Unreadable, read_text
from worldstore.declare import types as t
from worldstore.declare import values
from worldstore.declare.schema import TableSchema
from worldstore.declare.values import Convert, Mismatch, StaticKeys
from worldstore.errors import quote

_TOTALS = ("total", "totals", "grandtotal", "sum", "summe", "gesamt", "totale", "totaal")


class CsvTable:
    """Reading takes two steps, since a reference may name a row of any table: first every table's keys, then cells."""

    def __init__(self, schema: TableSchema, path: Path) -> None:
        self.schema = schema
        self.problems = FileProblems(schema, path)
        self._path = path
        self._sheet = Sheet(",", CsvRow(1, [], 1), [], [])
        self._columns: dict[int, int] = {}
        """Where each field is in a row, by the field's position. A field with a default may be nowhere."""

    def read_keys(self) -> dict[str, None] | None:
        """The keys, or `None` if the file or its key column cannot be read."""
        try:
            self._sheet = read_sheet(read_text(self._path), self.schema.positions)
        except Unreadable as fault:
            if isinstance(fault, BadCharacter):
                fault.column = column_at_end(fault.before, self.schema.positions)
            self.problems.add(fault.code, fault.message, fault.repair, fault.line, fault.column)
            return None
        rows = (self._sheet.header, *self._sheet.rows)
        self.problems.row_numbers = {row.line: row.number for row in rows if row.number != row.line}
        self._columns = match_header(self._sheet.header, self.schema, self.problems)
        (key,) = self.schema.primary_key
        return dict.fromkeys(self._text(row, key) for row in self._sheet.rows) if key in self._columns else None

    def read_cells(self, keys: StaticKeys) -> dict[str, t.Cells]:
        """The rows by key, which mean something only if there are no `problems`."""
        numbers = NumberStyle(self._sheet.delimiter, self._numbers(t.IntType), self._numbers(t.FloatType))
        readers = {at: column_reader(self.schema.fields[at], keys, numbers) for at in self._columns}
        defaults = self._defaults(keys)
        unique = [self.schema.primary_key, *(index.columns for index in self.schema.indexes if index.unique)]
        first_lines: dict[tuple[int, ...], dict[t.Cells, int]] = {columns: {} for columns in unique}
        rows = {}
        if not self.problems.found:
            self._check_titles(readers)
        for row in self._sheet.rows:
            if self.problems.full:
                break
            if self._fits_header(row):
                cells = defaults | self._read_row(row, readers)
                self._check_unique(row, cells, first_lines)
                if not self.problems.found:
                    ordered = tuple(cells[at] for at in range(len(cells)))
                    rows[self.schema.key_of(ordered)] = ordered
        if len(rows) > 1 and not self.problems.found:
            self._check_total(rows)
        return rows

    def _numbers(self, wanted: type) -> Iterator[str]:
        for at in self._columns:
            kind = self.schema.fields[at].type
            if any(isinstance(inner, wanted) for inner in t.walk(kind)):
                for row in self._sheet.rows:
                    yield from number_texts(kind, self._text(row, at))

    def _defaults(self, keys: StaticKeys) -> dict[int, t.Cell]:
        """The cells of the fields that have no column."""
        cells = {}
        for at, field in enumerate(self.schema.fields):
            if at not in self._columns and field.default is not None and self._sheet.rows:
                try:
                    cells[at] = self._checked(at, values.packer(field.type, keys)(field.default()))
                except Mismatch as mismatch:
                    message = mismatch.describe("The file has no such column, and the default does not fit")
                    self.problems.add(
                        mismatch.code, message, mismatch.hint or "Add the column.", self._sheet.header.line, at=at
                    )
        return cells

    def _check_titles(self, readers: dict[int, Convert]) -> None:
        """Sorting a sheet can move its header down among the rows, and those above it must not pass for a title."""
        (key,) = self.schema.primary_key
        header, below = self._sheet.header, self._sheet.rows
        for row in self._sheet.titles:
            text = self._text(row, key)
            if not text or sum(map(bool, row.cells)) < min(2, len(header.cells)) or any(row.cells[len(header.cells) :]):
                continue
            try:
                for at, read in readers.items():
                    read(self._text(row, at))
            except Mismatch:
                continue
            if _key_style(text) <= _key_style("".join(self._text(other, key) for other in below)):
                message = f"The row {quote(text)} reads as data, but is above the header on line {header.line}."
                repair = "Move the header above it or, if it is a title, remove it."
                self.problems.add("row_above_header", message, repair, row.line, self._columns[key] + 1)

    def _fits_header(self, row: CsvRow) -> bool:
        """A row may leave out empty cells at its end, but a lone cell is more likely a note than a row."""
        width, delimiter = len(self._sheet.header.cells), self._sheet.delimiter
        if any(row.cells[width:]):
            column = next(column for column in range(width, len(row.cells)) if row.cells[column])
            message = f"The cell {quote(row.cells[column])} is beyond the header's last column."
            repair = f"Put quotes around a cell that holds {delimiter!r}, or give the column a name."
            self.problems.add("extra_cell", message, repair, row.line, column + 1)
        elif len(row.cells) == 1 < width:
            message = f"The row {quote(row.cells[0])} has one cell, and the header has {width}."
            self.problems.add(
                "short_row", message, f"Separate its cells with {delimiter!r}, or remove it.", row.line, 2
            )
        elif width > 1 and row.cells[:width] == self._sheet.header.cells:
            self.problems.add("repeated_header", "The header appears again.", "Remove this row.", row.line, 1)
        else:
            return True
        return False

    def _read_row(self, row: CsvRow, readers: dict[int, Convert]) -> dict[int, t.Cell]:
        """The cells that can be read."""
        cells = {}
        for at, read in readers.items():
            text = self._text(row, at)
            try:
                if not text and at in self.schema.primary_key:
                    raise Mismatch("the key is empty", "Give the row a key, or remove it.", "empty_key")
                cells[at] = self._checked(at, read(text))
            except Mismatch as mismatch:
                field = self.schema.fields[at]
                repair = mismatch.hint or _how_to_write(field.type, mismatch.code)
                self.problems.add(
                    mismatch.code, mismatch.describe(f"In {field.name}"), repair, row.line, self._columns[at] + 1, at
                )
        return cells

    def _checked(self, at: int, cell: t.Cell) -> t.Cell:
        if at in self.schema.ordered_columns and isinstance(cell, float) and math.isnan(cell):
            raise Mismatch("NaN has no order, so it cannot be in an index", "Write a number.", "out_of_range")
        return cell

    def _check_unique(
        self, row: CsvRow, cells: dict[int, t.Cell], first_lines: dict[tuple[int, ...], dict[t.Cells, int]]
    ) -> None:
        for columns, lines in first_lines.items():
            value = tuple(map(cells.get, columns))
            # As in SQL, None equals nothing.
            if None not in value and (first := lines.setdefault(value, row.line)) != row.line:
                code = "duplicate_key" if columns == self.schema.primary_key else "duplicate_value"
                shown = " and ".join(f"{self.schema.fields[at].name} {quote(cells[at])}" for at in columns)
                column = self._columns.get(columns[0], 0) + 1
                repair = "Change or remove one of the rows."
                self.problems.add(code, f"Line {first} already has the {shown}.", repair, row.line, column, columns[0])

    def _check_total(self, rows: dict[str, t.Cells]) -> None:
        """A sum under the table reads as a good row, so it is known by its label and its arithmetic."""
        *above, last = rows.values()
        (key,) = self.schema.primary_key
        if loose(last[key]).rstrip(":") not in _TOTALS:
            return
        numbers = [at for at in self._columns if type(last[at]) in (int, float) and last[at]]
        if any(math.isclose(last[at], sum(row[at] or 0 for row in above), rel_tol=1e-3) for at in numbers):
            message = f"The row {quote(last[key])} is the sum of the rows above it."
            self.problems.add("total_row", message, "Remove it.", self._sheet.rows[-1].line, self._columns[key] + 1)

    def _text(self, row: CsvRow, at: int) -> str:
        column = self._columns[at]
        return row.cells[column] if column < len(row.cells) else ""


def _key_style(text: str) -> set[str]:
    """Which it has of the things that tell a title from a key such as `giant-rat`."""
    return {sign for sign in (r"[A-Z]", r"\s", r"[^\w\s-]") if re.search(sign, text)}


def _how_to_write(kind: t.Type, code: str) -> str:
    """The repair for a mismatch that brings none."""
    if code == "unknown_key":
        return "Add that row, or name another."
    match t.required(kind):
        case t.TimeType():
            return "Write it like 2024-01-31T18:30:00Z."
        case t.DurationType():
            return "Write it like PT90S, PT1H30M or P2D."
    return f"Write a value of type {t.describe(t.required(kind))}."
