"""From a merged archetype to a template for each variant: requirements added, rules checked, and a hash."""

import dataclasses
import hashlib

import msgspec

from worldstore.catalog.archetypes import edits
from worldstore.catalog.archetypes.inherit import Merged, Value, Values, edited
from worldstore.catalog.archetypes.layers import Setting, VariantSpec
from worldstore.catalog.archetypes.report import Report
from worldstore.catalog.composition import Components, Composer, Edited
from worldstore.catalog.templates import ChildTemplate, Definition, Template
from worldstore.declare import types as t
from worldstore.declare.archetypes import DEFAULT_BOUNDS_RADIUS
from worldstore.declare.schema import TableSchema

_DEFAULTS: dict[str, object] = {
    "parent": None,
    "abstract": False,
    "copyable": False,
    "spatial_layers": (),
    "bounds_radius": DEFAULT_BOUNDS_RADIUS,
    "tags": (),
    "variants": [],
}


def expand(merged: Merged, composer: Composer, report: Report) -> Definition:
    persistence = "Saved" if merged.from_code else "Session"
    defaults = {name: Setting(value, None) for name, value in {**_DEFAULTS, "persistence": persistence}.items()}
    settings = defaults | merged.settings
    abstract = settings["abstract"].value
    variants: list[VariantSpec] = sorted(settings["variants"].value, key=lambda variant: -variant.priority)
    common = Template(
        {},
        archetype=merged.id,
        optional=frozenset(needed for schema in merged.optional for needed in composer.closure(schema)),
        children=tuple(_children(merged)),
        **{
            name: settings[name].value
            for name in ("persistence", "tags", "spatial_layers", "bounds_radius", "copyable")
        },
    )

    def template(variant: VariantSpec | None) -> Template:
        values = _with_requirements(edited(merged.values, variant.edits if variant else []), merged, composer, report)
        if merged.sound:
            _check_forbids(values, report)
            if not abstract and (variant or not variants):
                _check_complete(values, report)
        components = {schema: value.cells for schema, value in values.items()}
        origins = {schema: value.origins for schema, value in values.items()}
        id = variant.id if variant else None
        return dataclasses.replace(
            common, components=components, variant=id, origins=origins, definition=_hash(common, id, components)
        )

    base = template(None)
    choices = tuple((variant, template(variant)) for variant in variants)
    _warn_of_shadowed(variants, report)
    return Definition(merged.id, merged.place, settings, base, choices)


def _with_requirements(values: Values, merged: Merged, composer: Composer, report: Report) -> Values:
    pending = list(values)
    for schema in pending:
        for required in map(composer.schema, schema.requires):
            if required in values:
                continue
            if required in merged.removed:
                message = f"{required.key} cannot be removed, because {schema.key} requires it."
                report.add(
                    merged.removed[required], "required_component", message, f"Keep it, or remove {schema.key} too."
                )
            values[required] = Value(composer.defaults(required), {}, values[schema].place)
            pending.append(required)
    return values


def _check_forbids(values: Values, report: Report) -> None:
    order = list(values)
    for schema in (schema for schema in order if schema.forbids):
        for other in (other for other in order if other.cls in schema.forbids):
            later = max(schema, other, key=order.index)
            message = f"{schema.key} forbids {other.key}, and the archetype would have both."
            report.add(values[later].place, "forbidden_component", message, "Leave one out, or list it in remove.")


def _check_complete(values: Values, report: Report) -> None:
    for schema, value in values.items():
        for path in edits.unset_paths(schema.record, value.cells):
            if len(path) > 1 or not _comes_from_the_spawn(schema, schema.positions[path[0]]):
                message = f"{schema.key} needs the field {'.'.join(path)}, which has no default."
                report.add(value.place, "missing_field", message, "Give it a value, or make the archetype abstract.")


def _comes_from_the_spawn(schema: TableSchema, position: int) -> bool:
    """A relation's target, or a field that a spawn binds."""
    return schema.fields[position].type == t.ENTITY or any(position in fields for fields in schema.bindings.values())


def _children(merged: Merged) -> list[ChildTemplate]:
    return [
        ChildTemplate(
            name, child.archetype.value, child.offset or (0.0, 0.0, 0.0), tuple(Edited(*e[:2]) for e in child.edits)
        )
        for name, child in merged.children.items()
        if child.archetype
    ]


def _warn_of_shadowed(variants: list[VariantSpec], report: Report) -> None:
    fallback = next((at for at, variant in enumerate(variants) if variant.when is None), len(variants))
    for variant in variants[fallback + 1 :]:
        message = f"The variant {variant.id!r} is never chosen: the fallback is tried first, and always holds."
        report.add(variant.place, "unreachable_variant", message, "Raise its priority, or list it earlier.", "warning")


def _hash(common: Template, variant: str | None, components: Components) -> str:
    """Of all that a live entity takes from its template."""
    cells = sorted((schema.name, cells) for schema, cells in components.items())
    content = [common.archetype, variant, cells, common.tags, common.spatial_layers, common.bounds_radius]
    return hashlib.sha256(msgspec.msgpack.encode(content, enc_hook=lambda unset: {})).hexdigest()[:32]
