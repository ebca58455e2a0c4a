"""Prometheus metrics. They are read from plain counters at each scrape. Only the admin gets private names."""

import math
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress

from prometheus_client import CollectorRegistry, Histogram, Metric, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from worldstore.server.calls import Calls
from worldstore.server.latency import Latency
from worldstore.server.live.desk import Desk
from worldstore.server.read_pool import ReadPool
from worldstore.server.reducer_timing import ReducerTiming
from worldstore.world.gateway import Gateway

MEDIA_TYPE = "text/plain; version=0.0.4"

_FLUSH_BUCKETS_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5)


class Metrics:
    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        ProcessCollector(registry=self._registry)
        self.flush_seconds = Histogram(
            "worldstore_flush_seconds",
            "Time to make a group of calls durable.",
            buckets=_FLUSH_BUCKETS_SECONDS,
            registry=self._registry,
        )

    def watch(self, gateway: Gateway, calls: Calls, reads: ReadPool, live: Desk, timing: ReducerTiming) -> None:
        self._timing = timing
        self._registry.register(_Totals(gateway, calls, reads))
        self._registry.register(_Live(live))
        self._registry.register(_Upkeep(gateway))

    def add(self, collector: Collector) -> None:
        self._registry.register(collector)

    def text(self, *, private: bool) -> bytes:
        reducers = CollectorRegistry()
        reducers.register(_Reducers(self._timing.latencies(private=private)))
        return generate_latest(self._registry) + generate_latest(reducers)


class _Reducers(Collector):
    def __init__(self, latencies: Mapping[str, Latency]) -> None:
        self._latencies = latencies

    def collect(self) -> Iterator[Metric]:
        meaning = "Time in a reducer's function, for a sample of its runs."
        family = HistogramMetricFamily("worldstore_reducer_seconds", meaning, labels=["reducer"])
        for name, latency in self._latencies.items():
            family.add_metric([name], latency.buckets(), latency.total_seconds)
        yield family


class _Live(Collector):
    def __init__(self, desk: Desk) -> None:
        self._desk = desk

    def collect(self) -> Iterator[Metric]:
        sessions = self._desk.sessions
        closings = CounterMetricFamily("worldstore_live_closings", "Connections ended, by reason.", labels=["reason"])
        for reason, count in sorted(self._desk.closings.items()):
            closings.add_metric([reason], count)
        yield closings
        for name, meaning, value in (
            ("subscribers", "Live connections.", len(sessions)),
            ("subscriptions", "Their subscriptions.", sum(len(each.subscriber.views) for each in sessions)),
            ("live_waiting", "Messages waiting for the disk.", sum(len(each.subscriber.outbox) for each in sessions)),
            ("live_queued_bytes", "Bytes waiting for clients.", sum(each.socket.queued_bytes for each in sessions)),
        ):
            yield GaugeMetricFamily(f"worldstore_{name}", meaning, value)


class _Upkeep(Collector):
    """What goes wrong before any call does."""

    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway

    def collect(self) -> Iterator[Metric]:
        health = self._gateway.health()
        failing = GaugeMetricFamily("worldstore_chore_failing", "1 if its last attempt failed.", labels=["chore"])
        for chore in ("checkpoint", "snapshot", "compaction", "shipping", "reload"):
            failing.add_metric([chore], int(health[f"{chore}_failure"] is not None))
        yield failing
        ceiling = self._gateway.config.limits.memory_bytes or math.inf
        yield GaugeMetricFamily("worldstore_memory_ceiling_bytes", "The most that tables may take.", ceiling)
        if self._gateway.data_folder is not None:
            with suppress(OSError):  # A disk that has failed must not take the other metrics with it.
                free = shutil.disk_usage(self._gateway.data_folder).free
                yield GaugeMetricFamily("worldstore_disk_free_bytes", "Room on the data folder's disk.", free)


class _Totals(Collector):
    def __init__(self, gateway: Gateway, calls: Calls, reads: ReadPool) -> None:
        self._gateway = gateway
        self._calls = calls
        self._reads = reads

    def collect(self) -> Iterator[Metric]:
        health, counters = self._gateway.health(), self._gateway.counters()
        calls = CounterMetricFamily("worldstore_calls", "Calls, by the status of their outcome.", labels=["status"])
        for status, count in sorted({200: 0, **self._calls.statuses}.items()):
            calls.add_metric([str(status)], count)
        yield calls
        latency, meaning = self._calls.latency, "Time from the start of a call to its durable reply."
        yield HistogramMetricFamily("worldstore_call_seconds", meaning, latency.buckets(), latency.total_seconds)
        yield CounterMetricFamily("worldstore_log_bytes", "Bytes of commits written.", counters["log_bytes"])
        yield CounterMetricFamily("worldstore_log_syncs", "Groups of commits synced.", counters["log_syncs"])
        yield CounterMetricFamily("worldstore_failures", "Crashes of the world's code.", counters["failures"])
        ages = GaugeMetricFamily("worldstore_backup_age_seconds", "Time since the last backup.", labels=["kind"])
        for kind, seconds in self._gateway.backup_ages().items():
            ages.add_metric([kind], seconds)
        yield ages
        schedules, tables = self._gateway.schedule_counters(), self._gateway.table_memory()
        for name, meaning in (
            ("runs", "Scheduled runs."),
            ("failures", "Those that failed."),
            ("missed", "Runs skipped."),
        ):
            yield CounterMetricFamily(f"worldstore_schedule_{name}", meaning, schedules[name])
        tasks = self._gateway.task_counters()
        for name, meaning in (
            ("attempts", "Attempts at tasks."),
            ("failures", "Those that failed."),
            ("refused", "Those that a restore or a cancellation overtook."),
        ):
            yield CounterMetricFamily(f"worldstore_task_{name}", meaning, tasks[name])
        for name, meaning, value in (
            ("tasks_pending", "Tasks that are waiting or running.", tasks["pending"]),
            ("tasks_running", "Attempts under way.", tasks["running"]),
            ("tasks_dead", "Tasks that have been given up.", tasks["dead"]),
            ("schedules", "Pending schedules.", schedules["pending"]),
            ("schedule_lateness_seconds", "How late the last scheduled run began.", schedules["lateness_seconds"]),
            ("table_bytes", "Estimated memory of all tables.", sum(table.bytes for table in tables)),
            ("archived_bytes", "Archived entities' records on disk.", sum(table.disk_bytes for table in tables)),
            ("calls_in_flight", "Calls and batches waiting for the disk.", self._calls.in_flight),
            ("reads_in_flight", "Reads and queries running or waiting.", self._reads.in_flight),
            ("durable_tx", "The last durable transaction.", health["tx"]),
            ("checkpoint_tx", "The transaction of the newest checkpoint.", health["checkpoint_tx"]),
            ("writable", "1, or 0 while writes fail.", int(health["ok"])),
            ("entities", "Live entities.", counters["entities"]),
        ):
            yield GaugeMetricFamily(f"worldstore_{name}", meaning, value)
