"""Spawning one entity and its children. All of them are planned and checked before the first write."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from worldstore.catalog.archetypes.conditions import Condition
from worldstore.catalog.composition import Components, Edited, component_of
from worldstore.catalog.templates import NO_ARCHETYPE, ChildTemplate, Template
from worldstore.declare import types as t
from worldstore.declare.marks import REGION_SHIFT
from worldstore.engine import away, hooks
from worldstore.engine.kinds import Kind, kind_id
from worldstore.engine.spawn_request import Request
from worldstore.engine.variants import SpawnContext, choose, derived_bits
from worldstore.engine.write_set import WriteSet
from worldstore.errors import InvalidArguments, LimitExceeded, UsageError, quote
from worldstore.tables.table import Table

_ENTITY_COUNTER = "entity"


@dataclass(slots=True)
class Planned:
    entity: int
    kind: Kind
    components: Components
    owner: str | None
    parent: tuple[int, str | None] | None
    """The parent, and the entity's name among its children."""

    def rows(self, work: WriteSet) -> dict[Table, t.Cells]:
        """This may write a new kind, so it comes after every check."""
        rows = {work.components[schema.cls]: cells for schema, cells in self.components.items()}
        if self.owner is not None:
            rows[work.owners] = (self.owner,)
        if self.parent is not None:
            rows[work.parents] = self.parent
        rows[work.entities] = (kind_id(work, self.kind),)
        return rows


def spawn(work: WriteSet, request: Request) -> int:
    if request.parent is not None:
        work.check_live(request.parent)
    first = next_entity(work)
    plan: list[Planned] = []
    _plan(work, request, first, plan)
    take_ids(work, first, len(plan))
    place(work, plan)
    return first


def place(work: WriteSet, plan: Sequence[Planned], *, with_hooks: bool = True) -> None:
    for planned in plan:
        for table, cells in planned.rows(work).items():
            work.write(table, planned.entity, cells)
    if away.anyone(work):
        away.follow_parents(work, [planned.entity for planned in plan])
    for planned in plan if with_hooks and work.add_hooks else ():
        hooks.added(work, planned.entity, [work.components[schema.cls] for schema in planned.components])


def next_entity(work: WriteSet) -> int:
    return (work.module.config.region << REGION_SHIFT) + work.counter(_ENTITY_COUNTER) + 1


def take_ids(work: WriteSet, first: int, count: int) -> None:
    if next_entity(work) != first:
        with work.all_or_nothing():
            raise UsageError("condition_wrote", "A condition or a fact spawned an entity. They may only read.")
    last = work.counter(_ENTITY_COUNTER) + count
    if last >> REGION_SHIFT:
        raise LimitExceeded("too_many_entities", "This region has handed out all of its entity ids.")
    work.set_counter(_ENTITY_COUNTER, last)


def candidates(work: WriteSet, request: Request) -> tuple[list[Template], Sequence[Condition]]:
    """The templates that the spawn chooses among, and the condition of each but the last."""
    if request.archetype is None:
        return [NO_ARCHETYPE], ()
    definition, variant = work.catalog.find(request.archetype)
    return definition.candidates(variant), definition.conditions if variant is None else ()


def kind_for(work: WriteSet, request: Request, template: Template, bound: tuple[str, ...]) -> Kind:
    extras = [
        part for part in request.parts[len(request.parts) - request.extra_count :] if not isinstance(part, Edited)
    ]
    names = tuple(sorted({work.components[component_of(part)].schema.name for part in extras}))
    return Kind.of(template, request.persistence or template.persistence, bound, names)


def _plan(work: WriteSet, request: Request, first: int, plan: list[Planned]) -> None:
    entity, point = first + len(plan), as_point(request.at)
    templates, conditions = candidates(work, request)
    template = templates[0]
    if conditions:
        with work.open_transaction(work) as tx:
            template = templates[
                choose(conditions, SpawnContext(work, tx, entity, point, request.space or 0, request.facts))
            ]
    composer = work.catalog.composer
    bindings = request.bindings(point, derived_bits(work, entity) if composer.binds_seeds else None)
    components, bound = composer.compose(template.components, request.parts, bindings)
    kind = kind_for(work, request, template, bound)
    plan.append(
        Planned(
            entity, kind, components, request.owner, None if request.parent is None else (request.parent, request.name)
        )
    )
    parent = plan[-1]
    for child in template.children:
        _plan(work, _child_request(work, request, parent, child), first, plan)


def _child_request(work: WriteSet, request: Request, parent: Planned, child: ChildTemplate) -> Request:
    """A child has its parent's yaw, scale, facts, owner and persistence. Its offset is turned and scaled."""
    asked = Request(child.archetype, child.parts, None, None, request.yaw, request.scale, request.facts, request.owner)
    asked.parent, asked.name, asked.persistence = parent.entity, child.name, parent.kind.persistence
    spatial = next((schema for schema in parent.components if schema.spatial), None)
    own = [*candidates(work, asked)[0][-1].components, *(part.schema for part in child.parts)]
    placed = next((schema for part in own for schema in work.catalog.composer.closure(part) if schema.spatial), None)
    if placed and (spatial or any(child.offset)):
        cells = parent.components[spatial] if spatial else ()
        origin = _in_three([cells[axis] for axis in spatial.placement.axes] if spatial else (0.0, 0.0))
        yaw, scale = _number("yaw", request.yaw, 0), _number("scale", request.scale, 1)
        x, y, z = (scale * coordinate for coordinate in _in_three(child.offset))
        turned = (x * math.cos(yaw) + z * math.sin(yaw), y, z * math.cos(yaw) - x * math.sin(yaw))
        point = [start + step for start, step in zip(origin, turned, strict=True)]
        axes = placed.placement.axes
        whole = [isinstance(placed.fields[axis].type, t.IntType) for axis in axes]
        asked.at = [round(c) if w else c for c, w in zip(point if len(axes) == 3 else point[::2], whole, strict=True)]
        if spatial and None not in (spatial.placement.space, placed.placement.space):
            asked.space = cells[spatial.placement.fields[-1]]
    return asked


def _in_three(point: Sequence[float]) -> Sequence[float]:
    return point if len(point) == 3 else (point[0], 0.0, point[1])


def _number(name: str, value: Any, default: float) -> float:
    if value is not None and not (_is_number(value) and abs(value) < 1e100):
        raise InvalidArguments("wrong_type", f"{name} must be a finite number, not {quote(value)}.")
    return default if value is None else float(value)


def _is_number(value: object) -> bool:
    return isinstance(value, float | int | np.floating | np.integer) and not isinstance(value, bool)


def as_point(at: Any) -> tuple[Any, ...] | None:
    if at is None:
        return None
    point = at.tolist() if isinstance(at, np.ndarray) else at
    if not (isinstance(point, tuple | list) and len(point) in (2, 3) and all(map(_is_number, point))):
        raise InvalidArguments("invalid_coordinate", f"A point is two or three numbers, not {quote(at)}.")
    if any(isinstance(coordinate, int) and coordinate.bit_length() > 64 for coordinate in point):
        raise InvalidArguments("invalid_coordinate", "A whole-number coordinate has at most 64 bits.")
    return tuple(point)
