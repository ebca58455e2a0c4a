"""What a query returns."""

from dataclasses import dataclass

import pyarrow as pa


@dataclass(frozen=True)
class SqlType:
    """DuckDB's type of a column. Arrow's does not tell a sum from a decimal, or a huge integer from text."""

    id: str
    """Without parameters, such as `decimal` or `list`."""
    text: str
    """In full, such as `DECIMAL(9,2)` or `VARCHAR[]`."""
    children: tuple["SqlType", ...] = ()


@dataclass(frozen=True)
class QueryResult:
    """The rows of a query over the state after transaction `tx`. They share no memory with the world."""

    tx: int
    table: pa.Table
    types: tuple[SqlType, ...]


def result_to_arrow(result: QueryResult) -> bytes:
    """An Arrow IPC stream. The schema's metadata holds `tx`."""
    return to_stream(result.table.replace_schema_metadata({"tx": str(result.tx)}))


def to_stream(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue().to_pybytes())
