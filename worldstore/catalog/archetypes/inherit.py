"""Merges layers over what an archetype inherits. Nothing that is inherited is ever changed in place."""

import dataclasses
from dataclasses import dataclass, field

from worldstore.catalog.archetypes import edits
from worldstore.catalog.archetypes.edits import UNSET, Origins
from worldstore.catalog.archetypes.layers import ChildSpec, Edits, Layer, Setting
from worldstore.catalog.archetypes.report import CodePlace, Place, Report
from worldstore.declare import types as t
from worldstore.declare.schema import TableSchema


@dataclass(frozen=True)
class Value:
    """One component's cells, who set them, and where the component was first named."""

    cells: t.Cells
    origins: Origins
    place: Place


Values = dict[TableSchema, Value]


@dataclass
class Merged:
    """An archetype after inheritance, without the components that are only required."""

    id: str
    place: Place
    settings: dict[str, Setting] = field(default_factory=dict)
    values: Values = field(default_factory=dict)
    optional: tuple[TableSchema, ...] = ()
    children: dict[str, ChildSpec] = field(default_factory=dict)
    removed: dict[TableSchema, Place] = field(default_factory=dict)
    """By its own layers. It is not inherited."""
    from_code: bool = False
    """Whether it or an ancestor is declared in code, which makes it `Saved` by default."""
    sound: bool = True


def edited(values: Values, changes: Edits) -> Values:
    values = dict(values)
    for schema, edit, place in changes:
        old = values.get(schema) or Value(UNSET, {}, place)
        origins = dict(old.origins)
        values[schema] = Value(edits.apply(edit, schema.record, old.cells, origins), origins, old.place)
    return values


def inherit(parent: Merged | None, layers: list[Layer], report: Report) -> Merged:
    merged = Merged(layers[0].id, layers[0].place)
    if parent is not None:
        settings = {name: setting for name, setting in parent.settings.items() if name not in ("abstract", "parent")}
        merged = dataclasses.replace(parent, id=merged.id, place=merged.place, settings=settings, removed={})
    merged.from_code |= isinstance(merged.place, CodePlace)
    for layer in layers:
        merged.sound &= layer.sound
        _remove(merged, layer, report)
        merged.settings |= layer.settings
        merged.values = edited(merged.values, layer.edits)
        merged.removed = {schema: place for schema, place in merged.removed.items() if schema not in merged.values}
        merged.optional = tuple(dict.fromkeys([*merged.optional, *layer.optional]))
        merged.children = _children(merged.children, layer, report)
    return merged


def _remove(merged: Merged, layer: Layer, report: Report) -> None:
    for schema, place in layer.remove:
        if any(schema is listed for listed, _, _ in layer.edits):
            repair = "Take it out of one of the two. To start from its defaults, write Replace(...)."
            report.add(place, "removed_and_listed", f"{schema.key} is both in components and in remove.", repair)
            continue
        inherited = merged.settings.get("variants", Setting([], None))
        patched = any(schema is listed for variant in inherited.value for listed, _, _ in variant.edits)
        required = any(schema.cls in other.requires for other in merged.values)
        if merged.sound and not (schema in merged.values or patched or required):
            message = f"{schema.key} is not inherited, so there is nothing to remove."
            report.add(place, "nothing_to_remove", message, "Take it out of remove.", "warning")
        merged.values = {other: value for other, value in merged.values.items() if other is not schema}
        merged.removed[schema] = place
        if patched:  # or an inherited variant would bring it back
            variants = [
                dataclasses.replace(variant, edits=[edit for edit in variant.edits if edit[0] is not schema])
                for variant in inherited.value
            ]
            merged.settings["variants"] = Setting(variants, inherited.place)


def _children(inherited: dict[str, ChildSpec], layer: Layer, report: Report) -> dict[str, ChildSpec]:
    children = dict(inherited)
    for name, child in layer.children.items():
        old = children.get(name)
        if child is None:
            children.pop(name, None)
        elif old is not None:
            offset = child.offset or old.offset
            children[name] = ChildSpec(child.archetype or old.archetype, offset, old.edits + child.edits, child.place)
        elif child.archetype is None:
            report.add(child.place, "missing_field", f"The child {name!r} has no archetype.", 'Add archetype: "...".')
        else:
            children[name] = child
    return children
