"""The archive lacks what has `history=False`, so a restore from it takes those rows from the present."""

from collections.abc import Set

import msgspec

from worldstore.declare import json_form
from worldstore.declare.types import Cells
from worldstore.engine.archived import components_json, decode_record
from worldstore.engine.records import Rows
from worldstore.history.archive.forgetting import HOLDING_RECORDS, clear
from worldstore.history.restoring import copy_rows
from worldstore.storage.state import State


def carry(present: State, restored: State, names: Set[str]) -> None:
    """Each row goes to where its entity is in the restored state: a table, or its record. Strays are left in."""
    for name in names:
        clear(restored.by_name[name])
        copy_rows(present.by_name[name], restored.by_name[name])
    components = {name for name in names if restored.by_name[name].first_field}
    for holder in HOLDING_RECORDS if components else ():
        for entity in filter(restored.by_name["_entities"].has, present.by_name[holder].entities().tolist()):
            for name, cells in present_cells(present, entity, components).items():
                restored.by_name[name].put(entity, cells)
        for entity in (table := restored.by_name[holder]).entities().tolist():
            if rows := _present_rows(present, entity, components):
                *columns, text = table.read(entity) or ()
                record = decode_record(text)
                record.patch.added |= rows
                record.patch.removed = [name for name in record.patch.removed if name not in rows]
                table.put(entity, (*columns, msgspec.json.encode(record).decode()))


def present_cells(present: State, entity: int, components: Set[str]) -> dict[str, Cells]:
    """Those that the entity has, be it live or absent."""
    rows = _present_rows(present, entity, components)
    return {name: json_form.parser(present.by_name[name].schema.record, {})(row) for name, row in rows.items()}


def _present_rows(present: State, entity: int, components: Set[str]) -> Rows:
    for cells in filter(None, (present.by_name[holder].read(entity) for holder in HOLDING_RECORDS)):
        record = decode_record(cells[-1])
        template = present.by_name["_templates"].read(record.definition)
        rows = components_json(record, msgspec.json.decode(template[-1]) if template else {})
        return {name: row for name, row in rows.items() if name in components}
    found = ((present.by_name[name], present.by_name[name].read(entity)) for name in components)
    return {table.schema.name: table.codec.to_json(cells) for table, cells in found if cells is not None}
