"""An entity's kind: its archetype, tags, layers and bounds, stored once for all entities that share them."""

from typing import Any

import numpy as np

from worldstore.catalog.templates import Template
from worldstore.declare.arrow_form import Array
from worldstore.declare.builtin import KindRow
from worldstore.engine.write_set import WriteSet, unknown_entity


def kind_id(work: WriteSet, template: Template) -> int:
    """The id of the template's kind, which this transaction adds if it is new."""
    kind = (
        template.archetype,
        template.variant,
        template.definition,
        template.persistence,
        template.tags,
        template.spatial_layers,
        template.bounds_radius,
    )
    known = work.kind_ids
    for id in range(len(known), len(work.kinds)):
        known[(work.kinds.read(id) or ())[1:]] = id
    if kind in known:
        return known[kind]
    new = work.more().new_kinds
    if kind not in new:
        id = new[kind] = len(known) + len(new)
        work.write(work.kinds, id, (id, *kind))
    return new[kind]


def kind_of(work: WriteSet, entity: int) -> KindRow:
    cells = work.read(work.entities, entity)
    if cells is None:
        raise unknown_entity(entity)
    kind: KindRow = work.kinds.unpack(work.read(work.kinds, cells[0]) or ())
    return kind


def kind_values(work: WriteSet, entities: Array, field: str) -> tuple[list[Any], Array]:
    """A field of each distinct kind among `entities`, and each entity's position in that list."""
    ids, places = np.unique(work.gather(work.entities, entities, [0])[0], return_inverse=True)
    position = work.kinds.schema.positions[field]
    return [(work.read(work.kinds, id) or ())[position] for id in ids.tolist()], places


def having(work: WriteSet, entities: Array, field: str, name: str) -> Array:
    """Which of `entities` have `name` among their "tags" or "spatial_layers"."""
    lists, places = kind_values(work, entities, field)
    return np.array([name in names for names in lists], np.bool_).take(places)


def largest_bounds_radius(work: WriteSet) -> float:
    (radii,) = work.kinds.gather(range(len(work.kinds)), [work.kinds.schema.positions["bounds_radius"]])
    return max([float(radii.max(initial=0)), *(kind[-1] for kind in work.more().new_kinds)])
