"""That the benchmarks run, and notice wrong results. Nothing here depends on speed."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import pytest

from benchmarks import __main__ as command_line
from benchmarks import report
from benchmarks.http_load import HttpLoad
from benchmarks.measuring import BenchmarkFailed, Measured, Peer, Plan, Row, Sample, Workload, measure
from benchmarks.transfers import ACCOUNTS, OPENING_BALANCE, check_balances, transfers
from benchmarks.workloads import archetype_loading, areas, idle_subscriptions, reopening, served_transfers, spawning

PLAN = Plan(rounds=3, round_seconds=0.01, warm_up_seconds=0.01)


@pytest.mark.slow
def test_a_quick_run_reports_its_workloads_and_a_missing_peer_as_not_measured(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(command_line, "QUICK", PLAN)
    monkeypatch.setattr(spawning, "ENTITIES", 2000)
    monkeypatch.setattr(reopening, "SHORT_HISTORY", 1000)
    monkeypatch.setattr(served_transfers, "CLIENTS", 3)
    monkeypatch.setattr(idle_subscriptions, "SUBSCRIPTIONS", 4)
    for name, count in (("ENTITIES", 300), ("MOVING", 100), ("CLIENTS", 3)):
        monkeypatch.setattr(areas, name, count)
    few = {
        "ours": partial(archetype_loading._loading, 30),
        "peers": [Peer("few", partial(archetype_loading._loading, 3))],
    }
    monkeypatch.setitem(command_line.WORKLOADS, "archetype-loading", replace(archetype_loading.WORKLOADS[0], **few))
    served = ["http-transfers", "live-transfers-zipf"]
    names = [
        "embedded-transfers",
        "spawning",
        "archetype-loading",
        "snapshot-under-load",
        "reopening",
        "idle-subscriptions",
    ]
    command_line.main(
        ["--quick", "--json", "--folder", str(tmp_path), *(f"--only={name}" for name in (*served, *names, "areas"))]
    )
    results = json.loads(capsys.readouterr().out)
    http, live, *others = results["workloads"]
    assert [(row["name"], row["ratio"] > 0) for row in others] == [(name, True) for name in names]
    assert others[0]["ratio"] == others[0]["worldstore"]["median"] / others[0]["peers"][0]["median"]
    for row in (http, live):
        assert len(row["worldstore"]["rounds"]) == results["plan"]["rounds"]
        assert ([peer["median"] for peer in row["peers"]], row["ratio"], row["met"]) == ([None] * 3, None, None)
    (study,) = results["studies"]
    assert (study["name"], study["figures"]["ticks due"]) == ("areas", 3)
    assert "(target, no backlog grows: " in report.to_text(results)
    assert "not measured: node is not on the PATH" in report.to_text(results)
    assert list(tmp_path.iterdir()) == []


def test_sides_take_turns_and_the_warm_up_is_left_out(tmp_path):
    order = []

    def side(name, rates):
        @contextmanager
        def start(folder):
            yield lambda seconds: order.append(name) or Sample(rates.pop(0))

        return start

    workload = Workload("w", "Work", 2, side("o", [1, 30, 10, 90]), [Peer("peer", side("p", [999, 20, 20, 25]))])
    results = report.to_json([measure(workload, PLAN, tmp_path)], PLAN)
    assert "".join(order) == "op" + "op" + "po" + "op"
    assert "30  (10 to 90)" in report.to_text(results)
    assert "1.50x  (target 2x: missed)" in report.to_text(results)


def test_the_check_notices_lost_extra_and_half_transfers():
    balances = [OPENING_BALANCE] * ACCOUNTS
    for source, target, amount in transfers()[:10]:
        balances[source - 1] -= amount
        balances[target - 1] += amount
    check_balances("side", balances, 10, 10)
    for wrong in [(balances, 11), (balances, 9), (balances, 10, 11), ([balances[0] - 1, *balances[1:]], 10)]:
        with pytest.raises(BenchmarkFailed):
            check_balances("side", *wrong)


def test_a_refused_request_is_a_failure_and_not_a_transfer():
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as pool:
        listener.settimeout(20)
        load = HttpLoad(listener.getsockname()[1], "/", "token", [b"{}"], 1)
        running = pool.submit(load.run, 0.01)
        with listener.accept()[0] as connection:
            connection.recv(4096)
            connection.sendall(b"HTTP/1.1 409 Conflict\r\nContent-Length: 7\r\nDate: today\r\n\r\nrefused")
            with pytest.raises(BenchmarkFailed, match="refused"):
                running.result()
    assert load.acknowledged == 0


@pytest.mark.parametrize(
    ("rates", "ratio", "met"), [((2, 4, 99), 5, True), ((2, 10, 1), 2, False), ((2, None, 1), 10, None)]
)
def test_the_ratio_is_to_the_fastest_peer_that_counts_and_needs_them_all(rates, ratio, met):
    workload = Workload("w", "Work", 3, None, [Peer("a", None), Peer("b", None), Peer("c", None, counts=False)])
    peers = [Measured([Sample(rate)]) if rate else Measured(not_measured="absent") for rate in rates]
    (row,) = report.to_json([Row(workload, Measured([Sample(20)]), peers)], PLAN)["workloads"]
    assert (row["ratio"], row["met"]) == (ratio, met)
