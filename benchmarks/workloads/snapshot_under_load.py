"""Transfers in a large world while snapshots of it are taken, against the same with none."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from time import perf_counter

import duckdb

import worldstore as ws
from benchmarks import bank
from benchmarks.measuring import BenchmarkFailed, Peer, Round, Sample, Workload
from benchmarks.transfers import ACCOUNTS, OPENING_BALANCE, check_balances
from benchmarks.workloads import spawning
from benchmarks.workloads.embedded_transfers import Driver, run_in_worldstore

_SLICE_SECONDS = 0.01


@contextmanager
def _large_world(data: Path) -> Iterator[tuple[ws.World, Driver]]:
    with ws.World.open(ws.Module(bank.Account, bank.open_accounts, bank.transfer, spawning.COMPONENTS), data) as world:
        with world.transaction() as tx:
            tx.spawn_many(
                None, spawning.ENTITIES, *(cls() for cls in spawning.COMPONENTS), at=spawning.scattered_points()
            )
        driver = Driver(partial(run_in_worldstore, world))
        yield world, driver
        balances = world.sql("select balance from account order by entity_id")["balance"].to_pylist()
        check_balances("worldstore", balances, driver.done, world.tx - 2)


@contextmanager
def _at_rest(folder: Path) -> Iterator[Round]:
    with _large_world(folder / "at-rest") as (_, driver):
        yield driver.run


@contextmanager
def _with_snapshots(folder: Path) -> Iterator[Round]:
    def run(seconds: float) -> Sample:
        """Only the time during which a snapshot is being taken counts."""
        before, elapsed = driver.done, 0.0
        while elapsed < seconds:
            started, taking = perf_counter(), background.submit(world.snapshots.create, "busy")
            while not taking.done():
                driver.run(_SLICE_SECONDS)
            elapsed += perf_counter() - started
            _check(taking.result().path)
            world.snapshots.delete("busy")
        return Sample((driver.done - before) / elapsed)

    with _large_world(folder / "busy") as (world, driver), ThreadPoolExecutor(1) as background:
        yield run


def _check(snapshot: Path) -> None:
    with duckdb.connect(snapshot, read_only=True) as database:
        found = database.sql('select sum(balance), (select count(*) from "position") from account').fetchall()
    if found != [(ACCOUNTS * OPENING_BALANCE, spawning.ENTITIES)]:
        raise BenchmarkFailed("A snapshot is not one whole state.")


WORKLOADS = [
    Workload(
        name="snapshot-under-load",
        description="Embedded transfers during a snapshot of a million entities",
        target_ratio=0.5,
        ours=_with_snapshots,
        peers=[Peer("worldstore, with no snapshot", _at_rest)],
    )
]
