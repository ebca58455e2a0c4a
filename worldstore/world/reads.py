"""Reads other than SQL, in JSON form. What a caller may not see does not exist for them."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from worldstore.catalog.composition import unknown
from worldstore.declare.placements import default_spatial
from worldstore.declare.types import Cells
from worldstore.declare.values import UNSIGNED_TEXT
from worldstore.engine import family, kinds
from worldstore.engine.caller import Caller
from worldstore.engine.column_checks import as_entity
from worldstore.engine.engine import Engine
from worldstore.engine.read_options import is_whole
from worldstore.engine.spatial import Points, Space
from worldstore.engine.visibility import keys_seen_by, knows_of, sees, sees_all
from worldstore.engine.write_set import WriteSet, unknown_entity
from worldstore.errors import InvalidArguments, StorageFailed, quote
from worldstore.tables import grid
from worldstore.tables.table import Table

Result = TypeVar("Result")


def read_durably(engine: Engine, read: Callable[[WriteSet], Result]) -> Result:
    """What `read` gives or raises, once the state that it saw is durable."""

    def attempt() -> Result:
        tx = 0
        try:
            with engine.viewing() as work:
                tx = work.state.tx
                return read(work)
        finally:
            engine.wait_durable(tx)

    try:
        return attempt()
    except StorageFailed:
        return attempt()  # on the last durable state, which the world has now gone back to


def entity(work: WriteSet, caller: Caller, given: Any) -> dict[str, Any]:
    id = as_entity(int(given) if isinstance(given, str) and UNSIGNED_TEXT.fullmatch(given) else given)
    work.check_here(id)
    components = {table.schema.name: table.codec.to_json(cells) for table, cells in _seen_rows(work, caller, id)}
    if not components and not caller.admin:
        raise unknown_entity(id)
    kind, owner, parent = kinds.kind_of(work, id), work.owners.read(id), family.parent_of(work, id)
    return {
        "entity_id": str(id),
        "archetype": kind.archetype,
        "variant": kind.variant,
        "persistence": kind.persistence,
        "tags": list(kind.tags),
        "owner": owner and owner[0],
        "parent": str(parent) if parent and _is_visible(work, caller, parent) else None,
        "components": components,
        "tx": work.state.tx,
    }


def near(
    work: WriteSet,
    caller: Caller,
    center: Sequence[float],
    radius: float = math.inf,
    component: Any = None,
    layer: str | None = None,
    space: int = 0,
    limit: int = 100,
    tag: str | None = None,
) -> dict[str, Any]:
    table = spatial_component(work, caller, component)
    count = check_page_size(work, limit)
    if sees_all(caller, table.schema):
        searched = Space(work, table.schema.cls, space, layer, tag)
    else:
        searched = _SeenSpace(work, table, space, layer, tag, keys_seen_by(work, table, caller.identity or ""))
    entities, distances = searched.nearest(center, count + 1, radius)
    found = [
        {
            "entity_id": str(id),
            "distance": distance,
            "archetype": kinds.kind_of(work, id).archetype,
            "at": table.place(table.read(id) or ())[0],
        }
        for id, distance in zip(entities[:count].tolist(), distances[:count].tolist(), strict=True)
    ]
    return {"tx": work.state.tx, "component": table.schema.name, "entities": found, "more": len(entities) > count}


class _SeenSpace(Space):
    """Its candidates are one caller's entities and not those of some chunks, so a hidden crowd costs nothing."""

    def __init__(
        self, work: WriteSet, table: Table, space: int, layer: str | None, tag: str | None, entities: set[int]
    ) -> None:
        super().__init__(work, table.schema.cls, space, layer, tag)
        rows = table.row_map.get_many(np.fromiter(entities, np.uint64, len(entities)))
        (chunks,) = table.pages.gather(rows, [len(table.schema.columns) - 1])
        self._rows = rows[chunks >> grid.SPACE_SHIFT == self._space]

    def _around(self, low: Sequence[float], high: Sequence[float], reach: float) -> Points:
        return self._visible(self._rows, *self._rectangle(low, high, reach))


def spatial_component(work: WriteSet, caller: Caller, named: Any) -> Table:
    """The component that a caller names, or else the only spatial one that they can see."""
    visible = [table for table in work.rules.components if knows_of(caller, table.schema)]
    if named is not None:
        names = {name: table for table in visible for name in (table.schema.cls, table.schema.name, table.schema.key)}
        if not isinstance(named, str | type) or named not in names:
            raise unknown("component", named, names)
        visible = [names[named]]
    spatial = default_spatial([table for table in visible if table.schema.spatial])
    if not spatial:
        message = f"{visible[0].schema.name} is not spatial." if named is not None else "No component is spatial."
        raise InvalidArguments("not_spatial", message)
    if len(spatial) > 1:
        hint = f"Give component as one of: {', '.join(table.schema.name for table in spatial)}."
        raise InvalidArguments("missing_argument", "More than one component is spatial.", hint)
    return spatial[0]


def check_page_size(work: WriteSet, limit: Any) -> int:
    most = work.module.config.limits.page_rows
    if not is_whole(limit) or not 1 <= limit <= most:
        raise InvalidArguments(
            "out_of_range", f"limit must be from 1 to {most} (limits.page_rows), not {quote(limit)}."
        )
    return int(limit)


def _is_visible(work: WriteSet, caller: Caller, entity: int) -> bool:
    return caller.admin or any(_seen_rows(work, caller, entity))


def _seen_rows(work: WriteSet, caller: Caller, entity: int) -> Iterator[tuple[Table, Cells]]:
    for table in work.rules.components:
        if (cells := table.read(entity)) is not None and sees(work, caller, table.schema, entity, cells):
            yield table, cells
