import pytest

from tests.migrate.saves import Save


@pytest.fixture
def save(tmp_path):
    return Save(tmp_path)
