"""The row checker's rules, for whole columns."""

from typing import Any

import numpy as np

from worldstore.declare import arrow_form, values
from worldstore.declare import types as t
from worldstore.declare.arrow_form import Array
from worldstore.declare.row_codec import RowCodec, column_bounds, out_of_bounds, unordered, write_error
from worldstore.declare.schema import TableSchema
from worldstore.declare.values import Mismatch
from worldstore.errors import InvalidArguments, quote
from worldstore.tables.pages import CACHED_ROWS, cache_sized

_NUMPY_KINDS: dict[type, str] = {
    t.BoolType: "b",
    t.IntType: "iu",
    t.EntityType: "iu",
    t.FloatType: "iuf",
    t.TimeType: "M",
    t.DurationType: "m",
}
_pack_entity = values.packer(t.ENTITY, {})


def numpy_dtype(kind: t.Type) -> np.dtype[Any]:
    """The dtype in which a reducer sees a column."""
    if isinstance(kind, t.TimeType | t.DurationType):
        return np.dtype("datetime64[us]" if isinstance(kind, t.TimeType) else "timedelta64[us]")
    return arrow_form.dtype(kind)


def pack_column(codec: RowCodec, field: int, given: Any, count: int) -> Array:
    """A column of cells, of its own, from an array or a list of `count` values."""
    schema, kind = codec.schema, codec.schema.fields[field].type
    shape = given.shape if isinstance(given, np.ndarray) else (len(given),)
    if shape != (count,):
        mismatch = values.wrong_type(f"{count} values", shape)
        raise write_error(mismatch.inside(schema.fields[field].name), schema)
    optional_integer = isinstance(kind, t.OptionalType) and isinstance(kind.inner, t.IntType)
    if optional_integer and count and type(given) is np.ndarray and given.dtype.kind in "iu":
        codec.pack_field(field, given.min())
        codec.pack_field(field, given.max())
        return given.astype(object)
    if not isinstance(given, np.ndarray) or given.dtype.kind not in _NUMPY_KINDS.get(type(kind), ""):
        return arrow_form.column_of(kind, [codec.pack_field(field, value) for value in given])
    with np.errstate(over="ignore"):
        column = np.array(given, numpy_dtype(kind)).view(arrow_form.dtype(kind))
    if count and isinstance(kind, t.IntType):
        codec.pack_field(field, given.min())
        codec.pack_field(field, given.max())
    elif column.dtype != given.dtype and isinstance(kind, t.FloatType):
        for value in given[np.isinf(column) & np.isfinite(given)][:1]:
            codec.pack_field(field, value)
    elif count and given.dtype.kind in "Mm" and given.dtype != numpy_dtype(kind):
        # NumPy wraps around silently when a coarser unit overflows microseconds.
        coarser = np.can_cast(given.dtype, numpy_dtype(kind), "safe")
        if coarser and (column.view(numpy_dtype(kind)).astype(given.dtype) != given).any():
            raise write_error(values.out_of_range(given, t.describe(kind)).inside(schema.fields[field].name), schema)
    check_bounds(schema, field, column)
    return column


def check_bounds(schema: TableSchema, field: int, column: Array) -> None:
    """Check what a column's dtype does not."""
    kind, bounds = schema.fields[field].type, column_bounds(schema, field)
    timed = isinstance(kind, t.TimeType | t.DurationType)
    if not len(column) or column.dtype.hasobject or not (bounds or timed or field in schema.ordered_columns):
        return
    mismatch: Mismatch | None = None
    for value in _extremes(column):
        if bounds and not bounds[0] <= value < bounds[1]:
            mismatch = out_of_bounds(value, bounds)
        elif value != value:
            mismatch = unordered()
        elif isinstance(kind, t.TimeType | t.DurationType) and not kind.low <= value <= kind.high:
            mismatch = values.out_of_range(np.int64(value).astype(numpy_dtype(kind)), t.describe(kind))
    if mismatch:
        raise write_error(mismatch.inside(schema.fields[field].name), schema)


def _extremes(column: Array) -> tuple[Any, Any]:
    """The least and the greatest. Both are NaN if any value is."""
    if len(column) > CACHED_ROWS:
        column = np.array([(column[part].min(), column[part].max()) for part in cache_sized(len(column))])
    return column.min().item(), column.max().item()


def as_entity(value: Any) -> int:
    try:
        return int(_pack_entity(value))
    except Mismatch as mismatch:
        raise InvalidArguments(mismatch.code, mismatch.describe("The entity")) from None


def as_entities(given: Any) -> Array:
    """Distinct ids, ascending."""
    if isinstance(given, np.ndarray) and given.ndim == 1 and given.dtype.kind in "iu" and not (given < 0).any():
        return ascending(given.astype(np.uint64))
    if not hasattr(given, "__iter__"):
        raise InvalidArguments("wrong_type", f"Expected entity ids, got {quote(given)}.")
    return ascending(np.array([as_entity(value) for value in given], np.uint64))


def ascending(entities: Array) -> Array:
    """Sorts in place, and drops repeats."""
    entities.sort()
    return np.asarray(entities[np.concatenate(([True], entities[1:] != entities[:-1]))]) if len(entities) else entities
