"""Puts away the tables that are no longer declared, and says so."""

import numpy as np

from worldstore.migrate import dormant
from worldstore.migrate.sheet import ENTITY_ID, Sheet
from worldstore.migrate.workspace import Workspace


def retire_undeclared(space: Workspace) -> None:
    sleeping = {name: sheet for name, sheet in space.sheets.items() if name not in space.targets}
    for name, sheet in sleeping.items():
        if sheet.origin not in space.dormant:
            if sheet.shape.kind == "component":
                _drop_extras(space, sheet)
            space.changes.append(f"table {name} is no longer declared")
            if len(sheet):
                space.warnings.append(_warning(space, name, sheet))
    woken = space.dormant.keys() - space.unopened.keys()
    if sleeping or woken:
        dormant.store(sleeping, woken, space.open("_dormant_tables"), space.open("_dormant"))


def _drop_extras(space: Workspace, sheet: Sheet) -> None:
    """The next restart would have taken them away, and they must not return as lasting ones."""
    kinds = [id for id, extras in space.open("_kinds").rows("id", "extras") if sheet.origin in extras]
    if kinds:
        entities = space.open("_entities")
        absent = [id for id, record in space.absent.records.items() if sheet.origin in record.get("extras", ())]
        having = np.concatenate((entities[ENTITY_ID][np.isin(entities["kind"], kinds)], np.array(absent, np.uint64)))
        sheet.keep(~np.isin(sheet[ENTITY_ID], having))


def _warning(space: Workspace, name: str, sheet: Sheet) -> str:
    text = f"The table {name} is no longer declared. Its rows ({len(sheet)}) are kept out of view, and return with it."
    new = [other for other, made in space.sheets.items() if made.origin is None and _alike(sheet, made)]
    return f'{text} If it is now {" or ".join(new)}, give that class renamed_from="{name}".' if new else text


def _alike(old: Sheet, new: Sheet) -> bool:
    """Of one kind, with the same types or with a field in common."""
    (was, old_types), (now, new_types) = (
        ({column.name for column in shape.columns}, [column.type for column in shape.columns])
        for shape in (old.shape, new.shape)
    )
    comparable = old.shape.kind == new.shape.kind and not new.shape.name.startswith("_")
    return comparable and (old_types == new_types or bool(was & now))
