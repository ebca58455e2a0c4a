"""Builds the components of one entity from layers: a template, the position, then parts."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from worldstore.declare import types as t
from worldstore.declare.archetypes import Part, Patch
from worldstore.declare.module import Module
from worldstore.declare.row_codec import RowCodec
from worldstore.declare.rows import Component
from worldstore.declare.schema import TableSchema
from worldstore.declare.values import StaticKeys
from worldstore.errors import ConstraintViolation, Error, InvalidArguments, NotFound, UsageError, quote, suggest

Components: TypeAlias = dict[TableSchema, t.Cells]

UNSET: Any = object()
"""The cell of a field that has no default and has not been given yet."""


class Composer:
    def __init__(self, module: Module, keys: StaticKeys) -> None:
        schemas = [table for table in module.tables if table.kind == "component"]
        self.by_name: dict[Any, TableSchema] = {name: s for s in schemas for name in (s.cls, s.name, s.key)}
        """Each component under its class, its table name and its key."""
        self.codecs = {schema: RowCodec(schema, keys) for schema in schemas}
        self._spatial = [schema for schema in schemas if schema.spatial]

    def schema(self, component: Any) -> TableSchema:
        try:
            return self.by_name[component]
        except (KeyError, TypeError):
            raise unknown("component", component, self.by_name) from None

    def defaults(self, schema: TableSchema) -> t.Cells:
        pack = self.codecs[schema].pack_field
        return tuple(pack(at, field.default()) if field.default else UNSET for at, field in enumerate(schema.fields))

    def compose(self, template: Components, parts: Sequence[Part] = (), at: Sequence[Any] | None = None) -> Components:
        """Every component, whole and checked, with those that they require."""
        components = dict(template)
        schemas = [self.schema(_component_of(part)) for part in parts]
        self.require(components, schemas)
        bound = [] if at is None else self.bound(components, len(at))
        for schema in bound:
            components[schema] = self._place(schema, components[schema], at or ())
        for schema, part in zip(schemas, parts, strict=True):
            codec = self.codecs[schema]
            if isinstance(part, Patch):
                components[schema] = codec.patch(components[schema], part.fields)
            else:
                cells = codec.pack(part)
                placed = schema in bound and self.takes_position(schema, cells)
                components[schema] = self._place(schema, cells, at or ()) if placed else cells
        if schemas or at is not None:
            check_complete(components)
            check_forbids(components)
        return components

    def require(self, components: Components, wanted: Iterable[TableSchema]) -> None:
        """Add those of `wanted` that are missing, and all that they require, with their defaults."""
        for schema in wanted:
            if schema not in components:
                components[schema] = self.defaults(schema)
                self.require(components, [self.by_name[cls] for cls in schema.requires])

    def bound(self, components: Components, dimensions: int) -> list[TableSchema]:
        """The components that a position goes to. If there is none, the world's only spatial one is added."""
        if len(self._spatial) == 1:
            self.require(components, self._spatial)
        spatial = [schema for schema in components if schema.spatial]
        if not spatial:
            message = "A position was given, but the entity has no spatial component."
            raise InvalidArguments("not_spatial", message, "Add one to the archetype, or as a part.")
        bound = [schema for schema in spatial if len(schema.placement.axes) == dimensions]
        if not bound:
            raise wrong_dimensions(spatial[0], dimensions)
        return bound

    def takes_position(self, schema: TableSchema, cells: t.Cells) -> bool:
        """Whether a whole component, such as `Position()`, left its axes for the spawn's position to fill."""
        defaults = self.defaults(schema)
        return all(cells[axis] == defaults[axis] for axis in schema.placement.axes)

    def _place(self, schema: TableSchema, cells: t.Cells, at: Sequence[Any]) -> t.Cells:
        fields = {}
        for axis, value in zip(schema.placement.axes, at, strict=True):
            whole = isinstance(schema.fields[axis].type, t.IntType) and isinstance(value, float)
            if whole and not value.is_integer():
                raise InvalidArguments("invalid_coordinate", f"{schema.cls.__name__} takes whole numbers, not {value}.")
            fields[schema.fields[axis].name] = int(value) if whole else value
        return self.codecs[schema].patch(cells, fields)


def _component_of(part: object) -> Any:
    if isinstance(part, Patch):
        return part.component
    if isinstance(part, Component):
        return type(part)
    hint = f"Write {part.__name__}() for its defaults." if isinstance(part, type) else None
    raise UsageError("invalid_part", f"A part is a component or a ws.patch, not {quote(part)}.", hint)


def check_complete(components: Components) -> None:
    for schema, cells in components.items():
        if UNSET in cells:
            field = schema.fields[cells.index(UNSET)].name
            raise InvalidArguments("missing_field", f"{schema.cls.__name__}.{field} has no default, and was not given.")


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
        return NotFound(f"unknown_{noun}", f"There is no {noun} {quote(wanted)}.", hint)
    name = getattr(wanted, "__name__", None)
    stale = any(getattr(other, "__name__", "") == name for other in known)
    hint = "One of that name is; this one came from another folder or an earlier load." if stale else None
    return UsageError(f"unknown_{noun}", f"{name or quote(wanted)} is not a {noun} of this world.", hint)
