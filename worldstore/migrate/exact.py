"""From what SQL or Python made to cells of a declared type. Any form will do, if the value is exactly the same."""

import math
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from worldstore.declare import arrow_form, json_form, values
from worldstore.declare import types as t
from worldstore.declare.arrow_form import Array
from worldstore.declare.rows import Row
from worldstore.declare.values import Convert, Mismatch, wrong_type
from worldstore.errors import quote
from worldstore.migrate.plan import Plan, inner_paths


class BadValue(Exception):
    def __init__(self, row: int, mismatch: Mismatch) -> None:
        super().__init__(row, mismatch)
        self.row = row
        self.mismatch = mismatch


def exact_column(kind: t.Type, array: pa.Array, path: str, plan: Plan) -> Array:
    """Raises `BadValue`."""
    if isinstance(kind, t.OptionalType) or not array.null_count:
        with suppress(pa.ArrowInvalid, Mismatch):  # The slow way names the row.
            if (quick := _whole_column(kind, array, path, plan)) is not None:
                return quick
    return exact_cells(kind, plain_values(array), path, plan)


def exact_cells(kind: t.Type, given: list[Any], path: str, plan: Plan) -> Array:
    read, cells = _reader(kind, path, plan), []
    try:
        for value in given:
            cells.append(read(value))
    except Mismatch as mismatch:
        raise BadValue(len(cells), mismatch) from None
    return arrow_form.column_of(kind, cells)


def plain_values(array: pa.Array | pa.ChunkedArray) -> list[Any]:
    """A map or a struct is a dict, and an interval a `timedelta`."""
    try:
        found: list[Any] = array.to_pylist(maps_as_pydicts="strict")
    except (OverflowError, ValueError):
        for row in range(len(array)):
            try:
                array[row].as_py()
            except (OverflowError, ValueError):
                raise BadValue(row, Mismatch("a time is outside the years 1 to 9999")) from None
        raise
    return list(map(_with_durations, found)) if "interval" in str(array.type) else found


def _with_durations(value: Any) -> Any:
    if isinstance(value, pa.MonthDayNano):
        return value if value.months else timedelta(days=value.days, microseconds=value.nanoseconds // 1000)
    if isinstance(value, dict):
        return {key: _with_durations(item) for key, item in value.items()}
    return list(map(_with_durations, value)) if isinstance(value, list) else value


def _whole_column(kind: t.Type, array: pa.Array, path: str, plan: Plan) -> Array | None:
    inner, wanted = t.required(kind), arrow_form.arrow_type(kind)
    whole = pa.types.is_integer(array.type) or (pa.types.is_decimal(array.type) and not array.type.scale)
    if isinstance(inner, t.IntType) and whole:
        return arrow_form.from_arrow(kind, array.cast(wanted, safe=True))
    if array.type != wanted or not t.is_scalar(kind):
        return None
    if isinstance(inner, t.TimeType):
        low, high = pc.min_max(array.cast(pa.int64())).as_py().values()
        if low is not None and not inner.low <= low <= high <= inner.high:
            return None
    elif isinstance(inner, t.EnumType | t.IdentityType):
        read = _reader(kind, path, plan)
        if any(read(value) != value for value in array.unique().to_pylist()):
            return None
    return arrow_form.from_arrow(kind, array)


def _reader(kind: t.Type, path: str, plan: Plan) -> Convert:
    inner = [_reader(child, inside, plan) for inside, child in inner_paths(path, kind)]
    match kind:
        case t.OptionalType() | t.ListType() | t.MapType():
            return values.container(kind, inner)
        case t.TupleType():
            pack_items = values.container(kind, inner)
            return lambda value: pack_items(list(value.values()) if isinstance(value, dict) else value)
        case t.RecordType():
            return _record(kind, inner, path, plan)
        case t.UnionType(cases):
            return _union({case.name: read for case, read in zip(cases, inner, strict=True)})
        case t.EnumType():
            parse = json_form.parser(kind, {})
            return lambda value: parse(value.name if isinstance(value, Enum) else value)
    pack = values.packer(kind, {})
    match kind:
        case t.IntType():
            return lambda value: pack(int(value) if _is_whole(value) else value)
        case t.FloatType(bits):
            return lambda value: _float(value, pack(float(value) if isinstance(value, Decimal) else value), bits)
        case t.TimeType():
            return lambda value: pack(_in_utc(value))
    return pack


def _is_whole(value: Any) -> bool:
    return isinstance(value, float | Decimal) and math.isfinite(value) and value == int(value)


def _in_utc(value: Any) -> Any:
    """A migration's SQL runs in UTC, so that is what its plain timestamps mean."""
    return value.replace(tzinfo=UTC) if isinstance(value, datetime) and value.tzinfo is None else value


def _float(value: Any, packed: float, bits: int) -> float:
    """A decimal, such as SQL's 0.1, is kept if the float prints as it."""
    if packed == value or math.isnan(packed):
        return packed
    if isinstance(value, Decimal) and Decimal(str(np.float32(packed) if bits == 32 else packed)) == value:
        return packed
    cast = "float" if bits == 32 else "double"
    raise Mismatch(f"{quote(value)} would be rounded as an f{bits}", f"Round it on purpose, with ::{cast} in SQL.")


def _record(kind: t.RecordType, readers: list[Convert], path: str, plan: Plan) -> Convert:
    names = [field.name for field in kind.fields]
    paths = zip(names, inner_paths(path, kind), strict=True)
    defaults = {name: plan.default(inside, inner) for name, (inside, inner) in paths if inside in plan.defaults}

    def read(value: Any) -> t.Cells:
        given = msgspec.structs.asdict(value) if isinstance(value, Row) else value  # type: ignore[arg-type]
        if not isinstance(given, dict):
            raise wrong_type(f"a struct of {', '.join(names)}", value)
        if list(given) == names:
            return values.convert_each(names, readers, given.values())
        sources = plan.sources(path, names, given)
        values.check_names(given, set(sources.values()), names)
        for name in (name for name in names if name not in sources and name not in defaults):
            raise Mismatch(f"the field {name!r} is missing")
        converters = [reader if name in sources else values.same for name, reader in zip(names, readers, strict=True)]
        return values.convert_each(
            names, converters, [given[sources[n]] if n in sources else defaults[n] for n in names]
        )

    return read


def _union(cases: dict[str, Convert]) -> Convert:
    def read(value: Any) -> t.Cell:
        given = {"tag": type(value).__name__, type(value).__name__: value} if isinstance(value, Row) else value
        if not isinstance(given, dict) or not isinstance(tag := given.get("tag"), str):
            raise wrong_type(f"a struct whose tag is {' or '.join(cases)}", value)
        values.check_names([tag], cases, cases, "case")
        return tag, *values.convert_each([tag], [cases[tag]], [{} if given.get(tag) is None else given[tag]])

    return read
