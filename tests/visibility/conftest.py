import pytest

import worldstore as ws
from tests.visibility import guild


@pytest.fixture
def world():
    with ws.World.memory(ws.Module(guild)) as opened:
        yield opened
