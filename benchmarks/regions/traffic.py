"""Sides that send payments to a cluster. A round ends when all that it sent across has been delivered."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import median, quantiles

from benchmarks.http_load import HttpLoad
from benchmarks.live_load import LiveLoad
from benchmarks.live_socket import arrivals, connected_players
from benchmarks.measuring import Round, Sample
from benchmarks.regions.cluster import Banks
from benchmarks.regions.payments import Mix, Stream

CLIENTS = 64
"""Of the whole cluster."""
CALLS_IN_FLIGHT = 40
REST_SECONDS = 0.01
"""After a lone call, so that what it sent has no company in its delivery."""


@dataclass(frozen=True)
class Spent(Sample):
    cpu_us: dict[str, float] = field(default_factory=dict)
    """For each call, by the part of the cluster."""
    batch: float = 0
    """Messages and transfers to a delivery."""


@contextmanager
def over_websockets(banks: Banks, mix: Mix, folder: Path) -> Iterator[Round]:
    with ExitStack() as stack:
        loads = []
        for region, port in enumerate(banks.ports):
            stream = banks.ledger.stream(mix, region)
            players = stack.enter_context(connected_players(port, CLIENTS // banks.size))
            loads.append(_counted(stream, LiveLoad(players, "pay", stream.as_json(), CALLS_IN_FLIGHT)))
        yield partial(_round, banks, loads)


@contextmanager
def over_http(banks: Banks, mix: Mix, folder: Path, *, gateway: bool = False) -> Iterator[Round]:
    token, loads = banks.ask("POST", "/v1/identity").json()["token"], []
    for region, own_port in enumerate(banks.ports):
        stream = banks.ledger.stream(mix, region)
        port, path = (banks.gateway_port, f"/v1/call/pay?region={region}") if gateway else (own_port, "/v1/call/pay")
        loads.append(_counted(stream, HttpLoad(port, path, token, stream.as_json(), CLIENTS // banks.size)))
    yield partial(_round, banks, loads)


@contextmanager
def one_at_a_time(banks: Banks, mix: Mix, folder: Path) -> Iterator[Round]:
    stream = banks.ledger.stream(mix, 0)
    with connected_players(banks.ports[0], 1) as players:
        call = _counted(stream, LiveLoad(players, "pay", stream.as_json(), 1))

        def run(seconds: float) -> None:
            stop_at = time.perf_counter() + seconds
            while True:
                call(0)
                time.sleep(REST_SECONDS)
                if time.perf_counter() > stop_at:
                    return

        yield partial(_round, banks, [run])


def transfer_latency(banks: Banks, seconds: float) -> dict[str, float]:
    """From sending a call, until its reply, and until a subscriber in the other region has the entity."""
    stream, replied, arrived = banks.ledger.stream(Mix(caravans=100), 0), list[float](), list[float]()
    with connected_players(banks.ports[0], 1) as players, connected_players(banks.ports[1], 1) as watchers:
        watchers[0].ask(b'{"type":"subscribe","id":1,"sql":"select * from cargo"}', "subscribed")
        call = _counted(stream, LiveLoad(players, "pay", stream.as_json(), 1))
        stop_at = time.perf_counter() + seconds
        while (sent := time.perf_counter()) < stop_at or len(arrived) < 2:
            call(0)
            replied.append((time.perf_counter() - sent) * 1000)
            next(frame for _, frame in arrivals(watchers) if b'"type":"update"' in frame)
            arrived.append((time.perf_counter() - sent) * 1000)
            time.sleep(REST_SECONDS)
    banks.drain()
    return {
        "until the reply, p50 (ms)": median(replied),
        "until it is seen in the other region, p50 (ms)": median(arrived),
        "until it is seen in the other region, p99 (ms)": quantiles(arrived, n=100, method="inclusive")[-1],
    }


def _counted(stream: Stream, load: LiveLoad | HttpLoad) -> Callable[[float], object]:
    stream.acknowledged = lambda: load.acknowledged
    return load.run


def _round(banks: Banks, loads: Sequence[Callable[[float], object]], seconds: float) -> Spent:
    ledger = banks.ledger
    calls, crossings, transactions = ledger.calls(), ledger.crossings(), banks.transactions()
    before, started, own_before = banks.cpu_seconds(), time.perf_counter(), time.process_time()
    with ThreadPoolExecutor(len(loads)) as pool:
        list(pool.map(lambda load: load(seconds), loads))
    banks.drain()
    elapsed, own, spent = time.perf_counter() - started, time.process_time() - own_before, banks.cpu_since(before)
    calls, crossings = ledger.calls() - calls, ledger.crossings() - crossings
    # Beside one for each call and each crossing, a transaction settles each delivery.
    deliveries = banks.transactions() - transactions - calls - crossings
    cpu_us = {part: used / calls * 1e6 for part, used in spent.items()}
    return Spent(calls / elapsed, own / elapsed, cpu_us=cpu_us, batch=crossings / max(deliveries, 1))
