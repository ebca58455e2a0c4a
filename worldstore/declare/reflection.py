"""From a stored schema back to the type model, with made-up classes, so that rows can be read without their code."""

from enum import Enum
from functools import lru_cache
from typing import Any

import msgspec

from worldstore.declare import rows
from worldstore.declare import types as t
from worldstore.declare.schema import Kind, TableSchema
from worldstore.declare.stored import StoredTable

_KINDS: dict[str, Kind] = {"component": "component", "table": "table", "singleton": "singleton"}
_LEAVES: dict[str, t.Type] = {
    t.describe(kind): kind
    for kind in (
        *(t.IntType(bits, signed) for bits in (8, 16, 32, 64) for signed in (True, False)),
        *(t.FloatType(bits) for bits in (32, 64)),
        *(cls() for cls in (t.BoolType, t.StrType, t.BytesType, t.TimeType, t.DurationType, t.IdentityType)),
        t.ENTITY,
    )
}


def reflected_table(table: StoredTable) -> TableSchema:
    """It has the columns and the key, and no index, space, constraint or default."""
    return _table(msgspec.json.encode(table))


@lru_cache(maxsize=1024)
def _table(text: bytes) -> TableSchema:
    """Cached, so that the code that is written for a schema is too."""
    table = msgspec.json.decode(text, type=StoredTable)
    fields = tuple(t.Field(column.name, reflected_type(column.type)) for column in table.columns)
    names = [field.name for field in fields]
    return TableSchema(
        cls=_row_class(table.name, tuple(names)),
        kind=_KINDS[table.kind],
        name=table.name,
        fields=fields,
        primary_key=tuple(map(names.index, table.primary_key)),
        logs_updates=table.durability == "log",
        history=table.history,
    )


def reflected_type(stored: Any, name: str = "Record") -> t.Type:
    return _LEAVES[stored] if isinstance(stored, str) else _composite(msgspec.json.encode(stored), name)


@lru_cache(maxsize=4096)
def _composite(text: bytes, name: str) -> t.Type:
    """Cached, so that equal stored types give equal types."""
    ((form, inner),) = msgspec.json.decode(text).items()
    match form:
        case "enum":
            make_enum: Any = Enum
            return t.EnumType(make_enum("Enum", inner))
        case "ref":
            return t.RefType(inner)
        case "optional":
            return t.OptionalType(reflected_type(inner))
        case "list":
            return t.ListType(reflected_type(inner))
        case "tuple":
            return t.TupleType(tuple(map(reflected_type, inner)))
        case "map":
            return t.MapType(reflected_type(inner))
        case "record":
            fields = tuple(t.Field(field, reflected_type(kind)) for field, kind in inner)
            return t.RecordType(_row_class(name, tuple(field.name for field in fields)), fields)
    cases: list[Any] = [reflected_type(record, case) for case, record in inner]
    return t.UnionType(tuple(cases))


@lru_cache(maxsize=4096)
def _row_class(name: str, fields: tuple[str, ...]) -> Any:
    return rows.RowMeta(name, (rows.Record,), {"__annotations__": dict.fromkeys(fields, Any)})
