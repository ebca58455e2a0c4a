"""From Python annotations to the type model."""

import types
import typing
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from enum import Enum, Flag
from typing import Annotated, Any

import msgspec

from worldstore.declare import types as t
from worldstore.declare.identity import Identity
from worldstore.declare.marks import Bind, Entity, Mark, OnDelete, RefTarget, RenamedFrom, former_names
from worldstore.declare.rows import Row, StaticTable, declaration_of, snake_case

_PLAIN: dict[object, t.Type] = {
    bool: t.BoolType(),
    int: t.IntType(64, signed=True),
    float: t.FloatType(64),
    str: t.StrType(),
    bytes: t.BytesType(),
    datetime: t.TimeType(),
    timedelta: t.DurationType(),
    Entity: t.ENTITY,
    Identity: t.IdentityType(),
}
_SUPPORTED = (
    "Use bool, int, float, a sized number, str, bytes, datetime, timedelta, an enum, ws.Entity, ws.Identity, "
    "ws.Ref[T], X | None, list[X], a fixed tuple, dict[str, X], a ws.Record or a union of records."
)


class BadAnnotation(Exception):
    def __init__(self, message: str, repair: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.repair = repair


class Reader:
    """Reads annotations. `names` resolves quoted names that are not globals of the annotation's own module."""

    def __init__(self, names: Mapping[str, Any], *, allow_any: bool = False) -> None:
        self._names = names
        self._allow_any = allow_any
        self._open_records: list[type] = []

    def field(self, cls: type[Row], name: str, depth: int = 0) -> t.Field:
        declared = declaration_of(cls, name)
        if declared is None:
            raise BadAnnotation("It is inherited from a class that is not a ws.Record.", "Make that class one.")
        kind, marks = self.marked(declared.annotations[name], declared.scope | declared.local_types, depth)
        return t.Field(name, kind, _default(cls, name), marks)

    def record(self, cls: type[Row], depth: int = 0) -> t.RecordType:
        if cls in self._open_records:
            raise BadAnnotation(f"{cls.__name__} contains itself.", "Link entities or table rows to make a tree.")
        if len({name.lower() for name in cls.__struct_fields__}) < len(cls.__struct_fields__):
            raise BadAnnotation(f"Two fields of {cls.__name__} differ only in case, which SQL ignores.")
        self._open_records.append(cls)
        try:
            fields = tuple(self._nested_field(cls, name, depth) for name in cls.__struct_fields__)
        finally:
            self._open_records.pop()
        for name, problem in wrong_renames(fields):
            raise BadAnnotation(f"In {cls.__name__}.{name}: {problem}")
        return t.RecordType(cls, fields)

    def marked(self, annotation: Any, scope: dict[str, Any], depth: int = 0) -> tuple[t.Type, tuple[object, ...]]:
        """The type, and the field marks on it."""
        holder = types.SimpleNamespace(__annotations__={"value": annotation})
        try:
            # Given no locals of its own, `typing` would reuse what `Optional["Item"]` meant in another world.
            hint = typing.get_type_hints(holder, {**self._names, **scope}, {}, include_extras=True)["value"]
        except Exception as error:
            raise BadAnnotation(f"The annotation {annotation!r} cannot be evaluated: {error}.") from error
        marks: list[object] = []
        return self._type(hint, depth, marks), tuple(marks)

    def _nested_field(self, cls: type[Row], name: str, depth: int) -> t.Field:
        try:
            field = self.field(cls, name, depth + 1)
        except BadAnnotation as error:
            raise BadAnnotation(f"In {cls.__name__}.{name}: {error.message}", error.repair) from error
        if not self._allow_any and not all(isinstance(mark, RenamedFrom) for mark in field.marks):
            raise BadAnnotation(f"{cls.__name__}.{name} has a field mark, but is nested.", "Mark a column instead.")
        return field

    def _type(self, hint: Any, depth: int, marks: list[object] | None = None) -> t.Type:
        if depth > t.MAX_TYPE_DEPTH:
            raise BadAnnotation(f"The type is nested more than {t.MAX_TYPE_DEPTH} deep.")
        origin, arguments = typing.get_origin(hint), typing.get_args(hint)
        if origin is Annotated:
            return self._annotated(arguments[0], arguments[1:], depth, marks)
        if origin in (typing.Union, types.UnionType):
            return self._union(arguments, depth, marks)
        if origin is list and len(arguments) == 1:
            return t.ListType(self._type(arguments[0], depth + 1))
        if origin is tuple and arguments and ... not in arguments:
            return t.TupleType(tuple(self._type(item, depth + 1) for item in arguments))
        if origin is dict and len(arguments) == 2 and arguments[0] is str:
            return t.MapType(self._type(arguments[1], depth + 1))
        if hasattr(hint, "__value__") and origin is None:  # made by a `type` statement
            return self._type(hint.__value__, depth + 1, marks)
        return self._leaf(hint, depth)

    def _leaf(self, hint: Any, depth: int) -> t.Type:
        if isinstance(hint, type | typing.NewType) and hint in _PLAIN:
            return _PLAIN[hint]
        if isinstance(hint, typing.NewType):
            return self._type(hint.__supertype__, depth)
        if self._allow_any and hint in (Any, object):
            return t.AnyType()
        if isinstance(hint, type) and issubclass(hint, Enum) and not issubclass(hint, Flag) and len(hint):
            return t.EnumType(hint)
        if isinstance(hint, type) and issubclass(hint, Row):
            if not hint.__struct_fields__ and not self._allow_any:
                raise BadAnnotation(f"{hint.__name__} has no fields.", "Only a case of a union may be empty.")
            return self.record(hint, depth)
        name = hint.__name__ if isinstance(hint, type) else repr(hint)
        raise BadAnnotation(f"{name} is not a supported type.", _SUPPORTED)

    def _annotated(self, base: Any, extras: tuple[Any, ...], depth: int, marks: list[object] | None) -> t.Type:
        kind = self._type(base, depth, marks)
        for extra in extras:
            if isinstance(extra, t.IntType | t.FloatType):
                kind = extra
            elif isinstance(extra, RefTarget):
                kind = self._reference(extra.table)
            elif extra is OnDelete:
                raise BadAnnotation("ws.OnDelete needs a policy.", "Use ws.OnDelete.CASCADE, CLEAR or RESTRICT.")
            elif extra is RenamedFrom or (isinstance(extra, RenamedFrom) and not all(map(is_name, extra.names))):
                raise BadAnnotation("ws.RenamedFrom needs the old name.", 'Write ws.RenamedFrom("old_name").')
            elif isinstance(extra, Mark | OnDelete | Bind | RenamedFrom):
                if marks is None:
                    raise BadAnnotation("A field mark is inside a nested type.", "Mark a whole column instead.")
                marks.append(extra)
        return kind

    def _reference(self, table: Any) -> t.Type:
        table = table.__forward_arg__ if isinstance(table, typing.ForwardRef) else table
        target = self._names.get(table, table) if isinstance(table, str) else table
        if not (isinstance(target, type) and issubclass(target, StaticTable)):
            raise BadAnnotation(f"ws.Ref takes a ws.StaticTable, not {getattr(target, '__name__', target)!r}.")
        return t.RefType(snake_case(target.__name__))

    def _union(self, members: tuple[Any, ...], depth: int, marks: list[object] | None) -> t.Type:
        cases = [member for member in members if member is not types.NoneType]
        if len(cases) == 1:
            return t.OptionalType(t.required(self._type(cases[0], depth, marks)))
        if not all(isinstance(case, type) and issubclass(case, Row) for case in cases):
            raise BadAnnotation("Only records can be the cases of a union.", "Wrap each case in a ws.Record.")
        if len({"tag", *(case.__name__.lower() for case in cases)}) <= len(cases):
            raise BadAnnotation("The cases of a union need distinct names, and none may be called Tag.")
        # Sorted, because `A | B` and `B | A` are one type to Python, and its caches mix them up.
        cases.sort(key=lambda case: case.__name__)
        union = t.UnionType(tuple(self.record(case, depth + 1) for case in cases))
        return union if len(cases) == len(members) else t.OptionalType(union)


def is_name(name: object) -> bool:
    return isinstance(name, str) and name.isidentifier()


def wrong_renames(fields: Iterable[t.Field]) -> Iterator[tuple[str, str]]:
    """Each field whose `RenamedFrom` cannot be followed, and why."""
    claimed: dict[str, str] = {}
    for field in fields:
        for old in former_names(field):
            if old == field.name:
                yield field.name, "It is marked as renamed from its own name."
            elif claimed.setdefault(old, field.name) != field.name:
                yield field.name, f"{claimed[old]} is also marked as renamed from {old!r}."


def _default(cls: Any, name: str) -> Callable[[], Any] | None:
    from_end = cls.__struct_fields__.index(name) - len(cls.__struct_fields__)
    defaults = cls.__struct_defaults__
    default = defaults[from_end] if -from_end <= len(defaults) else msgspec.NODEFAULT
    if default is msgspec.NODEFAULT:
        return None
    # msgspec wraps a default factory in a class that it does not export.
    is_factory = type(default).__module__.startswith("msgspec") and hasattr(default, "factory")
    return default.factory if is_factory else lambda: default
