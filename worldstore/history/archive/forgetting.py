"""Keeps what has `history=False` out of archives and exports, also where it is inside an entity's record."""

from collections.abc import Set
from typing import Any

import msgspec

from worldstore.declare.stored import StoredSchema, StoredTable
from worldstore.declare.types import Cells
from worldstore.engine.events import forgotten_kinds
from worldstore.storage.state import State
from worldstore.tables.table import Table

HOLDING_RECORDS = ("_archived", "_offline")
"""Their last column is an entity's record."""


def without_history(schema: StoredSchema) -> set[str]:
    return {table.name for table in schema.tables if not table.history}


def hidden_today(state: State) -> set[str]:
    """The tables with `history=False`, and those that had it when they were last declared."""
    return without_history(state.schema) | _dormant_without_history(state)


def _dormant_without_history(state: State) -> set[str]:
    table = state.by_name.get("_dormant_tables")
    texts = [] if table is None else table.gather(range(len(table)), [1])[0].tolist()
    return {each.name for each in (msgspec.json.decode(text, type=StoredTable) for text in texts) if not each.history}


def forget(state: State, tables: Set[str]) -> None:
    """Take the rows of `tables` out of a state that is nobody else's."""
    for name in tables & state.by_name.keys():
        clear(state.by_name[name])
    components = {table.name for table in state.schema.tables if table.kind == "component" and table.name in tables}
    components |= _forget_dormant(state)
    for table in (state.by_name[name] for name in HOLDING_RECORDS if components and name in state.by_name):
        for entity in table.entities().tolist():
            if (left := without_components(cells := table.read(entity) or (), components)) is not cells:
                table.put(entity, left)


def _forget_dormant(state: State) -> set[str]:
    """Gives the tables that are no longer declared, and had `history=False` when they were."""
    if not (found := _dormant_without_history(state)):
        return found
    rows = state.by_name["_dormant"]
    for name in found:
        state.by_name["_dormant_tables"].put(name, None)
    for entity in rows.entities().tolist():
        left = _without(msgspec.json.decode((rows.read(entity) or ())[0]), found)
        rows.put(entity, (msgspec.json.encode(left).decode(),) if left else None)
    return found


def without_components(cells: Cells, components: Set[str]) -> Cells:
    """Of a row of one of `HOLDING_RECORDS`."""
    if not any(f'"{name}"' in cells[-1] for name in components):
        return cells
    record = msgspec.json.decode(cells[-1])
    for holder, key in (
        (record, "bound"),
        (record, "extras"),
        *((record["patch"], key) for key in ("changed", "added")),
    ):
        if key in holder:
            holder[key] = _without(holder[key], components)
    record["links"] = [link for link in record.get("links", ()) if link["component"] not in components]
    return (*cells[:-1], msgspec.json.encode(record).decode())


def _without(rows: dict[str, Any], tables: Set[str]) -> dict[str, Any]:
    return {name: row for name, row in rows.items() if name not in tables}


def forgotten_events(state: State) -> list[str]:
    return forgotten_kinds(state.by_name["_properties"].read)


def clear(table: Table) -> None:
    rows = range(len(table))
    if not rows:
        return
    if table.first_field:
        table.delete_many(table.entities())
        return
    for cells in zip(*(column.tolist() for column in table.gather(rows, range(len(table.schema.fields)))), strict=True):
        table.put(table.schema.key_of(cells), None)
