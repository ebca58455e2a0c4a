"""A result as CSV that is safe to open in a spreadsheet."""

import re
from typing import Any

from worldstore.sql.json_form import as_text, json_columns
from worldstore.sql.result import QueryResult, SqlType

_FORMULA = re.compile(r"[\t\r\n]|[\s\x00-\x1f\ufeff]*[-+=@\uff0b\uff0d\uff1d\uff20]")
_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")
# Some spreadsheets split at semicolons or tabs, which would start a new cell in the middle of a text.
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]|\A\Z')
_FREE_TEXT = ("varchar", "enum", "blob", "variant")


def result_to_csv(result: QueryResult) -> bytes:
    """UTF-8 with a header. Values are written as in JSON. NULL is an empty cell, and an empty string is `""`."""
    columns = [_cells(values, kind) for values, kind in zip(json_columns(result), result.types, strict=True)]
    header = [_quoted(_defused(name)) for name in result.table.column_names]
    return "".join(",".join(row) + "\r\n" for row in (header, *zip(*columns, strict=True))).encode()


def _cells(values: list[Any], kind: SqlType) -> list[str]:
    write = _defused if kind.id in _FREE_TEXT else as_text
    return ["" if value is None else _quoted(write(value)) for value in values]


def _defused(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
