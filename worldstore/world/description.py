"""A world's schema in JSON form, as far as a caller may see it."""

from collections.abc import Sequence, Set
from typing import Any

from worldstore.declare import json_form, values
from worldstore.declare import types as t
from worldstore.declare.interface import interface_hash
from worldstore.declare.json_schema import json_schema, object_schema
from worldstore.declare.schema import TableSchema
from worldstore.declare.signatures import ReducerSchema
from worldstore.declare.stored import stored_type
from worldstore.engine.caller import Caller
from worldstore.engine.engine import Engine
from worldstore.engine.visibility import knows_of


def describe(engine: Engine, caller: Caller) -> dict[str, Any]:
    config = engine.module.config
    tables = [table for table in engine.module.tables if knows_of(caller, table)]
    known = {table.name for table in tables}
    reducers = [reducer.schema for reducer in engine.reducers.values()]

    def grants(option: str, roles: frozenset[str]) -> dict[str, list[str]]:
        """A token learns of its own role only."""
        shown = sorted(role for role in roles if caller.admin or role == caller.role)
        return {option: shown} if shown else {}

    return {
        "name": config.name,
        "namespace": config.namespace,
        "region": config.region,
        "chunk_size": config.chunk_size,
        "schema_hash": interface_hash(engine.module),
        "data_hash": engine.catalog.hash,
        "tables": [
            _table(table, known) | grants("read_by", table.read_by) for table in tables if table.kind != "event"
        ],
        "events": [
            _event(table, known) | grants("read_by", table.read_by) for table in tables if table.kind == "event"
        ],
        "reducers": [_reducer(each) | grants("allow", each.allow) for each in reducers if each.is_open_to(caller.rank)],
        "archetypes": visible_archetypes(engine, caller),
    }


def visible_archetypes(engine: Engine, caller: Caller) -> list[str]:
    """Those that can be spawned, and that have a component whose table exists for the caller."""
    return [
        id
        for id, definition in engine.catalog.definitions.items()
        if not definition.settings["abstract"].value
        and (caller.admin or any(knows_of(caller, component) for component in definition.base.components))
    ]


def archetype_tree(engine: Engine) -> list[dict[str, Any]]:
    """Every archetype, by id, with what it inherits from."""
    return [
        {
            "id": id,
            "parent": definition.settings["parent"].value,
            "abstract": definition.settings["abstract"].value,
            "variants": [variant.id for variant, _ in definition.choices],
        }
        for id, definition in sorted(engine.catalog.definitions.items())
    ]


def _visibility(table: TableSchema, known: Set[str]) -> dict[str, Any]:
    """A table that lists members is named only to a caller for whom it exists."""
    if (audience := table.audience) is None:
        return {"public": table.public, "visible_to": None}
    members = [
        {"on": table.fields[each.field].name, "table": each.table if each.table in known else None}
        for each in audience.members
    ]
    fields = [table.fields[at].name for at in audience.fields]
    return {"public": False, "visible_to": {"owner": audience.owner, "fields": fields, "members": members}}


def _event(event: TableSchema, known: Set[str]) -> dict[str, Any]:
    return {"name": event.name, **_visibility(event, known), "fields": _fields(event.fields)}


def _table(table: TableSchema, known: Set[str]) -> dict[str, Any]:
    names, spatial = list(table.positions), table.spatial
    return {
        "name": table.name,
        "kind": table.kind,
        "key": table.key,
        **_visibility(table, known),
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
    return list(map(_field, fields))


def _field(field: t.Field) -> dict[str, Any]:
    described = {"name": field.name, "type": t.describe(field.type), "shape": stored_type(field.type, _default)}
    return described if field.default is None else {**described, "default": _default(field)[0]}


def _default(field: t.Field) -> list[Any]:
    """In JSON form, in a list that is empty if the field has none."""
    if field.default is None:
        return []
    return [json_form.writer(field.type)(values.packer(field.type, {})(field.default()))]
