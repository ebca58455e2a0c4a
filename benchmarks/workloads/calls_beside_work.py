"""Transfers in a large world while a thread queries, checkpoints, snapshots or exports it, against the same at rest."""

import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import count, cycle, islice, pairwise
from pathlib import Path
from time import perf_counter

import duckdb
import numpy as np

import worldstore as ws
from benchmarks import bank
from benchmarks.measuring import BenchmarkFailed, Peer, Round, Sample, Workload
from benchmarks.transfers import ACCOUNTS, OPENING_BALANCE, check_balances, transfers
from benchmarks.workloads import spawning
from benchmarks.workloads.embedded_transfers import run_in_worldstore

CALLS_PER_BATCH = 100
CALLS_BEFORE_EXPORT = 50_000
ROUND_SHARE = 0.5
"""A round goes on until its work ends, so whole ones would take too long."""

Check = Callable[[], None]
Work = Callable[[ws.World, Path], Check]
"""Is given the side's folder, and gives the check of what it made, which is not timed."""

_TOTALS = "select sum(balance), (select count(*) from {position}) from {account}"
_LONG_QUERY = """
    with ranked as (
        select row_number() over (partition by chunk_index order by p.x + v.x, p.z + v.z) as place
        from "position" p join velocity v using (entity_id) join health using (entity_id)
    )
    select sum(balance), (select count(*) filter (place > 0) from ranked) from account
"""


class Batches:
    def __init__(self, world: ws.World) -> None:
        self.done = 0
        self._world = world
        self._transfers = cycle(transfers())

    def run_until(self, finished: Callable[[], bool]) -> list[float]:
        """The seconds that each took. There is at least one."""
        moments = [perf_counter()]
        while len(moments) == 1 or not finished():
            run_in_worldstore(self._world, islice(self._transfers, CALLS_PER_BATCH))
            self.done += CALLS_PER_BATCH
            moments.append(perf_counter())
        return [end - start for start, end in pairwise(moments)]


def _sample(times: list[float]) -> Sample:
    return Sample(CALLS_PER_BATCH * len(times) / sum(times), p99_ms=1000 * float(np.percentile(times, 99)))


@contextmanager
def _large_world(folder: Path) -> Iterator[tuple[ws.World, Batches]]:
    module = ws.Module(bank.Account, bank.open_accounts, bank.transfer, spawning.COMPONENTS)
    with ws.World.open(module, folder / "world") as world:
        with world.transaction() as tx:
            components = (cls() for cls in spawning.COMPONENTS)
            tx.spawn_many(None, spawning.ENTITIES, *components, at=spawning.scattered_points())
        world.checkpoint()  # The one that the spawn sets off would otherwise run into the rounds.
        batches = Batches(world)
        yield world, batches
        balances = world.sql("select balance from account order by entity_id")["balance"].to_pylist()
        check_balances("worldstore", balances, batches.done, world.tx - 2)


@contextmanager
def _at_rest(folder: Path) -> Iterator[Round]:
    def run(seconds: float) -> Sample:
        end = perf_counter() + seconds * ROUND_SHARE
        return _sample(batches.run_until(lambda: perf_counter() >= end))

    with _large_world(folder / "at-rest") as (_, batches):
        yield run


@contextmanager
def _beside(work: Work, folder: Path) -> Iterator[Round]:
    def run(seconds: float) -> Sample:
        """Only the time during which the work is running counts."""
        times: list[float] = []
        while sum(times) < seconds * ROUND_SHARE:
            batches.run_until(lambda: True)  # so that there is something new to write
            running = background.submit(work, world, folder / "busy")
            times += batches.run_until(running.done)
            running.result()()
        return _sample(times)

    with _large_world(folder / "busy") as (world, batches), ThreadPoolExecutor(1) as background:
        yield run


@contextmanager
def _beside_export(folder: Path) -> Iterator[Round]:
    """A round is one export of a new world. In an old one, each would have to cover all the calls made in the last."""

    def run(seconds: float) -> Sample:
        if next(rounds) == 0:  # There is nothing to warm up.
            return Sample(0)
        with _large_world(folder / "busy") as (world, batches), ThreadPoolExecutor(1) as background:
            batches.run_until(lambda: batches.done >= CALLS_BEFORE_EXPORT)
            running = background.submit(_export, world, folder / "busy")
            times = batches.run_until(running.done)
            running.result()()
        shutil.rmtree(folder / "busy")
        return _sample(times)

    rounds = count()
    yield run


def check_totals(what: str, totals: tuple[int, ...] | None) -> None:
    if totals != (ACCOUNTS * OPENING_BALANCE, spawning.ENTITIES):
        raise BenchmarkFailed(f"{what} is not of one whole state.")


def _check_file(what: str, path: Path) -> None:
    with duckdb.connect(path, read_only=True) as database:
        check_totals(what, database.execute(_TOTALS.format(position='"position"', account="account")).fetchone())


def _query(world: ws.World, folder: Path) -> Check:
    rows = world.sql(_LONG_QUERY)
    return lambda: check_totals("A query's result", tuple(column[0].as_py() for column in rows.columns))


def _checkpoint(world: ws.World, folder: Path) -> Check:
    world.checkpoint()
    return lambda: _check_file("A checkpoint", max((folder / "world" / "checkpoints").glob("*.duckdb")))


def _snapshot(world: ws.World, folder: Path) -> Check:
    def check() -> None:
        _check_file("A snapshot", path)
        world.snapshots.delete("busy")

    path = world.snapshots.create("busy").path
    return check


def _export(world: ws.World, folder: Path) -> Check:
    def check() -> None:
        with duckdb.connect() as database:
            for name in ("position", "account"):
                database.read_parquet(str(folder / "export" / "state" / f"{name}.parquet")).create_view(f"{name}s")
            totals = database.execute(_TOTALS.format(position="positions", account="accounts")).fetchall()[0]
            check_totals("An export", totals)
            if len(database.read_parquet(str(folder / "export" / "transactions" / "*" / "*.parquet"))) != exported.tx:
                raise BenchmarkFailed("An export does not have each transaction once.")

    exported = world.export(folder / "export")
    return check


WORKLOADS = [
    Workload(
        name=f"{name}-under-load",
        description=f"Durable transfers during {what} of a million entities; p99 is of a batch of {CALLS_PER_BATCH}",
        target_ratio=0.5,
        ours=side,
        peers=[Peer("worldstore, at rest", _at_rest)],
    )
    for name, what, side in (
        ("query", "a long query", partial(_beside, _query)),
        ("checkpoint", "a checkpoint", partial(_beside, _checkpoint)),
        ("snapshot", "a snapshot", partial(_beside, _snapshot)),
        ("export", "an export", _beside_export),
    )
]
