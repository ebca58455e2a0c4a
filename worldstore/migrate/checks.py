"""The declared constraints, against migrated rows. Each violation names a row."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from worldstore.declare import json_form
from worldstore.declare import types as t
from worldstore.declare.arrow_form import Array
from worldstore.declare.marks import REGION_SHIFT
from worldstore.declare.schema import CHUNK_BIAS, SPACE_COUNT
from worldstore.declare.stored import StoredTable
from worldstore.declare.values import Mismatch, StaticKeys
from worldstore.engine.write_set import REGION_PROPERTY
from worldstore.errors import quote
from worldstore.migrate.refusals import unfit
from worldstore.migrate.sheet import ENTITY_ID, Sheet, batches, key_names
from worldstore.migrate.sql_text import call, quoted
from worldstore.migrate.workspace import Workspace, all_entities, is_builtin
from worldstore.storage.state import State


def check_storable(space: Workspace) -> None:
    """What a table and its indexes could not even hold."""
    found = []
    for name, sheet in space.sheets.items():
        if name in space.targets and not is_builtin(name):
            target = space.targets[name]
            found += [*_check_ranges(sheet, target), *_check_keys(space, sheet, target)]
    if found:
        raise unfit(found)


def check_static_keys(space: Workspace, keys: StaticKeys) -> None:
    """In the columns that are new, retyped or written. A key may have gone from the others for good reason."""
    found = []
    for name in (name for name in space.sheets if name in space.targets):
        sheet, target = space.sheets[name], space.targets[name]
        for field, column in sheet.columns.items():
            changed = column.written or column.origin is None or column.origin.type != column.type
            if changed and any(isinstance(kind, t.RefType) for kind in t.walk(column.kind)):
                write, parse, cells = json_form.writer(column.kind), json_form.parser(column.kind, keys), column.cells
                for cell, row in dict(zip(cells.tolist(), range(len(cells)), strict=True)).items():
                    try:
                        parse(write(cell))
                    except Mismatch as mismatch:
                        found.append(f"{name}.{field} of {sheet.describe_row(target, row)}: {mismatch.problem}")
                        break
    if found:
        raise unfit(found)


def check_constraints(state: State) -> None:
    """The rules that span rows. As ever, they bind an absent entity only when it returns."""
    found, statements, entities = [], [], all_entities(state)
    for shape in (shape for shape in state.schema.tables if not is_builtin(shape.name)):
        table = state.by_name[shape.name]
        if shape.unique or any(column.on_delete for column in shape.columns):
            sheet = Sheet.of(shape, next(batches(table, len(table) or 1)))
            found += [*_check_unique(sheet, shape), *_check_references(sheet, shape, entities, state)]
        for other in shape.requires:
            for entity in np.setdiff1d(table.entities(), state.by_name[other].entities(), assume_unique=True)[:1]:
                found.append(f"{shape.name} requires {other}, which entity {entity} lacks")
                query = f'select "entity_id" from {quoted(shape.name)} except select "entity_id" from {quoted(other)}'
                statements.append(call("insert", other, query))
        for other in shape.forbids:
            for entity in np.intersect1d(table.entities(), state.by_name[other].entities(), assume_unique=True)[:1]:
                found.append(f"{shape.name} forbids {other}, and entity {entity} has both")
    if found:
        raise unfit(found, statements)


def _check_keys(space: Workspace, sheet: Sheet, target: StoredTable) -> Iterator[str]:
    if target.kind == "singleton":
        if sheet.touched and len(sheet) != 1:
            yield f"the singleton {target.name} has {len(sheet)} rows"
    elif sheet.touched or sheet.origin in space.dormant or target.primary_key != sheet.shape.primary_key:
        for _, row in _repeats([sheet[name] for name in key_names(target)]):
            yield f"{target.name} has {sheet.describe_row(target, row)} twice"
    if target.kind == "component" and sheet.touched:
        for entity in sheet[ENTITY_ID][~np.isin(sheet[ENTITY_ID], space.entities)][:1]:
            yield f"{target.name} has a row for entity {entity}, which does not exist"


def _check_ranges(sheet: Sheet, target: StoredTable) -> Iterator[str]:
    reach = CHUNK_BIAS * (target.chunk_size or 0)
    bounds: dict[str, tuple[float, float]] = dict.fromkeys(target.spatial, (-reach, reach))
    for name, (low, high) in (bounds | ({target.space: (0, SPACE_COUNT)} if target.space else {})).items():
        cells = sheet[name].astype(np.float64)
        for row in np.flatnonzero(~((low <= cells) & (cells < high)))[:1].tolist():
            where = f"{target.name}.{name} of {sheet.describe_row(target, row)}"
            yield f"{where} is {sheet[name][row]}, which is not from {low:.0f} to below {high:.0f}"
    for name in sorted({name for index in target.indexes for name in index}):
        if isinstance(t.required(sheet.columns[name].kind), t.FloatType):
            for row in np.flatnonzero(np.not_equal(sheet[name], sheet[name]))[:1].tolist():
                yield f"{target.name}.{name} of {sheet.describe_row(target, row)} is NaN, which cannot be in an index"


def _check_unique(sheet: Sheet, shape: StoredTable) -> Iterator[str]:
    for names in shape.unique:
        for first, second in _repeats([sheet[name] for name in names]):
            value = ", ".join(quote(sheet[name].tolist()[first]) for name in names)
            rows = f"{sheet.describe_row(shape, first)} and {sheet.describe_row(shape, second)}"
            yield f"{shape.name}.{', '.join(names)} is unique, and {rows} both have {value}"


def _check_references(sheet: Sheet, shape: StoredTable, entities: Array, state: State) -> Iterator[str]:
    for name in (column.name for column in shape.columns if column.on_delete):
        rows = np.flatnonzero(np.not_equal(sheet[name], np.array(None)))
        missing = rows[~np.isin(sheet[name][rows].astype(np.uint64), entities)].tolist()
        for row in islice((row for row in missing if not _is_elsewhere(state, int(sheet[name][row]))), 1):
            where = f"{shape.name}.{name} of {sheet.describe_row(shape, row)}"
            yield f"{where} names entity {sheet[name][row]}, which was despawned"


def _is_elsewhere(state: State, entity: int) -> bool:
    if (cells := state.by_name["_departed"].read(entity)) is not None:
        return cells[0] is not None
    return state.by_name["_properties"].has(REGION_PROPERTY) and entity >> REGION_SHIFT != state.schema.region


def _repeats(columns: Sequence[Array]) -> Iterator[tuple[int, int]]:
    """The first two rows that are equal, and have no `None`."""
    if len(columns) == 1 and not columns[0].dtype.hasobject:
        ordered = np.sort(columns[0])
        if not (ordered[1:] == ordered[:-1]).any():
            return
    seen: dict[t.Cells, int] = {}
    for row, cells in enumerate(zip(*(column.tolist() for column in columns), strict=True)):
        if None not in cells and seen.setdefault(cells, row) != row:
            yield seen[cells], row
            return
