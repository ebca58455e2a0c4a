import pytest


@pytest.mark.parametrize(
    ("limits", "query", "code"),
    [
        ({"sql_seconds": 0.2}, "select sum(range) from range(1000000000000)", "query_timeout"),
        ({"sql_seconds": 0.2}, "from range(1000000000000) where range < 200000 or hash(range) = 1", "query_timeout"),
        ({"sql_seconds": 0.2}, "pivot range(1000000000000) on range % 2", "query_timeout"),
        ({"sql_rows": 2}, "from range(1000000000000)", "too_many_rows"),
        ({"sql_rows": 2}, "from health where entity_id > 0", "too_many_rows"),
        ({"sql_result_bytes": 10_000}, "select md5(range::text) from range(1000)", "result_too_large"),
        ({"sql_memory_bytes": 16 << 20}, "from range(1000000000) order by hash(range)", "query_out_of_memory"),
        ({"sql_characters": 30}, "select 1" + " " * 23, "sql_too_long"),
    ],
)
def test_a_limit_ends_only_that_query(new_game, refusal, limits, query, code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    game = new_game(limits=limits)
    assert refusal(game.guest, query).code == code
    assert len(game.guest("from label")) == 2
    assert not list(tmp_path.iterdir())
