"""Entities whose archetype or variant is gone wait offline, as records. No hook runs, and no delete policy."""

from itertools import islice

import msgspec

from worldstore.catalog.composition import Components, check_complete, replaced
from worldstore.declare import types as t
from worldstore.declare.marks import OnDelete
from worldstore.engine import despawning, records, spawning
from worldstore.engine.column_checks import as_entities
from worldstore.engine.kinds import Kind, entities_by_kind
from worldstore.engine.records import Record
from worldstore.engine.references import is_despawned
from worldstore.engine.spawning import Planned
from worldstore.engine.stored_templates import stored_template
from worldstore.engine.write_set import WriteSet
from worldstore.errors import ConstraintViolation, Error
from worldstore.tables.index import Span


def take_offline(work: WriteSet) -> None:
    gone = entities_by_kind(
        work, lambda kind: kind.archetype and not work.catalog.template(kind.archetype, kind.variant)
    )
    for kind, entities in gone:
        name = kind.archetype if kind.archetype not in work.catalog.definitions else f"{kind.archetype}#{kind.variant}"
        texts = {entity: msgspec.json.encode(records.capture(work, entity)).decode() for entity in entities.tolist()}
        despawning.remove_rows(work, list(texts))
        for entity, text in texts.items():
            work.write(
                work.offline, entity, (kind.archetype, kind.variant, kind.persistence, f"{name} is not defined.", text)
            )


def bring_back(work: WriteSet) -> list[int]:
    """Each entity whose definition is back returns as it left, under its old template, if it can.

    Gives those that a delete policy would have despawned meanwhile, for `finish_return`.
    """
    doomed = []
    for entity in work.entities_with(work.offline).tolist():
        archetype, variant, persistence, _, text = work.read(work.offline, entity) or ()
        template = work.catalog.template(archetype, variant)
        if template is None:
            continue
        record = msgspec.json.decode(text, type=Record)
        stored = stored_template(work, record.definition)
        try:
            components, bound = records.rebuild(work, record, stored.components)
            check_complete(components)
            cascades = _settle_references(work, components)
            if not cascades:
                _check_unique(work, components)
        except Error as error:
            work.write(work.offline, entity, (archetype, variant, persistence, error.message, text))
            continue
        parent = None if record.parent is None else (int(record.parent), record.child_name)
        if cascades or (parent and is_despawned(work, parent[0])):
            doomed.append(entity)
            continue
        tags = stored.tags if record.tags is None else tuple(record.tags)
        kind = Kind.of(template, persistence, bound)._replace(definition=record.definition, tags=tags)
        work.write(work.offline, entity, None)
        spawning.place(work, [Planned(entity, kind, components, record.owner, parent)], with_hooks=False)
    return doomed


def finish_return(work: WriteSet, doomed: list[int]) -> None:
    """Despawn them, except those that a restricting column still names. Those stay offline."""
    for entity in as_entities(doomed).tolist():
        named = (key for r in work.rules.restricting for key in work.scan(r.table, r.index, Span.of([entity])))
        if next(named, None) is None and not is_despawned(work, entity):
            despawning.despawn(work, entity)


def _settle_references(work: WriteSet, components: Components) -> bool:
    """Apply the delete policies that fired while the entity was away. Gives whether one of them cascades."""
    cascades = False
    for schema in components:
        for at, policy in schema.delete_policies.items():
            target, field = components[schema][at], schema.fields[at]
            if target is None or not is_despawned(work, target):
                continue
            if policy is OnDelete.CASCADE:
                cascades = True
            elif isinstance(field.type, t.OptionalType):
                components[schema] = replaced(components[schema], {at: None})
            else:
                message = f"{schema.cls.__name__}.{field.name} names entity {target}, which was despawned meanwhile."
                raise ConstraintViolation("dangling_reference", message)
    return cascades


def _check_unique(work: WriteSet, components: Components) -> None:
    for schema, cells in components.items():
        table = work.components[schema.cls]
        for index in table.indexes:
            value = [cells[at] for at in index.schema.columns]
            for other in (
                islice(work.scan(table, index, Span.of(value)), 1) if index.schema.unique and None not in value else ()
            ):
                message = (
                    f"Entity {other} has taken its value of {schema.cls.__name__}.{index.schema.name}, which is unique."
                )
                raise ConstraintViolation("unique_violation", message)
