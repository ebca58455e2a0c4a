"""What passes between a query and its regions. None of it holds a class of the world's code."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import pyarrow as pa


class Shape(NamedTuple):
    """A table as a region has it."""

    name: str
    schema: pa.Schema
    static: bool


@dataclass(frozen=True)
class Catalog:
    """The tables that exist for a caller."""

    shapes: Sequence[Shape]

    @cached_property
    def digest(self) -> str:
        described = [(name, [(f.name, str(f.type)) for f in schema], static) for name, schema, static in self.shapes]
        return hashlib.sha256(repr(described).encode()).hexdigest()


class Scan(NamedTuple):
    query: str
    """`SELECT columns FROM table WHERE filter`."""
    test: str | None
    """`SELECT filter FROM table`, if there is a filter."""
    parameters: Mapping[str, Any]


class Scanned(NamedTuple):
    tx: int
    generation: str
    size_bytes: int
    tables: list[bytes] | None
    """An Arrow IPC stream for each scan, or `None` if they are larger than was allowed."""
