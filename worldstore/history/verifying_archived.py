"""Checks the records of archived entities. Calls go on while they are read."""

from collections.abc import Iterator
from contextlib import ExitStack

import msgspec
import numpy as np

from worldstore.engine.archived import decode_record
from worldstore.engine.engine import Engine
from worldstore.engine.kinds import Kind, kind_by_id
from worldstore.engine.references import despawned_among
from worldstore.engine.write_set import WriteSet
from worldstore.tables.spilled_table import SpilledRows


def check_archived(engine: Engine) -> Iterator[str]:
    """Raises `DamagedData` at the first record that does not match its checksum."""
    with ExitStack() as pins:
        with engine.viewing() as work:
            problems = list(_check_presence(work))
            entities, ids = work.archived.pages.gather(range(len(work.archived)), [0, 1])
            kinds = {id: _sound_kind(work, id) for id in np.unique(ids).tolist()}
            rows = work.archived.pin()
            pins.callback(rows.release)
        yield from problems
        if not isinstance(rows, SpilledRows):
            raise TypeError("_archived keeps its records on disk")
        for entity, id, text in zip(entities, ids, rows.texts(), strict=True):
            if problem := _check_record(int(entity), kinds[int(id)], text):
                yield f"_archived: entity {entity} {problem}."


def _check_presence(work: WriteSet) -> Iterator[str]:
    entities = work.archived.entities()
    for table, state in ((work.entities, "live"), (work.offline, "offline")):
        for entity in entities[work.contains_many(table, entities)].tolist():
            yield f"_archived: entity {entity} is also {state}."
    for entity in despawned_among(work, work.dormant.entities()).tolist():
        yield f"_dormant: entity {entity} has a row, and was despawned."


def _sound_kind(work: WriteSet, id: int) -> Kind | None:
    kind = kind_by_id(work, id) if work.kinds.has(id) else None
    return kind if kind and (kind.definition is None or work.templates.has(kind.definition)) else None


def _check_record(entity: int, kind: Kind | None, text: bytes) -> str | None:
    if kind is None:
        return "lacks its kind, or its template"
    try:
        record = decode_record(text)
    except msgspec.DecodeError as error:
        return f"has a record that cannot be read ({error})"
    found = (int(record.entity_id), record.archetype, record.variant, record.definition, record.persistence)
    return None if found == (entity, *kind[:4]) else "has a record of another entity, or of another kind"
