import pytest

import worldstore as ws

REFUSED = {
    "invalid_sql": ["", " -- nothing", "selec 1", "select (1", "select '\ud800'", "select 1\0", None, b"select 1"],
    "multiple_statements": ["select 1; select 2", "pivot label on name; delete from health"],
    "not_read_only": [
        "insert into health values (1, 1, 1)",
        "update health set current = 0",
        "delete from health",
        "drop view health",
        "create table t as select 1",
        "create table t as pivot label on name",
        "with x as (insert into health values (1, 1, 1) returning *) select * from x",
        "select (with x as (delete from health returning 1) from x)",
        "with x as (update health set current = 0 returning *) pivot x on current",
        "explain analyze create table t as select 1",
        "copy health to 'out.csv'",
        "attach 'other.db'",
        "set threads = 1",
        "pragma enable_profiling",
        "call range(1)",
        "load json",
        "begin",
        "checkpoint",
        "prepare p as select 1",
    ],
    "function_not_allowed": [
        "from read_csv('in.csv')",
        "from glob('*')",
        "from enable_logging()",
        "from query('select 1')",
        "select setseed(0.5)",
        "pivot label on name, setseed(entity_id)",
    ],
    "unknown_table": ["from 'in.csv'", "from _entities", "from died", "from elsewhere.health", "show threads"],
    "unknown_function": ["select summ(1)", "from rang(1)"],
    "unknown_column": ["select nope from health", "select h.nope from health h", "from health join label using (x)"],
    "invalid_query": ["select current, count(*) from health", "select 1::nope"],
    "query_failed": ["select 'x'::int", "select if(range < 500000, 1, error('late')) from range(600000)"],
    "sql_too_deep": ["select " + "1+" * levels + "1" for levels in (300, 600, 2000)],
    "sql_too_long": ["select 1" + " " * 100_000],
}


@pytest.mark.parametrize(
    ("code", "query"), [pytest.param(code, q, id=ascii(q)[:50]) for code, queries in REFUSED.items() for q in queries]
)
def test_refused(sql, refusal, code, query, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    error = refusal(sql, query)
    assert (error.code, type(error)) == (code, ws.NotFound if code == "unknown_table" else ws.QueryError)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("query", "nearest"),
    [
        ("from helth", "health"),
        ("select curent from health", "current"),
        ("select nmae from label", "name"),
        ("select totl from (select 1 as total)", "total"),
        ("select uper('a')", "upper"),
    ],
)
def test_the_hint_names_the_nearest(sql, refusal, query, nearest):
    assert refusal(sql, query).hint == f"Did you mean {nearest!r}?"


@pytest.mark.parametrize(
    "query",
    [
        "select repeat('x', 2)",
        "select 'x'.repeat(2)",
        "select range(3)",
        "select list_resize([1], 3)",
        "select lpad('x', 1000, 'y')",
        "select printf('%1000d', 1)",
        "select printf('%*d', 2, 1)",
        "select format('{:1000}', 1)",
        f"select replace(replace('x', 'x', '{'x' * 40}'), 'x', '{'x' * 40}')",
        "select replace(name, 'a', name) from label",
        "select current_setting('threads')",
        "from duckdb_settings()",
        "from query_table('health')",
        "pivot label on repeat(name, 2)",
        "explain select repeat('x', 2)",
    ],
)
def test_only_for_the_admin(game, refusal, query):
    assert len(game.admin(query)) > 0
    assert refusal(game.guest, query).code == "function_not_allowed"


def test_nesting_just_under_the_limit_runs(sql):
    assert sql("select " + "1+" * 290 + "1 as total").to_pylist() == [{"total": 291}]
