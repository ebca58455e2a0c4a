import pytest

import worldstore as ws
from tests.schedules.clockwork import START, module


@pytest.fixture
def clock():
    return ws.ManualClock(START)


@pytest.fixture
def world(clock):
    with ws.World.memory(module(), clock=clock) as world:
        yield world
