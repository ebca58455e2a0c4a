"""The same calls in a world of 150 tables, and in one of two."""

import time
import types
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated

import worldstore as ws
from benchmarks import bank
from benchmarks.measuring import BenchmarkFailed, Peer, Round, Sample, Workload
from benchmarks.transfers import ACCOUNTS, check_balances
from benchmarks.workloads.embedded_transfers import CALLS_PER_BATCH, Driver, run_in_worldstore

MANY, FEW = 150, 2
ROWS = 1000
REFERRING_EVERY = 10


@ws.reducer
def replace(tx: ws.Transaction, old: ws.Entity) -> ws.Entity:
    tx.despawn(old)
    return tx.spawn(bank.Account())


def _component(number: int) -> type[ws.Component]:
    reference = Annotated[ws.Entity | None, ws.OnDelete.CLEAR] if number % REFERRING_EVERY == 0 else ws.Entity | None
    body = {"__annotations__": {"level": int, "friend": reference}, "__module__": __name__}
    return types.new_class(f"Aspect{number}", (ws.Component,), {}, lambda namespace: namespace.update(body))


@contextmanager
def _world(tables: int, folder: Path) -> Iterator[ws.World]:
    others = [_component(number) for number in range(1, tables)]
    module = ws.Module(bank.Account, bank.open_accounts, bank.transfer, replace, others)
    with ws.World.open(module, folder / str(tables)) as world:
        with world.transaction() as tx:
            for component in others:
                tx.spawn_many(None, ROWS, ws.patch(component, level=1, friend=1))
        yield world


@contextmanager
def _transfers(tables: int, folder: Path) -> Iterator[Round]:
    with _world(tables, folder) as world:
        driver = Driver(partial(run_in_worldstore, world))
        yield driver.run
        balances = world.sql("select balance from account order by entity_id")["balance"].to_pylist()
        check_balances("worldstore", balances, driver.done, world.tx - 2)


@contextmanager
def _replacing(tables: int, folder: Path) -> Iterator[Round]:
    living = list(range(2, 2 + CALLS_PER_BATCH))

    def run(seconds: float) -> Sample:
        before, started = world.tx, time.perf_counter()
        while (elapsed := time.perf_counter() - started) < seconds:
            living[:] = world.call_many([(replace, {"old": old}) for old in living])
        return Sample((world.tx - before) / elapsed)

    with _world(tables, folder) as world:
        yield run
        found = world.sql("select count(*), count(*) filter (entity_id in ?) from account", [living]).to_pylist()
        if list(found[0].values()) != [ACCOUNTS, CALLS_PER_BATCH]:
            raise BenchmarkFailed("An account that was replaced is still there, or its successor is not.")


WORKLOADS = [
    Workload(
        name,
        f"{work} in a world of {MANY} tables",
        target,
        partial(side, MANY),
        [Peer(f"worldstore, with {FEW}", partial(side, FEW))],
    )
    for name, work, target, side in (
        ("many-tables", "Embedded transfers", 0.9, _transfers),
        ("many-tables-despawning", "A despawn and a spawn", None, _replacing),
    )
]
