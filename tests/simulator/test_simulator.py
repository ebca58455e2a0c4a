"""The simulator notices a removed fsync, and a seed repeats."""

import pytest

from tests.simulator import __main__ as soak
from tests.simulator.campaigns import MAX_SEEDS
from tests.simulator.disk import Disk
from tests.simulator.simulation import Failure, Simulation

LOST = "was acknowledged, and the world is at|The time of transaction 1 is wrong|DamagedData: saves/data/log/"
REMOVED = {
    "log": ((), "sync", "log/*.log", LOST),
    "folder": ((), "sync_folder", "data/log", LOST),
    "archive": (("compact",), "sync", "parts/*/*.parquet.tmp", r"archive/parts/.*\.parquet.*does not match its hash"),
}


@pytest.mark.slow
@pytest.mark.parametrize(("upkeep", "removed", "pattern", "problem"), REMOVED.values(), ids=REMOVED)
def test_it_catches_a_removed_fsync(tmp_path, upkeep, removed, pattern, problem):
    def is_removed(operation, path):
        return operation == removed and path.match(pattern)

    with pytest.raises(Failure, match=problem):
        for seed in range(MAX_SEEDS):
            Simulation(seed, tmp_path / "run", upkeep, 6, ignores_sync=is_removed).run()


@pytest.mark.slow
def test_a_seed_takes_the_same_steps_in_another_folder(tmp_path):
    one, other = (Simulation(1, tmp_path / name, ("compact", "ship"), 4).run() for name in ("one", "another"))
    assert one.steps == other.steps
    assert one.seen["crash points"] == 4


def test_a_soak_that_fails_prints_the_seed_and_the_steps_and_fails_the_same_way_again(monkeypatch, capsys):
    monkeypatch.setattr(Disk, "sync", lambda self, handle: None)
    assert soak.main(["--seconds", "0", "--seed", "7"]) == 1
    first = capsys.readouterr().out
    assert "\nopen\n" in first
    assert "Seed 7 failed." in first
    assert first.endswith("make soak SEED=7 SECONDS=0\n")
    assert soak.main(["--seconds", "0", "--seed", "7"]) == 1
    assert capsys.readouterr().out == first
