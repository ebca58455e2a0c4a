"""`explain`, as people read it."""

from collections.abc import Iterator
from typing import Any

import msgspec

from worldstore.cli.terminal import show
from worldstore.cli.views import show_table

SESSION_NOTE = "Its persistence is Session, so it is gone when the world is next opened. `persistence: Saved` keeps it."


def show_archetype(body: bytes) -> None:
    found = msgspec.json.decode(body)
    variant = "" if found["variant"] is None else f"#{found['variant']}"
    show(f"{found['id']}{variant}, defined at {_place(found['defined_at'])}", style="bold")
    if found["persistence"] == "Session":
        show(SESSION_NOTE)
    rows = [[name, _json(found[name]), _place(origin)] for name, origin in found["setting_origins"].items()]
    rows += [["optional", _json(found["optional"]), ""]] if found["optional"] else []
    for table, row in found["components"].items():
        rows += [*_fields(table, row, found["origins"][table])] or [[table, "()", ""]]
    _section(["field", "value", "set at"], rows)
    _section(
        ["variant", "priority", "when"],
        [[v["id"], v["priority"], v["when"] or "(fallback)"] for v in found["variants"]],
    )
    _section(["child", "archetype", "offset"], [[name, *child.values()] for name, child in found["children"].items()])


def _fields(table: str, row: dict[str, Any], origins: dict[str, Any], path: str = "") -> Iterator[list[str]]:
    for name, value in row.items():
        if isinstance(value, dict) and value and all(f"{path}{name}.{inner}" in origins for inner in value):
            yield from _fields(table, value, origins, f"{path}{name}.")
        else:
            yield [f"{table}.{path}{name}", _json(value), _place(origins[path + name])]


def _section(names: list[str], rows: list[list[Any]]) -> None:
    if rows:
        show("")
        show_table(names, rows, [False] * len(names))


def _place(origin: dict[str, Any] | None) -> str:
    if origin is None:
        return "(default)"
    return f"{origin['file']}:{origin['line']}{' (default)' if origin.get('default') else ''}"


def _json(value: Any) -> str:
    return msgspec.json.encode(value).decode()
