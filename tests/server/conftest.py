import pytest

from tests.server.process import Server

TIGHT_LIMITS = {
    "body_bytes": 4096,
    "batch_calls": 3,
    "calls_in_flight": 4,
    "read_threads": 1,
    "reads_in_flight": 2,
    "request_seconds": 1,
}


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """Shared, so tests must not count on what others have written."""
    with Server(tmp_path_factory.mktemp("server")) as running:
        yield running
        check_ends_cleanly(running)


@pytest.fixture(scope="session")
def tight(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("tight"), limits=TIGHT_LIMITS) as running:
        yield running
        check_ends_cleanly(running)


def check_ends_cleanly(server):
    assert server.stop() == 0
    for unwanted in (server.token, server.admin_token, "The server raised", "Exception in", "never retrieved"):
        assert unwanted not in server.log()
