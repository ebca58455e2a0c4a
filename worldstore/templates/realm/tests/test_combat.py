"""Each test has a new world in memory, with no server."""

from pathlib import Path

import pytest

import worldstore as ws

WORLD = Path(__file__).resolve().parent.parent


@pytest.fixture
def world():
    with ws.World.memory(WORLD, clock=ws.ManualClock()) as world:
        yield world


def test_healing_stops_at_the_maximum(world):
    goblin = world.call("spawn", monster="goblin")

    assert world.call("damage", target=goblin, amount=3) == 4
    assert world.call("heal", target=goblin, amount=100) == 7


def test_the_dead_stay_dead(world):
    goblin = world.call("spawn", monster="goblin")

    assert world.call("damage", target=goblin, amount=100) == 0
    with pytest.raises(ws.Rejected, match="is dead"):
        world.call("heal", target=goblin, amount=1)
