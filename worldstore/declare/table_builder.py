"""Checks one declared class and describes it as a `TableSchema`."""

import re
from collections.abc import Mapping
from datetime import datetime, timedelta
from enum import Enum
from typing import Any

import msgspec

from worldstore.declare import json_form, rows, values
from worldstore.declare import types as t
from worldstore.declare.annotations import BadAnnotation, Reader, is_name, wrong_renames
from worldstore.declare.config import Config
from worldstore.declare.marks import AutoIncrement, Bind, Index, OnDelete, Unique, former_names
from worldstore.declare.problems import Problems
from worldstore.declare.roles import granted
from worldstore.declare.schema import IndexSchema, Kind, SpatialSchema, TableSchema
from worldstore.errors import quote, suggest

KEY_PATTERN = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]*:[A-Za-z0-9_][A-Za-z0-9_./-]*")
MAX_FIELDS = 1000

_INDEXED = ("public", "read_by", "indexes", "unique")
_STORED = ("visible_to", "history", "renamed_from")
_KINDS: dict[type[rows.Row], tuple[Kind, tuple[str, ...]]] = {
    rows.Component: (
        "component",
        (*_INDEXED, "key", "spatial", "space", "requires", "forbids", "durability", *_STORED),
    ),
    rows.Table: ("table", (*_INDEXED, "primary_key", *_STORED)),
    rows.Singleton: ("singleton", ("public", "read_by", *_STORED)),
    rows.StaticTable: ("static", (*_INDEXED, "source")),
    rows.Event: ("event", ("public", "read_by", "visible_to", "history")),
}
TABLE_BASES = tuple(_KINDS)
_VALUES = (
    int,
    float,
    str,
    bytes,
    type(None),
    list,
    dict,
    tuple,
    datetime,
    timedelta,
    Enum,
    rows.Row,
    type(msgspec.field()),
)


class TableBuilder:
    """`classes` finds the world's classes by class name, table name or component key."""

    def __init__(self, cls: type[rows.Row], classes: Mapping[str, type], config: Config, problems: Problems) -> None:
        self._cls = cls
        self._classes = classes
        self._config = config
        self._problems = problems
        self._options = cls.__declaration__.options
        self._kind, self._allowed = next(entry for base, entry in _KINDS.items() if issubclass(cls, base))
        self._fields: dict[str, t.Field] = {}
        self._untyped: set[str] = set()
        """The fields whose annotation is wrong. Nothing more is said of them, and the rest is still checked."""

    def build(self) -> TableSchema | None:
        """The schema, or `None` if problems were reported."""
        before = len(self._problems.found)
        self._check_class()
        self._read_fields()
        primary_key = self._primary_key()
        schema = TableSchema(
            cls=self._cls,
            kind=self._kind,
            name=rows.snake_case(self._cls.__name__),
            key=self._component_key(),
            fields=tuple(self._fields.values()),
            primary_key=primary_key,
            indexes=self._indexes(primary_key),
            spatial=self._spatial(),
            public=self._choice("public", False, True, "owner") is True,
            read_by=self._read_by(),
            logs_updates=self._choice("durability", "log", "checkpoint") == "log",
            history=self._choice("history", True, False),
            requires=self._components("requires"),
            forbids=self._components("forbids"),
            source=self._source(),
            renamed_from=self._renamed_from(),
        )
        for name, problem in wrong_renames(schema.fields):
            self._report("invalid_mark", problem, field=name)
        for position, field in enumerate(schema.fields):
            self._check_name(field, schema)
            self._check_marks(field, position, schema)
        return schema if len(self._problems.found) == before else None

    def _report(self, code: str, message: str, repair: str | None = None, field: str | None = None) -> None:
        if field not in self._untyped:
            self._problems.add(self._cls, code, message, repair, field=field)

    def _read_by(self) -> frozenset[str]:
        if "read_by" not in self._options:
            return frozenset()
        return granted("read_by", self._options["read_by"], self._options.get("public") is True, self._report)

    def _check_class(self) -> None:
        if len(bases := [f"ws.{base.__name__}" for base in TABLE_BASES if issubclass(self._cls, base)]) > 1:
            self._report(
                "invalid_declaration", f"It is both a {' and a '.join(bases)}.", "Share fields in a ws.Record."
            )
        for name in self._options:
            if name not in self._allowed:
                self._report("unknown_option", f"A {self._kind} has no option {name!r}.", suggest(name, self._allowed))
        if self._kind in ("table", "singleton", "static") and not self._cls.__struct_fields__:
            self._report("invalid_field", f"A {self._kind} needs at least one field.")
        if len(self._cls.__struct_fields__) > MAX_FIELDS:
            self._report("invalid_field", f"A class may have at most {MAX_FIELDS} fields.")

    def _read_fields(self) -> None:
        reader = Reader(self._classes)
        for name in self._cls.__struct_fields__:
            try:
                self._fields[name] = reader.field(self._cls, name)
            except BadAnnotation as error:
                self._report("invalid_type", error.message, error.repair, name)
                self._fields[name] = t.Field(name, t.AnyType())
                self._untyped.add(name)
                continue
            if problem := wrong_default(self._fields[name]):
                self._report("invalid_default", problem, field=name)
            elif self._kind == "singleton" and self._fields[name].default is None:
                self._report("invalid_default", "A singleton starts as its defaults, so it needs one.", field=name)
        for name, value in vars(self._cls).items():
            if not name.startswith("_") and isinstance(value, _VALUES) and not _is_annotated(self._cls, name):
                self._report("invalid_field", "It has a value but no type.", "Annotate it, or mark it ClassVar.", name)

    def _check_name(self, field: t.Field, schema: TableSchema) -> None:
        if sum(column.name.lower() == field.name.lower() for column in schema.columns) > 1:
            message = "The name collides with a built-in column or another field; SQL ignores case."
            self._report("reserved_name", message, "Rename the field.", field.name)

    def _check_marks(self, field: t.Field, position: int, schema: TableSchema) -> None:
        policies = [mark for mark in field.marks if isinstance(mark, OnDelete)]
        unique = any(index.unique and position in index.columns for index in schema.indexes)
        binds = [mark for mark in field.marks if isinstance(mark, Bind)]
        placed = schema.spatial is not None and position in schema.spatial.fields
        rules = [
            (binds and (self._kind != "component" or placed), "Only a component's field, and no axis, can be bound."),
            (len(binds) > 1, "A field takes one binding."),
            (Bind.SEED in binds and type(field.type) is not t.IntType, "Bind.SEED needs an integer field."),
            (
                {*binds} - {Bind.SEED} and not isinstance(field.type, t.FloatType),
                "A yaw or a scale needs a float field.",
            ),
            (field.marks and self._kind == "event", "An event's fields take no marks."),
            (former_names(field) and self._kind == "static", "A static table is not stored. Rename its CSV column."),
            (len(policies) > 1, "A field takes one delete policy."),
            (policies and t.required(field.type) != t.ENTITY, "A delete policy needs a ws.Entity field."),
            (policies and self._kind == "static", "A static table cannot refer to entities."),
            (OnDelete.CLEAR in policies and field.type == t.ENTITY, "OnDelete.CLEAR needs `ws.Entity | None`."),
            (OnDelete.CASCADE in policies and self._kind == "singleton", "A singleton's row cannot be deleted."),
            (
                AutoIncrement in field.marks and (self._kind != "table" or type(field.type) is not t.IntType),
                "AutoIncrement needs an integer field of a ws.Table.",
            ),
            (
                not schema.logs_updates and (policies or unique),
                'A component with durability="checkpoint" cannot have a unique or delete-policy column.',
            ),
        ]
        for broken, message in rules:
            if broken:
                self._report("invalid_mark", message, field=field.name)

    def _choice(self, option: str, default: Any, *others: Any) -> Any:
        value = self._options.get(option, default)
        if not any(type(value) is type(choice) and value == choice for choice in (default, *others)):
            choices = " or ".join(map(repr, (default, *others)))
            self._report("invalid_option", f"{option} must be {choices}, not {quote(value)}.")
        return value

    def _component_key(self) -> str | None:
        if self._kind != "component":
            return None
        key = component_key(self._cls, self._config)
        if "key" in self._options and not KEY_PATTERN.fullmatch(key):
            self._report("invalid_option", f"The key {quote(key)} is not of the form 'namespace:name'.")
        return key

    def _source(self) -> str | None:
        if self._kind != "static":
            return None
        source = self._options.get("source")
        if not isinstance(source, str) or not source:
            self._report("invalid_option", "A static table needs its file.", 'Add source="name.csv".')
        return str(source)

    def _renamed_from(self) -> tuple[str, ...]:
        given = self._options.get("renamed_from", ())
        names = given if isinstance(given, tuple | list) else (given,)
        if not all(is_name(name) and not name.startswith("_") for name in names):
            self._report("invalid_option", f"renamed_from takes class or table names, not {quote(given)}.")
            return ()
        return tuple(map(rows.snake_case, names))

    def _columns(self, option: str, names: Any) -> tuple[int, ...]:
        """The positions of the fields that an option names, or nothing if it is wrong."""
        names = (names,) if isinstance(names, str) else names
        if not isinstance(names, tuple | list) or not names or not all(isinstance(name, str) for name in names):
            self._report("invalid_option", f"{option} takes field names, not {quote(names)}.")
            return ()
        before = len(self._problems.found)
        for at, name in enumerate(names):
            if name not in self._fields:
                self._report("unknown_field", f"{option} names no field.", suggest(name, self._fields), name)
            elif not t.is_scalar(self._fields[name].type):
                self._report("invalid_option", f"{option} cannot use a nested type.", field=name)
            elif name in names[:at]:
                self._report("invalid_option", f"{option} names the field twice.", field=name)
        return tuple(map(list(self._fields).index, names)) if len(self._problems.found) == before else ()

    def _primary_key(self) -> tuple[int, ...]:
        if self._kind == "static":
            if "key" in self._fields and self._fields["key"].type == t.StrType():
                return self._columns("The key", "key")
            self._report("invalid_key", "A static table is keyed by the field `key: str`.", field="key")
        if self._kind != "table":
            return ()
        counted = [name for name, field in self._fields.items() if AutoIncrement in field.marks]
        names = self._options.get("primary_key", counted[0] if len(counted) == 1 else None)
        if names is None:
            if not self._untyped:  # One of those may have been meant as the auto-increment key.
                self._report("invalid_key", "A table needs a primary key.", 'Add primary_key="field" to the class.')
            return ()
        columns = self._columns("primary_key", names)
        for position, field in enumerate(self._fields.values()):
            if position in columns and isinstance(field.type, t.OptionalType):
                self._report("invalid_key", "A primary key cannot be None.", field=field.name)
        return columns

    def _indexes(self, primary_key: tuple[int, ...]) -> tuple[IndexSchema, ...]:
        unique = {primary_key: False}
        for option in ("indexes", "unique"):
            listed = self._options.get(option, ())
            if not isinstance(listed, tuple | list):
                self._report("invalid_option", f"{option} takes a list.", f'Write {option}=[("a", "b")].')
                continue
            for names in listed:
                columns = self._columns(option, names)
                unique[columns] = unique.get(columns, False) or option == "unique"
        for name, field in self._fields.items():
            if Index in field.marks or Unique in field.marks:
                columns = self._columns("An index", name)
                unique[columns] = unique.get(columns, False) or Unique in field.marks
        for position, field in enumerate(self._fields.values()):
            # A despawn finds the rows that name its entity through an index.
            needs_index = any(isinstance(mark, OnDelete) for mark in field.marks)
            if needs_index and not any(columns[:1] == (position,) for columns in unique):
                unique[position,] = False
        names = list(self._fields)
        return tuple(
            IndexSchema("_".join(names[at] for at in columns), columns, is_unique and columns != primary_key)
            for columns, is_unique in unique.items()
            if columns
        )

    def _spatial(self) -> SpatialSchema | None:
        if "spatial" not in self._options:
            if "space" in self._options:
                self._report("invalid_option", "space needs spatial.", 'Add spatial=("x", "y", "z").')
            return None
        fields = list(self._fields.values())
        axes = self._columns("spatial", self._options["spatial"])
        if axes and len(axes) not in (2, 3):
            self._report("invalid_option", "spatial takes two axes, or three with the middle one up.")
        for axis in axes:
            if type(fields[axis].type) not in (t.IntType, t.FloatType):
                self._report("invalid_option", "A spatial axis must be a number.", field=fields[axis].name)
        space = self._columns("space", [self._options["space"]]) if "space" in self._options else ()
        if space and (type(fields[space[0]].type) is not t.IntType or space[0] in axes):
            self._report("invalid_option", "space must be an integer that is not an axis.", field=fields[space[0]].name)
        return SpatialSchema(axes, space[0] if space else None, self._config.chunk_size)

    def _components(self, option: str) -> tuple[type[rows.Row], ...]:
        listed = self._options.get(option, ())
        found = []
        for entry in listed if isinstance(listed, tuple | list) else (listed,):
            cls = self._classes.get(entry) if isinstance(entry, str) else entry
            if isinstance(cls, type) and issubclass(cls, rows.Component) and cls in self._classes.values():
                found.append(cls)
            else:
                name = getattr(entry, "__name__", entry)
                message = f"{option} names {quote(name)}, which is not a component of this world."
                self._report("unknown_component", message, suggest(name, self._classes))
        return tuple(found)


def component_key(cls: type[rows.Row], config: Config) -> str:
    default = f"{config.namespace}:{rows.snake_case(cls.__name__).replace('_', '-')}"
    return str(cls.__declaration__.options.get("key", default))


def _is_annotated(cls: type[rows.Row], name: str) -> bool:
    """A subclass may give a ClassVar a new value, but not a field a new default: msgspec would ignore that."""
    declared = rows.declaration_of(cls, name)
    return declared is cls.__declaration__ if name in cls.__struct_fields__ else declared is not None


def wrong_default(field: t.Field, keys: values.StaticKeys | None = None) -> str | None:
    """What is wrong with the field's default, or with one of a record inside it."""
    nested = [inner for kind in t.walk(field.type) if isinstance(kind, t.RecordType) for inner in kind.fields]
    for checked in (field, *nested):
        try:
            if checked.default is not None:
                json_form.writer(checked.type)(values.packer(checked.type, keys or {})(checked.default()))
        except values.Mismatch as mismatch:
            return mismatch.describe(f"The default of {checked.name}")
        except Exception as error:
            return f"The default of {checked.name} raised {type(error).__name__}: {str(error).rstrip('.')}."
    return None
