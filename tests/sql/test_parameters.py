import enum
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

HUGE = [2**53, 2**53 + 1, 2**64 - 2, 2**64 - 1]


@pytest.mark.parametrize("column", ["id", "id + 0::ubigint"], ids=["look-up", "scan"])
def test_large_ids_compare_exactly(new_game, column):
    game = new_game()
    with game.world.transaction() as tx:
        for number in HUGE:
            tx.table(game.Account).insert(game.Account(number))

    def ids(condition, *params):
        return game.guest(f"select id from account where {column} {condition}", params)["id"].to_pylist()

    for number in HUGE:
        assert ids(f"= {number}") == ids(f"= '{number}'") == [number]
        assert ids("= ?", number) == ids("= ?", str(number)) == ids("= ?", np.uint64(number)) == [number]
        assert ids("in (?, ?)", str(number), -1) == ids("between ? and ?", number, str(number)) == [number]
    assert ids("> ?", str(2**64 - 2)) == [2**64 - 1]
    assert ids("= ?", 2**64) == ids("= -1") == []


@pytest.mark.parametrize("condition", ["in ?", "= any(?)"])
def test_a_list_of_ids_may_be_strings(game, sql, condition):
    ids = [str(game.ids[0]), game.ids[1], str(2**64 - 1)]
    assert game.rows(sql(f"select sum(current) from health where entity_id {condition}", [ids])) == [(8,)]


def test_kinds_of_parameter(game, sql):
    values = [None, True, 1.5, "é", b"\0", datetime(2020, 1, 2, tzinfo=UTC), timedelta(seconds=-1), [1], {"a": 1}]
    assert game.rows(sql("select " + ", ".join("?" * len(values)), values)) == [tuple(values)]
    converted = [enum.Enum("Side", "LEFT").LEFT, np.arange(2), np.float32(0.5), np.datetime64("2020-01-02", "ns")]
    assert game.rows(sql("select ?, ?, ?, year(?)", converted)) == [("LEFT", [0, 1], 0.5, 2020)]


def test_named_and_numbered(game, sql):
    assert game.rows(sql("select $low + $High + $low", {"low": 1, "high": 5})) == [(7,)]
    assert game.rows(sql("select $2, $1", [1, 2])) == [(2, 1)]


def circular():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("query", "params", "words"),
    [
        ("select ?", None, "1 in the query, but 0 given"),
        ("select 1", [1], "0 in the query, but 1 given"),
        ("select ?", "a", "not a str"),
        ("select ?", 5, "not a int"),
        ("select $a", [1], "mapping"),
        ("select $name", {"nme": 1}, "Did you mean 'name'?"),
        ("select $a, $b", {"a": 1}, "'b' has no value"),
        ("select $a", {"a": 1, "A": 2}, "case"),
        ("select ?", [10**5000], "128 bits"),
        ("select ?", [["\ud800"]], "surrogate"),
        ("select ?", [object()], "no SQL type"),
        ("select ?", [circular()], "nested"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_parameters(game, refusal, query, params, words):
    error = refusal(game.admin, query, params)
    assert error.code == "invalid_parameters"
    assert words in str(error)
