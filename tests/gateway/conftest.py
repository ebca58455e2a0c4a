import pytest

from tests.gateway.land import Land
from worldstore.client import link


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(link, "FIRST_PAUSE_SECONDS", 0.002)
    monkeypatch.setattr(link, "MAX_PAUSE_SECONDS", 0.05)


@pytest.fixture(scope="module")
def land(tmp_path_factory):
    """Shared, so tests make their own entities."""
    with Land(tmp_path_factory.mktemp("land"), limits={"body_bytes": 100_000}) as running:
        yield running
