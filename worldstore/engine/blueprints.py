"""Copying entities to a blueprint, and pasting one. A blueprint comes from outside, so all of it is checked."""

import graphlib
from typing import Any, Literal

import msgspec

from worldstore.catalog.composition import Components, check_complete, check_forbids, replaced
from worldstore.catalog.names import check_names
from worldstore.catalog.templates import NO_ARCHETYPE, Template
from worldstore.declare import types as t
from worldstore.declare.identity import Identity
from worldstore.engine import family, links, records, spawning
from worldstore.engine.kinds import Kind
from worldstore.engine.records import Record
from worldstore.engine.spawning import Planned
from worldstore.engine.write_set import WriteSet
from worldstore.errors import ConstraintViolation, InvalidArguments, LimitExceeded, printable

MAX_BLUEPRINT_ENTITIES = 100_000


class Blueprint(msgspec.Struct):
    format: Literal[1]
    entities: list[Record]


def copy(work: WriteSet, entities: list[int]) -> dict[str, Any]:
    copied: dict[int, Record] = {}
    for entity in entities:
        if entity not in copied:
            record = copied[entity] = records.capture(work, entity)
            record.owner = None
            _copyable(work, record)
            check_size(len(copied))
            entities += family.children_of(work, entity)
    return dict(msgspec.to_builtins(Blueprint(1, [copied[entity] for entity in sorted(copied)])))


def paste(work: WriteSet, given: Any, offset: Any, owner: str | None) -> dict[int, int]:
    try:
        blueprint = msgspec.convert(given, Blueprint)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InvalidArguments("invalid_blueprint", printable(f"This is not a blueprint: {error}.")) from None
    check_size(len(blueprint.entities))
    first, shift = spawning.next_entity(work), spawning.as_point(offset)
    ids = {int(record.entity_id): first + at for at, record in enumerate(blueprint.entities)}
    if len(ids) < len(blueprint.entities):
        raise InvalidArguments("invalid_blueprint", "Two of the blueprint's entities have the same id.")
    identity = None if owner is None else str.__str__(Identity(owner))
    entities = [plan(work, record, _copyable(work, record), ids, identity, shift) for record in blueprint.entities]
    check_family(entities)
    if entities:
        spawning.take_ids(work, first, len(entities))
        spawning.place(work, entities)
    return ids


def check_size(count: int) -> None:
    if count > MAX_BLUEPRINT_ENTITIES:
        raise LimitExceeded("too_many_entities", f"A blueprint has at most {MAX_BLUEPRINT_ENTITIES} entities.")


def template_of(work: WriteSet, record: Record) -> Template:
    return NO_ARCHETYPE if record.archetype is None else work.catalog.find(record.archetype)[0].variant(record.variant)


def _copyable(work: WriteSet, record: Record) -> Template:
    if record.archetype is None:
        return NO_ARCHETYPE
    definition, template = work.catalog.find(record.archetype)[0], template_of(work, record)
    if not template.copyable or definition.settings["abstract"].value:
        message = f"Entity {record.entity_id} is a {definition.id}, which is not copyable."
        raise ConstraintViolation("not_copyable", message, "Give the archetype copyable: true.")
    return template


def plan(
    work: WriteSet, record: Record, template: Template, ids: dict[int, int], owner: str | None, shift: Any = None
) -> Planned:
    """The record's entity under its new id, with its references remapped."""
    components, bound = records.rebuild(work, record, template.components)
    check_complete(components)
    check_forbids(components)
    for schema, cells in components.items():
        components[schema] = tuple(links.remap(f.type, cell, ids) for f, cell in zip(schema.fields, cells, strict=True))
        if links.OUTSIDE in components[schema]:
            field = f"{schema.cls.__name__}.{schema.fields[components[schema].index(links.OUTSIDE)].name}"
            message = (
                f"In entity {record.entity_id}, {field} names an entity outside the blueprint, and cannot be empty."
            )
            raise ConstraintViolation("outside_reference", message, "Copy that entity too.")
    if shift is not None:
        bound = tuple(sorted({*bound, *_move(work, components, shift)}))
    kind = Kind.of(template, record.persistence, bound)
    if record.tags is not None:
        kind = kind._replace(tags=check_names("tags", record.tags))
    parent = ids.get(int(record.parent or -1))
    name = None if record.child_name is None else check_names("child_name", [record.child_name])[0]
    return Planned(ids[int(record.entity_id)], kind, components, owner, None if parent is None else (parent, name))


def _move(work: WriteSet, components: Components, shift: tuple[Any, ...]) -> list[str]:
    """Move each spatial component, and give the names of its axes. An offset of two numbers leaves the height."""
    moved = []
    for schema in [schema for schema in components if schema.spatial]:
        axes, cells, codec = schema.placement.axes, components[schema], work.catalog.composer.codecs[schema]
        steps = {axes[0]: shift[0], axes[-1]: shift[-1]} | ({axes[1]: shift[1]} if len(axes) == len(shift) == 3 else {})
        for axis, step in steps.items():
            whole = isinstance(schema.fields[axis].type, t.IntType) and not isinstance(step, int)
            if whole and not float(step).is_integer():
                raise InvalidArguments("invalid_coordinate", f"{schema.cls.__name__} takes whole numbers, not {step}.")
            steps[axis] = codec.pack_field(axis, cells[axis] + (int(step) if whole else step))
        components[schema] = replaced(cells, steps)
        moved += [f"{schema.name}.{schema.fields[at].name}" for at in schema.placement.fields]
    return moved


def check_family(entities: list[Planned]) -> None:
    named = [planned.parent for planned in entities if planned.parent and planned.parent[1] is not None]
    if len(set(named)) < len(named):
        raise InvalidArguments("invalid_blueprint", "Two children of one entity have the same name.")
    try:
        graphlib.TopologicalSorter({p.entity: [p.parent[0]] for p in entities if p.parent}).prepare()
    except graphlib.CycleError:
        raise InvalidArguments("invalid_blueprint", "An entity is among its own ancestors.") from None
