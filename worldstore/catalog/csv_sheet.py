"""Finds the delimiter and the header of CSV text, by looking for the columns that a table declares."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, takewhile

from worldstore.catalog.csv_rows import CsvRow, split_rows
from worldstore.catalog.csv_text import Unreadable

MAX_ROWS = 250_000
MAX_COLUMNS = 16_384
MAX_TITLE_ROWS = 20
DELIMITERS = ",;\t|"

_SEP_LINE = re.compile(r'\s*"?sep=([^\w"\n])"?[,;\t ]*(?=\n|\Z)', re.IGNORECASE)


@dataclass(frozen=True)
class Sheet:
    delimiter: str
    header: CsvRow
    """Without the empty cells at its end."""
    rows: list[CsvRow]
    titles: list[CsvRow]
    """The rows above the header."""


def read_sheet(text: str, names: Iterable[str]) -> Sheet:
    """The header is the row near the top that has the most of `names`. What is above it is a title."""
    delimiters = DELIMITERS
    if stated := _SEP_LINE.match(text):
        delimiters = stated[1]
        text = "\n" * stated[0].count("\n") + text[stated.end() :]
    delimiter, header_line = _find_header(text, delimiters, set(map(loose, names)))
    below = (row for row in split_rows(text, delimiter) if row.line >= header_line)
    header = next(below, None)
    if header is None:
        raise Unreadable("empty_file", "The file is empty.", "Give it a header row that names its columns.", 1, 1)
    while not header.cells[-1]:
        header.cells.pop()
    if len(header.cells) > MAX_COLUMNS:
        message = f"The header has more than {MAX_COLUMNS:,} columns."
        raise Unreadable("too_large", message, "Remove some.", header.line, MAX_COLUMNS + 1)
    rows = list(islice(below, MAX_ROWS + 1))
    if len(rows) > MAX_ROWS:
        raise Unreadable("too_large", f"The file has more than {MAX_ROWS:,} rows.", "Split the table.", rows[-1].line)
    titles = list(takewhile(lambda row: row.line < header_line, split_rows(text, delimiter)))
    return Sheet(delimiter, header, rows, titles)


def column_at_end(start: str, names: Iterable[str]) -> int | None:
    """The column that the start of a file's text ends in."""
    try:
        sheet = read_sheet(start + "?", names)
    except Unreadable as fault:  # It ends inside quotes.
        return fault.column
    return len([sheet.header, *sheet.rows][-1].cells)


def loose(name: str) -> str:
    """`name` without what people vary: `Hit Points`, `hit-points` and `HitPoints` are all `hitpoints`."""
    return re.sub(r"[\s_.-]+", "", name).casefold()


def _find_header(text: str, delimiters: str, wanted: set[str]) -> tuple[str, int]:
    def rank(candidate: tuple[str, CsvRow]) -> tuple[int, int, int]:
        line, cells, _ = candidate[1]
        return len(wanted.intersection(map(loose, cells[:MAX_COLUMNS]))), -line, len(cells)

    best = max(_top_rows(text, delimiters), key=rank, default=None)
    return (best[0], best[1].line) if best else (delimiters[0], 1)


def _top_rows(text: str, delimiters: str) -> Iterator[tuple[str, CsvRow]]:
    for delimiter in delimiters:
        # Quotes look broken under a wrong delimiter. A real fault is met again when the whole file is read.
        with suppress(Unreadable):
            for row in islice(split_rows(text, delimiter), MAX_TITLE_ROWS + 1):
                yield delimiter, row
