import pytest

from tests.client.relay import Relay
from tests.server.process import Server
from worldstore.client import Client, link


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(link, "FIRST_PAUSE_SECONDS", 0.002)
    monkeypatch.setattr(link, "MAX_PAUSE_SECONDS", 0.05)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """Shared, so tests must not count on what others have written."""
    limits = {"frame_bytes": 20_000, "calls_per_connection": 16, "page_rows": 100}
    with Server(tmp_path_factory.mktemp("client"), limits=limits) as running:
        yield running
        assert "The server raised" not in running.log()


@pytest.fixture(params=["json", "msgpack"])
def format(request):
    return request.param


@pytest.fixture
def relay(server):
    with Relay(server.port) as relay:
        yield relay


@pytest.fixture
def admin(server):
    with Client(server.url, server.admin_token) as client:
        yield client


@pytest.fixture
def client(server, relay, format):
    with Client(relay.url, server.token, format=format) as client:
        yield client
