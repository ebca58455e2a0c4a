"""That the workloads on large worlds run, and notice wrong results."""

import pytest

from benchmarks import crowd
from benchmarks.measuring import BenchmarkFailed, Plan, measure
from benchmarks.workloads import large_worlds

pytestmark = pytest.mark.slow

PLAN = Plan(rounds=1, round_seconds=0, warm_up_seconds=0)
OPENING, MEMORY, SCALING = large_worlds.WORKLOADS
needs_proc = pytest.mark.skipif(not crowd.STATUS.exists(), reason="Memory is read from /proc.")


@pytest.fixture(autouse=True)
def _tiny(monkeypatch):
    monkeypatch.setattr(large_worlds, "ENTITIES", 200)
    monkeypatch.setattr(crowd, "CALLS", 3)
    monkeypatch.setattr(large_worlds, "_in_fresh_process", crowd.run)


def test_both_sides_open_their_entities(tmp_path):
    assert measure(OPENING, PLAN, tmp_path).ours.samples[0].per_second > 0


@needs_proc
def test_the_studies_give_their_figures_and_say_what_did_not_fit(tmp_path, monkeypatch):
    assert MEMORY.run(PLAN, tmp_path).figures["raw columns (bytes)"] == 109
    monkeypatch.setattr(large_worlds, "_unmeasurable", {200: "no room"}.get)
    findings = SCALING.run(PLAN, tmp_path)
    assert findings.figures["open (ms), 20"] > 0
    assert (findings.figures["200: no room"], findings.met) == (None, False)


def test_a_missed_hit_and_a_lost_write_are_noticed(tmp_path):
    points = crowd.points_of(200)
    with crowd.open_crowd(tmp_path) as world:
        crowd.spawn(world, points)
        hits = world.call(crowd.look, x=0.0, z=0.0)
        crowd.check_hits(points, 0, 0, hits)
        with pytest.raises(BenchmarkFailed):
            crowd.check_hits(points, 0, 0, hits[1:])
        with pytest.raises(BenchmarkFailed):
            crowd.check_sums(world, 200, 1)
