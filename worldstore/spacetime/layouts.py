"""What a row and a call look like on the wire, where only their order tells the columns apart."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import repeat
from typing import Any

import msgspec

from worldstore.declare import json_form
from worldstore.declare import types as t
from worldstore.declare.schema import TableSchema
from worldstore.declare.signatures import ReducerSchema
from worldstore.declare.stored import stored_type
from worldstore.declare.values import Mismatch, convert_each
from worldstore.errors import InvalidArguments
from worldstore.spacetime import bsatn

MAX_CACHED_LAYOUTS = 4096
MAX_EMPTY_ITEMS = 4096
"""A call's lists have this many more items than it has bytes, at most. A record with no fields takes no bytes."""

KEY = t.Field("_key", t.StrType())
"""The SDK tells an update from an insert and a delete only by a key of one column, of one of a few types."""
SEQUENCE = t.Field("_sequence", t.U64)
"""An event's number in the feed. Without it an event with no fields would have no bytes, and the SDK would miss it."""

_LEFT_OUT = object()


def can_be_key(kind: t.Type) -> bool:
    """In the SDK."""
    return isinstance(
        kind, t.BoolType | t.IntType | t.StrType | t.RefType | t.IdentityType | t.TimeType | t.DurationType
    )


class RowLayout:
    """`key` is the one of `columns` that the SDK keeps rows by. An event has none."""

    def __init__(self, schema: TableSchema) -> None:
        self.name = schema.name
        parts = schema.columns[:1] if schema.kind == "component" else [schema.fields[at] for at in schema.primary_key]
        self.key: t.Field | None = parts[0] if len(parts) == 1 and can_be_key(parts[0].type) else KEY
        self.columns = (*schema.columns, KEY) if self.key is KEY else schema.columns
        if schema.kind == "event":
            self.key, self.columns = None, (*schema.columns, SEQUENCE)
        self.fingerprint = _fingerprint([self.key is None, [part.name for part in parts]], self.columns)
        self._write = bsatn.writer(t.TupleType(tuple(column.type for column in self.columns)), bsatn.guarded_string)
        self._key_writers = [json_form.writer(part.type) for part in parts]

    def encode(self, key: t.Cell, whole: t.Cells) -> bytes:
        """`whole` has a cell for each of the schema's columns."""
        if self.key is KEY:
            parts = zip(self._key_writers, (key,) if len(self._key_writers) == 1 else key, strict=True)
            # -0.0 and 0.0 are one key.
            key = msgspec.json.encode([write(cell + 0.0 if type(cell) is float else cell) for write, cell in parts])
            return self._write((*whole, key.decode()))
        return self._write(whole if self.key else (*whole, key))


class CallLayout:
    """A parameter that has a default is an option, so that it can be left out."""

    def __init__(self, schema: ReducerSchema) -> None:
        self.name, self.result = f"{schema.name}()", schema.result
        self.parameters = tuple(
            replace(each, type=t.OptionalType(t.required(each.type))) if each.default else each
            for each in schema.parameters
        )
        # For these the option's None means the default. For an `X | None` it means None.
        defaulted = [bool(each.default) and t.required(each.type) is each.type for each in schema.parameters]
        returned = [t.Field("", schema.result)] if schema.result else []
        self.fingerprint = _fingerprint(defaulted, [*self.parameters, *returned])
        self._names = [each.name for each in schema.parameters]
        self._readers = [
            _or_left_out(each.type) if optional else _json_reader(each.type)
            for each, optional in zip(schema.parameters, defaulted, strict=True)
        ]
        result = schema.result or t.AnyType()
        self._from_json, self._write = json_form.parser(result, {}), bsatn.writer(result, bsatn.guarded_string)

    def arguments(self, data: bytes) -> dict[str, Any]:
        """In JSON form."""
        source = bsatn.Reader(data, max_items=len(data) + MAX_EMPTY_ITEMS)
        try:
            given = convert_each(self._names, self._readers, repeat(source))
            source.finish()
        except Mismatch as mismatch:
            raise mismatch.as_error(InvalidArguments, self.name, "invalid_arguments") from None
        return {name: value for name, value in zip(self._names, given, strict=True) if value is not _LEFT_OUT}

    def encode_result(self, result: Any) -> bytes:
        """From its JSON form."""
        return self._write(self._from_json(result)) if self.result else b""


def _json_reader(kind: t.Type) -> bsatn.Read:
    read, to_json = bsatn.reader(kind), json_form.writer(kind)
    return lambda source: to_json(read(source))


def _or_left_out(kind: t.Type) -> bsatn.Read:
    """The option is read apart from its value, as JSON's null is a value of `Any`."""
    read = _json_reader(kind)
    return lambda source: _LEFT_OUT if source.tag(2) else read(source)


row_layout = lru_cache(MAX_CACHED_LAYOUTS)(RowLayout)
call_layout = lru_cache(MAX_CACHED_LAYOUTS)(CallLayout)


def _fingerprint(more: Any, fields: Sequence[t.Field]) -> str:
    """It has the names too, as two columns of one type can change places. A stored enum lacks its members' order."""
    enums = [kind for field in fields for kind in t.walk(field.type) if isinstance(kind, t.EnumType)]
    described = [more, [[field.name, stored_type(field.type)] for field in fields], list(map(bsatn.tags_of, enums))]
    return hashlib.sha256(msgspec.json.encode(described)).hexdigest()[:16]
