"""The commit log in JSON form, for people to read."""

from itertools import islice
from typing import Any

import msgspec

from worldstore.changes.commit import Commit, Rebase, RowChange
from worldstore.declare import json_form
from worldstore.declare import types as t
from worldstore.declare.identity import ADMIN
from worldstore.engine.engine import Engine
from worldstore.errors import InvalidArguments, quote
from worldstore.storage.log_reader import LogReader
from worldstore.tables.table import Table
from worldstore.world.reads import check_page_size, read_durably

MAX_LISTED_CHANGES = 100
"""Of one transaction. Its `changed` counts them all."""


def read_log(engine: Engine, after: int | None, limit: int) -> dict[str, Any]:
    """Up to `limit` transactions after the number `after`, or the latest ones."""
    reader = LogReader(engine.stored, engine.state.codec)
    if after is not None and (type(after) is not int or after < 0):
        raise InvalidArguments("out_of_range", f"after must be a whole number from 0, not {quote(after)}.")
    count, tx, tables = read_durably(
        engine, lambda work: (check_page_size(work, limit), work.state.tx, work.state.stored)
    )
    records = reader.latest(count, tx) if after is None else list(islice(reader.records(after + 1, tx), count))
    return {"tx": tx, "transactions": [_entry(engine, record, tables) for record in records]}


def _entry(engine: Engine, record: Commit | Rebase, tables: dict[int, Table]) -> dict[str, Any]:
    commit = record
    if isinstance(commit, Rebase):
        commit = Commit(commit.tx, commit.time, None, commit.reducer, {"source": commit.reason}, b"", [])
    changed: dict[str, int] = {}
    for table, count in [*((row[0], 1) for row in commit.rows), *((c.table, len(c.entities)) for c in commit.columns)]:
        if _is_declared(tables[table]):
            changed[tables[table].schema.name] = changed.get(tables[table].schema.name, 0) + count
    rows = (row for row in commit.rows if _is_declared(tables[row[0]]))
    events = (cells for table, _, cells in commit.rows if cells and tables[table].schema.name == "_events")
    return {
        "tx": commit.tx,
        "time": json_form.time_to_json(commit.time),
        "caller": commit.caller.hex() if commit.caller else str(ADMIN),
        "reducer": commit.reducer,
        "arguments": _arguments(engine, commit),
        "code_hash": commit.code_hash.hex(),
        "seed": commit.seed and commit.seed.hex(),
        "changed": changed,
        "changes": [_change(tables[row[0]], row) for row in islice(rows, MAX_LISTED_CHANGES)],
        "events": [
            {"kind": kind, "tags": list(tags), "payload": msgspec.json.decode(payload)}
            for _, _, kind, tags, payload in islice(events, MAX_LISTED_CHANGES)
        ],
    }


def _is_declared(table: Table) -> bool:
    return not table.schema.name.startswith("_")


def _arguments(engine: Engine, commit: Commit) -> Any:
    if commit.arguments is None:
        return None
    parameters = engine.reducers[commit.reducer].schema.parameters if commit.reducer in engine.reducers else ()
    wide = {field.name for field in parameters if t.required(field.type) in (t.ENTITY, t.U64)}
    # A batch nests its calls' arguments three levels down, and an argument may be as deep as any value.
    return {
        name: str(value) if name in wide and type(value) is int else json_form.any_to_json(value, -t.MAX_TYPE_DEPTH * 3)
        for name, value in commit.arguments.items()
    }


def _change(table: Table, change: RowChange) -> dict[str, Any]:
    _, key, cells = change
    parts = [table.schema.fields[at].type for at in table.schema.primary_key]
    kind = t.ENTITY if table.first_field else parts[0] if len(parts) == 1 else t.TupleType(tuple(parts))
    row = None if cells is None else table.codec.to_json(cells)
    return {"table": table.schema.name, "key": json_form.writer(kind)(key), "row": row}
