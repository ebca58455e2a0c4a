"""Transfers over HTTP, one durable call to a request."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx

from benchmarks.bank import read_bank
from benchmarks.http_load import HttpLoad
from benchmarks.measuring import Round, Workload
from benchmarks.servers import node_command, running_server
from benchmarks.transfers import check_balances, create_sqlite_accounts, read_sqlite_balances, transfers_as_json

CONNECTIONS = 64


def _load(port: int, token: str) -> HttpLoad:
    return HttpLoad(port, "/v1/call/transfer", token, transfers_as_json(), CONNECTIONS)


@contextmanager
def _worldstore(folder: Path) -> Iterator[Round]:
    with running_server([sys.executable, "-m", "benchmarks.bank", str(folder / "world")]) as port:
        # A player's token, as a game's client would send.
        load = _load(port, httpx.post(f"http://127.0.0.1:{port}/v1/identity", trust_env=False).json()["token"])
        yield load.run
    balances, committed = read_bank(folder / "world")
    check_balances("worldstore", balances, load.acknowledged, committed)


@contextmanager
def _node(folder: Path) -> Iterator[Round]:
    path, command = folder / "bank.sqlite", node_command("sqlite_server.js")
    create_sqlite_accounts(path)
    with running_server([*command, str(path)]) as port:
        load = _load(port, "unchecked")
        yield load.run
    check_balances("Node", read_sqlite_balances(path), load.acknowledged)


WORKLOAD = Workload(
    name="http-transfers",
    description=f"Transfers among 100,000 accounts: HTTP, {CONNECTIONS} connections, one durable call to a request",
    peer_name="Node, better-sqlite3, WAL, synchronous=FULL",
    target_ratio=1.5,
    ours=_worldstore,
    peer=_node,
)
