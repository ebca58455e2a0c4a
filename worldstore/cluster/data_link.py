"""`ClusterData` over Ray."""

import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from worldstore.cluster.handle import CALL_SECONDS, Cluster
from worldstore.declare.config import Config, read_config
from worldstore.engine.regions.asking import Request
from worldstore.errors import Error, UsageError
from worldstore.world.cluster_data import ClusterData

LONG_SECONDS = 86_400.0
"""For work whose time grows with the world. Ray reports a region that dies meanwhile at once."""

_QUERIES = ("catalog", "scan")
_BRIEF = ("pause", "standing", "find")


def open_data(cluster: Cluster) -> ClusterData:
    """Close it after use."""
    world = Path(cluster.plan.world)
    config = read_config(world / "world.toml", world.name)
    if sorted(config.region_ids) != sorted(cluster.regions):
        message = f"world.toml has the regions {config.region_ids}, and the cluster runs {list(cluster.regions)}."
        raise UsageError("other_regions", message, "Put it back, or take the cluster down and up again.")
    return ClusterData(config, cluster.plan.root, partial(_ask, cluster, config))


def _ask(cluster: Cluster, config: Config, requests: Mapping[int, Request]) -> dict[int, Any]:
    began, replies, asked = time.monotonic(), dict[int, Any](), {}
    for region, request in requests.items():
        try:
            asked[region] = cluster.ask(region, "query" if request.method in _QUERIES else "keep", request)
        except Error as error:
            replies[region] = error
    for region, reference in asked.items():
        method = requests[region].method
        seconds = CALL_SECONDS if method in (*_QUERIES, *_BRIEF) else LONG_SECONDS
        seconds += config.limits.sql_seconds if method == "scan" else 0
        try:
            replies[region] = cluster.answer(region, reference, max(began + seconds - time.monotonic(), 0.001))
        except Error as error:
            replies[region] = error
    return {region: replies[region] for region in requests}
