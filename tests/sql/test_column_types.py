import enum
import json
from datetime import UTC, datetime, timedelta

import pytest

import worldstore as ws
from worldstore.engine.caller import ADMIN_CALLER, ANONYMOUS
from worldstore.sql import SqlEngine, result_to_json


class Side(enum.Enum):
    LEFT = 1


class Monster(ws.StaticTable, source="monsters.csv"):
    key: str
    hit_points: int


class Point(ws.Record):
    x: float
    owner: ws.Entity


class Idle(ws.Record):
    pass


WHEN = datetime(2020, 1, 2, 3, 4, 5, 6, tzinfo=UTC)
WHO = ws.Identity(bytes(range(32)))
LONG = timedelta(days=-40_000, microseconds=1)
TOP = 2**64 - 1

# A name, its annotation, a value, that value in a result, its JSON and its SQL type.
COLUMNS = [
    ("flag", bool, True, True, True, "BOOLEAN"),
    ("i8", ws.i8, -128, -128, -128, "TINYINT"),
    ("i16", ws.i16, -1, -1, -1, "SMALLINT"),
    ("i32", ws.i32, -1, -1, -1, "INTEGER"),
    ("i64", int, 2**53 + 1, 2**53 + 1, str(2**53 + 1), "BIGINT"),
    ("u8", ws.u8, 255, 255, 255, "UTINYINT"),
    ("u16", ws.u16, 1, 1, 1, "USMALLINT"),
    ("u32", ws.u32, 1, 1, 1, "UINTEGER"),
    ("u64", ws.u64, TOP, TOP, str(TOP), "UBIGINT"),
    ("f32", ws.f32, 0.5, 0.5, 0.5, "FLOAT"),
    ("f64", float, float("inf"), float("inf"), "Infinity", "DOUBLE"),
    ("text", str, "é\0", "é\0", "é\0", "VARCHAR"),
    ("raw", bytes, b"\xff", b"\xff", "/w==", "BLOB"),
    ("time", datetime, WHEN, WHEN, "2020-01-02T03:04:05.000006Z", "TIMESTAMP WITH TIME ZONE"),
    ("span", timedelta, LONG, LONG, "-P39999DT86399.999999S", "INTERVAL"),
    ("side", Side, Side.LEFT, "LEFT", "LEFT", "VARCHAR"),
    ("target", ws.Entity, 1, 1, "1", "UBIGINT"),
    ("who", ws.Identity, WHO, WHO, WHO, "VARCHAR"),
    ("monster", ws.Ref[Monster], "orc", "orc", "orc", "VARCHAR"),
    ("maybe", int | None, None, None, None, "BIGINT"),
    ("never", timedelta | None, None, None, None, "INTERVAL"),
    ("ids", list[ws.u64], [TOP], [TOP], [str(TOP)], "UBIGINT[]"),
    ("pair", tuple[int, int], (1, 2), [1, 2], [1, 2], "BIGINT[]"),
    ("mixed", tuple[int, str], (1, "a"), *[{"item1": 1, "item2": "a"}] * 2, "STRUCT(item1 BIGINT, item2 VARCHAR)"),
    ("scores", dict[str, int], {"a": 1}, [("a", 1)], {"a": 1}, "MAP(VARCHAR, BIGINT)"),
    ("point", Point, Point(1, 2), {"x": 1, "owner": 2}, {"x": 1, "owner": "2"}, 'STRUCT(x DOUBLE, "owner" UBIGINT)'),
    (
        "task",
        Idle | Point,
        Idle(),
        *[{"tag": "Idle", "Point": None}] * 2,
        'STRUCT(tag VARCHAR, Point STRUCT(x DOUBLE, "owner" UBIGINT))',
    ),
]
NAMES, ANNOTATIONS, VALUES, RESULTS, JSONS, SQL_TYPES = map(list, zip(*COLUMNS, strict=True))


class Sample(ws.Component):
    __annotations__ = dict(zip(NAMES, ANNOTATIONS, strict=True))


class Timers(ws.Component):
    waits: list[timedelta]


@pytest.fixture(scope="module")
def queries(tmp_path_factory):
    folder = tmp_path_factory.mktemp("static")
    (folder / "monsters.csv").write_text("key,hit_points\norc,15\n")
    with ws.World.memory(ws.Module(Sample, Timers, Monster, static_data=folder)) as world:
        with world.transaction() as tx:
            tx.spawn(None, Sample(*VALUES), Timers([timedelta(seconds=1)]))
        queries = SqlEngine(world._engine)
        yield queries
        queries.close()


@pytest.mark.parametrize("condition", ["true", "entity_id = 1"], ids=["scan", "look-up"])
def test_every_column_type(queries, condition):
    result = queries.query(f"select {', '.join(NAMES)} from sample where {condition}", admin=True)
    assert result.table.to_pylist() == [dict(zip(NAMES, RESULTS, strict=True))]
    assert json.loads(result_to_json(result)) == {
        "tx": result.tx,
        "columns": [{"name": name, "type": kind} for name, kind in zip(NAMES, SQL_TYPES, strict=True)],
        "rows": [JSONS],
    }


def test_nested_durations(queries):
    result = queries.query("select waits from timers where entity_id = 1", admin=True)
    assert json.loads(result_to_json(result))["rows"] == [[["PT1S"]]]


def test_a_static_table_joins(queries):
    result = queries.query("select hit_points from sample join monster on monster = key where key = 'orc'", admin=True)
    assert result.table.to_pylist() == [{"hit_points": 15}]


def test_describe(queries):
    tables = queries.describe(ADMIN_CALLER)
    assert tables["sample"] == [("entity_id", "UBIGINT"), *zip(NAMES, SQL_TYPES, strict=True)]
    assert ("payload", "JSON") in tables["events"]
    assert list(queries.describe(ANONYMOUS)) == ["entities", "events"]
