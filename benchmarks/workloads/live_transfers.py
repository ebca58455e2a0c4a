"""Transfers pipelined on WebSockets, each a durable call."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.bank import read_bank
from benchmarks.live_load import LiveLoad
from benchmarks.live_socket import connected_players
from benchmarks.measuring import Round, Workload
from benchmarks.servers import running_server
from benchmarks.transfers import check_balances, transfers_as_json
from benchmarks.workloads import http_transfers

CLIENTS = 64
CALLS_IN_FLIGHT = 40


@contextmanager
def _worldstore(folder: Path) -> Iterator[Round]:
    command = [sys.executable, "-m", "benchmarks.bank", str(folder / "world")]
    with running_server(command) as port, connected_players(port, CLIENTS) as players:
        load = LiveLoad(players, "transfer", transfers_as_json(), CALLS_IN_FLIGHT)
        yield load.run
    balances, committed = read_bank(folder / "world")
    # A connection is one transaction when it begins, and one when it ends.
    check_balances("worldstore", balances, load.acknowledged, committed - 2 * CLIENTS)


WORKLOAD = Workload(
    name="live-transfers",
    description=f"Transfers among 100,000 accounts: {CLIENTS} WebSockets, durable, {CALLS_IN_FLIGHT} in flight on each",
    peer_name="Node over HTTP, better-sqlite3, WAL, synchronous=FULL",
    target_ratio=10,
    ours=_worldstore,
    peer=http_transfers.WORKLOAD.peer,
)
