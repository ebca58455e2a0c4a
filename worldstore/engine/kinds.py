"""An entity's kind: its archetype, tags, layers and bounds, stored once for all entities that share them."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from worldstore.catalog.names import check_names
from worldstore.catalog.templates import Template
from worldstore.declare.archetypes import as_names
from worldstore.declare.arrow_form import Array
from worldstore.engine.stored_templates import store_template
from worldstore.engine.write_set import WriteSet
from worldstore.tables.pages import runs


class Kind(NamedTuple):
    """The cells of a `KindRow`, after its id."""

    archetype: str | None
    variant: str | None
    definition: str | None
    persistence: str
    tags: tuple[str, ...]
    spatial_layers: tuple[str, ...]
    bounds_radius: float
    bound: tuple[str, ...] = ()
    extras: tuple[str, ...] = ()

    @classmethod
    def of(cls, t: Template, persistence: str, bound: tuple[str, ...], extras: tuple[str, ...] = ()) -> "Kind":
        return cls(
            t.archetype, t.variant, t.definition, persistence, t.tags, t.spatial_layers, t.bounds_radius, bound, extras
        )


def kind_id(work: WriteSet, kind: Kind) -> int:
    """The kind's id. If it is new, this transaction adds it, and stores its template."""
    known = work.kind_ids
    for id in range(len(known), len(work.kinds)):
        known[(work.kinds.read(id) or ())[1:]] = id
    if kind in known:
        return known[kind]
    new = work.more().new_kinds
    if kind not in new:
        id = new[kind] = len(known) + len(new)
        work.write(work.kinds, id, (id, *kind))
        store_template(work, kind.archetype, kind.variant, kind.definition)
    return new[kind]


def kind_by_id(work: WriteSet, id: int) -> Kind:
    return Kind(*(work.read(work.kinds, id) or ())[1:])


def kind_of(work: WriteSet, entity: int) -> Kind:
    cells = work.read(work.entities, entity)
    if cells is None:
        raise work.not_live(entity)
    return kind_by_id(work, cells[0])


def set_tags(work: WriteSet, entity: int, tags: Iterable[str]) -> None:
    kind = kind_of(work, entity)._replace(tags=check_names("tags", as_names(tags)))
    work.write(work.entities, entity, (kind_id(work, kind),))


def entities_by_kind(work: WriteSet, wanted: Callable[[Kind], object]) -> list[tuple[Kind, Array]]:
    """The live entities of each kind that is wanted, ascending."""
    ids = [id for id in range(work.count(work.kinds)) if wanted(kind_by_id(work, id))]
    if not ids:
        return []
    entities = work.entities_with(work.entities)
    (kinds,) = work.gather(work.entities, entities, [0])
    places = np.flatnonzero(np.isin(kinds, ids))
    places = places[np.argsort(kinds[places], kind="stable")]
    return [(kind_by_id(work, int(kinds[places[a]])), entities[places[a:b]]) for a, b in runs(kinds[places])]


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
    return max([float(radii.max(initial=0)), *(Kind(*kind).bounds_radius for kind in work.more().new_kinds)])
