"""Starting a cluster, looking at it, and ending it."""

from pathlib import Path

import ray

from worldstore.cluster.handle import Cluster
from worldstore.cluster.plan import Plan
from worldstore.cluster.region_actor import start_region
from worldstore.declare.loader import load_folder
from worldstore.server.tokens import Tokens, read_admin_token
from worldstore.storage.files import Files

_RUNNING: dict[Path, Cluster] = {}


def up(world: Path, data: Path, *, address: str, port: int = 8000) -> Cluster:
    plan = Plan(str(world.resolve()), str(data.resolve()), tuple(load_folder(world).config.region_ids), port=port)
    Tokens(Files(), data)
    for region in plan.regions:
        start_region(plan, region, read_admin_token(data))
    cluster = _RUNNING[data] = Cluster(plan)
    for failure in cluster.call_all("failure", seconds=300).values():
        if failure is not None:
            raise failure
    return cluster


def down(data: Path) -> None:
    cluster = _RUNNING.pop(data)
    cluster.call_all("stop")
    for region in cluster.regions:
        ray.kill(cluster.actor(region))
