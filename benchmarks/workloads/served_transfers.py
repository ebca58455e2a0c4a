"""Transfers through a server, each a durable call: pipelined on WebSockets, or one to an HTTP request."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import httpx

from benchmarks import postgres
from benchmarks.bank import read_bank
from benchmarks.http_load import HttpLoad
from benchmarks.live_load import LiveLoad
from benchmarks.live_socket import connected_players
from benchmarks.measuring import Peer, Round, Workload
from benchmarks.servers import node_command, running_server
from benchmarks.transfers import (
    ACCOUNTS,
    OPENING_BALANCE,
    Skew,
    check_balances,
    create_sqlite_accounts,
    read_sqlite_balances,
    transfers_as_json,
)

CLIENTS = 64
CALLS_IN_FLIGHT = 40


def _http_load(port: int, token: str, skew: Skew) -> HttpLoad:
    return HttpLoad(port, "/v1/call/transfer", token, transfers_as_json(skew), CLIENTS)


@contextmanager
def _over_websockets(skew: Skew, folder: Path) -> Iterator[Round]:
    command = [sys.executable, "-m", "benchmarks.bank", str(folder / "world")]
    with running_server(command) as port, connected_players(port, CLIENTS) as players:
        load = LiveLoad(players, "transfer", transfers_as_json(skew), CALLS_IN_FLIGHT)
        yield load.run
    balances, committed = read_bank(folder / "world")
    # A connection is one transaction when it begins, and one when it ends.
    check_balances("worldstore", balances, load.acknowledged, committed - 2 * CLIENTS, skew)


@contextmanager
def _over_http(skew: Skew, folder: Path) -> Iterator[Round]:
    with running_server([sys.executable, "-m", "benchmarks.bank", str(folder / "world")]) as port:
        # A player's token, as a game's client would send.
        token = httpx.post(f"http://127.0.0.1:{port}/v1/identity", trust_env=False).json()["token"]
        load = _http_load(port, token, skew)
        yield load.run
    balances, committed = read_bank(folder / "world")
    check_balances("worldstore", balances, load.acknowledged, committed, skew)


@contextmanager
def _node_and_sqlite(synchronous: str, skew: Skew, folder: Path) -> Iterator[Round]:
    path, command = folder / f"{synchronous}.sqlite", node_command("sqlite_server.js")
    create_sqlite_accounts(path)
    with running_server([*command, str(path), synchronous]) as port:
        load = _http_load(port, "unchecked", skew)
        yield load.run
    check_balances("Node and SQLite", read_sqlite_balances(path), load.acknowledged, skew=skew)


@contextmanager
def _node_and_postgres(skew: Skew, folder: Path) -> Iterator[Round]:
    command = node_command("postgres_server.js")
    with postgres.running(folder) as database:
        database.run(
            f"""
            CREATE TABLE account (id integer PRIMARY KEY, balance bigint NOT NULL) WITH (fillfactor = 90);
            INSERT INTO account SELECT id, {OPENING_BALANCE} FROM generate_series(1, {ACCOUNTS}) id;
            ANALYZE account
            """
        )
        # The best of 4 to 64 on two cores. With hot rows, more connections only queue for locks.
        pool_size = 16 if skew is None else 4
        with running_server([*command, str(database.port), str(pool_size)]) as port:
            load = _http_load(port, "unchecked", skew)
            yield load.run
        balances = list(map(int, database.run("SELECT balance FROM account ORDER BY id").split()))
    check_balances("Node and PostgreSQL", balances, load.acknowledged, skew=skew)


def _peers(skew: Skew) -> list[Peer]:
    return [
        Peer("Node, better-sqlite3, synchronous=FULL", partial(_node_and_sqlite, "FULL", skew)),
        Peer("Node, PostgreSQL", partial(_node_and_postgres, skew)),
        Peer(
            "Node, better-sqlite3, synchronous=NORMAL (not durable)",
            partial(_node_and_sqlite, "NORMAL", skew),
            counts=False,
        ),
    ]


WORKLOADS = [
    Workload(f"{name}-transfers{suffix}", f"Transfers, {chosen}, {how}", target, partial(ours, skew), _peers(skew))
    for name, how, target, ours in (
        ("live", f"over {CLIENTS} WebSockets with {CALLS_IN_FLIGHT} in flight on each", 20, _over_websockets),
        ("http", f"one to an HTTP request, on {CLIENTS} connections", 2.5, _over_http),
    )
    for suffix, chosen, skew in (("", "uniform", None), ("-zipf", "Zipf 1.5", 1.5))
]
