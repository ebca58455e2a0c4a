"""A filter means what it does in DuckDB, or is refused with the reason."""

import itertools
import math
import random
from datetime import UTC, datetime
from enum import Enum
from typing import Annotated

import pytest

import worldstore as ws
from tests.live.cache import Watcher, ordered
from tests.live.town import PEOPLE, fresh, town


class Size(Enum):
    small = 1
    large = 2


class Stats(ws.Record):
    luck: int | None = None


class Thing(ws.Component, public=True):
    n: ws.i32 | None
    wide: Annotated[ws.u64, ws.Index]
    f: ws.f32 | None
    d: float
    name: str | None
    size: Size
    lit: bool | None
    seen: datetime
    tags: list[str]
    stats: Stats | None
    blob: bytes = b""


COLUMNS = [
    [None, -2, 0, 1, 3],
    [0, 2**53 + 1, 2**53, 2**64 - 1],
    [None, 0.1, math.nan, -0.0, 16777216.0, 1.5, -math.inf],
    [0.1, math.nan, 0.0, 1.5, math.inf, -2.0],
    [None, "", "goblin", "Gob_lin", "a%b", "竜\n"],
    list(Size),
    [None, True, False],
    [datetime(2030, 1, day, tzinfo=UTC) for day in (1, 2, 3)],
    [[], ["a"], ["b", "a"], ["c"]],
    [None, Stats(), Stats(1), Stats(7), Stats(3)],
]
NUMBERS = ["n", "f", "d", "stats.luck", "n + 1", "-n * 2", "abs(d)", "n / 2", "f * 3", "d - f", "n * 0.1"]
CONSTANTS = ["0", "1", "0.1", "1e-1", "1.5", "0.3", "16777217", "null", "-2"]
OPERATORS = ["=", "<>", "<", "<=", ">", ">=", "is distinct from", "is not distinct from"]
OTHERS = [
    "lit",
    "lit is true",
    "lit = 'false'",
    "name is null",
    "stats is not null",
    "name like 'g%n'",
    "name not like '%o_%l%'",
    "name like '__'",
    "name >= 'a'",
    "size in ('small')",
    "n in (1, null)",
    "n in (0, 1.5)",
    "f in (0.1, 0)",
    "d = 'NaN'",
    "n between -1 and 1",
    "wide = 9007199254740993",
    "wide = '18446744073709551615'",
    "wide = 9007199254740992e0",
    "wide = -1 or wide = 0",
    "seen > '2030-01-02'",
    "seen <= timestamptz '2030-01-02 01:00:00+02:00'",
    "list_contains(tags, 'a')",
    "true",
]


@pytest.fixture(scope="module")
def things():
    with town(Thing, limits={"subscription_rows": 60, "subscriptions_per_client": 2}) as (world, hub):
        with world.transaction() as tx:
            for row in itertools.islice(zip(*map(itertools.cycle, COLUMNS), strict=False), 60):
                tx.spawn(Thing(*row))
        yield world, hub


def condition(rng, depth=0):
    if depth < 2 and rng.random() < 0.45:
        one, other = condition(rng, depth + 1), condition(rng, depth + 1)
        return rng.choice([f"({one}) and ({other})", f"({one}) or ({other})", f"not ({one})"])
    if rng.random() < 0.4:
        return rng.choice(OTHERS)
    return f"{rng.choice(NUMBERS)} {rng.choice(OPERATORS)} {rng.choice(NUMBERS + CONSTANTS * 2)}"


def check(things, where, *params):
    (world, hub), sql = things, f"select * from thing where {where}"
    watcher = Watcher(hub, None)
    found = watcher.rows(watcher.subscribe(sql, *params))
    hub.remove(watcher.subscriber)
    wanted = fresh(world, None, sql.replace("*", "entity_id", 1), *params)
    assert ordered({"entity_id": row["entity_id"]} for row in found) == ordered(wanted), where


@pytest.mark.slow
def test_random_filters_pass_the_rows_that_duckdb_does(things):
    rng = random.Random(1)
    for where in [*OTHERS, *(condition(rng) for _ in range(200))]:
        check(things, where)


@pytest.mark.parametrize(
    ("where", "params"),
    [
        ("f = ?", [0.1]),
        ("f = ?", [16777217]),
        ("wide = ? and name <> ?", [str(2**53 + 1), "'; --"]),
        ("not (n in ?)", [[1, None]]),
        ("wide in ?", [["0", str(2**64 - 1)]]),
        ("n = ? or lit = ?", [None, True]),
    ],
)
def test_parameters(things, where, params):
    check(things, where, *params)


@pytest.mark.parametrize(
    ("sql", "words"),
    [
        ("select * from thing order by n", "groups, orders, limits"),
        ("select * from thing limit 1", "groups, orders, limits"),
        ("select distinct * from thing", "groups, orders, limits"),
        ("with t as (from thing) from t", "groups, orders, limits"),
        ("from thing union from thing", "groups, orders, limits"),
        ("explain from thing", "groups, orders, limits"),
        ("select count(*) from thing", "whole rows"),
        ("select * exclude (n) from thing", "whole rows"),
        ("select 1", "one or two of the world's tables"),
        ("from (from thing)", "one or two of the world's tables"),
        ("from thing a join thing b using (wide) join thing c using (wide)", "one or two of the world's tables"),
        ("select * from thing join health using (entity_id)", "just one of its tables"),
        ("select t.* from thing t left join health using (entity_id)", "only an inner join"),
        ("select t.* from thing t, health", "not joined by an equality"),
        ("select t.* from thing t join health on n = current", "has no index"),
        ("select t.* from thing t join health using (entity_id) where n < current", "reads both tables"),
        ("select t.* from thing t join health h on t.entity_id = h.entity_id where entity_id = 1", "Both tables"),
        ("from thing where n in (select 1)", "a subquery"),
        ("from thing where random() > 0.5", "calls 'random'"),
        ("from thing where 1 / n > 0", "divides"),
        ("from thing where n / (" + " * ".join(["0." + "0" * 33 + "1"] * 11) + ") > 0", "by zero"),
        ("from thing where name = 5", "compares integer with text"),
        ("from thing where blob = 'x'", "type bytes"),
        ("from thing where n", "not true or false"),
        ("from thing where n = 'many'", "cannot be read as integer"),
        ("from thing where nmae = 'x'", "Did you mean 'name'"),
        ("from thing where stats.lack = 1", "Did you mean 'luck'"),
        ("from thing where n = ?", "has no value"),
        ("from thing where " + " or ".join(["n = 1"] * 100), "more than 256 parts"),
        ("from events", "Subscribe to events"),
        ("from things", "Did you mean 'thing'"),
        ("from brain", "no table 'brain'"),
        ("select t.* from thing t join brain using (entity_id)", "no table 'brain'"),
        ("delete from thing", "not a query"),
        ("select from", "syntax error"),
    ],
)
def test_what_cannot_be_kept_up_is_refused_with_the_reason(things, sql, words):
    watcher = Watcher(things[1], PEOPLE[0])
    with pytest.raises(ws.Error, match=words) as raised:
        watcher.subscribe(sql)
    assert (raised.value.status in (400, 404), watcher.subscriber.views) == (True, {})
