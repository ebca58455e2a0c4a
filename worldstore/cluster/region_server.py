"""A region's life inside its actor's process: opening, serving, and ending the process when it can go no further."""

import logging
import os
import threading
import time
from concurrent.futures import Future
from contextlib import ExitStack
from typing import NoReturn

import msgspec

from worldstore.cluster.actor_process import check_shared
from worldstore.cluster.courier import Courier
from worldstore.cluster.handle import Cluster, region_down
from worldstore.cluster.ports import public_url, take_port
from worldstore.declare.loader import load_folder
from worldstore.engine.regions.deliveries import Delivery, Receipt
from worldstore.errors import Error
from worldstore.server.running import run_on
from worldstore.server.services import Services
from worldstore.spacetime.adapter import Spacetime
from worldstore.world.region_folders import is_fenced, open_region
from worldstore.world.world import World

WATCH_SECONDS = 0.25
MIN_LIFE_SECONDS = 5.0
"""Ray restarts an actor at once, so one that cannot open its folder waits before it exits."""

logger = logging.getLogger("worldstore")


class RegionServer:
    """`url`, `world`, `services` and `courier` are for use after `check`."""

    url: str
    world: World
    services: Services
    courier: Courier

    def __init__(self, cluster: Cluster, region: int, *, restarted: bool) -> None:
        """Returns once the region is served, or has failed. Ray would never restart an actor that raised here."""
        self._cluster, self._region, self._restarted = cluster, region, restarted
        self.failure: Error | None = None
        self._began = time.monotonic()
        self._settled, self._stopping = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="worldstore-server", daemon=True)
        self._thread.start()
        self._settled.wait()
        threading.Thread(target=self._watch, name="worldstore-watch", daemon=True).start()

    def check(self) -> None:
        if self.failure is not None:
            raise region_down(self._region, self.failure.message.rstrip("."))
        if self.stopped is not None:
            raise self.stopped

    @property
    def stopped(self) -> Error | None:
        return region_down(self._region, "it has been stopped") if self._stopping.is_set() else None

    def stop(self) -> None:
        """Answer the calls in flight, and close the world. Raises if that failed."""
        earlier = self.failure
        self._stopping.set()
        self._thread.join()
        if self.failure is not None and self.failure is not earlier:
            raise self.failure

    def _run(self) -> None:
        try:
            with ExitStack() as held:
                self._serve(held)
        except Error as error:
            self.failure = error
            logger.error("Region %s failed: %s", self._region, error)
        except BaseException as error:
            self.failure = Error("internal_error", f"Region {self._region} raised {type(error).__name__}: {error}.")
            logger.exception("Region %s failed.", self._region)
        finally:
            self._settled.set()

    def _serve(self, held: ExitStack) -> None:
        plan = self._cluster.plan
        check_shared(plan)
        module = load_folder(plan.world)
        listener = held.enter_context(take_port(plan.host, plan.port_of(self._region), restarted=self._restarted))
        self.url = public_url(listener)
        self.world = held.enter_context(open_region(module, plan.root, self._region, take_over=True))
        self.courier = Courier(self.world, self._carry)
        held.callback(self.courier.stop)
        run_on(self.world, listener, self._on_ready, [self._mount], self._stopping)

    def _mount(self, services: Services) -> Spacetime:
        self.services = services
        services.metrics.add(self.courier)
        return Spacetime(services)

    def _on_ready(self, url: str) -> None:
        self.courier.start()
        self._settled.set()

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

    def _watch(self) -> None:
        while not self._stopping.wait(WATCH_SECONDS):
            if self.failure is not None:
                if self._restarted or hasattr(self, "services"):  # A first start's failure is for `up` to report.
                    self._exit_soon(self.failure.message)
            elif is_fenced(self.world):
                self._exit_soon("Another copy has taken its folder over.")
            elif problem := self.world._engine.log.failure:
                self._exit_soon(problem)

    def _exit_soon(self, reason: str) -> None:
        if not self._stopping.wait(self._began + MIN_LIFE_SECONDS - time.monotonic()):
            _exit(self._region, reason)


def _exit(region: int, reason: str) -> NoReturn:
    """Ray restarts an actor that dies, but not one that exits through Ray. Nothing more may be written, either."""
    logger.error("Region %s exits: %s", region, reason)
    os._exit(1)
