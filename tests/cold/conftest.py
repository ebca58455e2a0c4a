import pytest

from tests.archetypes.zoo import Zoo


@pytest.fixture
def zoo(tmp_path):
    return Zoo(tmp_path)
