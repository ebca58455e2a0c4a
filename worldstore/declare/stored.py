"""The schema as files hold it: plain data that describes the rows without the world's code."""

from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec

from worldstore.declare import types as t
from worldstore.declare.builtin import BUILTIN_TABLES
from worldstore.declare.module import Module
from worldstore.declare.rows import snake_case
from worldstore.declare.schema import TableSchema

FIRST_DECLARED_ID = 64
"""Smaller table ids are kept for built-in tables."""


class StoredColumn(msgspec.Struct, frozen=True):
    id: int
    name: str
    type: Any
    on_delete: str | None
    auto_increment: bool


class StoredTable(msgspec.Struct, frozen=True):
    """A logged row has one cell for each of `columns`, in this order."""

    id: int
    name: str
    kind: str
    columns: list[StoredColumn]
    primary_key: list[str]
    indexes: list[list[str]]
    unique: list[list[str]]
    spatial: list[str]
    space: str | None
    chunk_size: float | None
    durability: str
    history: bool
    requires: list[str]
    forbids: list[str]


class StoredSchema(msgspec.Struct, frozen=True):
    region: int
    tables: list[StoredTable]


def stored_tables(module: Module) -> dict[int, TableSchema]:
    """The tables that a data folder holds, by the id that each has in a new world."""
    declared = [table for table in module.tables if table.kind not in ("static", "event")]
    return dict(enumerate(BUILTIN_TABLES, 1)) | dict(enumerate(declared, FIRST_DECLARED_ID))


def stored_schema(module: Module) -> StoredSchema:
    return StoredSchema(module.config.region, [_table(id, table) for id, table in stored_tables(module).items()])


def _table(id: int, table: TableSchema) -> StoredTable:
    names = list(table.positions)
    policies, spatial = table.delete_policies, table.spatial
    columns = [
        StoredColumn(
            id=at + 1,
            name=field.name,
            type=stored_type(field.type),
            on_delete=policies[at].value if at in policies else None,
            auto_increment=at in table.auto_increments,
        )
        for at, field in enumerate(table.fields)
    ]
    return StoredTable(
        id=id,
        name=table.name,
        kind=table.kind,
        columns=columns,
        primary_key=[names[at] for at in table.primary_key],
        indexes=sorted([names[at] for at in index.columns] for index in table.indexes),
        unique=sorted([names[at] for at in index.columns] for index in table.indexes if index.unique),
        spatial=[names[at] for at in spatial.axes] if spatial else [],
        space=names[spatial.space] if spatial and spatial.space is not None else None,
        chunk_size=spatial.chunk_size if spatial else None,
        durability="log" if table.logs_updates else "checkpoint",
        history=table.history,
        requires=sorted(snake_case(cls.__name__) for cls in table.requires),
        forbids=sorted(snake_case(cls.__name__) for cls in table.forbids),
    )


def stored_type(kind: t.Type, more: Callable[[t.Field], list[Any]] = lambda field: []) -> Any:
    """`more` gives what follows the name and the type of each field of a record."""
    nested = partial(stored_type, more=more)
    match kind:
        case t.EnumType(cls):
            return {"enum": sorted(member.name for member in cls)}
        case t.RefType(table):
            return {"ref": table}
        case t.OptionalType(inner):
            return {"optional": nested(inner)}
        case t.ListType(item):
            return {"list": nested(item)}
        case t.TupleType(items):
            return {"tuple": [nested(item) for item in items]}
        case t.MapType(value):
            return {"map": nested(value)}
        case t.RecordType(_, fields):
            return {"record": [[field.name, nested(field.type), *more(field)] for field in fields]}
        case t.UnionType(cases):
            return {"union": [[case.name, nested(case)] for case in cases]}
    return t.describe(kind)
