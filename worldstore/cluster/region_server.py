"""A region as its actor serves it: the world, the normal server, and the courier."""

import socket
from concurrent.futures import Future
from contextlib import ExitStack

import msgspec

from worldstore.cluster.actor_server import ActorServer
from worldstore.cluster.courier import Courier
from worldstore.cluster.directory import RegionDirectory
from worldstore.cluster.handle import Cluster, region_down
from worldstore.declare.loader import load_folder
from worldstore.engine.regions.deliveries import Delivery, Receipt
from worldstore.errors import Error, UsageError
from worldstore.server.running import run_on
from worldstore.server.services import Services
from worldstore.spacetime.adapter import Spacetime
from worldstore.world.cluster_data import DataDesk
from worldstore.world.region_folders import is_fenced, open_region
from worldstore.world.world import World


class RegionServer(ActorServer):
    world: World
    services: Services
    courier: Courier
    desk: DataDesk
    directory: RegionDirectory

    def __init__(self, cluster: Cluster, region: int) -> None:
        self._cluster, self._region = cluster, region
        super().__init__(cluster.plan, cluster.plan.port_of(region))

    def _serve(self, listener: socket.socket, held: ExitStack) -> None:
        module = load_folder(self._plan.world)
        if tuple(module.config.region_ids) != self._plan.regions:
            hint = "Put them back, or run `worldstore cluster down` and `up`."
            raise UsageError("regions_changed", "The regions in world.toml have changed since `cluster up`.", hint)
        self.world = held.enter_context(open_region(module, self._plan.root, self._region, take_over=True))
        self.directory = held.enter_context(RegionDirectory(self._cluster))
        self.courier = Courier(self.world, self._carry)
        held.callback(self.courier.stop)
        run_on(self.world, listener, self._on_ready, [self._mount], self._stopping)

    def _mount(self, services: Services) -> Spacetime:
        self.services = services
        self.desk = DataDesk(self.world, services.calls.held)
        services.gateway.border.directory = self.directory
        services.metrics.add(self.courier)
        return Spacetime(services)

    def _on_ready(self, url: str) -> None:
        self.courier.start()
        self._ready()

    def _down(self, reason: str) -> Error:
        return region_down(self._region, reason)

    def _problem(self) -> str | None:
        return "another copy has taken the folder over" if is_fenced(self.world) else self.world._engine.log.failure

    def _carry(self, delivery: Delivery) -> "Future[Receipt]":
        receipt: Future[Receipt] = Future()

        def pass_on(answer: "Future[bytes]") -> None:
            try:
                with self._cluster.reaching(delivery.region):
                    receipt.set_result(msgspec.msgpack.decode(answer.result(), type=Receipt))
            except Exception as error:
                receipt.set_exception(error)

        asked = self._cluster.ask(delivery.region, "receive", msgspec.msgpack.encode(delivery))
        asked.future().add_done_callback(pass_on)
        return receipt
