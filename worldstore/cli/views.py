"""Replies as people read them. Each view takes a route's JSON, so a server and an opened folder look the same."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import msgspec
from rich.cells import cell_len

from worldstore.cli.terminal import show, show_json, visible, warn
from worldstore.declare.identity import ADMIN
from worldstore.errors import Diagnostic, printable

MAX_PADDED_WIDTH = 60
"""A longer cell is shown whole, and pushes along the rest of its own row only."""

_NUMBER_TYPES = ("INT", "INTEGER", "FLOAT", "DOUBLE")


def show_result(body: bytes) -> None:
    result = msgspec.json.decode(body)["result"]
    show("ok" if result is None else _text(result))


def show_spawned(body: bytes) -> None:
    show(*msgspec.json.decode(body)["result"])


def show_rows(body: bytes) -> None:
    reply = msgspec.json.decode(body)
    columns, rows = reply["columns"], reply["rows"]
    show_table([column["name"] for column in columns], rows, [_is_number(column["type"]) for column in columns])
    show(f"({counted(len(rows), 'row')})", style="dim")


def show_log(body: bytes) -> None:
    rows = [
        [
            entry["tx"],
            entry["time"],
            "admin" if entry["caller"] == str(ADMIN) else entry.get("token", entry["caller"]),
            entry["reducer"],
            ", ".join(f"{table} {count}" for table, count in entry["changed"].items()),
            "(not kept)" if entry["arguments"] is None else entry["arguments"],
        ]
        for entry in msgspec.json.decode(body)["transactions"]
    ]
    show_table(["tx", "time", "caller", "reducer", "changed", "arguments"], rows, [True, *[False] * 5])


def show_diagnostics(diagnostics: Sequence[Diagnostic], ok: bool, as_json: bool) -> None:
    if as_json:
        show_json(diagnostics_report(diagnostics, ok))
    else:
        list_diagnostics(diagnostics)
    if diagnostics:
        warn(f"Found {counted(len(diagnostics), 'problem')}.", style="red")
    elif not as_json:
        show("No problems found.")


def diagnostics_report(diagnostics: Sequence[Diagnostic], ok: bool) -> dict[str, Any]:
    # A file's name need not be UTF-8.
    described = [
        {name: printable(value) if isinstance(value, str) else value for name, value in asdict(found).items()}
        for found in diagnostics
    ]
    return {"schema": 1, "ok": ok, "diagnostics": described}


def list_diagnostics(diagnostics: Sequence[Diagnostic]) -> None:
    for found in diagnostics:
        warn(f"{found.severity} ({found.code}): {found}")
        if found.source:
            text = found.source.replace("\t", " ")
            warn(f"    {text}")
            if found.column and found.column <= len(text) + 1:
                warn("    " + " " * cell_len(visible(text[: found.column - 1])) + "^")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def show_table(names: Sequence[str], rows: Sequence[Sequence[Any]], to_the_right: Sequence[bool]) -> None:
    """rich's own table folds or cuts cells to fit the terminal, which would break ids, and is slow on many rows."""
    cells = [[visible(_text(value)) for value in row] for row in (names, *rows)]
    widths = [min(MAX_PADDED_WIDTH, max(map(cell_len, column))) for column in zip(*cells, strict=True)]
    header, *body = ("  ".join(map(_padded, row, widths, to_the_right)).rstrip(" ") for row in cells)
    show(header, style="bold")
    show("  ".join("-" * width for width in widths), style="dim")
    show(*body)


def _padded(text: str, width: int, to_the_right: bool) -> str:
    padding = " " * (width - cell_len(text))
    return padding + text if to_the_right else text + padding


def _is_number(sql_type: str) -> bool:
    return sql_type.endswith(_NUMBER_TYPES) or (sql_type.startswith("DECIMAL") and sql_type.endswith(")"))


def _text(value: Any) -> str:
    if value is None:
        return "NULL"
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
