"""Auto-increment counters. They are named by table and column ids, which a migration changes."""

from collections.abc import Iterator

import numpy as np

from worldstore.declare import types as t
from worldstore.declare.stored import StoredSchema, StoredTable
from worldstore.migrate.refusals import unfit
from worldstore.migrate.sheet import Column, Sheet, key_names
from worldstore.migrate.workspace import Workspace

_UNUSED = "unused:"
"""Starts the name of a counter whose column is dormant or gone. It is kept, since the column may return."""

Place = tuple[str, str]


def carry_counters(space: Workspace) -> None:
    """Each follows its column, and rows that have a 0 in a new or written one get the next values."""
    sheet, places = space.open("_counters"), {name: place for place, name in _names(space.source.schema).items()}
    others: dict[str, int] = {}
    stored: dict[Place, int] = {}
    for name, last in sheet.rows("name", "last"):
        table, _, column = name.removeprefix(_UNUSED).rpartition(".")
        if name in places or name.startswith(_UNUSED):
            place = places.get(name, (table, column))
            stored[place] = max(last, stored.get(place, 0))
        else:
            others[name] = last
    carried = {new: stored.pop(old) for old, new in _moves(space) if old in stored}
    for name, target in space.targets.items():
        for declared in target.columns if name in space.sheets else ():
            if declared.auto_increment:
                last = max(carried.get((name, declared.name), 0), _inherited(space, name, stored))
                carried[name, declared.name] = _number(space.sheets[name], target, declared.name, last)
    names = _names(space.plan.schema)
    for place, last in (*stored.items(), *carried.items()):
        name = names.get(place, _UNUSED + ".".join(place))
        if last > others.get(name, 0):
            others[name] = last
    sheet["name"], sheet["last"] = list(others), list(others.values())


def _names(schema: StoredSchema) -> dict[Place, str]:
    return {(table.name, c.name): f"{table.id}.{c.id}" for table in schema.tables for c in table.columns}


def _moves(space: Workspace) -> Iterator[tuple[Place, Place]]:
    for name, shape in space.unopened.items():
        yield from (((name, column.name),) * 2 for column in shape.columns)
    for name, sheet in space.sheets.items():
        yield from (((sheet.origin or "", old), (name, new)) for old, new in sheet.renamed_columns().items())


def _inherited(space: Workspace, name: str, orphans: dict[Place, int]) -> int:
    """SQL can move a column where it cannot be followed, so any table that may have got it takes its counter too."""
    sheet = space.sheets[name]
    tables = {name, sheet.origin, *space.plan.former.get(name, ())}
    if sheet.origin is None and sheet.touched:
        tables |= space.stored.keys() - space.unopened.keys()
    return max((last for (table, _), last in orphans.items() if table in tables), default=0)


def _number(sheet: Sheet, target: StoredTable, name: str, last: int) -> int:
    """Gives the last value handed out."""
    column = sheet.columns[name]
    last = max(last, int(column.cells.max(initial=0)))
    blank = np.flatnonzero(column.cells == 0).tolist() if _zero_is_blank(column) else []
    if blank:
        if isinstance(column.kind, t.IntType) and last + len(blank) > column.kind.high:
            raise unfit([f"{target.name}.{name} is a {t.describe(column.kind)}, too small to number every row"])
        # A new column that is itself the key leaves the old key to decide.
        keys = list(sheet.rows(*key_names(target), *(key for key in key_names(sheet.shape) if key in sheet.columns)))
        column.cells = column.cells.copy()
        numbers = np.arange(len(blank), dtype=np.uint64) + np.uint64(last + 1)
        column.cells[sorted(blank, key=keys.__getitem__)] = numbers
    return last + len(blank)


def _zero_is_blank(column: Column) -> bool:
    """In a column that only now counts, a stored 0 is a value that something may refer to."""
    return column.origin is None or column.origin.auto_increment
