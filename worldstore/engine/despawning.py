"""Removing entities, and the delete policies that this sets off."""

import numpy as np

from worldstore.declare.arrow_form import Array
from worldstore.declare.marks import OnDelete
from worldstore.engine.net_change import MIN_COLUMN_ROWS
from worldstore.engine.references import rows_naming
from worldstore.engine.write_set import WriteSet, unknown_entity


def despawn(work: WriteSet, entity: int) -> None:
    work.check_live(entity)
    _despawn(work, [entity])


def despawn_many(work: WriteSet, entities: Array) -> None:
    live = work.contains_many(work.entities, entities)
    if not live.all():
        raise unknown_entity(int(entities[~live][0]))
    _despawn(work, entities.tolist())


def _despawn(work: WriteSet, wave: list[int]) -> None:
    """A cascade goes wave by wave, so a chain of any length needs no recursion."""
    while wave:
        _remove(work, wave)
        if work.rules.restricting:
            work.more().despawned.extend(wave)
        wave = _follow_references(work, wave)


def _remove(work: WriteSet, wave: list[int]) -> None:
    tables = (work.entities, work.owners, *work.rules.components)
    if len(wave) < MIN_COLUMN_ROWS:
        for entity in wave:
            for table in tables:
                if work.read(table, entity) is not None:
                    work.write(table, entity, None)
        return
    entities = np.array(wave, np.uint64)
    for table in tables:
        present = entities[work.contains_many(table, entities)]
        if len(present):
            work.overlay(table).delete_many(present)


def _follow_references(work: WriteSet, gone: list[int]) -> list[int]:
    """Clear or delete what names the entities. Gives those that must be despawned next, ascending."""
    doomed = set()
    for reference in work.rules.acting:
        table, field = reference.table, reference.field
        for _, key in rows_naming(work, reference, gone):
            if reference.policy is OnDelete.CLEAR:
                cells = work.read(table, key) or ()
                work.write(table, key, (*cells[:field], None, *cells[field + 1 :]))
            elif table.first_field:
                doomed.add(key)
            else:
                work.write(table, key, None)
    return sorted(doomed)
