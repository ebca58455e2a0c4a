"""A resolved archetype in JSON form, with the place that set each value."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from worldstore.catalog.archetypes import edits
from worldstore.catalog.archetypes.edits import UNSET, Origins
from worldstore.catalog.archetypes.report import CodePlace, Place, locate
from worldstore.catalog.templates import Definition
from worldstore.declare import json_form
from worldstore.declare import types as t
from worldstore.declare.problems import place_of
from worldstore.declare.schema import TableSchema

_SHOWN = ("parent", "abstract", "copyable", "persistence", "spatial_layers", "bounds_radius", "tags")


def explain(definition: Definition, variant: str | None, root: Path | None) -> dict[str, Any]:
    """Without a variant, this is what all the variants start from. Files inside `root` are named from there."""
    template = definition.base if variant is None else definition.variant(variant)
    settings = {name: definition.settings[name] for name in _SHOWN}
    schemas = sorted(template.components, key=lambda schema: schema.name)
    return {
        "id": definition.id,
        "variant": variant,
        **{name: list(s.value) if isinstance(s.value, tuple) else s.value for name, s in settings.items()},
        "definition": template.definition,
        "defined_at": _origin(definition.place, root),
        "components": {schema.name: partial_json(schema.record, template.components[schema]) for schema in schemas},
        "origins": {
            schema.name: dict(_origins(schema, template.components[schema], template.origins[schema], root))
            for schema in schemas
        },
        "setting_origins": {name: setting.place and _origin(setting.place, root) for name, setting in settings.items()},
        "optional": sorted(schema.name for schema in template.optional),
        "variants": [{"id": v.id, "priority": v.priority, "when": v.when_text} for v, _ in definition.choices],
        "children": {c.name: {"archetype": c.archetype, "offset": list(c.offset)} for c in template.children},
    }


def partial_json(kind: t.Type, cell: t.Cell) -> Any:
    """The JSON form, without the fields that have no value yet."""
    if not any(edits.unset_paths(kind, cell)):
        return json_form.writer(kind)(cell)
    return {name: partial_json(inner, value) for name, inner, value in edits.members(kind, cell) if value is not UNSET}


def _origins(schema: TableSchema, cells: t.Cells, origins: Origins, root: Path | None) -> Iterator[tuple[str, Any]]:
    """For each field, and for each value inside it that merges by itself, under a dotted name."""
    latest = {path[:n]: place for path, place in origins.items() if place is not None for n in range(len(path) + 1)}
    defaults = {
        name: {**_origin(CodePlace(*place_of(schema.cls, name)), root), "default": True} for name in schema.positions
    }

    def visit(path: edits.Path, kind: t.Type, cell: t.Cell) -> Iterator[tuple[str, Any]]:
        above = next((origins[path[:n]] for n in range(len(path), -1, -1) if path[:n] in origins), None)
        place = latest.get(path, above)
        yield ".".join(path), dict(defaults[path[0]]) if place is None else _origin(place, root)
        for name, inner, value in edits.members(kind, cell):
            if value is not UNSET:
                yield from visit((*path, name), inner, value)

    for name, kind, cell in edits.members(schema.record, cells):
        if cell is not UNSET:
            yield from visit((name,), kind, cell)


def _origin(place: Place, root: Path | None) -> dict[str, Any]:
    file, line, column = locate(place)
    if file and root and Path(file).is_relative_to(root):
        file = Path(file).relative_to(root).as_posix()
    return {"file": file, "line": line, "column": column}
