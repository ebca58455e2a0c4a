"""Removing entities, and the delete policies that this sets off."""

from worldstore.declare.arrow_form import Array
from worldstore.declare.marks import OnDelete
from worldstore.engine.net_change import MIN_COLUMN_ROWS
from worldstore.engine.write_set import WriteSet, unknown_entity
from worldstore.tables.index import Span


def despawn(work: WriteSet, entity: int) -> None:
    work.check_live(entity)
    _remove(work, entity)
    _follow_references(work, [entity])


def despawn_many(work: WriteSet, entities: Array) -> None:
    live = work.contains_many(work.entities, entities)
    if not live.all():
        raise unknown_entity(int(entities[~live][0]))
    if len(entities) < MIN_COLUMN_ROWS:
        for entity in entities.tolist():
            _remove(work, entity)
    else:
        for table in (work.entities, work.owners, *work.rules.components):
            present = entities[work.contains_many(table, entities)]
            if len(present):
                work.overlay(table).delete_many(present)
    _follow_references(work, entities.tolist())


def _remove(work: WriteSet, entity: int) -> None:
    for table in (work.entities, work.owners, *work.rules.components):
        if work.read(table, entity) is not None:
            work.write(table, entity, None)


def _follow_references(work: WriteSet, gone: list[int]) -> None:
    """`gone` grows as cascades reach more entities, so a chain of any length needs no recursion."""
    for entity in gone if work.rules.acting else ():
        span = Span.of([entity])
        for reference in work.rules.acting:
            table, field = reference.table, reference.field
            for key in list(work.scan(table, reference.index, span)):
                if reference.policy is OnDelete.CLEAR:
                    cells = work.read(table, key) or ()
                    work.write(table, key, (*cells[:field], None, *cells[field + 1 :]))
                elif table.first_field:
                    _remove(work, key)
                    gone.append(key)
                else:
                    work.write(table, key, None)
    if work.rules.restricting:
        work.more().despawned += gone
