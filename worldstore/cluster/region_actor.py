"""`RegionActor`: what other processes can ask of a region. Each method only delegates."""

from typing import Any

import msgspec
import ray

from worldstore.cluster.actor_process import ACTOR_OPTIONS, prepare_process
from worldstore.cluster.handle import Cluster, actor_name
from worldstore.cluster.plan import Plan
from worldstore.cluster.region_server import RegionServer
from worldstore.engine.regions.asking import Request
from worldstore.engine.regions.deliveries import Delivery
from worldstore.errors import Error
from worldstore.world.world import World

THREADS = 8
"""For the methods that name no group, such as queries. Deliveries and status do not wait behind them."""
GROUPS = {"post": 4, "control": 2, "keep": 4, "stop": 1}


class RegionActor:
    def __init__(self, plan: Plan, region: int, admin_token: str | None = None) -> None:
        prepare_process(plan, actor_name(region), admin_token)
        self._cluster, self._region = Cluster(plan), region
        self._server = RegionServer(self._cluster, region)

    def _world(self) -> World:
        """Raises `region_down` unless it is being served."""
        self._server.check()
        return self._server.world

    @ray.method(concurrency_group="post")
    def receive(self, delivery: bytes) -> bytes:
        receipt = self._world()._runtime.post.receive(msgspec.msgpack.decode(delivery, type=Delivery))
        return msgspec.msgpack.encode(receipt)

    def query(self, request: Request) -> Any:
        self._server.check()
        return self._server.desk.answer(request)

    @ray.method(concurrency_group="keep")
    def keep(self, request: Request) -> Any:
        """For snapshots, restores and exports, whose steps must not wait behind queries."""
        return self.query(request)

    @ray.method(concurrency_group="control")
    def url(self) -> str:
        self._server.check()
        return self._server.url

    @ray.method(concurrency_group="control")
    def failure(self) -> Error | None:
        """Why it is not being served."""
        return self._server.failure

    @ray.method(concurrency_group="control")
    def status(self) -> dict[str, Any]:
        place, gateway = self._server.place(), self._server.services.gateway
        size = {"tx": gateway.durable_tx, "entities": gateway.counters()["entities"]}
        return {**place, **size, "post": self._server.courier.report()}

    @ray.method(concurrency_group="control")
    def refresh(self) -> None:
        self._server.check()
        self._server.directory.refresh()

    @ray.method(concurrency_group="stop")
    def stop(self) -> None:
        """Close the world. The caller then kills the actor."""
        self._server.stop()


def start_region(plan: Plan, region: int, admin_token: str | None = None, **options: Any) -> Any:
    """`options` are Ray's, for an actor."""
    placed = {"name": actor_name(region), "namespace": plan.namespace, **ACTOR_OPTIONS, **options}
    remote = ray.remote(concurrency_groups=GROUPS)(RegionActor)
    return remote.options(max_concurrency=THREADS, **placed).remote(plan, region, admin_token)
