import pytest

import worldstore as ws
from tests.engine.model import module


@pytest.fixture
def world():
    """An empty world of the classes in `model`."""
    with ws.World.memory(module()) as world:
        yield world
