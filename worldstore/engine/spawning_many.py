"""Spawning many entities as columns. The result is that of `spawning.spawn`, called once for each."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from worldstore.catalog.archetypes.conditions import Condition
from worldstore.catalog.composition import Edited, component_of
from worldstore.catalog.templates import Template
from worldstore.declare import arrow_form
from worldstore.declare import types as t
from worldstore.declare.archetypes import Part, Patch
from worldstore.declare.arrow_form import Array
from worldstore.declare.row_codec import RowCodec
from worldstore.engine import spawning, variants
from worldstore.engine.column_checks import pack_column
from worldstore.engine.net_change import MIN_COLUMN_ROWS
from worldstore.engine.spawn_request import Request
from worldstore.engine.spawning import Planned
from worldstore.engine.variants import SpawnContext
from worldstore.engine.write_set import WriteSet
from worldstore.errors import InvalidArguments, LimitExceeded, quote
from worldstore.tables.table import Table


def spawn_many(work: WriteSet, request: Request, count: Any) -> Array:
    if isinstance(count, bool) or not isinstance(count, int | np.integer) or count < 0:
        raise InvalidArguments("out_of_range", f"count must be a whole number from 0, not {quote(count)}.")
    templates, conditions = spawning.candidates(work, request)
    limit = work.module.config.limits.spawn_count
    if int(count) * work.catalog.size(request.archetype) > limit:
        raise LimitExceeded("too_many_entities", f"One spawn makes at most {limit} entities (limits.spawn_count).")
    if not (count := int(count)):
        return np.empty(0, np.uint64)
    if request.parent is not None:
        work.check_live(request.parent)
    request = dataclasses.replace(request, at=None if request.at is None else _points(request.at, count))
    for name, value in (("yaw", request.yaw), ("scale", request.scale), *request.facts.items()):
        if _varies(value) and len(value) != count:
            raise InvalidArguments("wrong_type", f"{name} has {len(value)} values for {count} entities.")
    first = spawning.next_entity(work)
    entities = np.arange(count, dtype=np.uint64)
    entities += np.uint64(first)
    entities.flags.writeable = False
    # Children and hooks take ids between the entities, and a condition that reads the world must see those before it.
    in_turn = templates[0].children or _sets_off_hooks(work, request, templates)
    under_away = request.parent is not None and work.has(work.away, request.parent)
    choices = None if in_turn or under_away else _choose(work, request, conditions, entities)
    if choices is None:
        return _one_by_one(work, request, count)
    plans = _plan(work, request, templates, choices, entities)
    spawning.take_ids(work, first, count)
    _place(work, plans, choices, entities)
    return entities.copy()


def _varies(value: object) -> bool:
    return isinstance(value, list) or (isinstance(value, np.ndarray) and value.ndim > 0)


def _points(at: Any, count: int) -> Array:
    """One row for each entity. A single point serves them all."""
    try:
        points = np.asarray(at)
        if points.dtype.kind in "iuf" and points.shape[:-1] in ((), (count,)) and points.shape[-1:] in ((2,), (3,)):
            return np.broadcast_to(points, (count, points.shape[-1]))
    except ValueError:
        pass
    message = f"at must be one point or {count} points, of two or three numbers, not {quote(at)}."
    raise InvalidArguments("invalid_coordinate", message)


def _sets_off_hooks(work: WriteSet, request: Request, templates: Sequence[Template]) -> bool:
    if not work.add_hooks:
        return False
    composer = work.catalog.composer
    given = [composer.schema(component_of(part)) for part in request.parts]
    given += composer.spatial if request.at is not None and len(composer.spatial) == 1 else []
    schemas = {
        *(s for template in templates for s in template.components),
        *(s for g in given for s in composer.closure(g)),
    }
    return any(table.schema in schemas for table in work.add_hooks)


def _choose(work: WriteSet, request: Request, conditions: Sequence[Condition], entities: Array) -> Array | None:
    """Each entity's position among the templates, or `None` if a condition reads the world."""
    space, points = request.space or 0, request.at
    if not conditions:
        return np.broadcast_to(np.uint16(0), entities.shape)
    if not variants.needs_python(work, conditions, request.facts):
        at = None if points is None else list(points.T.astype(np.float64, copy=False))
        with np.errstate(all="ignore"):  # A coordinate that is not finite is refused later.
            return variants.choose_many(conditions, SpawnContext(work, None, entities, at, space, request.facts))
    choices = np.empty(len(entities), np.uint16)
    with work.open_transaction(work) as tx:
        for n, entity in enumerate(entities.tolist()):
            point = None if points is None else tuple(points[n].tolist())
            spawn = SpawnContext(work, tx, entity, point, space, {k: _nth(v, n) for k, v in request.facts.items()})
            choices[n] = variants.choose(conditions, spawn)
            if spawn.read_the_world:
                return None
    return choices


def _plan(
    work: WriteSet, request: Request, templates: Sequence[Template], choices: Array, entities: Array
) -> dict[int, Planned]:
    """For each choice that was made, the entity as it would be if all had made it. A cell may be a whole column."""
    composer, count = work.catalog.composer, len(entities)
    packed: dict[tuple[RowCodec, int, int], tuple[Any, Array]] = {}

    def pack(codec: RowCodec, position: int, value: Any) -> t.Cell:
        if not (_varies(value) and t.is_scalar(codec.schema.fields[position].type)):
            return codec.pack_field(position, value)
        if (key := (codec, position, id(value))) not in packed:  # Holding the value keeps its id its own.
            packed[key] = value, pack_column(codec, position, value, count)
        return packed[key][1]

    point = None if request.at is None else [axis.item(0) if axis.strides[0] == 0 else axis for axis in request.at.T]
    bindings = request.bindings(point, variants.derived_bits(work, entities) if composer.binds_seeds else None)
    parent = None if request.parent is None else (request.parent, None)
    plans = {}
    for choice in np.flatnonzero(np.bincount(choices)).tolist() if len(templates) > 1 else [0]:
        components, bound = composer.compose(templates[choice].components, request.parts, bindings, pack)
        kind = spawning.kind_for(work, request, templates[choice], bound)
        plans[choice] = Planned(0, kind, components, request.owner, parent)
    return plans


def _place(work: WriteSet, plans: dict[int, Planned], choices: Array, entities: Array) -> None:
    rows: dict[Table, dict[int, t.Cells]] = {}
    for choice, planned in plans.items():
        for table, cells in planned.rows(work).items():
            rows.setdefault(table, {})[choice] = cells
    for table, by_choice in rows.items():
        having: Array | slice = slice(None) if len(by_choice) == len(plans) else np.isin(choices, list(by_choice))
        ids, chosen = entities[having], choices[having]
        columns = [
            _column(field.type, {choice: cells[at] for choice, cells in by_choice.items()}, chosen, having)
            for at, field in enumerate(table.schema.fields)
        ]
        if len(ids) >= MIN_COLUMN_ROWS:
            work.overlay(table).insert_many(ids, dict(enumerate(columns)))
        else:
            for entity, *row in zip(ids.tolist(), *(column.tolist() for column in columns), strict=True):
                work.write(table, entity, tuple(row))


def _column(kind: t.Type, cells: dict[int, t.Cell], chosen: Array, having: Array | slice) -> Array:
    """One field of the entities that have the component, from its cell or column under each choice."""
    first = next(iter(cells.values()))
    if isinstance(first, np.ndarray):
        if all(cell is first for cell in cells.values()):
            return first[having]
    elif all(not isinstance(cell, np.ndarray) and repr(cell) == repr(first) for cell in cells.values()):
        return arrow_form.repeat(kind, first, len(chosen))
    column = np.empty(len(chosen), arrow_form.dtype(kind))
    for choice, cell in cells.items():
        source = cell[having] if isinstance(cell, np.ndarray) else arrow_form.repeat(kind, cell, len(chosen))
        np.copyto(column, source, where=chosen == choice)
    return column


def _one_by_one(work: WriteSet, request: Request, count: int) -> Array:
    parts = [(part, _columns_of(work, part, count)) for part in request.parts]

    def nth_request(n: int) -> Request:
        return dataclasses.replace(
            request,
            parts=[_nth_part(part, columns, n) for part, columns in parts],
            at=None if request.at is None else request.at[n],
            yaw=_nth(request.yaw, n),
            scale=_nth(request.scale, n),
            facts={name: _nth(value, n) for name, value in request.facts.items()},
        )

    first = spawning.spawn(work, nth_request(0))
    with work.all_or_nothing():
        return np.array([first, *(spawning.spawn(work, nth_request(n)) for n in range(1, count))], np.uint64)


def _nth(value: Any, n: int) -> Any:
    return value[n] if _varies(value) else value


def _columns_of(work: WriteSet, part: Part | Edited, count: int) -> dict[str, list[Any]]:
    """The checked values of each scalar field that a patch gives one for every entity."""
    columns = {}
    if isinstance(part, Patch):
        codec = work.components[part.component].codec
        for name, value in part.fields.items():
            if t.is_scalar(codec.schema.fields[at := codec.position(name)].type) and _varies(value):
                columns[name] = list(map(codec.unpackers[at], pack_column(codec, at, value, count).tolist()))
    return columns


def _nth_part(part: Part | Edited, columns: dict[str, list[Any]], n: int) -> Part | Edited:
    if not isinstance(part, Patch):
        return part
    return Patch(part.component, {**part.fields, **{name: column[n] for name, column in columns.items()}})
