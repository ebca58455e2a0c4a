"""Moving entities out of memory. They become absent, so no hook runs, and no delete policy."""

from collections.abc import Sequence

import msgspec
import numpy as np

from worldstore.declare.arrow_form import Array
from worldstore.engine import archived, archived_chunks, despawning, records
from worldstore.engine.archived import Archived, ArchivedRecord
from worldstore.engine.column_checks import check_bounds
from worldstore.engine.constraints import check_shape
from worldstore.engine.references import rows_naming
from worldstore.engine.write_set import WriteSet
from worldstore.tables.table import Table


def archive(work: WriteSet, entities: Sequence[int], placed_by: Table | None = None) -> Array:
    """Archive distinct entities and their descendants, and give them all, ascending. If it raises, nothing changed.

    Each is filed under its chunk in `placed_by`, or else in the first spatial component that it has.
    """
    for entity in entities:
        work.check_live(entity)
    children = _families(work, entities)
    leaving = np.array(sorted(children), np.uint64)
    _check_pending(work, leaving)
    spatial = sorted((t for t in work.rules.components if t.chunks is not None), key=lambda t: t is not placed_by)
    with work.all_or_nothing():
        for entity, own in children.items():
            archived.write(work, entity, _row(work, entity, own, spatial))
            if work.is_region and (link := work.read(work.parents, entity)) and link[0] not in children:
                work.write(work.apart, entity, link[:1])
        despawning.remove_live_rows(work, leaving.tolist())
        archived_chunks.note_grids(work, spatial if children else ())
    return leaving


def _families(work: WriteSet, entities: Sequence[int]) -> dict[int, tuple[int, ...]]:
    """The entities and their descendants, each with its children."""
    link = next(reference for reference in work.rules.references if reference.table is work.parents)
    children: dict[int, tuple[int, ...]] = dict.fromkeys(entities, ())
    while entities:
        found: dict[int, list[int]] = {}
        for parent, child in rows_naming(work, link, entities):
            found.setdefault(parent, []).append(child)
        entities = [child for own in found.values() for child in own if child not in children]
        children |= dict.fromkeys(entities, ())
        children |= {parent: tuple(sorted(own)) for parent, own in found.items()}
    return children


def _check_pending(work: WriteSet, entities: Array) -> None:
    """The commit will not see these rows, and a record that breaks a rule could never be revived."""
    if work.extras is None:
        return
    for block in (block for block in work.extras.loans if block.lent):
        rows = block.find_many(entities)[1]
        for field, column in block.columns.items():
            check_bounds(block.table.schema, field, column[rows])
    for entity in entities.tolist() if work.extras.reshaped else ():
        for table in work.rules.shape:
            if (table, entity) in work.extras.reshaped:
                check_shape(work, table, entity)


def _row(work: WriteSet, entity: int, children: Sequence[int], spatial: Sequence[Table]) -> Archived:
    record = ArchivedRecord(**msgspec.structs.asdict(records.capture(work, entity)))
    record.extras = records.capture_extras(work, entity) or msgspec.UNSET
    record.children = list(map(str, children)) or msgspec.UNSET
    (kind,) = work.read(work.entities, entity) or ()
    for table in spatial:
        if (cells := work.read(table, entity)) is not None:
            return Archived(kind, work.now, table.schema.name, table.place(cells)[1], record)
    return Archived(kind, work.now, None, 0, record)
