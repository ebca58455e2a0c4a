"""A scheduled call's arguments. They are JSON, by name, so that later code can read them."""

import hashlib
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import msgspec

from worldstore.declare import types as t
from worldstore.declare.marks import former_names
from worldstore.declare.signatures import ReducerSchema
from worldstore.declare.stored import stored_type
from worldstore.engine.reducer import Reducer


def to_text(reducer: Reducer, arguments: Mapping[str, Any]) -> str:
    """Raises `InvalidArguments`. Defaults are left out, so that a run has those of its own day."""
    return msgspec.json.encode(reducer.arguments_to_json(arguments)).decode()


def from_text(reducer: Reducer, text: str) -> dict[str, Any]:
    """In JSON form, under today's names. They may yet not fit."""
    return under_todays_names(reducer, msgspec.json.decode(text))


def under_todays_names(reducer: Reducer, stored: dict[str, Any]) -> dict[str, Any]:
    return _renamed_fields(reducer.schema.parameters, stored)


@lru_cache(maxsize=1024)
def signature(schema: ReducerSchema) -> bytes:
    """It changes whenever stored arguments may have stopped fitting, short of a static key that has gone.

    It also changes with `history`, which decides where they are kept.
    """
    parameters = [(field.name, stored_type(field.type), field.default is None) for field in schema.parameters]
    records = (kind for field in schema.parameters for kind in t.walk(field.type) if isinstance(kind, t.RecordType))
    required = [field.default is None for record in records for field in record.fields]
    parts = [parameters, required, *(() if schema.history else ("private",))]
    return hashlib.sha256(msgspec.json.encode(parts)).digest()[:8]


def _renamed_fields(fields: Sequence[t.Field], stored: dict[str, Any]) -> dict[str, Any]:
    kinds, moves = {field.name: field.type for field in fields}, {}
    for field in fields:
        if field.name not in stored and (old := next(filter(stored.__contains__, former_names(field)), None)):
            moves[old] = field.name
    moved = {moves.get(name, name): value for name, value in stored.items()}
    return {name: _renamed(kinds[name], value) if name in kinds else value for name, value in moved.items()}


def _renamed(kind: t.Type, value: Any) -> Any:
    """What has another shape than its type stays as it is, for the check to refuse."""
    match kind, value:
        case t.OptionalType(inner), _:
            return _renamed(inner, value)
        case t.ListType(item), list():
            return [_renamed(item, each) for each in value]
        case t.TupleType(items), list() if len(items) == len(value):
            return list(map(_renamed, items, value))
        case t.MapType(item), dict():
            return {key: _renamed(item, each) for key, each in value.items()}
        case t.RecordType(_, fields), dict():
            return _renamed_fields(fields, value)
        case t.UnionType(cases), dict():
            known = {case.name: case for case in cases}
            return {name: _renamed(known[name], each) if name in known else each for name, each in value.items()}
    return value
