"""The SQL workloads, and those of calls beside long work, at tiny sizes."""

import pytest

from benchmarks.measuring import BenchmarkFailed, Plan, measure
from benchmarks.workloads import calls_beside_work, spawning, sql_queries

pytestmark = pytest.mark.slow

PLAN = Plan(rounds=1, round_seconds=0.001, warm_up_seconds=0.001)
WORKLOADS = {each.name: each for each in (*sql_queries.WORKLOADS, *calls_beside_work.WORKLOADS)}


@pytest.fixture(autouse=True)
def few_entities(monkeypatch):
    monkeypatch.setattr(spawning, "ENTITIES", 400)
    monkeypatch.setattr(sql_queries, "WRITES_PER_TICK", 5)


@pytest.mark.parametrize("name", ["sql-aggregate", "sql-join-loaded", "sql-by-entity", "sql-by-chunk"])
def test_both_sides_give_the_answers_of_the_model(name, tmp_path):
    row = measure(WORKLOADS[name], PLAN, tmp_path)
    assert row.ours.samples[0].per_second > 0 < row.peers[0].samples[0].per_second


def test_an_answer_that_misses_the_last_write_is_noticed(tmp_path, monkeypatch):
    monkeypatch.setattr(sql_queries.Model, "heal", lambda model, row: model._sums.__iadd__(1))
    with pytest.raises(BenchmarkFailed, match="A wrong answer"), WORKLOADS["sql-join"].ours(tmp_path) as run:
        run(0)


@pytest.mark.parametrize("name", ["query", "checkpoint"])
def test_work_beside_calls_is_checked(name, tmp_path, monkeypatch):
    with pytest.raises(BenchmarkFailed, match="one whole state"), WORKLOADS[f"{name}-under-load"].ours(tmp_path) as run:
        assert run(1e-9).p99_ms > 0
        monkeypatch.setattr(spawning, "ENTITIES", 399)
        run(1e-9)


def test_an_export_beside_calls_is_checked(tmp_path, monkeypatch):
    checked = []
    monkeypatch.setattr(calls_beside_work, "CALLS_BEFORE_EXPORT", 1)
    monkeypatch.setattr(calls_beside_work, "check_totals", lambda what, totals: checked.append(totals[1]))
    with WORKLOADS["export-under-load"].ours(tmp_path) as run:
        run(0)
        assert (run(0).p99_ms > 0, checked) == (True, [400])
