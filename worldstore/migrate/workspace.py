"""The tables of a state that is being migrated. One becomes a `Sheet` only when something needs to change it."""

from functools import cached_property

import numpy as np

from worldstore.declare import arrow_form
from worldstore.declare import types as t
from worldstore.declare.arrow_form import Array
from worldstore.declare.reflection import reflected_type
from worldstore.declare.stored import StoredTable
from worldstore.migrate import dormant
from worldstore.migrate.absent import Absent
from worldstore.migrate.plan import Plan
from worldstore.migrate.sheet import ENTITY_ID, Sheet, all_columns, batches
from worldstore.storage.state import State


class Workspace:
    """The source is only read."""

    def __init__(self, source: State, plan: Plan) -> None:
        self.source = source
        self.plan = plan
        self.targets = {table.name: table for table in plan.schema.tables}
        self.dormant = dormant.shapes(source)
        self.stored = {table.name: table for table in source.schema.tables} | self.dormant
        """Every table that the source has rows for."""
        self.unopened = dict(self.stored)
        self.sheets: dict[str, Sheet] = {}
        """By their present names."""
        self.changes: list[str] = []
        self.warnings: list[str] = []

    def __contains__(self, name: str) -> bool:
        return name in self.sheets or name in self.unopened

    def names(self) -> list[str]:
        """Those of the world's own tables."""
        return sorted(name for name in (*self.sheets, *self.unopened) if not is_builtin(name))

    def open(self, name: str) -> Sheet:
        if name not in self.sheets:
            shape = self.unopened.pop(name)
            if name in self.dormant:
                sheet = dormant.wake(shape, self.open("_dormant"), self.source)
                if shape.kind == "component":
                    sheet.keep(np.isin(sheet[ENTITY_ID], self.entities))
            else:
                table = self.source.by_name[name]
                sheet = Sheet.of(shape, next(batches(table, len(table) or 1)))
                if shape.kind == "component" and not is_builtin(name):
                    sheet.extend(self.absent.expand(shape))
            self.sheets[name] = sheet
        return self.sheets[name]

    def create(self, shape: StoredTable) -> None:
        """Empty, or with a singleton's defaults."""
        sheet = self.sheets[shape.name] = Sheet.of_rows(shape, [])
        sheet.origin = None
        for name, column in sheet.columns.items():
            column.origin = None
            if shape.kind == "singleton":
                column.cells = arrow_form.repeat(column.kind, self.plan.default(f"{shape.name}.{name}", column.kind), 1)

    def take(self, name: str) -> Sheet:
        self.open(name)
        return self.sheets.pop(name)

    def declared(self, name: str) -> dict[str, t.Type]:
        """The columns of a table, or none if it is not declared."""
        target = self.targets.get(name)
        return {column.name: reflected_type(column.type) for column in all_columns(target)} if target else {}

    def opened_components(self) -> set[str]:
        """The stored names of the components that templates and records must be told about."""
        components = {name for name, shape in self.stored.items() if shape.kind == "component"}
        return {name for name in components - self.unopened.keys() if not is_builtin(name)}

    def declared_components(self) -> dict[str, Sheet]:
        """Those that are open."""
        components = {name for name, shape in self.targets.items() if shape.kind == "component"}
        return {name: sheet for name, sheet in self.sheets.items() if name in components and not is_builtin(name)}

    @cached_property
    def absent(self) -> Absent:
        return Absent(self.open("_offline"), self.open("_archived"), self.open("_templates"))

    @cached_property
    def live(self) -> Array:
        return self.source.by_name["_entities"].entities()

    @cached_property
    def entities(self) -> Array:
        """Live or absent."""
        return all_entities(self.source)


def all_entities(state: State) -> Array:
    names = (name for name in ("_entities", "_offline", "_archived") if name in state.by_name)
    return np.concatenate([state.by_name[name].entities() for name in names])


def is_builtin(name: str) -> bool:
    return name.startswith("_")
