"""Rows that a viewer gains or loses without their changing: when an entity's owner does, or a membership."""

from collections.abc import Iterable
from functools import partial

from worldstore.declare import types as t
from worldstore.declare.schema import Membership
from worldstore.engine.visibility import keys_where
from worldstore.engine.write_set import WriteSet
from worldstore.live.columns import KEY
from worldstore.live.routing import Link, Watch

Placed = tuple[Watch, Link | None, int, tuple[t.Cell, ...]]
"""The arguments of `Routers.add`."""


def sight_watches(work: WriteSet, watch: Watch, viewer: str) -> list[Placed]:
    """They give `watch` the rows of its table that may have come into the viewer's sight, or gone out of it."""
    audience, found = watch.table.schema.audience, list[Placed]()
    if audience is None:
        return found
    if audience.owner:
        found.append((Watch(work.owners, lambda entity, _: _hit_all(watch, [entity])), None, 0, (viewer,)))
    for membership in audience.members:
        listing, hit = work.tables[membership.table], partial(_hit_group, work, watch, membership)
        if membership.identity is not None:
            column = KEY if listing.schema.primary_key == (membership.identity,) else membership.identity
            found.append((Watch(listing, hit), None, column, (viewer,)))
        else:
            found.append((Watch(listing, hit), Link(KEY, work.owners, KEY), 0, (viewer,)))
            found.append((Watch(work.owners, partial(_hit_entity, Watch(listing, hit))), None, 0, (viewer,)))
    return found


def _hit_group(work: WriteSet, watch: Watch, membership: Membership, key: t.Cell, cells: t.Cells) -> None:
    _hit_all(watch, keys_where(work, watch.table, membership.field, cells[membership.group]))


def _hit_entity(watch: Watch, entity: int, _: t.Cells) -> None:
    _hit_all(watch, [entity])


def _hit_all(watch: Watch, keys: Iterable[t.Cell]) -> None:
    for key in keys:
        if (cells := watch.table.read(key)) is not None:
            watch.hit(key, cells)
