"""Finding archived entities by chunk, and keeping their chunks true when the grid changes."""

from collections.abc import Iterable
from typing import Any

import msgspec

from worldstore.engine import archived
from worldstore.engine.kinds import kind_by_id
from worldstore.engine.spatial import Space
from worldstore.engine.write_set import WriteSet
from worldstore.tables.table import Table


def in_chunk(work: WriteSet, component: Any, chunk: Any, layer: str | None, tag: str | None, space: int) -> list[int]:
    index = Space(work, component, space, layer, tag).checked_chunk(chunk)
    entities = archived.where(work, "chunk", lambda chunks: chunks == index)
    entities = entities[~work.contains_many(work.departed, entities)] if work.is_region else entities
    positions = work.archived.schema.positions
    kinds, tables = work.gather(work.archived, entities, [positions["kind"], positions["placed_by"]])
    wanted = {
        id: layer in (None, *(kind := kind_by_id(work, id)).spatial_layers) and tag in (None, *kind.tags)
        for id in set(kinds.tolist())
    }
    name, rows = work.components[component].schema.name, zip(entities.tolist(), kinds.tolist(), tables, strict=True)
    return [entity for entity, id, table in rows if table == name and wanted[id]]


def note_grids(work: WriteSet, tables: Iterable[Table]) -> None:
    for table in tables:
        cells = _grid(table)
        work.write(work.properties, cells[0], cells)


def _grid(table: Table) -> tuple[str, str]:
    """The property that says how the chunks of the entities archived from `table` were worked out."""
    placement = table.schema.placement
    names = ",".join(table.schema.fields[at].name for at in placement.fields)
    return f"grid:{table.schema.name}", f"{names}/{len(placement.axes)}/{placement.chunk_size}"


def follow_grids(work: WriteSet) -> None:
    """After an edit to `chunk_size` or to the axes, which moves the live entities to other chunks too."""
    for table in work.rules.components if work.count(work.archived) else ():
        if table.chunks is not None and work.read(work.properties, _grid(table)[0]) != _grid(table):
            _place_again(work, table)
            note_grids(work, [table])


def _place_again(work: WriteSet, table: Table) -> None:
    schema = table.schema
    for entity in archived.where(work, "placed_by", lambda names: names == schema.name).tolist():
        row = archived.read(work, entity)
        template = work.read(work.templates, kind_by_id(work, row.kind).definition)
        fields = archived.components_json(row.record, msgspec.json.decode(template[-1]) if template else {})
        if schema.name in fields:
            chunk = table.place(tuple(fields[schema.name].get(field.name, 0) for field in schema.fields))[1]
            if chunk != row.chunk:
                archived.write(work, entity, row._replace(chunk=chunk))
