import pytest

from benchmarks.measuring import BenchmarkFailed
from benchmarks.workloads import many_tables


@pytest.fixture(autouse=True)
def small(monkeypatch):
    monkeypatch.setattr(many_tables, "ROWS", 2)
    monkeypatch.setattr(many_tables, "REFERRING_EVERY", 1)


@pytest.mark.parametrize("workload", many_tables.WORKLOADS, ids=lambda workload: workload.name)
def test_it_runs(tmp_path, workload):
    with workload.peers[0].side(tmp_path) as run:
        assert run(0.001).per_second > 0


def test_a_despawn_that_leaves_a_row_fails_the_run(tmp_path, monkeypatch):
    monkeypatch.setattr("worldstore.engine.rules.Rules.components_near", lambda *given: [])
    with pytest.raises(BenchmarkFailed, match="still there"), many_tables.WORKLOADS[1].peers[0].side(tmp_path) as run:
        run(0.001)
