"""Builds the components of an entity from layers: a template, what the spawn binds, then parts."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from worldstore.catalog.archetypes import edits
from worldstore.catalog.archetypes.edits import UNSET, Merge
from worldstore.declare import types as t
from worldstore.declare.archetypes import Part, Patch
from worldstore.declare.module import Module
from worldstore.declare.placements import ModelPlacement
from worldstore.declare.row_codec import RowCodec
from worldstore.declare.rows import Component, RowMeta
from worldstore.declare.schema import TableSchema
from worldstore.declare.values import StaticKeys
from worldstore.errors import ConstraintViolation, Error, InvalidArguments, NotFound, UsageError, quote, suggest

Components: TypeAlias = dict[TableSchema, t.Cells]
Bindings: TypeAlias = Mapping[str, Sequence[Any]]
"""What a spawn gives, under the names of `TableSchema.bindings`: a position's coordinates, or else one value."""
Pack: TypeAlias = Callable[[RowCodec, int, Any], t.Cell]


@dataclass(frozen=True)
class Edited:
    """A part that comes from an archetype: a child's patch."""

    schema: TableSchema
    edit: Merge


class Composer:
    def __init__(self, module: Module, keys: StaticKeys) -> None:
        schemas = [table for table in module.tables if table.kind == "component"]
        self.by_name: dict[Any, TableSchema] = {name: s for s in schemas for name in (s.cls, s.name, s.key)}
        """Each component under its class, its table name and its key."""
        self.codecs = {schema: RowCodec(schema, keys) for schema in schemas}
        self.binds_seeds = any("seed" in schema.bindings for schema in schemas)
        self.spatial = [schema for schema in schemas if schema.spatial and schema.cls is not ModelPlacement]
        self._placement = self.by_name.get(ModelPlacement)

    def schema(self, component: Any) -> TableSchema:
        try:
            return self.by_name[component]
        except (KeyError, TypeError):
            raise unknown("component", component, self.by_name) from None

    def defaults(self, schema: TableSchema) -> t.Cells:
        pack = self.codecs[schema].pack_field
        return tuple(pack(at, field.default()) if field.default else UNSET for at, field in enumerate(schema.fields))

    def require(self, components: Components, wanted: Iterable[TableSchema]) -> None:
        """Add those of `wanted` that are missing, and all that they require, with their defaults."""
        for schema in wanted:
            if schema not in components:
                components[schema] = self.defaults(schema)
                self.require(components, [self.by_name[cls] for cls in schema.requires])

    def closure(self, schema: TableSchema) -> list[TableSchema]:
        """The component, and all that it requires."""
        needed = [schema]
        for member in needed:
            needed += [other for other in map(self.schema, member.requires) if other not in needed]
        return needed

    def compose(
        self, template: Components, parts: Sequence[Part | Edited], bindings: Bindings, pack: Pack = RowCodec.pack_field
    ) -> tuple[Components, tuple[str, ...]]:
        """Every component, whole and checked, and the fields that the spawn bound, as `table.field`.

        `pack` makes the cell of one value. For many entities it may make a whole column, which then stands as the cell.
        """
        components = dict(template)
        schemas = [part.schema if isinstance(part, Edited) else self.schema(component_of(part)) for part in parts]
        self.require(components, schemas)
        if "position" in bindings and len(self.spatial) == 1 and self._placement not in components:
            self.require(components, self.spatial)
        bound = self._bound(components, bindings, pack)
        for schema, cells in bound.items():
            components[schema] = replaced(components[schema], cells)
        for schema, part in zip(schemas, parts, strict=True):
            codec = self.codecs[schema]
            if isinstance(part, Edited):
                cells = edits.apply(part.edit, schema.record, components[schema], {})
                components[schema] = replaced(cells, bound.get(schema, {})) if part.edit.fresh else cells
            elif isinstance(part, Patch):
                changes = {(at := codec.position(name)): pack(codec, at, value) for name, value in part.fields.items()}
                components[schema] = replaced(components[schema], changes)
            else:
                components[schema] = self._keeping_bound(schema, codec.pack(part), bound.get(schema, {}))
        check_complete(components)
        if len(components) > len(template):
            check_forbids(components)
        return components, _field_names(template, bound)

    def check_child(self, template: Components, parts: Sequence[Edited]) -> None:
        """What can be known of a child before there is a spawn to bind it."""
        components = dict(template)
        self.require(components, [part.schema for part in parts])
        for part in parts:
            components[part.schema] = edits.apply(part.edit, part.schema.record, components[part.schema], {})
        check_forbids(components)
        for schema, cells in components.items():
            for path in edits.unset_paths(schema.record, cells):
                if not any(schema.positions[path[0]] in fields for fields in schema.bindings.values()):
                    raise _missing(schema, ".".join(path))

    def _bound(self, components: Components, bindings: Bindings, pack: Pack) -> dict[TableSchema, dict[int, t.Cell]]:
        bound: dict[TableSchema, dict[int, t.Cell]] = {}
        used = {"seed"}
        for schema in components:
            for name, fields in schema.bindings.items():
                given = bindings.get(name)
                if given is not None and (name != "position" or len(given) == len(fields)):
                    used.add(name)
                    for at, value in zip(fields, given if name == "position" else [*given] * len(fields), strict=True):
                        cell = pack(self.codecs[schema], at, _fitted(schema, at, name, value))
                        bound.setdefault(schema, {})[at] = cell
        if "position" in bindings and "position" not in used:
            if spatial := [schema for schema in components if schema.spatial]:
                raise wrong_dimensions(spatial[0], len(bindings["position"]))
            message = "A position was given, but the entity has no spatial component."
            raise InvalidArguments("not_spatial", message, "Add one to the archetype, or as a part.")
        if "space" in bindings and "space" not in used and bindings["space"][0] != 0:
            raise InvalidArguments("not_spatial", "A space was given, but the entity has no component with one.")
        return bound

    def _keeping_bound(self, schema: TableSchema, cells: t.Cells, bound: dict[int, t.Cell]) -> t.Cells:
        """A whole component, such as `Position()`, leaves to the spawn the bound fields that are at their defaults."""
        defaults = self.defaults(schema) if bound else ()
        for fields in schema.bindings.values() if bound else ():
            if all(at in bound and cells[at] == defaults[at] for at in fields):
                cells = replaced(cells, {at: bound[at] for at in fields})
        return cells


def replaced(cells: t.Cells, changes: Mapping[int, t.Cell]) -> t.Cells:
    return tuple([changes.get(at, cell) for at, cell in enumerate(cells)])


def _fitted(schema: TableSchema, position: int, binding: str, value: Any) -> Any:
    """A seed is cut to its field's width, and a whole number may be given to an integer field as a float."""
    kind = schema.fields[position].type
    if not isinstance(kind, t.IntType):
        return value
    if binding == "seed":
        return value & kind.high
    if isinstance(value, float | np.floating) or (isinstance(value, np.ndarray) and value.dtype.kind == "f"):
        if not np.all((np.abs(value) < 2.0**63) & (value == np.floor(value))):
            name = f"{schema.cls.__name__}.{schema.fields[position].name}"
            raise InvalidArguments("invalid_coordinate", f"{name} takes whole numbers, not {quote(value)}.")
        return value.astype(np.int64) if isinstance(value, np.ndarray) else int(value)
    return value


def _field_names(template: Components, bound: dict[TableSchema, dict[int, t.Cell]]) -> tuple[str, ...]:
    """The bound fields, with the space of a bound position, and with those that the template left to the spawn."""
    fields = [(schema, at) for schema, cells in template.items() for at, cell in enumerate(cells) if cell is UNSET]
    for schema, cells in bound.items():
        placed = schema.spatial is not None and schema.spatial.axes[0] in cells
        fields += [(schema, at) for at in (*cells, *(schema.placement.fields if placed else ()))]
    return tuple(sorted({f"{schema.name}.{schema.fields[at].name}" for schema, at in fields}))


def component_of(part: object) -> Any:
    if isinstance(part, Patch):
        return part.component
    if isinstance(part, Component):
        return type(part)
    hint = f"Write {part.__name__}() for its defaults." if isinstance(part, type) else None
    raise UsageError("invalid_part", f"A part is a component or a ws.patch, not {quote(part)}.", hint)


def check_complete(components: Components) -> None:
    for schema, cells in components.items():
        for field, cell in zip(schema.fields, cells, strict=True):
            if cell is UNSET:
                raise _missing(schema, field.name)


def _missing(schema: TableSchema, field: str) -> InvalidArguments:
    return InvalidArguments("missing_field", f"{schema.cls.__name__}.{field} has no default, and was not given.")


def check_forbids(components: Mapping[TableSchema, object]) -> None:
    for schema in components:
        for other in components if schema.forbids else ():
            if other.cls in schema.forbids:
                message = f"{schema.cls.__name__} forbids {other.cls.__name__}, and the entity would have both."
                raise ConstraintViolation("forbidden_component", message)


def wrong_dimensions(schema: TableSchema, given: int) -> InvalidArguments:
    axes = [schema.fields[axis].name for axis in schema.placement.axes]
    message = f"A point of {schema.cls.__name__} has {len(axes)} coordinates ({', '.join(axes)}), not {given}."
    return InvalidArguments("invalid_coordinate", message)


def unknown(noun: str, wanted: object, known: Iterable[Any]) -> Error:
    """A wrong name may come from a caller. A wrong class can only come from code."""
    if isinstance(wanted, str):
        hint = suggest(wanted, (name for name in known if isinstance(name, str)))
        error = NotFound(f"unknown_{noun}", f"There is no {noun} {quote(wanted)}.", hint)
        error._wanted = wanted
        return error
    if wanted is RowMeta:
        return UsageError(
            f"unknown_{noun}", "A class was given in place of an instance.", "Call the class, to make one."
        )
    name = getattr(wanted, "__name__", None)
    stale = any(getattr(other, "__name__", "") == name for other in known)
    hint = "One of that name is; this one came from another folder or an earlier load." if stale else None
    return UsageError(f"unknown_{noun}", f"{name or quote(wanted)} is not among the {noun}s of this world.", hint)
