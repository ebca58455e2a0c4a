"""The simulator over tasks, messages and transfers."""

import sys
from collections import Counter

import pytest

from tests.simulator.outbox_simulation import OutboxSimulation
from tests.simulator.simulation import Failure
from worldstore.engine.engine import Engine

WANTED = {
    *("kill", "power cut", "torn write", "unsynced data lost", "messages", "tasks", "send_failed", "transfer_refused"),
    "archived mules",
    *(f"{kind} {luck}" for kind in ("delivery", "receipt") for luck in ("arrived", "repeated", "lost")),
    *(f"fault in {step}" for step in ("travel", "collect", "receive", "tasks")),
}


@pytest.mark.parametrize("seeds", [range(4), pytest.param(range(4, 24), marks=pytest.mark.slow)], ids=str)
def test_every_promise_holds(tmp_path, seeds):
    seen = sum((OutboxSimulation(seed, tmp_path / "run").run().seen for seed in seeds), Counter())
    assert WANTED - seen.keys() == set()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("hasty", "problem"),
    [
        ("collect", "has forgotten|active in two regions|not outdated|wrote"),
        ("receive", "has forgotten|not outdated"),
        ("_turn", "saw a task that a crash took back"),
    ],
)
def test_it_catches_a_removed_wait_for_the_disk(tmp_path, monkeypatch, hasty, problem):
    wait = Engine.wait_durable
    monkeypatch.setattr(
        Engine, "wait_durable", lambda self, tx: sys._getframe(1).f_code.co_name == hasty or wait(self, tx)
    )
    with pytest.raises(Failure, match=f"failed.*({problem})"):
        for seed in range(40):
            OutboxSimulation(seed, tmp_path / "run").run()


def test_a_seed_takes_the_same_steps_again(tmp_path):
    one, other = (OutboxSimulation(1, tmp_path / name, 10).run() for name in ("one", "another"))
    assert (one.steps, one.seen) == (other.steps, other.seen)
