"""Bringing archived entities back. All of them are rebuilt and checked before anything is written."""

from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from worldstore.catalog.archetypes.edits import UNSET
from worldstore.catalog.composition import Components, check_complete, check_forbids
from worldstore.declare.arrow_form import Array
from worldstore.declare.marks import OnDelete
from worldstore.declare.schema import TableSchema
from worldstore.engine import archived, despawning, family, following, offline, records, spawning
from worldstore.engine.archived import ArchivedRecord
from worldstore.engine.column_checks import as_entities
from worldstore.engine.kinds import Kind, kind_by_id
from worldstore.engine.references import is_despawned
from worldstore.engine.spawning import Planned
from worldstore.engine.stored_templates import stored_template
from worldstore.engine.write_set import WriteSet
from worldstore.errors import ConstraintViolation, Error, NotFound, quote


@dataclass(slots=True)
class Returning:
    planned: Planned
    """With today's values."""
    dropped: list[TableSchema]
    gained: Components
    """What its archetype has lost and gained meanwhile. That is done once it is live, since it runs hooks."""


def revive(work: WriteSet, entities: Sequence[int]) -> Array:
    """Gives those that are live afterwards, descendants included, ascending. The rest were doomed by a cascade."""
    for entity in entities:
        _check_archived(work, entity)
    plans = {}
    for entity, row in archived.with_children(work, entities):
        with _blaming(entity):
            plans[entity] = _following(work, rebuild(work, entity, kind_by_id(work, row.kind), row.record))
    doomed = _doomed(work, plans)
    if doomed and (obstacle := offline.despawn_obstacle(work, doomed)):
        message = f"Entity {min(doomed)} cannot be revived. A delete policy is to despawn it, but {obstacle}."
        raise ConstraintViolation("restricted", message, "Change or delete the row that names it.")
    plans = {entity: plans[entity] for entity in sorted(plans) if entity not in doomed}
    _check(work, plans, doomed)
    with work.all_or_nothing():
        _place(work, plans, doomed)
    return np.array([entity for entity in plans if work.has(work.entities, entity)], np.uint64)


def rebuild(work: WriteSet, entity: int, kind: Kind, record: ArchivedRecord) -> Planned:
    """The entity as it left. Raises an `Error`."""
    record.patch.added |= record.extras or {}
    components, _ = records.rebuild(work, record, stored_template(work, kind.definition).components)
    check_complete(components)
    parent = None if record.parent is None else (int(record.parent), record.child_name)
    return Planned(entity, kind, components, record.owner, parent)


def _check_archived(work: WriteSet, entity: int) -> None:
    work.check_here(entity)
    if not work.has(work.archived, entity):
        work.check_live(entity)
        raise ConstraintViolation("not_archived", f"Entity {entity} is live.", "tx.is_archived tells the two apart.")


@contextmanager
def _blaming(entity: int) -> Iterator[None]:
    """One entity stops a whole chunk, so the error must say which."""
    try:
        yield
    except Error as error:
        start = f"Entity {entity} cannot be revived."
        error.message = f"{start} {error.message}"
        error.hint = error.hint or "It stays archived until that is mended, or it is despawned."
        error.args = (error.code, error.message, error.hint)
        raise


def _following(work: WriteSet, planned: Planned) -> Returning:
    kind = planned.kind
    template = kind.archetype and work.catalog.template(kind.archetype, kind.variant)
    if kind.archetype and not template:
        name = kind.archetype if kind.archetype not in work.catalog.definitions else f"{kind.archetype}#{kind.variant}"
        raise NotFound("unknown_archetype", f"{name} is no longer defined.")
    if not template or template.definition == kind.definition:
        return Returning(planned, [], {})
    planned.kind, dropped, gained = following.follow_rows(work, kind, template, planned.components)
    returning = Returning(planned, dropped, gained)
    for schema, cells in _kept(work, returning).items():  # The old template may name a static key that has gone.
        table = work.components[schema.cls]
        table.pack(table.unpack(cells))
    return returning


def _kept(work: WriteSet, returning: Returning) -> Components:
    """Without the components that are about to be dropped."""
    components = returning.planned.components
    if not returning.dropped:
        return components
    staying = (schema for schema in components if schema not in returning.dropped)
    return {needed: components[needed] for schema in staying for needed in work.catalog.composer.closure(schema)}


def _doomed(work: WriteSet, plans: Mapping[int, Returning]) -> set[int]:
    """Those that a cascade would have despawned, had they been live."""
    dependents: dict[int, list[int]] = {}
    for entity, returning in plans.items():
        planned = returning.planned
        targets = [planned.parent[0]] if planned.parent else []
        for schema, cells in planned.components.items():
            targets += [cells[at] for at, policy in schema.delete_policies.items() if policy is OnDelete.CASCADE]
        for target in filter(lambda target: target is not None, targets):
            dependents.setdefault(target, []).append(entity)
    gone = [target for target in dependents if is_despawned(work, target)]
    doomed: set[int] = set()
    for target in gone:
        found = set(dependents.get(target, ())) - doomed
        doomed |= found
        gone += found
    return doomed


def _check(work: WriteSet, plans: Mapping[int, Returning], doomed: Container[int]) -> None:
    """Against the live world, and against each other."""
    claimed: dict[Any, int] = {}
    rooted: set[int] = set()
    for entity, returning in plans.items():
        planned = returning.planned
        with _blaming(entity):
            offline.settle_references(work, planned.components, doomed)
            check_forbids(planned.components)
            gained = {s: cells for s, cells in returning.gained.items() if UNSET not in cells}
            _claim_values(work, entity, gained | _kept(work, returning), claimed)
            if planned.parent is not None:
                _claim_name(work, entity, *planned.parent, claimed)
                _check_ancestors(work, entity, plans, rooted)


def _claim_values(work: WriteSet, entity: int, components: Components, claimed: dict[Any, int]) -> None:
    for schema, cells in components.items():
        if not schema.indexes:
            continue
        if clash := offline.unique_clash(work, schema, entity, cells):
            raise clash
        for index in schema.indexes:
            value = tuple(cells[at] for at in index.columns)
            if index.unique and None not in value:
                other = claimed.setdefault((schema, index.name, value), entity)
                if other != entity:
                    raise offline.value_taken(schema, index.name, other)


def _claim_name(work: WriteSet, entity: int, parent: int, name: str | None, claimed: dict[Any, int]) -> None:
    family.check_name(work, entity, parent, name)
    if name is not None and claimed.setdefault((parent, name), entity) != entity:
        raise ConstraintViolation("duplicate_child", f"Entity {parent} would have two children {quote(name)}.")


def _check_ancestors(work: WriteSet, entity: int, plans: Mapping[int, Returning], rooted: set[int]) -> None:
    """`rooted` are known to lead to no cycle, so that a long chain is walked once."""
    path: set[int] = set()
    above: int | None = entity
    while above is not None and above not in rooted:
        if above in path:
            raise ConstraintViolation("parent_cycle", f"Entity {above} would be among its own ancestors.")
        path.add(above)
        link = plans[above].planned.parent if above in plans else work.read(work.parents, above)
        above = link[0] if link else None
    rooted |= path


def _place(work: WriteSet, plans: Mapping[int, Returning], doomed: set[int]) -> None:
    for entity in plans:
        work.write(work.archived, entity, None)
        if work.is_region and work.has(work.apart, entity):
            work.write(work.apart, entity, None)
    spawning.place(work, [returning.planned for returning in plans.values()], with_hooks=False)
    if doomed:
        despawning.despawn_many(work, as_entities(doomed))
    for entity, returning in plans.items():
        if returning.dropped or returning.gained:
            one = np.array([entity], np.uint64)
            dropped = {work.components[schema.cls]: one for schema in returning.dropped}
            following.update_shape(work, one, dropped, returning.gained)
