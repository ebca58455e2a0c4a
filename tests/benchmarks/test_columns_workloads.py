"""The movement, radius and projectile workloads at tiny sizes, and that each notices a wrong result."""

import pytest

import worldstore as ws
from benchmarks.measuring import BenchmarkFailed, Plan, measure
from benchmarks.workloads import movement, projectiles, radius, spawning
from worldstore.tables.chunk_tree import ChunkTree

PLAN = Plan(rounds=1, round_seconds=0, warm_up_seconds=0)


@pytest.fixture(autouse=True)
def tiny(monkeypatch):
    monkeypatch.setattr(spawning, "ENTITIES", 300)
    for name, count in (("ENTITIES", 2000), ("STEPS", 3), ("BATCH", 5)):
        monkeypatch.setattr(radius, name, count)
    for name, count in (("PROJECTILES", 300), ("TARGETS", 50), ("LIFE_TICKS", 4)):
        monkeypatch.setattr(projectiles, name, count)


@pytest.mark.parametrize("workload", [*movement.WORKLOADS, *radius.WORKLOADS], ids=lambda workload: workload.name)
def test_every_side_runs(workload, tmp_path):
    assert measure(workload, PLAN, tmp_path).ours.samples[0].per_second > 0


def test_a_step_that_is_not_logged_is_noticed(tmp_path, monkeypatch):
    monkeypatch.setattr(ws.World, "call", lambda *arguments, **options: None)
    with pytest.raises(BenchmarkFailed, match="log does not have"):
        measure(movement.WORKLOADS[0], PLAN, tmp_path)


def test_an_index_that_is_not_kept_up_is_noticed(tmp_path, monkeypatch):
    monkeypatch.setattr(ChunkTree, "move_many", lambda tree, rows, axes, chunks: (rows[:0], chunks[:0]))
    with pytest.raises(BenchmarkFailed, match="wrong entities"):
        measure(radius.WORKLOADS[0], PLAN, tmp_path)


def test_projectiles_hit_and_damage_that_is_missing_is_noticed(tmp_path, monkeypatch):
    check = projectiles.check

    def check_twice(world, hits):
        check(world, hits)
        with pytest.raises(BenchmarkFailed):
            check(world, hits + 1)

    monkeypatch.setattr(projectiles, "check", check_twice)
    assert projectiles.WORKLOADS[0].run(PLAN, tmp_path).figures["log bytes per tick"] > 0
