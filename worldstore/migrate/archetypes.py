"""Brings stored templates, kinds and records into line with the migrated components.

An entity follows its archetype in whatever equals its stored template. So a template changes as the rows did, except
in a field that a file wrote. That takes the archetype's present value, which leaves following nothing to overwrite.
"""

import hashlib
from collections.abc import Iterator
from typing import Any

import msgspec

from worldstore.declare import json_form
from worldstore.declare.reflection import reflected_type
from worldstore.engine.records import Rows
from worldstore.migrate.plan import template_name
from worldstore.migrate.sheet import Sheet
from worldstore.migrate.widening import Lossy, widener
from worldstore.migrate.workspace import Workspace

_Key = tuple[str | None, str | None, str | None]


def update_archetypes(space: Workspace) -> None:
    stale, components = space.opened_components(), space.declared_components()
    if not stale and not any(sheet.touched for sheet in components.values()):
        return
    templates, kinds = _Templates(space, stale, components), space.open("_kinds")
    kinds["definition"] = [templates.migrated(*key)[0] for key in kinds.rows("archetype", "variant", "definition")]
    fields = {
        f"{sheet.origin}.{old}": f"{name}.{new}"
        for name, sheet in space.sheets.items()
        for old, new in sheet.renamed_columns().items()
    }
    tables = {sheet.origin: name for name, sheet in components.items() if sheet.origin}
    kinds["bound"] = [tuple(sorted(_renamed(names, stale, fields))) for names in kinds["bound"]]
    kinds["extras"] = [tuple(_renamed(names, stale, tables)) for names in kinds["extras"]]
    space.absent.fold(
        stale, [(space.targets[name], components[name]) for name in sorted(components)], templates.migrated
    )
    templates.store()


def _renamed(names: tuple[str, ...], stale: set[str], present: dict[str, str]) -> Iterator[str]:
    for name in names:
        if name.partition(".")[0] not in stale:
            yield name
        elif name in present:
            yield present[name]


class _Templates:
    def __init__(self, space: Workspace, stale: set[str], components: dict[str, Sheet]) -> None:
        self._space = space
        self._stale = stale
        self._successors = {sheet.origin: (name, sheet) for name, sheet in components.items()}
        self._migrated: dict[_Key, tuple[str | None, Rows]] = {}

    def migrated(self, archetype: str | None, variant: str | None, definition: str | None) -> tuple[str | None, Rows]:
        """One that changes gets a new hash: the old must mean the old values, should they be declared again."""
        key = archetype, variant, definition
        if key not in self._migrated:
            old, new = self._space.absent.templates[definition], {}
            declared = self._space.plan.templates.get(template_name(archetype, variant), {})
            for table, row in old.items():
                if table not in self._stale:
                    new[table] = row
                elif table in self._successors:
                    name, sheet = self._successors[table]
                    new[name] = dict(self._fields(name, sheet, row, declared.get(name, {})))
            if definition and msgspec.json.encode(new) != msgspec.json.encode(old):
                definition = hashlib.sha256(msgspec.json.encode([definition, new])).hexdigest()[: len(definition)]
            self._migrated[key] = definition, new
        return self._migrated[key]

    def store(self) -> None:
        sheet = self._space.open("_templates")
        tags = dict(zip(sheet["definition"], sheet["tags"], strict=True))
        rows = {new: (tags[key[2]], components) for key, (new, components) in self._migrated.items() if new}
        sheet["definition"], sheet["tags"] = list(rows), [tags for tags, _ in rows.values()]
        sheet["components"] = [msgspec.json.encode(components).decode() for _, components in rows.values()]

    def _fields(
        self, table: str, sheet: Sheet, stored: dict[str, Any], declared: dict[str, Any]
    ) -> Iterator[tuple[str, Any]]:
        plan = self._space.plan
        for name in (column.name for column in self._space.targets[table].columns):
            column, path = sheet.columns[name], f"{table}.{name}"
            written = column.written
            if column.origin and not written:
                old = reflected_type(column.origin.type)
                try:
                    convert = widener(old, column.kind, path, plan)
                except Lossy:
                    written = True
                else:
                    if column.origin.name in stored:
                        cell = convert(json_form.parser(old, {})(stored[column.origin.name]))
                        yield name, json_form.writer(column.kind)(cell)
                    continue
            if written and name in declared:
                yield name, declared[name]
            elif path in plan.defaults:
                yield name, plan.defaults[path]
