"""A result as JSON, exact for a client whose numbers are doubles."""

from collections.abc import Callable
from decimal import Decimal
from itertools import chain, pairwise
from typing import Any

import msgspec
import pyarrow as pa

from worldstore.declare.json_form import bytes_to_json, float_to_json, integer_to_json
from worldstore.sql import iso8601
from worldstore.sql.result import QueryResult, SqlType

_DIGITS = {"s": 0, "ms": 3, "us": 6, "ns": 9}


def result_to_json(result: QueryResult) -> bytes:
    names = result.table.column_names
    columns = [{"name": name, "type": kind.text} for name, kind in zip(names, result.types, strict=True)]
    rows = list(zip(*json_columns(result), strict=True))
    return msgspec.json.encode({"tx": result.tx, "columns": columns, "rows": rows})


def json_columns(result: QueryResult) -> list[list[Any]]:
    return [
        list(chain.from_iterable(_values(chunk, kind) for chunk in column.chunks))
        for column, kind in zip(result.table.columns, result.types, strict=True)
    ]


def as_text(value: Any) -> str:
    """A JSON value where only text will do: a string as it is, and anything else as JSON."""
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def _values(array: pa.Array, kind: SqlType) -> list[Any]:
    if not len(array):
        return []
    if pa.types.is_nested(array.type):
        values = _nested(array, kind)
    elif pa.types.is_temporal(array.type):
        values = _temporal(array)
    else:
        convert = _CONVERTERS.get(kind.id)
        values = array.to_pylist()
        return values if convert is None else [None if value is None else convert(value) for value in values]
    if not array.null_count:
        return values
    return [value if valid else None for value, valid in zip(values, array.is_valid().to_pylist(), strict=True)]


def _decimal(value: Decimal) -> int | float | str:
    """A number if the nearest double reads back as the same digits."""
    if value.as_tuple().exponent == 0:
        return integer_to_json(int(value))
    return float(value) if Decimal(repr(float(value))) == value else f"{value:f}"


_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "ubigint": str,
    "bigint": integer_to_json,
    **dict.fromkeys(("hugeint", "uhugeint", "bignum"), lambda value: integer_to_json(int(value))),
    "float": float_to_json,
    "double": float_to_json,
    "decimal": _decimal,
    "blob": bytes_to_json,
}


def _temporal(array: pa.Array) -> list[str]:
    """From the raw numbers: Python's own types cannot hold them all."""
    if pa.types.is_interval(array.type):
        parts = zip(*(part.tolist() for part in iso8601.interval_parts(array)), strict=True)
        return [iso8601.interval_text(months, days * iso8601.DAY_MICROSECONDS + rest) for months, days, rest in parts]
    numbers = array.view(pa.int32() if array.type.bit_width == 32 else pa.int64()).fill_null(0).to_pylist()
    if pa.types.is_date(array.type):
        return list(map(iso8601.date_text, numbers))
    if pa.types.is_duration(array.type):
        return [iso8601.interval_text(0, micros) for micros in numbers]
    digits = _DIGITS[array.type.unit]
    if pa.types.is_time(array.type):
        return [iso8601.time_text(ticks, digits) for ticks in numbers]
    zone = "Z" if array.type.tz else ""
    return [iso8601.timestamp_text(ticks, digits, zone) for ticks in numbers]


def _nested(array: pa.Array, kind: SqlType) -> list[Any]:
    """What lies under a null is arbitrary."""
    if kind.id in ("list", "array", "map"):
        return _sequences(array, kind)
    names = [field.name for field in array.type]
    members = [_values(array.field(at), child) for at, child in enumerate(kind.children)]
    rows = list(zip(*members, strict=True)) if members else [()] * len(array)
    if kind.id == "union":
        tagged = zip(rows, (scalar.type_code for scalar in array), strict=True)
        return [None if row[tag] is None else {names[tag]: row[tag]} for row, tag in tagged]
    return rows if kind.id == "tuple" else [dict(zip(names, row, strict=True)) for row in rows]


def _sequences(array: pa.Array, kind: SqlType) -> list[Any]:
    if pa.types.is_fixed_size_list(array.type):
        offsets = [(array.offset + row) * array.type.list_size for row in range(len(array) + 1)]
    else:
        offsets = array.offsets.to_pylist()
    used = array.values.slice(offsets[0], offsets[-1] - offsets[0])
    spans = [slice(start - offsets[0], end - offsets[0]) for start, end in pairwise(offsets)]
    if kind.id != "map":
        items = _values(used, kind.children[0])
        return [items[span] for span in spans]
    keys, values = (_values(used.field(at), child) for at, child in enumerate(kind.children))
    return [dict(zip(map(as_text, keys[span]), values[span], strict=True)) for span in spans]
