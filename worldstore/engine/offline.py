"""Entities whose archetype or variant is gone wait offline, as records. No hook runs, and no delete policy."""

from collections.abc import Container

import msgspec

from worldstore.catalog.composition import Components, check_complete, replaced
from worldstore.declare import types as t
from worldstore.declare.marks import OnDelete
from worldstore.declare.schema import TableSchema
from worldstore.engine import despawning, family, records, spawning
from worldstore.engine.column_checks import as_entities
from worldstore.engine.kinds import Kind, entities_by_kind
from worldstore.engine.records import Record, Rows
from worldstore.engine.references import is_despawned, rows_naming
from worldstore.engine.spawning import Planned
from worldstore.engine.stored_templates import stored_template
from worldstore.engine.write_set import WriteSet
from worldstore.errors import ConstraintViolation, Error
from worldstore.tables.index import Span


class Waiting(Record, kw_only=True):
    extras: Rows | msgspec.UnsetType = msgspec.UNSET
    """Kept beside the record until the next restart."""


def take_offline(work: WriteSet) -> bool:
    """Gives whether any went."""
    gone = entities_by_kind(
        work, lambda kind: kind.archetype and not work.catalog.template(kind.archetype, kind.variant)
    )
    for kind, entities in gone:
        name = kind.archetype if kind.archetype not in work.catalog.definitions else f"{kind.archetype}#{kind.variant}"
        texts = {entity: _text(work, entity) for entity in entities.tolist()}
        despawning.remove_live_rows(work, list(texts))
        for entity, text in texts.items():
            work.write(
                work.offline, entity, (kind.archetype, kind.variant, kind.persistence, f"{name} is not defined.", text)
            )
    return bool(gone)


def _text(work: WriteSet, entity: int) -> str:
    record = Waiting(**msgspec.structs.asdict(records.capture(work, entity)))
    record.extras = records.capture_extras(work, entity) or msgspec.UNSET
    return msgspec.json.encode(record).decode()


def drop_extras(work: WriteSet) -> None:
    for entity in work.entities_with(work.offline).tolist():
        *columns, text = work.read(work.offline, entity) or ()
        if '"extras":' in text and (record := msgspec.json.decode(text, type=Waiting)).extras:
            record.extras = msgspec.UNSET
            work.write(work.offline, entity, (*columns, msgspec.json.encode(record).decode()))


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
        record = msgspec.json.decode(text, type=Waiting)
        stored, extras = stored_template(work, record.definition), record.extras or {}
        record.patch.added |= extras
        parent = None if record.parent is None else (int(record.parent), record.child_name)
        try:
            components, bound = records.rebuild(work, record, stored.components)
            check_complete(components)
            if settle_references(work, components) or (parent and is_despawned(work, parent[0])):
                doomed.append(entity)
                continue
            for schema, cells in components.items():
                if clash := unique_clash(work, schema, entity, cells):
                    raise clash
            if parent:
                family.check_link(work, entity, *parent)
        except Error as error:
            _set_reason(work, entity, error.message)
            continue
        tags = stored.tags if record.tags is None else tuple(record.tags)
        kind = Kind.of(template, persistence, bound, tuple(extras))._replace(definition=record.definition, tags=tags)
        work.write(work.offline, entity, None)
        spawning.place(work, [Planned(entity, kind, components, record.owner, parent)], with_hooks=False)
    return doomed


def finish_return(work: WriteSet, doomed: list[int]) -> None:
    """Despawn them, except where a restricting column would refuse that. Those stay offline."""
    for entity in as_entities(doomed).tolist():
        if is_despawned(work, entity):
            continue
        if obstacle := despawn_obstacle(work, {entity}):
            _set_reason(work, entity, f"A delete policy is to despawn it, but {obstacle}.")
        else:
            despawning.despawn(work, entity)


def _set_reason(work: WriteSet, entity: int, reason: str) -> None:
    *columns, _, text = work.read(work.offline, entity) or ()
    work.write(work.offline, entity, (*columns, reason, text))


def despawn_obstacle(work: WriteSet, doomed: set[int]) -> str | None:
    """What restricts the despawn of the entities, or of any that would go with them."""
    entities, rows, wave = set(doomed), set(), list(doomed)
    cascading = [rule for rule in work.rules.acting if rule.policy is OnDelete.CASCADE]
    while wave:
        found = {(rule.table, key) for rule in cascading for _, key in rows_naming(work, rule, wave)}
        wave = list({key for table, key in found if table.first_field} - entities)
        entities.update(wave)
        rows |= found
    for rule in work.rules.restricting:
        for target, key in rows_naming(work, rule, sorted(entities)):
            if not (key in entities if rule.table.first_field else (rule.table, key) in rows):
                return f"{rule} restricts the despawn of entity {target}"
    return None


def settle_references(work: WriteSet, components: Components, doomed: Container[int] = ()) -> bool:
    """Apply the delete policies that fired while the entity was away. Gives whether one of them cascades."""
    cascades = False
    for schema in components:
        for at, policy in schema.delete_policies.items():
            target, field = components[schema][at], schema.fields[at]
            if target is None or not (target in doomed or is_despawned(work, target)):
                continue
            if policy is OnDelete.CASCADE:
                cascades = True
            elif isinstance(field.type, t.OptionalType):
                components[schema] = replaced(components[schema], {at: None})
            else:
                message = f"{schema.cls.__name__}.{field.name} names entity {target}, which was despawned meanwhile."
                raise ConstraintViolation("dangling_reference", message)
    return cascades


def unique_clash(
    work: WriteSet, schema: TableSchema, entity: int, cells: t.Cells, leaving: Container[int] = ()
) -> Error | None:
    """Why the entity cannot have these cells, if another that is not `leaving` has one of their unique values."""
    table = work.components[schema.cls]
    for index in table.indexes:
        value = [cells[at] for at in index.schema.columns]
        for other in work.scan(table, index, Span.of(value)) if index.schema.unique and None not in value else ():
            if other != entity and other not in leaving:
                return value_taken(schema, index.schema.name, other)
    return None


def value_taken(schema: TableSchema, index: str, other: int) -> Error:
    message = f"Entity {other} has taken its value of {schema.cls.__name__}.{index}, which is unique."
    return ConstraintViolation("unique_violation", message)
