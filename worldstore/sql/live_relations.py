"""The admin's views of connections, players, schedules, tasks, failures and what has left for other regions."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import pyarrow as pa
import pyarrow.compute as pc

from worldstore.declare import types as t
from worldstore.engine import outbox
from worldstore.engine.engine import Engine
from worldstore.sql.bounds import Filter
from worldstore.sql.lookups import find_rows
from worldstore.sql.relations import JSON, Pinned, Pins, Relation, Stored, rows_by
from worldstore.tables.pinned import PinnedRows
from worldstore.tables.table import Table


def admin_relations(engine: Engine) -> list[Relation]:
    tables = engine.state.by_name
    connections = Stored(tables["_connections"].schema, "connections")
    relations = [connections, Players(), Schedules(tables["_schedules"]), Tasks(tables["_outbox"]), Failures(engine)]
    regional = [Stored(tables["_departed"].schema, "departed_entities"), Outbox()]
    return [*relations, *(regional if engine.module.config.regions else ())]


class Players(Relation):
    def __init__(self) -> None:
        super().__init__("players", {"identity": t.IdentityType(), "entity_id": t.ENTITY, "online": t.BoolType()})

    def pin(self, tables: Mapping[str, Table], names: Sequence[str], filters: Sequence[Filter], pins: Pins) -> Pinned:
        players = pins.add(tables["_players"], rows_by(tables["_players"], filters, "identity", "identity"))
        connections = pins.add(tables["_connections"])
        return Pinned(lambda: self._convert(players.to_arrow(), connections).select(names))

    @staticmethod
    def _convert(players: pa.Table, connections: PinnedRows) -> pa.Table:
        online = connections.to_arrow(["identity"]).column(0).combine_chunks()
        return players.append_column("online", pc.is_in(players["identity"], online))


class Schedules(Relation):
    def __init__(self, table: Table) -> None:
        super().__init__("schedules", {c.name: c.type for c in table.schema.columns if c.name != "signature"})

    def empty(self) -> pa.Table:
        return _with_json(super().empty())

    def pin(self, tables: Mapping[str, Table], names: Sequence[str], filters: Sequence[Filter], pins: Pins) -> Pinned:
        found = find_rows(tables["_schedules"], filters)
        pinned = pins.add(tables["_schedules"], None if found is None else found.rows)
        return Pinned(lambda: _with_json(pinned.to_arrow(names)))


class Tasks(Relation):
    _STORED_AS: ClassVar = {"task": "target", "state": "lane", "then_reducer": "then", "otherwise_reducer": "otherwise"}
    _COLUMNS = (
        *("id", "task", "state", "arguments", "then_reducer", "otherwise_reducer", "then_arguments", "result"),
        *("due", "enqueued", "enqueued_by", "failures", "error"),
    )

    def __init__(self, table: Table) -> None:
        types = {column.name: column.type for column in table.schema.columns}
        super().__init__("tasks", {name: types[self._STORED_AS.get(name, name)] for name in self._COLUMNS})

    def empty(self) -> pa.Table:
        return _with_json(super().empty())

    def pin(self, tables: Mapping[str, Table], names: Sequence[str], filters: Sequence[Filter], pins: Pins) -> Pinned:
        pinned = pins.add(tables["_outbox"], rows_by(tables["_outbox"], filters, "id", "id"))
        return Pinned(lambda: _with_json(self._convert(pinned.to_arrow(), names)))

    def _convert(self, rows: pa.Table, names: Sequence[str]) -> pa.Table:
        rows = rows.filter(pc.invert(pc.ascii_is_decimal(rows["lane"])))
        state = pc.if_else(pc.equal(rows["lane"], outbox.DEAD), "dead", "pending").cast(rows["lane"].type)
        return pa.table({name: state if name == "state" else rows[self._STORED_AS.get(name, name)] for name in names})


class Outbox(Relation):
    """What waits for another region."""

    def __init__(self) -> None:
        text, byte = t.StrType(), t.IntType(8, signed=False)
        super().__init__(
            "outbox", {"id": t.U64, "to_region": byte, "reducer": text, "arguments": text, "enqueued": t.TimeType()}
        )

    def empty(self) -> pa.Table:
        return _with_json(super().empty())

    def pin(self, tables: Mapping[str, Table], names: Sequence[str], filters: Sequence[Filter], pins: Pins) -> Pinned:
        pinned = pins.add(tables["_outbox"])
        return Pinned(lambda: _with_json(self._convert(pinned.to_arrow()).select(names)))

    def _convert(self, rows: pa.Table) -> pa.Table:
        rows = rows.filter(pc.ascii_is_decimal(rows["lane"]))
        columns = [rows["id"], rows["lane"].cast(pa.uint8()), rows["target"], rows["arguments"], rows["enqueued"]]
        return pa.table(columns, list(self.columns))


class Failures(Relation):
    """They are no part of the state, so a past one has none."""

    def __init__(self, engine: Engine) -> None:
        text, time, count = t.StrType(), t.TimeType(), t.IntType(64, signed=True)
        columns: dict[str, t.Type] = {
            **dict.fromkeys(("id", "kind", "reducer", "arguments"), text),
            "caller": t.IdentityType(),
            "role": text,
            "base_tx": t.U64,
            "time": time,
            "dt": t.FloatType(64),
            **dict.fromkeys(("seed", "code_hash", "code", "message", "traceback", "log"), text),
            "count": count,
            "last_time": time,
        }
        super().__init__("failures", columns)
        self._engine = engine

    def empty(self) -> pa.Table:
        return _with_json(super().empty())

    def pin(self, tables: Mapping[str, Table], names: Sequence[str], filters: Sequence[Filter], pins: Pins) -> Pinned:
        kept = list(self._engine.failures.by_id.values()) if self._engine.failures else []
        schema = super().empty().select(names).schema
        return Pinned(lambda: _with_json(pa.table({n: [getattr(each, n) for each in kept] for n in names}, schema)))


def _with_json(rows: pa.Table) -> pa.Table:
    for at, name in enumerate(rows.column_names):
        if name in ("arguments", "then_arguments", "result", "log"):
            rows = rows.set_column(at, name, rows.column(at).cast(JSON))
    return rows
