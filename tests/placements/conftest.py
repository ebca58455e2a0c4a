import pytest

import worldstore as ws
from tests.placements.armoury import Stage, module, write_armoury


@pytest.fixture(scope="session")
def armoury(tmp_path_factory):
    return module(write_armoury(tmp_path_factory.mktemp("armoury")))


@pytest.fixture
def stage(armoury):
    clock = ws.ManualClock()
    with ws.World.memory(armoury, clock=clock) as world:
        yield Stage(world, clock)
