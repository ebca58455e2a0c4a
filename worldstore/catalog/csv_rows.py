"""CSV text to rows of cells.

The `csv` module cannot do this: when strict it refuses a space after a closing quote, and otherwise it lets a stray
quote swallow the rest of the file. Its size limit is also one setting for the whole process.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from worldstore.catalog.csv_text import Unreadable

MAX_CELL_CHARACTERS = 100_000


class CsvRow(NamedTuple):
    line: int
    """The line on which the row starts."""
    cells: list[str]
    number: int
    """What a spreadsheet calls the row. It is less than `line` below a cell with a line break."""


def split_rows(text: str, delimiter: str) -> Iterator[CsvRow]:
    """The rows that are not blank, with the padding of every cell removed."""
    mark = re.escape(delimiter)
    padding = rf"[^\S\n{mark}]*+"
    cell_pattern = re.compile(rf'{padding}(?:"((?:[^"]++|"")*+)"{padding}|(?!")([^\n{mark}]*+))({mark}|\n|\Z)')
    start, line, number = 0, 1, 1
    while start < len(text):
        end = text.find("\n", start) + 1 or len(text)
        if '"' in text[start:end]:
            cells, end = _split_quoted(text, start, line, cell_pattern)
        else:
            cells = text[start:end].split(delimiter)
        if end - start > MAX_CELL_CHARACTERS:
            _check_sizes(cells, line)
        cells = [cell.strip() for cell in cells]
        if any(cells):
            yield CsvRow(line, cells, number)
        line += text.count("\n", start, end)
        start, number = end, number + 1


def _split_quoted(text: str, start: int, line: int, cell_pattern: re.Pattern[str]) -> tuple[list[str], int]:
    """The cells of the row at `start`, and where it ends."""
    cells: list[str] = []
    while match := cell_pattern.match(text, start):
        quoted, plain, ending = match.groups()
        cells.append(plain if quoted is None else quoted.replace('""', '"'))
        start = match.end()
        if ending in ("\n", ""):
            return cells, start
    message = "The cell starts with a quote, and does not end with one."
    raise Unreadable("invalid_quote", message, "Close the quote, and double any quote inside it.", line, len(cells) + 1)


def _check_sizes(cells: list[str], line: int) -> None:
    for column, cell in enumerate(cells, 1):
        if len(cell.removesuffix("\n")) > MAX_CELL_CHARACTERS:
            message = f"The cell has more than {MAX_CELL_CHARACTERS:,} characters."
            raise Unreadable("too_large", message, "Shorten it, or look for a stray quote.", line, column)
