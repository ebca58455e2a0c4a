"""A result as CSV that is safe to open in a spreadsheet."""

import re
from collections.abc import Sequence
from typing import Any

from worldstore.sql.json_form import as_text, json_columns
from worldstore.sql.result import QueryResult, SqlType

_SIGN = r"[-+=@\uff0b\uff0d\uff1d\uff20]"
_FORMULA = re.compile(rf"[\t\r\n]|[\s\x00-\x1f\ufeff]*{_SIGN}")
# A spreadsheet that splits at semicolons or tabs does not see a quote after a comma as the start of a cell. So it
# starts a cell inside the text at each of those, and at each line break.
_INNER_FORMULA = re.compile(rf'(?<=[;\t\r\n])(?=(?:(?![\t\r\n])[\s\x00-\x1f\ufeff"])*+{_SIGN})')
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_INERT = re.compile(rf'"|({_NUMBER.pattern})?\Z')
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]|\A\Z')
_FREE_TEXT = ("varchar", "enum", "blob", "variant")


def result_to_csv(result: QueryResult) -> bytes:
    """UTF-8 with a header. Values are written as in JSON. NULL is an empty cell, and an empty string is `""`."""
    columns = [_cells(values, kind) for values, kind in zip(json_columns(result), result.types, strict=True)]
    header = [_quoted(_defused(name)) for name in result.table.column_names]
    return "".join(map(_line, (header, *zip(*columns, strict=True)))).encode()


def _line(cells: Sequence[str]) -> str:
    """Where commas do not split it, `-5,1+text` is one cell and a formula. Quotes keep the text from running."""
    if cells and cells[0].startswith("-"):
        cells = [cell if _INERT.match(cell) else f'"{cell}"' for cell in cells]
    return ",".join(cells) + "\r\n"


def _cells(values: list[Any], kind: SqlType) -> list[str]:
    write = _defused if kind.id in _FREE_TEXT else as_text
    return ["" if value is None else _quoted(write(value)) for value in values]


def _defused(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def _quoted(text: str) -> str:
    return '"' + _INNER_FORMULA.sub("'", text).replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
