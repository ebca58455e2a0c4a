"""A world's schema in JSON form, as far as a caller may see it."""

from collections.abc import Sequence
from typing import Any

from worldstore.declare import json_form, values
from worldstore.declare import types as t
from worldstore.declare.interface import interface_hash
from worldstore.declare.json_schema import json_schema, object_schema
from worldstore.declare.schema import TableSchema
from worldstore.declare.signatures import ReducerSchema
from worldstore.engine.caller import Caller
from worldstore.engine.engine import Engine


def describe(engine: Engine, caller: Caller) -> dict[str, Any]:
    config = engine.module.config
    tables = [table for table in engine.module.tables if caller.admin or table.public]
    return {
        "name": config.name,
        "namespace": config.namespace,
        "region": config.region,
        "chunk_size": config.chunk_size,
        "schema_hash": interface_hash(engine.module),
        "data_hash": engine.catalog.hash,
        "tables": [_table(table) for table in tables if table.kind != "event"],
        "events": [
            {"name": e.name, "public": e.public, "fields": _fields(e.fields)} for e in tables if e.kind == "event"
        ],
        "reducers": [_reducer(r.schema) for r in engine.reducers.values() if caller.admin or r.public],
        "archetypes": visible_archetypes(engine, caller),
    }


def visible_archetypes(engine: Engine, caller: Caller) -> list[str]:
    """Those that can be spawned, and that have a component that the caller can see."""
    return [
        id
        for id, definition in engine.catalog.definitions.items()
        if not definition.settings["abstract"].value
        and (caller.admin or any(component.public for component in definition.base.components))
    ]


def _table(table: TableSchema) -> dict[str, Any]:
    names, spatial = list(table.positions), table.spatial
    return {
        "name": table.name,
        "kind": table.kind,
        "key": table.key,
        "public": table.public,
        "columns": _fields(table.columns),
        "primary_key": ["entity_id"] if table.kind == "component" else [names[at] for at in table.primary_key],
        "indexes": [
            {"columns": [names[at] for at in index.columns], "unique": index.unique}
            for index in table.indexes
            if index.columns != table.primary_key
        ],
        "spatial": None if spatial is None else [names[at] for at in spatial.axes],
        "space": None if spatial is None or spatial.space is None else names[spatial.space],
        "durability": "log" if table.logs_updates else "checkpoint",
    }


def _reducer(reducer: ReducerSchema) -> dict[str, Any]:
    return {
        "name": reducer.name,
        "public": reducer.public,
        "description": reducer.description,
        "parameters": _fields(reducer.parameters),
        "arguments_schema": object_schema(reducer.parameters),
        "result_schema": {"type": "null"} if reducer.result is None else json_schema(reducer.result),
    }


def _fields(fields: Sequence[t.Field]) -> list[dict[str, Any]]:
    described: list[dict[str, Any]] = [{"name": field.name, "type": t.describe(field.type)} for field in fields]
    for entry, field in zip(described, fields, strict=True):
        if field.default is not None:
            entry["default"] = json_form.writer(field.type)(values.packer(field.type, {})(field.default()))
    return described
