import pytest

import worldstore as ws
from tests.failures import casino


@pytest.fixture(autouse=True)
def broken():
    casino.broken[0] = True
    return casino.broken


@pytest.fixture
def clock():
    return ws.ManualClock(casino.START)


@pytest.fixture
def world(tmp_path, clock):
    with ws.World.open(casino.module(), tmp_path / "data", clock=clock) as world:
        yield world
