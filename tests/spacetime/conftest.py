import pytest

from tests.server.conftest import check_ends_cleanly
from tests.server.process import Server

LIMITS = {
    "frame_bytes": 4096,
    "cors_origins": ["https://game.example"],
    "subscriptions_per_client": 4,
    "subscription_rows": 20,
    "connections_per_identity": 3,
}


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("spacetime"), limits=LIMITS) as running:
        yield running
        check_ends_cleanly(running)
