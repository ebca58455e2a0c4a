"""Making entities, and giving them components. Each function checks everything before its first write."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from worldstore.catalog.composition import Components, check_complete
from worldstore.catalog.templates import NO_ARCHETYPE, Template
from worldstore.declare import arrow_form
from worldstore.declare import types as t
from worldstore.declare.archetypes import Part, Patch
from worldstore.declare.arrow_form import Array
from worldstore.declare.identity import Identity
from worldstore.declare.schema import TableSchema
from worldstore.engine.column_checks import pack_column
from worldstore.engine.kinds import kind_id
from worldstore.engine.net_change import MIN_COLUMN_ROWS
from worldstore.engine.write_set import WriteSet
from worldstore.errors import InvalidArguments, LimitExceeded, quote
from worldstore.tables.table import Table

REGION_SHIFT = 56
_ENTITY_COUNTER = "entity"

Varying = dict[tuple[TableSchema, int], Array]
"""The fields that differ between the entities of one spawn, by component and position."""


def spawn(work: WriteSet, archetype: Any, parts: Sequence[Part], at: Any, owner: str | None) -> int:
    template, parts = _template(work, archetype, parts)
    components = work.catalog.composer.compose(template.components, parts, None if at is None else _point(at))
    rows = _rows(work, template, components, owner, 1)
    entity = _take_ids(work, 1)
    for table, cells in rows.items():
        work.write(table, entity, cells)
    return entity


def spawn_many(work: WriteSet, archetype: Any, count: Any, parts: Sequence[Part], at: Any, owner: str | None) -> Array:
    limit = work.module.config.limits.spawn_count
    if isinstance(count, bool) or not isinstance(count, int | np.integer) or count < 0:
        raise InvalidArguments("out_of_range", f"count must be a whole number from 0, not {quote(count)}.")
    if count > limit:
        raise LimitExceeded("too_many_entities", f"One spawn makes at most {limit} entities (limits.spawn_count).")
    template, parts = _template(work, archetype, parts)
    if not (count := int(count)):
        return np.empty(0, np.uint64)
    components, varying = _compose_many(work, template, parts, None if at is None else _points(at, count), count)
    rows = _rows(work, template, components, owner, count)
    entities = np.arange(count, dtype=np.uint64)
    entities += np.uint64(_take_ids(work, count))
    entities.flags.writeable = False
    for table, cells in rows.items():
        columns = {
            at: varying[table.schema, at] if (table.schema, at) in varying else arrow_form.repeat(f.type, cell, count)
            for at, (f, cell) in enumerate(zip(table.schema.fields, cells, strict=True))
        }
        if count >= MIN_COLUMN_ROWS:
            work.overlay(table).insert_many(entities, columns)
        else:
            for entity, *row in zip(entities.tolist(), *(column.tolist() for column in columns.values()), strict=True):
                work.write(table, entity, tuple(row))
    return entities.copy()


def add_component(work: WriteSet, table: Table, entity: int, cells: t.Cells) -> None:
    """Give an entity a component that it lacks, and the defaults of those that it requires."""
    work.check_live(entity)
    added: Components = {table.schema: cells}
    if table.schema.requires:
        composer = work.catalog.composer
        composer.require(added, map(composer.schema, table.schema.requires))
        added = {schema: row for schema, row in added.items() if work.read(work.components[schema.cls], entity) is None}
        check_complete(added)
    for schema, row in added.items():
        reshape(work, work.components[schema.cls], entity, row)


def reshape(work: WriteSet, table: Table, entity: int, cells: t.Cells | None) -> None:
    """Add or remove one component."""
    if table in work.rules.shape:
        work.more().reshaped.add((table, entity))
    work.write(table, entity, cells)


def _template(work: WriteSet, archetype: Any, parts: Sequence[Part]) -> tuple[Template, Sequence[Part]]:
    if isinstance(archetype, str):
        return work.catalog.template(archetype), parts
    return NO_ARCHETYPE, parts if archetype is None else (archetype, *parts)


def _rows(work: WriteSet, template: Template, parts: Components, owner: str | None, count: int) -> dict[Table, t.Cells]:
    """The rows of each new entity. Finding its kind may write, so this comes after every other check."""
    rows = {work.components[schema.cls]: cells for schema, cells in parts.items()}
    if owner is not None:
        rows[work.owners] = (str.__str__(Identity(owner)),)
    if (work.counter(_ENTITY_COUNTER) + count) >> REGION_SHIFT:
        raise LimitExceeded("too_many_entities", "This region has handed out all of its entity ids.")
    rows[work.entities] = (kind_id(work, template),)
    return rows


def _take_ids(work: WriteSet, count: int) -> int:
    last = work.counter(_ENTITY_COUNTER)
    work.set_counter(_ENTITY_COUNTER, last + count)
    return work.module.config.region << REGION_SHIFT | last + 1


def _point(at: Any) -> Sequence[Any]:
    point = at.tolist() if isinstance(at, np.ndarray) else at
    if not isinstance(point, tuple | list):
        raise InvalidArguments("invalid_coordinate", f"at must be a sequence of coordinates, not {quote(at)}.")
    return point


def _points(at: Any, count: int) -> Array:
    """One row for each entity. A single point serves them all."""
    try:
        points = np.asarray(at)
        if points.dtype.kind in "iuf" and (points.ndim == 1 or (points.ndim == 2 and len(points) == count)):
            return np.broadcast_to(points, (count, points.shape[-1]))
    except ValueError:
        pass
    raise InvalidArguments("invalid_coordinate", f"at must be one point or {count} points, not {quote(at)}.")


def _compose_many(
    work: WriteSet, template: Template, parts: Sequence[Part], points: Array | None, count: int
) -> tuple[Components, Varying]:
    """Compose the first entity as a single spawn would, and find which of its fields the others replace."""
    composer = work.catalog.composer
    firsts = [_first_of(work, part, count) for part in parts]
    components = composer.compose(
        template.components, [p for p, _ in firsts], None if points is None else points[0].tolist()
    )
    placed: Varying = {}
    if points is not None:
        for schema in composer.bound(components, points.shape[1]):
            for axis, column in zip(schema.placement.axes, points.T, strict=True):
                placed[schema, axis] = pack_column(composer.codecs[schema], axis, _axis(schema, axis, column), count)
    varying = dict(placed)
    for part, columns in firsts:
        if isinstance(part, Patch):
            schema = composer.schema(part.component)
            replaced: Any = [schema.positions[name] for name in part.fields]
        else:
            schema = composer.schema(type(part))
            replaced = range(len(schema.fields))
            if schema.spatial and composer.takes_position(schema, composer.codecs[schema].pack(part)):
                columns = {key: column for key, column in placed.items() if key[0] is schema}
        for position in replaced:
            varying.pop((schema, position), None)
        varying |= columns
    return components, varying


def _axis(schema: TableSchema, axis: int, column: Array) -> Array:
    if column.dtype.kind != "f" or not isinstance(schema.fields[axis].type, t.IntType):
        return column
    if not ((column == np.floor(column)) & (np.abs(column) < 2.0**63)).all():
        raise InvalidArguments("invalid_coordinate", f"{schema.cls.__name__} takes whole numbers.")
    return column.astype(np.int64)


def _first_of(work: WriteSet, part: Part, count: int) -> tuple[Part, Varying]:
    """A patch may give a scalar field one value for each entity. This is the first entity's part, and those columns."""
    if not isinstance(part, Patch):
        return part, {}
    schema = work.catalog.composer.schema(part.component)
    codec = work.catalog.composer.codecs[schema]
    fields, columns = dict(part.fields), {}
    for name, value in part.fields.items():
        at = schema.positions.get(name)
        if at is not None and t.is_scalar(schema.fields[at].type) and isinstance(value, np.ndarray | list):
            column = columns[schema, at] = pack_column(codec, at, value, count)
            fields[name] = codec.unpackers[at](column.item(0))
    return Patch(part.component, fields), columns
