"""The parts of the benchmark of regions that need no Ray. tests/cluster runs the whole of it."""

import json
import os
import sys
import time

import numpy as np
import pytest

import worldstore as ws
from benchmarks import report
from benchmarks.measuring import QUICK, BenchmarkFailed
from benchmarks.regions import bank, processes
from benchmarks.regions.payments import Ledger, Mix
from benchmarks.transfers import ACCOUNTS, OPENING_BALANCE
from benchmarks.workloads import regions
from tests.cluster import isolation

(STUDY,) = regions.WORKLOADS


def as_text(findings):
    return report.to_text(report.to_json([], QUICK, [(STUDY, findings)]))


def test_without_ray_it_is_not_measured(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    assert "not measured: Ray is not installed" in as_text(STUDY.run(QUICK, tmp_path))


def test_without_a_namespace_it_is_not_measured_and_starts_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(regions, "find_spec", lambda name: name)
    monkeypatch.setattr(isolation, "_problem", lambda *command: "not permitted")
    monkeypatch.delenv(isolation.INSIDE_VARIABLE, raising=False)
    monkeypatch.setenv("PATH", os.environ["PATH"])
    # Were the guard broken, the run would fail on this before it came to start a Ray.
    (tmp_path / "regions-1").touch()
    assert "not measured: no network namespace can be made here" in as_text(STUDY.run(QUICK, tmp_path))


def test_the_check_notices_gold_that_is_lost_doubled_or_misplaced():
    module = ws.Module(
        *(bank.Account, bank.Cargo, bank.Position, bank.Name, bank.open_accounts, bank.credit, bank.pay),
        regions=[{"id": 0}, {"id": 1}],
    )
    ledger = Ledger(2)
    stream = ledger.stream(Mix(messages=9, caravans=2), 1)
    stream.acknowledged = lambda: 105
    with ws.Regions.memory(module) as banks:
        for world in banks.values():
            world.call(bank.open_accounts, count=ACCOUNTS, balance=OPENING_BALANCE)
        for arguments in list(stream.as_json())[:105]:
            banks[1].call(bank.pay, **json.loads(arguments))
        assert banks.deliver() == ledger.crossings() == 16
        balances = np.array([w.sql("select * from account order by entity_id")["balance"] for w in banks.values()])
        gold = sum(banks[0].sql("select gold from cargo")["gold"].to_pylist())
    ledger.check(balances, {0: (4, gold)})
    for fault, wrong in [
        ("adds up", (balances, {0: (3, gold - 1)})),
        ("adds up", (balances, {0: (4, gold), 1: (1, 1)})),
        ("balances", (balances[::-1], {0: (4, gold)})),
        ("caravans", (balances, {1: (4, gold)})),
    ]:
        with pytest.raises(BenchmarkFailed, match=fault):
            ledger.check(*wrong)


@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc")
def test_a_process_is_read_by_its_own_clock():
    ended = os.times().children_user + os.times().children_system
    before, found, after = time.process_time(), processes.cpu_seconds(os.getpid()), time.process_time()
    assert before - 1e-6 <= found - ended <= after + 1e-6
    assert os.getpid() in processes.family(os.getppid())
    assert os.getppid() not in processes.family(os.getpid())
