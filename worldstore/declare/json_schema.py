"""The JSON Schema of a type's JSON form."""

from collections.abc import Sequence
from typing import Any

from worldstore.declare import json_form, values
from worldstore.declare import types as t


def json_schema(kind: t.Type) -> dict[str, Any]:
    """Covers both what is written and what is read, which differ only where reading allows more."""
    match kind:
        case t.IntType():
            return _integer(kind)
        case t.FloatType():
            return {"anyOf": [{"type": "number"}, {"enum": ["NaN", "Infinity", "-Infinity"]}]}
        case t.EnumType(cls):
            return {"title": cls.__name__, "type": "string", "enum": list(cls.__members__)}
        case t.RefType(table):
            return {"type": "string", "description": f"A key of the static table {table}."}
        case t.OptionalType(inner):
            return {"anyOf": [json_schema(inner), {"type": "null"}]}
        case t.ListType(item):
            return {"type": "array", "items": json_schema(item)}
        case t.TupleType(items):
            size = {"minItems": len(items), "maxItems": len(items)}
            return {"type": "array", "prefixItems": [json_schema(item) for item in items], **size}
        case t.MapType(value):
            return {"type": "object", "additionalProperties": json_schema(value)}
        case t.RecordType(_, fields):
            return {"title": kind.name, **object_schema(fields)}
        case t.UnionType(cases):
            return {"oneOf": [object_schema([t.Field(case.name, case)]) for case in cases]}
    return dict(_LEAVES[type(kind)])


def object_schema(fields: Sequence[t.Field]) -> dict[str, Any]:
    """An object with exactly these fields, as a row or a reducer's arguments."""
    properties = {field.name: json_schema(field.type) for field in fields}
    for field in fields:
        if field.default is not None:
            cell = values.packer(field.type, {})(field.default())
            properties[field.name]["default"] = json_form.writer(field.type)(cell)
    required = [field.name for field in fields if field.default is None]
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def _integer(kind: t.IntType) -> dict[str, Any]:
    number = {"type": "integer", "minimum": kind.low, "maximum": kind.high}
    if kind.bits < 64:
        return number
    if kind.signed:
        return {"anyOf": [number, {"type": "string", "pattern": "^-?[0-9]{16,19}$", "description": "Beyond 2^53."}]}
    return {"title": t.describe(kind), "anyOf": [{"type": "string", "pattern": "^[0-9]{1,20}$"}, number]}


_LEAVES: dict[type, dict[str, Any]] = {
    t.BoolType: {"type": "boolean"},
    t.StrType: {"type": "string"},
    t.BytesType: {"type": "string", "contentEncoding": "base64"},
    t.TimeType: {"type": "string", "format": "date-time"},
    t.DurationType: {"type": "string", "format": "duration"},
    t.IdentityType: {"type": "string", "pattern": "^[0-9a-fA-F]{64}$"},
    t.AnyType: {},
}
