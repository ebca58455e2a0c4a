"""`GatewayActor`: the cluster's gateway, as a restarting actor."""

import socket
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from worldstore.cluster.actor_process import ACTOR_OPTIONS, prepare_process
from worldstore.cluster.actor_server import ActorServer
from worldstore.cluster.data_link import open_data
from worldstore.cluster.data_routes import DataRoutes
from worldstore.cluster.directory import GatewayDirectory
from worldstore.cluster.gateway import GatewayApp, serve_gateway
from worldstore.cluster.handle import GATEWAY_NAME, Cluster
from worldstore.cluster.plan import Plan
from worldstore.declare.loader import load_folder
from worldstore.errors import Busy, Error

THREADS = 4


class _GatewayServer(ActorServer):
    directory: GatewayDirectory

    def _serve(self, listener: socket.socket, held: ExitStack) -> None:
        module, cluster = load_folder(self._plan.world), Cluster(self._plan)
        self.directory = held.enter_context(GatewayDirectory(cluster))
        app = GatewayApp(module.config, self.directory)
        held.callback(DataRoutes(app, open_data(cluster), Path(self._plan.world), self._plan.root).close)
        serve_gateway(app, listener, self._stopping, self._ready)

    def _down(self, reason: str) -> Error:
        return Busy("gateway_down", f"The gateway is down: {reason}.")


class GatewayActor:
    def __init__(self, plan: Plan, admin_token: str | None = None) -> None:
        prepare_process(plan, GATEWAY_NAME, admin_token)
        self._server = _GatewayServer(plan, plan.port)

    def urls(self) -> dict[int, str]:
        self._server.check()
        return self._server.directory.urls

    def refresh(self) -> None:
        self._server.check()
        self._server.directory.refresh()

    def failure(self) -> Error | None:
        return self._server.failure

    def status(self) -> dict[str, Any]:
        return self._server.place()

    def stop(self) -> None:
        self._server.stop()


def start_gateway(plan: Plan, admin_token: str | None = None) -> Any:
    """Clients must find it, so it stays on the node where `up` runs for as long as that lives."""
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=True)
    placed = {**ACTOR_OPTIONS, "name": GATEWAY_NAME, "namespace": plan.namespace, "scheduling_strategy": here}
    return ray.remote(GatewayActor).options(max_concurrency=THREADS, **placed).remote(plan, admin_token)
