"""Carries a region's deliveries to the others. It knows nothing of Ray."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from worldstore.cluster.pace import Pace
from worldstore.engine.quiet_log import QuietLog
from worldstore.engine.regions.deliveries import Delivery, Receipt
from worldstore.errors import Error, StorageFailed, printable
from worldstore.world.world import World

FIRST_RETRY_SECONDS = 0.05
LAST_RETRY_SECONDS = 2.0
LATE_SECONDS = 5.0
"""A delivery with no answer is reported after this long. It is not sent again until it has failed."""
LOOK_SECONDS = 1.0
"""The end of a pause rings no bell."""
LULL_SECONDS = 0.005
"""After a look at the outbox that found nothing new. Under load the bell rings for every letter."""
STOP_POLL_SECONDS = 0.1

Carry = Callable[[Delivery], "Future[Receipt]"]


class Courier(Collector):
    """Each destination has a thread and at most one delivery in flight, so none holds up another."""

    def __init__(self, world: World, carry: Carry) -> None:
        self._engine, self._post, self._carry = world._engine, world._runtime.post, carry
        config = self._engine.module.config
        self._lanes = {id: _Lane() for id in config.region_ids if id != config.region}
        self._backlog: dict[int, int] = {}
        self._stopping = threading.Event()
        self._log = QuietLog()
        self._thread = threading.Thread(target=self._dispatch, name="worldstore-courier", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """What is in flight stays in the outbox, and is delivered again."""
        self._stopping.set()
        self._engine.post_bell.ring()
        if self._thread.is_alive():
            self._thread.join()
        for lane in self._lanes.values():
            lane.wanted.set()
            if lane.thread is not None:
                lane.thread.join()

    def report(self) -> list[dict[str, Any]]:
        """It never waits: while the writer is busy or fenced, the backlog is the last that was counted."""
        with suppress(StorageFailed), self._engine.unless_busy() as free:
            if free:
                self._backlog = self._post.backlog()
        lanes = {id: _Lane(f"There is no region {id} in world.toml.") for id in self._backlog} | self._lanes
        return [
            {"to": id, "backlog": self._backlog.get(id, 0)}
            | {"delivered": lane.delivered, "failures": lane.failures, "last_error": lane.error}
            for id, lane in sorted(lanes.items())
        ]

    def collect(self) -> Iterator[Metric]:
        lanes = self.report()
        for family, name, key, meaning in (
            (GaugeMetricFamily, "backlog", "backlog", "Messages and transfers that wait for a region."),
            (GaugeMetricFamily, "failing", "last_error", "1 while deliveries to a region fail or are late."),
            (CounterMetricFamily, "delivered", "delivered", "Messages and transfers that a region has answered."),
            (CounterMetricFamily, "failures", "failures", "Deliveries that failed."),
        ):
            metric = family(f"worldstore_post_{name}", meaning, labels=["to"])
            for lane in lanes:
                metric.add_metric([str(lane["to"])], bool(lane[key]) if key == "last_error" else lane[key])
            yield metric

    def _dispatch(self) -> None:
        while not self._stopping.is_set():
            try:
                waiting = self._post.waiting()  # It takes the lock, so the transaction that rang has ended.
            except Error as error:
                self._log.write(logging.WARNING, "outbox", f"Cannot read the outbox: {error}", None)
                waiting = []
            lanes = {region: self._lanes[region] for region in waiting if region in self._lanes}
            is_known = bool(lanes) and all(lane.wanted.is_set() for lane in lanes.values())
            for region, lane in lanes.items():
                lane.wanted.set()
                if lane.thread is None:
                    name = f"worldstore-courier-{region}"
                    lane.thread = threading.Thread(target=self._serve, args=(region, lane), name=name, daemon=True)
                    lane.thread.start()
            if is_known:
                self._stopping.wait(LULL_SECONDS)
            self._engine.post_bell.wait(LOOK_SECONDS)

    def _serve(self, region: int, lane: "_Lane") -> None:
        delay = FIRST_RETRY_SECONDS
        while not self._stopping.is_set():
            lane.wanted.clear()
            try:
                if not self._deliver(region, lane) and not self._stopping.is_set():
                    lane.wanted.wait()
                delay = FIRST_RETRY_SECONDS
            except Exception as error:
                known = isinstance(error, Error)
                text = f"{error.code}: {error.message}" if isinstance(error, Error) else repr(error)
                lane.error, lane.failures = printable(text), lane.failures + 1
                line = f"Cannot deliver to region {region}: {lane.error}"
                self._log.write(logging.WARNING, str(region), line, None if known else error)
                self._stopping.wait(delay)
                delay = min(delay * 2, LAST_RETRY_SECONDS)

    def _deliver(self, region: int, lane: "_Lane") -> bool:
        """Gives whether there may be more."""
        if (delivery := self._post.collect(region, lane.pace.letters)) is None:
            lane.error = None
            return False
        sent, answer = time.monotonic(), self._carry(delivery)
        while not wait([answer], STOP_POLL_SECONDS).done:
            if self._stopping.is_set():
                return False
            if (waited := time.monotonic() - sent) > LATE_SECONDS:
                lane.error = f"no_answer: Region {region} has not answered for {waited:.0f} s."
        taken = self._post.settle(answer.result())
        lane.delivered, lane.error = lane.delivered + taken, None
        lane.pace.note(len(delivery.letters), taken, time.monotonic() - sent)
        if lane.wanted.is_set():  # More was posted meanwhile.
            self._stopping.wait(lane.pace.rest_seconds)
        return True


class _Lane:
    def __init__(self, error: str | None = None) -> None:
        self.wanted, self.pace = threading.Event(), Pace()
        self.thread: threading.Thread | None = None
        self.delivered = self.failures = 0
        self.error = error
