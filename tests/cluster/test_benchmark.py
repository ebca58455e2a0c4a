"""That the benchmark of regions runs, with its own checks. Nothing here depends on speed."""

from benchmarks.measuring import Plan
from benchmarks.workloads.regions import WORKLOADS


def test_it_compares_one_region_with_two_and_leaves_no_cluster(isolated, tmp_path):
    found = WORKLOADS[0].run(Plan(rounds=1, round_seconds=0.1, warm_up_seconds=0.01), tmp_path)
    assert found.not_measured is None
    figures = found.figures
    for way in ("WebSockets", "HTTP", "HTTP through the gateway"):
        one, two = (f"{way}, a tenth crossing, {size}" for size in ("1 region", "2 regions"))
        assert min(figures[f"{one}: calls a second"], figures[f"{two}: CPU of regions (µs a call)"]) > 0
        assert f"{one}: crossings to a delivery" not in figures
    assert 1 <= figures["WebSockets, all transfers, 2 regions: crossings to a delivery"] <= 256
    assert figures["2 regions: snapshot, CPU of regions (ms)"] > 0
    assert sorted(path.parent.parent.name for path in tmp_path.glob("*/data/ray.lock")) == ["regions-1", "regions-2"]
    assert list(tmp_path.glob("*/data/*.json")) == []
