import random
from datetime import UTC, datetime, timedelta
from typing import Annotated

import pytest

import worldstore as ws
from worldstore.sql import lookups, plans
from worldstore.tables.grid import pack_chunk
from worldstore.tables.pinned import PinnedRows
from worldstore.tables.table import Table

COUNT = 120
NAMES = ["", "a", "A", "ab", "b", "é", "\U0001f600", "\uffff", "7"]
TIMES = [datetime(2020, 1, 1, tzinfo=UTC) + timedelta(microseconds=n) for n in range(4)]
WEIGHTS = [-0.0, 0.1, 0.3, 1.0, 16777217.0, float("inf")]


class Spot(ws.Component, public=True, spatial=("x", "z")):
    x: float
    z: float


class Unit(ws.Component, public=True, indexes=[("team", "level")]):
    team: ws.i8
    level: int | None
    name: Annotated[str, ws.Index]
    weight: Annotated[ws.f32, ws.Index]
    leader: Annotated[ws.Entity | None, ws.Index]
    born: Annotated[datetime, ws.Index]
    awake: Annotated[bool, ws.Index]
    items: list[str]


class Grudge(ws.Table, primary_key=("holder", "team")):
    holder: ws.Entity
    team: int
    name: str


@pytest.fixture(scope="module")
def world():
    pick = random.Random(1)
    with ws.World.memory(ws.Module(Spot, Unit, Grudge)) as world:
        with world.transaction() as tx:
            ids = [tx.spawn(None, Spot(pick.uniform(-64, 64), pick.uniform(-64, 64))) for _ in range(COUNT)]
            for entity in ids:
                choices = (range(-1, 4), [None, 0, 1, 2], NAMES, WEIGHTS, [None, *ids[:9]], TIMES, [True, False])
                tx.set(entity, Unit(*map(pick.choice, choices), items=[str(entity)]))
                tx.table(Grudge).upsert(Grudge(pick.choice(ids[:20]), pick.randrange(4), pick.choice(NAMES)))
        with world.transaction() as tx:
            for entity in pick.sample(ids[10:], 40):
                tx.remove(entity, pick.choice([Spot, Unit]))
        yield world


@pytest.fixture
def pinned(monkeypatch):
    """How many rows of each table were looked up, or None for a scan."""
    seen, pin = {}, Table.pin

    def record(table, rows=None):
        seen[table.schema.name] = None if rows is None else len(rows)
        return pin(table, rows)

    monkeypatch.setattr(Table, "pin", record)
    return seen


@pytest.mark.parametrize(
    ("table", "condition", "params"),
    [
        ("unit", "entity_id = 3", []),
        ("unit", "? = entity_id", ["3"]),
        ("unit", "entity_id in (1, '2', ?)", [3]),
        ("unit", "entity_id = any(?)", [[1, 2]]),
        ("unit", "entity_id > 100", []),
        ("unit", "team = 1", []),
        ("unit", "team in (1, 2) and level <= 1", []),
        ("unit", "name between 'a' and 'b'", []),
        ("unit", "born >= ?", [TIMES[3]]),
        ("grudge", "holder = 3 and team = 1", []),
        ("spot", "chunk_index = ?", [pack_chunk(0, 0, 0)]),
        ("spot", "chunk_index between ? and ?", [pack_chunk(0, -1, 0), pack_chunk(0, 0, -1)]),
    ],
)
def test_only_the_matching_rows_are_read(world, pinned, table, condition, params):
    count = world.sql(f"select count(*) from {table} where {condition}", params).column(0)[0].as_py()
    assert pinned == {table: count}


@pytest.mark.parametrize("join", ["join spot s using (entity_id)", "left join spot s on s.entity_id = u.entity_id"])
def test_a_key_is_carried_across_a_join(world, pinned, join):
    assert len(world.sql(f"from unit u {join} where u.entity_id = 3")) == 1
    assert pinned == {"unit": 1, "spot": 1}


def test_a_large_lookup_becomes_a_scan(world, pinned, monkeypatch):
    monkeypatch.setattr(lookups, "MAX_LOOKUP_ROWS", 5)
    assert len(world.sql("from unit, spot where team = 1 and chunk_index > 0")) > 0
    assert pinned == {"unit": None, "spot": None}


def test_only_named_columns_are_converted(world, monkeypatch):
    asked, to_arrow = [], PinnedRows.to_arrow
    monkeypatch.setattr(PinnedRows, "to_arrow", lambda rows, names: asked.append(names) or to_arrow(rows, names))
    world.sql("select team, count(*) from unit where name <> '' group by all")
    assert asked == [["team", "name"]]


IDS = [-1, 0, 1, 2, 3, 5, 8, 50, "3", "8", 2.5, "2.5", 2**64 - 1, 2**64, None]
SMALL = [-1, 0, 1, 2, 3, "1", 1.5, 1000]
VALUES = {
    "entity_id": IDS,
    "leader": IDS,
    "holder": IDS,
    "team": SMALL,
    "level": SMALL,
    "name": NAMES,
    "weight": [0, 0.1, 0.3, 1, "0.1", 16777216, 16777217],
    "born": [*TIMES, "2020-01-01"],
    "awake": [True, False, 1],
    "chunk_index": [0, *(pack_chunk(0, x, z) for x in (-1, 0, 1) for z in (-1, 0))],
}
UNIT = "entity_id team team level name weight leader born awake"
JOINS = ["join", "left join", "right join", "full join"]
SHAPES = [
    ("select * from unit where {}", UNIT),
    ("select NAME, u.items as things, born from unit u where {}", UNIT),
    ("select * from unit where {}", "team level"),
    ("select * from spot where {}", "entity_id chunk_index"),
    ("select * from grudge where {}", "holder team name"),
    ("select * from entities where {}", "entity_id"),
    ("select * from spot_chunks where {}", "chunk_index"),
    ("select level as team, team as entity_id from unit where {}", "entity_id team"),
    ("select * from unit t(leader, level, team, name, weight, entity_id) where {}", "entity_id team level"),
    ("with unit as (select entity_id + 1 as entity_id from unit) select * from unit where {}", "entity_id"),
    ("select name from (select * from unit order by entity_id limit 20) where {}", UNIT),
    ("select name, (select count(*) from unit) from unit where {}", UNIT),
    ("select x from spot s where exists (select 1 from grudge where holder = s.entity_id and {})", "entity_id team"),
    ("select name from unit where {0} union all select name from unit where not ({0})", UNIT),
    ("select x, name from unit JOIN spot using (entity_id) where {}", "entity_id spot.entity_id team chunk_index"),
    ("select * from unit natural JOIN grudge where {}", "team name holder grudge.team"),
    ("select a.name, b.name from unit a JOIN unit b on a.leader = b.entity_id where {}", "a.leader b.entity_id a.team"),
    ("select a.name, holder from unit a JOIN grudge b on a.team = b.team and {} where holder is null", "a.team b.team"),
    (
        "select x, u.name, g.name from spot s JOIN unit u on leader = s.entity_id "
        "JOIN grudge g on holder = u.entity_id and holder = s.entity_id where {}",
        "s.entity_id u.entity_id leader holder",
    ),
    ("select name from unit anti join spot using (entity_id) where {}", "entity_id team"),
    ("select u.name, x from unit u asof join spot s using (entity_id) where {}", "s.entity_id chunk_index"),
    ("select name, x from unit u positional join spot s where {}", "s.entity_id team"),
]


def random_query(pick):
    shape, columns = pick.choice(SHAPES)
    params = {}

    def value(name):
        chosen = pick.choice(VALUES[name])
        if isinstance(chosen, datetime) or pick.random() < 0.4:
            params[f"p{len(params)}"] = chosen
            return f"$p{len(params) - 1}"
        return "null" if chosen is None else f"'{chosen}'" if isinstance(chosen, str) else str(chosen)

    def condition():
        column = pick.choice(columns.split())
        name, operator = column.rpartition(".")[2], pick.choice(["=", "=", "=", "<", "<=", ">", ">=", "<>"])
        if pick.random() < 0.1:
            column = f"{column} collate nocase" if name == "name" else f"{column}::text"
        match pick.randrange(6):
            case 0:
                return f"{column} {pick.choice(['in', 'in', 'not in'])} ({value(name)}, {value(name)})"
            case 1:
                return f"{column} between {value(name)} and {value(name)}"
            case 2:
                return f"{value(name)} {operator} {column}"
        return f"{column} {operator} {value(name)}"

    where = pick.choice([" and ", " and ", " and ", " or "]).join(condition() for _ in range(pick.choice([1, 1, 2, 3])))
    while "JOIN" in shape:
        shape = shape.replace("JOIN", pick.choice(JOINS), 1)
    return shape.format(where), params


def scan_everything(planner, name):
    relation = planner._relations[name]
    return plans.Read(relation, list(relation.columns), [{}])


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_lookups_equal_plain_scans(world, pinned, monkeypatch, seed):
    pick, narrowed = random.Random(seed), 0
    monkeypatch.setattr(lookups, "MAX_LOOKUP_ROWS", pick.choice([1000, 1000, 30]))
    for query, params in (random_query(pick) for _ in range(150)):
        with monkeypatch.context() as plain:
            plain.setattr(plans.Planner, "_read", scan_everything)
            try:
                expected = world.sql(f"{query} -- a plan of its own", params)
            except ws.QueryError:
                continue
        pinned.clear()
        actual = world.sql(query, params)
        narrowed += any(count is not None for count in pinned.values())
        assert actual.schema == expected.schema, query
        assert sorted(map(repr, actual.to_pylist())) == sorted(map(repr, expected.to_pylist())), (query, params)
    assert narrowed > 30
