"""Updates live entities to their archetypes. What an entity has changed, or a spawn bound, is left alone."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from worldstore.catalog.archetypes.edits import UNSET, unset_paths
from worldstore.catalog.composition import Components, replaced
from worldstore.catalog.templates import Template
from worldstore.declare import arrow_form
from worldstore.declare import types as t
from worldstore.declare.arrow_form import Array
from worldstore.declare.schema import TableSchema
from worldstore.engine import archived, archived_chunks, offline, reshaping
from worldstore.engine.events import note_forgotten_kinds
from worldstore.engine.kinds import Kind, entities_by_kind, kind_id, kind_of
from worldstore.engine.records import bound_fields
from worldstore.engine.static_references import check_static_references, hold_dangling_schedules
from worldstore.engine.stored_templates import StoredTemplate, same_cell, stored_template
from worldstore.engine.variants import derived_bits
from worldstore.engine.write_set import REGION_PROPERTY, WriteSet
from worldstore.tables.table import Table

MIN_LENT_ROWS = 2048
"""Each block slows every later look-up in its table, and a world may have thousands of kinds."""


def follow_catalog(work: WriteSet, *, running: bool) -> None:
    """One transaction's worth. While the world is running, a static key that live rows name may not go at all."""
    update_all(work)
    if running:
        check_static_references(work, with_schedules=True)
    if offline.take_offline(work):
        update_all(work)  # Those that left may have held a unique value or a name that another was waiting for.
    if not running:
        check_static_references(work)
        hold_dangling_schedules(work)
    archived_chunks.follow_grids(work)
    note_data_hash(work)


def update_all(work: WriteSet) -> None:
    def current(kind: Kind) -> Template | None:
        template = work.catalog.template(kind.archetype, kind.variant) if kind.archetype else None
        return template if template and template.definition != kind.definition else None

    doomed = offline.bring_back(work)
    stale = [(kind, current(kind), entities) for kind, entities in entities_by_kind(work, current)]
    # Hooks run only once every value is new.
    reshapes = [_update_values(work, kind, template, entities) for kind, template, entities in stale if template]
    for change in reshapes:
        update_shape(work, *change)
    offline.finish_return(work, doomed)


def note_data_hash(work: WriteSet) -> None:
    work.write(work.properties, "data_hash", ("data_hash", work.catalog.hash))
    if work.is_region and not work.has(work.properties, REGION_PROPERTY):
        work.write(work.properties, REGION_PROPERTY, (REGION_PROPERTY, ""))
        for entity in work.entities_with(work.archived).tolist():  # It may be an adopted save.
            archived.note_apart(work, entity)
    note_forgotten_kinds(work)


def _update_values(
    work: WriteSet, kind: Kind, new: Template, entities: Array
) -> tuple[Array, dict[Table, Array], Components]:
    """Gives what is left to do: the entities, who is to lose each dropped component, and the new components."""
    old = stored_template(work, kind.definition)
    followed, gained = _followed(kind, old, new)
    _assign(work, work.entities, entities, {0: kind_id(work, followed)})
    dropped = {}
    for schema, was, bound, values in _edits(followed, old, new):
        table = work.components[schema.cls]
        unchanged = _unchanged(work, table, entities, was, bound)
        if values is None:
            dropped[table] = unchanged
        else:
            _assign(work, table, unchanged, values)
    return entities, dropped, gained


def follow_rows(
    work: WriteSet, kind: Kind, new: Template, components: Components
) -> tuple[Kind, list[TableSchema], Components]:
    """`_update_values` for the components of an entity that is in no table. Gives its kind, and what is left to do."""
    old = stored_template(work, kind.definition)
    followed, gained = _followed(kind, old, new)
    dropped = []
    for schema, was, bound, values in _edits(followed, old, new):
        cells = components.get(schema)
        if cells is None or not all(at in bound or same_cell(cell, was[at]) for at, cell in enumerate(cells)):
            continue
        if values is None:
            dropped.append(schema)
        else:
            components[schema] = replaced(cells, values)
    return followed, dropped, gained


def _followed(kind: Kind, old: StoredTemplate, new: Template) -> tuple[Kind, Components]:
    """The kind under the new template, and the components that only that one has."""
    gained = {schema: cells for schema, cells in new.components.items() if schema not in old.components}
    # Where a template gives no value, the entity's is its own from then on, as it is after a spawn.
    bound = {*kind.bound, *_unset_fields(old.components), *_unset_fields(new.components), *_seed_fields(gained)}
    followed = Kind.of(new, kind.persistence, tuple(sorted(bound)), kind.extras)
    return followed if kind.tags == old.tags else followed._replace(tags=kind.tags), gained


def _edits(
    kind: Kind, old: StoredTemplate, new: Template
) -> Iterator[tuple[TableSchema, t.Cells, set[int], dict[int, t.Cell] | None]]:
    """Each edited component, with its old cells, its bound fields, and its new values or `None` if it is dropped."""
    for schema, was in old.components.items():
        bound, now = bound_fields(kind, schema), new.components.get(schema)
        if schema.name in kind.extras or repr(was) == repr(now):
            continue
        if now is not None:
            yield schema, was, bound, {at: cell for at, cell in enumerate(now) if at not in bound}
        elif not _is_irreplaceable(schema, bound):
            yield schema, was, bound, None


def _unset_fields(components: Components) -> list[str]:
    return [
        f"{schema.name}.{field.name}"
        for schema, cells in components.items()
        for field, cell in zip(schema.fields, cells, strict=True)
        if cell is UNSET
    ]


def _seed_fields(components: Components) -> set[str]:
    return {f"{s.name}.{s.fields[at].name}" for s in components for at in s.bindings.get("seed", ())}


def _is_irreplaceable(schema: TableSchema, bound: set[int]) -> bool:
    """Whether it holds the spawn's position or a relation's target, which undoing the edit could not give back."""
    placed = schema.spatial is not None and schema.spatial.axes[0] in bound
    return placed or any(schema.fields[at].type == t.ENTITY for at in bound)


def _unchanged(work: WriteSet, table: Table, entities: Array, template: t.Cells, bound: set[int]) -> Array:
    entities = entities[work.contains_many(table, entities)]
    fields = [at for at in range(len(template)) if at not in bound]
    same = np.ones(len(entities), np.bool_)
    for at, column in zip(fields, work.gather(table, entities, fields), strict=True):
        cell = template[at]
        if column.dtype.hasobject:
            same &= np.fromiter((same_cell(other, cell) for other in column), np.bool_, len(column))
        else:
            same &= column == cell if cell == cell else np.isnan(column)
    return entities[same]


def _assign(work: WriteSet, table: Table, entities: Array, cells: dict[int, t.Cell]) -> None:
    if len(entities) < MIN_LENT_ROWS:
        for entity in entities.tolist():
            work.write(table, entity, replaced(work.read(table, entity) or (), cells))
        return
    block = work.overlay(table).lend(entities)
    work.more().loans.append(block)
    for at, cell in cells.items():
        block.column(at)[:] = arrow_form.repeat(table.schema.fields[at].type, cell, len(entities))


def update_shape(work: WriteSet, entities: Array, dropped: dict[Table, Array], gained: Components) -> None:
    closure = work.catalog.composer.closure
    # What requires goes before what it requires.
    for table in sorted(dropped, key=lambda table: -len(closure(table.schema))):
        for entity in dropped[table].tolist():
            if not reshaping.is_required(work, table, entity):
                reshaping.remove_component(work, table, entity)
    for entity in entities.tolist() if gained else ():
        if work.read(work.entities, entity) is not None:  # A hook may have despawned it.
            added = _additions(work, entity, gained)
            _unbind(work, entity, added)
            reshaping.add_components(work, entity, added)


def _unbind(work: WriteSet, entity: int, added: Components) -> None:
    """What the spawn bound in an earlier component of the same type went with that one."""
    kind, names = kind_of(work, entity), {schema.name for schema in added}
    stale = {field for field in kind.bound if field.partition(".")[0] in names} - _seed_fields(added)
    if stale:
        kind = kind._replace(bound=tuple(field for field in kind.bound if field not in stale))
        work.write(work.entities, entity, (kind_id(work, kind),))


def _additions(work: WriteSet, entity: int, gained: Components) -> Components:
    """The new components that the entity lacks and can take, with what they require."""
    composer = work.catalog.composer
    added: Components = {}
    for wanted in gained:
        lacking = [s for s in composer.closure(wanted) if work.read(work.components[s.cls], entity) is None]
        rows = {s: _seeded(work, entity, s, gained[s] if s in gained else composer.defaults(s)) for s in lacking}
        if not any(
            reshaping.is_forbidden(work, work.components[s.cls], entity) or any(unset_paths(s.record, rows[s]))
            for s in rows
        ):
            added |= rows
    return added


def _seeded(work: WriteSet, entity: int, schema: TableSchema, cells: t.Cells) -> t.Cells:
    kinds: dict[int, Any] = {at: schema.fields[at].type for at in schema.bindings.get("seed", ())}
    return replaced(cells, {at: derived_bits(work, entity) & kind.high for at, kind in kinds.items()})
