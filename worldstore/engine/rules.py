"""Which tables each constraint concerns, worked out once so that other tables pay nothing for it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress, repeat
from operator import contains

from worldstore.declare.marks import OnDelete
from worldstore.declare.placements import ModelAttachment, ModelPlayback, names_a_model
from worldstore.tables.index import Index
from worldstore.tables.row_map import BLOCK_BITS
from worldstore.tables.table import Table


@dataclass(frozen=True)
class Reference:
    """A column with a delete policy, and an index that starts with it."""

    table: Table
    field: int
    policy: OnDelete
    index: Index

    def __str__(self) -> str:
        return f"{self.table.schema.cls.__name__}.{self.table.schema.fields[self.field].name}"


class Rules:
    def __init__(self, declared: Sequence[Table], parents: Table) -> None:
        self.components = [table for table in declared if table.schema.kind == "component"]
        self._blocks = [table.row_map.starts for table in self.components]
        self._positions = {table: at for at, table in enumerate(self.components)}
        tables = [*declared, parents]
        self.references = [
            Reference(table, field, policy, next(i for i in table.indexes if i.schema.columns[0] == field))
            for table in tables
            for field, policy in table.schema.delete_policies.items()
        ]
        self.restricting = [reference for reference in self.references if reference.policy is OnDelete.RESTRICT]
        self.acting = [reference for reference in self.references if reference.policy is not OnDelete.RESTRICT]
        self.holding = next((each for each in self.references if each.table.schema.cls is ModelAttachment), None)
        """`None` in a world without model assets."""
        self.model_columns = [
            (table, at)
            for table in self.components
            for at, field in enumerate(table.schema.fields)
            if names_a_model(field)
        ]
        self.links = None if self.holding is None else self.holding.table
        """The table of attachments. It is false while nothing is held."""
        self.posing = {table for table, _ in self.model_columns} | {
            table
            for table in self.components
            if table.schema.cls in (ModelAttachment, ModelPlayback)
            or table.schema.bindings.keys() & {"position", "yaw", "scale"}
        }
        """The components that say where an entity's sockets are."""

        self.checked = {t for t in tables if t.schema.delete_policies or any(i.unique for i in t.schema.indexes)}
        """The tables with a unique or a delete-policy column."""
        self.special = {*self.checked, *(table for table in tables if not table.schema.logs_updates)}
        """The tables whose rows a commit cannot simply log."""

        by_class = {table.schema.cls: table for table in tables}
        self.shape: dict[Table, list[tuple[Table, Table, bool]]] = {}
        """For each component, the rules that name it: `(one, other, True)` if one requires the other, or `False`."""
        for table in self.components:
            for classes, required in ((table.schema.requires, True), (table.schema.forbids, False)):
                for other in map(by_class.__getitem__, classes):
                    for named in (table, other):
                        self.shape.setdefault(named, []).append((table, other, required))

    def components_near(self, entity: int, written: Iterable[Table]) -> list[Table]:
        """In order, the components that are `written` or have an id near `entity`. No other can have a row for it."""
        near = list(map(contains, self._blocks, repeat(entity >> BLOCK_BITS)))
        for table in written:
            if table in self._positions:
                near[self._positions[table]] = True
        return list(compress(self.components, near))
