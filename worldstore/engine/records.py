"""An entity's portable record: its archetype, how it differs from that, and its links. It names everything by name."""

from typing import Annotated, Any, Literal

import msgspec

from worldstore.catalog.archetypes.edits import UNSET
from worldstore.catalog.composition import Components, replaced
from worldstore.declare import types as t
from worldstore.declare.schema import TableSchema
from worldstore.declare.values import Mismatch
from worldstore.engine.kinds import Kind, kind_of
from worldstore.engine.links import entities_in
from worldstore.engine.stored_templates import same_cell, stored_template
from worldstore.engine.write_set import WriteSet
from worldstore.errors import InvalidArguments

Id = Annotated[str, msgspec.Meta(pattern="^[0-9]{1,20}$")]
Rows = dict[str, dict[str, Any]]
"""JSON, as `{table: {field: value}}`."""


class ComponentPatch(msgspec.Struct, forbid_unknown_fields=True):
    changed: Rows = {}
    added: Rows = {}
    removed: list[str] = []


class Link(msgspec.Struct):
    component: str
    field: str
    target: Id


class Record(msgspec.Struct, kw_only=True):
    format: Literal[1]
    entity_id: Id
    archetype: str | None = None
    variant: str | None = None
    definition: str | None = None
    persistence: Literal["Saved", "External", "Session"] = "Saved"
    tags: list[str] | None = None
    """`None` if they are the archetype's."""
    owner: str | None = None
    parent: Id | None = None
    child_name: str | None = None
    bound: Rows = {}
    """What the spawn filled in, as it is now. A difference here alone does not make a component changed."""
    patch: ComponentPatch = msgspec.field(default_factory=ComponentPatch)
    links: list[Link] = []
    """Every entity that its components name."""


def to_json(record: Record) -> dict[str, Any]:
    return dict(msgspec.to_builtins(record))


def bound_fields(kind: Kind, schema: TableSchema) -> set[int]:
    return {at for at, field in enumerate(schema.fields) if f"{schema.name}.{field.name}" in kind.bound}


def capture(work: WriteSet, entity: int) -> Record:
    kind = kind_of(work, entity)
    template = stored_template(work, kind.definition)
    owner, parent = work.read(work.owners, entity), work.read(work.parents, entity)
    identity: dict[str, Any] = {
        name: getattr(kind, name) for name in ("archetype", "variant", "definition", "persistence")
    }
    record = Record(format=1, entity_id=str(entity), **identity, owner=owner[0] if owner else None)
    record.tags = None if kind.tags == template.tags else list(kind.tags)
    if parent is not None:
        record.parent, record.child_name = str(parent[0]), parent[1]
    for table in work.rules.components:
        schema, cells = table.schema, work.read(table, entity)
        original = template.components.get(schema)
        if cells is not None and schema.name in kind.extras:
            cells = without_extra(kind, schema, cells, original)
        if cells is None:
            record.patch.removed += [schema.name] if original is not None else []
            continue
        row, bound = table.codec.to_json(cells), bound_fields(kind, schema)
        if bound:
            record.bound[schema.name] = {name: row[name] for name, at in schema.positions.items() if at in bound}
        if original is None:
            record.patch.added[schema.name] = row
        elif not all(at in bound or same_cell(cell, original[at]) for at, cell in enumerate(cells)):
            record.patch.changed[schema.name] = row
        for field, cell in zip(schema.fields, cells, strict=True):
            record.links += [Link(schema.name, field.name, str(target)) for target in entities_in(field.type, cell)]
    return record


def capture_extras(work: WriteSet, entity: int) -> Rows:
    """The components that a record leaves out."""
    rows = ((work.components[name], work.read(work.components[name], entity)) for name in kind_of(work, entity).extras)
    return {table.schema.name: table.codec.to_json(cells) for table, cells in rows if cells is not None}


def without_extra(kind: Kind, schema: TableSchema, cells: t.Cells, original: t.Cells | None) -> t.Cells | None:
    """What is left of a component that was an extra: the template's, if it has one."""
    return None if original is None else keeping(original, cells, bound_fields(kind, schema))


def keeping(template: t.Cells, cells: t.Cells, bound: set[int]) -> t.Cells:
    """A template's component, with an entity's own bound fields."""
    return tuple(cells[at] if at in bound or cell is UNSET else cell for at, cell in enumerate(template))


def rebuild(work: WriteSet, record: Record, template: Components) -> tuple[Components, tuple[str, ...]]:
    """The record's components over a template, with those they require, and its bound fields. Raises an `Error`."""
    composer = work.catalog.composer
    removed = set(record.patch.removed)
    components = {schema: cells for schema, cells in template.items() if schema.name not in removed}
    for name, fields in (record.patch.changed | record.patch.added).items():
        schema = composer.schema(name)
        components[schema] = _parsed(work, schema, composer.defaults(schema), fields)
    bound = []
    for name, fields in record.bound.items():
        schema = composer.schema(name)
        if schema in components or schema.spatial:
            components[schema] = _parsed(work, schema, components.get(schema) or composer.defaults(schema), fields)
            bound += [f"{schema.name}.{field}" for field in fields]
    composer.require(components, [composer.schema(cls) for schema in components for cls in schema.requires])
    return components, tuple(sorted(bound))


def _parsed(work: WriteSet, schema: TableSchema, cells: t.Cells, fields: dict[str, Any]) -> t.Cells:
    codec = work.catalog.composer.codecs[schema]
    try:
        given = codec.parse_fields(fields)
    except Mismatch as mismatch:
        raise InvalidArguments(mismatch.code, mismatch.describe(schema.name), mismatch.hint) from None
    return replaced(
        cells, {(at := schema.positions[name]): codec.pack_field(at, value) for name, value in given.items()}
    )
