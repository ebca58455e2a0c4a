"""Removing entities, and the delete policies that this sets off."""

from collections.abc import Sequence

import numpy as np

from worldstore.declare.arrow_form import Array
from worldstore.declare.marks import OnDelete
from worldstore.engine import archived, hooks
from worldstore.engine.net_change import MIN_COLUMN_ROWS
from worldstore.engine.placements import chains
from worldstore.engine.references import despawned_among, is_despawned, rows_naming
from worldstore.engine.regions import farewells
from worldstore.engine.write_set import WriteSet, unknown_entity
from worldstore.tables.table import Table


def despawn(work: WriteSet, entity: int) -> None:
    if is_despawned(work, entity):
        raise unknown_entity(entity)
    work.check_here(entity)
    _despawn(work, [entity])


def despawn_many(work: WriteSet, entities: Array) -> None:
    for entity in despawned_among(work, entities)[:1].tolist():
        raise unknown_entity(entity)
    for entity in entities.tolist() if work.is_region else ():
        work.check_here(entity)
    _despawn(work, entities.tolist())


def forget(work: WriteSet, entities: list[int]) -> None:
    """For those that another region has despawned, and that are not live here."""
    if entities:
        _remove_rows(work, entities, (work.archived, work.apart, work.dormant, work.players, work.away))
        work.more().despawned.extend(entities if work.rules.restricting else ())
        _despawn(work, _follow_references(work, entities))


def _despawn(work: WriteSet, wave: list[int]) -> None:
    """A cascade goes wave by wave, so a chain of any length needs no recursion."""
    while wave:
        with hooks.removing(work, wave, list(work.remove_hooks)):
            wave = _with_archived_children(work, wave)
            if work.rules.holding is not None:
                _let_go(work, wave, for_good=True)
            if work.is_region:
                farewells.note_despawned(work, wave)
                _remove_rows(work, wave, (work.apart,))
            _remove_live_rows(work, wave)
            _remove_rows(work, wave, (work.archived, work.offline, work.dormant, work.players, work.away))
        if work.rules.restricting:
            work.more().despawned.extend(wave)
        wave = _follow_references(work, wave)


def _with_archived_children(work: WriteSet, wave: list[int]) -> list[int]:
    """Their links to their parents are in records, where no delete policy finds them."""
    if not len(work.archived) and work.archived not in work.writes:
        return wave
    return sorted({*wave, *(entity for entity, _ in archived.with_children(work, wave))})


def remove_live_rows(work: WriteSet, entities: list[int]) -> None:
    """With no hook and no delete policy. Dormant components stay, for when the entity returns."""
    _let_go(work, entities, for_good=False)
    _remove_live_rows(work, entities)


def _let_go(work: WriteSet, holders: list[int], *, for_good: bool) -> None:
    """What they hold stays where it is. It is still attached to a holder that may return."""
    for item in chains.left_behind(work, holders):
        from worldstore.engine.placements import attaching

        if for_good:
            attaching.detach(work, item)
        else:
            attaching.put_down(work, item)


def _remove_live_rows(work: WriteSet, entities: list[int]) -> None:
    components = work.rules.components
    if len(entities) == 1:
        components = work.rules.components_near(entities[0], work.writes)
    _remove_rows(work, entities, (work.entities, work.owners, work.parents, *components))


def _remove_rows(work: WriteSet, wave: list[int], tables: Sequence[Table]) -> None:
    if len(wave) < MIN_COLUMN_ROWS:
        for entity in wave:
            for table in tables:
                if work.has(table, entity):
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
