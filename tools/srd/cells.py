"""How values are spelled in the CSV files."""

import csv
import re
from pathlib import Path
from typing import Any

Row = dict[str, Any]


def slug(name: str) -> str:
    """`artisans-tools`, for `Artisan's Tools`."""
    return "-".join(re.findall(r"[a-z0-9]+", name.lower().replace("'", "")))


def keys(references: list[dict[str, Any]]) -> list[str]:
    return [reference["index"] for reference in references]


def dice(text: str) -> str:
    """`2d8+2`, for `2d8 + 2`."""
    compact = text.replace(" ", "")
    if not re.fullmatch(r"\d+(d\d+)?([+-](\d+(d\d+)?|MOD))?", compact):
        raise ValueError(f"{text!r} is not a roll of dice")
    return compact


def cell(value: object) -> str:
    match value:
        case None:
            return ""
        case bool():
            return "true" if value else "false"
        case float():
            return f"{value:g}"
        case list():
            return "|".join(map(cell, value))
        case _:
            return str(value)


def write_csv(rows: list[Row], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows({column: cell(value) for column, value in row.items()} for row in rows)
