"""Finding the rows that name some entities."""

from collections.abc import Sequence

from worldstore.declare.arrow_form import Array
from worldstore.declare.types import Cell
from worldstore.engine.net_change import MIN_COLUMN_ROWS
from worldstore.engine.rules import Reference
from worldstore.engine.write_set import WriteSet
from worldstore.tables.index import Span

ENTRIES_PER_SEARCH = 8
"""About how many entries of an index can be read in the time that one search of it takes."""


def is_despawned(work: WriteSet, entity: int) -> bool:
    """Neither live nor absent. An id that was never handed out counts too."""
    if work.has(work.entities, entity) or work.has(work.archived, entity) or work.has(work.offline, entity):
        return False
    return work.elsewhere(entity) is None


def despawned_among(work: WriteSet, entities: Array) -> Array:
    for table in (work.entities, work.archived, work.offline):
        if len(entities):
            entities = entities[~work.contains_many(table, entities)]
    if work.is_region and len(entities):
        entities = entities[[work.elsewhere(entity) is None for entity in entities.tolist()]]
    return entities


def rows_naming(work: WriteSet, reference: Reference, entities: Sequence[int]) -> list[tuple[int, Cell]]:
    """The entity named, and the key, of each row whose `reference` is one of `entities`, which are distinct."""
    table, index = reference.table, reference.index
    if table not in work.writes and not (index.names(entities[0]) if len(entities) == 1 else len(table)):
        return []
    if len(entities) < MIN_COLUMN_ROWS or work.count(table) > ENTRIES_PER_SEARCH * len(entities):
        return [(entity, key) for entity in entities for key in work.scan(table, index, Span.of([entity]))]
    entries = list(work.entries(table, index, Span.of(())))
    named = {entry[0] for entry in entries}.intersection(entities) if entries else set()
    return [(entry[0], entry[-1]) for entry in entries if entry[0] in named]
