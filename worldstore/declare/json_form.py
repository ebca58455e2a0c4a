"""Cells to and from JSON values, exact for a client whose numbers are doubles."""

import base64
import math
import re
from collections.abc import Mapping, Set
from datetime import datetime, timedelta
from enum import Enum
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np

from worldstore.declare import types as t
from worldstore.declare import values
from worldstore.declare.annotations import BadAnnotation, Reader
from worldstore.declare.rows import Row
from worldstore.declare.values import Convert, Mismatch, StaticKeys, wrong_type
from worldstore.errors import quote, suggest

MAX_EXACT_INTEGER = 2**53
MAX_VALUE_DEPTH = 32

_DECIMAL = re.compile(r"-?[0-9]{1,40}")
_NON_FINITE = {"nan": math.nan, "infinity": math.inf, "-infinity": -math.inf, "inf": math.inf, "-inf": -math.inf}


def integer_to_json(value: int) -> int | str:
    return value if -MAX_EXACT_INTEGER <= value <= MAX_EXACT_INTEGER else str(value)


def float_to_json(value: float) -> float | str:
    if math.isfinite(value):
        return value
    return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"


def time_to_json(micros: int) -> str:
    return values.from_micros(micros).isoformat().replace("+00:00", "Z")


def bytes_to_json(value: bytes) -> str:
    return base64.b64encode(value).decode()


def writer(kind: t.Type) -> Convert:
    """A function from a cell to its JSON value."""
    inner = [writer(child) for child in t.children(kind)]
    match kind:
        case t.IntType(64, signed):
            return integer_to_json if signed else str
        case t.FloatType():
            return float_to_json
        case t.BytesType():
            return bytes_to_json
        case t.TimeType():
            return time_to_json
        case t.DurationType():
            return lambda cell: msgspec.to_builtins(values.MICROSECOND * cell)
        case t.OptionalType():
            return lambda cell: None if cell is None else inner[0](cell)
        case t.ListType():
            return lambda cell: list(map(inner[0], cell))
        case t.TupleType():
            return lambda cell: [write(item) for write, item in zip(inner, cell, strict=True)]
        case t.MapType():
            return lambda cell: {key: inner[0](item) for key, item in cell}
        case t.RecordType(_, fields):
            return lambda cell: {f.name: write(item) for f, write, item in zip(fields, inner, cell, strict=True)}
        case t.UnionType(cases):
            by_name = {case.name: write for case, write in zip(cases, inner, strict=True)}
            return lambda cell: {cell[0]: by_name[cell[0]](cell[1])}
        case t.AnyType():
            return any_to_json
    return values.same


def any_to_json(value: Any, depth: int = 0) -> Any:
    """The JSON value of something that has no declared type. Raises `Mismatch` if it has none."""
    if depth > MAX_VALUE_DEPTH:
        raise Mismatch(f"the value is nested more than {MAX_VALUE_DEPTH} deep", code="out_of_range")
    match value:
        case None | bool():
            return value
        case Enum():
            return value.name
        case np.ndarray() | np.generic():
            return any_to_json(value.tolist(), depth + 1)
        case int():
            if value.bit_length() > 128:
                raise values.out_of_range(value, "an integer")
            return integer_to_json(int(value))
        case Row():
            return _row_writer(type(value))(value)
        case list() | tuple() | Set():
            return [any_to_json(item, depth + 1) for item in value]
        case Mapping():
            return {str(any_to_json(key, depth + 1)): any_to_json(item, depth + 1) for key, item in value.items()}
    for cls, kind in _UNTYPED_LEAVES:
        if isinstance(value, cls):
            return writer(kind)(values.packer(kind, {})(value))
    raise Mismatch(f"a {type(value).__name__} has no JSON form")


_UNTYPED_LEAVES: list[tuple[type, t.Type]] = [
    (str, t.StrType()),
    (float, t.FloatType(64)),
    (bytes, t.BytesType()),
    (datetime, t.TimeType()),
    (timedelta, t.DurationType()),
]


@lru_cache(maxsize=1024)
def _row_writer(cls: type[Row]) -> Convert:
    try:
        kind = Reader({}, allow_any=True).record(cls)
    except BadAnnotation as error:
        raise Mismatch(error.message.rstrip(".")) from error
    pack, write = values.packer(kind, {}), writer(kind)
    return lambda row: write(pack(row))


def parser(kind: t.Type, keys: StaticKeys) -> Convert:
    """A function from a JSON value to its cell, which raises `Mismatch`."""
    match kind:
        case t.OptionalType() | t.ListType() | t.TupleType() | t.MapType():
            return values.container(kind, [parser(child, keys) for child in t.children(kind)])
        case t.RecordType():
            return _record(kind, keys)
        case t.UnionType():
            return _union(kind, keys)
    pack = values.packer(kind, keys)
    return lambda value: pack(_from_text(kind, value) if type(value) is str else value)


def _from_text(kind: t.Type, text: str) -> Any:
    """The value that a JSON string stands for, or the string, for the packer to judge."""
    try:
        match kind:
            case t.IntType(64, signed) if _DECIMAL.fullmatch(text):
                return int(text) if not signed or abs(int(text)) >= MAX_EXACT_INTEGER else text
            case t.FloatType():
                return _NON_FINITE.get(text.lower(), text)
            case t.BytesType():
                return base64.b64decode(text, validate=True)
            case t.TimeType():
                return datetime.fromisoformat(text)
            case t.DurationType():
                return msgspec.convert(text, timedelta)
            case t.EnumType(cls):
                if text not in cls.__members__:
                    raise Mismatch(f"{cls.__name__} has no member {quote(text)}", suggest(text, cls.__members__))
                return cls[text]
    except (ValueError, msgspec.ValidationError):
        form = "base64" if isinstance(kind, t.BytesType) else f"an ISO 8601 {t.describe(kind)}"
        raise wrong_type(form, text) from None
    return text


def _record(kind: t.RecordType, keys: StaticKeys) -> Convert:
    parsers = {field.name: parser(field.type, keys) for field in kind.fields}
    packers = {field.name: values.packer(field.type, keys) for field in kind.fields}

    def parse(value: Any) -> t.Cells:
        if not isinstance(value, dict):
            raise wrong_type(f"an object for {kind.name}", value)
        values.check_names(value, parsers, parsers)
        given = dict(value)
        for field in kind.fields:
            if field.name not in value:
                if field.default is None:
                    raise Mismatch(f"the field {field.name!r} is missing", code="missing_field")
                given[field.name] = field.default()
        converters = [(parsers if name in value else packers)[name] for name in parsers]
        return values.convert_each(parsers, converters, map(given.get, parsers))

    return parse


def _union(kind: t.UnionType, keys: StaticKeys) -> Convert:
    parsers = {case.name: _record(case, keys) for case in kind.cases}

    def parse(value: Any) -> t.Cell:
        tagged = {value: {}} if isinstance(value, str) else value
        if not isinstance(tagged, dict) or len(tagged) != 1:
            raise wrong_type(f"an object whose one key is a case of {t.describe(kind)}", value)
        values.check_names(tagged, parsers, parsers, "case")
        (name,) = tagged
        return name, *values.convert_each([name], [parsers[name]], [tagged[name]])

    return parse
