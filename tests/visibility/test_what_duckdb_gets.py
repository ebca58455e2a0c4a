"""DuckDB never has a hidden value, and hidden rows are not even read."""

import pyarrow as pa
import pytest

from tests.visibility import guild
from tests.visibility.looking import ANN, BOB, texts
from worldstore.engine.spatial import Space
from worldstore.sql import SqlEngine
from worldstore.tables.table import Table


@pytest.mark.parametrize(
    "table", ["purse", "beacon", "member", "chat", "trade", "letter", "throne", "entities", "events"]
)
def test_no_buffer_holds_a_hidden_value(world, monkeypatch, table):
    world.as_caller(ANN).call("plant", text="marker")
    register, given = SqlEngine._register, []

    def record(engine, connection, relation, rows, tx):
        with pa.ipc.new_stream(sink := pa.BufferOutputStream(), rows.schema) as stream:  # with whole dictionaries
            stream.write_table(rows)
        given.append(b"marker" in sink.getvalue().to_pybytes())
        register(engine, connection, relation, rows, tx)

    monkeypatch.setattr(SqlEngine, "_register", record)
    for who in (ANN, BOB):
        world.as_caller(who).sql(f"from {table} limit 1")
    assert given == [True, False]


def test_callers_share_a_plan_and_not_its_rows(world):
    for who in (ANN, BOB):
        world.as_caller(who).call("offer", buyer=None, text=who)
    assert [texts(world.as_caller(who), "trade") for who in (ANN, BOB)] == [[ANN], [BOB]]
    assert world._sql()._cached_plan.cache_info().misses == 1


def test_the_order_of_rows_does_not_tell_of_a_hidden_delete(world):
    hidden = world.as_caller(BOB).call("offer", buyer=None, text="hidden")
    ann = world.as_caller(ANN)
    ann.call_many([("offer", {"buyer": None, "text": text}) for text in "abc"])
    with world.transaction() as tx:
        tx.table(guild.Trade).delete(hidden)
    assert [each.sql("from trade")["text"].to_pylist() for each in (world, ann)] == [["c", "a", "b"], ["a", "b", "c"]]


def test_only_the_callers_rows_are_copied_or_searched(world, monkeypatch):
    with world.transaction() as tx:
        tx.spawn_many(None, 1000, guild.Beacon(), owner=BOB)
        own = tx.spawn_many(None, 3, guild.Beacon(x=500.0), owner=ANN).tolist()
    pin, visible, sizes = Table.pin, Space._visible, []
    monkeypatch.setattr(Table, "pin", lambda *given: sizes.append(len(rows := pin(*given))) or rows)
    monkeypatch.setattr(Space, "_visible", lambda *given: sizes.append(len(given[1])) or visible(*given))
    ann = world.as_caller(ANN)
    for query in ("from beacon", "from beacon_chunks", "from beacon where entity_id in (1, 1001)"):
        ann.sql(query)
    assert sizes == [3, 3, 1]
    found = ann.near((0, 0), component="beacon", limit=3)
    assert ([int(each["entity_id"]) for each in found["entities"]], found["more"], max(sizes)) == (own, False, 3)
