"""Clients that follow their own entity through a moving world: how late they hear of it, and whether that grows."""

import json
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import httpx
import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.follower import Follower
from benchmarks.live_socket import REPLY_SECONDS, LiveSocket, arrivals, connected_players
from benchmarks.measuring import BenchmarkFailed, Findings, Plan, Study
from benchmarks.plain import TICK_SECONDS
from benchmarks.servers import running_server

ENTITIES = 50_000
MOVING = 2000
CLIENTS = 200
SCRAPE_SECONDS = 0.23
"""Out of step with the tick, so that scrapes fall on every part of it."""

_GAUGES = {"worldstore_live_waiting": "messages waiting", "worldstore_live_queued_bytes": "bytes queued"}
_CALL = b'{"type":"call","id":0,"reducer":"%b"}'


class Window(NamedTuple):
    """The time that is measured. It begins on the ticks' grid, so exactly `ticks` are due in it."""

    start: float
    ticks: int

    @property
    def end(self) -> float:
        return self.start + self.ticks * TICK_SECONDS

    def thirds(self, timed: Sequence[tuple[float, float]]) -> list[list[float]]:
        """The values, by the third that their time is in."""
        length = (self.end - self.start) / 3
        return [[value for at, value in timed if (at - self.start) // length == third] for third in range(3)]


def _run(plan: Plan, folder: Path) -> Findings:
    counts = str(ENTITIES - MOVING), str(MOVING - CLIENTS)
    with (
        running_server([sys.executable, "-m", "benchmarks.plain", str(folder / "world"), *counts]) as port,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=REPLY_SECONDS, trust_env=False) as http,
        connected_players(port, CLIENTS) as sockets,
        ThreadPoolExecutor(1) as pool,
    ):
        followers = {socket: Follower(_call(socket, b"enter")) for socket in sockets}
        for socket, follower in followers.items():
            follower.take(socket.ask(follower.subscription(), "subscribed"), time.time())
        origin = datetime.fromisoformat(_call(sockets[0], b"start")).timestamp()
        warm_up_ticks = 1 + round(plan.warm_up_seconds / TICK_SECONDS)
        ticks = max(3, round(plan.rounds * plan.round_seconds / TICK_SECONDS))
        # A millisecond early, as a tick that is dead on time must not be rounded into the one before.
        window = Window(origin + warm_up_ticks * TICK_SECONDS - 0.001, ticks)
        scraping = pool.submit(_scrape, http, window)
        generator_cpu = _listen(followers, window.end)
        gauges = scraping.result()
        for follower in followers.values():
            follower.check(http)
    return summarize(list(followers.values()), gauges, window, generator_cpu)


def _call(socket: LiveSocket, reducer: bytes) -> Any:
    return json.loads(socket.ask(_CALL % reducer, "result"))[0]["result"]


def _listen(followers: dict[LiveSocket, Follower], until: float) -> float:
    """Gives the share of a core that it took. Frames are parsed afterwards, so that no client waits for another."""
    heard, stopping, stopped = [], False, 0
    started, cpu_before = time.perf_counter(), time.process_time()
    for socket, frame in arrivals(list(followers)):
        heard.append((socket, frame, now := time.time()))
        if now > until and not stopping:
            stopping = True
            for each in followers:  # Each one's reply comes after the last of its updates.
                each.send(_CALL % b"stop")
        if b'{"type":"error"' in frame:
            raise BenchmarkFailed(f"The server replied: {frame.decode()}")
        if (stopped := stopped + (b'{"type":"result"' in frame)) == len(followers):
            break
    share = (time.process_time() - cpu_before) / (time.perf_counter() - started)
    for socket, frame, arrived in heard:
        followers[socket].take(frame, arrived)
    return share


def _scrape(http: httpx.Client, window: Window) -> dict[str, list[tuple[float, float]]]:
    pages = []
    while (now := time.time()) < window.end:
        pages.append((now, http.get("/metrics").text))
        time.sleep(SCRAPE_SECONDS)
    parsed = [(at, {each.name: each.samples for each in text_string_to_metric_families(page)}) for at, page in pages]
    return {label: [(at, samples[name][0].value) for at, samples in parsed] for name, label in _GAUGES.items()}


def summarize(
    followers: Sequence[Follower], gauges: dict[str, list[tuple[float, float]]], window: Window, generator_cpu: float
) -> Findings:
    delays = [window.thirds([(began, 1000 * (came - began)) for began, came in each.updates]) for each in followers]
    first, middle, last = ([delay for each in delays for delay in each[third]] for third in range(3))
    figures: dict[str, float | None] = {}
    for part, values in (("", first + middle + last), (", first third", first), (", last third", last)):
        for rank in (50, 99):
            figures[f"delay p{rank}{part} (ms)"] = float(np.percentile(values, rank)) if values else None
    # A client's own entity moves in every tick, so each tick owes it an update.
    delivered = min(sum(map(len, each)) for each in delays)
    figures |= {"ticks due": window.ticks, "ticks delivered, to the client with fewest": delivered}
    for label, readings in gauges.items():
        early, _, late = window.thirds(readings)
        figures[f"most {label}, first third"] = max(early, default=None)
        figures[f"most {label}, last third"] = max(late, default=None)
    figures["entities in an area, mean"] = sum(len(each.cache["position"]) for each in followers) / len(followers)
    figures["clients' share of a core (%)"] = 100 * generator_cpu
    steady = bool(first and last) and np.median(last) - np.median(first) <= 1000 * TICK_SECONDS / 4
    return Findings(figures, met=bool(steady) and delivered >= 0.99 * window.ticks)


WORKLOADS = [
    Study(
        name="areas",
        description=f"{CLIENTS} clients follow their own entity, among {ENTITIES:,} of which {MOVING:,} move at 10 Hz",
        target="no backlog grows",
        run=_run,
    )
]
