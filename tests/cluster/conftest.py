"""One two-node Ray for all these tests. Import Ray inside a test or a fixture: `make test` may not have it."""

import os
import secrets
from contextlib import contextmanager

import pytest

from tests.cluster.faults import NODE
from tests.cluster.isolation import why_not_isolated
from tests.cluster.worlds import write_caravans

# A dead node is noticed in seconds, and not in half a minute.
QUICK = {
    "health_check_initial_delay_ms": 0,
    "health_check_period_ms": 1000,
    "health_check_timeout_ms": 2000,
    "health_check_failure_threshold": 3,
}


@pytest.hookimpl(tryfirst=True)  # before `-m` chooses
def pytest_collection_modifyitems(items):
    for item in items:
        if "isolated" in getattr(item, "fixturenames", ()):
            item.add_marker(pytest.mark.ray)
            # Ray leaves files and processes for the collector to find.
            item.add_marker(pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore:::ray"))


@pytest.fixture(scope="session")
def isolated():
    if reason := why_not_isolated():
        pytest.skip(reason)
    # With a token given, Ray writes none to the home folder.
    os.environ |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32), "RAY_USAGE_STATS_ENABLED": "0"}
    os.environ |= {"RAY_enable_worker_prestart": "0", "RAY_prestart_worker_first_driver": "0"}


@pytest.fixture(scope="session")
def nodes(isolated):
    """A `ray.cluster_utils.Cluster`, to which this process is connected. Who removes a node adds another."""
    import ray
    from ray.cluster_utils import Cluster

    started = Cluster(initialize_head=True, head_node_args={**NODE, "_system_config": QUICK})
    try:
        started.add_node(**NODE)
        ray.init(started.address, log_to_driver=False)
        yield started
    finally:
        ray.shutdown()
        started.shutdown()


@pytest.fixture(scope="session")
def launch(nodes, tmp_path_factory):
    """`with launch(world_folder) as cluster` runs a world's regions on the shared Ray. It takes about 10 s."""
    from worldstore.cluster import control

    ports = iter(range(8000, 20_000, 300))

    @contextmanager
    def launching(world, data=None):
        data = data or tmp_path_factory.mktemp("data")
        control.up(world, data, address=nodes.address, port=next(ports))
        try:
            with control.connect(data) as cluster:
                yield cluster
        finally:
            control.down(data)

    return launching


@pytest.fixture(scope="session")
def cluster(launch, tmp_path_factory):
    """The three regions of `worlds.write_caravans`, as a `Cluster`. Tests share it, and leave every region running."""
    with launch(write_caravans(tmp_path_factory.mktemp("caravans"))) as running:
        yield running
