import pytest

import worldstore as ws
from tests.regions.caravans import module


@pytest.fixture
def regions():
    with ws.Regions.memory(module()) as regions:
        yield regions
        assert [problem for world in regions.values() for problem in world.verify()] == []
