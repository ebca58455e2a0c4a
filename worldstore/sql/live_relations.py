"""The admin's views of connections, players and schedules."""

from collections.abc import Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from worldstore.declare import types as t
from worldstore.engine.engine import Engine
from worldstore.sql.bounds import Filter
from worldstore.sql.lookups import find_rows
from worldstore.sql.relations import JSON, Pinned, Pins, Relation, Stored, rows_by
from worldstore.tables.pinned import PinnedRows
from worldstore.tables.table import Table


def admin_relations(engine: Engine) -> list[Relation]:
    tables = engine.state.by_name
    return [Stored(tables["_connections"].schema, "connections"), Players(), Schedules(tables["_schedules"])]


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


def _with_json(rows: pa.Table) -> pa.Table:
    at = rows.schema.get_field_index("arguments")
    return rows if at < 0 else rows.set_column(at, "arguments", rows.column(at).cast(JSON))
