"""Runs a query and collects its rows, within the limits, in Arrow types that are exact and easy to use."""

import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from worldstore.declare.config import Limits
from worldstore.errors import QueryError
from worldstore.sql.failures import timed_out
from worldstore.sql.iso8601 import DAY_MICROSECONDS, interval_parts
from worldstore.sql.result import SqlType
from worldstore.sql.sandbox import knows_internals

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, Statement
    from duckdb.sqltypes import DuckDBPyType

BATCH_ROWS = 16_384
MAX_DURATION_DAYS = 100_000_000

_NESTED = ("list", "array", "map", "struct", "tuple", "union")
_AS_TEXT = dict.fromkeys(("uhugeint", "bignum", "bit", "time with time zone", "geometry", "type"), "VARCHAR")
_AS_TEXT["variant"] = "JSON"
"""Types that Arrow would get with a loss, as opaque bytes, or not at all."""
_INTEGERS = ("tinyint", "smallint", "integer", "bigint")
_NUMBERS = frozenset((*_INTEGERS, *(f"u{name}" for name in _INTEGERS), "hugeint", "float", "double"))
_SIMPLE = frozenset((type(None), bool, int, float, str, bytes))
"""Parameters that cannot themselves need a cast."""

Fetched: TypeAlias = tuple[pa.Table, tuple[SqlType, ...]]


class _Shape(NamedTuple):
    """What a query gave for parameters of some Python types."""

    given: list[type]
    names: list[str]
    types: tuple[SqlType, ...]
    numbers: "tuple[Statement, list[pa.DataType]] | None"
    """If it gives one row of numbers: the parsed query, and each column's type."""

    def describes(self, description: Sequence[tuple[Any, ...]]) -> bool:
        found = [(column[0], str(column[1])) for column in description]
        return found == [(name, kind.text) for name, kind in zip(self.names, self.types, strict=True)]


class Fetcher:
    """Runs one query, again and again. It keeps the types of the last result, and no row or parameter.

    `fetch` binds a query twice: to learn whether its columns need casts, and to run it. Once they are known to need
    none, one step does. A single row of numbers is quicker still as Python values than as an Arrow stream.
    """

    def __init__(self, sql: str, *, plain_select: bool, one_row: bool) -> None:
        self._sql = sql
        self._plain_select = plain_select
        self._one_row = one_row
        self._shape: _Shape | None = None

    @property
    def is_familiar(self) -> bool:
        """Whether it is a plain SELECT that has run before, and can take the short way."""
        return self._shape is not None

    def fetch(self, connection: "DuckDBPyConnection", parameters: Mapping[str, Any], limits: Limits) -> Fetched:
        shape, given = self._shape, list(map(type, parameters.values()))
        deadline = time.monotonic() + limits.sql_seconds
        if shape is not None and shape.given == given:
            if (table := self._repeat(connection, shape, parameters, limits, deadline)) is not None:
                return table, shape.types
            # Its types depend on the values of its parameters, and no query should often run twice.
            self._plain_select, self._shape = False, None
        table, types = fetch(connection, self._sql, parameters, limits, deadline)
        if self._plain_select and knows_internals() and _SIMPLE.issuperset(given) and not any(map(_is_cast, types)):
            numbers = None
            if self._one_row and all(kind.id in _NUMBERS for kind in types):
                numbers = connection.extract_statements(self._sql)[0], table.schema.types
            self._shape = _Shape(given, table.column_names, types, numbers)
        return table, types

    def _repeat(
        self,
        connection: "DuckDBPyConnection",
        shape: _Shape,
        values: Mapping[str, Any],
        limits: Limits,
        deadline: float,
    ) -> pa.Table | None:
        """`None` if the result turns out to be of another shape."""
        if shape.numbers is None:
            result = connection._submit(self._sql, dict(values) or None, "stream", BATCH_ROWS)
            if shape.describes(result.description):
                return _collect(result.arrow_reader(), shape.names, shape.types, limits, deadline)[0]
            result.close()
            return None
        statement, arrow_types = shape.numbers
        connection.execute(statement, values or None)
        expected, rows = shape.describes(connection.description or ()), connection.fetchall()
        if not expected or len(rows) != 1:
            return None
        table = pa.Table.from_arrays(list(map(_one_number, rows[0], shape.types, arrow_types)), shape.names)
        check_size(1, table.get_total_buffer_size(), limits)
        return table


def _one_number(value: float | None, kind: SqlType, arrow_type: pa.DataType) -> pa.Array:
    """As DuckDB's Arrow and `_simplest` would give it."""
    if kind.id != "hugeint":
        return pa.array([value], arrow_type)
    if value is None or -(2**63) <= value < 2**63:
        return pa.array([value], pa.int64())
    cell = int(value).to_bytes(16, sys.byteorder, signed=True)  # It may have a digit more than `pa.array` takes.
    return pa.Array.from_buffers(pa.decimal128(38, 0), 1, [None, pa.py_buffer(cell)])


def _is_cast(kind: SqlType) -> bool:
    return kind.id in _AS_TEXT or any(map(_is_cast, kind.children))


def fetch(
    connection: "DuckDBPyConnection",
    sql: str,
    parameters: Mapping[str, Any],
    limits: Limits,
    deadline: float | None = None,
) -> Fetched:
    deadline = deadline or time.monotonic() + limits.sql_seconds
    relation = connection.sql(sql, params=parameters or None)
    names, kinds = relation.columns, relation.types
    casts = list(map(_exportable, kinds))
    if any(casts):
        items = (f"CAST(#{at} AS {cast})" if cast else f"#{at}" for at, cast in enumerate(casts, 1))
        relation = relation.project(", ".join(items))
    return _collect(relation.to_arrow_reader(BATCH_ROWS), names, tuple(map(_describe, kinds)), limits, deadline)


def _collect(
    reader: pa.RecordBatchReader, names: list[str], types: tuple[SqlType, ...], limits: Limits, deadline: float
) -> Fetched:
    batches, rows, size = [], 0, 0
    with reader:
        for batch in reader:
            batches.append(batch)
            rows, size = rows + batch.num_rows, size + batch.get_total_buffer_size()
            check_size(rows, size, limits)
            if time.monotonic() > deadline:
                raise timed_out(limits)
        table = pa.Table.from_batches(batches, reader.schema)
    return pa.Table.from_arrays(list(map(_simplest, table.columns, types)), names), types


def check_size(rows: int, size_bytes: int, limits: Limits) -> None:
    if rows > limits.sql_rows:
        message = f"The result has more than {limits.sql_rows} rows."
        raise QueryError("too_many_rows", message, "Add a LIMIT, or raise limits.sql_rows.")
    if size_bytes > limits.sql_result_bytes:
        message = f"The result is larger than {limits.sql_result_bytes} bytes."
        raise QueryError("result_too_large", message, "Select less, or raise limits.sql_result_bytes.")


def _members(kind: "DuckDBPyType") -> list[tuple[str, Any]]:
    """Without an array's size and a union's tag, which DuckDB counts as children."""
    members = list(kind.children) if kind.id in _NESTED else []
    return members[:1] if kind.id == "array" else members[1:] if kind.id == "union" else members


def _describe(kind: "DuckDBPyType") -> SqlType:
    return SqlType(kind.id, str(kind), tuple(_describe(member) for _, member in _members(kind)))


def _exportable(kind: "DuckDBPyType") -> str | None:
    """The type to cast to before Arrow, if there is a need."""
    members = _members(kind)
    casts = [_exportable(member) for _, member in members]
    if not any(casts):
        return _AS_TEXT.get(kind.id)
    inner = [cast or str(member) for cast, (_, member) in zip(casts, members, strict=True)]
    if kind.id in ("list", "array"):
        return f"{inner[0]}[]"
    if kind.id in ("struct", "union"):
        inner = [
            '"{}" {}'.format(name.replace('"', '""'), text) for (name, _), text in zip(members, inner, strict=True)
        ]
    return f"{kind.id}({', '.join(inner)})"


def _simplest(column: pa.ChunkedArray, kind: SqlType) -> pa.ChunkedArray:
    """Where every value fits, sums become `int` for Python in place of `Decimal`, and intervals `timedelta`."""
    if kind.id == "hugeint":
        with suppress(pa.ArrowInvalid):
            return column.cast(pa.int64())
    elif kind.id == "interval":
        intervals = column.combine_chunks()
        months, days, micros = interval_parts(intervals)
        if not months.any() and not (np.abs(days) > MAX_DURATION_DAYS).any():
            nulls = intervals.is_null().to_numpy(zero_copy_only=False)
            return pa.chunked_array([pa.array(days * DAY_MICROSECONDS + micros, pa.duration("us"), mask=nulls)])
    return column
