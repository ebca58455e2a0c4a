import pytest

import worldstore as ws
from tests.players.tavern import module


@pytest.fixture
def world():
    with ws.World.memory(module()) as world:
        yield world
        assert world.verify() == []
