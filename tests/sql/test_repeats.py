"""A repeated query keeps its connection and skips a step. It must give what a first run gives."""

import random
import weakref

import pytest

import worldstore as ws
from worldstore.sql import SqlEngine, fetching, sandbox

QUERIES = [
    "select count(*), sum(current), avg(maximum) from health where current >= ?;",
    "select min(x::float), max(entity_id), min(x::utinyint), sum(x) from position where x > ?",
    "select sum(current::hugeint << 60), sum(-(1::hugeint << 126)) filter (entity_id = 1), max(?) from health",
    "select count(*) over (), sum(current) over () from health where current > ?",
    "select sum(current) from health where current > ? group by maximum having count(*) > 3",
    "select name, notes, current, current from label join health using (entity_id) where current <> ? order by all",
    "select archetype, tags, ? as given from entities order by entity_id",
    "select kind, payload, sequence > ? from events order by sequence",
    "select to_days(current), ?::uhugeint from health order by all",
    "select ? + max(entities) from position_chunks -- the end",
    "describe select ?, * from label",
    "select ? from health where false",
    "select 100 // (current - ?)::utinyint from health order by all",
]
VALUES = [0, 2, 3, 4, 4, 4, 99, 2**40, 2.5, "3", None]


def outcome(engine, query, value, admin):
    try:
        result = engine.query(query, [value], admin=admin)
    except ws.QueryError as error:
        return error.code
    return result.tx, result.types, result.table


@pytest.mark.parametrize("seed", range(2))
def test_a_repeat_equals_a_first_run(new_game, monkeypatch, seed):
    game, chance = new_game(), random.Random(seed)
    quick, plain = SqlEngine(game.world._engine), SqlEngine(game.world._engine)
    for query in QUERIES:
        admin = chance.random() < 0.5
        for value in sorted(chance.choices(VALUES, k=6), key=repr):
            with game.world.transaction() as tx:
                tx.spawn(None, game.Health(chance.randrange(3, 9)), game.Label(str(value)))
                tx.set(game.ids[0], game.Health(chance.randrange(3, 9)))
            with monkeypatch.context() as patch:
                patch.setattr(fetching, "knows_internals", lambda: False)
                expected = outcome(plain, query, value, admin)
            assert outcome(quick, query, value, admin) == expected, (query, value)
    assert quick._sandbox._idle
    assert not plain._sandbox._idle
    quick.close()
    plain.close()


def test_a_kept_connection_holds_no_rows_and_serves_one_identity(new_game, monkeypatch):
    game, given, register = new_game(), [], SqlEngine._register

    def record(engine, connection, relation, rows, tx):
        given.append((connection, weakref.ref(rows)))
        register(engine, connection, relation, rows, tx)

    monkeypatch.setattr(SqlEngine, "_register", record)
    ann, bob = (game.world.as_caller(letter * 64) for letter in "ab")
    for who in (ann, ann, bob, ann, bob):
        assert game.rows(who.sql("select count(*) from health")) == [(3,)]
    connections = [connection for connection, _ in given]
    assert list(map(connections.index, connections)) == [0, 1, 2, 1, 2]
    assert [rows() for _, rows in given] == [None] * 5
    assert connections[1].execute("select count(*) from health").fetchall() == [(0,)]


def test_few_connections_are_kept_and_none_after_a_failure(new_game, monkeypatch, refusal):
    monkeypatch.setattr(sandbox, "MAX_IDLE_CONNECTIONS", 2)
    game = new_game(limits={"sql_rows": 5})
    for name in "aabbcc":
        game.admin(f"select range as {name} from range(?)", [5])
    idle = game.world._sql()._sandbox._idle
    assert len(idle) == 2
    assert refusal(game.admin, "select range as c from range(?)", [6]).code == "too_many_rows"
    assert len(idle) == 1


def test_a_repeat_is_stopped_at_the_time_limit(new_game, refusal):
    game, query = new_game(limits={"sql_seconds": 0.2}), "select sum(range) from range(?)"
    for _ in range(2):
        game.admin(query, [1])
    assert refusal(game.admin, query, [10**13]).code == "query_timeout"


@pytest.mark.parametrize("query", ["select max(?) from health", "select ? from health"])
def test_types_follow_a_parameters_value(new_game, query):
    game = new_game()
    found = [game.admin(query, [value]).column(0) for value in (1, 2, 2**40, 3)]
    assert [(str(each.type), each[0].as_py()) for each in found] == [
        *(("int32", 1), ("int32", 2)),
        *(("int64", 2**40), ("int32", 3)),
    ]
