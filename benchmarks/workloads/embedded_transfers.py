"""Transfers inside the process, a transaction each."""

import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import worldstore as ws
from benchmarks.bank import open_bank, read_bank
from benchmarks.measuring import BenchmarkFailed, Peer, Round, Sample, Workload
from benchmarks.transfers import Transfer, check_balances, create_sqlite_accounts, read_sqlite_balances, transfers

CALLS_PER_BATCH = 1000


class Driver:
    def __init__(self, run_batch: Callable[[Iterable[Transfer]], None]) -> None:
        self.done = 0
        self._run_batch = run_batch
        self._transfers = cycle(transfers())

    def run(self, seconds: float) -> Sample:
        before, started = self.done, time.perf_counter()
        while (elapsed := time.perf_counter() - started) < seconds:
            self._run_batch(islice(self._transfers, CALLS_PER_BATCH))
            self.done += CALLS_PER_BATCH
        return Sample((self.done - before) / elapsed)


def run_in_worldstore(world: ws.World, batch: Iterable[Transfer]) -> None:
    calls = [("transfer", {"source": source, "target": target, "amount": amount}) for source, target, amount in batch]
    for error in filter(None, world.call_many(calls)):
        raise BenchmarkFailed(f"worldstore refused a transfer: {error}")


@contextmanager
def _worldstore(folder: Path) -> Iterator[Round]:
    with open_bank(folder / "world") as world:
        driver = Driver(partial(run_in_worldstore, world))
        yield driver.run
    balances, committed = read_bank(folder / "world")
    check_balances("worldstore", balances, driver.done, committed)


@contextmanager
def _sqlite(folder: Path) -> Iterator[Round]:
    path = folder / "bank.sqlite"
    create_sqlite_accounts(path)
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("PRAGMA synchronous = OFF")
        database.execute("PRAGMA cache_size = -65536")
        driver = Driver(lambda batch: _run_in_sqlite(database.cursor(), batch))
        yield driver.run
    check_balances("sqlite3", read_sqlite_balances(path), driver.done)


def _run_in_sqlite(cursor: sqlite3.Cursor, batch: Iterable[Transfer]) -> None:
    """The `sqlite3` module keeps these statements prepared."""
    execute = cursor.execute
    for source, target, amount in batch:
        execute("BEGIN IMMEDIATE")
        (paying,) = execute("SELECT balance FROM account WHERE id = ?", (source,)).fetchone()
        (paid,) = execute("SELECT balance FROM account WHERE id = ?", (target,)).fetchone()
        if source == target or not 0 < amount <= paying:
            raise BenchmarkFailed("sqlite3 refused a transfer.")
        execute("UPDATE account SET balance = ? WHERE id = ?", (paying - amount, source))
        execute("UPDATE account SET balance = ? WHERE id = ?", (paid + amount, target))
        execute("COMMIT")


WORKLOADS = [
    Workload(
        name="embedded-transfers",
        description=f"Transfers, embedded, {CALLS_PER_BATCH:,} to a call_many",
        target_ratio=3,
        ours=_worldstore,
        peers=[Peer("Python sqlite3, WAL, synchronous=OFF", _sqlite)],
    )
]
