"""Each test has a new world in memory, with no server and a clock that it moves itself."""

from pathlib import Path

import pytest

import worldstore as ws

WORLD = Path(__file__).resolve().parent.parent


@pytest.fixture
def clock():
    return ws.ManualClock()


@pytest.fixture
def world(clock):
    with ws.World.memory(WORLD, clock=clock) as world:
        yield world


def test_wheat_ripens_in_an_hour(world, clock):
    wheat = world.call("sow", crop="wheat")

    clock.advance(minutes=59)
    with pytest.raises(ws.Rejected, match="not ripe"):
        world.call("harvest", plant=wheat)

    clock.advance(minutes=1)
    assert world.call("harvest", plant=wheat) == 5
    assert [event["payload"] for event in world.events()["events"]] == [{"crop": "wheat", "coins": 5}]


def test_a_plant_stands_where_it_was_sown(world):
    pumpkin = world.call("sow", crop="pumpkin", x=3.0, z=-4.0)

    found = world.sql("select x, z from position where entity_id = ?", [pumpkin])
    assert found.to_pylist() == [{"x": 3.0, "z": -4.0}]


def test_only_listed_crops_can_be_sown(world):
    with pytest.raises(ws.InvalidArguments, match="weat"):
        world.call("sow", crop="weat")
