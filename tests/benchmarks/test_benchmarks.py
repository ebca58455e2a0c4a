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
from benchmarks.measuring import BenchmarkFailed, Plan, Sample, Workload, measure
from benchmarks.transfers import ACCOUNTS, OPENING_BALANCE, check_balances, transfers
from benchmarks.workloads import archetype_loading, areas, idle_subscriptions, live_transfers, reopening, spawning

PLAN = Plan(rounds=3, round_seconds=0.01, warm_up_seconds=0.01)


def test_a_quick_run_reports_every_workload_and_a_missing_peer_as_not_measured(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(command_line, "QUICK", PLAN)
    monkeypatch.setattr(spawning, "ENTITIES", 2000)
    monkeypatch.setattr(reopening, "SHORT_HISTORY", 1000)
    monkeypatch.setattr(live_transfers, "CLIENTS", 3)
    monkeypatch.setattr(idle_subscriptions, "SUBSCRIPTIONS", 4)
    for name, count in (("ENTITIES", 300), ("MOVING", 100), ("CLIENTS", 3)):
        monkeypatch.setattr(areas, name, count)
    few = {side: partial(archetype_loading._loading, count) for side, count in (("ours", 30), ("peer", 3))}
    monkeypatch.setitem(command_line.WORKLOADS, "archetype-loading", replace(archetype_loading.WORKLOAD, **few))
    command_line.main(["--quick", "--json", "--folder", str(tmp_path)])
    results = json.loads(capsys.readouterr().out)
    embedded, http, *others, live, idle = results["workloads"]
    assert [(row["name"], row["ratio"] > 0) for row in [*others, idle]] == [
        ("spawning", True),
        ("archetype-loading", True),
        ("snapshot-under-load", True),
        ("reopening", True),
        ("idle-subscriptions", True),
    ]
    assert embedded["ratio"] == embedded["worldstore"]["median"] / embedded["peer"]["median"]
    assert len(http["worldstore"]["rounds"]) == results["plan"]["rounds"]
    assert (http["peer"], http["ratio"], http["met"]) == (None, None, None)
    assert (live["name"], live["worldstore"]["median"] > 0, live["peer"]) == ("live-transfers", True, None)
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

    workload = Workload("w", "Work", "peer", 2, side("o", [1, 30, 10, 90]), side("p", [999, 20, 20, 25]))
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
