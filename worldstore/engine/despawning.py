"""Removing entities, and the delete policies that this sets off."""

import numpy as np

from worldstore.declare.arrow_form import Array
from worldstore.declare.marks import OnDelete
from worldstore.engine import hooks
from worldstore.engine.net_change import MIN_COLUMN_ROWS
from worldstore.engine.references import is_despawned, rows_naming
from worldstore.engine.write_set import WriteSet, unknown_entity


def despawn(work: WriteSet, entity: int) -> None:
    if is_despawned(work, entity):
        raise unknown_entity(entity)
    _despawn(work, [entity])


def despawn_many(work: WriteSet, entities: Array) -> None:
    gone = entities[~work.contains_many(work.entities, entities)]
    for entity in gone[~work.contains_many(work.offline, gone)][:1].tolist():
        raise unknown_entity(entity)
    _despawn(work, entities.tolist())


def _despawn(work: WriteSet, wave: list[int]) -> None:
    """A cascade goes wave by wave, so a chain of any length needs no recursion."""
    while wave:
        with hooks.removing(work, wave, list(work.remove_hooks)):
            remove_rows(work, wave)
        if work.rules.restricting:
            work.more().despawned.extend(wave)
        wave = _follow_references(work, wave)


def remove_rows(work: WriteSet, wave: list[int]) -> None:
    """Delete all that the entities have, with no hook and no delete policy."""
    tables = (work.entities, work.owners, work.parents, work.offline, *work.rules.components)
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
