"""Templates kept by definition hash. An entity's component is *unchanged* if it equals its stored template's."""

from dataclasses import dataclass

import msgspec

from worldstore.catalog.archetypes.edits import UNSET
from worldstore.catalog.archetypes.explain import partial_json
from worldstore.catalog.composition import Components
from worldstore.declare import json_form
from worldstore.declare import types as t
from worldstore.engine.write_set import WriteSet


@dataclass(frozen=True)
class StoredTemplate:
    components: Components
    tags: tuple[str, ...]


def store_template(work: WriteSet, archetype: str | None, variant: str | None, definition: str | None) -> None:
    """As JSON, by name, so that it can be read whatever becomes of the archetype."""
    template = archetype and work.catalog.template(archetype, variant)
    if template and work.read(work.templates, definition) is None:
        components = {schema.name: partial_json(schema.record, cells) for schema, cells in template.components.items()}
        work.write(work.templates, definition, (definition, template.tags, msgspec.json.encode(components).decode()))


def stored_template(work: WriteSet, definition: str | None) -> StoredTemplate:
    if definition is None:
        return StoredTemplate({}, ())
    if definition not in work.parsed_templates:
        row = work.templates.unpack(work.read(work.templates, definition) or ())
        components = {}
        for name, fields in msgspec.json.decode(row.components).items():
            schema = work.components[name].schema
            components[schema] = tuple(_parse(field, fields) for field in schema.fields)
        work.parsed_templates[definition] = StoredTemplate(components, tuple(row.tags))
    template: StoredTemplate = work.parsed_templates[definition]
    return template


def _parse(field: t.Field, fields: dict[str, object]) -> t.Cell:
    # Static keys are not checked: an old template may name one that has gone.
    return json_form.parser(field.type, {})(fields[field.name]) if field.name in fields else UNSET


def same_cell(one: t.Cell, other: t.Cell) -> bool:
    """Equality in which NaN equals itself."""
    return bool(one == other) or (type(one) in (float, tuple) and repr(one) == repr(other))
