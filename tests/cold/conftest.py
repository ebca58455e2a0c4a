import pytest

from tests.archetypes.zoo import Zoo
from tests.cold.calls import BOAR, DEN


@pytest.fixture
def zoo(tmp_path):
    return Zoo(tmp_path)


@pytest.fixture
def world(zoo):
    with zoo.open(BOAR, DEN) as world:
        yield world
        assert world.verify() == []
