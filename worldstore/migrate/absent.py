"""Offline and archived entities. Their records are expanded into rows, migrated with the rest, and folded back."""

from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from worldstore.declare import json_form
from worldstore.declare import types as t
from worldstore.declare.arrow_form import Array
from worldstore.declare.reflection import reflected_type
from worldstore.declare.stored import StoredTable
from worldstore.engine.links import entities_in
from worldstore.engine.records import Rows
from worldstore.migrate.sheet import ENTITY_ID, Sheet, record_type
from worldstore.tables import grid

_NO_VALUE = msgspec.Raw(b"?")
"""Stands for a field that a template leaves out. No value is written like it."""

Record = dict[str, Any]
"""The JSON of an `engine.records.Record`. Keys that are not known here stay as they are."""


class Absent:
    def __init__(self, offline: Sheet, archived: Sheet, templates: Sheet) -> None:
        self._holders = offline, archived
        self._archived = archived
        self.templates: dict[str | None, Rows] = {None: {}} | {
            definition: msgspec.json.decode(text) for definition, text in templates.rows("definition", "components")
        }
        """As they were stored."""

    @cached_property
    def records(self) -> dict[int, Record]:
        rows = (row for sheet in self._holders for row in sheet.rows(ENTITY_ID, "record"))
        return {entity: msgspec.json.decode(text) for entity, text in rows}

    def expand(self, shape: StoredTable) -> Sheet:
        """The rows that the absent entities have of a stored component."""
        name, rows = shape.name, []
        parsers = [(column.name, json_form.parser(reflected_type(column.type), {})) for column in shape.columns]
        for entity, record in self.records.items():
            patch = record["patch"]
            inherited = None if name in patch["removed"] else self.templates[record["definition"]].get(name)
            row = patch["changed"].get(name, patch["added"].get(name, inherited))
            row = record.get("extras", {}).get(name, row)
            if row is not None:
                row = row | record["bound"].get(name, {})
                rows.append((entity, *[parse(row[field]) for field, parse in parsers]))
        return Sheet.of_rows(shape, rows)

    def fold(
        self,
        stale: Collection[str],
        components: list[tuple[StoredTable, Sheet]],
        template_for: Callable[[str | None, str | None, str | None], tuple[str | None, Rows]],
    ) -> None:
        """Replace what the records say of the `stale` components by the rows of `components`."""
        ids = np.fromiter(self.records, np.uint64)
        folders = [_Folder(shape, sheet, ids) for shape, sheet in components]
        for entity, record in self.records.items():
            record["definition"], template = template_for(record["archetype"], record["variant"], record["definition"])
            bound, extras = record["bound"], record.get("extras", {})
            _forget(record, stale)
            for folder in folders:
                folder.fold(entity, record, template, bound, extras)
            record["links"].sort(key=lambda link: link["component"])
        for sheet in self._holders:
            sheet["record"] = [msgspec.json.encode(self.records[id]).decode() for id in sheet[ENTITY_ID].tolist()]
        self._place(stale, [folder for folder in folders if folder.shape.spatial])

    def _place(self, stale: Collection[str], spatial: list["_Folder"]) -> None:
        places: list[tuple[str | None, int]] = []
        for entity, placed_by, chunk in self._archived.rows(ENTITY_ID, "placed_by", "chunk"):
            having = [folder for folder in spatial if entity in folder.rows]
            if having and (placed_by is None or placed_by in stale):
                folder = next((folder for folder in having if folder.origin == placed_by), having[0])
                places.append((folder.shape.name, folder.chunk(entity)))
            else:
                places.append((None, 0) if placed_by in stale else (placed_by, chunk))
        self._archived["placed_by"] = [name for name, _ in places]
        self._archived["chunk"] = [chunk for _, chunk in places]


def _forget(record: Record, stale: Collection[str]) -> None:
    patch = record["patch"]
    for holder, key in ((patch, "changed"), (patch, "added"), (record, "bound"), (record, "extras")):
        if key in holder:
            holder[key] = {name: row for name, row in holder[key].items() if name not in stale}
    patch["removed"] = [name for name in patch["removed"] if name not in stale]
    record["links"] = [link for link in record["links"] if link["component"] not in stale]


class _Folder:
    """Writes one migrated component into records, as `engine.records.capture` would."""

    def __init__(self, shape: StoredTable, sheet: Sheet, absent: Array) -> None:
        self.shape, self.origin = shape, sheet.origin
        wanted = np.flatnonzero(np.isin(sheet[ENTITY_ID], absent))
        names = [ENTITY_ID, *(column.name for column in shape.columns)]
        self.rows = {row[0]: row[1:] for row in zip(*(sheet[name][wanted].tolist() for name in names), strict=True)}
        self._renamed = sheet.renamed_columns()
        self._to_json = json_form.writer(record_type(shape))
        kinds = [(at, column.name, reflected_type(column.type)) for at, column in enumerate(shape.columns)]
        self._linking = [(at, name, kind) for at, name, kind in kinds if t.ENTITY in t.walk(kind)]

    def fold(self, entity: int, record: Record, template: Rows, was_bound: Rows, extras: Mapping[Any, Any]) -> None:
        name, patch, cells = self.shape.name, record["patch"], self.rows.get(entity)
        if cells is None:
            patch["removed"] += [name] if name in template else []
            return
        row = self._to_json(cells)
        bound = {
            new: row[new] for old in was_bound.get(self.origin or "", ()) if (new := self._renamed.get(old)) in row
        }
        if bound:
            record["bound"][name] = bound
        if self.origin in extras:
            record["extras"][name] = row
            return
        if name not in template:
            patch["added"][name] = row
        # As text, in which -0.0 is not 0.0 and the order of a dict counts.
        elif msgspec.json.encode(row) != msgspec.json.encode(dict.fromkeys(row, _NO_VALUE) | template[name] | bound):
            patch["changed"][name] = row
        for at, field, kind in self._linking:
            targets = entities_in(kind, cells[at])
            record["links"] += [{"component": name, "field": field, "target": str(target)} for target in targets]

    def chunk(self, entity: int) -> int:
        row = {column.name: cell for column, cell in zip(self.shape.columns, self.rows[entity], strict=True)}
        space = row[self.shape.space] if self.shape.space else 0
        return grid.chunk_of(space, [row[axis] for axis in self.shape.spatial], self.shape.chunk_size or 1)
