"""The rows of archived entities, and what their records say."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from worldstore.catalog.archetypes.explain import partial_json
from worldstore.declare.arrow_form import Array
from worldstore.engine.kinds import Kind, kind_by_id
from worldstore.engine.records import Id, Record, Rows, bound_fields
from worldstore.engine.stored_templates import stored_template
from worldstore.engine.write_set import WriteSet


class ArchivedRecord(Record, kw_only=True):
    extras: Rows | msgspec.UnsetType = msgspec.UNSET
    """Kept beside the record until the next restart."""
    children: list[Id] | msgspec.UnsetType = msgspec.UNSET
    """Those that were archived with it. Each has a row of its own, and may have left since."""


decode_record = msgspec.json.Decoder(ArchivedRecord).decode


class Archived(NamedTuple):
    """The cells of an `ArchivedRow`, with the record decoded."""

    kind: int
    time: int
    placed_by: str | None
    chunk: int
    record: ArchivedRecord


def read(work: WriteSet, entity: int) -> Archived:
    kind, time, placed_by, chunk, text = work.read(work.archived, entity) or ()
    return Archived(kind, time, placed_by, chunk, decode_record(text))


def write(work: WriteSet, entity: int, row: Archived) -> None:
    work.write(work.archived, entity, (*row[:-1], msgspec.json.encode(row.record).decode()))


def note_apart(work: WriteSet, entity: int) -> None:
    """For one that this region did not archive itself. An `ApartRow` too many does no harm."""
    if (parent := read(work, entity).record.parent) is not None:
        work.write(work.apart, entity, (int(parent),))


def with_children(work: WriteSet, entities: Iterable[int]) -> Iterator[tuple[int, Archived]]:
    """Archived entities, and the descendants that were archived with them, once each."""
    pending: list[tuple[int, str | None]] = [(entity, None) for entity in entities]
    seen = set()
    for entity, parent in pending:
        if entity in seen or not work.has(work.archived, entity):
            continue
        row = read(work, entity)
        if parent is None or (parent == row.record.parent and not work.has(work.departed, entity)):
            seen.add(entity)
            pending += [(int(child), row.record.entity_id) for child in row.record.children or ()]
            yield entity, row


def where(work: WriteSet, field: str, test: Callable[[Array], Array]) -> Array:
    """The archived entities whose `field` passes, ascending. A scan, so that none costs an index entry."""
    table, at = work.archived, work.archived.schema.positions[field]
    (found,) = table.pages.gather(table.pages.rows_where(1 + at, test), [0])
    if table in work.writes:
        pending = work.overlay(table).rows
        written = np.array([entity for entity, cells in pending.items() if cells is not None], np.uint64)
        untouched = np.fromiter((entity not in pending for entity in found.tolist()), np.bool_, len(found))
        found = np.concatenate((found[untouched], written[test(work.gather(table, written, [at])[0])]))
    return np.sort(found)


def of_kinds(work: WriteSet, wanted: Callable[[Kind], object]) -> list[int]:
    if not work.count(work.archived):
        return []
    ids = [id for id in range(work.count(work.kinds)) if wanted(kind_by_id(work, id))]
    return list(where(work, "kind", lambda kinds: np.isin(kinds, ids)).tolist())


def drop_extras(work: WriteSet, kind: Kind, record: ArchivedRecord) -> Kind:
    """Change the record as a restart changes a live entity. Gives its new kind."""
    extras, record.extras = record.extras or {}, msgspec.UNSET
    composer, template = work.catalog.composer, stored_template(work, kind.definition).components
    kept = [*map(composer.schema, record.patch.added), *(s for s in template if s.name not in record.patch.removed)]
    for schema in dict.fromkeys(needed for each in kept for needed in composer.closure(each) if needed not in kept):
        # What is required stays, with its defaults, as far as it has any.
        bound = bound_fields(kind, schema)
        own = [field.name for at, field in enumerate(schema.fields) if at in bound or not field.default]
        if schema.name in extras:
            defaults = partial_json(schema.record, composer.defaults(schema))
            record.patch.added[schema.name] = defaults | {name: extras[schema.name][name] for name in own}
    return kind._replace(extras=())


def components_json(record: ArchivedRecord, template: Rows) -> Rows:
    """Every component, given those of the stored template. It needs no catalog, so nothing can refuse it."""
    rows = {name: fields for name, fields in template.items() if name not in record.patch.removed}
    for layer in (record.patch.changed, record.patch.added, record.bound, record.extras or {}):
        for name, fields in layer.items():
            rows[name] = rows.get(name, {}) | fields
    return rows
