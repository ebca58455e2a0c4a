from xml.etree import ElementTree

from benchmarks import publish, report
from benchmarks.measuring import QUICK, Measured, Peer, Row, Sample, Workload


def test_the_table_and_the_chart_show_a_miss_against_the_fastest_peer():
    workload = Workload("a<b", "Work", 3, None, [Peer("slow", None), Peer("fast", None), Peer("absent", None)])
    peers = [Measured([Sample(10)]), Measured([Sample(617.3)]), Measured(not_measured="absent")]
    rows = report.to_json([Row(workload, Measured([Sample(1234.6, p99_ms=1.5)]), peers)], QUICK)["workloads"]
    assert publish.to_markdown(rows).splitlines()[2:] == [
        "| Work | 1,230, p99 1.5 ms | fast | 617 | 2x | 3x, **missed** |",
        "| | | slow | 10 | | |",
        "| | | absent | Not measured | | |",
    ]
    *_, name, bar, _, figure = ElementTree.fromstring(publish.to_chart(rows))
    assert (name.text, figure.text, bar.get("fill")) == ("a<b", "2x", publish.COLOURS[False])
    assert abs(int(bar.get("width")) - publish.WIDTH / 8) <= 1  # one doubling, of the eight on the axis
