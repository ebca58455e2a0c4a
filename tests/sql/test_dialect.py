import pytest

READS = [
    ("select sum(current), count(*) from health", [(15, 3)]),
    ("select name, current from label join health using (entity_id) order by 1", [("ann", 3), ("bob", 5)]),
    ("select count(*) from position natural left join health", [(3,)]),
    ("select rank() over (order by current desc) from health order by current", [(3,), (2,), (1,)]),
    ("select current from health qualify row_number() over (order by current) = 1", [(3,)]),
    ("from health select max(current);", [(7,)]),
    ('SELECT Max("CURRENT") FROM "Health" -- a comment', [(7,)]),
    ("select max(current) from main.health", [(7,)]),
    ('select "group" from "order"', [(1,)]),
    ("select position.x from position where position.x < 0", [(-20.0,)]),
    ("with health as (select current + 1 as n from health) select max(n) from health", [(8,)]),
    ("with brain as (select 1) from brain", [(1,)]),
    ("with recursive n(i) as (select 1 union all select i + 1 from n where i < 4) select sum(i) from n", [(10,)]),
    ("select count(*) from health, lateral (select unnest([1, current]))", [(6,)]),
    ("select count(*) from range(5) union all select count(*) from label order by 1", [(2,), (5,)]),
    ("select #2 from label order by 1", [("ann",), ("bob",)]),
    ("select b from label t(a, b) order by 1", [("ann",), ("bob",)]),
    ("select max(columns('^(cur|max)')) from health", [(7, 10)]),
    ("select l.* exclude (entity_id) from label l where name = 'ann'", [("ann", ["a"])]),
    ("select l['notes'], name.upper() from label l where name = 'ann'", [(["a"], "ANN")]),
    ("select l.to_json() ->> 'notes' from label l where name = 'ann'", [('["a"]',)]),
    ("select [n * 2 for n in [1, 2] if n > 1], {'a': 1}.a, interval 1 day + date '2020-01-01' > now()", [([4], 1, 0)]),
    ("select percentile_cont(0.5) within group (order by current) from health", [(5.0,)]),
    ("select extract(year from date '2020-01-01'), trim(' a'), 'a' similar to 'a', 3!", [(2020, "a", True, 6)]),
    ("pivot (select name from label) on name using count(*)", [(1, 1)]),
    ("pivot (select name, notes from label) on name in ('bob'), len(notes) using count(*)", [(1, 0)]),
    ("select bob from (pivot label on name in (select 'bob') using count(*)) where bob > 0", [(1,)]),
    (
        "with p as (pivot label l join health h on l.entity_id = h.entity_id on /* é */ name using max(current) "
        "group by maximum) select ann, bob from p",
        [(3, 5)],
    ),
    ("select sum(value) from (unpivot health on current, maximum)", [(45,)]),
    ("select column_name from (describe health)", [("entity_id",), ("current",), ("maximum",)]),
    ("select max from (summarize health) where column_name = 'current'", [("7",)]),
    ("select count(*) from information_schema.columns where table_name = 'label'", [(3,)]),
    ("select printf('%05.1f', 2.5), lpad('a', 3, '.'), replace('a b', ' ', '_')", [("002.5", "..a", "a_b")]),
]


@pytest.mark.parametrize(("query", "expected"), READS)
def test_reads(game, sql, query, expected):
    assert game.rows(sql(query)) == expected


@pytest.mark.parametrize("query", ["describe label", "show label", 'show "Label"', "summarize label"])
def test_describing_a_table_gives_every_column(sql, query):
    assert sql(query)["column_name"].to_pylist() == ["entity_id", "name", "notes"]


@pytest.mark.parametrize("prefix", ["explain", "EXPLAIN ANALYZE", "explain (format json)"])
def test_explain(sql, prefix):
    assert "scan" in sql(f"{prefix} from health where entity_id = ?", [1])["explain_value"][0].as_py().lower()


def test_duplicate_column_names_are_kept(sql):
    assert sql("select 1 as a, 2 as a, 3::uhugeint as a").column_names == ["a", "a", "a"]


def test_a_pivot_leaves_nothing_behind(game):
    game.admin("pivot brain on secret_plan")
    assert game.rows(game.admin("select count(*) from duckdb_types() where not internal")) == [(0,)]


def test_the_admin_may_name_a_table_in_a_string(game):
    assert game.rows(game.admin("select count(secret_plan) from query_table('brain')")) == [(3,)]
