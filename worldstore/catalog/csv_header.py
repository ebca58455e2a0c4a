"""Matches a file's headers to a static table's fields."""

import difflib

from worldstore.catalog.csv_problems import FileProblems
from worldstore.catalog.csv_rows import CsvRow
from worldstore.catalog.csv_sheet import loose
from worldstore.declare.schema import TableSchema
from worldstore.errors import MAX_QUOTED_CHARACTERS, quote

TYPO_SIMILARITY = 0.75
"""A header this near to a field stops the field from taking its default."""
HINT_SIMILARITY = 0.6


def match_header(header: CsvRow, schema: TableSchema, problems: FileProblems) -> dict[int, int]:
    """Where each field is in a row, by the field's position. A field with a default may be nowhere."""
    loose_positions = {loose(name): at for name, at in schema.positions.items()}
    columns: dict[int, int] = {}
    unclaimed: dict[str, int] = {}
    for column, text in enumerate(header.cells):
        at = schema.positions.get(text, loose_positions.get(loose(text)))
        if at is None:
            # A unit in brackets, as in `Cost (copper)`, does not make a header less near.
            unclaimed.setdefault(loose(text[:MAX_QUOTED_CHARACTERS].split("(")[0]), column)
        elif (first := columns.setdefault(at, column)) != column:
            message = f"Column {first + 1} has this name too."
            problems.add("duplicate_column", message, "Rename or remove one.", header.line, column + 1, at)
    for at in range(len(schema.fields)):
        if at not in columns:
            _check_missing(header, schema, at, unclaimed, problems)
    return columns


def _check_missing(
    header: CsvRow, schema: TableSchema, at: int, unclaimed: dict[str, int], problems: FileProblems
) -> None:
    field = schema.fields[at]
    optional = field.default is not None and at not in schema.primary_key
    near = difflib.get_close_matches(loose(field.name), unclaimed, 1, TYPO_SIMILARITY if optional else HINT_SIMILARITY)
    message = f"There is no column {field.name!r}."
    if near:
        column = unclaimed[near[0]]
        repair = f"Did you mean {quote(header.cells[column])}? Rename that column, or add {field.name!r} beside it."
        problems.add("missing_column", message, repair, header.line, column + 1, at)
    elif not optional:
        repair = f"Add it to the header, which reads {quote(', '.join(header.cells))}."
        problems.add("missing_column", message, repair, header.line, len(header.cells) + 1, at)
